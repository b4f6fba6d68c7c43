//! What people and other tools do to the cluster.

use http::Method;
use kubesync_objects::Object;
use kubesync_tests::{block_on, crds};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    objects::{Content, HOME, Key, Kind, Live, PATCHED, PATCHED_FIELDS, Snapshot, set},
    observer::Api,
};

/// The field manager of what other tools make.
pub const TOOL: &str = "other-tool";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Write {
    /// Makes an object, in place of any that has its name.
    Create(Key, Content),
    /// The same, with an owner reference.
    CreateDependent(Key, Content),
    /// Sets the field at a JSON Pointer, as a person with kubectl.
    Edit(Key, String, String),
    Delete(Key),
}

impl Write {
    pub fn key(&self) -> Key {
        let (Self::Create(key, _) | Self::CreateDependent(key, _) | Self::Edit(key, ..) | Self::Delete(key)) = self;
        *key
    }

    pub fn is_possible(&self, live: &Snapshot) -> bool {
        self.key().containers().all(|container| live.contains_key(&container))
            && (live.contains_key(&self.key()) || !matches!(self, Self::Edit(..)))
    }

    /// Does it, and returns what is there afterwards.
    pub fn perform(&self, api: &Api) -> Option<Live> {
        let key = self.key();
        let stored = match self {
            Self::Create(_, content) => create(api, key, key.object(content), content),
            Self::CreateDependent(_, content) => {
                let owner = api.call(Method::GET, &format!("/api/v1/namespaces/{HOME}"), None).unwrap();
                let mut object = key.object(content);
                object["metadata"]["ownerReferences"] =
                    json!([{ "apiVersion": "v1", "kind": "Namespace", "name": HOME, "uid": owner["metadata"]["uid"] }]);
                create(api, key, object, content)
            }
            Self::Edit(_, pointer, value) => {
                let mut patch = json!({});
                set(&mut patch, pointer, value);
                api.merge(key, &patch, "kubectl-edit")
            }
            Self::Delete(_) => {
                api.delete(key);
                return None;
            }
        };
        Live::new(key.kind, stored)
    }
}

fn create(api: &Api, key: Key, mut object: Value, content: &Content) -> Value {
    if PATCHED.contains(&key) {
        for [field, _] in PATCHED_FIELDS {
            object["data"][field] = content.value.as_str().into();
        }
    }
    api.delete(key);
    let url = format!("{}?fieldManager={TOOL}", key.kind.url(key.namespace));
    let stored = api.call(Method::POST, &url, Some(&object)).unwrap();
    if key.kind == Kind::CustomResourceDefinition {
        block_on(crds::await_served(&api.0.cluster(), &Object::try_from(api.expand(&stored)).unwrap()));
    }
    stored
}
