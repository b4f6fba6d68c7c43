//! Terraform's values and types.

use std::{collections::BTreeMap, fmt};

use serde_json::{Value as Json, json};

/// The attributes and nested blocks of one block, or the entries of a map.
pub type Fields = BTreeMap<String, Value>;

/// A value. Its type is known from the schema, except within [`Value::Dynamic`].
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    /// Not set.
    #[default]
    Null,
    /// Known only after apply.
    Unknown,
    /// A boolean.
    Bool(bool),
    /// A number.
    Number(Number),
    /// A string.
    String(String),
    /// A list, a set or a tuple.
    List(Vec<Value>),
    /// A map or an object.
    Map(Fields),
    /// The value of an attribute that takes any type.
    Dynamic(Box<Dynamic>),
}

/// A value with its own type, kept so that it goes back to Terraform exactly as it came.
#[derive(Clone, Debug, PartialEq)]
pub struct Dynamic {
    /// The type.
    pub ty: Type,
    /// The value.
    pub value: Value,
}

/// A number of any precision.
#[derive(Clone, Debug, PartialEq)]
pub enum Number {
    /// One that fits an `i64`.
    Int(i64),
    /// One that an `f64` holds exactly.
    Float(f64),
    /// Any other, such as `0.1`.
    Decimal(String),
}

/// A type.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the variants are Terraform's")]
pub enum Type {
    String,
    Number,
    Bool,
    Dynamic,
    List(Box<Type>),
    Set(Box<Type>),
    Map(Box<Type>),
    Tuple(Vec<Type>),
    Object(BTreeMap<String, Type>),
}

/// One step of the path to an attribute.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// An attribute or a block.
    Name(String),
    /// A map's key, or a block's label.
    Key(String),
    /// A position in a list.
    Index(usize),
}

impl From<&str> for Step {
    fn from(name: &str) -> Self {
        Self::Name(name.to_owned())
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::String(text.to_owned())
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::Bool(flag)
    }
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self::Number(Number::Int(number))
    }
}

impl Number {
    pub(crate) fn from_text(text: &str) -> Self {
        text.parse().map_or_else(|_| Self::Decimal(text.to_owned()), Self::Int)
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(number) => number.fmt(f),
            Self::Float(number) => number.fmt(f),
            Self::Decimal(text) => f.write_str(text),
        }
    }
}

impl Value {
    /// The value without its [`Value::Dynamic`] wrapper.
    pub fn plain(&self) -> &Self {
        if let Self::Dynamic(dynamic) = self { dynamic.value.plain() } else { self }
    }

    /// Whether it is null, typed or not.
    pub fn is_null(&self) -> bool {
        *self.plain() == Self::Null
    }

    /// Whether no part of it is unknown.
    pub fn is_known(&self) -> bool {
        match self.plain() {
            Self::Unknown => false,
            Self::List(items) => items.iter().all(Self::is_known),
            Self::Map(fields) => fields.values().all(Self::is_known),
            _ => true,
        }
    }

    /// A field of a map or an object; null if there is none.
    pub fn field(&self, name: &str) -> &Self {
        if let Self::Map(fields) = self.plain() { fields.get(name).unwrap_or(&Self::Null) } else { &Self::Null }
    }

    /// The value as JSON. A null in a map means "not set", and is left out; `unknown` stands for what is not known.
    pub fn to_json(&self, unknown: &Json) -> Json {
        match self {
            Self::Null => Json::Null,
            Self::Unknown => unknown.clone(),
            Self::Bool(flag) => (*flag).into(),
            Self::Number(Number::Int(number)) => (*number).into(),
            Self::Number(number) => number.to_string().parse().unwrap_or(Json::Null),
            Self::String(text) => text.as_str().into(),
            Self::List(items) => items.iter().map(|item| item.to_json(unknown)).collect(),
            Self::Map(fields) => {
                let set = fields.iter().filter(|(_, field)| !field.is_null());
                set.map(|(name, field)| (name.clone(), field.to_json(unknown))).collect()
            }
            Self::Dynamic(dynamic) => dynamic.value.to_json(unknown),
        }
    }
}

/// As an HCL literal would arrive: objects and tuples.
impl From<&Json> for Dynamic {
    fn from(json: &Json) -> Self {
        let (ty, value) = match json {
            Json::Null => (Type::Dynamic, Value::Null),
            Json::Bool(flag) => (Type::Bool, Value::Bool(*flag)),
            Json::Number(number) => (Type::Number, Value::Number(Number::from_text(&number.to_string()))),
            Json::String(text) => (Type::String, Value::String(text.clone())),
            Json::Array(items) => {
                let (types, values) = items.iter().map(Self::from).map(|item| (item.ty, item.value)).unzip();
                (Type::Tuple(types), Value::List(values))
            }
            Json::Object(fields) => {
                let fields = fields.iter().map(|(name, field)| (name, Self::from(field)));
                let (types, values) =
                    fields.map(|(name, it)| ((name.clone(), it.ty), (name.clone(), it.value))).unzip();
                (Type::Object(types), Value::Map(values))
            }
        };
        Self { ty, value }
    }
}

impl Type {
    pub(crate) fn to_json(&self) -> Json {
        match self {
            Self::String => json!("string"),
            Self::Number => json!("number"),
            Self::Bool => json!("bool"),
            Self::Dynamic => json!("dynamic"),
            Self::List(item) => json!(["list", item.to_json()]),
            Self::Set(item) => json!(["set", item.to_json()]),
            Self::Map(item) => json!(["map", item.to_json()]),
            Self::Tuple(items) => Json::Array(vec!["tuple".into(), items.iter().map(Self::to_json).collect()]),
            Self::Object(fields) => Json::Array(vec![
                "object".into(),
                fields.iter().map(|(name, ty)| (name.clone(), ty.to_json())).collect(),
            ]),
        }
    }

    pub(crate) fn from_json(json: &Json) -> Option<Self> {
        let inner = || Self::from_json(&json[1]).map(Box::new);
        Some(match json.as_str().or_else(|| json[0].as_str())? {
            "string" => Self::String,
            "number" => Self::Number,
            "bool" => Self::Bool,
            "dynamic" => Self::Dynamic,
            "list" => Self::List(inner()?),
            "set" => Self::Set(inner()?),
            "map" => Self::Map(inner()?),
            "tuple" => Self::Tuple(json[1].as_array()?.iter().map(Self::from_json).collect::<Option<_>>()?),
            "object" => {
                let fields = json[1].as_object()?.iter().map(|(name, ty)| Some((name.clone(), Self::from_json(ty)?)));
                Self::Object(fields.collect::<Option<_>>()?)
            }
            _ => return None,
        })
    }

    /// The type of the item at a position of a list, a set or a tuple.
    pub(crate) fn item(&self, position: usize) -> Option<&Self> {
        match self {
            Self::List(item) | Self::Set(item) => Some(item),
            Self::Tuple(items) => items.get(position),
            _ => None,
        }
    }

    /// The type of a field of a map or an object.
    pub(crate) fn field(&self, name: &str) -> Option<&Self> {
        match self {
            Self::Map(item) => Some(item),
            Self::Object(fields) => fields.get(name),
            _ => None,
        }
    }
}

/// As HCL writes it.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::String => f.write_str("string"),
            Self::Number => f.write_str("number"),
            Self::Bool => f.write_str("bool"),
            Self::Dynamic => f.write_str("any"),
            Self::List(item) => write!(f, "list({item})"),
            Self::Set(item) => write!(f, "set({item})"),
            Self::Map(item) => write!(f, "map({item})"),
            Self::Tuple(_) => f.write_str("tuple"),
            Self::Object(_) => f.write_str("object"),
        }
    }
}
