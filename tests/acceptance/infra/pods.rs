//! Engines and controllers that run as pods. Config Sync's images cannot be assumed, so the built-in engine plays its part.

use assert_cmd::prelude::*;
use kubesync_api::keys::BUILTIN_ENGINE_LABEL;
use kubesync_infra::crds;
use kubesync_infra::tools::{Tool, Tools};
use kubesync_objects::ObjectRef;
use kubesync_tests::{in_repository, kubesync_program, provider_program};

use super::{kind::Image, *};

/// Copies its arguments and git, with the libraries that they need, into `root`.
const PACK: &str = r#"
set -eu
mkdir -p root/bin root/tmp
chmod 1777 root/tmp
cp "$@" "$(command -v git)" "$(git --exec-path)/git-remote-http" root/bin
ldd root/bin/* 2>/dev/null | grep -o '/[^ ]* (' | tr -d '(' | sort -u | xargs cp --parents -t root
"#;

/// The engine, in the place where a release has its collector.
const RELEASE: &str = include_str!("../../data/engine-as-pods.yaml");

const STEPS: &str = "
  - metric: { name: config_sync_declared_resources, equals: declared }
  - metric: { name: config_sync_apply_operations_total, increased_by: 1 }
  - logs: { component: otel-collector, contains: 'syncing commit ${repo.root.commit}', lacks: rpc error }";

/// The example operator, as a Deployment beside the engine.
const OPERATOR_SUITE: &str = include_str!("../../data/operator-in-a-pod.yaml");

const OPERATOR_STEPS: &str = "
  - hold: { id: ticket, controller: operator, verb: write, resource: configmaps }
  - apply: &order { apiVersion: example.com/v1, kind: Order, metadata: { name: lunch, namespace: default } }
  - reached: ticket
  - expect: *order
    check: '!has(object.status)'
  - fault: { controller: operator, verb: write, resource: orders/status, status: 500, times: 1 }
  - release: ticket
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { namespace: default, labels: { order: lunch } } }
    check: size(objects) == 2
  - logs: { controller: operator, contains: reconciler for object }
  # The proxy passes on the pod's own token, so RBAC still binds it.
  - script: kubectl delete clusterrolebinding operator
  - restart: { controller: operator }
  - logs: { controller: operator, contains: event queue error }";

const SYNC_FROM_TERRAFORM: &str = r#"
terraform {
  required_providers { kubesync = { source = "terraform.local/local/kubesync" } }
}
variable "kubeconfig" {}
provider "kubesync" { config_path = var.kubeconfig }
resource "kubesync_git_repository" "it" {
  kubeconfig = file(var.kubeconfig)
  files      = { "a.yaml" = yamlencode({ apiVersion = "v1", kind = "Namespace", metadata = { name = "from-git" } }) }
}
resource "kubesync_root_sync" "it" {
  name            = "from-terraform"
  source_format   = "unstructured"
  wait_for_commit = kubesync_git_repository.it.commit
  git {
    repo   = kubesync_git_repository.it.url
    branch = "main"
    auth   = "none"
  }
}"#;

/// An image with these programs in `/bin`.
pub fn image_of(sandbox: &Sandbox, programs: &[PathBuf]) -> Image {
    sandbox.command("sh").args(["-c", PACK, "pack"]).args(programs).assert().success();
    Image::import(sandbox, "root")
}

#[tokio::test]
#[cfg_attr(not(has = "kind"), ignore = "needs Docker, and KUBESYNC_TEST_KIND")]
async fn the_engine_in_a_pod_plays_every_race_and_sweep_deletes_the_cluster_of_a_killed_run() {
    let _turn = kind::turn().await;
    let sandbox = with_scenarios(&[("a", &[SYNC, STEPS]), ("an-operator", &[OPERATOR_STEPS]), ("zz-hangs", &[HANG])]);
    let mut cases = vec!["a".to_owned(), "an-operator".to_owned()];
    for file in files::list(&in_repository("harness/scenarios/races")).unwrap() {
        let race = file.file_stem().unwrap().to_str().unwrap();
        sandbox.write(&format!("e2e/{race}.yaml"), std::fs::read(&file).unwrap());
        cases.push(race.to_owned());
    }
    let terraform = Tools::from_env().unwrap().require(Tool::Terraform).await.unwrap();
    let operator = kubesync_program().with_file_name("examples/operator");
    let image = image_of(&sandbox, &[kubesync_program(), provider_program(), operator, terraform.clone()]);
    let mut manifest = vec![RELEASE.replace("IMAGE", &image.0)];
    for mut crd in crds::config_sync().unwrap() {
        crd.set_label(BUILTIN_ENGINE_LABEL, "true");
        manifest.push(crd.json().to_string());
    }
    sandbox.write("release.yaml", manifest.join("\n---\n"));
    sandbox.write("e2e/kubesync.yaml", OPERATOR_SUITE.replace("IMAGE", &image.0));
    sandbox.write("e2e/orders.yaml", std::fs::read(in_repository("harness/examples/operator/orders.yaml")).unwrap());

    let options = "--cluster kind --engine config-sync --config-sync-manifest release.yaml --kind-load";
    let run = Background::start(&mut kubesync(&sandbox, &format!("run e2e --fail-fast {options} {}", image.0)));
    let run = cases.iter().fold(run, |run, case| run.until("passed", case));
    let entry = sandbox.entries().remove(0);
    let kubeconfig = entry.folder.join("kubeconfig");
    // These have a place here because a kind cluster of their own would take another minute.
    the_provider_in_a_pod_acts_as_its_service_account(&connect(&kubeconfig).await, &image).await;
    a_pod_reads_the_providers_repository(&terraform, &kubeconfig).await;

    drop(run);
    assert_eq!(kind::nodes(&entry).len(), 1);
    kubesync(&sandbox, "sweep").assert().success();
    assert_eq!((kind::nodes(&entry).len(), sandbox.entries().len()), (0, 0));
}

#[tokio::test]
#[cfg_attr(not(has = "kind"), ignore = "needs Docker, and KUBESYNC_TEST_KIND")]
async fn kube_controller_manager_in_a_pod_plays_the_example_suite() {
    let _turn = kind::turn().await;
    let sandbox = Sandbox::default();
    let image = image_of(&sandbox, &[Tools::from_env().unwrap().require(Tool::KubeControllerManager).await.unwrap()]);
    let suite = in_repository("harness/examples/deployments-in-a-pod");
    let mut run = kubesync(&sandbox, &format!("run --cluster kind --kind-load {0} --var image={0}", image.0));
    let run = run.arg(&suite).arg("--kind-config").arg(suite.join("testdata/kind.yaml")).assert().success();
    assert_says(&printed(&run), &["Passed: 3 passed in"]);
}

async fn a_pod_reads_the_providers_repository(terraform: &Path, kubeconfig: &Path) {
    let sandbox = Sandbox::default();
    sandbox.write("main.tf", SYNC_FROM_TERRAFORM);
    kubesync(&sandbox, "install-provider").assert().success();
    let run = |args: &str| {
        sandbox.command(terraform).env("TF_VAR_kubeconfig", kubeconfig).args(args.split(' ')).assert().success();
    };
    run("init");
    run("apply -auto-approve");
    let synced = ObjectRef::new("v1", "Namespace", None, "from-git");
    assert!(connect(kubeconfig).await.get(&synced).await.unwrap().is_some());
    run("plan -detailed-exitcode");
    let server = Daemons::of(&sandbox);
    assert_eq!(server.running(), 1);
    run("destroy -auto-approve");
    assert_eq!(server.running(), 0);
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
