//! Gives a [`Node`] a type, with the line of whatever does not fit.

use std::fmt;

use kubesync_objects::did_you_mean;
use serde::{
    Deserializer,
    de::{
        self, IntoDeserializer, Visitor,
        value::{MapDeserializer, SeqDeserializer},
    },
    forward_to_deserialize_any,
};
use serde_json::Value;

use super::{Content, Error, Node};

impl de::Error for Error {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self { line: None, message: message.to_string() }
    }

    fn invalid_type(_: de::Unexpected<'_>, expected: &dyn de::Expected) -> Self {
        Self::custom(format_args!("expected {expected}"))
    }

    fn unknown_variant(word: &str, known: &'static [&'static str]) -> Self {
        unknown("word", word, known)
    }

    fn unknown_field(key: &str, known: &'static [&'static str]) -> Self {
        unknown("key", key, known)
    }
}

fn unknown(what: &str, word: &str, known: &[&str]) -> Error {
    let hint = did_you_mean(word, known.iter().copied());
    let expected = if known.is_empty() { "none".to_owned() } else { format!("one of {}", known.join(", ")) };
    de::Error::custom(format_args!("unknown {what} `{word}`, expected {expected}{hint}"))
}

impl IntoDeserializer<'_, Error> for &Node {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// A variable from the command line is text, and may stand where a number or a boolean is wanted.
macro_rules! from_text_too {
    ($($method:ident)*) => {
        $(fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            match &self.content {
                Content::Scalar(Value::String(text), _) if let Ok(value) = text.parse() => {
                    (&Node::from_json(value, self.line)).deserialize_any(visitor)
                }
                _ => self.deserialize_any(visitor),
            }
        })*
    };
}

impl<'de> Deserializer<'de> for &Node {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let visited = match &self.content {
            Content::Scalar(Value::Bool(flag), _) => visitor.visit_bool(*flag),
            Content::Scalar(Value::String(text), _) => visitor.visit_str(text),
            Content::Scalar(Value::Number(number), _) => match (number.as_u64(), number.as_i64()) {
                (Some(whole), _) => visitor.visit_u64(whole),
                (_, Some(whole)) => visitor.visit_i64(whole),
                _ => visitor.visit_f64(number.as_f64().unwrap_or_default()),
            },
            Content::Scalar(..) => visitor.visit_unit(),
            Content::List(items) => visitor.visit_seq(SeqDeserializer::new(items.iter())),
            Content::Map(entries) => visitor.visit_map(MapDeserializer::new(entries.iter().map(|(key, it)| (key, it)))),
        };
        visited.map_err(|error| self.locate(error))
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.text() {
            Some(text) => visitor.visit_str(text).map_err(|error| self.locate(error)),
            None if self.is_null() => Err(self.error("null is not allowed here")),
            None => Err(self.error("expected text")),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.is_null() { visitor.visit_none() } else { visitor.visit_some(self).map_err(|error| self.locate(error)) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.content {
            Content::List(_) => self.deserialize_any(visitor),
            _ if self.is_null() => {
                (&Node { line: self.line, content: Content::List(Vec::new()) }).deserialize_any(visitor)
            }
            _ => Err(self.error("expected a list")),
        }
    }

    /// People write `synced:` as often as `synced: {}`.
    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.content {
            Content::Map(_) => self.deserialize_any(visitor),
            _ if self.is_null() => {
                (&Node { line: self.line, content: Content::Map(Vec::new()) }).deserialize_any(visitor)
            }
            _ => Err(self.error("expected a map, written as `key: value`")),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Error> {
        self.deserialize_map(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Error> {
        let word = self.text().ok_or_else(|| self.error("expected a word"))?;
        visitor.visit_enum(word.into_deserializer()).map_err(|error| self.locate(error))
    }

    from_text_too!(deserialize_bool deserialize_u16 deserialize_u32);

    forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u64 f32 f64 char bytes byte_buf unit unit_struct tuple tuple_struct identifier ignored_any
    }
}
