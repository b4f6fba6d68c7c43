//! Ordinary second-day changes, which server-side apply alone would refuse.

use kubesync_tests::{Relay, assert_says};
use rstest::rstest;
use serde_json::json;

use super::{GADGET, GADGETS, INNER, bundle, config_map, deployment, manifest, patch, service, setup, uid};

fn job(image: &str) -> String {
    format!(
        "{{apiVersion: batch/v1, kind: Job, metadata: {{name: once, namespace: $NS}},
          spec: {{template: {{spec: {{restartPolicy: Never, containers: [{{name: app, image: '{image}'}}]}}}}}}}}"
    )
}

const JOB: &str = "batch/v1/Job/once";

#[rstest]
#[case::map("{min: 1}", "{}")]
#[case::nested("{inner: {min: 1}}", "{inner: {}}")]
#[case::keyed_list("{items: [{name: a}]}", "{items: []}")]
fn a_custom_resources_map_or_list_can_be_emptied(#[case] before: &str, #[case] after: &str) {
    let (space, terraform) = setup();
    let min = "min: {type: integer}";
    let items = "items: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [name],
                 items: {type: object, required: [name], properties: {name: {type: string}}}}";
    let budget = format!(
        "budget: {{type: object, properties: {{{min}, {items}, inner: {{type: object, properties: {{{min}}}}}}}}}"
    );
    space.apply("vendor", &GADGETS.replace("size:", &format!("{budget}, size:")));
    for budget in [before, after] {
        terraform.config(&manifest("it", &GADGET.replace("size:", &format!("budget: {budget}, size:")), "")).converge();
        assert_eq!(space.field(&space.target("$NS.acme.com/v1/Gadget/a"), "budget"), space.yaml(budget));
    }
}

#[rstest]
#[case::named_port(
    service("ports: [{name: web, port: 80}]"),
    "v1/Service/web",
    "spec.ports",
    "[{name: web, port: 83}]"
)]
#[case::unnamed_port(service("ports: [{port: 80}]"), "v1/Service/web", "spec.ports", "[{port: 83}]")]
#[case::value_from(
    deployment().replace("image:", "env: [{name: A, value: a}], image:"),
    "apps/v1/Deployment/web",
    "spec.template.spec.containers[name=app].env",
    "[{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]"
)]
#[case::another_handler(
    deployment().replace("image:", "livenessProbe: {tcpSocket: {port: 80}}, image:"),
    "apps/v1/Deployment/web",
    "spec.template.spec.containers[name=app].livenessProbe",
    "{exec: {command: ['true']}}"
)]
#[case::renamed_container(
    deployment(),
    "apps/v1/Deployment/web",
    "spec.template.spec.containers",
    "[{name: other, image: x}]"
)]
fn a_persons_edit_is_taken_back_with_what_it_added(
    #[case] object: String,
    #[case] name: &str,
    #[case] field: &str,
    #[case] edited: &str,
) {
    let (space, terraform) = setup();
    let target = space.target(name);
    terraform.config(&manifest("it", &object, "")).apply();
    let original = space.field(&target, field);
    space.update("kubectl-edit", &target, |live| {
        field.parse::<kubesync_objects::Path>().unwrap().set(live.json_mut(), space.yaml(edited));
        live.set_label("unrelated", "stays");
    });
    assert!(!terraform.converge().contains("will fail"));
    assert_eq!(
        [space.field(&target, field), space.field(&target, "metadata.labels.unrelated")],
        [original, json!("stays")]
    );
}

#[test]
fn a_fixed_node_port_is_no_obstacle_to_its_own_service() {
    let (space, terraform) = setup();
    // The server never hands out the lowest ports by itself, and no other test asks for one.
    let object = service("type: NodePort, ports: [{port: 80, nodePort: 30011}]");
    let failing = "wait_for { conditions = [\"Never\"] }\ntimeouts { create = \"1s\" }";
    terraform.config(&manifest("it", &object, failing)).apply_fails();
    terraform.config(&manifest("it", &object, "")).converge();
    let before = uid(&space, "v1/Service/web");
    terraform.run(&["apply", "-auto-approve", "-replace=kubesync_manifest.it"], 0);
    assert_ne!(uid(&space, "v1/Service/web"), before);
    terraform.config(&manifest("renamed", &object, "")).converge();
    terraform.config(&manifest("renamed", &object.replace("name: web", "name: shop"), "")).converge();
    let second = manifest("second", &object, "") + &manifest("renamed", &object.replace("name: web", "name: shop"), "");
    assert_says(&terraform.config(&second).plan_fails(), &["already allocated"]);
    terraform.config("").apply();
}

#[test]
fn a_job_is_replaced_under_a_full_quota() {
    let (space, terraform) = setup();
    terraform.config(&manifest("it", &job("app:1"), "")).apply();
    let quota = space.apply(
        "test",
        "{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}, spec: {hard: {count/jobs.batch: 1}}}",
    );
    space.wait(&quota, |quota| quota["status"]["used"]["count/jobs.batch"] == "1");
    assert_says(&terraform.config(&manifest("it", &job("app:2"), "")).converge(), &["must be replaced"]);
}

#[test]
fn what_our_own_failed_create_left_is_replaced_and_another_states_object_is_not() {
    let (space, terraform) = setup();
    let failing = "wait_for { conditions = [\"Complete\"] }\ntimeouts { create = \"1s\" }";
    terraform.config(&manifest("it", &job("typo"), failing)).apply_fails();
    let finished = "wait_for { fields = { \"metadata.name\" = \"once\" } }";
    assert_says(&terraform.config(&manifest("it", &job("app:1"), finished)).converge(), &["deleted and made anew"]);
    let before = uid(&space, JOB);
    let second = kubesync_tests::Terraform::new(&space);
    assert_says(&second.config(&manifest("it", &job("app:2"), "")).apply_fails(), &["allow_replace"]);
    assert_eq!(uid(&space, JOB), before);
}

#[test]
fn custom_resources_are_gone_before_the_workloads_that_finalize_them() {
    let (space, terraform) = setup();
    let (relay, gadget) = (Relay::start(&space), space.target("$NS.acme.com/v1/Gadget/a"));
    let held = GADGET.replace("metadata: {", "metadata: {finalizers: [acme.com/hold], ");
    terraform
        .connect(&relay.settings())
        .config(&bundle(&[GADGETS, &held, &deployment(), &config_map("settings", "{}")], ""))
        .apply();
    terraform.config("").apply_while(0, || {
        space.wait(&gadget, |gadget| gadget["metadata"]["deletionTimestamp"].is_string());
        assert!(space.has("apps/v1/Deployment/web"));
        space.edit("controller", &gadget, "metadata: {finalizers: null}");
    });
    let deleted = relay.take().into_iter().filter(|line| line.starts_with("DELETE"));
    let resources: Vec<_> = deleted.map(|line| line.rsplit('/').nth(1).unwrap().to_owned()).collect();
    assert_eq!(resources, ["gadgets", "customresourcedefinitions", "deployments", "configmaps", "configmaps"]);
}

#[test]
fn a_change_that_the_plan_rejects_tells_how_to_destroy() {
    let (space, terraform) = setup();
    let config = |data: &str| manifest("it", &config_map("a", data), "") + &bundle(&[&config_map("b", data)], "");
    terraform.config(&config("{}")).apply();
    let error = terraform.config(&config("{'a b': c}")).run(&["destroy", "-auto-approve"], 1);
    assert_eq!(error.matches("terraform destroy -refresh=false").count(), 2, "{error}");
    terraform.run(&["destroy", "-auto-approve", "-refresh=false"], 0);
    assert!(!space.has("v1/ConfigMap/a") && !space.has("v1/ConfigMap/b"));
}

#[test]
fn a_bundle_whose_member_is_patched_names_the_patch() {
    let (space, terraform) = setup();
    terraform.config(&bundle(&[&config_map("a", "{k: ours}")], "")).apply();
    kubesync_tests::Terraform::new(&space)
        .config(&patch("it", "v1/ConfigMap/a", "patch = { data = { k = \"patched\" } }"))
        .apply();
    assert_says(&terraform.plan(), &["repair of the bundle will fail", "kubesync_patch"]);
}

#[test]
fn members_that_differ_only_in_their_group_are_both_listed() {
    let (space, terraform) = setup();
    let other = |yaml: &str| yaml.replace("acme.com", "acme.org");
    let output = "output \"objects\" { value = [for name in keys(kubesync_bundle.it.objects) : name if can(regex(\"^Gadget\", name))] }";
    terraform.config(&(bundle(&[GADGETS, GADGET, &other(GADGETS), &other(GADGET)], "") + output)).converge();
    assert_eq!(terraform.output("objects"), space.yaml("[Gadget.$NS.acme.com $NS/a, Gadget.$NS.acme.org $NS/a]"));
    terraform.destroy();
}

#[test]
fn a_bundle_declares_what_kubernetes_puts_in_its_own_namespace() {
    let (_space, terraform) = setup();
    let account = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: $NS-inner}, automountServiceAccountToken: false}";
    terraform.config(&bundle(&[INNER], "")).apply();
    terraform.config(&bundle(&[INNER, account], "")).converge();
    terraform.run(&["apply", "-auto-approve", "-replace=kubesync_bundle.it"], 0);
    terraform.assert_settled();
    terraform.destroy();
}
