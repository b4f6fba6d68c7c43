//! The spec of both kinds of sync. The doc comments become the provider's documentation.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{duration::GoDuration, schema::IntOrString};

/// What to sync, and how.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct SyncSpec {
    /// A git repository to sync.
    pub git: Option<Git>,
    /// A Helm chart to sync.
    pub helm: Option<Helm>,
    /// The reconciler's metrics.
    pub monitoring: Option<Monitoring>,
    /// An OCI image to sync.
    pub oci: Option<Oci>,
    /// Changes to the reconciler's defaults.
    #[serde(rename = "override")]
    pub overrides: Option<Overrides>,
    /// How the source is laid out. Config Sync reads a RootSync's as `hierarchy` unless told otherwise.
    pub source_format: Option<SourceFormat>,
    /// Which of the three sources counts.
    #[schemars(extend("x-default" = "git"))]
    pub source_type: SourceType,
}

/// See [`SyncSpec::source_format`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SourceFormat {
    /// Folders stand for namespaces.
    Hierarchy,
    /// Any layout.
    Unstructured,
}

/// See [`SyncSpec::source_type`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SourceType {
    /// [`Git`].
    #[default]
    Git,
    /// [`Oci`].
    Oci,
    /// [`Helm`].
    Helm,
}

impl SourceType {
    /// Each as it is written. The spec has that source's settings under the same name.
    pub const NAMES: [&str; 3] = ["git", "oci", "helm"];
}

/// See [`SyncSpec::git`].
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Git {
    /// How to log in to the server.
    pub auth: GitAuth,
    /// The branch to follow. Config Sync's default is `master`.
    pub branch: Option<String>,
    /// The folder to sync. By default, the whole repository.
    pub dir: Option<String>,
    /// Accepts any certificate from the server.
    #[serde(rename = "noSSLVerify")]
    pub no_ssl_verify: Option<bool>,
    /// An HTTPS proxy for the requests to the server.
    pub proxy: Option<String>,
    /// The repository's URL.
    pub repo: String,
    /// A tag or a commit. Anything but `HEAD` is synced instead of the branch.
    pub revision: Option<String>,
    /// What all sources have.
    #[serde(flatten)]
    pub access: Access,
}

/// See [`Git::auth`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum GitAuth {
    /// A public repository.
    None,
    /// An SSH key, from a Secret.
    Ssh,
    /// A cookie file, from a Secret.
    CookieFile,
    /// A user name and a token, from a Secret.
    Token,
    /// A GitHub App's key, from a Secret.
    GitHubApp,
    /// The node's Google service account.
    GceNode,
    /// A Google service account, through Workload Identity.
    GcpServiceAccount,
}

/// How to log in to an OCI or a Helm registry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RegistryAuth {
    /// A public registry.
    None,
    /// A user name and a password, from a Secret.
    Token,
    /// The node's Google service account.
    GceNode,
    /// A Google service account, through Workload Identity.
    GcpServiceAccount,
    /// The reconciler's own ServiceAccount, through Workload Identity.
    K8sServiceAccount,
}

/// The fields that all three sources have.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Access {
    /// A Secret in the sync's namespace whose key `cert` holds the authority that signed the server's certificate.
    pub ca_cert_secret_ref: Option<SecretRef>,
    /// The Google service account to act as, with `gcpserviceaccount` auth.
    pub gcp_service_account_email: Option<String>,
    /// The time between looks at the source. By default `15s`, and `1h` for Helm.
    #[schemars(extend("format" = "go-duration"))]
    pub period: Option<String>,
    /// A Secret in the sync's namespace that holds the credentials.
    pub secret_ref: Option<SecretRef>,
}

/// Names a Secret.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub struct SecretRef {
    /// The Secret's name.
    pub name: Option<String>,
}

/// See [`SyncSpec::oci`].
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub struct Oci {
    /// How to log in to the registry.
    pub auth: RegistryAuth,
    /// The folder to sync. By default, the whole image.
    pub dir: Option<String>,
    /// The image, with a tag or a digest. The default tag is `latest`.
    pub image: String,
    /// What all sources have.
    #[serde(flatten)]
    pub access: Access,
}

/// See [`SyncSpec::helm`].
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Helm {
    /// How to log in to the repository.
    pub auth: RegistryAuth,
    /// The chart's name.
    pub chart: String,
    /// The namespace for objects that name none.
    pub deploy_namespace: Option<String>,
    /// Also syncs the chart's CRDs.
    #[serde(rename = "includeCRDs")]
    pub include_crds: Option<bool>,
    /// The release's namespace, as templates see it.
    pub namespace: Option<String>,
    /// The release's name.
    pub release_name: Option<String>,
    /// The repository's URL.
    pub repo: String,
    /// Values for the chart. They win over those from files.
    #[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
    pub values: Option<serde_json::Value>,
    /// Immutable ConfigMaps in the sync's namespace that hold values files. Later ones win.
    #[serde(default)]
    pub values_file_refs: Vec<ValuesFileRef>,
    /// A version or a range of versions. By default, the newest.
    pub version: Option<String>,
    /// What all sources have.
    #[serde(flatten)]
    pub access: Access,
}

/// See [`Helm::values_file_refs`].
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ValuesFileRef {
    /// The key that holds the file. By default, `values.yaml`.
    pub data_key: Option<String>,
    /// The ConfigMap's name.
    pub name: Option<String>,
}

/// See [`SyncSpec::monitoring`].
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub struct Monitoring {
    /// Whether the reconciler exports metrics. It does by default.
    #[schemars(extend("x-default" = true))]
    pub enabled: Option<bool>,
}

/// See [`SyncSpec::overrides`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Overrides {
    /// How long one request to the API server may take. By default, `15s`.
    #[schemars(extend("format" = "go-duration"))]
    pub api_server_timeout: Option<String>,
    /// Gives Kustomize a shell, which remote bases need.
    pub enable_shell_in_rendering: Option<bool>,
    /// How many commits to fetch; 0 fetches all. By default 1, or 500 with a revision.
    #[schemars(range(min = 0))]
    pub git_sync_depth: Option<i64>,
    /// How much each container logs.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["containerName"]))]
    pub log_levels: Vec<LogLevel>,
    /// Whether namespaces that are used but not declared are created (`implicit`, the default).
    pub namespace_strategy: Option<NamespaceStrategy>,
    /// How long to wait for applied objects to become ready. By default, `5m`.
    #[schemars(extend("format" = "go-duration"))]
    pub reconcile_timeout: Option<String>,
    /// Each container's requests and limits.
    pub resources: Vec<ContainerResources>,
    /// The roles to bind the reconciler to, instead of `cluster-admin`.
    pub role_refs: Vec<RoleRef>,
    /// Whether the inventory holds each object's status. It does by default.
    pub status_mode: Option<StatusMode>,
}

/// See [`Overrides::log_levels`].
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LogLevel {
    /// The container.
    pub container_name: Container,
    /// From -10 to 10; higher logs more.
    #[schemars(range(min = -10, max = 10))]
    pub log_level: i64,
}

/// A container of a reconciler's pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[expect(missing_docs, reason = "the variants are the containers' names")]
pub enum Container {
    Reconciler,
    GitSync,
    HydrationController,
    OciSync,
    HelmSync,
    GcenodeAskpassSidecar,
    OtelAgent,
}

/// See [`Overrides::namespace_strategy`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum NamespaceStrategy {
    /// They are created.
    Implicit,
    /// They are not.
    Explicit,
}

/// See [`Overrides::resources`].
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ContainerResources {
    /// The container.
    pub container_name: Option<Container>,
    /// Its CPU limit.
    #[schemars(extend("format" = "quantity"))]
    pub cpu_limit: Option<IntOrString>,
    /// Its CPU request.
    #[schemars(extend("format" = "quantity"))]
    pub cpu_request: Option<IntOrString>,
    /// Its memory limit.
    #[schemars(extend("format" = "quantity"))]
    pub memory_limit: Option<IntOrString>,
    /// Its memory request.
    #[schemars(extend("format" = "quantity"))]
    pub memory_request: Option<IntOrString>,
}

/// See [`Overrides::role_refs`].
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub struct RoleRef {
    /// The role's kind.
    pub kind: RoleKind,
    /// The role's name.
    pub name: String,
    /// Where to bind it. A ClusterRole without a namespace is bound everywhere.
    pub namespace: Option<String>,
}

/// See [`RoleRef::kind`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub enum RoleKind {
    /// A Role.
    Role,
    /// A ClusterRole.
    ClusterRole,
}

/// See [`Overrides::status_mode`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum StatusMode {
    /// It does.
    Enabled,
    /// It does not.
    Disabled,
}

/// Config Sync reads an empty string as an unset field.
pub(super) fn set(field: Option<&String>) -> Option<&str> {
    field.map(String::as_str).filter(|text| !text.is_empty())
}

/// Config Sync reads `0s` as an unset duration.
fn duration_or(field: Option<&String>, default: Duration) -> Duration {
    let parsed = field.and_then(|text| text.parse::<GoDuration>().ok()).map(Duration::from);
    parsed.filter(|duration| !duration.is_zero()).unwrap_or(default)
}

/// A folder as a status reports it: relative and clean, with `.` for the top.
pub(super) fn clean_dir(dir: Option<&String>) -> String {
    let mut parts = Vec::new();
    for part in set(dir).unwrap_or_default().split('/') {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    if parts.is_empty() { ".".to_owned() } else { parts.join("/") }
}

impl SyncSpec {
    /// How long one request to the API server may take.
    pub fn api_server_timeout(&self) -> Duration {
        duration_or(self.overrides.as_ref().and_then(|it| it.api_server_timeout.as_ref()), Duration::from_secs(15))
    }

    /// How long to wait for applied objects to become ready.
    pub fn reconcile_timeout(&self) -> Duration {
        duration_or(self.overrides.as_ref().and_then(|it| it.reconcile_timeout.as_ref()), Duration::from_mins(5))
    }
}

impl Git {
    /// The time between fetches.
    pub fn period(&self) -> Duration {
        duration_or(self.access.period.as_ref(), Duration::from_secs(15))
    }

    /// The source with its defaults filled in, as a status reports it.
    pub fn status(&self) -> super::GitStatus {
        super::GitStatus {
            repo: self.repo.clone(),
            branch: set(self.branch.as_ref()).unwrap_or("master").to_owned(),
            revision: set(self.revision.as_ref()).unwrap_or("HEAD").to_owned(),
            dir: clean_dir(self.dir.as_ref()),
        }
    }
}

impl Oci {
    /// The time between looks at the tag.
    pub fn period(&self) -> Duration {
        duration_or(self.access.period.as_ref(), Duration::from_secs(15))
    }

    /// The source as a status reports it.
    pub fn status(&self) -> super::OciStatus {
        super::OciStatus { image: self.image.clone(), dir: clean_dir(self.dir.as_ref()) }
    }
}

impl Helm {
    /// The time between looks for a higher version in the range.
    pub fn period(&self) -> Duration {
        duration_or(self.access.period.as_ref(), Duration::from_hours(1))
    }

    /// The source as a status reports it.
    pub fn status(&self) -> super::HelmStatus {
        let version = set(self.version.as_ref()).unwrap_or("latest").to_owned();
        super::HelmStatus { repo: self.repo.clone(), chart: self.chart.clone(), version }
    }
}

impl Access {
    /// The name of the Secret with the credentials.
    pub fn secret(&self) -> Option<&str> {
        set(self.secret_ref.as_ref()?.name.as_ref())
    }

    /// The name of the Secret with the certificate authority.
    pub fn ca_secret(&self) -> Option<&str> {
        set(self.ca_cert_secret_ref.as_ref()?.name.as_ref())
    }
}
