//! File operations whose errors name the action and the path.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

/// A file operation failed.
#[derive(Debug, thiserror::Error)]
#[error("cannot {action} {}", path.display())]
pub struct Error {
    action: &'static str,
    path: PathBuf,
    source: io::Error,
}

/// For `map_err`: says what was being done, and to which path.
pub fn cannot(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Error + use<> {
    let path = path.to_owned();
    move |source| Error { action, path, source }
}

/// Reads a text file.
pub fn read(path: &Path) -> Result<String, Error> {
    fs::read_to_string(path).map_err(cannot("read", path))
}

/// Replaces a file in one step, so that a reader never sees a part of it.
pub fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<(), Error> {
    replace(path, content.as_ref(), 0o644)
}

/// Like [`write`], for a file that only its owner may read.
pub fn write_private(path: &Path, content: impl AsRef<[u8]>) -> Result<(), Error> {
    replace(path, content.as_ref(), 0o600)
}

/// Like [`write`], for a file that can be run. Its folder is made if need be.
pub fn write_program(path: &Path, content: &[u8]) -> Result<(), Error> {
    path.parent().map_or(Ok(()), create_dir)?;
    replace(path, content, 0o755)
}

fn replace(path: &Path, content: &[u8], mode: u32) -> Result<(), Error> {
    let attempt = || {
        let folder = path.parent().unwrap_or(Path::new("."));
        let mut draft = tempfile::Builder::new().permissions(fs::Permissions::from_mode(mode)).tempfile_in(folder)?;
        draft.write_all(content)?;
        draft.persist(path)?;
        Ok(())
    };
    attempt().map_err(cannot("write", path))
}

/// Makes a folder and its parents.
pub fn create_dir(path: &Path) -> Result<(), Error> {
    fs::create_dir_all(path).map_err(cannot("create", path))
}

/// Like [`create_dir`], for a folder that only its owner may enter.
pub fn create_private_dir(path: &Path) -> Result<(), Error> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(cannot("create", path))
}

/// What a folder holds, sorted by name.
pub fn list(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let attempt = || fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>();
    let mut paths = attempt().map_err(cannot("list", folder))?;
    paths.sort();
    Ok(paths)
}

/// A disk with too little room.
#[derive(Debug, thiserror::Error)]
#[error("the disk that holds {} has only {free} MiB free", folder.display())]
pub struct Full {
    folder: PathBuf,
    free: u64,
}

/// Fails if the folder's disk is known to have fewer than this many MiB free.
pub fn require_room(folder: &Path, mebibytes: u64) -> Result<(), Full> {
    // Some file systems in user space report no size at all.
    let Some(disk) = rustix::fs::statvfs(folder).ok().filter(|disk| disk.f_blocks > 0) else { return Ok(()) };
    let free = disk.f_bavail.saturating_mul(disk.f_frsize) >> 20;
    if free < mebibytes { Err(Full { folder: folder.to_owned(), free }) } else { Ok(()) }
}

/// Opens `path` for appending and waits for its lock, which lasts until every copy of the handle is closed.
pub(crate) fn lock(path: &Path) -> Result<fs::File, Error> {
    let file = fs::File::options().create(true).append(true).open(path).map_err(cannot("open", path))?;
    file.lock().map_err(cannot("lock", path))?;
    Ok(file)
}

/// Whether a living process holds the [`lock`] on `path`. Unlike a process id, this cannot be fooled by a zombie or
/// by a new process with the same number.
pub(crate) fn is_locked(path: &Path) -> bool {
    fs::File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(fs::TryLockError::WouldBlock)))
}

/// The folder that `variable` names; else `kubesync` in the XDG folder `xdg`, whose default is `under_home`.
pub(crate) fn user_dir(variable: &str, xdg: &str, under_home: &str) -> Result<PathBuf, Error> {
    let named = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let base = || named(xdg).or_else(|| Some(std::env::home_dir()?.join(under_home)));
    named(variable)
        .or_else(|| Some(base()?.join("kubesync")))
        .ok_or_else(|| io::Error::other(format!("there is no home folder; set {variable}")))
        .and_then(std::path::absolute)
        .map_err(cannot("find", &Path::new("~").join(under_home)))
}
