//! Terraform's plugin protocol (6.8), for providers written in typed Rust. It knows nothing of Kubernetes.
//!
//! A resource is a struct that derives [`Block`] and implements [`Resource`]. A [`Provider`] lists its resources in
//! a [`Catalog`], and `main` calls [`serve`].
//!
//! Terraform's rules of consistency are kept here, not in each resource: a plan can change only computed attributes,
//! an apply can only fill in what the plan left unknown, and write-only values never leave the process.

// The derive macro names this crate, and the tests use the macro.
extern crate self as kubesync_plugin;

mod codec;
mod diagnostic;
mod lifecycle;
mod resource;
mod schema;
mod serve;
mod tls;
mod value;
mod wire;

pub use codec::{Attr, Block, Codec, Nested, Parsed, Typed, take_field};
pub use diagnostic::{Diagnostic, Severity};
pub use kubesync_plugin_derive::Block;
pub use resource::{Call, Catalog, DataSource, Provider, Resource, Result};
pub use schema::{Attribute, NestedBlock, Nesting, Schema};
pub use serve::{ServeError, serve, serve_for_debugging};
pub use value::{Dynamic, Fields, Number, Step, Type, Value};
