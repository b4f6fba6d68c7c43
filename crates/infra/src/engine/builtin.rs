//! The built-in engine: `kubesync engine`, as a daemon on the host.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use http::Method;
use kubesync_api::keys::{BUILTIN_ENGINE_LABEL, SYSTEM_NAMESPACE};
use kubesync_objects::{Cluster, Connection, Object, ObjectRef};
use serde_json::{Value, json};

use super::Error;
use super::installation::install;
use crate::daemon::Daemon;
use crate::ledger::Entry;
use crate::{crds, files, kubeconfig};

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

/// The built-in engine of one cluster. It lasts as long as its [`Entry`].
#[derive(Clone)]
pub struct BuiltinEngine {
    entry: Entry,
    program: PathBuf,
    server: Value,
    user: Value,
}

impl BuiltinEngine {
    /// Installs the engine's CRDs and its ServiceAccount through `cluster`, and starts the `kubesync` in `program`.
    ///
    /// `connection` is the one that opened `cluster`. The engine gets its address, and not its credentials.
    pub async fn start(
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

        let (server, user) = (json!(connection.server()?), json!({ "token": token(cluster).await? }));
        let engine = Self { entry: entry.clone(), program: program.to_owned(), server, user };
        engine.reroute(None).await?;
        Ok(engine)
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
        let folder = self.entry.folder();
        files::create_dir(&folder.join(DAEMON))?;
        let args: [PathBuf; 7] = [
            "engine".into(),
            "--kubeconfig".into(),
            folder.join(KUBECONFIG),
            "--work-dir".into(),
            folder.join(DAEMON),
            "--metrics-address".into(),
            "127.0.0.1:0".into(),
        ];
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
        "metadata": { "name": format!("kubesync.io:{ACCOUNT}") },
        "roleRef": { "apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin" },
        "subjects": [{ "kind": "ServiceAccount", "namespace": SYSTEM_NAMESPACE, "name": ACCOUNT }],
    });
    Ok([
        Object::new(&ObjectRef::new("v1", "Namespace", None, SYSTEM_NAMESPACE)),
        Object::new(&ObjectRef::new("v1", "ServiceAccount", Some(SYSTEM_NAMESPACE), ACCOUNT)),
        binding.try_into()?,
    ])
}

async fn token(cluster: &Cluster) -> Result<String, Error> {
    let uri = format!("/api/v1/namespaces/{SYSTEM_NAMESPACE}/serviceaccounts/{ACCOUNT}/token");
    let request = json!({ "spec": { "expirationSeconds": TOKEN_SECONDS } });
    let answer: Value =
        serde_json::from_slice(&cluster.call(Method::POST, &uri, Some(&request)).await?).unwrap_or_default();
    answer["status"]["token"].as_str().map(str::to_owned).ok_or(Error::NoToken)
}
