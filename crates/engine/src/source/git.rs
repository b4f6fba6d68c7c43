//! Follows a branch or a revision with the `git` program.

use std::{
    io,
    path::{Path, PathBuf},
};

use base64::{Engine as _, engine::general_purpose::STANDARD};
use kubesync_api::sync::{Git, GitStatus};
use tempfile::TempDir;
use tokio::process::Command;

use super::{TIMEOUT, output};

/// What a sync's Secrets hold. It has no `Debug`.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Credentials {
    /// The user name and the token.
    pub login: Option<(Vec<u8>, Vec<u8>)>,
    /// The certificate authority, in PEM.
    pub authority: Option<Vec<u8>>,
}

/// The source could not be fetched.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot fetch the repository: {0}")]
    Git(String),
    #[error("the repository has no branch, tag or commit {0:?}")]
    NoSuchRevision(String),
    #[error("the repository did not answer within {} seconds", TIMEOUT.as_secs())]
    TimedOut,
    #[error("cannot write to the engine's work folder: {0}")]
    Folder(#[from] io::Error),
}

/// A work tree that holds one commit of a remote repository. It is removed when dropped.
pub struct Checkout {
    folder: TempDir,
    spec: Git,
    /// What the remote's ref pointed at, and the commit that is checked out for it. They differ for an annotated tag.
    current: Option<(String, String)>,
}

impl Checkout {
    /// An empty checkout inside `work_dir`.
    pub fn new(work_dir: &Path, spec: Git) -> io::Result<Self> {
        let folder = TempDir::with_prefix_in("checkout-", work_dir.canonicalize()?)?;
        std::fs::create_dir(folder.path().join("tree"))?;
        Ok(Self { folder, spec, current: None })
    }

    /// The top of the work tree, with no symbolic link in it.
    pub fn root(&self) -> PathBuf {
        self.folder.path().join("tree")
    }

    /// Brings the work tree up to date, and gives its commit.
    pub async fn update(&mut self, credentials: &Credentials) -> Result<String, Error> {
        tokio::time::timeout(TIMEOUT, self.follow(credentials)).await.unwrap_or(Err(Error::TimedOut))
    }

    /// The paths of all files in the work tree.
    pub async fn files(&self) -> Result<Vec<String>, Error> {
        let paths = output(self.git().args(["ls-files", "-z"])).await.map_err(Error::Git)?;
        Ok(paths.split_terminator('\0').map(str::to_owned).collect())
    }

    async fn follow(&mut self, credentials: &Credentials) -> Result<String, Error> {
        let GitStatus { repo, branch, revision, .. } = self.spec.status();
        let wanted = if revision == "HEAD" { branch } else { revision };
        let listing = self.remote(credentials, &["ls-remote", "--", &repo, &wanted]).await?;
        let found = find_ref(&listing, &wanted);
        let is_hash = wanted.len() >= 4 && wanted.chars().all(|digit| digit.is_ascii_hexdigit());
        let (target, refspecs) = match found {
            Some((target, name)) => (target, vec![name]),
            // A server need not hand out a commit by its hash, and cannot by a short one.
            None if is_hash => (wanted.as_str(), vec!["+refs/heads/*:refs/fetched/*", "+refs/tags/*:refs/tags/*"]),
            None => return Err(Error::NoSuchRevision(wanted)),
        };
        if let Some((_, commit)) = self.current.as_ref().filter(|(current, _)| current == target) {
            return Ok(commit.clone());
        }

        if self.current.take().is_none() {
            output(self.git().args(["init", "--quiet", "--template="])).await.map_err(Error::Git)?;
        }
        let depth = found.map(|_| "--depth=1");
        let fetch = ["fetch", "--quiet", "--no-tags", "--no-auto-gc"].into_iter().chain(depth).chain(["--", &repo]);
        self.remote(credentials, &fetch.chain(refspecs).collect::<Vec<_>>()).await?;
        let fetched = format!("{}^{{commit}}", if found.is_some() { "FETCH_HEAD" } else { target });
        let commit = output(self.git().args(["rev-parse", "--verify", &fetched])).await;
        let commit = commit.map_err(|_| Error::NoSuchRevision(wanted.clone()))?.trim().to_owned();
        output(self.git().args(["read-tree", "--reset", "-u", &commit])).await.map_err(Error::Git)?;
        self.current = Some((target.to_owned(), commit.clone()));
        Ok(commit)
    }

    /// Git with none of this machine's configuration or credentials.
    fn git(&self) -> Command {
        let mut git = Command::new("git");
        git.current_dir(self.root()).env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        git.env("GIT_DIR", self.folder.path().join("git")).env("GIT_WORK_TREE", self.root());
        git.envs([
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("GIT_TERMINAL_PROMPT", "0"),
            ("GIT_ALLOW_PROTOCOL", "file:http:https"),
        ]);
        git
    }

    async fn remote(&self, credentials: &Credentials, args: &[&str]) -> Result<String, Error> {
        let mut git = self.git();
        // In the environment, because arguments are visible to other users.
        if let Some((username, token)) = &credentials.login {
            let login = STANDARD.encode([username.trim_ascii(), token.trim_ascii()].join(&b':'));
            git.envs([("GIT_CONFIG_COUNT", "1"), ("GIT_CONFIG_KEY_0", "http.extraHeader")]);
            git.env("GIT_CONFIG_VALUE_0", format!("Authorization: Basic {login}"));
        }
        if let Some(authority) = &credentials.authority {
            let file = self.folder.path().join("ca.pem");
            tokio::fs::write(&file, authority).await?;
            git.env("GIT_SSL_CAINFO", file);
        }
        git.envs((self.spec.no_ssl_verify == Some(true)).then_some(("GIT_SSL_NO_VERIFY", "1")));
        git.envs(self.spec.proxy.as_ref().map(|proxy| ("HTTPS_PROXY", proxy)));
        output(git.args(args)).await.map_err(Error::Git)
    }
}

/// The target and the full name of the ref called `wanted`. `ls-remote` also lists refs that merely end in it.
fn find_ref<'a>(listing: &'a str, wanted: &str) -> Option<(&'a str, &'a str)> {
    let refs = || listing.lines().filter_map(|line| line.split_once('\t'));
    let named = |prefix: &str| refs().find(|(_, name)| name.strip_prefix(prefix) == Some(wanted));
    ["", "refs/heads/", "refs/tags/"].into_iter().find_map(named)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_branch_is_not_confused_with_one_that_ends_in_its_name() {
        let listing = "111\trefs/heads/feature/main\n222\trefs/heads/main\n333\trefs/tags/main\n";
        assert_eq!(find_ref(listing, "main"), Some(("222", "refs/heads/main")));
        assert_eq!(find_ref("111\trefs/heads/feature/main\n", "main"), None);
    }
}
