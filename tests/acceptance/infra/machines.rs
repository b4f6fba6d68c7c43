//! Other versions of Kubernetes, and a machine without a controller manager.

use assert_cmd::prelude::*;
use kubesync_infra::cluster::server_version;
use kubesync_infra::tools::{Tool, Tools};
use kubesync_tests::{Terraform, block_on};
use rstest::rstest;

use super::*;

#[test]
fn a_run_and_a_terraform_cluster_have_the_oldest_version_when_asked() {
    let sandbox = with_scenarios(&[("a", &[SYNC])]);
    kubesync(&sandbox, "run e2e --kubernetes 1.29 --artifacts artifacts").assert().success();
    assert_says(&sandbox.read("artifacts/metadata.json"), &["v1.29."]);

    let terraform = Terraform::unconnected(Tool::Terraform);
    let config =
        |version| format!("resource \"kubesync_cluster\" \"a\" {{\n name = \"a\"\n kubernetes = {version}\n}}");
    assert_says(&terraform.config(&config("1.30")).plan_fails(), &["if you mean 1.30, put it in quotes"]);
    terraform.config(&config("\"1.29\"")).converge();
    let kubeconfig = terraform.sandbox.entries().remove(0).folder.join("kubeconfig");
    assert_says(&block_on(async { server_version(&connect(&kubeconfig).await).await }).unwrap(), &["v1.29."]);
    assert_says(&terraform.config(&config("\"1.30\"")).plan(), &["must be replaced"]);
}

#[rstest]
#[case("up --kubernetes 1.28", "the oldest version of Kubernetes that kubesync starts is 1.29")]
#[case(
    "run --kubernetes 1.30 --cluster existing --engine builtin --kubeconfig k",
    "an existing cluster has its version"
)]
fn a_version_that_cannot_be_had_is_bad_usage(#[case] args: &str, #[case] cause: &str) {
    assert_says(&printed(&kubesync(&Sandbox::default(), args).assert().code(2)), &[cause]);
}

#[test]
fn a_cluster_that_comes_up_with_another_version_is_not_used() {
    let sandbox = Sandbox::default();
    for tool in [Tool::KubeApiserver, Tool::KubeControllerManager] {
        let real = block_on(Tools::from_env().unwrap().require(tool)).unwrap();
        let script = format!("#!/bin/sh\n[ $1 = --version ] || exec '{}' \"$@\"\necho v1.99.0", real.display());
        files::write_program(&sandbox.path(format!("tools/{tool}")), script.as_bytes()).unwrap();
    }
    let up = kubesync(&sandbox, "up --kubernetes 1.99.0").env("KUBESYNC_TOOLS", "tools").assert().code(3);
    assert_says(&printed(&up), &["Kubernetes 1.99.0 was asked for, but the cluster has v1."]);
    assert_eq!(sandbox.entries().len(), 0);
}

#[test]
fn without_a_controller_manager_a_run_says_so_and_skips_only_what_needs_one() {
    // This one binds a RepoSync to `edit`, which a controller would have filled.
    let sandbox = Sandbox::default();
    sandbox.write("e2e/a.yaml", include_str!("../../../harness/scenarios/syncs/repo-sync-is-bound-by-rbac.yaml"));
    sandbox.write("e2e/b.yaml", format!("name: b\nrequires: [controllers]\nsteps:{SYNC}"));
    files::create_dir(&sandbox.path("tools")).unwrap();
    for tool in [Tool::Etcd, Tool::KubeApiserver] {
        let real = block_on(Tools::from_env().unwrap().require(tool)).unwrap();
        std::os::unix::fs::symlink(real, sandbox.path(format!("tools/{tool}"))).unwrap();
    }
    let path = std::env::var_os("PATH").unwrap();
    let path = std::env::split_paths(&path).filter(|folder| !folder.join("kube-controller-manager").exists());
    let mut run = kubesync(&sandbox, "run e2e --artifacts artifacts");
    run.env("PATH", std::env::join_paths(path).unwrap()).env_remove("KUBEBUILDER_ASSETS");
    run.envs([("KUBESYNC_PLATFORM", "darwin_amd64"), ("KUBESYNC_TOOLS", "tools"), ("KUBESYNC_CACHE", "empty")]);
    assert_says(&printed(&run.assert().success()), &["collects no garbage", "needs kube-controller-manager"]);
    let mut cases = junit(&sandbox, "artifacts/junit_local-builtin.xml");
    cases.sort();
    assert_eq!(cases, ["b skipped", "repo-sync-is-bound-by-rbac passed", "set-up passed", "teardown passed"]);
}
