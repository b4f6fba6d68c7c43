//! The `hold` step.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

use kubesync_proxy::{Call, Effect, Rule};
use kubesync_scenario::{Capability, Lint, Modifiers};

use super::requests::{Verb, check_resource};
use crate::{
    context::{Context, Outputs, Play},
    error::Result,
};

/// Stops the next such request, until it is released.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Hold {
    /// What `reached` and `release` call it.
    id: String,
    /// What the request does.
    verb: Verb,
    /// The plural, such as `configmaps`, or `rootsyncs/status`.
    resource: String,
    /// Only for the object of this name.
    name: Option<String>,
    /// Only for this API group; `""` is the core group.
    group: Option<String>,
    /// Only for requests whose address has this namespace.
    namespace: Option<String>,
    /// Whose requests. By default, those of the engine, or of the only controller.
    controller: Option<String>,
}

impl Play for Hold {
    fn needs(&self) -> &'static [Capability] {
        &[Capability::HostEngine]
    }

    fn lint(&self, _: &Modifiers, lint: &mut Lint<'_>) -> Result<(), String> {
        lint.require_judged_end()?;
        lint.declare_gate(&self.id)?;
        lint.controller(self.controller.as_deref()).and_then(|_| check_resource(&self.resource))
    }

    async fn play(self, context: &mut Context<'_>) -> Result<Outputs> {
        let Self { id, verb, resource, name, group, namespace, controller } = self;
        let call = Call { verb: verb.into(), resource, name, group, namespace };
        let proxy = context.subjects.pick(controller.as_deref())?.proxy()?;
        context.scene.gates.arm(
            proxy,
            Rule { call, effect: Effect::Hold, skip: 0, times: Some(1) },
            Some(&id),
            context.position,
        );
        Ok(Outputs::default())
    }
}

impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "hold {}: {} {}", self.id, kubesync_proxy::Verb::from(self.verb), self.resource)
    }
}
