//! A cluster of the user's is left as it was found.

use kubesync_infra::{
    cluster::{Backend, TestCluster},
    crds,
    ledger::Ledger,
    tools::Tools,
};
use kubesync_objects::{Apply, Connection, Deadline, Object, ObjectRef, yaml};
use kubesync_tests::Sandbox;

use super::{assert_says, config_map, exits};

fn object(text: &str) -> Object {
    yaml::objects(text).unwrap().remove(0).content
}

#[tokio::test]
async fn only_what_a_scenario_made_is_changed_or_deleted() {
    let (owner, sandbox) = (Sandbox::default(), Sandbox::default());
    let entry = Ledger::at(&owner.path("ledger")).unwrap().claim_unique("test", "an existing cluster").unwrap();
    let kubeconfig =
        TestCluster::start(&entry, &Backend::Local, &Tools::from_env().unwrap()).await.unwrap().kubeconfig_path();
    let cluster = Connection::from_file(&kubeconfig).open().await.unwrap();
    let cluster = cluster.within(Deadline::after(std::time::Duration::from_mins(5)));
    let theirs = config_map("default", "theirs", "data: {k: precious}");
    let before = cluster.apply(&object(&theirs), Apply::by("user")).await.unwrap();
    let kubeconfig = kubeconfig.to_str().unwrap();
    let run = |path| {
        sandbox.kubesync(["run", path, "--cluster", "existing", "--engine", "builtin", "--kubeconfig", kubeconfig])
    };

    let (synced, by_hand) = (config_map("default", "synced", ""), config_map("made", "by-hand", ""));
    let unplaced = "{apiVersion: v1, kind: ConfigMap, metadata: {name: extension-apiserver-authentication}}";
    let namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: made}}";
    sandbox.write(
        "a.yaml",
        format!(
        "{{name: own, steps: [commit: {{write: {{a.yaml: {synced}}}}}, synced: {{}}, apply: [{namespace}, {by_hand}]]}}
---\n{{name: intrudes, steps: [commit: {{write: {{a.yaml: {theirs}}}}}]}}
---\n{{name: namesake, steps: [commit: {{write: {{a.yaml: {unplaced}}}}}]}}
---\n{{name: deletes, steps: [delete: {theirs}]}}"
    ),
    );
    let text = exits(1, run("a.yaml"));
    assert_says(
        &text,
        &[
            "passed      own",
            "failed      intrudes",
            "failed      deletes",
            "failed      namesake",
            "theirs was there before",
        ],
    );
    assert_eq!(cluster.get(&before.reference()).await.unwrap(), Some(before));
    for made in [object(&synced).reference(), ObjectRef::new("v1", "Namespace", None, "made")] {
        assert_eq!(cluster.get(&made).await.unwrap(), None);
    }

    let stuck = "{apiVersion: v1, kind: ConfigMap, metadata: {name: stuck, finalizers: [example.com/stuck]}}";
    sandbox.write("b.yaml", format!("{{name: stuck, timeout: 10s, steps: [apply: {stuck}]}}"));
    assert_says(&exits(3, run("b.yaml")), &["ConfigMap default/stuck", "example.com/stuck"]);
    assert!(cluster.get(&object(stuck).reference()).await.unwrap().is_some(), "a finalizer of the user's was removed");

    // The user's pods are not made anew, and their crash is a failure.
    let pod = "apiVersion: v1, kind: Pod, metadata: {name: theirs, namespace: default, labels: {app: theirs}}";
    let pod = cluster
        .apply(&object(&format!("{{{pod}, spec: {{containers: [{{name: a, image: a}}]}}}}")), Apply::by("user"))
        .await
        .unwrap();
    let end = serde_json::json!({ "terminated": { "exitCode": 2, "finishedAt": "2999-01-01T00:00:00Z" } });
    let status = serde_json::json!({ "status": { "containerStatuses": [{ "name": "a", "lastState": end }] } });
    cluster.merge(&pod.reference(), "/status", &status, Apply::by("kubelet")).await.unwrap();
    sandbox.write("pods/kubesync.yaml", "engine: none\ncontrollers: [{name: it, pods: {namespace: default}}]");
    sandbox
        .write("pods/a.yaml", "{name: restarts, steps: [restart: {}]}\n---\n{name: crashes, steps: [script: 'true']}");
    let mut with_pods = run("pods");
    with_pods.args(["--git-address", "127.0.0.1"]);
    assert_says(&exits(1, with_pods), &["skipped     restarts", "failed      crashes", "has exited with 2"]);
    assert!(cluster.get(&pod.reference()).await.unwrap().is_some_and(|live| !live.is_terminating()));

    for crd in crds::config_sync().unwrap() {
        cluster.apply(&crd, Apply::by("someone else")).await.unwrap();
    }
    let engine = sandbox.kubesync(["engine", "--kubeconfig", kubeconfig, "--work-dir", "work"]);
    assert_says(&exits(3, engine), &["serves only clusters where kubesync installed"]);
}
