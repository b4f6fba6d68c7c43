//! Watches the objects that a partial one selects.

use std::{collections::BTreeMap, pin::pin, time::Duration};

use futures::{FutureExt as _, StreamExt as _, stream::FuturesUnordered};
use kubesync_api::duration::GoDuration;
use kubesync_objects::{Change, Cluster, Deadline, Object, ObjectId, ObjectRef, Selector};
use kubesync_scenario::{Partial, listing};
use tokio::sync::watch;

use crate::{
    error::{Result, StepError},
    wait::{Attempt, SHORT_PAUSE, poll},
};

/// How long the published schema may lag behind a change of its CRD.
const SCHEMA_LAG: Duration = Duration::from_secs(3);

/// The selected objects, as a watch last reported them.
#[derive(Default)]
pub struct View(pub BTreeMap<ObjectId, Object>);

impl View {
    pub fn update(&mut self, change: Change) {
        match change {
            Change::Listed(all) => self.0 = all.into_iter().map(|object| (object.id(), object)).collect(),
            Change::Applied(object) => drop(self.0.insert(object.id(), object)),
            Change::Deleted(object) => drop(self.0.remove(&object.id())),
            Change::Broken(_) => {}
        }
    }
}

/// The selected objects, or words that say that their kind is not served.
pub type Selection<'a> = Attempt<&'a [&'a Object]>;

/// Why a step does not hold, and the partial object that this is about, if it is about one.
pub struct Objection<'a, Why>(pub Option<&'a Partial>, pub Why);

/// What the watches of one step have shown.
struct Progress<'a> {
    /// For each partial object, once its watch has answered.
    attempts: Vec<Option<Attempt<Vec<Object>>>>,
    /// The objects when all last held.
    held: Option<Vec<Object>>,
    objection: Option<Objection<'a, String>>,
}

impl<'a> Progress<'a> {
    fn judge(&mut self, partials: &'a [Partial], check: impl Fn(Vec<Object>) -> Attempt<Vec<Object>>) {
        let mut attempts = partials.iter().zip(&self.attempts);
        self.objection =
            attempts.find_map(|(partial, it)| Some(Objection(Some(partial), it.as_ref()?.as_ref().err()?.clone())));
        if self.attempts.iter().all(|attempt| matches!(attempt, Some(Ok(_)))) {
            match check(self.attempts.iter().flatten().flatten().flatten().cloned().collect()) {
                Ok(objects) => self.held = Some(objects),
                Err(words) => self.objection = Some(Objection(None, words)),
            }
        }
    }

    fn is_broken(&self) -> bool {
        self.held.is_some() && self.objection.is_some()
    }
}

/// Watches until `judge` accepts all the selections at one time, and `check` the objects that it gives. Then they must
/// accept every change for as long as `lasts`.
pub async fn observe<'a>(
    cluster: &Cluster,
    partials: &'a [Partial],
    lasts: Option<Duration>,
    judge: impl Fn(&Partial, Selection<'_>) -> Attempt<Vec<Object>>,
    check: impl Fn(Vec<Object>) -> Attempt<Vec<Object>>,
) -> Result<Vec<Object>, Objection<'a, StepError>> {
    let (progress, mut changed) =
        watch::channel(Progress { attempts: vec![None; partials.len()], held: None, objection: None });
    progress.send_modify(|progress| progress.judge(partials, &check));
    let (unlimited, report) = (cluster.within(Deadline::default()), |position: usize, selection: Selection<'_>| {
        progress.send_modify(|progress| {
            if !progress.is_broken() {
                progress.attempts[position] = Some(judge(&partials[position], selection));
                progress.judge(partials, &check);
            }
        });
    });
    let watches = partials.iter().enumerate().map(|(position, partial)| {
        let report = &report;
        follow(&unlimited, partial, move |selection| report(position, selection))
            .map(move |error| Objection(Some(partial), error))
    });
    let mut watching: FuturesUnordered<_> = watches.collect();
    tokio::select! {
        Some(error) = watching.next() => return Err(error),
        held = cluster.deadline().run(async { changed.wait_for(|it| it.held.is_some()).await.map(drop) }) => {
            if let Err(expired) = held {
                return Err(match &progress.borrow().objection {
                    Some(Objection(partial, words)) => Objection(*partial, StepError::unmet(expired, words)),
                    None => Objection(None, StepError::broken(anyhow::anyhow!("the API server has not answered ({expired})"))),
                });
            }
        }
    }
    if let Some(lasts) = lasts {
        tokio::select! {
            Some(error) = watching.next() => return Err(error),
            _ = tokio::time::timeout(lasts, async { changed.wait_for(Progress::is_broken).await.map(drop) }) => {}
        }
        if let Some(Objection(partial, words)) = &progress.borrow().objection {
            let words = format!("it held, but not for {}: {words}", GoDuration::from(lasts));
            return Err(Objection(*partial, StepError::found(&words)));
        }
    }
    Ok(progress.borrow().held.clone().unwrap_or_default())
}

/// Reports the selection whenever it changes. It ends only with an error.
async fn follow(cluster: &Cluster, partial: &Partial, mut report: impl FnMut(Selection<'_>)) -> StepError {
    let (api_version, kind) = (partial.object.api_version(), partial.object.kind());
    loop {
        match cluster.kind(api_version, kind).await {
            Ok(kind) => {
                let (mut changes, mut view) = (pin!(cluster.watch(&kind, &partial.selector())), View::default());
                while let Some(change) = changes.next().await {
                    match change {
                        Change::Broken(error) if error.is_not_found() => break,
                        Change::Broken(error) if matches!(error.code(), Some(400 | 401 | 403 | 405)) => {
                            return error.into();
                        }
                        Change::Broken(_) => continue,
                        change => view.update(change),
                    }
                    report(Ok(&view.0.values().collect::<Vec<_>>()));
                }
                cluster.forget_kinds(api_version).await;
            }
            Err(error) if error.is_unknown_kind() => report(Err(error.cause.to_string())),
            Err(error) => return error.into(),
        }
        // Discovery cannot be watched.
        tokio::time::sleep(SHORT_PAUSE).await;
    }
}

/// Why no object could ever match the partial one, by the server's schema. A kind that is not served has none.
pub async fn schema_objection(cluster: &Cluster, partial: &Partial) -> Result<Option<String>> {
    let (api_version, kind) = (partial.object.api_version(), partial.object.kind());
    let mut names = partial.name().into_iter().chain(partial.object.namespace());
    if let Some(name) = names.find(|name| name.contains("${")) {
        return Ok(Some(format!("{name} is not a name; a variable is written as ${{vars.NAME}}")));
    }
    if !partial.has_content() || cluster.served(api_version, kind).await?.is_none() {
        return Ok(None);
    }
    let check = async || Ok(cluster.schema(api_version, kind).await?.check_partial(partial.object.json()));
    let Err(objection) = check().await? else { return Ok(None) };
    let may_lag = api_version.contains('.');
    let has_caught_up = may_lag && poll(&cluster.deadline().at_most(SCHEMA_LAG), SHORT_PAUSE, check).await.is_ok();
    Ok((!has_caught_up).then_some(objection))
}

/// Why a step that wants no object to match may pass for the wrong reason.
pub async fn doubts(cluster: &Cluster, partial: &Partial) -> Result<Vec<String>> {
    let is_placed = match partial.object.namespace() {
        Some(namespace) => cluster.get(&ObjectRef::new("v1", "Namespace", None, namespace)).await?.is_some(),
        None => false,
    };
    let elsewhere = if is_placed { None } else { namesakes(cluster, partial).await? };
    let zero =
        "a server may leave out a field that is false, 0 or empty, and then it does not match; null matches that";
    Ok(elsewhere.into_iter().chain(partial.wants_a_zero_value().then(|| zero.to_owned())).collect())
}

/// Says where else there is an object of the partial one's name, if there is.
pub async fn namesakes(cluster: &Cluster, partial: &Partial) -> Result<Option<String>> {
    let (searched, name) = (partial.selector().namespace.unwrap_or_default(), partial.name().map(str::to_owned));
    let kind = cluster.served(partial.object.api_version(), partial.object.kind()).await?;
    let Some(kind) = kind.filter(|kind| kind.namespaced && name.is_some()) else { return Ok(None) };
    let found = cluster.list_metadata(&kind, &Selector { name, ..Selector::default() }).await?;
    let elsewhere: Vec<_> = found.iter().filter(|it| it.namespace() != Some(&searched)).collect();
    Ok((!elsewhere.is_empty())
        .then(|| format!("it was looked for in the namespace {searched}, and there is {}", listing(elsewhere))))
}
