//! Works out a ResourceGroup's status from what is known of its members.

use std::collections::HashMap;

use kubesync_api::{
    resource_group::{
        self, GroupCondition, Health, Member, MemberStatus, Progress, ResourceGroupSpec, ResourceGroupStatus, Strategy,
        Subgroup, SubgroupStatus,
    },
    sync::{Condition, ConditionStatus},
};
use kubesync_objects::{
    Object,
    readiness::{self, Rules, Status},
};

use crate::{marks, status::now};

/// What a status needs of a live object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sighting {
    health: Health,
    failure: Option<String>,
    source_hash: String,
    inventory: String,
    ignores_mutation: bool,
}

impl Sighting {
    pub fn of(live: &Object) -> Self {
        let (health, failure) = match readiness::status(live, Rules::Kstatus) {
            Status::Current => (Health::Current, None),
            Status::InProgress(_) => (Health::InProgress, None),
            Status::Failed(why) => (Health::Failed, Some(why)),
            Status::Terminating(_) => (Health::Terminating, None),
        };
        Self {
            health,
            failure,
            source_hash: live.annotation(marks::TOKEN).unwrap_or_default().chars().take(7).collect(),
            inventory: live.annotation(marks::OWNING_INVENTORY).unwrap_or_default().to_owned(),
            ignores_mutation: marks::ignores_mutation(live),
        }
    }
}

/// A subgroup, as the object that it is.
pub fn as_member(Subgroup { namespace, name }: &Subgroup) -> Member {
    let group = resource_group::API_VERSION.split('/').next().unwrap_or_default().to_owned();
    Member { group, kind: resource_group::KIND.to_owned(), namespace: namespace.clone(), name: name.clone() }
}

/// The status of the inventory `id`. It keeps what the applier wrote in the `old` one, and equals that if nothing is new.
pub fn status<'a>(
    id: &str,
    spec: &ResourceGroupSpec,
    old: &ResourceGroupStatus,
    look_up: impl Fn(&Member) -> Option<&'a Sighting>,
) -> ResourceGroupStatus {
    let earlier: HashMap<_, _> = old.resource_statuses.iter().map(|status| (&status.member, status)).collect();
    let resource_statuses: Vec<_> =
        spec.resources.iter().map(|it| member_status(id, it, earlier.get(it).copied(), look_up(it))).collect();
    let subgroup_status = |subgroup: &Subgroup| {
        let (seen, old) =
            (look_up(&as_member(subgroup)), old.subgroup_statuses.iter().find(|it| it.subgroup == *subgroup));
        SubgroupStatus {
            subgroup: subgroup.clone(),
            status: seen.map_or(Health::NotFound, |seen| seen.health),
            conditions: dated(conditions(id, seen), old.map_or(&[], |old| &old.conditions)),
        }
    };

    let failed = resource_statuses.iter().filter(|it| it.status == Health::Failed).map(|it| &it.member);
    let failed: Vec<_> = failed.map(|it| [&*it.group, &it.kind, &it.namespace, &it.name].join("/")).collect();
    let finished = |kind| condition(kind, ConditionStatus::False, "FinishReconciling", "finish reconciling".to_owned());
    let stalled = if failed.is_empty() {
        finished(Condition::STALLED)
    } else {
        let message = format!("these members have failed: {}", failed.join(", "));
        condition(Condition::STALLED, ConditionStatus::True, "ComponentFailed", message)
    };
    ResourceGroupStatus {
        observed_generation: old.observed_generation,
        conditions: dated(vec![finished(Condition::RECONCILING), stalled], &old.conditions),
        resource_statuses,
        subgroup_statuses: spec.subgroups.iter().map(subgroup_status).collect(),
    }
}

fn member_status(id: &str, member: &Member, old: Option<&MemberStatus>, seen: Option<&Sighting>) -> MemberStatus {
    let (strategy, actuation) = old.map_or((None, None), |old| (old.strategy, old.actuation));
    let health = seen.map_or(Health::NotFound, |seen| seen.health);
    // An object that was not written may be ready, but not as the source declares it.
    let is_as_declared = actuation.is_none_or(|it| it == Progress::Succeeded);
    let ignores_mutation = seen.is_some_and(|seen| seen.ignores_mutation);
    let is_written = is_as_declared
        || (ignores_mutation && (strategy, actuation) == (Some(Strategy::Apply), Some(Progress::Skipped)));
    let reconcile = strategy.zip(actuation).map(|(strategy, actuation)| match (strategy, health) {
        _ if actuation == Progress::Pending => Progress::Pending,
        _ if !is_written => Progress::Skipped,
        (Strategy::Apply, Health::Current) | (Strategy::Delete, Health::NotFound) => Progress::Succeeded,
        (Strategy::Apply, Health::InProgress) | (Strategy::Delete, Health::Terminating) => Progress::Pending,
        _ => Progress::Failed,
    });
    let is_telling = is_as_declared || ignores_mutation || matches!(health, Health::NotFound | Health::Terminating);
    MemberStatus {
        member: member.clone(),
        status: if is_telling { health } else { Health::Unknown },
        conditions: dated(conditions(id, seen), old.map_or(&[], |old| &old.conditions)),
        strategy,
        actuation,
        reconcile,
        source_hash: seen.map(|seen| seen.source_hash.clone()).unwrap_or_default(),
    }
}

fn conditions(id: &str, seen: Option<&Sighting>) -> Vec<GroupCondition> {
    const OWNERSHIP: &str = "OwnershipOverlap";
    let Some(Sighting { failure, inventory, .. }) = seen else { return Vec::new() };
    let failure = failure.clone().map(|why| condition(Condition::STALLED, ConditionStatus::True, "Failed", why));
    let ownership = match inventory.as_str() {
        owner if owner == id => None,
        "" => Some(condition(OWNERSHIP, ConditionStatus::Unknown, "Unknown", "no inventory owns it".to_owned())),
        owner => Some(condition(OWNERSHIP, ConditionStatus::True, "Overlap", format!("the inventory {owner} owns it"))),
    };
    failure.into_iter().chain(ownership).collect()
}

fn condition(kind: &str, status: ConditionStatus, reason: &str, message: String) -> GroupCondition {
    GroupCondition { kind: kind.to_owned(), status, reason: reason.to_owned(), message, last_transition_time: None }
}

/// A condition keeps its time for as long as it keeps its status.
fn dated(mut new: Vec<GroupCondition>, old: &[GroupCondition]) -> Vec<GroupCondition> {
    for condition in &mut new {
        let same = old.iter().find(|old| (&old.kind, old.status) == (&condition.kind, condition.status));
        condition.last_transition_time = same.and_then(|old| old.last_transition_time.clone()).or_else(|| Some(now()));
    }
    new
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case("Apply", "Succeeded", Some(Health::InProgress), Health::InProgress, Progress::Pending)]
    #[case("Apply", "Succeeded", None, Health::NotFound, Progress::Failed)]
    #[case("Apply", "Failed", Some(Health::Current), Health::Unknown, Progress::Skipped)]
    #[case("Apply", "Pending", None, Health::NotFound, Progress::Pending)]
    #[case("Delete", "Succeeded", Some(Health::Terminating), Health::Terminating, Progress::Pending)]
    #[case("Delete", "Succeeded", None, Health::NotFound, Progress::Succeeded)]
    #[case("Delete", "Skipped", Some(Health::Current), Health::Unknown, Progress::Skipped)]
    fn health_is_told_in_the_light_of_the_last_apply_and_then_rests(
        #[case] strategy: &str,
        #[case] actuation: &str,
        #[case] live: Option<Health>,
        #[case] health: Health,
        #[case] reconcile: Progress,
    ) {
        let entry = json!([{
            "group": "", "kind": "Pod", "namespace": "n", "name": "a",
            "status": "Unknown", "strategy": strategy, "actuation": actuation,
        }]);
        let spec = serde_json::from_value(json!({ "resources": entry })).unwrap();
        let old = serde_json::from_value(json!({ "resourceStatuses": entry })).unwrap();
        let (source_hash, inventory) = Default::default();
        let seen =
            live.map(|health| Sighting { health, failure: None, source_hash, inventory, ignores_mutation: false });
        let new = status("id", &spec, &old, |_| seen.as_ref());
        assert_eq!((new.resource_statuses[0].status, new.resource_statuses[0].reconcile), (health, Some(reconcile)));
        assert_eq!(status("id", &spec, &new, |_| seen.as_ref()), new);
    }
}
