//! Watches all syncs, and keeps one supervisor running for each.

mod access;
mod admit;
mod supervisor;

use std::{collections::HashMap, sync::Arc};

use futures::{
    StreamExt as _,
    stream::{self, BoxStream, SelectAll},
};
use kubesync_api::{
    keys::SYSTEM_NAMESPACE,
    resource_group,
    sync::{self, SyncKind},
};
use kubesync_objects::{Change, Cluster, Error, Object, Selector};
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument as _;

use self::supervisor::Supervisor;
use crate::{Shared, groups::Groups, metrics::Recorder};

/// The field manager of what the manager writes.
const FIELD_MANAGER: &str = "configsync.gke.io/reconciler-manager";
const VALUES_FILES: &str = "valuesFileRefs";

/// What a watch of the manager's is about.
#[derive(Clone, Copy)]
pub enum Subject {
    Sync(SyncKind),
    /// A Secret or a ConfigMap, which a source may name.
    Secret,
    Account,
    Inventory,
}

pub type Watches = SelectAll<BoxStream<'static, (Subject, Change)>>;

pub async fn watches(cluster: &Cluster) -> Result<Watches, Error> {
    let syncs = SyncKind::ALL.map(|kind| (Subject::Sync(kind), sync::API_VERSION, kind.as_str()));
    let others = [
        (Subject::Secret, "v1", "Secret"),
        (Subject::Secret, "v1", "ConfigMap"),
        (Subject::Account, "v1", "ServiceAccount"),
        (Subject::Inventory, resource_group::API_VERSION, resource_group::KIND),
    ];
    let mut watches = Vec::new();
    for (subject, api_version, kind) in syncs.into_iter().chain(others) {
        let changes = cluster.watch(&cluster.kind(api_version, kind).await?, &Selector::default());
        watches.push(changes.map(move |change| (subject, change)).boxed());
    }
    Ok(stream::select_all(watches))
}

pub async fn run(shared: Arc<Shared>, mut watches: Watches) {
    let metrics = Arc::new(shared.metrics.recorder());
    let groups = Groups::new(&shared.cluster, &metrics);
    let mut manager = Manager { shared, metrics, supervised: HashMap::new(), groups };
    while let Some((subject, change)) = watches.next().await {
        manager.handle(subject, change);
    }
}

struct Manager {
    shared: Arc<Shared>,
    metrics: Arc<Recorder>,
    /// By uid, so that a new sync of an old name starts afresh.
    supervised: HashMap<String, Supervised>,
    groups: Groups,
}

struct Supervised {
    kind: SyncKind,
    namespace: String,
    /// The parts of the sync that its supervisor acts on. Its own status writes do not wake it.
    intent: Value,
    is_terminating: bool,
    wake: Arc<Notify>,
    _task: AbortOnDropHandle<()>,
}

impl Manager {
    fn handle(&mut self, subject: Subject, change: Change) {
        match (subject, change) {
            (_, Change::Broken(error)) => tracing::warn!("{error}"),
            (Subject::Sync(kind), Change::Listed(all)) => {
                self.supervised.retain(|uid, it| it.kind != kind || all.iter().any(|sync| sync.uid() == uid));
                for sync in &all {
                    self.supervise(kind, sync);
                }
            }
            (Subject::Sync(kind), Change::Applied(sync)) => self.supervise(kind, &sync),
            (Subject::Sync(_), Change::Deleted(sync)) => drop(self.supervised.remove(sync.uid())),
            (Subject::Secret, Change::Listed(_)) => self.secrets_changed(SYSTEM_NAMESPACE),
            // Of all the ConfigMaps that syncs apply, only those that can hold a chart's values matter.
            (Subject::Secret, Change::Applied(map)) if map.kind() == "ConfigMap" && !self.follows_a_chart() => {}
            (Subject::Secret, Change::Deleted(map)) if map.kind() == "ConfigMap" && !self.follows_a_chart() => {}
            (Subject::Secret, Change::Applied(secret) | Change::Deleted(secret)) => {
                self.secrets_changed(secret.namespace().unwrap_or_default());
            }
            (Subject::Account, Change::Deleted(account)) if account.namespace() == Some(SYSTEM_NAMESPACE) => {
                // A sync that is being deleted has removed its own, and would start over if it were woken.
                for supervised in self.supervised.values().filter(|it| !it.is_terminating) {
                    supervised.wake.notify_one();
                }
            }
            (Subject::Account, _) => {}
            (Subject::Inventory, change) => self.groups.handle(change),
        }
    }

    fn supervise(&mut self, kind: SyncKind, sync: &Object) {
        let (metadata, is_terminating) = (&sync.json()["metadata"], sync.is_terminating());
        let intent = json!({
            "metadata": [metadata["generation"], metadata["annotations"], metadata["deletionTimestamp"]],
            VALUES_FILES: sync.json()["spec"]["helm"][VALUES_FILES],
        });
        if let Some(supervised) = self.supervised.get_mut(sync.uid()) {
            supervised.is_terminating = is_terminating;
            if std::mem::replace(&mut supervised.intent, intent) != supervised.intent {
                supervised.wake.notify_one();
            }
            return;
        }
        let (wake, span) = (Arc::new(Notify::new()), tracing::info_span!("sync", "{sync}"));
        let supervisor = span.in_scope(|| Supervisor::new(&self.shared, &self.metrics, sync));
        let task = AbortOnDropHandle::new(tokio::spawn(supervisor.run(Arc::clone(&wake)).instrument(span)));
        let namespace = sync.namespace().unwrap_or_default().to_owned();
        self.supervised
            .insert(sync.uid().to_owned(), Supervised { kind, namespace, intent, is_terminating, wake, _task: task });
    }

    fn follows_a_chart(&self) -> bool {
        self.supervised.values().any(|it| it.intent[VALUES_FILES].is_array())
    }

    /// The system namespace holds copies for every sync.
    fn secrets_changed(&self, namespace: &str) {
        for supervised in self.supervised.values().filter(|it| [SYSTEM_NAMESPACE, &it.namespace].contains(&namespace)) {
            supervised.wake.notify_one();
        }
    }
}
