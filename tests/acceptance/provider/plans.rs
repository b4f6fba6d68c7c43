//! What a plan finds out from the server, and says.

use kubesync_tests::{Fault, Relay, Space, Terraform, World, assert_says};
use rstest::rstest;

use super::{GADGET, INNER, bundle, config_map, deployment, inner, manifest, secret, setup};

#[rstest]
#[case::unknown_field(deployment().replacen("spec: {", "spec: {replica: 2, ", 1), "spec.replica")]
#[case::in_a_new_namespace(inner(&config_map("a", "{'a b': c}")), "a valid config key")]
#[case::removed_version(
    "{apiVersion: policy/v1beta1, kind: PodDisruptionBudget, metadata: {name: a, namespace: $NS}}".to_owned(),
    "it serves that kind in policy/v1"
)]
#[case::moved_group(deployment().replace("apps/v1", "extensions/v1beta1"), "it serves that kind in apps/v1")]
fn a_new_object_that_the_server_would_refuse_fails_the_plan(#[case] object: String, #[case] reason: &str) {
    let (_space, terraform) = setup();
    let error = terraform.config(&(bundle(&[INNER, &object], "") + &manifest("it", &object, ""))).plan_fails();
    assert_eq!(error.matches(reason).count(), 2, "{error}");
}

#[test]
fn a_large_first_plan_checks_one_object_of_each_shape_and_says_what_it_left_out() {
    let (space, terraform) = setup();
    let relay = Relay::start(&space);
    let config = |last: &str| {
        let many: Vec<_> = (0..400).map(|number| config_map(&format!("c{number}"), "{a: b}")).collect();
        bundle(&[&many.join("\n---\n"), last], "")
    };
    assert_says(
        &terraform.connect(&relay.settings()).config(&config("")).plan(),
        &["150 new objects beyond the first 250"],
    );
    assert!(relay.take().len() < 260);
    assert_says(&terraform.config(&config(&config_map("last", "{'a b': c}"))).plan_fails(), &["/last"]);
}

#[rstest]
#[case::manifest(manifest("it", &secret("s"), ""))]
#[case::bundle(bundle(&[&secret("s")], ""))]
fn a_rejected_token_fails_the_plan_and_a_check_that_cannot_run_says_so(#[case] config: String) {
    let (space, terraform) = setup();
    let ((host, authority), relay) = (space.server(), Relay::start(&space));
    terraform
        .config(&config)
        .connect(&format!("host = {host:?}\ncluster_ca_certificate = {authority:?}\ntoken = \"wrong\""));
    assert_says(&terraform.plan_fails(), &["Unauthorized"]);
    assert!(!terraform.connect(&relay.settings()).plan().contains("not checked"));
    for code in [403, 503] {
        relay.decide(move |_, line| if line.contains("dryRun") { Fault::Status(code) } else { Fault::None });
        assert_says(&terraform.plan(), &["The plan was not checked", &code.to_string()]);
    }
}

#[test]
fn a_kind_that_is_not_served_yet_is_not_checked() {
    let (_space, terraform) = setup();
    assert_says(&terraform.config(&bundle(&[GADGET], "")).plan(), &["The plan was not checked", "no kind Gadget"]);
}

#[test]
fn a_sync_with_a_field_that_the_clusters_crd_lacks_fails_the_plan() {
    let space = Space::in_world(World::bare());
    let old = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: reposyncs.configsync.gke.io},
      spec: {group: configsync.gke.io, scope: Namespaced, names: {kind: RepoSync, plural: reposyncs}, versions: [{name: v1beta1,
      served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {
      sourceType: {type: string}, git: {type: object, x-kubernetes-preserve-unknown-fields: true}}}}}}}]}}";
    space.apply("vendor", old);
    let terraform = Terraform::new(&space);
    let config = |more: &str| {
        format!(
            "resource \"kubesync_repo_sync\" \"it\" {{\n name = \"s\"\n namespace = \"$NS\"\n wait = false\n git {{ repo = \"file:///a\" }}\n{more}\n}}"
        )
    };
    terraform.config(&config("")).apply();
    let newer = config("override { reconcile_timeout = \"1m\" }");
    assert_says(&terraform.config(&newer).plan_fails(), &["spec.override"]);
    assert_says(&Terraform::new(&space).config(&newer.replace("\"s\"", "\"new\"")).plan_fails(), &["spec.override"]);
}

#[test]
fn each_of_the_servers_warnings_is_shown_once() {
    let (space, terraform) = setup();
    space.edit(
        "test",
        &space.target("v1/Namespace/$NS"),
        "metadata: {labels: {pod-security.kubernetes.io/warn: restricted}}",
    );
    let endpoints =
        |name: &str| format!("{{apiVersion: v1, kind: Endpoints, metadata: {{name: {name}, namespace: $NS}}}}");
    let second = deployment().replace("name: web", "name: second");
    let config = bundle(&[&deployment(), &second, &endpoints("a")], "") + &manifest("it", &endpoints("b"), "");
    let plan = terraform.config(&config).plan();
    let counts = ["Warning: would violate PodSecurity", "Endpoints is deprecated", "similar warning"]
        .map(|it| plan.matches(it).count());
    assert_eq!(counts, [1, 1, 0], "{plan}");
}

#[test]
fn drift_shows_the_declared_value_unless_it_may_be_a_credential() {
    let (space, terraform) = setup();
    let yaml = config_map("a", "{mode: strict, db_password: hush, url: 'https://me:hush@acme.com'}");
    terraform.config(&format!("resource \"kubesync_manifest\" \"it\" {{ manifest = sensitive({yaml:?}) }}")).apply();
    space.edit("kubectl-edit", &space.target("v1/ConfigMap/a"), "data: {mode: lax, db_password: x, url: x}");
    let plan = terraform.plan();
    assert_says(&plan, &[r#"set to \"lax\" by kubectl-edit; declared as \"strict\""#]);
    assert!(!plan.contains("hush"), "{plan}");
}

#[rstest::rstest]
#[case::in_a_file(r#""password: hush\nport: 80""#, r#""password: hush\nport: 81""#, "")]
#[case::in_a_url("'db://me:hush@a'", "'db://me:hush@b'", "")]
#[case::hidden("hush", "hush-hush", "hide_values = true")]
fn drift_shows_no_credential_that_an_edit_has_left(#[case] value: &str, #[case] edited: &str, #[case] more: &str) {
    let (space, terraform) = setup();
    let yaml = config_map("a", &format!("{{it: {value}}}"));
    let config = format!("resource \"kubesync_manifest\" \"it\" {{\n manifest = sensitive({yaml:?})\n{more}\n}}");
    terraform.config(&config).apply();
    space.edit("kubectl-edit", &space.target("v1/ConfigMap/a"), &format!("data: {{it: {edited}}}"));
    let plan = terraform.plan();
    assert_says(&plan, &["(hidden)", "by kubectl-edit"]);
    assert!(!plan.contains("hush"), "{plan}");
}

#[test]
fn one_stuck_namespace_is_the_only_cause_that_is_named() {
    let (space, terraform) = setup();
    let home = space.apply("test", &INNER.replace("metadata: {", "metadata: {finalizers: [acme.com/hold], "));
    kubesync_tests::block_on(space.cluster().delete(&home, kubesync_objects::Precondition::None)).unwrap();
    let many: Vec<_> = (0..23).map(|number| config_map(&format!("c{number}"), "{}")).collect();
    let error =
        terraform.config(&bundle(&[INNER, &many.join("\n---\n")], "timeouts { create = \"3s\" }")).apply_fails();
    assert_says(&error, &["acme.com/hold"]);
    assert!(!error.contains("has not answered"), "{error}");
}
