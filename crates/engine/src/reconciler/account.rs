//! The requests about a sync's objects, which go out as its ServiceAccount and are counted in its metrics.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    time::{Duration, Instant},
};

use kubesync_api::{
    keys::FIELD_MANAGER,
    sync::{SyncId, SyncKind, SyncObject},
};
use kubesync_objects::{
    Apply, Cluster, Error, Kind, Object, ObjectId, Path, Selector, apply, concurrently,
    owners::{Entry, Operation, Owners},
};
use serde_json::{Value, json};

use crate::{
    marks,
    metrics::{self, Counter, Recorder, Timer},
};

const WRITE: Apply<'_> = Apply::by(FIELD_MANAGER).forced();
/// How often a write that the server throttled is sent again before it counts as failed.
const THROTTLED_TRIES: u32 = 10;

/// Who writes, and what the metrics call the write.
#[derive(Clone, Copy)]
pub struct Write {
    pub controller: &'static str,
    pub operation: &'static str,
}

impl Write {
    pub const fn applier(operation: &'static str) -> Self {
        Self { controller: "applier", operation }
    }

    pub const fn remediator(operation: &'static str) -> Self {
        Self { controller: "remediator", operation }
    }
}

/// Why a kind's objects could not be looked at.
#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    #[error(transparent)]
    Request(#[from] Error),
    #[error("it is forbidden to {verb} {plural}: bind the reconciler to a role that has the verb")]
    Forbidden { verb: &'static str, plural: String },
}

impl Unreadable {
    pub fn is_forbidden(&self) -> bool {
        !matches!(self, Self::Request(error) if error.code() != Some(403))
    }
}

/// The live metadata of some objects, or for a kind that could not be looked at, why not.
#[derive(Default)]
pub struct Survey {
    live: HashMap<ObjectId, Object>,
    unreadable: HashMap<(String, String), Unreadable>,
}

impl Survey {
    pub fn get(&self, id: &ObjectId) -> Result<Option<&Object>, &Unreadable> {
        self.unreadable.get(&(id.group.clone(), id.kind.clone())).map_or(Ok(self.live.get(id)), Err)
    }
}

/// See the [module](self).
pub struct Account {
    pub sync: SyncId,
    /// It tries each request once, within the sync's `apiServerTimeout`.
    pub cluster: Cluster,
    pub metrics: Recorder,
    is_admin: bool,
}

impl Account {
    pub fn new(sync: &SyncObject, cluster: &Cluster, metrics: Recorder) -> Self {
        let has_roles = sync.spec.overrides.as_ref().is_some_and(|overrides| !overrides.role_refs.is_empty());
        Self {
            sync: sync.id(),
            cluster: cluster.with_request_timeout(sync.spec.api_server_timeout()),
            metrics,
            is_admin: sync.kind == SyncKind::RootSync && !has_roles,
        }
    }

    /// Lists each kind once, which spares a read for each object.
    pub async fn survey(&self, ids: &BTreeSet<ObjectId>) -> Survey {
        // Objects that share a namespace need no rights outside it.
        let namespaces: Vec<_> = ids.iter().map(|id| &id.namespace).collect::<HashSet<_>>().into_iter().collect();
        let namespace = if let [only] = namespaces[..] { only.clone() } else { None };
        let scope = &Selector { namespace, ..Selector::default() };
        let kinds: BTreeSet<_> = ids.iter().map(|id| (id.group.clone(), id.kind.clone())).collect();
        let lists = kinds.into_iter().map(|kind| async move { (self.list(&kind.0, &kind.1, scope).await, kind) });
        let mut survey = Survey::default();
        for (listed, kind) in concurrently(lists.collect()).await {
            match listed {
                Ok(all) => {
                    survey.live.extend(all.into_iter().map(|it| (it.id(), it)).filter(|(id, _)| ids.contains(id)));
                }
                Err(error) => drop(survey.unreadable.insert(kind, error)),
            }
        }
        survey
    }

    async fn list(&self, group: &str, name: &str, scope: &Selector) -> Result<Vec<Object>, Unreadable> {
        let Some(kind) = self.cluster.served_in_group(group, name).await? else { return Ok(Vec::new()) };
        let listed = self.cluster.clone().folding().list_metadata(&kind, scope).await?;
        // Config Sync needs these verbs for every apply. We would miss them only now and then.
        for verb in ["watch", "get"] {
            if !self.is_admin && !self.may(verb, &kind, scope).await? {
                return Err(Unreadable::Forbidden { verb, plural: kind.plural });
            }
        }
        Ok(listed)
    }

    async fn may(&self, verb: &str, kind: &Kind, scope: &Selector) -> Result<bool, Error> {
        let asked =
            json!({ "verb": verb, "group": kind.group(), "resource": kind.plural, "namespace": scope.namespace });
        let review = json!({ "spec": { "resourceAttributes": asked } });
        let uri = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
        let answer = self.cluster.call(http::Method::POST, uri, Some(&review)).await?;
        Ok(serde_json::from_slice::<Value>(&answer).is_ok_and(|answer| answer["status"]["allowed"] == true))
    }

    pub async fn apply(&self, object: &Object, write: Write) -> Result<Object, Error> {
        self.send(write, || self.cluster.apply(object, WRITE)).await
    }

    /// Takes over the fields of a client-side `kubectl apply`, so that those which the source lacks are removed.
    pub async fn supersede_kubectl(&self, declared: &Object, stored: Object) -> Result<Object, Error> {
        let Some(owners) = without_client_side_apply(&stored) else { return Ok(stored) };
        let mut handed_over = stored.clone();
        owners.write_to(&mut handed_over);
        self.cluster.swap(&stored, &handed_over, Apply::by(FIELD_MANAGER)).await?;
        self.cluster.apply(declared, WRITE).await
    }

    pub async fn patch(&self, object: &Object, patch: &Value, write: Write) -> Result<Object, Error> {
        let target = object.reference();
        self.send(write, || self.cluster.merge(&target, "", patch, WRITE)).await
    }

    /// Takes the marks off.
    pub async fn release(&self, live: &Object, write: Write) -> Result<(), Error> {
        let Some(removal) = marks::removal(live, &self.sync) else { return Ok(()) };
        match self.patch(live, &removal, write).await {
            Err(error) if !error.is_not_found() => Err(error),
            _ => Ok(()),
        }
    }

    /// Returns whether the object may still be there.
    pub async fn delete(&self, live: &Object, write: Write) -> Result<bool, Error> {
        self.send(write, || apply::delete(&self.cluster, live)).await
    }

    /// Sends a write, again if the server throttles it, and records it in the metrics.
    async fn send<T, F>(&self, write: Write, request: impl Fn() -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let start = Instant::now();
        let mut answer = request().await;
        for tries in 1..THROTTLED_TRIES {
            if !answer.as_ref().is_err_and(|error| error.code() == Some(429)) {
                break;
            }
            tokio::time::sleep(Duration::from_millis(100) * tries).await;
            answer = request().await;
        }
        let labels =
            [("controller", write.controller), ("operation", write.operation), metrics::status(answer.is_ok())];
        self.metrics.count(Counter::ApplyOperations, &labels);
        self.metrics.time(Timer::Api, &labels[1..], start);
        answer
    }
}

/// The object's owners, with ours in the place of whoever wrote kubectl's record. None if nobody did.
fn without_client_side_apply(stored: &Object) -> Option<Owners> {
    let record = Path::fields(&["metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration"]);
    let mut owners = Owners::of(stored);
    let is_update = |entry: &Entry| entry.operation == Operation::Update && entry.subresource.is_empty();
    let writers: BTreeSet<_> = owners.at(&record).filter(|it| is_update(it)).map(|it| it.manager.clone()).collect();
    let theirs: Vec<_> = owners.0.extract_if(.., |it| is_update(it) && writers.contains(&it.manager)).collect();
    for entry in theirs.into_iter().filter(|entry| entry.api_version == stored.api_version()) {
        owners.grant(Entry::new(FIELD_MANAGER, Operation::Apply, &entry.api_version, entry.fields));
    }
    (!writers.is_empty()).then_some(owners)
}
