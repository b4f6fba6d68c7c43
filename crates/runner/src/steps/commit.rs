//! The `commit` step.

use std::{
    collections::BTreeMap,
    fmt::{self, Write as _},
    path::{Path, PathBuf},
};

use kubesync_api::source::is_kustomization;
use kubesync_infra::git::{Change, DEFAULT_BRANCH, FilePath};
use kubesync_scenario::{
    Capability, Form, Lint, Modifiers, RepoName, RepoPath, listing, placeholder::RepoField, require,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::branch::check_ref;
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
        require(self.to.is_none() || self.from.is_some(), "`to` is the place for `from`")?;
        for from in self.from.iter().filter(|from| !from.to_string_lossy().contains("${")) {
            files_at(&lint.path(from), self.to.as_ref())?;
        }
        for (path, content) in &self.write {
            let is_content = matches!(content, Value::String(_) | Value::Object(_))
                || content.as_array().is_some_and(|items| items.iter().all(Value::is_object));
            require(is_content, &format!("{} must be text, an object or a list of objects", path.0))?;
            let is_numbered = self.copies.is_none() || path.0.as_str().contains("${index}");
            require(is_numbered, &format!("with `copies`, the path {} needs `${{index}}`", path.0))?;
        }
        Ok(())
    }

    async fn play(self, context: &mut Context<'_>) -> Result<Outputs> {
        let (scene, branch) = (&mut *context.scene, self.branch.as_deref().unwrap_or(DEFAULT_BRANCH));
        let repository = scene.repos.open(&self.repo).await?;
        let mut change = self.change(context.folder).map_err(StepError::failed)?;
        if !scene.site.is_disposable && change.write.keys().any(|path| is_kustomization(path.as_str())) {
            return Err(StepError::failed(
                "a kustomization needs a cluster that the run makes; add `requires: [own-cluster]`",
            ));
        }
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
    fn change(&self, folder: &Path) -> Result<Change, String> {
        let mut change =
            Change { remove: self.remove.iter().map(|path| path.0.clone()).collect(), ..Change::default() };
        for (path, file) in self
            .from
            .iter()
            .map(|from| files_at(&folder.join(from), self.to.as_ref()))
            .next()
            .transpose()?
            .into_iter()
            .flatten()
        {
            change.write.insert(
                path,
                std::fs::read(&file).map_err(|error| format!("cannot read {}: {error}", file.display()))?,
            );
        }
        for (path, content) in &self.write {
            let text = file_text(content);
            let Some(copies) = self.copies else {
                change.write.insert(path.0.clone(), text.into());
                continue;
            };
            for index in 1..=copies.get() {
                let numbered = |text: &str| text.replace("${index}", &index.to_string());
                change.write.insert(
                    RepoPath::try_from(numbered(path.0.as_str())).map_err(|it| it.to_string())?.0,
                    numbered(&text).into(),
                );
            }
        }
        Ok(change)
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

/// Each file in a folder, or the one file, by its path in the repository. Links are followed.
fn files_at(from: &Path, to: Option<&RepoPath>) -> Result<BTreeMap<FilePath, PathBuf>, String> {
    let mut files = BTreeMap::new();
    for entry in walkdir::WalkDir::new(from).follow_links(true).into_iter().filter_entry(|it| it.file_name() != ".git")
    {
        let entry = entry.map_err(|error| format!("cannot read {}: {error}", from.display()))?;
        if entry.file_type().is_file() {
            let place = Path::new(to.map_or("", |to| to.0.as_str()));
            let path = match entry.path().strip_prefix(from) {
                Ok(within) if entry.depth() > 0 => place.join(within),
                _ if to.is_some() => place.to_owned(),
                _ => entry.file_name().into(),
            };
            let path = path.to_str().ok_or_else(|| format!("the name of {} is not UTF-8", entry.path().display()))?;
            files.insert(path.parse::<FilePath>().map_err(|error| error.to_string())?, entry.into_path());
        }
    }
    require(!files.is_empty(), &format!("{} holds no file", from.display())).map(|()| files)
}

/// JSON is YAML too, and leaves no doubt about any scalar.
fn file_text(content: &Value) -> String {
    match content {
        Value::String(text) => text.clone(),
        Value::Array(objects) => objects.iter().map(file_text).collect::<Vec<_>>().join("---\n"),
        object => format!("{object:#}\n"),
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
