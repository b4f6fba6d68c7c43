//! `kubesync_operator_config`.

use std::sync::LazyLock;

use kubesync_api::{operator_config as api, schema::Schema};
use kubesync_objects::{
    Cluster, ObjectRef, Path,
    patch::{Error, Patch, Typed},
};
use kubesync_plugin::{Attr, Block, Codec as _, Diagnostic, Result, Value};
use serde::Deserialize as _;

use super::patching::{Patching, Subject};
use crate::{
    input,
    mirror::{Mirror, Original},
};

pub type OperatorConfig = Patching<Singleton>;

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
pub struct Singleton {
    /// The object's name.
    #[tf(default = api::NAME, replace)]
    name: Attr<String>,
    /// The object's namespace.
    #[tf(default = api::NAMESPACE, replace)]
    namespace: Attr<String>,
    /// Field managers whose values are not worth restoring. A field that only they had set is deleted when it leaves
    /// the configuration. With a manager of kubectl's in the list, so is a field whose writer the server does not know.
    #[tf(default = Value::List(vec!["kubectl-patch".into(), "kubectl-edit".into()]))]
    adopt_from: Attr<Vec<Attr<String>>>,
    #[tf(flatten)]
    settings: Mirror<api::OperatorConfig>,
}

impl Subject for Singleton {
    const RESOURCE: &str = "kubesync_operator_config";

    fn patch(&self) -> Result<Patch> {
        let target =
            ObjectRef::new(api::API_VERSION, api::KIND, self.namespace.text(), self.name.text().unwrap_or_default());
        // An operator that finds this switch unset keeps an old filter, so there `false` is not the same as none.
        let typed =
            Typed { blocks: Mirror::<api::OperatorConfig>::block_paths(), exact: vec![Path::fields(&ENABLE_FILTER)] };
        let patch = Patch::new(target, self.settings.read().json);
        Ok(Patch { adopt_from: input::strings(&self.adopt_from), typed: Some(typed), ..patch })
    }

    fn is_known(&self) -> bool {
        self.settings.read().is_complete()
            && self.name.get().and(self.namespace.get()).is_some()
            && self.adopt_from.clone().encode().is_known()
    }

    fn problems(&self) -> Vec<Diagnostic> {
        let reading = self.settings.read();
        let violations =
            api::OperatorConfig::deserialize(&reading.json).map(|config| config.violations()).unwrap_or_default();
        let broken: Vec<_> =
            violations.iter().filter_map(|violation| reading.diagnose(&violation.field, violation)).collect();
        reading.problems.into_iter().chain(broken).collect()
    }

    async fn advise(cluster: &Cluster, patch: &Patch) -> Result<Option<Diagnostic>, Error> {
        let detail = "This cluster's operator ignores match_one_of, and exports every series, unless you also set \
                      `enable_match_one_of = true`.";
        let warning = Diagnostic::warning("The filter has no effect", detail);
        Ok(has_idle_filter(cluster, patch).await?.then(|| warning.at("match_one_of").at("filter").at("collection")))
    }
}

/// Newer operators ignore the selectors unless a switch is on, and then export, and bill, everything.
async fn has_idle_filter(cluster: &Cluster, patch: &Patch) -> Result<bool, Error> {
    let (filter, switch) = (&patch.content["collection"]["filter"], Path::fields(&ENABLE_FILTER));
    if filter["matchOneOf"].as_array().is_none_or(Vec::is_empty) || switch.get(&patch.content).is_some() {
        return Ok(false);
    }
    let Some(live) = cluster.get(&patch.target).await? else { return Ok(false) };
    let knows_switch =
        |schema: &Schema| ENABLE_FILTER.iter().try_fold(schema, |it, name| it.properties.get(*name)).is_some();
    Ok(switch.get(live.json()).is_none_or(|on| on != true)
        && knows_switch(cluster.schema(api::API_VERSION, api::KIND).await?.root()))
}
