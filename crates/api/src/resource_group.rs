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
    /// Other ResourceGroups that count as members. A sync's has none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub subgroups: Vec<Subgroup>,
}

/// A ResourceGroup that is a member of another.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub struct Subgroup {
    /// The namespace.
    pub namespace: String,
    /// The name.
    pub name: String,
}

/// An object in an inventory. Empty strings are written out.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize, JsonSchema)]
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
    /// One entry for each subgroup.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub subgroup_statuses: Vec<SubgroupStatus>,
}

/// A condition of the group, or of a member.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GroupCondition {
    /// `Reconciling`, `Stalled`, or for a member `OwnershipOverlap`.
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
    /// Its health.
    pub status: Health,
    /// Why it has failed, and whether another inventory owns it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<GroupCondition>,
    /// What the last apply meant to do with it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub strategy: Option<Strategy>,
    /// How the write went.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actuation: Option<Progress>,
    /// How the wait after it went.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reconcile: Option<Progress>,
    /// The first seven characters of the commit that wrote it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub source_hash: String,
}

/// How a subgroup is.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub struct SubgroupStatus {
    /// The subgroup.
    #[serde(flatten)]
    pub subgroup: Subgroup,
    /// Its health.
    pub status: Health,
    /// As for a member.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<GroupCondition>,
}

/// An object's state, by the rules of kstatus.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum Health {
    /// It is ready.
    Current,
    /// It is not ready yet.
    InProgress,
    /// Its controller has given up.
    Failed,
    /// It is being deleted.
    Terminating,
    /// It does not exist.
    NotFound,
    /// It has not been looked at, or is not as the source declares it.
    Unknown,
}

/// What an apply means to do with an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum Strategy {
    /// Write it.
    Apply,
    /// Prune it.
    Delete,
}

/// How a write, or the wait after it, went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum Progress {
    /// It has not ended.
    Pending,
    /// It went well.
    Succeeded,
    /// It was not tried.
    Skipped,
    /// It went badly.
    Failed,
    /// The wait outlasted the sync's `reconcileTimeout`.
    Timeout,
}
