//! What reads the cluster or text for a configuration, and `clusters`.

use kubesync_infra::tools::Tool;
use kubesync_tests::{Space, Terraform, assert_says};
use rstest::rstest;
use serde_json::json;

use super::{config_map, config_path, deployment, manifest, secret, setup};

fn assert_hushed(told: &str) {
    assert!(!told.contains("hush") && !told.contains("aHVzaA"), "{told}");
}

#[test]
fn clusters_come_from_a_for_expression() {
    let (space, terraform) = setup();
    let clusters = |setting: &str| format!("clusters = {{ for name in [\"eu\", \"us\"] : name => {{ {setting} }} }}");
    terraform.config(&manifest("a", &config_map("a", "{}"), "cluster = \"us\""));
    assert_says(
        &terraform.connect(&clusters("config_pat = \"x\"")).plan_fails(),
        &["no setting \"config_pat\"", "config_path"],
    );
    terraform.connect(&clusters(&config_path(&space))).converge();
    assert!(space.has("v1/ConfigMap/a"));
}

#[rstest]
fn a_namespace_that_would_change_the_path_is_refused_at_once(#[values("default/", "..")] namespace: &str) {
    let (_space, terraform) = setup();
    let list = format!("api_version = \"v1\"\nkind = \"ConfigMap\"\nnamespace = \"{namespace}\"");
    let object = manifest("a", &config_map("a", "{}").replace("$NS", &format!("'{namespace}'")), "");
    for config in [object, format!("data \"kubesync_objects\" \"all\" {{\n{list}\n}}\n")] {
        assert_says(&terraform.config(&config).apply_fails(), &["cannot be the name of a namespace"]);
    }
}

#[test]
fn a_manifest_gives_its_live_object_with_the_status_and_without_a_secrets_values() {
    let (space, terraform) = setup();
    let empty = "{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: $NS}}";
    let outputs = "output \"web\" { value = kubesync_manifest.web.object }\noutput \"s\" { value = kubesync_manifest.s.object.data }";
    let config =
        manifest("web", &deployment(), "") + &manifest("s", empty, "secret_data_wo = { a = \"hush\" }") + outputs;
    let said = terraform.config(&config).converge();
    assert_eq!(terraform.output("web")["spec"]["replicas"], json!(1));
    space.edit("status", &space.target("apps/v1/Deployment/web"), "status: {replicas: 4}");
    assert_says(&terraform.apply(), &["0 added, 0 changed"]);
    assert_eq!(terraform.output("web")["status"]["replicas"], json!(4));
    assert_eq!(terraform.output("s"), json!({ "a": "(hidden)" }));
    assert_hushed(&(said + &terraform.state()));
}

#[test]
fn objects_are_listed_by_labels_and_fields_and_a_misspelt_kind_is_no_empty_list() {
    let (space, terraform) = setup();
    for (name, tier) in [("a", "web"), ("b", "web"), ("c", "db")] {
        space.apply("test", &secret(name).replace("namespace", &format!("labels: {{tier: {tier}}}, namespace")));
    }
    let config = r#"
        data "kubesync_objects" "it" {
          api_version    = "v1"
          kind           = "Secret"
          namespace      = "$NS"
          label_selector = "tier=web"
          field_selector = "metadata.name!=b"
        }
        output "found" { value = { for it in data.kubesync_objects.it.objects : it.metadata.name => it.data } }
        output "value" {
          value     = data.kubesync_objects.it.secret_data["$NS/a"].a
          sensitive = true
        }"#;
    assert_hushed(&terraform.config(config).apply());
    assert_eq!(
        [terraform.output("found"), terraform.output("value")],
        [json!({ "a": { "a": "(hidden)" } }), json!("hush")]
    );
    assert_says(&terraform.config(&config.replace("sensitive = true", "")).plan_fails(), &["sensitive"]);
    assert_says(&terraform.config(&config.replace("Secret", "Secrit")).plan_fails(), &["no kind Secrit"]);
}

#[rstest]
fn an_ephemeral_secret_and_token_reach_the_cluster_and_not_the_state(#[values(Tool::Terraform, Tool::Tofu)] cli: Tool) {
    let space = Space::default();
    let terraform = Terraform::with(cli, &space);
    space.apply("test", &secret("theirs"));
    space.apply("test", "{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}}");
    let ephemerals = r#"
        ephemeral "kubesync_object" "it" {
          api_version = "v1"
          kind        = "Secret"
          namespace   = "$NS"
          name        = "theirs"
        }
        ephemeral "kubesync_token" "it" {
          namespace = "$NS"
          name      = "robot"
          duration  = "10m"
        }"#;
    let values = "secret_data_wo = { a = ephemeral.kubesync_object.it.secret_data.a, token = ephemeral.kubesync_token.it.token }";
    let copy = manifest("copy", "{apiVersion: v1, kind: Secret, metadata: {name: copy, namespace: $NS}}", values);
    let told = terraform.config(&(copy + ephemerals)).converge() + &terraform.state();
    let copied = space.get(&space.target("v1/Secret/copy")).unwrap().secret_texts();
    assert_eq!(copied["a"], "hush");
    assert_hushed(&told);
    assert!(!told.contains(&copied["token"]));

    let (host, authority) = space.server();
    let robot = Terraform::with(cli, &space);
    robot.connect(&format!("host = {host:?}\ncluster_ca_certificate = {authority:?}\ntoken = {:?}", copied["token"]));
    assert_says(&robot.config(ephemerals).plan_fails(), &[&space.expand("system:serviceaccount:$NS:robot")]);
}

#[rstest]
fn decode_gives_objects_by_identity_for_for_each(#[values(Tool::Terraform, Tool::Tofu)] cli: Tool) {
    let space = Space::default();
    let terraform = Terraform::with(cli, &space);
    let write = |documents: &[&str]| terraform.sandbox.write("all.yaml", space.expand(&documents.join("\r\n---\r\n")));
    let a = config_map("a", "{k: '010'}");
    write(&["\u{feff}# nothing", &a, &deployment()]);
    let each = "resource \"kubesync_manifest\" \"it\" {\n for_each = provider::kubesync::decode(file(\"all.yaml\"))\n manifest = each.value\n}";
    assert_says(&terraform.config(each).converge(), &[&space.expand("it[\"ConfigMap $NS/a\"]"), "2 added"]);
    assert_eq!(space.field(&space.target("v1/ConfigMap/a"), "data.k"), json!("010"));
    write(&[&a, &a]);
    assert_says(&terraform.plan_fails(), &["ine 3", "is declared twice"]);
}
