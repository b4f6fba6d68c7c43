//! What every source gives.

use std::{
    io,
    path::{Path, PathBuf},
};

use tempfile::TempDir;

/// A source's files at one revision.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Snapshot {
    /// An absolute path with no symbolic link in it.
    pub folder: PathBuf,
    /// A commit, an image's digest in hex, or a chart's version.
    pub revision: String,
}

impl Snapshot {
    /// The path of each file and link from the top, sorted. Links are not followed, and git's own files are left out.
    pub fn files(&self) -> io::Result<Vec<PathBuf>> {
        let walk = walkdir::WalkDir::new(&self.folder).min_depth(1).sort_by_file_name().into_iter();
        let mut files = Vec::new();
        for entry in walk.filter_entry(|entry| entry.file_name() != ".git") {
            let entry = entry?;
            if let (false, Ok(path)) = (entry.file_type().is_dir(), entry.path().strip_prefix(&self.folder)) {
                files.push(path.to_owned());
            }
        }
        Ok(files)
    }

    /// Where a path really is, if it exists and no link or `..` takes it out of the snapshot.
    pub fn resolve(&self, path: impl AsRef<Path>) -> Option<PathBuf> {
        self.folder.join(path).canonicalize().ok().filter(|real| real.starts_with(&self.folder))
    }
}

/// A new folder in `parent`, with no link in its path. It is removed when dropped.
pub(crate) fn scratch(parent: &Path, prefix: &str) -> io::Result<TempDir> {
    TempDir::with_prefix_in(prefix, parent.canonicalize()?)
}

/// Makes the folder exist and be empty.
pub(crate) fn clear(folder: &Path) -> io::Result<()> {
    match std::fs::remove_dir_all(folder) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => std::fs::create_dir_all(folder),
    }
}
