//! What the passes need to know about a cluster's kinds.

use std::collections::BTreeSet;

use kubesync_objects::{Cluster, Error};

use crate::passes::{Manifest, Scope, Scopes};

/// Asks the cluster afresh about the objects' kinds. A kind counts as served if any version of it is.
pub async fn served_scopes(cluster: &Cluster, manifests: &[Manifest]) -> Result<Scopes, Error> {
    let objects = manifests.iter().map(|manifest| &manifest.object);
    let kinds: BTreeSet<_> = objects.map(|object| (object.api_version(), object.group(), object.kind())).collect();
    for (api_version, ..) in &kinds {
        cluster.forget_kinds(api_version).await;
    }
    let mut scopes = Scopes::new();
    for (api_version, group, name) in kinds {
        let found = match cluster.kind(api_version, name).await {
            Err(error) if error.is_unknown_kind() => cluster.kind_in_group(group, name).await,
            found => found,
        };
        match found {
            Ok(kind) => drop(scopes.insert((group.to_owned(), name.to_owned()), Scope::of(kind.namespaced))),
            Err(error) if error.is_unknown_kind() => {}
            Err(error) => return Err(error),
        }
    }
    Ok(scopes)
}
