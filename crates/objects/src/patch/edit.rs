//! Works out the next state of a patched object: its values, its owners and its records. There is no I/O here.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{
    Error, Overwrite, Patch, Release,
    declare::Want,
    embedded::Spot,
    record::{Claim, Leaving, Record, Wanted, without_zeros},
    store::Records,
};
use crate::{
    Object, Path, Step,
    drift::Digest,
    matcher::{mismatches_at, same},
    owned::MANAGER,
    owners::{Entry, Operation, Owners},
};

/// An object on its way to what one patch wants.
#[derive(Clone)]
pub(super) struct Edit<'a> {
    pub patch: &'a Patch,
    pub manager: &'a str,
    pub live: &'a Object,
    pub value: Value,
    pub owners: Owners,
    pub own: Record,
    pub others: Records,
    /// The parents and defaults of all records. The last patch that needs one releases it, whoever made it.
    pub parents: BTreeSet<Path>,
    pub defaults: Vec<(Path, Digest)>,
    pub releases: Vec<Release>,
    /// The released items inside strings, and what to call each.
    pub released_items: Vec<(Spot, Path)>,
    pub overwrites: Vec<Overwrite>,
}

impl<'a> Edit<'a> {
    /// Starts from the live object, and finishes the releases that any patch left half done.
    pub fn new(patch: &'a Patch, manager: &'a str, live: &'a Object, mut records: Records) -> Self {
        let parents = records.values().flat_map(|record| record.parents.clone()).collect();
        let defaults = records.values().flat_map(|record| record.defaults.clone()).collect();
        let mut owners = Owners::of(live);
        for (manager, record) in &mut records {
            record.recover_ownership(manager, live, &mut owners);
            hand_back(manager, record, live, &mut owners);
            record.forget_outdated_displacements(live);
        }
        let own = records.remove(manager).unwrap_or_else(|| Record { uid: live.uid().to_owned(), ..Record::default() });
        Self {
            patch,
            manager,
            live,
            value: live.json().clone(),
            owners,
            own,
            others: records,
            parents,
            defaults,
            releases: Vec::new(),
            released_items: Vec::new(),
            overwrites: Vec::new(),
        }
    }

    /// Releases the fields that are no longer wanted, and claims those that are.
    pub fn declare(&mut self, wants: &[(Path, Want)]) -> Result<(), Error> {
        for (manager, record) in &self.others {
            self.check_agreement(manager, record, wants)?;
        }
        let items = self.patch.items()?;
        self.release_items_but(&items)?;
        let displaced = self.own.claims.iter().filter(|claim| {
            wants.iter().any(|(path, _)| claim.displaced_by.as_ref() == Some(path))
                && !wants.iter().any(|(path, _)| path.starts_with(&claim.path) || claim.path.starts_with(path))
        });
        let kept: Vec<_> = displaced.map(|claim| (claim.path.clone(), Want::Absent)).collect();
        self.release_all_but(&[wants, &kept].concat(), false);
        for (path, want) in wants {
            self.claim(path, want, None);
        }
        self.claim_items(&items)?;
        // A field that was set and is now to be absent may have been the last in its parent.
        let absent = wants.iter().filter(|(_, want)| *want == Want::Absent).flat_map(|(path, _)| path.ancestors());
        self.prune(&absent.filter(|parent| self.parents.contains(parent)).collect(), &BTreeSet::new());
        self.own.declaration = self.patch.digest();
        Ok(())
    }

    /// Fails if the record wants something else of a field.
    pub fn check_agreement(&self, manager: &str, record: &Record, wants: &[(Path, Want)]) -> Result<(), Error> {
        let disagreement =
            |path| Error::Disagreement { object: self.live.reference().into(), path, manager: manager.to_owned() };
        for (path, want) in wants {
            let wanted = Wanted::from(want);
            let respelled = |claim: &Claim| match (want, path.get(&self.value)) {
                (Want::Value(value), Some(live)) => {
                    claim.path == *path && claim.holds(&self.value) && same(path, value, live)
                }
                _ => false,
            };
            if record.claims.iter().any(|claim| !claim.agrees_with(path, &wanted) && !respelled(claim)) {
                return Err(disagreement(path.clone()));
            }
        }
        self.contested_item(record, wants)?.map(disagreement).map_or(Ok(()), Err)
    }

    /// Whether the entry is a patch's.
    pub fn is_patch(&self, entry: &Entry) -> bool {
        entry.manager == self.manager || self.others.contains_key(&entry.manager)
    }

    /// The claims of all patches.
    pub fn all_claims(&self) -> impl Iterator<Item = &Claim> {
        self.others.values().chain([&self.own]).flat_map(|record| &record.claims)
    }

    /// Whether someone who is not a patch has changed the field, or has come to declare it too.
    pub fn changed_since(&self, claim: &Claim) -> bool {
        let newcomer = |entry: &Entry| {
            // A controller that drops zeros takes over a list by merely writing it back.
            let rewrote = claim.loose && entry.operation == Operation::Update;
            !self.is_patch(entry) && !rewrote && !claim.earlier_owners().any(|earlier| earlier.is_same_owner(entry))
        };
        claim.held_places(&self.value).is_empty()
            || (claim.wanted != Wanted::Present && self.owners.at(&claim.path).any(newcomer))
    }

    /// Makes the field as wanted, and notes what it was.
    pub fn claim(&mut self, path: &Path, want: &Want, displaced_by: Option<Path>) {
        let wanted = Wanted::from(want);
        let mine = self.own.claims.iter().position(|claim| claim.path == *path).map(|at| self.own.claims.remove(at));
        let shared = self.others.values().flat_map(|record| &record.claims).filter(|claim| claim.path == *path);
        let mut standing = shared.chain(&mine).find(|claim| !self.changed_since(claim)).cloned();
        // Of the items that share a key, some have the patch's value and some have someone else's.
        if let Some(partial) = standing.take_if(|claim| !claim.holds(&self.value)) {
            self.put_back(&partial);
        }
        let prior = match &standing {
            Some(claim) => claim.prior.clone(),
            None => self.observe(path),
        };
        let owners = self.owners.names(path).into_iter().map(str::to_owned).collect::<BTreeSet<_>>();
        let is_changed = standing.is_none_or(|claim| claim.wanted != wanted) && self.write(path, want);
        if let Some(prior) = prior.as_ref().filter(|_| is_changed && mine.is_none()) {
            // What a resource of ours wrote came from a configuration, where it may be sensitive.
            let is_ours = |owner: &String| owner == MANAGER || self.others.contains_key(owner);
            let value = (!owners.iter().any(is_ours)).then(|| prior.show(self.live, path));
            self.overwrites.push(Overwrite { path: path.clone(), value, owners });
        }
        let loose = self.patch.typed.as_ref().is_some_and(|typed| !typed.exact.contains(path));
        let mut claim = Claim { path: path.clone(), wanted, stored: Digest::default(), loose, prior, displaced_by };
        claim.stored = claim.digest(&self.value);
        // Whichever patch leaves last must restore the newest value of someone else's.
        for shared in self.others.values_mut().flat_map(|record| &mut record.claims).filter(|it| it.path == *path) {
            shared.prior.clone_from(&claim.prior);
        }
        self.own.claims.push(claim);
    }

    /// Returns whether that changed anything.
    fn write(&mut self, path: &Path, want: &Want) -> bool {
        let is_missing = |parent: &Path| parent.places(&self.value).iter().any(|it| it.get(&self.value).is_none());
        let missing: Vec<_> = path.ancestors().filter(is_missing).collect();
        let mut is_changed = false;
        // The last first, so that a removal moves none of the others.
        for place in path.places(&self.value).iter().rev() {
            match (want, place.get(&self.value)) {
                (Want::Value(value), Some(live)) if value == live => continue,
                (Want::Present(_), Some(_)) | (Want::Absent, None) => continue,
                (Want::Absent, Some(_)) => drop(place.remove(&mut self.value)),
                (Want::Value(value), _) => place.set(&mut self.value, value.clone()),
                (Want::Present(seed), None) => {
                    place.set(&mut self.value, seed.clone());
                    self.parents.insert(path.clone());
                }
            }
            is_changed = true;
        }
        if is_changed {
            self.parents.extend(missing);
            let handed_back = self.own.leaving.iter_mut().filter_map(|leaving| leaving.claim.prior.as_mut());
            handed_back.flat_map(|prior| &mut prior.owners).for_each(|entry| entry.fields.remove(path));
        }
        is_changed
    }

    /// Takes from the server's answer what it makes of the values. Returns the fields that it stores otherwise.
    pub fn learn(&mut self, stored: &Object) -> Result<Vec<Path>, Error> {
        let mut altered = Vec::new();
        for claim in &mut self.own.claims {
            let path = &claim.path;
            let refused = match (path.get(&self.value), path.get(stored.json())) {
                (None, answer) => claim.wanted == Wanted::Absent && answer.is_some_and(|it| !is_hollow(it)),
                (Some(sent), None) => without_zeros(sent).is_some(),
                (Some(sent), Some(answer)) if is_kept(path, sent, answer) => false,
                (Some(_), Some(_)) => {
                    altered.push(path.clone());
                    path.starts_with_fields(&["status"])
                }
            };
            if refused && claim.displaced_by.is_none() {
                return Err(Error::Ignored { object: stored.reference().into(), path: path.clone() });
            }
            claim.stored = claim.digest(stored.json());
        }
        let set = self.own.claims.iter().filter(|claim| claim.wanted != Wanted::Absent);
        let parents: BTreeSet<_> = set.flat_map(|claim| claim.path.ancestors().chain([claim.path.clone()])).collect();
        let is_value =
            |path: &Path| self.own.claims.iter().any(|claim| claim.path == *path && claim.wanted != Wanted::Present);
        for parent in parents.iter().filter(|parent| !parent.starts_with_fields(&["metadata"]) && !is_value(parent)) {
            let fields = parent.get(stored.json()).and_then(Value::as_object).into_iter().flatten();
            let filled = fields.map(|(name, value)| (parent.join(Step::field(name)), Digest::of(Some(value))));
            self.defaults.extend(filled.filter(|(path, _)| path.get(&self.value).is_none()));
        }
        Ok(altered)
    }

    /// The records as they now are. A patch that is being destroyed has none once nothing of it is left.
    pub fn records(&self, destroying: bool) -> Records {
        let mut records = self.others.clone();
        if !destroying || !self.own.leaving.is_empty() {
            records.insert(self.manager.to_owned(), self.own.clone());
        }
        for record in records.values_mut() {
            record.parents = self.parents.iter().filter(|parent| record.needs(parent)).cloned().collect();
            record.defaults = self.defaults.iter().filter(|(path, _)| record.needs(&path.parent())).cloned().collect();
            record.defaults.sort();
            record.defaults.dedup();
        }
        records
    }

    /// The object to send, without its records.
    ///
    /// The server gives each changed field to the writer. For the others, it takes `managedFields` as sent.
    pub fn object(&self, records: &Records) -> Object {
        let mut object = self.live.clone();
        object.json_mut().clone_from(&self.value);
        // An object that the server does not track stays so.
        if self.owners.0.is_empty() && Owners::of(self.live).0.is_empty() {
            return object;
        }
        let mut owners = self.owners.clone();
        owners.0.retain(|entry| entry.manager != self.manager || records.contains_key(self.manager));
        for (manager, record) in records {
            let held = record.claims.iter().filter(|it| it.holds(&self.value) && it.path.get(&self.value).is_some());
            let fields = held.map(|claim| claim.path.clone()).collect();
            owners.grant(Entry::new(manager, Operation::Update, object.api_version(), fields));
        }
        owners.write_to(&mut object);
        object
    }
}

/// Whether the server's answer has what was sent, but for zeros that it drops and defaults that it adds.
pub(super) fn is_kept(path: &Path, sent: &Value, answer: &Value) -> bool {
    let fits = |sent: &Value, answer: &Value| mismatches_at(path, sent, Some(answer)).is_empty();
    fits(sent, answer) || fits(&without_zeros(sent).unwrap_or_default(), &without_zeros(answer).unwrap_or_default())
}

/// Whether it has nothing but empty maps. A Go program writes these for a struct that is not there.
pub(super) fn is_hollow(value: &Value) -> bool {
    value.as_object().is_some_and(|fields| fields.values().all(is_hollow))
}

/// The second half of a record's releases. One whose field still has the patch's value is a claim again.
fn hand_back(manager: &str, record: &mut Record, live: &Object, owners: &mut Owners) {
    for leaving in std::mem::take(&mut record.leaving) {
        let happened = leaving.happened(manager, live);
        let Leaving { claim, restored, .. } = leaving;
        if !happened && claim.holds(live.json()) {
            record.claims.push(claim);
            continue;
        }
        owners.disown(manager, &claim.path);
        for entry in claim.prior.into_iter().filter(|_| happened && restored).flat_map(|prior| prior.owners) {
            owners.grant(entry);
        }
    }
}
