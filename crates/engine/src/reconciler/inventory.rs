//! The ResourceGroup that remembers which objects a sync manages. [`crate::groups`] adds their health.

use std::collections::{BTreeMap, BTreeSet};

use kubesync_api::{
    keys::{FIELD_MANAGER, MANAGED},
    resource_group::{self, Health, Member, MemberStatus, Progress, ResourceGroupSpec, Strategy},
    sync::{StatusMode, SyncId, SyncObject},
};
use kubesync_objects::{Apply, Cluster, Error, Object, ObjectId, ObjectRef, Precondition};
use serde_json::json;

use crate::marks;

const WRITE: Apply<'_> = Apply::by(FIELD_MANAGER).forced();

/// What an apply did with a member.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fate {
    strategy: Strategy,
    actuation: Progress,
    reconcile: Progress,
}

impl Fate {
    /// It was written, and this came of the wait.
    pub const fn done(strategy: Strategy, reconcile: Progress) -> Self {
        Self { strategy, actuation: Progress::Succeeded, reconcile }
    }

    pub const fn pending(strategy: Strategy) -> Self {
        Self { strategy, actuation: Progress::Pending, reconcile: Progress::Pending }
    }

    pub const fn skipped(strategy: Strategy) -> Self {
        Self { strategy, actuation: Progress::Skipped, reconcile: Progress::Skipped }
    }

    pub const fn failed(strategy: Strategy) -> Self {
        Self { strategy, actuation: Progress::Failed, reconcile: Progress::Skipped }
    }
}

pub type Members = BTreeMap<ObjectId, Fate>;

pub struct Inventory {
    cluster: Cluster,
    sync: SyncId,
    has_status: bool,
}

impl Inventory {
    pub fn new(cluster: &Cluster, sync: &SyncObject) -> Self {
        let mode = sync.spec.overrides.as_ref().and_then(|overrides| overrides.status_mode);
        Self { cluster: cluster.clone(), sync: sync.id(), has_status: mode != Some(StatusMode::Disabled) }
    }

    /// The members, as the cluster has them.
    pub async fn read(&self) -> Result<BTreeSet<ObjectId>, Error> {
        let group = self.cluster.get(&self.reference()).await?;
        let spec = group.and_then(|group| serde_json::from_value(group.json()["spec"].clone()).ok());
        let ResourceGroupSpec { resources, .. } = spec.unwrap_or_default();
        let id = |Member { group, kind, namespace, name }| ObjectId {
            group,
            kind,
            namespace: Some(namespace).filter(|namespace| !namespace.is_empty()),
            name,
        };
        Ok(resources.into_iter().map(id).collect())
    }

    /// Replaces the members, and says what became of each.
    pub async fn write(&self, members: &Members) -> Result<(), Error> {
        let mut group = Object::new(&self.reference());
        let id = self.sync.inventory();
        for (key, value) in
            marks::of_sync(&self.sync).into_iter().chain([marks::MANAGED_BY, (marks::INVENTORY_ID, &id)])
        {
            group.set_label(key, value);
        }
        group.set_annotation(MANAGED, "enabled");
        group.set_annotation(marks::STATUS_MODE, if self.has_status { "enabled" } else { "disabled" });
        group.json_mut()["spec"] = json!({ "resources": members.keys().map(member).collect::<Vec<_>>() });
        let stored = self.cluster.apply(&group, WRITE).await?;
        if self.has_status {
            let status = json!({
                "observedGeneration": stored.json()["metadata"]["generation"],
                "resourceStatuses": members.iter().map(member_status).collect::<Vec<_>>(),
            });
            self.cluster.merge(&self.reference(), "/status", &json!({ "status": status }), WRITE).await?;
        }
        Ok(())
    }

    pub async fn delete(&self) -> Result<(), Error> {
        self.cluster.delete(&self.reference(), Precondition::None).await.map(drop)
    }

    fn reference(&self) -> ObjectRef {
        ObjectRef::new(resource_group::API_VERSION, resource_group::KIND, Some(&self.sync.namespace), &self.sync.name)
    }
}

fn member(id: &ObjectId) -> Member {
    let ObjectId { group, kind, namespace, name } = id.clone();
    Member { group, kind, namespace: namespace.unwrap_or_default(), name }
}

fn member_status((id, fate): (&ObjectId, &Fate)) -> MemberStatus {
    MemberStatus {
        member: member(id),
        status: Health::Unknown,
        conditions: Vec::new(),
        strategy: Some(fate.strategy),
        actuation: Some(fate.actuation),
        reconcile: Some(fate.reconcile),
        source_hash: String::new(),
    }
}
