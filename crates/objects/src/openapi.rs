//! A kind's schema, as the server publishes it.

use std::{
    collections::{HashMap, hash_map::Entry},
    sync::Arc,
};

use kubesync_api::schema::{Schema, Type};
use serde::Deserialize;
use serde_json::Value;

use crate::{Cause, Cluster, Error, Path, Step, deadline::Backoff};

/// The schema of one kind, and the definitions that it refers to.
#[derive(Clone, Debug, Default)]
pub struct KindSchema {
    root: Schema,
    definitions: HashMap<String, Schema>,
}

/// Schemas by API version and kind.
pub(crate) type Cache = tokio::sync::Mutex<HashMap<String, Arc<KindSchema>>>;

#[derive(Deserialize)]
struct Document {
    components: Components,
}

#[derive(Deserialize)]
struct Components {
    schemas: HashMap<String, Definition>,
}

#[derive(Deserialize)]
struct Definition {
    #[serde(rename = "x-kubernetes-group-version-kind", default)]
    kinds: Vec<kubesync_api::sync::Gvk>,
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

impl Cluster {
    /// Reads a served kind's schema. That of a built-in kind cannot change, and is remembered.
    pub async fn schema(&self, api_version: &str, kind: &str) -> Result<Arc<KindSchema>, Error> {
        // The group of a CRD has a dot.
        if api_version.contains('.') {
            return self.read_schema(api_version, kind).await.map(Arc::new);
        }
        let mut known = self.schemas().lock().await;
        Ok(Arc::clone(match known.entry(format!("{api_version}/{kind}")) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(self.read_schema(api_version, kind).await?.into()),
        }))
    }

    /// The schema of a new CRD is published a moment after its kind.
    async fn read_schema(&self, api_version: &str, kind: &str) -> Result<KindSchema, Error> {
        let version = api_version.rsplit('/').next().unwrap_or_default();
        let mut backoff = Backoff::default();
        loop {
            let schemas =
                self.openapi::<Document>(api_version).await?.map(|it| it.components.schemas).unwrap_or_default();
            let defines = |it: &&Definition| it.kinds.iter().any(|gvk| gvk.kind == kind && gvk.version == version);
            if let Some(root) = schemas.values().find(defines).map(|definition| definition.schema.clone()) {
                let definitions = schemas.into_iter().map(|(name, definition)| (name, definition.schema)).collect();
                return Ok(KindSchema { root, definitions });
            }
            let cause = Cause::NotYet("the server does not publish it".to_owned());
            self.pause(&mut backoff, Error::new(format!("read the schema of {kind}"), cause)).await?;
        }
    }
}
