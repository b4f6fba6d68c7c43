//! What server-side apply would leave in an object, although the declaration wants it gone.
//!
//! An apply deletes only the fields that its manager alone owns. Each function here finds fields that must first be
//! made ours.

use serde_json::Value;

use super::{Declared, MANAGER, Mark, Memory, Rivals, is_immutable, our_fields};
use crate::{
    Error, Object, Path, Step,
    cluster::is_built_in,
    owners::{Entry, Operation, Owners, is_person},
    secret::LAST_APPLIED,
};

/// A change of one live object.
pub(super) struct Obstacles<'a> {
    pub declared: &'a Declared,
    pub before: Option<&'a Object>,
    pub live: &'a Object,
    pub memory: &'a Memory,
}

/// Whether a manager loses a conflict although nobody has asked to force.
pub(super) fn gives_way(manager: &str, memory: &Memory) -> bool {
    is_person(manager) || [MANAGER, "before-first-apply"].contains(&manager) || memory.predecessors.contains(manager)
}

impl Obstacles<'_> {
    /// Those that are known before the server is asked.
    pub fn foreseen(&self) -> Vec<Path> {
        let owners = Owners::of(self.live);
        let mut paths = [self.dropped(&owners), self.rekeyed(&owners), self.aliases()].concat();
        paths.retain(|path| !self.is_ignored(path));
        paths.extend(self.stale_marks(&owners));
        paths.extend(self.stale_copy());
        paths
    }

    /// Defaults that nobody owns and that the change forbids, such as `rollingUpdate` once the strategy is `Recreate`.
    pub fn stale_defaults(&self, refusal: &Error) -> Vec<Path> {
        let forbidden =
            refusal.causes().filter(|cause| cause.reason == "FieldValueForbidden" && !is_immutable(&cause.message));
        let owners = Owners::of(self.live);
        let is_stale = |path: &Path| {
            !self.is_declared(path)
                && path.get(self.live.json()).is_some()
                && owners.at(path).all(|entry| entry.operation == Operation::Update)
        };
        let stale = forbidden.filter_map(|cause| cause.field.parse().ok()).filter(is_stale);
        with_all_beneath(&owners, &stale.filter(|path| !self.is_ignored(path)).collect::<Vec<_>>())
    }

    /// What people have added nearest to each field that the server refuses, such as a `valueFrom` beside our `value`.
    pub fn additions_in_the_way(&self, refusal: &Error) -> Vec<Path> {
        let owners = Owners::of(self.live);
        let (additions, mut in_the_way) = (self.additions(&owners), Vec::new());
        let causes = refusal.causes().filter(|cause| !is_immutable(&cause.message));
        for refused in causes.filter_map(|cause| cause.field.parse::<Path>().ok()) {
            // The server counts list items in an object that we never see, so only the fields' names are compared.
            let nearness =
                |path: &Path| field_names(path).zip(field_names(&refused)).take_while(|(a, b)| a == b).count();
            let least = field_names(&refused).count().saturating_sub(1).max(1);
            let nearest = additions.iter().map(nearness).max().unwrap_or(0).max(least);
            in_the_way.extend(additions.iter().filter(|path| nearness(path) == nearest).cloned());
        }
        with_all_beneath(&owners, &in_the_way)
    }

    /// The maps and lists of a custom resource that the apply would empty. The server would make a null of each.
    pub fn emptied(&self, owners: &Owners) -> Vec<Path> {
        if is_built_in(self.live.group()) {
            return Vec::new();
        }
        let is_empty = |value: &Value| {
            value.as_object().is_some_and(serde_json::Map::is_empty) || value.as_array().is_some_and(Vec::is_empty)
        };
        let is_emptied = |path: &Path| {
            let owns_within = |entry: &Entry| entry.fields.at(path).is_some_and(|set| set.steps().next().is_some());
            path.get(self.declared.object.json()).is_some_and(is_empty)
                && path.get(self.live.json()).is_some_and(|live| !is_empty(live))
                && !owners.0.iter().any(|entry| entry.manager != MANAGER && owns_within(entry))
        };
        let leaving = our_fields(owners).paths().into_iter().filter(|path| !self.is_declared(path));
        let emptied = leaving.filter_map(|path| path.ancestors().find(is_emptied));
        let mut emptied: Vec<_> =
            emptied.filter(|it| !it.starts_with_fields(&["metadata"]) && !self.is_ignored(it)).collect();
        emptied.dedup();
        emptied
    }

    /// A dropped field that the server would keep without a word, so that only a new object can be rid of it.
    pub fn indelible(&self) -> Option<Path> {
        let path = Path::fields(&["spec", "clusterIP"]);
        let stays_headless = self.live.is("", "Service")
            && path.get(self.live.json()).is_some_and(|address| address == "None")
            && self.declared.object.json()["spec"]["type"] != "ExternalName"
            && self.declared.object.json()["spec"]["clusterIPs"].is_null()
            && path.get(self.declared.object.json()).is_none_or(|address| address == "");
        let was_ours = || {
            self.before.is_some_and(|before| path.get(before.json()).is_some_and(|address| address == "None"))
                || (!self.is_declared(&path) && our_fields(&Owners::of(self.live)).contains(&path))
        };
        (stays_headless && !self.is_ignored(&path) && was_ours()).then_some(path)
    }

    /// The fields that have left the declaration, and that an apply would leave with another owner, or with none.
    fn dropped(&self, owners: &Owners) -> Vec<Path> {
        let is_dropped = |path: &Path| self.was_declared(path) && !self.is_declared(path);
        let mut dropped: Vec<_> = self.memory.hidden.iter().filter(|path| !self.is_declared(path)).cloned().collect();
        dropped.retain(|path| owners.at(path).any(|entry| entry.manager != MANAGER));
        let is_other = |entry: &&Entry| entry.manager != MANAGER || entry.operation == Operation::Update;
        for entry in owners.0.iter().filter(is_other).filter(|entry| entry.subresource != "status") {
            // A predecessor also owns the defaults within what it wrote, and they must go with the rest.
            let wholly = self.declared.rivals == Rivals::Everyone || self.memory.predecessors.contains(&entry.manager);
            let within =
                |path: &Path| !path.starts_with_fields(&["metadata"]) && path.ancestors().any(|it| is_dropped(&it));
            if wholly || gives_way(&entry.manager, self.memory) {
                let paths = entry.fields.paths().into_iter();
                dropped.extend(paths.filter(|path| is_dropped(path) || (wholly && within(path))));
            }
        }
        dropped
    }

    /// To change the key of a list item, such as a port's number, is to remove ours and to add another.
    fn rekeyed(&self, owners: &Owners) -> Vec<Path> {
        let has_lost_an_item = |added: &Path| {
            let (Some(Step::Key(key)), list) = (added.0.last(), added.parent()) else { return false };
            let keys: Vec<_> = key.keys().cloned().collect();
            let items = self.before.and_then(|before| list.get(before.json())?.as_array());
            items
                .into_iter()
                .flatten()
                .any(|item| list.join(Step::to_item(item, &keys)).get(self.live.json()).is_none())
        };
        with_all_beneath(owners, &self.additions(owners).into_iter().filter(has_lost_an_item).collect::<Vec<_>>())
    }

    /// The server copies `serviceAccountName` to its deprecated alias, and from there back again.
    fn aliases(&self) -> Vec<Path> {
        const POD_SPECS: [&[&str]; 3] = [
            &["spec", "template", "spec"],
            &["spec", "jobTemplate", "spec", "template", "spec"],
            &["template", "spec"],
        ];
        let names =
            |spec: &[&str]| ["serviceAccountName", "serviceAccount"].map(|it| Path::fields(spec).join(Step::field(it)));
        let is_dropped = |names: &[Path; 2]| {
            names.iter().any(|it| self.was_declared(it)) && !names.iter().any(|it| self.is_declared(it))
        };
        let dropped = POD_SPECS.into_iter().map(names).filter(is_dropped).flatten();
        dropped.filter(|path| is_built_in(self.live.group()) && path.get(self.live.json()).is_some()).collect()
    }

    /// The marks of whoever had the object before, where an apply alone would not remove them.
    fn stale_marks(&self, owners: &Owners) -> Vec<Path> {
        if Mark::of(self.live) == Mark::of(&self.declared.object) {
            return Vec::new();
        }
        let is_ours_alone = |path: &Path| {
            owners.at(path).next().is_some()
                && owners.at(path).all(|entry| entry.manager == MANAGER && entry.operation == Operation::Apply)
        };
        let is_stale = |path: &Path| path.get(self.live.json()).is_some() && !self.is_declared(path);
        Mark::paths().into_iter().filter(|path| is_stale(path) && !is_ours_alone(path)).collect()
    }

    /// The copy that client-side apply keeps of a Secret would go on showing values that have been changed or dropped.
    fn stale_copy(&self) -> Option<Path> {
        let path = Path::fields(&["metadata", "annotations", LAST_APPLIED]);
        (self.live.is_secret() && path.get(self.live.json()).is_some() && !self.is_declared(&path)).then_some(path)
    }

    /// The topmost fields and list items that only people have written, and that are not declared.
    fn additions(&self, owners: &Owners) -> Vec<Path> {
        let by_people = owners.0.iter().filter(|entry| is_person(&entry.manager) && entry.subresource.is_empty());
        let undeclared = by_people.flat_map(|entry| entry.fields.paths()).filter(|path| !self.is_declared(path));
        let topmost =
            undeclared.map(|path| path.ancestors().take_while(|it| !self.is_declared(it)).last().unwrap_or(path));
        let topmost: std::collections::BTreeSet<_> = topmost.collect();
        let is_theirs = |path: &Path| owners.at(path).all(|entry| is_person(&entry.manager));
        topmost.into_iter().filter(|path| is_theirs(path) && !self.is_ignored(path)).collect()
    }

    fn is_declared(&self, path: &Path) -> bool {
        path.get(self.declared.object.json()).is_some()
    }

    fn was_declared(&self, path: &Path) -> bool {
        self.before.is_some_and(|before| path.get(before.json()).is_some())
    }

    fn is_ignored(&self, path: &Path) -> bool {
        self.declared.ignored.iter().any(|ignored| path.starts_with(ignored))
    }
}

fn field_names(path: &Path) -> impl Iterator<Item = &Step> {
    path.0.iter().filter(|step| matches!(step, Step::Field(_)))
}

fn with_all_beneath(owners: &Owners, roots: &[Path]) -> Vec<Path> {
    if roots.is_empty() {
        return Vec::new();
    }
    let beneath =
        owners.all_fields().paths().into_iter().filter(|path| roots.iter().any(|root| path.starts_with(root)));
    beneath.chain(roots.iter().cloned()).collect()
}
