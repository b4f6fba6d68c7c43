//! What a verification found.

use kubesync_api::sync::{Stage, SyncError};
use kubesync_objects::ObjectId;

use crate::{secrets::Secrets, snapshot::Changes};

/// What a verification found. Secrets' values have been taken out.
#[derive(Default)]
pub struct Findings {
    /// The errors of the files on disk.
    pub errors: Vec<Problem>,
    /// Why there is no verdict, unless there are errors.
    pub unjudged: Option<String>,
    /// The errors of the revision that the upgrade started from.
    pub earlier_errors: Vec<Problem>,
    /// Whether what the upgrade prunes is in doubt, as that revision has the folder and could not be synced.
    pub earlier_is_unknown: bool,
    /// What is probably not meant.
    pub warnings: Vec<Remark>,
    /// What the verdict takes on trust.
    pub notes: Vec<Remark>,
    /// The kinds that were stood in for, each with its group.
    pub unchecked: Vec<String>,
    /// What the files on disk did to the cluster. `removed` is what was pruned.
    pub changes: Changes,
    /// What left the source and stays on the cluster.
    pub released: Vec<ObjectId>,
    /// Whether a cluster was used.
    pub used_cluster: bool,
}

/// An error, as a sync's status would have it.
#[derive(Clone, Debug)]
pub struct Problem {
    /// Where in the status.
    pub stage: Stage,
    /// The error.
    pub error: SyncError,
    /// Where in the files.
    pub at: Vec<Location>,
}

/// A warning or a note.
#[derive(Clone, Debug)]
pub struct Remark {
    /// It, as a sentence.
    pub text: String,
    /// What it is about.
    pub at: Option<Location>,
}

/// A line of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    /// The file, from the top of the repository.
    pub path: String,
    /// Counting from 1. What is about a whole file has its first line.
    pub line: u64,
}

impl From<String> for Remark {
    fn from(text: String) -> Self {
        Self { text, at: None }
    }
}

impl Findings {
    /// Every text that may quote a file or a server passes through here.
    pub(super) fn redact(&mut self, secrets: &Secrets) {
        let problems = self.errors.iter_mut().chain(&mut self.earlier_errors).map(|it| &mut it.error.error_message);
        let remarks = self.warnings.iter_mut().chain(&mut self.notes).map(|it| &mut it.text);
        let fields = self.changes.changed.iter_mut().flat_map(|(_, lines)| lines);
        problems.chain(remarks).chain(fields).chain(&mut self.unjudged).for_each(secrets.scrubber());
    }
}
