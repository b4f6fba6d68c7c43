//! What goes with a Namespace or a CRD when it is deleted.

use std::collections::HashSet;

use crate::{Cluster, Error, Kind, Object, ObjectId, Selector, concurrently};

/// From this many, each kind is listed once for the whole cluster.
const MANY_NAMESPACES: usize = 8;

/// An object whose deletion deletes others.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Container {
    /// The Namespace of this name.
    Namespace(String),
    /// The CRD of this kind.
    Definition {
        /// Its API group.
        group: String,
        /// The kind.
        kind: String,
    },
}

impl Container {
    /// The object as a container, if it is one.
    pub fn of(object: &Object) -> Option<Self> {
        match object.defined_kind() {
            Some((group, kind)) => Some(Self::Definition { group: group.to_owned(), kind: kind.to_owned() }),
            None => object.is("", "Namespace").then(|| Self::Namespace(object.name().to_owned())),
        }
    }

    /// Whether that object goes with it.
    pub fn contains(&self, object: &ObjectId) -> bool {
        match self {
            Self::Namespace(name) => object.namespace.as_ref() == Some(name),
            Self::Definition { group, kind } => (&object.group, &object.kind) == (group, kind),
        }
    }

    /// The metadata of all in it that someone has put there on purpose. What cannot be listed is an error.
    pub async fn contents(&self, cluster: &Cluster) -> Result<Vec<Object>, Error> {
        match self {
            Self::Namespace(name) => list(cluster, &namespaced_kinds(cluster).await?, Some(name)).await,
            Self::Definition { group, kind } => {
                list(cluster, cluster.served_in_group(group, kind).await?.as_slice(), None).await
            }
        }
    }

    /// The same for several, with fewer requests where there are many Namespaces.
    pub async fn contents_of_each(containers: &[Self], cluster: &Cluster) -> Vec<Result<Vec<Object>, Error>> {
        let mut everywhere = None;
        if containers.iter().filter(|it| matches!(it, Self::Namespace(_))).count() >= MANY_NAMESPACES {
            // If this fails, perhaps for lack of rights, each is asked by itself.
            everywhere = async { list(cluster, &namespaced_kinds(cluster).await?, None).await }.await.ok();
        }
        let mut contents = Vec::new();
        for container in containers {
            contents.push(match (container, &everywhere) {
                (Self::Namespace(name), Some(all)) => {
                    Ok(all.iter().filter(|object| object.namespace() == Some(name)).cloned().collect())
                }
                _ => container.contents(cluster).await,
            });
        }
        contents
    }
}

/// The kinds that a Namespace stores, but for Events.
async fn namespaced_kinds(cluster: &Cluster) -> Result<Vec<Kind>, Error> {
    let (mut kinds, failures) = cluster.muted().discover_all().await?;
    failures.into_iter().next().map_or(Ok(()), Err)?;
    let is_stored = |verbs: &[String]| ["list", "delete"].iter().all(|it| verbs.iter().any(|verb| verb == it));
    let is_event = |group: &str, kind: &str| kind == "Event" && ["", "events.k8s.io"].contains(&group);
    kinds.retain(|kind| kind.namespaced && is_stored(&kind.verbs) && !is_event(kind.group(), &kind.name));
    Ok(kinds)
}

async fn list(cluster: &Cluster, kinds: &[Kind], namespace: Option<&str>) -> Result<Vec<Object>, Error> {
    let (cluster, selector) =
        (cluster.muted(), Selector { namespace: namespace.map(str::to_owned), ..Selector::default() });
    let lists = concurrently(kinds.iter().map(|kind| cluster.list_metadata(kind, &selector)).collect()).await;
    let mut objects = lists.into_iter().collect::<Result<Vec<_>, _>>()?.concat();
    let place = |object: &Object| (object.namespace().map(str::to_owned), object.name().to_owned());
    let services: HashSet<_> = objects.iter().filter(|it| it.is("", "Service")).map(place).collect();
    objects.retain(|object| {
        // Endpoints belong to the Service of their name, and no owner reference says so.
        let is_derived = object.json()["metadata"]["ownerReferences"][0].is_object()
            || (object.is("", "Endpoints") && services.contains(&place(object)));
        !is_derived && !object.is_terminating() && !is_in_every_namespace(object)
    });
    Ok(objects)
}

/// Whether Kubernetes itself puts the object in every namespace.
pub(crate) fn is_in_every_namespace(object: &Object) -> bool {
    object.group().is_empty()
        && matches!((object.kind(), object.name()), ("ServiceAccount", "default") | ("ConfigMap", "kube-root-ca.crt"))
}
