//! The options that choose a cluster and an engine.

use std::net::IpAddr;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use clap::ValueEnum;
use kubesync_infra::cluster::{Backend, kind};
use kubesync_infra::engine::config_sync::Manifest;
use kubesync_infra::files;
use kubesync_infra::tools::{Kubernetes, Tools};
use kubesync_objects::Connection;

use super::{PROGRESS, usage};
use kubesync_runner::{ClusterPlan, EnginePlan, Plan};

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster and engine")]
pub struct TestbedArgs {
    /// The cluster to use
    #[arg(long, value_enum, default_value_t = ClusterArg::Local)]
    cluster: ClusterArg,
    /// The version of Kubernetes for a local or kind cluster, such as 1.32 or 1.32.3 [default: 1.34]
    #[arg(long, value_name = "VERSION")]
    kubernetes: Option<Kubernetes>,
    /// The engine to use [default: builtin, except on an existing cluster]
    #[arg(long, value_enum, required_if_eq("cluster", "existing"))]
    engine: Option<EngineArg>,
    /// The name by which cluster selectors know the cluster; `verify` takes several, for a verdict on each
    #[arg(long = "cluster-name", value_name = "NAME")]
    pub cluster_names: Vec<String>,
    /// The kubeconfig of an existing cluster. KUBECONFIG and ~/.kube/config are never assumed
    #[arg(long, value_name = "FILE", required_if_eq("cluster", "existing"))]
    kubeconfig: Option<PathBuf>,
    /// The context to use instead of that file's current one
    #[arg(long, value_name = "NAME", requires = "kubeconfig")]
    context: Option<String>,
    /// The manifest of the Config Sync release to install
    #[arg(long, value_name = "FILE_OR_URL", required_if_eq("engine", "config-sync"))]
    config_sync_manifest: Option<String>,
    /// Experimental, Linux only: run that release's programs from this folder, on a local cluster
    #[arg(long, value_name = "DIR", requires = "config_sync_manifest")]
    config_sync_bin: Option<PathBuf>,
    /// The address of this machine at which pods reach the git server and the proxy [default: the one that leads to the nodes]
    #[arg(long, value_name = "IP")]
    git_address: Option<IpAddr>,
    /// Let kustomizations run their exec plugins, which are the repository's own code, on this machine
    #[arg(long)]
    allow_exec_plugins: bool,
    #[command(flatten)]
    kind: KindArgs,
}

#[derive(clap::Args, Default, PartialEq, Eq)]
struct KindArgs {
    /// kind's node image [default: the variable `KUBESYNC_KIND_IMAGE`, else that of --kubernetes]
    #[arg(long = "kind-image", value_name = "IMAGE")]
    image: Option<String>,
    /// Worker nodes to add to the kind cluster
    #[arg(long = "kind-workers", value_name = "N", default_value_t = 0)]
    workers: u8,
    /// More configuration for kind
    #[arg(long = "kind-config", value_name = "FILE")]
    config: Option<PathBuf>,
    /// A local image to copy onto kind's nodes; may be repeated
    #[arg(long = "kind-load", value_name = "IMAGE")]
    load: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum ClusterArg {
    /// etcd, kube-apiserver and kube-controller-manager as child processes; no pods
    Local,
    /// A kind cluster
    Kind,
    /// The one that --kubeconfig names
    Existing,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum EngineArg {
    /// kubesync's own, on this machine
    Builtin,
    /// The real one, from --config-sync-manifest
    ConfigSync,
    /// Whatever already runs in the cluster
    Installed,
    /// No engine, for scenarios about other controllers
    None,
}

impl TestbedArgs {
    /// Checks the options against each other, and reads the files that they name.
    pub async fn plan(&self) -> anyhow::Result<Plan> {
        let tools = Tools::from_env()?.with_progress(PROGRESS.clone()).with_kubernetes(self.kubernetes);
        let cluster = self.cluster().map_err(usage)?;
        let engine = match (self.engine.unwrap_or(EngineArg::Builtin), &self.config_sync_manifest) {
            (EngineArg::ConfigSync, Some(source)) => {
                let manifest = match Manifest::load(source).await {
                    Err(error @ kubesync_infra::engine::Error::Download(_)) => return Err(error.into()),
                    loaded => loaded.map_err(usage)?,
                };
                match &self.config_sync_bin {
                    Some(folder) => {
                        EnginePlan::ConfigSyncOnHost { manifest, programs: programs_in(folder).map_err(usage)? }
                    }
                    None => EnginePlan::ConfigSync(manifest),
                }
            }
            (EngineArg::ConfigSync, None) => return Err(usage(anyhow!("that engine needs --config-sync-manifest"))),
            (EngineArg::Builtin, _) => EnginePlan::Builtin,
            (EngineArg::Installed, _) => EnginePlan::Installed,
            (EngineArg::None, _) => EnginePlan::None,
        };
        if !self.cluster_names.is_empty() && matches!(engine, EnginePlan::Installed | EnginePlan::None) {
            return Err(usage(anyhow!("--cluster-name needs an engine that kubesync installs")));
        }
        let selected_as = match &self.cluster_names[..] {
            [] => String::new(),
            [name] => name.clone(),
            _ => return Err(usage(anyhow!("only `verify` takes several of --cluster-name"))),
        };
        Ok(Plan {
            cluster,
            engine,
            selected_as,
            git_address: self.git_address,
            allows_exec_plugins: self.allow_exec_plugins,
            tools,
        })
    }

    /// The options that give the same plan again. They go into reports, so a URL that may hold a login is left out.
    pub fn words(&self, plan: &Plan) -> Vec<String> {
        let path = |path: &Option<PathBuf>| path.as_ref().map(|path| path.display().to_string());
        let public = |source: &String| {
            if source.contains("://") && source.contains(['@', '?']) { "URL".to_owned() } else { source.clone() }
        };
        let context = if let ClusterPlan::Existing { context, .. } = &plan.cluster { context.clone() } else { None };
        let options = [
            ("cluster", Some(plan.cluster_name().to_owned())),
            ("engine", Some(plan.engine_name().to_owned())),
            ("kubernetes", self.kubernetes.map(|version| version.to_string())),
            ("cluster-name", self.cluster_names.first().cloned()),
            ("kubeconfig", path(&self.kubeconfig)),
            ("context", context),
            ("config-sync-manifest", self.config_sync_manifest.as_ref().map(public)),
            ("config-sync-bin", path(&self.config_sync_bin)),
            ("git-address", self.git_address.map(|address| address.to_string())),
            ("kind-image", self.kind.image.clone()),
            ("kind-workers", (self.kind.workers > 0).then(|| self.kind.workers.to_string())),
            ("kind-config", path(&self.kind.config)),
        ];
        let images = self.kind.load.iter().map(|image| ("kind-load", Some(image.clone())));
        options
            .into_iter()
            .chain(images)
            .filter_map(|(name, value)| Some([format!("--{name}"), value?]))
            .flatten()
            .chain(self.allow_exec_plugins.then(|| "--allow-exec-plugins".to_owned()))
            .collect()
    }

    fn cluster(&self) -> anyhow::Result<ClusterPlan> {
        let (cluster, engine) = (self.cluster, self.engine.unwrap_or(EngineArg::Builtin));
        ensure!(
            cluster == ClusterArg::Kind || self.kind == KindArgs::default(),
            "the --kind-* options need --cluster kind"
        );
        ensure!(
            cluster != ClusterArg::Existing || self.kubernetes.is_none(),
            "--kubernetes needs --cluster local or kind: an existing cluster has its version"
        );
        ensure!(
            engine == EngineArg::ConfigSync || self.config_sync_manifest.is_none(),
            "--config-sync-manifest needs --engine config-sync"
        );
        ensure!(
            cluster == ClusterArg::Local || self.config_sync_bin.is_none(),
            "--config-sync-bin needs --cluster local"
        );
        Ok(match (cluster, engine, &self.kubeconfig) {
            (ClusterArg::Existing, _, Some(kubeconfig)) => {
                let kubeconfig = kubeconfig.canonicalize().map_err(files::cannot("read", kubeconfig))?;
                // Settled once, so that `kubectl config use-context` cannot move a run to another cluster.
                let named = Connection { context: self.context.clone(), ..Connection::from_file(&kubeconfig) };
                ClusterPlan::Existing { kubeconfig, context: named.chosen_context()? }
            }
            (ClusterArg::Existing, _, None) | (_, _, Some(_)) => {
                bail!("--kubeconfig and --cluster existing go together")
            }
            (_, EngineArg::Installed, None) => {
                bail!("--engine installed needs --cluster existing: a new cluster has no engine")
            }
            (ClusterArg::Local, EngineArg::ConfigSync, None) if self.config_sync_bin.is_none() => {
                bail!(
                    "--engine config-sync needs pods, which the local cluster does not run; use --cluster kind, or --config-sync-bin"
                )
            }
            (ClusterArg::Local, ..) => ClusterPlan::New(Backend::Local),
            (ClusterArg::Kind, ..) => ClusterPlan::New(Backend::Kind(self.kind.options()?)),
        })
    }
}

fn programs_in(folder: &Path) -> anyhow::Result<PathBuf> {
    for program in crate::host::PROGRAMS {
        ensure!(
            folder.join(program).is_file(),
            "--config-sync-bin: {} has no program called {program}",
            folder.display()
        );
    }
    Ok(folder.canonicalize()?)
}

impl KindArgs {
    fn options(&self) -> anyhow::Result<kind::Options> {
        let config = match &self.config {
            Some(path) => files::read(path)?.parse().with_context(|| format!("cannot read {}", path.display()))?,
            None => kind::Config::default(),
        };
        Ok(kind::Options { image: self.image.clone(), workers: self.workers, config, load_images: self.load.clone() })
    }
}

#[cfg(test)]
mod tests {
    use clap::{Args as _, Command, FromArgMatches as _};

    use super::*;

    #[test]
    fn every_option_is_said_again_but_a_login() {
        let command = TestbedArgs::augment_args(Command::new("run").no_binary_name(true));
        let given = "--cluster local --engine builtin --kubernetes 1.30 --cluster-name eu --kubeconfig k \
                     --config-sync-manifest https://a:b@example.com/m \
                     --config-sync-bin b --git-address 10.0.0.1 --kind-image i --kind-workers 2 --kind-config c --kind-load l \
                     --allow-exec-plugins";
        // The context is the plan's.
        assert_eq!(command.get_arguments().count(), given.matches("--").count() + 1);
        let args = TestbedArgs::from_arg_matches(&command.get_matches_from(given.split(' '))).unwrap();
        let (cluster, tools) = (ClusterPlan::New(Backend::Local), Tools::from_env().unwrap());
        let plan = Plan {
            cluster,
            engine: EnginePlan::Builtin,
            selected_as: String::new(),
            git_address: None,
            allows_exec_plugins: false,
            tools,
        };
        assert_eq!(args.words(&plan).join(" "), given.replace("https://a:b@example.com/m", "URL"));
    }
}
