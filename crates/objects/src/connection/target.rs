//! Chooses the server and the user: those of a context or of the pod, with the single settings laid over them.

use std::collections::HashMap;

use base64::{Engine as _, engine::general_purpose::STANDARD};
use kube::config::{AuthInfo, Cluster, Config, ExecConfig};
use url::Url;

use super::{ConnectError, Connection, Exec, address, kubeconfig::Kubeconfig};

/// Whom to talk to, and as whom.
pub(super) struct Target {
    /// Without a login, a query or a fragment. It is also the `server` of `cluster`.
    pub url: Url,
    pub cluster: Cluster,
    pub user: AuthInfo,
    /// Whether the server is that of the pod's own cluster, which no proxy of the environment could reach.
    pub in_cluster: bool,
}

impl Target {
    pub fn of(settings: &Connection) -> Result<Self, ConnectError> {
        let sources = [settings.kubeconfig.is_some(), !settings.config_paths.is_empty(), settings.in_cluster];
        match sources.into_iter().filter(|given| *given).count() {
            0 if settings.host.is_none() => Err(ConnectError::NoCluster),
            2.. => Err(ConnectError::Ambiguous),
            _ if settings.in_cluster && settings.host.is_some() => Err(ConnectError::Ambiguous),
            _ if settings.in_cluster => Self::of_pod(settings),
            _ => {
                let mut kubeconfig = Kubeconfig::of(settings)?;
                let absent = kubeconfig.absent.take();
                Self::of_context(settings, kubeconfig).map_err(|error| match (error, absent) {
                    // The file that is not there may be the one that has the part.
                    (ConnectError::NoContext | ConnectError::Missing { .. }, Some(absent)) => absent,
                    (error, _) => error,
                })
            }
        }
    }

    fn of_pod(settings: &Connection) -> Result<Self, ConnectError> {
        let config = Config::incluster()?;
        let cluster = Cluster {
            server: Some(config.cluster_url.to_string()),
            certificate_authority: config.root_cert_file.map(|path| path.display().to_string()),
            ..Cluster::default()
        };
        Self::overlay(settings, cluster, Ok(config.auth_info))
    }

    fn of_context(settings: &Connection, kubeconfig: Kubeconfig) -> Result<Self, ConnectError> {
        let name = settings.context.clone().or(kubeconfig.current_context);
        if name.is_none() && settings.context_cluster.is_none() && settings.host.is_none() {
            return Err(ConnectError::NoContext);
        }
        let context = kubeconfig.contexts.pick("context", name)?;
        let cluster = match kubeconfig.clusters.pick("cluster", settings.context_cluster.clone().or(context.cluster)) {
            Err(ConnectError::Missing { .. }) if settings.host.is_some() && settings.context_cluster.is_none() => {
                Cluster::default()
            }
            picked => picked?,
        };
        let user = match &settings.context_user {
            Some(name) => Ok(kubeconfig.users.pick("user", Some(name.clone()))?),
            None => kubeconfig.users.pick("user", context.user),
        };
        Self::overlay(settings, cluster, user)
    }

    /// The context's user need not exist if its credentials would not be used.
    fn overlay(
        settings: &Connection,
        cluster: Cluster,
        user: Result<AuthInfo, ConnectError>,
    ) -> Result<Self, ConnectError> {
        let mut cluster = overlay_cluster(settings, cluster);
        let server =
            cluster.server.take().ok_or_else(|| ConnectError::invalid("the chosen cluster", "has no server"))?;
        let has_tls_settings = cluster.certificate_authority.is_some()
            || cluster.certificate_authority_data.is_some()
            || cluster.insecure_skip_tls_verify == Some(true);
        let (url, login) = address::server(&server, settings.host.is_some() || has_tls_settings)?;
        cluster.server = Some(url.as_str().trim_end_matches('/').to_owned());

        // Credentials replace the user's as a whole, since its certificate would win over a token given here.
        // A kubeconfig's credentials never cross a network in the clear.
        let stays_here = address::is_loopback(&url) && cluster.proxy_url.is_none();
        let given = credentials(settings)?.or_else(|| (url.scheme() == "http" && !stays_here).then(AuthInfo::default));
        let mut user = match (given, user) {
            (Some(given), Ok(user)) => with_impersonation(given, user),
            (Some(given), Err(ConnectError::Missing { .. })) => given,
            (_, user) => user?,
        };
        if let Some(address::Login { name, password }) = login {
            (user.username, user.password) = (Some(name), Some(password.into()));
        }
        Ok(Self { url, cluster, user, in_cluster: settings.in_cluster })
    }
}

fn overlay_cluster(settings: &Connection, mut cluster: Cluster) -> Cluster {
    cluster.server = settings.host.clone().or(cluster.server);
    if let Some(authority) = &settings.ca_certificate {
        // Whoever gives an authority wants the server to be verified.
        (cluster.certificate_authority, cluster.insecure_skip_tls_verify) = (None, None);
        cluster.certificate_authority_data = Some(STANDARD.encode(authority));
    }
    cluster.insecure_skip_tls_verify = settings.insecure.or(cluster.insecure_skip_tls_verify);
    cluster.tls_server_name = settings.tls_server_name.clone().or(cluster.tls_server_name);
    cluster.proxy_url = settings.proxy_url.clone().or(cluster.proxy_url);
    cluster
}

/// The credentials among the single settings, if there are any.
fn credentials(settings: &Connection) -> Result<Option<AuthInfo>, ConnectError> {
    let Connection { token, username, password, client_certificate, client_key, exec, .. } = settings.clone();
    if client_key.is_some() && client_certificate.is_none() {
        return Err(ConnectError::invalid("the client's key", "comes without a certificate"));
    }
    let given = [&token, &username, &password, &client_certificate].into_iter().any(Option::is_some) || exec.is_some();
    let variable = |(name, value)| HashMap::from([("name".to_owned(), name), ("value".to_owned(), value)]);
    Ok(given.then(|| AuthInfo {
        token: token.map(Into::into),
        username,
        password: password.map(Into::into),
        client_certificate_data: client_certificate.map(|pem| STANDARD.encode(pem)),
        client_key_data: client_key.map(|pem| STANDARD.encode(pem).into()),
        exec: exec.map(|Exec { api_version, command, args, env }| ExecConfig {
            api_version: Some(api_version),
            command: Some(command),
            args: Some(args),
            env: Some(env.into_iter().map(variable).collect()),
            ..ExecConfig::default()
        }),
        ..AuthInfo::default()
    }))
}

/// To drop the impersonation of a user along with its credentials would give a run more rights than it was meant to have.
fn with_impersonation(credentials: AuthInfo, user: AuthInfo) -> AuthInfo {
    let AuthInfo { impersonate, impersonate_uid, impersonate_groups, impersonate_user_extra, .. } = user;
    AuthInfo { impersonate, impersonate_uid, impersonate_groups, impersonate_user_extra, ..credentials }
}
