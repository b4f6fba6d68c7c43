//! Acceptance tests. They are one program, so that they can share clusters.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a helper that fails should fail its test")]

mod connections;
mod docs;
mod harness;
mod infra;
mod model;
mod nomos;
mod provider;
mod releases;
mod sources;
mod tutorials;
mod upstream;
