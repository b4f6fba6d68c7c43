//! Bundles from files, their settings, and the plans that they give.

use kubesync_infra::tools::Tool;
use kubesync_objects::{ObjectRef, Selector};
use kubesync_tests::{Space, Terraform, assert_says, block_on};
use rstest::rstest;
use serde_json::{Value, json};

use super::{bundle, bundle_with, config_map, deployment, setup, uid};

/// A ConfigMap that names no namespace.
fn map(name: &str, data: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata: {data}\n")
}

fn data(space: &Space, name: &str) -> Value {
    space.field(&space.target(&format!("v1/ConfigMap/{name}")), "data")
}

/// The Secrets in which the bundle's renderings are stored.
pub fn renderings(space: &Space) -> Vec<ObjectRef> {
    let (cluster, labels) = (space.cluster(), Some("kubesync.io/rendering-of".to_owned()));
    let selector = Selector { namespace: Some(space.namespace.clone()), labels, ..Selector::default() };
    let secrets = block_on(async { cluster.list(&cluster.kind("v1", "Secret").await?, &selector).await });
    secrets.unwrap().iter().map(kubesync_objects::Object::reference).collect()
}

#[rstest]
fn a_folder_is_applied_pruned_repaired_and_destroyed(#[values(Tool::Terraform, Tool::Tofu)] cli: Tool) {
    let space = Space::default();
    let terraform = Terraform::with(cli, &space);
    terraform.sandbox.write("k8s/a.yaml", map("a", "{k: only-in-the-file}"));
    let b = terraform.sandbox.write("k8s/deep/b.YML", map("b", "{}"));
    for other in ["k8s/README.md", "k8s/.github/ci.yaml"] {
        terraform.sandbox.write(other, "no: manifest");
    }
    let output = terraform.config(&bundle_with("path = \"k8s\"")).converge();
    assert_says(&output, &[&space.expand("\"ConfigMap $NS/b\" = \"v1\"")]);
    assert!(!(output + &terraform.state()).contains("only-in-the-file"));

    let saved_on_windows = format!("\u{feff}# a comment\n---\n{}---\n", map("a", "{k: only-in-the-file}"));
    terraform.sandbox.write("k8s/a.yaml", saved_on_windows.replace('\n', "\r\n"));
    terraform.assert_settled();

    space.edit("kubectl-edit", &space.target("v1/ConfigMap/a"), "data: {k: edited}");
    std::fs::remove_file(b).unwrap();
    assert_says(&terraform.converge(), &["by kubectl-edit", &space.expand("- \"ConfigMap $NS/b\"")]);
    assert_eq!((data(&space, "a"), space.has("v1/ConfigMap/b")), (json!({ "k": "only-in-the-file" }), false));

    terraform.destroy();
    assert_eq!((space.has("v1/ConfigMap/a"), renderings(&space)), (false, Vec::new()));
}

#[test]
fn one_change_among_500_objects_is_a_short_plan_with_both_values_and_no_secret() {
    let (_, terraform) = setup();
    let write = |colour: &str, line: &str, password: &str| {
        let mut all: Vec<_> = (0..498).map(|number| map(&format!("m{number}"), "{k: v}")).collect();
        all.push(map("web", &format!(r#"{{colour: {colour}, conf: "{}{line}\n"}}"#, r"same\n".repeat(200))));
        all.push(format!("{{apiVersion: v1, kind: Secret, metadata: {{name: s}}, stringData: {{key: {password}}}}}"));
        terraform.sandbox.write("all.yaml", all.join("\n---\n"));
    };
    write("blue", "old line", "hunter2");
    terraform.config(&bundle_with("path = \"all.yaml\"")).apply();
    write("green", "new line", "swordfish");
    let plan = terraform.command(&["plan"]).output().unwrap();
    assert!(plan.stdout.split(|byte| *byte == b'\n').count() < 60, "{}", String::from_utf8_lossy(&plan.stdout));
    let applied = terraform.apply();
    assert_says(
        &applied,
        &["data.colour: blue -> green", "same -old line +new line", "data.key: (hidden) -> (hidden)"],
    );
    let told = applied + &terraform.state();
    assert!(!["hunter2", "swordfish", "aHVudGVyMg", "c3dvcmRmaXNo"].iter().any(|it| told.contains(it)), "{told}");
}

#[test]
fn manifests_get_the_same_summary_and_can_become_a_path_and_back() {
    let (space, terraform) = setup();
    let text = |value: &str, more| bundle(&[&config_map("a", &format!("{{k: {value}}}"))], more);
    terraform.config(&text("one", "")).apply();
    let before = uid(&space, "v1/ConfigMap/a");
    assert_says(&terraform.config(&text("two", "hide_values = true")).plan(), &["data.k: (hidden) -> (hidden)"]);
    terraform.sandbox.write("a.yaml", map("a", "{k: two}"));
    assert_says(&terraform.config(&bundle_with("path = \"a.yaml\"")).converge(), &["data.k: one -> two"]);
    assert_says(&terraform.config(&text("three", "")).converge(), &["data.k: two -> three"]);
    assert_eq!(uid(&space, "v1/ConfigMap/a"), before);
    terraform.destroy();
    assert_eq!(renderings(&space), []);
}

#[test]
fn a_saved_plan_applies_what_it_showed_or_fails() {
    let (space, terraform) = setup();
    terraform.config(&bundle_with("path = \"a.yaml\""));
    for (shown, later, code) in [("one", "other", 1), ("one", "one", 0), ("two", "other", 1)] {
        terraform.sandbox.write("a.yaml", map("a", &format!("{{k: {shown}}}")));
        terraform.run(&["plan", "-out=saved"], 0);
        terraform.sandbox.write("a.yaml", map("a", &format!("{{k: {later}}}")));
        terraform.run(&["apply", "saved"], code);
    }
    assert_eq!(data(&space, "a"), json!({ "k": "one" }));
}

#[test]
fn a_lost_rendering_is_drift_and_loses_no_object() {
    let (space, terraform) = setup();
    terraform.sandbox.write("all.yaml", [map("a", "{k: v}"), map("b", "{}")].join("---\n"));
    terraform.config(&bundle_with("path = \"all.yaml\"")).apply();
    let before = uid(&space, "v1/ConfigMap/a");
    for secret in renderings(&space) {
        space.delete(&secret);
    }
    assert_says(&terraform.plan(), &["(the stored rendering)"]);
    terraform.sandbox.write("all.yaml", map("a", "{l: w}"));
    terraform.converge();
    assert_eq!((uid(&space, "v1/ConfigMap/a"), data(&space, "a")), (before, json!({ "l": "w" })));
    assert!(!space.has("v1/ConfigMap/b"));
}

#[test]
fn a_rendering_of_a_newer_format_is_refused() {
    let (space, terraform) = setup();
    terraform.sandbox.write("all.yaml", map("a", "{k: v}"));
    terraform.config(&bundle_with("path = \"all.yaml\"")).apply();
    let stored = renderings(&space).remove(0);
    space.delete(&stored);
    let name = &stored.name;
    space.create(
        "kubesync",
        &format!("{{apiVersion: v1, kind: Secret, metadata: {{name: {name}, namespace: $NS}}, type: kubesync.io/rendering.v2}}"),
    );
    assert_says(&terraform.plan_fails(), &["newer kubesync wrote the rendering"]);
}

#[test]
fn a_kustomization_is_built_with_the_base_beside_it() {
    let (space, terraform) = setup();
    terraform.sandbox.write("base/a.yaml", map("a", "{k: v}"));
    terraform.sandbox.write("base/kustomization.yaml", "resources: [a.yaml]");
    terraform.sandbox.write("prod/kustomization.yaml", "resources: [../base]\nnamePrefix: prod-");
    terraform.config(&bundle_with("path = \"prod\"")).converge();
    terraform.sandbox.write("base/a.yaml", map("a", "{k: w}"));
    assert_says(&terraform.config(&bundle_with("path = \"prod/kustomization.yaml\"")).converge(), &["v -> w"]);
    assert_eq!(data(&space, "prod-a"), json!({ "k": "w" }));
    terraform.sandbox.write("prod/kustomization.yaml", "resources: [missing.yaml]");
    assert_says(&terraform.plan_fails(), &["kustomize build failed", "missing.yaml"]);
}

#[rstest]
#[case::missing(&[], "k8s: No such file")]
#[case::empty(&[("a.yaml", "# nothing")], "it has no objects")]
#[case::broken(&[("a.yaml", "\n\nkind: ConfigMap")], "k8s/a.yaml: line 3")]
#[case::twice(&[("a.yaml", &*map("a", "{}")), ("b.yaml", &*map("a", "{}"))], "k8s/b.yaml: line 1: ConfigMap a is also declared in line 1 of k8s/a.yaml")]
#[case::inner_kustomization(&[("a/kustomization.yaml", "resources: []")], "this is a kustomization")]
#[case::chart(&[("Chart.yaml", "name: a")], "this is a chart")]
fn a_bad_path_is_named_with_its_cause(#[case] files: &[(&str, &str)], #[case] cause: &str) {
    let (_, terraform) = setup();
    for (name, text) in files {
        terraform.sandbox.write(&format!("k8s/{name}"), text);
    }
    assert_says(&terraform.config(&bundle_with("path = \"k8s\"")).plan_fails(), &[cause]);
}

#[rstest]
#[case("", "exactly one of")]
#[case("path = \"a\"\nmanifests = \"\"", "exactly one of")]
#[case("helm {\n chart = \"a\"\n repository = \"stable\"\n}", "the repository's URL")]
#[case("manifests = \"\"\noverride { kind = \"Job\" }", "bundle has no Job")]
fn a_bad_source_is_refused_without_a_cluster(#[case] body: &str, #[case] cause: &str) {
    assert_says(&setup().1.config(&bundle_with(body)).run(&["validate"], 1), &[cause]);
}

#[test]
fn overrides_change_members_and_leave_fields_to_others() {
    let (space, terraform) = setup();
    terraform.sandbox.write("all.yaml", space.expand(&[deployment(), map("a", "{k: v, l: w}")].join("\n---\n")));
    let config = |name: &str, patch: &str| {
        bundle_with(&format!(
            "path = \"all.yaml\"
             override {{\n kind = \"Deployment\"\n name = \"{name}\"\n patch = {patch}\n ignore_fields = [\"spec.replicas\"]\n }}
             override {{\n kind = \"ConfigMap\"\n patch = \"data: {{l: null}}\"\n }}"
        ))
    };
    let patch = |tag| {
        format!(
            "{{ spec = {{ replicas = 3, template = {{ spec = {{ containers = [{{ name = \"app\", image = \"app:{tag}\" }}] }} }} }} }}"
        )
    };
    let web = space.target("apps/v1/Deployment/web");
    terraform.config(&config("web", &patch(2))).converge();
    assert_eq!((space.field(&web, "spec.replicas"), data(&space, "a")), (json!(3), json!({ "k": "v" })));
    space.edit("autoscaler", &web, "spec: {replicas: 7}");
    terraform.assert_settled();
    assert_says(
        &terraform.config(&config("web", &patch(3))).converge(),
        &["containers[name=app].image: app:2 -> app:3"],
    );
    assert_eq!(space.field(&web, "spec.replicas"), json!(7));
    assert_says(&terraform.config(&config("wob", "null")).plan_fails(), &["matches none of these", "/web"]);
    assert_says(&terraform.config(&config("web", "{ metadata = { name = \"x\" } }")).plan_fails(), &["cannot rename"]);
}

#[test]
fn values_that_the_apply_finds_out_reach_the_members() {
    let (space, terraform) = setup();
    terraform.sandbox.write("a.yaml", map("a", "{}"));
    let config = |value: &str| {
        bundle_with(
            "path = \"a.yaml\"\noverride {\n kind = \"ConfigMap\"\n patch = { data = { k = terraform_data.it.output } }\n}",
        ) + &format!("resource \"terraform_data\" \"it\" {{ input = \"{value}\" }}")
    };
    for value in ["one", "two"] {
        terraform.config(&config(value)).converge();
        assert_eq!(data(&space, "a"), json!({ "k": value }));
    }
}

#[test]
fn a_namespace_is_made_on_request_and_outlives_the_bundle() {
    let (space, terraform) = setup();
    let role = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS}}";
    terraform.sandbox.write("all.yaml", space.expand(&[role, &map("a", "{}")].join("\n---\n")));
    let config = bundle_with("path = \"all.yaml\"\ncreate_namespace = true").replace("$NS", "$NS-inner");
    assert_says(&terraform.config(&config).converge(), &[&space.expand("\"ClusterRole $NS\"")]);
    let inner = Some(space.expand("$NS-inner"));
    let there =
        || ["a", "kubesync-it"].map(|it| space.get(&ObjectRef::new("v1", "ConfigMap", inner.as_deref(), it)).is_some());
    assert_eq!(there(), [true; 2]);
    assert_says(
        &terraform.config(&config.replace("-inner", "")).plan_fails(),
        &["With another namespace", "allow_replace"],
    );
    terraform.config(&config);
    terraform.destroy();
    assert_eq!((there(), space.has("v1/Namespace/$NS-inner")), ([false; 2], true));
}

#[test]
fn rights_in_one_namespace_are_enough() {
    let (space, terraform) = setup();
    let ((host, authority), token) =
        (space.server(), space.token(Some("[{apiGroups: ['*'], resources: [configmaps, secrets], verbs: ['*']}]")));
    terraform.connect(&format!("host = {host:?}\ncluster_ca_certificate = {authority:?}\ntoken = {token:?}"));
    terraform.sandbox.write("chart/Chart.yaml", "{apiVersion: v2, name: a, version: 1.0.0}");
    terraform.sandbox.write("chart/templates/a.yaml", map("a", "{}"));
    terraform.config(&bundle_with("helm { chart = \"chart\" }\ncreate_namespace = true\nwait = true")).converge();
    assert!(space.has("v1/ConfigMap/a"));
    terraform.destroy();
    assert!(!space.has("v1/ConfigMap/a"));
}

#[test]
fn a_wait_that_fails_names_each_member_with_its_reason_and_its_events() {
    let (space, terraform) = setup();
    let (web, other) = (deployment(), deployment().replace("name: web", "name: other"));
    let event =
        "{apiVersion: v1, kind: Event, metadata: {name: e}, type: Warning, reason: Failed, message: no such image,
                  involvedObject: {kind: Pod, namespace: $NS, name: other-5d9-x}}";
    let report = |name: &str, status: &str| {
        let target = space.target(&format!("apps/v1/Deployment/{name}"));
        space.wait(&target, |_| true);
        space.edit("status", &target, &format!("status: {{observedGeneration: 1, {status}}}"));
    };
    let failure = terraform.config(&bundle(&[&web, &other, &config_map("a", "{}")], "wait = true")).apply_while(1, || {
        space.create("kubelet", event);
        report("web", "conditions: [{type: Progressing, status: 'False', reason: ProgressDeadlineExceeded, message: too slow}]");
    });
    assert_says(
        &failure,
        &["2 of the bundle's objects did not become ready", "too slow", "Pod other-5d9-x: Failed: no such image"],
    );

    let ready = "replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1,
                 conditions: [{type: Available, status: 'True'}, {type: Progressing, status: 'True', reason: NewReplicaSetAvailable}]";
    report("web", ready);
    terraform.apply_while(0, || report("other", ready));
}

#[test]
fn in_rendered_text_the_hooks_for_tests_and_uninstalls_are_left_out() {
    let (space, terraform) = setup();
    let hook = |name: &str| {
        config_map(name, "{}").replace("namespace", &format!("annotations: {{helm.sh/hook: {name}}}, namespace"))
    };
    let names = ["test", "pre-delete", "post-rollback", "pre-install"];
    let output = terraform.config(&bundle(&names.map(hook).each_ref().map(String::as_str), "")).converge();
    assert_says(&output, &["Hooks are left out", "/pre-delete"]);
    assert_eq!(names.map(|name| space.has(&format!("v1/ConfigMap/{name}"))), [false, false, false, true]);
}

#[test]
fn a_job_that_expires_is_no_drift_and_a_changed_one_is_made_anew() {
    let (space, terraform) = setup();
    let job = |tag: u8| {
        let pod = format!("{{restartPolicy: Never, containers: [{{name: app, image: 'app:{tag}'}}]}}");
        bundle(
            &[&format!(
                "{{apiVersion: batch/v1, kind: Job, metadata: {{name: it, namespace: $NS}},
                            spec: {{ttlSecondsAfterFinished: 0, template: {{spec: {pod}}}}}}}"
            )],
            "",
        )
    };
    let target = space.target("batch/v1/Job/it");
    terraform.config(&job(1)).apply();
    space.delete(&target);
    terraform.assert_settled();
    for tag in [2, 3] {
        terraform.config(&job(tag)).converge();
        assert_eq!(space.field(&target, "spec.template.spec.containers[0].image"), json!(format!("app:{tag}")));
    }
}
