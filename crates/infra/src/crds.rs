//! The CRDs that test clusters get, which are generated from the project's own types.

use kubesync_objects::{InvalidObject, Object};

/// Those of RootSync, RepoSync and ResourceGroup.
pub fn config_sync() -> Result<Vec<Object>, InvalidObject> {
    kubesync_api::crd::config_sync().into_iter().map(Object::try_from).collect()
}

/// That of Managed Prometheus' OperatorConfig.
pub fn operator_config() -> Result<Object, InvalidObject> {
    kubesync_api::crd::operator_config().try_into()
}

/// The kinds that only sources use. A release of Config Sync defines them too, so a step can look for their objects.
pub fn of_sources() -> Result<Vec<Object>, InvalidObject> {
    let kinds = [
        ("clusterregistry.k8s.io", "v1alpha1", "Cluster"),
        ("configmanagement.gke.io", "v1", "ClusterSelector"),
        ("configmanagement.gke.io", "v1", "HierarchyConfig"),
        ("configmanagement.gke.io", "v1", "NamespaceSelector"),
    ];
    let define = |(group, version, kind): (&str, &str, &str)| {
        let plural = format!("{}s", kind.to_lowercase());
        let schema = serde_json::json!({ "openAPIV3Schema": { "type": "object", "x-kubernetes-preserve-unknown-fields": true } });
        Object::try_from(serde_json::json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": { "name": format!("{plural}.{group}"), "annotations": { "api-approved.kubernetes.io": "unapproved" } },
            "spec": {
                "group": group,
                "scope": if kind == "Cluster" { "Namespaced" } else { "Cluster" },
                "names": { "kind": kind, "plural": plural },
                "versions": [{ "name": version, "served": true, "storage": true, "schema": schema }],
            },
        }))
    };
    kinds.into_iter().map(define).collect()
}
