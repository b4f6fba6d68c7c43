//! `kubesync_patch`.

use kubesync_objects::{ObjectRef, patch};
use kubesync_plugin::{Attr, Block, Codec as _, Diagnostic, Dynamic, Resource, Result};
use serde_json::json;

use super::patching::Patching;
use crate::{Call, Kubesync, input};

/// Changes fields of an object that someone else owns, so that every change can be taken back.
///
/// It waits for the object, never creates it and never deletes it. When a field leaves the configuration, or the
/// resource is destroyed, the field gets its earlier value and owners back. See [Patches](../guides/patches.md).
#[derive(Block)]
pub struct Patch {
    /// The object's API version, such as `apps/v1`.
    #[tf(required, replace)]
    api_version: Attr<String>,
    /// The object's kind.
    #[tf(required, replace)]
    kind: Attr<String>,
    /// The object's namespace. For a namespaced kind the default is `default`.
    #[tf(replace)]
    namespace: Attr<String>,
    /// The object's name.
    #[tf(required, replace)]
    name: Attr<String>,
    /// The fields to set, as an HCL value or as YAML or JSON text. Lists merge by the server's keys. In text, `null`
    /// and `$patch: delete` mean absent, as with kubectl; in an HCL value, `null` means not set.
    #[expect(clippy::struct_field_names, reason = "it is the attribute's name")]
    patch: Attr<Dynamic>,
    /// Field managers whose values are not worth restoring. A field that only they had set is deleted when it leaves
    /// the configuration.
    adopt_from: Attr<Vec<Attr<String>>>,
    #[tf(flatten)]
    patching: Patching,
}

impl Patch {
    /// The patch, as far as it is known.
    fn patch(&self) -> Result<patch::Patch> {
        let [api_version, kind, name] =
            [&self.api_version, &self.kind, &self.name].map(|it| it.text().unwrap_or_default());
        let target = ObjectRef::new(api_version, kind, self.namespace.text(), name);
        let content = input::known(&self.patch).filter(|_| self.has_known_target()).map(input::document).transpose();
        let content = content.map_err(|error| error.at("patch"))?.unwrap_or_else(|| json!({}));
        self.patching.complete(patch::Patch {
            adopt_from: input::strings(&self.adopt_from),
            ..patch::Patch::new(target, content)
        })
    }

    fn has_known_target(&self) -> bool {
        ![&self.api_version, &self.kind, &self.namespace, &self.name].into_iter().any(Attr::is_unknown)
    }
}

impl Resource for Patch {
    type Provider = Kubesync;
    const NAME: &str = "kubesync_patch";

    fn validate(&self) -> Vec<Diagnostic> {
        self.patch().err().into_iter().collect()
    }

    async fn plan(&mut self, prior: Option<&Self>, call: &mut Call) -> Result<()> {
        let is_known = self.has_known_target()
            && self.patch.clone().encode().is_known()
            && self.adopt_from.clone().encode().is_known();
        let patch = is_known.then_some(self.patch()?);
        self.patching.plan(prior.map(|prior| &prior.patching), patch, call).await.map(drop)
    }

    async fn plan_destroy(&self, call: &mut Call) -> Result<()> {
        self.patching.plan_destroy(&self.patch()?, call).await
    }

    async fn create(&mut self, call: &mut Call) -> Result<()> {
        self.patching.create(&self.patch()?, call).await
    }

    async fn read(mut self, call: &mut Call) -> Result<Option<Self>> {
        Ok(self.patching.read(&self.patch()?, call).await?.then_some(self))
    }

    async fn update(&mut self, _: &Self, call: &mut Call) -> Result<()> {
        self.patching.update(&self.patch()?, call).await
    }

    async fn delete(&self, call: &mut Call) -> Result<()> {
        self.patching.delete(&self.patch()?, call).await
    }
}
