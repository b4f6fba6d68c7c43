//! Applies a plan, prunes what has left it, and undoes all of that when the sync is deleted.

use std::{
    borrow::Cow,
    collections::{BTreeSet, HashSet},
};

use kubesync_api::{
    resource_group::Strategy,
    sync::{DeletionPolicy, SyncError, SyncObject},
};
use kubesync_objects::{Cluster, Error, Object, ObjectId, order::Order};

use super::{
    account::{Account, Survey, Unreadable},
    fights::Fights,
    graph,
    inventory::{Fate, Inventory},
    patience::Patience,
    prune::{self, Leaving, Prune, Tally},
    writes::{Occasion, Writes, Written},
};
use crate::{Shared, passes::Plan, problem::Code};

/// What an apply leaves for the status and the remediator.
#[derive(Default)]
pub struct Applied {
    pub errors: Vec<SyncError>,
    pub written: Vec<Written>,
    /// The objects in the inventory. Whether to delete one of those is for the next apply to say.
    pub members: BTreeSet<ObjectId>,
}

/// Writes one sync's objects.
pub struct Applier {
    pub(super) account: Account,
    pub(super) fights: Fights,
    patience: Patience,
    inventory: Inventory,
}

impl Applier {
    pub fn new(shared: &Shared, sync: &SyncObject, account: &Cluster) -> Self {
        let account = Account::new(sync, account, shared.metrics.recorder_for(&sync.id(), sync.metadata.generation));
        Self {
            patience: Patience::new(sync, &account.cluster, &shared.cluster),
            account,
            fights: Fights::default(),
            inventory: Inventory::new(&shared.cluster, sync),
        }
    }

    /// Makes the cluster hold the plan's objects, and no others of this sync.
    pub(super) async fn apply(&self, plan: &Plan, occasion: Occasion<'_>) -> Applied {
        self.try_apply(plan, occasion).await.unwrap_or_else(|errors| Applied { errors, ..Applied::default() })
    }

    /// Deletes or releases all of the sync's objects, and then its inventory.
    pub async fn finalize(&self, policy: DeletionPolicy) -> Result<(), Vec<SyncError>> {
        let (account, members) = (&self.account, self.inventory.read().await.map_err(unrecorded)?);
        let (survey, mut tally) = (account.survey(&members).await, Tally::default());
        let releases_all = policy == DeletionPolicy::Orphan;
        let Leaving { doomed, released } =
            Leaving::sort(account, members.iter().collect(), &survey, releases_all, &mut tally).await;
        prune::release(account, &released, &mut tally).await;
        // Someone may have edited the annotations on the cluster; that must not keep the sync there for ever.
        let order = &graph::order(&doomed, |_, _| true).unwrap_or_else(|_| Order {
            stages: vec![(0..doomed.len()).collect()],
            needs: vec![Vec::new(); doomed.len()],
            external: Vec::new(),
        });
        let prune = Prune { account, patience: &self.patience, objects: &doomed, first: 0, order, is_final: true };
        prune.run(&mut tally).await;
        if tally.errors.is_empty() { self.inventory.delete().await.map_err(unrecorded) } else { Err(tally.errors) }
    }

    /// An error here means that no declared object was written.
    async fn try_apply(&self, plan: &Plan, occasion: Occasion<'_>) -> Result<Applied, Vec<SyncError>> {
        let (account, patience, first) = (&self.account, &self.patience, plan.objects.len());
        let declared: BTreeSet<_> = plan.objects.iter().map(Object::id).collect();
        let before = self.inventory.read().await.map_err(unrecorded)?;
        let mut tally = Tally::default();
        self.let_go_of_unmanaged(plan, &mut tally).await?;

        let stale: Vec<_> = before.difference(&declared).filter(|id| !plan.unmanaged.contains(id)).collect();
        let survey = &account.survey(&declared.iter().chain(stale.iter().copied()).cloned().collect()).await;
        require_rights(&plan.objects, survey)?;
        let Leaving { doomed, released } = Leaving::sort(account, stale.clone(), survey, false, &mut tally).await;
        let mut objects = Cow::from(&plan.objects);
        if !doomed.is_empty() {
            objects.to_mut().extend(doomed);
        }
        let is_spared = |id: &ObjectId| stale.contains(&id) && matches!(survey.get(id), Ok(Some(_)));
        let order = &graph::order(&objects, |position, missing| position >= first && is_spared(missing))?;

        // Recorded first, so that an object is pruned in its time even if the engine dies right after creating it.
        if !declared.is_subset(&before) {
            let leaving = stale.iter().map(|id| ((*id).clone(), Fate::pending(Strategy::Delete)));
            let members = declared.iter().map(|id| (id.clone(), Fate::pending(Strategy::Apply))).chain(leaving);
            self.inventory.write(&members.collect()).await.map_err(unrecorded)?;
        }
        let objects = &*objects;
        let written =
            Writes { account, patience, objects, count: first, order, survey, occasion }.run(&before, &mut tally).await;
        prune::release(account, &released, &mut tally).await;
        Prune { account, patience, objects, first, order, is_final: false }.run(&mut tally).await;

        let Tally { members, mut errors } = tally;
        errors.extend(self.inventory.write(&members).await.err().map(|error| Code::Apply.error(error)));
        Ok(Applied { errors, written, members: members.into_keys().chain(declared).collect() })
    }

    /// Those lose their marks whether or not this sync has ever managed them.
    async fn let_go_of_unmanaged(&self, plan: &Plan, tally: &mut Tally) -> Result<(), Vec<SyncError>> {
        let ids: BTreeSet<_> = plan.unmanaged.iter().cloned().collect();
        let survey = self.account.survey(&ids).await;
        let leaving = Leaving::sort(&self.account, ids.iter().collect(), &survey, true, tally).await;
        prune::release(&self.account, &leaving.released, tally).await;
        if tally.errors.is_empty() { Ok(()) } else { Err(std::mem::take(&mut tally.errors)) }
    }
}

fn unrecorded(error: Error) -> Vec<SyncError> {
    vec![Code::Apply.error(error)]
}

/// Config Sync applies nothing unless it may follow every kind. The error is about the first object of each.
fn require_rights(objects: &[Object], survey: &Survey) -> Result<(), Vec<SyncError>> {
    let mut kinds = HashSet::new();
    let refusal = |object: &Object| {
        let refusal = survey.get(&object.id()).err().filter(|error| Unreadable::is_forbidden(error))?;
        Some(Code::Apply.about(object, refusal))
    };
    let errors: Vec<_> =
        objects.iter().filter(|it| kinds.insert((it.group(), it.kind()))).filter_map(refusal).collect();
    if errors.is_empty() { Ok(()) } else { Err(errors) }
}
