//! The `in_order` step.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

use kubesync_scenario::{Lint, Modifiers, State, listing, require};

use crate::{
    context::{Context, Outputs, Play},
    error::Result,
};

/// Fails the scenario unless these first come about in this order, between this step and the end.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct InOrder(Vec<State>);

impl Play for InOrder {
    fn lint(&self, _: &Modifiers, lint: &mut Lint<'_>) -> Result<(), String> {
        lint.require_judged_end()?;
        require(self.0.len() > 1, "`in_order` needs at least two objects")
    }

    async fn play(self, context: &mut Context<'_>) -> Result<Outputs> {
        let scene = &mut *context.scene;
        scene.history.record(&scene.cluster, self.0, context.position).await.map(|()| Outputs::default())
    }
}

impl fmt::Display for InOrder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "in_order {}", listing(&self.0))
    }
}
