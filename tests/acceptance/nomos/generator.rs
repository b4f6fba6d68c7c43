//! Makes small repositories that are valid, or nearly always so.

use fastrand::Rng;
use kubesync_api::sync::SourceFormat;
use serde_json::{Value, json};

/// What `nomos` calls the cluster that it is not told about, and whose errors it reports first.
pub const CLUSTER: &str = "defaultcluster";
pub const TEAM: &str = "shop";
pub const BY_NAME: &str = "configsync.gke.io/cluster-name-selector";
pub const BY_CLUSTER: &str = "configmanagement.gke.io/cluster-selector";
pub const BY_NAMESPACE: &str = "configmanagement.gke.io/namespace-selector";
pub const MANAGEMENT: &str = "configmanagement.gke.io/v1";
pub const RBAC: &str = "rbac.authorization.k8s.io/v1";

const NAMESPACED: [(&str, &str); 7] = [
    ("v1", "ConfigMap"),
    ("v1", "Secret"),
    (RBAC, "RoleBinding"),
    ("apps/v1", "Deployment"),
    ("acme.com/v1", "Anvil"),
    ("cloud.google.com/v1", "BackendConfig"),
    ("unknown.example.com/v1", "Riddle"),
];
const CLUSTER_WIDE: [(&str, &str); 4] = [
    (RBAC, "ClusterRole"),
    ("storage.k8s.io/v1", "StorageClass"),
    ("acme.com/v1", "Forge"),
    ("unknown.example.com/v1", "Maze"),
];
pub const ABSTRACT: [&str; 5] =
    ["namespaces", "namespaces/eu", "namespaces/eu/north", "namespaces/europe", "namespaces/us"];

pub struct Repository {
    pub rng: Rng,
    pub format: SourceFormat,
    pub is_repo_sync: bool,
    /// Each object with its folder.
    pub objects: Vec<(String, Value)>,
}

pub fn pick<T: Clone>(rng: &mut Rng, all: &[T]) -> T {
    all[rng.usize(..all.len())].clone()
}

pub fn object(api_version: &str, kind: &str, name: &str) -> Value {
    json!({ "apiVersion": api_version, "kind": kind, "metadata": { "name": name } })
}

pub fn with_spec(mut object: Value, spec: Value) -> Value {
    object["spec"] = spec;
    object
}

pub fn crd(kind: &str, scope: &str) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let schema =
        json!({ "type": "object", "properties": { "sizes": { "type": "array", "items": { "type": "integer" } } } });
    let version = json!({ "name": "v1", "served": true, "storage": true, "schema": { "openAPIV3Schema": schema } });
    let spec = json!({ "group": "acme.com", "scope": scope, "names": { "kind": kind, "plural": plural }, "versions": [version] });
    with_spec(object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &format!("{plural}.acme.com")), spec)
}

impl Repository {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let format = if rng.bool() { SourceFormat::Hierarchy } else { SourceFormat::Unstructured };
        let is_repo_sync = format == SourceFormat::Unstructured && rng.u8(..5) == 0;
        let mut made = Self { rng, format, is_repo_sync, objects: Vec::new() };
        if made.is_hierarchy() {
            made.add_system();
        }
        made.add_registry();
        let homes = made.add_namespaces();
        if !is_repo_sync {
            made.add_cluster_wide();
        }
        made.add_namespaced(&homes);
        made
    }

    pub fn is_hierarchy(&self) -> bool {
        self.format == SourceFormat::Hierarchy
    }

    pub fn one_in(&mut self, chances: u8) -> bool {
        self.rng.u8(..chances) == 0
    }

    pub fn add(&mut self, folder: &str, object: Value) {
        let folder = if self.is_hierarchy() { folder } else { pick(&mut self.rng, &[folder, "", "apps", "apps/web"]) };
        self.objects.push((folder.to_owned(), object));
    }

    fn has(&self, kind: &str) -> bool {
        self.objects.iter().any(|(_, object)| object["kind"] == kind)
    }

    fn labels(&mut self) -> Value {
        pick(
            &mut self.rng,
            &[json!({ "tier": "live" }), json!({ "tier": "trial", "zone": "a" }), json!({ "zone": "" }), json!({})],
        )
    }

    pub fn selector(&mut self, kind: &str, name: &str) -> Value {
        let expression = |operator, values: &[&str]| json!([{ "key": "tier", "operator": operator, "values": values }]);
        let selectors = [
            json!({ "matchLabels": { "tier": "live" } }),
            json!({ "matchLabels": { "zone": "" } }),
            json!({ "matchExpressions": expression("In", &["live", "trial"]) }),
            json!({ "matchExpressions": expression("NotIn", &["trial"]) }),
            json!({ "matchExpressions": expression("DoesNotExist", &[]) }),
            json!({ "matchExpressions": expression("Exists", &[]), "matchLabels": { "zone": "a" } }),
            json!({ "matchLabels": { "eu.tree.hnc.x-k8s.io/depth": "1" } }),
        ];
        with_spec(object(MANAGEMENT, kind, name), json!({ "selector": pick(&mut self.rng, &selectors) }))
    }

    fn add_system(&mut self) {
        let version = pick(&mut self.rng, &["1.0.0", "0.1.0"]);
        self.add("system", with_spec(object(MANAGEMENT, "Repo", "repo"), json!({ "version": version })));
        if self.one_in(3) {
            let mut entry =
                |kind| json!({ "kinds": [kind], "hierarchyMode": pick(&mut self.rng, &["inherit", "", "none"]) });
            let entries = [entry("Secret"), entry("ConfigMap"), entry("Secret")];
            self.add(
                "system",
                with_spec(object(MANAGEMENT, "HierarchyConfig", "modes"), json!({ "resources": entries })),
            );
        }
    }

    fn add_registry(&mut self) {
        if self.rng.bool() {
            return;
        }
        for name in [CLUSTER, "other"] {
            let mut cluster = object("clusterregistry.k8s.io/v1alpha1", "Cluster", name);
            cluster["metadata"]["labels"] = self.labels();
            if !self.one_in(4) {
                self.add("clusterregistry", cluster);
            }
        }
        for name in ["first", "second"] {
            let selector = self.selector("ClusterSelector", name);
            self.add("clusterregistry", selector);
        }
    }

    /// Now and then aims the object at some clusters, or lets go of it.
    fn add_annotated(&mut self, folder: &str, mut object: Value) {
        let (key, values): (_, &[&str]) = match self.rng.u8(..20) {
            0..3 => (BY_NAME, &[CLUSTER, "other", "other, DefaultCluster ", "default", ""]),
            3..7 if self.has("ClusterSelector") => (BY_CLUSTER, &["first", "second"]),
            7 => ("configmanagement.gke.io/managed", &["disabled"]),
            8 => ("config.kubernetes.io/local-config", &["true", "false", "False"]),
            9 => ("hnc.x-k8s.io/managed-by", &["others", ""]),
            _ => return self.add(folder, object),
        };
        object["metadata"]["annotations"][key] = pick(&mut self.rng, values).into();
        self.add(folder, object);
    }

    /// Gives each Namespace's name and parent folder.
    fn add_namespaces(&mut self) -> Vec<(&'static str, &'static str)> {
        if self.is_repo_sync {
            return vec![(TEAM, "apps")];
        }
        let mut names = [TEAM, "depot", "kiosk", "default"];
        self.rng.shuffle(&mut names);
        let count = self.rng.usize(1..4);
        let homes: Vec<_> = names[..count].iter().map(|name| (*name, pick(&mut self.rng, &ABSTRACT))).collect();
        for (name, parent) in &homes {
            let mut namespace = object("v1", "Namespace", name);
            namespace["metadata"]["labels"] = self.labels();
            if self.is_hierarchy() || !self.one_in(4) {
                self.add_annotated(&format!("{parent}/{name}"), namespace);
            }
        }
        if self.rng.bool() {
            for name in ["retail", "storage"] {
                let mut selector = self.selector("NamespaceSelector", name);
                if self.one_in(3) {
                    selector["spec"]["mode"] = if self.is_hierarchy() { "static" } else { "dynamic" }.into();
                }
                let folder = if self.one_in(6) { "namespaces/eu" } else { "namespaces" };
                self.add(folder, selector);
            }
        }
        homes
    }

    fn add_cluster_wide(&mut self) {
        for (kind, scope) in [("Anvil", "Namespaced"), ("Forge", "Cluster")] {
            if self.one_in(3) {
                self.add_annotated("cluster", crd(kind, scope));
            }
        }
        for index in 0..self.rng.u8(..3) {
            let (api_version, kind) = pick(&mut self.rng, &CLUSTER_WIDE);
            self.add_annotated("cluster", object(api_version, kind, &format!("wide-{index}")));
        }
    }

    fn add_namespaced(&mut self, homes: &[(&str, &str)]) {
        for index in 0..self.rng.u8(1..6) {
            let ((api_version, kind), (name, parent)) = (pick(&mut self.rng, &NAMESPACED), pick(&mut self.rng, homes));
            let mut made = object(api_version, kind, &format!("item-{index}"));
            made["data"] =
                json!({ "price": pick(&mut self.rng, &["one", "yes", "0644", "1e3", "2024-01-02", "a: b"]) });
            let is_shared = self.one_in(3);
            if is_shared && self.has("NamespaceSelector") && !self.one_in(3) {
                made["metadata"]["annotations"][BY_NAMESPACE] = pick(&mut self.rng, &["retail", "storage"]).into();
            } else if !is_shared && self.rng.bool() {
                made["metadata"]["namespace"] = name.into();
            }
            self.add_annotated(&if is_shared { parent.to_owned() } else { format!("{parent}/{name}") }, made);
        }
    }
}
