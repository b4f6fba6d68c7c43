//! Reasons to leave an object of ours in place.

use std::fmt;

use crate::{Object, ObjectId};

/// The annotation with which Helm is told to leave an object in place.
pub const HELM_KEEP: (&str, &str) = ("helm.sh/resource-policy", "keep");
/// That, and Config Sync's.
pub(super) const KEEP: [(&str, &str); 2] = [HELM_KEEP, ("client.lifecycle.config.k8s.io/deletion", "detach")];

/// Why an object stays.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    /// The resource has `keep_on_destroy`.
    Setting,
    /// It has this annotation.
    Annotation(&'static str),
    /// It holds data, and was there before the resource.
    Inherited,
    /// It is a Namespace or a CRD, and this object, which stays, would go with it.
    Contains(Box<ObjectId>),
}

impl Reason {
    /// What the object's annotations ask for.
    pub fn of(object: &Object) -> Option<Self> {
        let asks = |(key, value): &(&str, &str)| {
            object.annotation(key).is_some_and(|found| found.trim().eq_ignore_ascii_case(value))
        };
        KEEP.into_iter().find(asks).map(|(key, _)| Self::Annotation(key))
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Setting => write!(f, "`keep_on_destroy` is set"),
            Self::Annotation(key) => write!(f, "it has the annotation {key}"),
            Self::Inherited => write!(f, "it was there before this resource, which does not set `adopt`"),
            Self::Contains(kept) => write!(f, "{kept} stays, and would go with it"),
        }
    }
}
