//! The ResourceGroup that remembers which objects a sync manages.

use std::{
    collections::{BTreeSet, HashSet},
    time::Instant,
};

use kubesync_api::{
    keys::{FIELD_MANAGER, MANAGED},
    resource_group::{self, GroupCondition, Member, MemberStatus, ResourceGroupSpec, ResourceGroupStatus},
    sync::{ConditionStatus, StatusMode, SyncId, SyncObject},
};
use kubesync_objects::{Apply, Cluster, Error, Object, ObjectId, ObjectRef, Precondition};
use serde_json::json;

use crate::{
    Shared, marks,
    metrics::{Gauge, Recorder, Timer},
};

const WRITE: Apply<'_> = Apply::by(FIELD_MANAGER).forced();

/// What became of a member in the last apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Ready,
    NotReady,
    TimedOut,
    Failed,
    Terminating,
    Skipped,
    KindVanished,
    NotApplied,
    NotPruned,
}

pub struct Inventory {
    cluster: Cluster,
    sync: SyncId,
    has_status: bool,
    metrics: Recorder,
}

impl Inventory {
    pub fn new(shared: &Shared, sync: &SyncObject) -> Self {
        let mode = sync.spec.overrides.as_ref().and_then(|overrides| overrides.status_mode);
        let has_status = mode != Some(StatusMode::Disabled);
        Self { cluster: shared.cluster.clone(), sync: sync.id(), has_status, metrics: shared.metrics.recorder() }
    }

    /// The members, as the cluster has them.
    pub async fn read(&self) -> Result<BTreeSet<ObjectId>, Error> {
        let group = self.cluster.get(&self.reference()).await?;
        let spec = group.and_then(|group| serde_json::from_value(group.json()["spec"].clone()).ok());
        let ResourceGroupSpec { resources } = spec.unwrap_or_default();
        let id = |Member { group, kind, namespace, name }| ObjectId {
            group,
            kind,
            namespace: Some(namespace).filter(|namespace| !namespace.is_empty()),
            name,
        };
        Ok(resources.into_iter().map(id).collect())
    }

    /// Replaces the members, and gives the stored ResourceGroup.
    pub async fn write(&self, members: Vec<&ObjectId>) -> Result<Object, Error> {
        let mut group = Object::new(&self.reference());
        let id = self.sync.inventory();
        let own = [marks::MANAGED_BY, ("cli-utils.sigs.k8s.io/inventory-id", &id)];
        for (key, value) in marks::of_sync(&self.sync).into_iter().chain(own) {
            group.set_label(key, value);
        }
        group.set_annotation(MANAGED, "enabled");
        group.set_annotation("configsync.gke.io/status", if self.has_status { "enabled" } else { "disabled" });
        group.json_mut()["spec"] = json!(ResourceGroupSpec { resources: members.into_iter().map(member).collect() });
        self.cluster.apply(&group, WRITE).await
    }

    /// Replaces the members, and says what became of each.
    pub async fn record(&self, fates: &[(ObjectId, Fate)], commit: &str) -> Result<(), Error> {
        let group = self.write(fates.iter().map(|(id, _)| id).collect()).await?;
        let start = Instant::now();
        let mut status = json!({});
        if self.has_status {
            let finished = |kind: &str| GroupCondition {
                kind: kind.to_owned(),
                status: ConditionStatus::False,
                reason: "FinishReconciling".to_owned(),
                message: "finish reconciling".to_owned(),
                last_transition_time: Some(crate::status::now()),
            };
            status = json!(ResourceGroupStatus {
                observed_generation: group.json()["metadata"]["generation"].as_i64().unwrap_or_default(),
                conditions: vec![finished("Reconciling"), finished("Stalled")],
                resource_statuses: fates.iter().map(|(id, fate)| member_status(id, *fate, commit)).collect(),
            });
        }
        self.cluster.replace_status(&group, &status, WRITE).await?;
        self.count(fates, start);
        Ok(())
    }

    pub async fn delete(&self) -> Result<(), Error> {
        self.cluster.delete(&self.reference(), Precondition::None).await.map(drop)
    }

    fn count(&self, fates: &[(ObjectId, Fate)], start: Instant) {
        let name = format!("{}/{}", self.sync.namespace, self.sync.name);
        let labels = [("resourcegroup", name.as_str())];
        let count = |test: fn(&ObjectId) -> bool| fates.iter().filter(|(id, _)| test(id)).count();
        for (gauge, value) in [
            (Gauge::Resources, fates.len()),
            (Gauge::ReadyResources, fates.iter().filter(|(_, fate)| *fate == Fate::Ready).count()),
            (Gauge::ResourceNamespaces, fates.iter().flat_map(|(id, _)| &id.namespace).collect::<HashSet<_>>().len()),
            (Gauge::ClusterScopedResources, count(|id| id.namespace.is_none())),
            (Gauge::Crds, count(|id| id.kind == "CustomResourceDefinition")),
            (Gauge::KccResources, count(|id| id.group.ends_with("cnrm.cloud.google.com"))),
        ] {
            self.metrics.set(gauge, &labels, value);
        }
        self.metrics.time(Timer::GroupReconcile, &[labels[0], ("stallreason", "FinishReconciling")], start);
    }

    fn reference(&self) -> ObjectRef {
        ObjectRef::new(resource_group::API_VERSION, resource_group::KIND, Some(&self.sync.namespace), &self.sync.name)
    }
}

fn member(id: &ObjectId) -> Member {
    let ObjectId { group, kind, namespace, name } = id.clone();
    Member { group, kind, namespace: namespace.unwrap_or_default(), name }
}

fn member_status(id: &ObjectId, fate: Fate, commit: &str) -> MemberStatus {
    let [status, strategy, actuation, reconcile] = match fate {
        Fate::Ready => ["Current", "Apply", "Succeeded", "Succeeded"],
        Fate::NotReady => ["InProgress", "Apply", "Succeeded", "Pending"],
        Fate::TimedOut => ["InProgress", "Apply", "Succeeded", "Timeout"],
        Fate::Failed => ["Failed", "Apply", "Succeeded", "Failed"],
        Fate::Terminating => ["Terminating", "Apply", "Succeeded", "Pending"],
        Fate::Skipped => ["Unknown", "Apply", "Skipped", "Skipped"],
        Fate::KindVanished => ["NotFound", "Apply", "Failed", "Skipped"],
        Fate::NotApplied => ["Unknown", "Apply", "Failed", "Skipped"],
        Fate::NotPruned => ["Unknown", "Delete", "Failed", "Skipped"],
    }
    .map(str::to_owned);
    let source_hash = commit.chars().take(if actuation == "Succeeded" { 7 } else { 0 }).collect();
    MemberStatus { member: member(id), status, strategy, actuation, reconcile, source_hash }
}
