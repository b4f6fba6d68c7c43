//! `kubesync_cluster`.

use std::str::FromStr;

use kubesync_infra::Name;
use kubesync_infra::cluster::{self, Backend, kind};
use kubesync_infra::tools::{Kubernetes, Tools};
use kubesync_plugin::{Attr, Block, Diagnostic, Parsed, Resource, Result};

use super::{Kept, failed, ledger};
use crate::timeouts::{Phase, Timeouts, deadline};
use crate::{Call, Kubesync};

const CANNOT_START: &str = "Cannot start the cluster";

/// A Kubernetes cluster for tests, on the machine that runs Terraform. It runs until it is destroyed; one that has
/// died is planned as a replacement.
///
/// A provider cannot be configured from its own resource, so give this one a second, unconfigured alias.
#[derive(Block)]
pub struct TestCluster {
    /// Up to 32 lower-case letters, digits and hyphens. No other cluster in `kubesync ls` may have it.
    #[tf(required, replace)]
    name: Attr<Parsed<Name>>,
    /// `local` is a control plane of child processes, which needs no Docker and runs no pods. `kind` is a kind cluster.
    #[tf(default = "local", replace)]
    backend: Attr<Parsed<BackendName>>,
    /// The version of Kubernetes, such as `"1.32"` or `"1.32.3"`. The default is 1.34.
    #[tf(replace)]
    kubernetes: Attr<Parsed<Kubernetes>>,
    /// kind's node image. The default is `$KUBESYNC_KIND_IMAGE`, else the pinned image of the `kubernetes` version.
    #[tf(replace)]
    node_image: Attr<String>,
    /// How many worker nodes to add to the kind cluster.
    #[tf(replace)]
    workers: Attr<i64>,
    /// More of kind's `Cluster` configuration, as YAML.
    #[tf(replace)]
    kind_config: Attr<Parsed<kind::Config>>,
    /// Images in the local container engine, to copy onto kind's nodes.
    #[tf(replace)]
    load_images: Attr<Vec<Attr<String>>>,
    /// The administrator's kubeconfig.
    #[tf(computed, sensitive)]
    kubeconfig: Attr<String>,
    /// The path of a file that holds the administrator's kubeconfig, for kubectl.
    #[tf(computed)]
    kubeconfig_path: Attr<String>,
    /// Deadlines, as durations such as `90s`.
    #[tf(block)]
    timeouts: Attr<Timeouts>,
    #[tf(flatten)]
    kept: Kept,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum BackendName {
    Local,
    Kind,
}

impl FromStr for BackendName {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name {
            "local" => Ok(Self::Local),
            "kind" => Ok(Self::Kind),
            _ => Err(r#"the backend is "local" or "kind""#),
        }
    }
}

impl TestCluster {
    fn is(&self, backend: BackendName) -> bool {
        self.backend.get().is_some_and(|chosen| **chosen == backend)
    }

    fn workers(&self) -> Result<u8> {
        let out_of_range = |_| Diagnostic::error("Invalid value", "There can be 0 to 255 workers.").at("workers");
        self.workers.get().map_or(Ok(0), |&workers| workers.try_into()).map_err(out_of_range)
    }

    fn backend(&self) -> Result<Backend> {
        if self.is(BackendName::Local) {
            return Ok(Backend::Local);
        }
        Ok(Backend::Kind(kind::Options {
            image: self.node_image.get().cloned(),
            workers: self.workers()?,
            config: self.kind_config.get().map(|config| kind::Config::clone(config)).unwrap_or_default(),
            load_images: self.load_images.get().into_iter().flatten().filter_map(Attr::get).cloned().collect(),
        }))
    }
}

impl Resource for TestCluster {
    type Provider = Kubesync;

    const NAME: &str = "kubesync_cluster";

    fn validate(&self) -> Vec<Diagnostic> {
        let of_kind = [
            ("node_image", self.node_image.get().is_some()),
            ("workers", self.workers.get().is_some()),
            ("kind_config", self.kind_config.get().is_some()),
            ("load_images", self.load_images.get().is_some()),
        ];
        let misplaced = of_kind.into_iter().filter(|(_, given)| *given && self.is(BackendName::Local));
        let refuse =
            |(name, _)| Diagnostic::error("Only for kind", format!(r#"`{name}` needs backend = "kind"."#)).at(name);
        misplaced.map(refuse).chain(self.workers().err()).collect()
    }

    async fn plan(&mut self, _: Option<&Self>, call: &mut Call) -> Result<()> {
        self.kept.plan(call);
        Ok(())
    }

    async fn create(&mut self, call: &mut Call) -> Result<()> {
        let name = self.name.get().ok_or_else(|| Diagnostic::bug("the cluster has no name"))?;
        let (backend, tools) = (self.backend()?, Tools::from_env().map_err(failed(CANNOT_START))?);
        let tools = tools.with_kubernetes(self.kubernetes.get().map(|version| **version));
        let entry = ledger()?.claim(name, "terraform: kubesync_cluster").map_err(failed(CANNOT_START))?;
        let deadline = deadline(&self.timeouts, Phase::Create, call);
        let started = deadline.run(cluster::TestCluster::start(&entry, &backend, &tools)).await;
        let cluster = started.map_err(failed(CANNOT_START))?.map_err(failed(CANNOT_START))?;
        self.kubeconfig = Attr::Known(cluster.kubeconfig().map_err(failed(CANNOT_START))?);
        self.kubeconfig_path = Attr::Known(cluster.kubeconfig_path().display().to_string());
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

    async fn delete(&self, _: &mut Call) -> Result<()> {
        self.kept.remove().await
    }
}
