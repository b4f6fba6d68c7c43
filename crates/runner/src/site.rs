//! A cluster, and the folder and the programs that go with it.

use std::{path::PathBuf, time::Duration};

use kubesync_infra::{ledger::Entry, tools::Tools};
use kubesync_objects::{Cluster, Connection, Deadline, Kind};
use tokio::sync::OnceCell;

use crate::secrets::Secrets;

pub struct Site {
    /// The cluster, as its administrator. It has no deadline yet.
    pub cluster: Cluster,
    /// How `cluster` was opened.
    pub connection: Connection,
    pub kubeconfig: PathBuf,
    /// Files and processes made in here go with the cluster.
    pub entry: Entry,
    pub tools: Tools,
    /// Whether the cluster is deleted afterwards, so that nothing in it is worth keeping.
    pub is_disposable: bool,
    /// The kinds that can be deleted, when no scenario's CRDs are there. Discovery takes too long to repeat.
    pub deletable_kinds: OnceCell<Vec<Kind>>,
    /// Those of all the scenes that have ended.
    pub secrets: Secrets,
}

impl Site {
    /// The cluster, with a deadline.
    pub fn within(&self, limit: Duration) -> Cluster {
        self.cluster.within(Deadline::after(limit))
    }
}
