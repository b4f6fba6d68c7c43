//! Plays a scenario again and again, each time with one of the engine's requests disturbed.

use std::{collections::HashMap, fmt, time::Duration};

use kubesync_api::sync;
use kubesync_objects::Object;
use sha2::{Digest as _, Sha256};
use tokio_util::sync::CancellationToken;

use super::{Stop, play_trial, snapshot::Snapshot, stage::Stage};
use crate::{
    outcome::{Evidence, Failure, Lane, Outcome, Verdict},
    proxy::{Call, Effect, Gate, Rule},
    scenario::Scenario,
    testbed::Testbed,
};

/// What may be done to a request, and whether the engine is then killed.
const EFFECTS: [(Effect, bool); 6] = [
    (Effect::Delay(Duration::from_secs(1)), false),
    (Effect::Refuse(500), false),
    (Effect::Drop, false),
    (Effect::LoseAnswer, false),
    (Effect::Hold, true),
    (Effect::LoseAnswer, true),
];

const REST_LIMIT: Duration = Duration::from_secs(20);

/// How to explore.
#[derive(Clone, Debug)]
pub struct Exploration {
    /// How many disturbed runs follow the undisturbed one.
    pub runs: u32,
    /// The first run's seed. Each further run has the next.
    pub seed: u64,
    /// The command that plays the same files on the same kind of testbed.
    pub command: String,
}

/// One thing done to one request.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Disturbance {
    call: Call,
    /// How many such requests come before it.
    skip: u32,
    effect: Effect,
    kills: bool,
}

impl Disturbance {
    /// Picks by hashing each request, so that a seed keeps its pick when a run has a few requests more or fewer.
    fn pick(calls: &[Call], seed: u64) -> Option<Self> {
        let mut counts = HashMap::<_, u32>::new();
        let numbered =
            calls.iter().map(|call| (call, *counts.entry(call).and_modify(|count| *count += 1).or_default()));
        let (call, skip) = numbered.min_by_key(|(call, skip)| Sha256::digest(format!("{seed} {call} {skip}")))?;
        let (effect, kills) = EFFECTS[usize::from(Sha256::digest(seed.to_string())[0]) % EFFECTS.len()];
        Some(Self { call: call.clone(), skip, effect, kills })
    }
}

impl fmt::Display for Disturbance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { call, skip, effect, kills } = self;
        write!(
            f,
            "request {} to {call} is {effect}{}",
            skip + 1,
            if *kills { ", and the engine is killed" } else { "" }
        )
    }
}

/// What one run is given, and what it leaves for comparison.
#[derive(Default)]
pub(super) struct Trial {
    disturbance: Option<Disturbance>,
    gate: Gate,
    calls: Vec<Call>,
    state: Snapshot,
}

impl Trial {
    /// Arms the disturbance. The future kills the engine when its time comes.
    pub fn begin(&mut self, stage: &Stage<'_>) -> Result<impl Future<Output = ()> + Send + use<>, Stop> {
        let (proxy, engine, timeline) = (stage.gates.proxy()?, stage.host_engine()?, stage.timeline.clone());
        proxy.take_calls();
        let mut kill_at = None;
        if let Some(Disturbance { call, skip, effect, kills }) = self.disturbance.clone() {
            self.gate = proxy.add(Rule { call, effect, skip, times: Some(1) });
            kill_at = kills.then(|| self.gate.reached.clone());
        }
        Ok(async move {
            let Some(reached) = kill_at else { return };
            reached.cancelled().await;
            timeline.note(Lane::Gate, "the engine is killed".to_owned());
            if let Err(error) = engine.restart().await {
                tracing::warn!("{:#}", anyhow::Error::from(error));
            }
        })
    }

    pub async fn end(&mut self, stage: &Stage<'_>) -> Result<(), Stop> {
        // A scenario may end while a sync is still at work. One that never comes to rest is compared as it is.
        for (_, sync) in stage.own_syncs().await? {
            let id = sync.id();
            let resting = stage.await_verdict(&id, "rest", |verdict| !matches!(verdict, sync::Verdict::Pending(_)));
            tokio::time::timeout(REST_LIMIT, resting).await.ok();
        }
        self.calls = stage.gates.proxy()?.take_calls();
        let general = |object: Object| {
            let mut object: Object = serde_json::from_str(&stage.repos.generalize(&object.json().to_string())).ok()?;
            // Each run has credentials of its own, and a new Service gets a new address.
            let varying = if object.is_secret() { &["/data"][..] } else { &["/spec/clusterIP", "/spec/clusterIPs"] };
            for pointer in varying {
                object.json_mut().pointer_mut(pointer).map(serde_json::Value::take);
            }
            Some(object)
        };
        self.state = stage.own_objects().await?.into_iter().filter_map(general).collect();
        Ok(())
    }
}

/// Plays the scenario undisturbed, and then disturbed until a run fails or ends in another state.
pub async fn explore(scenario: &Scenario, testbed: &Testbed, cancel: &CancellationToken, how: &Exploration) -> Outcome {
    let mut calm = Trial::default();
    let undisturbed = play_trial(scenario, testbed, cancel, Some(&mut calm)).await;
    if !matches!(undisturbed.verdict, Verdict::Passed) {
        return undisturbed;
    }
    let (mut dirty, mut caught) = (undisturbed.dirty, 0);
    for seed in (0..how.runs).map(|run| how.seed.wrapping_add(run.into())) {
        let skipped = |reason: &str| Outcome { dirty, ..Verdict::Skipped { reason: reason.to_owned() }.into() };
        if dirty {
            return skipped("it does not leave the cluster as it was, so it cannot be played again there");
        }
        let Some(disturbance) = Disturbance::pick(&calm.calls, seed) else {
            return skipped("the engine makes no request that could be disturbed");
        };
        let mut trial = Trial { disturbance: Some(disturbance.clone()), ..Trial::default() };
        let mut outcome = play_trial(scenario, testbed, cancel, Some(&mut trial)).await;
        if let (Verdict::Passed, Some(differences)) = (&outcome.verdict, differences(&calm.state, &trial.state)) {
            let (message, evidence) = ("the cluster ends in another state".to_owned(), vec![differences]);
            outcome.verdict = Verdict::Failed(Failure { message, place: None, evidence });
        }
        if let Verdict::Failed(failure) | Verdict::Broken(failure) = &mut outcome.verdict {
            let name = shlex::try_quote(&scenario.name).unwrap_or_default();
            let replay = format!("{} --filter {name} --explore 1 --seed {seed}", how.command);
            failure
                .evidence
                .splice(..0, [Evidence::new("disturbance", disturbance.to_string()), Evidence::new("replay", replay)]);
        }
        if !matches!(outcome.verdict, Verdict::Passed) {
            return outcome;
        }
        (dirty, caught) = (outcome.dirty, caught + u32::from(trial.gate.reached.is_cancelled()));
    }
    if caught == 0 {
        let reason = "no run made the request that was to be disturbed".to_owned();
        return Outcome { dirty, ..Verdict::Skipped { reason }.into() };
    }
    tracing::info!(
        "{}: {} runs ended alike; in {caught} the chosen request came and was disturbed",
        scenario.name,
        how.runs
    );
    Outcome { dirty, ..undisturbed }
}

fn differences(undisturbed: &Snapshot, disturbed: &Snapshot) -> Option<Evidence> {
    let changes = undisturbed.changes_to(disturbed);
    let extra = changes.created.iter().map(|id| format!("{id} exists only after the disturbance"));
    let missing = changes.removed.iter().map(|id| format!("{id} is missing after the disturbance"));
    let fields = changes.changed.iter().flat_map(|(id, lines)| lines.iter().map(move |line| format!("{id}: {line}")));
    let lines: Vec<_> = extra.chain(missing).chain(fields).collect();
    (!lines.is_empty()).then(|| Evidence::new("undisturbed -> disturbed", lines.join("\n")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::proxy::Verb;

    #[test]
    fn a_seed_picks_the_same_request_in_any_order_and_other_seeds_pick_others() {
        let call = |index: u8| Call {
            verb: Verb::Write,
            resource: "configmaps".to_owned(),
            name: Some((index % 5).to_string()),
        };
        let (calls, reversed): (Vec<_>, Vec<_>) = ((0..20).map(call).collect(), (0..20).rev().map(call).collect());
        assert!((0..50).all(|seed| Disturbance::pick(&calls, seed) == Disturbance::pick(&reversed, seed)));
        let picks: std::collections::HashSet<_> =
            (0..50).map(|seed| Disturbance::pick(&calls, seed).unwrap().to_string()).collect();
        assert!(picks.len() > 30, "{picks:?}");
    }
}
