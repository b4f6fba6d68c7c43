//! What is done about a 404 that cannot be believed yet.

use std::time::Duration;

use super::{Cause, Cluster, Error};
use crate::{Deadline, deadline::Backoff};

/// How long discovery may disagree with the endpoints that it lists, while a CRD comes or goes.
const LAG: Duration = Duration::from_secs(5);

/// A 404 that nothing has confirmed yet.
pub(super) struct Doubt {
    lag: Deadline,
    backoff: Backoff,
}

impl Doubt {
    pub fn new() -> Self {
        Self { lag: Deadline::after(LAG), backoff: Backoff::default() }
    }

    /// Waits before another try, or gives up with an error that nobody can take for a NotFound.
    pub async fn pause(&mut self, cluster: &Cluster, not_found: Error) -> Result<(), Error> {
        let error = unconfirmed(not_found);
        if self.lag.is_over() { Err(error) } else { cluster.pause(&mut self.backoff, error).await }
    }
}

/// Makes an ordinary failure of a 404 that cannot be true.
pub(super) fn unconfirmed(error: Error) -> Error {
    if error.code() != Some(404) {
        return error;
    }
    let cause =
        "the answer was 404, and not the API server's own NotFound; check the address, and any gateway or proxy";
    Error { cause: Cause::Unusable(cause.to_owned()), ..error }
}
