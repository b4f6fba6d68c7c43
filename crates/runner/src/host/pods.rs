//! Programs that run as pods.

use std::{
    cell::{Cell, RefCell},
    net::IpAddr,
    time::Duration,
};

use anyhow::{Context as _, anyhow};
use async_trait::async_trait;
use http::Method;
use k8s_openapi::api::core::v1::Pod;
use kubesync_infra::{daemon::Daemon, engine::Route};
use kubesync_objects::{Cluster, Error, Object, Selector};
use url::Url;

use super::{Host, Workload, injector::Injector};
use crate::wait::{SHORT_PAUSE, poll};

/// The sidecar of Config Sync's that passes metrics on. Its log is about that alone.
const AGENT: &str = "otel-agent";

/// Where pods' metrics are.
pub enum Metrics {
    /// Nowhere that is known.
    None,
    /// At this path of the API server.
    Path(String),
    /// At this scheme, port and path of the newest pod.
    OnPod(Url),
}

pub struct Pods {
    name: String,
    /// The first is the main one.
    workloads: Vec<Workload>,
    metrics: Metrics,
    address: IpAddr,
    injector: RefCell<Option<Injector>>,
    marked: Cell<jiff::Timestamp>,
}

/// The workload's pods that are not on their way out, the newest last.
pub async fn pods_of(cluster: &Cluster, workload: &Workload) -> Result<Vec<Object>, Error> {
    let selector = Selector {
        namespace: Some(workload.namespace.clone()),
        labels: Some(workload.labels.clone()),
        ..Selector::default()
    };
    let mut pods = cluster.list(&cluster.kind("v1", "Pod").await?, &selector).await?;
    pods.retain(|pod| !pod.is_terminating());
    pods.sort_by_key(|pod| pod.json()["metadata"]["creationTimestamp"].to_string());
    Ok(pods)
}

fn path_of(pod: &Object) -> String {
    format!("/api/v1/namespaces/{}/pods", pod.namespace().unwrap_or_default())
}

fn is_ready(pod: &Object) -> bool {
    let mut conditions = pod.json()["status"]["conditions"].as_array().into_iter().flatten();
    conditions.any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
}

impl Pods {
    /// Pods that reach this machine at `address`.
    pub fn new(name: &str, workloads: Vec<Workload>, metrics: Metrics, address: IpAddr) -> Self {
        let (injector, marked) = (RefCell::new(None), Cell::new(jiff::Timestamp::now()));
        Self { name: name.to_owned(), workloads, metrics, address, injector, marked }
    }

    async fn newest(&self, cluster: &Cluster, part: Option<&Workload>) -> anyhow::Result<Object> {
        let workload = part.or(self.workloads.first()).context("it has no pods")?;
        pods_of(cluster, workload).await?.pop().context("no pod runs it")
    }
}

#[async_trait(?Send)]
impl Host for Pods {
    fn address(&self) -> IpAddr {
        self.address
    }

    fn is_local(&self) -> bool {
        false
    }

    fn poll_interval(&self) -> Duration {
        Duration::from_secs(1)
    }

    async fn reroute(&self, cluster: &Cluster, route: Option<&Route>) -> anyhow::Result<()> {
        if let Some(injector) = self.injector.take() {
            injector.remove(cluster).await?;
        }
        if let Some(route) = route {
            let injector = Injector::install(cluster, &self.name, &self.workloads, self.address, route).await?;
            self.injector.replace(Some(injector));
        }
        self.restart(cluster).await
    }

    async fn restart(&self, cluster: &Cluster) -> anyhow::Result<()> {
        // Only the first workload that has pods is waited for. The others may be unable to start by the scenario's design.
        let (mut old, mut main) = (Vec::new(), None);
        for workload in &self.workloads {
            old.extend(pods_of(cluster, workload).await?);
            main = main.or(Some(workload).filter(|_| !old.is_empty()));
        }
        for pod in &old {
            // With no grace at all, the object would go before its processes.
            match cluster
                .call(Method::DELETE, &format!("{}/{}?gracePeriodSeconds=1", path_of(pod), pod.name()), None)
                .await
            {
                Err(error) if !error.is_not_found() => return Err(error.into()),
                _ => {}
            }
        }
        for pod in &old {
            cluster.await_gone(pod).await?;
        }
        let has_started = async || {
            let pods = match main.or(self.workloads.first()) {
                Some(main) => pods_of(cluster, main).await?,
                None => Vec::new(),
            };
            Ok(match pods.iter().find(|pod| !is_ready(pod)) {
                Some(pod) => {
                    Err(format!("{pod} is not ready: {}", pod.json()["status"]["containerStatuses"][0]["state"]))
                }
                None if pods.is_empty() => Err("no pod runs it".to_owned()),
                None => Ok(()),
            })
        };
        poll(cluster.deadline(), 4 * SHORT_PAUSE, has_started).await.map_err(|error| anyhow!("{}", error.failure()))
    }

    fn mark_log(&self) {
        self.marked.set(jiff::Timestamp::now());
    }

    /// The first container, which is the main one, comes last.
    async fn log(&self, cluster: &Cluster, part: Option<&Workload>) -> anyhow::Result<String> {
        let pod = self.newest(cluster, part).await?;
        let (containers, mut log) = (pod.parse::<Pod>()?.spec.unwrap_or_default().containers, Vec::new());
        for name in containers.iter().rev().map(|container| &container.name).filter(|name| *name != AGENT) {
            let uri =
                format!("{}/{}/log?container={name}&sinceTime={:.0}", path_of(&pod), pod.name(), self.marked.get());
            log.extend(cluster.call(Method::GET, &uri, None).await?);
        }
        Ok(String::from_utf8_lossy(&log).into_owned())
    }

    async fn scrape(&self, cluster: &Cluster) -> anyhow::Result<String> {
        let uri = match &self.metrics {
            Metrics::None => anyhow::bail!("the suite gives the controller no `metrics`"),
            Metrics::Path(path) => path.clone(),
            Metrics::OnPod(url) => {
                let (pod, port) = (self.newest(cluster, None).await?, url.port_or_known_default().unwrap_or_default());
                format!("{}/{}:{}:{port}/proxy{}", path_of(&pod), url.scheme(), pod.name(), url.path())
            }
        };
        Ok(String::from_utf8(cluster.once().call(Method::GET, &uri, None).await?)?)
    }

    async fn crash(&self, cluster: &Cluster) -> anyhow::Result<Option<String>> {
        for workload in &self.workloads {
            for pod in pods_of(cluster, workload).await? {
                let statuses = pod.parse::<Pod>()?.status.and_then(|it| it.container_statuses).unwrap_or_default();
                let mut ends =
                    statuses.into_iter().flat_map(|it| [it.state, it.last_state]).filter_map(|it| it?.terminated);
                if let Some(end) = ends.find(|end| {
                    end.finished_at.as_ref().is_some_and(|at| at.0.as_second() >= self.marked.get().as_second())
                }) {
                    return Ok(Some(format!("a container of {pod} has exited with {}", end.exit_code)));
                }
            }
        }
        Ok(None)
    }

    fn daemon(&self) -> Option<Daemon> {
        None
    }
}
