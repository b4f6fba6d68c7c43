//! Terraform's plugin protocol (6.10), for providers written in typed Rust. It knows nothing of Kubernetes.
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
mod provider;
mod resource;
mod schema;
mod serve;
mod serve_error;
mod tls;
mod value;
mod wire;

pub use codec::{Attr, Block, Blocks, Codec, Nested, Parsed, Typed, take_field};
pub use diagnostic::{Diagnostic, Result, Severity};
pub use kubesync_plugin_derive::Block;
pub use provider::{Catalog, Provider};
pub use resource::{Call, DataSource, Discoverable, Function, Resource};
pub use schema::{Attribute, NestedBlock, Nesting, Schema};
pub use serve::{serve, serve_for_debugging};
pub use serve_error::ServeError;
pub use value::{Dynamic, Fields, Number, Step, Type, Value};
