//! What the steps that write objects share: how they are written, and their `error`.

use kubesync_objects::{Cluster, Error, Object};
use kubesync_scenario::{Form, Lint, Modifiers, require};

use crate::{
    context::Outputs,
    error::Result,
    wait::{SHORT_PAUSE, poll},
};

pub const WRITE: Form =
    Form { modifiers: &["as", "error"], outputs: Outputs::OBJECTS, takes_file: true, ..Form::PLAIN };

pub fn lint(modifiers: &Modifiers, _: &Lint<'_>) -> Result<(), String> {
    let has_results = modifiers.check.is_some() || !modifiers.save.is_empty();
    require(
        modifiers.error.is_none() || !has_results,
        "a step with `error` stores nothing, so it has nothing to `check` or `save`",
    )
}

/// Repeats a dry run until the server refuses it with this text.
///
/// A new policy or role takes a moment to come into force, and nothing announces it. A dry run lets nothing in meanwhile.
pub async fn await_refusal(
    cluster: &Cluster,
    object: &Object,
    text: &str,
    dry_run: impl AsyncFn(&Cluster) -> Result<(), Error>,
) -> Result<()> {
    let (once, words) = (cluster.once(), |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" "));
    let is_refused = async || {
        Ok(match dry_run(&once).await {
            Ok(()) => Err(format!("wanted {object} refused with {text:?}, found it accepted")),
            // Only the server's words count: ours name the object.
            Err(error) if error.status().is_some_and(|status| words(&status.message).contains(&words(text))) => Ok(()),
            Err(error) => Err(format!("wanted {object} refused with {text:?}, found: {}", error.cause)),
        })
    };
    poll(cluster.deadline(), SHORT_PAUSE, is_refused).await
}
