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

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    /// One line for each field: its path, its type, and what decides how it is merged and whether it may be left out.
    fn fields(crd: &Value, version: &Value) -> BTreeSet<String> {
        fn walk(schema: &Schema, path: &str, lines: &mut BTreeSet<String>) {
            let Schema { kind, int_or_string, list_map_keys, map_type, required, .. } = schema;
            let required: BTreeSet<_> = required.iter().collect();
            lines.insert(format!("{path} {kind:?} {int_or_string} {list_map_keys:?} {map_type:?} {required:?}"));
            for (name, field) in &schema.properties {
                if !(path.is_empty() && ["apiVersion", "kind", "metadata", "status"].contains(&name.as_str())) {
                    walk(field, &format!("{path}.{name}"), lines);
                }
            }
            for member in schema.items.iter().chain(&schema.additional_properties) {
                walk(member, &format!("{path}[]"), lines);
            }
        }
        let served = crd["spec"]["versions"].as_array().unwrap().iter().find(|served| served["name"] == *version);
        let schema = serde_json::from_value(served.unwrap()["schema"]["openAPIV3Schema"].clone()).unwrap();
        let mut lines = BTreeSet::new();
        walk(&schema, "", &mut lines);
        lines
    }

    #[test]
    fn our_types_have_exactly_the_fields_of_the_upstream_crds() {
        let Some(folder) = std::env::var_os("KUBESYNC_TEST_CRDS") else {
            eprintln!("skipped: KUBESYNC_TEST_CRDS does not name a folder with the upstream CRDs");
            return;
        };
        let [root, repo, _] = config_sync();
        for ours in [root, repo, operator_config()] {
            let name = ours["spec"]["names"]["singular"].as_str().unwrap();
            let text = std::fs::read_to_string(std::path::Path::new(&folder).join(format!("{name}.yaml"))).unwrap();
            let upstream: Value = serde_saphyr::from_str(&text).unwrap();
            for version in ours["spec"]["versions"].as_array().unwrap().iter().map(|it| &it["name"]) {
                let (ours, upstream) = (fields(&ours, version), fields(&upstream, version));
                let different: Vec<_> = ours.symmetric_difference(&upstream).collect();
                assert!(different.is_empty(), "{name} {version}: {different:#?}");
            }
        }
    }

    #[test]
    fn a_repo_sync_lacks_what_only_a_root_sync_may_set() {
        let [root, repo, _] = config_sync().map(|crd| fields(&crd, &crd["spec"]["versions"][0]["name"]));
        let has_role_refs = |lines: &BTreeSet<String>| lines.iter().any(|line| line.contains("override.roleRefs"));
        assert!(has_role_refs(&root) && !has_role_refs(&repo));
    }
}
