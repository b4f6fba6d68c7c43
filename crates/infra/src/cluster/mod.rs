//! Clusters that exist for a test.

mod container_engine;
pub mod kind;
pub mod local;
mod network;
mod roles;

use std::path::{Path, PathBuf};
use std::time::Duration;

use kubesync_objects::{Cluster, Connection, Deadline};

use self::local::ControlPlane;
pub use self::network::address_for_pods;
use crate::files;
use crate::ledger::Entry;
use crate::tools::{Kubernetes, Tools};

/// The administrator's kubeconfig, in the entry's folder.
pub const KUBECONFIG: &str = "kubeconfig";
/// How long the requests may take that complete a start.
const SET_UP_LIMIT: Duration = Duration::from_mins(1);

/// A cluster could not be started or examined.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("cannot start a local cluster")]
    Local(#[from] local::Error),
    #[error(transparent)]
    Kind(#[from] kind::Error),
    #[error("Kubernetes {wanted} was asked for, but the cluster has {found}; does a node image say otherwise?")]
    Version { wanted: Kubernetes, found: String },
    #[error("cannot connect to the new cluster")]
    Connect(#[from] kubesync_objects::ConnectError),
    #[error(transparent)]
    Request(#[from] kubesync_objects::Error),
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
    /// It has the version of Kubernetes that `tools` were asked for.
    pub async fn start(entry: &Entry, backend: &Backend, tools: &Tools) -> Result<Self, Error> {
        let control_plane = match backend {
            Backend::Local => Some(ControlPlane::start(entry, tools).await?),
            Backend::Kind(options) => {
                // The id keeps the name apart from every cluster that is not this entry's.
                let name = format!("ks-{}-{}", entry.record().name, entry.record().id);
                kind::create(entry.folder(), name, options, tools, |name, program, args| {
                    entry.start(name, program, args)
                })
                .await?;
                None
            }
        };
        let cluster = Self { entry: entry.clone(), control_plane };
        if cluster.control_plane().is_some_and(|plane| !plane.has_controllers()) {
            roles::aggregate(&cluster.client().await?).await?;
        }
        if let Some(wanted) = tools.kubernetes() {
            let found = server_version(&cluster.client().await?).await?;
            if !wanted.is_met_by(&found) {
                return Err(Error::Version { wanted, found });
            }
        }
        Ok(cluster)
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

    async fn client(&self) -> Result<Cluster, Error> {
        Ok(Connection::from_file(self.kubeconfig_path()).open().await?.within(Deadline::after(SET_UP_LIMIT)))
    }
}

/// The version that an API server reports, such as `v1.34.3`.
pub async fn server_version(cluster: &Cluster) -> Result<String, kubesync_objects::Error> {
    let answer = cluster.call(http::Method::GET, "/version", None).await?;
    let answer: serde_json::Value = serde_json::from_slice(&answer).unwrap_or_default();
    Ok(answer["gitVersion"].as_str().unwrap_or("an unknown version").to_owned())
}

/// Copies the logs of all that runs or ran in `entry` to `destination`, even if its cluster never came up.
///
/// Those of this machine's processes pass through `scrub`.
pub async fn export_logs(entry: &Entry, destination: &Path, scrub: impl Fn(&mut String)) -> Result<(), Error> {
    files::create_dir(destination)?;
    for daemon in entry.daemons()? {
        let mut log = daemon.log();
        scrub(&mut log);
        files::write(&destination.join(format!("{}.log", daemon.name())), log)?;
    }
    Ok(kind::export_logs(entry.folder(), &destination.join("kind")).await?)
}
