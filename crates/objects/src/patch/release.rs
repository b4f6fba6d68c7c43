//! What becomes of a field that a patch lets go.
//!
//! A release takes two writes. The server gives every changed field to the writer, so the first writes the values
//! and notes them as [`Leaving`], and the second gives them back to their owners.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    str::FromStr,
};

use serde_json::Value;

use super::{
    declare::Want,
    edit::Edit,
    record::{Claim, Leaving, Prior, Record, Wanted},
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

/// A released field, and what becomes of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Release {
    /// The field.
    pub path: Path,
    /// What becomes of it.
    pub fate: Fate,
}

/// What becomes of a released field.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It stays as it is, for this reason.
    Stays(&'static str),
    /// It is deleted.
    Deleted,
    /// It gets its earlier value and owners back.
    Restored {
        /// The value, safe to print.
        value: String,
        /// The owners.
        owners: BTreeSet<String>,
    },
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.fate {
            Fate::Stays(reason) => write!(f, "{} stays as it is: {reason}", self.path),
            Fate::Deleted => write!(f, "{} is deleted", self.path),
            Fate::Restored { value, owners } if owners.is_empty() => write!(f, "{} goes back to {value}", self.path),
            Fate::Restored { value, owners } => {
                write!(f, "{} goes back to {value}, owned by {}", self.path, Vec::from_iter(owners.clone()).join(", "))
            }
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
                (Fate::Restored { .. }, Some(prior)) => self.restore(&claim.path, prior),
                _ if claim.wanted == Wanted::Present => drop(self.parents.insert(claim.path.clone())),
                _ => drop(claim.path.remove(&mut self.value)),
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
            _ if self.changed_since(claim) || self.has_lost_its_item(claim) => {
                Fate::Stays("someone else has changed it")
            }
            _ if shared => Fate::Stays("another patch declares it"),
            (OnRemove::Keep, _) => Fate::Stays("on_remove is keep"),
            (OnRemove::Delete, _) | (_, None) if claim.wanted == Wanted::Absent => Fate::Stays("absent"),
            // The patch wanted it only to exist, so its contents are someone else's.
            (OnRemove::Restore, Some(_)) if claim.wanted == Wanted::Present => Fate::Stays("it was there before"),
            (OnRemove::Restore, Some(prior)) if destroying || !self.was_adopted(claim) => Fate::Restored {
                value: self.live.show(&claim.path, &prior.value),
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

    fn is_adopted(&self, entry: &Entry) -> bool {
        self.patch.adopt_from.contains(&entry.manager)
    }

    /// A field that nobody owned is not adopted: nothing says that it was set by hand.
    fn was_adopted(&self, claim: &Claim) -> bool {
        claim.earlier_owners().next().is_some() && claim.earlier_owners().all(|entry| self.is_adopted(entry))
    }

    fn restore(&mut self, path: &Path, prior: &Prior) {
        let list = path.parent();
        match (path.0.last(), list.get_mut(&mut self.value)) {
            (Some(step), Some(Value::Array(items))) if step.position(items).is_none() => {
                let last_before = prior.after.iter().filter_map(|step| step.position(items)).max();
                items.insert(last_before.map_or(0, |position| position + 1), prior.value.clone());
            }
            _ => path.set(&mut self.value, prior.value.clone()),
        }
        prior.owners.iter().for_each(|entry| self.owners.grant(entry.clone()));
    }

    /// The typed blocks that left the configuration, and in which nothing is anyone's but ours or adopted.
    fn abandoned_blocks(&self, released: &[Claim]) -> Vec<Path> {
        let Some(typed) = self.patch.typed.as_ref().filter(|_| self.patch.on_remove != OnRemove::Keep) else {
            return Vec::new();
        };
        let abandoned = |block: &&Path| {
            let mut within = released.iter().filter(|claim| claim.path.starts_with(block)).peekable();
            block.get(&self.patch.content).is_none()
                && within.peek().is_some()
                && within.all(|claim| !self.changed_since(claim) && (claim.prior.is_none() || self.was_adopted(claim)))
                && !self.all_claims().any(|claim| claim.needs(block))
                && self.owners.at(block).all(|entry| entry.manager == self.manager || self.is_adopted(entry))
                && block.get(&self.value).is_some_and(|value| self.is_all_owned(block, value))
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

    /// Removes the parents that no claim needs, that patches or adopted managers made, and that are empty but for
    /// the defaults that they drew.
    pub(super) fn prune(&mut self, emptied: &BTreeSet<Path>, adopted: &BTreeSet<Path>) {
        for parent in emptied.iter().rev() {
            if self.all_claims().any(|claim| claim.needs(parent)) {
                continue;
            }
            for (path, digest) in self.defaults.iter().filter(|(path, _)| path.parent() == *parent) {
                if Digest::of(path.get(&self.value)) == *digest
                    && self.owners.at(path).all(|entry| self.is_patch(entry))
                {
                    path.remove(&mut self.value);
                }
            }
            let is_empty = match (parent.get(&self.value), parent.0.last()) {
                (Some(Value::Object(fields)), Some(Step::Key(key))) => fields.keys().all(|name| key.contains_key(name)),
                (Some(Value::Object(fields)), _) => fields.is_empty(),
                (Some(Value::Array(items)), _) => items.is_empty(),
                _ => false,
            };
            let may_go =
                |entry: &Entry| self.is_patch(entry) || self.is_adopted(entry) || !entry.fields.contains(parent);
            if is_empty
                && (self.parents.contains(parent) || adopted.contains(parent))
                && self.owners.at(parent).all(may_go)
            {
                parent.remove(&mut self.value);
            }
        }
    }
}

impl Leaving {
    /// Whether the object shows that the release happened.
    ///
    /// A deleted field may come back as its default. If that is the very value that we had set, ownership tells it
    /// from a webhook's doing: defaults are filled in before the server compares, so the field stays ours.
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

/// The second half of a record's releases. One whose field still has the patch's value is a claim again.
pub(super) fn hand_back(manager: &str, record: &mut Record, live: &Object, owners: &mut Owners) {
    for leaving in std::mem::take(&mut record.leaving) {
        let happened = leaving.happened(manager, live);
        let Leaving { claim, restored, .. } = leaving;
        if !happened && claim.holds(live.json()) {
            record.claims.push(claim);
            continue;
        }
        owners.disown(manager, &claim.path);
        for entry in claim.prior.into_iter().filter(|_| happened && restored).flat_map(|prior| prior.owners) {
            owners.grant(entry);
        }
    }
}
