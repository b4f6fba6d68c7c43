//! The `wait_for` block.

use std::collections::BTreeMap;

use kubesync_objects::{Cluster, Object, ObjectRef, Path, matcher, readiness, yaml};
use kubesync_plugin::{Attr, Block, Diagnostic, Dynamic, Result, Step};
use serde_json::Value as Json;

use crate::{explain::Explain, input};

const ANY: &str = "*";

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
        self.conditions.iter().try_for_each(|(kind, status)| readiness::has_condition(object, kind, status))?;
        for (path, wanted) in &self.fields {
            let found = path.get(object.json());
            // Terraform makes strings of the numbers and booleans in a map.
            let wanted = match found {
                Some(_) if wanted == ANY => continue,
                Some(Json::Number(_) | Json::Bool(_)) => {
                    yaml::read(wanted).ok().and_then(|mut read: Vec<Json>| read.pop())
                }
                _ => None,
            }
            .unwrap_or_else(|| wanted.as_str().into());
            if let Some(mismatch) = matcher::mismatches_at(path, &wanted, found).first() {
                return Err(mismatch.describe(object));
            }
        }
        if self.rollout { readiness::rolled_out(object) } else { Ok(()) }
    }

    /// Waits until the object exists and is as expected.
    pub async fn wait(&self, cluster: &Cluster, target: &ObjectRef) -> Result<Object> {
        let ready = |live: Option<&Object>| {
            let live = live.ok_or("it does not exist")?;
            self.check(live).map(|()| live.clone())
        };
        cluster.wait(target, ready).await.map_err(Explain::explain)
    }
}
