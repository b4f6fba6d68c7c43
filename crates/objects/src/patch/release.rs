//! What becomes of a field that a patch lets go.
//!
//! A release takes two writes. The server gives every changed field to the writer, so the first writes the values
//! and notes them as [`Leaving`], and the second gives them back to their owners.

use std::{
    collections::{BTreeMap, BTreeSet},
    str::FromStr,
};

use serde_json::Value;

use super::{
    Fate, Reason, Release,
    declare::Want,
    edit::Edit,
    record::{Claim, Leaving, Wanted},
};
use crate::{
    Object, Path, Step,
    drift::Digest,
    owners::{Entry, Owners},
};

/// What to do with a field that is released.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnRemove {
    /// Make it what it was before.
    #[default]
    Restore,
    /// Delete it.
    Delete,
    /// Leave it as it is.
    Keep,
}

impl FromStr for OnRemove {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "restore" => Ok(Self::Restore),
            "delete" => Ok(Self::Delete),
            "keep" => Ok(Self::Keep),
            _ => Err(format!(r#"{text:?} is not one of "restore", "delete", "keep""#)),
        }
    }
}

impl Edit<'_> {
    /// Releases the claims that are not wanted, and then the parents that were there only for them.
    pub(super) fn release_all_but(&mut self, wants: &[(Path, Want)], destroying: bool) {
        let wanted: BTreeMap<_, _> =
            wants.iter().map(|(path, want)| (path, matches!(want, Want::Present(_)))).collect();
        // A claim on a field's existence and one on its value keep different records, so neither becomes the other.
        let stands = |claim: &Claim| wanted.get(&claim.path) == Some(&(claim.wanted == Wanted::Present));
        let (kept, released): (Vec<_>, Vec<_>) = self.own.claims.drain(..).partition(stands);
        self.own.claims = kept;
        let blocks = if destroying { Vec::new() } else { self.abandoned_blocks(&released) };
        let (mut emptied, mut adopted) = (BTreeSet::new(), BTreeSet::new());

        // The last claim first, so that list items come back in the reverse of the order in which they went.
        for claim in released.into_iter().rev() {
            let in_block = blocks.iter().any(|block| claim.path.starts_with(block));
            let fate = if in_block { Fate::Deleted } else { self.fate(&claim, destroying) };
            match (&fate, &claim.prior) {
                (Fate::Stays(_), _) => self.owners.disown(self.manager, &claim.path),
                (Fate::Restored { .. }, Some(prior)) => {
                    self.put_back(&claim);
                    prior.owners.iter().for_each(|entry| self.owners.grant(entry.clone()));
                }
                _ if claim.wanted == Wanted::Present => drop(self.parents.insert(claim.path.clone())),
                _ => self.put_back(&Claim { prior: None, ..claim.clone() }),
            }
            self.releases.push(Release { path: claim.path.clone(), fate: fate.clone() });
            if matches!(fate, Fate::Stays(_)) {
                continue;
            }
            emptied.extend(claim.path.ancestors().chain([claim.path.clone()]));
            if fate == Fate::Deleted && self.was_adopted(&claim) {
                adopted.extend(claim.path.ancestors());
            }
            let overlapped = wanted.keys().any(|path| path.starts_with(&claim.path) || claim.path.starts_with(path));
            let expected = (!overlapped && claim.wanted != Wanted::Present).then(|| claim.digest(&self.value));
            self.own.leaving.push(Leaving { claim, expected, restored: fate != Fate::Deleted });
        }
        for block in blocks {
            if block.remove(&mut self.value).is_some_and(|rest| rest.as_object().is_some_and(|rest| !rest.is_empty())) {
                self.releases.push(Release { path: block, fate: Fate::Deleted });
            }
        }
        emptied.retain(|parent| !wants.iter().any(|(path, want)| *want != Want::Absent && path.starts_with(parent)));
        self.prune(&emptied, &adopted);
        self.releases.sort_by(|left, right| left.path.cmp(&right.path));
    }

    /// The release table. The first row that fits counts.
    fn fate(&self, claim: &Claim, destroying: bool) -> Fate {
        let shared = self.all_claims().any(|other| other.path == claim.path);
        match (self.patch.on_remove, &claim.prior) {
            _ if self.changed_since(claim) || self.has_lost_its_item(claim) => Fate::Stays(Reason::Changed),
            _ if shared => Fate::Stays(Reason::Shared),
            (OnRemove::Keep, _) => Fate::Stays(Reason::Kept),
            (OnRemove::Delete, _) | (_, None) if claim.wanted == Wanted::Absent => Fate::Stays(Reason::Absent),
            // The patch wanted it only to exist, so its contents are someone else's.
            (OnRemove::Restore, Some(_)) if claim.wanted == Wanted::Present => Fate::Stays(Reason::Older),
            (OnRemove::Restore, Some(prior)) if destroying || !self.was_adopted(claim) => Fate::Restored {
                value: prior.show(self.live, &claim.path),
                owners: claim.earlier_owners().map(|entry| entry.manager.clone()).collect(),
            },
            _ => Fate::Deleted,
        }
    }

    /// Whether someone has removed the list item that the field was in. It must not come back for this field's sake.
    fn has_lost_its_item(&self, claim: &Claim) -> bool {
        claim
            .path
            .ancestors()
            .any(|item| matches!(item.0.last(), Some(Step::Key(_))) && item.get(&self.value).is_none())
    }

    /// Whether a field that the server knows no writer for counts as set by hand, and such fields are adopted.
    fn adopts_anonymous(&self) -> bool {
        self.patch.typed.is_some() && self.patch.adopt_from.iter().any(|manager| manager.starts_with("kubectl"))
    }

    fn is_adopted(&self, entry: &Entry) -> bool {
        self.patch.adopt_from.contains(&entry.manager) || (entry.is_anonymous() && self.adopts_anonymous())
    }

    /// On an object that the server tracks, a field that nobody owned is a default or a webhook's.
    fn was_adopted(&self, claim: &Claim) -> bool {
        if claim.earlier_owners().next().is_some() {
            return claim.earlier_owners().all(|entry| self.is_adopted(entry));
        }
        self.adopts_anonymous() && claim.prior.as_ref().is_some_and(|prior| prior.untracked || self.owners.0.is_empty())
    }

    /// The typed blocks that left the configuration, and in which nothing is anyone's but ours or adopted.
    fn abandoned_blocks(&self, released: &[Claim]) -> Vec<Path> {
        let Some(typed) = self.patch.typed.as_ref().filter(|_| self.patch.on_remove != OnRemove::Keep) else {
            return Vec::new();
        };
        let abandoned = |block: &&Path| {
            let mut within = released.iter().filter(|claim| claim.path.starts_with(block)).peekable();
            // A block that holds others also holds the controller's fields, which only a name tells from a person's.
            let anonymous_too = self.adopts_anonymous() && !typed.blocks.iter().any(|it| it.parent() == **block);
            let may_go = |entry: &Entry| {
                entry.manager == self.manager
                    || self.patch.adopt_from.contains(&entry.manager)
                    || (anonymous_too && entry.is_anonymous())
            };
            let is_accounted_for =
                |value| self.is_all_owned(block, value) || (anonymous_too && self.owners.0.is_empty());
            block.get(&self.patch.content).is_none()
                && within.peek().is_some()
                && within.all(|claim| !self.changed_since(claim) && (claim.prior.is_none() || self.was_adopted(claim)))
                && !self.all_claims().any(|claim| claim.needs(block))
                && self.owners.at(block).all(may_go)
                && block.get(&self.value).is_some_and(is_accounted_for)
        };
        typed.blocks.iter().filter(abandoned).cloned().collect()
    }

    /// What a webhook adds has no owner, and is not ours to delete.
    fn is_all_owned(&self, path: &Path, value: &Value) -> bool {
        match value.as_object().filter(|fields| !fields.is_empty()) {
            Some(fields) => fields.iter().all(|(name, field)| self.is_all_owned(&path.join(Step::field(name)), field)),
            None => self.owners.at(path).next().is_some() || self.owners.holds_whole(&path.parent()),
        }
    }

    /// Whether the server tracks the object, and credits the field to nobody but patches.
    fn has_no_other_writer(&self, path: &Path) -> bool {
        let owners = Owners::of(self.live);
        !owners.0.is_empty() && owners.at(path).all(|entry| self.is_patch(entry))
    }

    /// Removes the parents that no claim needs, that patches or adopted managers made, and that are empty but for
    /// the defaults that they drew.
    pub(super) fn prune(&mut self, emptied: &BTreeSet<Path>, adopted: &BTreeSet<Path>) {
        for parent in emptied.iter().rev() {
            if self.others.values().chain([&self.own]).any(|record| record.needs(parent)) {
                continue;
            }
            for (path, digest) in self.defaults.iter().filter(|(path, _)| path.parent() == *parent) {
                // What the server allocates, such as a node port, differs from what its dry run showed.
                let is_untouched = Digest::of(path.get(&self.value)) == *digest || self.has_no_other_writer(path);
                if is_untouched && self.owners.at(path).all(|entry| self.is_patch(entry)) {
                    path.remove(&mut self.value);
                }
            }
            let may_go =
                |entry: &Entry| self.is_patch(entry) || self.is_adopted(entry) || !entry.fields.contains(parent);
            if !(self.parents.contains(parent) || adopted.contains(parent)) || !self.owners.at(parent).all(may_go) {
                continue;
            }
            for place in parent.places(&self.value).iter().rev() {
                let is_empty = match (place.get(&self.value), parent.0.last()) {
                    (Some(Value::Object(fields)), Some(Step::Key(key))) => fields.keys().all(|it| key.contains_key(it)),
                    (Some(Value::Object(fields)), _) => fields.is_empty(),
                    (Some(Value::Array(items)), _) => items.is_empty(),
                    _ => false,
                };
                if is_empty {
                    place.remove(&mut self.value);
                }
            }
        }
    }
}

impl Leaving {
    /// Whether the object shows that the release happened.
    ///
    /// A deleted field may come back as its default. If that is the very value that we had set, ownership tells the
    /// server's own default from a webhook's doing: it is filled in before the server compares, so it stays ours.
    pub(super) fn happened(&self, manager: &str, object: &Object) -> bool {
        let defaulted = || {
            !self.claim.holds(object.json())
                || Owners::of(object).at(&self.claim.path).any(|entry| entry.manager == manager)
        };
        self.expected
            .as_ref()
            .is_none_or(|it| *it == self.claim.digest(object.json()) || (!self.restored && defaulted()))
    }
}
