//! Why a bundle was not applied or destroyed.

use super::{Event, Unready};
use crate::{Expired, ObjectId, ObjectRef, order, owned};

/// Why a bundle was not applied or destroyed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A request failed, or the inventory or a member is not ours to write.
    #[error(transparent)]
    Owned(#[from] owned::Error),
    /// The members cannot be ordered.
    #[error(transparent)]
    Order(#[from] order::Error),
    /// An object is declared twice.
    #[error("{0} is declared twice")]
    Duplicate(ObjectId),
    /// A manifest has the label that the bundle needs for itself.
    #[error("{0} has the label applyset.kubernetes.io/part-of, which the bundle needs for itself")]
    Labelled(ObjectId),
    /// All objects would be pruned.
    #[error("the bundle has no objects any more, so all {0} would be deleted")]
    Emptied(usize),
    /// A prune would take a member, or the inventory, with it.
    #[error("{pruned} has left the bundle, and to delete it would also delete {victim}")]
    StillNeeded {
        /// A Namespace, a CRD or a ServiceAccount.
        pruned: Box<ObjectId>,
        /// What would go with it.
        victim: Box<ObjectId>,
    },
    /// A prune would take objects with it that are not the bundle's.
    #[error("{pruned} has left the bundle, and to delete it would also delete objects that are not the bundle's")]
    Occupied {
        /// A Namespace or a CRD.
        pruned: Box<ObjectId>,
        /// What would go with it.
        others: Vec<ObjectId>,
    },
    /// It cannot be told what a prune would take with it.
    #[error("{pruned} has left the bundle, and it is not known what would be deleted with it: {source}")]
    Opaque {
        /// A Namespace or a CRD.
        pruned: Box<ObjectId>,
        /// Why not.
        source: Box<crate::Error>,
    },
    /// An object that holds data leaves as another of its kind comes, which may be a misspelling.
    #[error("{dropped} would be deleted, and {added} made")]
    Renamed {
        /// The one that leaves.
        dropped: Box<ObjectId>,
        /// The one that comes.
        added: Box<ObjectId>,
    },
    /// A create found a finished bundle of its name, and would prune these from it.
    #[error("to take it over would delete {}", .0.first().map(ToString::to_string).unwrap_or_default())]
    Takeover(Vec<ObjectId>),
    /// The inventory's format is unknown.
    #[error("a newer kubesync wrote the inventory {0}; upgrade the provider")]
    NewerInventory(Box<ObjectRef>),
    /// The stored rendering's format is unknown.
    #[error("a newer kubesync wrote the rendering {0}; upgrade the provider")]
    NewerRendering(Box<ObjectRef>),
    /// The inventory's ConfigMap is someone else's, or has been damaged.
    #[error("{0} exists, and lacks the annotations of a bundle's inventory")]
    NotAnInventory(Box<ObjectRef>),
    /// Another resource has the inventory.
    #[error("another resource manages the bundle whose inventory is {0}")]
    Clash(Box<ObjectRef>),
    /// Helm's record of a release cannot be read.
    #[error("{0} does not hold a Helm release that can be read")]
    UnreadableRelease(Box<ObjectId>),
    /// All members were applied, and some did not become ready.
    #[error("{} of the bundle's objects did not become ready", unready.len())]
    NotReady {
        /// Those members.
        unready: Vec<Unready>,
        /// Set unless a failure ended the wait.
        expired: Option<Expired>,
    },
    /// A hook did not succeed.
    #[error("a {event} hook did not succeed")]
    Hook {
        /// When it ran.
        event: Event,
        /// The hook.
        failure: Box<Unready>,
    },
    /// Some members failed.
    #[error("{} of the bundle's objects failed", failures.len())]
    Members {
        /// Why each did.
        failures: Vec<owned::Error>,
        /// The members that are on the cluster all the same.
        written: Vec<ObjectId>,
    },
}

impl Error {
    /// The failures of some members. If one has used up the deadline, those that it left no time for are not named.
    pub fn members(mut failures: Vec<owned::Error>, written: Vec<ObjectId>) -> Self {
        let had_no_time =
            |failure: &owned::Error| failure.of_cluster().is_some_and(|it| it.expired.is_some() && it.is_unanswered());
        if !failures.iter().all(had_no_time) {
            failures.retain(|failure| !had_no_time(failure));
        }
        Self::Members { failures, written }
    }
}

impl From<crate::Error> for Error {
    fn from(error: crate::Error) -> Self {
        Self::Owned(error.into())
    }
}
