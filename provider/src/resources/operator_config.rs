//! `kubesync_operator_config`.

use std::sync::LazyLock;

use kubesync_api::{operator_config as api, schema::Schema};
use kubesync_objects::{
    Cluster, ObjectRef, Path,
    patch::{Patch, Typed},
};
use kubesync_plugin::{Attr, Block, Codec as _, Diagnostic, Resource, Result, Value};
use serde::Deserialize as _;

use super::patching::Patching;
use crate::{
    Call, Kubesync, input,
    mirror::{Mirror, Original},
};

const ENABLE_FILTER: [&str; 3] = ["collection", "filter", "enableMatchOneOf"];

impl Original for api::OperatorConfig {
    fn schema() -> &'static Schema {
        static SCHEMA: LazyLock<Schema> = LazyLock::new(Schema::of::<api::OperatorConfig>);
        &SCHEMA
    }
}

/// Configures Google Managed Prometheus, by patching the OperatorConfig that GKE creates.
///
/// It is a [`kubesync_patch`](patch.md) with typed blocks. Delete a line, and the setting leaves the cluster, even if
/// someone had set it with `kubectl patch` before. A removed block goes as a whole if everything in it was set by
/// this resource or by an adopted manager. Destroy leaves the object as it was found.
#[derive(Block)]
pub struct OperatorConfig {
    /// The object's name.
    #[tf(default = api::NAME, replace)]
    name: Attr<String>,
    /// The object's namespace.
    #[tf(default = api::NAMESPACE, replace)]
    namespace: Attr<String>,
    /// Field managers whose values are not worth restoring. A field that only they had set is deleted when it leaves
    /// the configuration.
    #[tf(default = Value::List(vec!["kubectl-patch".into(), "kubectl-edit".into()]))]
    adopt_from: Attr<Vec<Attr<String>>>,
    #[tf(flatten)]
    patching: Patching,
    #[tf(flatten)]
    settings: Mirror<api::OperatorConfig>,
}

impl OperatorConfig {
    fn patch(&self) -> Result<Patch> {
        let target =
            ObjectRef::new(api::API_VERSION, api::KIND, self.namespace.text(), self.name.text().unwrap_or_default());
        // An operator that finds this switch unset keeps an old filter, so there `false` is not the same as none.
        let typed =
            Typed { blocks: Mirror::<api::OperatorConfig>::block_paths(), exact: vec![Path::fields(&ENABLE_FILTER)] };
        let patch = Patch::new(target, self.settings.read().json);
        self.patching.complete(Patch { adopt_from: input::strings(&self.adopt_from), typed: Some(typed), ..patch })
    }
}

/// Newer operators ignore the selectors unless a switch is on, and then export, and bill, everything.
async fn has_idle_filter(cluster: &Cluster, patch: &Patch) -> bool {
    let (filter, switch) = (&patch.content["collection"]["filter"], Path::fields(&ENABLE_FILTER));
    if filter["matchOneOf"].as_array().is_none_or(Vec::is_empty) || switch.get(&patch.content).is_some() {
        return false;
    }
    let Ok(Some(live)) = cluster.get(&patch.target).await else { return false };
    let knows_switch =
        |schema: &Schema| ENABLE_FILTER.iter().try_fold(schema, |it, name| it.properties.get(*name)).is_some();
    switch.get(live.json()).is_none_or(|on| on != true)
        && cluster.schema(api::API_VERSION, api::KIND).await.is_ok_and(|schema| knows_switch(schema.root()))
}

impl Resource for OperatorConfig {
    type Provider = Kubesync;
    const NAME: &str = "kubesync_operator_config";

    fn validate(&self) -> Vec<Diagnostic> {
        let reading = self.settings.read();
        let violations =
            api::OperatorConfig::deserialize(&reading.json).map(|config| config.violations()).unwrap_or_default();
        let broken: Vec<_> =
            violations.iter().filter_map(|violation| reading.diagnose(&violation.field, violation)).collect();
        reading.problems.into_iter().chain(broken).chain(self.patch().err()).collect()
    }

    async fn plan(&mut self, prior: Option<&Self>, call: &mut Call) -> Result<()> {
        let is_known = self.settings.read().is_complete()
            && self.name.get().and(self.namespace.get()).is_some()
            && self.adopt_from.clone().encode().is_known();
        let patch = self.patch()?;
        let cluster =
            self.patching.plan(prior.map(|prior| &prior.patching), is_known.then(|| patch.clone()), call).await?;
        if let Some(cluster) = cluster
            && has_idle_filter(&cluster, &patch).await
        {
            let detail = "This cluster's operator ignores match_one_of, and exports every series, unless you also set `enable_match_one_of = true`.";
            call.report(
                Diagnostic::warning("The filter has no effect", detail)
                    .at("match_one_of")
                    .at("filter")
                    .at("collection"),
            );
        }
        Ok(())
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
