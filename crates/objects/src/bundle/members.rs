//! A bundle's objects: placed in their namespaces, labelled, ordered and checked.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use kubesync_api::keys::APPLYSET_PART_OF;

use super::{Error, inventory::Inventory};
use crate::{
    Cluster, Object, ObjectId, Selector, concurrently,
    order::Order,
    owned::{self, Declared},
};

/// From this many new objects of one kind in one namespace, one list is cheaper than a read of each.
const WORTH_A_LIST: usize = 8;

pub(super) struct Members {
    pub declared: Vec<Declared>,
    /// The same, bare.
    pub objects: Vec<Object>,
    pub order: Order,
    positions: HashMap<ObjectId, usize>,
}

impl Members {
    /// Gives each object the namespace that it will have. A kind that nothing defines is waited for if `wait` is set.
    pub async fn place(
        cluster: &Cluster,
        mut declared: Vec<Declared>,
        inventory: &Inventory,
        wait: bool,
    ) -> Result<Self, Error> {
        let owned = |(group, kind): (&str, &str)| (group.to_owned(), kind.to_owned());
        let defined = declared.iter().map(|member| &member.object);
        let defined = defined
            .filter_map(|crd| Some((owned(crd.defined_kind()?), Some(crd.json()["spec"]["scope"] != "Cluster"))));
        let mut scopes: HashMap<_, _> = defined.collect();
        let (mut positions, label) = (HashMap::new(), inventory.id());
        for (position, Declared { object, .. }) in declared.iter_mut().enumerate() {
            let kind = owned((object.group(), object.kind()));
            if !scopes.contains_key(&kind) {
                let (api_version, name) = (object.api_version(), object.kind());
                let scope = match if wait {
                    cluster.await_kind(api_version, name).await
                } else {
                    cluster.kind(api_version, name).await
                } {
                    Err(error) if !wait && error.is_unknown_kind() => None,
                    served => Some(served?.namespaced),
                };
                scopes.insert(kind.clone(), scope);
            }
            if let Some(Some(namespaced)) = scopes.get(&kind) {
                object.place(*namespaced, "default");
            }
            if object.label(APPLYSET_PART_OF).is_some_and(|own| own != label) {
                return Err(Error::Labelled(object.id()));
            }
            object.set_label(APPLYSET_PART_OF, &label);
            if positions.insert(object.id(), position).is_some() || object.reference() == inventory.parent {
                return Err(Error::Duplicate(object.id()));
            }
        }
        let objects: Vec<_> = declared.iter().map(|member| member.object.clone()).collect();
        Ok(Self { order: Order::of(&objects)?, declared, objects, positions })
    }

    pub fn get(&self, id: &ObjectId) -> Option<&Declared> {
        self.positions.get(id).map(|position| &self.declared[*position])
    }

    /// Those of the earlier members that are to be pruned, if that is safe.
    pub fn departed<'a>(
        &self,
        earlier: impl IntoIterator<Item = &'a Object>,
        inventory: &Inventory,
        allow_empty: bool,
    ) -> Result<Vec<ObjectId>, Error> {
        let departed: Vec<_> = earlier.into_iter().filter(|object| self.get(&object.id()).is_none()).collect();
        if self.declared.is_empty() && !departed.is_empty() && !allow_empty {
            return Err(Error::Emptied(departed.len()));
        }
        let parent = Object::new(&inventory.parent);
        for pruned in departed.iter().filter(|it| it.is("", "Namespace") || it.defined_kind().is_some()) {
            let goes_with_it = |object: &&Object| match pruned.defined_kind() {
                Some((group, kind)) => object.is(group, kind),
                None => object.namespace() == Some(pruned.name()),
            };
            if let Some(victim) = self.objects.iter().chain([&parent]).find(goes_with_it) {
                return Err(Error::StillNeeded { pruned: pruned.id().into(), victim: victim.to_string() });
            }
        }
        Ok(departed.into_iter().map(Object::id).collect())
    }

    /// Looks for the objects that are declared but not among the labelled ones.
    ///
    /// One that was a member before and has only lost its label is added to them. Any other is someone else's.
    pub async fn find_strays(
        &self,
        cluster: &Cluster,
        inventory: &Inventory,
        before: &Self,
        live: &mut BTreeMap<ObjectId, Object>,
    ) -> Result<(), Error> {
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for object in self.objects.iter().filter(|object| !live.contains_key(&object.id())) {
            groups.entry((object.api_version(), object.kind(), object.namespace())).or_default().push(object);
        }
        let mut suspects = Vec::new();
        for ((api_version, kind, namespace), objects) in groups {
            let kind = match cluster.kind(api_version, kind).await {
                Err(error) if error.is_unknown_kind() => continue,
                kind => kind?,
            };
            if objects.len() < WORTH_A_LIST {
                suspects.extend(objects);
                continue;
            }
            let listed = cluster
                .list_metadata(&kind, &Selector { namespace: namespace.map(str::to_owned), ..Selector::default() })
                .await?;
            let names: BTreeSet<_> = listed.iter().map(Object::name).collect();
            suspects.extend(objects.into_iter().filter(|object| names.contains(object.name())));
        }
        let targets: Vec<_> = suspects.iter().map(|object| object.reference()).collect();
        let (mut failures, label) = (Vec::new(), inventory.id());
        for found in concurrently(targets.iter().map(|target| cluster.get(target)).collect()).await {
            let Some(found) = found? else { continue };
            let was_ours =
                before.get(&found.id()).is_some() && found.label(APPLYSET_PART_OF).is_none_or(|it| it == label);
            if was_ours || found.is_terminating() {
                live.insert(found.id(), found);
            } else {
                failures.push(owned::Error::Foreign(found.reference().into()));
            }
        }
        if failures.is_empty() { Ok(()) } else { Err(Error::Members { failures, written: Vec::new() }) }
    }
}
