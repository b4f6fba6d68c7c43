use kubesync_infra::cluster::{Backend, TestCluster};
use kubesync_infra::ledger::Ledger;
use kubesync_infra::tools::Tools;
use kubesync_objects::{ObjectRef, Precondition};

use super::*;

pub async fn start(sandbox: &Sandbox) -> (TestCluster, Cluster) {
    let entry = Ledger::at(&sandbox.path("own-ledger")).unwrap().claim_unique("test", "a test").unwrap();
    let cluster = TestCluster::start(&entry, &Backend::Local, &Tools::from_env().unwrap()).await.unwrap();
    let client = connect(&cluster.kubeconfig_path()).await;
    (cluster, client)
}

#[tokio::test]
async fn a_local_cluster_enforces_rbac_runs_its_controllers_and_survives_a_restart_of_its_api_server() {
    let sandbox = Sandbox::default();
    let (local, cluster) = start(&sandbox).await;

    let uri = "/api/v1/namespaces/default/serviceaccounts/default/token";
    let answer = cluster.call(http::Method::POST, uri, Some(&serde_json::json!({}))).await.unwrap();
    let token =
        serde_json::from_slice::<serde_json::Value>(&answer).unwrap()["status"]["token"].as_str().map(Into::into);
    let nobody = Connection { token, ..Connection::from_file(local.kubeconfig_path()) }.open().await.unwrap();
    let refusal = nobody.get(&ObjectRef::new("v1", "Namespace", None, "default")).await.unwrap_err();
    assert_eq!(refusal.code(), Some(403));

    let namespace = apply(&cluster, "{apiVersion: v1, kind: Namespace, metadata: {name: owner}}").await;
    let reference = format!("{{apiVersion: v1, kind: Namespace, name: owner, uid: {}}}", namespace.uid());
    let owned =
        format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: owned, ownerReferences: [{reference}]}}}}");
    let owned = apply(&cluster, &owned).await;
    cluster.delete(&namespace.reference(), Precondition::None).await.unwrap();
    cluster.await_gone(&namespace).await.unwrap();
    cluster.await_gone(&owned).await.unwrap();

    let lasting = apply(&cluster, "{apiVersion: v1, kind: ConfigMap, metadata: {name: lasting}}").await;
    let control_plane = local.control_plane().unwrap();
    control_plane.api_server().stop().unwrap();
    assert!(cluster.once().get(&lasting.reference()).await.is_err());
    control_plane.start_api_server().await.unwrap();
    assert_eq!(cluster.get(&lasting.reference()).await.unwrap().unwrap().uid(), lasting.uid());
}

#[test]
fn an_etcd_that_ends_after_it_has_made_its_socket_is_named_with_its_own_words() {
    // It lives until the API server has been started.
    const ETCD: &str = "#!/bin/sh
touch etcd:2379
until [ -e kube-apiserver.pid ]; do sleep 0.05; done
echo 'no space left on device' >&2";
    let sandbox = Sandbox::default();
    files::write_program(&sandbox.path("tools/etcd"), ETCD.as_bytes()).unwrap();
    let said =
        printed(&assert_cmd::Command::from(kubesync(&sandbox, "up")).env("KUBESYNC_TOOLS", "tools").assert().code(3));
    assert_says(&said, &["etcd has exited", "no space left on device"]);
    assert!(!said.contains("kube-apiserver"), "{said}");
}
