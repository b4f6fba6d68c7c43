//! The requests of a patch. The process may be killed between any two of them.

use std::{collections::BTreeSet, time::Duration};

use serde_json::json;

use super::{
    Error, Identity, Memory, Patch, Release,
    declare::Want,
    edit::Edit,
    record::Record,
    store::{self, Records},
};
use crate::{
    Apply, Cause, Cluster, Nonce, Object, Path,
    deadline::Backoff,
    drift::{Digest, Drift},
    owners::Owners,
};

/// How long a patch waits for one that disagrees with it to let go, as it will if a field moves between them.
const HANDOVER: Duration = Duration::from_secs(5);

/// One patch at work on one cluster.
pub struct Session<'a> {
    /// Its deadline bounds all waits.
    pub cluster: &'a Cluster,
    /// The patch.
    pub patch: &'a Patch,
    /// Kept up to date by every call, even one that fails.
    pub memory: &'a mut Memory,
}

/// What a call did, or would do.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// The released fields.
    pub releases: Vec<Release>,
    /// The fields that the server stores otherwise than declared, such as after a mutating webhook.
    pub altered: Vec<Path>,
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

impl Session<'_> {
    /// Waits for the object, and patches it. The default manager is derived from the declared paths.
    pub async fn create(&mut self, manager: Option<&str>) -> Result<(Identity, Report), Error> {
        let (live, wants) = self.await_target().await?;
        let name = match manager {
            Some(name) => name.to_owned(),
            None => default_manager(&wants, &store::load(self.cluster, &live, None).await.unwrap_or_default()),
        };
        let identity = Identity { manager: name, nonce: Nonce::fresh() };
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
        let claims = record
            .iter()
            .chain(self.memory.backup.iter().map(|backup| &backup.record))
            .take(1)
            .flat_map(|record| &record.claims);
        let drift = claims
            .filter(|claim| !claim.holds(live.json()))
            .map(|claim| Drift::new(&live, &owners, claim.path.clone()));
        Ok(Some(drift.chain(problem.map(|problem| about_record(problem.to_owned()))).collect()))
    }

    /// Whether the object carries this patch's record.
    pub async fn is_marked(&self, identity: &Identity) -> Result<bool, Error> {
        let live = self.cluster.find(&self.patch.target).await?;
        Ok(live
            .and_then(|live| store::envelope(&live, &identity.manager))
            .is_some_and(|it| it.record.nonce == identity.nonce))
    }

    /// What an apply would do, checked by the server. Without an identity, that is a create.
    pub async fn preview(&mut self, identity: Option<&Identity>) -> Result<Report, Error> {
        let target = &self.patch.target;
        self.cluster.kind(&target.api_version, &target.kind).await?;
        let wants = self.patch.wants(&*self.cluster.schema(&target.api_version, &target.kind).await?)?;
        match identity {
            Some(identity) => self.rehearse(identity, Goal::Update(&wants)).await,
            None => Ok(Report::default()),
        }
    }

    /// What a destroy would do, checked by the server.
    pub async fn preview_destroy(&mut self, identity: &Identity) -> Result<Report, Error> {
        self.rehearse(identity, Goal::Destroy).await
    }

    async fn rehearse(&self, identity: &Identity, goal: Goal<'_>) -> Result<Report, Error> {
        let Some(live) = self.cluster.find(&self.patch.target).await? else { return Ok(Report::default()) };
        let mut edit = self.edit(&live, store::load(self.cluster, &live, None).await?, identity, goal).await?;
        match self.dry_run(&mut edit).await {
            Err(Error::Cluster(error)) if error.is_stale() || error.is_transient() => {}
            outcome => drop(outcome?),
        }
        Ok(Report { releases: edit.releases, altered: Vec::new() })
    }

    /// The schema comes first, so that a misspelt field fails without a wait for the object.
    async fn await_target(&self) -> Result<(Object, Vec<(Path, Want)>), Error> {
        let target = &self.patch.target;
        self.cluster.await_kind(&target.api_version, &target.kind).await?;
        let wants = self.patch.wants(&*self.cluster.schema(&target.api_version, &target.kind).await?)?;
        Ok((self.await_object().await?, wants))
    }

    async fn await_object(&self) -> Result<Object, crate::Error> {
        self.cluster.wait(&self.patch.target, |live| live.cloned().ok_or_else(|| "it does not exist".to_owned())).await
    }

    async fn converge(&mut self, mut live: Object, identity: &Identity, mut goal: Goal<'_>) -> Result<Report, Error> {
        let (mut report, mut backoff, mut superseded) = (Report::default(), Backoff::default(), Vec::new());
        let handover = self.cluster.within(self.cluster.deadline().at_most(HANDOVER));
        loop {
            superseded.extend(store::companions(&live));
            self.remember(&live, identity);
            let error = match self.write(&live, identity, goal, &mut report).await {
                Ok(None) => break,
                Ok(Some(written)) => {
                    live = written;
                    // The record that was just removed must not come back from its copy.
                    self.memory.backup = None;
                    goal = if let Goal::Destroy = goal { goal } else { Goal::Settle };
                    continue;
                }
                Err(error) => error,
            };
            match &error {
                Error::Cluster(refusal) if refusal.is_stale() || refusal.is_not_found() => {
                    let cause = Cause::NotYet("it keeps changing".to_owned());
                    self.cluster.pause(&mut backoff, crate::Error::new(format!("patch {live}"), cause)).await?;
                }
                Error::Disagreement { .. } | Error::Record { .. } => {
                    let changed = |now: Option<&Object>| match now {
                        Some(now) if now.resource_version() == live.resource_version() => Err(String::new()),
                        _ => Ok(()),
                    };
                    if handover.deadline().is_over() || handover.wait(&self.patch.target, changed).await.is_err() {
                        return Err(error);
                    }
                }
                _ => return Err(error),
            }
            live = match (self.cluster.find(&self.patch.target).await?, goal) {
                (Some(live), _) => live,
                (None, Goal::Destroy | Goal::Settle) => return Ok(report),
                (None, _) => self.await_object().await?,
            };
        }
        if self.memory.had_companion || live.is_secret() || !superseded.is_empty() {
            store::sweep(self.cluster, &live, identity, superseded).await?;
        }
        Ok(report)
    }

    /// Takes one step towards the goal. Returns the object as written, or none if there was nothing to do.
    async fn write(
        &self,
        live: &Object,
        identity: &Identity,
        goal: Goal<'_>,
        report: &mut Report,
    ) -> Result<Option<Object>, Error> {
        let manager = identity.manager.as_str();
        let before = store::load(self.cluster, live, None).await?;
        if matches!(goal, Goal::Settle) && before.get(manager).is_none_or(|record| record.leaving.is_empty()) {
            return Ok(None);
        }
        let mut edit = self.edit(live, before.clone(), identity, goal).await?;
        report.altered.extend(self.dry_run(&mut edit).await?);

        let destroying = matches!(goal, Goal::Destroy);
        let after = edit.records(destroying);
        let has_traces = || Owners::of(live).0.iter().any(|entry| entry.manager == manager);
        if edit.value == *live.json() && after == before && !(destroying && has_traces()) {
            return Ok(None);
        }
        let mut next = edit.object(&after);
        for name in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
            if before.get(name) != after.get(name) {
                store::save(self.cluster, &mut next, name, after.get(name), identity).await?;
            }
        }
        let written = self.cluster.swap(live, &next, Apply::by(manager)).await?;
        read_back(&edit, &written)?;
        report.releases.extend(edit.releases);
        Ok(Some(written))
    }

    async fn edit<'e>(
        &'e self,
        live: &'e Object,
        mut records: Records,
        identity: &'e Identity,
        goal: Goal<'_>,
    ) -> Result<Edit<'e>, Error> {
        if let Some(backup) = self.memory.backup.clone().filter(|backup| backup.record.uid == live.uid())
            && !records.contains_key(&identity.manager)
        {
            match backup.open(self.cluster, live, &identity.manager).await {
                // A destroy that was killed at its very end has swept the companion.
                Err(Error::Record { .. }) => {}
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
            }
            (Some(_), _) => return Err(clash(live, identity)),
        }
        edit.own.nonce = identity.nonce.clone();
        match goal {
            Goal::Create { wants, .. } | Goal::Update(wants) => edit.declare(wants)?,
            Goal::Settle => {}
            Goal::Destroy => edit.release_all_but(&[], true),
        }
        Ok(edit)
    }

    /// Learns what the server will make of the new values, which the record must know before it is written.
    async fn dry_run(&self, edit: &mut Edit<'_>) -> Result<Vec<Path>, Error> {
        if edit.value == *edit.live.json() {
            return Ok(Vec::new());
        }
        let object = edit.object(&edit.records(false));
        match self.cluster.swap(edit.live, &object, Apply::by(edit.manager).dry()).await {
            Ok(stored) => {
                read_back(edit, &stored)?;
                edit.learn(&stored)
            }
            Err(source) if matches!(source.code(), Some(400 | 403 | 422)) && !edit.own.leaving.is_empty() => {
                Err(Error::ReleaseRefused { source: source.into(), releases: edit.releases.clone() })
            }
            Err(error) => Err(error.into()),
        }
    }

    fn remember(&mut self, live: &Object, identity: &Identity) {
        if let Some(envelope) = store::envelope(live, &identity.manager).filter(|it| it.record.nonce == identity.nonce)
        {
            self.memory.had_companion |= envelope.companion.is_some();
            self.memory.backup = Some(envelope);
        }
    }
}

fn read_back(edit: &Edit<'_>, stored: &Object) -> Result<(), Error> {
    match edit.own.leaving.iter().find(|leaving| !leaving.happened(edit.manager, stored)) {
        Some(failed) => Err(Error::NotReleased { object: stored.reference().into(), path: failed.claim.path.clone() }),
        None => Ok(()),
    }
}

fn clash(live: &Object, identity: &Identity) -> Error {
    Error::Clash { object: live.reference().into(), manager: identity.manager.clone() }
}

/// The same for a create that is repeated, and different for two patches of different fields.
///
/// A patch keeps its name when its fields change, so the first choice may be that of a patch of other fields by now.
fn default_manager(wants: &[(Path, Want)], records: &Records) -> String {
    let paths: BTreeSet<_> = wants.iter().map(|(path, _)| path).collect();
    let name = |choice: usize| format!("kubesync-{}", &Digest::of(Some(&json!([paths, choice]))).as_str()[..12]);
    let mut names = (0..records.len() + 8).map(name);
    let has_these_paths = |record: &Record| paths == record.claims.iter().map(|claim| &claim.path).collect();
    let repeated = names.clone().find(|name| records.get(name).is_some_and(has_these_paths));
    repeated.or_else(|| names.find(|name| !records.contains_key(name))).unwrap_or_default()
}
