//! The `apply` step.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

use kubesync_objects::{Cluster, Object, readiness::Rules};
use kubesync_scenario::{Form, Lint, Modifiers, Objects};

use super::refusal::{self, await_refusal};
use crate::{
    context::{Context, Outputs, Play},
    error::{Result, StepError},
    scene::Scene,
};

/// How a scenario writes by hand.
pub const BY_HAND: kubesync_objects::Apply<'_> = kubesync_objects::Apply::by("kubesync-scenario");

/// Applies objects server-side, behind the back of what is under test.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct Apply(Objects);

impl Play for Apply {
    const FORM: Form = refusal::WRITE;

    fn lint(&self, modifiers: &Modifiers, lint: &mut Lint<'_>) -> Result<(), String> {
        refusal::lint(modifiers, lint)
    }

    async fn play(self, context: &mut Context<'_>) -> Result<Outputs> {
        let (actor, Self(Objects(objects))) = (context.actor(), self);
        let Some(text) = &context.modifiers.error else {
            return apply_all(context.scene, &actor, objects).await.map(Outputs::from);
        };
        for mut object in objects {
            prepare(context.scene, &mut object).await?;
            let dry_run = async |actor: &Cluster| actor.apply(&object, BY_HAND.forced().dry()).await.map(drop);
            await_refusal(&actor, &object, text, dry_run).await?;
        }
        Ok(Outputs::default())
    }
}

/// Applies the objects, and gives them as they were stored. Namespaces and CRDs go first, and the rest in their order.
pub async fn apply_all(scene: &mut Scene, actor: &Cluster, mut objects: Vec<Object>) -> Result<Vec<Object>> {
    objects.sort_by_key(|object| !object.is("", "Namespace") && object.defined_kind().is_none());
    let mut all = Vec::new();
    for mut object in objects {
        prepare(scene, &mut object).await?;
        scene.before_writing(&[&object]).await?;
        let stored = actor.apply(&object, BY_HAND.forced()).await?;
        if stored.defined_kind().is_some() {
            scene.cluster.await_ready(&stored, Rules::Strict).await?;
        }
        all.push(stored);
    }
    Ok(all)
}

async fn prepare(scene: &Scene, object: &mut Object) -> Result<()> {
    scene.secrets.add_from(object);
    object.fold_string_data().map_err(StepError::failed)?;
    if scene.created.defines(object) {
        scene.cluster.await_kind(object.api_version(), object.kind()).await?;
    }
    Ok(())
}

impl fmt::Display for Apply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "apply {}", self.0)
    }
}
