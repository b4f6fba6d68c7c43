//! One provider that a person has started, for runs with `TF_REATTACH_PROVIDERS`.

use kubesync_infra::tools::Tool;
use kubesync_tests::{Space, Terraform};
use rstest::rstest;

use super::*;

/// The alias is configured last, and has no rights. A provider that served both with its settings would be refused.
const TWO_USERS: &str = r#"
provider "kubesync" {
  alias       = "stranger"
  config_path = "KUBECONFIG"
  token       = "wrong-${kubesync_manifest.first.uid}"
}
resource "kubesync_manifest" "first" {
  manifest = "{apiVersion: v1, kind: ConfigMap, metadata: {name: first, namespace: $NS}}"
}
resource "kubesync_git_repository" "between" {
  provider = kubesync.stranger
  files    = { a = "b" }
}
resource "kubesync_manifest" "last" {
  manifest   = "{apiVersion: v1, kind: ConfigMap, metadata: {name: last, namespace: $NS}}"
  depends_on = [kubesync_git_repository.between]
}"#;

struct Provider(Child);

impl Drop for Provider {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

#[rstest]
fn an_attached_provider_serves_many_runs_and_keeps_aliases_apart(#[values(Tool::Terraform, Tool::Tofu)] cli: Tool) {
    let space = Space::default();
    let terraform = Terraform::with(cli, &space);
    terraform.config(&TWO_USERS.replace("KUBECONFIG", space.world.test_cluster.kubeconfig_path().to_str().unwrap()));
    let mut start = terraform.sandbox.command(kubesync_tests::provider_program());
    let mut provider = Provider(start.arg("--debug").stdout(Stdio::piped()).spawn().unwrap());
    let line = BufReader::new(provider.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let attachment = line.strip_prefix("export TF_REATTACH_PROVIDERS=").unwrap().trim_matches('\'');
    let run = |args: &[&str]| {
        Terraform::finished(&terraform.command(args).env("TF_REATTACH_PROVIDERS", attachment).output().unwrap(), 0)
    };

    run(&["apply", "-auto-approve"]);
    assert!(space.has("v1/ConfigMap/last"));
    run(&["plan", "-detailed-exitcode"]);
    run(&["destroy", "-auto-approve"]);
    assert!(!space.has("v1/ConfigMap/first"));
    assert!(!terraform.sandbox.path("pid").exists(), "the CLI started a provider of its own");
    kill_process(Pid::from_child(&provider.0), Signal::INT).unwrap();
    assert!(provider.0.wait().unwrap().success());
}
