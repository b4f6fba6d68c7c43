use std::collections::BTreeSet;

use assert_cmd::prelude::*;
use kubesync_infra::crds;
use kubesync_objects::{ObjectRef, Selector};

use super::*;

fn run_on(sandbox: &Sandbox, kubeconfig: &Path, args: &str) -> Command {
    let mut run = kubesync(sandbox, &format!("run e2e --cluster existing {args} --kubeconfig"));
    run.arg(kubeconfig);
    run
}

/// Every object of the kinds that a run makes, with its uid.
async fn census(cluster: &Cluster) -> BTreeSet<String> {
    const RBAC: &str = "rbac.authorization.k8s.io/v1";
    let mut objects = BTreeSet::new();
    for (api_version, kind) in [
        ("v1", "Namespace"),
        ("v1", "ConfigMap"),
        (RBAC, "ClusterRole"),
        (RBAC, "ClusterRoleBinding"),
        ("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
    ] {
        let listed = cluster.list(&cluster.kind(api_version, kind).await.unwrap(), &Selector::default()).await.unwrap();
        // The control plane makes these, in its own time.
        let made = listed.iter().filter(|it| it.name() != "kube-root-ca.crt" && it.namespace() != Some("kube-system"));
        objects.extend(made.map(|object| format!("{} {}", object.id(), object.uid())));
    }
    objects
}

#[tokio::test]
async fn a_run_leaves_an_existing_cluster_as_it_found_it_and_reports_a_pass_on_retry_as_a_flake() {
    let late = "\n  - { expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: late, namespace: default } }, timeout: 2s }";
    let sandbox = with_scenarios(&[("a", &[SYNC]), ("late", &[late])]);
    let (local, cluster) = local_cluster::start(&sandbox).await;
    apply(&cluster, "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}").await;
    apply(&cluster, "{apiVersion: v1, kind: ConfigMap, metadata: {name: theirs, namespace: shop}}").await;
    let mut expected = census(&cluster).await;

    let mut run = run_on(&sandbox, &local.kubeconfig_path(), "--engine builtin --retries 20");
    let run = Background::start(&mut run).until("failed", "late");
    let theirs = apply(&cluster, "{apiVersion: v1, kind: ConfigMap, metadata: {name: late}}").await;
    // The run stays with the context that it began in.
    let mut switched: serde_json::Value = serde_json::from_str(&local.kubeconfig().unwrap()).unwrap();
    switched["current-context"] = "elsewhere".into();
    files::write_private(&local.kubeconfig_path(), switched.to_string()).unwrap();
    expected.insert(format!("{} {}", theirs.id(), theirs.uid()));

    assert_eq!(run.until("flaky", "late").exit_code(), Some(0));
    let mut cases = junit(&sandbox, "artifacts/junit_existing-builtin.xml");
    cases.dedup();
    assert_eq!(cases, ["set-up passed", "a passed", "late failed", "late passed", "teardown passed"]);
    assert_eq!(census(&cluster).await, expected);
}

#[tokio::test]
async fn the_engine_gets_the_shipped_crds_whatever_the_environment_says() {
    let sandbox = Sandbox::default();
    kubesync(&sandbox, "up").env("KUBESYNC_TEST_CRDS", sandbox.path("missing")).assert().success();
    let cluster = connect(&sandbox.entries()[0].folder.join("kubeconfig")).await;
    for shipped in crds::config_sync().unwrap() {
        let live = cluster.get(&shipped.reference()).await.unwrap().unwrap();
        // The server respells a schema's numbers.
        let wanted = cluster.apply(&shipped, Apply::by("test").forced().dry()).await.unwrap();
        assert_eq!(live.json()["spec"], wanted.json()["spec"]);
    }
}

/// The whole suite runs on the shipped CRDs. These scenarios have the engine write each part of a status.
#[tokio::test]
#[cfg_attr(not(has = "crds"), ignore = "needs the upstream CRDs in KUBESYNC_TEST_CRDS")]
async fn the_upstream_crds_accept_what_the_engine_writes() {
    let upstream = kubesync_tests::crds::upstream().unwrap();
    let sandbox = Sandbox::default();
    let (local, cluster) = local_cluster::start(&sandbox).await;
    kubesync_tests::crds::install(&cluster, &upstream).await;
    let scenarios = [
        "apply/status-names-the-commit",
        "errors/bad-yaml-blocks-the-commit",
        "errors/invalid-spec-stalls",
        "errors/refused-object-holds-back-no-others",
        "prune/inventory-survives-a-restart",
        "syncs/foreground-deletion-takes-the-objects-along",
        "syncs/repo-sync-is-bound-by-rbac",
    ];
    for name in scenarios {
        let text = files::read(&kubesync_tests::in_repository(&format!("harness/scenarios/{name}.yaml"))).unwrap();
        sandbox.write(&format!("e2e/{name}.yaml"), text);
    }
    let run = run_on(&sandbox, &local.kubeconfig_path(), "--engine builtin").assert().success();
    assert_says(&printed(&run), &[&format!("Passed: {} passed", scenarios.len())]);
}

#[tokio::test]
async fn a_run_takes_over_neither_a_real_config_sync_nor_its_root_sync() {
    let sandbox = with_scenarios(&[("a", &[SYNC])]);
    let (local, cluster) = local_cluster::start(&sandbox).await;
    let refusal = |engine| printed(&run_on(&sandbox, &local.kubeconfig_path(), engine).assert().code(3));
    assert_says(&refusal("--engine installed"), &["Config Sync is not installed"]);

    for crd in crds::config_sync().unwrap() {
        cluster.apply(&crd, Apply::by("test")).await.unwrap();
    }
    apply(&cluster, "{apiVersion: v1, kind: Namespace, metadata: {name: config-management-system}}").await;
    cluster.await_kind(kubesync_api::sync::API_VERSION, "RootSync").await.unwrap();
    let before = census(&cluster).await;
    assert_says(&refusal("--engine builtin"), &["which kubesync did not install"]);

    let root_sync = "{apiVersion: configsync.gke.io/v1beta1, kind: RootSync, metadata: {name: root-sync, namespace: config-management-system}}";
    let root_sync = apply(&cluster, root_sync).await;
    assert_says(&refusal("--engine installed"), &["already has a RootSync called root-sync"]);
    assert_eq!(cluster.get(&root_sync.reference()).await.unwrap(), Some(root_sync));
    assert_eq!(census(&cluster).await, before);
}

#[tokio::test]
async fn an_installed_engine_syncs_over_http_and_a_finalizer_that_blocks_the_clean_up_is_named_and_respected() {
    let held = "\n  - apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: held, namespace: default, finalizers: [example.com/hold] } }";
    let sandbox = with_scenarios(&[("a", &[SYNC]), ("b", &[held, "\ntimeout: 10s"]), ("c", &[SYNC])]);
    kubesync(&sandbox, "up").assert().success();
    let kubeconfig = sandbox.entries()[0].folder.join("kubeconfig");

    let run = run_on(&sandbox, &kubeconfig, "--engine installed --git-address 127.0.0.1").assert().code(3);
    assert_says(&printed(&run), &["example.com/hold"]);
    assert_eq!(
        junit(&sandbox, "artifacts/junit_existing-installed.xml"),
        ["set-up passed", "a passed", "b failed", "teardown passed", "c skipped", "completion failed"]
    );
    let held = connect(&kubeconfig).await.get(&ObjectRef::new("v1", "ConfigMap", None, "held")).await.unwrap();
    assert_eq!(held.unwrap().finalizers().collect::<Vec<_>>(), ["example.com/hold"]);
}
