//! Where a bundle's objects come from, and the digest by which a plan sees that this has changed.

use std::{fmt, io, path::Path, sync::Arc};

use kubesync_infra::tools::Tools;
use kubesync_objects::{Object, ObjectId, bundle::is_dormant};
use kubesync_plugin::{Attr, Blocks, Diagnostic, Result};
use kubesync_source::{Toolbox, helm::Package};
use serde::Serialize;
use sha2::{Digest as _, Sha256};

use super::{Bundle, files};
use crate::{Call, input};

/// As much as can be had without a cluster.
pub enum Source {
    /// Some setting is not known until the apply.
    Unknown,
    /// Those of `manifests` or of `path`.
    Text(Text),
    /// The chart of `helm`. One whose version is exact is not pulled until it has to be rendered.
    Chart(Option<Package>),
}

pub struct Text {
    pub members: Vec<Object>,
    /// The hooks of a rendered chart that no install would make.
    pub left_out: Vec<ObjectId>,
}

#[derive(Default)]
pub struct Digest(Sha256);

impl Digest {
    pub fn add(&mut self, part: &impl Serialize) -> Result<()> {
        serde_json::to_writer(io::BufWriter::new(self), part).map_err(Diagnostic::bug)
    }
}

impl io::Write for Digest {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(&self.0.clone().finalize()[..8]))
    }
}

/// Where `helm` and `kustomize` come from.
pub fn tools() -> Result<Arc<dyn Toolbox>> {
    Ok(Arc::new(Tools::from_env().map_err(|error| Diagnostic::error("Cannot find the renderers", error))?))
}

impl Bundle {
    /// Checks what the configuration alone tells.
    pub(super) fn check_source(&self) -> Result<()> {
        self.require_one_source()?;
        if let Some(helm) = self.helm.get() {
            helm.chart().map_err(|error| error.at("helm"))?;
        }
        self.manifests_if_known()?.map(|text| self.declare(text.members, None)).transpose().map(drop)
    }

    fn require_one_source(&self) -> Result<()> {
        let is_set = [self.manifests.get().is_some(), self.path.get().is_some(), self.helm.get().is_some()];
        let has_none = self.manifests.is_null() && self.path.is_null() && self.helm.is_null();
        if has_none || is_set.into_iter().filter(|is_set| *is_set).count() > 1 {
            return Err(Diagnostic::error("Invalid bundle", "give exactly one of `manifests`, `path` and `helm`."));
        }
        Ok(())
    }

    /// Reads the source, and notes its digest.
    pub(super) async fn load(&mut self, call: &Call) -> Result<Source> {
        self.require_one_source()?;
        if self.path.is_null() && self.helm.is_null() {
            self.digest = Attr::Null;
            return Ok(self.manifests_if_known()?.map_or(Source::Unknown, Source::Text));
        }
        self.digest = Attr::Unknown;
        let mut digest = Digest::default();
        let source = match (self.path.text(), self.helm.get()) {
            _ if !self.is_shape_known() => return Ok(Source::Unknown),
            (Some(path), _) => {
                let objects = files::read(Path::new(path), self.allow_empty.is_true()).await;
                let text = self.text(objects.map_err(|error| error.at("path"))?)?;
                digest.add(&text.members)?;
                Source::Text(text)
            }
            (_, Some(helm)) if !self.name.is_unknown() && helm.is_known(call)? => {
                digest.add(&(self.name.text(), self.namespace(), self.r#override.get().map(Blocks::to_json)))?;
                Source::Chart(helm.add_to(&mut digest, call).await.map_err(|error| error.at("helm"))?)
            }
            _ => return Ok(Source::Unknown),
        };
        self.digest = Attr::Known(digest.to_string());
        Ok(source)
    }

    pub(super) fn manifests_if_known(&self) -> Result<Option<Text>> {
        let Some(value) = input::known(&self.manifests) else { return Ok(None) };
        let declared = input::objects(value).map_err(|error| error.at("manifests"))?;
        self.is_shape_known()
            .then(|| self.text(declared.into_iter().map(|it| it.object.folded()).collect()))
            .transpose()
    }

    fn text(&self, objects: Vec<Object>) -> Result<Text> {
        let (left_out, members): (Vec<_>, _) = self.shape(objects)?.into_iter().partition(is_dormant);
        Ok(Text { members, left_out: left_out.iter().map(Object::id).collect() })
    }
}
