//! An engine that runs as pods. Config Sync's images cannot be assumed, so the built-in engine plays its part.

use assert_cmd::prelude::*;
use kubesync_api::keys::BUILTIN_ENGINE_LABEL;
use kubesync_infra::crds;
use kubesync_infra::tools::{Tool, Tools};
use kubesync_objects::ObjectRef;

use super::{kind::Image, *};

/// Copies its arguments and git, with the libraries that they need, into `root`.
const PACK: &str = r#"
set -eu
mkdir -p root/bin root/tmp
chmod 1777 root/tmp
cp "$@" "$(command -v git)" "$(git --exec-path)/git-remote-http" root/bin
ldd root/bin/* | grep -o '/[^ ]* (' | tr -d '(' | sort -u | xargs cp --parents -t root
"#;

/// The engine, in the place where a release has its collector.
const RELEASE: &str = include_str!("../../data/engine-as-pods.yaml");

const STEPS: &str = "
  - metric: { name: config_sync_declared_resources, equals: declared }
  - metric: { name: config_sync_apply_operations_total, increased_by: 1 }
  - logs: { component: otel-collector, contains: 'syncing commit ${repo.root.commit}', lacks: rpc error }";

/// In the order in which they are played.
const RACES: [&str; 4] = [
    "cr-is-deleted-in-mid-apply",
    "crd-is-deleted-under-a-cr-delete",
    "crd-is-deleted-under-a-cr-write",
    "engine-is-killed-before-its-inventory-write",
];

#[tokio::test]
async fn pods_reach_git_are_gated_their_metrics_and_logs_are_read_and_sweep_deletes_the_cluster_of_a_killed_run() {
    let Some(_turn) = kind::turn().await else { return };
    let sandbox = with_scenarios(&[("a", &[SYNC, STEPS]), ("hangs", &[HANG])]);
    for race in RACES {
        let file = kubesync_tests::in_repository(&format!("harness/scenarios/races/{race}.yaml"));
        sandbox.write(&format!("e2e/{race}.yaml"), std::fs::read(file).unwrap());
    }
    let terraform = Tools::from_env().unwrap().require(Tool::Terraform).await.unwrap();
    let programs = [kubesync_tests::kubesync_program(), kubesync_tests::provider_program(), terraform];
    sandbox.command("sh").args(["-c", PACK, "pack"]).args(programs).assert().success();
    let image = Image::import(&sandbox, "root");
    let mut manifest = vec![RELEASE.replace("IMAGE", &image.0)];
    for mut crd in crds::config_sync().unwrap() {
        crd.set_label(BUILTIN_ENGINE_LABEL, "true");
        manifest.push(crd.json().to_string());
    }
    sandbox.write("release.yaml", manifest.join("\n---\n"));

    let options = "--cluster kind --engine config-sync --config-sync-manifest release.yaml --kind-load";
    let run = Background::start(&mut kubesync(&sandbox, &format!("run e2e --fail-fast {options} {}", image.0)));
    let run = RACES.into_iter().fold(run.until("passed", "a"), |run, race| run.until("passed", race));
    let entry = sandbox.entries().remove(0);
    // It has a place here because a kind cluster of its own would take another minute.
    the_provider_in_a_pod_acts_as_its_service_account(&connect(&entry.folder.join("kubeconfig")).await, &image).await;

    drop(run);
    assert_eq!(kind::nodes(&entry).len(), 1);
    kubesync(&sandbox, "sweep").assert().success();
    assert_eq!((kind::nodes(&entry).len(), sandbox.entries().len()), (0, 0));
}

async fn the_provider_in_a_pod_acts_as_its_service_account(cluster: &Cluster, image: &Image) {
    for object in yaml::objects(&include_str!("../../data/terraform-in-a-pod.yaml").replace("IMAGE", &image.0)).unwrap()
    {
        cluster.apply(&object.content, Apply::by("test")).await.unwrap();
    }
    let named = |kind, name| ObjectRef::new("v1", kind, Some("infra"), name);
    let has_ended = |pod: Option<&Object>| {
        let phase = pod.and_then(|pod| pod.json()["status"]["phase"].as_str()).unwrap_or_default();
        if matches!(phase, "Succeeded" | "Failed") { Ok(()) } else { Err(phase.to_owned()) }
    };
    cluster.wait(&named("Pod", "terraform"), has_ended).await.unwrap();
    let log = cluster.call(http::Method::GET, "/api/v1/namespaces/infra/pods/terraform/log", None).await.unwrap();
    let log = String::from_utf8_lossy(&log).split_whitespace().collect::<Vec<_>>().join(" ");
    assert_says(&log, &["allowed: Creation complete", r#"User "system:serviceaccount:infra:terraform" cannot"#]);
    assert!(cluster.get(&named("ConfigMap", "allowed")).await.unwrap().is_some());
}
