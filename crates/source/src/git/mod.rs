//! Follows a branch, a tag or a commit with the `git` program.

mod remote;
#[cfg(test)]
mod tests;

use std::{
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use async_trait::async_trait;
use tempfile::TempDir;

use crate::{
    Access, LIMIT, Program, Snapshot, Source,
    access::without_password,
    snapshot::{clear, scratch},
};

/// The mode of a submodule in git's index.
pub const SUBMODULE_MODE: &str = "160000";
/// With no `HOME`, these keep git from reading settings and from asking for a login.
pub(crate) const ISOLATION: [(&str, &str); 2] = [("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_TERMINAL_PROMPT", "0")];

/// Git, deaf to this machine's settings and logins, and to the variables that a surrounding hook may have set.
pub fn client() -> Program {
    let mut git = Program::bare("git", LIMIT);
    git.envs(ISOLATION);
    git
}

/// Git in a folder that the user named, which in CI often belongs to another account.
pub fn client_in(folder: &Path) -> Program {
    let mut git = client();
    git.current_dir(folder).args(["-c", "safe.directory=*"]);
    git
}

/// A repository could not be fetched.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("cannot fetch the repository: {0}")]
    Fetch(String),
    #[error("cannot fetch a submodule: {0}")]
    Submodule(String),
    #[error("the repository has no branch, tag or commit {0:?}")]
    NoSuchRevision(String),
    #[error("the repository did not answer within {} seconds", .0.as_secs())]
    TimedOut(Duration),
    #[error("cannot write the checkout: {0}")]
    Folder(#[from] io::Error),
}

/// A work tree that holds one commit of a remote repository, with its submodules. It is removed when dropped.
pub struct Checkout {
    folder: TempDir,
    url: String,
    reference: String,
    limit: Duration,
    /// There is none while the files are being changed, nor after that was cut short.
    current: Option<Current>,
}

struct Current {
    /// What the remote's ref pointed at. For an annotated tag, that is not the commit.
    target: String,
    commit: String,
    has_submodules: bool,
}

impl Checkout {
    /// An empty checkout inside `work_dir`, which follows a branch, a tag or a commit's hash.
    pub fn new(work_dir: &Path, url: &str, reference: &str) -> io::Result<Self> {
        let (url, reference) = (url.to_owned(), reference.to_owned());
        Ok(Self { folder: scratch(work_dir, "checkout-")?, url, reference, limit: LIMIT, current: None })
    }

    fn tree(&self) -> PathBuf {
        self.folder.path().join("tree")
    }

    async fn follow(&mut self, access: &Access) -> Result<String, Error> {
        let settings = remote::settings(&self.url, access, self.folder.path())?;
        let (url, wanted, folder, tree) = (self.url.clone(), &self.reference, self.folder.path(), self.tree());
        let git = async |place: &Path, args: &[&str]| {
            let mut git = client();
            git.current_dir(place).envs(settings.clone()).args(args);
            // A submodule's address comes from the repository, and so may not name a folder of this machine.
            let local = if args[0] == "submodule" { "" } else { ":file" };
            git.env("GIT_ALLOW_PROTOCOL", format!("http:https:ssh:git{local}"));
            // The settings of a repository around the work folder must not count.
            git.env("GIT_CEILING_DIRECTORIES", folder.parent().unwrap_or(folder));
            git.text().await.map_err(|error| without_password(&error.words(), &url))
        };
        let listing = git(folder, &["ls-remote", "--", &url, wanted]).await.map_err(Error::Fetch)?;
        let found = find_ref(&listing, wanted);
        let is_hash = wanted.len() >= 4 && wanted.chars().all(|digit| digit.is_ascii_hexdigit());
        let (target, refspecs) = match found {
            Some((target, name)) => (target, vec![name]),
            // A server need not hand out a commit by its hash, and cannot by a short one.
            None if is_hash => (wanted.as_str(), vec!["+refs/heads/*:refs/fetched/*", "+refs/tags/*:refs/tags/*"]),
            None => return Err(Error::NoSuchRevision(wanted.clone())),
        };
        if let Some(current) = self.current.as_ref().filter(|current| current.target == target) {
            return Ok(current.commit.clone());
        }

        let run = async |args: &[&str]| git(&tree, args).await.map_err(Error::Fetch);
        // A git that was killed leaves its locks, and a submodule that has moved leaves its old address.
        if self.current.take().is_none_or(|current| current.has_submodules) {
            [&tree, &folder.join("git")].into_iter().try_for_each(|part| clear(part))?;
            run(&["init", "--quiet", "--template=", "--separate-git-dir=../git"]).await?;
        }
        let depth = found.map(|_| "--depth=1");
        let fetch = ["fetch", "--quiet", "--no-tags", "--no-auto-gc"].into_iter().chain(depth).chain(["--", &url]);
        run(&fetch.chain(refspecs).collect::<Vec<_>>()).await?;
        let fetched = format!("{}^{{commit}}", if found.is_some() { "FETCH_HEAD" } else { target });
        let commit = run(&["rev-parse", "--verify", &fetched]).await;
        let commit = commit.map_err(|_| Error::NoSuchRevision(wanted.clone()))?;
        // The ref may have moved since it was listed, and may move back.
        let has_moved = found.is_some() && commit != target;
        let target = if has_moved { run(&["rev-parse", "--verify", "FETCH_HEAD"]).await? } else { target.to_owned() };
        run(&["checkout", "--quiet", "--force", "--detach", &commit]).await?;
        let index = run(&["ls-files", "--stage"]).await?;
        let has_submodules = index.lines().any(|entry| entry.starts_with(SUBMODULE_MODE));
        if has_submodules {
            // Relative addresses start from this one.
            run(&["config", "--", "remote.origin.url", &url]).await?;
            let update = ["submodule", "--quiet", "update", "--init", "--recursive", "--checkout"];
            git(&tree, &update).await.map_err(Error::Submodule)?;
        }
        self.current = Some(Current { target, commit: commit.clone(), has_submodules });
        Ok(commit)
    }
}

#[async_trait]
impl Source for Checkout {
    async fn fetch(&mut self, access: &Access) -> Result<Snapshot, crate::Error> {
        let limit = self.limit;
        let revision = tokio::time::timeout(limit, self.follow(access)).await.unwrap_or(Err(Error::TimedOut(limit)))?;
        Ok(Snapshot { folder: self.tree(), revision })
    }
}

/// The target and the full name of the ref called `wanted`. `ls-remote` also lists refs that merely end in it.
fn find_ref<'a>(listing: &'a str, wanted: &str) -> Option<(&'a str, &'a str)> {
    let refs = || listing.lines().filter_map(|line| line.split_once('\t'));
    let named = |prefix: &str| refs().find(|(_, name)| name.strip_prefix(prefix) == Some(wanted));
    ["", "refs/heads/", "refs/tags/"].into_iter().find_map(named)
}
