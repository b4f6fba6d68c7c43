//! The `set_status` step.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

use kubesync_scenario::{Form, Lint, Modifiers, Objects, require};
use serde_json::json;

use super::{patch::merge, refusal};
use crate::{
    context::{Context, Outputs, Play},
    error::Result,
};

/// Merges `status` into objects' status subresource, as their controller would.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct SetStatus(Objects);

impl Play for SetStatus {
    const FORM: Form = refusal::WRITE;

    fn lint(&self, modifiers: &Modifiers, lint: &mut Lint<'_>) -> Result<(), String> {
        for object in &self.0.0 {
            require(object.json()["status"].is_object(), &format!("{object} has no `status` to set"))?;
            require(
                object.json()["spec"].is_null(),
                &format!("`set_status` cannot change the spec of {object}; use `patch`"),
            )?;
        }
        refusal::lint(modifiers, lint)
    }

    async fn play(self, context: &mut Context<'_>) -> Result<Outputs> {
        let mut stored = Vec::new();
        for object in &self.0.0 {
            stored.extend(merge(context, object, "/status", &json!({ "status": object.json()["status"] })).await?);
        }
        Ok(stored.into())
    }
}

impl fmt::Display for SetStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "set_status {}", self.0)
    }
}
