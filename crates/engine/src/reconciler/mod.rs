//! Keeps the cluster as one sync's source declares it. A change of the spec gets a new reconciler.

mod account;
mod applier;
mod fights;
mod graph;
mod inventory;
mod mutation;
mod namespaces;
mod patience;
mod prune;
mod remediator;
mod report;
mod writes;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use backon::{BackoffBuilder as _, ExponentialBuilder};
use futures::future::OptionFuture;
use kubesync_api::sync::{NamespaceStrategy, Stage, StageStatus, SyncError, SyncObject};
use kubesync_objects::{Cluster, Selector};
use kubesync_source::{Access, Snapshot};
use tokio::sync::watch;

pub use self::applier::Applier;
use self::{
    namespaces::Namespaces,
    remediator::Remediator,
    report::Report,
    writes::{Occasion, Purpose},
};
use crate::{
    Shared, marks,
    metrics::{self, Counter, Gauge, Timer},
    passes::{self, Fault, Files, Plan, Selection, Target},
    problem::Code,
    source::fetch::Fetcher,
    status::Status,
};

const RETRIES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(500))
    .with_max_delay(Duration::from_secs(8))
    .without_max_times();

/// Why an attempt is made.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Trigger {
    Start,
    Commit,
    Retry,
    Namespace,
}

impl Trigger {
    fn label(self) -> &'static str {
        match self {
            Self::Start => "resync",
            Self::Commit => "reimport",
            Self::Retry => "retry",
            Self::Namespace => "namespaceEvent",
        }
    }
}

/// The objects that were last handed to the applier. They stay in force while later commits are refused.
#[derive(Default)]
struct Declared {
    commit: String,
    plan: Arc<Plan>,
    purpose: Purpose,
}

/// See the [module](self).
pub struct Reconciler {
    applier: Arc<Applier>,
    report: Report,
    target: Target,
    creates_namespaces: bool,
    fetcher: Fetcher,
    namespaces: Namespaces,
    declared: Declared,
    remediator: Option<Remediator>,
}

impl Reconciler {
    /// A reconciler that reads and writes the source's objects through `account`.
    pub fn new(shared: &Arc<Shared>, sync: &SyncObject, fetcher: Fetcher, account: &Cluster, status: Status) -> Self {
        let applier = Arc::new(Applier::new(shared, sync, account));
        let strategy = sync.spec.overrides.as_ref().and_then(|overrides| overrides.namespace_strategy);
        Self {
            report: Report::new(status, fetcher.origin.clone(), Arc::clone(&applier)),
            applier,
            target: Target::of(sync.id(), &sync.spec, &shared.cluster_name),
            creates_namespaces: strategy != Some(NamespaceStrategy::Explicit),
            fetcher,
            namespaces: Namespaces::new(&shared.cluster, sync),
            declared: Declared::default(),
            remediator: None,
        }
    }

    /// Syncs each new commit, and retries one that failed, until the future is dropped.
    pub async fn run(mut self, mut credentials: watch::Receiver<Access>) {
        let (mut attempted, mut trigger) = (None, Trigger::Start);
        let (mut retry_at, mut pauses) = (None::<Instant>, RETRIES.build());
        let mut namespaces_changed = false;
        loop {
            let login = credentials.borrow_and_update().clone();
            let is_due = retry_at.take_if(|at| *at <= Instant::now()).is_some();
            // A retry that is still to come looks at the Namespaces anyway.
            let must_select = std::mem::take(&mut namespaces_changed) && retry_at.is_none();
            let succeeded = match self.fetcher.fetch(&login).await {
                Ok(fetched) if attempted.as_ref() != Some(&fetched.revision) => {
                    tracing::info!("syncing commit {}", fetched.revision);
                    (attempted, retry_at, pauses) = (Some(fetched.revision.clone()), None, RETRIES.build());
                    let trigger = std::mem::replace(&mut trigger, Trigger::Commit);
                    Some(self.attempt(&fetched, trigger).await)
                }
                Ok(fetched) if is_due => Some(self.attempt(&fetched, Trigger::Retry).await),
                Ok(fetched) if must_select => Some(self.attempt(&fetched, Trigger::Namespace).await),
                Ok(_) => None,
                Err((commit, error)) => {
                    attempted = None;
                    self.report.blocked(&commit, Stage::Source, &[error]);
                    Some(false)
                }
            };
            // While the source is refused or out of reach, no apply comes to make up for a failed repair.
            if is_due && let Some(remediator) = &self.remediator {
                remediator.retry();
            }
            match succeeded {
                Some(true) => pauses = RETRIES.build(),
                Some(false) if retry_at.is_none() => retry_at = pauses.next().map(|pause| Instant::now() + pause),
                _ => {}
            }

            let until_retry = retry_at.map(|at| at.saturating_duration_since(Instant::now()));
            tokio::select! {
                () = tokio::time::sleep(until_retry.unwrap_or(self.fetcher.period).min(self.fetcher.period)) => {}
                Ok(()) = credentials.changed() => {}
                () = self.namespaces.changed() => namespaces_changed = true,
                Some(errors) = OptionFuture::from(self.remediator.as_mut().map(Remediator::complaints)) => {
                    for error in errors {
                        self.report.repair_failed(&self.declared.commit, error);
                    }
                    retry_at = retry_at.or_else(|| pauses.next().map(|pause| Instant::now() + pause));
                }
            }
        }
    }

    /// Returns whether the commit synced without an error.
    async fn attempt(&mut self, fetched: &Snapshot, trigger: Trigger) -> bool {
        let commit = fetched.revision.as_str();
        // A commit that was read cleanly is not read again: if one of its kinds vanishes, that is a sync error.
        // A conflict may be about an implicit Namespace, which a new plan leaves to the sync that has taken it.
        let is_known = trigger == Trigger::Retry
            && self.declared.commit == commit
            && self.declared.plan.unknown.is_empty()
            && !self.declared.plan.dynamic
            && !self.report.has_conflict();
        if !is_known {
            let plan = match self.load(fetched, trigger).await {
                Ok(plan) => plan,
                Err((stage, errors)) => {
                    self.report.blocked(commit, stage, &errors);
                    return false;
                }
            };
            if trigger == Trigger::Namespace && plan.objects == self.declared.plan.objects && plan.unknown.is_empty() {
                return true;
            }
            self.report.parsed(commit, &plan.unknown, trigger != Trigger::Retry);
            if let Err(error) = plan.guard_namespaces(&self.declared.plan.objects) {
                return self.report.applied(commit, vec![error]);
            }
            if !self.declared.commit.is_empty() && self.declared.commit != commit {
                self.applier.account.metrics.set(Gauge::DeclaredResources, &[("commit", &self.declared.commit)], 0);
            }
            self.applier.account.metrics.set(Gauge::DeclaredResources, &[("commit", commit)], plan.declared());
            self.declared = Declared { commit: commit.to_owned(), plan: Arc::new(plan), purpose: Purpose::Sync };
        }

        if let Some(remediator) = self.remediator.take() {
            remediator.stop().await;
        }
        let (start, plan) = (Instant::now(), Arc::clone(&self.declared.plan));
        let applied = self.applier.apply(&plan, Occasion { commit, purpose: self.declared.purpose }).await;
        if applied.errors.is_empty() {
            self.declared.purpose = Purpose::Repair;
        }
        let labels = [("commit", commit), metrics::status(applied.errors.is_empty())];
        self.applier.account.metrics.time(Timer::Apply, &labels, start);
        self.applier.account.metrics.set(Gauge::LastApply, &labels, jiff::Timestamp::now().as_second());
        self.time("update", trigger, applied.errors.is_empty(), start);
        self.remediator = Some(Remediator::start(&self.applier, plan, commit, (applied.written, applied.members)));
        self.report.applied(commit, applied.errors)
    }

    /// Renders, reads and checks the checked-out commit.
    async fn load(&mut self, fetched: &Snapshot, trigger: Trigger) -> Result<Plan, (Stage, Vec<SyncError>)> {
        let start = Instant::now();
        let rendered = self.fetcher.render(fetched).await;
        self.time("read", trigger, rendered.is_ok(), start);
        let rendered = rendered.map_err(|error| (Stage::Rendering, vec![error]))?;
        self.report.rendering =
            if rendered.is_some() { StageStatus::RENDERING_SUCCEEDED } else { StageStatus::RENDERING_SKIPPED };

        let start = Instant::now();
        let (root, dir) = (rendered.as_ref().unwrap_or(fetched).folder.clone(), self.fetcher.origin.dir().to_owned());
        let (target, previous) = (self.target.clone(), Arc::clone(&self.declared.plan));
        let selecting = tokio::task::spawn_blocking(move || {
            Selection::new(passes::read(&Files::load(&root, &dir, target.format)?)?, &target, &previous.objects)
        });
        let plan = match selecting.await {
            Ok(Ok(selection)) => self.plan(selection, &fetched.revision).await,
            Ok(Err(faults)) => Err(errors(faults)),
            Err(panic) => {
                self.applier.account.metrics.count(Counter::InternalErrors, &[("source", "parser")]);
                Err(vec![Code::Unreadable.error(panic)])
            }
        };
        self.time("parse", trigger, plan.as_ref().is_ok_and(|plan| plan.unknown.is_empty()), start);
        plan.map_err(|errors| (Stage::Source, errors))
    }

    async fn plan(&mut self, selection: Selection, commit: &str) -> Result<Plan, Vec<SyncError>> {
        let unanswered = |error| vec![Code::ApiServer.error(error)];
        let (sync, account) = (&self.applier.account.sync, &self.applier.account.cluster);
        let served = crate::served_scopes(account, &selection.manifests).await.map_err(unanswered)?;
        self.namespaces.follow(account, selection.is_dynamic()).await.map_err(unanswered)?;
        let mut live = Vec::new();
        if selection.is_dynamic() {
            let listing = async { account.list(&account.kind("v1", "Namespace").await?, &Selector::default()).await };
            live = listing.await.map_err(|error| vec![Code::ListNamespaces.error(error)])?;
        }
        let mut plan = selection.plan(&served, &live).map_err(errors)?;
        for namespace in if self.creates_namespaces { plan.implicit_namespaces() } else { Vec::new() } {
            let live = account.get(&namespace.reference()).await.map_err(unanswered)?;
            if live.is_none_or(|live| marks::is_managed_by(&live, sync)) {
                plan.objects.push(namespace);
            }
        }
        for object in &mut plan.objects {
            marks::stamp(object, sync, &self.fetcher.origin, commit);
        }
        Ok(plan)
    }

    fn time(&self, part: &str, trigger: Trigger, succeeded: bool, start: Instant) {
        let labels = [("source", part), ("trigger", trigger.label()), metrics::status(succeeded)];
        self.applier.account.metrics.time(Timer::Parser, &labels, start);
    }
}

fn errors(faults: Vec<Fault>) -> Vec<SyncError> {
    faults.into_iter().map(Into::into).collect()
}
