//! The `branch` step.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

use kubesync_infra::git::DEFAULT_BRANCH;
use kubesync_scenario::{Capability, Lint, Modifiers, RepoName, require};

use crate::{
    context::{Context, Outputs, Play},
    error::{Result, StepError},
    outcome::Lane,
    repos::blame,
};

/// Renames, deletes or force-pushes a branch.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Branch {
    /// The repository.
    repo: RepoName,
    /// The branch. By default, `main`.
    name: Option<String>,
    /// Gives it this name.
    rename: Option<String>,
    /// Deletes it.
    delete: bool,
    /// Points it at this branch, tag or commit, as a force-push does. The branch need not exist.
    reset: Option<String>,
}

pub fn check_ref(name: &str) -> Result<(), String> {
    let allowed = |c: char| c.is_alphanumeric() || "._-".contains(c);
    let is_part = |part: &str| part.starts_with(char::is_alphanumeric) && part.chars().all(allowed);
    let is_ref = name.split('/').all(is_part) && !name.contains("..") && !name.ends_with('.');
    require(is_ref || name.contains("${"), "a branch or a tag is letters, digits and `._-/`")
}

impl Play for Branch {
    fn needs(&self) -> &'static [Capability] {
        &[Capability::Engine]
    }

    fn lint(&self, _: &Modifiers, lint: &mut Lint<'_>) -> Result<(), String> {
        let given = [self.rename.is_some(), self.delete, self.reset.is_some()].into_iter().filter(|given| *given);
        require(given.count() == 1, "`branch` needs exactly one of `rename`, `delete` and `reset`")?;
        [&self.name, &self.rename, &self.reset].into_iter().flatten().try_for_each(|name| check_ref(name))?;
        lint.require_commit(&self.repo)
    }

    async fn play(self, context: &mut Context<'_>) -> Result<Outputs> {
        let (scene, name) = (&mut *context.scene, self.name.as_deref().unwrap_or(DEFAULT_BRANCH));
        let source = self.reset.as_deref().unwrap_or(name);
        let commit = scene.repos.resolve(&self.repo, source).map(str::to_owned);
        let commit = commit
            .ok_or_else(|| StepError::failed(format_args!("{} has no branch, tag or commit {source}", self.repo)))?;
        let mut moves = vec![(name, self.reset.is_some().then_some(&commit))];
        moves.extend(self.rename.as_deref().map(|renamed| (renamed, Some(&commit))));
        let repository = scene.repos.open(&self.repo).await?;
        for (branch, commit) in moves {
            repository.move_branch(branch, commit.map(String::as_str)).await.map_err(blame)?;
            scene.repos.note_ref(&self.repo, branch, commit.cloned());
        }
        scene.timeline.note(Lane::Commit, self.to_string());
        Ok(Outputs::default())
    }
}

impl fmt::Display for Branch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = match (&self.rename, &self.reset) {
            (Some(name), _) => format!("renamed to {name}"),
            (_, Some(revision)) => format!("reset to {revision}"),
            _ => "deleted".to_owned(),
        };
        write!(f, "branch {} of {} {what}", self.name.as_deref().unwrap_or(DEFAULT_BRANCH), self.repo)
    }
}
