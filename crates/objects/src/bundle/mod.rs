//! Many objects that one resource owns, applied in order and pruned by their ApplySet label.

mod inventory;
mod members;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::atomic::{AtomicBool, Ordering},
};

use self::{
    inventory::{DELETING, Inventory},
    members::Members,
};
use crate::{
    Cluster, Nonce, Object, ObjectId, ObjectRef, Precondition,
    apply::{self, Outcome},
    concurrently,
    deadline::Backoff,
    order,
    owned::{self, Change, Declared, NONCE},
};

/// What is remembered of each member outside the cluster. Most need nothing.
pub type Memory = BTreeMap<String, owned::Memory>;

/// One bundle on one cluster.
pub struct Bundle<'a> {
    /// Its deadline bounds all waits.
    pub cluster: &'a Cluster,
    /// Its name.
    pub name: &'a str,
    /// Where its inventory is.
    pub namespace: &'a str,
    /// Whether it may go from some objects to none.
    pub allow_empty: bool,
    /// Whether a member may be deleted and made anew.
    pub allow_replace: bool,
    /// Kept up to date by every call.
    pub memory: &'a mut Memory,
}

/// Why a bundle was not applied or deleted.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A request failed, or the inventory or a member is not ours to write.
    #[error(transparent)]
    Owned(#[from] owned::Error),
    /// The members cannot be ordered.
    #[error(transparent)]
    Order(#[from] order::Error),
    /// An object is declared twice.
    #[error("{0} is declared twice")]
    Duplicate(ObjectId),
    /// A manifest has the label that the bundle needs for itself.
    #[error("{0} has the label applyset.kubernetes.io/part-of, which the bundle needs for itself")]
    Labelled(ObjectId),
    /// All objects would be pruned.
    #[error("the bundle has no objects any more, so all {0} would be deleted")]
    Emptied(usize),
    /// To prune a Namespace or a CRD would take a member, or the inventory, with it.
    #[error("{pruned} has left the bundle, and to delete it would also delete {victim}")]
    StillNeeded {
        /// The Namespace or the CRD.
        pruned: Box<ObjectId>,
        /// What would go with it.
        victim: String,
    },
    /// A create found an inventory of its name, and would destroy data by pruning from it.
    #[error("to take it over would delete {0}")]
    Takeover(Box<ObjectId>),
    /// The inventory's format is unknown.
    #[error("a newer kubesync wrote the inventory {0}; upgrade the provider")]
    NewerInventory(Box<ObjectRef>),
    /// Some members failed.
    #[error("{} of the bundle's objects failed", failures.len())]
    Members {
        /// Why each did.
        failures: Vec<owned::Error>,
        /// The members that are on the cluster all the same.
        written: Vec<ObjectId>,
    },
}

impl From<crate::Error> for Error {
    fn from(error: crate::Error) -> Self {
        Self::Owned(error.into())
    }
}

/// Checks all that needs no cluster.
pub fn check(members: &[Declared]) -> Result<(), Error> {
    let objects: Vec<_> = members.iter().map(|member| member.object.clone()).collect();
    let mut seen = BTreeSet::new();
    match objects.iter().find(|object| !seen.insert(object.id())) {
        Some(again) => Err(Error::Duplicate(again.id())),
        None => Ok(order::Order::of(&objects).map(drop)?),
    }
}

/// What the server says of a change.
#[derive(Debug, Default)]
pub struct Review {
    /// The members that would be deleted and made anew, and why.
    pub replaced: Vec<(ObjectId, String)>,
    /// The members that it would refuse.
    pub refused: Vec<(ObjectId, crate::Error)>,
}

impl Bundle<'_> {
    /// Applies the members and prunes what has left. Nothing is pruned unless all were applied.
    ///
    /// `before` is what was declared last time. Without it this is a create, which takes up what a killed one left.
    pub async fn apply(
        &mut self,
        declared: Vec<Declared>,
        before: Option<Vec<Declared>>,
        nonce: &Nonce,
    ) -> Result<(), Error> {
        let members =
            Members::place(self.cluster, declared, &Inventory::empty(self.name, self.namespace), true).await?;
        let (mut inventory, _) = Inventory::read(self.cluster, self.name, self.namespace).await?;
        match &inventory.nonce {
            Some(found) if found == nonce => {}
            Some(found) if before.is_some() || found.is_from_this_run() => {
                return Err(owned::Error::Clash(inventory.parent.into()).into());
            }
            Some(_) => inventory = self.take_over(&members, nonce).await?,
            None => {}
        }
        let before = Members::place(self.cluster, before.unwrap_or_default(), &inventory, false).await?;
        inventory.cover(members.objects.iter().chain(&before.objects));
        let mut live = inventory.members(self.cluster, &members.objects).await?;
        let departed = members.departed(live.values(), &inventory, self.allow_empty)?;
        let departed: Vec<_> = departed.iter().filter_map(|id| live.remove(id)).collect();
        members.find_strays(self.cluster, &inventory, &before, &mut live).await?;

        self.open(&inventory, &members, nonce).await?;
        self.apply_members(&members, &before, &live).await?;
        self.prune(&departed).await?;
        let mut narrowed = Inventory::empty(self.name, self.namespace);
        narrowed.cover(&members.objects);
        Ok(narrowed.write(self.cluster, nonce).await?)
    }

    /// What has moved away from the members as they were last applied, or none if nothing of the bundle is left.
    pub async fn drift(
        &self,
        declared: Vec<Declared>,
        nonce: &Nonce,
    ) -> Result<Option<BTreeMap<String, String>>, Error> {
        let (mut inventory, parent) = Inventory::read(self.cluster, self.name, self.namespace).await?;
        let mut drift = BTreeMap::new();
        match &inventory.nonce {
            Some(found) if found != nonce => return Err(owned::Error::Clash(inventory.parent.into()).into()),
            Some(_) => {}
            None => drop(drift.insert(inventory.parent.to_string(), "the inventory was removed or changed".to_owned())),
        }
        let members = Members::place(self.cluster, declared, &inventory, false).await?;
        inventory.cover(&members.objects);
        let mut live = inventory.members(self.cluster, &members.objects).await?;
        if parent.is_none() && live.is_empty() {
            return Ok(None);
        }
        for member in &members.declared {
            let id = member.object.id();
            match live.remove(&id).filter(|live| !live.is_terminating()) {
                Some(live) => {
                    let fields = member.drift(&live, &self.recall(&id));
                    drift.extend(fields.into_iter().map(|field| (format!("{id}: {}", field.path), field.description)));
                }
                None => drop(drift.insert(id.to_string(), "deleted, or no longer labelled as a member".to_owned())),
            }
        }
        drift.extend(live.into_keys().map(|id| (id.to_string(), "left by an apply that did not finish".to_owned())));
        Ok(Some(drift))
    }

    /// Checks a change, and asks the server about the members that it touches. `drifted` are those of [`Self::drift`].
    pub async fn review(
        &self,
        declared: Vec<Declared>,
        before: Vec<Declared>,
        drifted: &[&String],
    ) -> Result<Review, Error> {
        let inventory = Inventory::empty(self.name, self.namespace);
        let members = Members::place(self.cluster, declared, &inventory, false).await?;
        let before = Members::place(self.cluster, before, &inventory, false).await?;
        members.departed(&before.objects, &inventory, self.allow_empty)?;

        let drifted: BTreeSet<_> = drifted.iter().filter_map(|key| key.split(": ").next()).collect();
        let changed = |it: &&Declared| {
            before.get(&it.object.id()) != Some(it) || drifted.contains(it.object.id().to_string().as_str())
        };
        let changed: Vec<_> = members.declared.iter().filter(changed).collect();
        // The server would judge these by a CRD that is about to change.
        let redefined: BTreeSet<_> = changed.iter().filter_map(|it| it.object.defined_kind()).collect();
        let mut checks = Vec::new();
        for member in changed.into_iter().filter(|it| !redefined.contains(&(it.object.group(), it.object.kind()))) {
            let id = member.object.id();
            // New members are many in a first apply, and to refuse one then loses nothing.
            let Some(before) = before.get(&id) else { continue };
            checks.push(async move {
                let Some(live) = self.cluster.get(&member.object.reference()).await.transpose() else {
                    return (id, Ok(Change::InPlace));
                };
                let memory = self.recall(&id);
                (id, async { member.check(self.cluster, &live?, Some(&before.object), &memory).await }.await)
            });
        }
        let mut review = Review::default();
        for (id, change) in concurrently(checks).await {
            match change {
                Ok(Change::InPlace) => {}
                Ok(Change::Replacement(reason)) => review.replaced.push((id, reason)),
                Err(error) => review.refused.push((id, error)),
            }
        }
        Ok(review)
    }

    /// Whether the inventory carries this nonce.
    pub async fn is_marked(&self, nonce: &Nonce) -> Result<bool, Error> {
        Ok(Inventory::read(self.cluster, self.name, self.namespace).await?.0.nonce.as_ref() == Some(nonce))
    }

    /// Deletes the members and then the inventory, unless they are another resource's.
    pub async fn destroy(&self, declared: Vec<Declared>, nonce: &Nonce) -> Result<(), Error> {
        let (mut inventory, parent) = loop {
            let (inventory, parent) = Inventory::read(self.cluster, self.name, self.namespace).await?;
            if inventory.nonce.as_ref().is_some_and(|found| found != nonce) {
                return Ok(());
            }
            // From here on a renamed resource waits for us, rather than taking over what we are deleting.
            match &parent {
                Some(parent) if !inventory::mark(self.cluster, parent, DELETING, "true").await? => {}
                _ => break (inventory, parent),
            }
        };
        let members = Members::place(self.cluster, declared, &inventory, false).await?;
        inventory.cover(&members.objects);
        self.prune(&inventory.members(self.cluster, &members.objects).await?.into_values().collect::<Vec<_>>()).await?;
        if let Some(parent) = parent {
            self.cluster.delete(&inventory.parent, Precondition::SameObject(&parent)).await?;
        }
        Ok(())
    }

    /// What a create would prune from an inventory that it finds.
    pub async fn would_prune(&self, declared: Vec<Declared>) -> Result<Vec<ObjectId>, Error> {
        let (inventory, Some(_)) = Inventory::read(self.cluster, self.name, self.namespace).await? else {
            return Ok(Vec::new());
        };
        let members = Members::place(self.cluster, declared, &inventory, false).await?;
        let live = inventory.members(self.cluster, &members.objects).await?;
        Ok(live.into_keys().filter(|id| members.get(id).is_none()).collect())
    }

    /// Takes an inventory from a killed apply, or from this resource under its former name. If that one's destroy
    /// has come first, this waits until it is done.
    async fn take_over(&self, members: &Members, nonce: &Nonce) -> Result<Inventory, Error> {
        loop {
            let (inventory, parent) = Inventory::read(self.cluster, self.name, self.namespace).await?;
            let Some(parent) = parent else { return Ok(inventory) };
            if parent.annotation(DELETING).is_some() {
                self.cluster.await_gone(&parent).await?;
                continue;
            }
            let live = inventory.members(self.cluster, &members.objects).await?;
            let precious =
                live.into_iter().find(|(id, object)| members.get(id).is_none() && owned::is_precious(object));
            if let Some((id, _)) = precious.filter(|_| !self.allow_replace) {
                return Err(Error::Takeover(id.into()));
            }
            if inventory::mark(self.cluster, &parent, NONCE, &nonce.to_string()).await? {
                return Ok(inventory);
            }
        }
    }

    fn recall(&self, id: &ObjectId) -> owned::Memory {
        self.memory.get(&key(id)).cloned().unwrap_or_default()
    }

    /// Writes the inventory. Its namespace may be a member, or be made by another resource of this apply.
    async fn open(&self, inventory: &Inventory, members: &Members, nonce: &Nonce) -> Result<(), crate::Error> {
        let home = members.get(&ObjectRef::new("v1", "Namespace", None, self.namespace).id());
        let mut backoff = Backoff::default();
        loop {
            match inventory.write(self.cluster, nonce).await {
                Err(error) if error.is_not_found() => {
                    if let Some(home) = home {
                        home.write(self.cluster, None, None, &owned::Memory::default()).await?;
                    }
                    self.cluster.pause(&mut backoff, error).await?;
                }
                outcome => return outcome,
            }
        }
    }

    async fn apply_members(
        &mut self,
        members: &Members,
        before: &Members,
        live: &BTreeMap<ObjectId, Object>,
    ) -> Result<(), Error> {
        let (this, replaced) = (&*self, &AtomicBool::new(false));
        let write = |position: usize| {
            let (member, id) = (&members.declared[position], members.objects[position].id());
            this.apply_member(member, before.get(&id), live.get(&id), replaced)
        };
        let keep = |position: usize, stored: Object| {
            let mut memory = owned::Memory::default();
            members.declared[position].remember(&stored, &mut memory);
            memory
        };
        let outcomes = apply::apply_all(self.cluster, &members.objects, &members.order, write, keep).await;

        let (mut memories, mut written, mut failures) = (Memory::new(), Vec::new(), Vec::new());
        for (object, outcome) in members.objects.iter().zip(outcomes) {
            match outcome {
                Outcome::Done(memory) => {
                    memories.extend((memory != owned::Memory::default()).then(|| (key(&object.id()), memory)));
                    written.push(object.id());
                }
                Outcome::Failed(error) => failures.push(error),
                Outcome::Skipped(_) => {}
            }
        }
        if !failures.is_empty() {
            return Err(Error::Members { failures, written });
        }
        *self.memory = memories;
        Ok(())
    }

    async fn apply_member(
        &self,
        member: &Declared,
        before: Option<&Declared>,
        live: Option<&Object>,
        replaced: &AtomicBool,
    ) -> Result<Object, owned::Error> {
        let (cluster, memory) = (self.cluster, self.recall(&member.object.id()));
        let earlier = before.map(|before| &before.object);
        let Some(live) = live else { return Ok(member.write(cluster, None, None, &memory).await?) };
        if !live.is_terminating() {
            // A replaced CRD takes its objects with it, so nothing that was read before then can be trusted.
            if !replaced.load(Ordering::Relaxed) && member.is_settled(before, live, &memory) {
                return Ok(live.clone());
            }
            let refusal = match member.write(cluster, Some(live), earlier, &memory).await {
                Err(refusal) if refusal.code() == Some(422) => refusal,
                outcome => return Ok(outcome?),
            };
            match member.check(cluster, live, earlier, &memory).await? {
                Change::InPlace => return Err(refusal.into()),
                Change::Replacement(_) if self.allow_replace => replaced.store(true, Ordering::Relaxed),
                Change::Replacement(reason) => {
                    return Err(owned::Error::NeedsReplacement { object: live.reference().into(), reason });
                }
            }
            apply::delete(cluster, live).await?;
        }
        cluster.await_gone(live).await?;
        Ok(member.write(cluster, None, None, &memory).await?)
    }

    async fn prune(&self, objects: &[Object]) -> Result<(), Error> {
        let outcomes =
            apply::prune_all(self.cluster, objects, true, |position| apply::delete(self.cluster, &objects[position]))
                .await;
        let failed =
            |outcome| if let Outcome::<(), crate::Error>::Failed(error) = outcome { Some(error.into()) } else { None };
        let failures: Vec<_> = outcomes.into_iter().filter_map(failed).collect();
        if failures.is_empty() { Ok(()) } else { Err(Error::Members { failures, written: Vec::new() }) }
    }
}

fn key(id: &ObjectId) -> String {
    format!("{}/{}/{}/{}", id.group, id.kind, id.namespace.as_deref().unwrap_or_default(), id.name)
}
