//! Items inside a string that holds YAML or JSON.
//!
//! The server sees one value there, and credits it to whoever wrote last, so only the undo record tells whose an item
//! is. `tree` finds the items in the text, `document` splices them in and out as `render` spells them, and `edit`
//! decides what to do, by what is `held`.

mod document;
mod edit;
mod held;
mod render;
#[cfg(test)]
mod tests;
mod tree;

use std::str::FromStr;

use serde_json::{Map, Value};

pub(super) use self::held::{Held, Origin, Spot};
use super::{InvalidPatch, Patch};
use crate::{Path, Step, path::plain};

/// A patch's share of a list or a map inside a string.
#[derive(Clone)]
pub struct Embedded {
    /// The object's field that holds the text.
    pub field: Path,
    /// The way from the top of the document to the list or the map.
    pub at: Path,
    /// How to write a document that is missing or empty. By default, the field's name tells.
    pub format: Option<Format>,
    /// What is the patch's.
    pub share: Share,
}

/// What a patch declares in a list or a map.
#[derive(Clone)]
pub enum Share {
    /// Items of a list.
    Items {
        /// The fields that tell items apart. Without any, each item is a scalar and its own key.
        key: Vec<String>,
        /// The items.
        items: Vec<Value>,
    },
    /// Entries of a map.
    Entries(Map<String, Value>),
}

/// The language of a document.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// YAML.
    Yaml,
    /// JSON.
    Json,
}

impl FromStr for Format {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name {
            "yaml" | "yml" => Ok(Self::Yaml),
            "json" => Ok(Self::Json),
            _ => Err(r#"the formats are "yaml" and "json""#),
        }
    }
}

impl Format {
    /// What a name such as `config.json` says.
    fn by_name(field: &Path) -> Option<Self> {
        let Some(Step::Field(name)) = field.0.last() else { return None };
        name.rsplit_once('.')?.1.parse().ok()
    }
}

/// One declared list item or map entry.
pub(super) struct Item {
    pub spot: Spot,
    pub value: Value,
    format: Option<Format>,
}

impl Patch {
    /// The items that it declares inside strings, in their order.
    pub(super) fn items(&self) -> Result<Vec<Item>, InvalidPatch> {
        let is_secret = self.target.api_version == "v1" && self.target.kind == "Secret";
        let mut items: Vec<Item> = Vec::new();
        for embedded in &self.embedded {
            let mut field = embedded.field.clone();
            if is_secret && field.starts_with_fields(&["stringData"]) {
                field.0[0] = Step::field("data");
            }
            let invalid = |problem: String| InvalidPatch::Field(field.clone(), problem);
            if field.0.iter().any(|step| matches!(step, Step::Index(_))) {
                return Err(invalid("picks a list item by its position; use its key, as in env[name=A]".to_owned()));
            }
            if !embedded.at.0.iter().all(|step| matches!(step, Step::Field(_))) {
                return Err(invalid("has an `at` that leads through a list; it may only lead through maps".to_owned()));
            }
            for (step, value) in embedded.share.members().map_err(invalid)? {
                let spot = Spot { field: field.clone(), path: embedded.at.join(step) };
                if items.iter().any(|other| other.spot.overlaps(&spot)) {
                    let name = spot.name(is_secret, items.len());
                    return Err(InvalidPatch::Field(name, "is declared twice".to_owned()));
                }
                items.push(Item { spot, value: value.clone(), format: embedded.format });
            }
        }
        Ok(items)
    }
}

impl Share {
    /// Keys are compared as text, so that the account `"012345678901"` is found where it has no quotes.
    fn members(&self) -> Result<Vec<(Step, &Value)>, String> {
        let (key, items) = match self {
            Self::Entries(entries) => return Ok(entries.iter().map(|(name, it)| (Step::field(name), it)).collect()),
            Self::Items { key, items } => (key, items),
        };
        let text = |value: &Value| {
            (!value.is_null() && !value.is_array() && !value.is_object()).then(|| Value::from(plain(value)))
        };
        let step = |item: &Value| {
            if key.is_empty() {
                let problem = "needs a `key` that tells its items apart, unless each is a string or a number";
                return text(item).map(Step::Value).ok_or_else(|| problem.to_owned());
            }
            let fields: Option<_> = key.iter().map(|name| Some((name.clone(), text(item.get(name)?)?))).collect();
            fields.map(Step::Key).ok_or_else(|| format!("needs {} in each item", key.join(" and ")))
        };
        items.iter().map(|item| Ok((step(item)?, item))).collect()
    }
}
