//! What the acceptance tests share.
//!
//! The tests drive the built programs, so run `cargo build` first; `scripts/test` does.

#![allow(
    clippy::unwrap_used,
    clippy::panic,
    clippy::missing_panics_doc,
    reason = "a helper that fails should fail its test"
)]

pub mod crds;
mod relay;
mod sandbox;
mod space;
mod terraform;
mod webhook;

use std::path::PathBuf;

pub use relay::{Fault, Relay};
pub use sandbox::Sandbox;
pub use space::{Snapshot, Space, World, block_on};
pub use terraform::{Terraform, assert_says};
pub use webhook::Webhook;

/// The built `kubesync` program.
pub fn kubesync_program() -> PathBuf {
    built("kubesync")
}

/// The built `terraform-provider-kubesync` program.
pub fn provider_program() -> PathBuf {
    built("terraform-provider-kubesync")
}

/// A path inside this repository.
pub fn in_repository(path: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join(path)
}

/// Test programs are in `deps/`, one level below the workspace's programs. A variable may name another build's.
fn built(name: &str) -> PathBuf {
    let beside_us = || std::env::current_exe().unwrap().ancestors().nth(2).unwrap().to_owned();
    let program = std::env::var_os("KUBESYNC_TEST_PROGRAMS").map_or_else(beside_us, PathBuf::from).join(name);
    assert!(program.exists(), "{} is not built; run `cargo build` or scripts/test", program.display());
    program
}
