//! What becomes of the objects that a bundle no longer wants, and the checks that come before any of them goes.

use std::collections::HashSet;

use super::{Error, survey::Survey};
use crate::{
    Cluster, Object, ObjectId, concurrently,
    contents::Container,
    deletion::{self, Left, Reason, Verdict},
    order,
    owned::{Claim, is_precious, token_account},
};

/// The objects that leave a bundle, as they were read.
#[derive(Debug, Default)]
pub struct Prune {
    doomed: Vec<(Claim, Object)>,
    spared: Vec<(Claim, Object)>,
}

impl Prune {
    pub(super) fn of<'a>(departed: impl Iterator<Item = (Claim, &'a Object)>) -> Self {
        let (mut doomed, mut spared): (Vec<_>, Vec<_>) = (departed.map(|(claim, live)| (claim, live.clone())))
            .partition(|(claim, live)| deletion::verdict(claim, live) == Verdict::Delete);
        let kept = held(&spared);
        spared.extend(doomed.extract_if(.., |(claim, live)| {
            let inside = Container::of(live).and_then(|container| kept.iter().find(|id| container.contains(id)));
            claim.keep = inside.map(|id| Reason::Contains(id.clone().into()));
            claim.keep.is_some()
        }));
        Self { doomed, spared }
    }

    /// The objects that are to be deleted.
    pub fn deleted(&self) -> impl Iterator<Item = &Object> {
        self.doomed.iter().map(|(_, live)| live)
    }

    /// The objects that stay.
    pub fn left(&self) -> Vec<Left> {
        self.spared.iter().filter_map(|(claim, live)| Left::by(deletion::verdict(claim, live), live)).collect()
    }

    /// Those of them that are the bundle's own.
    pub fn kept(&self) -> Vec<ObjectId> {
        held(&self.spared)
    }

    /// For each Namespace and CRD that is to be deleted, the objects in it that are not.
    pub async fn collateral(&self, cluster: &Cluster) -> Vec<(ObjectId, Result<Vec<Object>, crate::Error>)> {
        let doomed: HashSet<_> = self.deleted().map(Object::uid).collect();
        let pruned = self.deleted().filter(|live| !live.is_terminating());
        let (ids, containers): (Vec<_>, Vec<_>) = pruned.filter_map(|it| Some((it.id(), Container::of(it)?))).unzip();
        let others = |objects: Vec<Object>| objects.into_iter().filter(|it| !doomed.contains(it.uid())).collect();
        let contents = Container::contents_of_each(&containers, cluster).await;
        ids.into_iter().zip(contents.into_iter().map(|contents| contents.map(others))).collect()
    }

    /// Lets go of what stays and deletes the rest, stage by stage. A failure stops the later stages.
    pub(super) async fn run(self, cluster: &Cluster) -> Result<Vec<Left>, Error> {
        let (claims, doomed): (Vec<_>, Vec<_>) = self.doomed.into_iter().unzip();
        // Containers are let go first. After a kill, nothing would show that one holds an object that is to stay.
        let spared = self.spared.iter().map(|(claim, live)| (claim, live));
        let (containers, others) = spared.partition(|(_, live)| Container::of(live).is_some());
        let mut stages: Vec<Vec<_>> = vec![containers, others];
        let deleted = |stage: Vec<usize>| stage.into_iter().map(|at| (&claims[at], &doomed[at])).collect();
        stages.extend(order::for_deletion(&doomed).into_iter().map(deleted));

        let mut left = Vec::new();
        for stage in stages {
            // All deletions begin before any is waited for, since one object's finalizer may wait for another.
            let starts = stage
                .into_iter()
                .map(|(claim, live)| async move { Box::pin(deletion::start(cluster, claim, live)).await });
            let started = concurrently(starts.collect()).await;
            let finishes = started.into_iter().map(|removal| async move { Box::pin(removal?.finish(cluster)).await });
            let mut failures = Vec::new();
            for outcome in concurrently(finishes.collect()).await {
                match outcome {
                    Ok(stays) => left.extend(stays),
                    Err(error) => failures.push(error.into()),
                }
            }
            if !failures.is_empty() {
                return Err(Error::members(failures, Vec::new()));
            }
        }
        Ok(left)
    }
}

fn held(objects: &[(Claim, Object)]) -> Vec<ObjectId> {
    objects.iter().filter(|(claim, live)| claim.holds(live)).map(|(_, live)| live.id()).collect()
}

impl Survey<'_> {
    /// What an apply prunes, unless that would lose something that the user has not allowed it to.
    pub async fn prune(&self) -> Result<Prune, Error> {
        let (prune, terms) = (Prune::of(self.departed()), self.bundle.terms);
        if self.is_takeover() && !self.inventory.unfinished && !terms.adopt {
            let held = self.departed().filter(|(claim, live)| claim.holds(live) && !live.is_terminating());
            let held: Vec<_> = held.map(|(_, live)| live.id()).collect();
            if !held.is_empty() {
                return Err(Error::Takeover(held));
            }
        }
        if self.members.objects.is_empty() && !prune.doomed.is_empty() && !self.bundle.allow_empty {
            return Err(Error::Emptied(prune.doomed.len()));
        }
        self.refuse_to_prune_what_is_needed(&prune)?;
        if !terms.allow_replace {
            self.refuse_what_may_be_a_typo(&prune)?;
            for (pruned, others) in prune.collateral(self.bundle.cluster).await {
                match others {
                    Ok(others) if others.is_empty() => {}
                    Ok(others) => {
                        return Err(Error::Occupied {
                            pruned: pruned.into(),
                            others: others.iter().map(Object::id).collect(),
                        });
                    }
                    Err(source) => return Err(Error::Opaque { pruned: pruned.into(), source: source.into() }),
                }
            }
        }
        Ok(prune)
    }

    fn refuse_to_prune_what_is_needed(&self, prune: &Prune) -> Result<(), Error> {
        let needed: Vec<_> = self.members.objects.iter().map(Object::id).chain([self.inventory.parent.id()]).collect();
        for pruned in prune.deleted() {
            let victim = match Container::of(pruned) {
                Some(container) => needed.iter().find(|id| container.contains(id)).cloned(),
                None if pruned.is("", "ServiceAccount") => {
                    self.members.objects.iter().find(|it| token_account(it) == Some(pruned.reference())).map(Object::id)
                }
                None => None,
            };
            if let Some(victim) = victim {
                return Err(Error::StillNeeded { pruned: pruned.id().into(), victim: victim.into() });
            }
        }
        Ok(())
    }

    fn refuse_what_may_be_a_typo(&self, prune: &Prune) -> Result<(), Error> {
        // A create has no former declaration, and goes by what the inventory that it takes over has.
        let was_member = |id: &ObjectId| match self.before {
            Some(before) => before.get(id).is_some(),
            None => self.live.get(id).is_some_and(|live| self.claim(id).holds(live)),
        };
        let added: Vec<_> = self.members.objects.iter().filter(|it| is_precious(it) && !was_member(&it.id())).collect();
        for dropped in prune.deleted().filter(|it| !it.is_terminating()) {
            if let Some(added) = added.iter().find(|added| added.is(dropped.group(), dropped.kind())) {
                return Err(Error::Renamed { dropped: dropped.id().into(), added: added.id().into() });
            }
        }
        Ok(())
    }
}
