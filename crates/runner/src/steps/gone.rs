//! The `gone` step.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

use kubesync_scenario::{Form, Lint, Modifiers, Partial, Partials, require};

use crate::{
    context::{Context, Outputs, Play},
    error::{Result, StepError},
    observe::{Objection, Selection, doubts, observe, schema_objection},
    scene::Scene,
};

/// Waits until no object matches.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct Gone(Partials);

impl Play for Gone {
    const FORM: Form = Form { modifiers: &["for"], takes_file: true, ..Form::WAIT };

    fn lint(&self, _: &Modifiers, _: &mut Lint<'_>) -> Result<(), String> {
        require(self.0.0.iter().all(|partial| partial.exactly.is_none()), "`exactly` is for `expect`")
    }

    async fn play(self, context: &mut Context<'_>) -> Result<Outputs> {
        let Self(Partials(mut partials)) = self;
        for partial in &mut partials {
            make_sure_that_it_can_match(context.scene, partial).await?;
            doubts(&context.scene.cluster, partial).await?.into_iter().for_each(|doubt| context.warn(doubt));
        }
        let (cluster, lasts) = (&context.scene.cluster, context.modifiers.lasts.map(|span| span.0));
        let judge =
            |partial: &Partial, found: Selection<'_>| partial.gone(found.unwrap_or_default()).map(|()| Vec::new());
        observe(cluster, &partials, lasts, judge, Ok).await.map_err(|Objection(_, error)| error)?;
        Ok(Outputs::default())
    }
}

/// Objects go with their CRD. Any other kind that is not served is more likely misspelt.
async fn make_sure_that_it_can_match(scene: &Scene, partial: &mut Partial) -> Result<()> {
    let object = &mut partial.object;
    scene.secrets.add_from(object);
    match scene.cluster.kind(object.api_version(), object.kind()).await {
        // The objects may live on in another version.
        Err(error) if error.is_unknown_kind() && scene.created.defines(object) => {
            if let Some(served) = scene.cluster.served_in_group(object.group(), object.kind()).await? {
                object.json_mut()["apiVersion"] = served.api_version.into();
            }
        }
        kind => drop(kind?),
    }
    match schema_objection(&scene.cluster, partial).await? {
        Some(objection) => Err(StepError::failed(format_args!("nothing could match it: {objection}"))),
        None => Ok(()),
    }
}

impl fmt::Display for Gone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "gone {}", self.0)
    }
}
