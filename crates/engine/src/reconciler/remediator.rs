//! Watches the applied objects between two applies, and undoes what others do to them.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::{Duration, Instant},
};

use futures::{StreamExt as _, stream};
use kubesync_api::{
    keys::{APPLYSET_PART_OF, FIELD_MANAGER},
    sync::SyncError,
};
use kubesync_objects::{Change, Kind, Object, ObjectId, Selector, drift::Baseline};
use tokio::sync::mpsc;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use tracing::Instrument as _;

use super::applier::{Applier, Purpose, Refusal};
use crate::{
    marks,
    metrics::{self, Counter, Timer},
    passes::Plan,
    problem::Code,
};

/// More repairs of one object than this in a minute are a fight with another writer.
const MAX_REPAIRS_PER_MINUTE: usize = 5;

/// Where a repair that failed is reported, with the commit that it was for.
pub type Complaints = mpsc::UnboundedSender<(String, SyncError)>;

/// A running remediator. Dropping it ends it.
pub struct Remediator {
    stop: CancellationToken,
    task: AbortOnDropHandle<()>,
}

impl Remediator {
    /// Watches the objects that have a baseline. Its first look finds what was changed during the apply.
    pub fn start(
        applier: &Arc<Applier>,
        plan: Arc<Plan>,
        commit: &str,
        baselines: HashMap<usize, Baseline>,
        complaints: Complaints,
    ) -> Self {
        let watched = baselines
            .into_iter()
            .map(|(position, baseline)| {
                (plan.objects[position].id(), Watched { position, baseline, repairs: Vec::new() })
            })
            .collect();
        let stop = CancellationToken::new();
        let task = Task { applier: Arc::clone(applier), plan, commit: commit.to_owned(), watched, complaints };
        Self { task: AbortOnDropHandle::new(tokio::spawn(task.run(stop.clone()).in_current_span())), stop }
    }

    /// Lets a repair that is under way finish, so that it cannot land on top of the next apply.
    pub async fn stop(self) {
        self.stop.cancel();
        self.task.await.ok();
    }
}

struct Watched {
    position: usize,
    baseline: Baseline,
    repairs: Vec<Instant>,
}

struct Task {
    applier: Arc<Applier>,
    plan: Arc<Plan>,
    commit: String,
    watched: HashMap<ObjectId, Watched>,
    complaints: Complaints,
}

impl Task {
    async fn run(mut self, stop: CancellationToken) {
        let selector = Selector {
            labels: Some(format!("{APPLYSET_PART_OF}={}", self.applier.sync.applyset())),
            ..self.applier.scope()
        };
        let mut watches = Vec::new();
        for kind in self.kinds().await {
            watches
                .push(self.applier.account.watch(&kind, &selector).map(move |change| (kind.clone(), change)).boxed());
        }
        let mut changes = stream::select_all(watches);
        while let Some(Some((kind, change))) = stop.run_until_cancelled(changes.next()).await {
            for id in self.suspects(&kind, &change).into_iter().take_while(|_| !stop.is_cancelled()) {
                if let Err(error) = self.repair(&id).await {
                    self.complaints.send((self.commit.clone(), error)).ok();
                }
            }
        }
    }

    /// The kinds to watch. If one cannot be looked up, the complaint brings on another apply.
    async fn kinds(&self) -> Vec<Kind> {
        let (mut seen, mut kinds) = (HashSet::new(), Vec::new());
        for watched in self.watched.values() {
            let object = &self.plan.objects[watched.position];
            if seen.insert((object.api_version(), object.kind())) {
                match self.applier.account.kind(object.api_version(), object.kind()).await {
                    Ok(kind) => kinds.push(kind),
                    Err(error) => {
                        let error = self.applier.explain(object, &error.into(), &self.commit, Purpose::Repair);
                        self.complaints.send((self.commit.clone(), error)).ok();
                    }
                }
            }
        }
        kinds
    }

    /// The objects that may need repair. One that lost its label looks deleted.
    fn suspects(&self, kind: &Kind, change: &Change) -> Vec<ObjectId> {
        let of_kind = self.watched.iter().filter(|(_, watched)| {
            let declared = &self.plan.objects[watched.position];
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
        self.watched.get(&live.id()).is_some_and(|watched| {
            let declared = &self.plan.objects[watched.position];
            if marks::ignores_mutation(declared) || declared.api_version() != live.api_version() {
                !marks::is_managed_by(live, &self.applier.sync)
            } else {
                !watched.baseline.drift(declared, live, FIELD_MANAGER).is_empty()
            }
        })
    }

    /// After an error, the object is left alone until the next apply.
    async fn repair(&mut self, id: &ObjectId) -> Result<(), SyncError> {
        let (applier, plan) = (Arc::clone(&self.applier), Arc::clone(&self.plan));
        let Some(declared) = self.watched.get(id).map(|watched| &plan.objects[watched.position]) else { return Ok(()) };
        let start = Instant::now();
        // The event may be older than the last repair.
        let live = applier.account.get(&declared.reference()).await;
        if live.as_ref().is_ok_and(|live| live.as_ref().is_some_and(|live| !self.has_drifted(live))) {
            return Ok(());
        }
        let Some(mut watched) = self.watched.remove(id) else { return Ok(()) };
        watched.repairs.retain(|at| at.elapsed() < Duration::from_mins(1));
        watched.repairs.push(start);
        if watched.repairs.len() > MAX_REPAIRS_PER_MINUTE {
            applier.metrics.count(Counter::ResourceFights, &[]);
            return Err(Code::Fight.about(declared, "another writer keeps changing what the source declares"));
        }
        let written = async {
            let live = live?;
            match live.as_ref().and_then(|live| marks::rival(live, &applier.sync)) {
                Some(rival) if marks::is_root(rival) => Err(Refusal::Rival(rival.to_owned())),
                _ => applier.write(declared, live.as_ref(), "remediator").await,
            }
        };
        let written = written.await;
        applier.metrics.time(Timer::Remediate, &[metrics::status(written.is_ok())], start);
        let stored = written.map_err(|refusal| applier.explain(declared, &refusal, &self.commit, Purpose::Repair))?;
        tracing::info!("repaired {id}");
        watched.baseline = Baseline::new(declared, &stored, FIELD_MANAGER);
        self.watched.insert(id.clone(), watched);
        Ok(())
    }
}
