//! The labels, annotations, finalizers and fixed names that Config Sync uses.

use base64::{Engine as _, engine::general_purpose::URL_SAFE_NO_PAD};
use sha2::{Digest as _, Sha256};

/// Where RootSyncs, reconcilers and copied Secrets live.
pub const SYSTEM_NAMESPACE: &str = "config-management-system";
/// Where Config Sync's collector of metrics runs.
pub const MONITORING_NAMESPACE: &str = "config-management-monitoring";
/// The field manager of synced objects.
pub const FIELD_MANAGER: &str = "configsync.gke.io";
/// Marks the Config Sync CRDs that kubesync installed. The built-in engine serves no others.
pub const BUILTIN_ENGINE_LABEL: &str = "kubesync.io/builtin-engine";

/// Label of an ApplySet's parent.
pub const APPLYSET_ID: &str = "applyset.kubernetes.io/id";
/// Label of an ApplySet's members.
pub const APPLYSET_PART_OF: &str = "applyset.kubernetes.io/part-of";
/// Annotation of an ApplySet's parent: the tool that manages it.
pub const APPLYSET_TOOLING: &str = "applyset.kubernetes.io/tooling";
/// Annotation that lists the objects to apply before this one.
pub const DEPENDS_ON: &str = "config.kubernetes.io/depends-on";
/// Annotation that is `enabled` on a synced object, and `disabled` in a source that lets go of one.
pub const MANAGED: &str = "configmanagement.gke.io/managed";
/// Annotation of a synced object: the reconciler that manages it.
pub const MANAGER: &str = "configsync.gke.io/manager";
/// Annotation of an object in a source that is for local tools, and is not synced.
pub const LOCAL_CONFIG: &str = "config.kubernetes.io/local-config";
/// Label of a reconciler's pod: the name of its Deployment.
pub const DEPLOYMENT_NAME: &str = "configsync.gke.io/deployment-name";
/// Annotation of a sync that holds its [`DeletionPolicy`](crate::sync::DeletionPolicy).
pub const DELETION_POLICY: &str = "configsync.gke.io/deletion-propagation-policy";

/// The ID of the ApplySet whose parent is this object.
pub fn applyset_id(name: &str, namespace: &str, kind: &str, group: &str) -> String {
    let hash = Sha256::digest(format!("{name}.{namespace}.{kind}.{group}"));
    format!("applyset-{}-v1", URL_SAFE_NO_PAD.encode(hash))
}
