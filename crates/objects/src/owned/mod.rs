//! Objects that are wholly ours, written by server-side apply.
//!
//! [`Declared`] is one such object, alone or in a [bundle](crate::bundle). [`Manifest`] gives a lone one its life
//! cycle.

mod manifest;
mod write;

use std::collections::BTreeSet;

use kubesync_api::keys::APPLYSET_PART_OF;
use serde::{Deserialize, Serialize};

pub use self::{
    manifest::{Manifest, NONCE},
    write::Change,
};
use crate::{
    Object, ObjectRef, Path,
    drift::{Baseline, Drift},
    owners::{Operation, Owners},
};

/// The field manager of all that we own.
pub const MANAGER: &str = "kubesync";

/// An object as it is declared, and how to treat other writers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Declared {
    /// The object, with a Secret's `stringData` folded into `data`.
    pub object: Object,
    /// Fields that are set at creation, and then left to others.
    pub ignored: Vec<Path>,
    /// Fields whose values must not be stored, so that only their ownership can show a change.
    pub hidden: Vec<Path>,
    /// Whether to write the hidden values again, although nobody has changed them.
    pub rewrite_hidden: bool,
    /// Who gives way.
    pub rivals: Rivals,
}

/// Which other managers lose a field that we declare, or that we cease to declare.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rivals {
    /// Edits by hand, and whoever managed the object before us. A conflict with a controller is an error.
    OnlyPeople,
    /// Everyone loses what we declare; what we drop stays with a controller that wrote it.
    Overruled,
    /// Everyone, in both cases.
    Dispossessed,
}

/// What is remembered of an applied object outside the cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Memory {
    #[serde(skip_serializing_if = "Baseline::is_empty")]
    baseline: Baseline,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    hidden: Vec<Path>,
    /// Those who managed the object before it was imported or moved.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    predecessors: BTreeSet<String>,
}

/// Why an object of ours was not written or deleted.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A request or a wait failed.
    #[error(transparent)]
    Cluster(#[from] crate::Error),
    /// It exists, and we did not make it.
    #[error("{0} already exists, and is someone else's")]
    Foreign(Box<ObjectRef>),
    /// Another resource has taken it.
    #[error("another resource manages {0}")]
    Clash(Box<ObjectRef>),
    /// The change needs a new object, which is not allowed.
    #[error("{object} would have to be deleted and made anew: {reason}")]
    NeedsReplacement {
        /// The object.
        object: Box<ObjectRef>,
        /// The server's words.
        reason: String,
    },
}

impl Declared {
    /// An object with no special fields. Its `status`, and what only a server writes, are dropped.
    pub fn new(mut object: Object) -> Self {
        object.remove_server_fields();
        Path::fields(&["status"]).remove(object.json_mut());
        drop_nulls(object.json_mut());
        // Releases ship an aggregated role with an empty list of rules, which a controller then fills.
        if object.json()["aggregationRule"].is_object() && object.json()["rules"].as_array().is_some_and(Vec::is_empty)
        {
            Path::fields(&["rules"]).remove(object.json_mut());
        }
        Self { object, ignored: Vec::new(), hidden: Vec::new(), rewrite_hidden: false, rivals: Rivals::OnlyPeople }
    }

    /// The fields in which the live object has moved away.
    pub fn drift(&self, live: &Object, memory: &Memory) -> Vec<Drift> {
        let expected = self.with_live_values(live, &memory.hidden);
        let owners = Owners::of(live);
        let tampered = memory.hidden.iter().filter(|path| !is_ours(&owners, path));
        let mut drift = memory.baseline.drift(&expected, live, MANAGER);
        drift.extend(tampered.map(|path| Drift::new(live, &owners, path.clone())));
        drift
    }

    /// Whether an apply would change nothing.
    pub fn is_settled(&self, before: Option<&Self>, live: &Object, memory: &Memory) -> bool {
        before == Some(self) && memory.hidden.is_empty() && self.drift(live, memory).is_empty()
    }

    /// Notes what the server made of the object.
    pub fn remember(&self, stored: &Object, memory: &mut Memory) {
        memory.baseline = Baseline::new(&self.with_live_values(stored, &self.hidden), stored, MANAGER);
        memory.hidden.clone_from(&self.hidden);
    }

    /// The object to apply over the live one.
    fn over(&self, live: &Object) -> Object {
        let owners = Owners::of(live);
        let intact = self.hidden.iter().filter(|path| !self.rewrite_hidden && is_ours(&owners, path));
        self.with_live_values(live, &intact.cloned().collect::<Vec<_>>())
    }

    /// To leave an ignored field out would delete it, unless someone else happened to own it.
    fn with_live_values(&self, live: &Object, hidden: &[Path]) -> Object {
        let mut object = self.object.clone();
        let is_declared = |path: &Path| path.get(self.object.json()).is_some();
        let is_held =
            |path: &Path| Owners::of(live).0.iter().any(|it| it.manager == MANAGER && it.fields.contains(path));
        let carried =
            self.ignored.iter().filter(|path| is_declared(path) || (is_declared(&path.parent()) && is_held(path)));
        for path in carried.chain(hidden) {
            match path.get(live.json()) {
                Some(value) => path.set(object.json_mut(), value.clone()),
                // A list item that is new to the object is being created, ignored fields and all.
                None if path.parent().get(live.json()).is_none() && !hidden.contains(path) => {}
                None => drop(path.remove(object.json_mut())),
            }
        }
        // Our marks count even where all annotations or labels are ignored.
        if let Some(nonce) = self.object.annotation(NONCE) {
            object.set_annotation(NONCE, nonce);
        }
        if let Some(bundle) = self.object.label(APPLYSET_PART_OF) {
            object.set_label(APPLYSET_PART_OF, bundle);
        }
        object
    }
}

/// Whether to delete the object would destroy data, or other objects.
pub fn is_precious(object: &Object) -> bool {
    object.defined_kind().is_some()
        || ["Namespace", "PersistentVolume", "PersistentVolumeClaim"].iter().any(|kind| object.is("", kind))
}

fn is_ours(owners: &Owners, path: &Path) -> bool {
    owners.at(path).any(|entry| entry.manager == MANAGER && entry.operation == Operation::Apply)
}

/// Whether we have applied the object, as opposed to a controller that copied our labels to it.
pub(crate) fn was_applied(object: &Object) -> bool {
    is_ours(&Owners::of(object), &Path::default())
}

/// As for kubectl, a null in a manifest means that the field is not set.
fn drop_nulls(value: &mut serde_json::Value) {
    match value {
        serde_json::Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        serde_json::Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
