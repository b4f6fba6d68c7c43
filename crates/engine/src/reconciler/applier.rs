//! Applies a plan, prunes what has left it, and undoes all of that when the sync is deleted.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::OnceLock,
    time::{Duration, Instant},
};

use kubesync_api::{
    keys::FIELD_MANAGER,
    sync::{DeletionPolicy, SyncError, SyncId, SyncKind, SyncObject},
};
use kubesync_objects::{
    Apply, Cause, Cluster, Deadline, Error, Object, ObjectId, Selector,
    apply::{Outcome, apply_all_by, delete, prune_all},
    concurrently,
    drift::Baseline,
    order::{self, Order},
    readiness::{self, Rules, Status},
};

use super::inventory::{Fate, Inventory};
use crate::{
    Shared, marks,
    metrics::{self, Counter, Recorder, Timer},
    passes::Plan,
    problem::{self, Code},
};

const WRITE: Apply<'_> = Apply::by(FIELD_MANAGER).forced();
/// How often a write that the server throttled is sent again before it counts as failed.
const THROTTLED_TRIES: u32 = 10;

/// What an apply leaves for the status and the remediator.
#[derive(Default)]
pub struct Applied {
    pub errors: Vec<SyncError>,
    /// What the server made of each object that was applied, by its position in the plan.
    pub baselines: HashMap<usize, Baseline>,
}

/// Why objects are written. Config Sync reports a vanished kind as a conflict only once the commit has synced.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Purpose {
    #[default]
    Sync,
    Repair,
}

/// Why an object was not written.
pub enum Refusal {
    Request(Error),
    Rival(String),
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Request(error)
    }
}

/// The live metadata of some objects, or for a kind that could not be listed, why not.
#[derive(Default)]
struct Survey {
    live: HashMap<ObjectId, Object>,
    unlisted: HashMap<(String, String), Error>,
}

impl Survey {
    fn get(&self, id: &ObjectId) -> Result<Option<&Object>, Error> {
        self.unlisted
            .get(&(id.group.clone(), id.kind.clone()))
            .map_or(Ok(self.live.get(id)), |error| Err(error.clone()))
    }
}

/// Writes one sync's objects, as its ServiceAccount.
pub struct Applier {
    pub(super) sync: SyncId,
    /// It tries each request once, within the sync's `apiServerTimeout`.
    pub(super) account: Cluster,
    pub(super) metrics: Recorder,
    inventory: Inventory,
    reconcile_timeout: Duration,
}

impl Applier {
    pub fn new(shared: &Shared, sync: &SyncObject, account: &Cluster) -> Self {
        Self {
            sync: sync.id(),
            account: account.with_request_timeout(sync.spec.api_server_timeout()),
            metrics: shared.metrics.recorder_for(&sync.id(), sync.metadata.generation),
            inventory: Inventory::new(shared, sync),
            reconcile_timeout: sync.spec.reconcile_timeout(),
        }
    }

    /// Makes the cluster hold the plan's objects, and no others of this sync.
    pub(super) async fn apply(&self, plan: &Plan, commit: &str, purpose: Purpose) -> Applied {
        let mut applied = Applied::default();
        match Order::of(&plan.objects) {
            Ok(order) if !order.external.is_empty() => {
                applied.errors.extend(order.external.iter().map(|(position, missing)| {
                    let problem = format!("external dependency: the source does not declare {missing}");
                    Code::Apply.about(&plan.objects[*position], problem)
                }));
            }
            Ok(order) => {
                let unrecorded = self.apply_in_order(plan, &order, commit, purpose, &mut applied).await.err();
                applied.errors.extend(unrecorded.map(|error| Code::Apply.error(error)));
            }
            Err(error) => {
                let position = match &error {
                    order::Error::Malformed { position, .. } => *position,
                    order::Error::Cycle { positions, .. } => positions[0],
                };
                applied.errors.push(Code::Apply.about(&plan.objects[position], error));
            }
        }
        applied
    }

    /// Deletes or releases all of the sync's objects, and then its inventory.
    pub async fn finalize(&self, policy: DeletionPolicy) -> Result<(), SyncError> {
        let unrecorded = |error| Code::Apply.error(error);
        let members = self.inventory.read().await.map_err(unrecorded)?;
        let survey = self.survey(&members).await;
        let release = |_: &ObjectId| policy == DeletionPolicy::Orphan;
        match self.remove(members.iter().collect(), &survey, &release, true).await.into_iter().next() {
            Some((_, error)) => Err(error),
            None => self.inventory.delete().await.map_err(unrecorded),
        }
    }

    async fn apply_in_order(
        &self,
        plan: &Plan,
        order: &Order,
        commit: &str,
        purpose: Purpose,
        applied: &mut Applied,
    ) -> Result<(), Error> {
        let objects = &plan.objects;
        let declared: BTreeSet<_> = objects.iter().map(Object::id).collect();
        let before = self.inventory.read().await?;
        let all = &before | &declared;
        // Recorded first, so that an object is pruned in its time even if the engine dies right after creating it.
        if all != before {
            self.inventory.write(all.iter().collect()).await?;
        }
        let survey = &self.survey(&all).await;

        // An object that is written counts as applied even if the wait after it fails. Only its dependents suffer.
        let written: &Vec<_> = &objects.iter().map(|_| OnceLock::new()).collect();
        let write = |position: usize| async move {
            let object = &objects[position];
            let stored = self.write(object, survey.get(&object.id())?, "applier").await?;
            let status = readiness::status(&stored, Rules::Kstatus);
            written[position].get_or_init(|| (status, Baseline::new(object, &stored, FIELD_MANAGER)));
            Ok(stored)
        };
        let outcomes = apply_all_by(Rules::Kstatus, &self.patient(), objects, order, write, |_, _| ()).await;
        let awaited: HashSet<_> = order.needs.iter().flatten().collect();
        let mut fates = Vec::new();
        for (position, outcome) in outcomes.iter().enumerate() {
            let (object, id) = (&objects[position], objects[position].id());
            let (fate, may_exist) = match (written[position].get(), outcome) {
                (Some((status, baseline)), _) => {
                    applied.baselines.insert(position, baseline.clone());
                    let rival = survey.live.get(&id).and_then(|live| marks::rival(live, &self.sync));
                    let rival =
                        rival.filter(|rival| marks::is_root(rival)).map(|rival| Refusal::Rival(rival.to_owned()));
                    applied.errors.extend(rival.map(|rival| self.explain(object, &rival, commit, purpose)));
                    (fate_of_written(status, outcome, awaited.contains(&position)), true)
                }
                (None, Outcome::Done(())) => continue,
                (None, Outcome::Failed(refusal)) => {
                    applied.errors.push(self.explain(object, refusal, commit, purpose));
                    let has_vanished = matches!(refusal, Refusal::Request(error) if problem::kind_has_vanished(error));
                    let fate = if has_vanished { Fate::KindVanished } else { Fate::NotApplied };
                    // A write that got no answer may have been stored.
                    (fate, matches!(refusal, Refusal::Request(error) if error.code().is_none_or(|code| code >= 500)))
                }
                (None, Outcome::Skipped(blocker)) => {
                    let why = match &outcomes[*blocker] {
                        Outcome::Failed(Refusal::Request(wait)) if written[*blocker].get().is_some() => {
                            format!(", which is not ready: {}", wait.cause)
                        }
                        _ => String::new(),
                    };
                    let problem = format!("skipped: it needs {}{why}", objects[*blocker]);
                    applied.errors.push(Code::Apply.about(object, problem));
                    (Fate::Skipped, false)
                }
            };
            fates.extend((may_exist || before.contains(&id)).then_some((id, fate)));
        }

        let is_needed = |id: &&ObjectId| !plan.unmanaged.contains(id) && is_needed_by(id, objects, order);
        let (needed, stale): (Vec<_>, Vec<_>) = before.difference(&declared).partition(is_needed);
        let mut kept = self.remove(stale, survey, &|id| plan.unmanaged.contains(id), false).await;
        let still_needed =
            |id: &ObjectId| Code::Apply.error(format_args!("{id} is not pruned: declared objects need it"));
        kept.extend(needed.into_iter().map(|id| (id.clone(), still_needed(id))));
        for (id, error) in kept {
            fates.push((id, Fate::NotPruned));
            applied.errors.push(error);
        }
        self.inventory.record(&fates, commit).await
    }

    /// Writes one declared object, given what is live under its name. A RootSync takes it from any other sync.
    pub(super) async fn write(
        &self,
        object: &Object,
        live: Option<&Object>,
        controller: &str,
    ) -> Result<Object, Refusal> {
        let rival = live.and_then(|live| marks::rival(live, &self.sync));
        if let Some(rival) = rival.filter(|_| self.sync.kind == SyncKind::RepoSync) {
            return Err(Refusal::Rival(rival.to_owned()));
        }
        if live.is_some() && marks::ignores_mutation(object) {
            let (target, marks) = (object.reference(), marks::only(object));
            return Ok(self.send("update", controller, || self.account.merge(&target, "", &marks, WRITE)).await?);
        }
        let apply = || self.send("update", controller, || self.account.apply(object, WRITE));
        let stored = apply().await?;
        // Nothing can go into a Namespace or a CRD that is on its way out, so a new one must take its place.
        if stored.is_terminating() && (stored.is("", "Namespace") || stored.defined_kind().is_some()) {
            self.patient().await_gone(&stored).await?;
            return Ok(apply().await?);
        }
        Ok(stored)
    }

    /// Words a refusal for the status, and counts it if it is a conflict.
    pub(super) fn explain(&self, object: &Object, refusal: &Refusal, commit: &str, purpose: Purpose) -> SyncError {
        let error = match refusal {
            Refusal::Request(error) if purpose == Purpose::Repair && problem::kind_has_vanished(error) => {
                Code::ResourceConflict.about(object, error)
            }
            Refusal::Request(error) => Code::Apply.about(object, error),
            Refusal::Rival(rival) => problem::management_conflict(object, rival),
        };
        if Code::ResourceConflict.marks(&error) || Code::ManagementConflict.marks(&error) {
            self.metrics.count(Counter::ResourceConflicts, &[("commit", commit)]);
        }
        error
    }

    /// Where the sync's objects can be.
    pub(super) fn scope(&self) -> Selector {
        Selector {
            namespace: (self.sync.kind == SyncKind::RepoSync).then(|| self.sync.namespace.clone()),
            ..Selector::default()
        }
    }

    /// Deletes or releases those of the objects that are still this sync's, and gives the ones that it failed on.
    async fn remove(
        &self,
        ids: Vec<&ObjectId>,
        survey: &Survey,
        release: &(dyn Fn(&ObjectId) -> bool + Sync),
        wait: bool,
    ) -> Vec<(ObjectId, SyncError)> {
        let (mut doomed, mut released, mut failures) = (Vec::new(), Vec::new(), Vec::new());
        for id in ids {
            match survey.get(id).map(|live| live.filter(|live| marks::is_managed_by(live, &self.sync))) {
                Ok(Some(live)) if release(id) || marks::is_detached(live) => released.push(live),
                // The order of deletion needs a CRD's spec.
                Ok(Some(live)) if id.group == "apiextensions.k8s.io" => match self.account.get(&live.reference()).await
                {
                    Ok(whole) => doomed.extend(whole),
                    Err(error) => failures.push((id.clone(), Code::Apply.about(live, error))),
                },
                Ok(live) => doomed.extend(live.cloned()),
                Err(error) => failures.push((id.clone(), Code::Apply.error(error))),
            }
        }

        let removal = &marks::removal();
        let patches = released.into_iter().map(|live| async move {
            let error = self.account.merge(&live.reference(), "", removal, WRITE).await.err()?;
            (!error.is_not_found()).then(|| (live.id(), Code::Apply.about(live, error)))
        });
        failures.extend(concurrently(patches.collect()).await.into_iter().flatten());

        let doomed = &doomed;
        let prune = |position: usize| self.send("delete", "applier", move || delete(&self.account, &doomed[position]));
        for (live, outcome) in doomed.iter().zip(prune_all(&self.patient(), doomed, wait, prune).await) {
            let message = match outcome {
                Outcome::Done(()) => continue,
                Outcome::Failed(error) => error.to_string(),
                Outcome::Skipped(blocker) => format!("not pruned: {} is still there and needs it", doomed[blocker]),
            };
            failures.push((live.id(), Code::Apply.about(live, message)));
        }
        failures
    }

    /// Lists each kind once, which spares a read for each object.
    async fn survey(&self, ids: &BTreeSet<ObjectId>) -> Survey {
        let kinds: HashSet<_> = ids.iter().map(|id| (id.group.clone(), id.kind.clone())).collect();
        let lists = kinds.into_iter().map(|(group, name)| async move {
            let listed = match self.account.kind_in_group(&group, &name).await {
                Ok(kind) => self.account.list_metadata(&kind, &self.scope()).await,
                Err(error) if error.is_unknown_kind() => Ok(Vec::new()),
                Err(error) => Err(error),
            };
            ((group, name), listed)
        });
        let mut survey = Survey::default();
        for (kind, listed) in concurrently(lists.collect()).await {
            match listed {
                Ok(all) => {
                    survey.live.extend(all.into_iter().map(|it| (it.id(), it)).filter(|(id, _)| ids.contains(id)));
                }
                Err(error) => drop(survey.unlisted.insert(kind, error)),
            }
        }
        survey
    }

    /// Sends a write, again if the server throttles it, and records it in the metrics.
    async fn send<T, F>(&self, operation: &str, controller: &str, request: impl Fn() -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let start = Instant::now();
        let mut answer = request().await;
        for tries in 1..THROTTLED_TRIES {
            if !answer.as_ref().is_err_and(|error| error.code() == Some(429)) {
                break;
            }
            tokio::time::sleep(Duration::from_millis(100) * tries).await;
            answer = request().await;
        }
        let labels = [("controller", controller), ("operation", operation), metrics::status(answer.is_ok())];
        self.metrics.count(Counter::ApplyOperations, &labels);
        self.metrics.time(Timer::Api, &labels[1..], start);
        answer
    }

    /// A handle for waits, which end at the sync's `reconcileTimeout`.
    fn patient(&self) -> Cluster {
        self.account.within(Deadline::after(self.reconcile_timeout))
    }
}

/// How an object that was written has fared, given its status then and the outcome of any wait for it.
fn fate_of_written(status: &Status, outcome: &Outcome<(), Refusal>, was_awaited: bool) -> Fate {
    match (outcome, status) {
        (Outcome::Failed(Refusal::Request(Error { cause: Cause::Failed(_), .. })), _) => Fate::Failed,
        (Outcome::Failed(_), _) => Fate::TimedOut,
        _ if was_awaited => Fate::Ready,
        (_, Status::Current) => Fate::Ready,
        (_, Status::InProgress(_)) => Fate::NotReady,
        (_, Status::Failed(_)) => Fate::Failed,
        (_, Status::Terminating(_)) => Fate::Terminating,
    }
}

/// Whether a declared object is in that Namespace, or depends on that object.
fn is_needed_by(id: &ObjectId, objects: &[Object], order: &Order) -> bool {
    let is_namespace = id.group.is_empty() && id.kind == "Namespace";
    (is_namespace && objects.iter().any(|object| object.namespace() == Some(&id.name)))
        || order.external.iter().any(|(_, dependency)| dependency == id)
}
