//! Ends a run early, in stages, so that it is over in time whatever hangs.

use std::cell::OnceCell;
use std::convert::Infallible;
use std::future::pending;
use std::time::Duration;

use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

/// GitHub Actions kills a job 10 seconds after its first signal.
const SIGNAL_GRACE: Duration = Duration::from_secs(8);
const SIGNALLED: &str = "a signal stopped the run";
/// A run with a deadline stops this much earlier, or a quarter of its time if that is less.
const MAX_RESERVE: Duration = Duration::from_mins(1);

#[derive(Default)]
pub struct Halt {
    /// Begin nothing new, and wind up.
    pub stop: CancellationToken,
    /// Drop the scenarios that are still cleaning up.
    pub abandon: CancellationToken,
    /// Wait no longer for an existing cluster.
    pub give_up: CancellationToken,
    reason: OnceCell<&'static str>,
}

impl Halt {
    /// Cancels the tokens as their times come. A signal during the deadline's reserve hurries the rest.
    pub async fn watch(&self, interrupt: &CancellationToken, deadline: Option<Duration>) -> Infallible {
        let signal = async {
            interrupt.cancelled().await;
            self.wind_down(SIGNALLED, SIGNAL_GRACE).await;
        };
        let deadline = async {
            let Some(deadline) = deadline else { return };
            let reserve = MAX_RESERVE.min(deadline / 4);
            sleep(deadline.saturating_sub(reserve)).await;
            self.wind_down("the run reached its deadline", reserve).await;
        };
        tokio::join!(signal, deadline);
        pending().await
    }

    /// Why the run was stopped, if it was.
    pub fn reason(&self) -> Option<&'static str> {
        self.reason.get().copied()
    }

    /// Whether it was a signal that stopped the run.
    pub fn is_signalled(&self) -> bool {
        self.reason() == Some(SIGNALLED)
    }

    async fn wind_down(&self, reason: &'static str, grace: Duration) {
        self.reason.get_or_init(|| reason);
        self.stop.cancel();
        sleep(grace * 5 / 8).await;
        self.abandon.cancel();
        sleep(grace / 4).await;
        self.give_up.cancel();
    }
}
