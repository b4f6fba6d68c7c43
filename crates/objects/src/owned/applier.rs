//! Brings one object to its declared state, whatever is there and whoever else is writing.

use std::{borrow::Cow, time::Duration};

use super::{
    Change, Claim, Declared, Error, History, Holder, MANAGER, Memory, Standing, UNFINISHED, is_precious,
    obstacles::Obstacles, prerequisites,
};
use crate::{
    Cluster, Deadline, Object, Path,
    deadline::Backoff,
    deletion::{self, Left, Reason, Verdict},
    drift,
    owners::Owners,
    patch::ANNOTATION_PREFIX,
    readiness::has_finished,
};

/// How long an object that has been deleted may go on using up a ResourceQuota, or a port.
const RELEASE_LAG: Duration = Duration::from_secs(10);

/// One resource's apply of one object.
pub(crate) struct Applier<'a> {
    pub cluster: &'a Cluster,
    /// With the claim's mark.
    pub declared: &'a Declared,
    /// What was declared last time.
    pub before: Option<&'a Object>,
    pub claim: Claim,
    /// Whether an object may be deleted and made anew.
    pub allow_replace: bool,
    /// Whether an object with our mark is known to be from a create that did not finish.
    pub resumes_create: bool,
    /// Whether an object that is made here is labelled as unfinished.
    pub labels_unfinished: bool,
}

/// What an apply would do to one object.
#[derive(Debug)]
pub struct Outlook {
    /// None if there is no such object yet.
    pub standing: Option<Standing>,
    /// What the server says.
    pub change: Result<Change, Error>,
}

impl Applier<'_> {
    /// Applies the object. `live` is how it was last seen, which need not be true any more.
    pub async fn apply(&self, live: Option<&Object>, memory: &mut Memory) -> Result<Object, Error> {
        let (mut live, mut backoff, mut lag) = (live.map(Cow::Borrowed), Backoff::default(), None);
        prerequisites::ensure(self.cluster, &self.declared.object).await?;
        loop {
            match self.attempt(live.as_deref(), memory).await {
                Ok(Some(stored)) => return Ok(stored),
                Ok(None) => {}
                // Another resource of this apply may be making the namespace or the CRD.
                Err(Error::Write(error)) if error.is_stale() || error.is_not_found() => {
                    self.cluster.pause(&mut backoff, *error).await?;
                }
                Err(Error::Write(error))
                    if (error.is_over_quota() || error.is_in_use())
                        && !lag.get_or_insert_with(|| Deadline::after(RELEASE_LAG)).is_over() =>
                {
                    self.cluster.pause(&mut backoff, *error).await?;
                }
                Err(error) => return Err(error),
            }
            live = self.cluster.find(&self.declared.object.reference()).await?.map(Cow::Owned);
        }
    }

    /// Makes the object without reading first. None if the server refuses that, as it does if the object exists.
    pub async fn try_create(&self, memory: &mut Memory) -> Result<Option<Object>, Error> {
        prerequisites::ensure(self.cluster, &self.declared.object).await?;
        match self.attempt(None, memory).await {
            Err(Error::Write(error)) if !error.is_unanswered() && !error.is_transient() => Ok(None),
            outcome => outcome,
        }
    }

    /// Asks the server what an apply would do, and stores nothing.
    pub async fn review(&self, live: Option<&Object>, memory: &Memory) -> Outlook {
        let Some(live) = live.filter(|live| !live.is_terminating()) else {
            let checked = match live {
                Some(_) => self.declared.check_anew(self.cluster).await,
                None => self.declared.check_new(self.cluster).await.map(drop),
            };
            return Outlook { standing: None, change: checked.map(|()| Change::InPlace).map_err(Error::from) };
        };
        let mut memory = memory.clone();
        let change = async {
            self.admit(live, &mut memory).await?;
            self.declared
                .check(self.cluster, live, self.before, &memory)
                .await
                .map_err(|error| blame(error, Some(live)))
        };
        Outlook { standing: Some(self.claim.standing(live)), change: change.await }
    }

    /// The claim by which the object may be deleted, so that it can be made anew.
    pub fn claim_to_replace(&self, live: &Object, memory: &Memory, reason: &str) -> Result<Claim, Error> {
        let (object, reason) = (Box::new(live.id()), reason.to_owned());
        let mut claim = self.claim.entitled_to(live);
        if self.inherits(live) || (memory.is_inherited() && !claim.adopt) {
            claim.keep.get_or_insert(Reason::Inherited);
        }
        let is_spent_job = live.is("batch", "Job") && (super::expires(live) || has_finished(live));
        match deletion::verdict(&claim, live) {
            Verdict::Keep(kept) => Err(Error::Irreplaceable { object, reason, kept }),
            _ if is_spent_job || self.allow_replace || (self.is_unfinished(live) && !is_precious(live)) => Ok(claim),
            _ => Err(Error::NeedsReplacement { object, reason }),
        }
    }

    /// Whether to take the object up is to inherit data that may be another state's.
    pub fn inherits(&self, live: &Object) -> bool {
        self.claim.standing(live) == Standing::Leftover && is_precious(live) && !self.is_unfinished(live)
    }

    /// Returns none if the object had to go first, and is gone.
    async fn attempt(&self, live: Option<&Object>, memory: &mut Memory) -> Result<Option<Object>, Error> {
        match live {
            Some(leaving) if leaving.is_terminating() => {
                return Ok(self.cluster.await_gone(leaving).await.map(|()| None)?);
            }
            Some(live) => self.admit(live, memory).await?,
            None => memory.inherited = false,
        }
        let mut declared = Cow::Borrowed(self.declared);
        if self.labels_unfinished && live.is_none_or(|live| live.label(UNFINISHED).is_some()) {
            declared.to_mut().object.set_label(UNFINISHED, "true");
        }
        let indelible =
            live.and_then(|live| Obstacles { declared: &declared, before: self.before, live, memory }.indelible());
        let mut refusal = None;
        if indelible.is_none() {
            match declared.write(self.cluster, live, self.before, memory).await {
                Ok(stored) => {
                    declared.remember(&stored, memory);
                    self.warn_of_discarded(&stored);
                    return Ok(Some(stored));
                }
                Err(error) if error.code() == Some(422) && live.is_some() => refusal = Some(error),
                Err(error) => return Err(blame(error, live)),
            }
        }
        let Some(live) = live else { return Ok(None) };
        match (declared.check(self.cluster, live, self.before, memory).await?, refusal) {
            (Change::Replacement(reason), _) => self.make_way(live, memory, reason).await.map(|()| None),
            (Change::InPlace, refusal) => refusal.map_or(Ok(None), |refusal| Err(Error::Write(refusal.into()))),
        }
    }

    /// A feature gate that is off, or a webhook, drops a field without a word. That is no drift, but is worth knowing.
    fn warn_of_discarded(&self, stored: &Object) {
        let mut discarded = drift::discarded(&self.declared.object, stored, MANAGER);
        discarded.retain(|path| !self.declared.ignored.iter().any(|ignored| path.starts_with(ignored)));
        for path in discarded {
            self.cluster.warn(format!("apply {stored}"), format!("{path} of a {} was not stored", stored.kind()));
        }
    }

    async fn make_way(&self, live: &Object, memory: &Memory, reason: String) -> Result<(), Error> {
        let claim = self.claim_to_replace(live, memory, &reason)?;
        match deletion::start(self.cluster, &claim, live).await?.finish(self.cluster).await? {
            Some(Left::Kept(object, kept)) => Err(Error::Irreplaceable { object: object.into(), reason, kept }),
            _ => Ok(()),
        }
    }

    /// Refuses someone else's object, and notes what follows from taking any other.
    async fn admit(&self, live: &Object, memory: &mut Memory) -> Result<(), Error> {
        match self.claim.standing(live) {
            Standing::Refused => return Err(Error::Foreign(live.id().into(), Holder::find(self.cluster, live).await)),
            Standing::Adopted => memory.predecessors.extend(self.predecessors(live)),
            Standing::Held | Standing::Leftover => {}
        }
        memory.inherited = !self.claim.adopt && (memory.inherited || self.inherits(live));
        Ok(())
    }

    fn is_unfinished(&self, live: &Object) -> bool {
        self.claim.history == History::New
            && (live.label(UNFINISHED).is_some() || (self.resumes_create && self.claim.holds(live)))
    }

    /// Whoever owns a declared field of an object that we take has managed it until now.
    pub fn predecessors(&self, live: &Object) -> impl Iterator<Item = String> {
        let is_declared = |path: &Path| {
            self.before.into_iter().chain([&self.declared.object]).any(|it| path.get(it.json()).is_some())
        };
        let entries =
            Owners::of(live).0.into_iter().filter(|entry| entry.subresource.is_empty() && entry.manager != MANAGER);
        entries.filter(move |entry| entry.fields.leaves().iter().any(is_declared)).map(|entry| entry.manager)
    }
}

/// Tells a conflict with one of our own patches, which has its undo record on the object, from any other failure.
fn blame(error: crate::Error, live: Option<&Object>) -> Error {
    let is_patch =
        |manager: &&str| live.is_some_and(|live| live.annotation(&format!("{ANNOTATION_PREFIX}{manager}")).is_some());
    match error.rivals().into_iter().map(|(manager, _)| manager).find(is_patch) {
        Some(manager) => Error::Patched { manager: manager.to_owned(), source: error.into() },
        None => Error::Write(error.into()),
    }
}
