//! The `wait_for` block.

use std::collections::BTreeMap;

use kubesync_objects::{
    Cluster, Object, ObjectRef, Path, Unmet, matcher,
    readiness::{self, Rules, Status, Tracker},
    yaml,
};
use kubesync_plugin::{Attr, Block, Diagnostic, Dynamic, Result, Step};
use serde_json::Value as Json;

use crate::{explain::Explain, input};

const ANY: &str = "*";
/// The conditions by which an object says that it has failed.
const FAILURES: [(&str, &str); 6] = [
    ("Failed", "True"),
    ("FailureTarget", "True"),
    ("Stalled", "True"),
    ("Progressing", "False"),
    ("NamesAccepted", "False"),
    ("Established", "False"),
];

#[derive(Block, Clone, Debug)]
pub struct WaitFor {
    /// Conditions that must be true, such as `["Ready"]`, or a map from condition to status. One that is about an
    /// earlier generation does not count.
    conditions: Attr<Dynamic>,
    /// Values by path, such as `{ "status.phase" = "Bound" }`. `"*"` stands for any value. A path can pick a list
    /// item: `status.loadBalancer.ingress[0].ip`, `status.addresses[type=Hostname].address`.
    fields: Attr<BTreeMap<String, Attr<String>>>,
    /// Wait until all pods of a Deployment, StatefulSet or DaemonSet run the new spec and are available.
    rollout: Attr<bool>,
}

/// A checked `wait_for` block.
#[derive(Default)]
pub struct Expectations {
    conditions: Vec<(String, String)>,
    fields: Vec<(Path, String)>,
    rollout: bool,
}

impl Expectations {
    /// Reads the block, as far as it is known.
    pub fn new(block: &Attr<WaitFor>, object: Option<&Object>) -> Result<Self> {
        let Some(block) = block.get() else { return Ok(Self::default()) };
        let invalid = |detail: &dyn std::fmt::Display| Diagnostic::error("Invalid wait_for", detail);
        let text =
            |value: &Json| value.as_str().map(str::to_owned).or_else(|| value.as_bool().map(|flag| flag.to_string()));
        let conditions = match input::known(&block.conditions).map(|value| value.to_json(&Json::Null)) {
            None => Some(Vec::new()),
            Some(Json::Array(names)) => names.iter().map(|name| Some((text(name)?, "True".to_owned()))).collect(),
            Some(Json::Object(statuses)) => {
                statuses.into_iter().map(|(name, status)| Some((name, text(&status)?))).collect()
            }
            Some(_) => None,
        };
        let shapes = r#"conditions is a list such as ["Ready"], or a map such as { Ready = "True" }"#;
        let conditions = conditions.ok_or_else(|| invalid(&shapes).at("conditions").at("wait_for"))?;
        let field = |(path, value): (String, String)| match path.parse() {
            Ok(path) => Ok((path, value)),
            Err(error) => Err(invalid(&error).at(Step::Key(path)).at("fields").at("wait_for")),
        };
        let fields = input::entries(&block.fields).into_iter().map(field).collect::<Result<_>>()?;
        let rollout = block.rollout.is_true();
        if let Some(object) = object.filter(|object| rollout && !readiness::has_rollout(object)) {
            let detail = format!("{object} has no rollout: only Deployments, StatefulSets and DaemonSets do");
            return Err(invalid(&detail).at("rollout").at("wait_for"));
        }
        Ok(Self { conditions, fields, rollout })
    }

    /// Says what is still missing.
    pub fn check(&self, object: &Object) -> Result<(), String> {
        self.check_status(object)?;
        self.fields.iter().try_for_each(|(path, wanted)| has_field(object, path, wanted))
    }

    /// Waits until an object of that name exists and is as expected.
    pub async fn wait(&self, cluster: &Cluster, target: &ObjectRef) -> Result<Object> {
        self.follow(cluster, target, &Tracker::by_name(Rules::Strict)).await
    }

    /// Waits until an object that was just written is as expected. Its deletion ends the wait.
    pub async fn wait_after_write(&self, cluster: &Cluster, stored: &Object) -> Result<Object> {
        let tracker = Tracker::of(stored, Rules::Strict);
        let is_empty = self.conditions.is_empty() && self.fields.is_empty() && !self.rollout;
        if is_empty || self.judge(&tracker, Some(stored)).is_ok() {
            return Ok(stored.clone());
        }
        self.follow(cluster, &stored.reference(), &tracker).await
    }

    async fn follow(&self, cluster: &Cluster, target: &ObjectRef, tracker: &Tracker) -> Result<Object> {
        cluster.wait_or_fail(target, |live| self.judge(tracker, live).cloned()).await.map_err(Explain::explain)
    }

    /// The object if it is as expected, or else whether it still can be.
    fn judge<'a>(&self, tracker: &Tracker, live: Option<&'a Object>) -> Result<&'a Object, Unmet> {
        let live = tracker.identify(live)?;
        let status = readiness::status(live, Rules::Strict);
        match (self.check(live), &status) {
            (_, Status::Terminating(_)) if !self.expects_deletion() => Err(tracker.judge(live, &status)),
            (Ok(()), _) => Ok(live),
            (Err(_), Status::Failed(_)) if !self.expects_failure() => Err(tracker.judge(live, &status)),
            (Err(missing), _) if readiness::has_finished(live) && self.check_status(live).is_err() => {
                Err(Unmet::Never(format!("it has finished, and {missing}")))
            }
            (Err(missing), _) => Err(Unmet::NotYet(missing)),
        }
    }

    /// Checks only what is expected of `status`.
    fn check_status(&self, object: &Object) -> Result<(), String> {
        self.conditions.iter().try_for_each(|(kind, status)| readiness::has_condition(object, kind, status))?;
        let mut fields = self.fields.iter().filter(|(path, _)| path.starts_with_fields(&["status"]));
        fields.try_for_each(|(path, wanted)| has_field(object, path, wanted))?;
        if self.rollout { readiness::rolled_out(object) } else { Ok(()) }
    }

    fn expects_failure(&self) -> bool {
        let is_failure = |(kind, status): &(String, String)| {
            FAILURES.iter().any(|failure| failure.0 == kind && failure.1.eq_ignore_ascii_case(status))
        };
        self.conditions.iter().any(is_failure) || self.fields.iter().any(|(_, wanted)| wanted == "Failed")
    }

    fn expects_deletion(&self) -> bool {
        let is_deletion = |(path, wanted): &(Path, String)| {
            path.starts_with_fields(&["metadata", "deletionTimestamp"]) || wanted == "Terminating"
        };
        self.fields.iter().any(is_deletion)
    }
}

fn has_field(object: &Object, path: &Path, wanted: &str) -> Result<(), String> {
    let found = path.get(object.json());
    // Terraform makes strings of the numbers and booleans in a map.
    let wanted = match found {
        Some(found) if wanted == ANY && !found.is_null() => return Ok(()),
        Some(Json::Number(_) | Json::Bool(_)) => yaml::read(wanted).ok().and_then(|mut read: Vec<Json>| read.pop()),
        _ => None,
    }
    .unwrap_or_else(|| wanted.into());
    matcher::mismatches_at(path, &wanted, found).first().map_or(Ok(()), |mismatch| Err(mismatch.describe(object)))
}
