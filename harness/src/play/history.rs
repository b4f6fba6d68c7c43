//! Records watches, for `never`, `in_order` and the timeline.
//!
//! Changes are ordered by resource version and not by arrival, since each kind has a watch of its own.

use std::{collections::HashMap, pin::pin, time::Duration};

use futures::{Stream, StreamExt as _};
use kubesync_objects::{Change, Cluster, Deadline, Kind, Object, ObjectRef, Selector};
use serde_json::Value;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::{
    Stop,
    claims::{Claims, revision},
    objects::View,
    stage::Stage,
};
use crate::{
    outcome::{Event, Lane, Place},
    scenario::State,
    timeline::Timeline,
};

/// What one watch has reported.
#[derive(Default)]
struct Tape {
    /// What was there when it began.
    initial: Option<Vec<Object>>,
    changes: Vec<Recorded>,
    /// Whether it had to list again, and so may have missed changes.
    has_gap: bool,
    view: View,
    /// Whether the last that it said is that it broke.
    is_broken: bool,
    kind_has_vanished: bool,
}

struct Recorded {
    at: Duration,
    object: Object,
    is_deletion: bool,
}

impl Tape {
    fn add(&mut self, at: Duration, change: Change) {
        match &change {
            Change::Listed(all) if self.initial.is_none() => self.initial = Some(all.clone()),
            Change::Listed(_) => self.has_gap = true,
            Change::Applied(object) | Change::Deleted(object) => {
                self.changes.push(Recorded {
                    at,
                    object: object.clone(),
                    is_deletion: matches!(change, Change::Deleted(_)),
                });
            }
            Change::Broken(_) => {}
        }
        self.is_broken = matches!(change, Change::Broken(_));
        self.kind_has_vanished = matches!(&change, Change::Broken(error) if error.is_not_found());
        self.view.update(change);
    }

    /// When the state came about, up to the revision `end`. Zero is the beginning.
    fn occurrences(&self, state: &State, end: u64) -> Vec<(u64, &Object)> {
        let initial = self.initial.iter().flatten().filter(|_| !state.gone).map(|object| (0, object));
        let changes = self.changes.iter().filter(|change| change.is_deletion == state.gone);
        let all = initial.chain(changes.map(|change| (revision(&change.object), &change.object)));
        all.filter(|(at, object)| *at <= end && state.partial.matches(object)).collect()
    }
}

/// A watch that is being recorded.
struct Recording {
    tape: watch::Receiver<Tape>,
    _task: AbortOnDropHandle<()>,
}

impl Recording {
    fn start(timeline: &Timeline, changes: impl Stream<Item = Change> + Send + 'static) -> Self {
        let ((recorder, tape), timeline) = (watch::channel(Tape::default()), timeline.clone());
        let task = tokio::spawn(async move {
            let mut changes = pin!(changes);
            while let Some(change) = changes.next().await {
                recorder.send_modify(|tape| tape.add(timeline.now(), change));
            }
        });
        Self { tape, _task: AbortOnDropHandle::new(task) }
    }

    async fn until(&self, deadline: &Deadline, holds: impl FnMut(&Tape) -> bool) -> Result<(), Stop> {
        let mut tape = self.tape.clone();
        let waited = deadline.run(async { tape.wait_for(holds).await.map(drop) }).await;
        waited.ok().and_then(Result::ok).ok_or_else(|| Stop::failed("the record has a gap: its watch has stalled"))
    }
}

/// A `never`, which has one state, or an `in_order`, which has more.
struct Check {
    /// Whether a watch was down when the steps ended, although its kind was there.
    was_blind: bool,
    place: Place,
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
            Recording::start(&self.timeline, futures::stream::once(watch).flatten())
        });
    }

    /// Puts the changes to the scenario's own objects on the timeline, and stops following.
    pub fn draw(&mut self, claims: &Claims, timeline: &Timeline) {
        for (_, recording) in self.followed.drain() {
            let tape = recording.tape.borrow();
            for Recorded { at, object, is_deletion } in tape.changes.iter().filter(|it| claims.covers(&it.object)) {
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
    pub async fn end(&mut self, cluster: &Cluster) -> Result<(), Stop> {
        for check in &mut self.checks {
            for (state, kind, recording) in &check.states {
                if recording.tape.borrow().is_broken {
                    let name = format!("{}.{}", kind.plural, state.partial.object.group());
                    let crd = ObjectRef::new("apiextensions.k8s.io/v1", "CustomResourceDefinition", None, &name);
                    let has_vanished = recording.tape.borrow().kind_has_vanished;
                    check.was_blind |= !has_vanished || cluster.get(&crd).await?.is_some();
                }
            }
        }
        if !self.checks.is_empty() {
            let list = cluster.call(http::Method::GET, "/api/v1/namespaces?limit=1", None).await?;
            let list: Value = serde_json::from_slice(&list).map_err(Stop::broken)?;
            self.end =
                list["metadata"]["resourceVersion"].as_str().unwrap_or_default().parse().map_err(Stop::broken)?;
        }
        Ok(())
    }

    pub async fn judge(&self, cluster: &Cluster) -> Result<(), (Place, Stop)> {
        for check in &self.checks {
            check.judge(cluster, self.end).await.map_err(|stop| (check.place.clone(), stop))?;
        }
        Ok(())
    }
}

impl Check {
    async fn judge(&self, cluster: &Cluster, end: u64) -> Result<(), Stop> {
        if self.was_blind {
            return Err(Stop::failed("the record has a gap: its watch was down when the steps ended"));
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
        judge(&tapes.iter().map(|(state, tape)| (*state, &**tape)).collect::<Vec<_>>(), end).map_err(Stop::failed)
    }
}

/// A watch by labels would report an object that loses one as deleted.
fn unlabelled(state: &State) -> Selector {
    Selector { labels: None, ..state.partial.selector() }
}

fn judge(states: &[(&State, &Tape)], end: u64) -> Result<(), String> {
    let when = |at| if at == 0 { "from the start".to_owned() } else { format!("at resource version {at}") };
    if let [(state, tape)] = states
        && let Some((at, object)) = tape.occurrences(state, end).first()
    {
        return Err(format!("wanted that never to happen, found {object} {}", when(*at)));
    }
    if let Some((state, _)) = states.iter().find(|(_, tape)| tape.has_gap) {
        return Err(format!("the record of {} has a gap, so nothing can be said of it", state.partial));
    }
    let mut previous = None::<(u64, &State)>;
    for (position, (state, tape)) in states.iter().enumerate().filter(|_| states.len() > 1) {
        let is_repeat = states[..position].iter().any(|(earlier, _)| earlier == state);
        let after = previous.map(|(at, _)| at).filter(|_| is_repeat);
        let first = tape.occurrences(state, end).into_iter().map(|(at, _)| at).find(|at| Some(*at) > after);
        let first = first
            .ok_or_else(|| format!("wanted item {} ({state}) to come about, found that it never did", position + 1))?;
        if let Some((at, earlier)) = previous.filter(|(at, _)| *at >= first) {
            return Err(format!(
                "wanted {earlier} before {state}, found the first {} and the second {}",
                when(at),
                when(first)
            ));
        }
        previous = Some((first, state));
    }
    Ok(())
}

impl Stage<'_> {
    /// Starts the record for a `never` or an `in_order`.
    pub async fn record(&mut self, states: &[State], place: Place) -> Result<(), Stop> {
        let mut check = Check { was_blind: false, place, states: Vec::new() };
        for State { partial, gone } in states {
            let state = State { partial: self.filled(partial)?, gone: *gone };
            let kind = match self.cluster.kind(partial.object.api_version(), partial.object.kind()).await {
                Err(error) if error.is_unknown_kind() => {
                    return Err(Stop::failed(format_args!(
                        "{}, and a record cannot begin before its CRD",
                        error.cause
                    )));
                }
                kind => kind?,
            };
            let recording = Recording::start(&self.timeline, self.cluster.watch(&kind, &unlabelled(&state)));
            recording.until(self.cluster.deadline(), |tape| tape.initial.is_some()).await?;
            check.states.push((state, kind, recording));
        }
        self.history.checks.push(check);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    /// `a1` writes 1 to ConfigMap a, `a-` deletes it, and `gap` lists again. The revisions count from 1.
    fn tape(changes: &str) -> Tape {
        let mut tape = Tape::default();
        tape.add(Duration::ZERO, Change::Listed(Vec::new()));
        for (change, revision) in changes.split(' ').zip(1..) {
            let (name, value) = change.split_at(1);
            let metadata = json!({ "name": name, "resourceVersion": format!("{revision}") });
            let object =
                json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": { "v": value } });
            let object = Object::try_from(object).unwrap();
            let change = match value {
                "ap" => Change::Listed(Vec::new()),
                "-" => Change::Deleted(object),
                _ => Change::Applied(object),
            };
            tape.add(Duration::ZERO, change);
        }
        tape
    }

    fn state(text: &str) -> State {
        let (name, value) = text.split_at(1);
        let object =
            json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": name }, "data": { "v": value } });
        serde_json::from_value(if value == "-" { json!({ "gone": object }) } else { object }).unwrap()
    }

    #[rstest]
    #[case::never_holds("a1 a2", "a3", None)]
    #[case::a_passing_state_counts("a1 a2 a1", "a2", Some("found ConfigMap a at resource version 2"))]
    #[case::the_clean_up_does_not_count("a1 a1 a1 a1 a-", "a-", None)]
    #[case::a_gap_is_no_pass("a1 gap", "a2", Some("has a gap"))]
    #[case::in_order("a1 b1 b- a-", "a1 b1 b- a-", None)]
    #[case::a_later_write_does_not_mend_the_order("b1 a1 b1", "a1 b1", Some("before"))]
    #[case::a_state_may_return("a1 a2 a1", "a1 a2 a1", None)]
    #[case::a_state_that_does_not_return("a1 a2", "a1 a2 a1", Some("never did"))]
    fn the_record_is_judged(#[case] changes: &str, #[case] states: &str, #[case] words: Option<&str>) {
        let (tape, states) = (tape(changes), states.split(' ').map(state).collect::<Vec<_>>());
        let judged = judge(&states.iter().map(|state| (state, &tape)).collect::<Vec<_>>(), 4).err();
        assert_eq!(judged.is_some(), words.is_some(), "{judged:?}");
        assert!(judged.as_deref().unwrap_or_default().contains(words.unwrap_or_default()), "{judged:?}");
    }
}
