//! `kubesync run`.

use anyhow::{anyhow, ensure};
use clap::value_parser;
use kubesync_api::duration::GoDuration;
use kubesync_objects::did_you_mean;
use kubesync_runner::{Exploration, Plan, Scenario};
use kubesync_scenario::Capability;

use super::report::ArtifactsArg;
use super::scenarios::Paths;
use super::testbed::TestbedArgs;
use super::{Exit, say, usage};
use crate::report::{Run, Shard, console, github};
use crate::run::{self, Options, Policy, Recorder};

const EXAMPLES: &str = "\
Examples:
  kubesync run --tag crd --repeat 10
  kubesync run e2e/ --explore 20
  kubesync run e2e/ --cluster kind --shard 2/4 --retries 1 --deadline 30m
  kubesync run e2e/ --cluster existing --kubeconfig staging.yaml --engine installed";

/// Play scenarios, and write reports
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    paths: Paths,
    /// Only scenarios with this tag; if repeated, with any of them
    #[arg(long = "tag", value_name = "TAG")]
    tags: Vec<String>,
    /// Only scenarios whose name contains this; if repeated, any of them
    #[arg(long = "filter", value_name = "TEXT")]
    filters: Vec<String>,
    /// Only part I of N. A scenario's name decides its part
    #[arg(long, value_name = "I/N", default_value_t = Shard::WHOLE)]
    shard: Shard,
    /// Play this many scenarios at once, each on a cluster of its own
    #[arg(short, long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u16).range(1..))]
    jobs: u16,
    /// Play each scenario this many times; all must pass
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u16).range(1..))]
    repeat: u16,
    /// Give a failed scenario this many more attempts. A pass is then reported as a flake
    #[arg(long, value_name = "N", default_value_t = 0)]
    retries: u16,
    /// Begin no scenario after one has failed
    #[arg(long)]
    fail_fast: bool,
    /// Leave the clusters running, until `kubesync down` or a sweep a day later
    #[arg(long)]
    keep: bool,
    /// Be done within this time, such as 30m, teardown included
    #[arg(long, value_name = "DURATION")]
    deadline: Option<GoDuration>,
    /// Play each scenario N more times, each with one request of the engine's or a controller's disturbed; all must end alike
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    explore: Option<u32>,
    /// The seed that picks the disturbances, to replay a run [default: a random one]
    #[arg(long, value_name = "S", requires = "explore")]
    seed: Option<u64>,
    #[command(flatten)]
    artifacts: ArtifactsArg,
    #[command(flatten)]
    testbed: TestbedArgs,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<Exit> {
        let scenarios = self.select(self.paths.read()?).map_err(usage)?;
        let mut plan = self.testbed.plan().await?;
        if !scenarios.is_empty() && scenarios.iter().all(|scenario| !scenario.suite.has_engine) {
            plan.engine = kubesync_runner::EnginePlan::None;
        }
        if !plan.is_disposable() && (self.jobs > 1 || self.keep) {
            return Err(usage(anyhow!("--jobs and --keep are for clusters that the run makes, not an existing one")));
        }
        let policy = Policy { repeat: self.repeat.into(), retries: self.retries.into(), fail_fast: self.fail_fast };
        if let Some(lack) =
            self.explore.and(scenarios.iter().find_map(|it| plan.lacks(Capability::HostEngine, &it.suite)))
        {
            return Err(usage(anyhow!("--explore {lack}")));
        }
        let (deadline, exploration) = (self.deadline.map(Into::into), self.exploration(&plan));
        let options = Options { jobs: self.jobs.into(), policy, keep: self.keep, deadline, exploration };
        let artifacts = self.artifacts.create()?;
        let page = artifacts.page();

        let recorder = Recorder::start(artifacts, &plan, self.shard).await?;
        let run = run::run(&plan, &scenarios, options, recorder).await?;
        say(format!("\n{}\nReport: {}", console::summary(&run), page.display()));
        if let Err(error) = tell_github(&run) {
            tracing::warn!("{error:#}");
        }
        Ok(run.exit())
    }

    fn exploration(&self, plan: &Plan) -> Option<Exploration> {
        let mut words = vec!["kubesync".to_owned(), "run".to_owned()];
        words.extend(self.paths.words());
        words.extend(self.testbed.words(plan));
        let command = shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default();
        Some(Exploration { runs: self.explore?, seed: self.seed.unwrap_or_else(|| fastrand::u32(..).into()), command })
    }

    /// A shard may be empty, as the others are not. A selection that is empty as a whole is a mistake.
    fn select(&self, mut scenarios: Vec<Scenario>) -> anyhow::Result<Vec<Scenario>> {
        let known = || scenarios.iter().flat_map(|scenario| &scenario.tags).map(String::as_str);
        for tag in &self.tags {
            ensure!(known().any(|known| known == tag), "no scenario has the tag `{tag}`{}", did_you_mean(tag, known()));
        }
        let total = scenarios.len();
        scenarios.retain(|scenario| {
            (self.tags.is_empty() || self.tags.iter().any(|tag| scenario.tags.contains(tag)))
                && (self.filters.is_empty() || self.filters.iter().any(|text| scenario.name.contains(text)))
        });
        ensure!(!scenarios.is_empty(), "no scenario is selected, out of {total}; `kubesync list` shows them");
        scenarios.retain(|scenario| self.shard.holds(&scenario.name));
        Ok(scenarios)
    }
}

fn tell_github(run: &Run) -> anyhow::Result<()> {
    if !github::is_here() {
        return Ok(());
    }
    github::annotations(run).into_iter().for_each(say);
    github::add_summary(run)
}
