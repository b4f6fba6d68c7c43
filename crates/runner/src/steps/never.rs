//! The `never` step.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

use kubesync_scenario::{Lint, Modifiers, State};

use crate::{
    context::{Context, Outputs, Play},
    error::Result,
    observe::doubts,
};

/// Fails the scenario if this comes about, however briefly, between this step and the end.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct Never(State);

impl Play for Never {
    fn lint(&self, _: &Modifiers, lint: &mut Lint<'_>) -> Result<(), String> {
        lint.require_judged_end()
    }

    async fn play(self, context: &mut Context<'_>) -> Result<Outputs> {
        doubts(&context.scene.cluster, &self.0.partial).await?.into_iter().for_each(|doubt| context.warn(doubt));
        let scene = &mut *context.scene;
        scene.history.record(&scene.cluster, vec![self.0], context.position).await.map(|()| Outputs::default())
    }
}

impl fmt::Display for Never {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "never {}", self.0)
    }
}
