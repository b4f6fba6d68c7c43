//! etcd, kube-apiserver and kube-controller-manager as child processes.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::PathBuf;
use std::time::Duration;

use super::KUBECONFIG;
use crate::daemon::{self, Daemon};
use crate::ledger::Entry;
use crate::tools::{self, Tool, Tools};
use crate::{files, kubeconfig, pki};

/// etcd listens on Unix sockets in the entry's private folder, as loopback is open to every user of the machine.
/// It wants their names to look like a host and a port.
const ETCD_SOCKET: &str = "etcd:2379";
const ETCD_PEER_SOCKET: &str = "etcd:2380";

/// Those that make sense without nodes. Nothing makes pods, or writes a workload's status.
const CONTROLLERS: &str = "clusterrole-aggregation,garbagecollector,namespace,pv-protection,pvc-protection,\
                           resourcequota,root-ca-cert-publisher,serviceaccount,serviceaccount-token";

/// In MiB. etcd reserves 61 for its log, and dies with a stack trace if it cannot.
const ROOM: u64 = 64;

/// Go then collects garbage half as often, for half as much memory again.
const LESS_COLLECTION: (&str, &str) = ("GOGC", "200");

/// What it costs that there is no controller manager for this machine.
pub const WITHOUT_CONTROLLERS: &str = "there is no kube-controller-manager for this machine, so a local cluster \
    collects no garbage and finishes no deletion of a namespace; use a kind cluster, or on Apple Silicon put \
    micromamba on PATH";

/// Below the ports that the kernel hands out, so no outgoing connection takes ours while the API server restarts.
const PORTS: std::ops::Range<u16> = 20_000..30_000;

/// A local control plane could not be started.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("cannot find a free port on loopback")]
    Port(#[source] io::Error),
    #[error("cannot make its certificates")]
    Certificates(#[from] pki::Error),
    #[error("{WITHOUT_CONTROLLERS}")]
    NoControllers,
    #[error("cannot make a client for it")]
    Client(#[from] reqwest::Error),
    #[error("it needs {ROOM} MiB; KUBESYNC_STATE can name another folder")]
    Room(#[from] files::Full),
    #[error(transparent)]
    Tools(#[from] tools::Error),
    #[error(transparent)]
    Daemon(#[from] daemon::Error),
    #[error(transparent)]
    File(#[from] files::Error),
}

/// The processes of a local cluster.
#[derive(Debug, Clone)]
pub struct ControlPlane {
    entry: Entry,
    api_server: PathBuf,
    controller_manager: Option<PathBuf>,
    /// The 34 of 1.34, once the API server has said so.
    minor_version: Option<u32>,
    address: SocketAddr,
    admin: reqwest::Client,
}

impl ControlPlane {
    pub(super) async fn start(entry: &Entry, tools: &Tools) -> Result<Self, Error> {
        let etcd = tools.require(Tool::Etcd).await?;
        let api_server = tools.require(Tool::KubeApiserver).await?;
        let controller_manager = if tools.can_get(Tool::KubeControllerManager) {
            Some(tools.require(Tool::KubeControllerManager).await?)
        } else {
            tracing::warn!("{WITHOUT_CONTROLLERS}");
            None
        };

        files::require_room(entry.folder(), ROOM)?;
        let etcd = entry.start_with(Tool::Etcd.name(), &etcd, etcd_args(), &[LESS_COLLECTION])?;
        let authority = pki::Authority::new("kubesync")?;
        let admin = authority.client("kubesync-admin", "system:masters")?;
        write_keys(entry, &authority)?;
        let client = client(&authority, &admin)?;
        // A client that finds no socket backs off for a whole second.
        etcd.ready(|| async { entry.folder().join(ETCD_SOCKET).exists().then_some(()) }).await?;

        let mut plane = Self {
            entry: entry.clone(),
            api_server,
            controller_manager,
            minor_version: None,
            address: free_address()?,
            admin: client,
        };
        while let Err(error) = etcd.while_running(plane.start_api_server()).await? {
            // Another process may have taken the port between our look and the API server's.
            if TcpListener::bind(plane.address).is_ok() || plane.api_server().is_running() {
                return Err(error);
            }
            plane.address = free_address()?;
        }

        let server = kubeconfig::server(&plane.url(), &authority.certificate());
        let config = kubeconfig::render(entry.record().name.as_str(), &server, &kubeconfig::certificate_user(&admin));
        files::write_private(&entry.folder().join(KUBECONFIG), config)?;
        if plane.has_controllers() {
            plane.minor_version = plane.ask_minor_version().await;
            let controllers = plane.start_controllers(CONTROLLERS)?;
            controllers.ready(|| plane.serves("/api/v1/namespaces/default/serviceaccounts/default")).await?;
        } else {
            plane.api_server().ready(|| plane.serves("/api/v1/namespaces/default")).await?;
        }
        Ok(plane)
    }

    /// The API server's URL.
    pub fn url(&self) -> String {
        format!("https://{}", self.address)
    }

    /// The API server's process, to stop it or to read its log.
    pub fn api_server(&self) -> Daemon {
        self.entry.daemon(Tool::KubeApiserver.name())
    }

    /// Starts the API server on its port and waits until it is ready. One that is running is killed first.
    pub async fn start_api_server(&self) -> Result<(), Error> {
        let mut args = api_server_args(self.address);
        if !self.has_controllers() {
            // These wait for a controller: one for a Pod's ServiceAccount, and one to take its finalizers off again.
            args.push("--disable-admission-plugins=ServiceAccount,StorageObjectInUseProtection".into());
        }
        let daemon = self.entry.start_with(Tool::KubeApiserver.name(), &self.api_server, args, &[LESS_COLLECTION])?;
        Ok(daemon.ready(|| self.serves("/readyz")).await?)
    }

    /// Has Deployments make Pods, for whoever stands in for a kubelet.
    pub fn make_pods(&self) -> Result<(), Error> {
        self.start_controllers(&format!("{CONTROLLERS},deployment,replicaset")).map(drop)
    }

    pub(super) fn has_controllers(&self) -> bool {
        self.controller_manager.is_some()
    }

    fn start_controllers(&self, controllers: &str) -> Result<Daemon, Error> {
        let program = self.controller_manager.as_ref().ok_or(Error::NoControllers)?;
        let mut args = controller_args(controllers);
        if self.minor_version.is_some_and(|minor| minor >= 30) {
            // Each of its watches would log an error before it fell back on a list. Earlier versions have no such gate.
            args.push("--feature-gates=WatchListClient=false".into());
        }
        Ok(self.entry.start(Tool::KubeControllerManager.name(), program, args)?)
    }

    async fn ask_minor_version(&self) -> Option<u32> {
        let answer = self.admin.get(self.url() + "/version").send().await.ok()?.bytes().await.ok()?;
        serde_json::from_slice::<serde_json::Value>(&answer).ok()?["minor"].as_str()?.trim_end_matches('+').parse().ok()
    }

    async fn serves(&self, path: &str) -> Option<()> {
        self.admin.get(self.url() + path).send().await.ok()?.status().is_success().then_some(())
    }
}

fn write_keys(entry: &Entry, authority: &pki::Authority) -> Result<(), Error> {
    let server = authority.server(Ipv4Addr::LOCALHOST.into())?;
    let token_signer = pki::new_key()?;
    for (name, pem) in [
        ("ca.crt", authority.certificate()),
        ("server.crt", server.certificate),
        ("server.key", server.key),
        ("tokens.pub", token_signer.public_key_pem()),
        ("tokens.key", token_signer.serialize_pem()),
    ] {
        files::write_private(&entry.folder().join(name), pem)?;
    }
    Ok(())
}

fn client(authority: &pki::Authority, admin: &pki::Identity) -> reqwest::Result<reqwest::Client> {
    reqwest::Client::builder()
        .no_proxy()
        .timeout(Duration::from_secs(5))
        // The control plane may be used from another runtime than the one that started it.
        .pool_max_idle_per_host(0)
        .tls_certs_only([reqwest::Certificate::from_pem(authority.certificate().as_bytes())?])
        .identity(reqwest::Identity::from_pem(format!("{}{}", admin.certificate, admin.key).as_bytes())?)
        .build()
}

fn free_address() -> Result<SocketAddr, Error> {
    let candidates: Vec<_> = (0..100).map(|_| SocketAddr::from((Ipv4Addr::LOCALHOST, fastrand::u16(PORTS)))).collect();
    TcpListener::bind(&candidates[..]).and_then(|listener| listener.local_addr()).map_err(Error::Port)
}

fn etcd_args() -> Vec<String> {
    vec![
        "--data-dir=etcd".into(),
        format!("--listen-client-urls=unix://{ETCD_SOCKET}"),
        format!("--advertise-client-urls=unix://{ETCD_SOCKET}"),
        format!("--listen-peer-urls=unix://{ETCD_PEER_SOCKET}"),
        "--enable-grpc-gateway=false".into(),
        // The data is thrown away, and a lone member has nobody to wait for before it elects itself.
        "--unsafe-no-fsync".into(),
        "--heartbeat-interval=10".into(),
        "--election-timeout=100".into(),
    ]
}

fn api_server_args(address: SocketAddr) -> Vec<String> {
    vec![
        format!("--etcd-servers=unix://{ETCD_SOCKET}"),
        format!("--bind-address={}", address.ip()),
        format!("--advertise-address={}", address.ip()),
        format!("--secure-port={}", address.port()),
        // Endpoints may not hold a loopback address.
        "--endpoint-reconciler-type=none".into(),
        "--tls-cert-file=server.crt".into(),
        "--tls-private-key-file=server.key".into(),
        "--client-ca-file=ca.crt".into(),
        "--authorization-mode=RBAC".into(),
        "--service-account-issuer=https://kubernetes.default.svc".into(),
        "--service-account-key-file=tokens.pub".into(),
        "--service-account-signing-key-file=tokens.key".into(),
        "--service-cluster-ip-range=10.96.0.0/16".into(),
        "--allow-privileged".into(),
        // Streaming lists need progress notifications, which etcd 3.4 lacks.
        "--feature-gates=WatchList=false".into(),
    ]
}

fn controller_args(controllers: &str) -> Vec<String> {
    vec![
        format!("--kubeconfig={KUBECONFIG}"),
        format!("--controllers={controllers}"),
        "--root-ca-file=ca.crt".into(),
        "--service-account-private-key-file=tokens.key".into(),
        "--leader-elect=false".into(),
        "--secure-port=0".into(),
        // The default of 20 requests a second would make the deletion of a namespace take many seconds.
        "--kube-api-qps=500".into(),
        "--kube-api-burst=1000".into(),
    ]
}
