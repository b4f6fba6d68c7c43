//! The `expect` step.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

use std::time::Duration;

use futures::future::try_join_all;
use kubesync_objects::Object;
use kubesync_scenario::{Form, Partial, Partials};
use serde_json::Value;

use crate::{
    context::{Context, Outputs, Play},
    error::{Result, StepError},
    observe::{Selection, namesakes, observe, schema_objection},
};

const HINT_LIMIT: Duration = Duration::from_secs(5);

/// Waits until the objects match.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct Expect(Partials);

impl Play for Expect {
    const FORM: Form = Form { modifiers: &["for"], outputs: Outputs::OBJECTS, takes_file: true, ..Form::WAIT };

    async fn play(self, context: &mut Context<'_>) -> Result<Outputs> {
        let Self(Partials(partials)) = self;
        let found =
            try_join_all(partials.iter().map(|partial| await_match(context, partial, partials.len() > 1))).await?;
        for partial in partials.iter().filter(|partial| asks_for_absence(partial.object.json())) {
            if let Some(objection) = schema_objection(&context.scene.site.within(HINT_LIMIT), partial).await? {
                context.warn(objection);
            }
        }
        Ok(found.concat().into())
    }
}

async fn await_match(context: &Context<'_>, partial: &Partial, is_one_of_many: bool) -> Result<Vec<Object>> {
    context.scene.secrets.add_from(&partial.object);
    let judge = |selection: Selection<'_>| {
        let selected = selection?;
        for object in selected {
            context.scene.secrets.add_from(object);
        }
        partial.expect(selected)?;
        let outputs = Outputs::from(selected.iter().copied().cloned().collect::<Vec<_>>());
        // A check of `objects` is about those of all the partial ones, and so has to wait until all have matched.
        if !is_one_of_many || context.modifiers.check.as_ref().is_some_and(|check| !check.uses("objects")) {
            outputs.check(context)?;
        }
        Ok(outputs.objects)
    };
    let mut error =
        match observe(&context.scene.cluster, partial, context.modifiers.lasts.map(|span| span.0), judge).await {
            Err(error @ StepError::Failed(_)) => error,
            other => return other,
        };
    if is_one_of_many {
        error = error.at(&partial.to_string(), None);
    }
    let cluster = context.scene.site.within(HINT_LIMIT);
    let hints = [namesakes(&cluster, partial).await, schema_objection(&cluster, partial).await];
    Err(error.with("note", hints.into_iter().flatten().flatten().collect::<Vec<_>>().join("\n")))
}

/// A misspelt field is absent from every object.
fn asks_for_absence(json: &Value) -> bool {
    match json {
        Value::Array(items) => items.is_empty() || items.iter().any(asks_for_absence),
        Value::Object(fields) => fields.iter().any(|(name, field)| name != "metadata" && asks_for_absence(field)),
        other => other.is_null(),
    }
}

impl fmt::Display for Expect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "expect {}", self.0)
    }
}
