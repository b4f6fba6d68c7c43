//! The gates and faults that a scenario has set.

use kubesync_objects::Deadline;
use kubesync_proxy::{Call, Gate, Proxy, Rule};

use crate::error::{Result, StepError};

#[derive(Default)]
pub struct Gates(Vec<Armed>);

struct Armed {
    id: Option<String>,
    /// The position of its step's record.
    step: usize,
    call: Call,
    gate: Gate,
}

impl Armed {
    async fn reached(&self, deadline: &Deadline) -> Result<()> {
        let missed = |expired| StepError::unmet(expired, &format!("wanted a request to {}, found none", self.call));
        deadline.run(self.gate.reached.cancelled()).await.map_err(missed)
    }
}

impl Gates {
    pub fn arm(&mut self, proxy: &Proxy, rule: Rule, id: Option<&String>, step: usize) {
        self.0.push(Armed { id: id.cloned(), step, call: rule.call.clone(), gate: proxy.add(rule) });
    }

    pub async fn reached(&self, id: &str, deadline: &Deadline) -> Result<()> {
        self.find(id)?.reached(deadline).await
    }

    /// A gate that has caught nothing yet is waited for: letting it go unused would test nothing.
    pub async fn release(&self, id: &str, deadline: &Deadline) -> Result<()> {
        self.reached(id, deadline).await?;
        self.find(id).map(|armed| armed.gate.released.cancel())
    }

    /// A gate or a fault that never caught a request has tested nothing. The error has the position of its step.
    pub async fn require_all_reached(&self, deadline: &Deadline) -> Result<(), (usize, StepError)> {
        for armed in &self.0 {
            armed.reached(deadline).await.map_err(|error| (armed.step, error))?;
        }
        Ok(())
    }

    fn find(&self, id: &str) -> Result<&Armed> {
        let armed = self.0.iter().find(|armed| armed.id.as_deref() == Some(id));
        armed.ok_or_else(|| StepError::failed(format_args!("nothing has the ID `{id}`")))
    }
}
