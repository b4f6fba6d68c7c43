//! Judges an object's status by the rules of kstatus, which Config Sync and Flux use too.

mod conditions;
mod kinds;
#[cfg(test)]
mod tests;
mod tracker;

use std::fmt;

use self::conditions::{conditions, is_outdated};
pub use self::{
    conditions::has_condition,
    tracker::{Tracker, Unmet},
};
use crate::Object;

/// How far an object's controller has got.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Status {
    /// It is ready.
    Current,
    /// It is not ready yet, for this reason.
    InProgress(String),
    /// Its controller has given up, for this reason.
    Failed(String),
    /// It is being deleted, and this holds that up.
    Terminating(String),
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Current => f.write_str("it is ready"),
            Self::InProgress(reason) => f.write_str(reason),
            Self::Failed(reason) => write!(f, "it has failed: {reason}"),
            Self::Terminating(reason) => write!(f, "it is being deleted, and {reason}"),
        }
    }
}

/// Whose idea of readiness applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rules {
    /// Those of kstatus, and so of Config Sync.
    Kstatus,
    /// The same, except where kstatus calls an object current that has not done its work, such as a running Job.
    /// `docs/guides/waits.md` lists the differences.
    Strict,
}

/// Judges an object. One that has no status is current once it exists.
pub fn status(object: &Object, rules: Rules) -> Status {
    if object.is_terminating() && !(rules == Rules::Strict && has_expired(object)) {
        return Status::Terminating(why_still_there(object));
    }
    let generations = (object.json()["status"]["observedGeneration"].as_i64(), conditions::generation(object));
    if let (Some(observed), Some(latest)) = generations
        && observed != latest
    {
        return Status::InProgress(format!("its status is about generation {observed}, and the latest is {latest}"));
    }
    let verdict = conditions(object).filter(|condition| condition.is_true()).find_map(|condition| {
        let status = match condition.kind() {
            "Reconciling" => Status::InProgress(condition.to_string()),
            "Stalled" => Status::Failed(condition.to_string()),
            _ => return None,
        };
        Some(condition.unless_outdated(status, rules))
    });
    verdict.unwrap_or_else(|| kinds::status(object, rules))
}

/// The object is current by the strict rules. Otherwise, says why not.
pub fn ready(object: &Object) -> Result<(), String> {
    match status(object, Rules::Strict) {
        Status::Current => Ok(()),
        other => Err(other.to_string()),
    }
}

/// Whether it is a Job or a Pod that has ended, well or badly. Its status will not change again.
pub fn has_finished(object: &Object) -> bool {
    match (object.group(), object.kind()) {
        ("batch", "Job") => conditions(object).any(|it| it.is_true() && matches!(it.kind(), "Complete" | "Failed")),
        ("", "Pod") => matches!(object.json()["status"]["phase"].as_str(), Some("Succeeded" | "Failed")),
        _ => false,
    }
}

/// Whether it is a finished Job that asked to be deleted afterwards.
fn has_expired(object: &Object) -> bool {
    has_finished(object) && object.json()["spec"]["ttlSecondsAfterFinished"].is_number()
}

/// Whether [`rolled_out`] knows the kind.
pub fn has_rollout(object: &Object) -> bool {
    object.group() == "apps" && ["Deployment", "StatefulSet", "DaemonSet"].contains(&object.kind())
}

/// All pods of a Deployment, StatefulSet or DaemonSet run the current spec and are available.
pub fn rolled_out(object: &Object) -> Result<(), String> {
    let (spec, status) = (&object.json()["spec"], &object.json()["status"]);
    if status["observedGeneration"].is_null() || is_outdated(object, status) {
        return Err("its controller has not seen the latest spec".to_owned());
    }
    let count = |field: &str| status[field].as_i64().unwrap_or(0);
    let (wanted, updated, available, all) = match object.kind() {
        "DaemonSet" => {
            let wanted = count("desiredNumberScheduled");
            (wanted, count("updatedNumberScheduled"), count("numberAvailable"), wanted)
        }
        _ => (
            spec["replicas"].as_i64().unwrap_or(1),
            count("updatedReplicas"),
            count("availableReplicas"),
            count("replicas"),
        ),
    };
    let strategy = &spec["updateStrategy"];
    let held_back = if strategy["type"] == "OnDelete" {
        wanted
    } else {
        strategy["rollingUpdate"]["partition"].as_i64().unwrap_or(0)
    };
    if updated < wanted - held_back {
        Err(format!("{updated} of {wanted} pods are updated"))
    } else if all > wanted {
        Err(format!("{} old pods are still there", all - wanted))
    } else if available < wanted {
        Err(format!("{available} of {wanted} pods are available"))
    } else {
        Ok(())
    }
}

/// What holds up a deletion.
pub fn why_still_there(object: &Object) -> String {
    let finalizers: Vec<_> = object.finalizers().collect();
    let mut reasons = Vec::new();
    if !finalizers.is_empty() {
        reasons.push(format!("finalizers hold it: {}", finalizers.join(", ")));
    }
    if object.is("", "Namespace") {
        let blocking = conditions(object).filter(|condition| condition.is_true());
        reasons.extend(blocking.map(|condition| condition.message().to_owned()).filter(|message| !message.is_empty()));
    }
    if reasons.is_empty() { "it still exists".to_owned() } else { reasons.join("; ") }
}
