//! The pods of the real Config Sync.

use anyhow::Context as _;
use k8s_openapi::api::core::v1::Pod;
use kubesync_api::{
    keys::{DEPLOYMENT_NAME, MONITORING_NAMESPACE, SYSTEM_NAMESPACE},
    sync::SyncId,
};
use kubesync_objects::{Error, Object, Selector};

use super::stage::Stage;
use crate::scenario::Component;

/// The sidecar that passes metrics on. Its log is about that alone.
const AGENT: &str = "otel-agent";

impl Stage<'_> {
    /// The component's newest pod that is not on its way out.
    pub async fn pod(&self, component: Component, sync: &SyncId) -> Result<Option<Object>, Error> {
        let (namespace, label) = match component {
            Component::Reconciler => (SYSTEM_NAMESPACE, format!("{DEPLOYMENT_NAME}={}", sync.reconciler())),
            Component::ReconcilerManager => (SYSTEM_NAMESPACE, "app=reconciler-manager".to_owned()),
            Component::OtelCollector => (MONITORING_NAMESPACE, "component=otel-collector".to_owned()),
        };
        let selector = Selector { namespace: Some(namespace.to_owned()), labels: Some(label), name: None };
        let pods = self.cluster.list(&self.cluster.kind("v1", "Pod").await?, &selector).await?;
        let created = |pod: &Object| pod.json()["metadata"]["creationTimestamp"].to_string();
        Ok(pods.into_iter().filter(|pod| !pod.is_terminating()).max_by_key(created))
    }

    /// What that pod has logged since the scenario began. The first container, which is the main one, comes last.
    pub async fn pod_log(&self, component: Component, sync: &SyncId) -> anyhow::Result<String> {
        let pod = self.pod(component, sync).await?.context("no pod runs the component")?;
        let uri = format!("/api/v1/namespaces/{}/pods/{}/log", pod.namespace().unwrap_or_default(), pod.name());
        let containers = pod.parse::<Pod>()?.spec.unwrap_or_default().containers;
        let mut log = Vec::new();
        for name in containers.iter().rev().map(|container| &container.name).filter(|name| *name != AGENT) {
            let uri = format!("{uri}?container={name}&sinceTime={:.0}", self.started);
            log.extend(self.cluster.call(http::Method::GET, &uri, None).await?);
        }
        Ok(String::from_utf8_lossy(&log).into_owned())
    }
}
