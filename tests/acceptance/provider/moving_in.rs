//! Import, and `moved` blocks from other providers.

use kubesync_tests::{Space, Terraform, assert_says};
use rstest::rstest;
use serde_json::{Value, json};

use super::{config_map, deployment, manifest};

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
fn a_moved_block_keeps_the_object_and_removed_fields_go(#[case] maker: &str, #[case] name: &str, #[case] body: &str) {
    let Some(plugins) = std::env::var_os("KUBESYNC_TEST_PROVIDERS") else {
        eprintln!(
            "skipped: KUBESYNC_TEST_PROVIDERS does not name a plugin folder with hashicorp/kubernetes and alekc/kubectl"
        );
        return;
    };
    let space = Space::default();
    let terraform = Terraform::new(&space);
    // The packages put both under one maker, in a folder for the version and in that one for the platform.
    let only_child = |folder: std::path::PathBuf| folder.read_dir().unwrap().next().unwrap().unwrap().path();
    let folder =
        only_child(only_child(std::path::Path::new(&plugins).join(format!("registry.terraform.io/hashicorp/{name}"))));
    terraform.override_providers(&format!("\"{maker}/{name}\" = \"{}\"", folder.display()));
    terraform.require(&format!("{name} = {{ source = \"{maker}/{name}\" }}"));
    let kubeconfig = space.world.test_cluster.kubeconfig_path();
    terraform
        .sandbox
        .write("other.tf", format!("provider \"{name}\" {{ config_path = \"{}\" }}", kubeconfig.display()));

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
