//! Which objects a scenario has created. Only those are deleted afterwards.

use std::collections::{BTreeSet, HashSet};

use kubesync_objects::{Apply, Cluster, Object, ObjectRef};
use serde_json::Value;

use crate::{
    error::{Result, StepError},
    wait::{SHORT_PAUSE, poll},
};

pub struct Created {
    /// The objects that did not exist when the scenario first named them.
    pub named: BTreeSet<ObjectRef>,
    /// The groups and kinds of the CRDs that it has named.
    pub defined_kinds: HashSet<(String, String)>,
    /// Whether a script, a chart or a controller may have created objects that the scenario does not name.
    pub may_be_more: bool,
    /// Whether it has written to an object that was there before it, which nothing can undo.
    pub has_changed_others: bool,
    may_change_others: bool,
    /// When it began, by the server's own clock and count.
    beginning: (String, u64),
}

/// Where an object's last write stands among all writes to the cluster.
pub fn revision(object: &Object) -> u64 {
    object.resource_version().parse().unwrap_or_default()
}

/// Where the cluster's last write stands.
pub async fn current_revision(cluster: &Cluster) -> Result<u64> {
    let list = cluster.call(http::Method::GET, "/api/v1/namespaces?limit=1", None).await?;
    let list: Value = serde_json::from_slice(&list).map_err(StepError::broken)?;
    list["metadata"]["resourceVersion"].as_str().unwrap_or_default().parse().map_err(StepError::broken)
}

pub fn namespace(name: &str) -> ObjectRef {
    ObjectRef::new("v1", "Namespace", None, name)
}

fn created_at(object: &Object) -> &str {
    object.json()["metadata"]["creationTimestamp"].as_str().unwrap_or_default()
}

/// Asks the server for the time, by the dry run of an object that admission policies rarely care about.
async fn server_time(cluster: &Cluster) -> Result<String> {
    let name = format!("kubesync-{:016x}", fastrand::u64(..));
    let probe = Object::new(&ObjectRef::new("coordination.k8s.io/v1", "Lease", Some("kube-system"), &name));
    Ok(created_at(&cluster.create(&probe, Apply::by("kubesync").dry()).await?).to_owned())
}

/// Waits until all that exists was made in an earlier second, so that no write makes it look [recent](Created::is_recent).
pub async fn await_next_second(cluster: &Cluster) -> Result<()> {
    let then = server_time(cluster).await?;
    let has_passed =
        async || Ok((server_time(cluster).await? > then).then_some(()).ok_or("the clock stands still".to_owned()));
    poll(cluster.deadline(), SHORT_PAUSE, has_passed).await
}

impl Created {
    pub async fn begin(cluster: &Cluster, may_change_others: bool) -> Result<Self> {
        let beginning = (server_time(cluster).await?, current_revision(cluster).await?);
        let (named, defined_kinds) = Default::default();
        Ok(Self { named, defined_kinds, may_be_more: false, has_changed_others: false, may_change_others, beginning })
    }

    /// Whether the live object was made after the scenario began. Creation times have only whole seconds.
    pub fn is_recent(&self, live: &Object) -> bool {
        created_at(live) >= self.beginning.0.as_str() && revision(live) > self.beginning.1
    }

    /// Whether the scenario has named a CRD of the object's kind.
    pub fn defines(&self, object: &Object) -> bool {
        self.defined_kinds.contains(&(object.group().to_owned(), object.kind().to_owned()))
    }

    /// Whether the object, or its Namespace, is among those that the scenario made.
    pub fn covers(&self, object: &Object) -> bool {
        let mut target = object.reference();
        self.named.contains(&target)
            || target.namespace.take().is_some_and(|name| {
                self.named.contains(&namespace(&name)) || (name == "default" && self.named.contains(&target))
            })
    }

    /// Allows a write to the live object, unless it was on the user's cluster before the scenario.
    pub fn permit(&mut self, live: &Object) -> Result<()> {
        if self.is_recent(live) {
            return Ok(());
        }
        if !self.may_change_others {
            return Err(StepError::failed(format_args!(
                "{live} was there before the scenario, and on an existing cluster a scenario changes only what it made"
            )));
        }
        self.has_changed_others = true;
        Ok(())
    }
}
