//! Runs the real Config Sync's programs on this machine, for a cluster that has no nodes.
//!
//! The cluster's controllers turn the manifest's Deployments into Pods, and this module stands in for the rest:
//!
//! | In a cluster | Here |
//! |---|---|
//! | the kubelet | [`pod`] runs each container whose program is in the user's folder |
//! | a pod's network | [`network`] gives it loopback alone, with relays to the API server and the collector |
//! | git-sync; and oci-sync, helm-sync and hydration-controller if they are not in that folder | [`source`] |
//! | the OpenTelemetry agents and collector | [`otlp`] |

pub mod network;
mod otlp;
mod pod;
mod renderers;
mod source;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use futures::StreamExt;
use kubesync_api::keys::{MONITORING_NAMESPACE, SYSTEM_NAMESPACE};
use kubesync_objects::{Change, Cluster, Connection, Deadline, Object, Selector};
use kubesync_source::kustomize::Kustomize;
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

pub use self::otlp::Collector;

/// The programs that the user's folder must hold.
pub const PROGRAMS: [&str; 3] = ["reconciler-manager", "reconciler", "resource-group"];
/// Those that are used if it holds them.
const SIDECARS: [&str; 3] = ["oci-sync", "helm-sync", "hydration-controller"];
/// Where Config Sync has its Pods. A scenario's own Pods are never run.
const NAMESPACES: [&str; 3] = [SYSTEM_NAMESPACE, MONITORING_NAMESPACE, "resource-group-system"];

/// What all Pods share.
pub struct Node {
    /// As an administrator, and not through a proxy: only Config Sync's own requests can be gated.
    cluster: Cluster,
    /// The API server as the programs are to know it, in a kubeconfig's terms.
    server: Value,
    /// Where that really is.
    server_address: String,
    programs: PathBuf,
    /// Relative, to keep the paths of Unix sockets within their limit.
    work_dir: PathBuf,
    collector: Collector,
    kustomize: Kustomize,
}

impl Node {
    /// Connects as `admin`. The programs are sent to the server of `route`, each with its own ServiceAccount's token.
    pub async fn connect(
        admin: &Connection,
        route: &Connection,
        programs: PathBuf,
        work_dir: PathBuf,
        kustomize: Kustomize,
    ) -> anyhow::Result<Self> {
        network::check().await?;
        let mut server = route.server()?;
        let url = server.server.replace(format!("https://{}", network::API_SERVER)).unwrap_or_default();
        let server_address = url.strip_prefix("https://").context("the API server must serve HTTPS")?.to_owned();
        let cluster = admin.open().await?.within(Deadline::default());
        Ok(Self {
            cluster,
            server: json!(server),
            server_address,
            programs,
            work_dir,
            collector: Collector::default(),
            kustomize,
        })
    }

    /// The metrics of all Pods.
    pub fn collector(&self) -> Collector {
        self.collector.clone()
    }

    /// Runs each Pod for as long as it exists.
    pub async fn run(self) -> anyhow::Result<()> {
        let node = Arc::new(self);
        let mut changes = node.cluster.watch(&node.cluster.kind("v1", "Pod").await?, &Selector::default()).boxed();
        let mut running = HashMap::new();
        while let Some(change) = changes.next().await {
            let pods = match change {
                Change::Listed(pods) => {
                    running.retain(|uid, _| pods.iter().any(|pod| pod.uid() == uid));
                    pods
                }
                Change::Applied(pod) => vec![pod],
                Change::Deleted(pod) => {
                    running.remove(pod.uid());
                    continue;
                }
                Change::Broken(_) => continue,
            };
            for pod in pods.into_iter().filter(|pod| pod.namespace().is_some_and(|it| NAMESPACES.contains(&it))) {
                running.entry(pod.uid().to_owned()).or_insert_with(|| start(Arc::clone(&node), pod));
            }
        }
        Ok(())
    }
}

/// A Pod that fails is tried again, as one whose Secret is missing would be by a kubelet.
fn start(node: Arc<Node>, pod: Object) -> AbortOnDropHandle<()> {
    AbortOnDropHandle::new(tokio::spawn(async move {
        loop {
            let Err(error) = Box::pin(pod::run(&node, &pod)).await;
            tracing::warn!("{}: {error:#}", pod.id());
            tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        }
    }))
}
