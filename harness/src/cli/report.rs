//! `kubesync report`.

use std::path::PathBuf;

use super::{Exit, say, usage};
use crate::report::{self, Artifacts, console, history};

#[derive(clap::Args)]
pub struct ArtifactsArg {
    /// Where reports go
    #[arg(long, value_name = "DIR", env = "ARTIFACTS", default_value = "artifacts")]
    artifacts: PathBuf,
}

impl ArtifactsArg {
    pub fn create(&self) -> anyhow::Result<Artifacts> {
        Artifacts::create(&self.artifacts).map_err(usage)
    }
}

/// Merge shards into one report, and show each scenario's pass rate and duration trend over several runs
///
/// Without --check, it exits with 0 once the report is written, whatever the report says.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kubesync report shard-1/ shard-2/ --artifacts merged/")]
pub struct Args {
    /// The artifacts folders of runs, or folders that hold them
    #[arg(required = true, value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// Exit as the newest runs did: with 1 if a scenario failed, and with 3 if a run or a shard is incomplete or missing
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    artifacts: ArtifactsArg,
}

impl Args {
    pub fn run(self) -> anyhow::Result<Exit> {
        let mut parts = Vec::new();
        self.folders.iter().try_for_each(|folder| report::load(folder, &mut parts)).map_err(usage)?;
        let runs = history::merge(parts);
        let artifacts = self.artifacts.create()?;
        artifacts.write_history(&runs)?;

        let row = |track: history::Track| {
            let (pass_rate, typical, trend) = (track.pass_rate(), track.typical(), track.trend());
            [track.name, track.context, pass_rate, typical, trend]
        };
        let mut rows = vec![["SCENARIO", "ON", "PASSED", "MEDIAN", "TREND"].map(String::from)];
        rows.extend(history::tracks(&runs).into_iter().map(row));
        say(crate::table::render(&rows));
        for run in history::latest(&runs) {
            say(format!("\nThe newest run on {}:\n{}", run.context(), console::summary(run)));
        }
        say(format!("Report: {}", artifacts.page().display()));
        let exits: Vec<_> = history::latest(&runs).into_iter().filter(|_| self.check).map(report::Run::exit).collect();
        Ok([Exit::Failed, Exit::Infrastructure].into_iter().find(|exit| exits.contains(exit)).unwrap_or(Exit::Passed))
    }
}
