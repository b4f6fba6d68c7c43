//! The `cluster_name` step.

use std::fmt;

use kubesync_scenario::Capability;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    context::{Context, Outputs, Play},
    error::Result,
    system::Wait,
};

/// Gives the cluster the name by which selectors know it, for the rest of the scenario. This restarts the engine.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct ClusterName(String);

impl Play for ClusterName {
    const WAIT: Wait = Wait::Sync;

    fn needs(&self) -> &'static [Capability] {
        &[Capability::Engine, Capability::OwnCluster]
    }

    async fn play(self, context: &mut Context<'_>) -> Result<Outputs> {
        context.subjects.engine()?.name_cluster(context.scene, &self.0).await.map(|()| Outputs::default())
    }
}

impl fmt::Display for ClusterName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "name the cluster {:?}", self.0)
    }
}
