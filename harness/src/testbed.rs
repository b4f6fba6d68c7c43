//! A cluster with an engine on it, for scenarios to be played on.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, UdpSocket};
use std::path::PathBuf;
use std::time::Duration;

use kubesync_api::keys::SYSTEM_NAMESPACE;
use kubesync_api::sync::{self, SyncKind};
use kubesync_infra::cluster::{self, Backend, TestCluster};
use kubesync_infra::engine::config_sync::{self, Manifest};
use kubesync_infra::engine::{self, HostEngine};
use kubesync_infra::ledger::{self, Entry};
use kubesync_infra::tools::{Tool, Tools};
use kubesync_objects::{Cluster, ConnectError, Connection, Deadline, ObjectRef, Selector};
use serde::Deserialize;

use crate::play::Fixtures;

/// Enough for the real Config Sync to pull its images.
pub const INSTALL_LIMIT: Duration = Duration::from_mins(10);

/// A testbed could not be set up or torn down.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("the cluster already has a RootSync called root-sync, and scenarios would overwrite it")]
    RootSyncTaken,
    #[error("cannot tell at which address the cluster's pods reach this machine; give --git-address")]
    NoGitAddress,
    #[error("cannot find the running kubesync program")]
    Program(#[source] std::io::Error),
    #[error(transparent)]
    Start(#[from] cluster::Error),
    #[error(transparent)]
    Connect(#[from] ConnectError),
    #[error(transparent)]
    Cluster(#[from] kubesync_objects::Error),
    #[error(transparent)]
    Engine(#[from] engine::Error),
    #[error(transparent)]
    Ledger(#[from] ledger::Error),
}

/// What a scenario may need, and a testbed may lack.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Capability {
    /// The cluster runs pods.
    Pods,
    /// The cluster collects garbage, and finishes the deletion of a namespace.
    Controllers,
    /// The engine runs on this machine, where it can be put behind a proxy and restarted.
    HostEngine,
    /// The engine is the real Config Sync.
    ConfigSync,
    /// The run made the cluster, so nothing on it can be lost.
    OwnCluster,
}

impl Capability {
    /// The word for it in a scenario's `requires`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Pods => "pods",
            Self::Controllers => "controllers",
            Self::HostEngine => "host-engine",
            Self::ConfigSync => "config-sync",
            Self::OwnCluster => "own-cluster",
        }
    }
}

/// Which cluster to use.
#[derive(Debug, Clone)]
pub enum ClusterPlan {
    /// One that is made for the purpose, and deleted afterwards.
    New(Backend),
    /// One of the user's, which must be left as it was found.
    Existing {
        /// The file that names it.
        kubeconfig: PathBuf,
        /// The context to use instead of the file's current one.
        context: Option<String>,
    },
}

/// Which engine to use.
#[derive(Debug, Clone)]
pub enum EnginePlan {
    /// Our own, on the host.
    Builtin,
    /// This release of Config Sync, as pods.
    ConfigSync(Manifest),
    /// This release of Config Sync, with its programs on the host. The cluster must be a local one.
    ConfigSyncOnHost {
        /// The release.
        manifest: Manifest,
        /// The folder of its programs.
        programs: PathBuf,
    },
    /// Whatever already runs in the cluster.
    Installed,
}

/// What a testbed is to be made of.
#[derive(Debug, Clone)]
pub struct Plan {
    /// The cluster.
    pub cluster: ClusterPlan,
    /// The engine.
    pub engine: EnginePlan,
    /// Where an engine in the cluster reaches this machine, if the user said.
    pub git_address: Option<IpAddr>,
    /// Where programs come from.
    pub tools: Tools,
}

impl Plan {
    /// The value of `--cluster`.
    pub fn cluster_name(&self) -> &'static str {
        match self.cluster {
            ClusterPlan::New(Backend::Local) => "local",
            ClusterPlan::New(Backend::Kind(_)) => "kind",
            ClusterPlan::Existing { .. } => "existing",
        }
    }

    /// The value of `--engine`.
    pub fn engine_name(&self) -> &'static str {
        match self.engine {
            EnginePlan::Builtin => "builtin",
            EnginePlan::ConfigSync(_) | EnginePlan::ConfigSyncOnHost { .. } => "config-sync",
            EnginePlan::Installed => "installed",
        }
    }

    /// Whether the cluster is deleted afterwards, so that nothing in it is worth keeping.
    pub fn is_disposable(&self) -> bool {
        matches!(self.cluster, ClusterPlan::New(_))
    }

    /// Why the testbed will lack `capability`, if it will.
    pub fn lacks(&self, capability: Capability) -> Option<&'static str> {
        let builtin = matches!(self.engine, EnginePlan::Builtin);
        let on_host = builtin || matches!(self.engine, EnginePlan::ConfigSyncOnHost { .. });
        let local = matches!(self.cluster, ClusterPlan::New(Backend::Local));
        match capability {
            Capability::Pods if local => Some("needs pods, which the local cluster does not run; use --cluster kind"),
            Capability::Controllers if local && !self.tools.can_get(Tool::KubeControllerManager) => {
                Some("needs kube-controller-manager, which this machine lacks; use --cluster kind")
            }
            Capability::HostEngine if !on_host => Some("needs an engine that runs on this machine"),
            Capability::ConfigSync if builtin => Some("needs the real Config Sync, and the engine is the built-in one"),
            Capability::OwnCluster if !self.is_disposable() => Some("needs a cluster that the run makes"),
            Capability::Pods
            | Capability::Controllers
            | Capability::HostEngine
            | Capability::ConfigSync
            | Capability::OwnCluster => None,
        }
    }

    /// The kubeconfig of the testbed in `entry`.
    pub fn kubeconfig(&self, entry: &Entry) -> PathBuf {
        match &self.cluster {
            ClusterPlan::New(_) => entry.folder().join(cluster::KUBECONFIG),
            ClusterPlan::Existing { kubeconfig, .. } => kubeconfig.clone(),
        }
    }

    fn connection(&self, entry: &Entry) -> Connection {
        let context = match &self.cluster {
            ClusterPlan::New(_) => None,
            ClusterPlan::Existing { context, .. } => context.clone(),
        };
        Connection { context, ..Connection::from_file(self.kubeconfig(entry)) }
    }

    /// Makes the testbed in `entry`. Whether that succeeds, fails or is dropped, [`Self::tear_down`] undoes it.
    pub async fn set_up(&self, entry: &Entry) -> Result<Testbed, Error> {
        if let ClusterPlan::New(backend) = &self.cluster {
            let cluster = TestCluster::start(entry, backend, &self.tools).await?;
            if let (Some(control_plane), EnginePlan::ConfigSyncOnHost { .. }) = (cluster.control_plane(), &self.engine)
            {
                control_plane.make_pods().map_err(cluster::Error::from)?;
            }
        }
        let connection = self.connection(entry);
        let cluster = connection.open().await?;
        let root_sync =
            ObjectRef::new(sync::API_VERSION, SyncKind::RootSync.as_str(), Some(SYSTEM_NAMESPACE), "root-sync");
        if !self.is_disposable() && cluster.once().get(&root_sync).await?.is_some() {
            return Err(Error::RootSyncTaken);
        }

        let installer = cluster.within(Deadline::after(INSTALL_LIMIT));
        let program = std::env::current_exe().map_err(Error::Program)?;
        let engine = match &self.engine {
            EnginePlan::Builtin => Engine::OnHost(HostEngine::builtin(entry, &program, &connection, &installer).await?),
            EnginePlan::ConfigSyncOnHost { manifest, programs } => {
                let engine = HostEngine::config_sync(entry, &program, programs).await?;
                config_sync::install(entry, &installer, manifest).await?;
                Engine::OnHost(engine)
            }
            EnginePlan::ConfigSync(manifest) => {
                config_sync::install(entry, &installer, manifest).await?;
                self.in_cluster(&installer).await?
            }
            EnginePlan::Installed if config_sync::is_installed(&installer).await? => {
                self.in_cluster(&installer).await?
            }
            EnginePlan::Installed => return Err(engine::Error::NotInstalled.into()),
        };
        Ok(Testbed {
            plan: self.clone(),
            entry: entry.clone(),
            connection,
            cluster,
            engine,
            fixtures: Fixtures::default(),
        })
    }

    async fn in_cluster(&self, cluster: &Cluster) -> Result<Engine, Error> {
        if let Some(git_address) = self.git_address {
            return Ok(Engine::InCluster { git_address });
        }
        let nodes = cluster.list(&cluster.kind("v1", "Node").await?, &Selector::default()).await?;
        let addresses = nodes.iter().filter_map(|node| node.json()["status"]["addresses"].as_array()).flatten();
        let mut nodes =
            addresses.filter(|it| it["type"] == "InternalIP").filter_map(|it| it["address"].as_str()?.parse().ok());
        Ok(Engine::InCluster { git_address: nodes.find_map(own_address_towards).ok_or(Error::NoGitAddress)? })
    }

    /// Removes the testbed in `entry`. From an existing cluster that is the engine, if we installed it.
    pub async fn tear_down(&self, entry: &Entry, deadline: Deadline) -> Result<(), Error> {
        let uninstalled = async {
            if !self.is_disposable() {
                engine::uninstall(entry.folder(), &self.connection(entry).open().await?.within(deadline), true).await?;
            }
            Ok(())
        };
        let uninstalled = uninstalled.await;
        let entry = entry.clone();
        kubesync_infra::blocking(move || entry.remove()).await?;
        uninstalled
    }
}

/// Asks the routing table. Connecting a UDP socket sends nothing.
fn own_address_towards(peer: IpAddr) -> Option<IpAddr> {
    let any: IpAddr = if peer.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let socket = UdpSocket::bind((any, 0)).ok()?;
    socket.connect((peer, 9)).ok()?;
    Some(socket.local_addr().ok()?.ip())
}

/// A running engine.
#[derive(Clone)]
pub enum Engine {
    /// Processes of this machine.
    OnHost(HostEngine),
    /// Pods, which cannot read this machine's files.
    InCluster {
        /// Where a git server must listen for them to reach it.
        git_address: IpAddr,
    },
}

/// A cluster with an engine on it.
#[derive(Clone)]
pub struct Testbed {
    /// What it is made of, and so what it can do.
    pub plan: Plan,
    /// Files and processes made in here go with the testbed.
    pub entry: Entry,
    /// How `cluster` was opened.
    pub connection: Connection,
    /// The cluster, as its administrator. It has no deadline yet: see [`Cluster::within`].
    pub cluster: Cluster,
    /// The engine.
    pub engine: Engine,
    /// What its scenarios share.
    pub fixtures: Fixtures,
}
