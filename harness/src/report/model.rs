//! A run as it is stored in `results_*.json`, and the verdicts that follow from it.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::exit::Exit;
use kubesync_runner::outcome::{Outcome, Verdict};

/// One invocation of `kubesync run`, or all the shards of one.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Run {
    /// When it began.
    pub started: Timestamp,
    /// How long it has taken.
    pub duration: Duration,
    /// The value of `--cluster`.
    pub cluster: String,
    /// The value of `--engine`.
    pub engine: String,
    /// Its part of the scenarios.
    pub shard: Shard,
    /// What was tested, and by which job.
    pub facts: BTreeMap<String, String>,
    /// Why it has not played all that it should have, if it has not.
    pub incomplete: Option<String>,
    /// In the order in which they ended.
    pub cases: Vec<Case>,
}

/// One attempt at a scenario, or the set-up or teardown of a testbed.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Case {
    /// The scenario's name, or `set-up` or `teardown`.
    pub name: String,
    /// Which of those it is.
    pub role: Role,
    /// Which round of `--repeat` it belongs to, from 0. Attempts in the same round are retries.
    pub round: u32,
    /// How long it took.
    pub duration: Duration,
    /// What came of it.
    pub outcome: Outcome,
}

/// What a [`Case`] is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// An attempt at a scenario.
    Scenario,
    /// A set-up or a teardown.
    Testbed,
}

/// The verdict over several attempts, from best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Grade {
    Skipped,
    Passed,
    /// It met a known bug of Config Sync's.
    Known,
    /// It passed, but only on a retry.
    Flaky,
    Interrupted,
    Broken,
    Failed,
}

impl Grade {
    /// From worst to best.
    pub const ALL: [Self; 7] =
        [Self::Failed, Self::Broken, Self::Interrupted, Self::Flaky, Self::Known, Self::Passed, Self::Skipped];

    /// The worst round decides. Within a round, a pass makes up for earlier failures, and nothing else does.
    pub fn of(attempts: &[&Case]) -> Self {
        let mut rounds = BTreeMap::new();
        for case in attempts {
            let grade = Self::from(&case.outcome.verdict);
            let retried =
                |earlier: &mut Self| *earlier = if grade == Self::Passed { Self::Flaky } else { grade.max(*earlier) };
            rounds.entry(case.round).and_modify(retried).or_insert(grade);
        }
        rounds.into_values().max().unwrap_or(Self::Skipped)
    }

    /// One lower-case word.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Skipped => "skipped",
            Self::Passed => "passed",
            Self::Known => "known",
            Self::Flaky => "flaky",
            Self::Interrupted => "interrupted",
            Self::Broken => "broken",
            Self::Failed => "failed",
        }
    }
}

impl From<&Verdict> for Grade {
    fn from(verdict: &Verdict) -> Self {
        match verdict {
            Verdict::Passed => Self::Passed,
            Verdict::Skipped { .. } => Self::Skipped,
            Verdict::Known { .. } => Self::Known,
            Verdict::Failed(_) => Self::Failed,
            Verdict::Broken(_) => Self::Broken,
            Verdict::Interrupted => Self::Interrupted,
        }
    }
}

/// All the attempts at one scenario, or a single set-up or teardown.
#[derive(Debug)]
pub struct Subject<'a> {
    pub name: &'a str,
    pub role: Role,
    pub grade: Grade,
    pub attempts: Vec<&'a Case>,
}

impl<'a> Subject<'a> {
    /// The first thing that makes a pass doubtful.
    pub fn warning(&self) -> Option<&'a str> {
        self.attempts.iter().find_map(|case| case.outcome.warnings.first()).map(String::as_str)
    }

    /// The time that all its attempts took.
    pub fn duration(&self) -> Duration {
        self.attempts.iter().map(|case| case.duration).sum()
    }
}

impl Run {
    /// The cluster and the engine, as in `kind-builtin`.
    pub fn context(&self) -> String {
        format!("{}-{}", self.cluster, self.engine)
    }

    /// Its scenarios, set-ups and teardowns: the worst first, and otherwise by name.
    pub fn subjects(&self) -> Vec<Subject<'_>> {
        let (mut scenarios, mut testbeds) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for case in &self.cases {
            match case.role {
                Role::Scenario => scenarios.entry(&case.name).or_default().push(case),
                Role::Testbed => testbeds.push(vec![case]),
            }
        }
        let groups = scenarios.into_values().chain(testbeds);
        let mut subjects: Vec<_> = groups
            .map(|attempts| Subject {
                name: &attempts[0].name,
                role: attempts[0].role,
                grade: Grade::of(&attempts),
                attempts,
            })
            .collect();
        subjects.sort_by_key(|subject| std::cmp::Reverse(subject.grade));
        subjects
    }

    /// How many scenarios have each grade, from worst to best.
    pub fn tally(&self) -> [(Grade, usize); 7] {
        let subjects = self.subjects();
        Grade::ALL
            .map(|grade| (grade, subjects.iter().filter(|it| it.role == Role::Scenario && it.grade == grade).count()))
    }

    /// The verdict on the whole. A failed scenario outweighs broken infrastructure, so that a job which is run again
    /// after exit code 3 cannot hide it.
    pub fn exit(&self) -> Exit {
        match self.subjects().first().map(|worst| worst.grade) {
            Some(Grade::Failed) => Exit::Failed,
            Some(Grade::Broken | Grade::Interrupted) => Exit::Infrastructure,
            _ if self.incomplete.is_some() => Exit::Infrastructure,
            _ => Exit::Passed,
        }
    }

    /// The verdict and the tally in a line, such as `Failed: 1 failed, 44 passed in 1m52s`.
    pub fn headline(&self) -> String {
        let verdict = match self.exit() {
            Exit::Passed => "Passed",
            Exit::Failed => "Failed",
            Exit::Usage | Exit::Infrastructure => "No verdict",
        };
        let tally = self.tally().into_iter().filter(|(_, count)| *count > 0);
        let counts: Vec<_> = tally.map(|(grade, count)| format!("{count} {}", grade.as_str())).collect();
        let counts = if counts.is_empty() { "no scenarios".to_owned() } else { counts.join(", ") };
        let warned = match self.subjects().iter().filter(|subject| subject.warning().is_some()).count() {
            0 => String::new(),
            count => format!("; {count} with a warning"),
        };
        format!("{verdict}: {counts} in {}{warned}", super::seconds(self.duration))
    }
}

/// One of several disjoint parts of the scenarios.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    /// From 1.
    pub index: u32,
    /// How many there are.
    pub count: u32,
}

impl Shard {
    /// All the scenarios.
    pub const WHOLE: Self = Self { index: 1, count: 1 };

    /// A scenario's shard depends on its name alone, so it stays put as others come and go.
    pub fn holds(self, name: &str) -> bool {
        let hash = Sha256::digest(name);
        u32::from_be_bytes([hash[0], hash[1], hash[2], hash[3]]) % self.count + 1 == self.index
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse =
            |(index, count): (&str, &str)| Some(Self { index: index.parse().ok()?, count: count.parse().ok()? });
        let shard = text.split_once('/').and_then(parse).filter(|shard| (1..=shard.count).contains(&shard.index));
        shard.ok_or("expected I/N, with I from 1 to N")
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}
