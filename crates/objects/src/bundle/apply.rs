//! Applies a bundle: widens the inventory, writes the members, prunes, waits, makes sure, and narrows the inventory.

use std::sync::{
    Mutex, PoisonError,
    atomic::{AtomicBool, Ordering},
};

use super::{
    Bundle, Error, Event, Memory, Operation, Predecessor, Prune, Record,
    inventory::{Detail, Inventory},
    key,
    members::Members,
    survey::Survey,
};
use crate::{
    Apply, Nonce, Object, ObjectRef,
    apply::{Outcome, apply_all},
    contents::Container,
    deadline::Backoff,
    deletion::Left,
    owned::{self, Applier, Declared, Holder, MANAGER, Mark, Standing},
    readiness,
};

/// What has been learnt of the members that have been tried.
type Learnt = Mutex<Memory>;

/// What an apply does besides writing and pruning.
#[derive(Default)]
pub struct Rollout<'a> {
    /// A Namespace to make first if it is missing. It is not the bundle's, and stays.
    pub namespace: Option<&'a str>,
    /// A new rendering, to be stored.
    pub record: Option<&'a Record>,
    /// The ID of the rendering that the state has. It outlives this apply, which may be killed before the state knows.
    pub former_record: Option<&'a str>,
    /// A chart's hooks.
    pub hooks: &'a [Object],
    /// Which of them run.
    pub operation: Option<Operation>,
    /// Whether to wait until every member is ready.
    pub waits: bool,
}

impl Bundle<'_> {
    /// Applies the members and prunes what has left, and returns what stays of that. Nothing is pruned unless all were
    /// applied.
    ///
    /// `before` is what was declared last time. Without it this is a create, which takes up what a killed one left.
    pub async fn apply(
        &self,
        declared: Vec<Declared>,
        before: Option<Vec<Declared>>,
        rollout: &Rollout<'_>,
        nonce: &Nonce,
        memory: &mut Memory,
    ) -> Result<Vec<Left>, Error> {
        let (members, learnt) = (self.place(declared, true).await?, Learnt::default());
        let before = self.place_before(before, &members).await?;
        let outcome = async {
            if let Some(name) = rollout.namespace.filter(|name| !members.has_namespace(name)) {
                self.make_namespace(name).await?;
            }
            let (survey, prune) = self.open(&members, before.as_ref(), nonce, memory).await?;
            if let Some(record) = rollout.record {
                self.store(record).await?;
            }
            if self.succeeds.is_some() || self.terms.adopt {
                self.take_hooks(rollout.hooks).await?;
            }
            if let Some(event) = rollout.operation.map(Event::Pre).filter(|it| !it.hooks(rollout.hooks).is_empty()) {
                survey.write_members(|member| Container::of(member).is_some(), &learnt).await?;
                self.run_hooks(rollout.hooks, event).await?;
            }
            let pending = survey.write_members(|_| true, &learnt).await?;
            let left = prune.run(self.cluster).await?;
            if rollout.waits {
                self.await_members(&pending).await?;
            }
            if let Some(operation) = rollout.operation {
                self.run_hooks(rollout.hooks, Event::Post(operation)).await?;
            }
            if let Some(record) = rollout.record {
                self.sweep(&[&record.id, rollout.former_record.unwrap_or_default()]).await?;
            }
            survey.close(nonce, &learnt).await?;
            Ok(left)
        };
        let outcome = outcome.await;
        let learnt = learnt.into_inner().unwrap_or_else(PoisonError::into_inner);
        if outcome.is_ok() {
            *memory = learnt;
        } else {
            // The state goes on with the former declaration.
            for (key, later) in learnt {
                memory.entry(key).or_default().learn_identity(later);
            }
        }
        outcome
    }

    /// A user with rights in that namespace alone may not even read it.
    async fn make_namespace(&self, name: &str) -> Result<(), crate::Error> {
        let target = ObjectRef::new("v1", "Namespace", None, name);
        match self.cluster.get(&target).await {
            Ok(Some(leaving)) if leaving.is_terminating() => self.cluster.await_gone(&leaving).await?,
            Ok(None) => {}
            Err(error) if error.code() != Some(403) => return Err(error),
            _ => return Ok(()),
        }
        match self.cluster.create(&Object::new(&target), Apply::by(MANAGER)).await {
            Err(error) if !error.status().is_some_and(kube::core::Status::is_already_exists) => Err(error),
            _ => Ok(()),
        }
    }

    /// Checks what can be checked, and writes the widened inventory. That fails, and all starts again, if a destroy
    /// or another apply has touched the inventory meanwhile.
    async fn open<'a>(
        &'a self,
        members: &'a Members,
        before: Option<&'a Members>,
        nonce: &Nonce,
        memory: &'a Memory,
    ) -> Result<(Survey<'a>, Prune), Error> {
        let mut backoff = Backoff::default();
        loop {
            let inventory = self.inventory().await?;
            self.refuse_clash(&inventory, nonce, before.is_none())?;
            // This resource under its former name may be the one that is being destroyed.
            let is_leaving = |it: &&Object| it.is_terminating() || (inventory.deleting && before.is_none());
            if let Some(parent) = inventory.stored.as_ref().filter(is_leaving) {
                self.cluster.await_gone(parent).await?;
                continue;
            }
            let mut survey = Survey::take(*self, memory, members, before, inventory).await?;
            survey.find_strays().await?;
            survey.refuse_foreign_members().await?;
            let prune = survey.prune().await?;
            survey.inherit();
            survey.make_home().await?;
            let inventory = &mut survey.inventory;
            let is_first = before.is_none() || self.succeeds == Some(Predecessor::Helm);
            inventory.unfinished = is_first && (inventory.unfinished || inventory.stored.is_none());
            inventory.deleting = false;
            match inventory.write(self.cluster, nonce).await {
                Ok(()) => return Ok((survey, prune)),
                // Another resource of this apply may be making the namespace.
                Err(error) if error.is_stale() || error.is_not_found() => {
                    self.cluster.pause(&mut backoff, error).await?;
                }
                Err(error) => return Err(error.into()),
            }
        }
    }
}

impl Survey<'_> {
    async fn refuse_foreign_members(&self) -> Result<(), Error> {
        let mut failures = Vec::new();
        for (id, live) in self.live.iter().filter(|(id, live)| self.members.get(id).is_some() && !live.is_terminating())
        {
            if self.claim(id).standing(live) == Standing::Refused && !self.is_handed_over(id) {
                failures.push(owned::Error::Foreign(id.clone().into(), Holder::find(self.bundle.cluster, live).await));
            }
        }
        if failures.is_empty() { Ok(()) } else { Err(Error::members(failures, Vec::new())) }
    }

    /// Makes the inventory's namespace, if that is a member.
    async fn make_home(&mut self) -> Result<(), Error> {
        let id = ObjectRef::new("v1", "Namespace", None, self.bundle.namespace).id();
        let live = self.live.get(&id);
        if let Some(home) = self.members.get(&id).filter(|_| live.is_none_or(Object::is_terminating)) {
            // No inventory says yet that the create has not finished. The label goes with the member's own apply.
            let applier = Applier { labels_unfinished: true, ..self.applier(home) };
            let stored = applier.apply(live, &mut self.recall(&id)).await?;
            self.live.insert(id, stored);
        }
        Ok(())
    }

    /// Writes the members that are due, and returns those that are not ready yet.
    async fn write_members(&self, is_due: fn(&Object) -> bool, learnt: &Learnt) -> Result<Vec<Object>, Error> {
        let (members, replaced) = (self.members, &AtomicBool::new(false));
        let write = |position: usize| async move {
            let member = &members.declared[position];
            let (id, applier) = (member.object.id(), self.applier(member));
            let known = learnt.lock().unwrap_or_else(PoisonError::into_inner).get(&key(&id)).cloned();
            let (live, mut memory) = (self.live.get(&id), known.unwrap_or_else(|| self.recall(&id)));
            // A replaced CRD takes its objects with it, so nothing that was read before then can be trusted.
            let stored = match self.settled(member).filter(|_| !replaced.load(Ordering::Relaxed)) {
                Some(live) => {
                    member.remember(live, &mut memory);
                    memory.inherited &= !applier.claim.adopt;
                    Ok(live.clone())
                }
                None if self.has_run(member) => Ok(member.object.clone()),
                None => match (applier.apply(live, &mut memory).await, live) {
                    (Err(owned::Error::Foreign(..)), Some(live)) if self.is_handed_over(&id) => Ok(live.clone()),
                    (outcome, _) => outcome,
                },
            };
            let is_new = |stored: &Object| live.is_some_and(|live| live.uid() != stored.uid());
            replaced.fetch_or(stored.as_ref().is_ok_and(is_new), Ordering::Relaxed);
            learnt.lock().unwrap_or_else(PoisonError::into_inner).insert(key(&id), memory);
            stored
        };
        let mut order = members.order.clone();
        order.stages.iter_mut().for_each(|stage| stage.retain(|position| is_due(&members.objects[*position])));
        order.needs.iter_mut().for_each(|needs| needs.retain(|position| !self.has_run(&members.declared[*position])));
        let unready =
            |_, stored: Object| (!stored.uid().is_empty() && readiness::ready(&stored).is_err()).then_some(stored);
        let outcomes = apply_all(self.bundle.cluster, &members.objects, &order, write, unready).await;

        let (mut written, mut pending, mut failures) = (Vec::new(), Vec::new(), Vec::new());
        for (object, outcome) in members.objects.iter().zip(outcomes) {
            match outcome {
                Outcome::Done(unready) => {
                    written.push(object.id());
                    pending.extend(unready);
                }
                Outcome::Failed(error) => failures.push(error),
                Outcome::Skipped(_) => {}
            }
        }
        if failures.is_empty() { Ok(pending) } else { Err(Error::members(failures, written)) }
    }

    /// Makes sure that every member is still there, and writes the inventory that covers just them.
    async fn close(self, nonce: &Nonce, learnt: &Learnt) -> Result<(), Error> {
        let Self { bundle, members, inventory: widened, live, .. } = self;
        drop(live);
        let mut inventory = Inventory::empty(bundle.name, bundle.namespace);
        inventory.cover(&members.objects);
        let (found, mark) = (
            inventory.labelled(bundle.cluster, &members.objects, Detail::Metadata).await?,
            Mark::Bundle(inventory.id()),
        );
        let learnt = || learnt.lock().unwrap_or_else(PoisonError::into_inner);
        // Someone may have made it anew meanwhile, with its labels and other values.
        let is_applied = |live: &Object| {
            let is_same = learnt().get(&key(&live.id())).is_some_and(|it| it.uid.as_deref() == Some(live.uid()));
            is_same && !live.is_terminating() && Mark::of(live).as_ref() == Some(&mark)
        };
        let is_there =
            |object: &Object| found.get(&object.id()).is_some_and(is_applied) || (bundle.is_handed_over)(&object.id());
        let (written, vanished): (Vec<_>, Vec<_>) =
            members.objects.iter().partition(|it| is_there(it) || owned::expires(it));
        if !vanished.is_empty() {
            let failures = vanished.into_iter().map(|object| owned::Error::Vanished(object.id().into()));
            return Err(Error::members(failures.collect(), written.into_iter().map(Object::id).collect()));
        }

        inventory.inherited = learnt().values().filter(|it| it.inherited).filter_map(|it| it.uid.clone()).collect();
        inventory.stored = widened.stored;
        let mut backoff = Backoff::default();
        while let Err(error) = inventory.write(bundle.cluster, nonce).await {
            if !error.is_stale() {
                return Err(error.into());
            }
            bundle.cluster.pause(&mut backoff, error).await?;
            let current = bundle.inventory().await?;
            if current.deleting || current.nonce.as_ref().is_some_and(|found| found != nonce) {
                return Err(super::clash(&current));
            }
            inventory.stored = current.stored;
        }
        inventory.note_uid(&mut learnt());
        Ok(())
    }
}
