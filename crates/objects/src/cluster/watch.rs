//! Watches, and the waits built on them.

use std::{future::ready, pin::pin, time::Duration};

use futures::{Stream, StreamExt as _, stream};
use kube::{
    Api,
    api::{ApiResource, DynamicObject},
    runtime::watcher::{self, Event, watcher},
};

use super::{Cause, Cluster, Error, Kind, Selector, typed};
use crate::{
    Object, ObjectRef,
    deadline::Backoff,
    readiness::{Rules, Tracker, Unmet},
};

/// Some verdicts change with time alone, so a wait judges an unchanged object again this often. It sends no request.
const RECHECK: Duration = Duration::from_secs(1);

/// What a watch reports.
#[derive(Clone, Debug)]
pub enum Change {
    /// All the objects there are. It comes first; if it comes again, changes before it may have been missed.
    Listed(Vec<Object>),
    /// An object was made or changed.
    Applied(Object),
    /// An object is gone; this was its last state.
    Deleted(Object),
    /// The watch broke. It resumes by itself, after a pause.
    Broken(Error),
}

impl Cluster {
    /// Watches objects for as long as the stream is polled, whatever the deadline.
    pub fn watch(&self, kind: &Kind, selector: &Selector) -> impl Stream<Item = Change> + Send + use<> {
        let (events, kind, mut listed) = (self.events(kind, selector), kind.clone(), Vec::new());
        let cluster = self.clone();
        events.filter_map(move |event| {
            let convert =
                |object: DynamicObject| Some(cluster.receive(typed(serde_json::to_value(object).ok()?, &kind)?));
            ready(match event {
                Ok(Event::Init) => {
                    listed.clear();
                    None
                }
                Ok(Event::InitApply(object)) => {
                    listed.extend(convert(object));
                    None
                }
                Ok(Event::InitDone) => Some(Change::Listed(std::mem::take(&mut listed))),
                Ok(Event::Apply(object)) => convert(object).map(Change::Applied),
                Ok(Event::Delete(object)) => convert(object).map(Change::Deleted),
                Err(error) => Some(Change::Broken(Error::new(format!("watch {}", kind.plural), error.into()))),
            })
        })
    }

    /// The same watch as kube's [`watcher`] reports it, with a pause after each error.
    pub fn events(
        &self,
        kind: &Kind,
        selector: &Selector,
    ) -> impl Stream<Item = watcher::Result<Event<DynamicObject>>> + Send + use<> {
        let (transport, kind, selector) = (self.shared.transport.clone(), kind.clone(), selector.clone());
        // Only a runtime can make a client, and this may be called outside one.
        let events = stream::once(async move { raw_watch(transport.into_client(), &kind, &selector) }).flatten();
        // kube's own back-off starts over at each `Init`, which also comes before a list that fails.
        stream::unfold(
            (events.boxed(), Backoff::default(), false),
            |(mut events, mut backoff, has_failed)| async move {
                if has_failed {
                    tokio::time::sleep(backoff.next()).await;
                }
                let event = events.next().await?;
                if matches!(event, Ok(Event::InitDone | Event::Apply(_) | Event::Delete(_))) {
                    backoff = Backoff::default();
                }
                let has_failed = event.is_err();
                Some((event, (events, backoff, has_failed)))
            },
        )
    }

    /// Waits until `check` accepts the object, or its absence. What `check` last said is the cause at the deadline.
    ///
    /// The kind need not be served yet. Without the right to watch, it reads the object at growing intervals.
    pub async fn wait<T>(
        &self,
        target: &ObjectRef,
        mut check: impl FnMut(Option<&Object>) -> Result<T, String> + Send,
    ) -> Result<T, Error> {
        self.wait_or_fail(target, move |live| check(live).map_err(Unmet::NotYet)).await
    }

    /// Waits until an object that was just written is ready, and returns it as it is then. Its failure or its
    /// deletion ends the wait at once.
    pub async fn await_ready(&self, stored: &Object, rules: Rules) -> Result<Object, Error> {
        let tracker = Tracker::of(stored, rules);
        if tracker.ready(Some(stored)).is_ok() {
            return Ok(stored.clone());
        }
        self.wait_or_fail(&stored.reference(), |live| tracker.ready(live).cloned()).await
    }

    /// Like [`Self::wait`], but `check` can also end the wait with a failure.
    pub async fn wait_or_fail<T>(
        &self,
        target: &ObjectRef,
        mut check: impl FnMut(Option<&Object>) -> Result<T, Unmet> + Send,
    ) -> Result<T, Error> {
        let mut last = Cause::Unreachable("the server has not answered".to_owned());
        let waiting = async {
            let mut backoff = Backoff::default();
            loop {
                if let Some(done) = self.follow(target, &mut check, &mut last).await? {
                    return Ok(done);
                }
                tokio::time::sleep(backoff.next()).await;
            }
        };
        let outcome = self.deadline.run(waiting).await;
        outcome.unwrap_or_else(|expired| Err(unfinished(target, last).after(expired)))
    }

    /// Reads the object, and then watches it until `check` accepts it or the watch breaks. `last` is why it has not.
    async fn follow<T>(
        &self,
        target: &ObjectRef,
        check: &mut (impl FnMut(Option<&Object>) -> Result<T, Unmet> + Send),
        last: &mut Cause,
    ) -> Result<Option<T>, Error> {
        let mut judge = |live: Option<&Object>, last: &mut Cause| match check(live) {
            Ok(done) => Ok(Some(done)),
            Err(Unmet::Never(why)) => Err(unfinished(target, Cause::Failed(why))),
            Err(Unmet::NotYet(why)) => {
                *last = Cause::NotYet(why);
                Ok(None)
            }
        };
        match self.once().get(target).await {
            Ok(live) => {
                if let Some(done) = judge(live.as_ref(), last)? {
                    return Ok(Some(done));
                }
            }
            Err(error) if error.expired.is_some() => {}
            Err(error) if error.is_transient() => *last = error.cause,
            Err(error) => return Err(error),
        }
        let kind = match self.once().kind_to_write(&target.api_version, &target.kind).await {
            Ok(kind) => kind,
            Err(error) if error.expired.is_some() => return Ok(None),
            Err(error) if error.is_unknown_kind() || error.is_transient() => {
                *last = error.cause;
                return Ok(None);
            }
            Err(error) => return Err(error),
        };
        let namespace = Some(target.namespace.clone().unwrap_or_else(|| "default".to_owned()));
        let mut changes =
            pin!(self.watch(&kind, &Selector { namespace, name: Some(target.name.clone()), ..Selector::default() }));
        let mut live = None;
        loop {
            live = match tokio::time::timeout(RECHECK, changes.next()).await {
                Ok(Some(Change::Listed(objects))) => objects.into_iter().next(),
                Ok(Some(Change::Applied(object))) => Some(object),
                Ok(Some(Change::Deleted(_))) => None,
                Ok(Some(Change::Broken(_)) | None) => break,
                Err(_quiet) if live.is_some() => live,
                Err(_quiet) => continue,
            };
            if let Some(done) = judge(live.as_ref(), last)? {
                return Ok(Some(done));
            }
        }
        self.forget_kinds(&target.api_version).await;
        Ok(None)
    }

    /// Waits until the object is gone, or another has its name. At the deadline, the error names what holds it up.
    pub async fn await_gone(&self, object: &Object) -> Result<(), Error> {
        let gone = |live: Option<&Object>| match live.filter(|live| live.uid() == object.uid()) {
            Some(live) => Err(crate::readiness::why_still_there(live)),
            None => Ok(()),
        };
        self.wait(&object.reference(), gone).await
    }
}

fn unfinished(target: &ObjectRef, cause: Cause) -> Error {
    Error::new(format!("finish waiting for {target}"), cause)
}

fn raw_watch(
    client: kube::Client,
    kind: &Kind,
    selector: &Selector,
) -> impl Stream<Item = watcher::Result<Event<DynamicObject>>> + use<> {
    let resource = ApiResource::from(kind);
    let api = match selector.namespace.as_deref().filter(|_| kind.namespaced) {
        Some(namespace) => Api::namespaced_with(client, namespace, &resource),
        None => Api::all_with(client, &resource),
    };
    let (label_selector, field_selector) = (selector.labels.clone(), selector.field_selector());
    // kube holds a whole page as trees.
    watcher(api, watcher::Config { label_selector, field_selector, ..watcher::Config::default() }.page_size(200))
}

impl From<watcher::Error> for Cause {
    fn from(error: watcher::Error) -> Self {
        use watcher::Error::{InitialListFailed, NoResourceVersion, WatchError, WatchFailed, WatchStartFailed};
        match error {
            InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => error.into(),
            WatchError(status) => Self::Refused(status),
            NoResourceVersion => Self::Unusable(error.to_string()),
        }
    }
}
