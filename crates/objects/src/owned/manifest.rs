//! The life cycle of one object that a resource owns.

use serde_json::json;

use super::{
    Applier, Change, Claim, Declared, Error, History, Holder, MANAGER, Mark, Memory, Outlook, Rivals, Standing, Terms,
    UNFINISHED,
};
use crate::{
    Apply, Cluster, Nonce, Object, Path,
    deletion::{self, Left, Reason, Verdict},
    discretion::Discretion,
    drift::Drift,
    secret::LAST_APPLIED,
};

/// One resource's object on one cluster.
pub struct Manifest<'a> {
    cluster: &'a Cluster,
    declared: &'a Declared,
    nonce: Option<&'a Nonce>,
    memory: &'a mut Memory,
    terms: Terms,
}

/// What a refresh finds.
#[derive(Debug)]
pub enum Found {
    /// The resource's object, and the fields in which it has moved away.
    Ours(Vec<Drift>),
    /// The resource's object is gone. One of its name is there, which another resource has let go of.
    Leftover,
    /// Another resource has marked it, or someone has deleted it and made their own.
    Taken(Holder),
}

/// What a create would find.
#[derive(Debug)]
pub struct Prospect {
    /// What it would do.
    pub outlook: Outlook,
    /// Whether it would inherit the object, and so leave it in place at destroy.
    pub inherits: bool,
}

impl Declared {
    /// The object on a cluster, whose deadline bounds all waits. Every call keeps `memory` up to date.
    ///
    /// `nonce` is the resource's. It has none if the object was imported, and has not been applied since.
    pub fn on<'a>(&'a self, cluster: &'a Cluster, nonce: Option<&'a Nonce>, memory: &'a mut Memory) -> Manifest<'a> {
        Manifest { cluster, declared: self, nonce, memory, terms: Terms::default() }
    }
}

impl Manifest<'_> {
    /// The same, with what the user allows.
    pub fn under(self, terms: Terms) -> Self {
        Self { terms, ..self }
    }

    /// Waits for the kind and the namespace, and makes the object. One that a killed apply left is taken up.
    pub async fn create(&mut self, nonce: &Nonce) -> Result<Object, Error> {
        self.apply(self.new_claim(nonce), None, false).await
    }

    /// The same, for a create that may still fail afterwards. Until [`Self::finish`], a later one may replace the object.
    pub async fn begin(&mut self, nonce: &Nonce) -> Result<Object, Error> {
        self.apply(self.new_claim(nonce), None, true).await
    }

    /// Ends what [`Self::begin`] began.
    pub async fn finish(&self, stored: &Object) -> Result<(), Error> {
        if stored.label(UNFINISHED).is_none() {
            return Ok(());
        }
        let patch = json!({ "metadata": { "labels": { UNFINISHED: null } } });
        match self.cluster.muted().merge(&stored.reference(), "", &patch, Apply::by(MANAGER)).await {
            Err(error) if error.is_not_found() && super::expires(stored) && self.read().await?.is_none() => Ok(()),
            patched => Ok(patched.map(drop)?),
        }
    }

    /// Applies the object. `nonce` differs from the resource's only in the first apply after an import.
    pub async fn update(&mut self, before: Option<&Object>, nonce: &Nonce) -> Result<Object, Error> {
        // If that apply fails, the state gets no nonce, although the object may have got it.
        self.memory.nonce = self.nonce.is_none().then(|| nonce.clone());
        self.apply(Claim { mark: Mark::Resource(nonce.clone()), ..self.claim() }, before, false).await
    }

    /// Takes over from another provider, which had declared `before`, without changing a value.
    ///
    /// Its ownership may be missing, or recorded under `stringData`. After this, an update drops fields as usual.
    pub async fn inherit(&mut self, before: &Declared) -> Result<(), Error> {
        let (claim, mut backoff) = (self.claim(), crate::deadline::Backoff::default());
        let stored = loop {
            let live = self.read().await?.filter(|live| claim.standing(live) != Standing::Refused);
            let Some(live) = live else { return Ok(()) };
            let applier = self.applier(self.declared, claim.clone(), Some(&before.object));
            let predecessors: Vec<_> = applier.predecessors(&live).collect();
            self.memory.predecessors.extend(predecessors);
            let mut inherited = Declared { rivals: Rivals::Overruled, ..before.clone() };
            if let Some(copy) = live.annotation(LAST_APPLIED) {
                inherited.object.set_annotation(LAST_APPLIED, copy);
            }
            let drift = before.drift(&live, &Memory::default(), &Discretion::default());
            inherited.ignored.extend(drift.into_iter().map(|drift| drift.path));
            match inherited.write(self.cluster, Some(&live), None, self.memory).await {
                Err(error) if error.is_stale() => self.cluster.pause(&mut backoff, error).await?,
                written => break written?,
            }
        };
        // The copy that client-side apply keeps would go stale, and would show a Secret's old values.
        if stored.annotation(LAST_APPLIED).is_some() {
            let patch = json!({ "metadata": { "annotations": { LAST_APPLIED: null } } });
            self.cluster.merge(&stored.reference(), "", &patch, Apply::by(MANAGER)).await?;
        }
        Ok(())
    }

    /// The live object, whoever has it.
    pub async fn read(&self) -> Result<Option<Object>, Error> {
        Ok(self.cluster.find(&self.declared.object.reference()).await?)
    }

    /// Tells whether the live object is still this resource's.
    pub async fn refresh(&mut self, live: &Object, discretion: &Discretion) -> Found {
        let claim = Claim { adopt: false, ..self.claim() };
        match claim.standing(live) {
            Standing::Refused => return Found::Taken(Holder::find(self.cluster, live).await),
            Standing::Leftover => return Found::Leftover,
            Standing::Held | Standing::Adopted => {}
        }
        self.memory.uid = Some(live.uid().to_owned());
        let mut drift =
            self.nonce.map(|_| self.marked(&claim).drift(live, self.memory, discretion)).unwrap_or_default();
        if live.is_terminating() {
            let path = Path::fields(&["metadata", "deletionTimestamp"]);
            drift.push(Drift { path, description: "the object is being deleted".to_owned() });
        }
        Found::Ours(drift)
    }

    /// Asks the server about a create.
    pub async fn review_create(&self, live: Option<&Object>) -> Prospect {
        let claim = self.new_claim(&Nonce::default());
        let marked = self.marked(&claim);
        let (applier, memory) = (self.applier(&marked, claim, None), Memory::default());
        let mut outlook = applier.review(live, &memory).await;
        if let (Ok(Change::Replacement(reason)), Some(live)) = (&outlook.change, live)
            && let Err(error) = applier.claim_to_replace(live, &memory, reason)
        {
            outlook.change = Err(error);
        }
        Prospect { outlook, inherits: live.is_some_and(|live| applier.inherits(live)) }
    }

    /// Asks the server about an update.
    pub async fn review_update(&self, live: Option<&Object>, before: Option<&Object>) -> Outlook {
        self.applier(&self.marked(&self.claim()), self.claim(), before).review(live, self.memory).await
    }

    /// What a destroy would do to the object.
    pub fn verdict(&self, live: &Object) -> Verdict {
        deletion::verdict(&self.claim_to_delete(), live)
    }

    /// Deletes the object as it was read and waits until it is gone, or tells why it stays.
    pub async fn delete(&self, live: &Object) -> Result<Option<Left>, Error> {
        Ok(deletion::start(self.cluster, &self.claim_to_delete(), live).await?.finish(self.cluster).await?)
    }

    async fn apply(&mut self, claim: Claim, before: Option<&Object>, labels_unfinished: bool) -> Result<Object, Error> {
        let (object, marked) = (&self.declared.object, self.marked(&claim));
        self.cluster.await_kind(object.api_version(), object.kind()).await?;
        let (expects_none, mut memory) = (claim.history == History::New && !claim.adopt, self.memory.clone());
        let applier = Applier { labels_unfinished, ..self.applier(&marked, claim, before) };
        if expects_none && let Some(stored) = applier.try_create(&mut memory).await? {
            *self.memory = memory;
            return Ok(stored);
        }
        let stored = applier.apply(self.read().await?.as_ref(), &mut memory).await;
        *self.memory = memory;
        stored
    }

    fn applier<'a>(&'a self, marked: &'a Declared, claim: Claim, before: Option<&'a Object>) -> Applier<'a> {
        // Once there is state, a replacement is Terraform's to make, so that the plan shows it.
        let allow_replace = self.terms.allow_replace && claim.history == History::New;
        let cluster = self.cluster;
        Applier {
            cluster,
            declared: marked,
            before,
            claim,
            allow_replace,
            resumes_create: false,
            labels_unfinished: false,
        }
    }

    fn marked(&self, claim: &Claim) -> Declared {
        let mut marked = self.declared.clone();
        claim.mark.put_on(&mut marked.object);
        marked
    }

    fn claim(&self) -> Claim {
        let nonce = self.nonce.or(self.memory.nonce.as_ref()).cloned().unwrap_or_default();
        let history = if self.nonce.is_some() { History::Applied } else { History::Imported };
        Claim { history, uid: self.memory.uid.clone(), ..self.new_claim(&nonce) }
    }

    fn new_claim(&self, nonce: &Nonce) -> Claim {
        let (mark, keep) = (Mark::Resource(nonce.clone()), Reason::of(&self.declared.object));
        Claim { mark, history: History::New, uid: None, adopt: self.terms.adopt, keep }
    }

    fn claim_to_delete(&self) -> Claim {
        let claim = self.claim();
        let inherited = (self.memory.is_inherited() && !claim.adopt).then_some(Reason::Inherited);
        Claim { keep: self.terms.keep_on_destroy.then_some(Reason::Setting).or(claim.keep).or(inherited), ..claim }
    }
}
