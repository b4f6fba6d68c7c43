//! Labels and annotations that Kubernetes' tools share.

use base64::{Engine as _, engine::general_purpose::URL_SAFE_NO_PAD};
use sha2::{Digest as _, Sha256};

/// Label of an ApplySet's parent.
pub const APPLYSET_ID: &str = "applyset.kubernetes.io/id";
/// Label of an ApplySet's members.
pub const APPLYSET_PART_OF: &str = "applyset.kubernetes.io/part-of";
/// Annotation of an ApplySet's parent: the tool that manages it.
pub const APPLYSET_TOOLING: &str = "applyset.kubernetes.io/tooling";
/// Annotation that lists the objects to apply before this one.
pub const DEPENDS_ON: &str = "config.kubernetes.io/depends-on";

/// The ID of the ApplySet whose parent is this object.
pub fn applyset_id(name: &str, namespace: &str, kind: &str, group: &str) -> String {
    let hash = Sha256::digest(format!("{name}.{namespace}.{kind}.{group}"));
    format!("applyset-{}-v1", URL_SAFE_NO_PAD.encode(hash))
}
