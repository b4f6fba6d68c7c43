//! A user's folder, copied into a repository of ours without writing anything to theirs.

use std::{
    io,
    path::{Path, PathBuf},
};

use kubesync_source::{git::client_in, program};

use super::Repository;
use crate::files;

/// The folder could not be read.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("{} is not in a git repository, so it has no revisions", .0.display())]
    NoRepository(PathBuf),
    #[error("the repository has no commit {0:?}; a shallow clone must fetch it first")]
    NoSuchRevision(String),
    #[error("cannot copy the folder")]
    Git(#[from] program::Error),
    #[error(transparent)]
    Repository(#[from] super::Error),
    #[error(transparent)]
    File(#[from] files::Error),
}

/// A folder, with the rest of the git repository that it may be in: a kustomization can refer to its neighbours.
pub struct WorkTree {
    top: PathBuf,
    dir: String,
    /// The repository's object store.
    objects: Option<String>,
}

impl WorkTree {
    /// Looks for the repository around `folder`. One that ignores the folder does not count.
    pub async fn open(folder: &Path) -> Result<Self, Error> {
        let is_folder = |path: PathBuf| if path.is_dir() { Ok(path) } else { Err(io::ErrorKind::NotADirectory.into()) };
        let folder = folder.canonicalize().and_then(is_folder).map_err(files::cannot("read", folder))?;
        let ask = ["rev-parse", "--path-format=absolute", "--show-toplevel", "--git-path", "objects", "--show-prefix"];
        let answer = client_in(&folder).args(ask).text().await.unwrap_or_default();
        let is_ignored = client_in(&folder).args(["check-ignore", "--quiet", "."]).text().await.is_ok();
        Ok(match answer.lines().collect::<Vec<_>>()[..] {
            [top, objects, ref dir @ ..] if !is_ignored || dir.is_empty() => {
                Self { top: top.into(), dir: dir.concat(), objects: Some(objects.to_owned()) }
            }
            _ => Self { top: folder, dir: String::new(), objects: None },
        })
    }

    /// The folder's path from the top of the repository.
    pub fn dir(&self) -> &str {
        &self.dir
    }

    /// The commit that a revision names.
    pub async fn resolve(&self, revision: &str) -> Result<String, Error> {
        self.objects.as_ref().ok_or_else(|| Error::NoRepository(self.top.clone()))?;
        let ask = ["rev-parse", "--verify", "--end-of-options", &format!("{revision}^{{commit}}")];
        client_in(&self.top).args(ask).text().await.map_err(|_| Error::NoSuchRevision(revision.to_owned()))
    }

    /// Commits the files of `commit` to a branch, or else those on disk that git does not ignore.
    pub async fn push(&self, commit: Option<&str>, to: &Repository, branch: &str) -> Result<String, Error> {
        if let Some(objects) = &self.objects {
            files::write(&to.path().join("objects/info/alternates"), format!("{objects}\n"))?;
        }
        let run = async |args: &[&str]| {
            let identity = ["-c", "user.name=kubesync", "-c", "user.email=kubesync@localhost"];
            to.git().current_dir(&self.top).arg("--work-tree=.").args(identity).args(args).text().await
        };
        let tree = if let Some(commit) = commit {
            format!("{commit}^{{tree}}")
        } else {
            // A file that is tracked counts even if it is ignored.
            if let Ok(head) = self.resolve("HEAD").await {
                run(&["read-tree", &head]).await?;
            }
            run(&["add", "--all"]).await?;
            run(&["write-tree"]).await?
        };
        let parent = to.head(branch).await?;
        let mut args = vec!["commit-tree", "-m", "Copy the files", &tree];
        args.extend(parent.iter().flat_map(|parent| ["-p", parent]));
        let pushed = run(&args).await?;
        run(&["update-ref", &format!("refs/heads/{branch}"), &pushed]).await?;
        Ok(pushed)
    }

    /// The folder's YAML and JSON files that have a byte-order mark, in a commit that was pushed to `repository`.
    pub async fn marked_files(&self, repository: &Repository, commit: &str) -> Vec<String> {
        let mut grep = repository.git();
        grep.args(["-c", "core.quotePath=false", "grep", "--files-with-matches", "-e", "^\u{feff}", commit, "--"]);
        grep.args(kubesync_api::source::MANIFEST_EXTENSIONS.map(|extension| format!("{}*.{extension}", self.dir)));
        // It also fails when nothing matches.
        let found = grep.text().await.unwrap_or_default();
        found.lines().filter_map(|line| Some(line.split_once(':')?.1.to_owned())).collect()
    }
}
