//! A bundle's objects: placed in their namespaces, labelled, ordered and checked.

use std::collections::HashMap;

use kubesync_meta::keys::APPLYSET_PART_OF;

use super::{Error, inventory::Inventory};
use crate::{
    Cluster, Object, ObjectId, ObjectRef,
    order::Order,
    owned::{Declared, Mark},
};

pub(super) struct Members {
    pub declared: Vec<Declared>,
    /// The same, bare.
    pub objects: Vec<Object>,
    pub order: Order,
    positions: HashMap<ObjectId, usize>,
}

impl Members {
    /// Gives each object the namespace that it will have. A kind that nothing defines is waited for if `wait` is set.
    ///
    /// An object that is the same as its namesake in `like` shares that one's memory.
    pub async fn place(
        cluster: &Cluster,
        mut declared: Vec<Declared>,
        inventory: &Inventory,
        wait: bool,
        like: Option<&Self>,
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
                let served = if wait {
                    Some(cluster.await_kind(api_version, name).await?)
                } else {
                    cluster.served_in_any_version(api_version, name).await?
                };
                scopes.insert(kind.clone(), served.map(|kind| kind.namespaced));
            }
            if let Some(Some(namespaced)) = scopes.get(&kind) {
                object.place(*namespaced, "default");
            }
            if object.label(APPLYSET_PART_OF).is_some_and(|own| own != label) {
                return Err(Error::Labelled(object.id()));
            }
            Mark::Bundle(label.clone()).put_on(object);
            if let Some(same) = like.and_then(|like| like.get(&object.id())).filter(|it| it.object == *object) {
                object.clone_from(&same.object);
            }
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

    /// Whether the Namespace of this name is a member.
    pub fn has_namespace(&self, name: &str) -> bool {
        self.get(&ObjectRef::new("v1", "Namespace", None, name).id()).is_some()
    }
}
