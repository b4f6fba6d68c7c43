//! What is under test: a sync engine, or a user's controller.

pub mod controller;
pub mod engine;

use std::time::Duration;

use async_trait::async_trait;
use kubesync_api::sync::{SyncId, Verdict};
use kubesync_objects::{Error, Object};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    error::{Result, StepError},
    host::Host,
    outcome::Evidence,
    samples::Samples,
    scene::Scene,
    wait::Attempt,
};

/// What a step waits for, which decides its deadline unless the scenario does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    Usual,
    /// A sync's end.
    Sync,
    /// An export of metrics.
    Metric,
    /// Another program's end.
    Program,
}

/// A part of an engine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Component {
    /// The reconciler of one sync.
    #[default]
    Reconciler,
    /// The manager of all reconcilers.
    #[serde(alias = "engine")]
    ReconcilerManager,
    /// Config Sync's collector of metrics.
    OtelCollector,
}

/// The series that are about what a step asks for.
pub struct Export {
    pub samples: Samples,
    /// The names of the metrics that can fall without a reset.
    pub gauges: std::collections::BTreeSet<String>,
    /// The commit at which a series with a `commit` label is read.
    pub commit: Option<String>,
}

/// A verdict that a step waits for.
pub struct WantedVerdict<'a> {
    pub sync: &'a SyncId,
    /// It, in words.
    pub words: &'a str,
    pub accept: &'a (dyn Fn(&Verdict) -> bool + Sync),
}

/// The defaults are those of a controller that knows nothing of syncs.
#[async_trait(?Send)]
pub trait System {
    /// What a step's `controller` calls it. Steps such as `synced` look for the one called `engine`.
    fn name(&self) -> &str;

    fn host(&self) -> &dyn Host;

    /// What it means that its process has ended.
    fn blame_for_exit(&self, error: anyhow::Error) -> StepError;

    /// Brings about what every scenario starts from.
    async fn bootstrap(&self, scene: &mut Scene) -> Result<()>;

    /// Its metrics, once they are up to date.
    async fn export(&self, scene: &Scene, sync: &SyncId) -> Result<Attempt<Export>>;

    /// What it has logged since the scenario began.
    async fn log(&self, scene: &Scene, component: Component, sync: &SyncId) -> Result<Attempt<String>>;

    /// A deadline that is longer than the usual one.
    fn limit(&self, _wait: Wait) -> Option<Duration> {
        None
    }

    /// Whether it has a metric of this name, even while that has no series.
    fn has_metric(&self, _name: &str) -> bool {
        false
    }

    /// Fails if a container of its has exited since the scenario began. An engine's do that when a sync is wrong.
    async fn require_no_crash(&self, _cluster: &kubesync_objects::Cluster) -> Result<()> {
        Ok(())
    }

    /// Waits for a sync's verdict, and gives the sync.
    async fn await_verdict(&self, _scene: &Scene, _wanted: WantedVerdict<'_>) -> Result<Object> {
        Err(self.has_no_syncs())
    }

    /// Gives the cluster the name by which selectors know it, until the next scenario.
    async fn name_cluster(&self, _scene: &Scene, _name: &str) -> Result<()> {
        Err(self.has_no_syncs())
    }

    /// How many objects a sync's source declares.
    async fn declared(&self, _scene: &Scene, _sync: &SyncId) -> Result<u32> {
        Err(self.has_no_syncs())
    }

    /// Waits until it says that it has no work in hand, or for as long as that is worth waiting.
    async fn come_to_rest(&self, _scene: &Scene) -> Result<()> {
        Ok(())
    }

    /// The live objects that it says that it has made for the scenario.
    async fn inventory(&self, _scene: &Scene) -> Result<Vec<Object>, Error> {
        Ok(Vec::new())
    }

    /// Makes it stop putting the scenario's objects back, so that they can be deleted.
    async fn let_go(&self, _scene: &Scene) -> Result<(), Error> {
        Ok(())
    }

    /// What helps to understand any failure, beside its log.
    async fn evidence(&self, _scene: &Scene) -> Vec<Evidence> {
        Vec::new()
    }

    fn has_no_syncs(&self) -> StepError {
        StepError::failed(format_args!("{} is not a sync engine", self.name()))
    }
}
