//! Has a live object moved away from what was applied?
//!
//! What a server stores is not what was sent: it drops zero values, respells quantities, fills in defaults and runs
//! webhooks. Rather than imitate all that, a [`Baseline`] notes where the answer to an apply differed from the
//! request. A difference is drift only if it is not one of those.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest as _, Sha256};

use crate::{
    Object, Path, Step,
    discretion::Discretion,
    matcher::same,
    owners::MANAGER,
    owners::{FieldSet, Operation, Owners},
};

/// A short fingerprint of a value, or of its absence.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Digest(String);

impl Digest {
    /// The fingerprint of a value.
    pub fn of(value: Option<&Value>) -> Self {
        Self(value.map(|value| hex::encode(&Sha256::digest(value.to_string())[..12])).unwrap_or_default())
    }

    /// As hexadecimal digits; empty for absence.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// A field that is not as declared.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Drift {
    /// The field.
    pub path: Path,
    /// What it holds now and who wrote that, safe to print.
    pub description: String,
}

impl Drift {
    /// Describes the field as it is in the live object.
    pub fn new(live: &Object, owners: &Owners, path: Path, discretion: &Discretion) -> Self {
        let writers: Vec<_> = owners.names(&path).into_iter().collect();
        let by = if writers.is_empty() { String::new() } else { format!(" by {}", writers.join(", ")) };
        let description = match path.get(live.json()) {
            None => "removed".to_owned(),
            // What an unfinished apply of ours wrote came from the configuration, where it may be sensitive.
            Some(value) if value.is_object() || value.is_array() || writers.contains(&MANAGER) => {
                format!("changed{by}")
            }
            Some(value) => format!("set to {}{by}", live.show(&path, &discretion.redact(live, &path, value))),
        };
        Self { path, description }
    }

    /// Adds the declared value. It may be one that the user has marked sensitive, so the slightest hint withholds it.
    pub(crate) fn instead_of(mut self, declared: &Object, owners: &Owners, discretion: &Discretion) -> Self {
        const TELLING: [&str; 8] = ["pass", "pwd", "secret", "token", "key", "credential", "auth", "@"];
        let Some(value) = self.path.get(declared.json()) else { return self };
        let text = format!("{}{value}", self.path).to_lowercase();
        if !declared.is_secret()
            && !TELLING.iter().any(|word| text.contains(word))
            && !owners.names(&self.path).contains(MANAGER)
        {
            let shown = declared.show(&self.path, &discretion.redact(declared, &self.path, value));
            self.description = format!("{}; declared as {shown}", self.description);
        }
        self
    }
}

/// The differences that the server itself made to an applied object.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Baseline(BTreeMap<String, Digest>);

impl Baseline {
    /// Notes how `stored`, the answer to `manager`'s apply, differs from `declared`.
    pub fn new(declared: &Object, stored: &Object, manager: &str) -> Self {
        let (declared, stored) = (&declared.unfolded(), &stored.unfolded());
        let paths = differences(declared, stored, &Owners::of(stored), manager);
        Self(paths.into_iter().map(|path| (path.to_string(), Digest::of(path.get(stored.json())))).collect())
    }

    /// Whether the server stored just what was declared.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The fields in which `live` differs from `declared` for other reasons.
    ///
    /// Fields that are not declared do not count, unless they lie in an atomic value or `manager` still owns them.
    pub fn drift(&self, declared: &Object, live: &Object, manager: &str, discretion: &Discretion) -> Vec<Drift> {
        let (declared, live, owners) = (&declared.unfolded(), &live.unfolded(), Owners::of(live));
        let describe = |path| Drift::new(live, &owners, path, discretion).instead_of(declared, &owners, discretion);
        self.moved(declared, live, &owners, manager).into_iter().map(describe).collect()
    }

    /// Whether there is any [`drift`](Self::drift).
    pub fn has_drifted(&self, declared: &Object, live: &Object, manager: &str) -> bool {
        !self.moved(&declared.unfolded(), &live.unfolded(), &Owners::of(live), manager).is_empty()
    }

    fn moved(&self, declared: &Object, live: &Object, owners: &Owners, manager: &str) -> Vec<Path> {
        let mut paths = differences(declared, live, owners, manager);
        paths.retain(|path| self.0.get(&path.to_string()) != Some(&Digest::of(path.get(live.json()))));
        paths
    }
}

/// The fields that `stored`, the answer to `manager`'s apply, lacks although they were given more than a zero value.
pub(crate) fn discarded(declared: &Object, stored: &Object, manager: &str) -> Vec<Path> {
    fn is_zero(value: &Value) -> bool {
        match value {
            Value::Object(fields) => fields.values().all(is_zero),
            Value::Array(items) => items.is_empty(),
            scalar => scalar.is_null() || scalar == false || scalar == 0 || scalar == "",
        }
    }
    let (declared, stored) = (&declared.unfolded(), &stored.unfolded());
    let mut paths = differences(declared, stored, &Owners::of(stored), manager);
    paths.retain(|path| path.get(stored.json()).is_none() && path.get(declared.json()).is_some_and(|it| !is_zero(it)));
    // A cluster-scoped object may name a namespace.
    paths.retain(|path| !path.starts_with_fields(&["metadata", "namespace"]));
    paths
}

fn differences(declared: &Object, live: &Object, owners: &Owners, manager: &str) -> Vec<Path> {
    let applied = owners.0.iter().filter(|entry| entry.manager == manager && entry.operation == Operation::Apply);
    let applied = applied.filter(|entry| entry.subresource.is_empty()).map(|entry| &entry.fields).next();
    let mut walk = Walk { applied, ..Walk::default() };
    let shape = owners.all_fields();
    for (name, value) in declared.json().as_object().into_iter().flatten().filter(|(name, _)| *name != "status") {
        walk.child(Step::field(name), Some(value), live.json(), Shape::Known(&shape));
    }
    if let Some(applied) = applied {
        walk.leftovers(applied, declared.json(), live.json());
    }
    walk.found
}

/// How a value merges, as far as `managedFields` tells.
#[derive(Clone, Copy)]
enum Shape<'a> {
    Known(&'a FieldSet),
    Unknown,
    /// It is replaced as a whole, so anything extra in it is a difference.
    Atomic,
}

#[derive(Default)]
struct Walk<'a> {
    /// The fields that the manager owns.
    applied: Option<&'a FieldSet>,
    path: Path,
    found: Vec<Path>,
}

impl Walk<'_> {
    fn child(&mut self, step: Step, declared: Option<&Value>, live_parent: &Value, parent: Shape<'_>) {
        let shape = match parent {
            Shape::Known(set) => match set.child(&step) {
                Some(set) if set.steps().next().is_some() => Shape::Known(set),
                // An empty map is owned like an atomic one. Others can fill it, but take it from us only if it is one.
                Some(_) if declared.and_then(Value::as_object).is_none_or(|map| !map.is_empty()) => Shape::Atomic,
                Some(_) if self.applied.is_some_and(|it| !it.contains(&self.path.join(step.clone()))) => Shape::Atomic,
                _ => Shape::Unknown,
            },
            inherited => inherited,
        };
        let live = step.get(live_parent).filter(|live| !live.is_null());
        self.path.0.push(step);
        match (declared.filter(|declared| !declared.is_null()), live) {
            (Some(declared), Some(live)) => self.compare(declared, live, shape),
            (None, Some(_)) if !matches!(parent, Shape::Atomic) => {}
            (None, None) => {}
            _ => self.found.push(self.path.clone()),
        }
        self.path.0.pop();
    }

    fn compare(&mut self, declared: &Value, live: &Value, shape: Shape<'_>) {
        match (declared, live, list_keys(shape)) {
            (Value::Object(fields), Value::Object(live_fields), _) => {
                let extra =
                    live_fields.keys().filter(|name| matches!(shape, Shape::Atomic) && !fields.contains_key(*name));
                for name in fields.keys().chain(extra) {
                    self.child(Step::field(name), fields.get(name), live, shape);
                }
            }
            (Value::Array(items), Value::Array(_), Some(keys)) => {
                for item in items {
                    self.child(Step::to_item(item, &keys), Some(item), live, shape);
                }
            }
            (Value::Array(items), Value::Array(live_items), None) if items.len() == live_items.len() => {
                for (index, item) in items.iter().enumerate() {
                    self.child(Step::Index(index), Some(item), live, shape);
                }
            }
            _ if same(&self.path, declared, live) => {}
            _ => self.found.push(self.path.clone()),
        }
    }

    /// Finds what an apply that never reached the state has added.
    fn leftovers(&mut self, owned: &FieldSet, declared: &Value, live: &Value) {
        for step in owned.steps() {
            self.path.0.push(step.clone());
            match (owned.child(step), step.get(declared), step.get(live)) {
                (Some(owned), Some(declared), Some(live)) => self.leftovers(owned, declared, live),
                (_, None, Some(_)) => self.found.push(self.path.clone()),
                _ => {}
            }
            self.path.0.pop();
        }
    }
}

/// The names of a list's key fields, which are none for a set.
fn list_keys(shape: Shape<'_>) -> Option<Vec<String>> {
    let Shape::Known(set) = shape else { return None };
    match set.steps().next()? {
        Step::Key(key) => Some(key.keys().cloned().collect()),
        Step::Value(_) => Some(Vec::new()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    fn object(spec: &Value) -> Object {
        json!({ "apiVersion": "v1", "kind": "Pod", "metadata": { "name": "a" }, "spec": spec }).try_into().unwrap()
    }

    fn declared() -> Object {
        object(&json!({ "stdin": false, "rules": [{ "verb": "get" }], "containers": [{ "name": "a", "image": "x" }] }))
    }

    fn stored() -> Object {
        let containers = json!([{ "name": "injected" }, { "name": "a", "image": "mirror/x" }]);
        let mut stored =
            object(&json!({ "default": 1, "rules": [{ "verb": "get", "mode": 1 }], "containers": containers }));
        let spec = json!({ "f:rules": {}, "f:old": {}, "f:containers": { r#"k:{"name":"a"}"#: { "f:image": {} } } });
        let entry =
            json!({ "manager": "us", "operation": "Apply", "apiVersion": "v1", "fieldsV1": { "f:spec": spec } });
        stored.json_mut()["metadata"]["managedFields"] = json!([entry]);
        stored
    }

    #[rstest]
    #[case::nothing("spec.default", json!(1), None)]
    #[case::not_declared("spec.default", json!(2), None)]
    #[case::anothers_item("spec.containers[name=injected].image", json!("y"), None)]
    #[case::as_declared("spec.containers[name=a].image", json!("x"), None)]
    #[case::changed("spec.containers[name=a].image", json!("y"), Some("set to \"y\" by us; declared as \"x\""))]
    #[case::dropped_zero_is_set("spec.stdin", json!(true), Some("set to true; declared as false"))]
    #[case::extra_in_atomic("spec.rules[0].extra", json!(1), Some("set to 1 by us"))]
    #[case::longer_atomic("spec.rules", json!([{}, {}]), Some(r#"changed by us; declared as [{"verb":"get"}]"#))]
    #[case::left_by_a_killed_apply("spec.old", json!(1), Some("set to 1 by us"))]
    fn only_what_the_server_did_not_do_is_drift(#[case] path: Path, #[case] value: Value, #[case] words: Option<&str>) {
        let mut live = stored();
        path.set(live.json_mut(), value);
        let drift = Baseline::new(&declared(), &stored(), "us").drift(&declared(), &live, "us", &Discretion::default());
        assert_eq!(drift, Vec::from_iter(words.map(|words| Drift { path, description: words.to_owned() })));
    }
}
