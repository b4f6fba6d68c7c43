//! The objects that histories are about. `$NS` stands for the history's own namespace, which makes each name unique.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::{Value, json};

/// The namespace that is always there.
pub const HOME: &str = "$NS";
const NAMESPACES: [&str; 2] = ["$NS-red", "$NS-blue"];
const CRDS: [&str; 2] = ["widgets.$NS.test", "gadgets.$NS.test"];

/// Someone else's objects, which are only ever patched.
pub const PATCHED: [Key; 2] = [
    Key { kind: Kind::ConfigMap, namespace: Some(HOME), name: "vendor-settings" },
    Key { kind: Kind::Secret, namespace: Some(HOME), name: "vendor-secret" },
];
/// The keys of their `data` that each state patches. The vendor sets the first, and not the second.
pub const PATCHED_FIELDS: [[&str; 2]; 2] = [["a", "b"], ["c", "d"]];

/// An annotation that keeps an object.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Keep {
    Helm,
    ConfigSync,
}

impl Keep {
    pub const ALL: [Self; 2] = [Self::Helm, Self::ConfigSync];

    pub fn annotation(self) -> (&'static str, &'static str) {
        match self {
            Self::Helm => ("helm.sh/resource-policy", "keep"),
            Self::ConfigSync => ("client.lifecycle.config.k8s.io/deletion", "detach"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Kind {
    Namespace,
    CustomResourceDefinition,
    ConfigMap,
    Secret,
    PersistentVolume,
    PersistentVolumeClaim,
    Widget,
    Gadget,
}

impl Kind {
    /// CRDs come before their instances.
    pub const ALL: [Self; 8] = [
        Self::Namespace,
        Self::CustomResourceDefinition,
        Self::ConfigMap,
        Self::Secret,
        Self::PersistentVolume,
        Self::PersistentVolumeClaim,
        Self::Widget,
        Self::Gadget,
    ];

    pub fn api_version(self) -> &'static str {
        match self {
            Self::CustomResourceDefinition => "apiextensions.k8s.io/v1",
            Self::Widget | Self::Gadget => "$NS.test/v1",
            _ => "v1",
        }
    }

    pub fn plural(self) -> String {
        format!("{self:?}s").to_lowercase()
    }

    /// Where its objects are listed and created.
    pub fn url(self, namespace: Option<&str>) -> String {
        let root = if self.api_version() == "v1" { "api" } else { "apis" };
        let namespace = namespace.map(|name| format!("namespaces/{name}/")).unwrap_or_default();
        format!("/{root}/{}/{namespace}{}", self.api_version(), self.plural())
    }

    /// Whether other objects go when one of these does.
    pub fn is_container(self) -> bool {
        matches!(self, Self::Namespace | Self::CustomResourceDefinition)
    }

    pub fn is_namespaced(self) -> bool {
        !self.is_container() && self != Self::PersistentVolume
    }

    /// Whether rules 3 and 4 take special care of it.
    pub fn is_precious(self) -> bool {
        !self.is_namespaced() || self == Self::PersistentVolumeClaim
    }

    pub fn crd(self) -> Option<Key> {
        let position = [Self::Widget, Self::Gadget].iter().position(|kind| *kind == self)?;
        Some(Key { kind: Self::CustomResourceDefinition, namespace: None, name: CRDS[position] })
    }

    /// Every object of this kind that may be declared.
    pub fn keys(self) -> Vec<Key> {
        let names = match self {
            Self::Namespace => NAMESPACES,
            Self::CustomResourceDefinition => CRDS,
            Self::ConfigMap => ["config-1", "config-2"],
            Self::Secret => ["secret-1", "secret-2"],
            Self::PersistentVolume => ["$NS-volume-1", "$NS-volume-2"],
            Self::PersistentVolumeClaim => ["claim-1", "claim-2"],
            Self::Widget => ["widget-1", "widget-2"],
            Self::Gadget => ["gadget-1", "gadget-2"],
        };
        let places =
            if self.is_namespaced() { [HOME, NAMESPACES[0], NAMESPACES[1]].map(Some).into() } else { vec![None] };
        places.into_iter().flat_map(|namespace| names.map(|name| Key { kind: self, namespace, name })).collect()
    }

    /// The one field that declarations set and people edit.
    pub fn value_pointer(self) -> &'static str {
        match self {
            Self::ConfigMap | Self::Secret => "/data/value",
            Self::Widget | Self::Gadget => "/spec/value",
            _ => "/metadata/annotations/value",
        }
    }
}

/// Names an object.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub kind: Kind,
    pub namespace: Option<&'static str>,
    pub name: &'static str,
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} {}", self.kind, self.path())
    }
}

impl Serialize for Key {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{self:?}"))
    }
}

impl<'de> Deserialize<'de> for Key {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let mut keys = Kind::ALL.into_iter().flat_map(Kind::keys).chain(PATCHED);
        keys.find(|key| format!("{key:?}") == text).ok_or_else(|| de::Error::custom(format!("no history has {text}")))
    }
}

impl Key {
    fn path(self) -> String {
        self.namespace.map_or_else(|| self.name.to_owned(), |namespace| format!("{namespace}/{}", self.name))
    }

    pub fn url(self) -> String {
        format!("{}/{}", self.kind.url(self.namespace), self.name)
    }

    pub fn import_id(self) -> String {
        format!("{}/{:?}/{}", self.kind.api_version(), self.kind, self.path())
    }

    /// The Namespace and the CRD that it cannot exist without, if they can be declared.
    pub fn containers(self) -> impl Iterator<Item = Self> {
        let namespace = self.namespace.filter(|name| *name != HOME);
        namespace.map(|name| Self { kind: Kind::Namespace, namespace: None, name }).into_iter().chain(self.kind.crd())
    }

    pub fn is_in(self, container: Self) -> bool {
        self.containers().any(|it| it == container)
    }

    /// A whole object of this name.
    pub fn object(self, content: &Content) -> Value {
        let kind = format!("{:?}", self.kind);
        let mut object =
            json!({ "apiVersion": self.kind.api_version(), "kind": kind, "metadata": { "name": self.name } });
        if let Some(namespace) = self.namespace {
            object["metadata"]["namespace"] = namespace.into();
        }
        if self.kind == Kind::PersistentVolumeClaim {
            object["spec"] =
                json!({ "accessModes": ["ReadWriteOnce"], "resources": { "requests": { "storage": "1Gi" } } });
        }
        if self.kind == Kind::PersistentVolume {
            object["spec"] = json!({
                "accessModes": ["ReadWriteOnce"], "capacity": { "storage": "1Gi" },
                "csi": { "driver": "none.test", "volumeHandle": self.name },
            });
        }
        if let Some(defined) = Kind::ALL.into_iter().find(|kind| kind.crd() == Some(self)) {
            let spec = json!({ "type": "object", "properties": { "value": { "type": "string" } } });
            let schema = json!({ "openAPIV3Schema": { "type": "object", "properties": { "spec": spec } } });
            object["spec"] = json!({
                "group": "$NS.test", "scope": "Namespaced",
                "names": { "kind": format!("{defined:?}"), "plural": defined.plural() },
                "versions": [{ "name": "v1", "served": true, "storage": true, "schema": schema }],
            });
        }
        set(&mut object, self.kind.value_pointer(), &content.value);
        if let Some((annotation, value)) = content.keep.map(Keep::annotation) {
            object["metadata"]["annotations"][annotation] = value.into();
        }
        for (label, value) in &content.labels {
            object["metadata"]["labels"][label] = value.as_str().into();
        }
        object
    }
}

/// Sets the field at a JSON Pointer, and makes its parents.
pub fn set(object: &mut Value, pointer: &str, value: &str) {
    let steps = pointer.split('/').skip(1);
    *steps.fold(object, |parent, step| &mut parent[step.replace("~1", "/")]) = value.into();
}

/// What varies between two objects of one name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Content {
    /// Four letters, so that it is also base64.
    pub value: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub keep: Option<Keep>,
    /// Copied from another object.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
}

/// The objects that exist at one moment.
pub type Snapshot = BTreeMap<Key, Live>;

/// An object as the API server gave it.
#[derive(Clone)]
pub struct Live {
    pub key: Key,
    pub json: Value,
}

impl Live {
    /// None for what histories are not about, such as an inventory or another history's objects.
    pub fn new(kind: Kind, json: Value) -> Option<Self> {
        let (namespace, name) = (json["metadata"]["namespace"].as_str(), json["metadata"]["name"].as_str()?);
        let mut keys = kind.keys().into_iter().chain(PATCHED);
        let key = keys.find(|key| (key.kind, key.namespace, key.name) == (kind, namespace, name))?;
        Some(Self { key, json })
    }

    pub fn uid(&self) -> &str {
        self.json["metadata"]["uid"].as_str().unwrap()
    }

    pub fn field(&self, pointer: &str) -> Option<&str> {
        self.json.pointer(pointer)?.as_str()
    }

    pub fn labels(&self) -> BTreeMap<String, String> {
        serde_json::from_value(self.json["metadata"]["labels"].clone()).unwrap_or_default()
    }

    pub fn is_terminating(&self) -> bool {
        self.field("/metadata/deletionTimestamp").is_some()
    }

    pub fn is_kept(&self) -> bool {
        Keep::ALL.into_iter().any(|keep| self.has(keep))
    }

    pub fn has(&self, keep: Keep) -> bool {
        let (annotation, value) = keep.annotation();
        self.json["metadata"]["annotations"][annotation] == value
    }

    pub fn has_owner_reference(&self) -> bool {
        self.json["metadata"]["ownerReferences"].is_array()
    }

    /// Whether the two differ in something that no controller writes.
    pub fn differs_from(&self, other: &Self) -> bool {
        let written = ["/metadata/uid", "/metadata/labels", "/metadata/annotations", "/data", "/spec"];
        written.iter().any(|pointer| self.json.pointer(pointer) != other.json.pointer(pointer))
    }
}
