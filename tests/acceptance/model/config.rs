//! A Terraform configuration, the edits that people make to one, and its text.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::objects::{Content, Key};

/// A resource's identity, which a `moved` block keeps and a plain change of its label does not.
pub type Id = u32;

/// The resource at an address such as `kubesync_bundle.r7_0`.
pub fn id_at(address: &str) -> Option<Id> {
    address.split_once(".r")?.1.split_once('_')?.0.parse().ok()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Setting {
    Adopt,
    AllowReplace,
    ForceConflicts,
    KeepOnDestroy,
}

impl Setting {
    pub fn name(self) -> &'static str {
        match self {
            Self::Adopt => "adopt",
            Self::AllowReplace => "allow_replace",
            Self::ForceConflicts => "force_conflicts",
            Self::KeepOnDestroy => "keep_on_destroy",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Type {
    Manifest { import: bool },
    Bundle(&'static str),
    Patch(Key, BTreeMap<&'static str, String>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Resource {
    pub r#type: Type,
    /// One for a manifest, and none for a patch.
    pub objects: BTreeMap<Key, Content>,
    /// Those of its objects that another resource declares too, for the first step of a hand-over.
    pub leaving: BTreeSet<Key>,
    pub settings: BTreeSet<Setting>,
    /// How many `moved` blocks lead to it.
    pub moves: u32,
}

impl Resource {
    pub fn has(&self, setting: Setting) -> bool {
        self.settings.contains(&setting)
    }

    pub fn declares(&self, key: Key) -> bool {
        self.objects.contains_key(&key)
    }

    pub fn is_manifest(&self) -> bool {
        matches!(self.r#type, Type::Manifest { .. })
    }

    pub fn is_imported(&self) -> bool {
        self.r#type == Type::Manifest { import: true }
    }

    /// The objects that it declares or patches.
    pub fn targets(&self) -> impl Iterator<Item = Key> {
        let patched = if let Type::Patch(target, _) = self.r#type { Some(target) } else { None };
        self.objects.keys().copied().chain(patched)
    }

    /// Its name, if it is a bundle.
    pub fn bundle(&self) -> Option<&'static str> {
        if let Type::Bundle(name) = self.r#type { Some(name) } else { None }
    }

    fn hcl(&self, id: Id, state: usize) -> String {
        let objects: Vec<Value> = self.objects.iter().map(|(key, content)| key.object(content)).collect();
        let (r#type, mut arguments) = match &self.r#type {
            Type::Manifest { .. } => ("manifest", json!({ "manifest": objects[0] })),
            Type::Bundle(name) => (
                "bundle",
                json!({ "name": name, "inventory_namespace": "$NS", "allow_empty": true, "manifests": objects }),
            ),
            Type::Patch(Key { kind, namespace, name }, fields) => {
                let arguments = json!({
                    "api_version": "v1", "kind": format!("{kind:?}"), "namespace": namespace, "name": name,
                    "field_manager": format!("state-{state}"), "patch": { "data": fields },
                });
                ("patch", arguments)
            }
        };
        for setting in &self.settings {
            arguments[setting.name()] = true.into();
        }
        let address = |moves| format!("kubesync_{type}.r{id}_{moves}");
        let mut lines = vec![format!("resource \"kubesync_{type}\" \"r{id}_{}\" {{", self.moves)];
        lines.extend(arguments.as_object().unwrap().iter().map(|(name, value)| format!("  {name} = {value}")));
        // A create waits its whole time for a Namespace that another resource has failed to make.
        lines.push("  timeouts {\n    create = \"90s\"\n    update = \"3m\"\n    delete = \"3m\"\n  }\n}".to_owned());
        lines.extend(
            (0..self.moves).map(|n| format!("moved {{\n  from = {}\n  to = {}\n}}", address(n), address(n + 1))),
        );
        if let (Type::Manifest { import: true }, Some(key)) = (&self.r#type, self.objects.keys().next()) {
            lines.push(format!("import {{\n  to = {}\n  id = \"{}\"\n}}", address(self.moves), key.import_id()));
        }
        lines.join("\n") + "\n"
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'static"))]
pub enum Edit {
    /// Adds a resource, or changes one's import block, name or patch.
    Define(Id, Type),
    /// Declares an object there and nowhere else. A manifest loses the one that it had.
    Declare(Id, Key, Content),
    Undeclare(Key),
    Drop(Id),
    RelabelWithMoved(Id),
    RelabelWithoutMoved(Id, Id),
    Set(Id, Setting),
    Unset(Id, Setting),
    /// Only the steps of a hand-over need this, and a replay works those out anew.
    #[serde(skip)]
    Put(Id, Resource),
}

#[derive(Clone, Default)]
pub struct Config(pub BTreeMap<Id, Resource>);

impl Config {
    pub fn edit(&mut self, edit: &Edit) {
        match edit.clone() {
            // A replay may take another course, and a history that is cut down lacks resources.
            Edit::Declare(id, ..)
            | Edit::RelabelWithMoved(id)
            | Edit::RelabelWithoutMoved(id, _)
            | Edit::Set(id, _)
            | Edit::Unset(id, _)
                if !self.0.contains_key(&id) => {}
            Edit::Put(id, resource) => _ = self.0.insert(id, resource),
            Edit::Define(id, r#type) => {
                let new = Resource {
                    r#type: r#type.clone(),
                    objects: [].into(),
                    leaving: [].into(),
                    settings: [].into(),
                    moves: 0,
                };
                self.0.entry(id).or_insert(new).r#type = r#type;
            }
            Edit::Declare(id, key, content) => {
                if !self.0[&id].declares(key) {
                    self.edit(&Edit::Undeclare(key));
                }
                if self.0[&id].is_manifest() {
                    self.resource(id).objects.clear();
                }
                self.resource(id).objects.insert(key, content);
            }
            Edit::Undeclare(key) => {
                self.0.retain(|_, resource| resource.objects.remove(&key).is_none() || !resource.is_manifest());
            }
            Edit::Drop(id) => _ = self.0.remove(&id),
            Edit::RelabelWithMoved(id) => self.resource(id).moves += 1,
            Edit::RelabelWithoutMoved(old, new) => {
                let resource = self.0.remove(&old).unwrap();
                self.0.insert(new, Resource { moves: 0, ..resource });
            }
            Edit::Set(id, setting) => _ = self.resource(id).settings.insert(setting),
            Edit::Unset(id, setting) => _ = self.resource(id).settings.remove(&setting),
        }
    }

    fn resource(&mut self, id: Id) -> &mut Resource {
        self.0.get_mut(&id).unwrap()
    }

    pub fn resources(&self) -> impl Iterator<Item = (Id, &Resource)> {
        self.0.iter().map(|(id, resource)| (*id, resource))
    }

    pub fn declarations(&self) -> impl Iterator<Item = (Id, Key, &Content)> {
        self.resources().flat_map(|(id, resource)| resource.objects.iter().map(move |(key, it)| (id, *key, it)))
    }

    /// During a hand-over, the new one.
    pub fn declarer(&self, key: Key) -> Option<(Id, &Resource)> {
        self.resources().filter(|(_, it)| it.declares(key)).min_by_key(|(_, it)| it.leaving.contains(&key))
    }

    /// The resource that patches an object, and the fields that it sets.
    pub fn patch_of(&self, target: Key) -> Option<(Id, &BTreeMap<&'static str, String>)> {
        self.resources().find_map(|(id, resource)| match &resource.r#type {
            Type::Patch(key, fields) if *key == target => Some((id, fields)),
            _ => None,
        })
    }

    pub fn hcl(&self, state: usize) -> String {
        self.resources().map(|(id, resource)| resource.hcl(id, state)).collect()
    }
}
