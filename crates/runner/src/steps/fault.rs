//! The `fault` step.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

use kubesync_proxy::{Call, Effect, Rule};
use kubesync_scenario::{Capability, Lint, Modifiers, Span, require};

use super::requests::{Verb, check_resource};
use crate::{
    context::{Context, Outputs, Play},
    error::Result,
};

/// Delays or fails the matching requests, with one of `status`, `delay` and `drop`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fault {
    /// What `reached` and `release` call it.
    id: Option<String>,
    /// What the requests do.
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
    /// Answers with this HTTP status, from 400 to 599, in the server's stead.
    status: Option<u16>,
    /// Passes the request on after this long.
    delay: Option<Span>,
    /// Closes the connection. With `verb: watch`, also cuts the watches that are open.
    #[serde(default)]
    drop: bool,
    /// How many requests. By default, all until it is released.
    times: Option<std::num::NonZeroU32>,
}

impl Play for Fault {
    fn needs(&self) -> &'static [Capability] {
        &[Capability::HostEngine]
    }

    fn lint(&self, _: &Modifiers, lint: &mut Lint<'_>) -> Result<(), String> {
        lint.require_judged_end()?;
        self.id.iter().try_for_each(|id| lint.declare_gate(id))?;
        let effects = [self.status.is_some(), self.delay.is_some(), self.drop].into_iter().filter(|given| *given);
        require(effects.count() == 1, "a fault needs exactly one of `status`, `delay` and `drop`")?;
        require(self.status.is_none_or(|status| (400..600).contains(&status)), "`status` must be from 400 to 599")?;
        lint.controller(self.controller.as_deref()).and_then(|_| check_resource(&self.resource))
    }

    async fn play(self, context: &mut Context<'_>) -> Result<Outputs> {
        let Self { id, verb, resource, name, group, namespace, controller, status, delay, times, .. } = self;
        let call = Call { verb: verb.into(), resource, name, group, namespace };
        let effect = status.map(Effect::Refuse).or(delay.map(|span| Effect::Delay(span.0))).unwrap_or(Effect::Drop);
        let proxy = context.subjects.pick(controller.as_deref())?.proxy()?;
        context.scene.gates.arm(
            proxy,
            Rule { call, effect, skip: 0, times: times.map(Into::into) },
            id.as_ref(),
            context.position,
        );
        Ok(Outputs::default())
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "fault {} {}", kubesync_proxy::Verb::from(self.verb), self.resource)
    }
}
