//! Turns settings into a [`Cluster`], without ever guessing which cluster is meant.

use std::{
    collections::{BTreeMap, HashMap},
    path::PathBuf,
    time::Duration,
};

use base64::{Engine as _, engine::general_purpose::STANDARD};
use kube::config::{
    AuthInfo, Config, Context, ExecConfig, ExecInteractiveMode, InClusterError, KubeConfigOptions, Kubeconfig,
    KubeconfigError, NamedAuthInfo, NamedCluster, NamedContext,
};

use crate::{Cluster, cluster::describe, did_you_mean};

/// Makes rustls use aws-lc-rs. Call it before the first use of TLS; later calls do nothing.
pub fn install_crypto() {
    rustls::crypto::aws_lc_rs::default_provider().install_default().ok();
}

/// How to reach a cluster. The single settings override those of the kubeconfig's context.
///
/// It has no `Debug`, since it holds credentials.
#[derive(Clone, Default)]
pub struct Connection {
    /// A kubeconfig's text.
    pub kubeconfig: Option<String>,
    /// Kubeconfig files, merged as kubectl merges them. A leading `~` is the home folder.
    pub config_paths: Vec<PathBuf>,
    /// The context to use instead of the current one.
    pub context: Option<String>,
    /// The cluster to use instead of the context's.
    pub context_cluster: Option<String>,
    /// The user to be instead of the context's.
    pub context_user: Option<String>,
    /// Use the ServiceAccount of the pod that we run in.
    pub in_cluster: bool,
    /// The server's address. Without a scheme, it is HTTPS.
    pub host: Option<String>,
    /// The server's certificate authority, in PEM.
    pub ca_certificate: Option<String>,
    /// Accept any certificate.
    pub insecure: Option<bool>,
    /// The name to expect in the server's certificate.
    pub tls_server_name: Option<String>,
    /// A proxy for all requests.
    pub proxy_url: Option<String>,
    /// A bearer token.
    pub token: Option<String>,
    /// For basic authentication.
    pub username: Option<String>,
    /// For basic authentication.
    pub password: Option<String>,
    /// The client's certificate, in PEM.
    pub client_certificate: Option<String>,
    /// The client's key, in PEM.
    pub client_key: Option<String>,
    /// A program that prints credentials.
    pub exec: Option<Exec>,
    /// How long one request may take; 30 seconds by default.
    pub request_timeout: Option<Duration>,
}

/// A credential plugin.
#[derive(Clone, Default)]
pub struct Exec {
    /// The version of `ExecCredential` that it prints.
    pub api_version: String,
    /// The program.
    pub command: String,
    /// Its arguments.
    pub args: Vec<String>,
    /// Further environment variables.
    pub env: BTreeMap<String, String>,
}

/// Why the settings give no connection.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    /// There is no kubeconfig and no host.
    #[error("no cluster is named")]
    NoCluster,
    /// There are two sources of settings.
    #[error("give only one of a kubeconfig's text, kubeconfig files and in_cluster")]
    Ambiguous,
    /// The kubeconfig is not YAML of the right shape. The parser's message would quote it, credentials and all.
    #[error("{name} is not a valid kubeconfig{}", line.map(|line| format!(": see line {line}")).unwrap_or_default())]
    Malformed {
        /// The file, or words for the text.
        name: String,
        /// Where.
        line: Option<u64>,
    },
    /// The kubeconfig lacks a part that the settings name.
    #[error("the kubeconfig has no {part} named {name:?}{hint}")]
    Missing {
        /// `context`, `cluster` or `user`.
        part: &'static str,
        /// Its name.
        name: String,
        /// A likely misspelling.
        hint: String,
    },
    /// The kubeconfig cannot be used.
    #[error("{0}")]
    Kubeconfig(#[from] KubeconfigError),
    /// We do not run in a pod.
    #[error("cannot use the pod's ServiceAccount: {0}")]
    InCluster(#[from] InClusterError),
    /// The credentials or certificates cannot be used.
    #[error("cannot set up the client: {0}")]
    Client(String),
}

impl ConnectError {
    /// Whether a kubeconfig file does not exist.
    pub fn is_missing_file(&self) -> bool {
        matches!(self, Self::Kubeconfig(KubeconfigError::ReadConfig(error, _)) if error.kind() == std::io::ErrorKind::NotFound)
    }
}

impl Connection {
    /// The current context of a kubeconfig's text.
    pub fn from_kubeconfig(text: impl Into<String>) -> Self {
        Self { kubeconfig: Some(text.into()), ..Self::default() }
    }

    /// The current context of a kubeconfig file.
    pub fn from_file(path: impl Into<PathBuf>) -> Self {
        Self { config_paths: vec![path.into()], ..Self::default() }
    }

    /// Makes a client. That runs a credential plugin, but sends no request.
    pub async fn open(&self) -> Result<Cluster, ConnectError> {
        install_crypto();
        let config = self.config().await?;
        let opened = Cluster::open(config, self.request_timeout.unwrap_or(Duration::from_secs(30))).await;
        opened.map_err(|error| ConnectError::Client(describe(&error)))
    }

    /// The context that it would use now.
    pub fn chosen_context(&self) -> Result<Option<String>, ConnectError> {
        Ok(self.context.clone().or(self.load()?.current_context))
    }

    /// The server's address and how to trust it, as in a kubeconfig, without the credentials.
    pub fn server(&self) -> Result<kube::config::Cluster, ConnectError> {
        self.flattened()?.clusters.pop().and_then(|named| named.cluster).ok_or(ConnectError::NoCluster)
    }

    async fn config(&self) -> Result<Config, ConnectError> {
        let sources = [self.kubeconfig.is_some(), !self.config_paths.is_empty(), self.in_cluster];
        let mut config = match sources.into_iter().filter(|given| *given).count() {
            0 if self.host.is_none() => return Err(ConnectError::NoCluster),
            2.. => return Err(ConnectError::Ambiguous),
            1 if self.in_cluster && self.host.is_some() => return Err(ConnectError::Ambiguous),
            1 if self.in_cluster => Config::incluster()?,
            _ => Config::from_custom_kubeconfig(self.flattened()?, &KubeConfigOptions::default()).await?,
        };
        // kube's own retries can hide minutes of waiting; ours end at the caller's deadline.
        config.default_retry = false;
        if let Some(exec) = &mut config.auth_info.exec {
            exec.interactive_mode = Some(ExecInteractiveMode::Never);
        }
        Ok(config)
    }

    fn load(&self) -> Result<Kubeconfig, ConnectError> {
        let explain = |name: String, text: Option<&str>, error| match error {
            KubeconfigError::Parse(_) => {
                let line = text.and_then(|text| crate::yaml::read::<Kubeconfig>(text).err()?.line);
                ConnectError::Malformed { name, line }
            }
            other => other.into(),
        };
        if let Some(text) = &self.kubeconfig {
            return Kubeconfig::from_yaml(text).map_err(|error| explain("the text".to_owned(), Some(text), error));
        }
        self.config_paths.iter().try_fold(Kubeconfig::default(), |merged, path| {
            let in_home = path.strip_prefix("~").ok().zip(std::env::home_dir()).map(|(rest, home)| home.join(rest));
            let path = in_home.as_ref().unwrap_or(path);
            let next = Kubeconfig::read_from(path).map_err(|error| {
                explain(path.display().to_string(), std::fs::read_to_string(path).ok().as_deref(), error)
            })?;
            Ok(merged.merge(next)?)
        })
    }

    /// A kubeconfig with one context: the chosen one, with the single settings laid over it.
    fn flattened(&self) -> Result<Kubeconfig, ConnectError> {
        let loaded = self.load()?;
        let contexts = loaded.contexts.into_iter().map(|named| (named.name, named.context));
        let context = pick("context", contexts, self.context.clone().or(loaded.current_context))?;
        let clusters = loaded.clusters.into_iter().map(|named| (named.name, named.cluster));
        let mut cluster = pick("cluster", clusters, self.context_cluster.clone().or(Some(context.cluster)))?;
        let users = loaded.auth_infos.into_iter().map(|named| (named.name, named.auth_info));
        let mut user = pick("user", users, self.context_user.clone().or(context.user))?;

        let host =
            self.host.as_ref().map(|host| if host.contains("://") { host.clone() } else { format!("https://{host}") });
        cluster.server = Some(host.or(cluster.server).ok_or(KubeconfigError::CurrentContextNotSet)?);
        cluster.certificate_authority_data =
            encoded(self.ca_certificate.as_ref()).or(cluster.certificate_authority_data);
        cluster.insecure_skip_tls_verify = self.insecure.or(cluster.insecure_skip_tls_verify);
        cluster.tls_server_name = self.tls_server_name.clone().or(cluster.tls_server_name);
        cluster.proxy_url = self.proxy_url.clone().or(cluster.proxy_url);
        if let Some(credentials) = self.credentials() {
            user = credentials;
        }

        let name = || "chosen".to_owned();
        let context = Context { cluster: name(), user: Some(name()), ..Context::default() };
        Ok(Kubeconfig {
            current_context: Some(name()),
            contexts: vec![NamedContext { name: name(), context: Some(context), other: BTreeMap::new() }],
            clusters: vec![NamedCluster { name: name(), cluster: Some(cluster), other: BTreeMap::new() }],
            auth_infos: vec![NamedAuthInfo { name: name(), auth_info: Some(user), other: BTreeMap::new() }],
            ..Kubeconfig::default()
        })
    }

    /// Credentials replace the context's user as a whole: its certificate would win over a token given here.
    fn credentials(&self) -> Option<AuthInfo> {
        let texts = [&self.token, &self.username, &self.password, &self.client_certificate, &self.client_key];
        (texts.into_iter().any(Option::is_some) || self.exec.is_some()).then(|| AuthInfo {
            token: self.token.as_deref().map(|token| token.trim().into()),
            username: self.username.clone(),
            password: self.password.clone().map(Into::into),
            client_certificate_data: encoded(self.client_certificate.as_ref()),
            client_key_data: encoded(self.client_key.as_ref()).map(Into::into),
            exec: self.exec.clone().map(|Exec { api_version, command, args, env }| {
                let variable = |(name, value)| HashMap::from([("name".to_owned(), name), ("value".to_owned(), value)]);
                ExecConfig {
                    api_version: Some(api_version),
                    command: Some(command),
                    args: Some(args),
                    env: Some(env.into_iter().map(variable).collect()),
                    ..ExecConfig::default()
                }
            }),
            ..AuthInfo::default()
        })
    }
}

fn encoded(pem: Option<&String>) -> Option<String> {
    pem.map(|pem| STANDARD.encode(pem))
}

/// The part of that name, or an empty one if none is asked for.
fn pick<T: Default>(
    part: &'static str,
    named: impl Iterator<Item = (String, Option<T>)>,
    name: Option<String>,
) -> Result<T, ConnectError> {
    let Some(name) = name.filter(|name| !name.is_empty()) else { return Ok(T::default()) };
    let mut named: BTreeMap<_, _> = named.collect();
    named.remove(&name).map(Option::unwrap_or_default).ok_or_else(|| {
        let hint = did_you_mean(&name, named.keys().map(String::as_str));
        ConnectError::Missing { part, name, hint }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const KUBECONFIG: &str = "
current-context: staging
contexts:
  - {name: staging, context: {cluster: a, user: u}}
  - {name: production, context: {cluster: b, user: u}}
clusters:
  - {name: a, cluster: {server: 'https://127.0.0.1:1'}}
  - {name: b, cluster: {server: 'https://127.0.0.1:2'}}
users:
  - {name: u, user: {username: someone, password: hunter2}}
";

    async fn refusal(connection: Connection) -> String {
        connection.config().await.map(drop).unwrap_err().to_string()
    }

    #[tokio::test]
    async fn single_settings_override_the_context() {
        let base = || Connection::from_kubeconfig(KUBECONFIG);
        let config = Connection { context: Some("production".into()), ..base() }.config().await.unwrap();
        assert_eq!((config.cluster_url.port_u16(), config.auth_info.username), (Some(2), Some("someone".into())));
        let config =
            Connection { host: Some("127.0.0.1:3".into()), token: Some("t".into()), ..base() }.config().await.unwrap();
        assert_eq!((config.cluster_url.to_string(), config.auth_info.username), ("https://127.0.0.1:3/".into(), None));
    }

    #[tokio::test]
    async fn nothing_is_guessed() {
        let base = || Connection::from_kubeconfig(KUBECONFIG);
        assert_eq!(
            refusal(Connection { token: Some("t".into()), ..Connection::default() }).await,
            "no cluster is named"
        );
        assert!(refusal(Connection { in_cluster: true, ..base() }).await.contains("only one of"));
        let misspelt = refusal(Connection { context: Some("prodution".into()), ..base() }).await;
        assert_eq!(misspelt, "the kubeconfig has no context named \"prodution\"; did you mean `production`?");
    }

    #[tokio::test]
    async fn a_broken_kubeconfig_is_not_quoted() {
        let broken = Connection::from_kubeconfig(KUBECONFIG.replace("hunter2}}", "hunter2}]"));
        assert_eq!(refusal(broken).await, "the text is not a valid kubeconfig: see line 10");
    }
}
