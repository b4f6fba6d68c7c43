//! `kubesync tools`.

use kubesync_infra::tools::{Kubernetes, Tool, Tools};

use super::{Exit, PROGRESS, say};

/// Print the paths of the programs that kubesync uses, installing those that are missing
#[derive(clap::Args)]
#[command(after_help = "Example:\n  \"$(kubesync tools kubectl)\" get namespaces")]
pub struct Args {
    /// etcd, kube-apiserver, kube-controller-manager, kubectl, kind, kustomize, helm, terraform or tofu
    #[arg(required = true, value_name = "NAME")]
    tools: Vec<Tool>,
    /// The version of kube-apiserver and kube-controller-manager, such as 1.32 or 1.32.3 [default: 1.34]
    #[arg(long, value_name = "VERSION")]
    kubernetes: Option<Kubernetes>,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<Exit> {
        let tools = Tools::from_env()?.with_progress(PROGRESS.clone()).with_kubernetes(self.kubernetes);
        for tool in self.tools {
            say(tools.require(tool).await?.display());
        }
        Ok(Exit::Passed)
    }
}
