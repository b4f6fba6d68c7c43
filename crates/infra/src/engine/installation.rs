//! Creates an engine's objects, and remembers which of them are ours to delete.

use std::path::Path;

use kubesync_api::keys;
use kubesync_api::sync::{self, SyncKind};
use kubesync_objects::apply::{self, Outcome, apply_all, prune_all};
use kubesync_objects::order::Order;
use kubesync_objects::{Apply, Cluster, Kind, Object, ObjectId, ObjectRef, Selector, concurrently};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Error;
use crate::files;
use crate::ledger::Entry;

/// Gives the built-in engine its rights.
pub(super) const BINDING: &str = "kubesync.io:reconciler-manager";
const RECORD: &str = "installed.json";
/// The annotation that holds the id of the entry that made an object.
const MADE_BY: &str = "kubesync.io/made-by";

/// Written before the objects are, so an installation that fails half-way can be undone too.
#[derive(Serialize, Deserialize)]
struct Record {
    entry: String,
    objects: Vec<Object>,
}

impl Record {
    fn read(path: &Path) -> Result<Self, Error> {
        serde_json::from_str(&files::read(path)?).map_err(|source| Error::Record { path: path.to_owned(), source })
    }
}

/// Creates those of the objects that the cluster lacks, and waits until the kinds that they define are served.
pub(super) async fn install(entry: &Entry, cluster: &Cluster, mut objects: Vec<Object>) -> Result<(), Error> {
    let id = &entry.record().id;
    let names = objects.iter().map(|object| Object::new(&object.reference())).collect();
    files::write(&entry.folder().join(RECORD), json!(Record { entry: id.clone(), objects: names }).to_string())?;

    for object in &mut objects {
        object.set_annotation(MADE_BY, id);
    }
    let create = async |object: &Object| {
        match cluster.get(&object.reference()).await? {
            Some(leaving) if leaving.is_terminating() => cluster.await_gone(&leaving).await?,
            Some(existing) => return Ok(existing),
            None => {}
        }
        cluster.create(object, Apply::by("kubesync")).await
    };
    first_failure(apply_all(cluster, &objects, &Order::of(&objects)?, |at| create(&objects[at]), |_, _| ()).await)?;
    for crd in objects.iter().filter(|object| object.defined_kind().is_some()) {
        // One that was there already may serve other versions than ours.
        for kind in Kind::defined_by(&cluster.get(&crd.reference()).await?.unwrap_or_else(|| crd.clone())) {
            cluster.await_kind(&kind.api_version, &kind.name).await?;
        }
    }
    Ok(())
}

/// Writes the cluster's name where the engine that `entry` installed reads it when it next starts.
pub async fn name_cluster(entry: &Entry, cluster: &Cluster, name: &str) -> Result<(), Error> {
    let (path, id) = (entry.folder().join(RECORD), &entry.record().id);
    let target = ObjectRef::new("v1", "ConfigMap", Some(keys::SYSTEM_NAMESPACE), keys::MANAGER_SETTINGS);
    if cluster.get(&target).await?.is_some_and(|live| live.annotation(MADE_BY) != Some(id)) {
        return Err(Error::AlreadyNamed);
    }
    let (mut record, mut settings) = (Record::read(&path)?, Object::new(&target));
    if !record.objects.contains(&settings) {
        record.objects.push(settings.clone());
        files::write(&path, json!(record).to_string())?;
    }
    settings.set_annotation(MADE_BY, id);
    settings.json_mut()["data"][keys::CLUSTER_NAME_SETTING] = name.into();
    cluster.apply(&settings, Apply::by("kubesync-cluster-name").forced()).await?;
    Ok(())
}

/// Deletes what the installation in an entry's `folder` created, and nothing that was there before it.
///
/// While the cluster has a RootSync or a RepoSync, which would go with its CRD, only the built-in
/// engine's rights are taken away. With `wait`, this
/// returns only when all is gone, which takes a Namespace several seconds.
pub async fn uninstall(folder: &Path, cluster: &Cluster, wait: bool) -> Result<(), Error> {
    let path = folder.join(RECORD);
    if !path.exists() {
        return Ok(());
    }
    let record = Record::read(&path)?;
    let references: Vec<_> = record.objects.iter().map(Object::reference).collect();
    let live = concurrently(references.iter().map(|reference| cluster.get(reference)).collect()).await;
    let mut ours: Vec<_> = live.into_iter().filter_map(Result::transpose).collect::<Result<_, _>>()?;
    ours.retain(|object| object.annotation(MADE_BY) == Some(&record.entry));
    let users = if ours.is_empty() { Vec::new() } else { syncs(cluster).await? };
    if !users.is_empty() {
        if let Some(binding) = ours.iter().find(|object| object.name() == BINDING) {
            apply::delete(cluster, binding).await?;
        }
        return Err(Error::StillUsed(users));
    }
    first_failure(prune_all(cluster, &ours, wait, |at| apply::delete(cluster, &ours[at])).await)
}

/// The cluster's RootSyncs and RepoSyncs.
async fn syncs(cluster: &Cluster) -> Result<Vec<ObjectId>, Error> {
    let mut found = Vec::new();
    for kind in SyncKind::ALL {
        match cluster.kind(sync::API_VERSION, kind.as_str()).await {
            Ok(kind) => found.extend(cluster.list(&kind, &Selector::default()).await?.iter().map(Object::id)),
            Err(error) if error.is_unknown_kind() => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(found)
}

fn first_failure(outcomes: Vec<Outcome<(), kubesync_objects::Error>>) -> Result<(), Error> {
    outcomes.into_iter().try_for_each(|outcome| match outcome {
        Outcome::Failed(error) => Err(error.into()),
        Outcome::Done(()) | Outcome::Skipped(_) => Ok(()),
    })
}
