//! The `sync_error` step.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

use kubesync_api::sync::{self, Stage, Verdict};
use kubesync_scenario::{Capability, Form, SyncName};

use crate::{
    context::{Context, Outputs, Play},
    error::Result,
    system::WantedVerdict,
};

/// Waits until the sync reports an error at its head commit.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct SyncError {
    /// The sync.
    sync: SyncName,
    /// The stage that reports it.
    stage: Option<Stage>,
    /// The number after `KNV`.
    code: Option<u16>,
    /// Text that its message contains.
    message: Option<String>,
}

impl Play for SyncError {
    const FORM: Form = Form { outputs: &["object"], ..Form::WAIT };

    fn needs(&self) -> &'static [Capability] {
        &[Capability::Engine]
    }

    async fn play(self, context: &mut Context<'_>) -> Result<Outputs> {
        let fits = |(stage, error): &(Stage, sync::SyncError)| {
            self.stage.is_none_or(|wanted| wanted == *stage)
                && self.code.is_none_or(|code| error.code == code.to_string())
                && self.message.as_ref().is_none_or(|text| error.error_message.contains(text))
        };
        let words = [
            Some(self.code.map_or("an error".to_owned(), |code| format!("KNV{code}"))),
            self.stage.map(|stage| format!(" in the {stage} stage")),
            self.message.as_ref().map(|message| format!(" saying {message:?}")),
        ];
        let words: String = words.into_iter().flatten().collect();
        let accept = |verdict: &Verdict| matches!(verdict, Verdict::Failed(errors) if errors.iter().any(fits));
        let wanted = WantedVerdict { sync: &self.sync.0, words: &words, accept: &accept };
        Ok(vec![context.subjects.engine()?.await_verdict(context.scene, wanted).await?].into())
    }
}

impl fmt::Display for SyncError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sync_error {}", self.sync.0)
    }
}
