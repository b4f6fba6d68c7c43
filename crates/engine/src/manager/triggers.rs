//! Which syncs to reconcile when another object changes.

use std::future::ready;

use futures::{Stream, StreamExt as _, stream};
use kube::{
    core::{ApiResource, DynamicObject},
    runtime::reflector::{ObjectRef, Store},
};
use kubesync_api::{keys::SYSTEM_NAMESPACE, sync::SyncKind};
use kubesync_objects::{Change, Cluster, Error, Kind, Selector};
use tokio::sync::watch;

/// The kinds that a sync depends on.
pub struct Related {
    secrets: Kind,
    config_maps: Kind,
    accounts: Kind,
}

/// What has happened to one of them.
enum Trigger {
    /// A Secret in that namespace has changed.
    Secret(String),
    /// A ConfigMap in that namespace has changed.
    ConfigMap(String),
    AccountDeleted,
}

impl Related {
    pub async fn look_up(cluster: &Cluster) -> Result<Self, Error> {
        Ok(Self {
            secrets: cluster.kind("v1", "Secret").await?,
            config_maps: cluster.kind("v1", "ConfigMap").await?,
            accounts: cluster.kind("v1", "ServiceAccount").await?,
        })
    }

    /// The syncs of `kind` that each change affects.
    ///
    /// Sources are full of ConfigMaps, so those are watched only once a sync has values files.
    pub fn affected(
        &self,
        cluster: &Cluster,
        kind: &Kind,
        syncs: &Store<DynamicObject>,
        mut has_values_files: watch::Receiver<bool>,
    ) -> impl Stream<Item = ObjectRef<DynamicObject>> + use<> {
        let system = Selector { namespace: Some(SYSTEM_NAMESPACE.to_owned()), ..Selector::default() };
        let inputs = if kind.name == SyncKind::RootSync.as_str() { &system } else { &Selector::default() };
        let secrets = cluster.watch(&self.secrets, inputs).filter_map(|it| ready(namespace(it).map(Trigger::Secret)));
        let maps =
            cluster.watch(&self.config_maps, inputs).filter_map(|it| ready(namespace(it).map(Trigger::ConfigMap)));
        let maps = stream::once(async move {
            has_values_files.wait_for(|any| *any).await.ok();
            maps
        });
        let accounts = cluster.watch(&self.accounts, &system);
        let accounts =
            accounts.filter_map(|it| ready(matches!(it, Change::Deleted(_)).then_some(Trigger::AccountDeleted)));

        let (syncs, resource) = (syncs.clone(), ApiResource::from(kind));
        stream::select_all([secrets.boxed(), maps.flatten().boxed(), accounts.boxed()]).flat_map(move |trigger| {
            let affected = syncs.state().into_iter().filter(|sync| trigger.affects(sync));
            stream::iter(affected.map(|sync| ObjectRef::from_obj_with(&*sync, resource.clone())).collect::<Vec<_>>())
        })
    }
}

impl Trigger {
    fn affects(&self, sync: &DynamicObject) -> bool {
        // The system namespace holds copies for every sync.
        let is_near =
            |namespace| namespace == SYSTEM_NAMESPACE || Some(namespace) == sync.metadata.namespace.as_deref();
        match self {
            Self::Secret(namespace) => is_near(namespace),
            Self::ConfigMap(namespace) => is_near(namespace) && has_values_files(sync),
            // A sync that is being deleted has removed its own, and would start over.
            Self::AccountDeleted => sync.metadata.deletion_timestamp.is_none(),
        }
    }
}

pub fn has_values_files(sync: &DynamicObject) -> bool {
    sync.data["spec"]["helm"]["valuesFileRefs"].is_array()
}

/// Where a change was. After a new list it may have been anywhere, which the system namespace stands for.
fn namespace(change: Change) -> Option<String> {
    match change {
        Change::Listed(_) => Some(SYSTEM_NAMESPACE.to_owned()),
        Change::Applied(object) | Change::Deleted(object) => object.namespace().map(str::to_owned),
        Change::Broken(error) => {
            tracing::warn!("{error}");
            None
        }
    }
}
