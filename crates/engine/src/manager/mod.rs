//! A controller for RootSyncs and one for RepoSyncs, which keep one supervisor for each sync.

mod access;
mod admit;
mod supervisor;
mod triggers;

use std::{
    collections::{HashMap, HashSet},
    future::ready,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use futures::{StreamExt as _, TryStreamExt as _, stream};
use kube::{
    ResourceExt as _,
    core::{ApiResource, DynamicObject},
    runtime::{
        Config, Predicate as _, PredicateConfig, WatchStreamExt as _, applier,
        controller::{self, Action},
        predicates,
        reflector::{ObjectRef, Store, store::Writer},
        watcher::Event,
    },
};
use kubesync_objects::{Cause, Kind, Object, Selector};
use tokio::sync::watch;
use tracing::Instrument as _;

use self::supervisor::{Retry, Supervisor};
pub use self::triggers::Related;
use crate::{Shared, metrics::Recorder};

/// The field manager of what the manager writes.
const FIELD_MANAGER: &str = "configsync.gke.io/reconciler-manager";

/// Serves the syncs of one kind until the future is dropped.
pub async fn run(shared: &Arc<Shared>, metrics: &Arc<Recorder>, kind: &Kind, related: &Related) {
    let manager =
        Arc::new(Manager { shared: Arc::clone(shared), metrics: Arc::clone(metrics), syncs: Mutex::default() });
    let (resource, writer) = (ApiResource::from(kind), Writer::new(kind.into()));
    let (store, has_values_files) = (writer.as_reader(), watch::Sender::new(false));
    let changed = (shared.cluster.events(kind, &Selector::default()).reflect(writer))
        .inspect_ok(|event| {
            if matches!(event, Event::Delete(_) | Event::InitDone) {
                manager.forget_all_but(&store);
            }
        })
        .applied_objects()
        // A supervisor's own writes of the status must not call it again.
        .predicate_filter(predicates::generation.combine(predicates::annotations), PredicateConfig::default())
        .inspect_ok(|sync| {
            manager.interrupt(sync);
            has_values_files.send_modify(|any| *any |= triggers::has_values_files(sync));
        })
        .map_ok(|sync| ObjectRef::from_obj_with(&sync, resource.clone()));
    let affected = related.affected(&shared.cluster, kind, &store, has_values_files.subscribe());

    let queue = stream::select(changed, affected.map(Ok));
    let reconcile = |sync, manager: Arc<Manager>| Box::pin(manager.reconcile(sync));
    let retry = |_, retry: &Retry, _| Action::requeue(retry.after);
    let outcomes = applier(reconcile, retry, Arc::clone(&manager), store.clone(), queue, Config::default());
    let log = |outcome| {
        if let Err(controller::Error::QueueError(error)) = outcome {
            tracing::warn!("cannot watch {}: {}", kind.plural, Cause::from(error));
        }
        ready(())
    };
    outcomes.for_each(log).await;
}

struct Manager {
    shared: Arc<Shared>,
    metrics: Arc<Recorder>,
    /// By uid, so that a new sync of an old name starts afresh.
    syncs: Mutex<HashMap<String, Supervised>>,
}

struct Supervised {
    supervisor: Arc<tokio::sync::Mutex<Supervisor>>,
    /// Tells a deletion that hangs that the sync has changed or, once it is dropped, that the sync has gone.
    changes: watch::Sender<()>,
    span: tracing::Span,
}

impl Manager {
    fn syncs(&self) -> MutexGuard<'_, HashMap<String, Supervised>> {
        self.syncs.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn forget_all_but(&self, live: &Store<DynamicObject>) {
        let uids: HashSet<_> = live.state().iter().filter_map(|sync| sync.uid()).collect();
        self.syncs().retain(|uid, _| uids.contains(uid));
    }

    fn interrupt(&self, sync: &DynamicObject) {
        if let Some(supervised) = self.syncs().get(&sync.uid().unwrap_or_default()) {
            supervised.changes.send_replace(());
        }
    }

    async fn reconcile(self: Arc<Self>, sync: Arc<DynamicObject>) -> Result<Action, Retry> {
        let Ok(sync) = serde_json::to_value(&*sync).and_then(serde_json::from_value::<Object>) else {
            return Ok(Action::await_change());
        };
        let (supervisor, changes, span) = {
            let mut syncs = self.syncs();
            let it = syncs.entry(sync.uid().to_owned()).or_insert_with(|| self.supervise(&sync));
            (Arc::clone(&it.supervisor), it.changes.subscribe(), it.span.clone())
        };
        supervisor.lock().await.reconcile(changes).instrument(span).await?;
        Ok(Action::await_change())
    }

    fn supervise(&self, sync: &Object) -> Supervised {
        let span = tracing::info_span!(parent: None, "sync", "{sync}");
        let supervisor = span.in_scope(|| Supervisor::new(&self.shared, &self.metrics, sync));
        Supervised { supervisor: Arc::new(supervisor.into()), changes: watch::Sender::default(), span }
    }
}
