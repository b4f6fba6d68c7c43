//! Plays scenarios against a cluster and what runs on it.
//!
//! A [`Plan`] sets up a [`Testbed`], and [`play`] plays a [`Scenario`] on it and gives an [`outcome`].
//!
//! Each action is one module in `steps`. It gets a `Context`, and sees what is under test through two traits: `System`
//! says what it is, such as a sync engine or a user's controller, and `Host` says where it runs.

mod clean_up;
mod context;
mod created;
mod error;
mod explore;
mod gates;
mod history;
mod host;
mod observe;
pub mod outcome;
mod plan;
mod play;
mod player;
mod published;
mod repos;
pub mod samples;
mod scene;
mod secrets;
mod shell;
mod site;
mod snapshot;
mod steps;
mod subjects;
mod system;
mod testbed;
mod timeline;
pub mod verify;
mod wait;

pub use self::{
    explore::{Exploration, explore},
    plan::{ClusterPlan, EnginePlan, Plan},
    play::play,
    snapshot::Changes,
    steps::{Action, Scenario, Suite},
    testbed::{Error as TestbedError, Testbed},
};
