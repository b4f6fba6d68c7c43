//! Turns errors into diagnostics that say what to do next.

use std::fmt::{Display, Write as _};

use kubesync_objects::{Cause, Error, Expired, bundle, owned, patch};
use kubesync_plugin::Diagnostic;

const MAX_LISTED: usize = 20;

/// How an object goes from one resource to another and keeps its uid.
pub const HAND_OVER: &str = "To move an object between resources, take two steps:
  1. Declare it in the new place with `adopt = true`, or import it there, and leave it in the old place. Apply.
  2. Remove it from the old place. Apply.
To rename a resource, use a `moved` block.";

/// A destroy first plans the configuration as it stands, unless it is told not to refresh.
pub const DESTROY_ANYWAY: &str = "To destroy without this check, run `terraform destroy -refresh=false`.";

const TAKE_OR_PATCH: &str = "To own it from now on, and delete it at destroy, set `adopt = true` or import it. To change \
                             some of its fields and give them back later, use kubesync_patch.";
const LET_GO: &str = "To leave it in place, first apply it with the annotation `helm.sh/resource-policy: keep`.";
const ALLOW_REPLACE: &str = "If this is meant, set `allow_replace = true`.";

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
            Self::Write(error) => error.explain(),
            Self::Foreign(ref object, ref holder) if holder.may_be_kubesync() => {
                Diagnostic::error("The object is declared twice", format!("another resource manages {object}: it belongs to {holder}."))
                    .and("That may be in another state. Remove one of the two; to destroy this one leaves the other's work alone.")
                    .and("If you are moving it there, the first step is done: remove it here.")
                    .and(HAND_OVER)
            }
            Self::Foreign(..) => Diagnostic::error("The object already exists", self).and(TAKE_OR_PATCH),
            Self::NeedsReplacement { .. } => Diagnostic::error("The change needs a replacement", self)
                .and(format!("That destroys what the object holds. {ALLOW_REPLACE}")),
            Self::Irreplaceable { .. } => Diagnostic::error("The change needs a replacement", self)
                .and("To allow that, first apply the object as it was, without that reason to keep it. Or delete it yourself."),
            Self::Patched { .. } => Diagnostic::error("A patch changes fields that this resource declares", self)
                .and("Move the patch's values into this resource's manifest and remove it, or list the fields in `ignore_fields`."),
            Self::Ownerless(_) | Self::Vanished(_) => Diagnostic::error("The object would not last", self),
        }
    }
}

impl Explain for bundle::Error {
    fn explain(self) -> Diagnostic {
        match self {
            Self::Owned(error) => error.explain(),
            Self::Emptied(_) => Diagnostic::error("The bundle is empty", self).and("If this is meant, set `allow_empty = true`."),
            Self::Occupied { ref others, .. } => {
                Diagnostic::error("The prune would delete others' objects", format!("{self}:\n{}", list(others.iter())))
                    .and(format!("{ALLOW_REPLACE} {LET_GO}")).and(HAND_OVER)
            }
            Self::StillNeeded { .. } => Diagnostic::error("The prune would delete a member", self)
                .and(format!("Remove both from the bundle, or neither. {LET_GO}"))
                .and(HAND_OVER),
            Self::Opaque { .. } => Diagnostic::error("The prune may delete others' objects", self)
                .and(format!("To prune it all the same, set `allow_replace = true`. {LET_GO}")),
            Self::Renamed { .. } => Diagnostic::error("The change may be a typo", format!("{self}."))
                .and(format!("That destroys what the first one holds. {ALLOW_REPLACE}")).and(HAND_OVER),
            Self::Takeover(ref pruned) => {
                let more = if pruned.len() > 1 { format!(", and in all:\n{}", list(pruned.iter())) } else { ".".to_owned() };
                Diagnostic::error("A bundle of this name exists", format!("{self}{more}")).and(
                    "If it is another resource's, choose another name. If this resource was renamed, use a `moved` \
                     block. To take the bundle over and prune from it, set `adopt = true`.",
                )
            }
            Self::Clash(_) => Diagnostic::error("The bundle is declared twice", self)
                .and("That may be in another state. Remove one of the two; to destroy this one leaves the other's work alone.")
                .and("To take the bundle back, set `adopt = true`."),
            Self::NotAnInventory(_) => Diagnostic::error("The inventory cannot be used", self)
                .and("If it is someone else's, choose another name. If it is this bundle's, delete it, and the next apply writes it anew."),
            Self::NotReady { ref unready, expired } => {
                let error = Diagnostic::error(&self, unready.iter().map(|it| format!("  - {it}")).collect::<Vec<_>>().join("\n"));
                if expired.is_some() { error.and("The deadlines are set in `timeouts`.") } else { error }
            }
            Self::Hook { ref failure, .. } => Diagnostic::error(self.to_string().replacen('a', "A", 1), failure)
                .and("To do without the chart's hooks, apply `hooks = false` in the `helm` block."),
            Self::Members { mut failures, .. } if failures.len() == 1 => failures.remove(0).explain(),
            Self::Members { failures, .. } => explain_all(failures),
            _ => Diagnostic::error("Invalid bundle", self),
        }
    }
}

/// Lists the failures, and gives each piece of advice once.
fn explain_all(failures: Vec<owned::Error>) -> Diagnostic {
    let all = Diagnostic::error(format!("{} of the bundle's objects failed", failures.len()), list(failures.iter()));
    let mut advice = Vec::new();
    for explained in failures.into_iter().map(Explain::explain) {
        let paragraphs = explained.detail.split("\n\n").skip(1).map(str::to_owned);
        advice.extend(paragraphs.filter(|paragraph| !advice.contains(paragraph)).collect::<Vec<_>>());
    }
    advice.into_iter().take(MAX_LISTED).fold(all, Diagnostic::and)
}

impl Explain for patch::Error {
    fn explain(self) -> Diagnostic {
        match self {
            Self::Cluster(error) => error.explain(),
            Self::Invalid(patch::InvalidPatch::Text { .. }) => Diagnostic::error("The text cannot be patched", self),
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
