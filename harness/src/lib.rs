//! The `kubesync` program: its command line, its runs and their reports.
//!
//! [`cli`] has one module per command. [`run`] has `kubesync_runner` play scenarios, and [`report`] tells what came of it.

pub mod cli;
pub mod exit;
mod host;
pub mod report;
pub mod run;
mod signals;
mod table;
mod terminal;
