use std::collections::BTreeMap;

use jiff::Timestamp;
use quick_junit::{Report, TestCaseStatus};
use rstest::rstest;

use super::*;
use crate::exit::Exit;
use kubesync_runner::outcome::{Event, Evidence, Failure, Lane, Outcome, Place, StepRecord, Verdict};

const HOSTILE: &str = "<script>\"x\"</script> ]]> & 100%\u{1b}[31m\u{0}\u{ffff}\n\n::error::b ##[error]c";

fn failure(text: &str) -> Failure {
    let place = Some(Place { file: "e2e/a,b.yaml".into(), line: 7 });
    Failure { message: text.into(), place, evidence: vec![Evidence::new(text, text)] }
}

fn failed() -> Verdict {
    Verdict::Failed(failure("wanted 1, found 2"))
}

fn broken() -> Verdict {
    Verdict::Broken(failure("etcd has exited"))
}

fn case(name: &str, round: u32, verdict: Verdict) -> Case {
    Case { name: name.into(), role: Role::Scenario, round, duration: Duration::from_secs(1), outcome: verdict.into() }
}

fn run_at(second: i64, shard: &str, cases: Vec<Case>) -> Run {
    Run {
        started: Timestamp::from_second(second).unwrap(),
        duration: Duration::from_secs(125),
        cluster: "local".into(),
        engine: "builtin".into(),
        shard: shard.parse().unwrap(),
        facts: BTreeMap::new(),
        incomplete: None,
        cases,
    }
}

fn run(cases: Vec<Case>) -> Run {
    run_at(0, "1/1", cases)
}

/// Hostile text in every place that takes text.
fn hostile_run() -> Run {
    let step = StepRecord {
        title: HOSTILE.into(),
        place: None,
        start: Duration::ZERO,
        duration: Duration::ZERO,
        passed: false,
    };
    let event = Event { at: Duration::ZERO, lane: Lane::Object, text: HOSTILE.into() };
    let outcome = Outcome { steps: vec![step], events: vec![event], ..Verdict::Failed(failure(HOSTILE)).into() };
    let cases = vec![
        Case { outcome, ..case(HOSTILE, 0, failed()) },
        case(HOSTILE, 1, Verdict::Skipped { reason: HOSTILE.into() }),
    ];
    Run { facts: [(HOSTILE.into(), HOSTILE.into())].into(), incomplete: Some(HOSTILE.into()), ..run(cases) }
}

fn junit_cases(run: &Run) -> Vec<String> {
    let report = Report::deserialize_from_str(&junit::render(run).unwrap()).unwrap();
    let describe = |case: &quick_junit::TestCase| match &case.status {
        TestCaseStatus::Success { .. } => format!("{} passed", case.name.as_str()),
        TestCaseStatus::NonSuccess { kind, .. } => format!("{} {kind:?}", case.name.as_str()),
        TestCaseStatus::Skipped { message, .. } => {
            format!("{} skipped: {}", case.name.as_str(), message.as_ref().unwrap().as_str())
        }
    };
    report.test_suites[0].test_cases.iter().map(describe).collect()
}

#[rstest]
#[case::a_pass_on_retry(vec![(0, failed()), (0, Verdict::Passed)], Grade::Flaky, Exit::Passed)]
#[case::a_pass_in_another_round(vec![(0, failed()), (1, Verdict::Passed)], Grade::Failed, Exit::Failed)]
#[case::an_interrupted_retry(vec![(0, failed()), (0, Verdict::Interrupted)], Grade::Failed, Exit::Failed)]
#[case::a_failure_beside_breakage(vec![(0, broken()), (1, failed())], Grade::Failed, Exit::Failed)]
#[case::a_known_difference(vec![(0, Verdict::Known { reason: String::new() })], Grade::Known, Exit::Passed)]
#[case::breakage(vec![(0, Verdict::Passed), (1, broken())], Grade::Broken, Exit::Infrastructure)]
fn only_a_retry_makes_up_for_a_failure(
    #[case] attempts: Vec<(u32, Verdict)>,
    #[case] grade: Grade,
    #[case] exit: Exit,
) {
    let run = run(attempts.into_iter().map(|(round, verdict)| case("a", round, verdict)).collect());
    assert_eq!((run.subjects()[0].grade, run.exit()), (grade, exit));
}

#[test]
fn one_workers_good_set_up_does_not_make_up_for_anothers_bad_one() {
    let set_up = |verdict| Case { role: Role::Testbed, ..case("set-up", 0, verdict) };
    let run = run(vec![set_up(broken()), set_up(Verdict::Passed), case("a", 0, Verdict::Passed)]);
    assert_eq!(run.headline(), "No verdict: 1 passed in 2m05s");
}

#[test]
fn shards_are_disjoint_complete_and_the_same_in_every_release() {
    let holders = |name: &str| (1..=3).filter(|&index| Shard { index, count: 3 }.holds(name)).collect::<Vec<_>>();
    assert!((0..200).all(|number| holders(&number.to_string()).len() == 1));
    // SHA-256 of "abc" starts ba7816bf, which is a multiple of 3.
    assert_eq!(holders("abc"), [1]);
}

#[rstest]
fn a_shard_outside_its_count_is_refused(#[values("0/2", "3/2", "1/0", "2", "a/b")] text: &str) {
    assert!(text.parse::<Shard>().is_err());
}

#[test]
fn junit_repeats_a_flake_gives_a_skip_its_reason_and_fails_an_unfinished_run() {
    let skipped = Verdict::Skipped { reason: "needs pods".into() };
    let cases =
        vec![case("a", 0, failed()), case("a", 0, Verdict::Passed), case("b", 0, skipped), case("c", 0, broken())];
    assert_eq!(
        junit_cases(&Run { incomplete: Some("killed".into()), ..run(cases) }),
        ["a Failure", "a passed", "b skipped: needs pods", "c Failure", "completion Failure"]
    );
}

#[test]
fn text_stays_text_in_junit() {
    assert!(junit_cases(&hostile_run())[0].starts_with("<script>\"x\"</script> ]]> & 100%"));
    assert!(!junit::render(&hostile_run()).unwrap().contains(['\u{0}', '\u{1b}', '\u{ffff}']));
}

#[test]
fn text_stays_text_in_html_and_in_the_step_summary() {
    let summary = github::summary(&hostile_run());
    assert_eq!(summary.trim().lines().count(), 1);
    for page in [html::render(&[hostile_run(), hostile_run()]), summary] {
        assert!(page.contains("&lt;script&gt;&quot;x&quot;") && !page.contains("<script"), "{page}");
    }
}

#[test]
fn text_cannot_pass_for_a_workflow_command_in_the_log() {
    let run = hostile_run();
    let log = [console::case(&run.cases[0]), console::case(&run.cases[1]), console::summary(&run)].join("\n");
    assert!(log.lines().all(|line| !line.trim_start().starts_with("::")), "{log}");
    assert!(!log.contains("##[") && !log.contains('\u{1b}'), "{log}");
}

#[test]
fn an_annotation_points_at_the_step_and_is_one_line() {
    let run = run(vec![case("a:b", 0, Verdict::Failed(failure("5%"))), case("c", 0, Verdict::Passed)]);
    assert_eq!(
        github::annotations(&run),
        ["::error file=e2e/a%2Cb.yaml,line=7,title=a%3Ab failed::e2e/a,b.yaml:7: 5%25%0A5%25:%0A  5%25"]
    );
}

#[test]
fn the_step_summary_stays_under_githubs_limit() {
    let noisy = |number: u32| case(&number.to_string(), 0, Verdict::Failed(failure(&"<\n".repeat(10_000))));
    assert!(github::summary(&run((0..50).map(noisy).collect())).len() < 1 << 20);
}

#[test]
fn shards_merge_into_runs_and_a_missing_one_is_named() {
    let shard = |second, shard, name| run_at(second, shard, vec![case(name, 0, Verdict::Passed)]);
    let runs =
        history::merge(vec![shard(9, "1/2", "a"), shard(2, "1/2", "a"), shard(1, "2/2", "b"), shard(1, "2/2", "b")]);
    assert_eq!(
        runs.iter().map(Run::headline).collect::<Vec<_>>(),
        ["Passed: 2 passed in 2m05s", "No verdict: 1 passed in 2m05s"]
    );
    assert_eq!(runs[1].incomplete.as_deref(), Some("shard 2/2 is missing"));
}

#[test]
fn a_track_counts_verdicts_and_times_only_passes() {
    let attempts = [(Verdict::Passed, 2), (failed(), 60), (broken(), 9), (Verdict::Passed, 3), (Verdict::Passed, 3)];
    let runs = attempts
        .map(|(verdict, took)| run(vec![Case { duration: Duration::from_secs(took), ..case("a", 0, verdict) }]));
    let track = &history::tracks(&runs)[0];
    assert_eq!([track.pass_rate(), track.typical(), track.trend()], ["3/4 (75%)", "3.0s", "+50%"]);
}

#[test]
fn artifacts_can_be_read_back_and_keep_the_jobs_own_metadata() {
    let folder = tempfile::tempdir().unwrap();
    let metadata = folder.path().join("metadata.json");
    std::fs::write(&metadata, r#"{"team": "platform"}"#).unwrap();
    let (artifacts, run) = (Artifacts::create(folder.path()).unwrap(), run_at(0, "2/3", vec![case("a", 0, failed())]));
    artifacts.write_verdicts(&run).unwrap();
    artifacts.write_details(&run).unwrap();

    let mut loaded = Vec::new();
    load(folder.path(), &mut loaded).unwrap();
    assert_eq!(loaded[0].headline(), run.headline());
    assert!(folder.path().join("junit_local-builtin-2-of-3.xml").exists());
    let metadata: BTreeMap<String, String> = serde_json::from_slice(&std::fs::read(metadata).unwrap()).unwrap();
    assert_eq!([&metadata["team"], &metadata["failed"], &metadata["shard"]], ["platform", "1", "2/3"]);

    std::fs::write(folder.path().join("results_new.json"), r#"{"version": 2}"#).unwrap();
    assert!(matches!(load(folder.path(), &mut loaded), Err(Error::Version { found: 2, .. })));
}

#[test]
fn the_matrix_shows_the_newest_verdict_on_each_engine_and_keeps_text_text() {
    let builtin = run(vec![case("a", 0, Verdict::Passed), case("b|c", 0, Verdict::Passed)]);
    let real = |verdict| Run { engine: "config-sync".into(), ..run(vec![case("a", 0, verdict)]) };
    assert_eq!(
        matrix::render(&[builtin, real(Verdict::Passed), real(failed()), real(Verdict::Interrupted)])
            .lines()
            .collect::<Vec<_>>(),
        [
            "| Scenario | builtin on local | config-sync on local |",
            "| --- | --- | --- |",
            "| a | passed | failed |",
            "| b&#124;c | passed |  |",
            "| **Passed** | 2 | 0 |",
        ]
    );
}
