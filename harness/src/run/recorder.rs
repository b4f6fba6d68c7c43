//! Tells the user and the reports about each case as it ends.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use jiff::Timestamp;

use super::facts;
use crate::report::{self, Artifacts, Case, Run, Shard, console};
use crate::terminal::{PROGRESS, say, spinner};
use kubesync_runner::Plan;

/// What the reports say until the run's end, and so what they go on saying if it is killed.
const UNFINISHED: &str = "the run did not reach its end";
/// The detailed reports grow with the run. They may take up one part in this many of its time.
const DETAILS_SHARE: u32 = 20;

/// Keeps the reports on disk up to date.
pub struct Recorder {
    artifacts: Artifacts,
    run: RefCell<Run>,
    started: Instant,
    details_due: Cell<Instant>,
    bar: ProgressBar,
}

impl Recorder {
    /// Writes the reports of a run that has not finished, in place of any from an earlier run.
    pub async fn start(artifacts: Artifacts, plan: &Plan, shard: Shard) -> Result<Self, report::Error> {
        let run = Run {
            started: Timestamp::now(),
            duration: Duration::ZERO,
            cluster: plan.cluster_name().to_owned(),
            engine: plan.engine_name().to_owned(),
            shard,
            facts: facts::of_this_run().await,
            incomplete: Some(UNFINISHED.to_owned()),
            cases: Vec::new(),
        };
        let style = ProgressStyle::with_template("{pos}/{len} {wide_bar} {elapsed}");
        let bar = ProgressBar::no_length().with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        let (bar, now) = (PROGRESS.add(bar.with_finish(ProgressFinish::AndClear)), Instant::now());
        let recorder = Self { artifacts, run: run.into(), started: now, details_due: now.into(), bar };
        recorder.write()?;
        Ok(recorder)
    }

    pub(super) fn artifacts(&self) -> &Artifacts {
        &self.artifacts
    }

    /// Sets the length of the progress bar.
    pub(super) fn expect(&self, jobs: usize) {
        self.bar.set_length(jobs as u64);
    }

    pub(super) fn advance(&self) {
        self.bar.inc(1);
    }

    /// Shows what a worker is doing until the spinner is dropped.
    pub(super) fn spinner(&self, activity: &str) -> ProgressBar {
        self.bar.tick();
        spinner(activity)
    }

    pub(super) fn note(&self, fact: &str, value: String) {
        self.run.borrow_mut().facts.insert(fact.to_owned(), value);
    }

    pub(super) fn record(&self, case: Case) {
        let lines = console::case(&case);
        self.run.borrow_mut().cases.push(case);
        // The run goes on: it still has to clean up, and its last write may succeed.
        if let Err(error) = self.write() {
            tracing::warn!("{:#}", anyhow::Error::from(error));
        }
        say(lines);
    }

    pub(super) fn finish(
        self,
        unplayed: impl Iterator<Item = Case>,
        incomplete: Option<&str>,
    ) -> Result<Run, report::Error> {
        self.run.borrow_mut().cases.extend(unplayed);
        self.run.borrow_mut().incomplete = incomplete.map(str::to_owned);
        self.details_due.set(self.started);
        self.write()?;
        Ok(self.run.into_inner())
    }

    fn write(&self) -> Result<(), report::Error> {
        let mut run = self.run.borrow_mut();
        run.duration = self.started.elapsed();
        self.artifacts.write_verdicts(&run)?;
        let now = Instant::now();
        if now >= self.details_due.get() {
            self.artifacts.write_details(&run)?;
            self.details_due.set(now + now.elapsed() * DETAILS_SHARE);
        }
        Ok(())
    }
}
