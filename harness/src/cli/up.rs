//! `kubesync up`.

use std::time::Duration;

use anyhow::{Context, anyhow};
use jiff::Timestamp;
use kubesync_api::duration::GoDuration;
use kubesync_infra::Name;
use kubesync_infra::ledger::{self, Ledger};
use kubesync_runner::Suite;

use super::ledger::DEFAULT_NAME;
use super::testbed::TestbedArgs;
use super::{Exit, export_kubeconfig, say, spinner, usage};
use crate::signals;

/// Start a cluster with an engine, and keep it for work by hand
///
/// The one line on stdout sets KUBECONFIG in a shell.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  eval \"$(kubesync up)\"\n  kubectl get rootsyncs -A\n  kubesync down")]
pub struct Args {
    /// What to call it
    #[arg(default_value = DEFAULT_NAME)]
    name: Name,
    /// Let `kubesync sweep` remove it after this long, such as 8h
    #[arg(long, value_name = "DURATION")]
    ttl: Option<GoDuration>,
    #[command(flatten)]
    testbed: TestbedArgs,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<Exit> {
        let (name, plan) = (self.name, self.testbed.plan().await?);
        if !plan.is_disposable() {
            return Err(usage(anyhow!("`up` makes a cluster, so it takes --cluster local or kind")));
        }
        let expires =
            self.ttl.map(|ttl| Timestamp::now().checked_add(Duration::from(ttl))).transpose().map_err(usage)?;
        let interrupt = signals::interrupt()?;
        let purpose = format!("up: {} cluster, {} engine", plan.cluster_name(), plan.engine_name());
        let entry = match Ledger::from_env()?.claim(&name, &purpose) {
            Err(error @ ledger::Error::Taken(_)) => return Err(usage(error)),
            entry => entry?,
        };

        let spinner = spinner(&format!("starting {name}"));
        let testbed = interrupt.run_until_cancelled(Box::pin(plan.set_up(&entry, &Suite::default()))).await;
        drop(spinner);
        testbed.context("interrupted")??;
        entry.keep(expires)?;

        eprintln!("{name} is up; `kubesync down {name}` removes it");
        say(export_kubeconfig(&plan.kubeconfig(&entry)));
        Ok(Exit::Passed)
    }
}
