//! `kubesync_engine`.

use kubesync_infra::engine::config_sync::{self, Manifest};
use kubesync_infra::engine::{self, HostEngine};
use kubesync_infra::ledger::Entry;
use kubesync_infra::tools;
use kubesync_objects::{Cause, Cluster, Connection};
use kubesync_plugin::{Attr, Block, Resource, Result};

use super::{Kept, failed, ledger};
use crate::timeouts::{Phase, Timeouts, deadline};
use crate::{Call, Kubesync};

const CANNOT_START: &str = "Cannot start the engine";

/// A sync engine on a test cluster: kubesync's built-in one, or a release of Config Sync.
///
/// The built-in engine is the `kubesync` program, found beside the provider or on `PATH`, and runs on the machine
/// that runs Terraform. It is not for production, and refuses a cluster that has a real Config Sync.
///
/// Make each RootSync and RepoSync depend on this resource, so that they are destroyed while it still runs. A destroy
/// deletes the objects that the create made, unless a sync is still on the cluster.
#[derive(Block)]
pub struct Engine {
    /// The text of a kubeconfig, whose current context is an administrator of the cluster.
    #[tf(required, sensitive, replace)]
    kubeconfig: Attr<String>,
    /// The file or URL of a Config Sync release's manifest, to install that instead of the built-in engine. The
    /// cluster must run pods.
    #[tf(replace)]
    config_sync_manifest: Attr<String>,
    /// Where the built-in engine serves its metrics.
    #[tf(computed)]
    metrics_url: Attr<String>,
    /// Deadlines, as durations such as `90s`.
    #[tf(block)]
    timeouts: Attr<Timeouts>,
    #[tf(flatten)]
    kept: Kept,
}

impl Engine {
    fn connection(&self) -> Connection {
        Connection::from_kubeconfig(self.kubeconfig.text().unwrap_or_default())
    }

    /// Gives the URL of the metrics, if there is one.
    async fn start(&self, entry: &Entry, cluster: &Cluster) -> Result<Option<String>> {
        if let Some(source) = self.config_sync_manifest.text() {
            let manifest =
                Manifest::load(source).await.map_err(|error| failed(CANNOT_START)(error).at("config_sync_manifest"))?;
            config_sync::install(entry, cluster, &manifest).await.map_err(failed(CANNOT_START))?;
            return Ok(None);
        }
        let program = tools::companion("kubesync").map_err(failed(CANNOT_START))?;
        let engine =
            HostEngine::builtin(entry, &program, &self.connection(), cluster).await.map_err(failed(CANNOT_START))?;
        Ok(engine.metrics_address().map(|address| format!("http://{address}/metrics")))
    }
}

impl Resource for Engine {
    type Provider = Kubesync;

    const NAME: &str = "kubesync_engine";

    async fn plan(&mut self, _: Option<&Self>, call: &mut Call) -> Result<()> {
        self.kept.plan(call);
        Ok(())
    }

    async fn create(&mut self, call: &mut Call) -> Result<()> {
        let cluster = self.connection().open().await.map_err(|error| failed(CANNOT_START)(error).at("kubeconfig"))?;
        let entry = ledger()?.claim_unique("engine", "terraform: kubesync_engine").map_err(failed(CANNOT_START))?;
        let started =
            Box::pin(self.start(&entry, &cluster.within(deadline(&self.timeouts, Phase::Create, call)))).await;
        // With no state, no destroy would ever take these objects away.
        if started.is_err()
            && let Err(error) = engine::uninstall(entry.folder(), &cluster.once(), false).await
        {
            call.warn("Parts of the engine may be left on the cluster", error);
        }
        self.metrics_url = started?.into();
        self.kept = Kept::keep(&entry)?;
        Ok(())
    }

    async fn read(mut self, _: &mut Call) -> Result<Option<Self>> {
        self.kept.refresh()?;
        Ok(Some(self))
    }

    async fn update(&mut self, _: &Self, _: &mut Call) -> Result<()> {
        Ok(())
    }

    async fn delete(&self, call: &mut Call) -> Result<()> {
        let Some(listing) = self.kept.find()? else { return Ok(()) };
        let cluster = self.connection().open().await.map_err(failed("Cannot remove the engine"))?;
        let cluster = cluster.within(deadline(&self.timeouts, Phase::Delete, call)).once();
        match engine::uninstall(&listing.folder, &cluster, false).await {
            Ok(()) => {}
            // A cluster that has died must not keep its engine from being replaced along with it.
            Err(
                error @ (engine::Error::StillUsed(_)
                | engine::Error::Cluster(kubesync_objects::Error { cause: Cause::Unreachable(_), .. })),
            ) => {
                call.warn("The engine's objects were not deleted", error);
            }
            Err(error) => return Err(failed("Cannot remove the engine")(error)),
        }
        self.kept.remove().await
    }
}
