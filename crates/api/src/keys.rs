//! The labels, annotations, finalizers and fixed names that Config Sync uses.

pub use kubesync_meta::keys::*;

/// Where RootSyncs, reconcilers and copied Secrets live.
pub const SYSTEM_NAMESPACE: &str = "config-management-system";
/// Where Config Sync's collector of metrics runs.
pub const MONITORING_NAMESPACE: &str = "config-management-monitoring";
/// The field manager of synced objects.
pub const FIELD_MANAGER: &str = "configsync.gke.io";
/// Marks the Config Sync CRDs that kubesync installed. The built-in engine serves no others.
pub const BUILTIN_ENGINE_LABEL: &str = "kubesync.io/builtin-engine";
/// Annotation of a sync. If it is `true`, the built-in engine waits only for Namespaces and CRDs to be ready.
pub const ASSUME_READY: &str = "kubesync.io/assume-ready";

/// Annotation that is `enabled` on a synced object, and `disabled` in a source that lets go of one.
pub const MANAGED: &str = "configmanagement.gke.io/managed";
/// Annotation of a synced object: the reconciler that manages it.
pub const MANAGER: &str = "configsync.gke.io/manager";
/// Annotation of a synced object: the cluster's name, if it has one.
pub const CLUSTER_NAME: &str = "configmanagement.gke.io/cluster-name";
/// The `ConfigMap` in [`SYSTEM_NAMESPACE`] from which the manager takes its variables when it starts.
pub const MANAGER_SETTINGS: &str = "reconciler-manager";
/// The variable there that names the cluster for selectors.
pub const CLUSTER_NAME_SETTING: &str = "CLUSTER_NAME";
/// Annotation of an object in a source that is for local tools, and is not synced.
pub const LOCAL_CONFIG: &str = "config.kubernetes.io/local-config";
/// Label of a reconciler's pod: the name of its Deployment.
pub const DEPLOYMENT_NAME: &str = "configsync.gke.io/deployment-name";
/// Annotation of a sync that holds its [`DeletionPolicy`](crate::sync::DeletionPolicy).
pub const DELETION_POLICY: &str = "configsync.gke.io/deletion-propagation-policy";
/// Annotation of a RootSync: whether its source has a dynamic `NamespaceSelector`.
pub const DYNAMIC_SELECTORS: &str = "configsync.gke.io/dynamic-ns-selector-enabled";
