use assert_cmd::prelude::*;

use super::*;

#[test]
fn two_signals_back_to_back_leave_a_whole_report_and_nothing_running() {
    let sandbox = with_scenarios(&[("a", &[SYNC]), ("b", &[HANG]), ("c", &[SYNC])]);
    let run = Background::start(&mut kubesync(&sandbox, "run e2e")).until("passed", "a");
    let daemons = Daemons::of(&sandbox);
    run.signal(Signal::INT);
    run.signal(Signal::TERM);

    assert_eq!(run.exit_code(), Some(3));
    assert_eq!((daemons.running(), sandbox.entries().len()), (0, 0));
    let mut cases = junit(&sandbox, "artifacts/junit_local-builtin.xml");
    // Whether b had begun is a race.
    cases.retain(|case| case != "b failed" && case != "b skipped");
    assert_eq!(cases, ["set-up passed", "a passed", "teardown passed", "c skipped", "completion failed"]);
    assert_says(&sandbox.read("artifacts/report.html"), &["a signal stopped the run"]);
}

#[test]
fn the_deadline_stops_a_run_and_leaves_time_for_its_teardown() {
    let sandbox = with_scenarios(&[("hangs", &[HANG])]);
    let run = kubesync(&sandbox, "run e2e --deadline 2s").assert().code(3);
    assert_says(&printed(&run), &["the run reached its deadline"]);
    assert_says(
        &junit(&sandbox, "artifacts/junit_local-builtin.xml").join("\n"),
        &["teardown passed", "completion failed"],
    );
    assert_eq!(files_in(&sandbox.path("ledger")), Vec::<PathBuf>::new());
}
