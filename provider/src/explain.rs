//! Turns errors into diagnostics that say what to do next.

use std::fmt::{Display, Write as _};

use kubesync_objects::{Cause, Error, Expired, bundle, owned, patch};
use kubesync_plugin::Diagnostic;

const MAX_LISTED: usize = 20;

/// An error that a user can be told about.
pub trait Explain {
    fn explain(self) -> Diagnostic;
}

/// One item on each line, up to a limit.
pub fn list(items: impl ExactSizeIterator<Item = impl Display>) -> String {
    let more = items.len().saturating_sub(MAX_LISTED);
    let mut lines = items.take(MAX_LISTED).map(|item| format!("  - {item}")).collect::<Vec<_>>().join("\n");
    if more > 0 {
        write!(lines, "\n  … and {more} more").ok();
    }
    lines
}

/// Whether the server finds fault with the object itself, as opposed to a state that this apply may yet change.
pub fn is_verdict(error: &Error) -> bool {
    error.is_verdict()
}

impl Explain for Error {
    fn explain(self) -> Diagnostic {
        let timed_out = matches!(self.expired, Some(Expired::TimedOut(_)));
        match self.expired {
            Some(Expired::Interrupted) => Diagnostic::error("Interrupted", self),
            _ if self.is_unknown_kind() && timed_out => Diagnostic::error("The kind never appeared", self).and(
                "If this configuration installs its CRD, add `depends_on` on that resource. Terraform runs ten \
                 operations at a time, so ten waiting objects can keep their own CRD from being applied.",
            ),
            _ if !self.rivals().is_empty() => Diagnostic::error("Another manager owns these fields", self)
                .and("Take them with `force_conflicts = true`, or leave them out of the manifest or list them in `ignore_fields`."),
            Some(Expired::TimedOut(_)) => Diagnostic::error("Timed out", self).and("The deadlines are set in `timeouts`."),
            None if matches!(self.cause, Cause::Failed(_)) => Diagnostic::error("The wait cannot succeed", self),
            None if matches!(self.cause, Cause::NeverServed { .. }) => Diagnostic::error("Unknown kind", self),
            None if self.status().is_some() => Diagnostic::error("The cluster refused the request", self),
            None => Diagnostic::error("Cannot use the cluster", self),
        }
    }
}

impl Explain for owned::Error {
    fn explain(self) -> Diagnostic {
        match self {
            Self::Cluster(error) => error.explain(),
            Self::Foreign(_) => Diagnostic::error("The object already exists", self).and(
                "To own it from now on, and delete it at destroy, import it into a resource of its own. To change \
                 some of its fields and give them back later, use kubesync_patch.",
            ),
            Self::Clash(_) => {
                Diagnostic::error(&self, "Two resources declare the same thing, here or in another state.")
                    .and("Remove one of them. To destroy this one leaves the other's work alone.")
            }
            Self::NeedsReplacement { .. } => Diagnostic::error("The change needs a replacement", self)
                .and("That destroys what the object holds. If this is meant, set `allow_replace = true`."),
        }
    }
}

impl Explain for bundle::Error {
    fn explain(self) -> Diagnostic {
        match self {
            Self::Owned(error) => error.explain(),
            Self::Emptied(_) => Diagnostic::error("The bundle is empty", self).and("If this is meant, set `allow_empty = true`."),
            Self::Takeover(_) => Diagnostic::error("A bundle of this name exists", self)
                .and("If it is another resource's, choose another name. If an interrupted apply of this one left it, set `allow_replace = true`."),
            Self::Members { mut failures, .. } if failures.len() == 1 => failures.remove(0).explain(),
            Self::Members { ref failures, .. } if failures.iter().all(|it| matches!(it, owned::Error::Foreign(_))) => {
                Diagnostic::error("Objects already exist", list(failures.iter()))
                    .and("Leave them out. To own one, import it into a kubesync_manifest; to change some of its fields, use kubesync_patch.")
            }
            Self::Members { ref failures, .. } => Diagnostic::error(&self, list(failures.iter())),
            _ => Diagnostic::error("Invalid bundle", self),
        }
    }
}

impl Explain for patch::Error {
    fn explain(self) -> Diagnostic {
        match self {
            Self::Cluster(error) => error.explain(),
            Self::Invalid(_) => Diagnostic::error("Invalid patch", self),
            Self::ReleaseRefused { source, releases } => Diagnostic::error("The cluster refuses the change", source)
                .and(format!("Nothing was changed. It would have released these fields:\n{}", list(releases.iter())))
                .and("If that is the cause, list what cannot stay without them in `absent`, or leave them with `on_remove = \"keep\"`."),
            Self::NotReleased { .. } => Diagnostic::error("The field was not released", self)
                .and("The undo record is kept. To leave the field as it is, apply `on_remove = \"keep\"`."),
            Self::NoTarget(_) => Diagnostic::error("The object does not exist", self),
            Self::Ignored { .. } => Diagnostic::error("The patch has no effect", self),
            Self::Disagreement { ref manager, .. } => Diagnostic::error("Two patches disagree", &self).and(format!(
                "Let only one of them declare the field. If the other is only what an interrupted apply of this \
                 resource left, take it up with `field_manager = {manager:?}`."
            )),
            Self::Clash { .. } => Diagnostic::error(&self, "Two patches that declare the same fields get the same default.")
                .and("Remove one of them, or give each its own `field_manager`. To destroy this one leaves the other's work alone."),
            Self::Record { .. } => Diagnostic::error("The undo record cannot be used", self)
                .and("If it cannot be brought back, remove that annotation. The fields then stay as they are."),
        }
    }
}
