//! The `chart` step.

use std::{collections::BTreeMap, fmt, path::PathBuf};

use kubesync_infra::registry::Shelf;
use kubesync_scenario::{Capability, Form, Lint, Modifiers, RepoPath, require};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::content::Content;
use crate::{
    context::{Context, Outputs, Play},
    error::{Result, StepError},
    outcome::Lane,
    published::check_name,
};

/// Publishes one version of a Helm chart, in a chart repository and in an OCI registry, or deletes one.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Chart {
    /// By default, the name in its `Chart.yaml`.
    name: Option<String>,
    /// By default, the version in its `Chart.yaml`. With both, the chart needs no such file.
    version: Option<String>,
    /// A chart's folder.
    from: Option<PathBuf>,
    /// For each path: text, an object, or a list of objects.
    #[schemars(with = "BTreeMap<String, Value>")]
    write: BTreeMap<RepoPath, Value>,
    /// Deletes that version.
    delete: bool,
}

impl Chart {
    fn content(&self) -> Content<'_> {
        Content { from: self.from.as_deref(), to: None, write: &self.write, copies: None }
    }

    /// Gives the version.
    fn carry_out(&self, folder: &std::path::Path, store: &mut Shelf) -> Result<String, String> {
        let (name, version) = (self.name.as_deref(), self.version.as_deref());
        if let Some((name, version)) = name.zip(version).filter(|_| self.delete) {
            let existed = store.delete_chart(name, version);
            return require(existed, &format!("there is no chart {name} {version} to delete")).map(|()| version.into());
        }
        let (name, version) =
            store.push_chart(name, version, self.content().files(folder)?).map_err(|it| it.to_string())?;
        require(!name.contains('/'), "a chart's name has no `/`").and(check_name(&name)).map(|()| version)
    }
}

impl Play for Chart {
    const FORM: Form = Form { outputs: &["version"], ..Form::PLAIN };

    fn needs(&self) -> &'static [Capability] {
        // Nothing tells beforehand which of the cluster's objects its output would take over.
        &[Capability::Engine, Capability::OwnCluster]
    }

    fn lint(&self, _: &Modifiers, lint: &mut Lint<'_>) -> Result<(), String> {
        if self.delete {
            let is_exact = self.name.is_some() && self.version.is_some() && self.content().is_empty();
            return require(is_exact, "`delete` needs `name` and `version`, and takes no files");
        }
        self.content().lint(lint)?;
        let from = self.from.as_ref().map(|from| from.to_string_lossy().into_owned());
        let is_known = [&from, &self.name, &self.version].into_iter().flatten().all(|text| !text.contains("${"));
        if is_known { self.carry_out(&lint.path("".as_ref()), &mut Shelf::default()).map(drop) } else { Ok(()) }
    }

    async fn play(self, context: &mut Context<'_>) -> Result<Outputs> {
        let scene = &mut *context.scene;
        let version = self.carry_out(context.folder, &mut scene.published.shelf()).map_err(StepError::failed)?;
        // A Namespace that was made for an earlier version may be in no inventory by the end.
        scene.created.may_be_more = true;
        scene.timeline.note(Lane::Commit, self.to_string());
        Ok(Outputs::value("version", version))
    }
}

impl fmt::Display for Chart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let from = self.from.as_ref().map(|from| format!("from {}", from.display()));
        let words = [self.name.as_deref(), self.version.as_deref(), from.as_deref(), self.delete.then_some("deleted")];
        write!(f, "chart {}", words.into_iter().flatten().collect::<Vec<_>>().join(" "))
    }
}
