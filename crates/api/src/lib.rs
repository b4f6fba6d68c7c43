//! The types of Config Sync and Managed Prometheus, their validation, and the sync verdict.
//!
//! Nothing here does I/O. Start at [`sync`] for RootSyncs and RepoSyncs; [`sync::Verdict`] is the one answer to
//! "is it synced?". The CRDs in [`crd`] and the provider's blocks are both generated from these types, through
//! [`schema`].

pub mod crd;
pub mod keys;
pub mod operator_config;
pub mod resource_group;
pub mod source;
pub mod sync;

pub use kubesync_meta::{duration, quantity, schema};

/// A broken rule, and the field that breaks it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field} {message}")]
pub struct Violation {
    /// The field in the server's spelling, with list positions as steps: `spec.override.roleRefs.0.namespace`.
    pub field: String,
    /// What is wrong, worded to follow the field's name.
    pub message: String,
}

impl Violation {
    fn new(field: impl Into<String>, message: impl Into<String>) -> Self {
        Self { field: field.into(), message: message.into() }
    }
}
