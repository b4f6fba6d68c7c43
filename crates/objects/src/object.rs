//! Objects of any kind.

use std::{borrow::Cow, fmt, sync::Arc};

use kubesync_meta::reference::group_of;
pub use kubesync_meta::reference::{ObjectId, ObjectRef};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};

/// A Kubernetes object: JSON that has an `apiVersion`, a `kind` and a name. Clones share it until one changes.
#[derive(Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "Value")]
pub struct Object(Arc<Value>);

impl Serialize for Object {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.json().serialize(serializer)
    }
}

/// Why some JSON is not an object.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidObject {
    /// It is a list or a scalar.
    #[error("expected a Kubernetes object: a map with apiVersion, kind and metadata")]
    NotAMap,
    /// A field that names the object is missing.
    #[error("{0} must be a string that is not empty")]
    Missing(&'static str),
    /// A field that holds labels or the like has another type.
    #[error("{0} must be {1}")]
    WrongType(String, &'static str),
}

impl TryFrom<Value> for Object {
    type Error = InvalidObject;

    fn try_from(json: Value) -> Result<Self, Self::Error> {
        if !json.is_object() {
            return Err(InvalidObject::NotAMap);
        }
        let metadata = &json["metadata"];
        let names =
            [("apiVersion", &json["apiVersion"]), ("kind", &json["kind"]), ("metadata.name", &metadata["name"])];
        if let Some((field, _)) = names.iter().find(|(_, value)| value.as_str().is_none_or(str::is_empty)) {
            return Err(InvalidObject::Missing(field));
        }
        if !metadata["namespace"].is_null() && !metadata["namespace"].is_string() {
            return Err(InvalidObject::WrongType("metadata.namespace".to_owned(), "a string"));
        }
        for field in ["labels", "annotations"] {
            if !metadata[field].is_null() && !metadata[field].is_object() {
                return Err(InvalidObject::WrongType(format!("metadata.{field}"), "a map"));
            }
        }
        Ok(Self(json.into()))
    }
}

/// Only the name, so that a Secret cannot reach a log this way.
impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Object({self})")
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.reference(), f)
    }
}

impl Object {
    /// An object with nothing but its name.
    pub fn new(target: &ObjectRef) -> Self {
        let ObjectRef { api_version, kind, namespace, name } = target;
        let mut object = Self(json!({ "apiVersion": api_version, "kind": kind, "metadata": { "name": name } }).into());
        object.set_namespace(namespace.as_deref());
        object
    }

    /// The whole object.
    pub fn json(&self) -> &Value {
        &self.0
    }

    /// The whole object. The caller must leave `metadata` a map.
    pub fn json_mut(&mut self) -> &mut Value {
        Arc::make_mut(&mut self.0)
    }

    /// The whole object.
    pub fn into_json(self) -> Value {
        Arc::unwrap_or_clone(self.0)
    }

    /// The object as a typed one.
    pub fn parse<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        let Cow::Owned(owners) = self.managed_fields() else { return T::deserialize(self.json()) };
        let mut json = self.json().clone();
        json["metadata"]["managedFields"] = owners;
        T::deserialize(json)
    }

    /// Its `apiVersion`.
    pub fn api_version(&self) -> &str {
        self.0["apiVersion"].as_str().unwrap_or_default()
    }

    /// Its API group; empty for the core group.
    pub fn group(&self) -> &str {
        group_of(self.api_version())
    }

    /// Its kind.
    pub fn kind(&self) -> &str {
        self.0["kind"].as_str().unwrap_or_default()
    }

    /// Whether it has that group and kind.
    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind() == kind && self.group() == group
    }

    /// Its name.
    pub fn name(&self) -> &str {
        self.metadata("name").unwrap_or_default()
    }

    /// Its namespace, if it names one.
    pub fn namespace(&self) -> Option<&str> {
        self.metadata("namespace")
    }

    /// Its uid; empty unless it came from a server.
    pub fn uid(&self) -> &str {
        self.metadata("uid").unwrap_or_default()
    }

    /// Its resource version; empty unless it came from a server.
    pub fn resource_version(&self) -> &str {
        self.metadata("resourceVersion").unwrap_or_default()
    }

    /// Whether its deletion has begun.
    pub fn is_terminating(&self) -> bool {
        self.metadata("deletionTimestamp").is_some()
    }

    /// Its finalizers.
    pub fn finalizers(&self) -> impl Iterator<Item = &str> {
        self.0["metadata"]["finalizers"].as_array().into_iter().flatten().filter_map(Value::as_str)
    }

    /// One of its labels.
    pub fn label(&self, key: &str) -> Option<&str> {
        self.0["metadata"]["labels"][key].as_str()
    }

    /// One of its annotations.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.0["metadata"]["annotations"][key].as_str()
    }

    /// All of its annotations.
    pub fn annotations(&self) -> impl Iterator<Item = (&str, &str)> {
        let all = self.0["metadata"]["annotations"].as_object().into_iter().flat_map(Map::iter);
        all.filter_map(|(key, value)| Some((key.as_str(), value.as_str()?)))
    }

    /// Sets a label.
    pub fn set_label(&mut self, key: &str, value: impl Into<String>) {
        self.json_mut()["metadata"]["labels"][key] = Value::String(value.into());
    }

    /// Sets an annotation.
    pub fn set_annotation(&mut self, key: &str, value: impl Into<String>) {
        self.json_mut()["metadata"]["annotations"][key] = Value::String(value.into());
    }

    /// Sets or removes its namespace.
    pub fn set_namespace(&mut self, namespace: Option<&str>) {
        match namespace {
            Some(_) if namespace == self.namespace() => {}
            Some(namespace) => self.json_mut()["metadata"]["namespace"] = namespace.into(),
            None => self.remove_metadata("namespace"),
        }
    }

    /// Gives it the namespace that it will have: none, its own, or else `default`.
    pub fn place(&mut self, namespaced: bool, default: &str) {
        let namespace = namespaced.then(|| self.namespace().unwrap_or(default).to_owned());
        self.set_namespace(namespace.as_deref());
    }

    /// Removes what only a server writes, so that an exported object can be applied. `status` stays.
    pub fn remove_server_fields(&mut self) {
        for field in ["uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink"] {
            self.remove_metadata(field);
        }
    }

    /// Where to send requests for it.
    pub fn reference(&self) -> ObjectRef {
        ObjectRef::new(self.api_version(), self.kind(), self.namespace(), self.name())
    }

    /// What it is in every version.
    pub fn id(&self) -> ObjectId {
        self.reference().id()
    }

    /// The group and kind that it defines, if it is a CRD.
    pub fn defined_kind(&self) -> Option<(&str, &str)> {
        let spec = self.is("apiextensions.k8s.io", "CustomResourceDefinition").then(|| &self.0["spec"])?;
        spec["group"].as_str().zip(spec["names"]["kind"].as_str())
    }

    fn metadata(&self, field: &str) -> Option<&str> {
        self.0["metadata"][field].as_str().filter(|text| !text.is_empty())
    }

    fn remove_metadata(&mut self, field: &str) {
        // Looked for first, since a write copies a shared object.
        if self.0["metadata"].get(field).is_some()
            && let Some(metadata) = self.json_mut()["metadata"].as_object_mut()
        {
            metadata.remove(field);
        }
    }
}
