//! The `timeouts` block.

use std::time::Duration;

use kubesync_api::duration::GoDuration;
use kubesync_objects::Deadline;
use kubesync_plugin::{Attr, Block, Parsed};

use crate::Call;

/// What a resource is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Create,
    /// A refresh, or the checks of a plan.
    Read,
    Update,
    Delete,
}

#[derive(Block, Clone, Debug, Default)]
pub struct Timeouts {
    /// For a create. By default, `5m`.
    create: Attr<Parsed<GoDuration>>,
    /// For a refresh, and for the checks of a plan. By default, `1m`.
    read: Attr<Parsed<GoDuration>>,
    /// For an update. By default, `5m`.
    update: Attr<Parsed<GoDuration>>,
    /// For a destroy. By default, `5m`.
    delete: Attr<Parsed<GoDuration>>,
}

/// When the phase must end. An interrupt ends it too.
pub fn deadline(timeouts: &Attr<Timeouts>, phase: Phase, call: &Call) -> Deadline {
    let configured = timeouts.get().and_then(|timeouts| match phase {
        Phase::Create => timeouts.create.get(),
        Phase::Read => timeouts.read.get(),
        Phase::Update => timeouts.update.get(),
        Phase::Delete => timeouts.delete.get(),
    });
    let default = Duration::from_mins(if phase == Phase::Read { 1 } else { 5 });
    Deadline::after(configured.map_or(default, |limit| (**limit).into())).or_when(call.stop())
}
