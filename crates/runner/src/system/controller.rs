//! A program of the user's, which knows nothing of us.

use anyhow::{Context as _, ensure};
use async_trait::async_trait;
use k8s_openapi::api::apps::v1::Deployment;
use kubesync_api::sync::SyncId;
use kubesync_infra::engine::token;
use kubesync_objects::{Apply, Object, ObjectRef};
use kubesync_scenario::{Controller, PodSelector, Qualified};
use serde_json::json;

use super::{Component, Export, System};
use crate::{
    error::{Result, StepError},
    host::{
        Host, Workload,
        pods::{Metrics, Pods},
        process::{Process, UserProgram},
    },
    outcome::Failure,
    samples,
    scene::Scene,
    wait::Attempt,
};

pub struct UserController {
    name: String,
    host: Box<dyn Host>,
}

impl UserController {
    /// One that runs in `folder`, and has not started yet. What it needs is created as part of the scene.
    pub async fn on_this_machine(
        controller: &Controller,
        folder: &std::path::Path,
        scene: &mut Scene,
    ) -> anyhow::Result<Self> {
        let account = match &controller.service_account {
            Some(account) => account.clone(),
            None => create_administrator(scene).await.map_err(|error| anyhow::anyhow!("{}", error.failure()))?,
        };
        // The proxy has no credentials of its own, and passes on only a token.
        let token = token(&scene.cluster, &account.namespace, &account.name).await?;
        scene.secrets.add(&token);
        let program =
            UserProgram::new(controller, folder, &scene.site.entry, json!(scene.site.connection.server()?), token);
        Ok(Self { name: controller.name.clone(), host: Box::new(Process::new(program)) })
    }

    /// One that runs as pods, which reach this machine at `address`.
    pub async fn in_pods(controller: &Controller, address: std::net::IpAddr, scene: &Scene) -> anyhow::Result<Self> {
        let PodSelector { namespace, labels } = match &controller.deployment {
            Some(deployment) => selector_of(deployment, scene).await?,
            None => controller.pods.clone().context("it has no pods")?,
        };
        let labels: Vec<_> = labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
        let workload = Workload { namespace, labels: labels.join(",") };
        let metrics = controller.metrics.as_deref().map(str::parse).transpose().context("`metrics` is not a URL")?;
        let pods = Pods::new(&controller.name, vec![workload], metrics.map_or(Metrics::None, Metrics::OnPod), address);
        Ok(Self { name: controller.name.clone(), host: Box::new(pods) })
    }
}

async fn selector_of(deployment: &Qualified, scene: &Scene) -> anyhow::Result<PodSelector> {
    let target = ObjectRef::new("apps/v1", "Deployment", Some(&deployment.namespace), &deployment.name);
    let live = scene.cluster.get(&target).await?;
    let live: Deployment = live.with_context(|| format!("there is no {target}; `setup` must make it"))?.parse()?;
    let labels = live.spec.and_then(|spec| spec.selector.match_labels).unwrap_or_default();
    ensure!(!labels.is_empty(), "{target} must select its pods by matchLabels");
    Ok(PodSelector { namespace: deployment.namespace.clone(), labels })
}

async fn create_administrator(scene: &mut Scene) -> Result<Qualified> {
    let (namespace, name) = ("kube-system".to_owned(), format!("kubesync-controller-{:08x}", fastrand::u32(..)));
    let account = Object::new(&ObjectRef::new("v1", "ServiceAccount", Some(&namespace), &name));
    let mut binding = Object::new(&ObjectRef::new("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", None, &name));
    binding.json_mut()["roleRef"] = json!({ "kind": "ClusterRole", "name": "cluster-admin" });
    binding.json_mut()["subjects"] = json!([{ "kind": "ServiceAccount", "namespace": namespace, "name": name }]);
    scene.before_writing(&[&account, &binding]).await?;
    for object in [account, binding] {
        scene.cluster.apply(&object, Apply::by("kubesync")).await?;
    }
    Ok(Qualified { namespace, name })
}

#[async_trait(?Send)]
impl System for UserController {
    fn name(&self) -> &str {
        &self.name
    }

    fn host(&self) -> &dyn Host {
        &*self.host
    }

    /// It is what is under test, so its crash is a finding.
    fn blame_for_exit(&self, error: anyhow::Error) -> StepError {
        StepError::Failed(Failure::of(error))
    }

    async fn require_no_crash(&self, cluster: &kubesync_objects::Cluster) -> Result<()> {
        let crash = self.host.crash(cluster).await.map_err(StepError::broken)?;
        crash.map_or(Ok(()), |crash| Err(StepError::failed(crash)))
    }

    async fn bootstrap(&self, scene: &mut Scene) -> Result<()> {
        scene.created.may_be_more = true;
        Ok(())
    }

    async fn export(&self, scene: &Scene, _: &SyncId) -> Result<Attempt<Export>> {
        Ok(samples::scrape(self.host(), &scene.cluster).await)
    }

    async fn log(&self, scene: &Scene, _: Component, _: &SyncId) -> Result<Attempt<String>> {
        Ok(self.host.log(&scene.cluster, None).await.map_err(|error| format!("{error:#}")))
    }
}
