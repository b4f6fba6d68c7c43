//! `kubesync_manifest`, and the `kubesync_object` data source.

use std::sync::Arc;

use kubesync_infra::tools::Tool;
use kubesync_tests::{Fault, Relay, Space, Terraform, Webhook, assert_says};
use rstest::rstest;
use serde_json::{Value, json};

use super::{GADGET, GADGETS, claim, config_map, deployment, manifest, setup};

#[rstest]
fn a_crd_and_its_instance_go_up_in_one_apply_and_down_in_one_destroy(
    #[values((Tool::Terraform, ""), (Tool::Tofu, "depends_on = [kubesync_manifest.crd]"))] case: (Tool, &str),
) {
    let space = Space::default();
    let terraform = Terraform::with(case.0, &space);
    terraform.config(&(manifest("instance", GADGET, case.1) + &manifest("crd", GADGETS, ""))).converge();
    assert!(space.has("$NS.acme.com/v1/Gadget/a"));
    let (wider, coloured) =
        (GADGETS.replace("size:", "colour: {type: string}, size:"), GADGET.replace("size:", "colour: red, size:"));
    terraform
        .config(
            &(manifest("instance", &coloured, "depends_on = [kubesync_manifest.crd]") + &manifest("crd", &wider, "")),
        )
        .converge();
    terraform.config(&(manifest("instance", &coloured, case.1) + &manifest("crd", &wider, ""))).apply();
    terraform.destroy();
    assert!(!space.has("apiextensions.k8s.io/v1/CustomResourceDefinition/gadgets.$NS.acme.com"));
}

#[test]
fn a_kind_that_never_appears_is_named_at_the_deadline() {
    let (_space, terraform) = setup();
    let error = terraform.config(&manifest("it", GADGET, "timeouts { create = \"1s\" }")).apply_fails();
    assert_says(&error, &["no kind Gadget", "gave up after 1s", "depends_on"]);
}

#[test]
fn values_are_compared_by_meaning_and_a_quiet_plan_reads_each_object_once() {
    let (space, terraform) = setup();
    let (relay, _webhook) = (
        Relay::start(&space),
        Webhook::start(&space, "deployments", |object| {
            let containers = &mut object["spec"]["template"]["spec"]["containers"];
            *containers = json!([containers[0], { "name": "injected", "image": "proxy" }]);
            containers[0]["image"] = json!("mirror/app:1");
        }),
    );
    let container = "args: [], stdin: false, env: [{name: A, value: ''}], ports: [{containerPort: 53}, {containerPort: 53, protocol: UDP}],
                     resources: {limits: {cpu: 0.5, memory: 1.5Gi}}, image:";
    let claims = "volumeClaimTemplates: [{metadata: {name: d}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}}]";
    let stateful = super::workload("apps/v1", "StatefulSet").replacen("spec: {", &format!("spec: {{{claims}, "), 1);
    let hcl = r#"resource "kubesync_manifest" "hcl" {
        manifest = { apiVersion = "v1", kind = "ConfigMap", metadata = { name = "a", namespace = "$NS", labels = {} }, data = {}, immutable = null }
    }"#;
    terraform.connect(&relay.settings());
    terraform
        .config(&(manifest("a", &deployment().replace("image:", container), "") + &manifest("b", &stateful, "") + hcl))
        .apply();
    relay.take();
    terraform.assert_settled();
    assert_eq!(relay.take().len(), 3 + 2, "one read for each object, and one for each API version");
}

#[test]
fn drift_is_shown_and_repaired_and_a_dropped_field_leaves_whoever_touched_it() {
    let (space, terraform) = setup();
    let target = space.target("v1/ConfigMap/a");
    terraform.config(&manifest("it", &config_map("a", "{a: x, b: x, c: x}"), "")).apply();
    space.edit("kubectl-edit", &target, "data: {a: edited, b: null, theirs: x}");
    assert_says(&terraform.converge(), &["data.a", r#"set to \"edited\" by kubectl-edit"#, "data.b", "removed"]);
    assert_eq!(space.field(&target, "data"), json!({ "a": "x", "b": "x", "c": "x", "theirs": "x" }));

    space.edit("kubectl-edit", &target, "data: {b: edited}");
    space.apply("kubectl", &config_map("a", "{c: x}"));
    terraform.config(&manifest("it", &config_map("a", "{a: x}"), "")).converge();
    assert_eq!(space.field(&target, "data"), json!({ "a": "x", "theirs": "x" }));
}

#[test]
fn a_controllers_field_is_ignored_or_forced_but_not_fought_over() {
    let (space, terraform) = setup();
    let (web, declared) =
        (space.target("apps/v1/Deployment/web"), deployment().replacen("spec: {", "spec: {replicas: 2, ", 1));
    let image = "spec.template.spec.containers[name=app].image";
    terraform.config(&manifest("it", &declared, "")).apply();
    space.update("autoscaler", &web, |object| {
        object.json_mut()["spec"]["replicas"] = json!(7);
        object.json_mut()["spec"]["template"]["spec"]["containers"][0]["image"] = json!("app:2");
    });
    assert_says(&terraform.apply_fails(), &["autoscaler", "force_conflicts", "ignore_fields"]);
    let ignoring = format!("ignore_fields = [\"/spec/replicas\", \"{image}\"]");
    terraform.config(&manifest("it", &declared.replace("replicas", "paused: true, replicas"), &ignoring)).converge();
    assert_eq!([space.field(&web, "spec.replicas"), space.field(&web, image)], [json!(7), json!("app:2")]);
    terraform.config(&manifest("it", &declared, "force_conflicts = true")).converge();
    assert_eq!([space.field(&web, "spec.replicas"), space.field(&web, image)], [json!(2), json!("app:1")]);
    terraform.config(&manifest("it", &declared, "")).apply();
    space.edit("autoscaler", &web, "spec: {replicas: 7}");
    terraform.destroy();
}

#[test]
fn a_secrets_keys_come_and_go_and_its_values_are_never_printed() {
    let (space, terraform) = setup();
    let target = space.target("v1/Secret/s");
    let config = |data: &str, more: &str| {
        format!(
            "variable \"v\" {{ sensitive = true }}\nresource \"kubesync_manifest\" \"it\" {{\n{more}
             manifest = {{ apiVersion = \"v1\", kind = \"Secret\", metadata = {{ name = \"s\", namespace = \"$NS\" }}, stringData = {{ {data} }} }}\n}}"
        )
    };
    let texts = || json!(space.get(&target).unwrap().secret_texts());
    terraform.sandbox.write("terraform.tfvars", "v = \"hush-1\"");
    let mut seen = terraform.config(&config("a = var.v, b = var.v", "")).converge();
    space.edit("kubectl-edit", &target, "stringData: {a: hush-2}");
    seen += &terraform.config(&config("a = var.v", "")).converge();
    assert_says(&seen, &["set to (hidden) by kubectl-edit"]);
    assert_eq!(texts(), json!({ "a": "hush-1" }));

    let write_only =
        |version: u8| config("", &format!("secret_data_wo = {{ w = var.v }}\nsecret_data_wo_version = {version}"));
    seen += &terraform.config(&write_only(1)).converge();
    terraform.sandbox.write("terraform.tfvars", "v = \"hush-3\"");
    terraform.assert_settled();
    assert_eq!(texts(), json!({ "w": "hush-1" }));
    seen += &terraform.config(&write_only(2)).converge();
    space.edit("kubectl-edit", &target, "stringData: {w: hush-4}");
    seen += &terraform.converge();
    assert_eq!(texts(), json!({ "w": "hush-3" }));
    seen += &terraform.state();
    assert!(!seen.contains("hush-") && !seen.contains("aHVzaC"), "{seen}");
    terraform.config(&config("", "")).converge();
    assert_eq!(texts(), json!({}));
}

#[test]
fn only_immutability_replaces_and_never_a_volume_unless_allowed() {
    let (space, terraform) = setup();
    let (web, data) = (space.target("apps/v1/Deployment/web"), space.target("v1/PersistentVolumeClaim/data"));
    let config = |web: &str, mode: &str, more: &str| manifest("web", web, "") + &manifest("data", &claim(mode), more);
    let uids = || [&web, &data].map(|target| space.field(target, "metadata.uid"));
    terraform.config(&config(&deployment(), "ReadWriteOnce", "")).apply();
    let before = uids();

    let recreate = deployment().replacen("spec: {", "spec: {strategy: {type: Recreate}, ", 1);
    terraform.config(&config(&recreate, "ReadWriteOnce", "")).converge();
    assert_says(
        &terraform.config(&config(&recreate, "ReadWriteOnec", "allow_replace = true")).plan_fails(),
        &["Unsupported value"],
    );
    assert_says(
        &terraform.config(&config(&recreate, "ReadWriteMany", "")).plan_fails(),
        &["spec cannot be changed", "allow_replace"],
    );
    let renamed = config(&recreate, "ReadWriteOnce", "").replace("name: data", "name: date");
    assert_says(&terraform.config(&renamed).plan_fails(), &["allow_replace"]);
    assert_says(
        &terraform.config(&config(&recreate.replace("image:", "imagee:"), "ReadWriteOnce", "")).plan_fails(),
        &["imagee"],
    );
    assert_eq!(uids(), before);

    terraform.config(&config(&recreate.replace("app: web", "app: other"), "ReadWriteMany", "allow_replace = true"));
    assert_says(&terraform.converge(), &["must be replaced", "2 added, 0 changed, 2 destroyed"]);
    assert!(uids().iter().all(|uid| !before.contains(uid)));
}

#[test]
fn someone_elses_object_is_refused_and_one_left_by_a_killed_apply_is_taken_up() {
    let (space, terraform) = setup();
    let (theirs, relay) = (space.apply("vendor", &config_map("theirs", "{a: b}")), Relay::start(&space));
    let original = space.snapshot(&theirs);
    assert_says(
        &terraform.config(&manifest("it", &config_map("theirs", "{}"), "")).apply_fails(),
        &["import", "kubesync_patch"],
    );
    assert_eq!(space.snapshot(&theirs), original);

    let kill = Arc::new(terraform.signaller("KILL"));
    relay.decide(move |_, line| if line.starts_with("PATCH") { Fault::Then(kill.clone()) } else { Fault::None });
    terraform.connect(&relay.settings()).config(&manifest("it", &config_map("ours", "{}"), "")).apply_fails();
    let uid = space.field(&space.target("v1/ConfigMap/ours"), "metadata.uid");
    relay.take();
    terraform.converge();
    assert_eq!(space.field(&space.target("v1/ConfigMap/ours"), "metadata.uid"), uid);
    terraform.config(&manifest("renamed", &config_map("ours", "{}"), "")).converge();
}

#[test]
fn waits_take_conditions_fields_and_rollouts_and_a_failed_one_deletes_nothing() {
    let (space, terraform) = setup();
    let web = space.target("apps/v1/Deployment/web");
    let wait =
        "wait_for {\n conditions = [\"Available\"]\n fields = { \"status.readyReplicas\" = 1 }\n rollout = true\n}";
    let briefly = format!("{wait}\ntimeouts {{\n create = \"2s\"\n update = \"2s\"\n}}");
    assert_says(
        &terraform.config(&manifest("it", &deployment(), &briefly)).apply_fails(),
        &["no condition Available", "stays in the cluster"],
    );
    let uid = space.field(&web, "metadata.uid");
    let report = |available: u8| {
        let generation = space.field(&web, "metadata.generation");
        let counts = format!("replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: {available}");
        space.edit("status", &web, &format!("status: {{observedGeneration: {generation}, {counts}, conditions: [{{type: Available, status: 'True'}}]}}"));
    };
    terraform.config(&manifest("it", &deployment(), wait)).apply_while(0, || {
        space.wait(&web, |web| web["metadata"]["generation"] == 2);
        report(1);
    });
    assert_eq!(space.field(&web, "metadata.uid"), uid);
    report(0);
    assert_says(
        &terraform.config(&manifest("it", &deployment(), &briefly)).apply_fails(),
        &["0 of 1 pods are available"],
    );
    assert_says(&terraform.config(&manifest("it", &deployment(), wait)).plan(), &["did not finish"]);
}

#[test]
fn a_deletion_that_hangs_names_the_finalizer() {
    let (space, terraform) = setup();
    terraform.config(&manifest("it", &config_map("a", "{}"), "timeouts { delete = \"2s\" }")).apply();
    space.edit("test", &space.target("v1/ConfigMap/a"), "metadata: {finalizers: [acme.com/hold]}");
    assert_says(&terraform.run(&["destroy", "-auto-approve"], 1), &["acme.com/hold"]);
    assert!(terraform.state().contains("kubesync_manifest"));
}

#[test]
fn bad_input_is_refused_with_its_place() {
    let (_space, terraform) = setup();
    let two = format!("{}\n---\n{}", config_map("a", "{}"), config_map("b", "{}"));
    let config = manifest("two", &two, "")
        + &manifest("broken", "kind: a\nb: [c\nd: }", "")
        + &manifest("path", GADGET, "ignore_fields = [\"a[\"]");
    assert_says(
        &terraform.config(&config).run(&["validate"], 1),
        &["kubesync_bundle", "Line 3", "a bracket is not closed"],
    );
}

#[test]
fn rights_on_the_objects_themselves_are_enough() {
    let (space, terraform) = setup();
    let token =
        space.token(Some("[{apiGroups: [''], resources: [configmaps], verbs: [get, list, create, patch, delete]}]"));
    let (host, authority) = space.server();
    terraform.connect(&format!("host = {host:?}\ncluster_ca_certificate = {authority:?}\ntoken = {token:?}"));
    let patch =
        super::patch("it", "v1/ConfigMap/a", "patch = { data = { c = \"d\" } }\ndepends_on = [kubesync_manifest.it]");
    terraform
        .config(&(manifest("it", &config_map("a", "{}"), "") + &super::bundle(&[&config_map("b", "{}")], "") + &patch))
        .converge();
    terraform.destroy();
    assert!(!space.has("v1/ConfigMap/a") && !space.has("v1/ConfigMap/b"));
}

#[test]
fn the_data_source_reads_an_object_and_keeps_a_secrets_values_sensitive() {
    let (space, terraform) = setup();
    space.create("test", "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: hush}}");
    let data = |name: &str, more: &str| {
        format!(
            "data \"kubesync_object\" \"{name}\" {{\n api_version = \"v1\"\n kind = \"Secret\"\n namespace = \"$NS\"\n name = \"{name}\"\n{more}\n}}\n"
        )
    };
    let outputs = r#"
        output "object" { value = data.kubesync_object.s.object.data }
        output "missing" { value = data.kubesync_object.none.object }
        output "value" {
          value     = data.kubesync_object.s.secret_data.a
          sensitive = true
        }"#;
    assert!(
        !terraform
            .config(&(data("s", "") + &data("none", "allow_missing = true") + outputs))
            .converge()
            .contains("hush")
    );
    assert_eq!(
        ["object", "missing", "value"].map(|name| terraform.output(name)),
        [json!({ "a": "(hidden)" }), Value::Null, json!("hush")]
    );
    assert_says(&terraform.config(&data("none", "")).plan_fails(), &["does not exist", "allow_missing"]);
}

#[test]
fn an_ignored_field_stays_when_it_leaves_the_manifest_and_the_nonce_is_never_ignored() {
    let (space, terraform) = setup();
    let (target, ignoring) =
        (space.target("v1/ConfigMap/a"), r#"ignore_fields = ["data.a", "data.b", "metadata.annotations"]"#);
    let failing = format!("{ignoring}\nwait_for {{ conditions = [\"Never\"] }}\ntimeouts {{ create = \"2s\" }}");
    terraform.config(&manifest("it", &config_map("a", "{a: x, b: x, c: x}"), &failing)).apply_fails();
    terraform.config(&manifest("it", &config_map("a", "{a: x, b: x, c: x}"), ignoring)).converge();
    space.edit("kubectl-edit", &target, "data: {a: edited}");
    terraform.config(&manifest("it", &config_map("a", "{c: x}"), ignoring)).converge();
    assert_eq!(space.field(&target, "data"), json!({ "a": "edited", "b": "x", "c": "x" }));
}

#[test]
fn a_sensitive_value_of_a_failed_update_is_not_shown_as_drift() {
    let (_space, terraform) = setup();
    let config = |value: &str, more: &str| {
        let yaml = config_map("a", &format!("{{a: {value}}}"));
        format!(
            "resource \"kubesync_manifest\" \"it\" {{\n manifest = sensitive({yaml:?})\n hide_values = true\n{more}\n}}"
        )
    };
    terraform.config(&config("first", "")).apply();
    terraform
        .config(&config("hush", "wait_for { conditions = [\"Never\"] }\ntimeouts { update = \"2s\" }"))
        .apply_fails();
    assert!(!terraform.plan().contains("hush"));
}

#[rstest]
fn an_object_whose_version_is_no_longer_served_is_still_destroyed(#[values(false, true)] is_planned_before: bool) {
    let (space, terraform) = setup();
    space.apply("vendor", GADGETS);
    terraform.config(&manifest("it", GADGET, "")).apply();
    let destroy: &[&str] = if is_planned_before {
        terraform.run(&["plan", "-destroy", "-out=saved"], 0);
        &["apply", "saved"]
    } else {
        &["destroy", "-auto-approve"]
    };
    let newer = "versions: [{name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}, {name: v1, served: false";
    space.apply("vendor", &GADGETS.replace("versions: [{name: v1, served: true", newer));
    kubesync_tests::block_on(space.cluster().await_kind(&space.expand("$NS.acme.com/v2"), "Gadget")).unwrap();
    terraform.run(destroy, 0);
    assert!(!space.has("$NS.acme.com/v2/Gadget/a"));
}

#[test]
fn a_create_is_two_dry_runs_and_one_write() {
    let (space, terraform) = setup();
    let relay = Relay::start(&space);
    terraform.connect(&relay.settings()).config(&manifest("it", &config_map("a", "{}"), "")).apply();
    let requests = relay.take();
    let about_it = requests.iter().filter(|line| line.contains("/configmaps"));
    let methods: Vec<_> = about_it.map(|line| (line.split(' ').next().unwrap(), line.contains("dryRun"))).collect();
    assert_eq!(methods, [("POST", true), ("POST", true), ("PATCH", false)]);
}

#[test]
fn a_destroy_is_a_refresh_a_plan_and_one_deletion() {
    let (space, terraform) = setup();
    let relay = Relay::start(&space);
    terraform.connect(&relay.settings()).config(&manifest("it", &config_map("a", "{}"), "")).apply();
    relay.take();
    terraform.destroy();
    let requests = relay.take();
    let about_it = requests.iter().filter(|line| line.contains("/configmaps"));
    assert_eq!(about_it.map(|line| line.split(' ').next().unwrap()).collect::<Vec<_>>(), ["GET", "GET", "DELETE"]);
    assert!(!space.has("v1/ConfigMap/a"));
}

#[rstest]
#[case::edited("{data: {b: c}}", false)]
#[case::kept("{metadata: {annotations: {helm.sh/resource-policy: keep}}}", true)]
#[case::taken("{metadata: {annotations: {kubesync.io/nonce: another}}}", true)]
fn an_object_that_changes_after_the_plan_of_its_destroy_is_judged_again(#[case] edit: &str, #[case] stays: bool) {
    let (space, terraform) = setup();
    terraform.config(&manifest("it", &config_map("a", "{}"), "")).apply();
    terraform.run(&["plan", "-destroy", "-out=saved"], 0);
    space.edit("other-tool", &space.target("v1/ConfigMap/a"), edit);
    assert_eq!(terraform.run(&["apply", "saved"], 0).contains("left in place"), stays);
    assert_eq!(space.has("v1/ConfigMap/a"), stays);
}

#[test]
fn an_object_that_is_made_anew_after_the_plan_of_its_destroy_stays() {
    let (space, terraform) = setup();
    terraform.config(&manifest("it", &config_map("a", "{}"), "")).apply();
    terraform.run(&["plan", "-destroy", "-out=saved"], 0);
    space.delete(&space.target("v1/ConfigMap/a"));
    space.create("other-tool", &config_map("a", "{b: c}"));
    assert_says(&terraform.run(&["apply", "saved"], 0), &["left in place", "other-tool"]);
    assert!(space.has("v1/ConfigMap/a"));
}
