//! Small changes to a repository. Most break a rule, and some only look as if they did.

use serde_json::{Value, json};

use super::generator::{
    ABSTRACT, BY_CLUSTER, BY_NAME, BY_NAMESPACE, MANAGEMENT, RBAC, Repository, TEAM, crd, object, pick, with_spec,
};

const ELSEWHERE: [&str; 10] = [
    "",
    "system",
    "cluster",
    "cluster/shop",
    "clusterregistry",
    "docs",
    "namespaces/.github",
    "namespaces/us/shop",
    "namespaces/shop/till",
    "namespaces/eu/namespaces",
];

pub fn add_one(repository: &mut Repository) {
    let at = repository.rng.usize(..repository.objects.len());
    match repository.rng.u8(..12) {
        0 | 1 => repository.objects[at].0 = folder(repository),
        2 if repository.objects.len() > 1 => drop(repository.objects.remove(at)),
        3 => {
            let (own, copy) = repository.objects[at].clone();
            let folder = if repository.rng.bool() { own } else { folder(repository) };
            repository.objects.push((folder, copy));
        }
        4 if repository.one_in(3) => add_pair(repository),
        4 | 5 => add_stranger(repository),
        // `nomos` checks the types in every Cluster before all else, and a reconciler only those in its own.
        6..9 if repository.objects[at].1["kind"] == "Cluster" => change(repository, at, &any_fields()),
        6..9 => change(repository, at, &[any_fields(), typed_fields()].concat()),
        _ => {
            // The kinds that have rules of their own are few among the objects, so look for one.
            let special = (0..repository.objects.len()).filter(|at| !own_fields(&repository.objects[*at].1).is_empty());
            let special: Vec<_> = special.collect();
            if let Some(at) = repository.rng.choice(special) {
                let fields = own_fields(&repository.objects[at].1);
                change(repository, at, &fields);
            }
        }
    }
}

fn folder(repository: &mut Repository) -> String {
    let used = pick(&mut repository.rng, &repository.objects).0;
    match repository.rng.u8(..5) {
        0 => pick(&mut repository.rng, &ABSTRACT).to_owned(),
        1 | 2 => pick(&mut repository.rng, &ELSEWHERE).to_owned(),
        3 if !used.is_empty() => format!("{used}/deeper"),
        _ => used,
    }
}

/// Fields, with spaces between their steps, and the values to try in each.
type Fields = Vec<(String, Value)>;

fn fields<const N: usize>(all: [(&str, Value); N]) -> Fields {
    all.into_iter().map(|(path, values)| (path.to_owned(), values)).collect()
}

fn change(repository: &mut Repository, at: usize, fields: &Fields) {
    let (path, values) = pick(&mut repository.rng, fields);
    let value = pick(&mut repository.rng, values.as_array().unwrap());
    let field = path.split(' ').try_fold(&mut repository.objects[at].1, |parent, step| match step.parse::<usize>() {
        Ok(index) => parent.get_mut(index),
        Err(_) => (parent.is_object() || parent.is_null()).then(|| &mut parent[step]),
    });
    if let Some(field) = field {
        *field = value;
    }
}

fn any_fields() -> Fields {
    let annotation = |key: &str| format!("metadata annotations {key}");
    fields([
        ("apiVersion", json!([null, "", 1, "a/b/c", "v2", "extensions/v1beta1"])),
        ("kind", json!([null, "", 1, "Namespace", "List", "configmap"])),
        ("metadata", json!([null, "text", {}])),
        (
            "metadata name",
            json!([
                null,
                "",
                7,
                "Upper",
                "a_b",
                "a.b",
                "a..b",
                "-a",
                "a:b",
                "a/b",
                "..",
                "x".repeat(64),
                "x".repeat(254)
            ]),
        ),
        ("metadata name", json!(["item-0", TEAM, "config-management-system", "resource-group-system", "namespaces"])),
        (
            "metadata namespace",
            json!([TEAM, "depot", "default", "eu", "a.b", "Upper", "", null, "config-management-system"]),
        ),
        ("metadata namespace", json!([TEAM, "kiosk", "cluster"])),
        ("metadata labels", json!([null, [], "text", { "a": 1 }, { "a": null }, { "a": true }])),
        ("metadata labels configsync.gke.io/mine", json!(["a"])),
        ("metadata labels configmanagement.gke.io.example.com/mine", json!(["a"])),
        ("metadata labels eu.tree.hnc.x-k8s.io/depth", json!(["1"])),
        ("metadata annotations", json!([null, [], { "a": 1.5 }, { "a": {} }])),
        (&annotation("configmanagement.gke.io/managed"), json!(["enabled", "disabled", "Disabled", ""])),
        (&annotation("configmanagement.gke.io/token"), json!(["a"])),
        (&annotation("configsync.gke.io/deletion-propagation-policy"), json!(["Foreground"])),
        (&annotation("config.kubernetes.io/local-config"), json!(["true", true, false, null, ""])),
        (&annotation(BY_NAME), json!(["other", "defaultcluster"])),
        (&annotation(BY_CLUSTER), json!(["first", "missing", ""])),
        (&annotation(BY_NAMESPACE), json!(["retail", "missing", ""])),
        ("status", json!([null, {}, { "phase": "Active" }, { "conditions": [] }])),
        ("items", json!([null, [], "text", ["text"], [{}], [object("v1", "ConfigMap", "inner")]])),
    ])
}

fn typed_fields() -> Fields {
    fields([
        ("metadata uid", json!(["a", "", 1])),
        ("metadata selfLink", json!(["/a"])),
        ("metadata resourceVersion", json!(["1", 1])),
        ("metadata generation", json!([1, 0, "1", 1.5])),
        (
            "metadata creationTimestamp",
            json!([null, "2024-01-02T03:04:05Z", "2024-01-02", "2024-01-02 03:04:05Z", "0001-01-01T00:00:00Z"]),
        ),
        ("metadata deletionTimestamp", json!(["2024-01-02T03:04:05.5+01:00", "soon"])),
        ("metadata deletionGracePeriodSeconds", json!([0, "0"])),
        ("metadata ownerReferences", json!([[], [{ "name": "a" }], ["a"]])),
        ("metadata managedFields", json!([[{ "manager": "kubectl" }]])),
        ("metadata finalizers", json!([["a"], "a"])),
    ])
}

fn own_fields(object: &Value) -> Fields {
    let expression = |operator: &str, values: Value| json!([{ "key": "tier", "operator": operator, "values": values }]);
    let schema = |field: &str| format!("spec versions 0 schema openAPIV3Schema {field}");
    match object["kind"].as_str().unwrap_or_default() {
        "ClusterSelector" | "NamespaceSelector" => fields([
            ("apiVersion", json!(["configmanagement.gke.io/v2"])),
            ("spec", json!([null, "text", { "selector": {} }, { "selector": [] }, { "selector": { "tier": "live" } }])),
            ("spec mode", json!(["dynamic", "static", "Dynamic", "", 1])),
            (
                "spec selector matchLabels",
                json!([{ "a b": "c" }, { "a": "b c" }, { "a": true }, { "a": null }, { "a/b/c": "d" }, { "A.b/c": "d" }]),
            ),
            (
                "spec selector matchExpressions",
                json!([
                    expression("In", json!([])),
                    expression("Exists", json!(["a"])),
                    expression("in", json!(["a"]))
                ]),
            ),
            ("spec selector matchExpressions", json!([expression("In", json!("a")), [null], {}])),
            ("metadata name", json!(["first", "retail"])),
        ]),
        "Repo" => fields([
            ("apiVersion", json!(["configmanagement.gke.io/v2"])),
            ("spec version", json!(["2.0.0", "", null, 1])),
            ("status", json!([{ "source": {} }])),
        ]),
        "HierarchyConfig" => fields([
            ("spec resources", json!([null, {}, [{}], [null]])),
            ("spec resources 0 kinds", json!([[], [""], ["Namespace"], "Secret", ["Deployment", "Pod"]])),
            ("spec resources 0 group", json!(["configmanagement.gke.io", "apps"])),
            ("spec resources 0 hierarchyMode", json!(["None", "all", false])),
            (
                "spec resources 0",
                json!([{ "group": "rbac.authorization.k8s.io", "kinds": ["ClusterRole", "RoleBinding"], "hierarchyMode": "none" }]),
            ),
        ]),
        "CustomResourceDefinition" => fields([
            ("apiVersion", json!(["apiextensions.k8s.io/v1beta1", "apiextensions.k8s.io/v2"])),
            ("spec", json!([null, []])),
            ("spec group", json!(["other.com", "configsync.gke.io", "configmanagement.gke.io", 1])),
            ("spec scope", json!(["Cluster", "Namespaced", "cluster", null])),
            ("spec names plural", json!(["others", null])),
            ("spec names shortNames", json!(["a", ["a"]])),
            ("spec versions", json!([null, [], {}])),
            ("spec versions 0 served", json!([false, "true", null])),
            (&schema("required"), json!([true, ["sizes"]])),
            (&schema("additionalProperties"), json!([false, { "type": 1 }, "no"])),
            (&schema("properties sizes items"), json!([{ "maximum": "9" }, { "maxLength": 1.5 }, [], "integer", null])),
        ]),
        _ => Vec::new(),
    }
}

/// Two objects that are each right by themselves.
fn add_pair(repository: &mut Repository) {
    let modes = json!({ "resources": [{ "group": "storage.k8s.io", "kinds": ["StorageClass"] }] });
    let pairs = [
        [
            ("system", with_spec(object(MANAGEMENT, "HierarchyConfig", "classes"), modes)),
            ("cluster", object("storage.k8s.io/v1", "StorageClass", "fast")),
        ],
        [
            ("namespaces/yard", object("v1", "Namespace", "yard")),
            ("namespaces/yard/shed", object("v1", "Secret", "key")),
        ],
    ];
    for (folder, object) in pick(&mut repository.rng, &pairs) {
        repository.add(folder, object);
    }
}

fn add_stranger(repository: &mut Repository) {
    let mut elsewhere = object("v1", "Namespace", TEAM);
    elsewhere["metadata"]["annotations"][BY_NAME] = "other".into();
    let strangers = [
        ("system", with_spec(object(MANAGEMENT, "Repo", "second"), json!({ "version": "1.0.0" }))),
        ("system", object(MANAGEMENT, "HierarchyConfig", "empty")),
        (
            "system",
            with_spec(
                object(MANAGEMENT, "HierarchyConfig", "wide"),
                json!({ "resources": [{ "group": "storage.k8s.io", "kinds": ["StorageClass"] }] }),
            ),
        ),
        ("cluster", object(MANAGEMENT, "Sync", "a")),
        ("cluster", object(MANAGEMENT, "ConfigManagement", "config-management")),
        ("cluster", object(RBAC, "ClusterRole", "system:Reader")),
        ("cluster", crd("Anvil", "Cluster")),
        ("namespaces", object("extensions/v1beta1", "Ingress", "a")),
        ("namespaces", object("configsync.gke.io/v1alpha1", "RepoSync", "other")),
        ("namespaces", object("kpt.dev/v1", "Kptfile", "a")),
        ("namespaces/eu/shop", elsewhere),
        ("namespaces/us/eu", object("v1", "Namespace", "eu")),
        ("namespaces/config-management-monitoring", object("v1", "Namespace", "config-management-monitoring")),
        ("namespaces/europe", repository.selector("NamespaceSelector", "retail")),
        ("clusterregistry", repository.selector("ClusterSelector", "first")),
    ];
    let (home, stranger) = pick(&mut repository.rng, &strangers);
    let folder = if repository.one_in(3) { folder(repository) } else { home.to_owned() };
    repository.add(&folder, stranger);
}
