//! Runs sync scenarios against real Kubernetes clusters.
//!
//! [`cli`] has one module per command. [`play`] plays a [`scenario`] on a [`testbed`], and gives an [`outcome`].

pub mod cli;
pub mod exit;
mod host;
pub mod outcome;
pub mod play;
pub mod proxy;
pub mod report;
pub mod run;
pub mod scenario;
mod signals;
mod table;
mod terminal;
pub mod testbed;
pub mod timeline;
