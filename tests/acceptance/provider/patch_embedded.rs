//! A patch's items inside a string that holds YAML or JSON.

use std::sync::Arc;

use kubesync_infra::tools::Tool;
use kubesync_objects::ObjectRef;
use kubesync_tests::{Fault, Relay, Space, Terraform, Webhook, assert_says};
use rstest::rstest;
use serde_json::json;

use super::{config_map, deployment, patch};

const AUTH: &str = "v1/ConfigMap/aws-auth";
const NODES: &str = "# Made with the cluster.
- rolearn: arn:nodes
  username: system:node:{{EC2PrivateDNSName}}
  account: 012345678901 # not a number
  enabled: on
";
const FARGATE: &str = "- {rolearn: 'arn:fargate', id: 123456789012345678901234567890}\n";

fn aws_auth(space: &Space, roles: &str) -> ObjectRef {
    space.apply("eks", &config_map("aws-auth", &json!({ "mapRoles": roles }).to_string()))
}

fn roles(label: &str, names: &[&str]) -> String {
    let items: Vec<_> =
        names.iter().map(|name| format!(r#"{{ rolearn = "arn:{name}", groups = ["{name}"] }}"#)).collect();
    let embedded =
        format!(r#"embedded = [{{ field = "/data/mapRoles", key = "rolearn", items = [{}] }}]"#, items.join(", "));
    patch(label, AUTH, &embedded)
}

fn role(name: &str) -> String {
    format!("- groups:\n    - {name}\n  rolearn: arn:{name}\n")
}

fn text(space: &Space, target: &ObjectRef) -> String {
    space.field(target, "data.mapRoles").as_str().unwrap().to_owned()
}

fn rewrite(space: &Space, manager: &str, target: &ObjectRef, change: impl FnOnce(String) -> String) {
    space.edit(manager, target, &json!({ "data": { "mapRoles": change(text(space, target)) } }).to_string());
}

#[rstest]
fn patches_in_one_apply_each_add_their_items_and_leave_no_trace(#[values(Tool::Terraform, Tool::Tofu)] cli: Tool) {
    let space = Space::default();
    let (auth, terraform, relay) = (aws_auth(&space, NODES), Terraform::with(cli, &space), Relay::start(&space));
    let original = space.snapshot(&auth);
    let accounts = ["007", "008"].map(|id| {
        patch(&format!("n{id}"), AUTH, &format!(r#"embedded = [{{ field = "/data/mapAccounts", items = ["{id}"] }}]"#))
    });
    let others = roles("b", &["ci"]) + &accounts.concat();
    terraform.connect(&relay.settings()).config(&(roles("a", &["admin", "dev"]) + &others)).apply();
    let (ours, ci) = (role("admin") + &role("dev"), role("ci"));
    assert!([format!("{NODES}{ours}{ci}"), format!("{NODES}{ci}{ours}")].contains(&text(&space, &auth)));
    assert_says(space.field(&auth, "data.mapAccounts").as_str().unwrap(), &["- \"007\"\n", "- \"008\"\n"]);
    relay.take();
    terraform.converge();
    assert_eq!(relay.take_writes(), [""; 0]);

    let output = terraform.config(&(roles("a", &["admin"]) + &others)).converge();
    assert_says(&output, &["data.mapRoles[rolearn=arn:dev] is deleted"]);
    assert_eq!(text(&space, &auth).replace(&ci, ""), NODES.to_owned() + &role("admin"));
    terraform.destroy();
    assert_eq!(space.snapshot(&auth), original);
}

#[test]
fn what_others_write_during_and_after_an_apply_stays_and_an_overwritten_item_returns() {
    let (space, before) = (Space::default(), format!("- rolearn: arn:admin # by hand\n  id: 007\n{NODES}"));
    let (auth, terraform, relay) = (aws_auth(&space, &before), Terraform::new(&space), Relay::start(&space));
    terraform.connect(&relay.settings()).config(&roles("it", &["admin", "dev"]));
    assert_says(&terraform.plan(), &[r#"data.mapRoles[rolearn=arn:admin] is now {"rolearn":"arn:admin","id":"007"}"#]);
    let (rival, target) = (space.clone(), auth.clone());
    let mut race = Some(Fault::First(Arc::new(move || rewrite(&rival, "eksctl", &target, |text| text + FARGATE))));
    relay.decide(move |_, line| {
        race.take_if(|_| line.starts_with("PATCH") && !line.contains("dryRun")).unwrap_or(Fault::None)
    });
    terraform.apply();
    assert_eq!(text(&space, &auth), format!("{}{NODES}{FARGATE}{}", role("admin"), role("dev")));

    rewrite(&space, "eksctl", &auth, |text| text + &role("later"));
    terraform.assert_settled();
    terraform.destroy();
    assert_eq!(text(&space, &auth), format!("{before}{FARGATE}{}", role("later")));
    assert_eq!(space.snapshot(&auth).1["eksctl/Update"], ["data.mapRoles"]);
}

#[test]
fn an_edit_of_its_own_item_is_drift_and_a_broken_text_is_left_alone() {
    let space = Space::default();
    let (auth, terraform) = (aws_auth(&space, NODES), Terraform::new(&space));
    terraform.config(&roles("it", &["admin", "dev"])).apply();
    let patched = text(&space, &auth);
    rewrite(&space, "kubectl-edit", &auth, |text| text.replace("- admin", "- guest").replace(&role("dev"), ""));
    assert_says(
        &terraform.converge(),
        &[r#"arn:admin]" = "changed; the text was last written by kubectl-edit"#, r#"arn:dev]" = "removed"#],
    );
    assert_eq!(text(&space, &auth), patched);

    rewrite(&space, "kubectl-edit", &auth, |text| text.replace("enabled: on", "enabled: on: off"));
    let broken = space.snapshot(&auth);
    for output in [terraform.apply_fails(), terraform.run(&["destroy", "-auto-approve"], 1)] {
        assert_says(&output, &["text in data.mapRoles of ConfigMap", "left as it is: line 5"]);
    }
    assert_eq!(space.snapshot(&auth), broken);
}

#[test]
fn a_secrets_document_is_patched_and_none_of_it_is_printed_logged_or_stored() {
    let (space, before) = (Space::default(), r#"{"auths": {"hush-a": "hush-original", "hush-b": "hush-theirs"}}"#);
    let declared = json!({ "apiVersion": "v1", "kind": "Secret", "metadata": { "name": "s" }, "stringData": { "c.json": before } });
    let (secret, terraform) = (space.create("vendor", &declared.to_string()), Terraform::new(&space));
    let (original, text) = (space.snapshot(&secret), || space.get(&secret).unwrap().secret_texts()["c.json"].clone());
    let write = |text: &str| space.edit("vendor", &secret, &json!({ "stringData": { "c.json": text } }).to_string());
    let logged = |command: &str, code| {
        let output = terraform.command(&[command, "-auto-approve"]).env("TF_LOG_PROVIDER", "TRACE").output();
        Terraform::finished(&output.unwrap(), code)
    };
    let body =
        r#"embedded = sensitive([{ field = "/data/c.json", at = "auths", entries = { hush-a = "hush-ours" } }])"#;
    terraform.config(&patch("it", "v1/Secret/s", body));
    let mut seen = logged("apply", 0) + &space.field(&secret, "metadata").to_string();
    assert_eq!(text(), before.replace("original", "ours"));
    terraform.assert_settled();

    write(&before.replace("}}", ""));
    seen += &logged("apply", 1);
    seen += &terraform.state().replace("\"hush-ours\"", "").replace("\"hush-a\"", "");
    write(before);
    seen += &(logged("apply", 0) + &logged("destroy", 0));
    assert_says(&seen, &["(hidden)[0] is now (hidden)", "unreadable: line", "goes back to (hidden)"]);
    assert!(!seen.contains("hush") && !seen.contains("eyJhdXRocy"), "{seen}");
    assert_eq!(space.snapshot(&secret), original);
}

#[test]
fn a_string_changes_between_whole_and_shared_but_is_never_both() {
    let space = Space::default();
    let (auth, terraform) = (aws_auth(&space, NODES), Terraform::new(&space));
    let (original, shared) = (space.snapshot(&auth), roles("it", &["admin"]));
    let whole = r#"patch = { data = { mapRoles = "[]" } }"#;
    for (config, wanted) in
        [(&patch("it", AUTH, whole), "[]"), (&shared, &(NODES.to_owned() + &role("admin")))].repeat(2)
    {
        terraform.config(config).converge();
        assert_eq!(text(&space, &auth), wanted);
    }
    let both = shared.replace("embedded", &format!("{whole}\nembedded"));
    assert_says(&terraform.config(&both).plan_fails(), &["mapRoles is declared as a whole, and so are items"]);
    assert_says(&terraform.config(&(shared.clone() + &patch("b", AUTH, whole))).plan(), &["Two patches disagree"]);
    let dotted = shared.replace("/data/mapRoles", "data.config.yaml");
    assert_says(&terraform.config(&dotted).plan_fails(), &["is not a string; write a key with dots"]);
    terraform.config(&shared).destroy();
    assert_eq!(space.snapshot(&auth), original);
}

#[test]
fn a_field_of_any_kind_takes_items_that_are_known_only_at_apply() {
    let space = Space::default();
    let (web, terraform) = (space.apply("vendor", &deployment()), Terraform::new(&space));
    let (original, field) = (space.snapshot(&web), "spec.template.spec.containers[name=app].env[name=FLAGS].value");
    let body = format!(
        r#"embedded = [{{ field = "{field}", format = "json", entries = {{ a = terraform_data.it.output }} }}]"#
    );
    let source = "resource \"terraform_data\" \"it\" { input = true }\n";
    terraform.config(&(patch("it", "apps/v1/Deployment/web", &body) + source)).converge();
    assert_eq!(space.field(&web, field), "{\n  \"a\": true\n}\n");
    terraform.destroy();
    assert_eq!(space.snapshot(&web), original);
}

#[test]
fn an_item_that_a_webhook_drops_is_an_error() {
    let space = Space::default();
    let (auth, terraform) = (aws_auth(&space, NODES), Terraform::new(&space));
    let _webhook = Webhook::start(&space, "configmaps", |object| object["data"]["mapRoles"] = NODES.into());
    assert_says(&terraform.config(&roles("it", &["admin"])).apply_fails(), &["does not keep data.mapRoles[rolearn="]);
    assert_eq!(space.field(&auth, "metadata.annotations"), json!(null));
}
