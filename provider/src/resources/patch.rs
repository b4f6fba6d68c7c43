//! `kubesync_patch`.

use kubesync_objects::{ObjectRef, patch};
use kubesync_plugin::{Attr, Block, Codec as _, Dynamic, Result};
use serde_json::json;

use super::patching::{Patching, Subject};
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
        Ok(patch::Patch { adopt_from: input::strings(&self.adopt_from), ..patch::Patch::new(target, content) })
    }

    fn is_known(&self) -> bool {
        self.has_known_target() && self.patch.clone().encode().is_known() && self.adopt_from.clone().encode().is_known()
    }
}
