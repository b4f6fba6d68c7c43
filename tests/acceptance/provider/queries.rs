//! Resource identity and `terraform query`, and the oldest Terraform, which knows neither.

use kubesync_tests::assert_says;
use serde_json::json;

use super::{bundle_with, config_map, deployment, manifest, secret, setup, uid};

#[test]
fn a_query_finds_objects_and_syncs_and_what_it_generates_imports_them() {
    let (space, terraform) = setup();
    let labelled = |yaml: &str| yaml.replacen("namespace", "labels: {found: it}, namespace", 1);
    for object in [&config_map("a", "{k: v}"), &secret("s"), &deployment()] {
        space.create("someone", &labelled(object));
    }
    space.create("someone", &config_map("other", "{}"));
    let git = "{repo: 'file:///nowhere', auth: none, period: 1h}";
    let sync = format!(
        "{{apiVersion: configsync.gke.io/v1beta1, kind: RepoSync, metadata: {{name: r, namespace: $NS}}, spec: {{git: {git}}}}}"
    );
    space.create("someone", &labelled(&sync));
    let list = |resource: &str, label: &str, kind: &str| {
        format!(
            "list \"kubesync_{resource}\" \"{label}\" {{\n provider = kubesync\n config {{\n namespace = \"$NS\"\n label_selector = \"found=it\"\n{kind}\n}}\n}}\n"
        )
    };
    let kinds = [("v1", "ConfigMap"), ("v1", "Secret"), ("apps/v1", "Deployment")];
    let lists =
        kinds.map(|(version, kind)| list("manifest", kind, &format!("api_version = {version:?}\nkind = {kind:?}")));
    terraform.sandbox.write("all.tfquery.hcl", space.expand(&(lists.concat() + &list("repo_sync", "it", ""))));
    let found = terraform.config("").run(&["query", "-generate-config-out=found.tf"], 0);
    assert_says(&found, &[&space.expand("ConfigMap $NS/a"), &space.expand("RepoSync $NS/r")]);
    let generated = terraform.sandbox.read("found.tf");
    assert!(!generated.contains("aHVzaA") && !generated.contains("other"), "{generated}");

    let uids = || {
        ["v1/ConfigMap/a", "v1/Secret/s", "apps/v1/Deployment/web", "configsync.gke.io/v1beta1/RepoSync/r"]
            .map(|it| uid(&space, it))
    };
    let before = uids();
    terraform.sandbox.write("found.tf", generated.replace("= true", "= false"));
    assert_says(&terraform.converge(), &["4 imported, 0 added", "0 destroyed"]);
    assert_eq!(uids(), before);
    assert_eq!(space.get(&space.target("v1/Secret/s")).unwrap().secret_texts()["a"], "hush");
}

#[test]
fn a_query_finds_a_root_sync_and_what_it_generates_imports_it() {
    let (space, terraform) = setup();
    let sync = space.create(
        "someone",
        "{apiVersion: configsync.gke.io/v1beta1, kind: RootSync, spec: {git: {repo: 'file:///nowhere', auth: none, period: 1h}},
          metadata: {name: $NS, namespace: config-management-system, labels: {found: $NS}}}",
    );
    let before = space.field(&sync, "metadata.uid");
    let list =
        "list \"kubesync_root_sync\" \"it\" {\n provider = kubesync\n config { label_selector = \"found=$NS\" }\n}";
    terraform.sandbox.write("all.tfquery.hcl", space.expand(list));
    terraform.config("").run(&["query", "-generate-config-out=found.tf"], 0);
    terraform.sandbox.write("found.tf", terraform.sandbox.read("found.tf").replace("= true", "= false"));
    assert_says(&terraform.converge(), &["1 imported, 0 added", "0 destroyed"]);
    assert_eq!(space.field(&sync, "metadata.uid"), before);
    terraform.destroy();
    assert!(space.get(&sync).is_none());
}

#[test]
fn an_identity_follows_its_object_to_another_name() {
    let (space, terraform) = setup();
    for name in ["a", "b"] {
        terraform.config(&manifest("it", &config_map(name, "{}"), "")).converge();
        let state: serde_json::Value = terraform.state().parse().unwrap();
        let identity = json!({ "api_version": "v1", "kind": "ConfigMap", "namespace": space.namespace, "name": name, "cluster": null });
        assert_eq!(state["resources"][0]["instances"][0]["identity"], identity);
    }
}

#[test]
#[cfg_attr(not(has = "oldest_terraform"), ignore = "needs KUBESYNC_TEST_OLDEST_TERRAFORM")]
fn the_oldest_terraform_applies_changes_and_destroys() {
    let oldest = std::env::var_os("KUBESYNC_TEST_OLDEST_TERRAFORM").unwrap();
    let (space, terraform) = setup();
    let terraform = terraform.running(oldest.into());
    assert_says(&terraform.run(&["version"], 0), &["v1.5."]);
    terraform.sandbox.write("chart/Chart.yaml", "{apiVersion: v2, name: a, version: 1.0.0}");
    terraform.sandbox.write("chart/templates/a.yaml", space.expand(&config_map("a", "{}")));
    for value in ["one", "two"] {
        let body = format!(
            "helm {{ chart = \"chart\" }}\noverride {{\n kind = \"ConfigMap\"\n patch = {{ data = {{ k = {value:?} }} }}\n}}"
        );
        terraform
            .config(&(bundle_with(&body) + &manifest("b", &config_map("b", &format!("{{k: {value}}}")), "")))
            .converge();
        assert_eq!(
            ["a", "b"].map(|it| space.field(&space.target(&format!("v1/ConfigMap/{it}")), "data.k")),
            [value; 2]
        );
    }
    terraform.destroy();
    assert!(!space.has("v1/ConfigMap/a") && !space.has("v1/ConfigMap/b"));
}
