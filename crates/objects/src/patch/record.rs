//! The undo record: what a patch holds, and what each field was before.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::declare::Want;
use crate::{Nonce, Path, Step, drift::Digest, owners::Entry};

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
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Prior {
    pub value: Value,
    /// Who owned what at and beneath the field, and its parent too, which the server drops once it is empty.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub owners: Vec<Entry>,
    /// For a list item: the items that stood before it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<Step>,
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
        let value = self.path.get(object);
        match self.wanted {
            Wanted::Present => Digest::of(value.and(Some(&Value::Null))),
            _ if self.loose => Digest::of(value.and_then(without_zeros).as_ref()),
            _ => Digest::of(value),
        }
    }

    /// Whether the field is as the patch left it.
    pub fn holds(&self, object: &Value) -> bool {
        self.digest(object) == self.stored || (self.wanted == Wanted::Present && self.path.get(object).is_some())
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
