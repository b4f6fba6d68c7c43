//! What a resource may delete, take over and let go of.

use std::sync::Arc;

use kubesync_tests::{Fault, Relay, Space, Terraform, assert_says};
use rstest::rstest;
use serde_json::json;

use super::{
    CLAIM, GADGET, GADGETS, GADGETS_CRD, INNER, bundle, claim, config_map, inner, manifest, secret, service, setup, uid,
};

/// A resource of some type that owns this one object.
type Resource = fn(&str, &str) -> String;

const MANIFEST: Resource = |yaml, more| manifest("it", yaml, more);
const BUNDLE: Resource = |yaml, more| bundle(&[yaml], more);

fn annotated(yaml: &str, annotation: &str) -> String {
    yaml.replacen("metadata: {", &format!("metadata: {{annotations: {{{annotation}}}, "), 1)
}

#[rstest]
fn an_object_that_another_has_made_anew_is_not_ours(#[values(MANIFEST, BUNDLE)] resource: Resource) {
    let (space, terraform) = setup();
    let remake = || {
        space.delete(&space.target(CLAIM));
        space.snapshot(&space.create("other-tool", &claim("ReadWriteOnce")))
    };
    terraform.config(&resource(&claim("ReadWriteOnce"), "")).apply();
    let theirs = remake();
    assert_says(&terraform.run(&["destroy", "-auto-approve", "-refresh=false"], 0), &["left in place", "other-tool"]);
    assert_eq!(space.snapshot(&space.target(CLAIM)), theirs);

    terraform.config(&resource(&claim("ReadWriteOnce"), "adopt = true")).converge();
    terraform.config(&resource(&claim("ReadWriteOnce"), "")).converge();
    let theirs = remake();
    assert_says(&terraform.apply_fails(), &["other-tool", "adopt = true"]);
    terraform.destroy();
    assert_eq!(space.snapshot(&space.target(CLAIM)), theirs);
}

#[rstest]
fn an_object_that_has_only_lost_its_mark_is_still_ours(#[values(MANIFEST, BUNDLE)] resource: Resource) {
    let (space, terraform) = setup();
    terraform.config(&resource(&secret("s"), "")).apply();
    space.edit("kubectl-edit", &space.target("v1/Secret/s"), "metadata: {labels: null, annotations: null}");
    terraform.destroy();
    assert!(!space.has("v1/Secret/s"));
}

#[test]
fn a_claim_that_was_made_anew_with_a_members_label_is_taken_with_a_warning_and_never_deleted() {
    let (space, terraform) = setup();
    let data = claim("ReadWriteOnce").replace("1024Mi", "1Gi");
    terraform.config(&bundle(&[&data], "")).apply();
    let labels = space.field(&space.target(CLAIM), "metadata.labels");
    space.delete(&space.target(CLAIM));
    space.create("restore", &data.replace("metadata: {", &format!("metadata: {{labels: {labels}, ")));
    assert_says(&terraform.converge(), &["will be taken over"]);
    assert_says(&terraform.destroy(), &["left in place"]);
    assert!(space.has(CLAIM));
}

#[rstest]
fn a_restored_member_leaves_with_the_others_unless_it_holds_data(#[values(false, true)] is_destroyed: bool) {
    let (space, terraform) = setup();
    let (first, second) = (config_map("first", "{}"), config_map("second", "{}"));
    let data = claim("ReadWriteOnce").replace("1024Mi", "1Gi");
    terraform.config(&bundle(&[&first, &second, &data], "")).apply();
    let labels = space.field(&space.target(CLAIM), "metadata.labels");
    for (name, yaml) in [("v1/ConfigMap/second", &second), (CLAIM, &data)] {
        space.delete(&space.target(name));
        space.create("restore", &yaml.replace("metadata: {", &format!("metadata: {{labels: {labels}, ")));
    }
    assert_says(&terraform.run(&["plan"], 0), &["made anew by someone else"]);

    let told = if is_destroyed { terraform.destroy() } else { terraform.config(&bundle(&[&first], "")).converge() };
    assert_says(&told, &["left in place", "someone else (restore)"]);
    assert!(!space.has("v1/ConfigMap/second") && space.has(CLAIM));
    assert_says(&terraform.config(&bundle(&[&first, &data], "")).apply_fails(), &["already exists", "adopt = true"]);
}

#[test]
fn a_manifest_that_copies_a_members_labels_is_not_pruned() {
    let (space, terraform) = setup();
    terraform.config(&bundle(&[&config_map("member", "{}")], "")).apply();
    let labels = space.field(&space.target("v1/ConfigMap/member"), "metadata.labels");
    let copy = manifest(
        "copy",
        &config_map("copy", "{}").replace("metadata: {", &format!("metadata: {{labels: {labels}, ")),
        "",
    );
    terraform.config(&(bundle(&[&config_map("member", "{}")], "") + &copy)).converge();
    let before = uid(&space, "v1/ConfigMap/copy");
    terraform.config(&(bundle(&[&config_map("member", "{a: b}")], "") + &copy)).converge();
    terraform.config(&copy).converge();
    assert_eq!(uid(&space, "v1/ConfigMap/copy"), before);
}

#[rstest]
#[case::namespace(INNER, "v1/Namespace/$NS-inner", inner(&secret("tenant")), "-inner/tenant")]
#[case::crd(GADGETS, GADGETS_CRD, GADGET.to_owned(), "Gadget")]
fn a_prune_takes_no_others_objects_along_unless_allowed(
    #[case] container: &str,
    #[case] name: &str,
    #[case] tenant: String,
    #[case] listed: &str,
) {
    let (space, terraform) = setup();
    let filler = config_map("filler", "{}");
    terraform.config(&bundle(&[&filler, container], "")).apply();
    let plan = ["plan", "-out=saved"];
    assert_says(&terraform.config(&bundle(&[&filler], "")).run(&plan, 0), &["The apply will delete objects"]);
    space.create("tenant", &tenant);
    assert_says(&terraform.run(&["apply", "saved"], 1), &[listed]);
    assert_says(&terraform.plan_fails(), &[listed, "allow_replace"]);
    assert_says(
        &terraform.run(&["plan", "-destroy", "-refresh=false"], 0),
        &["will also delete others' objects", listed],
    );
    assert!(!space.get(&space.target(name)).unwrap().is_terminating());
    terraform.config(&bundle(&[&filler], "allow_replace = true")).converge();
    assert!(!space.has(name));
}

#[rstest]
#[case(MANIFEST, "-replace=kubesync_manifest.it")]
#[case(BUNDLE, "-replace=kubesync_bundle.it")]
fn a_forced_replacement_takes_no_others_objects_along_unless_allowed(#[case] resource: Resource, #[case] option: &str) {
    let (space, terraform) = setup();
    terraform.config(&resource(INNER, "")).apply();
    space.create("tenant", &inner(&secret("tenant")));
    assert_says(&terraform.run(&["plan", option], 1), &["-inner/tenant", "allow_replace"]);
    terraform.config(&resource(INNER, "allow_replace = true")).run(&["plan", option], 0);
}

#[rstest]
#[case(manifest("it", &secret("NAME"), ""))]
#[case(bundle(&[&secret("NAME")], "allow_replace = true").replace("= \"it\"", "= \"NAME\""))]
fn a_new_name_that_another_state_has_is_warned_of(#[case] config: String) {
    let (space, terraform) = setup();
    Terraform::new(&space).config(&config.replace("NAME", "theirs")).apply();
    terraform.config(&config.replace("NAME", "ours")).apply();
    assert_says(
        &terraform.config(&config.replace("NAME", "theirs")).plan(),
        &["must be replaced", "will be taken over"],
    );
}

#[test]
fn an_adopted_secret_loses_kubectls_copy_of_its_old_values() {
    let (space, terraform) = setup();
    let copy = "kubectl.kubernetes.io/last-applied-configuration";
    let target = space.create("kubectl-client-side-apply", &annotated(&secret("s"), &format!("{copy}: hush")));
    terraform.config(&MANIFEST(&secret("s").replace("hush", "new"), "adopt = true")).converge();
    assert_eq!(space.get(&target).unwrap().annotation(copy), None);
}

#[test]
fn what_kubernetes_derives_does_not_hold_up_the_prune_of_a_namespace() {
    let (space, terraform) = setup();
    let (filler, web) = (config_map("filler", "{}"), inner(&service("ports: [{port: 80}]")));
    terraform.config(&bundle(&[&filler, INNER, &web], "")).apply();
    let owner = format!("{{apiVersion: v1, kind: Namespace, name: $NS, uid: {}}}", uid(&space, "v1/Namespace/$NS"));
    space.create(
        "controller",
        &inner(&secret("owned")).replace("metadata: {", &format!("metadata: {{ownerReferences: [{owner}], ")),
    );
    space.create("controller", &inner("{apiVersion: v1, kind: Endpoints, metadata: {name: web, namespace: $NS}}"));
    terraform.config(&bundle(&[&filler], "")).converge();
    assert!(!space.has("v1/Namespace/$NS-inner"));
}

#[test]
fn a_misspelt_claim_needs_allow_replace_and_a_dropped_one_gets_a_warning() {
    let (space, terraform) = setup();
    let (filler, data) = (config_map("filler", "{}"), claim("ReadWriteOnce"));
    terraform.config(&bundle(&[&filler, &data], "")).apply();
    let error = terraform.config(&bundle(&[&filler, &data.replace("name: data", "name: date")], "")).apply_fails();
    assert_says(&error, &["typo", "/data would be deleted", "allow_replace"]);
    assert!(space.has(CLAIM));
    assert_says(
        &terraform.config(&bundle(&[&filler], "")).converge(),
        &["will delete objects", "- PersistentVolumeClaim"],
    );
    assert!(!space.has(CLAIM));
}

#[rstest]
fn a_namespace_that_two_states_declare_outlives_the_second(#[values(MANIFEST, BUNDLE)] resource: Resource) {
    let (space, first) = setup();
    let second = Terraform::new(&space);
    first.config(&resource(INNER, "")).apply();
    let content = space.create("tenant", &inner(&secret("s")));
    assert_says(&second.config(&resource(INNER, "")).converge(), &["will be taken over", "leave inherited objects"]);
    assert_says(&second.destroy(), &["left in place", "-inner: it was there before"]);
    assert!(
        space.get(&content).is_some() && !space.get(&space.target("v1/Namespace/$NS-inner")).unwrap().is_terminating()
    );

    assert!(!second.config(&resource(INNER, "adopt = true")).converge().contains("taken over"));
    second.destroy();
    assert!(!space.has("v1/Namespace/$NS-inner"));
}

#[test]
fn a_second_state_prunes_nothing_from_a_bundle_of_its_name_unless_it_adopts() {
    let (space, first) = setup();
    let second = Terraform::new(&space);
    first.config(&bundle(&[&secret("theirs")], "")).apply();
    assert_says(
        &second.config(&bundle(&[&secret("ours")], "")).plan_fails(),
        &["will be taken over", "would delete Secret", "adopt = true"],
    );
    let unknown = bundle(&[&secret("ours").replace("hush", "'${terraform_data.late.id}'")], "");
    let error = second.config(&(unknown + "resource \"terraform_data\" \"late\" {}")).apply_fails();
    assert_says(&error, &["will be taken over", "would delete Secret"]);
    first.assert_settled();

    second.config(&bundle(&[&secret("ours")], "adopt = true")).converge();
    assert!(!space.has("v1/Secret/theirs"));
    assert_says(&first.destroy(), &["Another resource manages"]);
    second.assert_settled();
}

#[test]
fn what_a_killed_create_of_a_bundle_has_made_is_wholly_its_own() {
    let (space, terraform) = setup();
    let relay = Relay::start(&space);
    let config = bundle(&[INNER, &inner(&secret("s"))], "").replace("= \"$NS\"", "= \"$NS-inner\"");
    terraform.connect(&relay.settings()).config(&config);
    for written in ["-inner?", "/secrets/s?"] {
        let kill = Arc::new(terraform.signaller("KILL"));
        let is_due = move |line: &str| line.starts_with("PATCH") && line.contains(written) && !line.contains("dryRun");
        relay.decide(move |_, line| if is_due(line) { Fault::Then(kill.clone()) } else { Fault::None });
        terraform.apply_fails();
    }
    relay.take();
    terraform.converge();
    terraform.destroy();
    assert!(!space.has("v1/Namespace/$NS-inner"));
}

#[rstest]
#[case::setting("", "keep_on_destroy = true")]
#[case::helm("helm.sh/resource-policy: keep", "")]
#[case::config_sync("client.lifecycle.config.k8s.io/deletion: detach", "")]
fn a_kept_object_stays_whole_and_can_be_taken_again(
    #[values(MANIFEST, BUNDLE)] resource: Resource,
    #[case] annotation: &str,
    #[case] setting: &str,
) {
    let (space, terraform) = setup();
    let target = space.target("v1/ConfigMap/a");
    terraform.config(&resource(&annotated(&config_map("a", "{a: b, c: d}"), annotation), setting)).apply();
    terraform.destroy();
    assert_eq!(space.field(&target, "data"), json!({ "a": "b", "c": "d" }));
    assert!(!space.has("v1/ConfigMap/kubesync-it"));

    assert_says(&terraform.config(&resource(&config_map("a", "{a: b}"), "")).converge(), &["will be taken over"]);
    assert_eq!(space.field(&target, "data"), json!({ "a": "b" }));
    assert_eq!(space.get(&target).unwrap().annotation("kubesync.io/released"), None);
    terraform.destroy();
    assert!(space.get(&target).is_none());
}

#[test]
fn a_kept_member_outlives_its_prune_and_its_namespace_stays_with_it() {
    let (space, terraform) = setup();
    let (filler, kept) =
        (config_map("filler", "{}"), annotated(&inner(&secret("kept")), "helm.sh/resource-policy: keep"));
    terraform.config(&bundle(&[&filler, INNER, &kept, &inner(&secret("other"))], "")).apply();
    assert_says(
        &terraform.config(&bundle(&[&filler], "")).converge(),
        &["/kept: it has the annotation", "would go with it"],
    );
    let within = Space { namespace: space.expand("$NS-inner"), ..space.clone() };
    assert_eq!([within.has("v1/Secret/kept"), within.has("v1/Secret/other")], [true, false]);
}

#[rstest]
fn a_kept_object_is_not_replaced(#[values(MANIFEST, BUNDLE)] resource: Resource) {
    let (_space, terraform) = setup();
    let config = |mode| resource(&annotated(&claim(mode), "helm.sh/resource-policy: keep"), "allow_replace = true");
    terraform.config(&config("ReadWriteOnce")).apply();
    assert_says(&terraform.config(&config("ReadWriteMany")).plan_fails(), &["but it has the annotation"]);
}

#[rstest]
fn a_refusal_names_the_holder_and_adopt_takes_from_it(#[values(MANIFEST, BUNDLE)] resource: Resource) {
    let (space, terraform) = setup();
    let by_helm = annotated(&config_map("helm", "{a: x, b: x}"), "meta.helm.sh/release-name: shop");
    let target = space.create("helm", &by_helm);
    space.create("installer", &config_map("plain", "{a: x}"));
    Terraform::new(&space).config(&super::named_bundle("base", &[&config_map("member", "{}")], "")).apply();
    for (name, holder) in
        [("helm", "the Helm release \"shop\""), ("plain", "(installer)"), ("member", "the bundle \"base\"")]
    {
        assert_says(&terraform.config(&resource(&config_map(name, "{}"), "")).plan_fails(), &[holder, "adopt = true"]);
    }
    let before = uid(&space, "v1/ConfigMap/helm");
    terraform.config(&resource(&config_map("helm", "{a: z, b: x}"), "adopt = true")).converge();
    terraform.config(&resource(&config_map("helm", "{a: z}"), "")).converge();
    assert_eq!((space.field(&target, "data"), uid(&space, "v1/ConfigMap/helm")), (json!({ "a": "z" }), before));
}

#[test]
fn a_sync_is_adopted_and_let_go_of_like_any_object() {
    let (space, terraform) = setup();
    let theirs = "{apiVersion: configsync.gke.io/v1beta1, kind: RepoSync, metadata: {name: s}, spec: {git: {repo: 'file:///a', auth: none}}}";
    let target = space.create("installer", theirs);
    let config = |more: &str| {
        format!(
            "resource \"kubesync_repo_sync\" \"it\" {{\n name = \"s\"\n namespace = \"$NS\"\n wait = false\n git {{ repo = \"file:///b\" }}\n{more}\n}}"
        )
    };
    assert_says(&terraform.config(&config("")).plan_fails(), &["installer", "adopt = true"]);
    terraform.config(&config("adopt = true\nkeep_on_destroy = true")).converge();
    terraform.destroy();
    assert_eq!(space.field(&target, "spec.git.repo"), "file:///b");
}

#[rstest]
fn the_plan_warns_of_a_kept_object_that_goes_with_its_namespace(#[values(MANIFEST, BUNDLE)] resource: Resource) {
    let (_, terraform) = setup();
    let kept = resource(&inner(&config_map("a", "{b: c}")), "keep_on_destroy = true");
    terraform.config(&(manifest("home", INNER, "") + &kept)).apply();
    assert_says(&terraform.run(&["plan", "-destroy"], 0), &["Objects that are to be kept will be deleted", "-inner/a"]);
}

#[test]
fn another_states_claim_does_not_go_silently_with_a_namespace() {
    let (space, terraform) = setup();
    terraform.config(&manifest("home", INNER, "")).apply();
    let other = kubesync_tests::Terraform::new(&space);
    other.config(&manifest("it", &inner(&claim("ReadWriteOnce")), "")).apply();
    assert_says(&terraform.run(&["plan", "-destroy"], 0), &["another state's", "-inner/data"]);
    assert_says(&terraform.run(&["plan", "-replace=kubesync_manifest.home"], 1), &["-inner/data", "allow_replace"]);
}

#[test]
fn a_prune_of_many_namespaces_finds_the_one_that_holds_anothers_object() {
    let (space, terraform) = setup();
    let (filler, homes) = (config_map("filler", "{}"), (0..8).map(|it| INNER.replace("inner", &it.to_string())));
    terraform.config(&bundle(&[&filler, &homes.collect::<Vec<_>>().join("\n---\n")], "")).apply();
    terraform.config(&bundle(&[&filler], "")).plan();
    space.create("tenant", &config_map("theirs", "{}").replace("$NS", "$NS-5"));
    assert_says(&terraform.plan_fails(), &["-5/theirs", "allow_replace"]);
}
