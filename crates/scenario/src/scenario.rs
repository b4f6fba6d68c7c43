//! One scenario, or one for each row of its `each`.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    rc::Rc,
};

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    lint::{Lint, require},
    node::{Error, Node},
    placeholder::{self, Vars, as_text, check_var_name, names_a_secret},
    problems::Errors,
    reader::{Reader, known},
    schema::{Steps, check_version},
    step::{Action, Step},
    suite::Suite,
    values::{Capability, Span},
};

/// Steps to play on a clean cluster. If there is an engine, the RootSync `root-sync` has synced a fresh repository.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "Scenario")]
pub(crate) struct ScenarioFile {
    /// The version of this format: 1.
    version: Option<u32>,
    /// A name that no other scenario of the run has.
    name: String,
    /// The behaviour that it shows.
    #[serde(default)]
    description: String,
    /// Words to select it by.
    #[serde(default)]
    tags: Vec<String>,
    /// What the cluster and the engine must offer. Without it, the scenario is skipped.
    #[serde(default)]
    requires: Vec<Capability>,
    /// The deadline of each step that has none of its own.
    timeout: Option<Span>,
    /// A bug of the real Config Sync's that makes it fail there.
    known_difference: Option<KnownDifference>,
    /// What `--explore` must not do, since it would rightly change the outcome.
    #[serde(default)]
    explore_without: Vec<Upset>,
    /// Rows of variables. The scenario is played once for each.
    each: Option<Vec<Vars>>,
    /// A place for YAML anchors. It is otherwise ignored.
    #[serde(default, rename = "define")]
    _define: serde_json::Value,
    /// The steps, in order.
    #[serde(rename = "steps")]
    _steps: Steps,
    /// Steps that are played afterwards, whether or not the others held.
    #[serde(default, rename = "finally")]
    _finally: Steps,
}

/// On the real Config Sync, this one failure is reported as `known` and does not fail the run.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KnownDifference {
    /// Text of the failure. Any other failure counts as usual.
    pub fails_with: String,
    /// The evidence that it is Config Sync's bug.
    pub because: String,
}

/// A kind of disturbance that a scenario may be unable to bear. Any can bear a delay.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Upset {
    /// A request is refused or dropped, or its answer is lost.
    Errors,
    /// The sender of a request is killed.
    Restarts,
}

/// One case to play.
#[derive(Debug)]
pub struct Scenario<A> {
    /// With its row of `each`, if it has one.
    pub name: String,
    /// The behaviour that it shows.
    pub description: String,
    /// Words to select it by.
    pub tags: Vec<String>,
    /// What it says that it requires.
    pub requires: Vec<Capability>,
    /// The deadline of each step that has none of its own.
    pub timeout: Option<Span>,
    /// A bug of the real Config Sync's that makes it fail there.
    pub known_difference: Option<KnownDifference>,
    /// What `--explore` must not do.
    pub explore_without: Vec<Upset>,
    /// The steps, in order.
    pub steps: Vec<Step<A>>,
    /// The steps that follow in any case.
    pub finally: Vec<Step<A>>,
    /// The file that it was read from.
    pub file: PathBuf,
    /// What it is played against.
    pub suite: Rc<Suite<A>>,
}

impl<A: Action> Scenario<A> {
    pub(crate) fn read(
        file: &Path,
        document: &Node,
        suite: &Rc<Suite<A>>,
        vars: &Vars,
        errors: &mut Errors,
    ) -> Vec<Self> {
        let Some(head) = errors.note(file, document.parse::<ScenarioFile>()) else { return Vec::new() };
        errors.note(file, check_version(head.version, document));
        errors.note(file, head.check(document).map_err(|problem| document.error(problem)));
        let controllers = suite.controller_names();
        let read_row = |(row, number): (Vars, usize)| {
            let vars: Vars = vars.clone().into_iter().chain(row.clone()).collect();
            let name = errors.note(file, head.name_for((&row, number), &vars, document))?;
            let mut reader = Reader::new(Lint::new(&controllers, suite.saved.clone()), errors);
            let steps = reader.read(file, document, "steps", &vars);
            let finally = reader.read(file, document, "finally", &vars);
            reader.finish();
            Some(Self {
                name,
                description: head.description.clone(),
                tags: head.tags.clone(),
                requires: head.requires.clone(),
                timeout: head.timeout,
                known_difference: head.known_difference.clone(),
                explore_without: head.explore_without.clone(),
                steps,
                finally,
                file: file.to_owned(),
                suite: Rc::clone(suite),
            })
        };
        head.each.clone().unwrap_or_else(|| vec![Vars::new()]).into_iter().zip(1..).filter_map(read_row).collect()
    }

    /// What it says that it requires, and what its steps and its suite imply.
    pub fn needs(&self) -> BTreeSet<Capability> {
        let steps = [&self.steps, &self.finally, &self.suite.setup, &self.suite.teardown].into_iter().flatten();
        let has_pods = self.suite.controllers.iter().any(|controller| controller.command.is_empty());
        let implied = steps.flat_map(|step| step.action.needs()).chain(has_pods.then_some(&Capability::Pods));
        implied.chain(&self.requires).copied().collect()
    }
}

impl ScenarioFile {
    fn check(&self, document: &Node) -> Result<(), String> {
        let steps = document.get("steps").and_then(|steps| steps.parse::<Vec<serde::de::IgnoredAny>>().ok());
        require(steps.is_none_or(|steps| !steps.is_empty()), "a scenario needs at least one step")?;
        let excuses_all = self.known_difference.as_ref().is_some_and(|known| known.fails_with.trim().is_empty());
        require(!excuses_all, "`fails_with` is empty, and would excuse every failure")?;
        require(self.each.as_ref().is_none_or(|rows| !rows.is_empty()), "`each` needs at least one row")?;
        self.each.iter().flatten().flat_map(Vars::keys).try_for_each(|name| check_var_name(name))
    }

    /// A name that has no variable in it gets the row's values after it, or the row's number for one that is secret.
    fn name_for(&self, (row, number): (&Vars, usize), vars: &Vars, document: &Node) -> Result<String, Error> {
        let filled = placeholder::fill(&self.name, &mut |placeholder| Ok(known(vars, placeholder)));
        let mut name = filled.map_or_else(|_| self.name.clone(), |name| as_text(&name));
        if name.trim().is_empty() || name.contains(char::is_control) {
            return Err(document.error("the name must be one line of text"));
        }
        if name == self.name && !row.is_empty() {
            let shown = |key: &str, value| if names_a_secret(key) { format!("#{number}") } else { as_text(value) };
            let values: Vec<_> = row.iter().map(|(key, value)| format!("{key}={}", shown(key, value))).collect();
            name = format!("{name}[{}]", values.join(",").replace(char::is_control, " "));
        }
        Ok(name)
    }
}
