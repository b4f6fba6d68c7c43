//! A patch is taken back whatever the object's history, and touches nothing that is someone else's.

use kubesync_objects::{Object, ObjectRef, Selector};
use kubesync_tests::{Fault, Relay, Space, Terraform, Webhook, assert_says, block_on};
use rstest::rstest;
use serde_json::{Value, json};

use super::{config_map, crowd, deployment, patch};

const WEB: &str = "apps/v1/Deployment/web";
const SETTINGS: &str = "v1/ConfigMap/settings";
const APP: &str = "spec.template.spec.containers[name=app]";
const SECRET: &str = "{apiVersion: v1, kind: Secret, metadata: {name: s}, data: {a: b2xk}}";
const NEW_SECRET: &str = r#"patch = { stringData = { a = "new", b = "new" } }"#;
const OURS: &str = r#"patch = { data = { a = "ours" } }"#;

/// A patch of the container `app`.
fn container(fields: &str) -> String {
    patch(
        "it",
        WEB,
        &format!("patch = \"{{spec: {{template: {{spec: {{containers: [{{name: app, {fields}}}]}}}}}}}}\""),
    )
}

/// All but the labels, which the other managers write.
fn content(space: &Space, target: &ObjectRef) -> Value {
    let mut content = space.snapshot(target).0;
    content["metadata"].as_object_mut().unwrap().remove("labels");
    content
}

fn companions(space: &Space) -> Vec<Object> {
    let cluster = space.cluster();
    let labels = Some("kubesync.io/undo-of".to_owned());
    let selector = Selector { namespace: Some(space.namespace.clone()), labels, ..Selector::default() };
    block_on(async { cluster.list(&cluster.kind("v1", "Secret").await?, &selector).await }).unwrap()
}

#[rstest]
#[case::a_secret(SECRET, patch("it", "v1/Secret/s", NEW_SECRET))]
#[case::values_items_parents_and_defaults(
    &deployment(),
    container("image: 'app:2', env: [{name: A, value: a}], readinessProbe: {tcpSocket: {port: 80}}")
)]
fn a_patch_is_undone_however_many_managers_follow(
    #[case] object: &str,
    #[case] config: String,
    #[values("vendor", "creator")] owner: &str,
) {
    let space = Space::default();
    let target = if owner == "vendor" { space.apply(owner, object) } else { space.create(owner, object) };
    let (terraform, original) = (Terraform::new(&space), content(&space, &target));
    terraform.config(&config).apply();
    crowd(&space, &target);
    terraform.assert_settled();
    // An update must not take the patch's own values for the ones to restore.
    terraform.config(&config.replace("app:2", "app:3").replace("\"new\"", "\"newer\"")).apply();
    crowd(&space, &target);
    terraform.destroy();
    assert_eq!((content(&space, &target), companions(&space)), (original, vec![]));
}

#[test]
fn a_change_by_a_manager_that_the_server_has_forgotten_stays() {
    let space = Space::default();
    let (settings, terraform) = (space.apply("vendor", &config_map("settings", "{a: old}")), Terraform::new(&space));
    terraform.config(&patch("it", SETTINGS, OURS)).apply();
    terraform.run(&["plan", "-destroy", "-out=plan"], 0);
    space.edit("someone", &settings, "data: {a: theirs}");
    crowd(&space, &settings);
    assert_says(&terraform.run(&["apply", "plan"], 0), &["data.a stays as it is: someone else has changed it"]);
    assert_eq!(space.field(&settings, "data.a"), "theirs");
}

#[test]
fn a_patch_is_undone_after_the_server_has_begun_to_track_the_object() {
    let space = Space::default();
    let (web, terraform) = (space.create("vendor", &deployment()), Terraform::new(&space));
    space.forget("vendor", &web);
    let original = content(&space, &web);
    terraform.config(&container("image: 'app:2', env: [{name: A, value: a}]")).apply();
    space.apply("labeller", "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, labels: {a: b}}}");
    assert!(space.snapshot(&web).1.contains_key("before-first-apply/Update"));
    terraform.destroy();
    assert_eq!(content(&space, &web), original);
}

fn with_repeats(space: &Space) -> ObjectRef {
    let repeats = "env: [{name: A, value: '1'}, {name: B, value: b}, {name: A, value: '2'}, {name: C}, {name: A}],
                   ports: [{containerPort: 80, name: http}, {containerPort: 81}, {containerPort: 80, name: web}], image:";
    space.create("vendor", &deployment().replace("image:", repeats))
}

#[rstest]
#[case::variables("env: [{name: A, $patch: delete}]", "env", "[{name: B, value: b}, {name: C}]")]
#[case::ports("ports: [{containerPort: 80, $patch: delete}]", "ports", "[{containerPort: 81, protocol: TCP}]")]
#[case::with_a_neighbour("env: [{name: C, $patch: delete}, {name: A, $patch: delete}]", "env", "[{name: B, value: b}]")]
#[case::before_a_neighbour(
    "env: [{name: A, $patch: delete}, {name: C, $patch: delete}]",
    "env",
    "[{name: B, value: b}]"
)]
#[case::a_value(
    "env: [{name: A, value: x}, {name: C, $patch: delete}]",
    "env",
    "[{name: A, value: x}, {name: B, value: b}, {name: A, value: x}, {name: A, value: x}]"
)]
#[case::a_new_parent(
    "env: [{name: A, value: null, valueFrom: {secretKeyRef: {key: k, name: s}}}, {name: B, $patch: delete}, {name: C, $patch: delete}]",
    "env",
    "[&a {name: A, valueFrom: {secretKeyRef: {key: k, name: s}}}, *a, *a]"
)]
fn items_that_share_a_key_all_change_and_all_return(#[case] fields: &str, #[case] list: &str, #[case] patched: &str) {
    let space = Space::default();
    let (web, terraform) = (with_repeats(&space), Terraform::new(&space));
    let original = space.snapshot(&web);
    terraform.config(&container(fields)).converge();
    assert_eq!(space.field(&web, &format!("{APP}.{list}")), space.yaml(patched));
    terraform.destroy();
    assert_eq!(space.snapshot(&web), original);
}

#[test]
fn a_second_item_with_the_patched_key_is_drift_and_each_gets_its_own_value_back() {
    let space = Space::default();
    let web = space.create("vendor", &deployment().replace("image:", "env: [{name: A, value: old}], image:"));
    let (terraform, env) = (Terraform::new(&space), format!("{APP}.env"));
    let values = |first: &str, second: &str| json!([{ "name": "A", "value": first }, { "name": "A", "value": second }]);
    terraform.config(&container("env: [{name: A, value: ours}]")).apply();
    space.update("someone", &web, |web| {
        env.parse::<kubesync_objects::Path>().unwrap().set(web.json_mut(), values("ours", "theirs"));
    });
    assert_says(&terraform.converge(), &["env[name=A].value"]);
    assert_eq!(space.field(&web, &env), values("ours", "ours"));
    terraform.destroy();
    assert_eq!(space.field(&web, &env), values("old", "theirs"));
}

#[rstest]
fn an_object_that_was_made_anew_is_not_restored(#[values("-refresh=true", "-refresh=false")] refresh: &str) {
    let space = Space::default();
    let (secret, terraform) = (space.create("vendor", SECRET), Terraform::new(&space));
    terraform.config(&patch("it", "v1/Secret/s", NEW_SECRET)).apply();
    let (copy, _) = space.snapshot(&secret);
    space.delete(&secret);
    space.create("backup", &copy.to_string());
    terraform.run(&["destroy", "-auto-approve", refresh], 0);
    assert_eq!(space.field(&secret, "data"), copy["data"]);
}

#[test]
fn a_secret_that_only_looks_like_a_companion_is_not_deleted() {
    let space = Space::default();
    let (secret, terraform) = (space.create("vendor", SECRET), Terraform::new(&space));
    terraform.config(&patch("it", "v1/Secret/s", NEW_SECRET)).apply();
    let companion = companions(&space).remove(0);
    let metadata = json!({ "name": "copy", "labels": companion.json()["metadata"]["labels"] });
    let copy =
        space.create("someone", &json!({ "apiVersion": "v1", "kind": "Secret", "metadata": metadata }).to_string());
    terraform.destroy();
    assert_eq!(space.field(&secret, "data"), json!({ "a": "b2xk" }));
    assert_eq!(companions(&space).iter().map(Object::reference).collect::<Vec<_>>(), [copy]);
}

#[test]
fn a_record_that_is_lost_is_reported() {
    let space = Space::default();
    let (secret, terraform) = (space.create("vendor", SECRET), Terraform::new(&space));
    terraform.config(&patch("it", "v1/Secret/s", NEW_SECRET)).apply();
    space.delete(&companions(&space)[0].reference());
    assert_says(&terraform.run(&["destroy", "-auto-approve"], 1), &["The undo record cannot be used", "is gone"]);
    space.edit("someone", &secret, "{metadata: {annotations: null}}");
    assert_says(&terraform.destroy(), &["The undo record of a patch of Secret", "is lost"]);
}

#[test]
fn keep_on_destroy_lets_go_at_destroy_only() {
    let space = Space::default();
    let (secret, terraform) = (space.create("vendor", SECRET), Terraform::new(&space));
    let keeping = |body: &str| patch("it", "v1/Secret/s", &format!("{body}\nkeep_on_destroy = true"));
    terraform.config(&keeping(NEW_SECRET)).apply();
    terraform.config(&keeping(r#"patch = { stringData = { b = "new" } }"#)).converge();
    assert_says(&terraform.destroy(), &["data.b stays as it is"]);
    assert_eq!(space.field(&secret, "data"), json!({ "a": "b2xk", "b": "bmV3" }));
    assert_eq!((space.field(&secret, "metadata.annotations"), companions(&space)), (Value::Null, vec![]));
}

#[test]
fn a_second_state_is_warned_and_with_its_own_manager_shares_the_field() {
    let space = Space::default();
    let settings = space.apply("vendor", &config_map("settings", "{a: old}"));
    let (first, second) = (Terraform::new(&space), Terraform::new(&space));
    first.config(&patch("it", SETTINGS, OURS)).apply();
    assert_says(&second.config(&patch("it", SETTINGS, OURS)).plan(), &["This takes over the patch kubesync-"]);
    let other_value = patch("it", SETTINGS, &OURS.replace("ours", "other"));
    assert_says(&second.config(&other_value).plan(), &["Two patches disagree about data.a"]);

    let sharing = second.config(&patch("it", SETTINGS, &format!("{OURS}\nfield_manager = \"second\""))).apply();
    assert!(!sharing.contains("Warning: This takes over"), "{sharing}");
    crowd(&space, &settings);
    first.destroy();
    second.assert_settled();
    second.destroy();
    assert_eq!(space.field(&settings, "data.a"), "old");
}

#[test]
fn a_webhooks_default_may_return_and_the_plan_says_so() {
    let space = Space::default();
    let (settings, terraform) = (space.apply("vendor", &config_map("settings", "{b: old}")), Terraform::new(&space));
    let _webhook = Webhook::start(&space, "configmaps", |object| {
        object["data"]["a"] = object["data"]["a"].as_str().unwrap_or("ours").into();
    });
    terraform.config(&patch("it", SETTINGS, OURS)).converge();
    assert_says(&terraform.destroy(), &[r#"data.a is deleted, and comes back as its default, "ours""#]);
    assert_eq!(space.field(&settings, "metadata.annotations"), Value::Null);
}

#[test]
fn a_create_that_may_have_gone_through_says_so_and_is_taken_up() {
    let space = Space::default();
    let settings = space.apply("vendor", &config_map("settings", "{a: old}"));
    let (terraform, relay) = (Terraform::new(&space), Relay::start(&space));
    let config = patch("it", SETTINGS, &format!("{OURS}\ntimeouts {{ create = \"3s\" }}"));
    let is_write = |line: &str| line.starts_with("PATCH") && !line.contains("dryRun");
    relay.decide(move |_, line| if is_write(line) { Fault::Status(403) } else { Fault::None });
    let refused = terraform.connect(&relay.settings()).config(&config).apply_fails();
    assert!(!refused.contains("may have been patched"), "{refused}");

    let mut is_down = false;
    relay.decide(move |_, line| match (is_down, is_write(line)) {
        (true, _) => Fault::Status(504),
        (false, true) => {
            is_down = true;
            Fault::Drop
        }
        (false, false) => Fault::None,
    });
    assert_says(&terraform.apply_fails(), &["may have been patched"]);
    relay.take();
    terraform.config(&patch("it", SETTINGS, OURS)).apply();
    terraform.destroy();
    assert_eq!(space.field(&settings, "data.a"), "old");
}
