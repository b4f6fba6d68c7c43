//! JUnit as Spyglass and TestGrid read it.
//!
//! They know a flake as one name with a failure and a pass, so each attempt is a case of its own. A scenario that
//! fails a round of `--repeat` is no flake, so its passes are left out. They show only `failure` in full, so that stands
//! for errors too.

use quick_junit::{NonSuccessKind, Report, SerializeError, TestCase, TestCaseStatus, TestSuite};

use std::collections::HashSet;

use super::{Case, Grade, Role, Run, seconds};
use kubesync_runner::outcome::{StepRecord, Verdict};

const TESTBED_CLASS: &str = "kubesync.testbed";

pub fn render(run: &Run) -> Result<String, SerializeError> {
    let mut suite = TestSuite::new(format!("kubesync-{}", run.context()));
    let failed =
        run.subjects().into_iter().filter(|subject| subject.role == Role::Scenario && subject.grade > Grade::Flaky);
    let failed: HashSet<_> = failed.map(|subject| subject.name).collect();
    let is_shown =
        |case: &&Case| !failed.contains(case.name.as_str()) || !matches!(case.outcome.verdict, Verdict::Passed);
    suite.set_time(run.duration).add_test_cases(run.cases.iter().filter(is_shown).map(test_case));
    // Without this, the file of a run that was cut short would be all green.
    if let Some(reason) = &run.incomplete {
        let mut case = TestCase::new("completion", failure("infrastructure", reason, reason));
        case.set_classname(TESTBED_CLASS);
        suite.add_test_case(case);
    }
    // quick-junit drops the control characters that XML forbids, but not these two.
    let xml = Report::new("kubesync").set_time(run.duration).add_test_suite(suite).to_string()?;
    Ok(xml.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}"))
}

fn test_case(case: &Case) -> TestCase {
    let status = match &case.outcome.verdict {
        Verdict::Passed => TestCaseStatus::success(),
        Verdict::Skipped { reason } => TestCaseStatus::skipped().set_message(reason).clone(),
        Verdict::Known { reason } => {
            TestCaseStatus::skipped().set_message(format!("known difference: {reason}")).clone()
        }
        Verdict::Failed(why) => failure("scenario", &why.message, &why.to_string()),
        Verdict::Broken(why) => failure("infrastructure", &why.message, &why.to_string()),
        Verdict::Interrupted => failure("infrastructure", "interrupted", "interrupted"),
    };
    let mut test = TestCase::new(&case.name, status);
    test.set_time(case.duration).set_classname(match case.role {
        Role::Scenario => "kubesync.scenario",
        Role::Testbed => TESTBED_CLASS,
    });
    if !case.outcome.steps.is_empty() {
        let line = |step: &StepRecord| {
            format!("{:6} {:>7}  {}\n", if step.passed { "ok" } else { "FAILED" }, seconds(step.duration), step.title)
        };
        test.set_system_out(case.outcome.steps.iter().map(line).collect::<String>());
    }
    if !case.outcome.warnings.is_empty() {
        test.set_system_err(
            case.outcome.warnings.iter().map(|warning| format!("warning: {warning}")).collect::<Vec<_>>().join("\n"),
        );
    }
    test
}

fn failure(kind: &str, message: &str, details: &str) -> TestCaseStatus {
    TestCaseStatus::non_success(NonSuccessKind::Failure)
        .set_type(kind)
        .set_message(message)
        .set_description(details)
        .clone()
}
