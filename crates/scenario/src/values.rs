//! The small values of a scenario, each checked as it is read.

use std::{fmt, time::Duration};

use kubesync_api::{duration::GoDuration, sync::SyncId};
use kubesync_infra::{Name, git::FilePath};
use kubesync_objects::{InvalidObject, Object, yaml};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

/// A line of a file.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, Deserialize)]
pub struct Place {
    /// The file, as the user named it.
    pub file: String,
    /// Counted from 1.
    pub line: u64,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// What a scenario may need, and a testbed may lack.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Capability {
    /// The cluster runs pods.
    Pods,
    /// The cluster collects garbage, and finishes the deletion of a namespace.
    Controllers,
    /// There is a sync engine.
    Engine,
    /// The engine or the suite's controllers can be put behind a proxy and restarted.
    HostEngine,
    /// The engine is the real Config Sync.
    ConfigSync,
    /// The run made the cluster, so nothing on it can be lost.
    OwnCluster,
}

impl Capability {
    /// The word for it in a scenario's `requires`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Pods => "pods",
            Self::Controllers => "controllers",
            Self::Engine => "engine",
            Self::HostEngine => "host-engine",
            Self::ConfigSync => "config-sync",
            Self::OwnCluster => "own-cluster",
        }
    }
}

/// A duration, such as `30s` or `1m30s`.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Span(pub Duration);

impl TryFrom<String> for Span {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.parse::<GoDuration>().map(Duration::from) {
            Ok(duration) if duration.is_zero() => Err("a duration must be longer than zero".to_owned()),
            parsed => parsed.map(Self).map_err(|error| error.to_string()),
        }
    }
}

/// `NAME` for a RootSync, or `NAMESPACE/NAME` for a RepoSync. By default, `root-sync`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct SyncName(pub SyncId);

impl Default for SyncName {
    fn default() -> Self {
        Self(SyncId::root("root-sync"))
    }
}

impl TryFrom<String> for SyncName {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.split('/').collect::<Vec<_>>()[..] {
            [name] if !name.is_empty() => Ok(Self(SyncId::root(name))),
            [namespace, name] if !namespace.is_empty() && !name.is_empty() => Ok(Self(SyncId::repo(namespace, name))),
            _ => Err(format!("{text:?} names no sync: write NAME for a RootSync, or NAMESPACE/NAME for a RepoSync")),
        }
    }
}

/// The name of one of the scenario's repositories. By default, `root`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct RepoName(String);

impl RepoName {
    /// The name as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Default for RepoName {
    fn default() -> Self {
        Self("root".to_owned())
    }
}

impl TryFrom<String> for RepoName {
    type Error = kubesync_infra::InvalidName;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse::<Name>().map(|_| Self(text))
    }
}

impl fmt::Display for RepoName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A path inside a repository.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct RepoPath(pub FilePath);

impl TryFrom<String> for RepoPath {
    type Error = kubesync_infra::git::InvalidPath;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse().map(Self)
    }
}

/// A Kubernetes object, a list of them, or `file:` and the path of a file or a folder of them.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(with = "Value")]
pub struct Objects(pub Vec<Object>);

impl TryFrom<Value> for Objects {
    type Error = InvalidObject;

    fn try_from(json: Value) -> Result<Self, InvalidObject> {
        let items = match json {
            Value::Array(items) if !items.is_empty() => items,
            other => vec![other],
        };
        let lists: Result<Vec<_>, _> = items.into_iter().map(yaml::unlist).collect();
        Ok(Self(lists?.concat()))
    }
}

impl fmt::Display for Objects {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&listing(&self.0))
    }
}

/// The first few items, and how many more there are.
pub fn listing(items: impl IntoIterator<Item = impl fmt::Display>) -> String {
    const SHOWN: usize = 4;
    let mut items = items.into_iter();
    let shown = items.by_ref().take(SHOWN).map(|item| item.to_string()).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 if shown.is_empty() => "none".to_owned(),
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// A number, or `declared`: the count of objects that the repository declares.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(with = "Value")]
pub enum Amount {
    /// That number.
    Number(f64),
    /// The count worked out from the repository.
    Declared,
}

impl TryFrom<Value> for Amount {
    type Error = &'static str;

    fn try_from(json: Value) -> Result<Self, Self::Error> {
        let declared = (json == "declared").then_some(Self::Declared);
        // A variable from the command line or from a script is text. One that is saved later has no value yet.
        let text = json
            .as_str()
            .and_then(|text| if text.starts_with("${vars.") { Some(f64::NAN) } else { text.trim().parse().ok() });
        json.as_f64().or(text).map(Self::Number).or(declared).ok_or("expected a number, or `declared`")
    }
}
