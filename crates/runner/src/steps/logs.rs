//! The `logs` step.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

use kubesync_scenario::{Capability, Form, Lint, Modifiers, SyncName, require};

use crate::{
    context::{Context, Outputs, Play},
    error::{Result, StepError},
    system::Component,
    wait::poll,
};

/// Checks what has been logged since the scenario began.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Logs {
    /// Whose log. By default, that of the engine, or of the only controller.
    controller: Option<String>,
    /// Which part of the engine. By default, the reconciler.
    component: Component,
    /// The sync whose reconciler is meant.
    sync: SyncName,
    /// Waits until the log has this text.
    contains: Option<String>,
    /// Then requires that it does not have this text.
    lacks: Option<String>,
}

impl Play for Logs {
    const FORM: Form = Form { outputs: &["log"], ..Form::WAIT };

    fn needs(&self) -> &'static [Capability] {
        if self.component == Component::OtelCollector { &[Capability::ConfigSync, Capability::Pods] } else { &[] }
    }

    fn lint(&self, modifiers: &Modifiers, lint: &mut Lint<'_>) -> Result<(), String> {
        let asks = self.contains.is_some()
            || self.lacks.as_ref().is_some_and(|text| !text.is_empty())
            || modifiers.check.is_some();
        require(asks, "`logs` needs `contains` or `lacks`").and(lint.controller(self.controller.as_deref()).map(drop))
    }

    /// What must not be in a log is often a credential, and any failure shows the log's end.
    async fn prepare(&self, scene: &mut crate::scene::Scene, _: &crate::subjects::Subjects) -> Result<()> {
        self.lacks.iter().for_each(|text| scene.secrets.add(text));
        Ok(())
    }

    async fn play(self, context: &mut Context<'_>) -> Result<Outputs> {
        let (scene, contains) = (&*context.scene, self.contains.unwrap_or_default());
        let system = &context.subjects.pick(self.controller.as_deref())?.system;
        let has_text = async || {
            let log = system.log(scene, self.component, &self.sync.0).await?;
            Ok(log.and_then(|log| {
                if log.contains(&contains) {
                    Ok(log)
                } else {
                    Err(format!("wanted a line with {contains:?}, found none"))
                }
            }))
        };
        let log = poll(scene.cluster.deadline(), system.host().poll_interval(), has_text).await?;
        self.lacks.iter().for_each(|text| scene.secrets.add(text));
        match self.lacks.map_or(0, |text| log.matches(&text).count()) {
            0 => Ok(Outputs::value("log", log)),
            count => Err(StepError::failed(format_args!("wanted no line with the text of `lacks`, found {count}"))),
        }
    }
}

impl fmt::Display for Logs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("logs")
    }
}
