//! Waits for what cannot be watched, such as a log, a metric or an admission policy.

use std::time::Duration;

use kubesync_objects::Deadline;

use crate::error::{Result, StepError};

/// Between two looks at something on this machine.
pub const SHORT_PAUSE: Duration = Duration::from_millis(50);

/// What is wanted, or words for what was found instead.
pub type Attempt<T> = Result<T, String>;

/// Asks until the deadline. The check's last words are the failure.
pub async fn poll<T>(
    deadline: &Deadline,
    pause: Duration,
    mut check: impl AsyncFnMut() -> Result<Attempt<T>>,
) -> Result<T> {
    let mut last = "no answer came".to_owned();
    let polling = async {
        loop {
            match check().await {
                Ok(Ok(found)) => return Ok(found),
                // A check that the deadline cut short says less than the one before it.
                _ if deadline.has_passed() => {}
                Ok(Err(words)) => last = words,
                Err(error) => return Err(error),
            }
            tokio::time::sleep(pause).await;
        }
    };
    deadline.run(polling).await.unwrap_or_else(|expired| Err(StepError::unmet(expired, &last)))
}
