//! Works out the next state of a patched object: its values, its owners and its records. There is no I/O here.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{
    Error, Patch, Release,
    declare::Want,
    record::{Claim, Prior, Record, Wanted, without_zeros},
    store::Records,
};
use crate::{
    Object, Path, Step,
    drift::Digest,
    matcher::same,
    owners::{Entry, FieldSet, Operation, Owners},
};

/// An object on its way to what one patch wants.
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
}

impl<'a> Edit<'a> {
    /// Starts from the live object, and finishes the releases that any patch left half done.
    pub fn new(patch: &'a Patch, manager: &'a str, live: &'a Object, mut records: Records) -> Self {
        let parents = records.values().flat_map(|record| record.parents.clone()).collect();
        let defaults = records.values().flat_map(|record| record.defaults.clone()).collect();
        let mut owners = Owners::of(live);
        for (manager, record) in &mut records {
            super::release::hand_back(manager, record, live, &mut owners);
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
        }
    }

    /// Releases the fields that are no longer wanted, and claims those that are.
    pub fn declare(&mut self, wants: &[(Path, Want)]) -> Result<(), Error> {
        for (manager, record) in &self.others {
            self.check_agreement(manager, record, wants)?;
        }
        self.release_all_but(wants, false);
        for (path, want) in wants {
            self.claim(path, want);
        }
        // A field that was set and is now to be absent may have been the last in its parent.
        let absent = wants.iter().filter(|(_, want)| *want == Want::Absent).flat_map(|(path, _)| path.ancestors());
        self.prune(&absent.filter(|parent| self.parents.contains(parent)).collect(), &BTreeSet::new());
        self.own.declaration = self.patch.digest();
        Ok(())
    }

    /// Fails if the record wants something else of a field.
    pub fn check_agreement(&self, manager: &str, record: &Record, wants: &[(Path, Want)]) -> Result<(), Error> {
        for (path, want) in wants {
            let wanted = Wanted::from(want);
            let respelled = |claim: &Claim| match (want, path.get(&self.value)) {
                (Want::Value(value), Some(live)) => {
                    claim.path == *path && claim.holds(&self.value) && same(path, value, live)
                }
                _ => false,
            };
            if record.claims.iter().any(|claim| !claim.agrees_with(path, &wanted) && !respelled(claim)) {
                return Err(Error::Disagreement {
                    object: self.live.reference().into(),
                    path: path.clone(),
                    manager: manager.to_owned(),
                });
            }
        }
        Ok(())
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
        !claim.holds(&self.value) || (claim.wanted != Wanted::Present && self.owners.at(&claim.path).any(newcomer))
    }

    fn claim(&mut self, path: &Path, want: &Want) {
        let wanted = Wanted::from(want);
        let mine = self.own.claims.iter().position(|claim| claim.path == *path).map(|at| self.own.claims.remove(at));
        let shared = self.others.values().flat_map(|record| &record.claims).filter(|claim| claim.path == *path);
        let standing = shared.chain(&mine).find(|claim| !self.changed_since(claim)).cloned();
        let prior = match &standing {
            Some(claim) => claim.prior.clone(),
            None => self.observe(path),
        };
        if standing.is_none_or(|claim| claim.wanted != wanted) {
            self.write(path, want);
        }
        let loose = self.patch.typed.as_ref().is_some_and(|typed| !typed.exact.contains(path));
        let mut claim = Claim { path: path.clone(), wanted, stored: Digest::default(), loose, prior };
        claim.stored = claim.digest(&self.value);
        // Whichever patch leaves last must restore the newest value of someone else's.
        for shared in self.others.values_mut().flat_map(|record| &mut record.claims).filter(|it| it.path == *path) {
            shared.prior.clone_from(&claim.prior);
        }
        self.own.claims.push(claim);
    }

    fn write(&mut self, path: &Path, want: &Want) {
        let missing: Vec<_> = path.ancestors().filter(|parent| parent.get(&self.value).is_none()).collect();
        match (want, path.get(&self.value)) {
            (Want::Value(value), Some(live)) if value == live => return,
            (Want::Present(_), Some(_)) | (Want::Absent, None) => return,
            (Want::Absent, Some(_)) => drop(path.remove(&mut self.value)),
            (Want::Value(value), _) => path.set(&mut self.value, value.clone()),
            (Want::Present(seed), None) => {
                path.set(&mut self.value, seed.clone());
                self.parents.insert(path.clone());
            }
        }
        self.parents.extend(missing);
        let handed_back = self.own.leaving.iter_mut().filter_map(|leaving| leaving.claim.prior.as_mut());
        handed_back.flat_map(|prior| &mut prior.owners).for_each(|entry| entry.fields.remove(path));
    }

    /// The field as it is now.
    fn observe(&self, path: &Path) -> Option<Prior> {
        let value = path.get(&self.value)?;
        let stake = |entry: &Entry| {
            let beneath = entry.fields.at(path).map(FieldSet::paths).unwrap_or_default();
            let beneath = beneath.into_iter().map(|rest| Path([path.0.as_slice(), &rest.0].concat()));
            let parent = Some(path.parent()).filter(|parent| entry.fields.contains(parent));
            let fields: FieldSet = beneath.chain(parent).collect();
            (!fields.is_empty()).then(|| Entry { fields, ..entry.clone() })
        };
        let owners = self.owners.0.iter().filter(|entry| !self.is_patch(entry)).filter_map(stake).collect();
        Some(Prior { value: value.clone(), owners, after: self.items_before(path) })
    }

    /// The items that stand before a list item, counting those that patches have taken out.
    fn items_before(&self, path: &Path) -> Vec<Step> {
        let (list, keys) = match path.0.last() {
            Some(Step::Key(key)) => (path.parent(), key.keys().cloned().collect()),
            Some(Step::Value(_)) => (path.parent(), Vec::new()),
            _ => return Vec::new(),
        };
        let items = list.get(&self.value).and_then(Value::as_array).into_iter().flatten();
        let mut order: Vec<_> = items.map(|item| Step::to_item(item, &keys)).collect();
        for claim in self.all_claims().filter(|claim| claim.path.parent() == list) {
            if let (Some(step), Some(prior)) = (claim.path.0.last().filter(|step| !order.contains(step)), &claim.prior)
            {
                let place = order.iter().rposition(|step| prior.after.contains(step)).map_or(0, |before| before + 1);
                order.insert(place, step.clone());
            }
        }
        order.into_iter().take_while(|step| Some(step) != path.0.last()).collect()
    }

    /// Takes from the server's answer what it makes of the values. Returns the fields that it stores otherwise.
    pub fn learn(&mut self, stored: &Object) -> Result<Vec<Path>, Error> {
        let mut altered = Vec::new();
        for claim in &mut self.own.claims {
            let path = &claim.path;
            let refused = match (path.get(&self.value), path.get(stored.json())) {
                (None, answer) => answer.is_some() && claim.wanted == Wanted::Absent,
                (Some(sent), None) => without_zeros(sent).is_some(),
                (Some(sent), Some(answer)) if crate::matcher::mismatches_at(path, sent, Some(answer)).is_empty() => {
                    false
                }
                (Some(sent), Some(_)) => {
                    altered.extend((!sent.is_object() && !sent.is_array()).then(|| path.clone()));
                    path.starts_with_fields(&["status"])
                }
            };
            if refused {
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
            let needs = |parent: &Path| record.claims.iter().any(|claim| claim.needs(parent));
            record.parents = self.parents.iter().filter(|parent| needs(parent)).cloned().collect();
            record.defaults = self.defaults.iter().filter(|(path, _)| needs(&path.parent())).cloned().collect();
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
