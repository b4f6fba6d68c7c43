//! Plays one scenario on a testbed, and leaves the cluster as it was.

use std::time::Duration;

use kubesync_scenario::Capability;
use tokio_util::sync::CancellationToken;

use crate::{
    Scenario,
    clean_up::clean_up,
    error::{Result, StepError},
    outcome::{Evidence, Failure, Outcome, Verdict},
    player::Player,
    scene::Scene,
    system::Wait,
    testbed::Testbed,
};

/// Deleting more CRDs than this takes longer than making a new cluster.
const MAX_CRDS_TO_DELETE: usize = 50;
const EVIDENCE_LIMIT: Duration = Duration::from_secs(5);
const MIN_CLEAN_UP_LIMIT: Duration = Duration::from_secs(10);

/// Something that goes on around a scenario's steps.
pub trait Observer {
    /// Whether all that is under test must be behind the proxy for it.
    const NEEDS_PROXY: bool;

    /// Runs as the last part of the scenario's preparation.
    async fn prepare(&self, _: &Testbed) -> Result<()> {
        Ok(())
    }

    /// Runs before the first step. The future that it gives runs beside the steps, and is dropped at their end.
    fn begin<'a>(&mut self, scene: &Scene, testbed: &'a Testbed) -> Result<impl Future<Output = ()> + use<'a, Self>>;

    /// Runs after the last step, if all have held.
    async fn end(&mut self, scene: &Scene, testbed: &Testbed) -> Result<()>;
}

impl Observer for () {
    const NEEDS_PROXY: bool = false;

    fn begin<'a>(&mut self, _: &Scene, _: &'a Testbed) -> Result<impl Future<Output = ()> + use<'a>> {
        Ok(async {})
    }

    async fn end(&mut self, _: &Scene, _: &Testbed) -> Result<()> {
        Ok(())
    }
}

/// Plays the scenario. Once `cancel` fires, it plays `finally`, and cleans only a cluster that will outlive the run.
pub async fn play(scenario: &Scenario, testbed: &Testbed, cancel: &CancellationToken) -> Outcome {
    play_observed(scenario, testbed, cancel, &mut ()).await
}

pub async fn play_observed(
    scenario: &Scenario,
    testbed: &Testbed,
    cancel: &CancellationToken,
    observer: &mut impl Observer,
) -> Outcome {
    let mut scene = match testbed.new_scene().await {
        Ok(scene) => scene,
        Err(error) => return Verdict::from(error).into(),
    };
    let mut player = Player::new(&testbed.subjects, &scene, scenario.timeout.map(|span| span.0));
    let held =
        cancel.run_until_cancelled(Box::pin(play_steps(scenario, testbed, &mut scene, &mut player, observer))).await;
    let (verdict, dirty) = match held {
        None => Box::pin(wind_up(Verdict::Interrupted, scenario, testbed, &mut scene, &mut player)).await,
        Some(held) => {
            let verdict = judge(held, scenario, testbed, &mut scene).await;
            Box::pin(wind_up(verdict, scenario, testbed, &mut scene, &mut player)).await
        }
    };
    let (events, warnings) = (scene.timeline.events(), std::mem::take(&mut scene.warnings));
    let mut outcome = Outcome { verdict, steps: player.records, events, warnings, dirty };
    scene.redact(&mut outcome);
    outcome
}

async fn play_steps<O: Observer>(
    scenario: &Scenario,
    testbed: &Testbed,
    scene: &mut Scene,
    player: &mut Player<'_>,
    observer: &mut O,
) -> Result<()> {
    let subjects = &testbed.subjects;
    let preparing = async {
        subjects.require_alive(&scene.site)?;
        subjects.begin(scene, O::NEEDS_PROXY || scenario.needs().contains(&Capability::HostEngine)).await?;
        for step in scenario.steps.iter().chain(&scenario.finally) {
            step.action.prepare(scene, subjects).await?;
        }
        observer.prepare(testbed).await
    };
    player.record("prepare".to_owned(), None, preparing).await.map_err(StepError::into_broken)?;
    let beside = observer.begin(scene, testbed)?;
    let playing = async {
        player.play_all(scene, &scenario.steps).await?;
        scene.allow(player.limit(Wait::Usual));
        scene.gates.require_all_reached(scene.cluster.deadline()).await.map_err(|blamed| player.blame(blamed))?;
        scene.history.end(&scene.cluster).await?;
        subjects.require_alive(&scene.site)?;
        observer.end(scene, testbed).await
    };
    tokio::select! {
        held = playing => held,
        never = async { beside.await; std::future::pending().await } => never,
    }
}

async fn judge(held: Result<()>, scenario: &Scenario, testbed: &Testbed, scene: &mut Scene) -> Verdict {
    let Err(mut error) = held else { return Verdict::Passed };
    let (text, is_config_sync) = (
        Failure { place: None, ..error.failure().clone() }.to_string(),
        testbed.plan.lacks(Capability::ConfigSync, &scenario.suite).is_none(),
    );
    if let (StepError::Failed(_), Some(known)) = (&error, &scenario.known_difference)
        && is_config_sync
        && text.contains(&known.fails_with)
    {
        return Verdict::Known { reason: known.because.trim().to_owned() };
    }
    if testbed.subjects.require_alive(&scene.site).is_ok() {
        scene.allow(EVIDENCE_LIMIT);
        error.failure_mut().evidence.extend(testbed.subjects.evidence(scene, &text).await);
    }
    error.into()
}

/// Plays `finally`, cleans up and judges the record. Gives the verdict, and whether the cluster is of no further use.
async fn wind_up(
    mut verdict: Verdict,
    scenario: &Scenario,
    testbed: &Testbed,
    scene: &mut Scene,
    player: &mut Player<'_>,
) -> (Verdict, bool) {
    let was_known = matches!(verdict, Verdict::Known { .. });
    testbed.subjects.open_gates();
    if let Err(error) = player.tidy_up(scene, &scenario.finally).await {
        match &mut verdict {
            Verdict::Failed(failure) | Verdict::Broken(failure) => {
                failure.evidence.push(Evidence::new("finally", error.failure().to_string()));
            }
            Verdict::Passed | Verdict::Known { .. } => verdict = error.into(),
            _ => scene.warnings.push(error.failure().message.clone()),
        }
    }
    scene.history.draw(&scene.created, &scene.timeline);

    let limit = player.limit(Wait::Program).max(MIN_CLEAN_UP_LIMIT);
    // An engine that has met one of its bugs may never let go of its objects.
    let is_hopeless =
        was_known || matches!(verdict, Verdict::Interrupted) || testbed.subjects.require_alive(&scene.site).is_err();
    let is_spent = scene.site.is_disposable && (scene.created.defined_kinds.len() > MAX_CRDS_TO_DELETE || is_hopeless);
    let cleaned = player.record("clean up".to_owned(), None, clean_up(scene, &testbed.subjects, limit, is_spent)).await;
    let dirty = is_spent || cleaned.is_err() || scene.created.has_changed_others;
    match (cleaned, &mut verdict) {
        (Ok(()), _) => {}
        (Err(error), Verdict::Failed(failure) | Verdict::Broken(failure)) => {
            failure.evidence.push(Evidence::new("afterwards", error.failure().to_string()));
        }
        (Err(error), _) if scene.site.is_disposable => scene.warnings.push(error.failure().message.clone()),
        (Err(error), _) => verdict = error.into_broken().into(),
    }
    // It may have crashed on the last step's object, or on a deletion.
    if matches!(verdict, Verdict::Passed)
        && let Err(exit) = testbed.subjects.require_no_crash(scene).await
    {
        return (exit.into(), true);
    }
    // Only now has every watch had the time to deliver the scenario's last events.
    if matches!(verdict, Verdict::Passed)
        && let Err(blamed) = scene.history.judge(&scene.site.within(player.limit(Wait::Usual))).await
    {
        verdict = player.blame(blamed).into();
    }
    (verdict, dirty)
}
