//! Turns settings into a [`Cluster`], by kubectl's rules and without ever guessing which cluster is meant.
//!
//! [`kubeconfig`] reads and merges files, and [`target`] lays the single settings over the chosen context. A
//! [`Transport`] then sends requests with the current [`credentials`], over connections that [`dial`] makes.
//! `docs/guides/connections.md` lists where this differs from kubectl.

mod address;
mod credentials;
mod crypto;
mod dial;
mod error;
mod handshake;
mod kubeconfig;
mod plugin;
mod proxy;
mod redirect;
mod source;
mod target;
mod tls;
mod transport;

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

pub(crate) use self::transport::{Session, Transport};
pub use self::{
    address::is_loopback,
    crypto::{crypto, install_crypto, random_bytes},
    error::ConnectError,
};
use self::{kubeconfig::Kubeconfig, target::Target};
use crate::Cluster;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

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
    /// A proxy for all requests, whatever the environment says.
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

impl Connection {
    /// The current context of a kubeconfig's text.
    pub fn from_kubeconfig(text: impl Into<String>) -> Self {
        Self { kubeconfig: Some(text.into()), ..Self::default() }
    }

    /// The current context of a kubeconfig file.
    pub fn from_file(path: impl Into<PathBuf>) -> Self {
        Self { config_paths: vec![path.into()], ..Self::default() }
    }

    /// Checks the settings and makes a client. A credential plugin runs later, within the first request's deadline.
    pub async fn open(&self) -> Result<Cluster, ConnectError> {
        self.open_target(Target::of(self)?).await
    }

    /// Like [`Self::open`], as the holder of `token`. Unlike the setting of that name, it drops impersonation too.
    pub async fn open_as(&self, token: &str) -> Result<Cluster, ConnectError> {
        let user = kube::config::AuthInfo { token: Some(token.into()), ..Default::default() };
        self.open_target(Target { user, ..Target::of(self)? }).await
    }

    /// A client that reaches and trusts the server in the same way, and adds no credentials to its requests.
    pub async fn anonymous_client(&self) -> Result<kube::Client, ConnectError> {
        let target = Target { user: kube::config::AuthInfo::default(), ..Target::of(self)? };
        Ok(Transport::open(target).await?.into_client())
    }

    /// The context that it would use now.
    pub fn chosen_context(&self) -> Result<Option<String>, ConnectError> {
        Ok(self.context.clone().or(Kubeconfig::of(self)?.current_context))
    }

    /// The server's address and how to trust it, as in a kubeconfig, without the credentials.
    pub fn server(&self) -> Result<kube::config::Cluster, ConnectError> {
        Ok(Target::of(self)?.cluster)
    }

    async fn open_target(&self, target: Target) -> Result<Cluster, ConnectError> {
        Ok(Cluster::open(Transport::open(target).await?, self.request_timeout.unwrap_or(REQUEST_TIMEOUT)))
    }
}

#[cfg(test)]
mod tests;
