//! The built-in sync engine: a reconciler for Config Sync's API that runs outside the cluster. It is made for tests.
//!
//! ```text
//! manager ── one supervisor per sync ── reconciler ── fetch → render → passes: read, select, place, check
//!            validates, grants access,       │
//!            copies Secrets, finalizes       └─ applier: inventory → apply → prune, then the remediator's watches
//! groups: watches each inventory's members, and writes their health into it
//! ```
//!
//! The manager keeps the books (statuses, inventories) under the identity that the engine was started with. The
//! objects of a source are read and written only as that sync's own ServiceAccount.

mod discovery;
mod groups;
mod manager;
mod marks;
mod metrics;
pub mod passes;
mod problem;
mod reconciler;
mod source;
mod status;

use std::{path::PathBuf, sync::Arc};

use futures::future::{join_all, try_join_all};
use kubesync_api::{
    crd,
    keys::{self, BUILTIN_ENGINE_LABEL},
    resource_group,
    sync::{self, SyncKind},
};
use kubesync_objects::{Cluster, ConnectError, Connection, Deadline, Kind, ObjectRef};
use kubesync_source::kustomize::Kustomize;

pub use crate::{discovery::served_scopes, metrics::Metrics, problem::resource, source::fetch::Spec as SourceSpec};

/// What the engine needs to start.
pub struct Options {
    /// The cluster, as an identity that may do anything there.
    pub connection: Connection,
    /// An existing folder for the checkouts.
    pub work_dir: PathBuf,
    /// How to render, and where `kustomize` and `helm` come from.
    pub kustomize: Kustomize,
    /// The name by which selectors know the cluster. By default it is read where Config Sync's manager reads it.
    pub cluster_name: Option<String>,
}

/// Why the engine does not start.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The connection's settings cannot be used.
    #[error("cannot connect to the cluster")]
    Connect(#[from] ConnectError),
    /// The cluster did not answer.
    #[error(transparent)]
    Cluster(#[from] kubesync_objects::Error),
    /// The cluster was not prepared for the built-in engine.
    #[error(
        "the CRD {0} is missing, or lacks the label {BUILTIN_ENGINE_LABEL}: \
         the built-in engine serves only clusters where kubesync installed Config Sync's CRDs"
    )]
    NotOurs(String),
}

/// An engine that is ready to [`run`](Self::run).
pub struct Engine {
    shared: Arc<Shared>,
    syncs: Vec<Kind>,
    inventories: Kind,
    related: manager::Related,
}

/// What all parts of the engine use.
struct Shared {
    options: Options,
    /// The manager's handle. It retries what may heal, without limit.
    cluster: Cluster,
    metrics: Metrics,
    cluster_name: String,
}

impl Engine {
    /// Connects, and makes sure that no other engine is meant to serve this cluster.
    pub async fn connect(options: Options) -> Result<Self, Error> {
        let cluster = options.connection.open().await?;
        for definition in crd::config_sync() {
            let name = definition["metadata"]["name"].as_str().unwrap_or_default();
            let target = ObjectRef::new("apiextensions.k8s.io/v1", "CustomResourceDefinition", None, name);
            if cluster.get(&target).await?.is_none_or(|live| live.label(BUILTIN_ENGINE_LABEL).is_none()) {
                return Err(Error::NotOurs(name.to_owned()));
            }
        }
        let syncs = try_join_all(SyncKind::ALL.map(|kind| cluster.kind(sync::API_VERSION, kind.as_str()))).await?;
        let inventories = cluster.kind(resource_group::API_VERSION, resource_group::KIND).await?;
        let related = manager::Related::look_up(&cluster).await?;
        let cluster_name = match &options.cluster_name {
            Some(name) => name.clone(),
            None => configured_name(&cluster).await?,
        };
        let (cluster, metrics) = (cluster.within(Deadline::default()), Metrics::default());
        let shared = Shared { options, cluster, metrics, cluster_name };
        Ok(Self { shared: Arc::new(shared), syncs, inventories, related })
    }

    /// Its metrics, to be served.
    pub fn metrics(&self) -> Metrics {
        self.shared.metrics.clone()
    }

    /// Serves every RootSync and RepoSync until the future is dropped.
    pub async fn run(self) {
        let metrics = Arc::new(self.shared.metrics.recorder());
        let managers = self.syncs.iter().map(|kind| manager::run(&self.shared, &metrics, kind, &self.related));
        tokio::join!(join_all(managers), groups::run(&self.shared.cluster, &metrics, &self.inventories));
    }
}

/// The cluster's name in the `ConfigMap` from which Config Sync's manager takes its variables when it starts.
async fn configured_name(cluster: &Cluster) -> Result<String, Error> {
    let target = ObjectRef::new("v1", "ConfigMap", Some(keys::SYSTEM_NAMESPACE), keys::MANAGER_SETTINGS);
    let settings = cluster.get(&target).await?;
    Ok(settings
        .as_ref()
        .and_then(|it| it.json()["data"][keys::CLUSTER_NAME_SETTING].as_str())
        .unwrap_or_default()
        .to_owned())
}
