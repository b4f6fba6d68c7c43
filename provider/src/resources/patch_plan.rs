//! What a plan says of a patch. What depends on the live object is a warning and never a planned value, since it may
//! change before the apply.

use kubesync_objects::patch::{Error, Fate, InvalidPatch, Patch, Reason, Report};
use kubesync_plugin::Result;

use crate::{
    Call,
    common::refuse,
    common::warn_unchecked,
    explain::{Explain, list},
    overlaps,
};

/// Terraform folds warnings that share a title, so each title has the object, and a field or the field manager.
pub struct Announcer<'a> {
    pub patch: &'a Patch,
    /// None for a create under the default name.
    pub manager: Option<&'a str>,
}

impl Announcer<'_> {
    /// Shows a preview. A refusal fails the plan if it is `conclusive`: if nothing else can clear the way first.
    pub fn preview(&self, preview: Result<Report, Error>, conclusive: bool, call: &mut Call) -> Result<()> {
        let target = &self.patch.target;
        match preview {
            Ok(report) => self.foresee(&report, call),
            // Another resource may mend a string's text first.
            Err(Error::Invalid(invalid)) if !matches!(invalid, InvalidPatch::Text { .. }) => {
                return refuse(call, target, Error::Invalid(invalid).explain());
            }
            Err(Error::Cluster(error)) if error.code() == Some(401) => return Err(error.explain()),
            Err(error) if !is_about_the_patch(&error) => {
                warn_unchecked(call, format!("The server may still refuse the patch of {target} at apply: {error}"));
            }
            // The refresh has said so.
            Err(Error::Clash { .. }) => {}
            Err(Error::Disagreement { path, manager, .. }) => call.warn(
                format!("Two patches disagree about {path} of {target}"),
                format!("The apply fails unless the patch with the field manager {manager:?} lets go of it first."),
            ),
            Err(error) if conclusive => {
                let advice = "If another resource has to change the object first, apply that one with `-target`.";
                return refuse(call, target, error.explain().and(advice));
            }
            Err(error) => call.warn(format!("The patch of {target} is likely to fail"), error.explain().detail),
        }
        Ok(())
    }

    fn foresee(&self, report: &Report, call: &mut Call) {
        let target = &self.patch.target;
        if !report.releases.is_empty() {
            let manager = self.manager.unwrap_or_default();
            call.warn(format!("The patch {manager} will release fields of {target}"), list(report.releases.iter()));
        }
        if let Some(first) = report.overwrites.first() {
            let more = if report.overwrites.len() > 1 { " and more" } else { "" };
            call.warn(
                format!("A patch will overwrite {}{more} of {target}", first.path),
                list(report.overwrites.iter()),
            );
        }
        if let Some(manager) = &report.taken_over {
            call.warn(
                format!("This takes over the patch {manager} of {target}"),
                "That is right after a rename or an interrupted apply. If another state or resource has that patch, \
                 give each its own `field_manager`: otherwise a destroy of this one takes back the other's values too.",
            );
        }
        self.warn_of_trouble(report, call);
    }

    /// Shows what an apply found, where that may be news after the plan.
    pub fn outcome(&self, report: &Report, call: &mut Call) {
        let left: Vec<_> = report.releases.iter().filter(|it| it.fate == Fate::Stays(Reason::Changed)).collect();
        if !left.is_empty() {
            call.warn(format!("Fields of {} were left to another writer", self.patch.target), list(left.into_iter()));
        }
        self.warn_of_trouble(report, call);
    }

    fn warn_of_trouble(&self, report: &Report, call: &mut Call) {
        let target = &self.patch.target;
        if !report.altered.is_empty() {
            let summary = format!("The cluster stores other values in {target}");
            call.warn(summary, format!("A mutating webhook changes:\n{}", list(report.altered.iter())));
        }
        if let Some(problem) = &report.lost_record {
            call.warn(
                format!("The undo record of a patch of {target} is lost"),
                format!(
                    "{problem}. Unless an interrupted destroy has restored them, the earlier values cannot return."
                ),
            );
        }
        let fields: Vec<_> =
            report.overwrites.iter().filter(|it| it.is_contested()).map(|it| it.path.clone()).collect();
        if let Some(warning) =
            report.holder.as_ref().and_then(|it| overlaps::warning(target, it, self.manager, &fields))
        {
            call.report(warning);
        }
    }
}

/// Whether the error is an answer about the patch, as opposed to a check that could not run.
fn is_about_the_patch(error: &Error) -> bool {
    match error.of_cluster() {
        Some(refusal) => refusal.is_verdict() || is_by_policy(error),
        None => !matches!(error, Error::NoTarget(_)),
    }
}

/// Whether a webhook, an admission policy or a quota said no.
pub fn is_by_policy(error: &Error) -> bool {
    error.of_cluster().is_some_and(|refusal| refusal.is_denial() || refusal.is_over_quota())
}
