//! The `stalled` step.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

use kubesync_api::sync::Verdict;
use kubesync_scenario::{Capability, Form, SyncName};

use crate::{
    context::{Context, Outputs, Play},
    error::Result,
    system::WantedVerdict,
};

/// Waits until the manager refuses to run the sync.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Stalled {
    /// The sync.
    sync: SyncName,
    /// The condition's reason, such as `Validation`.
    reason: Option<String>,
    /// Text that its message contains.
    message: Option<String>,
}

impl Play for Stalled {
    const FORM: Form = Form { outputs: &["object"], ..Form::WAIT };

    fn needs(&self) -> &'static [Capability] {
        &[Capability::Engine]
    }

    async fn play(self, context: &mut Context<'_>) -> Result<Outputs> {
        let words = [
            Some("a stall".to_owned()),
            self.reason.as_ref().map(|reason| format!(" for {reason}")),
            self.message.as_ref().map(|message| format!(" saying {message:?}")),
        ];
        let words: String = words.into_iter().flatten().collect();
        let accept = |verdict: &Verdict| {
            matches!(verdict, Verdict::Stalled { reason, message }
                if self.reason.as_ref().is_none_or(|wanted| wanted == reason)
                    && self.message.as_ref().is_none_or(|text| message.contains(text)))
        };
        let wanted = WantedVerdict { sync: &self.sync.0, words: &words, accept: &accept };
        Ok(vec![context.subjects.engine()?.await_verdict(context.scene, wanted).await?].into())
    }
}

impl fmt::Display for Stalled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "stalled {}", self.sync.0)
    }
}
