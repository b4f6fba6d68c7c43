//! `kubesync lint`, `list` and `schema`, which need no cluster.

use std::path::PathBuf;

use anyhow::anyhow;
use kubesync_runner::{Action, Scenario};
use kubesync_scenario::{Capability, Loader, placeholder::check_var_name};

use super::{Exit, say, usage};
use crate::table;

/// The built-in suite: each file's path and text.
const SUITE: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/suite.rs"));

/// Which scenarios to read.
#[derive(clap::Args)]
pub struct Paths {
    /// Scenario files or folders [default: the built-in suite]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Give every scenario this variable, as ${vars.KEY}; may be repeated
    #[arg(long = "var", value_name = "KEY=VALUE", value_parser = variable)]
    vars: Vec<(String, String)>,
}

fn variable(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("expected KEY=VALUE")?;
    check_var_name(name).map(|()| (name.to_owned(), value.to_owned()))
}

impl Paths {
    /// The scenarios, of which there may be none.
    pub fn read(&self) -> anyhow::Result<Vec<Scenario>> {
        let mut loader =
            Loader::new(self.vars.iter().map(|(name, value)| (name.clone(), value.as_str().into())).collect());
        for (file, text) in SUITE.iter().filter(|_| self.paths.is_empty()) {
            loader.text(file.as_ref(), text);
        }
        self.paths.iter().for_each(|path| loader.path(path));
        loader.finish().map_err(usage)
    }

    /// The arguments that read the same again. They go into reports, and a variable may hold a credential.
    pub fn words(&self) -> impl Iterator<Item = String> {
        let vars = self.vars.iter().flat_map(|(name, _)| ["--var".to_owned(), format!("{name}=VALUE")]);
        self.paths.iter().map(|path| path.display().to_string()).chain(vars)
    }

    fn load(&self) -> anyhow::Result<Vec<Scenario>> {
        let scenarios = self.read()?;
        if scenarios.is_empty() {
            Err(usage(anyhow!("there is no .yaml or .yml file with a scenario there")))
        } else {
            Ok(scenarios)
        }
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
#[command(after_help = "Examples:\n  kubesync list       the built-in suite\n  kubesync list e2e/")]
pub struct List {
    #[command(flatten)]
    paths: Paths,
}

impl List {
    pub fn run(self) -> anyhow::Result<Exit> {
        let row = |scenario: Scenario| {
            let needs: Vec<_> =
                scenario.needs().into_iter().filter(|need| *need != Capability::Engine).map(Capability::name).collect();
            let description = scenario.description.split_whitespace().collect::<Vec<_>>().join(" ");
            [scenario.name, scenario.tags.join(","), needs.join(","), description]
        };
        let head = ["NAME", "TAGS", "NEEDS", "DESCRIPTION"].map(str::to_owned);
        say(table::render(&std::iter::once(head).chain(self.paths.load()?.into_iter().map(row)).collect::<Vec<_>>()));
        Ok(Exit::Passed)
    }
}

/// Print the JSON Schema of scenario files, for editors
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kubesync schema > scenario.schema.json")]
pub struct Schema {
    /// That of kubesync.yaml instead
    #[arg(long)]
    suite: bool,
}

impl Schema {
    pub fn run(self) -> Exit {
        let schema = if self.suite {
            kubesync_scenario::suite_schema::<Action>()
        } else {
            kubesync_scenario::scenario_schema::<Action>()
        };
        say(format_args!("{schema:#}"));
        Exit::Passed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_built_in_suite_is_clean_and_described() {
        let suite = Paths { paths: Vec::new(), vars: Vec::new() }.load().unwrap();
        assert!(suite.len() >= 200);
        for scenario in suite {
            let without_row = scenario.name.split_once('[').map_or(&*scenario.name, |(name, _)| name);
            assert_eq!(scenario.file.file_stem().unwrap(), without_row);
            assert!(!scenario.description.is_empty() && !scenario.tags.is_empty(), "{}", scenario.name);
        }
    }
}
