//! `kubesync_patch`.

use kubesync_infra::tools::Tool;
use kubesync_objects::Selector;
use kubesync_tests::{Fault, Relay, Space, Terraform, Webhook, assert_says, block_on};
use rstest::rstest;
use serde_json::json;

use super::{GADGET, GADGETS, config_map, deployment, patch};

const WEB: &str = "apps/v1/Deployment/web";
const SETTINGS: &str = "v1/ConfigMap/settings";
const IMAGE: &str = "spec.template.spec.containers[name=app].image";

fn image(tag: &str) -> String {
    format!(
        r#"patch = {{ spec = {{ template = {{ spec = {{ containers = [{{ name = "app", image = "app:{tag}" }}] }} }} }} }}"#
    )
}

#[rstest]
fn a_patch_touches_only_its_fields_and_is_taken_back(#[values(Tool::Terraform, Tool::Tofu)] cli: Tool) {
    let space = Space::default();
    let declared = deployment().replace("name: web", "name: web, labels: {legacy: x}").replacen(
        "spec: {",
        "spec: {replicas: 2, ",
        1,
    );
    let (web, terraform) = (space.apply("vendor", &declared), Terraform::with(cli, &space));
    let original = space.snapshot(&web);
    let body = "patch = { spec = { replicas = 5, paused = null } }\nabsent = [\"/metadata/labels/legacy\"]\nfield_manager = \"us\"";
    terraform.config(&patch("it", WEB, body)).converge();

    let (mut content, mut owners) = space.snapshot(&web);
    assert_eq!((&content["spec"]["replicas"], content["metadata"].get("labels")), (&json!(5), None));
    (content["spec"]["replicas"], content["metadata"]) = (json!(2), original.0["metadata"].clone());
    assert_eq!(content, original.0);
    assert_eq!(
        owners.remove("us/Update").unwrap(),
        ["metadata.annotations", r#"metadata.annotations["undo.kubesync.io/us"]"#, "spec.replicas"]
    );
    let mut others = original.1.clone();
    for paths in others.values_mut() {
        paths.retain(|path| path != "spec.replicas" && !path.ends_with("legacy"));
    }
    assert_eq!(owners, others);

    assert_says(
        &terraform.destroy(),
        &["spec.replicas goes back to 2, owned by vendor", r#"metadata.labels.legacy goes back to "x""#],
    );
    assert_eq!(space.snapshot(&web), original);
    space.try_apply("vendor", &declared.replace("replicas: 2", "replicas: 3")).unwrap();
    space.try_apply("vendor", &deployment()).unwrap();
    assert_eq!([space.field(&web, "spec.replicas"), space.field(&web, "metadata.labels")], [json!(1), json!(null)]);
}

#[test]
fn two_patches_settle_and_an_unchanged_configuration_writes_nothing() {
    let space = Space::default();
    let (web, terraform, relay) = (space.apply("vendor", &deployment()), Terraform::new(&space), Relay::start(&space));
    let original = space.snapshot(&web);
    let label = |name: &str| patch(name, WEB, &format!("patch = {{ metadata = {{ labels = {{ {name} = \"x\" }} }} }}"));
    terraform.connect(&relay.settings()).config(&["a", "b", "c", "d"].map(label).concat()).apply();
    assert_eq!(space.field(&web, "metadata.labels"), json!({ "a": "x", "b": "x", "c": "x", "d": "x" }));
    relay.take();
    terraform.converge();
    assert_eq!(relay.take_writes(), [""; 0]);
    assert_says(&terraform.config(&label("a").replace("a = \"x\"", "")).plan(), &["metadata.labels.a is deleted"]);
    assert_eq!(relay.take_writes(), [""; 0], "a plan changes nothing");
    terraform.destroy();
    assert_eq!(space.snapshot(&web), original);
}

#[test]
fn drift_names_its_writer_and_the_writers_value_is_the_one_to_restore() {
    let space = Space::default();
    let (web, terraform) = (space.apply("vendor", &deployment()), Terraform::new(&space));
    terraform.config(&patch("it", WEB, &format!("{}\nabsent = [\"/spec/paused\"]", image("patched")))).apply();
    let upgraded = deployment().replace("app:1", "app:2").replacen("spec: {", "spec: {paused: true, ", 1);
    space.apply("vendor", &upgraded);
    assert_says(
        &terraform.plan(),
        &[
            IMAGE,
            r#"set to \"app:2\" by vendor; declared as \"app:patched\""#,
            "spec.paused",
            "set to true by vendor; declared absent",
        ],
    );
    terraform.converge();
    assert_eq!([space.field(&web, IMAGE), space.field(&web, "spec.paused")], [json!("app:patched"), json!(null)]);
    terraform.destroy();
    assert_eq!([space.field(&web, IMAGE), space.field(&web, "spec.paused")], [json!("app:2"), json!(true)]);
}

#[test]
fn a_new_object_gets_a_fresh_record_and_a_lost_annotation_loses_nothing() {
    let space = Space::default();
    let (settings, terraform) = (space.apply("vendor", &config_map("settings", "{a: first}")), Terraform::new(&space));
    terraform.config(&patch("it", SETTINGS, r#"patch = { data = { a = "ours" } }"#)).apply();

    // As a restore from a backup would, this brings the old record along.
    let (mut copy, _) = space.snapshot(&settings);
    copy["data"]["a"] = json!("second");
    space.delete(&settings);
    space.create("vendor", &copy.to_string());
    terraform.converge();
    assert_eq!(space.field(&settings, "data.a"), "ours");

    space.edit("kubectl-replace", &settings, "{metadata: {annotations: null}}");
    assert_says(&terraform.converge(), &["undo.kubesync.io", "removed"]);
    terraform.destroy();
    assert_eq!(space.field(&settings, "data.a"), "second");

    terraform.apply();
    space.delete(&settings);
    terraform.run(&["destroy", "-auto-approve", "-refresh=false"], 0);
    assert!(space.get(&settings).is_none());
}

#[test]
fn the_crd_the_object_and_a_webhook_are_waited_for() {
    let space = Space::default();
    let (terraform, relay, webhook) =
        (Terraform::new(&space), Relay::start(&space), Webhook::start(&space, "gadgets", |_| {}));
    terraform.connect(&relay.settings()).config(&patch("it", "$NS.acme.com/v1/Gadget/a", "patch = { size = 2 }"));
    let (requests, seen) = std::sync::mpsc::channel();
    relay.decide(move |_, line| {
        requests.send(line.to_owned()).ok();
        Fault::None
    });
    let await_retries = |of: &str| {
        let lines = std::iter::from_fn(|| seen.recv_timeout(std::time::Duration::from_mins(1)).ok());
        assert!(lines.filter(|line| line.contains(of)).nth(3).is_some());
    };
    terraform.apply_while(0, || {
        await_retries("acme.com/v1");
        space.apply("vendor", GADGETS);
        await_retries("gadgets/a");
        // The relay keeps the patch from the new object until the webhook is down.
        let (requests, patched) = std::sync::mpsc::channel();
        relay.decide(|_, _| Fault::Status(503));
        space.apply("vendor", GADGET);
        webhook.set_failing(true);
        relay.decide(move |_, line| {
            line.starts_with("PATCH").then(|| requests.send(()).ok());
            Fault::None
        });
        (0..2).for_each(|_| patched.recv_timeout(std::time::Duration::from_mins(1)).unwrap());
        webhook.set_failing(false);
    });
    assert_eq!(space.field(&space.target("$NS.acme.com/v1/Gadget/a"), "size"), 2);
}

#[test]
fn a_missing_object_is_never_made_and_a_misspelt_field_is_named() {
    let space = Space::default();
    let terraform = Terraform::new(&space);
    let error = terraform.config(&patch("it", WEB, "patch = { spec = { replicaz = 1 } }")).plan_fails();
    assert_says(&error, &["Unknown field spec.replicaz; did you mean `replicas`?"]);
    let error =
        terraform.config(&patch("it", WEB, &format!("{}\ntimeouts {{ create = \"3s\" }}", image("2")))).apply_fails();
    assert_says(&error, &["gave up after 3s", "it does not exist"]);
    assert!(!space.has(WEB) && !terraform.state().contains("kubesync_patch"));
}

#[test]
fn no_value_of_a_secret_is_printed_logged_or_annotated() {
    let space = Space::default();
    let secret =
        space.create("vendor", "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: hush-original}}");
    let (terraform, original) = (Terraform::new(&space), space.snapshot(&secret));
    terraform.sandbox.write("terraform.tfvars", "value = \"hush-patched\"");
    let config = |key: &str| {
        let body = format!("patch = sensitive({{ stringData = {{ \"{key}\" = var.value }} }})");
        format!("variable \"value\" {{ sensitive = true }}\n{}", patch("it", "v1/Secret/s", &body))
    };
    let logged = |args: &[&str], code| {
        Terraform::finished(&terraform.command(args).env("TF_LOG_PROVIDER", "TRACE").output().unwrap(), code)
    };
    terraform.config(&config("a"));
    let mut seen = logged(&["apply", "-auto-approve"], 0) + &space.field(&secret, "metadata").to_string();
    space.edit("intruder", &secret, "{stringData: {a: hush-tampered}}");
    seen += &logged(&["apply", "-auto-approve"], 0);
    assert_says(&seen, &["set to (hidden) by intruder", "PATCH /api/v1"]);
    terraform.config(&config("bad key!"));
    seen += &logged(&["apply", "-auto-approve"], 1);
    seen += &terraform.state().replace("hush-patched", "");
    seen += &logged(&["destroy", "-auto-approve", "-refresh=false"], 0);
    assert!(!seen.contains("hush-") && !seen.contains("aHVzaC"), "{seen}");
    assert_eq!(space.get(&secret).unwrap().secret_texts()["a"], "hush-tampered");
    assert_eq!(space.snapshot(&secret).0["metadata"], original.0["metadata"]);
}

#[test]
fn a_value_too_large_for_an_annotation_goes_into_a_secret() {
    let space = Space::default();
    let large: String = std::iter::repeat_with(fastrand::alphanumeric).take(600_000).collect();
    let settings = space.apply("vendor", &config_map("settings", &format!("{{a: x{large}}}")));
    let (terraform, original, cluster) = (Terraform::new(&space), space.snapshot(&settings), space.cluster());
    let within = Selector { namespace: settings.namespace.clone(), ..Selector::default() };
    let secrets =
        || block_on(async { cluster.list(&cluster.kind("v1", "Secret").await?, &within).await }).unwrap().len();
    terraform.config(&patch("it", SETTINGS, r#"patch = { data = { a = "small" } }"#)).converge();
    assert_eq!(secrets(), 1);
    terraform.destroy();
    assert!(space.snapshot(&settings) == original && secrets() == 0);
}

#[test]
fn patches_that_disagree_get_an_error_and_change_nothing() {
    let space = Space::default();
    let (settings, terraform) = (space.apply("vendor", &config_map("settings", "{a: old}")), Terraform::new(&space));
    let first = patch("first", SETTINGS, r#"patch = { data = { a = "1" } }"#);
    terraform.config(&first).apply();
    let same_paths = patch("second", SETTINGS, r#"patch = { data = { a = "2" } }"#);
    let more_paths = patch("third", SETTINGS, r#"patch = { data = { a = "3", b = "3" } }"#);
    let error = terraform.config(&format!("{first}{same_paths}{more_paths}")).apply_fails();
    assert_eq!(error.matches("wants another value for data.a").count(), 2, "{error}");
    assert_eq!(space.field(&settings, "data"), json!({ "a": "1" }));
    terraform.config(&first).assert_settled();
}

#[test]
fn a_rename_keeps_the_patch_and_a_replaced_nonce_is_reported_and_can_be_destroyed() {
    let space = Space::default();
    let settings = space.apply("vendor", &config_map("settings", "{a: old}"));
    let (terraform, rival, body) =
        (Terraform::new(&space), Terraform::new(&space), r#"patch = { data = { a = "ours" } }"#);
    terraform.config(&patch("before", SETTINGS, body)).apply();
    terraform.config(&patch("after", SETTINGS, body)).converge();
    rival.config(&patch("it", SETTINGS, body)).apply();
    assert_says(&terraform.apply_fails(), &["another resource patches ConfigMap"]);
    terraform.destroy();
    assert_eq!(space.field(&settings, "data.a"), "ours");
    rival.destroy();
    assert_eq!(space.field(&settings, "data.a"), "old");
}

#[test]
fn a_release_that_a_webhook_undoes_is_an_error_and_a_default_that_returns_is_none() {
    let space = Space::default();
    let (web, terraform) = (space.apply("vendor", &deployment()), Terraform::new(&space));
    terraform.config(&patch("it", WEB, "patch = { spec = { replicas = 1 } }\non_remove = \"delete\"")).apply();
    terraform
        .config(&patch("it", WEB, "patch = { spec = { minReadySeconds = 7 } }\non_remove = \"delete\""))
        .converge();
    let _webhook = Webhook::start(&space, "deployments", |object| object["spec"]["minReadySeconds"] = json!(7));
    assert_says(
        &terraform.run(&["destroy", "-auto-approve"], 1),
        &["The field was not released", "spec.minReadySeconds"],
    );
    terraform.config(&patch("it", WEB, "patch = { spec = { minReadySeconds = 7 } }\non_remove = \"keep\"")).apply();
    terraform.destroy();
    assert_eq!(space.field(&web, "metadata.annotations"), json!(null));
}

#[test]
fn what_the_server_respells_or_drops_is_no_drift_and_what_it_ignores_is_an_error() {
    let space = Space::default();
    let (web, terraform) = (space.apply("vendor", &deployment()), Terraform::new(&space));
    let original = space.snapshot(&web);
    let text = "patch = <<YAML\nspec:\n  strategy: {type: Recreate, rollingUpdate: null}\n  template:\n    spec:\n      containers:\n      \
                - {name: app, stdin: false, resources: {limits: {cpu: 0.5}}}\n      - {name: sidecar, image: s}\nYAML";
    terraform.config(&patch("it", WEB, text)).converge();
    terraform.destroy();
    assert_eq!(space.snapshot(&web), original);
    let error = terraform.config(&patch("it", WEB, "patch = { status = { replicas = 3 } }")).apply_fails();
    assert_says(&error, &["The patch has no effect", "status.replicas"]);
}

#[test]
fn a_secret_that_loses_its_annotation_and_a_rename_still_get_the_original_back() {
    let space = Space::default();
    let secret =
        space.create("vendor", "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: original}}");
    let (terraform, body) = (Terraform::new(&space), r#"patch = { stringData = { a = "ours" } }"#);
    terraform.config(&patch("before", "v1/Secret/s", body)).apply();
    terraform.config(&patch("after", "v1/Secret/s", body)).converge();
    space.edit("kubectl-replace", &secret, "{metadata: {annotations: null}}");
    terraform.converge();
    terraform.destroy();
    assert_eq!(space.get(&secret).unwrap().secret_texts()["a"], "original");
}

#[test]
fn a_new_patch_does_not_take_the_name_of_one_that_has_moved_on() {
    let space = Space::default();
    let (settings, terraform) = (space.apply("vendor", &config_map("settings", "{}")), Terraform::new(&space));
    let setting = |label: &str, key: &str| patch(label, SETTINGS, &format!("patch = {{ data = {{ {key} = \"1\" }} }}"));
    terraform.config(&setting("first", "a")).apply();
    terraform.config(&setting("first", "b")).apply();
    terraform.config(&(setting("first", "b") + &setting("second", "a"))).converge();
    assert_eq!(space.field(&settings, "data"), json!({ "a": "1", "b": "1" }));
}

#[test]
fn a_release_does_not_bring_back_a_container_that_its_owner_has_removed() {
    let space = Space::default();
    let web = space.apply(
        "vendor",
        &deployment().replace("containers: [", "containers: [{name: sidecar, image: s, workingDir: /a}, "),
    );
    let terraform = Terraform::new(&space);
    terraform
        .config(&patch(
            "it",
            WEB,
            r#"patch = "{spec: {template: {spec: {containers: [{name: sidecar, workingDir: null}]}}}}""#,
        ))
        .apply();
    space.apply("vendor", &deployment());
    terraform.destroy();
    assert_eq!(space.field(&web, "spec.template.spec.containers[name=sidecar]"), json!(null));
}
