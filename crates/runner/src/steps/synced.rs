//! The `synced` step.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

use kubesync_api::sync::Verdict;
use kubesync_scenario::{Capability, Form, SyncName};

use crate::{
    context::{Context, Outputs, Play},
    error::Result,
    system::{Wait, WantedVerdict},
};

/// Waits until the sync has applied its head commit without errors.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Synced {
    /// The sync.
    sync: SyncName,
}

impl Play for Synced {
    const WAIT: Wait = Wait::Sync;
    const FORM: Form = Form { outputs: &["object"], ..Form::WAIT };

    fn needs(&self) -> &'static [Capability] {
        &[Capability::Engine]
    }

    async fn play(self, context: &mut Context<'_>) -> Result<Outputs> {
        let accept = |verdict: &Verdict| matches!(verdict, Verdict::Synced { .. });
        let wanted = WantedVerdict { sync: &self.sync.0, words: "it to be synced", accept: &accept };
        Ok(vec![context.subjects.engine()?.await_verdict(context.scene, wanted).await?].into())
    }
}

impl fmt::Display for Synced {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "synced {}", self.sync.0)
    }
}
