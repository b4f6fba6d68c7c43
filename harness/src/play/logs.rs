//! The `logs` step.

use super::{Stop, stage::Stage};
use crate::{
    scenario::{Component, Logs},
    testbed::Engine,
};

/// The built-in engine has one log, in which each line names the sync that it is about.
fn without_other_syncs(log: &str, wanted: &Logs) -> String {
    let own = format!(" sync{{{}}}", wanted.sync.0);
    let is_wanted =
        |line: &&str| wanted.component != Component::Reconciler || !line.contains(" sync{") || line.contains(&own);
    log.split_inclusive('\n').filter(is_wanted).collect()
}

impl Stage<'_> {
    pub async fn logs(&self, wanted: &Logs) -> Result<(), Stop> {
        let contains = self.repos.fill_text(wanted.contains.as_deref().unwrap_or_default())?;
        let log = self.poll(async || {
            Ok(match self.log(wanted).await.map(|log| without_other_syncs(&log, wanted)) {
                Ok(log) if log.contains(&contains) => Ok(log),
                Ok(_) => {
                    Err(format!("wanted a line with {:?}, found none", wanted.contains.as_deref().unwrap_or_default()))
                }
                Err(words) => Err(words),
            })
        });
        let (log, Some(lacks)) = (log.await?, &wanted.lacks) else { return Ok(()) };
        // Neither is quoted: a scenario may be making sure that a credential is not logged.
        match log.matches(&self.repos.fill_text(lacks)?).count() {
            0 => Ok(()),
            count => Err(Stop::failed(format_args!("wanted no line with the text of `lacks`, found {count}"))),
        }
    }

    /// What the component has logged since the scenario began. An engine on the host has one log for all.
    pub async fn log(&self, of: &Logs) -> Result<String, String> {
        if let Engine::OnHost(engine) = &self.testbed.engine {
            return Ok(engine.daemon().log().get(self.log_start..).unwrap_or_default().to_owned());
        }
        self.pod_log(of.component, &of.sync.0).await.map_err(|error| error.to_string())
    }
}
