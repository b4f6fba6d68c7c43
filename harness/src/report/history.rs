//! Merges shards into runs, and follows each scenario across runs.

use std::collections::BTreeMap;
use std::time::Duration;

use kubesync_runner::outcome::Verdict;

use super::{Grade, Role, Run, Shard, seconds};

/// Shards of one run agree on these facts. Prow gives each shard its own build id, so that is not among them.
const SHARED_FACTS: [&str; 2] = ["commit", "workflow-run"];

/// Joins shards that belong together, and gives whole runs, oldest first. One that lacks a shard is incomplete.
pub fn merge(mut parts: Vec<Run>) -> Vec<Run> {
    parts.sort_by_key(|part| (part.started, part.context(), part.shard.index));
    parts.dedup_by_key(|part| (part.started, part.context(), part.shard.index));
    let mut runs: Vec<Vec<Run>> = Vec::new();
    for part in parts {
        let fits = |other: &Run| {
            other.context() == part.context()
                && other.shard.count == part.shard.count
                && other.shard.index != part.shard.index
                && SHARED_FACTS.iter().all(|fact| other.facts.get(*fact) == part.facts.get(*fact))
        };
        match runs.iter_mut().rfind(|shards| shards.iter().all(fits)) {
            Some(shards) => shards.push(part),
            None => runs.push(vec![part]),
        }
    }
    runs.into_iter().filter_map(join).collect()
}

/// Drops all but the verdicts and durations of the parts that cannot belong to a newest run, since no page shows more
/// of those. Call it after each part that is added.
pub fn forget_old_details(parts: &mut [Run]) {
    let Some((last, earlier)) = parts.split_last_mut() else { return };
    let same_shard =
        |part: &&mut Run| (&part.cluster, &part.engine, part.shard) == (&last.cluster, &last.engine, last.shard);
    let (older, newer): (Vec<_>, Vec<_>) =
        earlier.iter_mut().filter(same_shard).partition(|part| part.started < last.started);
    let is_outdated = newer.iter().any(|part| part.started > last.started);
    for case in older.into_iter().chain(is_outdated.then_some(last)).flat_map(|part| &mut part.cases) {
        (case.outcome.steps, case.outcome.events) = Default::default();
        if let Verdict::Failed(failure) | Verdict::Broken(failure) = &mut case.outcome.verdict {
            failure.evidence = Vec::new();
        }
    }
}

fn join(shards: Vec<Run>) -> Option<Run> {
    let count = shards.first()?.shard.count;
    let missing = (1..=count).filter(|index| shards.iter().all(|run| run.shard.index != *index));
    let missing = missing.map(|index| format!("shard {index}/{count} is missing"));
    let reasons: Vec<_> = shards.iter().filter_map(|run| run.incomplete.clone()).chain(missing).collect();
    let whole = shards.into_iter().reduce(|mut whole, shard| {
        whole.duration = whole.duration.max(shard.duration);
        whole.cases.extend(shard.cases);
        whole
    })?;
    Some(Run { shard: Shard::WHOLE, incomplete: (!reasons.is_empty()).then(|| reasons.join("; ")), ..whole })
}

/// One scenario on one cluster and engine, across runs.
#[derive(Debug)]
pub struct Track {
    /// The cluster and the engine.
    pub context: String,
    /// The scenario.
    pub name: String,
    /// Each attempt that gave a verdict on the scenario, oldest first, and how long it took.
    pub attempts: Vec<(Grade, Duration)>,
}

impl Track {
    /// The share of its attempts that passed, as in `9/10 (90%)`.
    pub fn pass_rate(&self) -> String {
        format!("{}/{} ({}%)", self.passes().len(), self.attempts.len(), self.percent())
    }

    /// The median duration of its passes. Failures are left out, as they mostly last until a deadline.
    pub fn typical(&self) -> String {
        median(&self.passes()).map_or_else(|| "-".to_owned(), seconds)
    }

    /// How the newer half of its passes compares with the older half, as in `+12%`.
    pub fn trend(&self) -> String {
        let passes = self.passes();
        let (older, newer) = passes.split_at(passes.len() / 2);
        match (median(older), median(newer)) {
            (Some(older), Some(newer)) if !older.is_zero() => {
                format!("{:+.0}%", (newer.div_duration_f64(older) - 1.0) * 100.0)
            }
            _ => "-".to_owned(),
        }
    }

    fn percent(&self) -> usize {
        100 * self.passes().len() / self.attempts.len().max(1)
    }

    fn passes(&self) -> Vec<Duration> {
        self.attempts.iter().filter(|(grade, _)| *grade == Grade::Passed).map(|(_, duration)| *duration).collect()
    }
}

fn median(durations: &[Duration]) -> Option<Duration> {
    let mut sorted = durations.to_vec();
    sorted.sort();
    Some((*sorted.get(sorted.len() / 2)? + sorted[(sorted.len() - 1) / 2]) / 2)
}

/// The track of every scenario that `runs` judged, the least reliable first.
pub fn tracks(runs: &[Run]) -> Vec<Track> {
    let mut attempts = BTreeMap::<_, Vec<_>>::new();
    for (run, case) in runs.iter().flat_map(|run| run.cases.iter().map(move |case| (run, case))) {
        let grade = Grade::from(&case.outcome.verdict);
        if case.role == Role::Scenario && matches!(grade, Grade::Passed | Grade::Failed) {
            attempts.entry((case.name.clone(), run.context())).or_default().push((grade, case.duration));
        }
    }
    let mut tracks: Vec<_> =
        attempts.into_iter().map(|((name, context), attempts)| Track { context, name, attempts }).collect();
    tracks.sort_by_key(Track::percent);
    tracks
}

/// The newest run on each cluster and engine.
pub fn latest(runs: &[Run]) -> Vec<&Run> {
    runs.iter().map(|run| (run.context(), run)).collect::<BTreeMap<_, _>>().into_values().collect()
}
