//! What the plan of a patch shows, and what it refuses.

use kubesync_objects::Apply;
use kubesync_tests::{Fault, Relay, Space, Terraform, assert_says, block_on};
use rstest::rstest;

use super::{bundle, config_map, deployment, manifest, patch};

const WEB: &str = "apps/v1/Deployment/web";
const SETTINGS: &str = "v1/ConfigMap/settings";
const RECREATE: &str = r#"patch = { spec = { strategy = { type = "Recreate" } } }"#;
const REPLICAS: &str = "patch = { spec = { replicas = 2 } }";
const UNCHECKED: &str = "was not checked by the cluster";

fn setup() -> (Space, Terraform) {
    let space = Space::default();
    space.apply("vendor", &deployment());
    (space.clone(), Terraform::new(&space))
}

fn with_token(space: &Space, token: &str) -> String {
    let (host, authority) = space.server();
    format!("host = \"{host}\"\ntoken = \"{token}\"\ncluster_ca_certificate = <<PEM\n{authority}\nPEM")
}

#[rstest]
#[case::a_default_is_in_the_way(RECREATE, "spec.strategy.rollingUpdate: Forbidden")]
#[case::an_immutable_field(r#"patch = { spec = { selector = { matchLabels = { a = "b" } } } }"#, "immutable")]
#[case::a_misspelt_container(
    r#"patch = "{spec: {template: {spec: {containers: [{name: ap, tty: true}]}}}}""#,
    "Required"
)]
#[case::a_field_that_the_server_ignores("patch = { status = { replicas = 3 } }", "The patch has no effect")]
fn what_the_server_refuses_fails_the_plan_of_a_create(#[case] body: &str, #[case] reason: &str) {
    let (_space, terraform) = setup();
    assert_says(&terraform.config(&patch("it", WEB, body)).plan_fails(), &[reason]);
}

#[test]
fn a_refused_update_fails_the_plan_and_the_error_says_how_to_destroy() {
    let (space, terraform) = setup();
    let original = space.snapshot(&space.target(WEB));
    terraform.config(&patch("it", WEB, REPLICAS)).apply();
    assert_says(&terraform.config(&patch("it", WEB, RECREATE)).plan_fails(), &["rollingUpdate: Forbidden"]);
    assert_says(&terraform.run(&["destroy", "-auto-approve"], 1), &["-refresh=false"]);
    terraform.run(&["destroy", "-auto-approve", "-refresh=false"], 0);
    assert_eq!(space.snapshot(&space.target(WEB)), original);
}

#[test]
fn a_patch_that_needs_an_earlier_change_of_the_same_run_is_not_refused() {
    let (space, terraform) = setup();
    let sidecar = |field: &str| {
        format!("patch = \"{{spec: {{template: {{spec: {{containers: [{{name: side, {field}}}]}}}}}}}}\"")
    };
    let second = format!("{}\ndepends_on = [kubesync_patch.first]", sidecar("workingDir: /a"));
    terraform.config(&(patch("first", WEB, &sidecar("image: s")) + &patch("second", WEB, &second))).converge();
    assert_eq!(space.field(&space.target(WEB), "spec.template.spec.containers[name=side].workingDir"), "/a");
}

#[test]
fn a_rejected_token_fails_the_plan_and_a_check_that_cannot_run_says_so() {
    let (space, terraform) = setup();
    terraform.config(&patch("it", "apps/v1/Deployment/later", REPLICAS));
    assert_says(&terraform.plan(), &[UNCHECKED, "does not exist yet"]);
    let unknown = patch("it", WEB, "patch = { metadata = { labels = { a = terraform_data.it.id } } }");
    terraform.config(&format!("resource \"terraform_data\" \"it\" {{}}\n{unknown}"));
    assert_says(&terraform.plan(), &[UNCHECKED, "not known until the apply"]);
    terraform.config(&patch("it", WEB, RECREATE));
    assert_says(&terraform.connect(&with_token(&space, "expired")).plan_fails(), &["Unauthorized"]);
    let reader = space.token(Some("[{apiGroups: [apps], resources: [deployments], verbs: [get]}]"));
    assert_says(&terraform.connect(&with_token(&space, &reader)).plan(), &[UNCHECKED, "cannot patch resource"]);
}

#[test]
fn a_version_that_is_gone_fails_the_plan_and_names_its_successor() {
    let (_space, terraform) = setup();
    terraform.config(&patch("it", "policy/v1beta1/PodDisruptionBudget/web", "patch = { spec = { minAvailable = 1 } }"));
    assert_says(&terraform.plan_fails(), &["serves that kind in policy/v1"]);
}

#[test]
fn a_policys_denial_fails_the_plan_unless_an_earlier_change_may_lift_it() {
    let (space, terraform) = setup();
    let head = "apiVersion: admissionregistration.k8s.io/v1, metadata: {name: $NS}, kind: ValidatingAdmissionPolicy";
    let policy =
        "spec: {validations: [{expression: 'object.spec.replicas < 2', reason: Forbidden, message: one is enough}],
      matchConstraints: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}},
        resourceRules: [{apiGroups: [apps], apiVersions: [v1], operations: [UPDATE], resources: [deployments]}]}}";
    space.apply("test", &format!("{{{head}, {policy}}}"));
    space.apply("test", &format!("{{{head}Binding, spec: {{policyName: $NS, validationActions: [Deny]}}}}"));
    // Nothing announces that the server has loaded the policy, so dry runs probe for it.
    let (cluster, web, two) = (space.cluster(), space.target(WEB), space.yaml("spec: {replicas: 2}"));
    while block_on(cluster.merge(&web, "", &two, Apply::by("test").dry())).is_ok() {}

    assert_says(&terraform.config(&patch("it", WEB, REPLICAS)).plan_fails(), &["one is enough"]);
    let later = patch("it", WEB, &format!("{REPLICAS}\ndepends_on = [kubesync_manifest.exemption]"));
    terraform.config(&(manifest("exemption", &config_map("exemption", "{}"), "") + &later));
    assert_says(&terraform.plan(), &["is likely to fail", "one is enough"]);
}

#[test]
fn the_servers_warning_about_a_patch_is_shown_in_the_plan() {
    let (space, terraform) = setup();
    let namespace = kubesync_objects::ObjectRef::new("v1", "Namespace", None, &space.namespace);
    space.edit("test", &namespace, "metadata: {labels: {pod-security.kubernetes.io/warn: baseline}}");
    terraform.config(&patch("it", WEB, "patch = { spec = { template = { spec = { hostPID = true } } } }"));
    assert_eq!(terraform.plan().matches("would violate PodSecurity").count(), 1);
}

#[rstest]
fn a_gateways_404_neither_drops_a_patch_nor_destroys_it(#[values("", "deployments/web")] affected: &'static str) {
    let (space, terraform) = setup();
    let (relay, original) = (Relay::start(&space), space.snapshot(&space.target(WEB)));
    terraform.connect(&relay.settings()).config(&patch("it", WEB, REPLICAS)).apply();
    relay.decide(move |_, line| if line.contains(affected) { Fault::Status(404) } else { Fault::None });
    assert_says(&terraform.plan_fails(), &["404"]);
    assert_says(&terraform.run(&["destroy", "-auto-approve", "-refresh=false"], 1), &["404"]);
    relay.take();
    terraform.destroy();
    assert_eq!(space.snapshot(&space.target(WEB)), original);
}

#[test]
fn a_new_field_shows_what_it_overwrites_but_never_a_secrets_value() {
    let (space, terraform) = setup();
    let tolerations = ["critical-addons-only", "node-role.kubernetes.io/control-plane", "last-one"]
        .map(|key| format!("{{key: {key}, operator: Exists, effect: NoSchedule}}"));
    let vendors = format!("tolerations: [{}], containers:", tolerations.join(", "));
    space.apply("vendor", &deployment().replace("containers:", &vendors));
    space.apply("vendor", "{apiVersion: v1, kind: Secret, metadata: {name: s}, data: {a: aHVzaC1vbGQ=}}");
    let ours =
        patch("it", WEB, r#"patch = "{spec: {template: {spec: {tolerations: [{key: ours, operator: Exists}]}}}}""#);
    let secret = patch("secret", "v1/Secret/s", r#"patch = { stringData = { a = "new" } }"#);
    let plan = terraform.config(&format!("{ours}{secret}")).plan();
    assert_says(
        &plan,
        &["tolerations is now [{", "critical-addons-only", "last-one", "data.a is now (hidden), owned by vendor"],
    );
    assert!(!plan.contains("hush-old") && !plan.contains("aHVzaC"), "{plan}");

    terraform.config(&ours).apply();
    let plan = terraform.config(&ours.replace("{spec: {template", "{spec: {replicas: 2, template")).plan();
    assert!(plan.contains("spec.replicas is now 1") && !plan.contains("tolerations is now"), "{plan}");
}

#[test]
fn a_replacement_is_not_taken_for_a_rival_of_its_predecessor() {
    let (space, terraform) = setup();
    terraform.config(&patch("it", WEB, REPLICAS)).apply();
    let renamed = patch("it", WEB, &format!("{}\nfield_manager = \"new\"", REPLICAS.replace('2', "3")));
    let output = terraform.run(&["plan", "-replace=kubesync_patch.it"], 0) + &terraform.config(&renamed).converge();
    assert!(!output.contains("takes over") && !output.contains("disagree"), "{output}");
    assert_eq!(space.field(&space.target(WEB), "spec.replicas"), 3);
}

#[rstest]
#[case::bundle(bundle(&[&config_map("settings", "{a: declared}")], ""), "the bundle \"it\"")]
#[case::manifest(manifest("it", &config_map("settings", "{a: declared}"), ""), "another resource of kubesync")]
fn a_patch_of_a_field_that_another_resource_declares_names_both(#[case] holder: String, #[case] name: &str) {
    let space = Space::default();
    let (owner, terraform) = (Terraform::new(&space), Terraform::new(&space));
    owner.config(&holder).apply();
    let plan = terraform.config(&patch("ours", SETTINGS, r#"patch = { data = { b = "ours" } }"#)).plan();
    assert!(!plan.contains("Both"), "{plan}");
    let plan = terraform.config(&patch("ours", SETTINGS, r#"patch = { data = { a = "ours" } }"#)).plan();
    assert_says(&plan, &["Both", name, "kubesync_patch.ours", "declare data.a", "ignore_fields"]);
    assert!(!plan.contains("\"declared\""), "a configuration's value may be sensitive: {plan}");

    terraform.config(&patch("ours", SETTINGS, "patch = { data = { a = \"ours\" } }\nfield_manager = \"us\"")).apply();
    assert_says(&owner.plan(), &["kubesync_patch with the field manager us"]);
}

#[rstest]
fn the_first_plan_names_both_unless_the_field_is_ignored(#[values(true, false)] bundle_first: bool) {
    let terraform = Terraform::new(&Space::default());
    let (after_bundle, after_patch) = ("depends_on = [kubesync_bundle.it]", "depends_on = [kubesync_patch.ours]");
    let (of_bundle, of_patch) = if bundle_first { ("", after_bundle) } else { (after_patch, "") };
    let plan = |more: &str| {
        let ours = patch("ours", WEB, &format!("{REPLICAS}\nfield_manager = \"us\"\n{of_patch}"));
        let member = deployment().replacen("spec: {", "spec: {replicas: 1, ", 1);
        terraform.config(&(bundle(&[&member], &format!("{of_bundle}\n{more}")) + &ours)).plan()
    };
    assert_says(&plan(""), &["Both the bundle \"it\" and the patch us declare spec.replicas"]);
    let ignoring = plan("ignore_fields = [\"spec.replicas\"]");
    assert!(!ignoring.contains("Both"), "{ignoring}");
}
