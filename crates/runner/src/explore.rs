//! Plays a scenario again and again, each time with one request of the engine's or of a controller's disturbed.

use std::{collections::HashMap, time::Duration};

use kubesync_objects::{Object, owned::NONCE, patch::ANNOTATION_PREFIX};
use kubesync_proxy::{Call, Effect, Gate, Rule};
use kubesync_scenario::Upset;
use sha2::{Digest as _, Sha256};
use tokio_util::sync::CancellationToken;

use crate::{
    Scenario,
    clean_up::own_objects,
    error::Result,
    outcome::{Evidence, Failure, Outcome, Verdict},
    play::{Observer, play_observed},
    scene::Scene,
    snapshot::Snapshot,
    subjects::Subject,
    testbed::Testbed,
};

/// What may be done to a request. With a restart, its sender is then killed.
const EFFECTS: [(Effect, Option<Upset>); 6] = [
    (Effect::Delay(Duration::from_secs(1)), None),
    (Effect::Refuse(500), Some(Upset::Errors)),
    (Effect::Drop, Some(Upset::Errors)),
    (Effect::LoseAnswer, Some(Upset::Errors)),
    (Effect::Hold, Some(Upset::Restarts)),
    (Effect::LoseAnswer, Some(Upset::Restarts)),
];

const IDLE_LIMIT: Duration = Duration::from_secs(5);
const RESTART_LIMIT: Duration = Duration::from_mins(2);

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
    /// The position of whoever sends it, among all that is under test.
    sender: usize,
    call: Call,
    /// How many such requests come before it.
    skip: u32,
    effect: Effect,
    kills: bool,
}

impl Disturbance {
    /// Picks by hashing each request, so that a seed keeps its pick when a run has a few requests more or fewer.
    fn pick(calls: &[(usize, Call)], seed: u64, without: &[Upset]) -> Option<Self> {
        let mut counts = HashMap::<_, u32>::new();
        let numbered =
            calls.iter().map(|sent| (sent, *counts.entry(sent).and_modify(|count| *count += 1).or_default()));
        let ((sender, call), skip) =
            numbered.min_by_key(|((_, call), skip)| Sha256::digest(format!("{seed} {call} {skip}")))?;
        let effects: Vec<_> =
            EFFECTS.iter().filter(|(_, upset)| upset.is_none_or(|it| !without.contains(&it))).collect();
        let (effect, upset) = *effects[usize::from(Sha256::digest(seed.to_string())[0]) % effects.len()];
        Some(Self { sender: *sender, call: call.clone(), skip, effect, kills: upset == Some(Upset::Restarts) })
    }

    fn describe(&self, testbed: &Testbed) -> String {
        let Self { sender, call, skip, effect, kills } = self;
        let sender = testbed.subjects.0.get(*sender).map(Subject::described).unwrap_or_default();
        let then = if *kills { format!(", and {sender} is killed") } else { String::new() };
        let from = if testbed.subjects.0.len() > 1 { format!(" from {sender}") } else { String::new() };
        format!("request {} to {call}{from} is {effect}{then}", skip + 1)
    }
}

/// What one run is given, and what it leaves for comparison.
#[derive(Default)]
struct Trial {
    disturbance: Option<Disturbance>,
    gate: Gate,
    calls: Vec<(usize, Call)>,
    state: Snapshot,
}

impl Observer for Trial {
    const NEEDS_PROXY: bool = true;

    /// The set-up's last requests would otherwise count as the scenario's in some runs, and change a seed's pick.
    async fn prepare(&self, testbed: &Testbed) -> Result<()> {
        for subject in &testbed.subjects.0 {
            subject.await_idle(IDLE_LIMIT).await?;
        }
        Ok(())
    }

    /// Arms the disturbance. The future kills the sender when its time comes.
    fn begin<'a>(&mut self, scene: &Scene, testbed: &'a Testbed) -> Result<impl Future<Output = ()> + use<'a>> {
        let (mut victim, timeline) = (None, scene.timeline.clone());
        for (position, subject) in testbed.subjects.0.iter().enumerate() {
            subject.proxy()?.take_calls();
            if let Some(Disturbance { call, skip, effect, kills, .. }) =
                self.disturbance.clone().filter(|it| it.sender == position)
            {
                // A request that the scenario holds or fails itself is left to it.
                self.gate = subject.proxy()?.add_fallback(Rule { call, effect, skip, times: Some(1) });
                victim = kills.then(|| (subject, self.gate.reached.clone()));
            }
        }
        Ok(async move {
            let Some((subject, reached)) = victim else { return };
            reached.cancelled().await;
            if let Err(error) = subject.restart(&testbed.site.within(RESTART_LIMIT), &timeline).await {
                tracing::warn!("{}", error.failure().message);
            }
        })
    }

    async fn end(&mut self, scene: &Scene, testbed: &Testbed) -> Result<()> {
        for (position, subject) in testbed.subjects.0.iter().enumerate() {
            subject.system.come_to_rest(scene).await?;
            if scene.created.may_be_more {
                subject.await_idle(IDLE_LIMIT).await?;
            }
            // A lease is renewed by the clock, and to lose it ends a controller by design.
            let calls = subject.proxy()?.take_calls().into_iter().filter(|call| call.resource != "leases");
            self.calls.extend(calls.map(|call| (position, Call { group: None, namespace: None, ..call })));
        }
        let general = |object: Object| {
            let mut object: Object =
                serde_json::from_str(&scene.published.generalize(&scene.repos.generalize(&object.json().to_string())))
                    .ok()?;
            // Each run has credentials of its own, and a new Service gets a new address.
            let varying = if object.is_secret() { &["/data"][..] } else { &["/spec/clusterIP", "/spec/clusterIPs"] };
            for pointer in varying {
                object.json_mut().pointer_mut(pointer).map(serde_json::Value::take);
            }
            // The provider's marks hold random numbers.
            let annotations = object.json_mut().pointer_mut("/metadata/annotations").and_then(|it| it.as_object_mut());
            for (key, value) in annotations.into_iter().flatten() {
                if key == NONCE || key.starts_with(ANNOTATION_PREFIX) {
                    value.take();
                }
            }
            Some(object)
        };
        // A generated name differs from run to run, so such objects are told apart only by their number.
        let mut counts = HashMap::<_, u32>::new();
        let numbered = |mut object: Object| {
            if let Some(prefix) = object.json()["metadata"]["generateName"].as_str() {
                let mut target = object.reference();
                prefix.clone_into(&mut target.name);
                let number = counts.entry(target.clone()).and_modify(|count| *count += 1).or_insert(1);
                target.name = format!("{prefix}<{number}>");
                object = Object::new(&target);
            }
            object
        };
        self.state =
            own_objects(scene, &testbed.subjects).await?.into_iter().filter_map(general).map(numbered).collect();
        Ok(())
    }
}

/// Plays the scenario undisturbed, and then disturbed until a run fails or ends in another state.
pub async fn explore(scenario: &Scenario, testbed: &Testbed, cancel: &CancellationToken, how: &Exploration) -> Outcome {
    let mut calm = Trial::default();
    let undisturbed = play_observed(scenario, testbed, cancel, &mut calm).await;
    if !matches!(undisturbed.verdict, Verdict::Passed) {
        return undisturbed;
    }
    let (mut dirty, mut caught) = (undisturbed.dirty, 0);
    for seed in (0..how.runs).map(|run| how.seed.wrapping_add(run.into())) {
        let skipped = |reason: &str| Outcome { dirty, ..Verdict::Skipped { reason: reason.to_owned() }.into() };
        if dirty {
            return skipped("it does not leave the cluster as it was, so it cannot be played again there");
        }
        let Some(disturbance) = Disturbance::pick(&calm.calls, seed, &scenario.explore_without) else {
            return skipped("no request is made that could be disturbed");
        };
        let mut trial = Trial { disturbance: Some(disturbance.clone()), ..Trial::default() };
        let mut outcome = play_observed(scenario, testbed, cancel, &mut trial).await;
        if let (Verdict::Passed, Some(mut differences)) = (&outcome.verdict, differences(&calm.state, &trial.state)) {
            testbed.scrubber()(&mut differences.text);
            let (message, evidence) = ("the cluster ends in another state".to_owned(), vec![differences]);
            outcome.verdict = Verdict::Failed(Failure { message, place: None, evidence });
        }
        if let Verdict::Failed(failure) | Verdict::Broken(failure) = &mut outcome.verdict {
            let name = shlex::try_quote(&scenario.name).unwrap_or_default();
            let replay = format!("{} --filter {name} --explore 1 --seed {seed}", how.command);
            failure.evidence.splice(
                ..0,
                [Evidence::new("disturbance", disturbance.describe(testbed)), Evidence::new("replay", replay)],
            );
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
    use kubesync_proxy::Verb;

    #[test]
    fn a_seed_picks_the_same_request_in_any_order_and_other_seeds_pick_others() {
        let call = |index: u8| {
            (
                0,
                Call {
                    group: None,
                    namespace: None,
                    verb: Verb::Write,
                    resource: "configmaps".to_owned(),
                    name: Some((index % 5).to_string()),
                },
            )
        };
        let (calls, reversed): (Vec<_>, Vec<_>) = ((0..20).map(call).collect(), (0..20).rev().map(call).collect());
        assert!((0..50).all(|seed| Disturbance::pick(&calls, seed, &[]) == Disturbance::pick(&reversed, seed, &[])));
        let picks: std::collections::HashSet<_> =
            (0..50).map(|seed| format!("{:?}", Disturbance::pick(&calls, seed, &[]))).collect();
        assert!(picks.len() > 30, "{picks:?}");

        let any = |without, test: fn(Disturbance) -> bool| {
            (0..50).any(|seed| test(Disturbance::pick(&calls, seed, without).unwrap()))
        };
        assert!(any(&[Upset::Errors], |it| it.kills) && !any(&[Upset::Restarts], |it| it.kills));
        assert!(!any(&[Upset::Errors, Upset::Restarts], |it| !matches!(it.effect, Effect::Delay(_))));
    }
}
