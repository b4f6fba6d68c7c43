//! Scenario files: what they hold, and how they are read and checked. Nothing here needs a cluster.
//!
//! Begin with [`Loader`]. This crate knows how a step is written, and none of the actions: those come from whoever
//! implements [`Action`]. The doc comments of the types are the descriptions in `kubesync schema`.

mod expression;
mod lint;
mod load;
mod node;
mod partial;
pub mod placeholder;
mod problems;
mod reader;
mod scenario;
mod schema;
mod step;
mod suite;
mod values;

pub use self::{
    expression::Expression,
    lint::{ENGINE, Lint, require},
    load::Loader,
    node::{Error as NodeError, Node},
    partial::{Partial, Partials, State},
    problems::Errors,
    scenario::{KnownDifference, Scenario, Upset},
    step::{Action, Form, Modifiers, Step},
    suite::{Controller, PodSelector, Qualified, SUITE_FILE, Suite},
    values::*,
};

/// The JSON Schema of a scenario file.
pub fn scenario_schema<A: Action>() -> serde_json::Value {
    schema::of_file::<scenario::ScenarioFile, A>()
}

/// The JSON Schema of a suite file.
pub fn suite_schema<A: Action>() -> serde_json::Value {
    schema::of_file::<suite::SuiteFile, A>()
}
