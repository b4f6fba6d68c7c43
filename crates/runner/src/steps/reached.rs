//! The `reached` step.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

use kubesync_scenario::{Lint, Modifiers};

use crate::{
    context::{Context, Outputs, Play},
    error::Result,
};

/// Waits until the gate or the fault with this ID has caught a request.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct Reached(String);

impl Play for Reached {
    fn lint(&self, _: &Modifiers, lint: &mut Lint<'_>) -> Result<(), String> {
        lint.use_gate(&self.0, false)
    }

    async fn play(self, context: &mut Context<'_>) -> Result<Outputs> {
        context.scene.gates.reached(&self.0, context.scene.cluster.deadline()).await.map(|()| Outputs::default())
    }
}

impl fmt::Display for Reached {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "reached {}", self.0)
    }
}
