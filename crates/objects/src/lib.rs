//! Read, compare, apply, prune, patch and wait for Kubernetes objects.
//!
//! A [`Connection`] opens a [`Cluster`], which reads and writes [`Object`]s of any kind; [`yaml`] reads them from
//! text. On top of that:
//!
//! - [`apply`] writes and prunes many objects in dependency [`order`];
//! - [`owned`] and [`bundle`] manage objects that are wholly ours, and [`deletion`] decides which of them may go;
//! - [`patch`] changes someone else's object in a way that can be taken back;
//! - [`diff`] describes a change for a reviewer, and [`random`] keeps what a chart makes up from changing;
//! - [`drift`] and [`matcher`] compare objects by meaning, and [`readiness`] judges their status.

pub mod apply;
pub mod bundle;
mod cluster;
mod connection;
pub mod contents;
mod deadline;
pub mod diff;
pub mod discretion;
pub mod drift;
mod folding;
pub mod matcher;
mod nonce;
mod object;
mod openapi;
pub mod order;
pub mod overlay;
pub mod owned;
pub mod owners;
pub mod patch;
mod path;
pub mod random;
pub mod readiness;
pub mod scope;
pub mod secret;
mod spelling;
pub mod yaml;

pub use cluster::{
    Apply, Cause, Change, Cluster, Error, Kind, Precondition, Selector, Warning, concurrently, is_built_in,
};
pub use connection::{ConnectError, Connection, Exec, crypto, install_crypto, is_loopback, random_bytes};
pub use deadline::{Deadline, Expired};
pub use nonce::Nonce;
pub use object::{InvalidObject, Object, ObjectId, ObjectRef};
pub use openapi::KindSchema;
pub use owned::deletion;
pub use path::{InvalidPath, Path, Step};
pub use readiness::Unmet;
pub use spelling::did_you_mean;
