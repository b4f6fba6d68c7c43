//! One module for each data source and ephemeral resource.

pub mod object;
pub mod objects;
pub mod sync_status;
pub mod token;

use std::time::Duration;

use kubesync_api::duration::GoDuration;
use kubesync_objects::{Cluster, Deadline, Object, Path};
use kubesync_plugin::{Attr, Block, Parsed, Result};

use crate::Call;

#[derive(Block)]
pub struct Source {
    /// The name of one of the provider's `cluster` blocks or `clusters`. By default, the provider block's own connection.
    pub cluster: Attr<String>,
    /// The deadline for waits and retries.
    #[tf(block)]
    timeouts: Attr<ReadTimeout>,
}

#[derive(Block)]
struct ReadTimeout {
    /// For the read, with its waits and retries. By default, `1m`.
    read: Attr<Parsed<GoDuration>>,
}

impl Source {
    pub async fn connect(&self, call: &Call) -> Result<Cluster> {
        let limit = self.timeouts.get().and_then(|it| it.read.get()).map_or(Duration::from_mins(1), |it| (**it).into());
        let cluster = call.provider()?.connections.open(&self.cluster).await?;
        crate::common::for_call(&cluster, Deadline::after(limit).or_when(call.stop()), call)
    }
}

/// An object as Terraform gets it: without `managedFields`, and without a Secret's values.
pub fn exposed(live: &Object) -> serde_json::Value {
    let mut json = live.redacted();
    Path::fields(&["metadata", "managedFields"]).remove(&mut json);
    json
}
