//! The undo record: what a patch holds, and what each field was before.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    declare::Want,
    embedded::{Held, Origin},
};
use crate::{
    Nonce, Object, Path, Step,
    drift::Digest,
    owners::{Entry, Owners},
};

/// Room for a long list of tolerations or arguments.
pub(super) const MAX_SHOWN: usize = 1000;

/// One patch's record.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Record {
    /// Of the resource that it belongs to.
    pub nonce: Nonce,
    /// Of the object. A record that was copied to another object says nothing about that one.
    pub uid: String,
    /// Of the whole declaration, which shows an apply that reached the cluster but not the state.
    pub declaration: Digest,
    pub claims: Vec<Claim>,
    /// Items inside strings.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub items: Vec<Held>,
    /// One for each of those strings.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub origins: Vec<Origin>,
    /// Parents of claimed fields that a patch made.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parents: Vec<Path>,
    /// Fields that the server filled in beside claimed ones, in answer to a patch.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub defaults: Vec<(Path, Digest)>,
    /// Releases whose values are written, and whose owners are not yet.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub leaving: Vec<Leaving>,
}

impl Record {
    /// The claims that stem from the configuration.
    pub fn declared(&self) -> impl Iterator<Item = &Claim> {
        self.claims.iter().filter(|claim| claim.displaced_by.is_none())
    }

    /// The paths of the declared fields and items.
    pub fn paths(&self) -> BTreeSet<Path> {
        self.declared().map(|claim| claim.path.clone()).chain(self.items.iter().map(|held| held.spot.whole())).collect()
    }

    /// Whether the parent must stay for this record's sake.
    pub fn needs(&self, parent: &Path) -> bool {
        self.claims.iter().any(|claim| claim.needs(parent))
            || self.items.iter().any(|held| held.spot.field.starts_with(parent))
    }

    /// Forgets a displaced field once someone has changed it or what displaced it, since it would no longer fit back.
    pub fn forget_outdated_displacements(&mut self, live: &Object) {
        let held: Vec<_> = self.claims.iter().filter(|it| it.holds(live.json())).map(|it| it.path.clone()).collect();
        self.claims.retain(|it| it.displaced_by.as_ref().is_none_or(|by| held.contains(by) && held.contains(&it.path)));
    }

    /// Gives the patch back the fields that the server has since credited to an anonymous manager.
    pub fn recover_ownership(&self, manager: &str, live: &Object, owners: &mut Owners) {
        let held = self.claims.iter().filter(|claim| claim.holds(live.json()));
        let claims = held.chain(self.leaving.iter().map(|leaving| &leaving.claim));
        let values = claims.filter(|claim| claim.wanted != Wanted::Present).map(|claim| &claim.path);
        let whole: Vec<_> = values.chain(self.defaults.iter().map(|(path, _)| path)).collect();
        let is_key_of_a_parent = |path: &Path| match &path.0[..] {
            [.., Step::Key(key), Step::Field(name)] => key.contains_key(name) && self.parents.contains(&path.parent()),
            _ => false,
        };
        owners.attribute(manager, |path| {
            whole.iter().any(|it| path.starts_with(it)) || self.parents.contains(path) || is_key_of_a_parent(path)
        });
    }
}

/// One declared field.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Claim {
    pub path: Path,
    pub wanted: Wanted,
    /// What the server made of the wanted value.
    pub stored: Digest,
    /// The object's controller drops zero values here, so they count as absent.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub loose: bool,
    /// What the field was before, if it existed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prior: Option<Prior>,
    /// Set if the field is not declared, and is absent only because it was in the way of that one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub displaced_by: Option<Path>,
}

/// A [`Want`] without its value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Wanted {
    Value(Digest),
    Present,
    Absent,
}

impl From<&Want> for Wanted {
    fn from(want: &Want) -> Self {
        match want {
            Want::Value(value) => Self::Value(Digest::of(Some(value))),
            Want::Present(_) => Self::Present,
            Want::Absent => Self::Absent,
        }
    }
}

/// A field as a patch found it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Prior {
    pub value: Value,
    /// Who owned what at and beneath the field, and its parent too, which the server drops once it is empty.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub owners: Vec<Entry>,
    /// For a list item: the items that stood before it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<Step>,
    /// If the field is, or lies in, a list item whose key is repeated: what it was for each of those items.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub repeats: Vec<Occurrence>,
    /// The server did not track the object, so the lack of owners says nothing about who set the field.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub untracked: bool,
}

/// A field in one of its [places](Path::places).
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Occurrence {
    pub value: Option<Value>,
    /// For a list item: the items that stood before it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<Step>,
}

impl Prior {
    pub fn occurrences(&self) -> Vec<Occurrence> {
        if self.repeats.is_empty() {
            return vec![Occurrence { value: Some(self.value.clone()), after: self.after.clone() }];
        }
        self.repeats.clone()
    }

    /// The value, or all of them, safe to print.
    pub fn show(&self, object: &Object, path: &Path) -> String {
        let show = |value| object.show_up_to(MAX_SHOWN, path, &value);
        let values = self.occurrences().into_iter().map(|it| it.value.map_or_else(|| "nothing".to_owned(), show));
        values.collect::<Vec<_>>().join(" and ")
    }
}

/// A release that is half done.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Leaving {
    pub claim: Claim,
    /// What the field should be now; none if a new claim overlaps it.
    pub expected: Option<Digest>,
    /// Whether it goes back to its earlier owners.
    pub restored: bool,
}

impl Claim {
    /// The fingerprint of the field in an object.
    pub fn digest(&self, object: &Value) -> Digest {
        let mut digests: Vec<_> = self.path.places(object).iter().map(|place| self.digest_at(place, object)).collect();
        digests.dedup();
        if digests.len() == 1 { digests.remove(0) } else { Digest::of(Some(&json!(digests))) }
    }

    fn digest_at(&self, place: &Path, object: &Value) -> Digest {
        let value = place.get(object);
        match self.wanted {
            Wanted::Present => Digest::of(value.and(Some(&Value::Null))),
            _ if self.loose => Digest::of(value.and_then(without_zeros).as_ref()),
            _ => Digest::of(value),
        }
    }

    /// Whether the field is as the patch left it.
    pub fn holds(&self, object: &Value) -> bool {
        let exists = self.path.places(object).iter().any(|place| place.get(object).is_some());
        match self.wanted {
            Wanted::Present if exists => true,
            Wanted::Absent if !exists || self.path.is_item() => !exists,
            _ => self.digest(object) == self.stored,
        }
    }

    /// The places where the field is as the patch left it. Where a key is repeated, that may be only some.
    pub fn held_places(&self, object: &Value) -> Vec<Path> {
        let (mut places, holds) = (self.path.places(object), self.holds(object));
        places.retain(|place| holds || self.digest_at(place, object) == self.stored);
        places
    }

    /// Whether the parent must stay for this claim's sake.
    pub fn needs(&self, parent: &Path) -> bool {
        self.path.starts_with(parent) && (self.wanted != Wanted::Absent || self.prior.is_some())
    }

    /// The managers that owned the field before.
    pub fn earlier_owners(&self) -> impl Iterator<Item = &Entry> {
        self.prior.iter().flat_map(|prior| &prior.owners).filter(|entry| entry.fields.at(&self.path).is_some())
    }

    /// Whether another patch can want that beside this claim.
    pub fn agrees_with(&self, path: &Path, wanted: &Wanted) -> bool {
        let outer = match (path.starts_with(&self.path), self.path.starts_with(path)) {
            (false, false) => return true,
            (true, true) => return self.wanted == *wanted,
            (true, false) => &self.wanted,
            (false, true) => wanted,
        };
        *outer == Wanted::Present || (self.wanted == Wanted::Absent && *wanted == Wanted::Absent)
    }
}

/// A value as a Go program with `omitempty` would write it back.
pub(super) fn without_zeros(value: &Value) -> Option<Value> {
    let kept: Value = match value {
        Value::Object(fields) => {
            fields.iter().filter_map(|(name, it)| Some((name.clone(), without_zeros(it)?))).collect()
        }
        Value::Array(items) => items.iter().map(|item| without_zeros(item).unwrap_or_default()).collect(),
        other => other.clone(),
    };
    let is_zero = match &kept {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
    };
    (!is_zero).then_some(kept)
}
