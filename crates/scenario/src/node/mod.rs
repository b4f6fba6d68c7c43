//! A YAML document as a tree that keeps its lines, so that it can be filled in first and given its type afterwards.

mod typed;

use std::fmt;

use kubesync_objects::yaml;
use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeOwned, IntoDeserializer as _},
};
use serde_json::Value;
use serde_saphyr::Spanned;

use crate::placeholder::{self, Lookup};

/// A part of a document.
#[derive(Clone, Debug)]
pub struct Node {
    /// Where it starts, counting from 1.
    pub line: u64,
    pub(crate) content: Content,
}

#[derive(Clone, Debug)]
pub(crate) enum Content {
    /// With its spelling, for where text is wanted and it reads as a number, as the tag `1.10` does.
    Scalar(Value, String),
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
}

/// What is wrong with a part of a document. It never quotes a value, which may be a Secret's.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// Where, if that is known.
    pub line: Option<u64>,
    /// What.
    pub message: String,
}

impl From<yaml::Error> for Error {
    fn from(error: yaml::Error) -> Self {
        Self { line: error.line, message: error.problem.to_string() }
    }
}

impl Node {
    /// Reads each document that is not empty.
    pub(crate) fn documents(text: &str) -> Result<Vec<Self>, Error> {
        let (documents, source) = yaml::read_with_source::<Spanned<Raw>>(text)?;
        Ok(documents.into_iter().map(|raw| Self::of(raw, &source)).collect())
    }

    fn of(raw: Spanned<Raw>, source: &str) -> Self {
        let content = match raw.value {
            Raw::Scalar(Value::String(text)) => Content::Scalar(text.into(), String::new()),
            Raw::Scalar(value) => {
                let span = raw.defined.span();
                let range = span.byte_offset().zip(span.byte_len()).and_then(|(start, length)| {
                    Some(usize::try_from(start).ok()?..usize::try_from(start + length).ok()?)
                });
                let spelling =
                    range.and_then(|range| source.get(range)).map_or_else(|| value.to_string(), str::to_owned);
                Content::Scalar(value, spelling)
            }
            Raw::List(items) => Content::List(items.into_iter().map(|item| Self::of(item, source)).collect()),
            Raw::Map(entries) => {
                let key = |key: Spanned<String>| Self::from_json(key.value.into(), key.referenced.line());
                Content::Map(entries.into_iter().map(|(name, value)| (key(name), Self::of(value, source))).collect())
            }
        };
        Self { line: raw.referenced.line(), content }
    }

    /// JSON, all of it on one line.
    pub(crate) fn from_json(json: Value, line: u64) -> Self {
        let node = |json| Self::from_json(json, line);
        let content = match json {
            Value::Array(items) => Content::List(items.into_iter().map(node).collect()),
            Value::Object(fields) => {
                Content::Map(fields.into_iter().map(|(key, it)| (node(key.into()), node(it))).collect())
            }
            Value::String(_) => Content::Scalar(json, String::new()),
            scalar => Content::Scalar(scalar.clone(), scalar.to_string()),
        };
        Self { line, content }
    }

    /// Gives it a type.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Error> {
        T::deserialize(self).map_err(|error| self.locate(error))
    }

    pub(crate) fn error(&self, message: impl fmt::Display) -> Error {
        Error { line: Some(self.line), message: message.to_string() }
    }

    fn locate(&self, error: Error) -> Error {
        Error { line: error.line.or(Some(self.line)), ..error }
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(self.content, Content::Scalar(Value::Null, _))
    }

    /// A scalar other than null, as it is written.
    pub(crate) fn text(&self) -> Option<&str> {
        match &self.content {
            Content::Scalar(value, spelling) if !value.is_null() => value.as_str().or(Some(spelling)),
            _ => None,
        }
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = (&str, &Self)> {
        let entries = if let Content::Map(entries) = &self.content { entries.as_slice() } else { &[] };
        entries.iter().map(|(key, value)| (key.text().unwrap_or_default(), value))
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Self> {
        self.entries().find(|(name, _)| *name == key).map(|(_, value)| value)
    }

    /// Removes an entry of a map.
    pub(crate) fn take(&mut self, key: &str) -> Option<Self> {
        let Content::Map(entries) = &mut self.content else { return None };
        let position = entries.iter().position(|(name, _)| name.text() == Some(key))?;
        Some(entries.remove(position).1)
    }

    /// Adds an entry to a map.
    pub(crate) fn insert(&mut self, key: &str, value: Self) {
        if let Content::Map(entries) = &mut self.content {
            entries.push((Self::from_json(key.into(), value.line), value));
        }
    }

    /// Replaces the placeholders in all its text, keys included.
    pub(crate) fn fill(&mut self, lookup: &mut Lookup<'_>) -> Result<(), Error> {
        match &mut self.content {
            Content::Scalar(Value::String(text), _) if text.contains("${") => {
                let filled = placeholder::fill(text, lookup).map_err(|problem| self.error(problem))?;
                *self = Self::from_json(filled, self.line);
                Ok(())
            }
            Content::Scalar(..) => Ok(()),
            Content::List(items) => items.iter_mut().try_for_each(|item| item.fill(lookup)),
            Content::Map(entries) => entries.iter_mut().try_for_each(|(key, value)| {
                key.fill(lookup)?;
                *key = Self::from_json(key.parse::<String>()?.into(), key.line);
                value.fill(lookup)
            }),
        }
    }
}

/// A node as the YAML reader gives it.
enum Raw {
    Scalar(Value),
    List(Vec<Spanned<Raw>>),
    Map(Vec<(Spanned<String>, Spanned<Raw>)>),
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(RawVisitor)
    }
}

struct RawVisitor;

macro_rules! scalars {
    ($($visit:ident: $type:ty),*) => {
        $(fn $visit<E: de::Error>(self, value: $type) -> Result<Raw, E> {
            Value::deserialize(value.into_deserializer()).map(Raw::Scalar)
        })*
    };
}

impl<'de> de::Visitor<'de> for RawVisitor {
    type Value = Raw;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("YAML")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E: de::Error>(self) -> Result<Raw, E> {
        Ok(Raw::Scalar(Value::Null))
    }

    fn visit_none<E: de::Error>(self) -> Result<Raw, E> {
        self.visit_unit()
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut list: A) -> Result<Raw, A::Error> {
        std::iter::from_fn(|| list.next_element().transpose()).collect::<Result<_, _>>().map(Raw::List)
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Raw, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Raw::Map)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn a_number_keeps_its_spelling_where_text_is_wanted() {
        let node = &Node::documents("{é: word, tag: &a 1.10, again: *a, flag: yes}").unwrap()[0];
        let texts: BTreeMap<String, String> = node.parse().unwrap();
        assert_eq!(texts.into_values().collect::<Vec<_>>(), ["1.10", "yes", "1.10", "word"]);
        assert_eq!(node.parse::<Value>().unwrap()["tag"], 1.1);
    }
}
