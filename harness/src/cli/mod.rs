//! The command line. Each command is an `Args` struct with a `run` method.

mod doctor;
mod engine;
mod init;
mod install_provider;
mod ledger;
mod report;
mod run;
mod scenarios;
mod serve_git;
mod testbed;
mod tools;
mod up;
mod verify;

use std::io::Write as _;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::exit::{Exit, Usage, usage};
use crate::terminal::{AboveBars, PROGRESS, export_kubeconfig, say, spinner};

const EXAMPLES: &str = "\
Examples:
  kubesync run                           the built-in suite, on a local cluster
  kubesync run e2e/ --cluster kind -j 2  your scenarios, on two kind clusters
  eval \"$(kubesync up)\"                  a cluster with an engine; sets KUBECONFIG
  kubesync install-provider              then: terraform init

Exit codes:
  0 passed, 1 a scenario failed, 2 bad usage or a bad scenario file, 3 the infrastructure failed";

/// Runs sync scenarios against real Kubernetes clusters
#[derive(Parser)]
#[command(name = "kubesync", version, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Args),
    Verify(verify::Args),
    Lint(scenarios::Lint),
    List(scenarios::List),
    Schema(scenarios::Schema),
    Init(init::Args),
    Up(up::Args),
    Down(ledger::Down),
    Ls(ledger::Ls),
    Sweep(ledger::Sweep),
    Report(report::Args),
    Doctor(doctor::Args),
    InstallProvider(install_provider::Args),
    Tools(tools::Args),
    #[command(hide = true)]
    Engine(engine::Args),
    #[command(hide = true)]
    Isolated(engine::Isolated),
    #[command(hide = true)]
    ServeGit(serve_git::Args),
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  source <(kubesync completions bash)")]
    Completions {
        shell: clap_complete::Shell,
    },
}

impl Cli {
    /// Runs the command, and reports its error if it has one.
    pub async fn run(self) -> ExitCode {
        tracing_subscriber::fmt().with_writer(|| AboveBars).with_target(false).init();
        let ended = match (self.command.run().await, crate::terminal::LOST_OUTPUT.get()) {
            (Ok(Exit::Passed), Some(error)) => Err(anyhow::anyhow!("cannot write the output: {error}")),
            (ended, _) => ended,
        };
        let exit = ended.unwrap_or_else(|error| {
            writeln!(AboveBars, "error: {error:#}").ok();
            if error.is::<Usage>() { Exit::Usage } else { Exit::Infrastructure }
        });
        ExitCode::from(exit as u8)
    }
}

impl Command {
    async fn run(self) -> anyhow::Result<Exit> {
        match self {
            Self::Run(args) => args.run().await,
            Self::Verify(args) => Box::pin(args.run()).await,
            Self::Lint(args) => args.run(),
            Self::List(args) => args.run(),
            Self::Schema(args) => Ok(args.run()),
            Self::Init(args) => args.run(),
            Self::Up(args) => args.run().await,
            Self::Down(args) => args.run(),
            Self::Ls(_) => ledger::Ls::run(),
            Self::Sweep(args) => args.run(),
            Self::Report(args) => args.run(),
            Self::Doctor(_) => doctor::Args::run().await,
            Self::InstallProvider(args) => args.run(),
            Self::Engine(args) => args.run().await,
            Self::Isolated(args) => args.run().await,
            Self::ServeGit(args) => args.run().await,
            Self::Tools(args) => args.run().await,
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "kubesync", &mut script);
                say(String::from_utf8(script)?);
                Ok(Exit::Passed)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_arguments_do_not_contradict_each_other() {
        Cli::command().debug_assert();
    }
}
