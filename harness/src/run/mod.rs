//! Plays scenarios on testbeds, and records what came of them.
//!
//! Each worker sets a testbed up for one suite, plays that suite's scenarios from the shared [`Queue`] until there are
//! no more or the testbed is spoilt, and tears it down. The workers are futures of one task: the work that they wait for happens in other processes.

pub mod facts;
mod halt;
mod queue;
mod recorder;

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use futures::{FutureExt as _, future::join_all};
use jiff::{SignedDuration, Timestamp};
use kubesync_infra::cluster::{export_logs, server_version};
use kubesync_infra::ledger::{Entry, Ledger};
use kubesync_objects::Deadline;
use kubesync_runner::outcome::{Failure, Outcome, Verdict};
use kubesync_runner::{Exploration, Plan, Scenario, Suite, Testbed, explore, play};
use tokio::time::Instant;

use self::halt::Halt;
pub use self::queue::Policy;
use self::queue::Queue;
pub use self::recorder::Recorder;
use crate::report::{Case, Role, Run};
use crate::terminal::{export_kubeconfig, say};

/// How long an engine may take to leave an existing cluster.
const UNINSTALL_LIMIT: Duration = Duration::from_mins(2);
/// How long `sweep` spares a cluster that `--keep` left.
const KEPT_FOR: SignedDuration = SignedDuration::from_hours(24);

/// How to go through the scenarios.
#[derive(Debug, Clone)]
pub struct Options {
    /// How many testbeds to use at once.
    pub jobs: usize,
    /// How often to play each scenario.
    pub policy: Policy,
    /// Leave each worker's last testbed running.
    pub keep: bool,
    /// How long the whole run may take, teardown included.
    pub deadline: Option<Duration>,
    /// Play each scenario again with disturbances.
    pub exploration: Option<Exploration>,
}

/// Plays the scenarios until they are done, a signal comes, or the deadline is near.
pub async fn run(plan: &Plan, scenarios: &[Scenario], options: Options, recorder: Recorder) -> anyhow::Result<Run> {
    let interrupt = crate::signals::interrupt()?;
    let mut playable = Vec::new();
    for scenario in scenarios {
        match scenario.needs().into_iter().find_map(|need| plan.lacks(need, &scenario.suite)) {
            Some(reason) => recorder.record(skipped(scenario, 0, reason)),
            None => playable.push(scenario),
        }
    }
    let queue = Queue::new(&playable, options.policy);
    recorder.expect(queue.len());
    let workers = options.jobs.min(queue.len());
    let runner =
        Runner { plan, options, ledger: Ledger::from_env()?, queue: queue.into(), halt: Halt::default(), recorder };
    tokio::select! {
        _ = join_all((0..workers).map(|_| runner.work())) => {}
        never = runner.halt.watch(&interrupt, runner.options.deadline) => match never {},
    }
    runner.finish()
}

fn skipped(scenario: &Scenario, round: u32, reason: &str) -> Case {
    let outcome = Verdict::Skipped { reason: reason.to_owned() }.into();
    Case { name: scenario.name.clone(), role: Role::Scenario, round, duration: Duration::ZERO, outcome }
}

struct Runner<'a> {
    plan: &'a Plan,
    options: Options,
    ledger: Ledger,
    queue: RefCell<Queue<&'a Scenario>>,
    halt: Halt,
    recorder: Recorder,
}

impl Runner<'_> {
    fn has_work(&self) -> bool {
        !self.halt.stop.is_cancelled() && self.queue.borrow().is_open()
    }

    async fn work(&self) {
        let purpose = format!("run: {} cluster, {} engine", self.plan.cluster_name(), self.plan.engine_name());
        // To try a suite again whose testbed could not be set up, or to reuse a user's cluster, would only repeat that.
        let mut given_up: Vec<&Rc<Suite>> = Vec::new();
        loop {
            let is_open = |scenario: &Scenario| !given_up.iter().any(|suite| Rc::ptr_eq(suite, &scenario.suite));
            let Some(Scenario { suite, .. }) = self.queue.borrow().peek(is_open).filter(|_| self.has_work()) else {
                return;
            };
            let started = Instant::now();
            let entry = match self.ledger.claim_unique("run", &purpose) {
                Ok(entry) => entry,
                Err(error) => {
                    return self.record_testbed("set-up", started, Verdict::Broken(Failure::of(error)).into());
                }
            };
            let (mut testbed, is_ready) = self.set_up(&entry, suite).await;
            let is_troubled = match &testbed {
                Some(testbed) if is_ready => self.play_on(testbed, suite).await,
                _ => true,
            };
            if is_troubled {
                self.save_logs(&entry, testbed.as_ref()).await;
            }
            let is_done = self.queue.borrow().peek(|it| Rc::ptr_eq(&it.suite, suite)).is_none() || !self.has_work();
            if let Some(testbed) = testbed.as_ref().filter(|_| self.options.keep && is_ready && is_done) {
                if let Err(error) = testbed.withdraw_proxies().await {
                    tracing::warn!("{error:#}");
                }
                self.keep(&entry);
                continue;
            }
            self.tear_down(&entry, testbed.as_mut(), suite).await;
            if testbed.is_none() || (!self.plan.is_disposable() && !is_done) {
                return;
            }
            given_up.extend((!is_ready).then_some(suite));
        }
    }

    /// Gives the testbed, if there is a cluster, and whether it is ready for scenarios.
    async fn set_up(&self, entry: &Entry, suite: &Suite) -> (Option<Testbed>, bool) {
        let (started, _spinner, mut made) = (Instant::now(), self.recorder.spinner("set-up"), None);
        let setting_up = async {
            let testbed = match self.plan.set_up(entry, suite).await {
                Ok(testbed) => made.insert(testbed),
                Err(error) => return Verdict::Broken(Failure::of(error)).into(),
            };
            if let Ok(version) = server_version(&testbed.cluster().once()).await {
                self.recorder.note("kubernetes", version);
            }
            testbed.begin_suite(suite).await
        };
        let outcome =
            self.halt.stop.run_until_cancelled(Box::pin(setting_up)).await.unwrap_or(Verdict::Interrupted.into());
        let is_ready = matches!(outcome.verdict, Verdict::Passed);
        self.record_testbed("set-up", started, outcome);
        (made, is_ready)
    }

    /// Plays until the suite has no work or the testbed is spoilt, and tells whether anything went wrong on it.
    async fn play_on(&self, testbed: &Testbed, suite: &Rc<Suite>) -> bool {
        let mut troubled = false;
        while self.has_work() {
            let Some(job) = self.queue.borrow_mut().take(|it| Rc::ptr_eq(&it.suite, suite)) else { break };
            let (started, _spinner) = (Instant::now(), self.recorder.spinner(&job.item.name));
            let playing = match &self.options.exploration {
                Some(how) => explore(job.item, testbed, &self.halt.stop, how).boxed_local(),
                None => play(job.item, testbed, &self.halt.stop).boxed_local(),
            };
            let played = self.halt.abandon.run_until_cancelled(playing).await;
            let outcome = played.unwrap_or_else(|| Outcome { dirty: true, ..Verdict::Interrupted.into() });

            let failed = outcome.verdict.failure().is_some();
            let spoilt = outcome.dirty || matches!(outcome.verdict, Verdict::Broken(_));
            let (name, duration) = (job.item.name.clone(), started.elapsed());
            self.recorder.record(Case { name, role: Role::Scenario, round: job.round, duration, outcome });
            if !(failed && self.queue.borrow_mut().retry(job)) {
                self.recorder.advance();
            }
            troubled |= failed;
            if spoilt {
                break;
            }
        }
        troubled
    }

    async fn save_logs(&self, entry: &Entry, testbed: Option<&Testbed>) {
        // After a signal, the few seconds that are left belong to the teardown.
        if self.halt.is_signalled() {
            return;
        }
        let destination = self.recorder.artifacts().logs(entry.record().name.as_str());
        let scrubber = testbed.map(Testbed::scrubber);
        let exporting = export_logs(entry, &destination, |log| scrubber.iter().for_each(|scrub| scrub(log)));
        if let Some(Err(error)) = self.halt.abandon.run_until_cancelled(exporting).await {
            tracing::warn!("{:#}", anyhow::Error::from(error));
        }
    }

    fn keep(&self, entry: &Entry) {
        match entry.keep(Some(Timestamp::now() + KEPT_FOR)) {
            Ok(()) => {
                let (name, export) = (&entry.record().name, export_kubeconfig(&self.plan.kubeconfig(entry)));
                say(format!("{name} is kept; `kubesync down {name}` removes it\n  {export}"));
            }
            Err(error) => self.record_testbed("teardown", Instant::now(), Verdict::Broken(Failure::of(error)).into()),
        }
    }

    async fn tear_down(&self, entry: &Entry, testbed: Option<&mut Testbed>, suite: &Suite) {
        let (started, _spinner) = (Instant::now(), self.recorder.spinner("teardown"));
        let mut outcome = Outcome::from(Verdict::Passed);
        if let Some(testbed) = testbed {
            let ended = self.halt.abandon.run_until_cancelled(Box::pin(testbed.end_suite(suite))).await;
            outcome = ended.unwrap_or(Verdict::Interrupted.into());
        }
        let deadline = Deadline::after(UNINSTALL_LIMIT).or_when(self.halt.give_up.clone());
        if let Err(error) = Box::pin(self.plan.tear_down(entry, deadline)).await {
            outcome.verdict = Verdict::Broken(Failure::of(error));
        }
        self.record_testbed("teardown", started, outcome);
    }

    fn record_testbed(&self, name: &str, started: Instant, outcome: Outcome) {
        let (name, duration) = (name.to_owned(), started.elapsed());
        self.recorder.record(Case { name, role: Role::Testbed, round: 0, duration, outcome });
    }

    /// Accounts for what was not played, so that no scenario silently drops out of the report.
    fn finish(self) -> anyhow::Result<Run> {
        let queue = self.queue.into_inner();
        let incomplete = match self.halt.reason() {
            None if queue.is_open() => Some("no usable cluster was left"),
            reason => reason,
        };
        let reason = format!("not played: {}", incomplete.unwrap_or("--fail-fast stopped the run"));
        let unplayed = queue.unplayed().map(|job| skipped(job.item, job.round, &reason));
        Ok(self.recorder.finish(unplayed, incomplete)?)
    }
}
