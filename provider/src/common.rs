//! What every Kubernetes resource has.

use std::{collections::BTreeMap, fmt::Display};

use kubesync_objects::{Cluster, Deadline, Nonce, Object, Warning, drift::Drift};
use kubesync_plugin::{Attr, Block, Diagnostic, Result};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    Call,
    connection::Unavailable,
    explain::{DESTROY_ANYWAY, Explain},
    timeouts::{Phase, Timeouts, deadline},
};

/// The key in `drift` for an object that someone else has taken over.
const CLASH: &str = "(owner)";

#[derive(Block, Clone, Debug, Default)]
pub struct Common {
    /// The name of one of the provider's `cluster` blocks or `clusters`. By default, the provider block's own connection.
    pub cluster: Attr<String>,
    /// Deadlines, as durations such as `90s`. Waits and retries end at them.
    #[tf(block)]
    pub timeouts: Attr<Timeouts>,
    /// Marks this resource's work in the cluster, so that a destroy leaves alone what another resource has taken over.
    #[tf(computed)]
    pub nonce: Attr<String>,
    /// What the last refresh found changed in the cluster, field by field and with the writer. Apply repairs it.
    #[tf(computed)]
    pub drift: Attr<BTreeMap<String, String>>,
}

/// The private state of a resource. Its version is that of the resource's schema.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Private<M> {
    pub memory: M,
    /// The last update failed, perhaps only in its wait, so that nothing else may show it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unfinished: bool,
    /// The state came from another provider's resource, whose fields are now this one's.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub moved: bool,
    /// The ID of a bundle's stored rendering.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rendering: Option<String>,
    /// From the plan of a destroy to its apply: what stands in for the object that is to be deleted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub doomed: Option<Object>,
}

impl<M: Default + Serialize + DeserializeOwned> Private<M> {
    pub fn load(call: &Call) -> Result<Self> {
        call.private()
    }

    /// In the plan of a create: that of the resource which it replaces, if it does.
    pub fn of_replaced(call: &Call) -> Result<Option<Self>> {
        call.private()
    }

    /// Stores it after a create or an update, whether or not that succeeded.
    pub fn finish<T>(mut self, call: &mut Call, outcome: Result<T>) -> Result<T> {
        self.unfinished = outcome.is_err();
        self.moved &= outcome.is_err();
        call.set_private(&self)?;
        outcome
    }
}

impl Common {
    /// The cluster, with the phase's deadline.
    pub async fn connect(&self, call: &Call, phase: Phase) -> Result<Cluster> {
        let cluster = call.provider()?.connections.open(&self.cluster).await?;
        for_call(&cluster, deadline(&self.timeouts, phase, call), call)
    }

    /// The cluster for a refresh or the plan of an update; none while it is not known.
    pub async fn connect_if_known(&self, call: &Call) -> Result<Option<Cluster>> {
        match call.provider()?.connections.open(&self.cluster).await {
            Err(Unavailable::Unknown) => Ok(None),
            opened => for_call(&opened?, deadline(&self.timeouts, Phase::Read, call), call).map(Some),
        }
    }

    /// The cluster for the checks of a plan. It may not be up yet, so nothing is retried.
    pub async fn connect_for_checks(&self, call: &mut Call) -> Result<Option<Cluster>> {
        match call.provider()?.connections.open(&self.cluster).await {
            Err(Unavailable::Unknown) => {
                warn_unchecked(call, "The cluster's connection is not known until the apply.");
                Ok(None)
            }
            Err(Unavailable::NoFile(problem)) => {
                warn_unchecked(call, problem.detail);
                Ok(None)
            }
            opened => {
                let cluster = for_call(&opened?, deadline(&self.timeouts, Phase::Read, call), call)?.once();
                // A cluster that is down may be up by the apply, but a credential plugin that fails is a mistake.
                cluster.authenticate().await.map_err(Explain::explain)?;
                Ok(Some(cluster))
            }
        }
    }

    /// The nonce; none after an import.
    pub fn nonce(&self) -> Option<Nonce> {
        self.nonce.text().map(Nonce::from)
    }

    /// The nonce, made if there is none yet.
    pub fn ensure_nonce(&mut self) -> Nonce {
        let nonce = self.nonce().unwrap_or_else(Nonce::fresh);
        self.nonce = Attr::Known(nonce.to_string());
        nonce
    }

    /// Plans the repair of any drift. Returns whether there will be an apply.
    pub fn plan(&mut self, call: &Call) -> bool {
        let drifted = self.drift.get().is_some();
        self.drift = Attr::Null;
        if self.nonce.is_null() {
            self.nonce = Attr::Unknown;
        }
        call.is_changed() || drifted || self.nonce.is_unknown()
    }

    /// Whether `cluster` is changed. It may still be the same cluster, under another name.
    pub fn changes_cluster(&self, prior: Option<&Self>) -> bool {
        prior.is_some_and(|prior| prior.cluster != self.cluster)
    }

    /// Stores what a refresh found.
    pub fn set_drift<M>(&mut self, mut drift: BTreeMap<String, String>, private: &Private<M>) {
        if private.unfinished {
            drift.insert("(the last apply)".to_owned(), "did not finish".to_owned());
        }
        self.drift = Some(drift).filter(|drift| !drift.is_empty()).into();
    }

    /// Reports a clash without failing the refresh, which would also block a destroy. The apply then fails.
    pub fn set_clash(&mut self, call: &mut Call, clash: Diagnostic) {
        self.drift = Attr::Known([(CLASH.to_owned(), "someone else has taken over".to_owned())].into());
        call.warn(clash.summary, clash.detail);
    }

    /// Whether the resource has applied its work, and the last refresh found nobody else holding it.
    pub fn was_holder(&self) -> bool {
        self.nonce().is_some() && self.drift.get().is_none_or(|drift| !drift.contains_key(CLASH))
    }
}

/// The cluster as one call uses it. Each of the server's warnings is shown once in a run, however many objects get it.
pub fn for_call(cluster: &Cluster, deadline: Deadline, call: &Call) -> Result<Cluster> {
    let (provider, report) = (call.provider()?, call.reporter());
    Ok(cluster.within(deadline).on_warning(move |Warning { action, text }| {
        if provider.is_news(&text) {
            report(Diagnostic::warning(text, format!("The API server gave this answer when asked to {action}.")));
        }
    }))
}

/// Fails the plan of a change. A destroy plans once as if it were an apply, so drift alone gets only a warning.
pub fn refuse(call: &mut Call, subject: impl Display, error: Diagnostic) -> Result<()> {
    if call.is_changed() {
        return Err(error.and(DESTROY_ANYWAY));
    }
    call.warn(format!("The repair of {subject} will fail"), error.detail);
    Ok(())
}

pub fn by_field(drift: Vec<Drift>) -> BTreeMap<String, String> {
    drift.into_iter().map(|drift| (drift.path.to_string(), drift.description)).collect()
}

/// Says that a check could not run. Terraform folds these warnings into one, since they share a title.
pub fn warn_unchecked(call: &mut Call, why: impl Display) {
    call.warn("The plan was not checked by the cluster", why);
}
