//! Changes someone else's object in a way that can be taken back.
//!
//! Server-side apply cannot do this: it forgets the values that it overrides, leaves shared ones, is refused when it
//! empties a parent, and can delete unowned siblings. So a patch reads the object, works out its next state, and
//! writes that on condition that nothing has changed meanwhile. The undo record travels in the same write.
//!
//! `declare` splits a patch into fields. `edit`, `prior` and `release` decide, `store` keeps the `record`, and
//! `session`, `dry_run`, `repair` and `side_effects` talk to the server. `embedded` has the items inside strings.

mod declare;
mod dry_run;
mod edit;
mod embedded;
mod manager;
mod prior;
mod record;
mod release;
mod repair;
mod report;
mod session;
mod side_effects;
mod store;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::{
    declare::{Fields, InvalidPatch},
    embedded::{Embedded, Format, Share},
    release::OnRemove,
    report::{Fate, Overwrite, Reason, Release, Report},
    session::Session,
    store::ANNOTATION_PREFIX,
};
use crate::{Nonce, Object, ObjectRef, Path, drift::Digest};

/// What to change in an object, and what to do when that ends.
#[derive(Clone)]
pub struct Patch {
    /// The object. It is never made or deleted.
    pub target: ObjectRef,
    /// The fields to set. A null or `$patch: delete` declares a field absent.
    pub content: Value,
    /// Further fields that must not exist.
    pub absent: Vec<Path>,
    /// Items inside strings that hold YAML or JSON.
    pub embedded: Vec<Embedded>,
    /// What becomes of a released field.
    pub on_remove: OnRemove,
    /// Managers whose earlier values are not worth restoring when a field leaves the configuration.
    pub adopt_from: Vec<String>,
    /// Set if the content comes from typed blocks.
    pub typed: Option<Typed>,
}

/// What is known of an object that is configured through typed blocks, and whose controller rewrites it from Go.
#[derive(Clone, Debug)]
pub struct Typed {
    /// The blocks, outer ones first. One that leaves the configuration goes as a whole if it is ours or adopted.
    pub blocks: Vec<Path>,
    /// The fields where a zero value is not the same as none.
    pub exact: Vec<Path>,
}

impl Patch {
    /// A patch that restores what it releases.
    pub fn new(target: ObjectRef, content: Value) -> Self {
        Self {
            target,
            content,
            absent: Vec::new(),
            embedded: Vec::new(),
            on_remove: OnRemove::Restore,
            adopt_from: Vec::new(),
            typed: None,
        }
    }

    /// Whether it may change this object. One that is being deleted will not keep a patch, unless that is about the
    /// finalizers which hold it.
    fn applies_to(&self, live: &Object) -> bool {
        let finalizers = Path::fields(&["metadata", "finalizers"]);
        !live.is_terminating() || finalizers.get(&self.content).is_some() || self.absent.contains(&finalizers)
    }

    fn digest(&self) -> Digest {
        let items = self.items().unwrap_or_default().into_iter().map(|item| json!([item.spot, item.value]));
        Digest::of(Some(&[json!(self.content), json!(self.absent)].into_iter().chain(items).collect()))
    }
}

/// Who a patch is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    /// Its field manager, which also names its record.
    pub manager: String,
    /// Tells it from another resource with the same manager.
    pub nonce: Nonce,
}

/// What a patch remembers outside the cluster. It holds no value of a Secret.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Memory {
    /// A copy of the annotation, for when someone's `kubectl replace` drops it.
    #[serde(skip_serializing_if = "Option::is_none")]
    backup: Option<store::Envelope>,
    /// A companion Secret has been in use, so one may be left to sweep.
    had_companion: bool,
    #[serde(skip)]
    may_have_written: bool,
}

impl Memory {
    /// Whether a call since it was loaded has changed the object, or has sent a change that may have gone through.
    pub fn may_have_written(&self) -> bool {
        self.may_have_written
    }
}

/// Why a patch was not applied or released.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The patch itself is wrong.
    #[error(transparent)]
    Invalid(#[from] InvalidPatch),
    /// A request or a wait failed.
    #[error(transparent)]
    Cluster(#[from] crate::Error),
    /// The server refuses the object without the released fields.
    #[error("{source}")]
    ReleaseRefused {
        /// The refusal.
        source: Box<crate::Error>,
        /// What was to be released.
        releases: Vec<Release>,
    },
    /// The server accepted a release, and the field is not as it should be.
    #[error("{path} of {object} was released, but the server or a webhook has put another value there")]
    NotReleased {
        /// The object.
        object: Box<ObjectRef>,
        /// The field.
        path: Path,
    },
    /// The server accepted the patch, and did not store a field as declared.
    #[error(
        "the server does not keep {path} of {object} as declared: it is a default, is read-only, or a webhook resets it"
    )]
    Ignored {
        /// The object.
        object: Box<ObjectRef>,
        /// The field.
        path: Path,
    },
    /// Another patch wants something else of a field.
    #[error("the patch with the field manager {manager:?} wants another value for {path} of {object}")]
    Disagreement {
        /// The object.
        object: Box<ObjectRef>,
        /// The field.
        path: Path,
        /// The other patch's field manager.
        manager: String,
    },
    /// A preview found no object to try the patch on.
    #[error("{0} does not exist yet, or is being deleted")]
    NoTarget(Box<ObjectRef>),
    /// Another resource uses this patch's field manager.
    #[error("another resource patches {object} under the same field manager, {manager:?}")]
    Clash {
        /// The object.
        object: Box<ObjectRef>,
        /// The field manager.
        manager: String,
    },
    /// An undo record cannot be read.
    #[error("the undo record {ANNOTATION_PREFIX}{manager} of {object} cannot be used: {problem}")]
    Record {
        /// The object.
        object: Box<ObjectRef>,
        /// The record's field manager.
        manager: String,
        /// Why.
        problem: String,
    },
}

impl Error {
    /// The request or the wait that failed, if one did.
    pub fn of_cluster(&self) -> Option<&crate::Error> {
        match self {
            Self::Cluster(error) => Some(error),
            Self::ReleaseRefused { source, .. } => Some(source),
            _ => None,
        }
    }

    /// Whether the server found the object invalid as the patch would leave it.
    fn is_invalid_object(&self) -> bool {
        self.of_cluster().is_some_and(|error| error.code() == Some(422))
    }
}
