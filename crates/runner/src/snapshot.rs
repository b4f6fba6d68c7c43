//! The content of some objects at one time, and how that differs from another time or another run.

use std::collections::{BTreeMap, BTreeSet};

use kubesync_objects::{Object, ObjectId, Path, Step};
use serde_json::Value;

/// Annotations that change with every commit, or with a file's name alone.
const BOOKKEEPING: [&str; 2] = ["configmanagement.gke.io/token", "configmanagement.gke.io/source-path"];

/// How many characters of a value are shown.
const SHOWN: usize = 80;

/// Objects without what a server or an engine writes into each anew.
#[derive(Default)]
pub struct Snapshot(BTreeMap<ObjectId, Object>);

/// How a later snapshot differs from an earlier one.
#[derive(Debug, Default)]
pub struct Changes {
    /// What only the later one has.
    pub created: Vec<ObjectId>,
    /// What both have, with a line for each field that differs. A Secret's values are hidden.
    pub changed: Vec<(ObjectId, Vec<String>)>,
    /// What only the earlier one has.
    pub removed: Vec<ObjectId>,
}

impl FromIterator<Object> for Snapshot {
    fn from_iter<I: IntoIterator<Item = Object>>(objects: I) -> Self {
        let content = |mut object: Object| {
            object.remove_server_fields();
            Path::fields(&["status"]).remove(object.json_mut());
            let owners = object.json_mut().pointer_mut("/metadata/ownerReferences").and_then(Value::as_array_mut);
            owners.into_iter().flatten().filter_map(Value::as_object_mut).for_each(|owner| drop(owner.remove("uid")));
            for key in BOOKKEEPING {
                Path::fields(&["metadata", "annotations", key]).remove(object.json_mut());
            }
            (object.id(), object)
        };
        Self(objects.into_iter().filter(|object| !object.is_terminating()).map(content).collect())
    }
}

impl Snapshot {
    pub fn get(&self, id: &ObjectId) -> Option<&Object> {
        self.0.get(id)
    }

    pub fn changes_to(&self, later: &Self) -> Changes {
        let only_in = |one: &Self, other: &Self| one.0.keys().filter(|id| !other.0.contains_key(id)).cloned().collect();
        let changed = self.0.iter().filter_map(|(id, before)| {
            let mut lines = Vec::new();
            differ(before, &Path::default(), Some(before.json()), Some(later.0.get(id)?.json()), &mut lines);
            (!lines.is_empty()).then(|| (id.clone(), lines))
        });
        Changes { created: only_in(later, self), changed: changed.collect(), removed: only_in(self, later) }
    }
}

fn differ(object: &Object, path: &Path, before: Option<&Value>, after: Option<&Value>, lines: &mut Vec<String>) {
    match (before, after) {
        _ if before == after => {}
        (Some(Value::Object(before)), Some(Value::Object(after))) => {
            for key in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
                differ(object, &path.join(Step::field(key)), before.get(key), after.get(key), lines);
            }
        }
        (Some(Value::Array(before)), Some(Value::Array(after))) if before.len() == after.len() => {
            for (index, (before, after)) in before.iter().zip(after).enumerate() {
                differ(object, &path.join(Step::Index(index)), Some(before), Some(after), lines);
            }
        }
        _ => {
            let show = |value: Option<&Value>| {
                value.map_or("nothing".to_owned(), |value| object.show_up_to(usize::MAX, path, value))
            };
            let [before, after] = around_difference(&show(before), &show(after));
            lines.push(format!("{path}: {before} -> {after}"));
        }
    }
}

/// Cuts long texts down to the place where they begin to differ.
fn around_difference(before: &str, after: &str) -> [String; 2] {
    let shared = before.chars().zip(after.chars()).take_while(|(one, other)| one == other).count();
    let is_long = [before, after].iter().any(|text| text.chars().count() > SHOWN);
    let start = if is_long { shared.saturating_sub(SHOWN / 4) } else { 0 };
    [before, after].map(|text| {
        let dots = |is_cut| if is_cut { "…" } else { "" };
        let part: String = text.chars().skip(start).take(SHOWN).collect();
        format!("{}{part}{}", dots(start > 0), dots(text.chars().count() > start + SHOWN))
    })
}
