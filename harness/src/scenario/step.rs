//! The steps of a scenario.

use std::{collections::BTreeMap, fmt, path::PathBuf, time::Duration};

use kubesync_api::{source::is_kustomization, sync::Stage};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Amount, Objects, Partial, RepoName, RepoPath, Span, State, SyncName, listing};
use crate::{proxy::Verb, testbed::Capability};

/// One action, and how long it may take.
#[derive(Debug)]
pub struct Step {
    /// What it does.
    pub action: Action,
    /// Its own deadline, written beside the action or inside it.
    pub timeout: Option<Duration>,
}

/// What a step does.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Action {
    /// Writes and removes files, and pushes.
    Commit(Commit),
    /// Waits until the sync has applied its head commit without errors.
    Synced(Synced),
    /// Waits until the sync reports an error at its head commit.
    SyncError(SyncError),
    /// Waits until the manager refuses to run the sync.
    Stalled(Stalled),
    /// Applies objects server-side, behind the engine's back.
    Apply(Objects),
    /// Starts to delete objects, behind the engine's back.
    Delete(Objects),
    /// Waits until the objects match.
    Expect(Partial),
    /// Waits until no object matches.
    Gone(Partial),
    /// Fails the scenario if this comes about, however briefly, between this step and the end.
    Never(State),
    /// Fails the scenario unless these first come about in this order, between this step and the end.
    InOrder(Vec<State>),
    /// Waits until a metric has a value.
    Metric(Metric),
    /// Stops the engine's next such request.
    Hold(Hold),
    /// Waits until the gate or the fault with this ID has caught a request.
    Reached(String),
    /// Lets the held request go on, or ends the fault.
    Release(String),
    /// Delays or fails the engine's requests.
    Fault(Fault),
    /// Runs Terraform with the kubesync provider, aimed at the scenario's cluster.
    Terraform(Terraform),
    /// Checks what a component has logged since the scenario began.
    Logs(Logs),
    /// Kills the engine, and starts it again.
    Restart(Restart),
}

/// A commit. Removals come first.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Commit {
    /// The repository, which is made on first use.
    pub repo: RepoName,
    /// By default, `main`. A new branch starts from `main`.
    pub branch: Option<String>,
    /// A tag to put on the commit.
    pub tag: Option<String>,
    /// For each path: text, an object, or a list of objects.
    #[schemars(with = "BTreeMap<String, Value>")]
    pub write: BTreeMap<RepoPath, Value>,
    /// Files and folders.
    pub remove: Vec<RepoPath>,
    /// Writes each file this many times, with `${index}` in its path and content counting from 1.
    pub copies: Option<std::num::NonZeroU16>,
}

/// The sync to wait for.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Synced {
    /// The sync.
    pub sync: SyncName,
    timeout: Option<Span>,
}

/// The error to wait for.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct SyncError {
    /// The sync.
    pub sync: SyncName,
    /// The stage that reports it.
    pub stage: Option<Stage>,
    /// The number after `KNV`.
    pub code: Option<u16>,
    /// Text that its message contains.
    pub message: Option<String>,
    timeout: Option<Span>,
}

/// The stall to wait for.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Stalled {
    /// The sync.
    pub sync: SyncName,
    /// The condition's reason, such as `Validation`.
    pub reason: Option<String>,
    /// Text that its message contains.
    pub message: Option<String>,
    timeout: Option<Span>,
}

/// Bounds for the sum of the matching series of the sync's current reconciler.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Metric {
    /// The name in Prometheus.
    pub name: String,
    /// Labels that a series must have. Unless `commit` is among them, it is the head commit.
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
    /// The sync.
    #[serde(default)]
    pub sync: SyncName,
    /// The value.
    pub equals: Option<Amount>,
    /// The lowest value.
    pub at_least: Option<Amount>,
    /// The highest value.
    pub at_most: Option<Amount>,
    /// The least growth since the last step with this name, labels and sync, or else since the first step.
    pub increased_by: Option<Amount>,
    timeout: Option<Span>,
}

/// A gate for one request.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Hold {
    /// What `reached` and `release` call it.
    pub id: String,
    /// What the request does.
    pub verb: Verb,
    /// The plural, such as `configmaps`, or `rootsyncs/status`.
    pub resource: String,
    /// Only for the object of this name.
    pub name: Option<String>,
}

/// One of `status`, `delay` and `drop`, for the matching requests.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fault {
    /// What `reached` and `release` call it.
    pub id: Option<String>,
    /// What the requests do.
    pub verb: Verb,
    /// The plural, such as `configmaps`, or `rootsyncs/status`.
    pub resource: String,
    /// Only for the object of this name.
    pub name: Option<String>,
    /// Answers with this HTTP status, from 400 to 599, in the server's stead.
    pub status: Option<u16>,
    /// Passes the request on after this long.
    pub delay: Option<Span>,
    /// Closes the connection. With `verb: watch`, also cuts the watches that are open.
    #[serde(default)]
    pub drop: bool,
    /// How many requests. By default, all until it is released.
    pub times: Option<std::num::NonZeroU32>,
}

/// A run of Terraform. All runs of a scenario share one state, and what is left in it is destroyed at the end.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Terraform {
    /// What to run.
    pub action: TerraformAction,
    /// A module's folder, from the scenario's file. Without it or `config`, the last one is used again.
    pub module: Option<PathBuf>,
    /// A module's text.
    pub config: Option<String>,
    /// The module's variables. They are kept for later runs, until a run gives others.
    pub vars: Option<serde_json::Map<String, Value>>,
    /// Whether a plan must have changes. By default, it must have none.
    #[serde(default)]
    pub changes: bool,
    /// The run must fail, with this text in its error.
    pub error: Option<String>,
    timeout: Option<Span>,
}

/// A command of Terraform's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "the variants are Terraform's commands")]
pub enum TerraformAction {
    Apply,
    Plan,
    Destroy,
}

/// What a log must and must not hold.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Logs {
    /// Whose log. By default, the reconciler's.
    pub component: Component,
    /// The sync whose reconciler is meant.
    pub sync: SyncName,
    /// Waits until the log has this text.
    pub contains: Option<String>,
    /// Then requires that it does not have this text.
    pub lacks: Option<String>,
    timeout: Option<Span>,
}

/// A part of an engine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Component {
    /// The reconciler of one sync.
    #[default]
    Reconciler,
    /// The manager of all reconcilers.
    #[serde(alias = "engine")]
    ReconcilerManager,
    /// Config Sync's collector of metrics.
    OtelCollector,
}

/// It takes no settings: write `{}`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Restart {}

impl Action {
    /// What it needs of the testbed.
    pub(super) fn needs(&self) -> &'static [Capability] {
        match self {
            Self::Hold(_) | Self::Fault(_) | Self::Restart(_) => &[Capability::HostEngine],
            Self::Logs(logs) if logs.component == Component::OtelCollector => {
                &[Capability::ConfigSync, Capability::Pods]
            }
            // Nothing tells beforehand which of the cluster's objects its output would take over.
            Self::Commit(commit) if commit.write.keys().any(|path| is_kustomization(path.0.as_str())) => {
                &[Capability::OwnCluster]
            }
            _ => &[],
        }
    }

    /// The deadline that is written inside it.
    pub(super) fn timeout(&self) -> Option<Duration> {
        match self {
            Self::Synced(Synced { timeout, .. })
            | Self::SyncError(SyncError { timeout, .. })
            | Self::Stalled(Stalled { timeout, .. })
            | Self::Metric(Metric { timeout, .. })
            | Self::Terraform(Terraform { timeout, .. })
            | Self::Logs(Logs { timeout, .. }) => timeout.map(|span| span.0),
            Self::Expect(partial) | Self::Gone(partial) => partial.timeout,
            _ => None,
        }
    }
}

/// A title for reports. It names things, and shows none of their content.
impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Commit(Commit { repo, write, remove, .. }) => {
                let signed = remove.iter().map(|path| ('-', path)).chain(write.keys().map(|path| ('+', path)));
                write!(f, "commit to {repo}: {}", listing(signed.map(|(sign, path)| format!("{sign}{}", path.0))))
            }
            Self::Synced(Synced { sync, .. }) => write!(f, "synced {}", sync.0),
            Self::SyncError(SyncError { sync, .. }) => write!(f, "sync_error {}", sync.0),
            Self::Stalled(Stalled { sync, .. }) => write!(f, "stalled {}", sync.0),
            Self::Apply(objects) => write!(f, "apply {objects}"),
            Self::Delete(objects) => write!(f, "delete {objects}"),
            Self::Expect(partial) => write!(f, "expect {partial}"),
            Self::Gone(partial) => write!(f, "gone {partial}"),
            Self::Never(state) => write!(f, "never {state}"),
            Self::InOrder(states) => write!(f, "in_order {}", listing(states)),
            Self::Metric(metric) => write!(f, "metric {}", metric.name),
            Self::Hold(Hold { id, verb, resource, .. }) => write!(f, "hold {id}: {verb} {resource}"),
            Self::Reached(id) => write!(f, "reached {id}"),
            Self::Release(id) => write!(f, "release {id}"),
            Self::Fault(Fault { verb, resource, .. }) => write!(f, "fault {verb} {resource}"),
            Self::Terraform(terraform) => write!(f, "terraform {}", terraform.action.command()),
            Self::Logs(_) => f.write_str("logs"),
            Self::Restart(_) => f.write_str("restart"),
        }
    }
}

impl TerraformAction {
    /// The word on Terraform's command line.
    pub fn command(self) -> &'static str {
        match self {
            Self::Apply => "apply",
            Self::Plan => "plan",
            Self::Destroy => "destroy",
        }
    }
}
