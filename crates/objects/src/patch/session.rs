//! The requests of a patch. The process may be killed between any two of them.

use std::{collections::BTreeSet, time::Duration};

use super::{
    Error, Fields, Identity, Memory, Overwrite, Patch, Report,
    declare::Want,
    edit::Edit,
    manager::default_manager,
    record::{Record, Wanted},
    store::{self, Records},
};
use crate::{
    Apply, Cause, Cluster, Nonce, Object, Path,
    deadline::Backoff,
    discretion::Discretion,
    drift::Drift,
    owned::Holder,
    owners::Owners,
    readiness::{Status, why_still_there},
};

/// How long a patch waits for one that disagrees with it to let go, as it will if a field moves between them.
const HANDOVER: Duration = Duration::from_secs(5);

/// How often a preview reads an object again that has changed under it.
const PREVIEW_RETRIES: usize = 5;

/// One patch at work on one cluster.
pub struct Session<'a> {
    /// Its deadline bounds all waits.
    pub cluster: &'a Cluster,
    /// The patch.
    pub patch: &'a Patch,
    /// Kept up to date by every call, even one that fails.
    pub memory: &'a mut Memory,
}

#[derive(Clone, Copy)]
enum Goal<'a> {
    /// Takes up a record that a killed apply left. Without `overrule`, only one that wants the same values.
    Create {
        wants: &'a [(Path, Want)],
        overrule: bool,
    },
    Update(&'a [(Path, Want)]),
    /// Only finishes the releases.
    Settle,
    Destroy,
}

impl Goal<'_> {
    fn declares(self) -> bool {
        matches!(self, Self::Create { .. } | Self::Update(_))
    }
}

impl<'a> Session<'a> {
    /// Waits for the object, and patches it. The default manager is derived from the declared paths.
    pub async fn create(&mut self, manager: Option<&str>) -> Result<(Identity, Report), Error> {
        let (mut live, wants) = self.await_target().await?;
        let handover = self.handover();
        let identity = loop {
            match self.new_identity(&live, &wants, manager).await {
                Err(error @ Error::Record { .. }) => await_change(&handover, &live, error).await?,
                identity => break identity?,
            }
            live = self.await_object().await?;
        };
        let report =
            self.converge(live, &identity, Goal::Create { wants: &wants, overrule: manager.is_some() }).await?;
        Ok((identity, report))
    }

    /// Waits for the object, repairs drift, and releases what is no longer declared.
    pub async fn update(&mut self, identity: &Identity) -> Result<Report, Error> {
        let (live, wants) = self.await_target().await?;
        self.converge(live, identity, Goal::Update(&wants)).await
    }

    /// Releases everything, unless the object is gone or the record is another resource's.
    pub async fn destroy(&mut self, identity: &Identity) -> Result<Report, Error> {
        let Some(live) = self.cluster.find(&self.patch.target).await? else { return Ok(Report::default()) };
        match self.converge(live, identity, Goal::Destroy).await {
            Err(Error::Clash { .. }) => Ok(Report::default()),
            outcome => outcome,
        }
    }

    /// What differs from the patch as it was last applied, or none if the object is gone.
    pub async fn drift(&mut self, identity: &Identity) -> Result<Option<Vec<Drift>>, Error> {
        let Some(live) = self.cluster.find(&self.patch.target).await? else { return Ok(None) };
        let about_record = |description: String| Drift { path: store::annotation_path(&identity.manager), description };
        let record = match store::load(self.cluster, &live, Some(&identity.manager)).await {
            Ok(mut records) => records.remove(&identity.manager),
            Err(Error::Record { problem, .. }) => return Ok(Some(vec![about_record(problem)])),
            Err(error) => return Err(error),
        };
        let problem = match &record {
            Some(record) if record.nonce != identity.nonce => return Err(clash(&live, identity)),
            Some(record) if record.leaving.is_empty() && record.declaration == self.patch.digest() => None,
            Some(_) => Some("an apply did not finish"),
            None => Some("removed"),
        };
        self.remember(&live, identity);
        let owners = Owners::of(&live);
        let record = record.as_ref().or(self.memory.backup.as_ref().map(|backup| &backup.record));
        let claims = record.into_iter().flat_map(Record::declared);
        let (declared, discretion) = (self.patch.as_object()?, Discretion::default());
        let drift = claims.filter(|claim| !claim.holds(live.json())).map(|claim| {
            let drift = Drift::new(&live, &owners, claim.path.clone(), &discretion);
            match claim.wanted {
                Wanted::Absent => Drift { description: format!("{}; declared absent", drift.description), ..drift },
                _ => drift.instead_of(&declared, &owners, &discretion),
            }
        });
        let deletion = Drift {
            path: Path::fields(&["metadata", "deletionTimestamp"]),
            description: "the object is being deleted".to_owned(),
        };
        let drift = drift.chain(record.into_iter().flat_map(|record| record.item_drift(&live, &owners)));
        let drift = drift.chain((!self.patch.applies_to(&live)).then_some(deletion));
        Ok(Some(drift.chain(problem.map(|problem| about_record(problem.to_owned()))).collect()))
    }

    /// Whether the object carries this patch's record.
    pub async fn is_marked(&self, identity: &Identity) -> Result<bool, Error> {
        let live = self.cluster.find(&self.patch.target).await?;
        Ok(live
            .and_then(|live| store::envelope(&live, &identity.manager))
            .is_some_and(|it| it.record.nonce == identity.nonce))
    }

    /// What an update would do, checked by the server.
    pub async fn preview(&mut self, identity: &Identity) -> Result<Report, Error> {
        let wants = self.wants().await?;
        self.rehearse(self.target().await?, identity, Goal::Update(&wants)).await
    }

    /// What a create would do, checked by the server.
    pub async fn preview_create(&mut self, manager: Option<&str>) -> Result<Report, Error> {
        let (wants, live) = (self.wants().await?, self.target().await?);
        // A replacement first destroys the patch that is remembered, so the object is not yet as this one finds it.
        if self.memory.backup.as_ref().is_some_and(|backup| backup.record.uid == live.uid()) {
            return Ok(Report::default());
        }
        let identity = self.new_identity(&live, &wants, manager).await?;
        self.rehearse(live, &identity, Goal::Create { wants: &wants, overrule: manager.is_some() }).await
    }

    /// What a destroy would do, checked by the server.
    pub async fn preview_destroy(&mut self, identity: &Identity) -> Result<Report, Error> {
        let Some(live) = self.cluster.find(&self.patch.target).await? else { return Ok(Report::default()) };
        self.rehearse(live, identity, Goal::Destroy).await
    }

    /// The fields that the patch declares, by the server's schema.
    pub async fn fields(&self) -> Result<Fields, Error> {
        Ok(Fields::new(self.wants().await?, &self.patch.items()?))
    }

    async fn rehearse(&self, mut live: Object, identity: &Identity, goal: Goal<'_>) -> Result<Report, Error> {
        let mut retries = 0..PREVIEW_RETRIES;
        loop {
            let mut report = Report::default();
            match self.prepare(&live, identity, goal, &mut report).await {
                Err(Error::Cluster(error)) if error.is_stale() && retries.next().is_some() => {}
                outcome => return outcome.map(|_| report),
            }
            live = self.target().await?;
        }
    }

    async fn target(&self) -> Result<Object, Error> {
        let target = &self.patch.target;
        let live = self.cluster.find(target).await?.filter(|live| self.patch.applies_to(live));
        live.ok_or_else(|| Error::NoTarget(target.clone().into()))
    }

    async fn wants(&self) -> Result<Vec<(Path, Want)>, Error> {
        let target = &self.patch.target;
        self.cluster.kind_to_write(&target.api_version, &target.kind).await?;
        Ok(self.patch.wants(&*self.cluster.schema(&target.api_version, &target.kind).await?)?)
    }

    async fn new_identity(&self, live: &Object, wants: &[(Path, Want)], name: Option<&str>) -> Result<Identity, Error> {
        let manager = match name {
            Some(name) => name.to_owned(),
            None => default_manager(wants, &self.patch.items()?, &store::load(self.cluster, live, None).await?),
        };
        Ok(Identity { manager, nonce: Nonce::fresh() })
    }

    fn handover(&self) -> Cluster {
        self.cluster.within(self.cluster.deadline().at_most(HANDOVER))
    }

    /// The schema comes first, so that a misspelt field fails without a wait for the object.
    async fn await_target(&self) -> Result<(Object, Vec<(Path, Want)>), Error> {
        let target = &self.patch.target;
        self.cluster.await_kind(&target.api_version, &target.kind).await?;
        let wants = self.wants().await?;
        Ok((self.await_object().await?, wants))
    }

    async fn await_object(&self) -> Result<Object, crate::Error> {
        let patchable = |live: Option<&Object>| match live {
            Some(live) if self.patch.applies_to(live) => Ok(live.clone()),
            Some(live) => Err(Status::Terminating(why_still_there(live)).to_string()),
            None => Err("it does not exist".to_owned()),
        };
        self.cluster.wait(&self.patch.target, patchable).await
    }

    async fn converge(&mut self, mut live: Object, identity: &Identity, aim: Goal<'_>) -> Result<Report, Error> {
        let (mut report, mut backoff, mut superseded) = (Report::default(), Backoff::default(), Vec::new());
        let (handover, mut goal) = (self.handover(), aim);
        loop {
            superseded.extend(store::companions(&live));
            self.remember(&live, identity);
            match self.write(&live, identity, goal, &mut report).await {
                Ok(None) => break,
                Ok(Some(written)) => {
                    live = written;
                    // The record that was just removed must not come back from its copy.
                    self.memory.backup = None;
                    goal = if let Goal::Destroy = goal { goal } else { Goal::Settle };
                    continue;
                }
                Err(Error::Cluster(refusal)) if refusal.is_stale() => {
                    let cause = Cause::NotYet("it keeps changing".to_owned());
                    self.cluster.pause(&mut backoff, crate::Error::new(format!("patch {live}"), cause)).await?;
                }
                Err(Error::Cluster(refusal)) if is_vanishing(&refusal) => {
                    self.cluster.pause(&mut backoff, refusal).await?;
                }
                Err(error @ (Error::Disagreement { .. } | Error::Record { .. })) => {
                    await_change(&handover, &live, error).await?;
                }
                Err(error) => return Err(error),
            }
            let now = match (self.cluster.find(&self.patch.target).await?, goal) {
                (Some(now), _) if !goal.declares() || self.patch.applies_to(&now) => now,
                (None, Goal::Destroy) => return Ok(report),
                _ => self.await_object().await?,
            };
            // What was written so far went with the old object.
            if now.uid() != live.uid() {
                goal = aim;
            }
            live = now;
        }
        if self.memory.had_companion || live.is_secret() || !superseded.is_empty() {
            store::sweep(self.cluster, &live, identity, superseded).await?;
        }
        Ok(report)
    }

    /// Takes one step towards the goal. Returns the object as written, or none if there was nothing to do.
    async fn write(
        &mut self,
        live: &Object,
        identity: &Identity,
        goal: Goal<'_>,
        report: &mut Report,
    ) -> Result<Option<Object>, Error> {
        let mut draft = report.clone();
        let Some((edit, before)) = self.prepare(live, identity, goal, &mut draft).await? else {
            *report = draft;
            return Ok(None);
        };
        let after = edit.records(matches!(goal, Goal::Destroy));
        let mut next = edit.object(&after);
        for name in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
            if before.get(name) != after.get(name) {
                store::save(self.cluster, &mut next, name, after.get(name), identity).await?;
            }
        }
        let written = self.cluster.swap(live, &next, Apply::by(&identity.manager)).await;
        let was_refused = written.as_ref().is_err_and(|error| matches!(error.code(), Some(400..500)));
        self.memory.may_have_written |= !was_refused;
        let written = written?;
        read_back(&edit, goal, &written)?;
        *report = draft;
        Ok(Some(written))
    }

    /// The next step, checked by the server, and the records that it starts from; none if there is nothing to do.
    async fn prepare<'e>(
        &self,
        live: &'e Object,
        identity: &'e Identity,
        goal: Goal<'_>,
        report: &mut Report,
    ) -> Result<Option<(Edit<'e>, Records)>, Error>
    where
        'a: 'e,
    {
        let manager = identity.manager.as_str();
        let before = store::load(self.cluster, live, None).await?;
        if matches!(goal, Goal::Settle) && before.get(manager).is_none_or(|record| record.leaving.is_empty()) {
            return Ok(None);
        }
        let start = self.edit(live, before.clone(), identity, goal, report).await?;
        let mut edit = start.clone();
        match goal {
            Goal::Create { wants, .. } | Goal::Update(wants) => edit.declare(wants)?,
            Goal::Settle => {}
            Goal::Destroy => {
                edit.release_items_but(&[])?;
                edit.release_all_but(&[], true);
            }
        }
        let (destroying, changes_values) = (matches!(goal, Goal::Destroy), edit.value != *live.json());
        let has_traces = || Owners::of(live).0.iter().any(|entry| entry.manager == manager);
        if !changes_values && edit.records(destroying) == before && !(destroying && has_traces()) {
            return Ok(None);
        }
        // A webhook may change values even if we write only the record.
        if changes_values || goal.declares() {
            let altered;
            (edit, altered) = match (edit.dry_run(self.cluster).await, goal) {
                (Err(refusal), Goal::Update(wants)) if refusal.is_invalid_object() => {
                    start.repair(self.cluster, wants).await?.ok_or(refusal)?
                }
                (altered, _) => (edit, altered?),
            };
            report.altered.extend(altered);
        }
        if edit.overwrites.iter().any(Overwrite::is_contested) {
            report.holder = Some(Holder::find(self.cluster, live).await);
        }
        report.releases.append(&mut edit.releases);
        report.overwrites.append(&mut edit.overwrites);
        Ok(Some((edit, before)))
    }

    async fn edit<'e>(
        &self,
        live: &'e Object,
        mut records: Records,
        identity: &'e Identity,
        goal: Goal<'_>,
        report: &mut Report,
    ) -> Result<Edit<'e>, Error>
    where
        'a: 'e,
    {
        if let Some(backup) = self.memory.backup.clone().filter(|backup| backup.record.uid == live.uid())
            && !records.contains_key(&identity.manager)
        {
            match backup.open(self.cluster, live, &identity.manager).await {
                // This is no error, since a destroy that was killed at its very end has swept the companion too.
                Err(Error::Record { problem, .. }) => report.lost_record = Some(problem),
                record => drop(records.insert(identity.manager.clone(), record?)),
            }
        }
        let found = records.get(&identity.manager).map(|record| record.nonce.clone());
        let mut edit = Edit::new(self.patch, &identity.manager, live, records);
        match (found.filter(|nonce| *nonce != identity.nonce), goal) {
            (None, _) => {}
            (Some(nonce), Goal::Create { wants, overrule }) if !nonce.is_from_this_run() => {
                if !overrule {
                    edit.check_agreement(&identity.manager, &edit.own, wants)?;
                }
                report.taken_over = Some(identity.manager.clone());
            }
            (Some(_), _) => return Err(clash(live, identity)),
        }
        edit.own.nonce = identity.nonce.clone();
        Ok(edit)
    }

    fn remember(&mut self, live: &Object, identity: &Identity) {
        if let Some(envelope) = store::envelope(live, &identity.manager).filter(|it| it.record.nonce == identity.nonce)
        {
            self.memory.had_companion |= envelope.companion.is_some();
            self.memory.backup = Some(envelope);
        }
    }
}

/// Checks that the server stored what its dry run had promised.
fn read_back(edit: &Edit<'_>, goal: Goal<'_>, stored: &Object) -> Result<(), Error> {
    if let Some(failed) = edit.own.leaving.iter().find(|leaving| !leaving.happened(edit.manager, stored)) {
        return Err(Error::NotReleased { object: stored.reference().into(), path: failed.claim.path.clone() });
    }
    edit.check_items(stored)?;
    match edit.own.declared().find(|claim| goal.declares() && !claim.holds(stored.json())) {
        Some(failed) => Err(Error::Ignored { object: stored.reference().into(), path: failed.path.clone() }),
        None => Ok(()),
    }
}

/// Gives another patch until the deadline to change the object, and then fails with the error that it caused.
async fn await_change(cluster: &Cluster, live: &Object, error: Error) -> Result<(), Error> {
    let changed = |now: Option<&Object>| match now {
        Some(now) if now.resource_version() == live.resource_version() => Err(String::new()),
        _ => Ok(()),
    };
    match cluster.wait(&live.reference(), changed).await {
        Err(failure) if failure.expired.is_some() => Err(error),
        Ok(()) if cluster.deadline().is_over() => Err(error),
        outcome => Ok(outcome?),
    }
}

/// Whether the object may be gone, or is about to go with its namespace, which takes no new companion.
fn is_vanishing(refusal: &crate::Error) -> bool {
    refusal.is_not_found() || refusal.causes().any(|cause| cause.reason == "NamespaceTerminating")
}

fn clash(live: &Object, identity: &Identity) -> Error {
    Error::Clash { object: live.reference().into(), manager: identity.manager.clone() }
}
