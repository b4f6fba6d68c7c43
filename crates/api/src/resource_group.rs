//! The ResourceGroup: a sync's inventory.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::sync::ConditionStatus;

/// The version that Config Sync writes.
pub const API_VERSION: &str = "kpt.dev/v1alpha1";
/// The kind.
pub const KIND: &str = "ResourceGroup";

/// The objects that a sync manages.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct ResourceGroupSpec {
    /// One entry for each object.
    pub resources: Vec<Member>,
}

/// An object in an inventory. Empty strings are written out.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
pub struct Member {
    /// The API group; empty for the core group.
    pub group: String,
    /// The kind.
    pub kind: String,
    /// The namespace; empty for a cluster-scoped object.
    pub namespace: String,
    /// The name.
    pub name: String,
}

/// What became of the inventory's objects.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ResourceGroupStatus {
    /// The generation that this status describes.
    pub observed_generation: i64,
    /// `Reconciling` and `Stalled`.
    pub conditions: Vec<GroupCondition>,
    /// One entry for each object.
    pub resource_statuses: Vec<MemberStatus>,
}

/// A condition of the whole group.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GroupCondition {
    /// `Reconciling` or `Stalled`.
    #[serde(rename = "type")]
    pub kind: String,
    /// Whether it holds.
    pub status: ConditionStatus,
    /// Why, in a word.
    #[serde(default)]
    pub reason: String,
    /// Why, for people.
    #[serde(default)]
    pub message: String,
    /// When `status` last changed, in RFC 3339.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_transition_time: Option<String>,
}

/// What became of one object.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MemberStatus {
    /// The object.
    #[serde(flatten)]
    pub member: Member,
    /// Its health: `Current`, `InProgress`, `Failed`, `Terminating`, `NotFound` or `Unknown`.
    pub status: String,
    /// `Apply` or `Delete`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub strategy: String,
    /// How the write went: `Pending`, `Succeeded`, `Skipped` or `Failed`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub actuation: String,
    /// How the wait after it went: the same values, or `Timeout`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reconcile: String,
    /// The first seven characters of the commit that wrote it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub source_hash: String,
}
