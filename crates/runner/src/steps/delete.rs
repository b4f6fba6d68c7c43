//! The `delete` step.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

use kubesync_objects::{Cluster, Precondition};
use kubesync_scenario::{Form, Objects};

use super::{
    patch::existing,
    refusal::{self, await_refusal},
};
use crate::{
    context::{Context, Outputs, Play},
    error::Result,
};

/// Starts to delete objects, behind the back of what is under test.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct Delete(Objects);

impl Play for Delete {
    const FORM: Form = Form { outputs: &[], ..refusal::WRITE };

    async fn play(self, context: &mut Context<'_>) -> Result<Outputs> {
        let mut objects = self.0.0;
        // These would take the others with them.
        objects.sort_by_key(|object| object.is("", "Namespace") || object.defined_kind().is_some());
        for object in &objects {
            let (live, actor) = (existing(context, object).await?, context.actor());
            let target = live.reference();
            match &context.modifiers.error {
                Some(text) => {
                    await_refusal(&actor, object, text, async |actor: &Cluster| actor.check_delete(&target).await)
                        .await?;
                }
                None => drop(actor.delete(&target, Precondition::SameObject(&live)).await?),
            }
        }
        Ok(Outputs::default())
    }
}

impl fmt::Display for Delete {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "delete {}", self.0)
    }
}
