//! The `image` step.

use std::{collections::BTreeMap, fmt, path::PathBuf};

use kubesync_api::source::is_kustomization;
use kubesync_infra::git::Change;
use kubesync_scenario::{Capability, Form, Lint, Modifiers, RepoPath, require};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::content::Content;
use crate::{
    context::{Context, Outputs, Play},
    error::{Result, StepError},
    outcome::Lane,
    published::{DEFAULT_TAG, check_name, check_tag},
};

/// Publishes an OCI image that holds these files and no others, or deletes one.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Image {
    /// Its name in the scenario's registry, after `${registry.host}/`.
    name: String,
    /// By default, `latest`.
    tag: Option<String>,
    /// A folder or a file to copy in, as it is.
    from: Option<PathBuf>,
    /// Its place in the image. By default a folder's content goes to the top, and a file keeps its name.
    to: Option<RepoPath>,
    /// For each path: text, an object, or a list of objects.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Value>")]
    write: BTreeMap<RepoPath, Value>,
    /// Writes each file this many times, with `${index}` in its path and content counting from 1.
    copies: Option<std::num::NonZeroU16>,
    /// Deletes the image that has the tag, so that its digest is unknown too.
    #[serde(default)]
    delete: bool,
}

impl Image {
    fn content(&self) -> Content<'_> {
        Content { from: self.from.as_deref(), to: self.to.as_ref(), write: &self.write, copies: self.copies }
    }

    fn tag(&self) -> &str {
        self.tag.as_deref().unwrap_or(DEFAULT_TAG)
    }

    fn check_names(&self) -> Result<(), String> {
        check_name(&self.name).and(check_tag(self.tag()))
    }
}

impl Play for Image {
    const FORM: Form = Form { outputs: &["digest"], ..Form::PLAIN };

    fn needs(&self) -> &'static [Capability] {
        if self.write.keys().any(|path| is_kustomization(path.0.as_str())) {
            &[Capability::Engine, Capability::OwnCluster]
        } else {
            &[Capability::Engine]
        }
    }

    fn lint(&self, _: &Modifiers, lint: &mut Lint<'_>) -> Result<(), String> {
        require(self.delete == self.content().is_empty(), "`image` needs either `delete`, or `from` or `write`")?;
        self.check_names().and(self.content().lint(lint))
    }

    async fn play(self, context: &mut Context<'_>) -> Result<Outputs> {
        self.check_names().map_err(StepError::failed)?;
        let (scene, name, tag) = (&mut *context.scene, &self.name, self.tag());
        let digest = if self.delete {
            let mut store = scene.published.shelf();
            let digest = store.digest(name, tag).map(str::to_owned).filter(|_| store.delete_image(name, tag));
            digest.ok_or_else(|| StepError::failed(format_args!("there is no image {name}:{tag} to delete")))?
        } else {
            let write = self.content().files(context.folder).map_err(StepError::failed)?;
            let change = Change { write, ..Change::default() };
            scene.before_publishing(&change).await?;
            scene.published.shelf().push_image(name, tag, &change.write).map_err(StepError::broken)?
        };
        scene.timeline.note(Lane::Commit, self.to_string());
        Ok(Outputs::value("digest", digest))
    }
}

impl fmt::Display for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "image {}:{}{}", self.name, self.tag(), if self.delete { " deleted" } else { "" })
    }
}
