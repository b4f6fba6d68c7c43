//! `kubesync_bundle`.

use std::sync::Arc;

use kubesync_infra::tools::Tool;
use kubesync_tests::{Fault, Relay, Space, Terraform, assert_says};
use rstest::rstest;
use serde_json::json;

use super::{GADGET, GADGETS, bundle, claim, config_map, setup};

fn has(space: &Space, names: [&str; 3]) -> [bool; 3] {
    names.map(|name| space.has(&format!("v1/ConfigMap/{name}")))
}

#[rstest]
fn a_namespace_a_crd_and_its_instance_go_up_and_down_in_any_order(#[values(Tool::Terraform, Tool::Tofu)] cli: Tool) {
    let space = Space::default();
    let terraform = Terraform::with(cli, &space);
    let (inner, gadget) =
        ("{apiVersion: v1, kind: Namespace, metadata: {name: $NS-inner}}", GADGET.replace("e: $NS", "e: $NS-inner"));
    let config = |documents: &[&str]| bundle(documents, "").replace("= \"$NS\"", "= \"$NS-inner\"");
    terraform.config(&config(&[&gadget, GADGETS, inner])).converge();
    assert_says(&terraform.config(&config(&[&gadget, inner])).plan_fails(), &["would also delete Gadget"]);
    assert_says(&terraform.config(&config(&[GADGETS])).plan_fails(), &["would also delete ConfigMap"]);
    terraform.config(&config(&[&gadget, GADGETS, inner])).destroy();
    assert!(
        !space.has("v1/Namespace/$NS-inner")
            && !space.has("apiextensions.k8s.io/v1/CustomResourceDefinition/gadgets.$NS.acme.com")
    );
}

#[test]
fn it_takes_lists_adds_one_label_writes_only_what_changed_and_repairs_drift() {
    let (space, terraform) = setup();
    let (relay, a) = (Relay::start(&space), space.target("v1/ConfigMap/a"));
    let config = |value: &str| {
        format!(
            "resource \"kubesync_bundle\" \"it\" {{\n name = \"$NS\"\n manifests = [{:?}, {{ apiVersion = \"v1\", kind = \"ConfigMap\",
               metadata = {{ name = \"a\", namespace = \"$NS\", labels = {{ own = \"x\" }} }}, data = {{ k = \"{value}\" }} }}]\n}}",
            format!("{}\r\n---\r\n---\r\n{}", config_map("b", "{}"), config_map("c", "{}")),
        )
    };
    terraform.connect(&relay.settings()).config(&config("1")).converge();
    let labels = space.field(&a, "metadata.labels");
    assert_eq!(labels.as_object().unwrap().keys().collect::<Vec<_>>(), ["applyset.kubernetes.io/part-of", "own"]);
    assert_eq!(space.field(&a, "metadata.annotations"), json!(null));

    relay.take();
    terraform.config(&config("2")).apply();
    assert_eq!(relay.take_writes().iter().filter(|line| !line.contains("/kubesync-")).count(), 1);

    space.edit("kubectl-edit", &a, "data: {k: edited}");
    space.edit("kubectl-label", &space.target("v1/ConfigMap/b"), "metadata: {labels: null}");
    space.delete(&space.target("v1/ConfigMap/c"));
    assert_says(
        &terraform.converge(),
        &["/a: data.k", "by kubectl-edit", "/b\" = \"deleted, or no longer labelled", "/c\" = \"deleted"],
    );
    assert_eq!((space.field(&a, "data.k"), has(&space, ["a", "b", "c"])), (json!("2"), [true; 3]));
}

#[test]
fn it_prunes_only_its_own_even_after_a_killed_apply() {
    let (space, terraform) = setup();
    let relay = Relay::start(&space);
    let kill_after = |name: &'static str| {
        let kill = Arc::new(terraform.signaller("KILL"));
        relay.decide(move |_, line| {
            if line.starts_with("PATCH") && line.contains(name) { Fault::Then(kill.clone()) } else { Fault::None }
        });
        terraform.apply_fails();
        relay.take();
    };
    terraform
        .connect(&relay.settings())
        .config(&bundle(&["{apiVersion: v1, kind: Secret, metadata: {name: first, namespace: $NS}}"], ""));
    kill_after("/first?");
    assert!(space.has("v1/Secret/first"));
    terraform.config(&bundle(&[&config_map("second", "{}")], "")).converge();
    assert!(!space.has("v1/Secret/first"));

    let labels = space.field(&space.target("v1/ConfigMap/second"), "metadata.labels");
    space.create(
        "controller",
        &format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: copied, labels: {labels}}}}}"),
    );
    terraform.config(&bundle(&[&config_map("third", "{}")], ""));
    kill_after("/third?");
    assert_says(
        &terraform.config(&bundle(&[&config_map("second", "{}")], "")).converge(),
        &["left by an apply that did not finish"],
    );
    assert_eq!(has(&space, ["second", "third", "copied"]), [true, false, true]);
    terraform.destroy();
    assert_eq!(has(&space, ["second", "kubesync-it", "copied"]), [false, false, true]);
}

#[test]
fn a_rejected_object_deletes_nothing_then_or_later() {
    let (space, terraform) = setup();
    let (good, target) = (config_map("good", "{}"), space.target("v1/ConfigMap/good"));
    // Without dry runs, only the apply finds the mistake.
    let relay = Relay::start(&space);
    relay.decide(|_, line| if line.contains("dryRun") { Fault::Status(403) } else { Fault::None });
    let error = terraform
        .connect(&relay.settings())
        .config(&bundle(&[&good, &config_map("bad", "{'a b': c}")], ""))
        .apply_fails();
    assert_says(&error, &["/bad", "a valid config key", "Nothing was deleted", "/good"]);
    let uid = space.field(&target, "metadata.uid");
    terraform.config(&bundle(&[&good, &config_map("bad", "{}")], "")).converge();
    terraform.config(&bundle(&[&config_map("worse", "{'a b': c}")], "")).apply_fails();
    assert_eq!(space.field(&target, "metadata.uid"), uid);
}

#[test]
fn it_refuses_to_empty_itself_to_take_over_and_to_replace_unless_allowed() {
    let (space, terraform) = setup();
    let (data, ours) = (space.target("v1/PersistentVolumeClaim/data"), config_map("ours", "{}"));
    space.apply("vendor", &config_map("theirs", "{}"));
    assert_says(
        &terraform.config(&bundle(&[&ours, &config_map("theirs", "{}")], "")).apply_fails(),
        &["/theirs", "import", "kubesync_patch"],
    );
    assert_eq!(has(&space, ["ours", "theirs", "kubesync-it"]), [false, true, false]);
    assert_says(&terraform.config(&bundle(&[&ours, &ours], "")).plan_fails(), &["declared twice"]);

    terraform.config(&bundle(&[&claim("ReadWriteOnce")], "")).apply();
    let uid = space.field(&data, "metadata.uid");
    assert_says(&terraform.config(&bundle(&["# nothing"], "")).plan_fails(), &["allow_empty"]);
    assert_says(&terraform.config(&bundle(&[&claim("ReadWriteMany")], "")).plan_fails(), &["allow_replace"]);
    assert_says(
        &terraform.config(&bundle(&[&claim("ReadWriteOnec")], "allow_replace = true")).plan_fails(),
        &["Unsupported value"],
    );
    assert_says(
        &terraform.config(&bundle(&[&claim("ReadWriteOnce")], "").replace("= \"it\"", "= \"other\"")).plan_fails(),
        &["allow_replace"],
    );
    assert_eq!(space.field(&data, "metadata.uid"), uid);

    assert_says(
        &terraform.config(&bundle(&[&claim("ReadWriteMany")], "allow_replace = true")).converge(),
        &["deleted and made anew"],
    );
    assert_ne!(space.field(&data, "metadata.uid"), uid);
    terraform.config(&bundle(&[""], "allow_empty = true")).converge();
    assert!(space.get(&data).is_none());
}

#[test]
fn write_only_values_stay_out_of_the_state() {
    let (space, terraform) = setup();
    let (secret, target) =
        ("{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: $NS}}", space.target("v1/Secret/s"));
    let mut seen = terraform.config(&bundle(&[secret], "secret_data_wo = { \"$NS/s\" = { a = \"hush\" } }")).converge();
    space.edit("kubectl-edit", &target, "stringData: {a: tampered}");
    seen += &(terraform.converge() + &terraform.state());
    assert_eq!(space.get(&target).unwrap().secret_texts()["a"], "hush");
    assert!(!seen.contains("hush") && !seen.contains("aHVzaA"), "{seen}");
    terraform.config(&bundle(&[secret], "")).converge();
    assert_eq!(space.field(&target, "data"), json!(null));
}

#[test]
fn hundreds_of_objects_and_more_than_grpcs_default_size_take_few_requests_to_plan() {
    let (space, terraform) = setup();
    let (relay, text) = (Relay::start(&space), "x".repeat(10_000));
    let documents: Vec<_> =
        (0..520).map(|number| config_map(&format!("c{number}"), &format!("{{a: {text}}}"))).collect();
    terraform.sandbox.write("all.yaml", space.expand(&documents.join("\n---\n")));
    terraform.config(
        "resource \"kubesync_bundle\" \"it\" {\n name = \"$NS\"\n manifests = sensitive(file(\"all.yaml\"))\n}",
    );
    terraform.connect(&relay.settings()).apply();
    relay.take();
    terraform.assert_settled();
    assert_eq!(relay.take().len(), 4, "the kinds, the inventory, and two pages of members");
}

#[test]
fn a_rename_leaves_the_objects_whichever_of_create_and_destroy_comes_first() {
    let (space, terraform) = setup();
    let relay = Relay::start(&space);
    let config = |label: &str| {
        bundle(&["a", "b", "c"].map(|name| config_map(name, "{}")).each_ref().map(String::as_str), "")
            .replacen("\"it\"", label, 1)
    };
    terraform.connect(&relay.settings()).config(&config("\"first\"")).apply();
    // Each round holds back other requests.
    for (round, label) in ["\"second\"", "\"third\"", "\"fourth\""].into_iter().enumerate() {
        relay.decide(move |number, _| if number % 3 == round { Fault::Status(429) } else { Fault::None });
        terraform.config(&config(label)).apply();
        relay.take();
        terraform.assert_settled();
        assert_eq!(has(&space, ["a", "b", "c"]), [true; 3]);
    }
}

#[test]
fn what_controllers_fill_in_is_no_drift() {
    let (space, terraform) = setup();
    let role = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS}, rules: [],
                 aggregationRule: {clusterRoleSelectors: [{matchLabels: {rbac.authorization.k8s.io/aggregate-to-view: 'true'}}]}}";
    terraform.config(&bundle(&[role, &config_map("a", "{ca: ''}")], "ignore_fields = [\"data.ca\"]")).apply();
    space.wait(&space.target("rbac.authorization.k8s.io/v1/ClusterRole/$NS"), |role| role["rules"][0].is_object());
    space.edit("injector", &space.target("v1/ConfigMap/a"), "data: {ca: filled}");
    terraform.assert_settled();
}
