//! The `restart` step.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

use kubesync_scenario::{Capability, Lint, Modifiers};

use crate::{
    context::{Context, Outputs, Play},
    error::Result,
};

/// Kills the engine or a controller, and starts it again.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Restart {
    /// Which. By default, the engine, or the only controller.
    controller: Option<String>,
}

impl Play for Restart {
    fn needs(&self) -> &'static [Capability] {
        &[Capability::HostEngine]
    }

    fn lint(&self, _: &Modifiers, lint: &mut Lint<'_>) -> Result<(), String> {
        lint.controller(self.controller.as_deref()).map(drop)
    }

    async fn play(self, context: &mut Context<'_>) -> Result<Outputs> {
        let subject = context.subjects.pick(self.controller.as_deref())?;
        subject.restart(&context.scene.cluster, &context.scene.timeline).await.map(|()| Outputs::default())
    }
}

impl fmt::Display for Restart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "restart{}", self.controller.as_ref().map(|name| format!(" {name}")).unwrap_or_default())
    }
}
