//! `kubesync doctor`.

use std::time::Duration;

use kubesync_infra::cluster::local;
use kubesync_infra::ledger::Ledger;
use kubesync_infra::plugin_folder;
use kubesync_infra::tools::{Tool, Tools};
use kubesync_source::Program;

use super::{Exit, install_provider, say};

/// A container engine that is down may hang instead of failing.
const PATIENCE: Duration = Duration::from_secs(10);

/// Check what this machine can run, and say how to mend what it cannot. Nothing is installed
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kubesync doctor")]
pub struct Args;

enum Finding {
    Fine(String),
    /// Something is not possible, or will take a download first.
    Note(String),
    /// No scenario can run.
    Problem(String),
}

impl Args {
    pub async fn run() -> anyhow::Result<Exit> {
        let tools = Tools::from_env()?;
        let git = output("git", &["--version"]).await;
        let mut findings = vec![("git", git.map_or_else(Finding::Problem, Finding::Fine))];
        for tool in Tool::ALL {
            findings.push((tool.name(), program(&tools, tool).await));
        }
        findings.extend([("docker", docker().await), ("provider", provider()), ("ledger", ledger())]);

        let sick = findings.iter().any(|(_, finding)| matches!(finding, Finding::Problem(_)));
        let row = |(subject, finding): (&str, Finding)| match finding {
            Finding::Fine(text) => ["ok".to_owned(), subject.to_owned(), text],
            Finding::Note(text) => ["note".to_owned(), subject.to_owned(), text],
            Finding::Problem(text) => ["PROBLEM".to_owned(), subject.to_owned(), text],
        };
        say(crate::table::render(&findings.into_iter().map(row).collect::<Vec<_>>()));
        Ok(if sick { Exit::Infrastructure } else { Exit::Passed })
    }
}

/// The first line that a program prints, or why it printed none.
async fn output(program: impl AsRef<std::ffi::OsStr>, args: &[&str]) -> Result<String, String> {
    let mut command = Program::inheriting(program, PATIENCE);
    // Terraform would otherwise ask its makers for news.
    command.args(args).env("CHECKPOINT_DISABLE", "1");
    match command.text().await {
        Ok(text) => Ok(text.lines().next().unwrap_or_default().to_owned()),
        Err(error) => Err(format!("{:#}", anyhow::Error::from(error)).replace('\n', " ")),
    }
}

async fn program(tools: &Tools, tool: Tool) -> Finding {
    let Some(path) = tools.find(tool) else {
        if tool == Tool::KubeControllerManager && !tools.can_get(tool) {
            return Finding::Note(local::WITHOUT_CONTROLLERS.to_owned());
        }
        return Finding::Note(format!("missing; it is installed in {} when it is needed", tools.cache().display()));
    };
    let version: &[_] = match tool {
        Tool::Kubectl => &["version", "--client"],
        Tool::Kustomize => &["version"],
        Tool::Helm => &["version", "--short"],
        _ => &["--version"],
    };
    match output(&path, version).await {
        Ok(version) => Finding::Fine(format!("{version} ({})", path.display())),
        Err(error) => Finding::Problem(error),
    }
}

async fn docker() -> Finding {
    match output("docker", &["version", "--format", "{{.Server.Version}}"]).await {
        Ok(version) => Finding::Fine(format!("engine {version}")),
        Err(error) => Finding::Note(format!("--cluster kind needs a container engine: {error}")),
    }
}

fn provider() -> Finding {
    match install_provider::default_plugins().map(|plugins| plugin_folder::launcher(&plugins)) {
        Ok(launcher) if launcher.exists() => Finding::Fine(launcher.display().to_string()),
        _ => Finding::Note("this version is not installed; run `kubesync install-provider`".to_owned()),
    }
}

fn ledger() -> Finding {
    match Ledger::from_env().and_then(|ledger| Ok((ledger.garbage()?.len(), ledger))) {
        Ok((0, ledger)) => Finding::Fine(ledger.root().display().to_string()),
        Ok((count, _)) => Finding::Note(format!("{count} left by killed or expired runs; run `kubesync sweep`")),
        Err(error) => Finding::Problem(format!("{:#}; set KUBESYNC_STATE", anyhow::Error::from(error))),
    }
}
