//! Why a step did not hold.

use kubesync_objects::{Cause, Expired};

use crate::outcome::{Evidence, Failure, Place, Verdict};

pub type Result<T, E = StepError> = std::result::Result<T, E>;

#[derive(Debug)]
pub enum StepError {
    /// The scenario is not true of what is under test.
    Failed(Failure),
    /// The infrastructure failed, so nothing can be said about the scenario.
    Broken(Failure),
}

impl StepError {
    /// A failure whose first line is its message.
    pub fn failed(text: impl std::fmt::Display) -> Self {
        Self::Failed(Failure::of(anyhow::anyhow!("{text}")))
    }

    pub fn broken(error: impl Into<anyhow::Error>) -> Self {
        Self::Broken(Failure::of(error))
    }

    /// A wait that ended without what it wanted.
    pub fn unmet(expired: Expired, found: &str) -> Self {
        let mut error = Self::found(found);
        error.failure_mut().message = format!("{} ({expired})", error.failure().message);
        error
    }

    /// Wanted against found. The message has the first line, and the second too if the first only announces it.
    pub fn found(found: &str) -> Self {
        let count = if found.lines().next().is_some_and(|line| line.ends_with(':')) { 2 } else { 1 };
        let message = found.lines().take(count).map(str::trim).collect::<Vec<_>>().join(" ");
        let evidence = (found.lines().count() > count).then(|| Evidence::new("wanted against found", found));
        Self::Failed(Failure { message, place: None, evidence: evidence.into_iter().collect() })
    }

    /// Adds evidence, unless there is none.
    pub fn with(mut self, title: &str, text: impl Into<String>) -> Self {
        self.failure_mut().evidence.extend(Some(Evidence::new(title, text)).filter(|it| !it.text.is_empty()));
        self
    }

    /// Names the step that failed.
    pub fn at(mut self, title: &str, place: Option<Place>) -> Self {
        let failure = self.failure_mut();
        (failure.message, failure.place) = (format!("{title}: {}", failure.message), place);
        self
    }

    pub fn failure(&self) -> &Failure {
        let (Self::Failed(failure) | Self::Broken(failure)) = self;
        failure
    }

    pub fn failure_mut(&mut self) -> &mut Failure {
        let (Self::Failed(failure) | Self::Broken(failure)) = self;
        failure
    }

    /// The same failure, as the infrastructure's.
    pub fn into_broken(self) -> Self {
        let (Self::Failed(failure) | Self::Broken(failure)) = self;
        Self::Broken(failure)
    }
}

impl From<kubesync_objects::Error> for StepError {
    fn from(error: kubesync_objects::Error) -> Self {
        match (&error.cause, error.expired) {
            (Cause::NotYet(found), Some(expired)) => Self::unmet(expired, found),
            (Cause::Failed(found), _) => Self::found(found),
            (Cause::Unreachable(_) | Cause::Unusable(_), _) => Self::broken(error),
            _ => Self::failed(error),
        }
    }
}

impl From<StepError> for Verdict {
    fn from(error: StepError) -> Self {
        match error {
            StepError::Failed(failure) => Self::Failed(failure),
            StepError::Broken(failure) => Self::Broken(failure),
        }
    }
}
