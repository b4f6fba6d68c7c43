//! The status of both kinds of sync.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How syncing went.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct SyncStatus {
    /// The generation that the manager last acted on.
    pub observed_generation: i64,
    /// The reconciler's name.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reconciler: String,
    /// The last commit that synced cleanly. It is not withdrawn when that commit fails later.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub last_synced_commit: String,
    /// The conditions.
    pub conditions: Vec<Condition>,
    /// Fetching and parsing.
    pub source: StageStatus,
    /// Running Kustomize.
    pub rendering: StageStatus,
    /// Applying.
    pub sync: StageStatus,
}

impl SyncStatus {
    /// One stage's status.
    pub fn stage(&self, stage: Stage) -> &StageStatus {
        match stage {
            Stage::Source => &self.source,
            Stage::Rendering => &self.rendering,
            Stage::Sync => &self.sync,
        }
    }

    /// The condition of that type.
    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.kind == kind)
    }
}

/// A stage of syncing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    /// Fetching and parsing.
    Source,
    /// Running Kustomize.
    Rendering,
    /// Applying.
    Sync,
}

impl Stage {
    /// All stages.
    pub const ALL: [Self; 3] = [Self::Source, Self::Rendering, Self::Sync];
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Source => "source",
            Self::Rendering => "rendering",
            Self::Sync => "sync",
        })
    }
}

/// How one stage went.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct StageStatus {
    /// The commit that it last worked on; empty when fetching failed.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub commit: String,
    /// When, in RFC 3339.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_update: Option<String>,
    /// The git source that it worked on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub git_status: Option<GitStatus>,
    /// The image that it worked on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub oci_status: Option<OciStatus>,
    /// The chart that it worked on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub helm_status: Option<HelmStatus>,
    /// Only for rendering: [`Self::RENDERING_SKIPPED`], [`Self::RENDERING_SUCCEEDED`], or what else is going on.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// What went wrong.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<SyncError>,
    /// How much went wrong.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_summary: Option<ErrorSummary>,
}

impl StageStatus {
    /// The source has no kustomization.
    pub const RENDERING_SKIPPED: &str = "Rendering skipped";
    /// Kustomize ran.
    pub const RENDERING_SUCCEEDED: &str = "Rendering succeeded";
}

/// A git source, with its defaults filled in.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[expect(missing_docs, reason = "the fields are the spec's")]
pub struct GitStatus {
    pub repo: String,
    pub branch: String,
    pub revision: String,
    pub dir: String,
}

/// An OCI source.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[expect(missing_docs, reason = "the fields are the spec's")]
pub struct OciStatus {
    pub image: String,
    pub dir: String,
}

/// A Helm source, with the version or the range that its spec gives.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[expect(missing_docs, reason = "the fields are the spec's")]
pub struct HelmStatus {
    pub repo: String,
    pub chart: String,
    pub version: String,
}

/// One error.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SyncError {
    /// The code without its prefix, such as `1047`.
    pub code: String,
    /// The message, which starts with `KNV1047:`.
    pub error_message: String,
    /// The objects or files that it is about.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub error_resources: Vec<ErrorResource>,
}

/// The code and the message's first paragraph, then the objects and their files.
impl fmt::Display for SyncError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = format!("KNV{}: ", self.code);
        let message = self.error_message.strip_prefix(&prefix).unwrap_or(&self.error_message);
        // The other paragraphs repeat the resources, and link to a page about the code.
        let repeats = ["source: ", "namespace: ", "metadata.name: ", "path: ", "For more information"];
        let paragraphs = message.split("\n\n").map(str::trim).filter(|paragraph| !paragraph.is_empty());
        let paragraphs: Vec<_> = paragraphs.filter(|it| !repeats.iter().any(|start| it.starts_with(start))).collect();
        write!(f, "{prefix}{}", paragraphs.join(" ").replace('\n', " "))?;
        self.error_resources.iter().try_for_each(|resource| write!(f, " ({resource})"))
    }
}

/// An object or a file that an error is about.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ErrorResource {
    /// The object's type; empty for a file that could not be read.
    pub gvk: Gvk,
    /// The object's name.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// The object's namespace.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// The file.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub source_path: String,
}

impl fmt::Display for ErrorResource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { gvk: Gvk { kind, .. }, name, namespace, source_path } = self;
        let mut parts = Vec::new();
        if !name.is_empty() {
            parts.push(if namespace.is_empty() {
                format!("{kind} {name}")
            } else {
                format!("{kind} {namespace}/{name}")
            });
        }
        if !source_path.is_empty() {
            parts.push(format!("in {source_path}"));
        }
        f.write_str(&parts.join(" "))
    }
}

/// A type of object.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[expect(missing_docs, reason = "the fields are Kubernetes'")]
pub struct Gvk {
    pub group: String,
    pub version: String,
    pub kind: String,
}

/// Counts errors. It is `{}` when there are none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ErrorSummary {
    /// How many there are.
    #[serde(skip_serializing_if = "is_default")]
    pub total_count: usize,
    /// How many are listed.
    #[serde(skip_serializing_if = "is_default")]
    pub error_count_after_truncation: usize,
    /// Whether some were left out to make the status fit.
    #[serde(skip_serializing_if = "is_default")]
    pub truncated: bool,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// A condition of a sync.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    /// One of this type's constants.
    #[serde(rename = "type")]
    pub kind: String,
    /// Whether it holds.
    pub status: ConditionStatus,
    /// Why, in a word.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// Why, for people.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The commit that it is about.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub commit: String,
    /// Where the errors are, such as `status.sync.errors`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub error_source_refs: Vec<String>,
    /// The errors of a deletion, which no stage has.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<SyncError>,
    /// How much went wrong.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_summary: Option<ErrorSummary>,
    /// When it was last written, in RFC 3339.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_update_time: Option<String>,
    /// When `status` last changed, in RFC 3339.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_transition_time: Option<String>,
}

impl Condition {
    /// The manager is rolling the reconciler out.
    pub const RECONCILING: &str = "Reconciling";
    /// The manager cannot roll the reconciler out.
    pub const STALLED: &str = "Stalled";
    /// The reconciler is at work. It turns false when an attempt ends, whether or not it succeeded.
    pub const SYNCING: &str = "Syncing";
    /// The reconciler is deleting or releasing its objects.
    pub const FINALIZING: &str = "ReconcilerFinalizing";

    /// Whether it holds.
    pub fn holds(&self) -> bool {
        self.status == ConditionStatus::True
    }
}

/// Whether a condition holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum ConditionStatus {
    /// It does.
    True,
    /// It does not.
    False,
    /// Nobody knows.
    #[default]
    Unknown,
}
