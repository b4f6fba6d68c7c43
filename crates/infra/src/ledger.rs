//! The record of what kubesync has running on this machine.
//!
//! Each entry is a private folder, made before anything is started in it. Its owner holds a lock on it while it
//! lives. Removal needs nothing but the folder, so `down` and `sweep` do exactly what an owner's clean-up does, and
//! nothing that the ledger does not record is ever touched.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, PipeReader, PipeWriter};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::cluster::kind;
use crate::daemon::{self, Daemon};
use crate::files::{self, cannot};
use crate::name::{InvalidName, Name, random_suffix};

const VERSION: u32 = 1;
const RECORD: &str = "entry.json";
const OWNER_LOCK: &str = "owner.lock";
const REMOVAL_LOCK: &str = "removal.lock";
/// An entry whose folder has this file outlives its owner.
const KEPT: &str = "kept";

/// The ledger could not be read or changed.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("{0} already exists; `kubesync down {0}` removes it")]
    Taken(Name),
    #[error("{name} is in use by process {pid}")]
    InUse { name: Name, pid: u32 },
    #[error("{} is not a ledger entry", path.display())]
    Malformed { path: PathBuf, source: serde_json::Error },
    #[error("{} has version {found}, and this kubesync reads version {VERSION}", path.display())]
    Version { path: PathBuf, found: u32 },
    #[error(transparent)]
    Name(#[from] InvalidName),
    #[error(transparent)]
    Daemon(#[from] daemon::Error),
    #[error(transparent)]
    Kind(#[from] kind::Error),
    #[error(transparent)]
    File(#[from] files::Error),
}

/// What is written down about an entry.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Record {
    version: u32,
    /// Tells this entry from an earlier or later one of the same name.
    pub id: String,
    /// Its name, which is also its folder's.
    pub name: Name,
    /// What it holds and who asked, in words.
    pub purpose: String,
    /// The process that made it.
    pub pid: u32,
    /// When it was made.
    pub created: Timestamp,
    /// When `sweep` may remove it although it was kept.
    pub expires: Option<Timestamp>,
}

/// Whether anyone still wants an entry.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    /// Its owner is alive.
    InUse,
    /// It was asked to outlive its owner.
    Kept,
    /// It was kept, and its time is up.
    Expired,
    /// Its owner died without cleaning up.
    Abandoned,
}

impl Standing {
    fn judge(owner_alive: bool, kept: bool, expires: Option<Timestamp>, now: Timestamp) -> Self {
        match (owner_alive, kept) {
            (true, _) => Self::InUse,
            (false, false) => Self::Abandoned,
            (false, true) if expires.is_some_and(|expires| expires <= now) => Self::Expired,
            (false, true) => Self::Kept,
        }
    }

    /// Whether `sweep` removes such an entry.
    pub fn is_garbage(self) -> bool {
        matches!(self, Self::Expired | Self::Abandoned)
    }
}

/// The folder of all entries.
#[derive(Debug, Clone)]
pub struct Ledger {
    root: PathBuf,
}

impl Ledger {
    /// The user's ledger: `$KUBESYNC_STATE`, else `kubesync` in the XDG state folder.
    pub fn from_env() -> Result<Self, Error> {
        Self::at(&files::user_dir("KUBESYNC_STATE", "XDG_STATE_HOME", ".local/state")?)
    }

    /// The ledger in `root`, which is made if need be.
    pub fn at(root: &Path) -> Result<Self, Error> {
        files::create_private_dir(root)?;
        Ok(Self { root: root.canonicalize().map_err(cannot("resolve", root))? })
    }

    /// Where the entries are.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Makes an entry whose name is `prefix` with a random suffix.
    pub fn claim_unique(&self, prefix: &str, purpose: &str) -> Result<Entry, Error> {
        self.claim(&Name::unique(prefix)?, purpose)
    }

    /// Makes an entry, in place of an abandoned or expired one of that name if there is one.
    pub fn claim(&self, name: &Name, purpose: &str) -> Result<Entry, Error> {
        if let Some(earlier) = self.find(name)?.filter(|earlier| earlier.standing.is_garbage()) {
            earlier.remove()?;
        }
        // The entry gets its name only when it is locked and recorded, so `sweep` never sees half of one.
        let draft = tempfile::Builder::new()
            .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))
            .tempdir_in(&self.root)
            .map_err(cannot("write in", &self.root))?;
        let lock = files::lock(&draft.path().join(OWNER_LOCK))?;
        // It could not be made once the disk is full, which is when a removal matters most.
        files::write(&draft.path().join(REMOVAL_LOCK), "")?;
        let record = Record {
            version: VERSION,
            id: random_suffix(),
            name: name.clone(),
            purpose: purpose.to_owned(),
            pid: std::process::id(),
            created: Timestamp::now(),
            expires: None,
        };
        record.save(draft.path())?;
        let folder = self.root.join(name.as_str());
        let lifeline = io::pipe().map_err(cannot("make a pipe for", &folder))?;
        match fs::rename(draft.path(), &folder) {
            Ok(()) => Ok(Entry(Arc::new(Owned { folder, record, lifeline, _lock: lock }))),
            Err(_) if folder.exists() => Err(Error::Taken(name.clone())),
            Err(error) => Err(cannot("create", &folder)(error).into()),
        }
    }

    /// The entry of that name, if there is one.
    pub fn find(&self, name: &Name) -> Result<Option<Listing>, Error> {
        let folder = self.root.join(name.as_str());
        // The owner is asked first: once it is dead, nothing else changes.
        let owner_alive = files::is_locked(&folder.join(OWNER_LOCK));
        let Some(record) = Record::load(&folder)? else { return Ok(None) };
        let standing = Standing::judge(owner_alive, folder.join(KEPT).exists(), record.expires, Timestamp::now());
        Ok(Some(Listing { record, standing, folder }))
    }

    /// Every entry, by name. One that cannot be read does not hide the others.
    pub fn list(&self) -> Result<Vec<Result<Listing, Error>>, Error> {
        let folders = files::list(&self.root)?;
        let names = folders.iter().filter_map(|folder| folder.file_name()?.to_str()?.parse().ok());
        Ok(names.filter_map(|name| self.find(&name).transpose()).collect())
    }

    /// Like [`list`](Self::list), with only the abandoned and the expired entries.
    pub fn garbage(&self) -> Result<Vec<Result<Listing, Error>>, Error> {
        let mut listings = self.list()?;
        listings.retain(|listing| !listing.as_ref().is_ok_and(|listing| !listing.standing.is_garbage()));
        Ok(listings)
    }
}

impl Record {
    fn save(&self, folder: &Path) -> Result<(), Error> {
        let path = folder.join(RECORD);
        let json = serde_json::to_vec_pretty(self).map_err(|source| Error::Malformed { path: path.clone(), source })?;
        Ok(files::write(&path, json)?)
    }

    fn load(folder: &Path) -> Result<Option<Self>, Error> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let path = folder.join(RECORD);
        let json = match files::read(&path) {
            Err(_) if !path.exists() => return Ok(None),
            json => json?,
        };
        let malformed = |source| Error::Malformed { path: path.clone(), source };
        match serde_json::from_str(&json).map_err(malformed)? {
            Versioned { version: VERSION } => serde_json::from_str(&json).map_err(malformed),
            Versioned { version: found } => Err(Error::Version { path, found }),
        }
    }
}

/// An entry as seen from outside its owner.
#[derive(Debug, Clone)]
pub struct Listing {
    /// What its owner wrote down.
    pub record: Record,
    /// Whether anyone still wants it.
    pub standing: Standing,
    /// Where its files are.
    pub folder: PathBuf,
}

impl Listing {
    /// The names of its parts that have stopped.
    pub fn stopped_parts(&self) -> Result<Vec<String>, Error> {
        let daemons = Daemon::all_in(&self.folder)?;
        let stopped = daemons.iter().filter(|daemon| !daemon.is_running()).map(|daemon| daemon.name().to_owned());
        Ok(stopped.chain(kind::has_stopped(&self.folder).then(|| "kind".to_owned())).collect())
    }

    /// Stops all that it holds and deletes its files. Refuses while its owner is alive.
    pub fn remove(&self) -> Result<(), Error> {
        if self.standing == Standing::InUse {
            return Err(Error::InUse { name: self.record.name.clone(), pid: self.record.pid });
        }
        tear_down(&self.folder, &self.record)
    }
}

/// An entry that this process owns. When the last clone is dropped it is removed, unless it was [kept](Self::keep).
#[derive(Debug, Clone)]
pub struct Entry(Arc<Owned>);

#[derive(Debug)]
struct Owned {
    folder: PathBuf,
    record: Record,
    /// The daemons watch this pipe, and end when it closes.
    lifeline: (PipeReader, PipeWriter),
    _lock: File,
}

impl Entry {
    /// What the ledger says about it.
    pub fn record(&self) -> &Record {
        &self.0.record
    }

    /// Its folder, which other users cannot enter.
    pub fn folder(&self) -> &Path {
        &self.0.folder
    }

    /// The daemon of that name.
    pub fn daemon(&self, name: &str) -> Daemon {
        Daemon::new(self.folder(), name)
    }

    /// Every daemon that was started here.
    pub fn daemons(&self) -> Result<Vec<Daemon>, files::Error> {
        Daemon::all_in(self.folder())
    }

    /// Starts `program` in the entry's folder as the daemon `name`, killing an earlier one of that name.
    pub fn start(
        &self,
        name: &str,
        program: &Path,
        args: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Result<Daemon, daemon::Error> {
        self.start_with(name, program, args, &[])
    }

    /// Like [`start`](Self::start), with more variables.
    pub fn start_with(
        &self,
        name: &str,
        program: &Path,
        args: impl IntoIterator<Item = impl AsRef<OsStr>>,
        variables: &[(&str, &str)],
    ) -> Result<Daemon, daemon::Error> {
        let daemon = self.daemon(name);
        daemon.start(program, args, variables, &self.0.lifeline.0, &self.folder().join(KEPT))?;
        Ok(daemon)
    }

    /// Lets the entry outlive this process: until it is removed by name, or swept after `expires`.
    pub fn keep(&self, expires: Option<Timestamp>) -> Result<(), Error> {
        Record { expires, ..self.record().clone() }.save(self.folder())?;
        Ok(files::write(&self.folder().join(KEPT), "")?)
    }

    /// Stops all that it holds and deletes its files. Unlike dropping it, this reports a failure.
    pub fn remove(&self) -> Result<(), Error> {
        tear_down(self.folder(), self.record())
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        if !self.folder.join(KEPT).exists()
            && let Err(error) = tear_down(&self.folder, &self.record)
        {
            tracing::warn!(%error, "{} was left behind; `kubesync sweep` removes it", self.record.name);
        }
    }
}

/// The record goes last, so that a removal that fails can be tried again.
fn tear_down(folder: &Path, record: &Record) -> Result<(), Error> {
    // Removals take turns; the one that comes second finds the entry gone, or another in its place.
    let turn = files::lock(&folder.join(REMOVAL_LOCK));
    if Record::load(folder)?.is_none_or(|current| current.id != record.id) {
        return Ok(());
    }
    let _turn = turn?;
    Daemon::all_in(folder)?.iter().try_for_each(Daemon::stop)?;
    kind::delete(folder)?;
    let discarded = folder.with_file_name(format!(".removed-{}", record.id));
    fs::rename(folder, &discarded).map_err(cannot("remove", folder))?;
    Ok(fs::remove_dir_all(&discarded).map_err(cannot("remove", &discarded))?)
}

#[cfg(test)]
mod tests;
