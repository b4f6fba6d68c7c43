//! Plays one scenario on a testbed, and leaves the cluster as it was.
//!
//! [`Stage`] holds what the steps share. Each kind of step extends it in a module of its own.

mod claims;
mod clean_up;
mod explore;
mod gates;
mod history;
mod logs;
mod metric;
mod objects;
mod pods;
mod repos;
mod snapshot;
mod stage;
mod syncs;
mod terraform;
mod verify;

use std::{sync::Arc, time::Duration};

use kubesync_objects::{Cause, Deadline, Kind};
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use self::{explore::Trial, stage::Stage};
pub use self::{
    explore::{Exploration, explore},
    gates::withdraw_proxy,
    verify::{Changes, Findings, Verification, verify},
};
use crate::{
    outcome::{self, Evidence, Failure, Outcome, Place, Verdict},
    proxy::Proxy,
    scenario::{Action, Scenario},
    testbed::{Capability, Engine, EnginePlan, Plan, Testbed},
    timeline::Timeline,
};

const STEP_LIMIT: Duration = Duration::from_mins(1);
const LONG_STEP_LIMIT: Duration = Duration::from_mins(2);
/// After removing the last object of a kind, Config Sync may wait for two of a watch's bookmarks, a minute apart.
const CONFIG_SYNC_LIMIT: Duration = Duration::from_mins(3);
/// Deleting more CRDs than this takes longer than making a new cluster.
const MAX_CRDS_TO_DELETE: usize = 50;

/// What the scenarios on one testbed share, as it would take each of them long to set up. Clones share it too.
#[derive(Clone, Default)]
pub struct Fixtures {
    proxy: Arc<OnceCell<Proxy>>,
    /// The kinds that a Namespace can hold when no scenario's CRDs are there.
    namespaced_kinds: Arc<OnceCell<Vec<Kind>>>,
}

/// Why a step did not hold.
#[derive(Debug)]
enum Stop {
    /// The scenario is not true of this engine.
    Failed(Failure),
    /// Nothing can be said about it.
    Broken(Failure),
}

impl Stop {
    /// A failure whose first line is its message.
    fn failed(text: impl std::fmt::Display) -> Self {
        Self::Failed(Failure::of(anyhow::anyhow!("{text}")))
    }

    fn broken(error: impl Into<anyhow::Error>) -> Self {
        Self::Broken(Failure::of(error))
    }

    /// A wait that ended without what it wanted. The first line of `found` is also in the message.
    fn unmet(expired: kubesync_objects::Expired, found: &str) -> Self {
        let message = format!("{} ({expired})", found.lines().next().unwrap_or_default());
        let evidence = found.contains('\n').then(|| Evidence::new("wanted against found", found));
        Self::Failed(Failure { message, place: None, evidence: evidence.into_iter().collect() })
    }

    fn failure(&mut self) -> &mut Failure {
        let (Self::Failed(failure) | Self::Broken(failure)) = self;
        failure
    }

    /// Why this is no news, if the scenario names it as a bug of the plan's engine.
    fn known_reason(&self, scenario: &Scenario, plan: &Plan) -> Option<String> {
        let (Self::Failed(failure), Some(known)) = (self, &scenario.known_difference) else { return None };
        let is_known = plan.lacks(Capability::ConfigSync).is_none() && failure.to_string().contains(&known.fails_with);
        is_known.then(|| known.because.trim().to_owned())
    }

    fn at(mut self, title: &str, place: Option<Place>) -> Self {
        let failure = self.failure();
        (failure.message, failure.place) = (format!("{title}: {}", failure.message), place);
        self
    }
}

impl From<kubesync_objects::Error> for Stop {
    fn from(error: kubesync_objects::Error) -> Self {
        match (&error.cause, error.expired) {
            (Cause::NotYet(found), Some(expired)) => Self::unmet(expired, found),
            (Cause::Unreachable(_) | Cause::Unusable(_), _) => Self::broken(error),
            _ => Self::failed(error),
        }
    }
}

impl From<Stop> for Verdict {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::Failed(failure) => Self::Failed(failure),
            Stop::Broken(failure) => Self::Broken(failure),
        }
    }
}

/// Plays the scenario. Once `cancel` fires, it cleans up only a cluster that will outlive the run.
pub async fn play(scenario: &Scenario, testbed: &Testbed, cancel: &CancellationToken) -> Outcome {
    play_trial(scenario, testbed, cancel, None).await
}

async fn play_trial(
    scenario: &Scenario,
    testbed: &Testbed,
    cancel: &CancellationToken,
    trial: Option<&mut Trial>,
) -> Outcome {
    let timeline = Timeline::start();
    let mut stage = match Stage::new(testbed, timeline.clone()).await {
        Ok(stage) => stage,
        Err(stop) => return Verdict::from(stop).into(),
    };
    let mut script = Script { scenario, timeline, steps: Vec::new() };
    let played = cancel.run_until_cancelled(Box::pin(script.play(&mut stage, trial))).await;
    let mut verdict = match played {
        None if testbed.plan.is_disposable() => {
            return Outcome {
                verdict: Verdict::Interrupted,
                steps: script.steps,
                events: script.timeline.events(),
                dirty: true,
            };
        }
        None => Verdict::Interrupted,
        Some(Ok(())) => Verdict::Passed,
        Some(Err(mut stop)) => {
            if let Some(reason) = stop.known_reason(scenario, &testbed.plan) {
                Verdict::Known { reason }
            } else {
                stop.failure().evidence.extend(stage.evidence(scenario).await);
                stop.into()
            }
        }
    };
    stage.history.draw(&stage.claims, &stage.timeline);

    let limit = script.limit(LONG_STEP_LIMIT).max(Duration::from_secs(10));
    // An engine that has met one of its bugs may never let go of its objects.
    let is_spent = testbed.plan.is_disposable()
        && (stage.claims.defined_kinds.len() > MAX_CRDS_TO_DELETE || matches!(verdict, Verdict::Known { .. }));
    let cleaned = script.step("clean up".to_owned(), None, Box::pin(stage.clean_up(limit, is_spent))).await;
    let dirty = is_spent || cleaned.is_err() || stage.claims.has_changed_others;
    match (cleaned, &mut verdict) {
        (Ok(()), _) => {}
        (Err(mut stop), Verdict::Failed(failure) | Verdict::Broken(failure)) => {
            failure.evidence.push(Evidence::new("afterwards", stop.failure().to_string()));
        }
        (Err(mut stop), _) if testbed.plan.is_disposable() => tracing::warn!("{}: {}", scenario.name, stop.failure()),
        (Err(mut stop), _) => verdict = Verdict::Broken(stop.failure().clone()),
    }
    // Only now has every watch had the time to deliver the scenario's last events.
    if matches!(verdict, Verdict::Passed)
        && let Err(stop) = script.judge_history(&stage).await
    {
        verdict = stop.into();
    }
    Outcome { verdict, steps: script.steps, events: script.timeline.events(), dirty }
}

/// Goes through a scenario's steps, and keeps their record.
struct Script<'a> {
    scenario: &'a Scenario,
    timeline: Timeline,
    steps: Vec<outcome::Step>,
}

impl Script<'_> {
    async fn play(&mut self, stage: &mut Stage<'_>, trial: Option<&mut Trial>) -> Result<(), Stop> {
        let prepared = self.step("prepare".to_owned(), None, Box::pin(stage.prepare(self.scenario))).await;
        prepared.map_err(|mut stop| Stop::Broken(stop.failure().clone()))?;
        let Some(trial) = trial else { return self.play_steps(stage).await };
        let disturbance = trial.begin(stage)?;
        let _disturbing = tokio_util::task::AbortOnDropHandle::new(tokio::spawn(disturbance));
        self.play_steps(stage).await?;
        trial.end(stage).await
    }

    async fn play_steps(&mut self, stage: &mut Stage<'_>) -> Result<(), Stop> {
        let scenario = self.scenario;
        for step in &scenario.steps {
            let action = &step.value.action;
            let default = match action {
                Action::Synced(_) if !matches!(stage.testbed.plan.engine, EnginePlan::Builtin) => CONFIG_SYNC_LIMIT,
                Action::Synced(_) | Action::Terraform(_) => LONG_STEP_LIMIT,
                // Config Sync's pods push their metrics once a minute.
                Action::Metric(_) if matches!(stage.testbed.engine, Engine::InCluster { .. }) => LONG_STEP_LIMIT,
                _ => STEP_LIMIT,
            };
            let limit = step.value.timeout.unwrap_or(self.limit(default));
            stage.cluster = stage.testbed.cluster.within(Deadline::after(limit));
            let place = scenario.place(step);
            self.step(action.to_string(), Some(place.clone()), Box::pin(stage.act(action, place))).await?;
        }
        stage.cluster = stage.testbed.cluster.within(Deadline::after(self.limit(STEP_LIMIT)));
        stage.require_gates_reached().await.map_err(|(place, stop)| self.blame(&place, stop))?;
        stage.history.end(&stage.cluster).await
    }

    async fn judge_history(&mut self, stage: &Stage<'_>) -> Result<(), Stop> {
        let cluster = stage.testbed.cluster.within(Deadline::after(self.limit(STEP_LIMIT)));
        stage.history.judge(&cluster).await.map_err(|(place, stop)| self.blame(&place, stop))
    }

    async fn step(
        &mut self,
        title: String,
        place: Option<Place>,
        work: impl Future<Output = Result<(), Stop>>,
    ) -> Result<(), Stop> {
        let (start, position) = (self.timeline.now(), self.steps.len());
        self.steps.push(outcome::Step { title, place, start, duration: Duration::ZERO, passed: false });
        let held = work.await;
        let step = &mut self.steps[position];
        (step.duration, step.passed) = (self.timeline.now().saturating_sub(start), held.is_ok());
        held.map_err(|stop| stop.at(&step.title, step.place.clone()))
    }

    /// Fails a step that could be judged only at the end.
    fn blame(&mut self, place: &Place, stop: Stop) -> Stop {
        let Some(blamed) = self.steps.iter_mut().find(|step| step.place.as_ref() == Some(place)) else { return stop };
        blamed.passed = false;
        stop.at(&blamed.title, blamed.place.clone())
    }

    fn limit(&self, default: Duration) -> Duration {
        self.scenario.timeout.map_or(default, |span| span.0)
    }
}
