//! Programs that run as daemons of this machine.

use std::{
    cell::Cell,
    ffi::OsString,
    net::{IpAddr, Ipv4Addr, TcpListener},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Context as _;
use async_trait::async_trait;
use kubesync_infra::{
    daemon::Daemon,
    engine::{HostEngine, Route},
    files, kubeconfig,
    ledger::Entry,
};
use kubesync_objects::Cluster;
use kubesync_scenario::Controller;
use serde_json::{Value, json};

use super::{Host, Workload};
use crate::wait::SHORT_PAUSE;

/// How one kind of program is started.
#[async_trait(?Send)]
pub trait Launch {
    async fn reroute(&self, route: Option<&Route>) -> anyhow::Result<()>;
    async fn restart(&self) -> anyhow::Result<()>;
    fn daemon(&self) -> Daemon;
    fn metrics_url(&self) -> anyhow::Result<String>;
}

pub struct Process<L> {
    launch: L,
    /// How much it had logged at the mark.
    log_start: Cell<usize>,
}

impl<L> Process<L> {
    pub fn new(launch: L) -> Self {
        Self { launch, log_start: Cell::new(0) }
    }
}

#[async_trait(?Send)]
impl<L: Launch> Host for Process<L> {
    fn address(&self) -> IpAddr {
        Ipv4Addr::LOCALHOST.into()
    }

    fn is_local(&self) -> bool {
        true
    }

    fn poll_interval(&self) -> Duration {
        SHORT_PAUSE
    }

    async fn reroute(&self, _: &Cluster, route: Option<&Route>) -> anyhow::Result<()> {
        self.launch.reroute(route).await
    }

    async fn restart(&self, _: &Cluster) -> anyhow::Result<()> {
        self.launch.restart().await
    }

    fn mark_log(&self) {
        self.log_start.set(self.launch.daemon().log().len());
    }

    async fn log(&self, _: &Cluster, _: Option<&Workload>) -> anyhow::Result<String> {
        Ok(self.launch.daemon().log().get(self.log_start.get()..).unwrap_or_default().to_owned())
    }

    async fn scrape(&self, _: &Cluster) -> anyhow::Result<String> {
        // A controller makes its own certificate at each start, and nothing secret is sent to it.
        let client =
            reqwest::Client::builder().no_proxy().tls_certs_only([]).tls_danger_accept_invalid_certs(true).build()?;
        Ok(client.get(self.launch.metrics_url()?).send().await?.error_for_status()?.text().await?)
    }

    fn daemon(&self) -> Option<Daemon> {
        Some(self.launch.daemon())
    }
}

#[async_trait(?Send)]
impl Launch for HostEngine {
    async fn reroute(&self, route: Option<&Route>) -> anyhow::Result<()> {
        Ok(Self::reroute(self, route).await?)
    }

    async fn restart(&self) -> anyhow::Result<()> {
        Ok(Self::restart(self).await?)
    }

    fn daemon(&self) -> Daemon {
        Self::daemon(self)
    }

    fn metrics_url(&self) -> anyhow::Result<String> {
        Ok(format!("http://{}/metrics", self.metrics_address().context("the engine is not listening")?))
    }
}

/// A suite's controller that has a `command`.
pub struct UserProgram {
    controller: Controller,
    folder: PathBuf,
    entry: Entry,
    /// The API server, in a kubeconfig's terms.
    server: Value,
    token: String,
    port: Cell<u16>,
}

impl UserProgram {
    /// One that has not started yet. It will run in `folder`, and act as the holder of `token`.
    pub fn new(controller: &Controller, folder: &Path, entry: &Entry, server: Value, token: String) -> Self {
        Self {
            controller: controller.clone(),
            folder: folder.join("."),
            entry: entry.clone(),
            server,
            token,
            port: Cell::new(0),
        }
    }

    fn daemon_name(&self) -> String {
        format!("controller-{}", self.controller.name)
    }

    fn kubeconfig(&self) -> PathBuf {
        self.entry.folder().join(format!("{}.kubeconfig", self.daemon_name()))
    }

    fn fill(&self, text: &str) -> String {
        text.replace("${port}", &self.port.get().to_string())
            .replace("${kubeconfig}", &self.kubeconfig().to_string_lossy())
    }
}

#[async_trait(?Send)]
impl Launch for UserProgram {
    async fn reroute(&self, route: Option<&Route>) -> anyhow::Result<()> {
        let server =
            route.map_or_else(|| self.server.clone(), |route| kubeconfig::server(&route.url, &route.authority));
        files::write_private(
            &self.kubeconfig(),
            kubeconfig::render("kubesync", &server, &json!({ "token": self.token })),
        )?;
        self.restart().await
    }

    async fn restart(&self) -> anyhow::Result<()> {
        // Inside a pod, as in Prow, these would lead a client to the cluster that runs the job.
        const START: &str =
            r#"cd "$1" && shift && unset KUBERNETES_SERVICE_HOST KUBERNETES_SERVICE_PORT && exec env "$@" >&2"#;
        self.port.set(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port());
        let folder = self.folder.canonicalize().map_err(files::cannot("find", &self.folder))?;
        let env = self.controller.env.iter().map(|(name, value)| format!("{name}={value}"));
        let words = env.chain(["KUBECONFIG=${kubeconfig}".to_owned()]).chain(self.controller.command.iter().cloned());
        let args = ["-c".into(), START.into(), "sh".into(), folder.into_os_string()].into_iter();
        let args = args.chain(words.map(|word| OsString::from(self.fill(&word))));
        self.entry.start(&self.daemon_name(), Path::new("/bin/sh"), args)?;
        Ok(())
    }

    fn daemon(&self) -> Daemon {
        self.entry.daemon(&self.daemon_name())
    }

    fn metrics_url(&self) -> anyhow::Result<String> {
        Ok(self.fill(self.controller.metrics.as_ref().context("the suite gives the controller no `metrics`")?))
    }
}
