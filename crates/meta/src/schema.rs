//! The part of OpenAPI that Kubernetes uses, read from a server or generated from a Rust type.

use std::collections::BTreeMap;

use schemars::{JsonSchema, generate::SchemaSettings, transform::RecursiveTransform};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    duration::{GoDuration, is_prometheus_duration},
    quantity::Quantity,
};

/// The shape of a value.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
#[expect(missing_docs, reason = "the fields are OpenAPI's")]
pub struct Schema {
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub kind: Option<Type>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub description: String,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub properties: BTreeMap<String, Schema>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub required: Vec<String>,
    #[serde(deserialize_with = "schema_or_flag", skip_serializing_if = "Option::is_none")]
    pub additional_properties: Option<Box<Schema>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub items: Option<Box<Schema>>,
    #[serde(rename = "enum", skip_serializing_if = "Vec::is_empty")]
    pub allowed: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub minimum: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub maximum: Option<f64>,
    /// Not written into CRDs: like upstream's, they leave these checks to their clients.
    #[serde(skip_serializing)]
    pub format: Format,
    #[serde(rename = "$ref", skip_serializing)]
    pub reference: Option<String>,
    #[serde(skip_serializing)]
    pub all_of: Vec<Schema>,
    #[serde(rename = "x-kubernetes-int-or-string", skip_serializing_if = "std::ops::Not::not")]
    pub int_or_string: bool,
    #[serde(rename = "x-kubernetes-preserve-unknown-fields", skip_serializing_if = "std::ops::Not::not")]
    pub preserve_unknown_fields: bool,
    #[serde(rename = "x-kubernetes-list-type", skip_serializing_if = "Option::is_none")]
    pub list_type: Option<Merging>,
    #[serde(rename = "x-kubernetes-list-map-keys", skip_serializing_if = "Vec::is_empty")]
    pub list_map_keys: Vec<String>,
    #[serde(rename = "x-kubernetes-map-type", skip_serializing_if = "Option::is_none")]
    pub map_type: Option<Merging>,
}

/// A JSON type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "the variants are JSON's")]
pub enum Type {
    Object,
    Array,
    String,
    Integer,
    Number,
    Boolean,
}

/// How the server merges a list or a map.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Merging {
    /// It is replaced as a whole.
    Atomic,
    /// A list whose items are told apart by their value.
    Set,
    /// A list whose items are told apart by key fields.
    Map,
    /// A map that merges key by key.
    Granular,
}

/// What a string holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    /// A [`GoDuration`].
    GoDuration,
    /// A duration as Prometheus writes them.
    PrometheusDuration,
    /// A Prometheus series selector.
    PrometheusSelector,
    /// A [`Quantity`].
    Quantity,
    /// An absolute URL.
    Uri,
    /// Anything.
    #[default]
    #[serde(other)]
    Text,
}

impl Format {
    /// Says what is wrong with the text, if anything.
    pub fn check(self, text: &str) -> Result<(), String> {
        match self {
            Self::GoDuration => text.parse::<GoDuration>().map(drop).map_err(|error| error.to_string()),
            Self::PrometheusDuration if is_prometheus_duration(text) => Ok(()),
            Self::PrometheusDuration => Err(format!("{text:?} is not a Prometheus duration, such as 30s or 1m30s")),
            Self::PrometheusSelector => crate::prometheus::check_selector(text),
            Self::Quantity => match text.parse::<Quantity>() {
                Ok(amount) if amount < Quantity::ZERO => Err(format!("{text:?} is negative")),
                parsed => parsed.map(drop).map_err(|error| error.to_string()),
            },
            // The URL may hold a password, so it is not repeated.
            Self::Uri => url::Url::parse(text).map(drop).map_err(|error| format!("this is not a URL: {error}")),
            Self::Text => Ok(()),
        }
    }
}

impl Schema {
    /// The structural schema of a Rust type, with its doc comments as descriptions.
    ///
    /// # Panics
    /// If the type has no structural schema, which no input can cause.
    pub fn of<T: JsonSchema>() -> Self {
        let settings = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
        let generator = settings.with_transform(RecursiveTransform(make_structural)).into_generator();
        serde_json::from_value(generator.into_root_schema_for::<T>().to_value()).expect("a structural schema")
    }

    /// The schema of a field, some levels down.
    pub fn at_mut(&mut self, path: &[&str]) -> Option<&mut Self> {
        path.iter().try_fold(self, |schema, name| schema.properties.get_mut(*name))
    }

    /// Says what is wrong with a string or a number, if anything.
    pub fn check(&self, value: &Value) -> Result<(), String> {
        if !self.allowed.is_empty() && !self.allowed.contains(value) {
            let allowed: Vec<String> = self.allowed.iter().map(Value::to_string).collect();
            return Err(format!("{value} is not one of {}", allowed.join(", ")));
        }
        if let Some(text) = value.as_str() {
            return self.format.check(text);
        }
        match (value.as_f64(), self.minimum, self.maximum) {
            (Some(_), ..) if self.kind == Some(Type::Integer) && !value.is_i64() => {
                Err(format!("{value} is not a whole number"))
            }
            (Some(number), Some(minimum), _) if number < minimum => Err(format!("{value} is less than {minimum}")),
            (Some(number), _, Some(maximum)) if number > maximum => Err(format!("{value} is more than {maximum}")),
            _ => Ok(()),
        }
    }
}

/// Rewrites what schemars makes of `Option` and of documented enums, which Kubernetes refuses.
fn make_structural(schema: &mut schemars::Schema) {
    let Some(fields) = schema.as_object_mut() else { return };
    if let Some(Value::Array(mut choices)) = fields.remove("anyOf")
        && let Value::Object(some) = choices.swap_remove(0)
    {
        for (key, value) in some {
            fields.entry(key).or_insert(value);
        }
    }
    if let Some(Value::Array(variants)) = fields.remove("oneOf") {
        fields.insert("enum".to_owned(), variants.iter().map(|variant| variant["const"].clone()).collect());
        fields.insert("type".to_owned(), json!("string"));
    }
    if let Some(Value::Array(types)) = fields.get("type") {
        fields.insert("type".to_owned(), types[0].clone());
    }
    if let Some(Value::Array(allowed)) = fields.get_mut("enum") {
        allowed.retain(|value| !value.is_null());
    }
    // `#[serde(default)]` is for reading; only `x-default` asks the server to fill a field in.
    fields.remove("default");
    if let Some(default) = fields.remove("x-default") {
        fields.insert("default".to_owned(), default);
    }
}

fn schema_or_flag<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Box<Schema>>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Either {
        Flag(bool),
        Schema(Box<Schema>),
    }
    Ok(match Either::deserialize(deserializer)? {
        Either::Flag(allowed) => allowed.then(Box::default),
        Either::Schema(schema) => Some(schema),
    })
}

/// A field that holds a number or a string, such as a port or a quantity.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(untagged)]
pub enum IntOrString {
    /// A number.
    Int(i64),
    /// A string.
    String(String),
}

impl JsonSchema for IntOrString {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "IntOrString".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "x-kubernetes-int-or-string": true })
    }
}
