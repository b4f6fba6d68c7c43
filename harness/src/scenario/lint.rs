//! The mistakes that a scenario can hold although it has the right shape.

use std::collections::{BTreeMap, BTreeSet};

use kubesync_objects::did_you_mean;
use serde_json::Value;

use super::{
    Action, Amount, Commit, Fault, Metric, RepoName, Scenario, Terraform, TerraformAction, VERSION,
    placeholder::{Placeholder, RepoField, fill_json},
};

const METRIC_PREFIX: &str = "config_sync_";

/// Each mistake, with its line. `raw` is the same document as plain JSON, which starts at `line`.
pub fn mistakes(scenario: &Scenario, raw: &mut Value, line: u64) -> Vec<(u64, String)> {
    let mut found = Vec::new();
    if let Some(version) = scenario.version.as_ref().filter(|version| version.value != VERSION) {
        let message = format!("this kubesync reads version {VERSION} of the format, not {}", version.value);
        found.push((version.referenced.line(), message));
    }
    if scenario.name.trim().is_empty() || scenario.name.contains(char::is_control) {
        found.push((line, "the name must be one line of text".to_owned()));
    }
    if scenario.steps.is_empty() {
        found.push((line, "a scenario needs at least one step".to_owned()));
    }
    let commits = scenario.actions().filter_map(|action| if let Action::Commit(it) = action { Some(it) } else { None });
    let mut checker = Lint {
        scenario,
        repos: commits.map(|commit| commit.repo.clone()).chain([RepoName::default()]).collect(),
        committed: [RepoName::default()].into(),
        gates: BTreeMap::new(),
        has_module: false,
    };
    for (position, step) in scenario.steps.iter().enumerate() {
        let placeholders =
            fill_json(&mut raw["steps"][position], &mut |it| checker.placeholder(&it).map(|()| String::new()));
        let problems = [placeholders, checker.action(&step.value.action)].into_iter().filter_map(Result::err);
        found.extend(problems.map(|problem| (step.referenced.line(), problem)));
    }
    found
}

/// What the steps so far have set up.
struct Lint<'a> {
    scenario: &'a Scenario,
    repos: BTreeSet<RepoName>,
    committed: BTreeSet<RepoName>,
    /// Whether each gate or fault has been released.
    gates: BTreeMap<&'a str, bool>,
    has_module: bool,
}

fn require(holds: bool, message: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(message.to_owned()) }
}

impl<'a> Lint<'a> {
    fn placeholder(&self, placeholder: &Placeholder) -> Result<(), String> {
        let Placeholder::Repo(repo, field) = placeholder else { return Ok(()) };
        let hint = did_you_mean(repo.as_str(), self.repos.iter().map(RepoName::as_str));
        require(self.repos.contains(repo), &format!("no step commits to the repository `{repo}`{hint}"))?;
        require(*field != RepoField::Commit || self.committed.contains(repo), &format!("`{repo}` has no commit yet"))
    }

    fn action(&mut self, action: &'a Action) -> Result<(), String> {
        match action {
            Action::Commit(commit) => {
                self.committed.insert(commit.repo.clone());
                check_commit(commit)
            }
            Action::Gone(partial) => require(partial.exactly.is_none(), "`exactly` is for `expect`"),
            Action::InOrder(states) => require(states.len() > 1, "`in_order` needs at least two objects"),
            Action::Metric(metric) => check_metric(metric),
            Action::Hold(hold) => self.declare(&hold.id).and(check_resource(&hold.resource)),
            Action::Fault(fault) => fault.id.iter().try_for_each(|id| self.declare(id)).and(check_fault(fault)),
            Action::Reached(id) | Action::Release(id) => {
                let hint = did_you_mean(id, self.gates.keys().copied());
                let released = self.gates.get_mut(id.as_str());
                let released = released.ok_or(format!("no earlier `hold` or `fault` has the ID `{id}`{hint}"))?;
                let was_released = std::mem::replace(released, matches!(action, Action::Release(_)));
                require(!was_released, &format!("`{id}` has been released already"))
            }
            Action::Terraform(terraform) => self.terraform(terraform),
            Action::Logs(logs) => require(
                logs.contains.is_some() || logs.lacks.as_ref().is_some_and(|text| !text.is_empty()),
                "`logs` needs `contains` or `lacks`",
            ),
            _ => Ok(()),
        }
    }

    fn declare(&mut self, id: &'a str) -> Result<(), String> {
        require(self.gates.insert(id, false).is_none(), &format!("the ID `{id}` is used twice"))
    }

    fn terraform(&mut self, terraform: &Terraform) -> Result<(), String> {
        let Terraform { action, module, config, changes, .. } = terraform;
        self.has_module |= module.is_some() || config.is_some();
        require(self.has_module, "the first `terraform` step needs `module` or `config`")?;
        require(module.is_none() || config.is_none(), "give `module` or `config`, not both")?;
        require(!changes || *action == TerraformAction::Plan, "`changes` is for `action: plan`")?;
        let folder = module.as_ref().map(|module| self.scenario.file.with_file_name(module));
        folder.iter().try_for_each(|folder| require(folder.is_dir(), &format!("{} is not a folder", folder.display())))
    }
}

fn check_commit(commit: &Commit) -> Result<(), String> {
    let is_ref = |name: &String| {
        let allowed = |c: char| c.is_alphanumeric() || "._-".contains(c);
        let is_part = |part: &str| part.starts_with(char::is_alphanumeric) && part.chars().all(allowed);
        name.split('/').all(is_part) && !name.contains("..") && !name.ends_with('.')
    };
    require(commit.branch.iter().chain(&commit.tag).all(is_ref), "a branch or a tag is letters, digits and `._-/`")?;
    for (path, content) in &commit.write {
        let is_content = matches!(content, Value::String(_) | Value::Object(_))
            || content.as_array().is_some_and(|items| items.iter().all(Value::is_object));
        require(is_content, &format!("{} must be text, an object or a list of objects", path.0))?;
        let is_numbered = commit.copies.is_none() || path.0.as_str().contains("${index}");
        require(is_numbered, &format!("with `copies`, the path {} needs `${{index}}`", path.0))?;
    }
    Ok(())
}

fn check_metric(metric: &Metric) -> Result<(), String> {
    let Metric { name, equals, at_least, at_most, increased_by, .. } = metric;
    let has_bound = [equals, at_least, at_most, increased_by].into_iter().any(Option::is_some);
    require(has_bound, "`metric` needs `equals`, `at_least`, `at_most` or `increased_by`")?;
    let is_vacuous = matches!(increased_by, Some(Amount::Number(growth)) if *growth <= 0.0);
    require(!is_vacuous, "`increased_by` is a least growth, so it must be above zero")?;
    // A missing series counts as zero, so a misspelt name could pass. Another release may have further metrics.
    let known = kubesync_engine::Metrics::names();
    let short = name.strip_prefix(METRIC_PREFIX).unwrap_or(name);
    let hint = did_you_mean(short, known.iter().filter_map(|known| known.strip_prefix(METRIC_PREFIX)));
    let hint = hint.replacen('`', &format!("`{METRIC_PREFIX}"), 1);
    require(known.contains(name) || hint.is_empty(), &format!("Config Sync has no metric `{name}`{hint}"))
}

fn check_resource(resource: &str) -> Result<(), String> {
    let is_plural = !resource.is_empty()
        && resource.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "-/".contains(c));
    require(is_plural, "`resource` is a plural in lower case and without its group, such as `configmaps`")
}

fn check_fault(fault: &Fault) -> Result<(), String> {
    let effects = [fault.status.is_some(), fault.delay.is_some(), fault.drop].into_iter().filter(|given| *given);
    require(effects.count() == 1, "a fault needs exactly one of `status`, `delay` and `drop`")?;
    require(fault.status.is_none_or(|status| (400..600).contains(&status)), "`status` must be from 400 to 599")?;
    check_resource(&fault.resource)
}
