//! The provider block, and the connections that it names.

use std::{collections::BTreeMap, path::PathBuf};

use kubesync_api::duration::GoDuration;
use kubesync_objects::{Cluster, ConnectError, Connection, Exec, did_you_mean};
use kubesync_plugin::{Attr, Block, Codec as _, Diagnostic, Dynamic, Parsed, Result, Value};
use tokio::sync::OnceCell;

use crate::{
    input::{entries, strings},
    registries::Registry,
};

/// Manages Config Sync's RootSyncs and RepoSyncs, patches that can be taken back, manifests and test clusters.
///
/// The provider never guesses a cluster: it reads neither `~/.kube/config` nor `KUBECONFIG` unless told to. Settings
/// that are unknown during a plan, such as those of a cluster made in the same apply, make it plan offline.
#[derive(Block)]
pub struct ProviderConfig {
    #[tf(flatten)]
    default: Settings,
    /// A further connection, which resources pick by its label: `cluster = "eu"`. It has the provider's own
    /// attributes, but ignores the `KUBE_*` variables that are named below.
    #[tf(block)]
    cluster: Attr<BTreeMap<String, Settings>>,
    /// Further connections by name, each an object with the settings of a `cluster` block. Unlike blocks, they can come
    /// from a `for` expression.
    #[tf(sensitive)]
    clusters: Attr<Dynamic>,
    /// A login or an authority for the charts of a repository or an OCI registry.
    #[tf(block)]
    pub registry: Attr<Vec<Registry>>,
    /// Has no effect, since labels that are not declared never cause a diff. It is accepted so that a provider block
    /// of hashicorp/kubernetes can be reused.
    ignore_labels: Attr<Vec<Attr<String>>>,
    /// Has no effect, since annotations that are not declared never cause a diff. It is accepted so that a provider
    /// block of hashicorp/kubernetes can be reused.
    ignore_annotations: Attr<Vec<Attr<String>>>,
}

#[derive(Block, Clone, Default)]
struct Settings {
    /// A kubeconfig's text. The `KUBE_*` variables are then ignored.
    #[tf(sensitive)]
    kubeconfig: Attr<String>,
    /// A kubeconfig file. Variable: `KUBE_CONFIG_PATH`.
    config_path: Attr<String>,
    /// Kubeconfig files, merged as kubectl merges them. Variable: `KUBE_CONFIG_PATHS`, with colons between them.
    config_paths: Attr<Vec<Attr<String>>>,
    /// The context to use instead of the current one. Variable: `KUBE_CTX`.
    config_context: Attr<String>,
    /// The kubeconfig's user to be instead of the context's. Variable: `KUBE_CTX_AUTH_INFO`.
    config_context_auth_info: Attr<String>,
    /// The kubeconfig's cluster to use instead of the context's. Variable: `KUBE_CTX_CLUSTER`.
    config_context_cluster: Attr<String>,
    /// Use the ServiceAccount of the pod that Terraform runs in. The `KUBE_*` variables are then ignored.
    in_cluster: Attr<bool>,
    /// The API server's address. Variable: `KUBE_HOST`.
    host: Attr<String>,
    /// The authority that signed the server's certificate, in PEM. Variable: `KUBE_CLUSTER_CA_CERT_DATA`.
    cluster_ca_certificate: Attr<String>,
    /// Accept any certificate from the server. Variable: `KUBE_INSECURE`.
    insecure: Attr<bool>,
    /// The name to expect in the server's certificate. Variable: `KUBE_TLS_SERVER_NAME`.
    tls_server_name: Attr<String>,
    /// An HTTP or SOCKS5 proxy for all requests, instead of that of `HTTPS_PROXY`. Variable: `KUBE_PROXY_URL`.
    proxy_url: Attr<String>,
    /// A bearer token. Variable: `KUBE_TOKEN`.
    #[tf(sensitive)]
    token: Attr<String>,
    /// A user name for basic authentication. Variable: `KUBE_USER`.
    username: Attr<String>,
    /// A password for basic authentication. Variable: `KUBE_PASSWORD`.
    #[tf(sensitive)]
    password: Attr<String>,
    /// The client's certificate, in PEM. Variable: `KUBE_CLIENT_CERT_DATA`.
    client_certificate: Attr<String>,
    /// The client's key, in PEM. Variable: `KUBE_CLIENT_KEY_DATA`.
    #[tf(sensitive)]
    client_key: Attr<String>,
    /// How long one request may take before it is tried again. By default, `30s`.
    request_timeout: Attr<Parsed<GoDuration>>,
    /// A program that prints credentials, such as `gke-gcloud-auth-plugin`.
    #[tf(block)]
    exec: Attr<ExecSettings>,
}

#[derive(Block, Clone)]
struct ExecSettings {
    /// The version of `ExecCredential` that it prints, such as `client.authentication.k8s.io/v1`.
    #[tf(required)]
    api_version: Attr<String>,
    /// The program.
    #[tf(required)]
    command: Attr<String>,
    /// Its arguments.
    args: Attr<Vec<Attr<String>>>,
    /// Further environment variables.
    env: Attr<BTreeMap<String, Attr<String>>>,
}

const WAYS_TO_CONNECT: &str = "Name one in the provider block, with one of:
  config_path = \"~/.kube/config\"   (and config_context; or KUBE_CONFIG_PATH)
  kubeconfig  = <a kubeconfig's text>
  host        = \"https://…\"        (and token, client_certificate or exec; or KUBE_HOST)
  in_cluster  = true
or give the resource `cluster = \"NAME\"` and the provider a `cluster \"NAME\" { }` block.";

impl Settings {
    /// Reads an entry of `clusters`. Terraform has not checked it, and a misspelt setting could mean another cluster.
    fn of_entry(value: Value) -> Result<Self> {
        if value == Value::Unknown {
            return Ok(Self { host: Attr::Unknown, ..Self::default() });
        }
        for (block, schema) in [(&value, Self::schema()), (value.field("exec"), ExecSettings::schema())] {
            let Value::Map(fields) = block else { continue };
            let known = || schema.attributes.keys().chain(schema.blocks.keys()).map(String::as_str);
            if let Some(name) = fields.keys().find(|name| !known().any(|it| it == *name)) {
                let detail = format!("there is no setting {name:?}{}", did_you_mean(name, known()));
                return Err(Diagnostic::error("Invalid value", detail));
            }
        }
        Self::decode(value)
    }

    /// None while any setting is unknown: to treat that as unset could mean another cluster.
    fn connection(self, variable: impl Fn(&str) -> Option<String>) -> Option<Connection> {
        if !self.clone().encode().is_known() {
            return None;
        }
        let self_contained = !self.kubeconfig.is_null() || self.in_cluster.is_true();
        // What the block names, even by an empty string, the environment must not redirect.
        let named =
            self_contained || !self.host.is_null() || !self.config_path.is_null() || !self.config_paths.is_null();
        let has_files = !named || !self.config_path.is_null() || !self.config_paths.is_null();
        let pick = |setting: &Attr<String>, name: &str, allowed: bool| {
            let fallback = || variable(name).filter(|_| allowed && !self_contained);
            setting.get().cloned().or_else(fallback).filter(|text| !text.is_empty())
        };
        let mut config_paths: Vec<PathBuf> = strings(&self.config_paths).into_iter().map(Into::into).collect();
        config_paths.splice(..0, pick(&self.config_path, "KUBE_CONFIG_PATH", !named).map(Into::into));
        if config_paths.is_empty() {
            config_paths.extend(pick(&Attr::Null, "KUBE_CONFIG_PATHS", !named).iter().flat_map(std::env::split_paths));
        }
        let insecure =
            pick(&Attr::Null, "KUBE_INSECURE", true).map(|text| text == "1" || text.eq_ignore_ascii_case("true"));
        Some(Connection {
            kubeconfig: self.kubeconfig.get().filter(|text| !text.is_empty()).cloned(),
            config_paths,
            context: pick(&self.config_context, "KUBE_CTX", has_files),
            context_cluster: pick(&self.config_context_cluster, "KUBE_CTX_CLUSTER", has_files),
            context_user: pick(&self.config_context_auth_info, "KUBE_CTX_AUTH_INFO", has_files),
            in_cluster: self.in_cluster.is_true(),
            host: pick(&self.host, "KUBE_HOST", !named),
            ca_certificate: pick(&self.cluster_ca_certificate, "KUBE_CLUSTER_CA_CERT_DATA", true),
            insecure: self.insecure.get().copied().or(insecure),
            tls_server_name: pick(&self.tls_server_name, "KUBE_TLS_SERVER_NAME", true),
            proxy_url: pick(&self.proxy_url, "KUBE_PROXY_URL", true),
            token: pick(&self.token, "KUBE_TOKEN", true),
            username: pick(&self.username, "KUBE_USER", true),
            password: pick(&self.password, "KUBE_PASSWORD", true),
            client_certificate: pick(&self.client_certificate, "KUBE_CLIENT_CERT_DATA", true),
            client_key: pick(&self.client_key, "KUBE_CLIENT_KEY_DATA", true),
            exec: self.exec.get().map(|exec| Exec {
                api_version: exec.api_version.text().unwrap_or_default().to_owned(),
                command: exec.command.text().unwrap_or_default().to_owned(),
                args: strings(&exec.args),
                env: entries(&exec.env),
            }),
            request_timeout: self.request_timeout.get().map(|timeout| (**timeout).into()),
        })
    }
}

/// One connection, opened when a resource first needs it.
struct Lazy {
    /// None while its settings are unknown.
    settings: Option<Connection>,
    opened: OnceCell<Cluster>,
}

/// The default connection, and the named ones.
pub struct Connections {
    default: Lazy,
    /// None while not even their names are known.
    named: Option<BTreeMap<String, Lazy>>,
}

/// Why there is no cluster to talk to.
pub enum Unavailable {
    /// Its settings are known only during the apply.
    Unknown,
    /// Its kubeconfig file cannot be read, perhaps because this apply will write it.
    NoFile(Diagnostic),
    /// The settings are wrong.
    Misconfigured(Diagnostic),
}

impl From<Unavailable> for Diagnostic {
    fn from(reason: Unavailable) -> Self {
        match reason {
            Unavailable::NoFile(diagnostic) | Unavailable::Misconfigured(diagnostic) => diagnostic,
            Unavailable::Unknown => {
                Self::error("The cluster is not known yet", "The provider's settings are known only during the apply.")
                    .and("Give a data source `depends_on` on what makes the cluster, so that it is read then.")
            }
        }
    }
}

impl Connections {
    pub fn new(config: ProviderConfig, variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let lazy = |settings| Lazy { settings, opened: OnceCell::new() };
        let request_timeout = config.default.request_timeout.clone();
        let named = |(name, mut settings): (String, Settings)| {
            if settings.request_timeout.is_null() {
                settings.request_timeout = request_timeout.clone();
            }
            (name, lazy(settings.connection(|_| None)))
        };
        let entries = config.clusters.get().map_or(&Value::Null, |clusters| &clusters.value);
        let are_known = !config.cluster.is_unknown() && !config.clusters.is_unknown();
        let mut all = config.cluster.get().cloned().unwrap_or_default();
        let invalid = |detail: String| Diagnostic::error("Invalid value", detail).at("clusters");
        match entries {
            Value::Null => {}
            Value::Map(entries) => {
                for (name, entry) in entries {
                    let settings = Settings::of_entry(entry.clone()).map_err(|error| {
                        let place = if let Some(kubesync_plugin::Step::Name(it)) = error.path.last() { it } else { "" };
                        invalid(format!("{}: {}", format!("the cluster {name:?} {place}").trim_end(), error.detail))
                    })?;
                    if all.insert(name.clone(), settings).is_some() {
                        return Err(invalid(format!("a `cluster` block is named {name:?} too")));
                    }
                }
            }
            _ => return Err(invalid("expected a map of connections by their names".to_owned())),
        }
        let named = are_known.then(|| all.into_iter().map(named).collect());
        Ok(Self { default: lazy(config.default.connection(variable)), named })
    }

    /// The connection that a resource's `cluster` picks.
    pub async fn open(&self, name: &Attr<String>) -> Result<Cluster, Unavailable> {
        let lazy = match (name, &self.named) {
            (Attr::Null, _) => &self.default,
            (Attr::Unknown, _) | (_, None) => return Err(Unavailable::Unknown),
            (Attr::Known(name), Some(named)) => named.get(name).ok_or_else(|| {
                let hint = did_you_mean(name, named.keys().map(String::as_str));
                let detail =
                    format!("the provider has no block `cluster {name:?}`, nor such an entry in `clusters`{hint}");
                Unavailable::Misconfigured(Diagnostic::error("Unknown cluster", detail).at("cluster"))
            })?,
        };
        let settings = lazy.settings.as_ref().ok_or(Unavailable::Unknown)?;
        lazy.opened.get_or_try_init(|| settings.open()).await.cloned().map_err(|error| {
            let diagnostic = Diagnostic::error("Cannot connect to the cluster", &error);
            match error {
                ConnectError::NoCluster => {
                    Unavailable::Misconfigured(Diagnostic::error("No cluster is named", WAYS_TO_CONNECT))
                }
                _ if error.is_missing_file() => Unavailable::NoFile(diagnostic),
                _ => Unavailable::Misconfigured(diagnostic),
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn environment(name: &str) -> Option<String> {
        ["KUBE_HOST", "KUBE_CONFIG_PATHS", "KUBE_CTX", "KUBE_TOKEN"].contains(&name).then(|| "a:b".to_owned())
    }

    #[test]
    fn variables_fill_an_empty_block() {
        let connection = Settings::default().connection(environment).unwrap();
        assert_eq!((connection.config_paths, connection.context), (vec!["a".into(), "b".into()], Some("a:b".into())));
    }

    #[test]
    fn variables_never_redirect_a_block_that_names_a_cluster() {
        let connection = Settings { host: "".into(), ..Settings::default() }.connection(environment).unwrap();
        assert_eq!((connection.host, connection.config_paths, connection.token), (None, vec![], Some("a:b".into())));
        let connection = Settings { kubeconfig: "text".into(), ..Settings::default() }.connection(environment).unwrap();
        assert_eq!((connection.host, connection.context, connection.token), (None, None, None));
    }

    #[test]
    fn an_unknown_setting_is_not_an_unset_one() {
        assert!(Settings { token: Attr::Unknown, ..Settings::default() }.connection(environment).is_none());
    }
}
