//! Random histories of two Terraform states on one cluster, held to the ownership rules.
//!
//! The [`generator`] makes up steps, and the [`driver`] plays them with real Terraform, among other [`writers`] and
//! through [`faults`]. The [`judge`] compares what the [`observer`] saw with the [`model`] of who holds what, and
//! [`refusals`] makes sure that valid changes go through.
//!
//! A failure prints its [`history`], which can be cut down and replayed. Terraform's order is its own, so a failure
//! that depends on it may take a few replays.

mod config;
mod driver;
mod faults;
mod generator;
mod history;
mod judge;
#[expect(clippy::module_inception, reason = "the test is named after its central part")]
mod model;
mod objects;
mod observer;
mod refusals;
mod transcript;
mod writers;

use std::{
    ops::Range,
    path::{Path, PathBuf},
    sync::{Arc, LazyLock, Mutex},
};

use kubesync_infra::files;
use kubesync_tests::{Fault, Space, World, in_repository};

use self::{
    driver::{Driver, Tally},
    faults::Answer,
    history::Event,
    judge::{Rule, Verdict, Violation},
    objects::PATCHED,
    observer::Api,
};

/// Histories that are played at once. Each spends much of its time waiting for Namespaces to go.
const PLAYERS: usize = 10;

/// CRDs that come and go would disturb other tests.
static WORLD: LazyLock<Arc<World>> = LazyLock::new(World::bare);

fn new_space() -> Space {
    Space::in_world(Arc::clone(&WORLD))
}

/// One seed, such as `7`, or a range, such as `100..200`.
fn seeds() -> Range<u64> {
    let text = std::env::var("KUBESYNC_MODEL_SEEDS").unwrap_or_else(|_| "0..4".to_owned());
    let number = |text: &str| text.parse::<u64>().expect("KUBESYNC_MODEL_SEEDS is a number, or two with `..` between");
    text.split_once("..").map_or_else(|| number(&text)..number(&text) + 1, |(from, to)| number(from)..number(to))
}

/// What a history did, and why it failed.
type Outcome = (Tally, Option<String>);

/// Prints and saves a history that failed.
fn conclude(name: &str, driver: &Driver, verdict: Verdict) -> Outcome {
    let failure = verdict.err().map(|Violation(rule, what)| {
        let summary = format!("{name}, step {}: {rule:?}: {what}", driver.tally.steps);
        let output = driver.output.lines().map(|line| format!("#     {line}"));
        let lines: Vec<_> = driver.log.iter().cloned().chain(output).collect();
        let text = format!("# {summary}\n{}\n", lines.join("\n"));
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}.history"));
        files::write(&path, &text).unwrap();
        eprintln!("{text}Replay: KUBESYNC_MODEL_REPLAY={} scripts/test model::recorded\n", path.display());
        summary
    });
    eprintln!("{name}: {:?}", driver.tally);
    (driver.tally, failure)
}

/// Plays several histories at a time, and returns what they did if all of them pass.
fn play_all<T>(histories: impl Iterator<Item = T> + Send, play: impl Fn(T) -> Outcome + Sync) -> Vec<Tally> {
    let histories = Mutex::new(histories);
    let player = || std::iter::from_fn(|| histories.lock().unwrap().next()).map(&play).collect::<Vec<_>>();
    let (tallies, failures): (Vec<_>, Vec<_>) = std::thread::scope(|scope| {
        [(); PLAYERS].map(|()| scope.spawn(player)).into_iter().flat_map(|player| player.join().unwrap()).unzip()
    });
    eprintln!("{} steps in {} histories", tallies.iter().map(|it| it.steps).sum::<usize>(), tallies.len());
    let failures: Vec<_> = failures.into_iter().flatten().collect();
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
    tallies
}

#[test]
fn random_histories_keep_the_ownership_rules() {
    let steps = std::env::var("KUBESYNC_MODEL_STEPS").map_or(25, |steps| steps.parse().unwrap());
    let tallies = play_all(seeds(), |seed| {
        let mut driver = Driver::new(new_space());
        let verdict = driver.improvise(seed, steps);
        conclude(&format!("seed-{seed}"), &driver, verdict)
    });
    assert!(tallies.iter().any(|it| it.succeeded > 0 && it.deletions > 0), "too little happened to judge");
}

#[test]
fn recorded_histories_keep_the_ownership_rules() {
    let path = std::env::var_os("KUBESYNC_MODEL_REPLAY").map_or_else(|| "tests/data/histories".into(), PathBuf::from);
    let path = in_repository("").join(path);
    let paths = if path.is_dir() { files::list(&path).unwrap() } else { vec![path] };
    let tallies = play_all(paths.into_iter(), |path| {
        let events = history::parse(files::read(&path).unwrap().leak());
        let mut driver = Driver::new(match events.first() {
            Some(Event::Namespace(name)) => Space::named(Arc::clone(&WORLD), name.clone()),
            _ => new_space(),
        });
        let verdict = events.into_iter().try_for_each(|event| driver.play(event));
        conclude(&format!("replay-of-{}", path.file_stem().unwrap().display()), &driver, verdict)
    });
    assert!(!tallies.is_empty() && tallies.iter().all(|it| it.steps > 0), "a history has no steps");
}

// The judge is not told of the faults below, so to it they are the provider's doing.

#[test]
fn a_provider_that_refuses_everything_fails() {
    let mut driver = Driver::new(new_space());
    driver.relay.decide(|_, _| Answer::Forbidden.fault());
    assert_eq!(driver.improvise(0, 10).unwrap_err().0, Rule::ValidChangesWork);
}

#[test]
fn a_provider_that_deletes_what_is_someone_elses_fails() {
    let space = new_space();
    let (mut driver, api) = (Driver::new(space.clone()), Api(space));
    let mut delete = Some(Fault::First(Arc::new(move || api.delete(PATCHED[0]))));
    driver.relay.decide(move |_, _| delete.take().unwrap_or(Fault::None));
    assert_eq!(driver.improvise(0, 10).unwrap_err().0, Rule::OnlyOursIsDeleted);
}
