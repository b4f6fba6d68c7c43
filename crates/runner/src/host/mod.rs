//! Where something under test runs: in processes of this machine, or in pods.

mod injector;
pub mod pods;
pub mod process;

use std::{net::IpAddr, time::Duration};

use async_trait::async_trait;
use kubesync_infra::{daemon::Daemon, engine::Route};
use kubesync_objects::Cluster;

/// Some pods, by their namespace and a label selector.
#[derive(Clone, Debug)]
pub struct Workload {
    pub namespace: String,
    pub labels: String,
}

/// What can be done to a program, wherever it runs. Each call ends at the cluster's deadline.
#[async_trait(?Send)]
pub trait Host {
    /// The address at which it reaches this machine.
    fn address(&self) -> IpAddr;

    /// Whether it can read this machine's files.
    fn is_local(&self) -> bool;

    /// How often to look at its log or its metrics.
    fn poll_interval(&self) -> Duration;

    /// Starts it anew, talking to `route`, or else straight to the API server.
    async fn reroute(&self, cluster: &Cluster, route: Option<&Route>) -> anyhow::Result<()>;

    /// Kills it, and starts it again as it was.
    async fn restart(&self, cluster: &Cluster) -> anyhow::Result<()>;

    /// Makes [`Self::log`] leave out what has been logged so far.
    fn mark_log(&self);

    /// What it has logged since the mark. Where its parts have logs of their own, `part` picks one.
    async fn log(&self, cluster: &Cluster, part: Option<&Workload>) -> anyhow::Result<String>;

    /// Its metrics, in Prometheus' text format.
    async fn scrape(&self, cluster: &Cluster) -> anyhow::Result<String>;

    /// What of it has exited since the [mark](Self::mark_log), where something else than we would start that again.
    async fn crash(&self, _cluster: &Cluster) -> anyhow::Result<Option<String>> {
        Ok(None)
    }

    /// Its process, if nothing but us would start that again.
    fn daemon(&self) -> Option<Daemon>;
}
