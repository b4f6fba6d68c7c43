//! What the manager makes for a sync: a ServiceAccount, its bindings, and copies of what a RepoSync's source names.

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use kubesync_api::{
    keys::SYSTEM_NAMESPACE,
    sync::{RoleKind, RoleRef, SyncId, SyncKind, SyncObject},
};
use kubesync_objects::{Apply, Cluster, ConnectError, Object, ObjectRef, Selector, apply::delete};
use serde_json::json;

use super::FIELD_MANAGER;
use crate::{Shared, marks};

const RBAC: &str = "rbac.authorization.k8s.io/v1";
const ACCOUNT_KINDS: [(&str, &str); 3] =
    [(RBAC, "RoleBinding"), (RBAC, "ClusterRoleBinding"), ("v1", "ServiceAccount")];
const COPIED_KINDS: [(&str, &str); 2] = [("v1", "Secret"), ("v1", "ConfigMap")];
const MANAGED_BY: (&str, &str) = ("configsync.gke.io/managed-by", "reconciler-manager");
/// A token is never renewed, so it must outlast any engine.
const TOKEN_SECONDS: u64 = 365 * 24 * 60 * 60;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Cluster(#[from] kubesync_objects::Error),
    #[error("cannot connect as the reconciler's ServiceAccount: {0}")]
    Connect(#[from] ConnectError),
    #[error("the server issued no token for the ServiceAccount {0}")]
    NoToken(String),
}

/// Makes the sync's ServiceAccount and bindings, and connects as it. A RepoSync gets only what its users bind.
pub async fn open_account(shared: &Shared, sync: &SyncObject) -> Result<Cluster, Error> {
    let (id, name) = (sync.id(), sync.id().reconciler());
    let account = ObjectRef::new("v1", "ServiceAccount", Some(SYSTEM_NAMESPACE), &name);
    let mut objects = vec![owned(&id, &account)];
    if sync.kind == SyncKind::RootSync {
        let admin = [RoleRef { kind: RoleKind::ClusterRole, name: "cluster-admin".to_owned(), namespace: None }];
        let chosen = sync.spec.overrides.as_ref().map(|overrides| &*overrides.role_refs).filter(|it| !it.is_empty());
        objects.extend(chosen.unwrap_or(&admin).iter().map(|role| binding(&id, role)));
    }
    converge(&shared.cluster, &id, &ACCOUNT_KINDS, &objects).await?;

    let answer = shared.cluster.request_token(&account, &json!({ "expirationSeconds": TOKEN_SECONDS })).await?;
    let token = answer["status"]["token"].as_str().ok_or(Error::NoToken(name))?.to_owned();
    Ok(shared.options.connection.open_as(&token).await?)
}

/// Keeps a copy of each of these Secrets and ConfigMaps of a RepoSync in the system namespace, and of no others.
pub async fn copy_inputs(cluster: &Cluster, sync: &SyncId, originals: &[Object]) -> Result<(), Error> {
    let copies: Vec<_> = originals.iter().map(|original| copy(sync, original)).collect();
    // An immutable copy cannot follow an original that was made anew.
    for copy in copies.iter().filter(|copy| copy.kind() == "ConfigMap") {
        if let Some(stale) = cluster.get(&copy.reference()).await?.filter(|it| it.json()["data"] != copy.json()["data"])
        {
            delete(cluster, &stale).await?;
        }
    }
    converge(cluster, sync, &COPIED_KINDS, &copies).await
}

fn copy(sync: &SyncId, original: &Object) -> Object {
    let (name, fields) = if original.is_secret() {
        (format!("{}-{}", sync.reconciler(), original.name()), ["data", "type"])
    } else {
        let identity = format!("{}:{}:{}", sync.name, sync.namespace, original.name());
        let digest = digest(&SHA1_FOR_LEGACY_USE_ONLY, identity.as_bytes());
        (format!("ns-reconciler-{}", hex::encode(digest)), ["data", "immutable"])
    };
    let mut copy = owned(sync, &ObjectRef::new("v1", original.kind(), Some(SYSTEM_NAMESPACE), &name));
    for field in fields {
        copy.json_mut()[field] = original.json()[field].clone();
    }
    if !original.is_secret() {
        copy.set_annotation("configsync.gke.io/repo-sync-name", &sync.name);
        copy.set_annotation("configsync.gke.io/repo-sync-namespace", &sync.namespace);
        copy.set_annotation("configsync.gke.io/original-configmap-name", original.name());
    }
    copy
}

/// Deletes all that was made for the sync.
pub async fn remove_all(cluster: &Cluster, sync: &SyncId) -> Result<(), Error> {
    converge(cluster, sync, &[&COPIED_KINDS[..], &ACCOUNT_KINDS].concat(), &[]).await
}

/// Applies `wanted`, and deletes the sync's other objects of those kinds.
async fn converge(cluster: &Cluster, sync: &SyncId, kinds: &[(&str, &str)], wanted: &[Object]) -> Result<(), Error> {
    let how = Apply::by(FIELD_MANAGER).forced();
    for object in wanted {
        let stored = cluster.apply(object, how).await?;
        // An apply leaves the keys that someone added to a copy.
        if stored.json()["data"] != object.json()["data"] {
            let mut exact = stored.clone();
            exact.json_mut()["data"] = object.json()["data"].clone();
            cluster.swap(&stored, &exact, how).await?;
        }
    }
    let labels = labels(sync).map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(",");
    let selector = Selector { labels: Some(labels), ..Selector::default() };
    for (api_version, kind) in kinds {
        for live in cluster.list_metadata(&cluster.kind(api_version, kind).await?, &selector).await? {
            if !wanted.iter().any(|object| object.id() == live.id()) {
                delete(cluster, &live).await?;
            }
        }
    }
    Ok(())
}

fn labels(sync: &SyncId) -> impl Iterator<Item = (&str, &str)> {
    marks::of_sync(sync).into_iter().chain([MANAGED_BY])
}

fn owned(sync: &SyncId, target: &ObjectRef) -> Object {
    let mut object = Object::new(target);
    labels(sync).for_each(|(key, value)| object.set_label(key, value));
    object
}

fn binding(sync: &SyncId, role: &RoleRef) -> Object {
    let role_kind = if role.kind == RoleKind::Role { "Role" } else { "ClusterRole" };
    let namespace = role.namespace.as_deref().filter(|namespace| !namespace.is_empty());
    let kind = if namespace.is_some() { "RoleBinding" } else { "ClusterRoleBinding" };
    // A binding's role cannot change, so the role is part of its name.
    let name = format!("configsync.gke.io:{}:{}:{}", sync.reconciler(), role_kind.to_lowercase(), role.name);
    let mut binding = owned(sync, &ObjectRef::new(RBAC, kind, namespace, &name));
    let json = binding.json_mut();
    json["roleRef"] = json!({ "apiGroup": "rbac.authorization.k8s.io", "kind": role_kind, "name": role.name });
    json["subjects"] = json!([{ "kind": "ServiceAccount", "namespace": SYSTEM_NAMESPACE, "name": sync.reconciler() }]);
    binding
}
