//! Lines for a terminal or a CI log.

use super::{Case, Grade, Role, Run, seconds};
use kubesync_runner::outcome::Verdict;

/// A case's verdict, and under it the evidence of a failure.
pub fn case(case: &Case) -> String {
    let grade = Grade::from(&case.outcome.verdict).as_str();
    let head = match &case.outcome.verdict {
        Verdict::Skipped { reason } | Verdict::Known { reason } => format!("{grade:11} {}: {reason}", case.name),
        _ => format!("{grade:11} {} ({})", case.name, seconds(case.duration)),
    };
    let evidence = case.outcome.verdict.failure().map(ToString::to_string).unwrap_or_default();
    let warnings: Vec<_> = case.outcome.warnings.iter().map(|warning| format!("warning: {warning}")).collect();
    let lines = evidence
        .lines()
        .chain(warnings.iter().flat_map(|warning| warning.lines()))
        .map(|line| format!("  | {}", inert(line)));
    std::iter::once(inert(&head)).chain(lines).collect::<Vec<_>>().join("\n")
}

/// What did not simply pass, and then the headline.
pub fn summary(run: &Run) -> String {
    let notable = run.subjects().into_iter().filter(|subject| subject.grade > Grade::Passed).map(|subject| {
        let of_testbed = if subject.role == Role::Testbed { " of the cluster" } else { "" };
        format!("{:11} {}{of_testbed}", subject.grade.as_str(), subject.name)
    });
    let incomplete = run.incomplete.iter().map(|reason| format!("{:11} {reason}", "incomplete"));
    notable.chain(incomplete).chain([run.headline()]).map(|line| inert(&line)).collect::<Vec<_>>().join("\n")
}

/// Keeps text from a cluster from steering a terminal, or from passing for a CI runner's command.
fn inert(line: &str) -> String {
    line.replace(|c: char| c.is_control() && c != '\t', "\u{fffd}").replace("##[", "## [")
}
