//! The `patch` step.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

use kubesync_objects::{Cluster, Object, matcher::mismatches};
use kubesync_scenario::{Form, Lint, Modifiers, Objects};
use serde_json::Value;

use super::{
    apply::BY_HAND,
    refusal::{self, await_refusal},
};
use crate::{
    context::{Context, Outputs, Play},
    error::{Result, StepError},
};

/// Changes objects that exist, by a JSON merge patch: null removes a field, and a list is replaced whole.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct Patch(Objects);

impl Play for Patch {
    const FORM: Form = refusal::WRITE;

    fn lint(&self, modifiers: &Modifiers, lint: &mut Lint<'_>) -> Result<(), String> {
        refusal::lint(modifiers, lint)
    }

    async fn play(self, context: &mut Context<'_>) -> Result<Outputs> {
        let mut stored = Vec::new();
        for object in &self.0.0 {
            let Some(patched) = merge(context, object, "", object.json()).await? else { continue };
            // A kind with a status subresource drops this part without a word.
            let status = object.json().get("status");
            if status.is_some_and(|status| !mismatches(status, &patched.json()["status"]).is_empty()) {
                return Err(StepError::failed(format_args!("{object} did not take the status; use `set_status`")));
            }
            stored.push(patched);
        }
        Ok(stored.into())
    }
}

/// The live object that a step names, which it is about to change.
pub async fn existing(context: &mut Context<'_>, object: &Object) -> Result<Object> {
    context.scene.secrets.add_from(object);
    let live = context.scene.cluster.get(&object.reference()).await?;
    let live = live.ok_or_else(|| StepError::failed(format_args!("{object} does not exist")))?;
    if context.modifiers.error.is_none() {
        context.scene.created.permit(&live)?;
    }
    Ok(live)
}

/// Sends a merge patch and gives what was stored, or waits for the step's `error`.
pub async fn merge(
    context: &mut Context<'_>,
    object: &Object,
    subresource: &str,
    patch: &Value,
) -> Result<Option<Object>> {
    let (target, actor) = (existing(context, object).await?.reference(), context.actor());
    let Some(text) = &context.modifiers.error else {
        return Ok(Some(actor.merge(&target, subresource, patch, BY_HAND).await?));
    };
    let dry_run = async |actor: &Cluster| actor.merge(&target, subresource, patch, BY_HAND.dry()).await.map(drop);
    await_refusal(&actor, object, text, dry_run).await.map(|()| None)
}

impl fmt::Display for Patch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "patch {}", self.0)
    }
}
