//! Keeps the health of each inventory's members in its status, as Config Sync's ResourceGroup controller does.

mod judge;
mod sightings;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use futures::{FutureExt as _, StreamExt as _, future::select_all};
use kubesync_api::{
    keys::SYSTEM_NAMESPACE,
    resource_group::{Health, Member, MemberStatus, ResourceGroupSpec, ResourceGroupStatus},
    sync::SyncId,
};
use kubesync_objects::{Apply, Change, Cluster, Error, Kind, Object, Selector};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use self::sightings::{KindName, KindWatch, Seen, Sightings};
use crate::{
    marks,
    metrics::{Gauge, Recorder, Timer},
};

const WRITE: Apply<'_> = Apply::by("configsync.gke.io/resource-group-controller");
/// A status is written at most this often, and less often for many members, since each write carries them all.
const PAUSE: Duration = Duration::from_millis(50);
const PAUSE_PER_MEMBER: Duration = Duration::from_millis(2);
const RETRY: Duration = Duration::from_secs(1);

/// Follows all inventories with Config Sync's label, whether or not a sync made them, until the future is dropped.
pub async fn run(cluster: &Cluster, metrics: &Arc<Recorder>, inventories: &Kind) {
    let context =
        Context { cluster: cluster.clone(), sightings: Sightings::new(cluster), metrics: Arc::clone(metrics) };
    let mut groups = Groups { context: Arc::new(context), followed: HashMap::new() };
    let mut changes = pin!(cluster.watch(inventories, &Selector::default()));
    while let Some(change) = changes.next().await {
        groups.handle(change);
    }
}

struct Groups {
    context: Arc<Context>,
    /// By uid.
    followed: HashMap<String, (watch::Sender<Object>, AbortOnDropHandle<()>)>,
}

struct Context {
    cluster: Cluster,
    sightings: Sightings,
    metrics: Arc<Recorder>,
}

impl Groups {
    fn handle(&mut self, change: Change) {
        match change {
            Change::Listed(all) => {
                self.followed.retain(|uid, _| all.iter().any(|group| group.uid() == uid));
                for group in all {
                    self.follow(group);
                }
            }
            Change::Applied(group) => self.follow(group),
            Change::Deleted(group) => drop(self.followed.remove(group.uid())),
            Change::Broken(error) => tracing::warn!("{error}"),
        }
        self.context.metrics.set(Gauge::ResourceGroups, &[], self.followed.len());
    }

    fn follow(&mut self, group: Object) {
        if group.label(marks::MANAGED_BY.0) != Some(marks::MANAGED_BY.1) || group.is_terminating() {
            self.followed.remove(group.uid());
        } else if let Some((latest, _)) = self.followed.get(group.uid()) {
            latest.send_replace(group);
        } else {
            let (uid, (latest, group)) = (group.uid().to_owned(), watch::channel(group));
            let follower = Follower { context: Arc::clone(&self.context), group, kinds: BTreeMap::new() };
            self.followed.insert(uid, (latest, AbortOnDropHandle::new(tokio::spawn(follower.run()))));
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Group {
    spec: ResourceGroupSpec,
    status: ResourceGroupStatus,
}

/// Keeps one inventory's status true.
struct Follower {
    context: Arc<Context>,
    group: watch::Receiver<Object>,
    /// In order, so that all followers lock them in the same one.
    kinds: BTreeMap<KindName, (Arc<KindWatch>, watch::Receiver<Seen>)>,
}

impl Follower {
    async fn run(mut self) {
        loop {
            let live = self.group.borrow_and_update().clone();
            let group: Group = live.parse().unwrap_or_default();
            match self.refresh(&live, &group).await {
                // A newer state of the inventory is on its way if the write was stale.
                Err(error) if !error.is_stale() && !error.is_not_found() => {
                    tracing::warn!("{error}");
                    tokio::time::sleep(RETRY).await;
                    continue;
                }
                _ => {}
            }
            let kinds = self.kinds.values_mut().map(|(_, seen)| seen.changed().boxed());
            if select_all(kinds.chain([self.group.changed().boxed()])).await.0.is_err() {
                return;
            }
            tokio::time::sleep(PAUSE + PAUSE_PER_MEMBER * u32::try_from(group.spec.resources.len()).unwrap_or(0)).await;
        }
    }

    async fn refresh(&mut self, live: &Object, Group { spec, status: old }: &Group) -> Result<(), Error> {
        let (start, context) = (Instant::now(), Arc::clone(&self.context));
        if live.annotation(marks::STATUS_MODE) == Some("disabled") {
            self.kinds.clear();
            if *old != ResourceGroupStatus::default() {
                context.cluster.replace_status(live, &json!({}), WRITE).await?;
            }
            return Ok(());
        }
        let subgroups: Vec<_> = spec.subgroups.iter().map(judge::as_member).collect();
        self.watch(spec.resources.iter().chain(&subgroups).map(kind_of).collect());
        let id = live.label(marks::INVENTORY_ID).unwrap_or_default();
        // The applier is yet to say what it did with this generation's members.
        let is_awaited = live.json()["metadata"]["generation"] != old.observed_generation;
        let Some(new) = self.judge(id, spec, old).filter(|_| !is_awaited) else { return Ok(()) };
        if new != *old {
            let mut patch = json!({ "metadata": { "resourceVersion": live.resource_version() }, "status": new });
            if new.subgroup_statuses.is_empty() {
                patch["status"]["subgroupStatuses"] = json!(null);
            }
            context.cluster.merge(&live.reference(), "/status", &patch, WRITE).await?;
        }
        count(&context.metrics, live, &new.resource_statuses);
        let reason = new.conditions.last().map_or("", |stalled| &stalled.reason);
        context.metrics.time(Timer::GroupReconcile, &[("stallreason", reason)], start);
        Ok(())
    }

    fn watch(&mut self, wanted: HashSet<KindName>) {
        self.kinds.retain(|kind, _| wanted.contains(kind));
        for kind in wanted {
            self.kinds.entry(kind).or_insert_with_key(|kind| {
                let watch = self.context.sightings.of(kind);
                let seen = watch.seen.clone();
                (watch, seen)
            });
        }
    }

    /// None until every kind has been listed.
    fn judge(&mut self, id: &str, spec: &ResourceGroupSpec, old: &ResourceGroupStatus) -> Option<ResourceGroupStatus> {
        let seen: HashMap<_, _> = self.kinds.iter_mut().map(|(kind, (_, it))| (kind, it.borrow_and_update())).collect();
        let look_up = |member: &Member| {
            seen.get(&kind_of(member))?.as_ref()?.get(&(member.namespace.clone(), member.name.clone()))
        };
        seen.values().all(|objects| objects.is_some()).then(|| judge::status(id, spec, old, look_up))
    }
}

/// The gauges of an inventory that has gone stay, at zero.
impl Drop for Follower {
    fn drop(&mut self) {
        count(&self.context.metrics, &self.group.borrow(), &[]);
    }
}

fn kind_of(member: &Member) -> KindName {
    (member.group.clone(), member.kind.clone())
}

fn count(metrics: &Recorder, group: &Object, statuses: &[MemberStatus]) {
    let (namespace, name) = (group.namespace().unwrap_or_default(), group.name());
    let count = |test: fn(&MemberStatus) -> bool| statuses.iter().filter(|status| test(status)).count();
    for (gauge, value) in [
        (Gauge::Resources, statuses.len()),
        (Gauge::ReadyResources, count(|it| it.status == Health::Current)),
        // As in Config Sync, no namespace counts as one.
        (Gauge::ResourceNamespaces, statuses.iter().map(|it| &it.member.namespace).collect::<HashSet<_>>().len()),
        (Gauge::ClusterScopedResources, count(|it| it.member.namespace.is_empty())),
        (Gauge::Crds, count(|it| it.member.kind == "CustomResourceDefinition")),
        (Gauge::KccResources, count(|it| it.member.group.ends_with("cnrm.cloud.google.com"))),
    ] {
        metrics.set(gauge, &[("resourcegroup", &format!("{namespace}/{name}"))], value);
    }
    let (sync, kind) = match namespace {
        SYSTEM_NAMESPACE => (SyncId::root(name), "root-sync"),
        _ => (SyncId::repo(namespace, name), "repo-sync"),
    };
    let labels = [("component", "readiness"), ("name", &sync.reconciler()), ("reconciler", kind)];
    metrics.set(Gauge::PipelineError, &labels, count(|it| it.status == Health::Failed) > 0);
}
