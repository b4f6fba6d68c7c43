//! Tests against the real Config Sync, for those who have a build of it.

use assert_cmd::prelude::*;
use kubesync_infra::tools::{Tool, Tools};

use super::*;

/// Values that the real manager rewrites, or defaults, when it takes a sync on.
const SYNCS: &str = r#"
terraform {
  required_providers {
    kubesync = { source = "terraform.local/local/kubesync" }
  }
}

variable "timeout" { default = "90s" }

provider "kubesync" { config_path = "ledger/dev/kubeconfig" }

resource "kubesync_git_repository" "this" {
  files = {
    "platform/shop.yaml" = file("shop.yaml")
    "shop/a.yaml"        = yamlencode({ apiVersion = "v1", kind = "ConfigMap", metadata = { name = "a" }, data = { timeout = var.timeout } })
  }
}

resource "kubesync_root_sync" "this" {
  name            = "root-sync"
  source_format   = "unstructured"
  deletion_policy = "Foreground"
  wait_for_commit = kubesync_git_repository.this.commit
  git {
    repo          = kubesync_git_repository.this.url
    branch        = "main"
    dir           = "platform"
    no_ssl_verify = false
  }
  override {
    api_server_timeout = var.timeout
    resources {
      container_name = "reconciler"
      cpu_request    = "0.5"
    }
  }
}

resource "kubesync_repo_sync" "this" {
  name            = "repo-sync"
  namespace       = "shop"
  wait_for_commit = kubesync_git_repository.this.commit
  git {
    repo   = kubesync_git_repository.this.url
    branch = "main"
    dir    = "shop"
    period = "0.5s"
  }
  depends_on = [kubesync_root_sync.this]
}
"#;

/// The folder with its `manifest.yaml` and `bin/`.
pub fn release() -> PathBuf {
    std::env::var_os("KUBESYNC_TEST_CONFIG_SYNC").unwrap().into()
}

/// The options that run it on the host.
pub fn on_host() -> Vec<PathBuf> {
    let (manifest, programs) = (release().join("manifest.yaml"), release().join("bin"));
    vec!["--engine=config-sync".into(), "--config-sync-manifest".into(), manifest, "--config-sync-bin".into(), programs]
}

#[tokio::test]
#[cfg_attr(not(has = "config_sync"), ignore = "needs Config Sync in KUBESYNC_TEST_CONFIG_SYNC")]
async fn the_providers_syncs_converge_against_the_real_manager() {
    let terraform = Tools::from_env().unwrap().require(Tool::Terraform).await.unwrap();
    let sandbox = Sandbox::default();
    sandbox.write("main.tf", SYNCS);
    let shop = kubesync_tests::in_repository("terraform/examples/quickstart/repository/platform/shop.yaml");
    sandbox.write("shop.yaml", files::read(&shop).unwrap());
    kubesync(&sandbox, "up").args(on_host()).assert().success();
    kubesync(&sandbox, "install-provider").assert().success();

    for args in [
        "init",
        "apply -auto-approve",
        "plan -detailed-exitcode",
        "apply -auto-approve -var timeout=2m",
        "plan -detailed-exitcode -var timeout=2m",
        "destroy -auto-approve",
    ] {
        sandbox.command(&terraform).args(args.split(' ')).arg("-no-color").assert().success();
    }
    let cluster = connect(&sandbox.path("ledger/dev/kubeconfig")).await;
    let shop = kubesync_objects::ObjectRef::new("v1", "Namespace", None, "shop");
    assert_eq!(cluster.get(&shop).await.unwrap(), None);
}

#[test]
#[cfg_attr(not(has = "config_sync"), ignore = "needs Config Sync in KUBESYNC_TEST_CONFIG_SYNC")]
fn a_scenario_passes_on_the_real_programs_and_reads_their_metrics() {
    let metric = "\n  - metric: { name: config_sync_declared_resources, equals: declared }";
    let sandbox = with_scenarios(&[("a", &[SYNC, metric])]);
    kubesync(&sandbox, "run e2e").args(on_host()).assert().success();
    assert_eq!(
        junit(&sandbox, "artifacts/junit_local-config-sync.xml"),
        ["set-up passed", "a passed", "teardown passed"]
    );
}
