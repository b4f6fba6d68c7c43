//! A bare repository, written through `git fast-import`: one process per commit, and no work tree to escape from.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use kubesync_source::{Program, git, program};

/// The branch that a new repository has.
pub const DEFAULT_BRANCH: &str = "main";

/// A repository could not be read or changed.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("cannot {action} the git repository {}", repository.display())]
    Git { action: &'static str, repository: PathBuf, source: program::Error },
    #[error("a repository's path must be absolute, and {} is not", .0.display())]
    Relative(PathBuf),
    #[error("{0:?} is not a name for a branch")]
    Branch(String),
    #[error("cannot remove {0}: the repository has no such file or folder")]
    NoSuchFile(FilePath),
    #[error("{0} cannot be both a file and a folder")]
    FileAndFolder(FilePath),
}

/// A path inside a repository.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct FilePath(String);

/// The text is not a [`FilePath`].
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{0:?} is not a path inside a repository: it must be relative, with no part that is empty, `.`, `..` or `.git`"
)]
pub struct InvalidPath(String);

impl FromStr for FilePath {
    type Err = InvalidPath;

    fn from_str(path: &str) -> Result<Self, InvalidPath> {
        let forbidden = |part: &str| matches!(part, "" | "." | "..") || part.eq_ignore_ascii_case(".git");
        if path.split('/').any(forbidden) || path.contains(char::is_control) {
            return Err(InvalidPath(path.to_owned()));
        }
        Ok(Self(path.to_owned()))
    }
}

impl FilePath {
    /// The path as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether `other` is this path or lies beneath it.
    pub fn covers(&self, other: &Self) -> bool {
        Path::new(&other.0).starts_with(&self.0)
    }

    fn quoted(&self) -> String {
        format!("\"{}\"", self.0.replace('\\', r"\\").replace('"', "\\\""))
    }
}

impl fmt::Display for FilePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// What one commit does. Removals come first.
#[derive(Debug, Clone, Default)]
pub struct Change {
    /// Starts from an empty tree.
    pub clear: bool,
    /// Files and folders to remove. Each must exist.
    pub remove: BTreeSet<FilePath>,
    /// Files to add or replace.
    pub write: BTreeMap<FilePath, Vec<u8>>,
    /// Submodules to add or move, each with its commit.
    pub submodules: BTreeMap<FilePath, String>,
}

impl Change {
    /// Git would skip a removal that matches nothing, and let a file replace a folder, without a word.
    fn check(&self, mut files: BTreeSet<FilePath>) -> Result<(), Error> {
        if let Some(missing) = self.remove.iter().find(|path| !files.iter().any(|file| path.covers(file))) {
            return Err(Error::NoSuchFile(missing.clone()));
        }
        files.retain(|file| !self.clear && !self.remove.iter().any(|path| path.covers(file)));
        files.extend(self.write.keys().chain(self.submodules.keys()).cloned());
        let mut folders =
            files.iter().flat_map(|file| file.0.match_indices('/').map(|(end, _)| FilePath(file.0[..end].to_owned())));
        folders.find(|folder| files.contains(folder)).map_or(Ok(()), |clash| Err(Error::FileAndFolder(clash)))
    }

    fn to_fast_import(&self, branch: &str, parent: Option<&str>, message: &str) -> Vec<u8> {
        let data = |content: &[u8]| [format!("data {}\n", content.len()).as_bytes(), content, b"\n"].concat();
        let mut stream = format!("commit refs/heads/{branch}\nmark :1\ncommitter kubesync <> now\n").into_bytes();
        stream.extend(data(message.as_bytes()));
        stream.extend(parent.into_iter().flat_map(|parent| format!("from {parent}\n").into_bytes()));
        if self.clear {
            stream.extend(b"deleteall\n");
        }
        for path in &self.remove {
            stream.extend(format!("D {}\n", path.quoted()).bytes());
        }
        for (path, content) in &self.write {
            stream.extend(format!("M 100644 inline {}\n", path.quoted()).bytes());
            stream.extend(data(content));
        }
        for (path, commit) in &self.submodules {
            stream.extend(format!("M 160000 {commit} {}\n", path.quoted()).bytes());
        }
        stream.extend(b"\nget-mark :1\n");
        stream
    }
}

/// A bare git repository on this machine. A commit is visible to its readers at once.
#[derive(Debug, Clone)]
pub struct Repository {
    path: PathBuf,
    url: url::Url,
}

impl Repository {
    /// Makes an empty repository at `path`, which must be absolute.
    pub async fn create(path: &Path) -> Result<Self, Error> {
        let repository = Self::open(path)?;
        let mut init = git::client();
        init.args(["init", "--quiet", "--bare", "--template=", "--initial-branch", DEFAULT_BRANCH]).arg(path);
        repository.run("create", &mut init, &[]).await?;
        Ok(repository)
    }

    /// The repository that is already at `path`, which must be absolute.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let url = url::Url::from_file_path(path).map_err(|()| Error::Relative(path.to_owned()))?;
        Ok(Self { path: path.to_owned(), url })
    }

    /// Its folder.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Its `file://` URL.
    pub fn url(&self) -> &str {
        self.url.as_str()
    }

    /// Commits `change` and gives the commit's id. A new branch starts from the default one.
    pub async fn commit(&self, branch: &str, change: &Change, message: &str) -> Result<String, Error> {
        let parent = match self.head(branch).await? {
            None => self.head(DEFAULT_BRANCH).await?,
            head => head,
        };
        change.check(match &parent {
            Some(parent) => self.files(parent).await?,
            None => BTreeSet::new(),
        })?;
        let stream = change.to_fast_import(branch, parent.as_deref(), message);
        let commit =
            self.run("commit to", self.git().args(["fast-import", "--quiet", "--date-format=now"]), &stream).await?;
        Ok(commit.trim().to_owned())
    }

    /// The newest commit of `branch`, if it has one.
    pub async fn head(&self, branch: &str) -> Result<Option<String>, Error> {
        if branch.is_empty() || branch.contains(|c: char| c.is_whitespace() || c.is_control()) {
            return Err(Error::Branch(branch.to_owned()));
        }
        let heads =
            self.run("read", self.git().args(["for-each-ref", "--format=%(objectname) %(refname)"]), &[]).await?;
        let suffix = format!(" refs/heads/{branch}");
        Ok(heads.lines().find_map(|line| line.strip_suffix(&suffix)).map(str::to_owned))
    }

    /// The paths of the files at `revision`.
    pub async fn files(&self, revision: &str) -> Result<BTreeSet<FilePath>, Error> {
        let args = ["ls-tree", "-r", "-z", "--name-only", "--end-of-options", revision];
        let paths = self.run("read", self.git().args(args), &[]).await?;
        Ok(paths.split_terminator('\0').map(|path| FilePath(path.to_owned())).collect())
    }

    /// The text of a file at `revision`.
    pub async fn read(&self, revision: &str, path: &FilePath) -> Result<String, Error> {
        self.run("read", self.git().args(["cat-file", "blob", "--", &format!("{revision}:{path}")]), &[]).await
    }

    /// Points the tag `name` at `revision`.
    pub async fn tag(&self, name: &str, revision: &str) -> Result<(), Error> {
        self.run("tag", self.git().args(["tag", "--force", "--end-of-options", name, revision]), &[]).await.map(drop)
    }

    /// Points a branch at a commit, whatever it was at, or with none deletes it.
    pub async fn move_branch(&self, branch: &str, commit: Option<&str>) -> Result<(), Error> {
        let mut git = self.git();
        git.arg("update-ref").args(commit.is_none().then_some("-d")).arg(format!("refs/heads/{branch}")).args(commit);
        self.run("move a branch of", &mut git, &[]).await.map(drop)
    }

    /// A git command aimed at this repository.
    pub fn git(&self) -> Program {
        let mut git = git::client();
        git.arg("--git-dir").arg(&self.path);
        git
    }

    async fn run(&self, action: &'static str, git: &mut Program, input: &[u8]) -> Result<String, Error> {
        match git.input(input).run().await {
            Ok(stdout) => Ok(String::from_utf8_lossy(&stdout).into_owned()),
            Err(source) => Err(Error::Git { action, repository: self.path.clone(), source }),
        }
    }
}
