//! The life cycle of one object that a resource owns.

use super::{Change, Declared, Error, MANAGER, Memory};
use crate::{
    Cluster, Nonce, Object, Path, Precondition, deadline::Backoff, drift::Drift, owners::Owners, secret::LAST_APPLIED,
};

/// The annotation that says which resource owns an object.
pub const NONCE: &str = "kubesync.io/nonce";

/// One resource's object on one cluster.
pub struct Manifest<'a> {
    cluster: &'a Cluster,
    declared: &'a Declared,
    nonce: Option<&'a Nonce>,
    memory: &'a mut Memory,
}

impl Declared {
    /// The object on a cluster, whose deadline bounds all waits. Every call keeps `memory` up to date.
    ///
    /// `nonce` is the resource's. It has none if the object was imported, and has not been applied since.
    pub fn on<'a>(&'a self, cluster: &'a Cluster, nonce: Option<&'a Nonce>, memory: &'a mut Memory) -> Manifest<'a> {
        Manifest { cluster, declared: self, nonce, memory }
    }
}

impl Manifest<'_> {
    /// Waits for the kind and the namespace, and makes the object. One that a killed apply left is taken up.
    pub async fn create(&mut self, nonce: &Nonce) -> Result<Object, Error> {
        let object = &self.declared.object;
        self.cluster.await_kind(object.api_version(), object.kind()).await?;
        let live = self.get_unless_leaving().await?;
        match live.as_ref().map(mark) {
            Some(None) => return Err(Error::Foreign(object.reference().into())),
            Some(Some(other)) if other.is_from_this_run() => return Err(Error::Clash(object.reference().into())),
            _ => {}
        }
        self.write(live.as_ref(), None, nonce).await
    }

    /// Applies the object. `nonce` differs from the resource's only in the first apply after an import.
    pub async fn update(&mut self, before: Option<&Object>, nonce: &Nonce) -> Result<Object, Error> {
        let object = &self.declared.object;
        self.cluster.await_kind(object.api_version(), object.kind()).await?;
        let live = self.get_unless_leaving().await?;
        if let Some(live) = &live {
            self.check_mark(live)?;
            self.note_predecessors(live, before);
        }
        self.write(live.as_ref(), before, nonce).await
    }

    /// Takes over from another provider, which had declared `before`, without changing a value.
    ///
    /// Its ownership may be missing, or recorded under `stringData`. After this, an update drops fields as usual.
    pub async fn inherit(&mut self, before: &Declared) -> Result<(), Error> {
        let Some(live) = self.read().await? else { return Ok(()) };
        self.note_predecessors(&live, Some(&before.object));
        let mut inherited = Declared { rivals: super::Rivals::Overruled, ..before.clone() };
        if let Some(copy) = live.annotation(LAST_APPLIED) {
            inherited.object.set_annotation(LAST_APPLIED, copy);
        }
        inherited.ignored.extend(before.drift(&live, &Memory::default()).into_iter().map(|drift| drift.path));
        let stored = inherited.write(self.cluster, Some(&live), None, self.memory).await?;
        // The copy that client-side apply keeps would go stale, and would show a Secret's old values.
        if stored.annotation(LAST_APPLIED).is_some() {
            let patch = serde_json::json!({ "metadata": { "annotations": { LAST_APPLIED: null } } });
            self.cluster.merge(&stored.reference(), "", &patch, crate::Apply::by(MANAGER)).await?;
        }
        Ok(())
    }

    /// The live object.
    pub async fn read(&self) -> Result<Option<Object>, Error> {
        Ok(self.cluster.find(&self.declared.object.reference()).await?)
    }

    /// The fields in which the live object has moved away, its nonce among them.
    pub fn drift(&self, live: &Object) -> Result<Vec<Drift>, Error> {
        self.check_mark(live)?;
        let Some(nonce) = self.nonce else { return Ok(Vec::new()) };
        let mut drift = self.marked(nonce).drift(live, self.memory);
        if live.is_terminating() {
            let path = Path::fields(&["metadata", "deletionTimestamp"]);
            drift.push(Drift { path, description: "the object is being deleted".to_owned() });
        }
        Ok(drift)
    }

    /// Asks the server about an update.
    pub async fn check(&mut self, before: Option<&Object>) -> Result<Change, Error> {
        let Some(live) = self.read().await?.filter(|live| self.check_mark(live).is_ok()) else {
            return Ok(Change::InPlace);
        };
        self.note_predecessors(&live, before);
        let marked = self.marked(&self.nonce.cloned().unwrap_or_default());
        Ok(marked.check(self.cluster, &live, before, self.memory).await?)
    }

    /// Deletes the object and waits until it is gone, unless it is another resource's.
    pub async fn delete(&self) -> Result<(), Error> {
        let mut backoff = Backoff::default();
        loop {
            let Some(live) = self.read().await?.filter(|live| self.check_mark(live).is_ok()) else { return Ok(()) };
            // A renamed resource may be writing its nonce at this very moment.
            match self.cluster.delete(&live.reference(), Precondition::Unchanged(&live)).await {
                Ok(true) => return Ok(self.cluster.await_gone(&live).await?),
                Ok(false) => return Ok(()),
                Err(error) if error.is_stale() => self.cluster.pause(&mut backoff, error).await?,
                Err(error) => return Err(error.into()),
            }
        }
    }

    async fn get_unless_leaving(&self) -> Result<Option<Object>, Error> {
        match self.read().await? {
            Some(live) if live.is_terminating() => {
                self.cluster.await_gone(&live).await?;
                self.read().await
            }
            live => Ok(live),
        }
    }

    async fn write(&mut self, live: Option<&Object>, before: Option<&Object>, nonce: &Nonce) -> Result<Object, Error> {
        let (marked, mut backoff) = (self.marked(nonce), Backoff::default());
        loop {
            match marked.write(self.cluster, live, before, self.memory).await {
                // Another resource of this apply may be making the namespace or the CRD.
                Err(error) if error.is_not_found() => self.cluster.pause(&mut backoff, error).await?,
                outcome => {
                    let stored = outcome?;
                    marked.remember(&stored, self.memory);
                    return Ok(stored);
                }
            }
        }
    }

    fn marked(&self, nonce: &Nonce) -> Declared {
        let mut marked = self.declared.clone();
        marked.object.set_annotation(NONCE, nonce.to_string());
        marked
    }

    /// A mark that is merely missing is drift. An import takes an object whatever its mark.
    fn check_mark(&self, live: &Object) -> Result<(), Error> {
        match (self.nonce, mark(live)) {
            (Some(ours), Some(found)) if *ours != found => Err(Error::Clash(live.reference().into())),
            _ => Ok(()),
        }
    }

    /// On an imported object, whoever owns a declared field has managed it until now.
    fn note_predecessors(&mut self, live: &Object, before: Option<&Object>) {
        if self.nonce.is_none() {
            let is_declared =
                |path: &Path| before.into_iter().chain([&self.declared.object]).any(|it| path.get(it.json()).is_some());
            let entries =
                Owners::of(live).0.into_iter().filter(|entry| entry.subresource.is_empty() && entry.manager != MANAGER);
            let declaring = entries.filter(|entry| entry.fields.leaves().iter().any(is_declared));
            self.memory.predecessors.extend(declaring.map(|entry| entry.manager));
        }
    }
}

fn mark(live: &Object) -> Option<Nonce> {
    live.annotation(NONCE).map(Nonce::from)
}
