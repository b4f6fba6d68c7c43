//! The real Config Sync, as pods.

use std::path::Path;

use indicatif::ProgressBar;
use kubesync_api::sync::{self, SyncKind};
use kubesync_objects::{Cluster, Object, readiness, yaml};

use super::{Error, installation};
use crate::ledger::Entry;
use crate::{download, files};

/// The objects of a Config Sync release.
#[derive(Debug, Clone)]
pub struct Manifest(Vec<Object>);

impl Manifest {
    /// Reads a release's manifest from a file or from an HTTP(S) URL.
    pub async fn load(source: &str) -> Result<Self, Error> {
        let text = if source.starts_with("https://") || source.starts_with("http://") {
            String::from_utf8_lossy(&download::get(source, &ProgressBar::hidden()).await?).into_owned()
        } else {
            files::read(Path::new(source))?
        };
        let objects: Vec<_> = yaml::objects(&text)?.into_iter().map(|document| document.content).collect();
        let root_sync = |(_, kind): (&str, &str)| kind == SyncKind::RootSync.as_str();
        if !objects.iter().filter_map(Object::defined_kind).any(root_sync) {
            return Err(Error::NotConfigSync);
        }
        Ok(Self(objects))
    }
}

/// Installs a release on a cluster that has none, and waits until its Deployments have rolled out.
pub async fn install(entry: &Entry, cluster: &Cluster, manifest: &Manifest) -> Result<(), Error> {
    if is_installed(cluster).await? {
        return Err(Error::AlreadyInstalled);
    }
    installation::install(entry, cluster, manifest.0.clone()).await?;
    for deployment in manifest.0.iter().filter(|object| readiness::has_rollout(object)) {
        cluster.wait(&deployment.reference(), |live| readiness::rolled_out(live.ok_or("it does not exist")?)).await?;
    }
    Ok(())
}

/// Whether the cluster serves RootSyncs.
pub async fn is_installed(cluster: &Cluster) -> Result<bool, Error> {
    match cluster.kind(sync::API_VERSION, SyncKind::RootSync.as_str()).await {
        Ok(_) => Ok(true),
        Err(error) if error.is_unknown_kind() => Ok(false),
        Err(error) => Err(error.into()),
    }
}
