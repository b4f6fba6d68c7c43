//! `kubesync_root_sync`, `kubesync_repo_sync` and `kubesync_sync_status`.

use kubesync_api::sync::SyncId;
use kubesync_infra::{
    git::{Change, Repository},
    tools::Tool,
};
use kubesync_objects::ObjectRef;
use kubesync_tests::{Space, Terraform, assert_says, block_on};
use rstest::rstest;
use serde_json::{Value, json};

use super::config_map;

/// A repository that holds the ConfigMap `synced`, and a RootSync's worth of configuration for it.
struct Fixture {
    space: Space,
    terraform: Terraform,
    repository: Repository,
    root: ObjectRef,
}

impl Fixture {
    fn new(cli: Tool) -> Self {
        let space = Space::default();
        let terraform = Terraform::with(cli, &space);
        let repository = block_on(Repository::create(&terraform.sandbox.path("repository"))).unwrap();
        let this = Self { root: (&SyncId::root(&space.namespace)).into(), space, terraform, repository };
        this.commit("synced.yaml", &config_map("synced", "{}"));
        this
    }

    fn commit(&self, path: &str, text: &str) -> String {
        let text = &format!("# Config Sync reads a document that starts with a brace as JSON.\n{text}");
        let change =
            Change { write: [(path.parse().unwrap(), self.space.expand(text).into())].into(), ..Change::default() };
        block_on(self.repository.commit("main", &change, path)).unwrap()
    }

    fn git(&self, more: &str) -> String {
        format!("git {{\n repo = \"{}\"\n branch = \"main\"\n{more}\n}}\n", self.repository.url())
    }

    fn configure(&self, git: &str, more: &str) -> &Terraform {
        self.terraform.config(&format!(
            "resource \"kubesync_root_sync\" \"it\" {{\n name = \"$NS\"\n source_format = \"unstructured\"\n{}{more}\n}}
             output \"commit\" {{ value = kubesync_root_sync.it.synced_commit }}",
            self.git(git)
        ))
    }

    fn is_synced(&self) -> bool {
        self.space.has("v1/ConfigMap/synced")
    }
}

#[rstest]
fn apply_waits_for_the_commit_and_destroy_follows_the_policy(#[values(Tool::Terraform, Tool::Tofu)] cli: Tool) {
    let it = Fixture::new(cli);
    it.configure("period = \"0.2s\"", "").converge();
    assert!(it.is_synced());
    let commit = it.commit("second.yaml", &config_map("second", "{}"));
    it.configure("period = \"0.2s\"", &format!("wait_for_commit = \"{}\"", &commit[..10])).converge();
    assert!(it.space.has("v1/ConfigMap/second") && it.terraform.output("commit") == commit);

    it.space.edit(
        "someone",
        &it.root,
        "metadata: {annotations: {configsync.gke.io/deletion-propagation-policy: Foreground}}",
    );
    assert_says(&it.terraform.plan(), &["deletion-propagation-policy", "by someone"]);
    it.terraform.destroy();
    assert!(it.is_synced() && it.space.get(&it.root).is_none());
    it.configure("", "deletion_policy = \"Foreground\"").converge();
    it.terraform.destroy();
    assert!(!it.is_synced());
}

#[test]
fn the_managers_rewrite_is_no_diff_and_a_removed_attribute_still_leaves() {
    let it = Fixture::new(Tool::Terraform);
    let overrides = "labels = { a = \"b\" }\noverride {\n api_server_timeout = \"90s\"\n resources {\n container_name = \"reconciler\"\n cpu_request = 0.5\n }\n}";
    it.configure("period = \"1m\"\ndir = \"\"\nno_ssl_verify = false", overrides).converge();
    let rewrite = "spec: {git: {period: 1m0s, dir: null, noSSLVerify: null}, override: {apiServerTimeout: 1m30s,
                   resources: [{containerName: reconciler, cpuLimit: '0', cpuRequest: 500m, memoryLimit: '0', memoryRequest: '0'}]}}";
    it.space.edit("configsync.gke.io/reconciler-manager", &it.root, rewrite);
    it.terraform.assert_settled();

    it.space.edit(
        "kubectl-edit",
        &it.root,
        "{metadata: {labels: {a: edited}}, spec: {git: {period: 2m}, override: {gitSyncDepth: 0}}}",
    );
    assert_says(
        &it.terraform.plan(),
        &[r#"period = "2m" -> "1m""#, "git_sync_depth = 0 -> null", r#""a" = "edited" -> "b""#],
    );
    it.configure("", "").converge();
    assert_eq!(
        ["spec.override", "metadata.labels.a"].map(|path| it.space.field(&it.root, path)),
        [Value::Null, Value::Null]
    );
    assert!([Value::Null, json!("0s")].contains(&it.space.field(&it.root, "spec.git.period")));
}

#[test]
fn a_failed_wait_shows_the_errors_and_the_next_apply_deletes_nothing() {
    let it = Fixture::new(Tool::Terraform);
    it.commit("bad.yaml", &config_map("bad", "{'a b': c}"));
    let settings = |limit: &str| {
        format!("deletion_policy = \"Foreground\"\ntimeouts {{\n create = \"{limit}\"\n update = \"{limit}\"\n}}")
    };
    // The errors are there before the short wait begins, however slow the engine is.
    let fail = |git: &str, code: &str| {
        it.configure(git, &settings("3s")).apply_fails();
        it.space.wait(&it.root, |sync| sync["status"].to_string().contains(code));
        it.terraform.apply_fails()
    };
    assert_says(&fail("", "KNV2009"), &["KNV2009", "a valid config key", "in bad.yaml", "stays in the cluster"]);
    let uid = it.space.field(&it.space.target("v1/ConfigMap/synced"), "metadata.uid");
    it.commit("bad.yaml", "");
    it.configure("period = \"200ms\"", &settings("2m")).converge();

    // The verdict on the old directory must not count for the new one.
    assert_says(&fail("dir = \"missing\"", "KNV2004"), &["KNV2004"]);
    it.configure("period = \"200ms\"", &settings("2m")).converge();
    assert_eq!(it.space.field(&it.space.target("v1/ConfigMap/synced"), "metadata.uid"), uid);
}

#[test]
fn a_repo_sync_waits_for_its_secret_and_the_data_source_reports_it() {
    let it = Fixture::new(Tool::Terraform);
    let id = SyncId::repo(&it.space.namespace, "repo-sync");
    it.space.apply(
        "test",
        &format!(
            "{{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {{name: sync}}, roleRef: {{kind: ClusterRole, name: cluster-admin}},
              subjects: [{{kind: ServiceAccount, namespace: config-management-system, name: {}}}]}}",
            id.reconciler()
        ),
    );
    it.terraform.config(&format!(
        "resource \"kubesync_repo_sync\" \"it\" {{\n name = \"repo-sync\"\n namespace = \"$NS\"\n{}}}
         data \"kubesync_sync_status\" \"it\" {{\n name = kubesync_repo_sync.it.name\n namespace = \"$NS\"\n}}
         output \"status\" {{ value = data.kubesync_sync_status.it }}",
        it.git("auth = \"token\"\nsecret_ref { name = \"git\" }")
    ));
    it.terraform.apply_while(0, || {
        it.space.wait(&(&id).into(), |sync| sync["status"].to_string().contains("KNV1061"));
        it.space.create(
            "test",
            "{apiVersion: v1, kind: Secret, metadata: {name: git}, stringData: {username: a, token: b}}",
        );
    });
    let (status, head) = (it.terraform.output("status"), block_on(it.repository.head("main")).unwrap());
    assert!(it.is_synced());
    assert_eq!(
        [&status["synced"], &status["state"], &status["synced_commit"]],
        [&json!(true), &json!("Synced"), &json!(head)]
    );
    it.terraform.destroy();
}

#[test]
fn the_whole_spec_reaches_the_cluster_and_a_hopeless_stall_fails_at_once() {
    let it = Fixture::new(Tool::Terraform);
    let config = |body: &str| format!("resource \"kubesync_root_sync\" \"it\" {{\n name = \"$NS\"\n{body}\n}}");
    let helm = r#"
        wait = false
        helm {
          repo             = "oci://registry.example.com/charts"
          chart            = "app"
          deploy_namespace = "apps"
          include_crds     = true
          values           = { replicas = 2, ratio = 0.1, image = { tag = "v1" } }
          values_file_refs { name = "values" }
          ca_cert_secret_ref { name = "ca" }
        }
        monitoring { enabled = false }
        override {
          log_levels {
            container_name = "reconciler"
            log_level      = 0
          }
          role_refs {
            kind = "ClusterRole"
            name = "view"
          }
        }"#;
    it.terraform.config(&config(helm)).converge();
    let fields =
        ["sourceType", "helm.auth", "helm.includeCRDs", "helm.values", "monitoring", "override.logLevels[0].logLevel"];
    let values = json!(["helm", "none", true, { "replicas": 2, "ratio": 0.1, "image": { "tag": "v1" } }, { "enabled": false }, 0]);
    assert_eq!(json!(fields.map(|field| it.space.field(&it.root, &format!("spec.{field}")))), values);

    // The built-in engine cannot log in through Google, and says so in a stall.
    let oci = "oci {\n image = \"registry.example.com/config\"\n auth = \"gcenode\"\n}";
    let error = it.terraform.config(&config(oci)).apply_fails();
    assert!(error.contains("stalled (Validation)") && !error.contains("gave up"), "{error}");
    assert_eq!(
        ["sourceType", "helm"].map(|field| it.space.field(&it.root, &format!("spec.{field}"))),
        [json!("oci"), Value::Null]
    );
}

#[test]
fn broken_rules_fail_validation_on_their_attributes_and_unknown_values_do_not() {
    let it = Fixture::new(Tool::Terraform);
    let error = it
        .configure("period = \"banana\"\nauth = \"ssh\"", "override { api_server_timeout = \"30\" }")
        .run(&["validate"], 1);
    assert_says(
        &error,
        &[
            r#"7: period = "banana""#,
            r#"10: override { api_server_timeout = "30" }"#,
            "`git.secret_ref` must name a Secret",
        ],
    );
    assert_eq!(error.matches("Error:").count(), 3, "{error}");
    let repo = format!(
        "resource \"kubesync_repo_sync\" \"it\" {{\n name = \"a\"\n namespace = \"config-management-system\"\n{}}}",
        it.git("")
    );
    assert_says(
        &it.terraform.config(&repo).run(&["validate"], 1),
        &["3: namespace =", "must not be config-management-system"],
    );
    let later = "auth = \"ssh\"\nperiod = uuid()\nsecret_ref { name = uuid() }";
    it.configure(later, "override { git_sync_depth = length(uuid()) }").plan();
}

#[test]
fn an_imported_sync_is_adopted_in_place() {
    let it = Fixture::new(Tool::Terraform);
    let spec = format!(
        "{{sourceFormat: unstructured, git: {{repo: '{}', branch: main, auth: none, period: 1m}}}}",
        it.repository.url()
    );
    let metadata = "{name: $NS, namespace: config-management-system}";
    it.space.create(
        "kubectl-create",
        &format!("{{apiVersion: configsync.gke.io/v1beta1, kind: RootSync, metadata: {metadata}, spec: {spec}}}"),
    );
    let uid = it.space.field(&it.root, "metadata.uid");
    assert_says(&it.configure("", "").apply_fails(), &["import"]);
    it.terraform.run(&["import", "kubesync_root_sync.it", "$NS"], 0);
    assert_says(&it.terraform.converge(), &["- period =", "0 added, 1 changed, 0 destroyed"]);
    assert_eq!(it.space.field(&it.root, "metadata.uid"), uid);
    assert!([Value::Null, json!("0s")].contains(&it.space.field(&it.root, "spec.git.period")));
}

#[test]
fn a_repo_sync_is_imported_and_a_deletion_that_hangs_names_its_finalizer() {
    let it = Fixture::new(Tool::Terraform);
    let spec = format!("{{git: {{repo: '{}', branch: main, auth: none}}}}", it.repository.url());
    let metadata = "{name: repo-sync, finalizers: [example.com/hold]}";
    let sync = it.space.create(
        "kubectl-create",
        &format!("{{apiVersion: configsync.gke.io/v1beta1, kind: RepoSync, metadata: {metadata}, spec: {spec}}}"),
    );
    let settings = "name = \"repo-sync\"\n namespace = \"$NS\"\n wait = false\n timeouts { delete = \"3s\" }";
    it.terraform.config(&format!("resource \"kubesync_repo_sync\" \"it\" {{\n{settings}\n{}}}", it.git("")));
    assert_says(&it.terraform.run(&["import", "kubesync_repo_sync.it", "repo-sync"], 1), &["NAMESPACE/NAME"]);
    it.terraform.run(&["import", "kubesync_repo_sync.it", "$NS/repo-sync"], 0);
    assert_says(&it.terraform.converge(), &["0 added, 1 changed, 0 destroyed"]);

    assert_says(&it.terraform.run(&["destroy", "-auto-approve"], 1), &["example.com/hold"]);
    it.space.edit("someone", &sync, "metadata: {finalizers: null}");
    it.terraform.destroy();
}
