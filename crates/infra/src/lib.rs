//! What a test needs around it: programs, clusters, an engine, git repositories and a registry.
//!
//! Begin with [`ledger`]. Whatever runs is started inside an [`Entry`](ledger::Entry), and ends with it:
//!
//! ```no_run
//! # use kubesync_infra::{cluster::{Backend, TestCluster}, ledger::Ledger, tools::Tools};
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let entry = Ledger::from_env()?.claim_unique("test", "an example")?;
//! let cluster = TestCluster::start(&entry, &Backend::Local, &Tools::from_env()?).await?;
//! println!("export KUBECONFIG={}", cluster.kubeconfig_path().display());
//! # Ok(())
//! # }
//! ```

pub mod cluster;
pub mod crds;
pub mod daemon;
pub mod download;
pub mod engine;
pub mod files;
pub mod git;
pub mod http;
pub mod kubeconfig;
pub mod ledger;
mod name;
pub mod pki;
pub mod plugin_folder;
pub mod registry;
pub mod tools;

pub use name::{InvalidName, Name};

/// Runs work that blocks, such as waiting for a lock or removing an entry, without holding up other tasks.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}
