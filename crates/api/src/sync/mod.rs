//! RootSyncs and RepoSyncs.

mod spec;
mod status;
mod validate;
mod verdict;

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

pub use self::{spec::*, status::*, verdict::Verdict};
use crate::{keys, schema::Schema};

/// The API group of both kinds.
pub const GROUP: &str = "configsync.gke.io";
/// The version that we read and write.
pub const API_VERSION: &str = "configsync.gke.io/v1beta1";

/// A RootSync or a RepoSync, as read from a cluster.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct SyncObject {
    /// Which of the two it is.
    pub kind: SyncKind,
    /// Its metadata.
    pub metadata: SyncMetadata,
    /// What to sync.
    #[serde(default)]
    pub spec: SyncSpec,
    /// How that went.
    #[serde(default)]
    pub status: SyncStatus,
}

/// The metadata that bears on syncing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[expect(missing_docs, reason = "the fields are Kubernetes'")]
pub struct SyncMetadata {
    pub name: String,
    pub namespace: String,
    pub generation: i64,
    pub annotations: BTreeMap<String, String>,
    pub finalizers: Vec<String>,
    pub deletion_timestamp: Option<String>,
}

impl SyncObject {
    /// Its kind, namespace and name.
    pub fn id(&self) -> SyncId {
        SyncId { kind: self.kind, namespace: self.metadata.namespace.clone(), name: self.metadata.name.clone() }
    }

    /// What its deletion does to the objects that it manages.
    pub fn deletion_policy(&self) -> DeletionPolicy {
        let annotation = self.metadata.annotations.get(keys::DELETION_POLICY);
        annotation.and_then(|policy| policy.parse().ok()).unwrap_or(DeletionPolicy::Orphan)
    }
}

/// What the deletion of a sync does to the objects that it manages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeletionPolicy {
    /// They stay, without Config Sync's labels and annotations.
    Orphan,
    /// They are deleted first.
    Foreground,
}

impl std::str::FromStr for DeletionPolicy {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let named = [Self::Orphan, Self::Foreground].into_iter().find(|policy| policy.to_string() == text);
        named.ok_or_else(|| format!(r#"{text:?} is not one of "Orphan", "Foreground""#))
    }
}

impl fmt::Display for DeletionPolicy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// The two kinds of sync.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
pub enum SyncKind {
    /// Syncs anything in the cluster.
    RootSync,
    /// Syncs into its own namespace.
    RepoSync,
}

impl SyncKind {
    /// Both kinds.
    pub const ALL: [Self; 2] = [Self::RootSync, Self::RepoSync];

    /// The Kubernetes kind.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::RootSync => "RootSync",
            Self::RepoSync => "RepoSync",
        }
    }

    /// The part of [`SyncSpec`] that this kind has.
    pub fn spec_schema(self) -> Schema {
        let mut schema = Schema::of::<SyncSpec>();
        if self == Self::RepoSync {
            let root_only =
                [("helm", ["namespace", "deployNamespace"]), ("override", ["namespaceStrategy", "roleRefs"])];
            for (block, fields) in root_only {
                if let Some(block) = schema.at_mut(&[block]) {
                    block.properties.retain(|name, _| !fields.contains(&name.as_str()));
                }
            }
            if let Some(format) = schema.at_mut(&["sourceFormat"]) {
                format.allowed.retain(|format| format == "unstructured");
            }
        }
        schema
    }
}

/// Names a sync, and everything that Config Sync names after it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SyncId {
    /// Its kind.
    pub kind: SyncKind,
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
}

impl SyncId {
    /// The RootSync of that name.
    pub fn root(name: impl Into<String>) -> Self {
        Self { kind: SyncKind::RootSync, namespace: keys::SYSTEM_NAMESPACE.to_owned(), name: name.into() }
    }

    /// The RepoSync of that name.
    pub fn repo(namespace: impl Into<String>, name: impl Into<String>) -> Self {
        Self { kind: SyncKind::RepoSync, namespace: namespace.into(), name: name.into() }
    }

    /// The name of its reconciler's Deployment and ServiceAccount.
    pub fn reconciler(&self) -> String {
        let Self { kind, namespace, name } = self;
        match (kind, name.as_str()) {
            (SyncKind::RootSync, "root-sync") => "root-reconciler".to_owned(),
            (SyncKind::RootSync, _) => format!("root-reconciler-{name}"),
            (SyncKind::RepoSync, "repo-sync") => format!("ns-reconciler-{namespace}"),
            (SyncKind::RepoSync, _) => format!("ns-reconciler-{namespace}-{name}-{}", name.len()),
        }
    }

    /// The value of the `configsync.gke.io/manager` annotation on its objects.
    pub fn manager(&self) -> String {
        let Self { kind, namespace, name } = self;
        match (kind, name.as_str()) {
            (SyncKind::RootSync, "root-sync") => ":root".to_owned(),
            (SyncKind::RootSync, _) => format!(":root_{name}"),
            (SyncKind::RepoSync, "repo-sync") => namespace.clone(),
            (SyncKind::RepoSync, _) => format!("{namespace}_{name}"),
        }
    }

    /// The ID of its inventory.
    pub fn inventory(&self) -> String {
        format!("{}_{}", self.namespace, self.name)
    }

    /// The ID of the ApplySet that its objects are part of.
    pub fn applyset(&self) -> String {
        keys::applyset_id(&self.name, &self.namespace, self.kind.as_str(), GROUP)
    }
}

impl From<&SyncId> for kubesync_meta::reference::ObjectRef {
    fn from(sync: &SyncId) -> Self {
        Self::new(API_VERSION, sync.kind.as_str(), Some(&sync.namespace), &sync.name)
    }
}

impl fmt::Display for SyncId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.kind.as_str(), self.namespace, self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_those_that_config_sync_derives() {
        let root = SyncId::root("root-sync");
        assert_eq!(root.applyset(), "applyset-e22zDPwKdkFqCzUzScEvOv2nZZ55DLNRI-wrMTICH94-v1");
        assert_eq!([root.reconciler(), root.manager()], ["root-reconciler", ":root"]);
        let tenant = SyncId::repo("tenant", "norun");
        assert_eq!([tenant.reconciler(), tenant.manager()], ["ns-reconciler-tenant-norun-5", "tenant_norun"]);
    }
}
