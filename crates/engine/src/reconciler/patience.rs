//! How long an apply waits for its objects. Config Sync waits for each; we do too, where the wait can end.

use std::time::{Duration, Instant};

use kubesync_api::{keys::ASSUME_READY, resource_group::Progress, sync::SyncObject};
use kubesync_objects::{
    Cause, Cluster, Deadline, Error, Object, ObjectRef, Selector,
    owners::Owners,
    readiness::{self, Rules, Status},
};
use tokio::sync::{Mutex, OnceCell};

/// The time that a test has to write the status of a workload that nothing runs, if another object needs it.
const TIME_TO_STAND_IN: Duration = Duration::from_secs(10);
/// So that a thousand workloads do not list the Nodes a thousand times.
const NODES_KNOWN_FOR: Duration = Duration::from_secs(1);

/// See the [module](self).
pub struct Patience {
    account: Cluster,
    manager: Cluster,
    limit: Duration,
    has_own_limit: bool,
    assumes_ready: bool,
    has_controllers: OnceCell<bool>,
    lacks_nodes: Mutex<Option<(Instant, bool)>>,
}

impl Patience {
    pub fn new(sync: &SyncObject, account: &Cluster, manager: &Cluster) -> Self {
        Self {
            account: account.clone(),
            manager: manager.clone(),
            limit: sync.spec.reconcile_timeout(),
            has_own_limit: sync.spec.overrides.as_ref().is_some_and(|it| it.reconcile_timeout.is_some()),
            assumes_ready: sync.metadata.annotations.get(ASSUME_READY).is_some_and(|value| value == "true"),
            has_controllers: OnceCell::new(),
            lacks_nodes: Mutex::default(),
        }
    }

    /// A handle for waits that end together, at the sync's `reconcileTimeout`. A timeout of zero is none.
    pub fn start(&self) -> Cluster {
        self.account.within(if self.limit.is_zero() { Deadline::default() } else { Deadline::after(self.limit) })
    }

    /// Waits for an object that others need, and gives it as it is then.
    pub async fn await_needed(&self, stored: Object) -> Result<Object, Error> {
        if is_ready(&stored) || self.is_assumed(&stored) {
            return Ok(stored);
        }
        if !self.has_own_limit && self.cannot_run(&stored).await {
            let briefly = self.account.within(Deadline::after(TIME_TO_STAND_IN));
            let has_status = |live: Option<&Object>| {
                let is_untouched = live.is_some_and(|it| Owners::of(it).0.iter().all(|by| by.subresource != "status"));
                if is_untouched { Err(String::new()) } else { Ok(()) }
            };
            if briefly.wait(&stored.reference(), has_status).await.is_err_and(|error| error.expired.is_some()) {
                tracing::info!("{stored} is assumed to be ready, as the cluster has no nodes");
                return Ok(stored);
            }
        }
        self.start().await_ready(&stored, Rules::Kstatus).await
    }

    /// Waits for an object that no other needs. That it does not get ready is no error.
    pub async fn await_ready(&self, waits: &Cluster, stored: &Object) -> Progress {
        if self.is_assumed(stored) || self.cannot_run(stored).await {
            return Progress::Pending;
        }
        progress(waits.await_ready(stored, Rules::Kstatus).await.err().as_ref())
    }

    /// Waits for a pruned object that holds up no other.
    pub async fn await_gone(&self, waits: &Cluster, deleted: &Object) -> Progress {
        if self.assumes_ready || (deleted.is("", "Namespace") && !self.has_controllers().await) {
            return Progress::Succeeded;
        }
        progress(waits.await_gone(deleted).await.err().as_ref())
    }

    /// The API server alone makes these two kinds ready.
    fn is_assumed(&self, object: &Object) -> bool {
        self.assumes_ready && !object.is("", "Namespace") && object.defined_kind().is_none()
    }

    async fn cannot_run(&self, object: &Object) -> bool {
        let needs_nodes = matches!(
            (object.group(), object.kind()),
            ("apps" | "batch" | "policy", _) | ("", "Pod" | "PersistentVolumeClaim")
        );
        let nodes =
            async { self.manager.list_metadata(&self.manager.kind("v1", "Node").await?, &Selector::default()).await };
        if !needs_nodes {
            return false;
        }
        let mut known = self.lacks_nodes.lock().await;
        if known.is_none_or(|(since, _)| since.elapsed() > NODES_KNOWN_FOR) {
            let lacks = nodes.await.is_ok_and(|nodes| nodes.is_empty());
            *known = Some((Instant::now(), lacks));
        }
        known.is_some_and(|(_, lacks)| lacks)
    }

    /// Without a controller manager, a deleted Namespace never goes, and none gets its ServiceAccount.
    async fn has_controllers(&self) -> bool {
        let account = ObjectRef::new("v1", "ServiceAccount", Some("default"), "default");
        *self.has_controllers.get_or_init(async || !matches!(self.manager.get(&account).await, Ok(None))).await
    }
}

pub fn is_ready(object: &Object) -> bool {
    readiness::status(object, Rules::Kstatus) == Status::Current
}

/// What an inventory calls the end of a wait.
pub fn progress(failure: Option<&Error>) -> Progress {
    match failure {
        None => Progress::Succeeded,
        Some(Error { cause: Cause::Failed(_), .. } | Error { expired: None, .. }) => Progress::Failed,
        Some(_) => Progress::Timeout,
    }
}
