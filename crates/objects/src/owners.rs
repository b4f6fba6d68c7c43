//! Who owns which field: `metadata.managedFields`, typed.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{Object, Path, Step};

/// The field manager of all that we own.
pub const MANAGER: &str = "kubesync";

/// A set of paths, stored as a tree. A path can be a member and have members beneath it too.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Value", into = "Value")]
pub struct FieldSet {
    member: bool,
    children: BTreeMap<Step, FieldSet>,
}

impl From<Value> for FieldSet {
    fn from(json: Value) -> Self {
        fn read(json: Value) -> FieldSet {
            let Value::Object(steps) = json else { return FieldSet::default() };
            let member = steps.is_empty() || steps.contains_key(".");
            let children = steps.into_iter().filter_map(|(step, child)| Some((step.try_into().ok()?, read(child))));
            FieldSet { member, children: children.collect() }
        }
        Self { member: false, ..read(json) }
    }
}

impl From<FieldSet> for Value {
    fn from(set: FieldSet) -> Self {
        let own = (set.member && !set.children.is_empty()).then(|| (".".to_owned(), json!({})));
        let children = set.children.into_iter().map(|(step, child)| (step.into(), child.into()));
        own.into_iter().chain(children).collect::<Map<_, _>>().into()
    }
}

impl FromIterator<Path> for FieldSet {
    fn from_iter<T: IntoIterator<Item = Path>>(paths: T) -> Self {
        let mut set = Self::default();
        paths.into_iter().for_each(|path| set.insert(&path));
        set
    }
}

impl FieldSet {
    /// Whether it has no members.
    pub fn is_empty(&self) -> bool {
        !self.member && self.children.is_empty()
    }

    /// The part beneath one step.
    pub fn child(&self, step: &Step) -> Option<&Self> {
        self.children.get(step)
    }

    /// The steps that lead to members.
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.children.keys()
    }

    /// The part at `path`, if that or anything beneath it is a member.
    pub fn at(&self, path: &Path) -> Option<&Self> {
        path.0.iter().try_fold(self, |set, step| set.child(step))
    }

    /// Whether `path` itself is a member.
    pub fn contains(&self, path: &Path) -> bool {
        self.at(path).is_some_and(|set| set.member)
    }

    /// Adds a member.
    pub fn insert(&mut self, path: &Path) {
        path.0.iter().fold(self, |set, step| set.children.entry(step.clone()).or_default()).member = true;
    }

    /// Adds all members of another set.
    pub fn merge(&mut self, other: &Self) {
        self.member |= other.member;
        for (step, child) in &other.children {
            self.children.entry(step.clone()).or_default().merge(child);
        }
    }

    /// Removes `path` and all beneath it.
    pub fn remove(&mut self, path: &Path) {
        fn remove(set: &mut FieldSet, steps: &[Step]) {
            let Some((step, rest)) = steps.split_first() else { return *set = FieldSet::default() };
            let Some(child) = set.children.get_mut(step) else { return };
            remove(child, rest);
            if child.is_empty() {
                set.children.remove(step);
            }
        }
        remove(self, &path.0);
    }

    /// The members that have none beneath them.
    pub fn leaves(&self) -> Vec<Path> {
        self.paths().into_iter().filter(|path| self.at(path).is_some_and(|set| set.children.is_empty())).collect()
    }

    /// All members, parents before their children.
    pub fn paths(&self) -> Vec<Path> {
        fn collect(set: &FieldSet, path: &Path, paths: &mut Vec<Path>) {
            paths.extend(set.member.then(|| path.clone()));
            set.children.iter().for_each(|(step, child)| collect(child, &path.join(step.clone()), paths));
        }
        let mut paths = Vec::new();
        collect(self, &Path::default(), &mut paths);
        paths
    }
}

/// How a manager writes. Two operations under one name are two owners.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Operation {
    /// Server-side apply.
    Apply,
    /// Any other write.
    Update,
}

/// One entry of `managedFields`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    /// The field manager's name.
    #[serde(default)]
    pub manager: String,
    /// How it writes.
    pub operation: Operation,
    /// The version that it wrote through.
    pub api_version: String,
    /// The subresource that it wrote through.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub subresource: String,
    /// When it last changed a value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time: Option<String>,
    /// What it owns.
    #[serde(default, rename = "fieldsV1")]
    pub fields: FieldSet,
}

impl Entry {
    /// An entry that owns `fields`.
    pub fn new(manager: &str, operation: Operation, api_version: &str, fields: FieldSet) -> Self {
        let (manager, api_version) = (manager.to_owned(), api_version.to_owned());
        Self { manager, operation, api_version, subresource: String::new(), time: None, fields }
    }

    /// Whether it stands for writers whose names the server does not know: the oldest, once an object has more than
    /// ten, and all who wrote before the server began to track the object.
    pub fn is_anonymous(&self) -> bool {
        self.operation == Operation::Update && ["ancient-changes", "before-first-apply"].contains(&&*self.manager)
    }

    /// Whether it is one of kubectl's, and so stands for an edit by hand.
    pub fn is_a_person(&self) -> bool {
        is_person(&self.manager)
    }

    /// Whether the server counts both entries as one owner.
    pub fn is_same_owner(&self, other: &Self) -> bool {
        (&self.manager, self.operation, &self.subresource) == (&other.manager, other.operation, &other.subresource)
            && (self.operation == Operation::Apply || self.api_version == other.api_version)
    }
}

pub(crate) fn is_person(manager: &str) -> bool {
    manager == "kubectl" || manager.starts_with("kubectl-")
}

/// All entries of an object. It has none if the server does not track it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Owners(pub Vec<Entry>);

impl Owners {
    /// Reads them from an object.
    pub fn of(object: &Object) -> Self {
        let written = object.managed_fields();
        let entries = written.as_array().into_iter().flatten();
        Self(entries.filter_map(|entry| Entry::deserialize(entry).ok()).collect())
    }

    /// Writes them into an object.
    pub fn write_to(&self, object: &mut Object) {
        let entries = self.0.iter().filter(|entry| !entry.fields.is_empty()).map(|entry| {
            let mut json = json!(entry);
            json["fieldsType"] = "FieldsV1".into();
            json
        });
        let entries: Vec<_> = entries.collect();
        // The server takes an empty list to mean "no change", and one empty entry to mean "none".
        object.json_mut()["metadata"]["managedFields"] = if entries.is_empty() { json!([{}]) } else { entries.into() };
    }

    /// The entries that own `path` or something beneath it.
    pub fn at<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = &'a Entry> {
        self.0.iter().filter(|entry| entry.fields.at(path).is_some())
    }

    /// The managers of `path`, or of the atomic value that it lies in.
    pub fn names(&self, path: &Path) -> BTreeSet<&str> {
        let holds = |entry: &&Entry| {
            let whole = |parent: Path| entry.fields.at(&parent).is_some_and(|set| set.children.is_empty());
            entry.fields.at(path).is_some() || path.ancestors().any(whole)
        };
        self.0.iter().filter(holds).map(|entry| entry.manager.as_str()).collect()
    }

    /// Every path that anyone owns.
    pub fn all_fields(&self) -> FieldSet {
        let mut all = FieldSet::default();
        self.0.iter().for_each(|entry| all.merge(&entry.fields));
        all
    }

    /// Gives the entry's fields to its owner.
    pub fn grant(&mut self, entry: Entry) {
        match self.0.iter_mut().find(|known| known.is_same_owner(&entry)) {
            Some(known) => known.fields.merge(&entry.fields),
            None => self.0.push(entry),
        }
    }

    /// Gives a manager those fields of the [anonymous](Entry::is_anonymous) entries that are known to be its own.
    pub fn attribute(&mut self, manager: &str, is_its_own: impl Fn(&Path) -> bool) {
        let mut found = Vec::new();
        for entry in self.0.iter_mut().filter(|entry| entry.is_anonymous()) {
            let (own, rest): (Vec<_>, Vec<_>) = entry.fields.paths().into_iter().partition(&is_its_own);
            entry.fields = rest.into_iter().collect();
            found.push(Entry::new(manager, Operation::Update, &entry.api_version, own.into_iter().collect()));
        }
        found.into_iter().filter(|entry| !entry.fields.is_empty()).for_each(|entry| self.grant(entry));
    }

    /// Takes `path` and all beneath it from a manager.
    pub fn disown(&mut self, manager: &str, path: &Path) {
        self.0.iter_mut().filter(|entry| entry.manager == manager).for_each(|entry| entry.fields.remove(path));
    }

    /// Whether someone owns `path` as one atomic value.
    pub fn holds_whole(&self, path: &Path) -> bool {
        self.at(path).next().is_some()
            && self.0.iter().filter_map(|it| it.fields.at(path)).all(|set| set.children.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_set_keeps_the_servers_spelling_and_drops_emptied_branches() {
        let json = json!({ "f:a": { ".": {}, r#"k:{"name":"x"}"#: { "f:v": {} } }, "f:b": { r#"v:"y""#: {} } });
        let mut set = FieldSet::from(json.clone());
        assert_eq!(Value::from(set.clone()), json);
        assert_eq!(set.paths().iter().map(Path::to_string).collect::<Vec<_>>(), ["a", "a[name=x].v", "b[=y]"]);
        set.remove(&"a[name=x].v".parse().unwrap());
        set.remove(&Path::fields(&["b"]).join(Step::Value(json!("y"))));
        assert_eq!(Value::from(set), json!({ "f:a": {} }));
    }
}
