//! The amount `declared`.

use std::{
    collections::{BTreeSet, HashSet},
    path::Path,
};

use kubesync_api::{
    keys::{LOCAL_CONFIG, MANAGED, MANAGER, SYSTEM_NAMESPACE},
    source::is_kustomization,
    sync::{NamespaceStrategy, SyncKind, SyncObject},
};
use kubesync_objects::{Object, ObjectRef};

use super::syncs::head;
use crate::{
    error::{Result, StepError},
    scene::Scene,
};

/// Counts what the sync's head commit declares, from the files and without the engine's help.
pub async fn count(scene: &Scene, sync: &SyncObject) -> Result<u32> {
    let unknowable =
        |why| StepError::failed(format_args!("`declared` cannot be worked out, as {why}; write the number"));
    let source = sync.spec.git.as_ref().zip(head(scene, sync).and_then(|head| scene.repos.tree(head)));
    let (git, tree) = source.ok_or_else(|| unknowable("the sync follows none of the scenario's commits"))?;
    let dir = git.status().dir;
    let files = tree.iter().filter_map(|(path, objects)| {
        let path = Path::new(path.as_str());
        Some((if dir == "." { path } else { path.strip_prefix(&dir).ok()? }, *objects))
    });
    if files.clone().any(|(path, _)| is_kustomization(path)) {
        return Err(unknowable("Kustomize renders the source"));
    }
    let objects: Vec<_> = files.flat_map(|(_, objects)| objects).filter(|object| is_synced(object)).collect();
    let defined: HashSet<_> = objects.iter().filter_map(|object| object.defined_kind()).collect();
    let (mut count, mut namespaces) = (0, BTreeSet::new());
    for object in &objects {
        if !defined.contains(&(object.group(), object.kind())) {
            match scene.cluster.kind(object.api_version(), object.kind()).await {
                Err(error) if error.is_unknown_kind() => continue,
                kind => drop(kind?),
            }
        }
        count += 1;
        namespaces.extend(object.namespace());
    }

    let strategy = sync.spec.overrides.as_ref().and_then(|overrides| overrides.namespace_strategy);
    let is_declared = |name: &str| objects.iter().any(|object| object.is("", "Namespace") && object.name() == name);
    namespaces.retain(|name| *name != SYSTEM_NAMESPACE && !is_declared(name));
    if sync.kind == SyncKind::RootSync && strategy != Some(NamespaceStrategy::Explicit) {
        for name in namespaces {
            let live = scene.cluster.get(&ObjectRef::new("v1", "Namespace", None, name)).await?;
            count += u32::from(live.is_none_or(|live| live.annotation(MANAGER) == Some(&sync.id().manager())));
        }
    }
    Ok(count)
}

fn is_synced(object: &Object) -> bool {
    object.annotation(LOCAL_CONFIG).is_none_or(|local| local == "false")
        && object.annotation(MANAGED) != Some("disabled")
}
