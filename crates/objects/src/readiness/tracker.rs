//! Decides, during a wait, whether an object can still become what is waited for.

use std::time::{Duration, Instant};

use super::{
    Rules, Status,
    conditions::{condition, generation},
    has_finished, status,
};
use crate::Object;

/// Why an object is not what a wait wants.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unmet {
    /// It may yet be.
    NotYet(String),
    /// It will not be, so the wait ends with [`Cause::Failed`](crate::Cause::Failed).
    Never(String),
}

/// How long a controller has to withdraw a failure that may be about an earlier spec.
const TIME_TO_WITHDRAW: Duration = Duration::from_secs(5);

/// One wait's view of one object.
#[derive(Debug)]
pub struct Tracker {
    rules: Rules,
    /// The object that was written. Without one, any object of the name will do.
    uid: Option<String>,
    started: Instant,
}

impl Tracker {
    /// Follows an object that was just written. Its deletion ends the wait.
    pub fn of(stored: &Object, rules: Rules) -> Self {
        Self { uid: Some(stored.uid().to_owned()), ..Self::by_name(rules) }
    }

    /// Follows whichever object has the name. It may not exist yet, and may be made anew.
    pub fn by_name(rules: Rules) -> Self {
        Self { rules, uid: None, started: Instant::now() }
    }

    /// The live object, if it is the one that is followed.
    pub fn identify<'a>(&self, live: Option<&'a Object>) -> Result<&'a Object, Unmet> {
        match (live, &self.uid) {
            (Some(live), Some(uid)) if live.uid() != uid => {
                Err(Unmet::Never("it was deleted, and another object has its name now".to_owned()))
            }
            (Some(live), _) => Ok(live),
            (None, Some(_)) => Err(Unmet::Never("it was deleted".to_owned())),
            (None, None) => Err(Unmet::NotYet("it does not exist".to_owned())),
        }
    }

    /// What a status other than current means for the wait.
    pub fn judge(&self, live: &Object, status: &Status) -> Unmet {
        let is_final = match status {
            Status::Failed(_) => is_about_latest_spec(live) || self.started.elapsed() >= TIME_TO_WITHDRAW,
            Status::Terminating(_) => self.uid.is_some(),
            Status::Current | Status::InProgress(_) => false,
        };
        if is_final { Unmet::Never(status.to_string()) } else { Unmet::NotYet(status.to_string()) }
    }

    /// The live object, if it is ready.
    pub fn ready<'a>(&self, live: Option<&'a Object>) -> Result<&'a Object, Unmet> {
        let live = self.identify(live)?;
        match status(live, self.rules) {
            Status::Current => Ok(live),
            other => Err(self.judge(live, &other)),
        }
    }
}

/// Whether a failure cannot be left over from before the last edit. A CRD's status, for one, does not say.
fn is_about_latest_spec(object: &Object) -> bool {
    let is_dated = |kind| condition(object, kind).is_some_and(|it| it.is_true() && it.is_dated());
    generation(object).is_none_or(|generation| generation == 1)
        || object.json()["status"]["observedGeneration"].is_i64()
        || has_finished(object)
        || is_dated("Stalled")
        || is_dated("Failed")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_that_may_predate_the_last_edit_counts_only_once_it_has_lasted() {
        let [new, edited] = [1, 2].map(|generation| {
            let text = format!(
                "{{apiVersion: acme.com/v1, kind: Anvil, metadata: {{name: a, generation: {generation}}},
                  status: {{conditions: [{{type: Stalled, status: 'True'}}]}}}}"
            );
            crate::yaml::objects(&text).unwrap().remove(0).content
        });
        let started_at = |started| Tracker { started, ..Tracker::by_name(Rules::Strict) };
        let fresh = started_at(Instant::now() + Duration::from_hours(1));
        let patient = started_at(Instant::now().checked_sub(TIME_TO_WITHDRAW).unwrap());
        assert!(matches!(fresh.ready(Some(&new)), Err(Unmet::Never(_))));
        assert!(matches!(fresh.ready(Some(&edited)), Err(Unmet::NotYet(_))));
        assert!(matches!(patient.ready(Some(&edited)), Err(Unmet::Never(_))));
    }
}
