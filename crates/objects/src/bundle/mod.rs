//! Many objects that one resource owns, applied in order and pruned by their ApplySet label.

mod apply;
mod error;
mod helm;
mod hooks;
mod inventory;
mod members;
mod prune;
mod record;
mod review;
mod survey;
mod wait;

use std::collections::{BTreeMap, BTreeSet, HashMap};

pub use self::{
    apply::Rollout,
    error::Error,
    helm::{chart_objects, helm_release},
    hooks::{Event, Operation, is_dormant, is_hook},
    prune::Prune,
    record::{Record, Rendering},
    review::{MAX_NEW_CHECKED, Review},
    wait::Unready,
};
use self::{inventory::Inventory, members::Members, survey::Survey};
use crate::{
    Cluster, Nonce, Object, ObjectId, ObjectRef,
    deadline::Backoff,
    deletion::{self, Left, Reason},
    discretion::Discretion,
    order::Order,
    owned::{self, Claim, Declared, Mark, Terms},
};

/// What is remembered of each member outside the cluster.
pub type Memory = BTreeMap<String, owned::Memory>;

/// One bundle on one cluster.
#[derive(Clone, Copy)]
pub struct Bundle<'a> {
    /// Its deadline bounds all waits.
    pub cluster: &'a Cluster,
    /// Its name.
    pub name: &'a str,
    /// Where its inventory is.
    pub namespace: &'a str,
    /// Whether it may go from some objects to none.
    pub allow_empty: bool,
    /// Whom it takes over from, by an import or a move.
    pub succeeds: Option<Predecessor>,
    /// What else it may do.
    pub terms: Terms,
    /// Whether another resource of the same apply takes this object over, as the first step of a move.
    pub is_handed_over: &'a (dyn Fn(&ObjectId) -> bool + Sync),
}

/// Who had a bundle's objects before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Predecessor {
    /// A Helm release.
    Helm,
    /// Another resource with the same inventory.
    Bundle,
}

/// Checks all that needs no cluster.
pub fn check(objects: &[Object]) -> Result<(), Error> {
    let mut seen = BTreeSet::new();
    match objects.iter().find(|object| !seen.insert(object.id())) {
        Some(again) => Err(Error::Duplicate(again.id())),
        None => Ok(Order::of(objects).map(drop)?),
    }
}

/// The inventory of the bundle of this name.
pub fn inventory(name: &str, namespace: &str) -> ObjectRef {
    Inventory::empty(name, namespace).parent
}

/// The members that are remembered, with nothing but their names. Their versions are guesses.
pub fn remembered(memory: &Memory, inventory: &ObjectId) -> Vec<Object> {
    let stub = |key: &String| {
        let [group, kind, namespace, name] = <[_; 4]>::try_from(key.splitn(4, '/').collect::<Vec<_>>()).ok()?;
        Some(ObjectRef::new(format!("{group}/v1").trim_start_matches('/'), kind, Some(namespace), name))
    };
    memory.keys().filter_map(stub).filter(|it| it.id() != *inventory).map(|it| Object::new(&it)).collect()
}

/// A name for each object: `Kind NAMESPACE/NAME`, with `Kind.group` where that alone would not tell two apart.
pub fn names(ids: &[ObjectId]) -> Vec<String> {
    let mut uses: HashMap<_, usize> = HashMap::new();
    for id in ids {
        *uses.entry(id.to_string()).or_default() += 1;
    }
    let qualified = |id: &ObjectId| ObjectId { kind: inventory::group_kind(&id.group, &id.kind), ..id.clone() };
    ids.iter().map(|id| if uses[&id.to_string()] > 1 { qualified(id).to_string() } else { id.to_string() }).collect()
}

impl Bundle<'_> {
    /// What has moved away from the members as they were last applied, or none if nothing of the bundle is left.
    pub async fn drift(
        &self,
        declared: Vec<Declared>,
        nonce: &Nonce,
        memory: &mut Memory,
        discretion: &Discretion,
    ) -> Result<Option<BTreeMap<String, String>>, Error> {
        let (inventory, mut drift) = (self.inventory().await?, BTreeMap::new());
        let trouble = match &inventory.nonce {
            Some(found) if found != nonce => return Err(clash(&inventory)),
            Some(_) => inventory.deleting.then_some("a destroy did not finish"),
            None => Some("the inventory was removed or changed"),
        };
        drift.extend(trouble.map(|trouble| (inventory.parent.to_string(), trouble.to_owned())));
        let (members, known) = (self.place(declared, false).await?, memory.clone());
        let survey = Survey::take(*self, &known, &members, Some(&members), inventory).await?;
        if survey.inventory.stored.is_none() && survey.live.is_empty() {
            return Ok(None);
        }
        survey.inventory.note_uid(memory);
        let leftovers = survey.departed().map(|(_, live)| live);
        let ids: Vec<_> = members.objects.iter().chain(leftovers).map(Object::id).collect();
        for (id, name) in ids.iter().zip(names(&ids)) {
            let live = survey.live.get(id).filter(|live| !live.is_terminating() && survey.claim(id).holds(live));
            match (members.get(id), live) {
                (Some(member), Some(live)) => {
                    let fields = member.drift(live, &survey.recall(id), discretion);
                    drift
                        .extend(fields.into_iter().map(|field| (format!("{name}: {}", field.path), field.description)));
                    memory.entry(key(id)).or_default().uid = Some(live.uid().to_owned());
                }
                (Some(_), None) if survey.has_expired(id) => {}
                (Some(_), None) if survey.live.get(id).is_some_and(|live| survey.claim(id).is_restored(live)) => {
                    drift.insert(name, "deleted, and made anew by someone else with the bundle's label".to_owned());
                }
                (Some(_), None) => drop(drift.insert(name, "deleted, or no longer labelled as a member".to_owned())),
                (None, _) => drop(drift.insert(name, "left by an apply that did not finish".to_owned())),
            }
        }
        Ok(Some(drift))
    }

    /// The nonce that the inventory carries, if there is one.
    pub async fn nonce(&self) -> Result<Option<Nonce>, Error> {
        Ok(self.inventory().await?.nonce)
    }

    /// Whether the cluster has a bundle of this name whose create has finished.
    pub async fn is_installed(&self) -> Result<bool, Error> {
        self.inventory().await.map(|it| it.stored.is_some() && !it.unfinished && !it.deleting)
    }

    /// Remembers and returns the members that the cluster has, for an import.
    pub async fn recollect(&self, memory: &mut Memory) -> Result<Vec<Object>, Error> {
        let (none, blank) = (self.place(Vec::new(), false).await?, Memory::new());
        let survey = Survey::take(*self, &blank, &none, None, self.inventory().await?).await?;
        let members: Vec<_> = survey.departed().map(|(_, live)| live.clone()).collect();
        for live in &members {
            memory.entry(key(&live.id())).or_default().uid = Some(live.uid().to_owned());
        }
        Ok(members)
    }

    /// What a destroy would do, unless another resource has the bundle.
    pub async fn review_destroy(
        &self,
        declared: Vec<Declared>,
        nonce: &Nonce,
        memory: &Memory,
    ) -> Result<Prune, Error> {
        let inventory = self.inventory().await?;
        if inventory.nonce.as_ref().is_some_and(|found| found != nonce) {
            return Err(clash(&inventory));
        }
        self.everything(declared, inventory, memory).await
    }

    /// Deletes the members and then the inventory, and returns what stays. Another resource's bundle is a clash.
    ///
    /// `hooks` is none unless the bundle has ever been rendered.
    pub async fn destroy(
        &self,
        declared: Vec<Declared>,
        hooks: Option<&[Object]>,
        nonce: &Nonce,
        memory: &Memory,
    ) -> Result<Vec<Left>, Error> {
        let (mut backoff, due) =
            (Backoff::default(), hooks.filter(|_| !self.terms.keep_on_destroy).unwrap_or_default());
        // After a destroy that did not finish, what the first hooks need may be gone.
        if !due.is_empty() && self.inventory().await.map(|it| !it.deleting && it.nonce.as_ref() == Some(nonce))? {
            self.run_hooks(due, Event::Pre(Operation::Delete)).await?;
        }
        let inventory = loop {
            let mut inventory = self.inventory().await?;
            if inventory.nonce.as_ref().is_some_and(|found| found != nonce) {
                return Err(clash(&inventory));
            }
            if inventory.stored.is_none() {
                break inventory;
            }
            // From here on a renamed resource waits for us, rather than taking over what we are deleting.
            inventory.deleting = true;
            match inventory.write(self.cluster, nonce).await {
                Err(error) if error.is_stale() => self.cluster.pause(&mut backoff, error).await?,
                written => break written.map(|()| inventory)?,
            }
        };
        let parent = inventory.stored.clone();
        let left = self.everything(declared, inventory, memory).await?.run(self.cluster).await?;
        self.run_hooks(due, Event::Post(Operation::Delete)).await?;
        if hooks.is_some() {
            self.sweep(&[]).await?;
        }
        if let Some(parent) = parent {
            let claim = Claim { uid: Some(parent.uid().to_owned()), ..Claim::by_mark(Mark::Resource(nonce.clone())) };
            deletion::start(self.cluster, &claim, &parent).await?.finish(self.cluster).await?;
        }
        Ok(left)
    }

    async fn everything(&self, declared: Vec<Declared>, inventory: Inventory, memory: &Memory) -> Result<Prune, Error> {
        let (none, before) = (self.place(Vec::new(), false).await?, self.place(declared, false).await?);
        let mut survey = Survey::take(*self, memory, &none, Some(&before), inventory).await?;
        survey.find_strays().await?;
        let setting = self.terms.keep_on_destroy.then_some(Reason::Setting);
        Ok(Prune::of(
            survey.departed().map(|(claim, live)| (Claim { keep: setting.clone().or(claim.keep), ..claim }, live)),
        ))
    }

    /// Only a create, an import or `adopt` takes an inventory that has another nonce, and none one that is in use in
    /// this run.
    fn refuse_clash(&self, inventory: &Inventory, nonce: &Nonce, is_create: bool) -> Result<(), Error> {
        let may_take = match self.succeeds {
            Some(Predecessor::Bundle) => true,
            Some(Predecessor::Helm) => inventory.unfinished,
            None => is_create,
        };
        match inventory.nonce.as_ref().filter(|found| *found != nonce) {
            Some(other) if other.is_from_this_run() || !(may_take || self.terms.adopt) => Err(clash(inventory)),
            _ => Ok(()),
        }
    }

    async fn inventory(&self) -> Result<Inventory, Error> {
        Inventory::read(self.cluster, self.name, self.namespace).await
    }

    async fn place(&self, declared: Vec<Declared>, wait: bool) -> Result<Members, Error> {
        Members::place(self.cluster, declared, &Inventory::empty(self.name, self.namespace), wait, None).await
    }

    async fn place_before(&self, before: Option<Vec<Declared>>, members: &Members) -> Result<Option<Members>, Error> {
        let (Some(before), inventory) = (before, Inventory::empty(self.name, self.namespace)) else { return Ok(None) };
        Members::place(self.cluster, before, &inventory, false, Some(members)).await.map(Some)
    }
}

fn clash(inventory: &Inventory) -> Error {
    Error::Clash(inventory.parent.clone().into())
}

fn key(id: &ObjectId) -> String {
    format!("{}/{}/{}/{}", id.group, id.kind, id.namespace.as_deref().unwrap_or_default(), id.name)
}
