//! The actions. To add one, write a module with a type that implements [`Play`], and add its line below.

use std::fmt;

use kubesync_scenario::{Capability, Form, Lint, Modifiers, Node, NodeError};
use schemars::{JsonSchema as _, Schema, SchemaGenerator};

use crate::{
    context::{Context, Outputs, Play},
    error::Result,
    scene::Scene,
    subjects::Subjects,
    system::Wait,
};

pub(crate) mod apply;
mod branch;
mod chart;
mod cluster_name;
mod commit;
mod content;
mod delete;
mod expect;
mod fault;
mod gone;
mod hold;
mod image;
mod in_order;
mod logs;
mod metric;
mod never;
mod patch;
mod reached;
pub(crate) mod refusal;
mod release;
mod requests;
mod restart;
mod script;
mod set_status;
mod stalled;
mod sync_error;
mod synced;
mod terraform;

macro_rules! actions {
    ($($key:ident: $variant:ident,)*) => {
        /// What a step does.
        #[derive(Debug)]
        pub struct Action(Kind);

        #[derive(Debug)]
        enum Kind {
            $($variant($key::$variant),)*
        }

        impl kubesync_scenario::Action for Action {
            const FORMS: &[(&str, Form)] = &[$((stringify!($key), $key::$variant::FORM),)*];

            fn parse(key: &str, settings: &Node) -> Result<Self, NodeError> {
                match key {
                    $(stringify!($key) => settings.parse().map(Kind::$variant).map(Self),)*
                    _ => Err(NodeError { line: Some(settings.line), message: format!("unknown step `{key}`") }),
                }
            }

            fn schema(key: &str, generator: &mut SchemaGenerator) -> Schema {
                match key {
                    $(stringify!($key) => $key::$variant::json_schema(generator),)*
                    _ => false.into(),
                }
            }

            fn needs(&self) -> &'static [Capability] {
                match &self.0 { $(Kind::$variant(step) => step.needs(),)* }
            }

            fn lint(&self, modifiers: &Modifiers, lint: &mut Lint<'_>) -> Result<(), String> {
                match &self.0 { $(Kind::$variant(step) => step.lint(modifiers, lint),)* }
            }
        }

        impl Action {
            pub(crate) fn wait(&self) -> Wait {
                match &self.0 { $(Kind::$variant(_) => $key::$variant::WAIT,)* }
            }

            pub(crate) async fn prepare(&self, scene: &mut Scene, subjects: &Subjects) -> Result<()> {
                match &self.0 { $(Kind::$variant(step) => Box::pin(step.prepare(scene, subjects)).await,)* }
            }

            pub(crate) async fn play(self, context: &mut Context<'_>) -> Result<Outputs> {
                match self.0 { $(Kind::$variant(step) => Box::pin(step.play(context)).await,)* }
            }

            /// Goes on after a failure, and gives the first.
            pub(crate) async fn clean_up(scene: &mut Scene) -> Result<()> {
                Ok(())$(.and(Box::pin($key::$variant::clean_up(scene)).await))*
            }
        }

        impl fmt::Display for Action {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match &self.0 { $(Kind::$variant(step) => step.fmt(f),)* }
            }
        }
    };
}

actions! {
    commit: Commit,
    branch: Branch,
    image: Image,
    chart: Chart,
    synced: Synced,
    sync_error: SyncError,
    stalled: Stalled,
    apply: Apply,
    patch: Patch,
    set_status: SetStatus,
    delete: Delete,
    expect: Expect,
    gone: Gone,
    never: Never,
    in_order: InOrder,
    metric: Metric,
    hold: Hold,
    reached: Reached,
    release: Release,
    fault: Fault,
    restart: Restart,
    cluster_name: ClusterName,
    logs: Logs,
    script: Script,
    terraform: Terraform,
}

#[cfg(test)]
mod tests;

/// A scenario with this crate's actions.
pub type Scenario = kubesync_scenario::Scenario<Action>;
/// A suite with this crate's actions.
pub type Suite = kubesync_scenario::Suite<Action>;
