//! Charts, with Helm as the judge.

use std::{collections::BTreeMap, net::Ipv4Addr};

use assert_cmd::prelude::*;
use kubesync_infra::{
    registry::{Door, Registry},
    tools::{Tool, Tools},
};
use kubesync_objects::{Path, Selector};
use kubesync_source::Login;
use kubesync_tests::{Space, Terraform, World, assert_says, block_on, in_repository};
use rstest::rstest;
use serde_json::{Value, json};

use super::{GADGETS, bundle_with, config_path, manifest, secret, setup, uid, use_provider};

const KINDS: [(&str, &str); 4] =
    [("apps/v1", "Deployment"), ("v1", "ConfigMap"), ("v1", "ServiceAccount"), ("$NS.acme.com/v1", "Shelf")];
const UPGRADE: &str = "{image: 'shop:2', probe: false, till: {enabled: false}}";

/// Puts one of the test charts in the folder `chart`.
pub fn copy_chart(name: &str, space: &Space, terraform: &Terraform) {
    let top = in_repository("tests/data/charts").join(name);
    for file in walkdir::WalkDir::new(&top).into_iter().map(Result::unwrap).filter(|it| it.file_type().is_file()) {
        let path = format!("chart/{}", file.path().strip_prefix(&top).unwrap().display());
        terraform.sandbox.write(&path, space.expand(&std::fs::read_to_string(file.path()).unwrap()));
    }
}

/// Makes the folder `chart` one with this template.
pub fn write_chart(terraform: &Terraform, template: &str) {
    terraform.sandbox.write("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}");
    terraform.sandbox.write("chart/templates/all.yaml", template);
}

/// The bundle of the folder `chart`.
pub fn chart(values: &str, in_helm: &str, more: &str) -> String {
    bundle_with(&format!("helm {{\n chart = \"./chart\"\n values = [{values:?}]\n{in_helm}\n}}\n{more}"))
}

/// Helm, about the release `it` in the space.
pub fn helm(space: &Space, terraform: &Terraform, verb: &str, values: Option<&str>) -> std::process::Command {
    let mut helm = terraform.sandbox.command(block_on(Tools::from_env().unwrap().require(Tool::Helm)).unwrap());
    helm.args([verb, "it", "--namespace", &space.namespace])
        .env("KUBECONFIG", space.world.test_cluster.kubeconfig_path());
    if let Some(values) = values {
        helm.args(["./chart", "--values"]).arg(terraform.sandbox.write("values.yaml", values));
    }
    helm
}

/// The objects in the space, without what the server and the two tools add.
fn objects(space: &Space) -> BTreeMap<String, Value> {
    let (cluster, mut found) = (space.cluster(), BTreeMap::new());
    let selector = Selector { namespace: Some(space.namespace.clone()), ..Selector::default() };
    for (version, kind) in KINDS {
        let listed =
            block_on(async { cluster.list(&cluster.kind(&space.expand(version), kind).await?, &selector).await });
        for mut object in
            listed.unwrap().into_iter().filter(|it| !it.name().starts_with("kube") && it.name() != "default")
        {
            object.remove_server_fields();
            for map in ["labels", "annotations"].map(|it| Path::fields(&["metadata", it])) {
                let mut entries =
                    map.remove(object.json_mut()).and_then(|it| it.as_object().cloned()).unwrap_or_default();
                let marks =
                    ["meta.helm.sh/", "app.kubernetes.io/managed-by", "applyset.kubernetes.io/", "kubesync.io/"];
                entries.retain(|key, _| !marks.iter().any(|mark| key.starts_with(mark)));
                map.set(object.json_mut(), entries.into());
            }
            found.insert(format!("{kind} {}", object.name()), object.into_json());
        }
    }
    found
}

#[test]
fn install_upgrade_and_uninstall_leave_what_helm_leaves_on_another_cluster() {
    let (space, terraform) = setup();
    let helms = Space::named(World::bare(), space.namespace.clone());
    copy_chart("shop", &space, &terraform);
    for (verb, values, count) in [("install", "{}", 5), ("upgrade", UPGRADE, 4)] {
        helm(&helms, &terraform, verb, Some(values)).assert().success();
        terraform.config(&chart(values, "", "")).converge();
        assert_eq!(objects(&space), objects(&helms));
        assert_eq!(objects(&space).len(), count);
    }
    helm(&helms, &terraform, "uninstall", None).assert().success();
    terraform.destroy();
    assert_eq!(objects(&space), objects(&helms));
    assert_eq!(objects(&space).into_keys().collect::<Vec<_>>(), ["ConfigMap kept"]);
}

#[test]
fn a_plan_shows_fields_and_drift_and_the_crds_folder_is_upgraded() {
    let (space, terraform) = setup();
    copy_chart("shop", &space, &terraform);
    terraform.config(&chart("{}", "", "")).apply();
    let crd = terraform.sandbox.read("chart/crds/shelves.yaml").replace("width:", "depth: { type: integer }, width:");
    terraform.sandbox.write("chart/crds/shelves.yaml", crd);
    let said = ["v1 .depth is added", "image: shop:1 -> shop:2", "- \"ServiceAccount"];
    assert_says(&terraform.config(&chart(UPGRADE, "", "")).converge(), &said);
    let crd = space.target("apiextensions.k8s.io/v1/CustomResourceDefinition/shelves.$NS.acme.com");
    assert!(space.field(&crd, "spec.versions").to_string().contains("depth"));

    let facts = space.target("v1/ConfigMap/facts");
    space.edit("kubectl-edit", &facts, "data: {service: edited}");
    assert_says(&terraform.converge(), &["/facts: data.service", "by kubectl-edit"]);
    assert_eq!(space.field(&facts, "data.service"), json!("ClusterIP"));
}

#[rstest]
#[case::adopt("adopt")]
#[case::import("import")]
#[cfg_attr(not(has = "providers"), ignore = "needs other providers in KUBESYNC_TEST_PROVIDERS")]
#[case::moved("moved")]
fn a_release_of_helm_is_taken_over_with_every_uid(#[case] way: &str) {
    let (space, terraform) = setup();
    copy_chart("shop", &space, &terraform);
    if way == "moved" {
        use_provider(&terraform, "hashicorp", "helm", &format!("kubernetes = {{ {} }}", config_path(&space)));
        let release = "resource \"helm_release\" \"it\" {\n name = \"it\"\n namespace = \"$NS\"\n chart = \"./chart\"\n wait = false\n}";
        terraform.config(release).apply();
    } else {
        helm(&space, &terraform, "install", Some("{}")).assert().success();
        assert_says(&terraform.config(&chart("{}", "", "")).plan_fails(), &["already exists"]);
    }
    let crd = "apiextensions.k8s.io/v1/CustomResourceDefinition/shelves.$NS.acme.com";
    let uids =
        || ["apps/v1/Deployment/web", "v1/ConfigMap/facts", "$NS.acme.com/v1/Shelf/top", crd].map(|it| uid(&space, it));
    let before = uids();
    let config = match way {
        "adopt" => chart(UPGRADE, "", "adopt = true"),
        "import" => chart(UPGRADE, "", "") + "import {\n to = kubesync_bundle.it\n id = \"$NS/it\"\n}",
        _ => chart(UPGRADE, "", "") + "moved {\n from = helm_release.it\n to = kubesync_bundle.it\n}",
    };
    let said =
        ["shop:1 -> shop:2", "it-till\" = \"has left the release", "A Helm release will be taken over", "0 destroyed"];
    assert_says(&terraform.config(&config).converge(), &said);
    assert_eq!(uids(), before);
    let probe = space.field(&space.target("apps/v1/Deployment/web"), "spec.template.spec.containers[0].livenessProbe");
    assert_eq!((probe, space.has("v1/ServiceAccount/it-till")), (Value::Null, false));
    terraform.destroy();
    assert_eq!(objects(&space).into_keys().collect::<Vec<_>>(), ["ConfigMap kept"]);
    assert!(space.has("v1/Secret/sh.helm.release.v1.it.v1"));
}

const MADE_UP: &str = r#"{{- $password := randAlphaNum 20 }}{{ $authority := genCA "it" 10 }}
apiVersion: v1
kind: Secret
metadata: {name: made-up}
stringData:
  password: {{ $password | quote }}
  url: db://me:{{ $password }}@{{ .Values.host }}
  joined: {{ .Values.host }}{{ randAlphaNum 20 }}
  ca.crt: {{ $authority.Cert | quote }}
  looked-up: {{ dig "data" "looked-up" (randAlpha 9 | b64enc) (lookup "v1" "Secret" .Release.Namespace "made-up") | b64dec | quote }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: stamped
  annotations: {time: {{ now | unixEpoch | quote }}}
"#;

#[test]
fn what_a_chart_makes_up_stays_until_it_is_rotated() {
    let (space, terraform) = setup();
    write_chart(&terraform, MADE_UP);
    let values = || space.get(&space.target("v1/Secret/made-up")).unwrap().secret_texts();
    let mut told = terraform.config(&chart("host: a", "", "")).converge();
    let mut first = values();
    told += &terraform.config(&chart("host: b", "", "")).converge();
    assert_says(&told, &["Values that the chart makes up stay as they are", "annotations.time: (made at apply)"]);
    first.insert("url".to_owned(), format!("db://me:{}@b", first["password"]));
    assert!(values()["joined"].starts_with('b'));
    first.insert("joined".to_owned(), values()["joined"].clone());
    assert_eq!(values(), first);

    told += &terraform.config(&chart("host: b", "rotation = 1", "")).converge();
    let same = ["password", "ca.crt", "looked-up"].map(|key| values()[key] == first[key]);
    assert_eq!(same, [false, false, true]);
    told += &terraform.state();
    assert!(!told.contains(&first["password"]) && !told.contains(&values()["password"]));
}

#[test]
fn write_only_values_reach_the_cluster_and_no_plan_state_or_error() {
    let (space, terraform) = setup();
    write_chart(
        &terraform,
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {k: 'a {{ .Values.word }}'}}",
    );
    let config = |version: u8| chart("{}", &format!("values_wo = [file(\"word\")]\nvalues_wo_version = {version}"), "");
    let (mut told, a) = (String::new(), space.target("v1/ConfigMap/a"));
    for (word, version, stored) in
        [("hunter2", 1, "a hunter2"), ("swordfish", 1, "a hunter2"), ("swordfish", 2, "a swordfish")]
    {
        terraform.sandbox.write("word", format!("word: {word}"));
        told += &(terraform.config(&config(version)).apply() + &terraform.state());
        assert_eq!(space.field(&a, "data.k"), json!(stored));
    }
    space.edit("kubectl-edit", &a, "data: {k: edited}");
    told += &terraform.plan();
    write_chart(&terraform, "{{ fail .Values.word }}");
    told += &terraform.plan_fails();
    assert_says(&told, &["Cannot render the chart", "chart/templates/all.yaml"]);
    assert!(!told.contains("hunter2") && !told.contains("swordfish"), "{told}");
}

#[test]
fn what_a_chart_copies_from_a_secret_is_hidden() {
    let (space, terraform) = setup();
    write_chart(
        &terraform,
        r#"{{ $a := (lookup "v1" "Secret" .Release.Namespace "theirs").data.a }}
{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {plain: "x {{ b64dec $a }}", coded: "{{ $a }}"}}"#,
    );
    let mut told = String::new();
    for word in ["hunter2", "swordfish"] {
        space.apply("test", &secret("theirs").replace("hush", word));
        told += &(terraform.config(&chart(&format!("run: {}", word.len()), "", "")).apply() + &terraform.state());
    }
    assert_eq!(space.field(&space.target("v1/ConfigMap/a"), "data.plain"), json!("x swordfish"));
    assert_says(&told, &["data.plain: (hidden) -> (hidden)"]);
    assert!(!["hunter2", "swordfish", "aHVudGVyMg", "c3dvcmRmaXNo"].iter().any(|it| told.contains(it)), "{told}");
}

#[rstest]
fn a_private_chart_is_pulled_with_a_login_that_stays_out_of_the_state(#[values("https", "oci")] scheme: &str) {
    let (space, terraform) = setup();
    let registry = block_on(Registry::start(Ipv4Addr::LOCALHOST.into(), &Login::new("me", "hunter2"))).unwrap();
    let publish = |version| {
        let template = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {v: 'v{{ .Chart.Version }}'}}";
        let files = [("templates/a.yaml".parse().unwrap(), template.as_bytes().to_vec())];
        registry.shelf().push_chart(Some("till"), Some(version), files.into()).unwrap();
    };
    let url = format!("{scheme}://{}/charts", registry.address(Door::Private));
    let config = |version| {
        bundle_with(&format!("helm {{\n chart = \"till\"\n repository = {url:?}\n version = {version:?}\n}}"))
    };
    publish("1.0.0");
    assert_says(&terraform.config(&config("1.x")).plan_fails(), &["Cannot get the chart", "certificate"]);
    let login = format!("username = \"me\"\n password = \"hunter2\"\n ca_certificate = {:?}", registry.authority());
    terraform.connect(&format!("{}\nregistry {{\n url = {url:?}\n {login}\n}}", config_path(&space))).converge();
    publish("1.1.0");
    assert_says(&terraform.apply(), &["v1.0.0 -> v1.1.0"]);
    terraform.config(&config("1.1.0")).apply();
    assert!(!terraform.state().contains("hunter2"));

    drop(registry);
    space.delete(&space.target("v1/ConfigMap/a"));
    terraform.converge();
    assert_eq!(space.field(&space.target("v1/ConfigMap/a"), "data.v"), json!("v1.1.0"));
}

#[test]
fn a_chart_sees_a_crd_that_the_same_apply_makes_first() {
    let (space, terraform) = setup();
    let gadget = "{{ if .Capabilities.APIVersions.Has \"$NS.acme.com/v1\" }}{apiVersion: $NS.acme.com/v1, kind: Gadget, metadata: {name: a}}{{ end }}";
    write_chart(&terraform, &space.expand(gadget));
    let config = manifest("crd", GADGETS, "") + &chart("{}", "", "depends_on = [kubesync_manifest.crd]");
    assert_says(&terraform.config(&config).converge(), &[&space.expand("\"Gadget $NS/a\"")]);
    assert!(space.has("$NS.acme.com/v1/Gadget/a"));
}

#[test]
fn a_chart_is_rendered_at_apply_for_a_cluster_that_the_plan_does_not_know() {
    let (space, terraform) = setup();
    copy_chart("shop", &space, &terraform);
    let late =
        format!("resource \"terraform_data\" \"path\" {{ {} }}", config_path(&space).replace("config_path", "input"));
    terraform.connect("config_path = terraform_data.path.output").config(&(chart("{}", "", "") + &late));
    assert_says(&terraform.converge(), &["objects = (known after apply)"]);
    assert_eq!(objects(&space).len(), 5);
}

#[test]
fn an_edit_of_a_hidden_file_that_the_chart_reads_is_a_change() {
    let (space, terraform) = setup();
    write_chart(
        &terraform,
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {b: {{ .Files.Get \".env\" }} }}",
    );
    for value in ["one", "two"] {
        terraform.sandbox.write("chart/.env", value);
        terraform.config(&chart("{}", "", "")).converge();
        assert_eq!(space.field(&space.target("v1/ConfigMap/a"), "data.b"), value);
    }
}
