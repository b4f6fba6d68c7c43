//! Objects that are wholly ours, written by server-side apply.
//!
//! [`Declared`] is one such object, alone or in a [bundle](crate::bundle). [`Manifest`] gives a lone one its life
//! cycle.

mod applier;
pub(crate) mod claim;
pub mod deletion;
mod holder;
mod keep;
mod manifest;
mod obstacles;
mod prerequisites;
mod write;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use self::keep::Reason;
pub(crate) use self::{applier::Applier, prerequisites::token_account, write::only_over};
pub use self::{
    applier::Outlook,
    claim::{Claim, History, Mark, NONCE, RELEASED, Standing, UNFINISHED},
    holder::Holder,
    keep::HELM_KEEP,
    manifest::{Found, Manifest, Prospect},
    write::{Change, Name},
};
pub use crate::owners::MANAGER;
use crate::{
    Object, ObjectId, Path,
    discretion::Discretion,
    drift::{Baseline, Drift},
    owners::{FieldSet, Operation, Owners},
};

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
    /// Everyone loses what we declare, and what we drop too.
    Everyone,
}

/// What the user allows a resource.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Terms {
    /// It may take objects from anyone, and has them wholly from then on.
    pub adopt: bool,
    /// A destroy lets go of its objects, and deletes none.
    pub keep_on_destroy: bool,
    /// It may destroy data to make a change.
    pub allow_replace: bool,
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
    /// The uid that it had when it was last known to be ours.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
    /// It holds data, and may have been another state's before it was ours.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) inherited: bool,
    /// Its server keeps no `managedFields`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    untracked: bool,
    /// The nonce of the first apply after an import.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nonce: Option<crate::Nonce>,
}

impl Memory {
    /// Whether a destroy leaves the object in place, because it may be another state's.
    pub fn is_inherited(&self) -> bool {
        self.inherited
    }

    /// Notes that the object is ours now, and who has managed it so far.
    pub(crate) fn succeed(&mut self, live: &Object, predecessors: impl Iterator<Item = String>) {
        self.uid = Some(live.uid().to_owned());
        self.predecessors.extend(predecessors);
    }

    /// Takes from a later memory what is true whichever declaration the state goes on with.
    pub(crate) fn learn_identity(&mut self, later: Self) {
        (self.uid, self.inherited, self.predecessors) = (later.uid, later.inherited, later.predecessors);
    }
}

/// Why an object of ours was not written or deleted.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A request or a wait failed.
    #[error(transparent)]
    Cluster(#[from] crate::Error),
    /// The write itself failed. If no answer came, it may have been made all the same.
    #[error(transparent)]
    Write(Box<crate::Error>),
    /// It exists, and is not this resource's.
    #[error("{0} already exists, and belongs to {1}")]
    Foreign(Box<ObjectId>, Holder),
    /// The change needs a new object, which is not allowed.
    #[error("{object} would have to be deleted and made anew: {reason}")]
    NeedsReplacement {
        /// The object.
        object: Box<ObjectId>,
        /// What cannot be changed.
        reason: String,
    },
    /// The change needs a new object, and the old one must not be deleted.
    #[error("{object} would have to be deleted and made anew ({reason}), but {kept}")]
    Irreplaceable {
        /// The object.
        object: Box<ObjectId>,
        /// What cannot be changed.
        reason: String,
        /// Why it stays.
        kept: Reason,
    },
    /// A patch has changed declared fields.
    #[error("the kubesync_patch with the field manager {manager} is in the way: {source}")]
    Patched {
        /// The patch's field manager.
        manager: String,
        /// The server's conflict.
        source: Box<crate::Error>,
    },
    /// The garbage collector would delete it at once.
    #[error(
        "none of the ownerReferences of {0} names an object that exists with that uid, so Kubernetes would delete it"
    )]
    Ownerless(Box<ObjectId>),
    /// It was written, and was gone or leaving by the end of the apply.
    #[error("{0} was applied, and has been deleted or taken over since")]
    Vanished(Box<ObjectId>),
}

impl Error {
    /// The failure of a request or of a wait, if that is what it is.
    pub fn of_cluster(&self) -> Option<&crate::Error> {
        match self {
            Self::Cluster(error) => Some(error),
            Self::Write(error) => Some(error),
            _ => None,
        }
    }
}

impl Declared {
    /// An object with no special fields. Its `status`, and what only a server writes, are dropped.
    pub fn new(mut object: Object) -> Self {
        object.remove_server_fields();
        // Looked for first, since a write copies a shared object.
        if object.json().get("status").is_some() || has_nulls(object.json()) {
            Path::fields(&["status"]).remove(object.json_mut());
            drop_nulls(object.json_mut());
        }
        // Releases ship an aggregated role with an empty list of rules, which a controller then fills.
        if object.json()["aggregationRule"].is_object() && object.json()["rules"].as_array().is_some_and(Vec::is_empty)
        {
            Path::fields(&["rules"]).remove(object.json_mut());
        }
        Self { object, ignored: Vec::new(), hidden: Vec::new(), rewrite_hidden: false, rivals: Rivals::OnlyPeople }
    }

    /// The fields in which the live object has moved away.
    pub fn drift(&self, live: &Object, memory: &Memory, discretion: &Discretion) -> Vec<Drift> {
        let expected = self.with_live_values(live, &memory.hidden);
        let owners = Owners::of(live);
        let tampered = memory.hidden.iter().filter(|path| !is_ours(&owners, path));
        let mut drift = memory.baseline.drift(&expected, live, MANAGER, discretion);
        drift.extend(tampered.map(|path| Drift::new(live, &owners, path.clone(), discretion)));
        // Without the record, lists cannot be compared by their keys, and a dropped field would stay.
        if !memory.untracked && !is_ours(&owners, &Path::default()) {
            let description = "no longer records what kubesync applied".to_owned();
            drift.push(Drift { path: Path::fields(&["metadata", "managedFields"]), description });
        }
        drift
    }

    /// Whether an apply would change nothing.
    pub fn is_settled(&self, before: Option<&Self>, live: &Object, memory: &Memory) -> bool {
        before == Some(self) && memory.hidden.is_empty() && self.drift(live, memory, &Discretion::default()).is_empty()
    }

    /// Notes what the server made of the object.
    pub fn remember(&self, stored: &Object, memory: &mut Memory) {
        memory.baseline = Baseline::new(&self.with_live_values(stored, &self.hidden), stored, MANAGER);
        memory.hidden.clone_from(&self.hidden);
        (memory.uid, memory.untracked) = (Some(stored.uid().to_owned()), !was_applied(stored));
    }

    /// The object to apply over the live one.
    fn over(&self, live: &Object) -> Object {
        let owners = Owners::of(live);
        let intact = self.hidden.iter().filter(|path| !self.rewrite_hidden && is_ours(&owners, path));
        self.with_live_values(live, &intact.cloned().collect::<Vec<_>>())
    }

    /// To leave an ignored field out would delete it, unless someone else happened to own it.
    fn with_live_values(&self, live: &Object, hidden: &[Path]) -> Object {
        let reaches_schemas = self.ignored.iter().any(|path| path.starts_with_fields(&["spec", "versions"]));
        let [declared, live] = &[&self.object, live].map(|it| if reaches_schemas { it.unfolded() } else { it.clone() });
        let mut object = declared.clone();
        let is_declared = |path: &Path| path.get(declared.json()).is_some();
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
        if Mark::of(&self.object).is_some() {
            for path in Mark::paths() {
                match path.get(self.object.json()) {
                    Some(mark) => path.set(object.json_mut(), mark.clone()),
                    None => drop(path.remove(object.json_mut())),
                }
            }
        }
        object
    }
}

/// Whether to delete the object would destroy data, or other objects.
pub fn is_precious(object: &Object) -> bool {
    object.defined_kind().is_some()
        || ["Namespace", "PersistentVolume", "PersistentVolumeClaim"].iter().any(|kind| object.is("", kind))
}

/// Whether one of kubesync's resources has the object, in any state.
pub fn is_managed(live: &Object) -> bool {
    Holder::of(live).may_be_kubesync() && was_applied(live)
}

/// Whether the object is a Job that Kubernetes deletes once it has finished.
pub(crate) fn expires(object: &Object) -> bool {
    object.is("batch", "Job") && object.json()["spec"]["ttlSecondsAfterFinished"].is_number()
}

/// Whether the server's words are one of the ways in which validation and common CEL rules say "immutable".
fn is_immutable(message: &str) -> bool {
    const WORDS: [&str; 8] = [
        "immutable",
        "may not change",
        "may not be changed",
        "cannot change",
        "cannot be changed",
        "can not be changed",
        "updates to",
        "pod updates may not",
    ];
    WORDS.iter().any(|words| message.contains(words))
}

fn our_fields(owners: &Owners) -> FieldSet {
    let mut entries = owners.0.iter().filter(|it| it.manager == MANAGER && it.operation == Operation::Apply);
    entries.next().map(|entry| entry.fields.clone()).unwrap_or_default()
}

fn is_ours(owners: &Owners, path: &Path) -> bool {
    owners.at(path).any(|entry| entry.manager == MANAGER && entry.operation == Operation::Apply)
}

/// Whether we have applied the object, as opposed to a controller that copied our labels to it.
pub(crate) fn was_applied(object: &Object) -> bool {
    is_ours(&Owners::of(object), &Path::default())
}

fn has_nulls(value: &serde_json::Value) -> bool {
    match value {
        serde_json::Value::Object(fields) => fields.values().any(has_nulls),
        serde_json::Value::Array(items) => items.iter().any(has_nulls),
        scalar => scalar.is_null(),
    }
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
