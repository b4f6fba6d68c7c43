//! Puts a sync engine on a cluster, and takes it off again.

pub mod config_sync;
mod host;
mod installation;
mod ports;

use std::path::PathBuf;

pub use host::{HostEngine, Route, token};
pub use installation::{name_cluster, uninstall};
use kubesync_objects::{ConnectError, InvalidObject, ObjectId, order, yaml};
pub use ports::{note_served_ports, served_ports};

use crate::{daemon, download, files};

/// An engine could not be installed, started or removed.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error(
        "the cluster has the CRD {0}, which kubesync did not install, and the built-in engine never runs beside a \
         real Config Sync; `--engine installed` uses the one that is there"
    )]
    ForeignCrd(String),
    #[error("the cluster already has Config Sync's CRDs; `--engine installed` uses the engine that is there")]
    AlreadyInstalled,
    #[error("the cluster has no RootSync CRD, so Config Sync is not installed on it")]
    NotInstalled,
    #[error("the engine's CRDs and namespace were left on the cluster, as removing them would delete {}", list(.0))]
    StillUsed(Vec<ObjectId>),
    #[error("cannot read the Config Sync manifest")]
    Manifest(#[from] yaml::Error),
    #[error("the manifest does not define RootSync, so it is not a Config Sync release")]
    NotConfigSync,
    #[error("the cluster already has a ConfigMap with the manager's settings, and naming it would overwrite that")]
    AlreadyNamed,
    #[error("the API server gave no token for the engine's ServiceAccount")]
    NoToken,
    #[error("{} is not a list of installed objects", path.display())]
    Record { path: PathBuf, source: serde_json::Error },
    #[error(transparent)]
    Connect(#[from] ConnectError),
    #[error(transparent)]
    Cluster(#[from] kubesync_objects::Error),
    #[error(transparent)]
    Order(#[from] order::Error),
    #[error(transparent)]
    Object(#[from] InvalidObject),
    #[error(transparent)]
    Download(#[from] download::Error),
    #[error(transparent)]
    Daemon(#[from] daemon::Error),
    #[error(transparent)]
    File(#[from] files::Error),
}

fn list(objects: &[ObjectId]) -> String {
    objects.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}
