//! A sync engine: the built-in one, or Config Sync.

mod declared;
mod scope;
pub mod syncs;

use std::{cell::RefCell, net::IpAddr, time::Duration};

use async_trait::async_trait;
use kubesync_api::{
    keys::{CLUSTER_NAME, DEPLOYMENT_NAME, MONITORING_NAMESPACE, SYSTEM_NAMESPACE},
    sync::{SyncId, SyncObject, Verdict},
};
use kubesync_infra::{
    engine::name_cluster,
    git::{Change, DEFAULT_BRANCH},
};
use kubesync_objects::{Error, Object, ObjectRef};
use kubesync_scenario::{ENGINE, RepoName, SyncName};
use serde_json::json;

use self::scope::Scope;
use super::{Component, Export, System, Wait, WantedVerdict};
use crate::{
    error::{Result, StepError},
    host::{
        Host, Workload,
        pods::{Metrics, Pods, pods_of},
    },
    outcome::Evidence,
    samples,
    scene::Scene,
    site::Site,
    wait::Attempt,
};

/// Enough for the real Config Sync to pull its images.
pub const INSTALL_LIMIT: Duration = Duration::from_mins(10);
/// After removing the last object of a kind, Config Sync may wait for two of a watch's bookmarks, a minute apart.
const CONFIG_SYNC_LIMIT: Duration = Duration::from_mins(3);
/// Config Sync's pods push their metrics once a minute.
const PUSH_LIMIT: Duration = Duration::from_mins(2);
const REST_LIMIT: Duration = Duration::from_secs(20);
/// Keeps the first repository from ever losing all its Namespaces, which an engine would refuse.
const SAFETY: &str = "safety-config-management-system-root-sync";

pub struct Engine {
    pub host: Box<dyn Host>,
    /// Whether it is the real Config Sync, whose parts have a pod and a log each.
    pub is_config_sync: bool,
    /// The name that the cluster has when a scenario begins.
    pub usual_name: String,
    name: RefCell<String>,
}

impl Engine {
    pub fn new(host: impl Host + 'static, is_config_sync: bool) -> Self {
        Self { host: Box::new(host), is_config_sync, usual_name: String::new(), name: RefCell::default() }
    }

    /// Gives the cluster that name for selectors, which takes a restart.
    pub async fn rename(&self, site: &Site, name: &str) -> anyhow::Result<()> {
        if *self.name.borrow() != name {
            let cluster = site.within(INSTALL_LIMIT);
            name_cluster(&site.entry, &cluster, name).await?;
            self.name.replace(name.to_owned());
            self.host.restart(&cluster).await?;
        }
        Ok(())
    }

    /// Config Sync as pods, which reach this machine at `address`.
    pub fn in_pods(address: IpAddr) -> Self {
        let all_in = |namespace: &str| Workload { namespace: namespace.to_owned(), labels: String::new() };
        let manager = workload(Component::ReconcilerManager, &SyncName::default().0);
        let metrics = format!("/api/v1/namespaces/{MONITORING_NAMESPACE}/services/otel-collector:8675/proxy/metrics");
        let workloads =
            vec![manager, all_in(SYSTEM_NAMESPACE), all_in("resource-group-system"), all_in(MONITORING_NAMESPACE)];
        Self::new(Pods::new(ENGINE, workloads, Metrics::Path(metrics), address), true)
    }

    /// Pods may have to pull their images first, and may not reach this machine.
    async fn await_first_sync(&self, scene: &mut Scene, sync: &SyncId) -> Result<()> {
        let synced =
            WantedVerdict { sync, words: "it to be synced", accept: &|it| matches!(it, Verdict::Synced { .. }) };
        if self.host.is_local() {
            return self.await_verdict(scene, synced).await.map(drop);
        }
        scene.allow(INSTALL_LIMIT);
        let started =
            WantedVerdict { sync, words: "its reconciler to start", accept: &|it| !matches!(it, Verdict::Pending(_)) };
        self.await_verdict(scene, started).await?;
        scene.allow(CONFIG_SYNC_LIMIT);
        let advice = format!("pods must reach this machine at {}, on any port; see --git-address", self.host.address());
        self.await_verdict(scene, synced).await.map(drop).map_err(|error| error.with("the git server", advice))
    }
}

fn workload(component: Component, sync: &SyncId) -> Workload {
    let (namespace, labels) = match component {
        Component::Reconciler => (SYSTEM_NAMESPACE, format!("{DEPLOYMENT_NAME}={}", sync.reconciler())),
        Component::ReconcilerManager => (SYSTEM_NAMESPACE, "app=reconciler-manager".to_owned()),
        Component::OtelCollector => (MONITORING_NAMESPACE, "component=otel-collector".to_owned()),
    };
    Workload { namespace: namespace.to_owned(), labels }
}

#[async_trait(?Send)]
impl System for Engine {
    fn name(&self) -> &str {
        ENGINE
    }

    fn host(&self) -> &dyn Host {
        &*self.host
    }

    fn blame_for_exit(&self, error: anyhow::Error) -> StepError {
        StepError::broken(error)
    }

    fn limit(&self, wait: Wait) -> Option<Duration> {
        match wait {
            Wait::Sync if self.is_config_sync => Some(CONFIG_SYNC_LIMIT),
            Wait::Metric if !self.host.is_local() => Some(PUSH_LIMIT),
            _ => None,
        }
    }

    fn has_metric(&self, name: &str) -> bool {
        kubesync_engine::Metrics::names().iter().any(|known| known == name)
    }

    async fn bootstrap(&self, scene: &mut Scene) -> Result<()> {
        self.rename(&scene.site, &self.usual_name).await.map_err(StepError::broken)?;
        let safety =
            [("v1", "Namespace"), ("rbac.authorization.k8s.io/v1", "ClusterRole")].map(|(api_version, kind)| {
                format!("{:#}\n", Object::new(&ObjectRef::new(api_version, kind, None, SAFETY)).json())
            });
        let file = ("safety.yaml".parse().map_err(StepError::broken)?, safety.join("---\n").into());
        scene
            .commit(&RepoName::default(), DEFAULT_BRANCH, &Change { write: [file].into(), ..Change::default() })
            .await?;
        let root = SyncName::default().0;
        syncs::create_root_sync(scene, self.host(), &root, json!({})).await?;
        self.await_first_sync(scene, &root).await
    }

    /// The first repository's safety objects show when `root-sync` has got the name.
    async fn name_cluster(&self, scene: &Scene, name: &str) -> Result<()> {
        self.rename(&scene.site, name).await.map_err(StepError::broken)?;
        let has_name = |live: Option<&Object>| match live.map(|it| it.annotation(CLUSTER_NAME).unwrap_or_default()) {
            Some(found) if found != name => Err(format!("root-sync last synced as the cluster {found:?}")),
            _ => Ok(()),
        };
        Ok(scene.cluster.wait(&ObjectRef::new("v1", "Namespace", None, SAFETY), has_name).await?)
    }

    async fn await_verdict(&self, scene: &Scene, wanted: WantedVerdict<'_>) -> Result<Object> {
        syncs::await_verdict(scene, wanted).await
    }

    /// A scenario may end while a sync is still at work. One that never comes to rest is taken as it is.
    async fn come_to_rest(&self, scene: &Scene) -> Result<()> {
        for (_, sync) in syncs::of_scene(scene).await? {
            let wanted =
                WantedVerdict { sync: &sync.id(), words: "rest", accept: &|it| !matches!(it, Verdict::Pending(_)) };
            tokio::time::timeout(REST_LIMIT, self.await_verdict(scene, wanted)).await.ok();
        }
        Ok(())
    }

    async fn inventory(&self, scene: &Scene) -> Result<Vec<Object>, Error> {
        let mut own = Vec::new();
        for (live, sync) in syncs::of_scene(scene).await? {
            // Kustomize's output and a RepoSync's namespace are not known when the files are committed.
            own.extend(syncs::members(scene, &sync.id()).await?.into_iter().filter(|it| scene.created.is_recent(it)));
            own.push(live);
        }
        Ok(own)
    }

    async fn let_go(&self, scene: &Scene) -> Result<(), Error> {
        syncs::remove_all(scene).await
    }

    /// The series of the sync's current reconciler, once they have caught up with its status.
    async fn export(&self, scene: &Scene, id: &SyncId) -> Result<Attempt<Export>> {
        let Some(live) = scene.cluster.get(&id.into()).await? else {
            return Ok(samples::scrape(self.host(), &scene.cluster).await.and_then(|all| {
                let samples = scope::of_inventory(all.samples, id);
                if samples.is_empty() { Err(format!("there is no {id}")) } else { Ok(Export { samples, ..all }) }
            }));
        };
        let sync: SyncObject = live.parse().map_err(StepError::failed)?;
        // While a Deployment has no pod, all series are a replaced one's. The built-in engine has neither.
        let deployment = ObjectRef::new("apps/v1", "Deployment", Some(SYSTEM_NAMESPACE), &id.reconciler());
        let mut pod = None;
        if scene.cluster.get(&deployment).await?.is_some() {
            let newest = pods_of(&scene.cluster, &workload(Component::Reconciler, id)).await?.pop();
            pod = Some(newest.map(|it| it.name().to_owned()).unwrap_or_default());
        }
        let fetched = Some(&*sync.status.source.commit).filter(|commit| !commit.is_empty());
        let commit = syncs::head(scene, &sync).or(fetched.map(str::to_owned));
        let is_synced = matches!(sync.verdict(commit.as_deref()), Verdict::Synced { .. });
        let scope = Scope { sync: sync.id(), generation: sync.metadata.generation, pod };
        Ok(samples::scrape(self.host(), &scene.cluster).await.and_then(|all| {
            let samples = scope.select(all.samples);
            if !scope::has_reconciler(&samples) {
                Err(format!("the current reconciler of {id} has exported no metrics"))
            } else if is_synced && !scope::has_seen_the_sync_end(&samples, commit.as_deref()) {
                Err(format!("the metrics of {id} are from before its last sync"))
            } else {
                Ok(Export { samples, commit, ..all })
            }
        }))
    }

    async fn declared(&self, scene: &Scene, id: &SyncId) -> Result<u32> {
        let live =
            scene.cluster.get(&id.into()).await?.ok_or_else(|| StepError::failed(format_args!("there is no {id}")))?;
        declared::count(scene, &live.parse().map_err(StepError::failed)?).await
    }

    /// The built-in engine has one log, in which each line names the sync that it is about.
    async fn log(&self, scene: &Scene, component: Component, sync: &SyncId) -> Result<Attempt<String>> {
        let part = self.is_config_sync.then(|| workload(component, sync));
        let log = match self.host.log(&scene.cluster, part.as_ref()).await {
            Ok(log) if component == Component::Reconciler => log,
            other => return Ok(other.map_err(|error| format!("{error:#}"))),
        };
        let own = format!(" sync{{{sync}}}");
        if !log.contains(&own) && scene.cluster.get(&sync.into()).await?.is_none() {
            return Ok(Err(format!("there is no {sync}")));
        }
        Ok(Ok(log.split_inclusive('\n').filter(|line| !line.contains(" sync{") || line.contains(&own)).collect()))
    }

    async fn evidence(&self, scene: &Scene) -> Vec<Evidence> {
        let syncs = syncs::of_scene(scene).await.unwrap_or_default();
        let verdicts: Vec<_> = syncs.iter().map(|(_, sync)| format!("{}: {}", sync.id(), sync.verdict(None))).collect();
        vec![Evidence::new("syncs", verdicts.join("\n"))]
    }
}
