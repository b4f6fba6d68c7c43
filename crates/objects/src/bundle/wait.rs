//! Waits for a bundle's members, and finds out why those that are not ready are not.

use std::{fmt, time::Duration};

use futures::{FutureExt as _, StreamExt as _};
use k8s_openapi::api::core::v1::Event;

use super::{Bundle, Error};
use crate::{
    Cause, Cluster, Deadline, Expired, Object, ObjectId, Selector, Unmet, concurrently, owned,
    readiness::{self, Rules, Tracker},
};

/// Each wait holds a watch open.
const MAX_WATCHED: usize = 100;
/// The reasons of the Event with which the controller gives a Job up.
const JOB_FAILURES: [&str; 5] =
    ["BackoffLimitExceeded", "DeadlineExceeded", "PodFailurePolicy", "FailedIndexes", "MaxFailedIndexesExceeded"];
const EVENTS_SHOWN: usize = 3;
/// The time for the reads and the clean-up that follow a wait which has used up the deadline.
const AFTERMATH: Duration = Duration::from_secs(15);

/// A member or a hook that did not become ready.
#[derive(Debug)]
pub struct Unready {
    /// The object.
    pub object: ObjectId,
    /// What its status says.
    pub why: String,
    /// Its last warning Events, and those of its pods.
    pub events: Vec<String>,
}

impl fmt::Display for Unready {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.object, self.why)?;
        self.events.iter().try_for_each(|event| write!(f, "\n      {event}"))
    }
}

pub(super) fn briefly(cluster: &Cluster) -> Cluster {
    cluster.within(Deadline::after(AFTERMATH))
}

impl Bundle<'_> {
    /// Waits until all of these, which were just written, are ready. The first failure ends the wait.
    pub(super) async fn await_members(&self, pending: &[Object]) -> Result<(), Error> {
        let mut waits = Vec::new();
        for stored in pending {
            waits.push(async move { (stored, self.await_member(stored, |_| true).await) }.boxed());
        }
        let mut waits = futures::stream::iter(waits).buffer_unordered(MAX_WATCHED);
        let (first, error) = loop {
            match waits.next().await {
                None => return Ok(()),
                Some((_, Ok(()))) => {}
                Some((_, Err(error))) if error.expired == Some(Expired::Interrupted) => return Err(error.into()),
                Some((stored, Err(error))) => break (stored, error),
            }
        };
        drop(waits);
        let (cluster, mut unready) = (&briefly(self.cluster), vec![self.unready(first, &error).await]);
        let others = pending.iter().filter(|stored| stored.uid() != first.uid()).map(|stored| async move {
            let why = match cluster.get(&stored.reference()).await {
                Ok(Some(live)) => readiness::ready(&live).err()?,
                Ok(None) if owned::expires(stored) => return None,
                Ok(None) => "it was deleted".to_owned(),
                Err(error) => error.to_string(),
            };
            Some(Unready { object: stored.id(), why, events: warnings(cluster, stored).await })
        });
        unready.extend(concurrently(others.collect()).await.into_iter().flatten());
        Err(Error::NotReady { unready, expired: error.expired })
    }

    /// Waits until the object is ready, and passes a further test.
    pub(super) async fn await_member(&self, stored: &Object, is_done: fn(&Object) -> bool) -> Result<(), crate::Error> {
        let tracker = Tracker::of(stored, Rules::Strict);
        let check = |live: Option<&Object>| match live {
            None if owned::expires(stored) => Ok(false),
            _ if is_done(tracker.ready(live)?) => Ok(true),
            _ => Err(Unmet::NotYet("it is still running".to_owned())),
        };
        let was_seen_to_end = self.cluster.wait_or_fail(&stored.reference(), check).await?;
        if was_seen_to_end { Ok(()) } else { self.judge_expired(stored).await }
    }

    /// Kubernetes deletes a Job that has failed as it does one that has succeeded. Then only its Events tell.
    async fn judge_expired(&self, job: &Object) -> Result<(), crate::Error> {
        let (namespace, fields) =
            (job.namespace().map(str::to_owned), Some(format!("involvedObject.uid={}", job.uid())));
        let selector = Selector { namespace, fields, ..Selector::default() };
        let events = self.cluster.list(&self.cluster.kind("v1", "Event").await?, &selector).await?;
        let mut reasons = events.iter().filter_map(|event| event.json()["reason"].as_str());
        let Some(reason) = reasons.find(|reason| JOB_FAILURES.contains(reason)) else { return Ok(()) };
        let cause = Cause::Failed(format!("it failed with {reason}, and has been deleted"));
        Err(crate::Error::new(format!("finish waiting for {job}"), cause))
    }

    pub(super) async fn unready(&self, stored: &Object, error: &crate::Error) -> Unready {
        let why =
            error.expired.map_or_else(|| error.cause.to_string(), |expired| format!("{} ({expired})", error.cause));
        Unready { object: stored.id(), why, events: warnings(&briefly(self.cluster), stored).await }
    }
}

/// A controller names what it makes after itself, and those objects get the Events that tell the most.
async fn warnings(cluster: &Cluster, object: &Object) -> Vec<String> {
    let namespace = Some(object.namespace().unwrap_or("default").to_owned());
    let selector = Selector { namespace, fields: Some("type=Warning".to_owned()), ..Selector::default() };
    let listed = match async { cluster.list(&cluster.kind("v1", "Event").await?, &selector).await }.await {
        Ok(listed) => listed,
        Err(error) => return vec![format!("(its Events are not known: {error})")],
    };
    let (prefix, has_pods) = (format!("{}-", object.name()), ["apps", "batch"].contains(&object.group()));
    let about = |event: &Event| {
        let (kind, name) = (event.involved_object.kind.as_deref()?, event.involved_object.name.as_deref()?);
        match kind {
            _ if (kind, name) == (object.kind(), object.name()) => Some(String::new()),
            "Pod" | "ReplicaSet" | "Job" if has_pods && name.starts_with(&prefix) => Some(format!("{kind} {name}: ")),
            _ => None,
        }
    };
    let dated = |event: Event| {
        let (about, time) = (about(&event)?, event.last_timestamp.map(|it| it.0).or(event.event_time.map(|it| it.0)));
        let [reason, message] = [event.reason, event.message].map(Option::unwrap_or_default);
        Some((time, format!("{about}{reason}: {}", message.trim())))
    };
    let mut events: Vec<_> = listed.iter().filter_map(|event| dated(event.parse().ok()?)).collect();
    events.sort();
    events.drain(events.len().saturating_sub(EVENTS_SHOWN)..).map(|(_, line)| line).collect()
}
