//! Objects that go from one resource to another.

use kubesync_infra::tools::Tool;
use kubesync_tests::{Space, Terraform, assert_says};
use rstest::rstest;

use super::{CLAIM, INNER, claim, config_map, inner, manifest, named_bundle, secret, setup, uid};

/// A resource that has the object, or that has ceased to.
fn place(label: &str, object: Option<&str>, more: &str) -> String {
    let filler = config_map(&format!("filler-{label}"), "{}");
    match (label, object) {
        ("manifest" | "other_manifest", object) => object.map(|yaml| manifest(label, yaml, more)).unwrap_or_default(),
        (_, object) => named_bundle(label, &[&filler, object.unwrap_or("")], more),
    }
}

#[rstest]
#[case::bundle_to_bundle("a", "b", Tool::Terraform)]
#[case::bundle_to_manifest("a", "manifest", Tool::Tofu)]
#[case::manifest_to_bundle("manifest", "b", Tool::Terraform)]
fn a_move_in_one_step_is_refused_and_its_two_steps_keep_the_uid(
    #[case] old: &str,
    #[case] new: &str,
    #[case] cli: Tool,
) {
    let (space, data) = (Space::default(), claim("ReadWriteOnce"));
    let terraform = Terraform::with(cli, &space);
    terraform.config(&(place(old, Some(&data), "") + &place(new, None, ""))).apply();
    let before = uid(&space, CLAIM);
    for setting in ["", "adopt = true"] {
        let error = terraform.config(&(place(old, None, "") + &place(new, Some(&data), setting))).apply_fails();
        assert_says(&error, &["PersistentVolumeClaim", "take two steps"]);
    }
    terraform.config(&(place(old, Some(&data), "") + &place(new, Some(&data), "adopt = true"))).apply();
    terraform.config(&(place(old, None, "") + &place(new, Some(&data), ""))).converge();
    assert_eq!(uid(&space, CLAIM), before);
    terraform.destroy();
    assert!(!space.has(CLAIM));
}

#[rstest]
#[case("a", "b")]
#[case("manifest", "other_manifest")]
fn two_adopters_of_one_object_are_refused_and_a_move_can_be_taken_back(#[case] old: &str, #[case] new: &str) {
    let ((space, terraform), object) = (setup(), secret("s"));
    let both = |first, second| place(old, Some(&object), first) + &place(new, Some(&object), second);
    terraform.config(&place(old, Some(&object), "")).apply();
    let before = uid(&space, "v1/Secret/s");
    terraform.config(&both("", "adopt = true")).apply();
    assert_says(
        &terraform.config(&both("adopt = true", "adopt = true")).plan_fails(),
        &["declared twice", "keep `adopt` only on the new place"],
    );

    let only_old = place(old, Some(&object), "") + &place(new, None, "");
    assert_says(&terraform.config(&only_old).plan_fails(), &["take back a move"]);
    terraform.config(&both("adopt = true", "")).apply();
    terraform.config(&only_old).converge();
    assert_eq!(uid(&space, "v1/Secret/s"), before);
}

#[rstest]
fn the_old_place_may_change_in_the_first_step_of_a_move(
    #[values("a", "manifest")] old: &str,
    #[values("b", "other_manifest")] new: &str,
    #[values(true, false)] old_goes_first: bool,
) {
    let ((space, terraform), object) = (setup(), secret("s"));
    let after = |label: &str, waits: bool| {
        let resource = if label.ends_with("manifest") { "manifest" } else { "bundle" };
        if waits { format!("depends_on = [kubesync_{resource}.{label}]") } else { String::new() }
    };
    let taker = |order: &str| place(new, Some(&object), &format!("adopt = true\n{order}"));
    terraform.config(&place(old, Some(&object), "")).apply();
    let before = uid(&space, "v1/Secret/s");
    let changed = place(old, Some(&object), &format!("adopt = true\n{}", after(new, !old_goes_first)));
    terraform.config(&(changed + &taker(&after(old, old_goes_first)))).apply();
    terraform.config(&(place(old, None, "") + &taker(""))).converge();
    assert_eq!(uid(&space, "v1/Secret/s"), before);
}

#[rstest]
fn a_move_is_taken_back_in_either_order(#[values(true, false)] old_goes_first: bool) {
    let ((space, terraform), object) = (setup(), secret("s"));
    let both = |old: &str, new: &str| manifest("old", &object, old) + &manifest("new", &object, new);
    terraform.config(&manifest("old", &object, "")).apply();
    let before = uid(&space, "v1/Secret/s");
    terraform.config(&both("", "adopt = true")).apply();
    let ordered = if old_goes_first {
        both("adopt = true", "depends_on = [kubesync_manifest.old]")
    } else {
        both("adopt = true\ndepends_on = [kubesync_manifest.new]", "")
    };
    terraform.config(&ordered).apply();
    terraform.config(&manifest("old", &object, "")).converge();
    assert_eq!(uid(&space, "v1/Secret/s"), before);
}

#[test]
fn an_import_does_not_race_with_the_prune() {
    let (space, terraform) = setup();
    let (object, name) = (secret("s"), "v1/Secret/s");
    let imported = manifest("it", &object, "") + "import {\n to = kubesync_manifest.it\n id = \"v1/Secret/$NS/s\"\n}\n";
    terraform.config(&place("a", Some(&object), "")).apply();
    let before = uid(&space, name);
    assert_says(&terraform.config(&(place("a", None, "") + &imported)).apply_fails(), &["take two steps"]);
    terraform.config(&(place("a", Some(&object), "") + &imported)).apply();
    terraform.config(&(place("a", None, "") + &imported)).converge();
    assert_eq!(uid(&space, name), before);
}

#[test]
fn a_secret_is_not_pruned_while_it_may_have_moved_to_manifests_that_are_unknown() {
    let (space, terraform) = setup();
    terraform.config(&place("a", Some(&secret("s")), "")).apply();
    let before = uid(&space, "v1/Secret/s");
    let unknown = secret("s").replace("hush", "'${terraform_data.late.id}'");
    let config = place("a", None, "") + &place("b", Some(&unknown), "") + "resource \"terraform_data\" \"late\" {}";
    assert_says(&terraform.config(&config).apply_fails(), &["may be declared elsewhere", "separate applies"]);
    assert_eq!(uid(&space, "v1/Secret/s"), before);
}

#[test]
fn claims_that_are_relabelled_without_moved_all_exist_afterwards() {
    let (space, terraform) = setup();
    let names = [0, 1, 2, 3].map(|number| format!("{CLAIM}{number}"));
    let config = |prefix: &str| -> String {
        let one = |number| {
            manifest(
                &format!("{prefix}{number}"),
                &claim("ReadWriteOnce").replace("name: data", &format!("name: data{number}")),
                "",
            )
        };
        (0..names.len()).map(one).collect()
    };
    for prefix in ["a", "b", "c", "d"] {
        terraform.config(&config(prefix)).converge();
        for name in &names {
            assert!(!space.get(&space.target(name)).unwrap().is_terminating());
        }
    }
}

#[test]
fn a_second_resource_cannot_take_what_the_first_still_declares() {
    let (_space, terraform) = setup();
    let object = config_map("a", "{}");
    terraform.config(&(manifest("first", &object, "") + &named_bundle("a", &[&secret("s")], ""))).apply();
    let twice = manifest("first", &object, "") + &manifest("second", &object, "");
    assert_says(&terraform.config(&twice).plan_fails(), &["declared twice"]);
    let second_bundle = named_bundle("a", &[&secret("s")], "").replacen("\"a\"", "\"second\"", 1);
    let twice = named_bundle("a", &[&secret("s")], "") + &second_bundle;
    assert_says(&terraform.config(&twice).plan_fails(), &["declared twice"]);
}

#[test]
fn a_namespace_is_not_deleted_under_another_resources_object() {
    let (space, terraform) = setup();
    let content = manifest("content", &inner(&secret("s")), "");
    terraform.config(&(manifest("home", INNER, "") + &content)).apply();
    let before = uid(&space, "v1/Namespace/$NS-inner");
    let refusal = ["would also delete Secret"];
    terraform.config(&(manifest("home", INNER, "allow_replace = true") + &content));
    assert_says(&terraform.run(&["plan", "-replace=kubesync_manifest.home"], 1), &refusal);
    assert_says(&terraform.config(&content).apply_fails(), &refusal);
    assert_says(&terraform.config(&(manifest("renamed", INNER, "") + &content)).apply_fails(), &["`moved`"]);
    assert_eq!(uid(&space, "v1/Namespace/$NS-inner"), before);
    terraform.config(&(manifest("home", INNER, "") + &content)).destroy();
}

#[test]
fn a_bundle_that_keeps_its_objects_can_change_its_name() {
    let (space, terraform) = setup();
    let config =
        |name: &str| named_bundle("it", &[&secret("s")], "keep_on_destroy = true").replace("name = \"it\"", name);
    terraform.config(&config("name = \"old\"")).apply();
    let before = uid(&space, "v1/Secret/s");
    terraform.config(&config("name = \"new\"")).converge();
    assert_eq!(uid(&space, "v1/Secret/s"), before);
    assert!(!space.has("v1/ConfigMap/kubesync-old"));
}
