//! `kubesync_patch`.

use kubesync_objects::{ObjectRef, patch};
use kubesync_plugin::{Attr, Block, Codec as _, Dynamic, Result};
use serde_json::json;

use super::{
    patch_embedded,
    patching::{Patching, Subject},
};
use crate::input;

pub type Patch = Patching<AnyObject>;

/// Changes fields of an object that someone else owns, so that every change can be taken back.
///
/// It waits for the object, never creates it and never deletes it. When a field leaves the configuration, or the
/// resource is destroyed, the field gets its earlier value and owners back. See [Patches](../guides/patches.md).
#[derive(Block)]
pub struct AnyObject {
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
    patch: Attr<Dynamic>,
    /// The patch's own items inside strings that hold YAML or JSON, as a list of objects. Each has a `field`, such as
    /// `/data/mapRoles`, and either `items` with the `key` that tells a list's items apart, or a map's `entries`. `at`
    /// leads to a list or a map deeper in the document, and `format` is `yaml` or `json` for one that is missing or
    /// empty. See [Items inside a string](../guides/patches.md#items-inside-a-string).
    embedded: Attr<Dynamic>,
    /// Field managers whose values are not worth restoring. A field that only they had set is deleted when it leaves
    /// the configuration.
    adopt_from: Attr<Vec<Attr<String>>>,
}

impl AnyObject {
    fn has_known_target(&self) -> bool {
        ![&self.api_version, &self.kind, &self.namespace, &self.name].into_iter().any(Attr::is_unknown)
    }
}

impl Subject for AnyObject {
    const RESOURCE: &str = "kubesync_patch";

    fn patch(&self) -> Result<patch::Patch> {
        let [api_version, kind, name] =
            [&self.api_version, &self.kind, &self.name].map(|it| it.text().unwrap_or_default());
        let target = ObjectRef::new(api_version, kind, self.namespace.text(), name);
        let content = input::known(&self.patch).filter(|_| self.has_known_target()).map(input::document).transpose();
        let content = content.map_err(|error| error.at("patch"))?.unwrap_or_else(|| json!({}));
        let embedded = input::known(&self.embedded).filter(|_| self.has_known_target()).map(patch_embedded::read);
        let embedded = embedded.transpose().map_err(|error| error.at("embedded"))?.unwrap_or_default();
        Ok(patch::Patch {
            embedded,
            adopt_from: input::strings(&self.adopt_from),
            ..patch::Patch::new(target, content)
        })
    }

    fn is_known(&self) -> bool {
        self.has_known_target()
            && [&self.patch, &self.embedded].into_iter().all(|it| it.clone().encode().is_known())
            && self.adopt_from.clone().encode().is_known()
    }
}
