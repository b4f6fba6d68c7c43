//! Between [`Value`]s and Rust types.

use std::{collections::BTreeMap, fmt::Display, ops::Deref, str::FromStr};

use crate::{Diagnostic, Dynamic, Fields, NestedBlock, Nesting, Number, Result, Schema, Step, Type, Value};

/// A Rust type that stands for a value.
pub trait Codec: Sized {
    /// An error is the user's to read, and points at the attribute.
    fn decode(value: Value) -> Result<Self>;
    /// The value.
    fn encode(self) -> Value;
}

/// A Rust type that stands for an attribute's value.
pub trait Typed: Codec {
    /// The attribute's type.
    fn ty() -> Type;
}

/// A struct that stands for a block. Its doc comments are the block's documentation.
///
/// ```
/// use kubesync_plugin::{Attr, Block};
///
/// /// A file on disk.
/// #[derive(Block)]
/// struct File {
///     /// Where it is.
///     #[tf(required, replace)]
///     path: Attr<String>,
///     /// Whether anyone may read it.
///     #[tf(default = false)]
///     public: Attr<bool>,
/// }
/// assert!(File::schema().attributes["path"].required);
/// ```
///
/// Each word in `#[tf(…)]` calls that method of [`Attribute`](crate::Attribute). Besides, `block` marks a
/// [`Nested`] block, and `flatten` a block whose fields stand among this one's.
pub trait Block: Sized {
    /// What it may hold.
    fn schema() -> Schema;
    /// Takes its own fields, and leaves the rest.
    fn take(fields: &mut Fields) -> Result<Self>;
    /// Adds its own fields.
    fn put(self, fields: &mut Fields);
}

/// The type of a field that holds nested blocks: `Attr<B>`, `Attr<Vec<B>>`, `Attr<Blocks<B>>` or
/// `Attr<BTreeMap<String, B>>`.
pub trait Nested: Codec {
    /// Its schema.
    fn nested(description: &str) -> NestedBlock;
}

/// Decodes one field of a block.
pub fn take_field<T: Codec>(fields: &mut Fields, name: &str) -> Result<T> {
    T::decode(fields.remove(name).unwrap_or_default()).map_err(|error| error.at(name))
}

/// A value that may be null or unknown.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Attr<T> {
    /// Not set.
    #[default]
    Null,
    /// Known only after apply. Never treat it as not set.
    Unknown,
    /// Set; but parts of it may be unknown.
    Known(T),
}

impl<T> Attr<T> {
    /// The value, if it is set and known.
    pub fn get(&self) -> Option<&T> {
        if let Self::Known(value) = self { Some(value) } else { None }
    }

    /// Whether it is not set.
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// Whether it is known only after apply.
    pub fn is_unknown(&self) -> bool {
        matches!(self, Self::Unknown)
    }
}

impl Attr<String> {
    /// The text, if it is set and known.
    pub fn text(&self) -> Option<&str> {
        self.get().map(String::as_str)
    }
}

impl Attr<bool> {
    /// Whether it is known to be true.
    pub fn is_true(&self) -> bool {
        self.get() == Some(&true)
    }
}

impl<T> From<Option<T>> for Attr<T> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Self::Known)
    }
}

impl From<&str> for Attr<String> {
    fn from(text: &str) -> Self {
        Self::Known(text.to_owned())
    }
}

impl<T: Codec> Codec for Attr<T> {
    fn decode(value: Value) -> Result<Self> {
        match value.plain() {
            Value::Null => Ok(Self::Null),
            Value::Unknown => Ok(Self::Unknown),
            _ => T::decode(value).map(Self::Known),
        }
    }

    fn encode(self) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Unknown => Value::Unknown,
            Self::Known(value) => value.encode(),
        }
    }
}

impl<T: Typed> Typed for Attr<T> {
    fn ty() -> Type {
        T::ty()
    }
}

/// A string that is parsed as it is decoded, so that a bad one fails validation on its attribute.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parsed<T> {
    text: String,
    value: T,
}

impl<T: Display> From<T> for Parsed<T> {
    fn from(value: T) -> Self {
        Self { text: value.to_string(), value }
    }
}

impl<T> Deref for Parsed<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: FromStr<Err: Display>> Codec for Parsed<T> {
    fn decode(value: Value) -> Result<Self> {
        let text = String::decode(value)?;
        Ok(Self { value: text.parse().map_err(|error| Diagnostic::error("Invalid value", error))?, text })
    }

    fn encode(self) -> Value {
        self.text.encode()
    }
}

impl<T: FromStr<Err: Display>> Typed for Parsed<T> {
    fn ty() -> Type {
        Type::String
    }
}

fn mismatch(wanted: &str) -> Diagnostic {
    Diagnostic::error("Invalid value", format!("expected {wanted}"))
}

macro_rules! scalar {
    ($rust:ty, $ty:expr, $wanted:literal, $inner:ident, $pattern:pat, $encoded:expr) => {
        impl Codec for $rust {
            fn decode(value: Value) -> Result<Self> {
                if let $pattern = value { Ok($inner) } else { Err(mismatch($wanted)) }
            }

            fn encode(self) -> Value {
                $encoded(self)
            }
        }

        impl Typed for $rust {
            fn ty() -> Type {
                $ty
            }
        }
    };
}

scalar!(String, Type::String, "a string", text, Value::String(text), Value::String);
scalar!(bool, Type::Bool, "true or false", flag, Value::Bool(flag), Value::Bool);
scalar!(i64, Type::Number, "a whole number", number, Value::Number(Number::Int(number)), Value::from);

impl Codec for Dynamic {
    fn decode(value: Value) -> Result<Self> {
        if let Value::Dynamic(dynamic) = value { Ok(*dynamic) } else { Err(mismatch("a value with its type")) }
    }

    fn encode(self) -> Value {
        Value::Dynamic(self.into())
    }
}

impl Typed for Dynamic {
    fn ty() -> Type {
        Type::Dynamic
    }
}

impl<T: Codec> Codec for Vec<T> {
    fn decode(value: Value) -> Result<Self> {
        let Value::List(items) = value else { return Err(mismatch("a list")) };
        items
            .into_iter()
            .enumerate()
            .map(|(at, item)| T::decode(item).map_err(|error| error.at(Step::Index(at))))
            .collect()
    }

    fn encode(self) -> Value {
        Value::List(self.into_iter().map(T::encode).collect())
    }
}

impl<T: Typed> Typed for Vec<T> {
    fn ty() -> Type {
        Type::List(T::ty().into())
    }
}

impl<T: Codec> Codec for BTreeMap<String, T> {
    fn decode(value: Value) -> Result<Self> {
        let Value::Map(entries) = value else { return Err(mismatch("a map")) };
        let decode = |(key, entry): (String, Value)| match T::decode(entry) {
            Ok(entry) => Ok((key, entry)),
            Err(error) => Err(error.at(Step::Key(key))),
        };
        entries.into_iter().map(decode).collect()
    }

    fn encode(self) -> Value {
        Value::Map(self.into_iter().map(|(key, entry)| (key, entry.encode())).collect())
    }
}

impl<T: Typed> Typed for BTreeMap<String, T> {
    fn ty() -> Type {
        Type::Map(T::ty().into())
    }
}

impl<B: Block> Codec for B {
    fn decode(value: Value) -> Result<Self> {
        let Value::Map(mut fields) = value else { return Err(mismatch("a block")) };
        B::take(&mut fields)
    }

    fn encode(self) -> Value {
        let mut fields = Fields::new();
        self.put(&mut fields);
        Value::Map(fields)
    }
}

/// Repeated blocks that have a [`Dynamic`] attribute. They can only be read, and go back to Terraform as they came.
pub struct Blocks<B> {
    tuple: Dynamic,
    blocks: Vec<B>,
}

impl<B> Deref for Blocks<B> {
    type Target = [B];

    fn deref(&self) -> &[B] {
        &self.blocks
    }
}

impl<B: Block> Codec for Blocks<B> {
    fn decode(value: Value) -> Result<Self> {
        let (tuple, schema) = (Dynamic::decode(value)?, B::schema());
        let Value::List(mut items) = tuple.value.clone() else { return Err(mismatch("blocks")) };
        // Within the tuple, a dynamic attribute has its own type, and comes without it.
        for (position, item) in items.iter_mut().enumerate() {
            let Value::Map(fields) = item else { continue };
            for (name, value) in fields {
                let is_dynamic = schema.attributes.get(name).is_some_and(|it| it.ty == Type::Dynamic);
                if let Some(ty) = tuple.ty.item(position).and_then(|it| it.field(name)).filter(|_| is_dynamic) {
                    *value = Dynamic { ty: ty.clone(), value: std::mem::take(value) }.encode();
                }
            }
        }
        Ok(Self { tuple, blocks: Vec::decode(Value::List(items))? })
    }

    fn encode(self) -> Value {
        self.tuple.encode()
    }
}

impl<B> Blocks<B> {
    /// Whether no part of them is unknown.
    pub fn is_known(&self) -> bool {
        self.tuple.value.is_known()
    }

    /// What they say, with null for what is unknown.
    pub fn to_json(&self) -> serde_json::Value {
        self.tuple.value.to_json(&serde_json::Value::Null)
    }
}

impl<B: Block> Nested for Attr<Blocks<B>> {
    fn nested(description: &str) -> NestedBlock {
        nested::<B>(Nesting::List, description)
    }
}

fn nested<B: Block>(nesting: Nesting, description: &str) -> NestedBlock {
    NestedBlock { nesting, schema: Schema { description: description.to_owned(), ..B::schema() } }
}

impl<B: Block> Nested for Attr<B> {
    fn nested(description: &str) -> NestedBlock {
        nested::<B>(Nesting::Single, description)
    }
}

impl<B: Block> Nested for Attr<Vec<B>> {
    fn nested(description: &str) -> NestedBlock {
        nested::<B>(Nesting::List, description)
    }
}

impl<B: Block> Nested for Attr<BTreeMap<String, B>> {
    fn nested(description: &str) -> NestedBlock {
        nested::<B>(Nesting::Map, description)
    }
}
