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

#[rstest::rstest]
#[case::in_a_step("", "steps: [*wait]\nfinally: [*note]")]
#[case::in_the_setup("setup: [*wait]\nteardown: [*note]", "steps: [*wait]")]
fn what_tidies_up_is_played_after_a_signal(#[case] suite: &str, #[case] scenario: &str) {
    let sandbox = Sandbox::default();
    let fill = |text: &str| {
        text.replace("*wait", "{ script: 'echo > started; tail -f /dev/null' }")
            .replace("*note", "{ script: touch tidied }")
    };
    sandbox.write("e2e/kubesync.yaml", format!("engine: none\n{}", fill(suite)));
    sandbox.write("e2e/a.yaml", format!("name: a\n{}", fill(scenario)));
    Command::new("mkfifo").arg(sandbox.path("e2e/started")).assert().success();
    let run = Background::start(&mut kubesync(&sandbox, "run e2e"));
    let ((started, waiter), pipe) = (std::sync::mpsc::channel(), sandbox.path("e2e/started"));
    std::thread::spawn(move || started.send(std::fs::read(pipe)));
    waiter.recv_timeout(PATIENCE).unwrap().unwrap();
    run.signal(Signal::INT);

    assert_eq!(run.exit_code(), Some(3));
    assert!(sandbox.path("e2e/tidied").exists() && sandbox.entries().is_empty());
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
