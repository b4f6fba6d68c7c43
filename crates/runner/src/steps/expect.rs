//! The `expect` step.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

use std::time::Duration;

use kubesync_objects::Object;
use kubesync_scenario::{Form, Partial, Partials};
use serde_json::Value;

use crate::{
    context::{Context, Outputs, Play},
    error::{Result, StepError},
    observe::{Objection, Selection, namesakes, observe, schema_objection},
};

const HINT_LIMIT: Duration = Duration::from_secs(5);

/// Waits until the objects match.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct Expect(Partials);

impl Play for Expect {
    const FORM: Form = Form { modifiers: &["for"], outputs: Outputs::OBJECTS, takes_file: true, ..Form::WAIT };

    async fn play(self, context: &mut Context<'_>) -> Result<Outputs> {
        let Self(Partials(partials)) = self;
        let found = await_match(context, &partials).await?;
        for partial in partials.iter().filter(|partial| asks_for_absence(partial.object.json())) {
            if let Some(objection) = schema_objection(&context.scene.site.within(HINT_LIMIT), partial).await? {
                context.warn(objection);
            }
        }
        Ok(found.into())
    }
}

async fn await_match(context: &Context<'_>, partials: &[Partial]) -> Result<Vec<Object>> {
    let secrets = &context.scene.secrets;
    for partial in partials {
        secrets.add_from(&partial.object);
    }
    let judge = |partial: &Partial, selection: Selection<'_>| {
        let selected = selection?;
        for object in selected {
            secrets.add_from(object);
        }
        partial.expect(selected)?;
        Ok(selected.iter().copied().cloned().collect())
    };
    let check = |objects: Vec<Object>| {
        let outputs = Outputs::from(objects);
        outputs.check(context).map(|()| outputs.objects)
    };
    let lasts = context.modifiers.lasts.map(|span| span.0);
    let (partial, mut error) = match observe(&context.scene.cluster, partials, lasts, judge, check).await {
        Err(Objection(Some(partial), error @ StepError::Failed(_))) => (partial, error),
        other => return other.map_err(|Objection(_, error)| error),
    };
    if partials.len() > 1 {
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
