//! What came of playing a scenario once.
//!
//! All of it goes into reports as it is, once credentials and Secrets' values have been taken out.

use std::fmt;
use std::time::Duration;

pub use kubesync_scenario::Place;
use serde::{Deserialize, Serialize};

/// The verdict, and how it came about.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Outcome {
    /// How it ended.
    pub verdict: Verdict,
    /// The steps that were begun, in order.
    pub steps: Vec<StepRecord>,
    /// What happened meanwhile, for the timeline.
    pub events: Vec<Event>,
    /// What makes a pass doubtful.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// The cluster could not be put back as it was, so no other scenario may use it.
    pub dirty: bool,
}

impl From<Verdict> for Outcome {
    fn from(verdict: Verdict) -> Self {
        Self { verdict, steps: Vec::new(), events: Vec::new(), warnings: Vec::new(), dirty: false }
    }
}

/// How a scenario ended.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "is", rename_all = "snake_case")]
pub enum Verdict {
    /// Every step held.
    Passed,
    /// It was not played.
    Skipped {
        /// Why not.
        reason: String,
    },
    /// A step did not hold, in the way that the scenario says is a bug of the real Config Sync's.
    Known {
        /// The bug.
        reason: String,
    },
    /// A step did not hold.
    Failed(Failure),
    /// The infrastructure failed, so nothing is known about the scenario.
    Broken(Failure),
    /// A signal or the run's deadline stopped it.
    Interrupted,
}

impl Verdict {
    /// What went wrong, if something did.
    pub fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Failed(failure) | Self::Broken(failure) => Some(failure),
            Self::Passed | Self::Skipped { .. } | Self::Known { .. } | Self::Interrupted => None,
        }
    }
}

/// What went wrong, and the evidence.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Failure {
    /// One line. TestGrid shows about 140 characters of it.
    pub message: String,
    /// The step that failed.
    pub place: Option<Place>,
    /// Wanted against found, the sync's errors, the end of the engine's log.
    pub evidence: Vec<Evidence>,
}

impl Failure {
    /// An error with its causes. What does not fit on the first line becomes evidence.
    pub fn of(error: impl Into<anyhow::Error>) -> Self {
        let text = format!("{:#}", error.into());
        let (message, rest) = text.split_once('\n').unwrap_or((&text, ""));
        let evidence = (!rest.is_empty()).then(|| Evidence::new("details", rest));
        Self { message: message.to_owned(), place: None, evidence: evidence.into_iter().collect() }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(place) = &self.place {
            write!(f, "{place}: ")?;
        }
        f.write_str(&self.message)?;
        for Evidence { title, text } in &self.evidence {
            write!(f, "\n{title}:")?;
            text.lines().try_for_each(|line| write!(f, "\n  {line}"))?;
        }
        Ok(())
    }
}

/// A titled piece of plain text.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Evidence {
    /// A few words, such as `wanted`.
    pub title: String,
    /// Any number of lines.
    pub text: String,
}

impl Evidence {
    /// Evidence with that title and text.
    pub fn new(title: impl Into<String>, text: impl Into<String>) -> Self {
        Self { title: title.into(), text: text.into() }
    }
}

/// One step, or the preparation or the clean-up around the steps.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct StepRecord {
    /// What it does, such as `expect ConfigMap default/a`.
    pub title: String,
    /// Where it is written, if it is.
    pub place: Option<Place>,
    /// When it began, counted from the scenario's start.
    pub start: Duration,
    /// How long it took.
    pub duration: Duration,
    /// Whether it held.
    pub passed: bool,
}

/// A moment on the timeline.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Event {
    /// Counted from the scenario's start.
    pub at: Duration,
    /// The row that it is drawn in.
    pub lane: Lane,
    /// What happened.
    pub text: String,
}

/// A row of the timeline.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lane {
    /// Commits to the scenario's repositories.
    Commit,
    /// The requests of the engine and the controllers to the API server.
    Request,
    /// Requests that were held, released or failed on purpose.
    Gate,
    /// Changes to objects, as watches saw them.
    Object,
}
