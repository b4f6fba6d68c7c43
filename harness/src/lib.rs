//! Runs sync scenarios against real Kubernetes clusters.
//!
//! [`cli`] has one module per command. Playing a scenario gives an [`outcome`].

pub mod cli;
pub mod outcome;
pub mod report;
pub mod run;
mod signals;
mod table;
pub mod testbed;
