//! Writes a plan's objects in order, and waits for them.

use std::{
    borrow::Cow,
    collections::{BTreeSet, HashMap, HashSet},
    sync::OnceLock,
    time::Duration,
};

use kubesync_api::{
    keys::FIELD_MANAGER,
    resource_group::{Progress, Strategy::Apply},
    sync::SyncError,
};
use kubesync_objects::{
    Error, Object, ObjectId,
    apply::{Outcome, in_stages, serves},
    concurrently,
    drift::Baseline,
    order::Order,
};

use super::{
    account::{Account, Survey, Unreadable, Write},
    graph,
    inventory::Fate,
    mutation,
    patience::{self, Patience},
    prune::Tally,
};
use crate::{
    marks,
    metrics::Counter,
    problem::{self, Code},
};

const UPDATE: Write = Write::applier("update");
/// If an established CRD's kind is not served after this long, someone has deleted the CRD meanwhile.
const DISCOVERY_LAG: Duration = Duration::from_mins(1);

/// Why objects are written. Config Sync reports a vanished kind as a conflict only once the commit has synced.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Purpose {
    #[default]
    Sync,
    Repair,
}

/// What a write is a part of.
#[derive(Clone, Copy)]
pub struct Occasion<'a> {
    pub commit: &'a str,
    pub purpose: Purpose,
}

/// Why an object was not written.
pub enum Refusal {
    Request(Error),
    Rival(String),
    Other(String),
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Request(error)
    }
}

impl Refusal {
    /// Words it for the status, and counts it if it is a conflict.
    pub fn explain(&self, object: &Object, account: &Account, occasion: Occasion<'_>) -> SyncError {
        let error = match self {
            Self::Request(error) if occasion.purpose == Purpose::Repair && problem::kind_has_vanished(error) => {
                Code::ResourceConflict.about(object, error)
            }
            Self::Request(error) => Code::Apply.about(object, error),
            Self::Rival(rival) => problem::management_conflict(object, rival),
            Self::Other(problem) => Code::Apply.about(object, format_args!("cannot apply {object}: {problem}")),
        };
        if Code::ResourceConflict.matches(&error) || Code::ManagementConflict.matches(&error) {
            account.metrics.count(Counter::ResourceConflicts, &[("commit", occasion.commit)]);
        }
        error
    }
}

/// An object that the remediator is to keep as it is.
pub struct Written {
    /// Its position in the plan.
    pub position: usize,
    /// What was sent, if apply-time mutation made that differ from the plan.
    pub mutated: Option<Object>,
    /// What the server made of it.
    pub baseline: Baseline,
}

/// Why what needs an object is skipped.
enum Setback {
    Refused(Refusal),
    /// It ignores mutation and exists, so it got only its marks.
    Ignored(Box<Written>),
    Unready(Box<Written>, Error),
}

impl<T: Into<Refusal>> From<T> for Setback {
    fn from(refusal: T) -> Self {
        Self::Refused(refusal.into())
    }
}

/// One round of writes.
pub struct Writes<'a> {
    pub account: &'a Account,
    pub patience: &'a Patience,
    /// The `count` objects to write, and then those that are to be pruned.
    pub objects: &'a [Object],
    pub count: usize,
    pub order: &'a Order,
    pub survey: &'a Survey,
    pub occasion: Occasion<'a>,
}

impl Writes<'_> {
    /// An object that is not written stays a member only if it was one `before`, or may have been stored after all.
    pub async fn run(&self, before: &BTreeSet<ObjectId>, tally: &mut Tally) -> Vec<Written> {
        let outcomes = self.write_all().await;
        for (position, outcome) in outcomes.iter().enumerate().take(self.count) {
            let (object, id) = (&self.objects[position], self.objects[position].id());
            let (fate, may_exist) = match outcome {
                Outcome::Done(_) => (Fate::done(Apply, Progress::Succeeded), true),
                Outcome::Failed(Setback::Ignored(_)) => (Fate::skipped(Apply), true),
                Outcome::Failed(Setback::Unready(_, wait)) => (Fate::done(Apply, patience::progress(Some(wait))), true),
                Outcome::Failed(Setback::Refused(refusal)) => {
                    tally.errors.push(refusal.explain(object, self.account, self.occasion));
                    match refusal {
                        Refusal::Request(error) => (Fate::failed(Apply), error.code().is_none_or(|code| code >= 500)),
                        Refusal::Rival(_) => (Fate::skipped(Apply), false),
                        Refusal::Other(_) => (Fate::failed(Apply), false),
                    }
                }
                Outcome::Skipped(blocker) => {
                    tally.errors.push(Code::Apply.about(object, self.why_skipped(object, *blocker, &outcomes)));
                    (Fate::skipped(Apply), false)
                }
            };
            tally.members.extend((may_exist || before.contains(&id)).then_some((id, fate)));
        }

        let (mut written, mut unready) = (Vec::new(), Vec::new());
        for outcome in outcomes {
            match outcome {
                Outcome::Done((done, stored)) => {
                    written.push(done);
                    unready.extend(stored);
                }
                Outcome::Failed(Setback::Ignored(done) | Setback::Unready(done, _)) => written.push(*done),
                _ => {}
            }
        }
        tally.errors.extend(written.iter().filter_map(|it| self.conflict(&self.objects[it.position])));
        self.await_rest(&unready, tally).await;
        written
    }

    /// With each object that was written comes what was stored, if that is still to be waited for.
    async fn write_all(&self) -> Vec<Outcome<(Written, Option<Object>), Setback>> {
        let needed: &HashSet<_> = &self.order.needs[..self.count].iter().flatten().copied().collect();
        let asked = self.objects[..self.count].iter().flat_map(|it| mutation::substitutions(it).unwrap_or_default());
        let sources: &HashMap<_, _> = &asked.map(|it| (it.source(), OnceLock::new())).collect();
        let step = |position: usize| async move {
            let (written, stored) = self.write(position, sources).await?;
            if !needed.contains(&position) {
                return Ok((written, Some(stored).filter(|stored| !patience::is_ready(stored))));
            }
            match self.patience.await_needed(stored).await {
                Ok(ready) => {
                    sources.get(&ready.id()).map(|source| source.set(ready));
                    Ok((written, None))
                }
                Err(error) => Err(Setback::Unready(Box::new(written), error)),
            }
        };
        let stages = graph::stages(self.order, |position| position < self.count);
        in_stages(stages.iter().collect(), &self.order.needs, step).await
    }

    async fn write(
        &self,
        position: usize,
        sources: &HashMap<ObjectId, OnceLock<Object>>,
    ) -> Result<(Written, Object), Setback> {
        let (account, declared) = (self.account, &self.objects[position]);
        let live = self.survey.get(&declared.id()).map_err(|error| match error {
            Unreadable::Request(error) => Refusal::Request(error.clone()),
            Unreadable::Forbidden { .. } => Refusal::Other(error.to_string()),
        })?;
        if let Some((live, owner)) = live.and_then(|live| Some((live, marks::barring_inventory(live, &account.sync)?)))
        {
            return Err(Refusal::Rival(marks::rival(live, &account.sync).unwrap_or(owner).to_owned()).into());
        }
        let object = mutated(declared, sources).map_err(|error| Refusal::Other(error.to_string()))?;
        let written = |stored: &Object| Written {
            position,
            baseline: Baseline::new(&object, stored, FIELD_MANAGER),
            mutated: matches!(object, Cow::Owned(_)).then(|| object.as_ref().clone()),
        };
        // Once a commit has synced, an object that has lost the annotation is repaired whole, as by the remediator.
        let is_left_alone = |live| self.occasion.purpose == Purpose::Sync || marks::ignores_mutation(live);
        if marks::ignores_mutation(declared) && live.is_some_and(is_left_alone) {
            let stored = account.patch(declared, &marks::only(declared), UPDATE).await?;
            return Err(Setback::Ignored(Box::new(written(&stored))));
        }

        if self.order.needs[position].iter().any(|need| serves(&self.objects[*need], declared)) {
            let waits = self.patience.start();
            let briefly = waits.within(waits.deadline().at_most(DISCOVERY_LAG));
            briefly.await_kind(declared.api_version(), declared.kind()).await?;
        }
        let mut stored = account.apply(&object, UPDATE).await?;
        // Nothing can go into a Namespace or a CRD that is on its way out, so a new one must take its place.
        if stored.is_terminating() && (stored.is("", "Namespace") || stored.defined_kind().is_some()) {
            self.patience.start().await_gone(&stored).await?;
            stored = account.apply(&object, UPDATE).await?;
        }
        let stored = account.supersede_kubectl(&object, stored).await?;
        Ok((written(&stored), stored))
    }

    /// A RootSync takes an object from any other sync. Another RootSync will take it back, so both report it.
    fn conflict(&self, object: &Object) -> Option<SyncError> {
        let rival = marks::rival(self.survey.get(&object.id()).ok()??, &self.account.sync)?;
        marks::is_root(rival).then(|| Refusal::Rival(rival.to_owned()).explain(object, self.account, self.occasion))
    }

    /// Errors are not kept waiting: the retry looks at these objects again.
    async fn await_rest(&self, unready: &[Object], tally: &mut Tally) {
        let (waits, has_failed) = (&self.patience.start(), !tally.errors.is_empty());
        let wait = |stored| async move {
            if has_failed { Progress::Pending } else { self.patience.await_ready(waits, stored).await }
        };
        for (stored, end) in unready.iter().zip(concurrently(unready.iter().map(wait).collect()).await) {
            tally.members.insert(stored.id(), Fate::done(Apply, end));
        }
    }

    fn why_skipped<T>(&self, object: &Object, blocker: usize, outcomes: &[Outcome<T, Setback>]) -> String {
        let why = match &outcomes[blocker] {
            _ if blocker >= self.count => "has left the source".to_owned(),
            Outcome::Failed(Setback::Unready(_, wait)) => format!("is not ready: {}", wait.cause),
            Outcome::Failed(Setback::Ignored(_)) => "ignores mutation and so is not applied".to_owned(),
            _ => "was not applied".to_owned(),
        };
        format!("skipped apply of {object}: it needs {}, which {why}", self.objects[blocker])
    }
}

/// The object with its substitutions made. Their sources are among its needs, so they are ready by now.
fn mutated<'a>(
    declared: &'a Object,
    sources: &HashMap<ObjectId, OnceLock<Object>>,
) -> Result<Cow<'a, Object>, mutation::Error> {
    let mut object = Cow::Borrowed(declared);
    for substitution in mutation::substitutions(declared)? {
        if let Some(source) = sources.get(&substitution.source()).and_then(OnceLock::get) {
            substitution.perform(source, object.to_mut())?;
        }
    }
    Ok(object)
}
