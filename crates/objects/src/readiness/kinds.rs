//! What readiness means for each kind, once the status is known to be about the latest spec.

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::{
    Rules,
    Status::{self, Current, Failed, InProgress},
    conditions::{Condition, condition, conditions, generation},
    has_condition,
};
use crate::Object;

/// How long after its creation a Pod may be unschedulable.
const TIME_TO_SCHEDULE: SignedDuration = SignedDuration::from_secs(15);

pub(super) fn status(object: &Object, rules: Rules) -> Status {
    let (spec, status) = (&object.json()["spec"], &object.json()["status"]);
    match (object.group(), object.kind()) {
        ("apps", "Deployment") => deployment(object),
        ("apps", "ReplicaSet") => match condition(object, "ReplicaFailure").filter(|it| it.is_true()) {
            Some(failure) => InProgress(failure.to_string()),
            None => Pods::of(object).all(&[LABELLED, AVAILABLE, READY]).into(),
        },
        ("apps", "StatefulSet") => stateful_set(object, rules).into(),
        ("apps", "DaemonSet") => daemon_set(object).into(),
        ("batch", "Job") => job(object, rules),
        ("", "Pod") => pod(object, rules),
        ("", "PersistentVolumeClaim") => match status["phase"].as_str().unwrap_or("Pending") {
            "Bound" => Current,
            phase => InProgress(format!("the claim is {phase}, not Bound")),
        },
        ("", "Service") if spec["type"] == "LoadBalancer" && spec["clusterIP"].as_str().is_none_or(str::is_empty) => {
            InProgress("it has no cluster IP".to_owned())
        }
        ("", "Service" | "ConfigMap" | "Secret") | ("batch", "CronJob") | ("policy", "PodDisruptionBudget") => Current,
        ("apiextensions.k8s.io", "CustomResourceDefinition") => definition(object),
        ("apiregistration.k8s.io", "APIService") if rules == Rules::Strict => {
            has_condition(object, "Available", "True").into()
        }
        _ => custom(object, rules),
    }
}

/// What is missing is a reason to go on waiting.
impl From<Result<(), String>> for Status {
    fn from(checked: Result<(), String>) -> Self {
        checked.map_or_else(InProgress, |()| Current)
    }
}

/// A field of the status that counts pods, and what it says of them.
type Count = (&'static str, &'static str);

const CREATED: Count = ("replicas", "created");
const LABELLED: Count = ("fullyLabeledReplicas", "labelled");
const UPDATED: Count = ("updatedReplicas", "updated");
const READY: Count = ("readyReplicas", "ready");
const AVAILABLE: Count = ("availableReplicas", "available");

/// How many pods a workload wants, and what its status counts.
#[derive(Clone, Copy)]
struct Pods<'a> {
    wanted: i64,
    status: &'a Value,
}

impl<'a> Pods<'a> {
    fn of(object: &'a Object) -> Self {
        Self { wanted: object.json()["spec"]["replicas"].as_i64().unwrap_or(1), status: &object.json()["status"] }
    }

    fn count(self, (field, _): Count) -> i64 {
        self.status[field].as_i64().unwrap_or(0)
    }

    /// Each count has reached the wanted number.
    fn enough(self, counts: &[Count]) -> Result<(), String> {
        match counts.iter().find(|count| self.count(**count) < self.wanted) {
            Some(short) => Err(format!("{} of {} pods are {}", self.count(*short), self.wanted, short.1)),
            None => Ok(()),
        }
    }

    /// The same, and there are no other pods.
    fn all(self, counts: &[Count]) -> Result<(), String> {
        self.enough(counts)?;
        match self.count(CREATED) - self.wanted {
            surplus @ 1.. => Err(format!("{surplus} old pods are still there")),
            _ => Ok(()),
        }
    }
}

fn deployment(object: &Object) -> Status {
    let progress = condition(object, "Progressing");
    if let Some(progress) = progress.filter(|it| it.reason() == "ProgressDeadlineExceeded") {
        // A quota or an admission policy that turns the pods away shows only in this other condition.
        return Failed(match condition(object, "ReplicaFailure").filter(|it| it.is_true()) {
            Some(failure) => format!("{progress}; {failure}"),
            None => progress.to_string(),
        });
    }
    // The largest deadline stands for none, and the controller then reports no progress.
    let reports_progress =
        object.json()["spec"]["progressDeadlineSeconds"].as_i64().is_some_and(|limit| limit != i64::from(i32::MAX));
    let has_ended = progress.is_some_and(|it| it.is_true() && it.reason() == "NewReplicaSetAvailable");
    match Pods::of(object).all(&[CREATED, UPDATED, AVAILABLE, READY]) {
        Err(missing) => InProgress(missing),
        Ok(()) if reports_progress && !has_ended => InProgress("its new ReplicaSet is not available".to_owned()),
        Ok(()) => has_condition(object, "Available", "True").into(),
    }
}

fn stateful_set(object: &Object, rules: Rules) -> Result<(), String> {
    let (pods, strategy) = (Pods::of(object), &object.json()["spec"]["updateStrategy"]);
    let is_updated_by_hand = strategy["type"] == "OnDelete";
    if is_updated_by_hand && rules == Rules::Kstatus {
        return Ok(());
    }
    pods.all(&[CREATED, READY])?;
    match strategy["rollingUpdate"]["partition"].as_i64() {
        _ if is_updated_by_hand => Ok(()),
        Some(held_back) => Pods { wanted: pods.wanted - held_back, ..pods }.enough(&[UPDATED]),
        None if pods.status["currentRevision"] != pods.status["updateRevision"] => {
            Err("its pods are not at the latest revision".to_owned())
        }
        None => pods.enough(&[("currentReplicas", "at the latest revision")]),
    }
}

fn daemon_set(object: &Object) -> Result<(), String> {
    let status = &object.json()["status"];
    let is_seen = generation(object).is_some() && status["observedGeneration"].is_i64();
    let wanted = status["desiredNumberScheduled"].as_i64().filter(|_| is_seen);
    Pods { wanted: wanted.ok_or("its controller has not seen the latest spec")?, status }.enough(&[
        ("currentNumberScheduled", "scheduled"),
        ("updatedNumberScheduled", "updated"),
        ("numberAvailable", "available"),
        ("numberReady", "ready"),
    ])
}

fn job(object: &Object, rules: Rules) -> Status {
    let holds = |kind| condition(object, kind).filter(|it| it.is_true());
    let is_suspended = object.json()["spec"]["suspend"] == true && holds("Suspended").is_some();
    let has_started = object.json()["status"]["startTime"].is_string();
    match holds("Failed") {
        Some(failure) => Failed(failure.to_string()),
        None if holds("Complete").is_some() => Current,
        None if rules == Rules::Kstatus && (is_suspended || has_started) => Current,
        None if is_suspended => InProgress("it is suspended".to_owned()),
        None if has_started => InProgress("it has not completed".to_owned()),
        None => InProgress("it has not started".to_owned()),
    }
}

fn pod(object: &Object, rules: Rules) -> Status {
    let status = &object.json()["status"];
    match status["phase"].as_str().unwrap_or("Pending") {
        "Succeeded" => Current,
        "Failed" if rules == Rules::Kstatus => Current,
        "Failed" => Failed(why_pod_failed(status)),
        "Running" if condition(object, "Ready").is_some_and(Condition::is_true) => Current,
        "Running" => {
            let crashing = containers(status, "containerStatuses")
                .find(|(_, state)| state["waiting"]["reason"] == "CrashLoopBackOff");
            match crashing {
                Some((name, _)) => Failed(format!("container {name} is in CrashLoopBackOff")),
                None => InProgress("it is running, and not ready".to_owned()),
            }
        }
        phase => match condition(object, "PodScheduled").filter(|it| it.is_false() && it.reason() == "Unschedulable") {
            Some(unschedulable) if phase == "Pending" && !is_young(object) => Failed(unschedulable.to_string()),
            Some(unschedulable) => InProgress(unschedulable.to_string()),
            None => InProgress(format!("its phase is {phase}")),
        },
    }
}

fn is_young(pod: &Object) -> bool {
    let created = pod.json()["metadata"]["creationTimestamp"].as_str().and_then(|text| text.parse().ok());
    created.is_some_and(|created| Timestamp::now().duration_since(created) < TIME_TO_SCHEDULE)
}

/// The name and the state of each container in that list of a Pod's status.
fn containers<'a>(status: &'a Value, list: &str) -> impl Iterator<Item = (&'a str, &'a Value)> + use<'a> {
    status[list].as_array().into_iter().flatten().filter_map(|it| Some((it["name"].as_str()?, &it["state"])))
}

fn why_pod_failed(status: &Value) -> String {
    let mut reasons = vec!["its phase is Failed".to_owned()];
    reasons.extend(["reason", "message"].into_iter().filter_map(|field| status[field].as_str().map(str::to_owned)));
    // A container's own message is left out, since it may be the end of its log.
    for (name, state) in containers(status, "initContainerStatuses").chain(containers(status, "containerStatuses")) {
        if let Some(code) = state["terminated"]["exitCode"].as_i64().filter(|code| *code != 0) {
            let reason = state["terminated"]["reason"].as_str().unwrap_or("Error");
            reasons.push(format!("container {name} exited with {code} ({reason})"));
        }
    }
    reasons.join(": ")
}

fn definition(object: &Object) -> Status {
    let refusal = conditions(object).filter(|it| it.is_false()).find(|condition| match condition.kind() {
        "NamesAccepted" => true,
        "Established" => condition.reason() != "Installing",
        _ => false,
    });
    refusal.map_or_else(|| has_condition(object, "Established", "True").into(), |it| Failed(it.to_string()))
}

fn custom(object: &Object, rules: Rules) -> Status {
    let ready = condition(object, "Ready").filter(|it| matches!(it.status(), "True" | "False" | "Unknown"));
    let failure = condition(object, "Failed").filter(|it| it.is_true() && rules == Rules::Strict);
    match (ready, failure) {
        (Some(ready), _) if ready.is_true() => ready.unless_outdated(Current, rules),
        (_, Some(failure)) => failure.unless_outdated(Failed(failure.to_string()), rules),
        (Some(ready), None) => ready.unless_outdated(InProgress(ready.to_string()), rules),
        (None, None) => {
            let standard = conditions(object).filter(|it| matches!(it.kind(), "Reconciling" | "Stalled"));
            standard.map(|it| it.unless_outdated(Current, rules)).find(|it| *it != Current).unwrap_or(Current)
        }
    }
}
