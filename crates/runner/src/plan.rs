//! What a testbed is to be made of, and so what it can do.

use std::{net::IpAddr, path::PathBuf};

use kubesync_infra::{
    cluster::{self, Backend},
    engine::config_sync::Manifest,
    ledger::Entry,
    tools::{Tool, Tools},
};
use kubesync_objects::Connection;
use kubesync_scenario::Capability;

use crate::Suite;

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
    /// No engine at all.
    None,
}

/// What a testbed is to be made of.
#[derive(Debug, Clone)]
pub struct Plan {
    /// The cluster.
    pub cluster: ClusterPlan,
    /// The engine.
    pub engine: EnginePlan,
    /// The name by which selectors know the cluster. It may be empty.
    pub selected_as: String,
    /// Where an engine in the cluster reaches this machine, if the user said.
    pub git_address: Option<IpAddr>,
    /// Whether an engine on this machine may run a kustomization's own programs.
    pub allows_exec_plugins: bool,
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
            EnginePlan::None => "none",
        }
    }

    /// Whether the cluster is deleted afterwards, so that nothing in it is worth keeping.
    pub fn is_disposable(&self) -> bool {
        matches!(self.cluster, ClusterPlan::New(_))
    }

    /// The engine that a suite gets.
    pub(crate) fn engine_for(&self, suite: &Suite) -> &EnginePlan {
        if suite.has_engine { &self.engine } else { &EnginePlan::None }
    }

    /// Why a testbed for this suite will lack `capability`, if it will.
    pub fn lacks(&self, capability: Capability, suite: &Suite) -> Option<&'static str> {
        let (engine, local) = (self.engine_for(suite), matches!(self.cluster, ClusterPlan::New(Backend::Local)));
        let has_pods = matches!(engine, EnginePlan::ConfigSync(_) | EnginePlan::Installed)
            || suite.controllers.iter().any(|controller| controller.command.is_empty());
        match (capability, engine) {
            (Capability::Pods, _) if local => {
                Some("needs pods, which the local cluster does not run; use --cluster kind")
            }
            (Capability::Controllers, _) if local && !self.tools.can_get(Tool::KubeControllerManager) => {
                Some("needs kube-controller-manager, which this machine lacks; use --cluster kind")
            }
            (Capability::Engine | Capability::ConfigSync, EnginePlan::None) => {
                Some("needs a sync engine, and there is none")
            }
            (Capability::HostEngine, EnginePlan::None) if suite.controllers.is_empty() => {
                Some("needs an engine or a controller")
            }
            // To put pods behind the proxy is to change them.
            (Capability::HostEngine, _) if has_pods && !self.is_disposable() => {
                Some("needs an engine that runs on this machine, or pods in a cluster that the run makes")
            }
            (Capability::ConfigSync, EnginePlan::Builtin) => {
                Some("needs the real Config Sync, and the engine is the built-in one")
            }
            (Capability::OwnCluster, _) if !self.is_disposable() => Some("needs a cluster that the run makes"),
            _ => None,
        }
    }

    /// The kubeconfig of the testbed in `entry`.
    pub fn kubeconfig(&self, entry: &Entry) -> PathBuf {
        match &self.cluster {
            ClusterPlan::New(_) => entry.folder().join(cluster::KUBECONFIG),
            ClusterPlan::Existing { kubeconfig, .. } => kubeconfig.clone(),
        }
    }

    pub(crate) fn connection(&self, entry: &Entry) -> Connection {
        let context = match &self.cluster {
            ClusterPlan::New(_) => None,
            ClusterPlan::Existing { context, .. } => context.clone(),
        };
        Connection { context, ..Connection::from_file(self.kubeconfig(entry)) }
    }
}
