//! What must exist before an object is written, because a controller would otherwise delete it at once.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use serde::Deserialize as _;

use super::Error;
use crate::{Cluster, Object, ObjectRef};

/// The ServiceAccount that a token Secret cannot outlive.
pub(crate) fn token_account(object: &Object) -> Option<ObjectRef> {
    let is_token = object.is_secret() && object.json()["type"] == "kubernetes.io/service-account-token";
    let name = object.annotation("kubernetes.io/service-account.name").filter(|_| is_token)?;
    Some(ObjectRef::new("v1", "ServiceAccount", object.namespace(), name))
}

/// Waits for a token's ServiceAccount, and looks for an owner. The right to read them is not required.
pub(super) async fn ensure(cluster: &Cluster, object: &Object) -> Result<(), Error> {
    if let Some(account) = token_account(object) {
        let exists = |live: Option<&Object>| match live {
            Some(live) if !live.is_terminating() => Ok(()),
            _ => Err(format!("it does not exist, and without it Kubernetes would delete {object}")),
        };
        match cluster.wait(&account, exists).await {
            Err(error) if error.code() == Some(403) => {}
            waited => waited?,
        }
    }
    // The server reports references that are malformed.
    let owners = Vec::<OwnerReference>::deserialize(&object.json()["metadata"]["ownerReferences"]).unwrap_or_default();
    for owner in &owners {
        match cluster.find(&ObjectRef::new(&owner.api_version, &owner.kind, object.namespace(), &owner.name)).await {
            Ok(live) if live.as_ref().is_none_or(|live| live.uid() != owner.uid) => {}
            Err(error) if error.code() != Some(403) => return Err(error.into()),
            _ => return Ok(()),
        }
    }
    if owners.is_empty() { Ok(()) } else { Err(Error::Ownerless(object.id().into())) }
}
