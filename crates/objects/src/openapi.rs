//! A kind's schema, as the server publishes it.

use std::collections::HashMap;

use kubesync_meta::schema::{Schema, Type};
use serde::Deserialize;
use serde_json::Value;

use crate::{Path, Step};

/// The schema of one kind, and the definitions that it refers to.
#[derive(Clone, Debug, Default)]
pub struct KindSchema {
    root: Schema,
    definitions: HashMap<String, Schema>,
}

/// The OpenAPI document of one API version.
#[derive(Deserialize)]
pub(crate) struct Document {
    components: Components,
}

impl Document {
    pub fn into_schema_of(self, version: &str, kind: &str) -> Option<KindSchema> {
        let schemas = self.components.schemas;
        let defines = |it: &&Definition| it.kinds.iter().any(|gvk| gvk.kind == kind && gvk.version == version);
        let root = schemas.values().find(defines)?.schema.clone();
        let definitions = schemas.into_iter().map(|(name, definition)| (name, definition.schema)).collect();
        Some(KindSchema { root, definitions })
    }
}

#[derive(Deserialize)]
struct Components {
    schemas: HashMap<String, Definition>,
}

#[derive(Deserialize)]
struct Definition {
    #[serde(rename = "x-kubernetes-group-version-kind", default)]
    kinds: Vec<kube::core::GroupVersionKind>,
    #[serde(flatten)]
    schema: Schema,
}

impl From<Schema> for KindSchema {
    fn from(root: Schema) -> Self {
        Self { root, definitions: HashMap::new() }
    }
}

impl KindSchema {
    /// The schema of the whole object.
    pub fn root(&self) -> &Schema {
        &self.root
    }

    /// What a schema refers to, or else itself.
    pub fn resolve<'a>(&'a self, schema: &'a Schema) -> &'a Schema {
        let reference = schema.reference.as_ref().or_else(|| schema.all_of.first()?.reference.as_ref());
        reference.and_then(|reference| self.definitions.get(reference.rsplit('/').next()?)).unwrap_or(schema)
    }

    /// Finds a field of a partial object that no object of the kind can have, by its name or by its type.
    pub fn check_partial(&self, partial: &Value) -> Result<(), String> {
        self.check_at(&self.root, &Path::default(), partial)
    }

    fn check_at(&self, schema: &Schema, path: &Path, value: &Value) -> Result<(), String> {
        let schema = self.resolve(schema);
        let wrong = |wanted: &str| Err(format!("{path} is {wanted} in the server's schema"));
        match (value, schema.kind.filter(|_| !schema.int_or_string)) {
            (Value::Object(fields), None | Some(Type::Object)) => fields.iter().try_for_each(|(name, field)| {
                let path = path.join(Step::field(name));
                match schema.properties.get(name).or(schema.additional_properties.as_deref()) {
                    Some(inner) => self.check_at(inner, &path, field),
                    None if schema.preserve_unknown_fields || schema.properties.is_empty() => Ok(()),
                    None => {
                        let hint = crate::did_you_mean(name, schema.properties.keys().map(String::as_str));
                        Err(format!("the server's schema has no field {path}{hint}"))
                    }
                }
            }),
            (Value::Array(items), Some(Type::Array)) => (items.iter().zip(0..)).try_for_each(|(item, index)| {
                schema.items.iter().try_for_each(|inner| self.check_at(inner, &path.join(Step::Index(index)), item))
            }),
            (Value::Null, _)
            | (_, None)
            | (Value::String(_), Some(Type::String))
            | (Value::Number(_), Some(Type::Integer | Type::Number))
            | (Value::Bool(_), Some(Type::Boolean)) => Ok(()),
            (_, Some(Type::String)) => wrong("text"),
            (_, Some(Type::Integer | Type::Number)) => wrong("a number"),
            (_, Some(Type::Boolean)) => wrong("true or false"),
            (_, Some(Type::Array)) => wrong("a list"),
            (_, Some(Type::Object)) => wrong("a map"),
        }
    }
}
