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
/// It exits with 0 once the report is written, whatever the report says.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kubesync report shard-1/ shard-2/ --artifacts merged/")]
pub struct Args {
    /// The artifacts folders of runs, or folders that hold them
    #[arg(required = true, value_name = "DIR")]
    folders: Vec<PathBuf>,
    #[command(flatten)]
    artifacts: ArtifactsArg,
}

impl Args {
    pub fn run(self) -> anyhow::Result<Exit> {
        let parts = self.folders.iter().map(|folder| report::load(folder)).collect::<Result<Vec<_>, _>>();
        let runs = history::merge(parts.map_err(usage)?.concat());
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
        Ok(Exit::Passed)
    }
}
