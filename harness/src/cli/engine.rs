//! `kubesync engine`, which the other commands and the provider start.

use std::{ffi::OsString, net::SocketAddr, path::PathBuf, sync::Arc};

use anyhow::Context as _;
use http::{HeaderValue, StatusCode, header::CONTENT_TYPE};
use kubesync_engine::{Engine, Metrics, Options};
use kubesync_infra::{
    files,
    http::{plain, serve},
    tools::Tools,
};
use kubesync_objects::Connection;
use kubesync_source::kustomize::Kustomize;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use super::{Exit, say};
use crate::host::{Node, network};

/// Run the built-in sync engine until it is killed
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kubesync engine --in-cluster --work-dir /tmp")]
pub struct Args {
    /// A cluster whose Config Sync CRDs kubesync installed
    #[arg(long, value_name = "FILE", required_unless_present = "in_cluster")]
    kubeconfig: Option<PathBuf>,
    /// Use the cluster that this pod runs in instead
    #[arg(long, conflicts_with = "kubeconfig")]
    in_cluster: bool,
    /// Where to check repositories out
    #[arg(long, value_name = "DIR")]
    work_dir: PathBuf,
    /// Where to serve metrics
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:0")]
    metrics_address: SocketAddr,
    /// The name by which selectors know the cluster [default: `CLUSTER_NAME` in the manager's `ConfigMap`]
    #[arg(long, value_name = "NAME", conflicts_with = "config_sync_bin")]
    cluster_name: Option<String>,
    /// Run the real Config Sync's programs from this folder instead
    #[arg(long, value_name = "DIR", requires = "admin_kubeconfig")]
    config_sync_bin: Option<PathBuf>,
    /// The same cluster as its administrator, for standing in for the kubelet
    #[arg(long, value_name = "FILE")]
    admin_kubeconfig: Option<PathBuf>,
    /// Let kustomizations run programs of their own on this machine
    #[arg(long)]
    allow_exec_plugins: bool,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<Exit> {
        let Self { kubeconfig, in_cluster, work_dir, metrics_address, config_sync_bin, admin_kubeconfig, .. } = self;
        let kustomize = Kustomize::new(Arc::new(Tools::from_env()?), self.allow_exec_plugins);
        files::create_private_dir(&work_dir)?;
        let connection =
            kubeconfig.map_or_else(|| Connection { in_cluster, ..Connection::default() }, Connection::from_file);
        if let Some((programs, admin)) = config_sync_bin.zip(admin_kubeconfig) {
            let node = Node::connect(&Connection::from_file(admin), &connection, programs, work_dir, kustomize).await?;
            let collector = node.collector();
            let _server = announce(metrics_address, "text/plain; version=0.0.4", move || collector.render()).await?;
            node.run().await?;
        } else {
            let engine =
                Engine::connect(Options { connection, work_dir, kustomize, cluster_name: self.cluster_name }).await?;
            let metrics = engine.metrics();
            let _server = announce(metrics_address, Metrics::CONTENT_TYPE, move || metrics.render()).await?;
            engine.run().await;
        }
        Ok(Exit::Infrastructure)
    }
}

/// Serves the metrics until the handle is dropped, and tells whoever started the engine that it is ready.
async fn announce(
    address: SocketAddr,
    content_type: &'static str,
    render: impl Fn() -> String + Clone + Send + Sync + 'static,
) -> anyhow::Result<AbortOnDropHandle<()>> {
    let listener = TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
    say(format_args!("listening on {}", listener.local_addr()?));
    Ok(serve(listener, None, move |_| {
        let mut response = plain(StatusCode::OK, render());
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
        std::future::ready(response)
    }))
}

/// Run one of Config Sync's programs, from inside its network namespace
#[derive(clap::Args)]
#[command(after_help = "Example, as `kubesync engine` calls it:\n  kubesync isolated -- bin/reconciler")]
pub struct Isolated {
    program: OsString,
    args: Vec<OsString>,
}

impl Isolated {
    pub async fn run(self) -> anyhow::Result<Exit> {
        let status = network::run_inside(&self.program, &self.args).await;
        let status = status.with_context(|| format!("cannot run {}", self.program.display()))?;
        Ok(if status.success() { Exit::Passed } else { Exit::Infrastructure })
    }
}
