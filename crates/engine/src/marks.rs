//! The labels and annotations that say which sync manages an object, and how.

use std::collections::BTreeMap;

use kubesync_api::{
    keys::{self, MANAGED, MANAGER},
    sync::{SyncId, SyncKind},
};
use kubesync_objects::Object;
use serde_json::{Map, Value, json};

use crate::source::origin::Origin;

pub const SOURCE_PATH: &str = "configmanagement.gke.io/source-path";
pub const MANAGED_BY: (&str, &str) = ("app.kubernetes.io/managed-by", "configmanagement.gke.io");
pub const DETACH: (&str, &str) = ("client.lifecycle.config.k8s.io/deletion", "detach");
const KEEP: (&str, &str) = ("cli-utils.sigs.k8s.io/on-remove", "keep");
const IGNORE_MUTATION: (&str, &str) = ("client.lifecycle.config.k8s.io/mutation", "ignore");
pub const OWNING_INVENTORY: &str = "config.k8s.io/owning-inventory";
pub const INVENTORY_ID: &str = "cli-utils.sigs.k8s.io/inventory-id";
pub const STATUS_MODE: &str = "configsync.gke.io/status";
pub const TOKEN: &str = "configmanagement.gke.io/token";
const GIT_CONTEXT: &str = "configsync.gke.io/git-context";
const RESOURCE_ID: &str = "configsync.gke.io/resource-id";
const DECLARED_VERSION: &str = "configsync.gke.io/declared-version";

const NEVER_DELETED: [&str; 5] = ["default", "kube-system", "kube-public", "kube-node-lease", "gatekeeper-system"];

/// Marks a declared object as managed by the sync, at that commit.
pub fn stamp(object: &mut Object, sync: &SyncId, origin: &Origin, commit: &str) {
    if object.annotation(SOURCE_PATH).is_some() {
        let version = object.api_version().rsplit('/').next().unwrap_or_default().to_owned();
        object.set_label(DECLARED_VERSION, version);
    }
    if is_special_namespace(object) {
        object.set_annotation(DETACH.0, DETACH.1);
    }
    let id = resource_id(object);
    object.set_label(MANAGED_BY.0, MANAGED_BY.1);
    object.set_label(keys::APPLYSET_PART_OF, sync.applyset());
    object.set_annotation(MANAGED, "enabled");
    object.set_annotation(OWNING_INVENTORY, sync.inventory());
    object.set_annotation(TOKEN, commit);
    object.set_annotation(GIT_CONTEXT, origin.context());
    object.set_annotation(MANAGER, sync.manager());
    object.set_annotation(RESOURCE_ID, id);
}

/// The merge patch that takes the marks off a live object, whichever sync put them there. None if it has none.
pub fn removal(live: &Object, sync: &SyncId) -> Option<Value> {
    let labels = labels(live).filter(|(key, value)| *key != keys::APPLYSET_PART_OF || *value == sync.applyset());
    let annotations = annotations(live).filter(|(key, _)| *key != IGNORE_MUTATION.0);
    let labels: Map<_, _> = labels.map(|(key, _)| (key.to_owned(), Value::Null)).collect();
    let annotations: Map<_, _> = annotations.map(|(key, _)| (key.to_owned(), Value::Null)).collect();
    (!labels.is_empty() || !annotations.is_empty())
        .then(|| json!({ "metadata": { "labels": labels, "annotations": annotations } }))
}

/// The merge patch that puts a stamped object's marks, and nothing else of it, on a live one.
pub fn only(stamped: &Object) -> Value {
    let (labels, annotations): (BTreeMap<_, _>, BTreeMap<_, _>) =
        (labels(stamped).collect(), annotations(stamped).collect());
    json!({ "metadata": { "labels": labels, "annotations": annotations } })
}

/// Whether the live object has all the marks of the stamped one.
pub fn are_intact(stamped: &Object, live: &Object) -> bool {
    labels(stamped).all(|(key, value)| live.label(key) == Some(value))
        && annotations(stamped).all(|mark| has(live, mark))
}

/// The merge patch that makes an object heed mutation again.
pub fn heed_mutation() -> Value {
    json!({ "metadata": { "annotations": { IGNORE_MUTATION.0: null } } })
}

fn labels(object: &Object) -> impl Iterator<Item = (&str, &str)> {
    let all = object.json()["metadata"]["labels"].as_object().into_iter().flatten();
    all.filter_map(|(key, value)| Some((key.as_str(), value.as_str()?)))
        .filter(|mark| has_own_prefix(mark.0) || *mark == MANAGED_BY || mark.0 == keys::APPLYSET_PART_OF)
}

fn annotations(object: &Object) -> impl Iterator<Item = (&str, &str)> {
    object.annotations().filter(|mark| {
        has_own_prefix(mark.0)
            || [OWNING_INVENTORY, IGNORE_MUTATION.0].contains(&mark.0)
            || *mark == ("hnc.x-k8s.io/managed-by", MANAGED_BY.1)
    })
}

fn has_own_prefix(key: &str) -> bool {
    key.starts_with("configmanagement.gke.io/") || key.starts_with("configsync.gke.io/")
}

fn resource_id(object: &Object) -> String {
    let namespace = object.namespace().map(|namespace| format!("{namespace}_")).unwrap_or_default();
    format!("{}_{}_{namespace}{}", object.group(), object.kind().to_lowercase(), object.name())
}

/// The labels of what the engine makes on a sync's behalf.
pub fn of_sync(sync: &SyncId) -> [(&'static str, &str); 3] {
    [
        ("configsync.gke.io/sync-kind", sync.kind.as_str()),
        ("configsync.gke.io/sync-name", &sync.name),
        ("configsync.gke.io/sync-namespace", &sync.namespace),
    ]
}

/// Whether the live object's marks say that the sync manages it. Marks that were copied from another object do not.
pub fn is_managed_by(live: &Object, sync: &SyncId) -> bool {
    [(MANAGED, "enabled"), (MANAGER, &sync.manager()), (RESOURCE_ID, &resource_id(live))]
        .into_iter()
        .all(|mark| has(live, mark))
}

/// The other inventory that keeps a RepoSync from writing or pruning the live object. None keeps a RootSync from it.
pub fn barring_inventory<'a>(live: &'a Object, sync: &SyncId) -> Option<&'a str> {
    live.annotation(OWNING_INVENTORY).filter(|owner| sync.kind == SyncKind::RepoSync && *owner != sync.inventory())
}

/// The reconciler of another sync that manages the live object.
pub fn rival<'a>(live: &'a Object, sync: &SyncId) -> Option<&'a str> {
    live.annotation(MANAGER).filter(|manager| *manager != sync.manager() && live.annotation(MANAGED) == Some("enabled"))
}

/// Whether a reconciler, as [`rival`] names it, is a RootSync's.
pub fn is_root(manager: &str) -> bool {
    manager.starts_with(":root")
}

/// Whether the live object is released when it would be deleted.
pub fn is_detached(live: &Object) -> bool {
    has(live, DETACH) || has(live, KEEP) || is_special_namespace(live)
}

/// Whether the object is created, and then left to others.
pub fn ignores_mutation(object: &Object) -> bool {
    has(object, IGNORE_MUTATION)
}

fn has(object: &Object, (key, value): (&str, &str)) -> bool {
    object.annotation(key) == Some(value)
}

fn is_special_namespace(object: &Object) -> bool {
    object.is("", "Namespace") && NEVER_DELETED.contains(&object.name())
}
