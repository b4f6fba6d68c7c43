//! The kinds and annotations that mean something to the passes.

/// A kind, and the one version in which Config Sync understands it.
#[derive(Clone, Copy)]
pub struct Kind {
    pub group: &'static str,
    pub version: &'static str,
    pub name: &'static str,
}

pub const CONFIG_MANAGEMENT: &str = "configmanagement.gke.io";

const fn config_management(name: &'static str) -> Kind {
    Kind { group: CONFIG_MANAGEMENT, version: "v1", name }
}

pub const NAMESPACE: Kind = Kind { group: "", version: "v1", name: "Namespace" };
pub const CRD: Kind = Kind { group: "apiextensions.k8s.io", version: "v1", name: "CustomResourceDefinition" };
pub const CLUSTER: Kind = Kind { group: "clusterregistry.k8s.io", version: "v1alpha1", name: "Cluster" };
pub const CLUSTER_SELECTOR: Kind = config_management("ClusterSelector");
pub const HIERARCHY_CONFIG: Kind = config_management("HierarchyConfig");
pub const NAMESPACE_SELECTOR: Kind = config_management("NamespaceSelector");
pub const REPO: Kind = config_management("Repo");
pub const SYNC: Kind = config_management("Sync");

/// The annotation that names a `ClusterSelector`.
pub const BY_CLUSTER_SELECTOR: &str = "configmanagement.gke.io/cluster-selector";
/// The annotation that lists clusters' names.
pub const BY_CLUSTER_NAME: &str = "configsync.gke.io/cluster-name-selector";
/// The annotation that names a `NamespaceSelector`.
pub const BY_NAMESPACE_SELECTOR: &str = "configmanagement.gke.io/namespace-selector";
