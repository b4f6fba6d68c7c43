//! When to stop waiting and retrying.

use std::time::Duration;

use backon::{BackoffBuilder as _, ExponentialBackoff, ExponentialBuilder};
use kubesync_meta::duration::GoDuration;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

/// A time limit, which an interrupt can cut short.
#[derive(Clone, Debug, Default)]
pub struct Deadline {
    limit: Option<(Instant, Duration)>,
    interrupt: CancellationToken,
}

/// Why a [`Deadline`] ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Expired {
    /// The time ran out.
    #[error("gave up after {}", GoDuration::from(*.0))]
    TimedOut(Duration),
    /// The user asked to stop.
    #[error("interrupted")]
    Interrupted,
}

impl Deadline {
    /// Ends once `limit` has passed. The default deadline never does.
    pub fn after(limit: Duration) -> Self {
        Self { limit: Instant::now().checked_add(limit).map(|at| (at, limit)), ..Self::default() }
    }

    /// Also ends when the token is cancelled.
    pub fn or_when(self, interrupt: CancellationToken) -> Self {
        Self { interrupt, ..self }
    }

    /// The earlier of this deadline and `limit` from now.
    pub fn at_most(&self, limit: Duration) -> Self {
        let limit = self.limit.into_iter().chain(Self::after(limit).limit).min();
        Self { limit, interrupt: self.interrupt.clone() }
    }

    /// Whether it has ended.
    pub fn is_over(&self) -> bool {
        self.interrupt.is_cancelled() || self.limit.is_some_and(|(at, _)| at <= Instant::now())
    }

    /// Whether the time has run out.
    pub fn has_passed(&self) -> bool {
        self.limit.is_some_and(|(at, _)| at <= Instant::now())
    }

    /// Runs the future, and drops it if the deadline ends first.
    pub async fn run<T>(&self, future: impl Future<Output = T>) -> Result<T, Expired> {
        let timed_out = async {
            let Some((at, limit)) = self.limit else { return std::future::pending().await };
            tokio::time::sleep_until(at).await;
            Expired::TimedOut(limit)
        };
        tokio::select! {
            biased;
            () = self.interrupt.cancelled() => Err(Expired::Interrupted),
            value = future => Ok(value),
            expired = timed_out => Err(expired),
        }
    }
}

/// Growing pauses between tries, for what cannot be watched.
#[derive(Debug)]
pub(crate) struct Backoff(ExponentialBackoff);

impl Backoff {
    const FIRST: Duration = Duration::from_millis(15);
    /// Jitter, which lets parallel callers drift apart, can double it.
    const LAST: Duration = Duration::from_secs(1);

    pub(crate) fn next(&mut self) -> Duration {
        self.0.next().unwrap_or(Self::LAST)
    }
}

impl Default for Backoff {
    fn default() -> Self {
        let pauses = ExponentialBuilder::new().with_min_delay(Self::FIRST).with_max_delay(Self::LAST).with_factor(1.5);
        Self(pauses.with_jitter().without_max_times().build())
    }
}
