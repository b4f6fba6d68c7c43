//! A bundle's ApplySet parent: a ConfigMap that says where its members may be.

use std::collections::{BTreeMap, BTreeSet};

use kubesync_api::keys::{APPLYSET_ID, APPLYSET_PART_OF, APPLYSET_TOOLING, applyset_id};

use super::Error;
use crate::{
    Apply, Cluster, Kind, Nonce, Object, ObjectId, ObjectRef, Selector, concurrently,
    owned::{self, Declared, MANAGER, NONCE},
};

const TOOL: &str = "kubesync";
/// The version of the inventory's format.
const VERSION: &str = "v1";
const KINDS: &str = "applyset.kubernetes.io/contains-group-kinds";
const NAMESPACES: &str = "applyset.kubernetes.io/additional-namespaces";

/// The annotation of a parent whose bundle is being destroyed.
pub(super) const DELETING: &str = "kubesync.io/deleting";

/// Sets an annotation of the parent, unless that has changed since it was read. Returns whether it did.
pub(super) async fn mark(cluster: &Cluster, parent: &Object, key: &str, value: &str) -> Result<bool, crate::Error> {
    let mut marked = Declared::new(parent.clone()).object;
    marked.set_annotation(key, value);
    // The uid keeps the apply from making the parent anew.
    for (field, value) in [("uid", parent.uid()), ("resourceVersion", parent.resource_version())] {
        marked.json_mut()["metadata"][field] = value.into();
    }
    match cluster.apply(&marked, Apply::by(MANAGER).forced()).await {
        Err(error) if error.is_stale() => Ok(false),
        outcome => outcome.map(|_| true),
    }
}

/// Where members may be. It is widened before they are applied and narrowed after the rest are pruned, so that it
/// covers whatever a killed apply leaves.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Inventory {
    pub parent: ObjectRef,
    pub nonce: Option<Nonce>,
    /// As group and kind.
    kinds: BTreeSet<(String, String)>,
    namespaces: BTreeSet<String>,
}

impl Inventory {
    pub fn empty(name: &str, namespace: &str) -> Self {
        let parent = ObjectRef::new("v1", "ConfigMap", Some(namespace), &format!("kubesync-{name}"));
        Self { parent, nonce: None, kinds: BTreeSet::new(), namespaces: [namespace.to_owned()].into() }
    }

    /// The inventory and its parent, if there is one.
    pub async fn read(cluster: &Cluster, name: &str, namespace: &str) -> Result<(Self, Option<Object>), Error> {
        let mut inventory = Self::empty(name, namespace);
        let Some(parent) = cluster.get(&inventory.parent).await? else { return Ok((inventory, None)) };
        match parent.annotation(APPLYSET_TOOLING).and_then(|tooling| tooling.split_once('/')) {
            Some((TOOL, VERSION)) => {}
            Some((TOOL, _)) => return Err(Error::NewerInventory(inventory.parent.into())),
            _ => return Err(owned::Error::Foreign(inventory.parent.into()).into()),
        }
        let list = |key| parent.annotation(key).unwrap_or_default().split(',').filter(|item| !item.is_empty());
        let kinds = list(KINDS).map(|item| item.split_once('.').unwrap_or((item, "")));
        inventory.kinds.extend(kinds.map(|(kind, group)| (group.to_owned(), kind.to_owned())));
        inventory.namespaces.extend(list(NAMESPACES).map(str::to_owned));
        inventory.nonce = parent.annotation(NONCE).map(Nonce::from);
        Ok((inventory, Some(parent)))
    }

    /// The value of the members' label.
    pub fn id(&self) -> String {
        applyset_id(&self.parent.name, self.parent.namespace.as_deref().unwrap_or_default(), &self.parent.kind, "")
    }

    pub fn cover<'a>(&mut self, objects: impl IntoIterator<Item = &'a Object>) {
        for object in objects {
            self.kinds.insert((object.group().to_owned(), object.kind().to_owned()));
            self.namespaces.extend(object.namespace().map(str::to_owned));
        }
    }

    pub async fn write(&self, cluster: &Cluster, nonce: &Nonce) -> Result<(), crate::Error> {
        let kinds = self.kinds.iter().map(|(group, kind)| format!("{kind}.{group}").trim_end_matches('.').to_owned());
        let others = self.namespaces.iter().filter(|namespace| Some(*namespace) != self.parent.namespace.as_ref());
        let mut parent = Object::new(&self.parent);
        parent.set_label(APPLYSET_ID, self.id());
        parent.set_annotation(APPLYSET_TOOLING, format!("{TOOL}/{VERSION}"));
        parent.set_annotation(KINDS, Vec::from_iter(kinds.collect::<BTreeSet<_>>()).join(","));
        parent.set_annotation(NAMESPACES, others.cloned().collect::<Vec<_>>().join(","));
        parent.set_annotation(NONCE, nonce.to_string());
        cluster.apply(&parent, Apply::by(MANAGER).forced()).await.map(drop)
    }

    /// The members that exist. One that is declared is read in the version that it is declared in.
    pub async fn members(
        &self,
        cluster: &Cluster,
        declared: &[Object],
    ) -> Result<BTreeMap<ObjectId, Object>, crate::Error> {
        let versions: BTreeSet<_> = declared.iter().map(|it| (it.group(), it.kind(), it.api_version())).collect();
        let mut lookups = Vec::new();
        for (group, kind) in &self.kinds {
            let used: Vec<_> = versions.iter().filter(|it| (it.0, it.1) == (group, kind)).map(|it| it.2).collect();
            lookups.push(async move {
                let mut members = Vec::new();
                for version in used {
                    members.extend(self.list(cluster, cluster.kind(version, kind).await).await?);
                }
                match members.as_slice() {
                    [] => self
                        .list(cluster, cluster.kind_in_group(group, kind).await)
                        .await
                        .map(Option::unwrap_or_default),
                    _ => Ok(members.concat()),
                }
            });
        }
        let declared: BTreeSet<_> = declared.iter().map(Object::reference).collect();
        let mut members = BTreeMap::new();
        for member in concurrently(lookups).await.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter().flatten() {
            // Controllers copy labels, such as from a Service to its Endpoints.
            if owned::was_applied(&member)
                && (declared.contains(&member.reference()) || !members.contains_key(&member.id()))
            {
                members.insert(member.id(), member);
            }
        }
        Ok(members)
    }

    /// The labelled objects of one kind, or none if it is not served.
    async fn list(
        &self,
        cluster: &Cluster,
        kind: Result<Kind, crate::Error>,
    ) -> Result<Option<Vec<Object>>, crate::Error> {
        let kind = match kind {
            Err(error) if error.is_unknown_kind() => return Ok(None),
            kind => kind?,
        };
        let labels = Some(format!("{APPLYSET_PART_OF}={}", self.id()));
        let within =
            |namespace: Option<&String>| Selector { namespace: namespace.cloned(), labels: labels.clone(), name: None };
        if !kind.namespaced || self.namespaces.len() > 1 {
            match cluster.list(&kind, &within(None)).await {
                // Rights in the namespaces themselves must be enough.
                Err(error) if kind.namespaced && error.code() == Some(403) => {}
                listed => return listed.map(Some),
            }
        }
        let (mut members, mut refusals) = (Vec::new(), Vec::new());
        for namespace in &self.namespaces {
            match cluster.list(&kind, &within(Some(namespace))).await {
                // The inventory does not say which kind is in which namespace.
                Err(error) if error.code() == Some(403) => refusals.push(error),
                listed => members.extend(listed?),
            }
        }
        if refusals.len() == self.namespaces.len() { Err(refusals.swap_remove(0)) } else { Ok(Some(members)) }
    }
}
