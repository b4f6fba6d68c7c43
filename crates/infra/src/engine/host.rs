//! `kubesync engine`, as a daemon on the host.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use kubesync_api::keys::{BUILTIN_ENGINE_LABEL, SYSTEM_NAMESPACE};
use kubesync_objects::{Cluster, Connection, Object, ObjectRef};
use serde_json::{Value, json};

use super::Error;
use super::installation::{BINDING, install};
use crate::daemon::Daemon;
use crate::ledger::Entry;
use crate::{cluster, crds, files, kubeconfig};

const DAEMON: &str = "engine";
const KUBECONFIG: &str = "engine.kubeconfig";
const ACCOUNT: &str = "reconciler-manager";
/// A server may shorten this.
const TOKEN_SECONDS: u32 = 365 * 24 * 60 * 60;

/// Another way to the API server, such as a proxy.
#[derive(Debug, Clone)]
pub struct Route {
    /// Its URL.
    pub url: String,
    /// The certificate to trust there, as PEM.
    pub authority: String,
}

/// The built-in engine, or Config Sync's programs, serving one cluster from the host. It lasts as long as its [`Entry`].
#[derive(Clone)]
pub struct HostEngine {
    entry: Entry,
    program: PathBuf,
    /// The arguments that tell `kubesync engine` which engine to be.
    mode: Vec<OsString>,
    server: Value,
    user: Value,
}

impl HostEngine {
    /// Installs the built-in engine's CRDs and its ServiceAccount through `cluster`, and starts the `kubesync` in `program`.
    ///
    /// `connection` is the one that opened `cluster`. The engine gets its address, and not its credentials.
    pub async fn builtin(
        entry: &Entry,
        program: &Path,
        connection: &Connection,
        cluster: &Cluster,
    ) -> Result<Self, Error> {
        let mut objects = crds::config_sync()?;
        for crd in &mut objects {
            if cluster.get(&crd.reference()).await?.is_some_and(|live| live.label(BUILTIN_ENGINE_LABEL).is_none()) {
                return Err(Error::ForeignCrd(crd.name().to_owned()));
            }
            crd.set_label(BUILTIN_ENGINE_LABEL, "true");
        }
        objects.extend(identity()?);
        install(entry, cluster, objects).await?;

        let user = json!({ "token": token(cluster, SYSTEM_NAMESPACE, ACCOUNT).await? });
        Self::launch(entry, program, Vec::new(), connection, user).await
    }

    /// Starts the `kubesync` in `program` as the host of Config Sync's `programs`, for the local cluster in `entry`.
    /// It has nothing to run until a release is [installed](super::config_sync::install).
    pub async fn config_sync(entry: &Entry, program: &Path, programs: &Path) -> Result<Self, Error> {
        let admin = entry.folder().join(cluster::KUBECONFIG);
        let mode = vec!["--config-sync-bin".into(), programs.into(), "--admin-kubeconfig".into(), admin.clone().into()];
        Self::launch(entry, program, mode, &Connection::from_file(admin), json!({})).await
    }

    async fn launch(
        entry: &Entry,
        program: &Path,
        mode: Vec<OsString>,
        connection: &Connection,
        user: Value,
    ) -> Result<Self, Error> {
        let engine =
            Self { entry: entry.clone(), program: program.to_owned(), mode, server: json!(connection.server()?), user };
        engine.reroute(None).await?;
        Ok(engine)
    }

    /// Starts it again, with leave to run a kustomization's own programs.
    pub async fn allow_exec_plugins(&mut self) -> Result<(), Error> {
        self.mode.push("--allow-exec-plugins".into());
        self.restart().await
    }

    /// Kills the engine and starts it again, talking to `route`, or else straight to the API server.
    pub async fn reroute(&self, route: Option<&Route>) -> Result<(), Error> {
        let server =
            route.map_or_else(|| self.server.clone(), |route| kubeconfig::server(&route.url, &route.authority));
        files::write_private(&self.entry.folder().join(KUBECONFIG), kubeconfig::render(DAEMON, &server, &self.user))?;
        self.restart().await
    }

    /// Kills the engine, if it runs, and starts it again as it was. Its metrics move to another port.
    pub async fn restart(&self) -> Result<(), Error> {
        let args = ["engine", "--kubeconfig", KUBECONFIG, "--work-dir", DAEMON, "--metrics-address", "127.0.0.1:0"];
        let args = args.map(OsString::from).into_iter().chain(self.mode.clone());
        self.entry.start(DAEMON, &self.program, args)?.ready(|| async { self.metrics_address() }).await?;
        Ok(())
    }

    /// Its process, to stop it or to read its log.
    pub fn daemon(&self) -> Daemon {
        self.entry.daemon(DAEMON)
    }

    /// Where it serves its metrics since it last started.
    pub fn metrics_address(&self) -> Option<SocketAddr> {
        self.daemon().stdout().split_once('\n')?.0.strip_prefix("listening on ")?.parse().ok()
    }
}

fn identity() -> Result<[Object; 3], Error> {
    let binding = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRoleBinding",
        "metadata": { "name": BINDING },
        "roleRef": { "apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin" },
        "subjects": [{ "kind": "ServiceAccount", "namespace": SYSTEM_NAMESPACE, "name": ACCOUNT }],
    });
    Ok([
        Object::new(&ObjectRef::new("v1", "Namespace", None, SYSTEM_NAMESPACE)),
        Object::new(&ObjectRef::new("v1", "ServiceAccount", Some(SYSTEM_NAMESPACE), ACCOUNT)),
        binding.try_into()?,
    ])
}

/// A token for a ServiceAccount, that lasts as long as any test.
pub async fn token(cluster: &Cluster, namespace: &str, account: &str) -> Result<String, Error> {
    let account = ObjectRef::new("v1", "ServiceAccount", Some(namespace), account);
    let answer = cluster.request_token(&account, &json!({ "expirationSeconds": TOKEN_SECONDS })).await?;
    answer["status"]["token"].as_str().map(str::to_owned).ok_or(Error::NoToken)
}
