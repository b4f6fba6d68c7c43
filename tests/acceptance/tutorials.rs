//! Each tutorial is played as it is written.
//!
//! A fenced block after a sentence that ends with a path in backticks and a colon is that file. In a `console` block,
//! a line that starts with `$ ` is a command, which must succeed unless it ends with `# exits with 1`. It must print
//! the lines beneath it in that order, and `…` stands for any text. An `sh` block prepares `PATH`, as [`shell`] does.

use std::process::Command;

use kubesync_infra::tools::{Tool, Tools};
use kubesync_tests::{Sandbox, Terraform, block_on, in_repository, kubesync_program};
use rstest::rstest;

/// A shell in the sandbox, with what the tutorials have their reader install.
fn shell(sandbox: &Sandbox, script: &str) -> Command {
    let installed = |tool| block_on(Tools::from_env().unwrap().require(tool)).unwrap().with_file_name("");
    let ours = ["", "examples"].map(|folder| kubesync_program().with_file_name(folder));
    let path = std::env::var_os("PATH").unwrap();
    let theirs = [Tool::Terraform, Tool::Kubectl].map(installed);
    let folders = ours.into_iter().chain(theirs).chain(std::env::split_paths(&path));
    let mut command = sandbox.command("sh");
    command.args(["-c", script]).current_dir(sandbox.path("work"));
    command.env("PATH", std::env::join_paths(folders).unwrap()).env("TF_CLI_ARGS", "-no-color");
    command
}

/// Runs the command on a transcript's first line, and looks for the other lines in its output.
fn replay(sandbox: &Sandbox, transcript: &str) {
    let (script, shown) = transcript.split_once('\n').unwrap_or((transcript, ""));
    let code = i32::from(script.ends_with("# exits with 1"));
    let output = Terraform::finished(&shell(sandbox, &format!("exec 2>&1; {script}")).output().unwrap(), code);
    let mut rest = output.as_str();
    for piece in shown.split(['\n', '…']) {
        let piece = piece.split_whitespace().collect::<Vec<_>>().join(" ");
        let Some((_, after)) = rest.split_once(piece.as_str()) else {
            panic!("`{script}` did not print {piece:?} in its place: {output}")
        };
        rest = after;
    }
}

#[rstest]
fn a_tutorial_does_what_it_says(#[values("bootstrap-a-cluster", "check-pull-requests", "force-a-race")] name: &str) {
    let sandbox = Sandbox::default();
    std::fs::create_dir(sandbox.path("work")).unwrap();
    replay(&sandbox, "kubesync install-provider");

    let page = std::fs::read_to_string(in_repository(&format!("docs/tutorials/{name}.md"))).unwrap();
    let blocks = page.split("```").skip(1).step_by(2);
    for (prose, block) in page.split("```").step_by(2).zip(blocks) {
        let (language, text) = block.split_once('\n').unwrap();
        if language == "console" {
            for transcript in text.strip_prefix("$ ").unwrap().split("\n$ ") {
                replay(&sandbox, transcript);
            }
        } else if language != "sh" {
            let path = prose.trim_end().strip_suffix("`:").and_then(|sentence| sentence.rsplit('`').next());
            let Some(path) = path else { panic!("no file is named for: {text}") };
            sandbox.write(&format!("work/{path}"), text);
        }
    }
    assert!(sandbox.entries().is_empty(), "the tutorial leaves something running");
}
