//! A user's folder, copied as git would see it without writing anything to their repository.

use std::{
    ffi::OsStr,
    io,
    os::unix::ffi::OsStrExt as _,
    path::{Path, PathBuf},
};

use kubesync_api::source::is_kustomization;
use kubesync_source::{
    Program,
    git::{SUBMODULE_MODE, client_in},
    program,
};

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
    dir: PathBuf,
    is_repository: bool,
}

/// The files of a [`WorkTree`] at one time, with those of its submodules among them.
pub struct TreeCopy {
    scratch: tempfile::TempDir,
    top: PathBuf,
    /// The submodules whose files this machine lacks, from the top.
    pub missing_submodules: Vec<PathBuf>,
}

impl WorkTree {
    /// Looks for the repository around `folder`. One that ignores the folder does not count.
    pub async fn open(folder: &Path) -> Result<Self, Error> {
        let is_folder = |path: PathBuf| if path.is_dir() { Ok(path) } else { Err(io::ErrorKind::NotADirectory.into()) };
        let folder = folder.canonicalize().and_then(is_folder).map_err(files::cannot("read", folder))?;
        let top = ask_path(&folder, &["--show-toplevel"]).await.ok();
        let dir = top.as_ref().and_then(|top| folder.strip_prefix(top).ok()).map(Path::to_owned);
        let is_ignored = reader(&folder).args(["check-ignore", "--quiet", "."]).run().await.is_ok();
        Ok(match top.zip(dir) {
            Some((top, dir)) if !is_ignored || top == folder => Self { top, dir, is_repository: true },
            _ => Self { top: folder, dir: PathBuf::new(), is_repository: false },
        })
    }

    /// The folder's path from the top of the repository.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Whether a git repository is around the folder.
    pub fn is_repository(&self) -> bool {
        self.is_repository
    }

    /// The commit that a revision names.
    pub async fn resolve(&self, revision: &str) -> Result<String, Error> {
        if !self.is_repository {
            return Err(Error::NoRepository(self.top.clone()));
        }
        let ask = ["rev-parse", "--verify", "--end-of-options", &format!("{revision}^{{commit}}")];
        reader(&self.top).args(ask).text().await.map_err(|_| Error::NoSuchRevision(revision.to_owned()))
    }

    /// Copies the files of `commit`, or else those on disk that git tracks or does not ignore.
    ///
    /// What is outside the folder comes along only if a link or a kustomization in it could reach there.
    pub async fn copy(&self, commit: Option<&str>) -> Result<TreeCopy, Error> {
        let temporary = std::env::temp_dir();
        let scratch = temporary.canonicalize().and_then(|real| tempfile::TempDir::with_prefix_in("kubesync-", real));
        let scratch = scratch.map_err(files::cannot("write to", &temporary))?;
        let mut copy = TreeCopy { top: scratch.path().join("files"), scratch, missing_submodules: Vec::new() };
        files::create_dir(&copy.top)?;
        match commit {
            Some(commit) => self.copy_commit(commit, &mut copy).await?,
            None => self.copy_disk(&mut copy).await?,
        }
        Ok(copy)
    }

    fn narrow(&self, paths: &mut Vec<PathBuf>, is_link: impl Fn(&Path) -> bool) {
        if !paths.iter().any(|path| path.starts_with(&self.dir) && (is_kustomization(path) || is_link(path))) {
            paths.retain(|path| path.starts_with(&self.dir));
        }
    }

    async fn copy_disk(&self, copy: &mut TreeCopy) -> Result<(), Error> {
        let (mut paths, mut repositories) = (Vec::new(), vec![PathBuf::new()]);
        while let Some(prefix) = repositories.pop() {
            let mut git = reader(&self.top.join(&prefix));
            if !self.is_repository && prefix.as_os_str().is_empty() {
                let empty = Repository::create(&copy.scratch.path().join("empty")).await?;
                git.arg("--git-dir").arg(empty.path()).arg("--work-tree=.");
            }
            let listing = git.args(["ls-files", "-z", "--stage", "--others", "--exclude-standard"]).run().await?;
            for (mode, _, path) in entries(&listing) {
                let path = prefix.join(path);
                let found = self.top.join(&path).symlink_metadata().ok();
                let is_folder = found.as_ref().is_some_and(std::fs::Metadata::is_dir);
                if is_folder && self.top.join(&path).join(".git").exists() {
                    repositories.push(path);
                } else if is_folder && mode == SUBMODULE_MODE {
                    copy.missing_submodules.push(path);
                } else if found.is_some_and(|it| it.is_file() || it.is_symlink()) {
                    paths.push(path);
                }
            }
        }
        self.narrow(&mut paths, |path| self.top.join(path).is_symlink());
        // A file with a merge conflict is listed for each side. Files beneath a folder that became a link are gone.
        paths.sort();
        paths.dedup_by(|later, earlier| later.starts_with(earlier));
        for path in &paths {
            let (from, to) = (self.top.join(path), copy.top.join(path));
            files::create_dir(to.parent().unwrap_or(&to))?;
            let copied = match from.read_link() {
                Ok(target) => std::os::unix::fs::symlink(target, to),
                Err(_) => std::fs::copy(&from, to).map(drop),
            };
            copied.map_err(files::cannot("copy", &from))?;
        }
        if !paths.iter().any(|path| path.starts_with(&self.dir)) {
            // Git cannot hold an empty folder.
            files::create_dir(&copy.top.join(&self.dir))?;
            files::write(&copy.top.join(&self.dir).join(".keep"), "")?;
        }
        Ok(())
    }

    async fn copy_commit(&self, commit: &str, copy: &mut TreeCopy) -> Result<(), Error> {
        // It borrows the user's objects, and has none of their settings.
        let borrower = Repository::create(&copy.scratch.path().join("borrower")).await?;
        let mut trees = vec![(PathBuf::new(), commit.to_owned())];
        while let Some((prefix, commit)) = trees.pop() {
            let (folder, target) = (self.top.join(&prefix), copy.top.join(&prefix));
            let objects = ask_path(&folder, &["--git-path", "objects"]).await.unwrap_or_default();
            files::write(&borrower.path().join("objects/info/alternates"), objects.as_os_str().as_bytes())?;
            files::create_dir(&target)?;
            let git = |args: &[&str]| {
                let mut git = borrower.git();
                git.current_dir(&target).arg("--work-tree=.").args(args);
                git
            };
            match git(&["read-tree", &commit]).run().await {
                Ok(_) => {}
                Err(error) if prefix.as_os_str().is_empty() => return Err(error.into()),
                Err(_) => {
                    copy.missing_submodules.push(prefix);
                    continue;
                }
            }
            let listing = git(&["ls-files", "-z", "--stage"]).run().await?;
            let (submodules, plain): (Vec<_>, Vec<_>) =
                entries(&listing).partition(|(mode, ..)| *mode == SUBMODULE_MODE);
            trees.extend(submodules.iter().map(|(_, commit, path)| (prefix.join(path), (*commit).to_owned())));
            let mut paths: Vec<_> = plain.iter().map(|(.., path)| path.to_path_buf()).collect();
            if submodules.is_empty() && prefix.as_os_str().is_empty() {
                let links: Vec<_> =
                    plain.iter().filter(|(mode, ..)| *mode == LINK_MODE).map(|(.., path)| *path).collect();
                self.narrow(&mut paths, |path| links.contains(&path));
            }
            let wanted: Vec<_> = paths.iter().flat_map(|path| [path.as_os_str().as_bytes(), b"\0"]).collect();
            git(&["checkout-index", "-z", "--stdin"]).input(wanted.concat()).run().await?;
        }
        Ok(())
    }
}

impl TreeCopy {
    /// What stands for the top of the repository. Its path has no link in it.
    pub fn top(&self) -> &Path {
        &self.top
    }

    /// A place for what is made from the files, which goes with them.
    pub fn beside(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// Commits the files, or what was `made` from them, to a branch, even if it has the same ones. Gives the commit.
    pub async fn push(&self, made: Option<&Path>, to: &Repository, branch: &str) -> Result<String, Error> {
        let run = async |args: &[&str]| {
            let identity = ["-c", "user.name=kubesync", "-c", "user.email=kubesync@localhost"];
            to.git().current_dir(made.unwrap_or(&self.top)).arg("--work-tree=.").args(identity).args(args).text().await
        };
        run(&["read-tree", "--empty"]).await?;
        run(&["add", "--all", "--force"]).await?;
        let (tree, parent) = (run(&["write-tree"]).await?, to.head(branch).await?);
        let mut args = vec!["commit-tree", "-m", "Copy the files", &tree];
        args.extend(parent.iter().flat_map(|parent| ["-p", parent]));
        let pushed = run(&args).await?;
        run(&["update-ref", &format!("refs/heads/{branch}"), &pushed]).await?;
        Ok(pushed)
    }
}

const LINK_MODE: &str = "120000";

/// Git in the user's repository, which must not start a program that the repository's settings name.
fn reader(folder: &Path) -> Program {
    let mut git = client_in(folder);
    git.args(["-c", "core.fsmonitor=false"]);
    git
}

async fn ask_path(folder: &Path, question: &[&str]) -> Result<PathBuf, program::Error> {
    let answer = reader(folder).args(["rev-parse", "--path-format=absolute"]).args(question).run().await?;
    Ok(OsStr::from_bytes(answer.strip_suffix(b"\n").unwrap_or(&answer)).into())
}

/// The mode, the hash and the path of each line of `ls-files -z --stage`. An untracked file has only a path.
fn entries(listing: &[u8]) -> impl Iterator<Item = (&str, &str, &Path)> {
    listing.split(|byte| *byte == 0).filter(|line| !line.is_empty()).map(|line| {
        let staged = line.iter().position(|byte| *byte == b'\t').and_then(|tab| {
            let [mode, hash, _] = str::from_utf8(&line[..tab]).ok()?.split(' ').collect::<Vec<_>>()[..] else {
                return None;
            };
            (mode.len() == 6 && hash.len() >= 40).then(|| (mode, hash, &line[tab + 1..]))
        });
        let (mode, hash, path) = staged.unwrap_or(("", "", line));
        (mode, hash, Path::new(OsStr::from_bytes(path)))
    })
}
