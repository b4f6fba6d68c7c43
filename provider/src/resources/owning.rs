//! What the resources that own one object share: `kubesync_manifest` and the syncs.

use kubesync_objects::{
    Cluster, Nonce, Object, ObjectRef,
    owned::{Declared, Error, Memory, NONCE},
};
use kubesync_plugin::{Diagnostic, Result};

use crate::{common::Common, explain::Explain};

/// A failed create returns no state, so its error must name what it leaves.
const NO_STATE: &str = "The next apply takes it up; destroy will not see it.";

/// Whether the object on that cluster is this resource's, so that another `cluster` is only another name for it.
pub async fn is_marked(cluster: Option<&Cluster>, target: &ObjectRef, common: &Common) -> Result<bool> {
    let Some(cluster) = cluster else { return Ok(false) };
    let live = cluster.find(target).await.map_err(Explain::explain)?;
    Ok(live.is_some_and(|live| live.annotation(NONCE).is_some_and(|nonce| Some(nonce) == common.nonce.text())))
}

pub async fn create(cluster: &Cluster, declared: &Declared, nonce: &Nonce, memory: &mut Memory) -> Result<Object> {
    declared.on(cluster, None, memory).create(nonce).await.map_err(|error| match error {
        // Only a request that got no answer may have gone through.
        Error::Cluster(error)
            if error.action.starts_with("apply") && error.status().is_none() && !error.is_unknown_kind() =>
        {
            error.explain().and(format!("{} may have been made. {NO_STATE}", declared.object))
        }
        error => error.explain(),
    })
}

/// Completes the error of a wait that followed a create.
pub fn left_behind(error: Diagnostic, object: &Object) -> Diagnostic {
    error.and(format!("{object} stays in the cluster. {NO_STATE}"))
}
