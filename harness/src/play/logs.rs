//! The `logs` step, and the pods of an engine in the cluster.

use kubesync_api::{keys::SYSTEM_NAMESPACE, sync::SyncId};
use kubesync_objects::{Error, Object, Selector};

use super::{Stop, stage::Stage};
use crate::{
    scenario::{Component, Logs},
    testbed::Engine,
};

/// Where Config Sync's collector runs.
pub const MONITORING_NAMESPACE: &str = "config-management-monitoring";

/// The built-in engine has one log, in which each line names the sync that it is about.
fn without_other_syncs(log: &str, wanted: &Logs) -> String {
    let own = format!(" sync{{{}}}", wanted.sync.0);
    let is_wanted =
        |line: &&str| wanted.component != Component::Reconciler || !line.contains(" sync{") || line.contains(&own);
    log.split_inclusive('\n').filter(is_wanted).collect()
}

impl Stage<'_> {
    pub async fn logs(&self, wanted: &Logs) -> Result<(), Stop> {
        let contains = self.repos.fill_text(wanted.contains.as_deref().unwrap_or_default())?;
        let log = self.poll(async || {
            Ok(match self.log(wanted).await.map(|log| without_other_syncs(&log, wanted)) {
                Ok(log) if log.contains(&contains) => Ok(log),
                Ok(_) => {
                    Err(format!("wanted a line with {:?}, found none", wanted.contains.as_deref().unwrap_or_default()))
                }
                Err(words) => Err(words),
            })
        });
        let (log, Some(lacks)) = (log.await?, &wanted.lacks) else { return Ok(()) };
        // Neither is quoted: a scenario may be making sure that a credential is not logged.
        match log.matches(&self.repos.fill_text(lacks)?).count() {
            0 => Ok(()),
            count => Err(Stop::failed(format_args!("wanted no line with the text of `lacks`, found {count}"))),
        }
    }

    /// What the component has logged since the scenario began. An engine on the host has one log for all.
    pub async fn log(&self, of: &Logs) -> Result<String, String> {
        if let Engine::OnHost(engine) = &self.testbed.engine {
            return Ok(engine.daemon().log().get(self.log_start..).unwrap_or_default().to_owned());
        }
        let (pod, container) = match of.component {
            Component::Reconciler => (self.reconciler_pod(&of.sync.0).await, "reconciler"),
            Component::ReconcilerManager => {
                (self.pod(SYSTEM_NAMESPACE, "app=reconciler-manager".into()).await, "reconciler-manager")
            }
            Component::OtelCollector => {
                (self.pod(MONITORING_NAMESPACE, "component=otel-collector".into()).await, "otel-collector")
            }
        };
        let pod = pod.map_err(|error| error.to_string())?.ok_or_else(|| format!("no pod runs {container}"))?;
        let (namespace, name) = (pod.namespace().unwrap_or_default(), pod.name());
        let uri = format!(
            "/api/v1/namespaces/{namespace}/pods/{name}/log?container={container}&sinceTime={:.0}",
            self.started
        );
        let log = self.cluster.call(http::Method::GET, &uri, None).await.map_err(|error| error.to_string())?;
        Ok(String::from_utf8_lossy(&log).into_owned())
    }

    /// The pod of the sync's current reconciler.
    pub async fn reconciler_pod(&self, sync: &SyncId) -> Result<Option<Object>, Error> {
        self.pod(SYSTEM_NAMESPACE, format!("configsync.gke.io/deployment-name={}", sync.reconciler())).await
    }

    /// The newest such pod that is not on its way out.
    async fn pod(&self, namespace: &str, labels: String) -> Result<Option<Object>, Error> {
        let selector = Selector { namespace: Some(namespace.to_owned()), labels: Some(labels), name: None };
        let pods = self.cluster.list_metadata(&self.cluster.kind("v1", "Pod").await?, &selector).await?;
        let created = |pod: &Object| pod.json()["metadata"]["creationTimestamp"].to_string();
        Ok(pods.into_iter().filter(|pod| !pod.is_terminating()).max_by_key(created))
    }
}
