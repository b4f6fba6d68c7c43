//! The `commit` step.

use std::{
    collections::BTreeMap,
    fmt::{self, Write as _},
    path::PathBuf,
};

use kubesync_api::source::is_kustomization;
use kubesync_infra::git::{Change, DEFAULT_BRANCH, FilePath};
use kubesync_scenario::{Capability, Form, Lint, Modifiers, RepoName, RepoPath, listing, placeholder::RepoField};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{branch::check_ref, content::Content};
use crate::{
    context::{Context, Outputs, Play},
    error::{Result, StepError},
    repos::{Repos, blame},
};

/// Writes and removes files, and pushes. Removals come first.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Commit {
    /// The repository, which is made on first use.
    repo: RepoName,
    /// By default, `main`. A new branch starts from `main`.
    branch: Option<String>,
    /// A tag to put on the commit.
    tag: Option<String>,
    /// A folder or a file to copy in, as it is.
    from: Option<PathBuf>,
    /// Its place in the repository. By default a folder's content goes to the top, and a file keeps its name.
    to: Option<RepoPath>,
    /// For each path: text, an object, or a list of objects.
    #[schemars(with = "BTreeMap<String, Value>")]
    write: BTreeMap<RepoPath, Value>,
    /// Files and folders.
    remove: Vec<RepoPath>,
    /// Writes each file this many times, with `${index}` in its path and content counting from 1.
    copies: Option<std::num::NonZeroU16>,
    /// For each path: another of the scenario's repositories, whose head becomes a submodule there.
    #[schemars(with = "BTreeMap<String, RepoName>")]
    submodules: BTreeMap<RepoPath, RepoName>,
}

impl Play for Commit {
    const FORM: Form = Form { outputs: &["commit"], ..Form::PLAIN };

    fn needs(&self) -> &'static [Capability] {
        // Nothing tells beforehand which of the cluster's objects their output would take over.
        if !self.submodules.is_empty() || self.write.keys().any(|path| is_kustomization(path.0.as_str())) {
            &[Capability::Engine, Capability::OwnCluster]
        } else {
            &[Capability::Engine]
        }
    }

    fn lint(&self, _: &Modifiers, lint: &mut Lint<'_>) -> Result<(), String> {
        self.submodules.values().try_for_each(|repo| lint.require_commit(repo))?;
        lint.commit_to(&self.repo);
        self.branch.iter().chain(&self.tag).try_for_each(|name| check_ref(name))?;
        self.content().lint(lint)
    }

    async fn play(self, context: &mut Context<'_>) -> Result<Outputs> {
        let (scene, branch) = (&mut *context.scene, self.branch.as_deref().unwrap_or(DEFAULT_BRANCH));
        let repository = scene.repos.open(&self.repo).await?;
        let write = self.content().files(context.folder).map_err(StepError::failed)?;
        let remove = self.remove.iter().map(|path| path.0.clone()).collect();
        let mut change = Change { write, remove, ..Change::default() };
        if !self.submodules.is_empty() {
            let file: FilePath = ".gitmodules".parse().map_err(StepError::broken)?;
            let mut listed = String::new();
            if let Some(head) =
                scene.repos.resolve(&self.repo, branch).or(scene.repos.resolve(&self.repo, DEFAULT_BRANCH))
                && repository.files(head).await.map_err(blame)?.contains(&file)
            {
                listed = repository.read(head, &file).await.map_err(blame)?;
            }
            self.link_submodules(&scene.repos, &mut change, &mut listed).map_err(StepError::failed)?;
            change.write.insert(file, listed.into());
        }
        let id = scene.commit(&self.repo, branch, &change).await?;
        if let Some(tag) = &self.tag {
            repository.tag(tag, &id).await.map_err(StepError::broken)?;
            scene.repos.note_ref(&self.repo, tag, Some(id.clone()));
        }
        Ok(Outputs::value("commit", id))
    }
}

impl Commit {
    fn content(&self) -> Content<'_> {
        Content { from: self.from.as_deref(), to: self.to.as_ref(), write: &self.write, copies: self.copies }
    }

    /// Adds to `listed`, the text of `.gitmodules`, those that it lacks.
    fn link_submodules(&self, repos: &Repos, change: &mut Change, listed: &mut String) -> Result<(), String> {
        for (RepoPath(path), repo) in &self.submodules {
            change.submodules.insert(path.clone(), repos.field(repo, RepoField::Commit)?);
            // Git refuses a submodule at a file:// address.
            let (path, url) = (Value::from(path.as_str()), repos.field(repo, RepoField::HttpUrl)?);
            let entry = format!("[submodule {path}]\n\tpath = {path}\n\turl = {url}\n");
            if !listed.ends_with(&entry) {
                write!(listed, "{entry}").ok();
            }
        }
        Ok(())
    }
}

impl fmt::Display for Commit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let removed = self.remove.iter().map(|path| format!("-{}", path.0));
        let written = self.write.keys().chain(self.submodules.keys()).map(|path| format!("+{}", path.0));
        let copied = self.from.iter().map(|from| format!("+{}", from.display()));
        write!(f, "commit to {}: {}", self.repo, listing(removed.chain(copied).chain(written)))
    }
}
