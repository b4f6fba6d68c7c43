//! Records watches, for `never`, `in_order` and the timeline.
//!
//! Changes are ordered by resource version and not by arrival, since each kind has a watch of its own.

mod tape;

use std::{collections::HashMap, pin::pin};

use futures::{Stream, StreamExt as _};
use kubesync_objects::{Change, Cluster, Deadline, Kind, Object, ObjectRef, Selector};
use kubesync_scenario::State;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use self::tape::{Recorded, Tape, judge};
use crate::{
    created::{Created, current_revision, revision},
    error::{Result, StepError},
    observe::schema_objection,
    outcome::{Event, Lane},
    timeline::Timeline,
};

/// A watch that is being recorded.
struct Recording {
    tape: watch::Receiver<Tape>,
    _task: AbortOnDropHandle<()>,
}

impl Recording {
    fn start(timeline: &Timeline, tape: Tape, changes: impl Stream<Item = Change> + Send + 'static) -> Self {
        let ((recorder, tape), timeline) = (watch::channel(tape), timeline.clone());
        let task = tokio::spawn(async move {
            let mut changes = pin!(changes);
            while let Some(change) = changes.next().await {
                recorder.send_modify(|tape| tape.add(timeline.now(), change));
            }
        });
        Self { tape, _task: AbortOnDropHandle::new(task) }
    }

    async fn until(&self, deadline: &Deadline, holds: impl FnMut(&Tape) -> bool) -> Result<()> {
        let mut tape = self.tape.clone();
        let waited = deadline.run(async { tape.wait_for(holds).await.map(drop) }).await;
        waited.ok().and_then(Result::ok).ok_or_else(|| StepError::failed("the record has a gap: its watch has stalled"))
    }
}

/// A `never`, which has one state, or an `in_order`, which has more.
struct Check {
    /// Whether a watch was down when the steps ended, although its kind was there.
    was_blind: bool,
    /// The position of its step's record.
    step: usize,
    /// Whether the schema had no place for one of its states. A CRD may gain that during the scenario.
    is_doubtful: bool,
    /// What the schema says against it when the steps end.
    objection: Option<String>,
    states: Vec<(State, Kind, Recording)>,
}

pub struct History {
    timeline: Timeline,
    /// For the timeline, by API version and kind.
    followed: HashMap<(String, String), Recording>,
    checks: Vec<Check>,
    /// The revision at which the scenario's steps ended.
    end: u64,
}

impl History {
    pub fn new(timeline: Timeline) -> Self {
        Self { timeline, followed: HashMap::new(), checks: Vec::new(), end: u64::MAX }
    }

    /// Records a kind for the timeline, from when it is served.
    pub fn follow(&mut self, cluster: &Cluster, api_version: &str, kind: &str) {
        self.followed.entry((api_version.to_owned(), kind.to_owned())).or_insert_with_key(|key| {
            let (cluster, (api_version, kind)) = (cluster.within(Deadline::default()), key.clone());
            let watch = async move {
                let kind = cluster.await_kind(&api_version, &kind).await;
                futures::stream::iter(kind.map(|kind| cluster.watch(&kind, &Selector::default()))).flatten()
            };
            Recording::start(&self.timeline, Tape::default(), futures::stream::once(watch).flatten())
        });
    }

    /// Starts the record for a `never` or an `in_order`.
    pub async fn record(&mut self, cluster: &Cluster, states: Vec<State>, step: usize) -> Result<()> {
        let mut check = Check { was_blind: false, step, is_doubtful: false, objection: None, states: Vec::new() };
        for state in states {
            let kind = match cluster.kind(state.partial.object.api_version(), state.partial.object.kind()).await {
                Err(error) if error.is_unknown_kind() => {
                    return Err(StepError::failed(format_args!(
                        "{}, and a record cannot begin before its CRD",
                        error.cause
                    )));
                }
                kind => kind?,
            };
            let tape = Tape::of_one_name(state.partial.name().is_some());
            let recording = Recording::start(&self.timeline, tape, cluster.watch(&kind, &unlabelled(&state)));
            recording.until(cluster.deadline(), |tape| tape.initial.is_some()).await?;
            check.is_doubtful |= schema_objection(cluster, &state.partial).await?.is_some();
            check.states.push((state, kind, recording));
        }
        self.checks.push(check);
        Ok(())
    }

    /// Puts the changes to the scenario's own objects on the timeline, and stops following.
    pub fn draw(&mut self, created: &Created, timeline: &Timeline) {
        for (_, recording) in self.followed.drain() {
            let tape = recording.tape.borrow();
            for Recorded { at, object, is_deletion } in tape.changes.iter().filter(|it| created.covers(&it.object)) {
                let what = match object.parse::<kubesync_api::sync::SyncObject>() {
                    _ if *is_deletion => "deleted".to_owned(),
                    Ok(sync) => sync.verdict(None).to_string().replace("\n ", ""),
                    Err(_) if object.is_terminating() => "being deleted".to_owned(),
                    Err(_) => "written".to_owned(),
                };
                timeline.add(Event { at: *at, lane: Lane::Object, text: format!("{object}: {what}") });
            }
        }
    }

    /// Marks the end of the steps. What the clean-up does afterwards is not judged.
    pub async fn end(&mut self, cluster: &Cluster) -> Result<()> {
        for check in &mut self.checks {
            for (state, kind, recording) in &check.states {
                if check.is_doubtful && check.objection.is_none() {
                    check.objection = schema_objection(cluster, &state.partial).await?;
                }
                if recording.tape.borrow().is_broken {
                    let name = format!("{}.{}", kind.plural, state.partial.object.group());
                    let crd = ObjectRef::new("apiextensions.k8s.io/v1", "CustomResourceDefinition", None, &name);
                    let has_vanished = recording.tape.borrow().kind_has_vanished;
                    check.was_blind |= !has_vanished || cluster.get(&crd).await?.is_some();
                }
            }
        }
        if !self.checks.is_empty() {
            self.end = current_revision(cluster).await?;
        }
        Ok(())
    }

    pub async fn judge(&self, cluster: &Cluster) -> Result<(), (usize, StepError)> {
        for check in &self.checks {
            check.judge(cluster, self.end).await.map_err(|error| (check.step, error))?;
        }
        Ok(())
    }
}

impl Check {
    async fn judge(&self, cluster: &Cluster, end: u64) -> Result<()> {
        if let Some(objection) = &self.objection {
            return Err(StepError::failed(format_args!("nothing could match it: {objection}")));
        }
        if self.was_blind {
            return Err(StepError::failed("the record has a gap: its watch was down when the steps ended"));
        }
        for (state, kind, recording) in &self.states {
            let live = cluster.list_metadata(kind, &unlabelled(state)).await?;
            let has_caught_up = |tape: &Tape| {
                let is_seen =
                    |live: &Object| tape.view.0.get(&live.id()).is_some_and(|seen| revision(seen) >= revision(live));
                let is_left_over = |seen: &Object| !live.iter().any(|it| it.uid() == seen.uid());
                tape.kind_has_vanished
                    || tape.changes.last().is_some_and(|last| revision(&last.object) > end)
                    || (live.iter().all(is_seen) && !tape.view.0.values().any(is_left_over))
            };
            recording.until(cluster.deadline(), has_caught_up).await?;
        }
        let tapes: Vec<_> = self.states.iter().map(|(state, _, recording)| (state, recording.tape.borrow())).collect();
        judge(&tapes.iter().map(|(state, tape)| (*state, &**tape)).collect::<Vec<_>>(), end).map_err(StepError::failed)
    }
}

/// A watch by labels would report an object that loses one as deleted.
fn unlabelled(state: &State) -> Selector {
    Selector { labels: None, ..state.partial.selector() }
}
