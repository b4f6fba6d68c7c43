//! The one Kustomize runner.

use std::{os::unix::fs::symlink, sync::Arc};

use kubesync_infra::{files, tools::Tools};
use kubesync_source::{
    Snapshot,
    kustomize::{Error, Kustomize},
};
use kubesync_tests::Sandbox;
use rstest::rstest;

const MAP: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: prices}}";
const PLUGIN: &str = "apiVersion: a.io/v1\nkind: Script\nmetadata:\n  name: a\n  annotations:
    config.kubernetes.io/function: 'exec: {path: ./plugin}'";

/// A repository in `repo`, beside files that it must not reach.
fn repository(kustomization: &str) -> Sandbox {
    let sandbox = Sandbox::default();
    sandbox.write("repo/prod/kustomization.yaml", kustomization);
    sandbox.write("repo/map.yaml", MAP);
    sandbox.write("outside/kustomization.yaml", "resources: [map.yaml]");
    sandbox.write("outside/map.yaml", MAP);
    sandbox
}

/// The text of each rendered file, after its path.
async fn build(sandbox: &Sandbox, dir: &str, allows_plugins: bool) -> Result<Option<String>, Error> {
    let source = Snapshot { folder: sandbox.path("repo").canonicalize().unwrap(), revision: "1".into() };
    let before = source.files().unwrap();
    let kustomize = Kustomize::new(Arc::new(Tools::from_env().unwrap()), allows_plugins);
    let built = kustomize.build(&source, dir.as_ref(), &sandbox.path("output")).await;
    assert_eq!(source.files().unwrap(), before);
    let show = |rendered: Snapshot| {
        assert_eq!(rendered.revision, "1");
        let texts = rendered.files().unwrap().into_iter();
        let texts = texts.map(|it| format!("# {}\n{}", it.display(), files::read(&rendered.folder.join(&it)).unwrap()));
        texts.collect::<Vec<_>>().concat()
    };
    Ok(built?.map(show))
}

#[rstest]
#[case("resources: [../map.yaml]")]
#[case("\u{feff}# saved on Windows\r\nresources:\r\n- ../map.yaml\r\n")]
#[tokio::test]
async fn a_file_above_the_kustomization_is_read_and_each_object_gets_a_file(#[case] kustomization: &str) {
    let rendered = build(&repository(kustomization), "prod", false).await.unwrap().unwrap();
    assert!(rendered.starts_with("# prod/v1_configmap_prices.yaml\n"), "{rendered}");
}

#[tokio::test]
async fn a_kustomization_only_in_a_subfolder_is_an_error_and_one_elsewhere_is_none() {
    let sandbox = repository("resources: [../map.yaml]");
    sandbox.write("repo/plain/map.yaml", MAP);
    assert_eq!(build(&sandbox, "plain", false).await.unwrap(), None);
    let error = build(&sandbox, ".", false).await.unwrap_err();
    assert!(matches!(&error, Error::OnlyInSubfolder(file) if file == "prod/kustomization.yaml"), "{error}");
}

#[tokio::test]
async fn a_local_chart_is_inflated() {
    let sandbox = repository("helmCharts: [{name: till, releaseName: east, valuesInline: {path: /etc}}]");
    sandbox.write("repo/prod/charts/till/Chart.yaml", "{apiVersion: v2, name: till, version: 1.0.0}");
    sandbox.write("repo/prod/charts/till/values.yaml", "path: none");
    let template =
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\ndata:\n  a: {{ .Values.path }}";
    sandbox.write("repo/prod/charts/till/templates/map.yaml", template);
    let rendered = build(&sandbox, "prod", false).await.unwrap().unwrap();
    assert!(rendered.contains("name: east") && rendered.contains("a: /etc"), "{rendered}");
}

#[rstest]
#[case::linked_base("resources: [link]")]
#[case::linked_file("Resources: [link/map.yaml]")]
#[case::above_the_top("resources: [../../outside]")]
#[case::missing_from_here("configMapGenerator: [{name: a, files: [../../nowhere]}]")]
#[case::through_a_base("resources: [../base]")]
#[case::generated("configMapGenerator: [{name: a, files: ['key=OUTSIDE/map.yaml']}]")]
#[case::patch("patches: [{path: link/map.yaml}]")]
#[case::inline_generator("generators: ['{apiVersion: builtin, kind: ConfigMapGenerator, files: [link/map.yaml]}']")]
#[case::chart_home("helmGlobals: {chartHome: OUTSIDE/new}\nhelmCharts: [{name: a}]")]
#[case::link_in_a_chart("helmGlobals: {chartHome: ..}\nhelmCharts: [{name: prod}]")]
#[tokio::test]
async fn nothing_outside_the_repository_is_used(#[case] kustomization: &str) {
    let sandbox = repository("");
    let outside = sandbox.path("outside");
    sandbox.write("repo/prod/kustomization.yaml", kustomization.replace("OUTSIDE", outside.to_str().unwrap()));
    sandbox.write("repo/base/kustomization.yaml", "components: [../prod/link]");
    symlink(outside, sandbox.path("repo/prod/link")).unwrap();
    let error = build(&sandbox, "prod", false).await.unwrap_err();
    assert!(matches!(error, Error::LeadsOut { .. }), "{error}");
}

#[tokio::test]
async fn a_plugin_runs_only_when_it_is_allowed_and_sees_none_of_our_variables() {
    let sandbox = repository("generators: [plugin.yaml]");
    sandbox.write("repo/prod/plugin.yaml", PLUGIN);
    let script = format!("#!/bin/sh\nenv >'{}'\necho '{MAP}'\n", sandbox.path("ran").display());
    files::write_program(&sandbox.path("repo/prod/plugin"), script.as_bytes()).unwrap();
    let error = build(&sandbox, "prod", false).await.unwrap_err();
    assert!(matches!(error, Error::NeedsPlugins(_)) && !sandbox.path("ran").exists(), "{error}");

    assert!(build(&sandbox, "prod", true).await.unwrap().unwrap().contains("prices"));
    assert!(std::env::var("CARGO_PKG_NAME").is_ok() && !sandbox.read("ran").contains("CARGO_PKG_NAME"));
}

#[rstest]
#[case::option("helmCharts: [{name: a, releaseName: --post-renderer=./run}]")]
#[case::home("helmGlobals: {configHome: .}\nhelmCharts: [{name: a}]")]
#[case::patched("generators: [../settings]")]
#[tokio::test]
async fn helm_is_not_made_to_run_the_repositorys_code(#[case] kustomization: &str) {
    let sandbox = repository(kustomization);
    sandbox.write("repo/settings/kustomization.yaml", "patches: [{patch: '[]', target: {name: a}}]");
    let error = build(&sandbox, "prod", false).await.unwrap_err();
    assert!(matches!(error, Error::NeedsPlugins(_)), "{error}");
}

#[tokio::test]
async fn an_objects_name_does_not_lead_its_file_out_of_the_output() {
    let sandbox = repository("resources: [../map.yaml]");
    sandbox.write("repo/map.yaml", MAP.replace("prices", "a/../../../outside/map"));
    let error = build(&sandbox, "prod", false).await.unwrap_err();
    assert!(error.to_string().contains("outside the output"), "{error}");
    assert_eq!(sandbox.read("outside/map.yaml"), MAP);
}

#[tokio::test]
async fn a_kustomization_with_no_objects_gives_no_files() {
    assert_eq!(build(&repository("resources: []"), "prod", false).await.unwrap().unwrap(), "");
}

#[rstest]
#[case::no_key("secretGenerator: [{name: a, literals: [pin=zq, hunter2]}]")]
#[case::short("secretGenerator: [{name: a, literals: [zq]}]")]
#[case::empty_key("secretGenerator: [{name: a, literals: ['=hunter2']}]")]
#[case::twice("secretGenerator: [{name: a, literals: [a=hunter2, a=zq]}]")]
#[case::not_a_list("secretGenerator: [{name: a, literals: a=hunter2}]")]
#[case::not_yaml("secretGenerator: [{name: a, literals: [a=hunter2}]")]
#[case::in_a_base("resources: [../base]")]
#[tokio::test]
async fn a_bad_secret_generator_is_reported_without_its_values(#[case] kustomization: &str) {
    let sandbox = repository(kustomization);
    sandbox.write("repo/base/kustomization.yaml", "secretGenerator: [{name: a, literals: [hunter2]}]");
    let error = build(&sandbox, "prod", false).await.unwrap_err();
    assert_eq!(error.file(), Some("prod/kustomization.yaml".as_ref()));
    assert!(["hunter2", "zq"].iter().all(|value| !error.to_string().contains(value)), "{error}");
}
