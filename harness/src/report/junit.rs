//! JUnit as Spyglass and TestGrid read it.
//!
//! They know a flake as one name with a failure and a pass, so each attempt is a case of its own. They show only
//! `failure` in full, so that stands for errors too.

use quick_junit::{NonSuccessKind, Report, SerializeError, TestCase, TestCaseStatus, TestSuite};

use super::{Case, Role, Run, seconds};
use crate::outcome::{Step, Verdict};

const TESTBED_CLASS: &str = "kubesync.testbed";

pub fn render(run: &Run) -> Result<String, SerializeError> {
    let mut suite = TestSuite::new(format!("kubesync-{}", run.context()));
    suite.set_time(run.duration).add_test_cases(run.cases.iter().map(test_case));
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
        let line = |step: &Step| {
            format!("{:6} {:>7}  {}\n", if step.passed { "ok" } else { "FAILED" }, seconds(step.duration), step.title)
        };
        test.set_system_out(case.outcome.steps.iter().map(line).collect::<String>());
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
