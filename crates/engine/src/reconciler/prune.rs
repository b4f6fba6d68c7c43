//! Deletes or releases the objects that a sync no longer declares.

use kubesync_api::{
    resource_group::{Progress, Strategy::Delete},
    sync::{SyncError, SyncId},
};
use kubesync_objects::{
    Error, Object, ObjectId,
    apply::{Outcome, in_stages},
    concurrently,
    order::{Order, dependents},
};

use super::{
    account::{Account, Survey, Write},
    graph,
    inventory::{Fate, Members},
    patience::{self, Patience},
};
use crate::{marks, problem::Code};

/// The members and the errors that an apply leaves.
#[derive(Default)]
pub struct Tally {
    pub members: Members,
    pub errors: Vec<SyncError>,
}

impl Tally {
    pub fn fail(&mut self, id: ObjectId, fate: Fate, error: SyncError) {
        self.members.insert(id, fate);
        self.errors.push(error);
    }
}

/// What is done with a member that has left the source.
#[derive(Debug, PartialEq, Eq)]
enum Verdict {
    Delete,
    Release,
    /// It stays a member, and is judged again at the next apply.
    Spare,
}

/// A RootSync deletes its members even if another sync has taken them since, as Config Sync's does.
fn verdict(live: &Object, sync: &SyncId) -> Verdict {
    if marks::is_detached(live) {
        Verdict::Release
    } else if marks::barring_inventory(live, sync).is_some() {
        Verdict::Spare
    } else {
        Verdict::Delete
    }
}

/// The live objects that leave a sync.
#[derive(Default)]
pub struct Leaving {
    pub doomed: Vec<Object>,
    pub released: Vec<Object>,
}

impl Leaving {
    /// Sorts the members out. Those that cannot leave go into the tally.
    pub async fn sort(
        account: &Account,
        ids: Vec<&ObjectId>,
        survey: &Survey,
        releases_all: bool,
        tally: &mut Tally,
    ) -> Self {
        let mut leaving = Self::default();
        for id in ids {
            let live = match survey.get(id) {
                Ok(Some(live)) => live,
                Ok(None) => continue,
                Err(error) => {
                    tally.fail(id.clone(), Fate::failed(Delete), Code::Apply.error(error));
                    continue;
                }
            };
            match if releases_all { Verdict::Release } else { verdict(live, &account.sync) } {
                Verdict::Release => leaving.released.push(live.clone()),
                Verdict::Spare => drop(tally.members.insert(id.clone(), Fate::skipped(Delete))),
                // The order of deletion needs a CRD's spec.
                Verdict::Delete if id.group == "apiextensions.k8s.io" => {
                    match account.cluster.get(&live.reference()).await {
                        Ok(whole) => leaving.doomed.extend(whole),
                        Err(error) => tally.fail(id.clone(), Fate::failed(Delete), Code::Apply.about(live, error)),
                    }
                }
                Verdict::Delete => leaving.doomed.push(live.clone()),
            }
        }
        leaving
    }
}

/// Takes the marks off the objects.
pub async fn release(account: &Account, objects: &[Object], tally: &mut Tally) {
    let patches = objects.iter().map(|live| account.release(live, Write::applier("unmanage")));
    for (live, released) in objects.iter().zip(concurrently(patches.collect()).await) {
        if let Err(error) = released {
            tally.fail(live.id(), Fate::failed(Delete), Code::Apply.about(live, error));
        }
    }
}

/// Why a deleted object is not known to be gone.
enum Setback {
    Refused(Error),
    Lingers(Error),
}

/// One round of deletions.
pub struct Prune<'a> {
    pub account: &'a Account,
    pub patience: &'a Patience,
    /// The objects that stay, and from `first` on those to delete.
    pub objects: &'a [Object],
    pub first: usize,
    pub order: &'a Order,
    /// Whether the sync is being deleted, so that an object that lingers is an error.
    pub is_final: bool,
}

impl Prune<'_> {
    /// Deletes each object once those that need it are gone.
    pub async fn run(&self, tally: &mut Tally) {
        let (objects, waits) = (self.objects, &self.patience.start());
        let stages = graph::stages(self.order, |position| position >= self.first);
        let step = |position: usize| async move {
            let live = &objects[position];
            let may_linger = self.account.delete(live, Write::applier("delete")).await.map_err(Setback::Refused)?;
            let holds_up = self.order.needs[position].iter().any(|needed| *needed >= self.first);
            if may_linger && holds_up {
                waits.await_gone(live).await.map_err(Setback::Lingers)?;
            }
            Ok(may_linger && !holds_up)
        };
        let outcomes = in_stages(stages.iter().rev().collect(), &dependents(&self.order.needs), step).await;

        let mut unconfirmed = Vec::new();
        for (live, outcome) in objects.iter().zip(outcomes).skip(self.first) {
            match outcome {
                Outcome::Done(may_linger) => unconfirmed.extend(may_linger.then_some(live)),
                Outcome::Failed(Setback::Lingers(error)) => self.lingers(live, &error, tally),
                Outcome::Failed(Setback::Refused(error)) => {
                    tally.fail(live.id(), Fate::failed(Delete), Code::Apply.about(live, error));
                }
                Outcome::Skipped(blocker) => {
                    let how = if blocker < self.first { "declared" } else { "there" };
                    let problem =
                        format!("skipped delete of {live}: {} is still {how}, and needs it", objects[blocker]);
                    tally.fail(live.id(), Fate::skipped(Delete), Code::Apply.about(live, problem));
                }
            }
        }
        self.confirm(&unconfirmed, tally).await;
    }

    async fn confirm(&self, deleted: &[&Object], tally: &mut Tally) {
        let (waits, is_final, has_failed) = (&self.patience.start(), self.is_final, !tally.errors.is_empty());
        let wait = |live| async move {
            match (is_final, has_failed) {
                (true, _) => waits.await_gone(live).await.map(|()| Progress::Succeeded),
                // The errors are not kept waiting. The retry looks again.
                (false, true) => Ok(Progress::Pending),
                (false, false) => Ok(self.patience.await_gone(waits, live).await),
            }
        };
        for (live, end) in deleted.iter().zip(concurrently(deleted.iter().copied().map(wait).collect()).await) {
            match end {
                Ok(Progress::Succeeded) => {}
                Ok(progress) => drop(tally.members.insert(live.id(), Fate::done(Delete, progress))),
                Err(error) => self.lingers(live, &error, tally),
            }
        }
    }

    fn lingers(&self, live: &Object, error: &Error, tally: &mut Tally) {
        tally.members.insert(live.id(), Fate::done(Delete, patience::progress(Some(error))));
        tally.errors.extend(self.is_final.then(|| Code::Apply.about(live, error)));
    }
}

#[cfg(test)]
mod tests {
    use kubesync_objects::ObjectRef;
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(SyncId::root("a"), (marks::OWNING_INVENTORY, "team_b"), Verdict::Delete)]
    #[case(SyncId::repo("team", "a"), (marks::OWNING_INVENTORY, "team_b"), Verdict::Spare)]
    #[case(SyncId::repo("team", "a"), (marks::OWNING_INVENTORY, "team_a"), Verdict::Delete)]
    #[case(SyncId::repo("team", "a"), ("no", "owner"), Verdict::Delete)]
    #[case(SyncId::root("a"), marks::DETACH, Verdict::Release)]
    #[case(SyncId::root("a"), ("cli-utils.sigs.k8s.io/on-remove", "keep"), Verdict::Release)]
    fn annotations_decide(#[case] sync: SyncId, #[case] annotation: (&str, &str), #[case] wanted: Verdict) {
        let mut live = Object::new(&ObjectRef::new("v1", "ConfigMap", Some("team"), "c"));
        live.set_annotation(annotation.0, annotation.1);
        assert_eq!(verdict(&live, &sync), wanted);
    }
}
