//! An exit code of 0 is true: only the API server's own answer counts, and what was applied has lasted.

use std::sync::Arc;

use kubesync_tests::{Fault, Relay, Webhook, assert_says};
use rstest::rstest;
use serde_json::json;

use super::{INNER, bundle, config_map, deployment, inner, manifest, secret, service, setup, uid};

#[rstest]
#[case::html("<html>Not Found</html>", "")]
#[case::status_of_a_path(r#"{"kind":"Status","reason":"NotFound","message":"no such route","code":404}"#, "")]
#[case::only_for_objects("<html>Not Found</html>", "/namespaces/")]
fn a_gateways_404_is_an_error_and_the_state_stays(#[case] body: &'static str, #[case] only: &'static str) {
    let (space, terraform) = setup();
    let relay = Relay::start(&space);
    let briefly = "timeouts {\n read = \"2s\"\n delete = \"2s\"\n}";
    let config = manifest("it", &config_map("a", "{}"), briefly) + &bundle(&[&config_map("b", "{}")], briefly);
    terraform.connect(&relay.settings()).config(&config).apply();
    relay.decide(move |_, line| if line.contains(only) { Fault::Answer(404, body.to_owned()) } else { Fault::None });
    assert_says(&terraform.plan_fails(), &["not the API server's own NotFound"]);
    terraform.run(&["destroy", "-auto-approve", "-refresh=false"], 1);
    relay.take();
    terraform.assert_settled();
}

#[test]
fn a_namespace_that_cannot_be_listed_fails_the_destroy() {
    let (space, terraform) = setup();
    let relay = Relay::start(&space);
    space.apply("test", INNER);
    terraform.connect(&relay.settings()).config(&bundle(&[&secret("a"), &inner(&secret("b"))], "")).apply();
    let is_refused = |line: &str| line.starts_with("GET /api/v1/secrets?") || line.contains("-inner/secrets?");
    relay.decide(move |_, line| if is_refused(line) { Fault::Status(403) } else { Fault::None });
    assert_says(&terraform.run(&["destroy", "-auto-approve", "-refresh=false"], 1), &["list secrets"]);
    assert!(space.has("v1/ConfigMap/kubesync-it"));
    relay.take();
    terraform.converge();
}

#[rstest]
#[case::forbidden(Fault::Status(403))]
#[case::not_json(Fault::Answer(200, "<html>Sign in</html>".to_owned()))]
fn an_unreadable_inventory_is_not_an_empty_one(#[case] fault: Fault) {
    let (space, terraform) = setup();
    let relay = Relay::start(&space);
    terraform.connect(&relay.settings()).config(&bundle(&[&secret("a")], "")).apply();
    relay.decide(move |_, line| match &fault {
        _ if !line.contains("/kubesync-it") => Fault::None,
        Fault::Answer(code, body) => Fault::Answer(*code, body.clone()),
        _ => Fault::Status(403),
    });
    assert_says(&terraform.plan_fails(), &["kubesync-it"]);
    terraform.run(&["destroy", "-auto-approve", "-refresh=false"], 1);
    assert!(space.has("v1/Secret/a"));
}

#[test]
fn a_service_ceases_to_be_headless_only_by_a_replacement() {
    let (space, terraform) = setup();
    let (target, ports) = (space.target("v1/Service/web"), "ports: [{port: 80}]");
    let headless = service(&format!("clusterIP: None, {ports}"));
    terraform.config(&manifest("it", &headless, "")).apply();
    assert_says(&terraform.config(&manifest("it", &service(ports), "")).converge(), &["must be replaced"]);
    assert_ne!(space.field(&target, "spec.clusterIP"), "None");
    terraform.destroy();

    terraform.config(&bundle(&[&headless], "")).apply();
    assert_says(&terraform.config(&bundle(&[&service(ports)], "")).plan_fails(), &["spec.clusterIP", "allow_replace"]);
    terraform.config(&bundle(&[&service(ports)], "allow_replace = true")).converge();
    assert_ne!(space.field(&target, "spec.clusterIP"), "None");
}

#[test]
fn aggregated_roles_do_not_come_back_after_a_destroy() {
    let (space, terraform) = setup();
    let head = "apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole";
    let pair = |n: u8| {
        format!(
            "{{{head}, metadata: {{name: $NS-{n}}}, aggregationRule: {{clusterRoleSelectors: [matchLabels: {{$NS: p{n}}}]}}}}\n---\n\
             {{{head}, metadata: {{name: $NS-{n}-core, labels: {{$NS: p{n}}}}}, rules: [{{apiGroups: [''], resources: [pods], verbs: [get]}}]}}"
        )
    };
    let names = || (0..6).map(|n| format!("rbac.authorization.k8s.io/v1/ClusterRole/$NS-{n}"));
    terraform.config(&bundle(&[&(0..6).map(pair).collect::<Vec<_>>().join("\n---\n")], "")).apply();
    names().for_each(|name| space.wait(&space.target(&name), |role| role["rules"][0].is_object()));
    terraform.destroy();
    assert_eq!(names().filter(|name| space.has(name)).count(), 0);
}

#[test]
fn a_dropped_service_account_leaves_under_both_its_names() {
    let (space, terraform) = setup();
    terraform
        .config(&manifest("it", &deployment().replace("containers:", "serviceAccountName: a, containers:"), ""))
        .apply();
    terraform.config(&manifest("it", &deployment(), "")).converge();
    let spec = space.field(&space.target("apps/v1/Deployment/web"), "spec.template.spec");
    assert_eq!([&spec["serviceAccountName"], &spec["serviceAccount"]], [&json!(null); 2]);
}

#[rstest]
#[case::atomic_and_empty("spec: {podSelector: {matchLabels: {a: b}}}", "spec.podSelector")]
#[case::atomic_list("spec: {policyTypes: [Ingress, Egress]}", "spec.policyTypes")]
#[case::without_a_record(
    "{metadata: {managedFields: [{}]}, spec: {podSelector: {matchLabels: {a: b}}}}",
    "managedFields"
)]
fn an_atomic_value_is_compared_whole(#[case] edit: &str, #[case] field: &str) {
    let (space, terraform) = setup();
    let policy = "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: deny, namespace: $NS},
                   spec: {podSelector: {}, policyTypes: [Ingress]}}";
    let target = space.target("networking.k8s.io/v1/NetworkPolicy/deny");
    terraform.config(&manifest("it", policy, "")).apply();
    space.edit("kubectl-edit", &target, edit);
    assert_says(&terraform.converge(), &[field]);
    assert_eq!(space.field(&target, "spec"), json!({ "podSelector": {}, "policyTypes": ["Ingress"] }));
}

#[test]
fn a_field_that_the_server_discards_gets_a_warning() {
    let (space, terraform) = setup();
    let _webhook = Webhook::start(&space, "configmaps", |object| object["data"] = json!({ "a": "b" }));
    let output = terraform.config(&manifest("it", &config_map("a", "{a: b, empty: '', lost: c}"), "")).converge();
    assert_says(&output, &["data.lost of a ConfigMap was not stored"]);
    assert!(!output.contains("data.empty of"), "{output}");
}

#[test]
fn a_token_secret_waits_for_its_service_account() {
    let (_space, terraform) = setup();
    let token = "{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token,
                  metadata: {name: token, namespace: $NS, annotations: {kubernetes.io/service-account.name: robot}}}";
    let account = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot, namespace: $NS}}";
    let error = terraform.config(&manifest("token", token, "timeouts { create = \"1s\" }")).apply_fails();
    assert_says(&error, &["ServiceAccount", "Kubernetes would delete Secret"]);
    terraform.config(&(manifest("token", token, "") + &manifest("account", account, ""))).converge();
    terraform.destroy();
    terraform.config(&bundle(&[token, account], "")).converge();
    assert_says(&terraform.config(&bundle(&[token], "")).plan_fails(), &["would also delete Secret"]);
}

#[test]
fn an_object_whose_owner_does_not_exist_is_refused() {
    let (space, terraform) = setup();
    let owned = |uid: &str| {
        let owner = format!("ownerReferences: [{{apiVersion: v1, kind: Namespace, name: $NS, uid: {uid}}}]");
        manifest("it", &secret("s").replace("metadata: {", &format!("metadata: {{{owner}, ")), "")
    };
    assert_says(
        &terraform.config(&owned("from-another-cluster")).apply_fails(),
        &["ownerReferences", "would delete it"],
    );
    terraform.config(&owned(&uid(&space, "v1/Namespace/$NS").to_string())).converge();
}

#[test]
fn a_member_that_is_deleted_during_the_apply_fails_it() {
    let (space, terraform) = setup();
    let (relay, other) = (Relay::start(&space), space.clone());
    let delete = Arc::new(move || other.delete(&other.target("v1/ConfigMap/early")));
    let is_late = |line: &str| line.starts_with("PATCH") && line.contains("/late?");
    relay.decide(move |_, line| if is_late(line) { Fault::First(delete.clone()) } else { Fault::None });
    terraform.connect(&relay.settings()).config(&bundle(&[&config_map("early", "{}"), &secret("late")], ""));
    assert_says(&terraform.apply_fails(), &["/early was applied, and has been deleted"]);
}

#[rstest]
#[case::manifest(manifest("it", &secret("s"), ""))]
#[case::bundle(bundle(&[&secret("s")], ""))]
fn an_object_that_appears_just_before_the_create_is_not_overwritten(#[case] config: String) {
    let (space, terraform) = setup();
    let (relay, other) = (Relay::start(&space), space.clone());
    let create = Arc::new(move || drop(other.create("other-tool", &secret("s"))));
    let is_create = |line: &str| line.starts_with("PATCH") && line.contains("/secrets/s?");
    relay.decide(move |_, line| if is_create(line) { Fault::First(create.clone()) } else { Fault::None });
    assert_says(&terraform.connect(&relay.settings()).config(&config).apply_fails(), &["other-tool"]);
    assert_eq!(space.snapshot(&space.target("v1/Secret/s")).1.keys().collect::<Vec<_>>(), ["other-tool/Update"]);
}
