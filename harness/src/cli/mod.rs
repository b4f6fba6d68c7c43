//! The command line. Each command is an `Args` struct with a `run` method.

mod doctor;
mod engine;
pub(crate) mod install_provider;
mod ledger;
mod report;
mod run;
mod scenarios;
mod testbed;
mod tools;
mod up;
mod verify;

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::LazyLock;
use std::time::Duration;

use clap::{CommandFactory, Parser, Subcommand};
use indicatif::{MultiProgress, ProgressBar, ProgressFinish};

pub(crate) use self::up::export_kubeconfig;

const EXAMPLES: &str = "\
Examples:
  kubesync run                           the built-in suite, on a local cluster
  kubesync run e2e/ --cluster kind -j 2  your scenarios, on two kind clusters
  eval \"$(kubesync up)\"                  a cluster with an engine; sets KUBECONFIG
  kubesync install-provider              then: terraform init

Exit codes:
  0 passed, 1 a scenario failed, 2 bad usage or a bad scenario file, 3 the infrastructure failed";

/// The bars on stderr. Whatever prints while they may be there goes through [`MultiProgress::suspend`].
pub(crate) static PROGRESS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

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
    /// Print the JSON Schema of scenario files, for editors
    Schema,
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
    /// Print a completion script for a shell
    Completions {
        shell: clap_complete::Shell,
    },
}

/// How the program ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    /// All went well.
    Passed = 0,
    /// A scenario failed.
    Failed = 1,
    /// Bad usage, a bad scenario file, or no scenario selected.
    Usage = 2,
    /// The infrastructure failed.
    Infrastructure = 3,
}

/// Marks an error as the user's to mend. Any other error ends the program with [`Exit::Infrastructure`].
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Usage(anyhow::Error);

/// Wraps `error` in [`Usage`].
pub fn usage(error: impl Into<anyhow::Error>) -> anyhow::Error {
    Usage(error.into()).into()
}

/// Prints a line on stdout. A reader that has gone away, as `head` does, must not stop a clean-up.
pub fn say(line: impl std::fmt::Display) {
    PROGRESS.suspend(|| writeln!(io::stdout(), "{line}").ok());
}

/// Shows `activity` on a terminal until the spinner is dropped.
pub fn spinner(activity: &str) -> ProgressBar {
    let spinner = ProgressBar::new_spinner().with_message(activity.to_owned()).with_finish(ProgressFinish::AndClear);
    let spinner = PROGRESS.add(spinner);
    spinner.enable_steady_tick(Duration::from_millis(100));
    spinner
}

impl Cli {
    /// Runs the command, and reports its error if it has one.
    pub async fn run(self) -> ExitCode {
        tracing_subscriber::fmt().with_writer(|| AboveBars).with_target(false).init();
        let exit = self.command.run().await.unwrap_or_else(|error| {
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
            Self::Schema => Ok(scenarios::schema()),
            Self::Up(args) => args.run().await,
            Self::Down(args) => args.run(),
            Self::Ls(_) => ledger::Ls::run(),
            Self::Sweep(args) => args.run(),
            Self::Report(args) => args.run(),
            Self::Doctor(_) => doctor::Args::run().await,
            Self::InstallProvider(args) => args.run(),
            Self::Engine(args) => args.run().await,
            Self::Isolated(args) => args.run().await,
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

/// Stderr, with the progress bars moved out of the way.
struct AboveBars;

impl Write for AboveBars {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        PROGRESS.suspend(|| io::stderr().write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stderr().flush()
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
