//! What earlier releases stored still works. `tests/data/releases/README.md` describes the data.

mod freeze;
mod thaw;

use std::io::{Read as _, Write as _};
use std::path::{Path, PathBuf};
use std::time::Duration;

use assert_cmd::prelude::*;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use kubesync_infra::{files, tools::Tool};
use kubesync_objects::{Cluster, Connection, Deadline, Object, ObjectRef, Selector};
use kubesync_tests::{Sandbox, Terraform, assert_says, block_on, in_repository};
use serde_json::{Value, json};

use self::thaw::Thawed;

/// The kinds that are frozen, each before those that need it.
const KINDS: [(&str, &str); 14] = [
    ("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
    ("v1", "Namespace"),
    ("v1", "ServiceAccount"),
    ("rbac.authorization.k8s.io/v1", "ClusterRoleBinding"),
    ("rbac.authorization.k8s.io/v1", "RoleBinding"),
    ("v1", "ConfigMap"),
    ("v1", "Secret"),
    ("v1", "PersistentVolumeClaim"),
    ("apps/v1", "Deployment"),
    ("acme.com/v1", "Gadget"),
    ("monitoring.googleapis.com/v1", "OperatorConfig"),
    ("configsync.gke.io/v1beta1", "RootSync"),
    ("configsync.gke.io/v1beta1", "RepoSync"),
    ("kpt.dev/v1alpha1", "ResourceGroup"),
];

fn releases() -> Vec<PathBuf> {
    let mut folders = files::list(&in_repository("tests/data/releases")).unwrap();
    folders.retain(|path| path.is_dir());
    assert!(!folders.is_empty());
    folders
}

fn read_json(path: &Path) -> Value {
    serde_json::from_str(&files::read(path).unwrap()).unwrap()
}

/// Copies the files beneath `from` whose relative path is `wanted`.
fn copy(from: &Path, to: &Path, wanted: impl Fn(&Path) -> bool) {
    for entry in walkdir::WalkDir::new(from).into_iter().map(Result::unwrap).filter(|it| it.file_type().is_file()) {
        let relative = entry.path().strip_prefix(from).unwrap();
        if wanted(relative) {
            files::create_dir(to.join(relative).parent().unwrap()).unwrap();
            files::write(&to.join(relative), std::fs::read(entry.path()).unwrap()).unwrap();
        }
    }
}

/// Rewrites each string, also inside JSON in base64 (a private state) or in gzip and base64 (an undo record).
fn rewrite(value: &mut Value, change: &impl Fn(&str) -> String) {
    match value {
        Value::String(text) => *text = rewrite_packed(text, change).unwrap_or_else(|| change(text)),
        Value::Array(items) => items.iter_mut().for_each(|item| rewrite(item, change)),
        Value::Object(fields) => fields.values_mut().for_each(|field| rewrite(field, change)),
        _ => {}
    }
}

fn rewrite_packed(text: &str, change: &impl Fn(&str) -> String) -> Option<String> {
    let (bytes, mut unzipped) = (BASE64_STANDARD.decode(text).ok()?, String::new());
    if GzDecoder::new(&bytes[..]).read_to_string(&mut unzipped).is_ok() {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
        encoder.write_all(change(&unzipped).as_bytes()).unwrap();
        return Some(BASE64_STANDARD.encode(encoder.finish().unwrap()));
    }
    let json = String::from_utf8(bytes).ok().filter(|it| it.starts_with('{'))?;
    Some(BASE64_STANDARD.encode(change(&json)))
}

/// The two Terraform folders of a release. The first makes the cluster, in its own ledger.
struct Site {
    objects: Terraform,
    environment: Terraform,
}

impl Site {
    fn new(release: &Path) -> Self {
        let [objects, environment] = ["objects", "environment"].map(|name| {
            let terraform = Terraform::unconnected(Tool::Terraform);
            terraform.config(&files::read(&release.join(format!("input/{name}.tf"))).unwrap());
            terraform
        });
        let site = Self { objects, environment };
        site.objects.connect(&format!("config_path = \"{}\"", site.kubeconfig().display()));
        site
    }

    /// What `$SANDBOX` stands for.
    fn folder(&self) -> String {
        self.environment.sandbox.path("").canonicalize().unwrap().display().to_string()
    }

    fn kubeconfig(&self) -> PathBuf {
        self.environment.sandbox.path("ledger/frozen/kubeconfig")
    }

    /// Gives the environment's outputs to the other folder.
    fn pass_outputs(&self) {
        let [repository, commit] = ["repository", "commit"].map(|name| self.environment.output(name));
        let outputs = json!({ "repository": repository, "commit": commit });
        self.objects.sandbox.write("outputs.auto.tfvars.json", outputs.to_string());
    }

    fn cluster(&self) -> Cluster {
        let cluster = block_on(Connection::from_file(self.kubeconfig()).open()).unwrap();
        cluster.within(Deadline::after(Duration::from_mins(5)))
    }

    /// All the objects that the control plane did not make.
    fn census(&self) -> Vec<Object> {
        let cluster = self.cluster();
        let list = |(api_version, kind)| match block_on(cluster.kind(api_version, kind)) {
            Err(error) if error.is_unknown_kind() => Vec::new(),
            kind => block_on(cluster.list(&kind.unwrap(), &Selector::default())).unwrap(),
        };
        let is_made = |object: &Object| {
            let is_system =
                |entry: &Value| entry["manager"] == "kube-apiserver" || entry["manager"] == "kube-controller-manager";
            // Nobody owns a field of a default ServiceAccount, or of an empty object that a sync has orphaned.
            let entries = object.json()["metadata"]["managedFields"].as_array();
            entries.map_or(object.kind() != "ServiceAccount", |entries| !entries.iter().all(is_system))
        };
        KINDS.into_iter().flat_map(list).filter(is_made).collect()
    }
}

/// An object's content and owners, without what each cluster and each write decide anew.
fn essence(object: &Value) -> Value {
    let mut object = object.clone();
    object.as_object_mut().unwrap().remove("status");
    let metadata = object["metadata"].as_object_mut().unwrap();
    metadata.retain(|field, _| !["uid", "resourceVersion", "creationTimestamp", "generation"].contains(&&**field));
    let entries = metadata.entry("managedFields").or_insert(json!([])).as_array_mut().unwrap();
    entries.retain(|entry| entry["subresource"] != "status");
    for entry in entries.iter_mut() {
        entry["time"] = Value::Null;
    }
    entries.sort_by_key(Value::to_string);
    object
}

impl Thawed {
    fn get(&self, kind: &str, namespace: &str, name: &str) -> Option<Value> {
        let api_version = KINDS.iter().find(|it| it.1 == kind).unwrap().0;
        let target = ObjectRef::new(api_version, kind, Some(namespace), name);
        block_on(self.site.cluster().get(&target)).unwrap().map(Object::into_json)
    }

    /// Destroys both states. All that is left between them is the engine, what others made, and orphans of a sync.
    fn destroy(&self, release: &Path, orphans: &[&str]) {
        self.site.objects.destroy();
        let (census, original) = (self.site.census(), read_json(&release.join("original.json")));
        let original: Vec<_> = original.as_array().unwrap().iter().map(essence).collect();
        let (restored, others): (Vec<_>, Vec<_>) = census.iter().partition(|it| original.contains(&essence(it.json())));
        let others = others.iter().filter(|it| it.annotation("kubesync.io/made-by").is_none());
        let others: Vec<_> = others.filter(|it| it.kind() != "ResourceGroup" && !is_engines(it)).collect();
        assert_eq!(others.iter().map(|it| it.name()).collect::<Vec<_>>(), orphans, "{others:#?}");
        assert_eq!(restored.len(), original.len());

        let environment = &self.site.environment;
        environment.run(&["destroy", "-auto-approve", "-target=kubesync_engine.it"], 0);
        let mut left = self.site.census();
        left.retain(|it| it.annotation("kubesync.io/made-by").is_some() && !it.is_terminating());
        // A ServiceAccount may be waiting for its Namespace's turn.
        assert!(left.iter().all(|it| it.namespace().is_some()), "{left:#?}");
        environment.destroy();
        assert_eq!(environment.sandbox.entries().len(), 0);
    }
}

/// Whether the engine made it for a reconciler.
fn is_engines(object: &Object) -> bool {
    object.label("configsync.gke.io/sync-name").is_some()
}

#[test]
fn what_a_release_stored_plans_nothing_and_is_destroyed_as_it_is() {
    for release in releases() {
        let thawed = Thawed::new(&release);
        thawed.site.environment.assert_settled();
        let plan = thawed.site.objects.run(&["plan", "-detailed-exitcode"], 0);
        // The only warning is Terraform's own, about the provider's folder.
        assert_eq!(plan.matches("Warning:").count(), 1, "{plan}");
        thawed.destroy(&release, &["repo-leaves", "repo-stays"]);
    }
}

#[test]
fn what_a_release_stored_is_updated_in_place_pruned_and_restored() {
    for release in releases() {
        let thawed = Thawed::new(&release);
        let (site, before) = (&thawed.site, thawed.site.census());
        for terraform in [&site.environment, &site.objects] {
            terraform.sandbox.write("terraform.tfvars", "updated = true");
            assert_says(&terraform.converge(), &["0 added", "0 destroyed"]);
            site.pass_outputs();
        }

        let after = site.census();
        let gone = before.iter().filter(|old| after.iter().all(|new| new.uid() != old.uid()));
        let gone: Vec<_> = gone.filter(|it| it.json()["type"] != "kubesync.io/undo").map(Object::name).collect();
        assert_eq!(gone, ["leaves", "repo-leaves", "root-leaves", "leaves", "leaves"]);
        let container = "/spec/template/spec/containers/0";
        let secret = |text: &str| BASE64_STANDARD.encode(text);
        for (kind, namespace, name, pointer, wanted) in [
            ("ConfigMap", "vendor", "settings", "/data", json!({ "currency": "CHF" })),
            ("PersistentVolumeClaim", "vendor", "single", "/metadata/labels/updated", json!("true")),
            ("Secret", "vendor", "credentials", "/data/token", json!(secret("second"))),
            ("Secret", "shop", "database", "/data/password", json!(secret("example"))),
            ("Gadget", "shop", "stays", "/size", json!(2)),
            ("RootSync", "config-management-system", "root-sync", "/metadata/labels/legacy", Value::Null),
            ("RepoSync", "vendor", "repo-sync", "/spec/git/period", json!("2s")),
            ("Deployment", "vendor", "web", "/spec/replicas", json!(2)),
            ("Deployment", "vendor", "web", &format!("{container}/image"), json!("app:3")),
            ("Deployment", "vendor", "web", &format!("{container}/env"), json!([{ "name": "B", "value": "b" }])),
            ("Secret", "vendor", "licence", "/data", json!({ "key": secret("paid"), "seats": secret("5") })),
            ("OperatorConfig", "vendor", "config", "/collection/compression", json!("gzip")),
        ] {
            let live = thawed.get(kind, namespace, name).unwrap();
            assert_eq!(live.pointer(pointer).unwrap_or(&Value::Null), &wanted, "{pointer} of {kind} {name}");
        }
        thawed.destroy(&release, &["repo-stays"]);
    }
}

#[test]
fn a_releases_ledger_entries_are_listed_kept_and_removed() {
    for release in releases() {
        let sandbox = Sandbox::default();
        copy(&release.join("ledger"), &sandbox.path("ledger"), |_| true);
        sandbox.kubesync(["sweep"]).assert().success().stdout("");
        let listed =
            String::from_utf8(sandbox.kubesync(["ls"]).assert().success().get_output().stdout.clone()).unwrap();
        let entries = sandbox.entries();
        assert_eq!(entries.len(), files::list(&release.join("ledger")).unwrap().len());
        for entry in entries {
            let (stored, read) = (read_json(&entry.folder.join("entry.json")), json!(entry.record));
            for (field, value) in stored.as_object().unwrap().iter().filter(|(field, _)| *field != "version") {
                assert_eq!(&read[field], value, "{field}");
            }
            let name = entry.record.name.as_str();
            let line = listed.lines().find(|line| line.starts_with(name)).unwrap();
            assert_says(line, &["kept", stored["purpose"].as_str().unwrap()]);
            sandbox.kubesync(["down", name]).assert().success();
        }
        assert_eq!(sandbox.entries().len(), 0);
    }
}

#[test]
fn a_releases_results_give_the_same_verdicts_and_a_page_with_every_step_and_event() {
    for release in releases() {
        let sandbox = Sandbox::default();
        sandbox.kubesync(["report"]).arg(release.join("results")).assert().success();
        let verdicts = |path: &Path| {
            let mut report = quick_junit::Report::deserialize_from_str(&files::read(path).unwrap()).unwrap();
            let cases = report.test_suites.remove(0).test_cases;
            cases.iter().map(|case| format!("{:?} {:?} {:?}", case.name, case.time, case.status)).collect::<Vec<_>>()
        };
        let junit = "junit_local-builtin.xml";
        assert_eq!(verdicts(&sandbox.path("artifacts").join(junit)), verdicts(&release.join("results").join(junit)));

        let page = sandbox.read("artifacts/report.html");
        let page = [("&quot;", "\""), ("&lt;", "<"), ("&gt;", ">"), ("&amp;", "&")]
            .into_iter()
            .fold(page, |page, (entity, character)| page.replace(entity, character));
        let results = read_json(&release.join("results/results_local-builtin.json"));
        let outcomes = results["cases"].as_array().unwrap().iter().map(|case| &case["outcome"]);
        let items = outcomes.flat_map(|it| [&it["steps"], &it["events"]]).flat_map(|it| it.as_array().unwrap());
        let texts: Vec<_> = items.map(|item| item["text"].as_str().or(item["title"].as_str()).unwrap()).collect();
        assert!(texts.len() > 4);
        assert_says(&page, &texts);
    }
}
