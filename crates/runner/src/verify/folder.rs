//! A user's folder: copied, rendered and read.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use kubesync_api::{
    source::KUSTOMIZATIONS,
    sync::{ErrorResource, SourceFormat, Stage, SyncError, SyncKind},
};
use kubesync_engine::passes::{self, Code, Files, Manifest};
use kubesync_infra::git::{TreeCopy, WorkTree};
use kubesync_objects::yaml;
use kubesync_source::{
    Snapshot,
    kustomize::{self, Kustomize},
};
use serde_json::Value;

use super::{Location, Problem, Remark, Settings, remarks};
use crate::{Plan, secrets::Secrets};

/// A folder as it is on disk, and perhaps as it was at a commit.
pub struct Folder {
    /// The format that it is read in.
    pub format: SourceFormat,
    /// Its path from the top of the repository.
    pub(super) dir: String,
    pub(super) now: Revision,
    pub(super) earlier: Option<Revision>,
    pub(super) secrets: Secrets,
}

pub struct Revision {
    pub copy: TreeCopy,
    /// Its objects, or why they cannot be read.
    pub manifests: Result<Vec<Manifest>, Vec<Problem>>,
    /// Why this machine cannot tell what it declares.
    pub obstacle: Option<String>,
    pub warnings: Vec<Remark>,
    /// The kustomization, if the objects are its output.
    kustomization: Option<String>,
    /// What stands for the top of the repository in that output, unless it is empty, which git could not hold.
    pub rendered: Option<PathBuf>,
}

impl Folder {
    /// Reads the files on disk, and those of the commit `from`.
    pub async fn read(tree: &WorkTree, from: Option<&str>, settings: &Settings, plan: &Plan) -> anyhow::Result<Self> {
        let dir =
            tree.dir().to_str().ok_or_else(|| anyhow::anyhow!("a sync can name only a folder whose path is UTF-8"))?;
        let copy = tree.copy(None).await?;
        let is_hierarchy = || settings.sync.kind == SyncKind::RootSync && has_repo_object(copy.top(), dir);
        let shown = || if is_hierarchy() { SourceFormat::Hierarchy } else { SourceFormat::Unstructured };
        let format = settings.format.unwrap_or_else(shown);
        let kustomize = Kustomize::new(Arc::new(plan.tools.clone()), plan.allows_exec_plugins);
        let kustomize = Kustomize { allows_remote_bases: settings.has_shell, ..kustomize };

        let now = Revision::read(copy, dir, format, &kustomize).await;
        let earlier = match from {
            Some(_) => Some(Revision::read(tree.copy(from).await?, dir, format, &kustomize).await),
            None => None,
        };
        let secrets = Secrets::default();
        for manifest in now.declared().iter().chain(earlier.iter().flat_map(Revision::declared)) {
            secrets.add_from(&manifest.object);
            // A server quotes a value that is of the wrong type, or in the wrong place.
            for field in ["data", "stringData"].into_iter().filter(|_| manifest.object.is_secret()) {
                add_leaves(&secrets, &manifest.object.json()[field]);
            }
        }
        Ok(Self { format, dir: dir.to_owned(), now, earlier, secrets })
    }
}

fn is_dangling(path: &Path) -> bool {
    path.is_symlink() && !path.exists()
}

fn add_leaves(secrets: &Secrets, value: &Value) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| add_leaves(secrets, item)),
        Value::Object(fields) => fields.values().for_each(|field| add_leaves(secrets, field)),
        Value::String(text) => secrets.add(text),
        Value::Number(number) => secrets.add(&number.to_string()),
        Value::Null | Value::Bool(_) => {}
    }
}

/// Each file is looked at alone, so that a broken neighbour does not change the format.
fn has_repo_object(top: &Path, dir: &str) -> bool {
    let files = Files::load(top, &format!("{dir}/system"), SourceFormat::Unstructured).unwrap_or_default();
    let documents =
        files.iter().flat_map(|(_, content)| yaml::objects(&String::from_utf8_lossy(content)).unwrap_or_default());
    documents.into_iter().any(|document| document.content.is("configmanagement.gke.io", "Repo"))
}

impl Revision {
    async fn read(copy: TreeCopy, dir: &str, format: SourceFormat, kustomize: &Kustomize) -> Self {
        let source = Snapshot { folder: copy.top().to_owned(), revision: String::new() };
        let rendered = kustomize.build(&source, dir.as_ref(), &copy.beside("rendered")).await;
        let mut read = Self {
            copy,
            manifests: Ok(Vec::new()),
            obstacle: None,
            warnings: Vec::new(),
            kustomization: None,
            rendered: None,
        };
        match rendered {
            Ok(None) => read.load(&source.folder, dir, format),
            Ok(Some(output)) => {
                let names = KUSTOMIZATIONS.map(|name| Path::new(dir).join(name));
                let file = names.iter().find(|file| source.folder.join(file).exists());
                read.kustomization = file.map(|file| file.display().to_string());
                read.load(&output.folder, dir, format);
                read.rendered = (!read.declared().is_empty()).then_some(output.folder);
            }
            Err(error) => read.refuse(&error),
        }

        // What cannot be read may lie in any submodule, behind a link or a kustomization.
        let is_unreadable = |it: &Problem| {
            it.stage == Stage::Rendering || it.at.iter().any(|at| is_dangling(&source.folder.join(&at.path)))
        };
        let may_be_anywhere = read.manifests.as_ref().is_err_and(|problems| problems.iter().any(is_unreadable));
        let is_needed = |path: &Path| may_be_anywhere || (path.starts_with(dir) && read.kustomization.is_none());
        if let Some(path) = read.copy.missing_submodules.iter().find(|path| is_needed(path)) {
            let advice = "run `git submodule update --init --recursive`";
            read.obstacle = Some(format!("the submodule {} is not checked out; {advice}", path.display()));
        }
        read
    }

    fn load(&mut self, top: &Path, dir: &str, format: SourceFormat) {
        let files = Files::load(top, dir, format);
        self.warnings.extend(files.iter().flat_map(remarks::on_files));
        self.manifests = files.and_then(|files| passes::read(&files)).map_err(|faults| self.problems(faults));
    }

    fn refuse(&mut self, error: &kustomize::Error) {
        use kustomize::Error::{Failed, Machine, NeedsPlugins};
        if matches!(error, NeedsPlugins(_) | Machine(_) | Failed { uses_network: true, .. }) {
            self.obstacle = Some(format!("the folder cannot be rendered on this machine: {error}"));
        }
        let path = error.file().unwrap_or(Path::new("")).to_string_lossy();
        let (at, error) = (vec![self.locate(&path, None)], Code::Rendering.in_file(&path, error));
        self.manifests = Err(vec![Problem { stage: Stage::Rendering, error, at }]);
    }

    /// A rendered file is not in the repository, so its kustomization stands for it.
    pub fn locate(&self, path: &str, line: Option<u64>) -> Location {
        match &self.kustomization {
            Some(kustomization) => Location { path: kustomization.clone(), line: 1 },
            None => Location { path: path.to_owned(), line: line.unwrap_or(1) },
        }
    }

    /// Where an object or a file that an engine names is written. A copy has another namespace than its original.
    pub fn find(&self, resource: &ErrorResource) -> Option<Location> {
        let ErrorResource { gvk, name, namespace, source_path } = resource;
        let named = self.declared().iter().filter(|it| it.object.is(&gvk.group, &gvk.kind) && it.object.name() == name);
        let likeness = |it: &&Manifest| (source_path.ends_with(it.path()), it.object.namespace() == Some(namespace));
        match named.rev().max_by_key(likeness) {
            Some(manifest) => Some(self.locate(manifest.path(), manifest.place(&[]).line)),
            None => (!source_path.is_empty()).then(|| self.locate(self.in_repository(source_path), None)),
        }
    }

    /// Config Sync names a file that it cannot read by its full path in a checkout of its own.
    fn in_repository<'a>(&self, path: &'a str) -> &'a str {
        let mut tails = path.match_indices('/').filter(|_| path.starts_with('/')).map(|(at, _)| &path[at + 1..]);
        tails.find(|tail| self.copy.top().join(tail).is_file()).unwrap_or(path)
    }

    /// An engine's error, with the places of what it is about.
    pub fn problem(&self, (stage, error): (Stage, SyncError)) -> Problem {
        Problem { stage, at: error.error_resources.iter().filter_map(|it| self.find(it)).collect(), error }
    }
}
