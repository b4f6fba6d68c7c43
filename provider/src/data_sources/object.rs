//! `kubesync_object`.

use std::collections::BTreeMap;

use kubesync_objects::{Object, ObjectRef};
use kubesync_plugin::{Attr, Block, DataSource, Diagnostic, Dynamic, Result};

use super::Source;
use crate::{
    Call, Kubesync,
    explain::Explain,
    wait_for::{Expectations, WaitFor},
};

/// Reads one Kubernetes object of any kind.
///
/// As a data source, all that it reads is stored in the state. As an ephemeral resource, nothing is.
#[derive(Block)]
pub struct LiveObject {
    /// The object's API version, such as `apps/v1`.
    #[tf(required)]
    api_version: Attr<String>,
    /// The object's kind.
    #[tf(required)]
    kind: Attr<String>,
    /// The object's namespace. For a namespaced kind the default is `default`.
    namespace: Attr<String>,
    /// The object's name.
    #[tf(required)]
    name: Attr<String>,
    /// If the object does not exist, give a null `object` rather than an error.
    allow_missing: Attr<bool>,
    /// Wait until the object exists, and has all that this block asks for.
    #[tf(block)]
    wait_for: Attr<WaitFor>,
    /// The object, without `managedFields`. A Secret's values read `(hidden)` here.
    #[tf(computed)]
    object: Attr<Dynamic>,
    /// A Secret's values that are text, decoded.
    #[tf(computed, sensitive)]
    secret_data: Attr<BTreeMap<String, String>>,
    #[tf(flatten)]
    source: Source,
}

impl DataSource for LiveObject {
    type Provider = Kubesync;
    const NAME: &str = "kubesync_object";

    async fn read(&mut self, call: &mut Call) -> Result<()> {
        let [api_version, kind, name] =
            [&self.api_version, &self.kind, &self.name].map(|it| it.text().unwrap_or_default());
        let (cluster, target) =
            (self.source.connect(call).await?, ObjectRef::new(api_version, kind, self.namespace.text(), name));
        let live = match self.wait_for {
            Attr::Known(_) => {
                Some(Expectations::new(&self.wait_for, Some(&Object::new(&target)))?.wait(&cluster, &target).await?)
            }
            _ => cluster.get(&target).await.map_err(Explain::explain)?,
        };
        let Some(live) = live else {
            if self.allow_missing.is_true() {
                return Ok(());
            }
            cluster.kind_to_write(api_version, kind).await.map_err(Explain::explain)?;
            let advice = "Add a `wait_for` block to wait for it, or set `allow_missing = true`.";
            return Err(Diagnostic::error("The object does not exist", format!("there is no {target}.")).and(advice));
        };
        self.object = Attr::Known(Dynamic::from(&super::exposed(&live)));
        self.secret_data = live.is_secret().then(|| live.secret_texts()).into();
        Ok(())
    }
}
