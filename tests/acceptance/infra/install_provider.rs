use assert_cmd::prelude::*;
use kubesync_infra::tools::{Tool, Tools};
use kubesync_tests::Sandbox;
use rstest::rstest;

const MODULE: &str = r#"
terraform {
  required_providers {
    kubesync = { source = "terraform.local/local/kubesync" }
  }
}
"#;

#[rstest]
#[tokio::test]
async fn a_folder_with_a_lock_file_runs_the_reinstalled_build_without_another_init(
    #[values(Tool::Terraform, Tool::Tofu)] cli: Tool,
) {
    let cli = Tools::from_env().unwrap().require(cli).await.unwrap();
    let sandbox = Sandbox::default();
    sandbox.write("main.tf", MODULE);
    let run = |args: &[&str]| sandbox.command(&cli).args(args).assert();

    sandbox.write("broken-build", "#!/bin/sh\nexit 1\n");
    sandbox.kubesync(["install-provider", "--from", "broken-build"]).assert().success();
    run(&["init"]).success();
    run(&["providers", "schema", "-json"]).failure();

    sandbox.kubesync(["install-provider"]).assert().success();
    let schema = super::printed(&run(&["providers", "schema", "-json"]).success());
    assert!(schema.contains("kubesync_root_sync"));
    run(&["init"]).success();
}
