//! Sees one sync through its life: admits it, keeps a reconciler running for its current spec, and finalizes it.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use backon::{BackoffBuilder as _, ExponentialBackoff, ExponentialBuilder};
use kubesync_api::{
    keys,
    sync::{Condition, SyncKind, SyncObject},
};
use kubesync_objects::{Apply, Object, ObjectRef};
use kubesync_source::Access;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument as _;

use super::{FIELD_MANAGER, access, admit};
use crate::{
    Shared,
    metrics::{self, Recorder, Timer},
    problem::Code,
    reconciler::{Applier, Reconciler},
    source::{fetch::Fetcher, inputs::Inputs},
    status::{Status, condition, listed, set_condition, summary},
};

const FINALIZERS: [&str; 2] = ["configsync.gke.io/reconciler-manager", "configsync.gke.io/reconciler"];
const FINALIZER_FAILURE: &str = "ReconcilerFinalizerFailure";
const RETRIES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(20))
    .with_max_delay(Duration::from_secs(5))
    .without_max_times();

#[derive(Debug, thiserror::Error)]
enum Error {
    /// Only a change to the sync or to a Secret can mend this one.
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Cluster(#[from] kubesync_objects::Error),
    #[error(transparent)]
    Access(#[from] access::Error),
    #[error("cannot make a folder for the checkout: {0}")]
    Checkout(std::io::Error),
    #[error("cannot finalize: {0}")]
    Finalize(String),
}

/// A failure that may heal.
#[derive(Debug, thiserror::Error)]
#[error("to be tried again after {after:?}")]
pub struct Retry {
    pub after: Duration,
}

pub struct Supervisor {
    shared: Arc<Shared>,
    metrics: Arc<Recorder>,
    target: ObjectRef,
    uid: String,
    status: Status,
    credentials: watch::Sender<Access>,
    /// The reconciler, and the generation that it serves.
    running: Option<(i64, AbortOnDropHandle<()>)>,
    pauses: ExponentialBackoff,
}

impl Supervisor {
    pub fn new(shared: &Arc<Shared>, metrics: &Arc<Recorder>, sync: &Object) -> Self {
        Self {
            shared: Arc::clone(shared),
            metrics: Arc::clone(metrics),
            target: sync.reference(),
            uid: sync.uid().to_owned(),
            status: Status::of(&shared.cluster, sync),
            credentials: watch::Sender::default(),
            running: None,
            pauses: RETRIES.build(),
        }
    }

    /// Acts on the sync as it is now. A change ends a deletion that hangs, so that a new deletion policy gets through.
    pub async fn reconcile(&mut self, changes: watch::Receiver<()>) -> Result<(), Retry> {
        let start = Instant::now();
        let outcome = self.act(changes).await;
        self.metrics.time(Timer::Reconcile, &[metrics::status(outcome.is_ok())], start);
        match outcome {
            Ok(()) | Err(Error::Invalid(_)) => {
                self.pauses = RETRIES.build();
                return Ok(());
            }
            Err(Error::Cluster(error)) if error.is_stale() => {}
            Err(error) => tracing::warn!("{error}"),
        }
        Err(Retry { after: self.pauses.next().unwrap_or(Duration::MAX) })
    }

    async fn act(&mut self, mut changes: watch::Receiver<()>) -> Result<(), Error> {
        let Some(live) = self.read().await? else { return Ok(()) };
        if live.is_terminating() {
            self.stop().await;
            return tokio::select! {
                finalized = self.finalize(&live) => finalized,
                _ = changes.changed() => Ok(()),
            };
        }
        let served = self.serve(&live).await;
        match &served {
            Err(Error::Invalid(message)) => {
                self.stall(&live, "Validation", &Code::InvalidSpec.error(message).error_message);
            }
            Err(error @ (Error::Access(_) | Error::Checkout(_))) => self.stall(&live, "Error", &error.to_string()),
            _ => {}
        }
        served
    }

    async fn serve(&mut self, live: &Object) -> Result<(), Error> {
        let parse = |object: &Object| object.parse::<SyncObject>().map_err(|error| Error::Invalid(error.to_string()));
        let mut sync = parse(live)?;
        let source = admit::source(&sync).map_err(Error::Invalid)?;
        let objects = self.named_objects(&source.inputs()).await?;
        let Inputs { access: credentials, values } = Inputs::read(&source, &objects).map_err(Error::Invalid)?;
        if !live.finalizers().any(|finalizer| finalizer == FINALIZERS[0]) {
            sync = parse(&self.take_on(live, &sync).await?)?;
        }
        if sync.kind == SyncKind::RepoSync {
            access::copy_inputs(&self.shared.cluster, &sync.id(), &objects).await?;
        }
        self.credentials.send_if_modified(|current| std::mem::replace(current, credentials) != *current);

        let generation = sync.metadata.generation;
        let mut reconciler = None;
        if self.running.as_ref().is_none_or(|(served, task)| *served != generation || task.is_finished())
            || self.has_lost_account(&sync).await?
        {
            self.stop().await;
            let account = access::open_account(&self.shared, &sync).await?;
            let fetcher = Fetcher::new(&self.shared, &sync, &source, values).map_err(Error::Checkout)?;
            reconciler = Some(Reconciler::new(&self.shared, &sync, fetcher, &account, self.status.clone()));
        }
        self.status.update(|status| {
            (status.observed_generation, status.reconciler) = (generation, sync.id().reconciler());
            if reconciler.is_some() {
                set_condition(
                    status,
                    condition(Condition::RECONCILING, true, "Deployment", "the reconciler is starting"),
                );
            }
            if status.condition(Condition::STALLED).is_some() {
                set_condition(status, condition(Condition::STALLED, false, "", ""));
            }
        });
        if let Some(reconciler) = reconciler {
            tracing::info!("starting a reconciler for generation {generation}");
            let task = tokio::spawn(reconciler.run(self.credentials.subscribe()).in_current_span());
            self.running = Some((generation, AbortOnDropHandle::new(task)));
        }
        Ok(())
    }

    /// A token is worthless once its ServiceAccount has been deleted.
    async fn has_lost_account(&self, sync: &SyncObject) -> Result<bool, Error> {
        let account = ObjectRef::new("v1", "ServiceAccount", Some(keys::SYSTEM_NAMESPACE), &sync.id().reconciler());
        Ok(self.shared.cluster.get(&account).await?.is_none())
    }

    /// Adds the finalizers, and respells the spec in the same write.
    async fn take_on(&self, live: &Object, sync: &SyncObject) -> Result<Object, Error> {
        let patch = json!({
            "metadata": {
                "labels": { keys::APPLYSET_ID: sync.id().applyset() },
                "annotations": { keys::APPLYSET_TOOLING: "configsync.gke.io/v1" },
            },
            "spec": admit::respelling(&live.json()["spec"]),
        });
        self.set_finalizers(live, &FINALIZERS, patch).await
    }

    async fn finalize(&self, live: &Object) -> Result<(), Error> {
        if !live.finalizers().any(|finalizer| FINALIZERS.contains(&finalizer)) {
            return Ok(());
        }
        let sync = leniently(live)?;
        let finalizing =
            condition(Condition::FINALIZING, true, "ResourcesDeleting", "Deleting managed resource objects");
        self.status.update(|status| set_condition(status, finalizing));
        // A Namespace that is being deleted takes the objects along, and the reconciler's rights too.
        let namespace = ObjectRef::new("v1", "Namespace", None, &sync.metadata.namespace);
        if sync.kind == SyncKind::RootSync
            || !self.shared.cluster.get(&namespace).await?.is_some_and(|it| it.is_terminating())
        {
            self.let_go(&sync).await?;
        }
        access::remove_all(&self.shared.cluster, &sync.id()).await?;
        tracing::info!("finalized");
        if let Some(live) = self.read().await? {
            self.set_finalizers(&live, &[], json!({})).await?;
        }
        Ok(())
    }

    /// Deletes or releases the sync's objects.
    async fn let_go(&self, sync: &SyncObject) -> Result<(), Error> {
        let account = access::open_account(&self.shared, sync).await?;
        let Err(errors) = Applier::new(&self.shared, sync, &account).finalize(sync.deletion_policy()).await else {
            return Ok(());
        };
        let message = errors.first().map(ToString::to_string).unwrap_or_default();
        let failure =
            Condition { errors: listed(&errors), ..condition(FINALIZER_FAILURE, true, "DestroyFailure", &message) };
        self.status.update(|status| set_condition(status, failure));
        Err(Error::Finalize(message))
    }

    /// Replaces the engine's own finalizers, unless the sync has changed since it was read.
    async fn set_finalizers(&self, live: &Object, own: &[&str], mut patch: Value) -> Result<Object, Error> {
        let others = live.finalizers().filter(|finalizer| !FINALIZERS.contains(finalizer));
        patch["metadata"]["finalizers"] = others.chain(own.iter().copied()).collect();
        patch["metadata"]["resourceVersion"] = live.resource_version().into();
        Ok(self.shared.cluster.merge(&self.target, "", &patch, Apply::by(FIELD_MANAGER)).await?)
    }

    /// A reconciler that is already running goes on with the spec that it has.
    fn stall(&self, live: &Object, reason: &str, message: &str) {
        let Ok(sync) = leniently(live) else { return };
        tracing::warn!("stalled: {message}");
        let stalled =
            Condition { error_summary: Some(summary(1, 1)), ..condition(Condition::STALLED, true, reason, message) };
        self.status.update(|status| {
            (status.observed_generation, status.reconciler) = (sync.metadata.generation, sync.id().reconciler());
            set_condition(status, stalled);
        });
    }

    async fn stop(&mut self) {
        if let Some((_, task)) = self.running.take() {
            task.abort();
            task.await.ok();
        }
    }

    async fn read(&self) -> Result<Option<Object>, Error> {
        Ok(self.shared.cluster.get(&self.target).await?.filter(|live| live.uid() == self.uid))
    }

    /// Those of the Secrets and ConfigMaps that exist in the sync's namespace.
    async fn named_objects(&self, names: &[(&str, &str)]) -> Result<Vec<Object>, Error> {
        let mut found = Vec::new();
        for (kind, name) in names {
            let target = ObjectRef::new("v1", kind, self.target.namespace.as_deref(), name);
            found.extend(self.shared.cluster.get(&target).await?);
        }
        Ok(found)
    }
}

/// The sync, with an empty spec if its own cannot be read. Such a sync must still stall, and be deleted.
fn leniently(live: &Object) -> Result<SyncObject, Error> {
    let bare = || serde_json::from_value(json!({ "kind": live.kind(), "metadata": live.json()["metadata"] }));
    live.parse().or_else(|_| bare()).map_err(|error| Error::Invalid(error.to_string()))
}
