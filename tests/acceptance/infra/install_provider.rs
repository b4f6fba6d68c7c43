use assert_cmd::prelude::*;
use kubesync_infra::tools::{Tool, Tools};
use kubesync_tests::{Sandbox, assert_says};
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

#[rstest]
#[tokio::test]
async fn a_copy_of_a_planned_folder_applies_where_nothing_is_installed(
    #[values(Tool::Terraform, Tool::Tofu)] cli: Tool,
) {
    let cli = Tools::from_env().unwrap().require(cli).await.unwrap();
    let (planning, applying) = (Sandbox::default(), Sandbox::default());
    let repository = r#"resource "kubesync_git_repository" "a" { files = { a = "b" } }"#;
    planning.write("job/main.tf", format!("{MODULE}{repository}"));
    planning.kubesync(["install-provider"]).assert().success();
    for args in [&["init"][..], &["plan", "-out=plan"], &["init"]] {
        planning.command(&cli).arg("-chdir=job").args(args).assert().success();
    }
    planning.command("cp").args(["-RL", "job"]).arg(applying.path("job")).assert().success();
    drop(planning);
    applying.command(&cli).args(["-chdir=job", "apply", "plan"]).assert().success();
    assert_eq!(applying.entries().len(), 1);
}

#[test]
fn the_programs_of_the_registrys_archive_install_themselves_and_tell_their_version() {
    let (sandbox, version) = (Sandbox::default(), env!("CARGO_PKG_VERSION"));
    sandbox.write(&format!("zip/terraform-provider-kubesync_v{version}"), "");
    let copy = r#"cp "$0" zip/ && chmod +x zip/*"#;
    sandbox.command("sh").args(["-c", copy]).arg(kubesync_tests::kubesync_program()).assert().success();
    let run =
        |args: &[&str]| super::printed(&sandbox.command(sandbox.path("zip/kubesync")).args(args).assert().success());
    assert_says(&run(&["install-provider"]), &["installed", version]);
    assert_eq!(run(&["--version"]), format!("kubesync {version}\n"));
    assert_says(&run(&["completions", "zsh"]), &["#compdef kubesync", "--config-sync-manifest"]);
}
