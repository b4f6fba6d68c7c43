//! Which objects are the scenario's own. Only those are deleted afterwards.

use std::collections::{BTreeSet, HashSet};

use kubesync_api::{resource_group, sync};
use kubesync_objects::{Object, ObjectRef, Selector, concurrently};

use super::{Stop, stage::Stage};

pub struct Claims {
    /// The objects that did not exist when the scenario first named them.
    pub made: BTreeSet<ObjectRef>,
    /// The groups and kinds of the CRDs that it has named.
    pub defined_kinds: HashSet<(String, String)>,
    /// Whether it has written to an object that was there before it, which nothing can undo.
    pub has_changed_others: bool,
    may_change_others: bool,
    /// The creation time and the resource version of its RootSync, by the server's own clock and count.
    beginning: Option<(String, u64)>,
}

/// Where an object's last write stands among all writes to the cluster.
pub fn revision(object: &Object) -> u64 {
    object.resource_version().parse().unwrap_or_default()
}

fn created(object: &Object) -> &str {
    object.json()["metadata"]["creationTimestamp"].as_str().unwrap_or_default()
}

impl Claims {
    pub fn new(may_change_others: bool) -> Self {
        let (made, defined_kinds) = Default::default();
        Self { made, defined_kinds, has_changed_others: false, may_change_others, beginning: None }
    }

    /// Notes the first object that the scenario has made.
    pub fn begin_with(&mut self, first: &Object) {
        self.beginning = Some((created(first).to_owned(), revision(first)));
        self.made.insert(first.reference());
    }

    /// Whether the live object was made after the scenario began. Creation times have only whole seconds.
    pub fn is_recent(&self, live: &Object) -> bool {
        self.beginning.as_ref().is_some_and(|(time, first)| created(live) >= time.as_str() && revision(live) >= *first)
    }

    /// Whether the object, or its Namespace, is among those that the scenario made.
    pub fn covers(&self, object: &Object) -> bool {
        let mut target = object.reference();
        self.made.contains(&target)
            || target.namespace.take().is_some_and(|name| {
                self.made.contains(&namespace(&name)) || (name == "default" && self.made.contains(&target))
            })
    }

    /// Allows a write to the live object, unless it was on the user's cluster before the scenario.
    pub fn permit(&mut self, live: &Object) -> Result<(), Stop> {
        if self.is_recent(live) {
            return Ok(());
        }
        if !self.may_change_others {
            return Err(Stop::failed(format_args!(
                "{live} was there before the scenario, and on an existing cluster a scenario changes only what it made"
            )));
        }
        self.has_changed_others = true;
        Ok(())
    }
}

fn namespace(name: &str) -> ObjectRef {
    ObjectRef::new("v1", "Namespace", None, name)
}

impl Stage<'_> {
    /// On an existing cluster, refuses an object through which the engine could reach what was there before.
    pub async fn guard(&mut self, object: &Object) -> Result<(), Stop> {
        let (api_version, kind, namespace) = match object.namespace() {
            _ if self.testbed.plan.is_disposable() => return Ok(()),
            // A new sync would prune all that an earlier one of its name left in the inventory.
            namespace if object.group() == sync::GROUP => {
                (resource_group::API_VERSION, resource_group::KIND, namespace)
            }
            // A RepoSync would put it into its own namespace.
            None => (object.api_version(), object.kind(), None),
            Some(_) => return Ok(()),
        };
        let kind = match self.cluster.kind(api_version, kind).await {
            Err(error) if error.is_unknown_kind() => return Ok(()),
            kind => kind?,
        };
        let selector =
            Selector { namespace: namespace.map(str::to_owned), name: Some(object.name().to_owned()), labels: None };
        self.cluster.list_metadata(&kind, &selector).await?.iter().try_for_each(|live| self.claims.permit(live))
    }

    /// Takes note of objects that are about to be written or committed, and of the Namespaces that they are in.
    pub async fn claim(&mut self, objects: &[&Object]) -> Result<(), Stop> {
        for object in objects {
            self.guard(object).await?;
        }
        let written: BTreeSet<_> = objects.iter().map(|object| object.reference()).collect();
        let namespaces: BTreeSet<_> = objects.iter().filter_map(|object| object.namespace()).map(namespace).collect();
        let unseen: Vec<_> = written.union(&namespaces).filter(|it| !self.claims.made.contains(it)).cloned().collect();
        let found = concurrently(unseen.iter().map(|target| self.cluster.get(target)).collect()).await;
        for (target, live) in unseen.into_iter().zip(found) {
            self.history.follow(&self.cluster, &target.api_version, &target.kind);
            match live {
                Ok(None) => drop(self.claims.made.insert(target)),
                Ok(Some(live)) if written.contains(&target) => self.claims.permit(&live)?,
                // A scenario may commit a name that no object can have.
                Err(error) if error.code() != Some(400) => return Err(error.into()),
                _ => {}
            }
        }
        let defined = objects.iter().filter_map(|object| object.defined_kind());
        self.claims.defined_kinds.extend(defined.map(|(group, kind)| (group.to_owned(), kind.to_owned())));
        Ok(())
    }
}
