//! The labels and annotations that say which sync manages an object, and how.

use kubesync_api::{
    keys::{self, MANAGED, MANAGER},
    sync::SyncId,
};
use kubesync_objects::Object;
use serde_json::{Map, Value, json};

use crate::source::origin::Origin;

pub const SOURCE_PATH: &str = "configmanagement.gke.io/source-path";
pub const MANAGED_BY: (&str, &str) = ("app.kubernetes.io/managed-by", "configmanagement.gke.io");
pub const DETACH: (&str, &str) = ("client.lifecycle.config.k8s.io/deletion", "detach");
const KEEP: (&str, &str) = ("cli-utils.sigs.k8s.io/on-remove", "keep");
const IGNORE_MUTATION: (&str, &str) = ("client.lifecycle.config.k8s.io/mutation", "ignore");
const OWNING_INVENTORY: &str = "config.k8s.io/owning-inventory";
const TOKEN: &str = "configmanagement.gke.io/token";
const GIT_CONTEXT: &str = "configsync.gke.io/git-context";
const RESOURCE_ID: &str = "configsync.gke.io/resource-id";
const DECLARED_VERSION: &str = "configsync.gke.io/declared-version";

const LABELS: [&str; 3] = [MANAGED_BY.0, keys::APPLYSET_PART_OF, DECLARED_VERSION];
const ANNOTATIONS: [&str; 7] = [MANAGED, SOURCE_PATH, OWNING_INVENTORY, TOKEN, GIT_CONTEXT, MANAGER, RESOURCE_ID];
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
    let namespace = object.namespace().map(|namespace| format!("{namespace}_")).unwrap_or_default();
    let id = format!("{}_{}_{namespace}{}", object.group(), object.kind().to_lowercase(), object.name());
    object.set_label(MANAGED_BY.0, MANAGED_BY.1);
    object.set_label(keys::APPLYSET_PART_OF, sync.applyset());
    object.set_annotation(MANAGED, "enabled");
    object.set_annotation(OWNING_INVENTORY, sync.inventory());
    object.set_annotation(TOKEN, commit);
    object.set_annotation(GIT_CONTEXT, origin.context());
    object.set_annotation(MANAGER, sync.manager());
    object.set_annotation(RESOURCE_ID, id);
}

/// The merge patch that takes the marks off.
pub fn removal() -> Value {
    let nulls = |keys: &[&str]| keys.iter().map(|key| ((*key).to_owned(), Value::Null)).collect::<Map<_, _>>();
    json!({ "metadata": { "labels": nulls(&LABELS), "annotations": nulls(&ANNOTATIONS) } })
}

/// The merge patch that puts a stamped object's marks, and nothing else of it, on a live one.
pub fn only(stamped: &Object) -> Value {
    let labels: Map<_, _> = LABELS.iter().map(|key| ((*key).to_owned(), json!(stamped.label(key)))).collect();
    let annotations = ANNOTATIONS.iter().chain([&IGNORE_MUTATION.0]);
    let annotations: Map<_, _> = annotations.map(|key| ((*key).to_owned(), json!(stamped.annotation(key)))).collect();
    json!({ "metadata": { "labels": labels, "annotations": annotations } })
}

/// The labels of what the engine makes on a sync's behalf.
pub fn of_sync(sync: &SyncId) -> [(&'static str, &str); 3] {
    [
        ("configsync.gke.io/sync-kind", sync.kind.as_str()),
        ("configsync.gke.io/sync-name", &sync.name),
        ("configsync.gke.io/sync-namespace", &sync.namespace),
    ]
}

/// Whether the live object is in the sync's inventory, by its own account.
pub fn is_managed_by(live: &Object, sync: &SyncId) -> bool {
    live.annotation(OWNING_INVENTORY) == Some(&sync.inventory())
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

/// Whether the declared object is created, and then left to others.
pub fn ignores_mutation(declared: &Object) -> bool {
    has(declared, IGNORE_MUTATION)
}

fn has(object: &Object, (key, value): (&str, &str)) -> bool {
    object.annotation(key) == Some(value)
}

fn is_special_namespace(object: &Object) -> bool {
    object.is("", "Namespace") && NEVER_DELETED.contains(&object.name())
}
