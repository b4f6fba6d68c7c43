//! Scenario files: what they hold, and how they are read and checked. Nothing here needs a cluster.
//!
//! The doc comments of the types are the descriptions in `kubesync schema`.

mod lint;
mod load;
mod partial;
pub mod placeholder;
mod step;
mod step_format;
mod values;

use std::{collections::BTreeSet, path::PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_saphyr::Spanned;

pub use self::{
    load::{Errors, load},
    partial::{Partial, State},
    step::*,
    values::*,
};
use crate::{outcome::Place, testbed::Capability};

/// The one version of the format.
const VERSION: u32 = 1;

/// Steps to play on a clean cluster, where the RootSync `root-sync` has synced a fresh repository.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    /// The version of this format: 1.
    #[schemars(with = "Option<u32>")]
    version: Option<Spanned<u32>>,
    /// A name that no other scenario of the run has.
    pub name: String,
    /// The behaviour that it shows.
    #[serde(default)]
    pub description: String,
    /// Words to select it by.
    #[serde(default)]
    pub tags: Vec<String>,
    /// What the cluster and the engine must offer. Without it, the scenario is skipped.
    #[serde(default)]
    pub requires: Vec<Capability>,
    /// The deadline of each step that has none of its own.
    pub timeout: Option<Span>,
    /// A bug of the real Config Sync's that makes it fail there.
    pub known_difference: Option<KnownDifference>,
    /// A place for YAML anchors. It is otherwise ignored.
    #[serde(default, rename = "define")]
    #[schemars(with = "serde_json::Value")]
    _define: serde::de::IgnoredAny,
    /// The steps, in order.
    #[schemars(with = "Vec<Step>")]
    pub steps: Vec<Spanned<Step>>,
    /// The file that it was read from.
    #[serde(skip)]
    pub file: PathBuf,
}

/// On the real Config Sync, this one failure is reported as `known` and does not fail the run.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KnownDifference {
    /// Text of the failure. Any other failure counts as usual.
    pub fails_with: String,
    /// The evidence that it is Config Sync's bug.
    pub because: String,
}

impl Scenario {
    /// What it says that it requires, and what its steps imply.
    pub fn needs(&self) -> BTreeSet<Capability> {
        self.actions().flat_map(|action| action.needs().iter().copied()).chain(self.requires.iter().copied()).collect()
    }

    /// What its steps do.
    pub fn actions(&self) -> impl Iterator<Item = &Action> {
        self.steps.iter().map(|step| &step.value.action)
    }

    /// Where a part of it is written.
    pub fn place<T>(&self, part: &Spanned<T>) -> Place {
        Place { file: self.file.display().to_string(), line: part.referenced.line() }
    }
}

/// The JSON Schema of a scenario file.
pub fn schema() -> serde_json::Value {
    schemars::generate::SchemaSettings::draft07().into_generator().into_root_schema_for::<Scenario>().into()
}
