//! What the undo record says of items inside strings, and how an object compares with that.

use std::collections::BTreeMap;

use base64::{Engine as _, engine::general_purpose::STANDARD};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Format,
    document::{Document, Hollow, Problem},
    render::Piece,
};
use crate::{
    Object, Path, Step,
    drift::{Digest, Drift},
    owners::{Entry, Owners},
    patch::record::Record,
    secret::HIDDEN,
};

/// Where an item is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::patch) struct Spot {
    /// In the object.
    pub field: Path,
    /// In the document.
    pub path: Path,
}

impl Spot {
    /// Both paths as one.
    pub fn whole(&self) -> Path {
        Path([&self.field.0[..], &self.path.0].concat())
    }

    pub(super) fn overlaps(&self, other: &Self) -> bool {
        self.field == other.field && (self.path.starts_with(&other.path) || other.path.starts_with(&self.path))
    }

    /// What to call it. An item's key is part of a Secret's value, so there it goes by its number in the patch.
    pub(super) fn name(&self, is_secret: bool, number: usize) -> Path {
        if is_secret { self.field.join(Step::field(HIDDEN)).join(Step::Index(number)) } else { self.whole() }
    }
}

/// One declared item.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::patch) struct Held {
    pub spot: Spot,
    pub(super) wanted: Digest,
    /// The items that had its key before.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) prior: Vec<Piece>,
}

impl Held {
    pub(super) fn is(&self, value: &Value) -> bool {
        Digest::of(Some(value)) == self.wanted
    }

    /// Whether the values at its spot are as the patch left them.
    pub(super) fn holds(&self, values: &[Value]) -> bool {
        !values.is_empty() && values.iter().all(|value| self.is(value))
    }
}

/// What a string was before patches came. All that have items in it keep the same copy, as any may be last to leave.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(in crate::patch) struct Origin {
    pub(super) field: Path,
    /// The latest that were not patches.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) owners: Vec<Entry>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) hollows: Vec<Hollow>,
}

fn is_base64(object: &Object, field: &Path) -> bool {
    (object.is_secret() && field.starts_with_fields(&["data"]))
        || (object.is("", "ConfigMap") && field.starts_with_fields(&["binaryData"]))
}

/// The document in a field of `content`, which is some state of the object.
pub(super) fn open(
    object: &Object,
    content: &Value,
    field: &Path,
    format: Option<Format>,
) -> Result<Document, Problem> {
    let text = match field.get(content) {
        None | Some(Value::Null) => None,
        Some(Value::String(text)) if is_base64(object, field) => {
            Some(STANDARD.decode(text).ok().and_then(|it| String::from_utf8(it).ok()).ok_or("it is not UTF-8 text")?)
        }
        Some(Value::String(text)) => Some(text.clone()),
        Some(_) => return Err("the field is not a string".to_owned()),
    };
    Document::read(text.as_deref(), format.or_else(|| Format::by_name(field)))
}

/// The document as its field stores it.
pub(super) fn close(object: &Object, field: &Path, document: &Document) -> Option<Value> {
    document.text().map(|text| if is_base64(object, field) { STANDARD.encode(text) } else { text }.into())
}

impl Record {
    /// The items that are not as the patch left them. No value is shown, as any may be sensitive.
    pub(in crate::patch) fn item_drift(&self, live: &Object, owners: &Owners) -> Vec<Drift> {
        let (mut documents, mut drift) = (BTreeMap::new(), Vec::new());
        for (number, held) in self.items.iter().enumerate() {
            let Spot { field, path } = &held.spot;
            let document = documents.entry(field).or_insert_with(|| open(live, live.json(), field, None));
            let finding = match document.as_ref().map_err(Clone::clone).and_then(|document| document.values(path)) {
                Ok(values) if held.holds(&values) => continue,
                Ok(values) => if values.is_empty() { "removed" } else { "changed" }.to_owned(),
                Err(problem) => format!("unreadable: {problem}"),
            };
            let writers = Vec::from_iter(owners.names(field)).join(", ");
            let by = if writers.is_empty() { writers } else { format!("; the text was last written by {writers}") };
            drift.push(Drift { path: held.spot.name(live.is_secret(), number), description: finding + &by });
        }
        drift
    }
}
