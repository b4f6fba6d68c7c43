//! Import, and `moved` blocks from other providers.

use kubesync_tests::{Space, Terraform, assert_says};
use rstest::rstest;
use serde_json::{Value, json};

use super::{bundle_with, config_map, config_path, deployment, manifest, setup, uid, use_provider};

const PROBE: &str = "spec.template.spec.containers[name=app].livenessProbe";

fn probed() -> String {
    deployment().replace("image:", "livenessProbe: {exec: {command: [x]}}, workingDir: /a, image:")
}

#[test]
fn an_import_removes_nothing_and_later_removals_really_happen() {
    let space = Space::default();
    let terraform = Terraform::new(&space);
    let web =
        space.create("kubectl-client-side-apply", &probed().replace("name: web", "name: web, labels: {theirs: x}"));
    space.create("helm", "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: hush}}");
    let uid = space.field(&web, "metadata.uid");
    let secret = manifest("s", "{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: $NS}}", "");
    let imports = r#"
        import {
          to = kubesync_manifest.web
          id = "apps/v1/Deployment/$NS/web"
        }
        import {
          to = kubesync_manifest.s
          id = "apiVersion=v1,kind=Secret,namespace=$NS,name=s"
        }"#;
    let output = terraform.config(&(manifest("web", &probed(), "") + &secret + imports)).converge();
    assert!(output.contains("2 imported, 0 added, 2 changed, 0 destroyed") && !output.contains("aHVzaA"), "{output}");
    terraform.config(&(manifest("web", &deployment(), "") + &secret)).converge();
    assert_eq!(
        ["metadata.uid", "metadata.labels.theirs", PROBE].map(|path| space.field(&web, path)),
        [uid, json!("x"), Value::Null]
    );
    assert_eq!(space.get(&space.target("v1/Secret/s")).unwrap().secret_texts()["a"], "hush");
}

#[rstest]
#[case::hashicorp("hashicorp", "kubernetes", "manifest = yamldecode(TEXT)")]
#[case::client_side("alekc", "kubectl", "yaml_body = TEXT\nwait_for_rollout = false")]
#[case::server_side("alekc", "kubectl", "yaml_body = TEXT\nwait_for_rollout = false\nserver_side_apply = true")]
#[cfg_attr(not(has = "providers"), ignore = "needs other providers in KUBESYNC_TEST_PROVIDERS")]
fn a_moved_block_keeps_the_object_and_removed_fields_go(#[case] maker: &str, #[case] name: &str, #[case] body: &str) {
    let (space, terraform) = setup();
    use_provider(&terraform, maker, name, &config_path(&space));
    let secret = |data: &str| config_map("s", data).replace("ConfigMap", "Secret");
    let old = |label: &str, yaml: &str| {
        format!("resource \"{name}_manifest\" \"{label}\" {{\n{}\n}}\n", body.replace("TEXT", &format!("{yaml:?}")))
    };
    terraform.config(&(old("web", &probed()) + &old("s", &secret("{a: aHVzaA==, b: aHVzaA==}")))).apply();
    let (web, s) = (space.target("apps/v1/Deployment/web"), space.target("v1/Secret/s"));
    let before = [space.field(&web, "metadata.uid"), space.field(&s, "metadata.uid")];

    let moved = ["web", "s"]
        .map(|label| format!("moved {{\n from = {name}_manifest.{label}\n to = kubesync_manifest.{label}\n}}\n"))
        .concat();
    let new = |web: &str, data: &str| manifest("web", web, "") + &manifest("s", &secret(data), "") + &moved;
    let output = terraform.config(&new(&probed().replace("workingDir: /a,", ""), "{a: aHVzaA==}")).converge();
    assert_says(&output, &["0 added, 2 changed, 0 destroyed"]);
    assert_eq!(space.field(&web, "spec.template.spec.containers[0].workingDir"), Value::Null);
    assert_eq!(space.field(&s, "data"), json!({ "a": "aHVzaA==" }));
    assert!(!space.field(&s, "metadata").to_string().contains("aHVzaA"));

    terraform.config(&new(&deployment(), "{}")).converge();
    assert_eq!([space.field(&web, PROBE), space.field(&s, "data")], [Value::Null, Value::Null]);
    assert_eq!([space.field(&web, "metadata.uid"), space.field(&s, "metadata.uid")], before);
}

#[test]
#[cfg_attr(not(has = "providers"), ignore = "needs other providers in KUBESYNC_TEST_PROVIDERS")]
fn a_typed_resource_is_moved_and_what_leaves_the_manifest_later_leaves_the_object() {
    let (space, terraform) = setup();
    use_provider(&terraform, "hashicorp", "kubernetes", &config_path(&space));
    let typed = "resource \"kubernetes_config_map_v1\" \"a\" {\n metadata {\n name = \"a\"\n namespace = \"$NS\"\n }\n data = { k = 1, l = 2 }\n}";
    terraform.config(typed).apply();
    let before = uid(&space, "v1/ConfigMap/a");
    let moved = "moved {\n from = kubernetes_config_map_v1.a\n to = kubesync_manifest.a\n}\n";
    let config = |data| manifest("a", &config_map("a", data), "") + moved;
    assert_says(&terraform.config(&config("{k: '3', l: '2'}")).converge(), &["0 added, 1 changed, 0 destroyed"]);
    terraform.config(&config("{k: '3'}")).converge();
    assert_eq!(space.field(&space.target("v1/ConfigMap/a"), "data"), json!({ "k": "3" }));
    assert_eq!(uid(&space, "v1/ConfigMap/a"), before);
}

#[test]
fn an_imported_bundle_is_the_new_states_alone() {
    let (space, old) = setup();
    let (new, config) = (Terraform::new(&space), bundle_with("path = \"all.yaml\""));
    old.sandbox.write("all.yaml", space.expand(&["a", "b"].map(|name| config_map(name, "{k: x}")).join("\n---\n")));
    old.config(&config).apply();
    let before = uid(&space, "v1/ConfigMap/a");

    new.sandbox.write("all.yaml", space.expand(&config_map("a", "{l: z}")));
    assert_says(&new.config(&config).run(&["import", "kubesync_bundle.it", "$NS/nothing"], 1), &["non-existent"]);
    new.run(&["import", "kubesync_bundle.it", "$NS/it"], 0);
    assert_says(&new.converge(), &[&space.expand("- \"ConfigMap $NS/b\""), "0 added, 1 changed, 0 destroyed"]);
    assert_says(&old.destroy(), &["The bundle's objects stay in the cluster"]);
    assert_eq!((uid(&space, "v1/ConfigMap/a"), space.has("v1/ConfigMap/b")), (before, false));
    assert_eq!(space.field(&space.target("v1/ConfigMap/a"), "data"), json!({ "l": "z" }));
}
