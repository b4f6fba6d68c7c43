//! The `release` step.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

use kubesync_scenario::{Lint, Modifiers};

use crate::{
    context::{Context, Outputs, Play},
    error::Result,
};

/// Lets the held request with this ID go on, or ends the fault.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct Release(String);

impl Play for Release {
    fn lint(&self, _: &Modifiers, lint: &mut Lint<'_>) -> Result<(), String> {
        lint.use_gate(&self.0, true)
    }

    async fn play(self, context: &mut Context<'_>) -> Result<Outputs> {
        context.scene.gates.release(&self.0, context.scene.cluster.deadline()).await.map(|()| Outputs::default())
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "release {}", self.0)
    }
}
