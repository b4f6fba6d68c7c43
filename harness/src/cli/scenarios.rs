//! `kubesync lint`, `list` and `schema`, which need no cluster.

use std::path::PathBuf;

use anyhow::anyhow;

use super::{Exit, say, usage};
use crate::{
    scenario::{self, Scenario},
    table,
    testbed::Capability,
};

#[derive(clap::Args)]
struct Paths {
    /// Scenario files or folders [default: the built-in suite]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
}

impl Paths {
    fn load(&self) -> anyhow::Result<Vec<Scenario>> {
        let scenarios = scenario::load(&self.paths).map_err(usage)?;
        if scenarios.is_empty() { Err(usage(anyhow!("there is no .yaml or .yml file there"))) } else { Ok(scenarios) }
    }
}

/// Check scenario files, without a cluster
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kubesync lint e2e/")]
pub struct Lint {
    #[command(flatten)]
    paths: Paths,
}

impl Lint {
    pub fn run(self) -> anyhow::Result<Exit> {
        let count = self.paths.load()?.len();
        say(format_args!("{count} scenario{}, no mistakes", if count == 1 { "" } else { "s" }));
        Ok(Exit::Passed)
    }
}

/// List scenarios, with their tags and what each shows
#[derive(clap::Args)]
pub struct List {
    #[command(flatten)]
    paths: Paths,
}

impl List {
    pub fn run(self) -> anyhow::Result<Exit> {
        let row = |scenario: Scenario| {
            let needs: Vec<_> = scenario.needs().into_iter().map(Capability::name).collect();
            let description = scenario.description.split_whitespace().collect::<Vec<_>>().join(" ");
            [scenario.name, scenario.tags.join(","), needs.join(","), description]
        };
        let head = ["NAME", "TAGS", "NEEDS", "DESCRIPTION"].map(str::to_owned);
        say(table::render(&std::iter::once(head).chain(self.paths.load()?.into_iter().map(row)).collect::<Vec<_>>()));
        Ok(Exit::Passed)
    }
}

/// Prints the JSON Schema of scenario files.
pub fn schema() -> Exit {
    say(format_args!("{:#}", scenario::schema()));
    Exit::Passed
}
