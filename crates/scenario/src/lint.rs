//! What the steps so far have set up, for finding the mistakes that a step can hold although it has the right shape.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use kubesync_objects::did_you_mean;

use crate::{
    placeholder::{Placeholder, RepoField},
    values::{Place, RepoName},
};

/// The name by which a step picks the sync engine among a suite's controllers.
pub const ENGINE: &str = "engine";

/// The state of one pass over a list of steps.
#[derive(Debug)]
pub struct Lint<'a> {
    /// What the current step's paths are relative to.
    pub(crate) folder: PathBuf,
    /// The engine, if there is one, and the suite's controllers.
    controllers: &'a [String],
    /// The variables that earlier steps save.
    pub(crate) saved: BTreeSet<String>,
    /// Whether these are a scenario's `steps`, at whose end gates and records are judged.
    pub(crate) has_judged_end: bool,
    committed: BTreeSet<RepoName>,
    /// A repository may be named before the step that makes it.
    named: Vec<(RepoName, Place)>,
    /// Whether each gate or fault has been released.
    gates: BTreeMap<String, bool>,
    facts: BTreeSet<&'static str>,
}

/// Fails with the message unless the condition holds.
pub fn require(holds: bool, message: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(message.to_owned()) }
}

impl<'a> Lint<'a> {
    pub(crate) fn new(controllers: &'a [String], saved: BTreeSet<String>) -> Self {
        let committed = [RepoName::default()].into();
        Self {
            folder: PathBuf::new(),
            controllers,
            saved,
            has_judged_end: false,
            committed,
            named: Vec::new(),
            gates: BTreeMap::new(),
            facts: BTreeSet::new(),
        }
    }

    /// A path of the current step's, as seen from the working folder.
    pub fn path(&self, relative: &Path) -> PathBuf {
        self.folder.join(relative)
    }

    /// Notes a fact of an action's own, for a later step to ask about.
    pub fn note(&mut self, fact: &'static str) {
        self.facts.insert(fact);
    }

    /// Whether a step has noted this.
    pub fn knows(&self, fact: &str) -> bool {
        self.facts.contains(fact)
    }

    /// Requires that the step is among a scenario's `steps`. Elsewhere, nothing would judge it.
    pub fn require_judged_end(&self) -> Result<(), String> {
        require(self.has_judged_end, "this is judged when a scenario's `steps` end, so it must be among them")
    }

    /// Notes a commit.
    pub fn commit_to(&mut self, repo: &RepoName) {
        self.committed.insert(repo.clone());
    }

    /// Requires an earlier commit.
    pub fn require_commit(&self, repo: &RepoName) -> Result<(), String> {
        let hint = did_you_mean(repo.as_str(), self.committed.iter().map(RepoName::as_str));
        require(self.committed.contains(repo), &format!("`{repo}` has no commit yet{hint}"))
    }

    /// Notes a gate or a fault.
    pub fn declare_gate(&mut self, id: &str) -> Result<(), String> {
        require(self.gates.insert(id.to_owned(), false).is_none(), &format!("the ID `{id}` is used twice"))
    }

    /// Requires a gate or a fault that is in force.
    pub fn use_gate(&mut self, id: &str, releases: bool) -> Result<(), String> {
        let hint = did_you_mean(id, self.gates.keys().map(String::as_str));
        let is_over = self.gates.get_mut(id).ok_or(format!("no earlier `hold` or `fault` has the ID `{id}`{hint}"))?;
        require(!std::mem::replace(is_over, releases), &format!("`{id}` has been released already"))
    }

    /// The controller that a step means: the named one, or else the engine, or else the only one.
    pub fn controller<'n>(&self, name: Option<&'n str>) -> Result<&'a str, String> {
        let (all, each) = (self.controllers.join(", "), || self.controllers.iter().map(String::as_str));
        match (name, self.controllers) {
            (_, []) => Err("this needs an engine or a controller, and there is neither here".to_owned()),
            (Some(name), _) => each()
                .find(|known| *known == name)
                .ok_or_else(|| format!("there is no controller `{name}`, only {all}{}", did_you_mean(name, each()))),
            (None, [only]) => Ok(only),
            (None, _) => each().find(|known| *known == ENGINE).ok_or(format!("say which `controller`: one of {all}")),
        }
    }

    pub(crate) fn has_engine(&self) -> bool {
        self.controllers.iter().any(|name| name == ENGINE)
    }

    /// Checks a placeholder that gets its value while the scenario is played.
    pub(crate) fn placeholder(&mut self, placeholder: &Placeholder, place: &Place) -> Result<(), String> {
        match placeholder {
            Placeholder::Var(name) => require(self.saved.contains(name), &format!("no variable `{name}` is set")),
            Placeholder::Repo(repo, RepoField::Commit) => self.require_commit(repo),
            Placeholder::Repo(repo, _) => {
                self.named.push((repo.clone(), place.clone()));
                Ok(())
            }
            Placeholder::Git(_) | Placeholder::Registry(_) => Ok(()),
        }
    }

    /// The mistakes that only the end shows.
    pub(crate) fn finish(&self) -> impl Iterator<Item = (Place, String)> {
        self.named.iter().filter(|(repo, _)| !self.committed.contains(repo)).map(|(repo, place)| {
            let hint = did_you_mean(repo.as_str(), self.committed.iter().map(RepoName::as_str));
            (place.clone(), format!("no step commits to the repository `{repo}`{hint}"))
        })
    }
}
