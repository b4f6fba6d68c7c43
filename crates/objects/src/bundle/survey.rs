//! What the cluster has of a bundle, and whose each object is. Plans, applies and destroys all start from this.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Bundle, Error, Memory, Predecessor,
    inventory::{Detail, Inventory},
    key,
    members::Members,
};
use crate::{
    Cluster, Object, ObjectId, Selector, concurrently,
    contents::is_in_every_namespace,
    deletion::Reason,
    owned::{self, Applier, Claim, Declared, History, Holder, Mark, Standing, UNFINISHED, is_precious},
};

/// From this many objects of one kind in one namespace, one list is cheaper than a read of each.
const WORTH_A_LIST: usize = 8;

pub(super) struct Survey<'a> {
    pub bundle: Bundle<'a>,
    pub memory: &'a Memory,
    pub members: &'a Members,
    /// What was declared last time. A create has none.
    pub before: Option<&'a Members>,
    pub inventory: Inventory,
    /// The objects that have the bundle's label, and once [`Self::find_strays`] has run, all that are or were declared.
    pub live: BTreeMap<ObjectId, Object>,
    mark: Mark,
}

impl<'a> Survey<'a> {
    /// Reads the objects that have the bundle's label.
    pub async fn take(
        bundle: Bundle<'a>,
        memory: &'a Memory,
        members: &'a Members,
        before: Option<&'a Members>,
        mut inventory: Inventory,
    ) -> Result<Self, Error> {
        inventory.cover(members.objects.iter().chain(before.iter().flat_map(|before| &before.objects)));
        let live = inventory.labelled(bundle.cluster, &members.objects, Detail::Whole).await?;
        inventory.cover(live.values());
        Ok(Self { bundle, memory, members, before, mark: Mark::Bundle(inventory.id()), inventory, live })
    }

    /// Also reads the objects that are or were declared, and lack the label.
    pub async fn find_strays(&mut self) -> Result<(), Error> {
        let departed = self.before.iter().flat_map(|before| &before.objects);
        let departed = departed.filter(|object| self.members.get(&object.id()).is_none());
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for object in self.members.objects.iter().chain(departed).filter(|it| !self.live.contains_key(&it.id())) {
            groups.entry((object.api_version(), object.kind(), object.namespace())).or_default().push(object);
        }
        let cluster = self.bundle.cluster;
        let narrowed = concurrently(groups.into_values().map(|objects| may_exist(cluster, objects)).collect()).await;
        let suspects = narrowed.into_iter().collect::<Result<Vec<_>, _>>()?;
        let targets: Vec<_> = suspects.into_iter().flatten().map(Object::reference).collect();
        for found in concurrently(targets.iter().map(|target| cluster.find(target)).collect()).await {
            self.live.extend(found?.map(|object| (object.id(), object)));
        }
        Ok(())
    }

    /// What is remembered of an object.
    pub fn recall(&self, id: &ObjectId) -> owned::Memory {
        let mut memory = self.memory.get(&key(id)).cloned().unwrap_or_default();
        memory.inherited |= self.live.get(id).is_some_and(|live| self.inventory.inherited.contains(live.uid()));
        memory
    }

    /// The bundle's claim to an object.
    pub fn claim(&self, id: &ObjectId) -> Claim {
        let (before, memory) = (self.before.and_then(|before| before.get(id)), self.recall(id));
        let declared = self.members.get(id).or(before).map(|declared| &declared.object);
        // These appear by themselves, between the apply of their Namespace and their own.
        let comes_with_namespace = declared.is_some_and(is_in_every_namespace)
            && id.namespace.as_ref().is_some_and(|name| self.members.has_namespace(name))
            && self.live.get(id).is_none_or(|live| Mark::of(live).is_none());
        // Helm's record lacks the CRDs of `crds/`.
        let comes_from_helm = self.bundle.succeeds == Some(Predecessor::Helm)
            && declared.is_some_and(|declared| declared.defined_kind().is_some())
            && self.live.get(id).is_some_and(|live| {
                matches!(Holder::of(live), Holder::Managers(_)) && !matches!(Mark::of(live), Some(Mark::Bundle(_)))
            });
        let adopt = self.bundle.terms.adopt;
        Claim {
            mark: self.mark.clone(),
            history: if before.is_some() { History::Applied } else { History::New },
            keep: declared.and_then(Reason::of).or((memory.inherited && !adopt).then_some(Reason::Inherited)),
            uid: memory.uid,
            adopt: (adopt || comes_with_namespace || comes_from_helm) && !self.is_handed_over(id),
        }
    }

    /// Whether a member is on its way to another resource, and may be there already.
    pub fn is_handed_over(&self, id: &ObjectId) -> bool {
        self.before.is_some_and(|before| before.get(id).is_some()) && (self.bundle.is_handed_over)(id)
    }

    /// The apply of one member.
    pub fn applier(&self, declared: &'a Declared) -> Applier<'a> {
        let id = declared.object.id();
        Applier {
            cluster: self.bundle.cluster,
            declared,
            before: self.before.and_then(|before| before.get(&id)).map(|before| &before.object),
            claim: self.claim(&id),
            allow_replace: self.bundle.terms.allow_replace,
            resumes_create: self.before.is_none() && self.inventory.unfinished,
            labels_unfinished: false,
        }
    }

    /// The member's live object, if to apply it would change nothing.
    pub fn settled(&self, declared: &Declared) -> Option<&Object> {
        let id = declared.object.id();
        let live = self.live.get(&id).filter(|live| !live.is_terminating() && self.claim(&id).holds(live))?;
        declared.is_settled(self.before?.get(&id), live, &self.recall(&id)).then_some(live)
    }

    /// Whether the member is a Job that was applied, and that Kubernetes has deleted since it finished.
    pub fn has_expired(&self, id: &ObjectId) -> bool {
        self.before.and_then(|before| before.get(id)).is_some_and(|before| owned::expires(&before.object))
            && self.live.get(id).is_none_or(Object::is_terminating)
    }

    /// The same, and it has not changed, so it is not run again.
    pub fn has_run(&self, declared: &Declared) -> bool {
        let id = declared.object.id();
        self.has_expired(&id) && self.before.and_then(|before| before.get(&id)) == Some(declared)
    }

    /// The objects that are not declared any more, and are or were the bundle's.
    pub fn departed(&self) -> impl Iterator<Item = (Claim, &Object)> {
        let undeclared = self.live.iter().filter(|(id, _)| self.members.get(id).is_none());
        let claimed = undeclared.map(|(id, live)| (self.claim(id), live));
        claimed.filter(|(claim, live)| claim.history == History::Applied || claim.holds(live))
    }

    /// Whether this is a create that finds a bundle of its name, which may be alive in another state.
    pub fn is_takeover(&self) -> bool {
        self.before.is_none()
            && !self.inventory.deleting
            && (self.inventory.stored.is_some() || self.live.iter().any(|(id, live)| self.claim(id).holds(live)))
    }

    /// Notes in the inventory which members the apply inherits, and returns them.
    pub fn inherit(&mut self) -> Vec<ObjectId> {
        let takes_finished = self.is_takeover() && !self.inventory.unfinished;
        let is_inherited = |(id, live): &(&ObjectId, &Object)| match self.claim(id).standing(live) {
            Standing::Held if live.label(UNFINISHED).is_some() => false,
            Standing::Held => takes_finished || (self.before.is_none() && self.recall(id).inherited),
            Standing::Leftover => true,
            Standing::Adopted | Standing::Refused => false,
        };
        let precious = self
            .live
            .iter()
            .filter(|(id, it)| is_precious(it) && !it.is_terminating() && self.members.get(id).is_some());
        let inherited = precious.filter(|_| !self.bundle.terms.adopt).filter(is_inherited);
        let (ids, uids): (Vec<_>, Vec<_>) = inherited.map(|(id, live)| (id.clone(), live.uid().to_owned())).unzip();
        self.inventory.inherited.extend(uids);
        ids
    }
}

/// Those of some objects of one kind in one namespace that are worth a read.
async fn may_exist<'a>(cluster: &Cluster, mut objects: Vec<&'a Object>) -> Result<Vec<&'a Object>, crate::Error> {
    let Some(first) = objects.first() else { return Ok(objects) };
    let Some(kind) = cluster.served_in_any_version(first.api_version(), first.kind()).await? else {
        return Ok(Vec::new());
    };
    if objects.len() >= WORTH_A_LIST {
        let selector = Selector { namespace: first.namespace().map(str::to_owned), ..Selector::default() };
        let listed = cluster.list_metadata(&kind, &selector).await?;
        let names: BTreeSet<_> = listed.iter().map(Object::name).collect();
        objects.retain(|object| names.contains(object.name()));
    }
    Ok(objects)
}
