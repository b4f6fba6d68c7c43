//! A bundle's ApplySet parent: a ConfigMap that says where its members may be.

use std::collections::{BTreeMap, BTreeSet};

use kubesync_meta::keys::{APPLYSET_ID, APPLYSET_PART_OF, APPLYSET_TOOLING, applyset_id};
use serde_json::json;

use super::{Error, Memory, key};
use crate::{
    Apply, Cluster, Kind, Nonce, Object, ObjectId, ObjectRef, Selector, concurrently,
    owned::{MANAGER, NONCE, UNFINISHED, only_over},
};

const TOOL: &str = "kubesync";
/// The version of the inventory's format. What was added to it since may be missing.
const VERSION: &str = "v1";
const KINDS: &str = "applyset.kubernetes.io/contains-group-kinds";
const NAMESPACES: &str = "applyset.kubernetes.io/additional-namespaces";
const DELETING: &str = "kubesync.io/deleting";

/// Where members may be. It is widened before they are applied and narrowed after the rest are pruned, so that it
/// covers whatever a killed apply leaves.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Inventory {
    pub parent: ObjectRef,
    /// The parent as it was last read or written.
    pub stored: Option<Object>,
    pub nonce: Option<Nonce>,
    /// No create of the bundle has finished, so no state knows its members.
    pub unfinished: bool,
    /// A destroy has begun.
    pub deleting: bool,
    /// The uids of the members that hold data and were there before the bundle. A failed create has no state for them.
    pub inherited: BTreeSet<String>,
    /// As `Kind.group`.
    kinds: BTreeSet<String>,
    namespaces: BTreeSet<String>,
    /// Which kind is in which namespace, as `NAMESPACE/Kind.group`. The ApplySet's annotations do not say.
    places: BTreeSet<String>,
}

/// How much of each member is read.
#[derive(Clone, Copy)]
pub(super) enum Detail {
    Whole,
    Metadata,
}

impl Inventory {
    pub fn empty(name: &str, namespace: &str) -> Self {
        Self {
            parent: ObjectRef::new("v1", "ConfigMap", Some(namespace), &format!("kubesync-{name}")),
            stored: None,
            nonce: None,
            unfinished: false,
            deleting: false,
            inherited: BTreeSet::new(),
            kinds: BTreeSet::new(),
            namespaces: [namespace.to_owned()].into(),
            places: BTreeSet::new(),
        }
    }

    /// An inventory that does not exist is an empty one.
    pub async fn read(cluster: &Cluster, name: &str, namespace: &str) -> Result<Self, Error> {
        let empty = Self::empty(name, namespace);
        let Some(parent) = cluster.get(&empty.parent).await? else { return Ok(empty) };
        match parent.annotation(APPLYSET_TOOLING).and_then(|tooling| tooling.split_once('/')) {
            Some((TOOL, VERSION)) if parent.annotation(KINDS).is_some() => {}
            Some((TOOL, version)) if version != VERSION => return Err(Error::NewerInventory(empty.parent.into())),
            _ => return Err(Error::NotAnInventory(empty.parent.into())),
        }
        let set = |list: Option<&str>| -> BTreeSet<_> {
            list.unwrap_or_default().split([',', '\n']).filter(|item| !item.is_empty()).map(str::to_owned).collect()
        };
        Ok(Self {
            nonce: parent.annotation(NONCE).map(Nonce::from),
            unfinished: parent.annotation(UNFINISHED).is_some(),
            deleting: parent.annotation(DELETING).is_some() || parent.is_terminating(),
            inherited: set(parent.json()["data"]["inherited"].as_str()),
            kinds: set(parent.annotation(KINDS)),
            namespaces: &empty.namespaces | &set(parent.annotation(NAMESPACES)),
            places: set(parent.json()["data"]["places"].as_str()),
            parent: empty.parent,
            stored: Some(parent),
        })
    }

    /// The value of the members' label.
    pub fn id(&self) -> String {
        applyset_id(&self.parent.name, self.parent.namespace.as_deref().unwrap_or_default(), &self.parent.kind, "")
    }

    /// Remembers the parent's uid, by which the plan of a replacement knows that it is the one that goes.
    pub fn note_uid(&self, memory: &mut Memory) {
        memory.entry(key(&self.parent.id())).or_default().uid = self.stored.as_ref().map(|it| it.uid().to_owned());
    }

    pub fn cover<'a>(&mut self, objects: impl IntoIterator<Item = &'a Object>) {
        for object in objects {
            let kind = group_kind(object.group(), object.kind());
            self.places.extend(object.namespace().map(|namespace| format!("{namespace}/{kind}")));
            self.namespaces.extend(object.namespace().map(str::to_owned));
            self.kinds.insert(kind);
        }
    }

    /// Stores it under this nonce. The error is a stale one if the parent has changed since it was read.
    pub async fn write(&mut self, cluster: &Cluster, nonce: &Nonce) -> Result<(), crate::Error> {
        let join = |items: &BTreeSet<String>, separator| items.iter().cloned().collect::<Vec<_>>().join(separator);
        let mut others = self.namespaces.clone();
        others.retain(|namespace| Some(namespace) != self.parent.namespace.as_ref());
        let mut parent = Object::new(&self.parent);
        parent.set_label(APPLYSET_ID, self.id());
        parent.set_annotation(APPLYSET_TOOLING, format!("{TOOL}/{VERSION}"));
        parent.set_annotation(KINDS, join(&self.kinds, ","));
        parent.set_annotation(NAMESPACES, join(&others, ","));
        parent.set_annotation(NONCE, nonce.to_string());
        for (flag, is_set) in [(UNFINISHED, self.unfinished), (DELETING, self.deleting)] {
            if is_set {
                parent.set_annotation(flag, "true");
            }
        }
        parent.json_mut()["data"] =
            json!({ "places": join(&self.places, "\n"), "inherited": join(&self.inherited, "\n") });
        let parent = only_over(parent, self.stored.as_ref());
        self.stored = Some(cluster.apply(&parent, Apply::by(MANAGER).forced()).await?);
        self.nonce = Some(nonce.clone());
        Ok(())
    }

    /// The objects that have the members' label. One that is declared is read in the version that it is declared in.
    pub async fn labelled(
        &self,
        cluster: &Cluster,
        declared: &[Object],
        detail: Detail,
    ) -> Result<BTreeMap<ObjectId, Object>, crate::Error> {
        let versions: BTreeSet<_> = declared.iter().map(|it| (it.group(), it.kind(), it.api_version())).collect();
        let mut lookups = Vec::new();
        for (kind, group) in self.kinds.iter().map(|item| item.split_once('.').unwrap_or((item, ""))) {
            let used: Vec<_> = versions.iter().filter(|it| (it.0, it.1) == (group, kind)).map(|it| it.2).collect();
            lookups.push(async move {
                let (mut served, mut objects) = (Vec::new(), Vec::new());
                for version in used {
                    served.extend(cluster.served(version, kind).await?);
                }
                if served.is_empty() {
                    served.extend(cluster.served_in_group(group, kind).await?);
                }
                for kind in &served {
                    objects.extend(self.list(cluster, kind, detail).await?);
                }
                Ok::<_, crate::Error>(objects)
            });
        }
        let declared: BTreeSet<_> = declared.iter().map(Object::reference).collect();
        let mut labelled = BTreeMap::new();
        for object in concurrently(lookups).await.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter().flatten() {
            if declared.contains(&object.reference()) || !labelled.contains_key(&object.id()) {
                labelled.insert(object.id(), object);
            }
        }
        Ok(labelled)
    }

    async fn list(&self, cluster: &Cluster, kind: &Kind, detail: Detail) -> Result<Vec<Object>, crate::Error> {
        let within = |namespace: Option<&String>| {
            let labels = Some(format!("{APPLYSET_PART_OF}={}", self.id()));
            let selector = Selector { namespace: namespace.cloned(), labels, ..Selector::default() };
            async move {
                match detail {
                    Detail::Whole => cluster.list(kind, &selector).await,
                    Detail::Metadata => cluster.list_metadata(kind, &selector).await,
                }
            }
        };
        if !kind.namespaced || self.namespaces.len() > 1 {
            match within(None).await {
                // Rights in the namespaces themselves must be enough.
                Err(error) if kind.namespaced && error.code() == Some(403) => {}
                listed => return listed,
            }
        }
        let (mut objects, mut refusals) = (Vec::new(), Vec::new());
        for namespace in &self.namespaces {
            let is_used = self.places.contains(&format!("{namespace}/{}", group_kind(kind.group(), &kind.name)));
            match within(Some(namespace)).await {
                Err(error) if error.code() == Some(403) && !is_used => refusals.push(error),
                listed => objects.extend(listed?),
            }
        }
        if refusals.len() == self.namespaces.len() { Err(refusals.swap_remove(0)) } else { Ok(objects) }
    }
}

pub(super) fn group_kind(group: &str, kind: &str) -> String {
    if group.is_empty() { kind.to_owned() } else { format!("{kind}.{group}") }
}
