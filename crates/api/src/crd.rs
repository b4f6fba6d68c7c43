//! CustomResourceDefinitions, generated from this crate's types.

use serde_json::{Value, json};

use crate::{
    operator_config::{self, OperatorConfig},
    resource_group::{self, ResourceGroupSpec, ResourceGroupStatus},
    schema::{Schema, Type},
    sync::{self, SyncKind, SyncStatus},
};

/// The CRDs that a sync engine needs: RootSync, RepoSync and ResourceGroup.
pub fn config_sync() -> [Value; 3] {
    let with_status = |spec, status| Schema {
        kind: Some(Type::Object),
        properties: [("spec".to_owned(), spec), ("status".to_owned(), status)].into(),
        ..Schema::default()
    };
    let [root, repo] = SyncKind::ALL.map(|kind| {
        let schema = with_status(kind.spec_schema(), Schema::of::<SyncStatus>());
        let mut crd = definition(sync::API_VERSION, kind.as_str(), &schema);
        // The older version has the same fields, so it needs no conversion.
        let stored = crd["spec"]["versions"][0].take();
        let mut older = stored.clone();
        (older["name"], older["storage"]) = (json!("v1alpha1"), json!(false));
        crd["spec"]["versions"] = json!([stored, older]);
        crd
    });
    let inventory = with_status(Schema::of::<ResourceGroupSpec>(), Schema::of::<ResourceGroupStatus>());
    [root, repo, definition(resource_group::API_VERSION, resource_group::KIND, &inventory)]
}

/// The CRD of Managed Prometheus' OperatorConfig.
pub fn operator_config() -> Value {
    definition(operator_config::API_VERSION, operator_config::KIND, &Schema::of::<OperatorConfig>())
}

fn definition(api_version: &str, kind: &str, schema: &Schema) -> Value {
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    let singular = kind.to_lowercase();
    let mut version =
        json!({ "name": version, "served": true, "storage": true, "schema": { "openAPIV3Schema": schema } });
    if schema.properties.contains_key("status") {
        version["subresources"] = json!({ "status": {} });
    }
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": { "name": format!("{singular}s.{group}") },
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": { "kind": kind, "singular": singular, "plural": format!("{singular}s") },
            "versions": [version],
        },
    })
}
