//! Watches the applied objects between two applies, and undoes what others do to them.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
    time::Instant,
};

use futures::{StreamExt as _, stream};
use kubesync_api::{
    keys::{APPLYSET_PART_OF, FIELD_MANAGER},
    sync::{SyncError, SyncKind},
};
use kubesync_objects::{Change, Kind, Object, ObjectId, Selector, drift::Baseline};
use tokio::sync::{Notify, mpsc};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use tracing::Instrument as _;

use super::{
    account::Write,
    applier::Applier,
    writes::{Occasion, Purpose, Refusal, Written},
};
use crate::{
    marks,
    metrics::{self, Counter, Timer},
    passes::Plan,
    problem::Code,
};

const UPDATE: Write = Write::remediator("update");

/// A running remediator. Dropping it ends it.
pub struct Remediator {
    stop: CancellationToken,
    task: AbortOnDropHandle<()>,
    /// They go with it, so that none is heard after a later apply.
    complaints: mpsc::UnboundedReceiver<SyncError>,
    retry: Arc<Notify>,
}

impl Remediator {
    /// Watches the objects that were written. Its first look finds what was changed during the apply.
    pub fn start(
        applier: &Arc<Applier>,
        plan: Arc<Plan>,
        commit: &str,
        (written, members): (Vec<Written>, BTreeSet<ObjectId>),
    ) -> Self {
        let watched = written.into_iter().map(|it| (plan.objects[it.position].id(), it)).collect();
        let (stop, (complain, complaints)) = (CancellationToken::new(), mpsc::unbounded_channel());
        let (applier, commit, retry) = (Arc::clone(applier), commit.to_owned(), Arc::default());
        let task = Task { applier, plan, commit, watched, refused: Vec::new(), members, complain };
        let task = tokio::spawn(task.run(stop.clone(), Arc::clone(&retry)).in_current_span());
        Self { task: AbortOnDropHandle::new(task), stop, complaints, retry }
    }

    /// Tries the repairs that have failed once more.
    pub fn retry(&self) {
        self.retry.notify_one();
    }

    /// Waits until a repair has failed, and gives all that have.
    pub async fn complaints(&mut self) -> Vec<SyncError> {
        let mut errors = Vec::new();
        if self.complaints.recv_many(&mut errors, usize::MAX).await == 0 {
            std::future::pending::<()>().await;
        }
        errors
    }

    /// Lets a repair that is under way finish, so that it cannot land on top of the next apply.
    pub async fn stop(self) {
        self.stop.cancel();
        self.task.await.ok();
    }
}

struct Task {
    applier: Arc<Applier>,
    plan: Arc<Plan>,
    commit: String,
    watched: HashMap<ObjectId, Written>,
    /// The objects whose repair has failed. They are left alone until a retry or the next apply.
    refused: Vec<(ObjectId, Written)>,
    members: BTreeSet<ObjectId>,
    complain: mpsc::UnboundedSender<SyncError>,
}

impl Task {
    async fn run(mut self, stop: CancellationToken, retry: Arc<Notify>) {
        let account = &self.applier.account;
        let selector = Selector {
            namespace: (account.sync.kind == SyncKind::RepoSync).then(|| account.sync.namespace.clone()),
            labels: Some(format!("{APPLYSET_PART_OF}={}", account.sync.applyset())),
            ..Selector::default()
        };
        let (cluster, mut watches) = (account.cluster.clone().folding(), Vec::new());
        for kind in self.kinds().await {
            watches.push(cluster.watch(&kind, &selector).map(move |change| (kind.clone(), change)).boxed());
        }
        let mut changes = stream::select_all(watches);
        loop {
            let (kind, change) = tokio::select! {
                biased;
                () = stop.cancelled() => return,
                () = retry.notified() => {
                    let ids = self.refused.iter().map(|(id, _)| id.clone()).collect();
                    self.watched.extend(self.refused.drain(..));
                    self.repair_all(ids, &stop).await;
                    continue;
                }
                Some(next) = changes.next() => next,
            };
            self.repair_all(self.suspects(&kind, &change), &stop).await;
            let seen = match &change {
                Change::Listed(all) => &all[..],
                Change::Applied(live) => std::slice::from_ref(live),
                Change::Deleted(_) | Change::Broken(_) => &[],
            };
            for live in seen.iter().take_while(|_| !stop.is_cancelled()) {
                self.remove_if_stray(live).await;
            }
        }
    }

    fn complain(&self, error: Option<SyncError>) {
        error.map(|error| self.complain.send(error));
    }

    fn explain(&self, object: &Object, refusal: &Refusal) -> SyncError {
        refusal.explain(object, &self.applier.account, Occasion { commit: &self.commit, purpose: Purpose::Repair })
    }

    fn declared<'a>(&'a self, written: &'a Written) -> &'a Object {
        written.mutated.as_ref().unwrap_or(&self.plan.objects[written.position])
    }

    /// The kinds to watch. If one cannot be looked up, the complaint brings on another apply.
    async fn kinds(&self) -> Vec<Kind> {
        let (mut seen, mut kinds) = (HashSet::new(), Vec::new());
        for written in self.watched.values() {
            let object = self.declared(written);
            if seen.insert((object.api_version(), object.kind())) {
                match self.applier.account.cluster.kind(object.api_version(), object.kind()).await {
                    Ok(kind) => kinds.push(kind),
                    Err(error) => self.complain(Some(self.explain(object, &error.into()))),
                }
            }
        }
        kinds
    }

    /// The objects that may need repair. One that lost its label looks deleted.
    fn suspects(&self, kind: &Kind, change: &Change) -> Vec<ObjectId> {
        let of_kind = self.watched.iter().filter(|(_, written)| {
            let declared = self.declared(written);
            declared.kind() == kind.name && declared.api_version() == kind.api_version
        });
        let of_kind = of_kind.map(|(id, _)| id.clone());
        match change {
            Change::Listed(all) => {
                let sound: HashSet<_> = all.iter().filter(|live| !self.has_drifted(live)).map(Object::id).collect();
                of_kind.filter(|id| !sound.contains(id)).collect()
            }
            Change::Applied(live) => Vec::from_iter(self.has_drifted(live).then(|| live.id())),
            Change::Deleted(last) => vec![last.id()],
            Change::Broken(error) if error.is_not_found() => of_kind.collect(),
            Change::Broken(error) => {
                tracing::warn!("{error}");
                Vec::new()
            }
        }
    }

    fn has_drifted(&self, live: &Object) -> bool {
        self.watched.get(&live.id()).is_some_and(|written| {
            let declared = self.declared(written);
            if marks::ignores_mutation(declared) || declared.api_version() != live.api_version() {
                !marks::are_intact(declared, live)
            } else {
                marks::ignores_mutation(live) || written.baseline.has_drifted(declared, live, FIELD_MANAGER)
            }
        })
    }

    async fn repair_all(&mut self, ids: Vec<ObjectId>, stop: &CancellationToken) {
        for id in ids.into_iter().take_while(|_| !stop.is_cancelled()) {
            let repaired = self.repair(&id).await;
            self.complain(repaired.err());
        }
    }

    async fn repair(&mut self, id: &ObjectId) -> Result<(), SyncError> {
        let Some(written) = self.watched.get(id) else { return Ok(()) };
        let (start, declared, account) = (Instant::now(), self.declared(written), &self.applier.account);
        // The event may be older than the last repair.
        let stored = match account.cluster.get(&declared.reference()).await {
            Ok(Some(live)) if !self.has_drifted(&live) => return Ok(()),
            Ok(live) => self.restore(declared, live.as_ref()).await,
            Err(error) => Err(error.into()),
        };
        account.metrics.time(Timer::Remediate, &[metrics::status(stored.is_ok())], start);
        let baseline = match stored {
            Ok(stored) => Baseline::new(declared, &stored, FIELD_MANAGER),
            Err(refusal) => {
                let error = self.explain(declared, &refusal);
                self.refused.extend(self.watched.remove_entry(id));
                return Err(error);
            }
        };
        tracing::info!("repaired {id}");
        let fight = self.applier.fights.note(id, start).then(|| {
            account.metrics.count(Counter::ResourceFights, &[]);
            Code::Fight.about(declared, "another writer is fighting the engine over what the source declares")
        });
        self.watched.entry(id.clone()).and_modify(|written| written.baseline = baseline);
        fight.map_or(Ok(()), Err)
    }

    async fn restore(&self, declared: &Object, live: Option<&Object>) -> Result<Object, Refusal> {
        let account = &self.applier.account;
        let Some(live) = live else { return Ok(account.apply(declared, Write::remediator("create")).await?) };
        let rival = marks::rival(live, &account.sync);
        if let Some(rival) = rival.filter(|rival| marks::is_root(rival) || account.sync.kind == SyncKind::RepoSync) {
            return Err(Refusal::Rival(rival.to_owned()));
        }
        if marks::ignores_mutation(live) {
            if marks::ignores_mutation(declared) {
                return Ok(account.patch(declared, &marks::only(declared), UPDATE).await?);
            }
            // Only the source may exempt an object.
            account.patch(declared, &marks::heed_mutation(), UPDATE).await?;
        }
        Ok(account.apply(declared, UPDATE).await?)
    }

    /// An object that is not declared, but has all of this sync's marks, is treated as one that has left the source.
    async fn remove_if_stray(&self, live: &Object) {
        let (account, id) = (&self.applier.account, live.id());
        let has_owner = live.json()["metadata"]["ownerReferences"].as_array().is_some_and(|all| !all.is_empty());
        if self.members.contains(&id)
            || has_owner
            || live.is_terminating()
            || !marks::is_managed_by(live, &account.sync)
        {
            return;
        }
        let removed = if marks::is_detached(live) || self.plan.unmanaged.contains(&id) {
            account.release(live, UPDATE).await
        } else {
            account.delete(live, Write::remediator("delete")).await.map(drop)
        };
        match removed {
            Ok(()) => tracing::info!("removed {id}, which the source does not declare"),
            Err(error) => tracing::warn!("{error}"),
        }
    }
}
