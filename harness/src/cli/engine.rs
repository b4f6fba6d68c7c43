//! `kubesync engine`, which the other commands and the provider start.

use std::{net::SocketAddr, path::PathBuf};

use anyhow::Context as _;
use futures::FutureExt as _;
use http::{HeaderValue, StatusCode, header::CONTENT_TYPE};
use kubesync_engine::{Engine, Metrics, Options};
use kubesync_infra::{
    files,
    http::{plain, serve},
    tools::{Tool, Tools},
};
use kubesync_objects::Connection;
use tokio::net::TcpListener;

use super::{Exit, say};

/// Run the built-in sync engine until it is killed
#[derive(clap::Args)]
pub struct Args {
    /// A cluster whose Config Sync CRDs kubesync installed
    #[arg(long, value_name = "FILE")]
    kubeconfig: PathBuf,
    /// Where to check repositories out
    #[arg(long, value_name = "DIR")]
    work_dir: PathBuf,
    /// Where to serve metrics
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:0")]
    metrics_address: SocketAddr,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<Exit> {
        let Self { kubeconfig, work_dir, metrics_address } = self;
        files::create_private_dir(&work_dir)?;
        let kustomize = Box::new(|| kustomize().map(|found| found.map_err(|error| format!("{error:#}"))).boxed());
        let engine =
            Engine::connect(Options { connection: Connection::from_file(kubeconfig), work_dir, kustomize }).await?;

        let listener = TcpListener::bind(metrics_address).await;
        let listener = listener.with_context(|| format!("cannot listen on {metrics_address}"))?;
        say(format_args!("listening on {}", listener.local_addr()?));
        let metrics = engine.metrics();
        let _server = serve(listener, None, move |_| {
            let mut response = plain(StatusCode::OK, metrics.render());
            response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(Metrics::CONTENT_TYPE));
            std::future::ready(response)
        });
        engine.run().await;
        Ok(Exit::Infrastructure)
    }
}

async fn kustomize() -> anyhow::Result<PathBuf> {
    Ok(Tools::from_env()?.require(Tool::Kustomize).await?)
}
