//! Clusters that exist for a test.

pub mod kind;
pub mod local;

use std::path::{Path, PathBuf};

use self::local::ControlPlane;
use crate::files;
use crate::ledger::Entry;
use crate::tools::Tools;

/// The administrator's kubeconfig, in the entry's folder.
pub const KUBECONFIG: &str = "kubeconfig";

/// A cluster could not be started or examined.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("cannot start a local cluster")]
    Local(#[from] local::Error),
    #[error(transparent)]
    Kind(#[from] kind::Error),
    #[error(transparent)]
    File(#[from] files::Error),
}

/// What a cluster is made of.
#[derive(Debug, Clone)]
pub enum Backend {
    /// A control plane of child processes. It runs no pods.
    Local,
    /// Containers, by way of the `kind` program.
    Kind(kind::Options),
}

/// A running cluster. It lasts as long as its [`Entry`], of which it holds a clone.
#[derive(Debug, Clone)]
pub struct TestCluster {
    entry: Entry,
    control_plane: Option<ControlPlane>,
}

impl TestCluster {
    /// Starts a cluster in `entry`, and waits until its API server and its controllers are at work.
    pub async fn start(entry: &Entry, backend: &Backend, tools: &Tools) -> Result<Self, Error> {
        let control_plane = match backend {
            Backend::Local => Some(ControlPlane::start(entry, tools).await?),
            Backend::Kind(options) => kind::create(entry, options, tools).await.map(|()| None)?,
        };
        Ok(Self { entry: entry.clone(), control_plane })
    }

    /// The entry that it runs in.
    pub fn entry(&self) -> &Entry {
        &self.entry
    }

    /// The file that holds the administrator's kubeconfig.
    pub fn kubeconfig_path(&self) -> PathBuf {
        self.entry.folder().join(KUBECONFIG)
    }

    /// The administrator's kubeconfig, with the credentials in it.
    pub fn kubeconfig(&self) -> Result<String, Error> {
        Ok(files::read(&self.kubeconfig_path())?)
    }

    /// The processes of a local cluster.
    pub fn control_plane(&self) -> Option<&ControlPlane> {
        self.control_plane.as_ref()
    }
}

/// Copies the logs of all that runs or ran in `entry` to `destination`, even if its cluster never came up.
pub async fn export_logs(entry: &Entry, destination: &Path) -> Result<(), Error> {
    files::create_dir(destination)?;
    for daemon in entry.daemons()? {
        files::write(&destination.join(format!("{}.log", daemon.name())), daemon.log())?;
    }
    Ok(kind::export_logs(entry.folder(), &destination.join("kind")).await?)
}
