//! One module for each data source.

pub mod object;
pub mod sync_status;

use std::time::Duration;

use kubesync_api::duration::GoDuration;
use kubesync_objects::{Cluster, Deadline};
use kubesync_plugin::{Attr, Block, Parsed, Result};

use crate::Call;

#[derive(Block)]
struct Source {
    /// The label of one of the provider's `cluster` blocks. By default, the provider block's own connection.
    cluster: Attr<String>,
    /// The deadline for waits and retries.
    #[tf(block)]
    timeouts: Attr<ReadTimeout>,
}

#[derive(Block)]
struct ReadTimeout {
    /// By default, `1m`.
    read: Attr<Parsed<GoDuration>>,
}

impl Source {
    async fn connect(&self, call: &Call) -> Result<Cluster> {
        let limit = self.timeouts.get().and_then(|it| it.read.get()).map_or(Duration::from_mins(1), |it| (**it).into());
        let cluster = call.provider()?.connections.open(&self.cluster).await?;
        crate::common::for_call(&cluster, Deadline::after(limit).or_when(call.stop()), call)
    }
}
