//! Claims and releases items inside strings, by the rules for fields.

use std::collections::BTreeSet;

use super::{
    Format, Held, Item, Origin, Spot,
    document::{Document, Problem, Was},
    held::{close, open},
    render::Piece,
};
use crate::{
    Object, Path,
    drift::Digest,
    owned::MANAGER,
    patch::{
        Error, Fate, InvalidPatch, OnRemove, Overwrite, Reason, Release,
        declare::Want,
        edit::Edit,
        record::{Claim, Leaving, MAX_SHOWN, Prior, Record, Wanted},
    },
    secret::HIDDEN,
};

impl Edit<'_> {
    /// The first of this patch's fields and items that the record wants otherwise, where either lies in a string.
    pub(in crate::patch) fn contested_item(
        &self,
        record: &Record,
        wants: &[(Path, Want)],
    ) -> Result<Option<Path>, Error> {
        for (number, Item { spot, value, .. }) in self.patch.items()?.iter().enumerate() {
            let differs = |held: &Held| held.spot.overlaps(spot) && (held.spot != *spot || !held.is(value));
            let covers = |claim: &Claim| !claim.agrees_with(&spot.field, &Wanted::Value(Digest::default()));
            if record.items.iter().any(differs) || record.claims.iter().any(covers) {
                return Ok(Some(spot.name(self.live.is_secret(), number)));
            }
        }
        let covers = |(path, want): &&(Path, Want)| record.items.iter().any(|it| want.covers(path, &it.spot.field));
        Ok(wants.iter().find(covers).map(|(path, _)| path.clone()))
    }

    /// Takes back the items that are not wanted.
    pub(in crate::patch) fn release_items_but(&mut self, wanted: &[Item]) -> Result<(), Error> {
        let numbered = self.own.items.drain(..).enumerate();
        let (kept, released): (Vec<_>, Vec<_>) =
            numbered.partition(|(_, held)| wanted.iter().any(|item| item.spot == held.spot));
        self.own.items = kept.into_iter().map(|(_, held)| held).collect();
        for field in released.iter().map(|(_, held)| &held.spot.field).collect::<BTreeSet<_>>() {
            let mut origin = self.origin(field);
            self.note_owners(&mut origin);
            let within: Vec<_> = released.iter().filter(|(_, held)| held.spot.field == *field).collect();
            // To keep them needs no reading, which is the way out if the text is broken.
            let fates = if self.patch.on_remove == OnRemove::Keep {
                vec![Fate::Stays(Reason::Kept); within.len()]
            } else {
                self.take_back(&within, &mut origin).map_err(|problem| self.unusable(field, problem))?
            };
            for ((number, held), fate) in within.into_iter().zip(fates) {
                let path = held.spot.name(self.live.is_secret(), *number);
                self.released_items.push((held.spot.clone(), path.clone()));
                self.releases.push(Release { path, fate });
            }
            self.keep_origin(&origin);
            if !wanted.iter().any(|item| item.spot.field == *field) {
                self.leave(origin);
            }
        }
        Ok(())
    }

    fn take_back(&mut self, items: &[&(usize, Held)], origin: &mut Origin) -> Result<Vec<Fate>, Problem> {
        let (mut document, mut fates) = (open(self.live, &self.value, &origin.field, None)?, Vec::new());
        for (_, held) in items {
            let is_ours = document.values(&held.spot.path)?.iter().any(|value| held.is(value));
            let prior = if self.patch.on_remove == OnRemove::Restore { &held.prior[..] } else { &[] };
            let fate = match prior {
                _ if !is_ours => Fate::Stays(Reason::Changed),
                _ if self.others_items().any(|other| other.spot == held.spot) => Fate::Stays(Reason::Shared),
                [] => Fate::Deleted,
                _ => Fate::Restored { value: self.show(prior), owners: BTreeSet::new() },
            };
            if !matches!(fate, Fate::Stays(_)) {
                put_back(&mut document, held, prior)?;
            }
            fates.push(fate);
        }
        // The innermost first, as it may be all that the next one holds.
        origin.hollows.sort_by(|left, right| left.path.cmp(&right.path));
        for at in (0..origin.hollows.len()).rev() {
            let hollow = &origin.hollows[at];
            if items.iter().any(|(_, held)| held.spot.path.starts_with(&hollow.path)) && document.restore(hollow)? {
                origin.hollows.remove(at);
            }
        }
        self.store(&origin.field, &document);
        Ok(fates)
    }

    /// Lets go of a string. As with a field, it takes a second write to give it back to its owners.
    fn leave(&mut self, Origin { field, mut owners, .. }: Origin) {
        self.own.origins.retain(|origin| origin.field != field);
        if field.get(&self.value).is_none() {
            owners.clear();
            self.prune(&field.ancestors().collect(), &BTreeSet::new());
        }
        for entry in &owners {
            self.owners.grant(entry.clone());
        }
        let claim = Claim {
            path: field,
            wanted: Wanted::Value(Digest::default()),
            stored: Digest::default(),
            loose: false,
            prior: Some(Prior { owners, ..Prior::default() }),
            displaced_by: None,
        };
        self.own.leaving.push(Leaving { claim, expected: None, restored: true });
    }

    /// Makes the items as wanted, and notes what they were.
    pub(in crate::patch) fn claim_items(&mut self, items: &[Item]) -> Result<(), Error> {
        for field in items.iter().map(|item| &item.spot.field).collect::<BTreeSet<_>>() {
            self.claim_within(field, items).map_err(|problem| self.unusable(field, problem))?;
            // If the patch had the whole string until now, that is no longer what its release left.
            for leaving in self.own.leaving.iter_mut().filter(|leaving| field.starts_with(&leaving.claim.path)) {
                leaving.expected = None;
            }
        }
        self.own.items.sort_by_cached_key(|held| items.iter().position(|item| item.spot == held.spot));
        Ok(())
    }

    fn claim_within(&mut self, field: &Path, items: &[Item]) -> Result<(), Problem> {
        let within = items.iter().enumerate().filter(|(_, item)| item.spot.field == *field);
        // A release may just have left `[]`, which would pass for JSON.
        let was_yaml = || open(self.live, self.live.json(), field, None).is_ok_and(|it| it.is_yaml());
        let format = within.clone().find_map(|(_, item)| item.format).or_else(|| Format::by_name(field));
        let format = format.or_else(|| was_yaml().then_some(Format::Yaml));
        let (mut document, mut origin) = (open(self.live, &self.value, field, format)?, self.origin(field));
        for (number, item) in within {
            self.claim_item(&mut document, &mut origin, item, number)?;
        }
        if close(self.live, field, &document).as_ref() != field.get(&self.value) {
            self.note_owners(&mut origin);
            let owners = self.writers(field);
            if owners.contains(MANAGER) {
                self.overwrites.push(Overwrite { path: field.clone(), value: None, owners });
            }
            self.store(field, &document);
        }
        self.keep_origin(&origin);
        Ok(())
    }

    fn claim_item(
        &mut self,
        document: &mut Document,
        origin: &mut Origin,
        Item { spot, value, .. }: &Item,
        number: usize,
    ) -> Result<(), Problem> {
        let mine = self.own.items.iter().position(|held| held.spot == *spot).map(|at| self.own.items.remove(at));
        let found = document.values(&spot.path)?;
        let shared = self.others_items().filter(|held| held.spot == *spot);
        let mut standing = shared.chain(&mine).find(|held| found.iter().any(|it| held.is(it))).cloned();
        // Someone has added another item with its key.
        if let Some(partial) = standing.take_if(|held| !held.holds(&found)) {
            put_back(document, &partial, &partial.prior)?;
        }
        let prior = standing.map_or_else(|| document.pieces(&spot.path), |held| Ok(held.prior))?;

        let found = document.values(&spot.path)?;
        for (at, _) in found.iter().enumerate().filter(|(_, it)| *it != value) {
            document.set(&spot.path, at, value)?;
        }
        if found.is_empty() {
            for hollow in document.add(&spot.path, value)? {
                origin.hollows.retain(|known| known.path != hollow.path || hollow.was != Was::Missing);
                if origin.hollows.iter().all(|known| known.path != hollow.path) {
                    origin.hollows.push(hollow);
                }
            }
        }
        if mine.is_none() && found.iter().any(|it| it != value) {
            // What a resource of ours wrote came from a configuration, where it may be sensitive.
            let value = (!self.writers(&spot.field).contains(MANAGER)).then(|| self.show(&prior));
            let path = spot.name(self.live.is_secret(), number);
            self.overwrites.push(Overwrite { path, value, owners: BTreeSet::new() });
        }
        for shared in self.others.values_mut().flat_map(|record| &mut record.items).filter(|it| it.spot == *spot) {
            shared.prior.clone_from(&prior);
        }
        self.own.items.push(Held { spot: spot.clone(), wanted: Digest::of(Some(value)), prior });
        Ok(())
    }

    /// Fails if the server, or a webhook, has stored one of the patch's items otherwise than it was sent.
    pub(in crate::patch) fn check_items(&self, stored: &Object) -> Result<(), Error> {
        let is_altered = |Spot { field, path }: &Spot| {
            let values = |content| open(stored, content, field, None).and_then(|document| document.values(path));
            field.get(&self.value) != field.get(stored.json()) && values(&self.value) != values(stored.json())
        };
        let object = stored.reference().into();
        if let Some((_, name)) = self.released_items.iter().find(|(spot, _)| is_altered(spot)) {
            return Err(Error::NotReleased { object, path: name.clone() });
        }
        match self.own.items.iter().enumerate().find(|(_, held)| is_altered(&held.spot)) {
            Some((number, held)) => Err(Error::Ignored { object, path: held.spot.name(stored.is_secret(), number) }),
            None => Ok(()),
        }
    }

    fn others_items(&self) -> impl Iterator<Item = &Held> {
        self.others.values().flat_map(|record| &record.items)
    }

    fn writers(&self, field: &Path) -> BTreeSet<String> {
        self.owners.names(field).into_iter().map(str::to_owned).collect()
    }

    fn origin(&self, field: &Path) -> Origin {
        let mut all = self.others.values().chain([&self.own]).flat_map(|record| &record.origins);
        let known = all.find(|origin| origin.field == *field).cloned();
        known.unwrap_or_else(|| Origin { field: field.clone(), ..Origin::default() })
    }

    /// A write takes the string from those who have it now.
    fn note_owners(&self, origin: &mut Origin) {
        if self.owners.at(&origin.field).any(|entry| !self.is_patch(entry)) {
            origin.owners = self.observe(&origin.field).map(|prior| prior.owners).unwrap_or_default();
        }
    }

    fn keep_origin(&mut self, origin: &Origin) {
        if self.own.origins.iter().all(|known| known.field != origin.field) {
            self.own.origins.push(origin.clone());
        }
        let all = self.others.values_mut().chain([&mut self.own]).flat_map(|record| &mut record.origins);
        all.filter(|known| known.field == origin.field).for_each(|known| known.clone_from(origin));
    }

    fn store(&mut self, field: &Path, document: &Document) {
        let Some(text) = close(self.live, field, document) else { return drop(field.remove(&mut self.value)) };
        self.parents.extend(field.ancestors().filter(|parent| parent.get(&self.value).is_none()));
        field.set(&mut self.value, text);
    }

    fn show(&self, pieces: &[Piece]) -> String {
        if self.live.is_secret() {
            return HIDDEN.to_owned();
        }
        let text = pieces.iter().map(|piece| piece.json.as_str()).collect::<Vec<_>>().join(" and ");
        text.char_indices().nth(MAX_SHOWN).map_or_else(|| text.clone(), |(end, _)| format!("{}…", &text[..end]))
    }

    fn unusable(&self, field: &Path, problem: Problem) -> Error {
        InvalidPatch::Text { object: self.live.reference().into(), field: field.clone(), problem }.into()
    }
}

/// Gives each item that has the patch's value its earlier text, and removes those that had none.
fn put_back(document: &mut Document, held: &Held, prior: &[Piece]) -> Result<(), Problem> {
    let values = document.values(&held.spot.path)?;
    let ours: Vec<_> = (0..values.len()).filter(|at| held.is(&values[*at])).collect();
    // The last first, so that a removal moves none of the others.
    for (rank, at) in ours.into_iter().enumerate().rev() {
        document.put(&held.spot.path, at, prior.get(if values.len() == prior.len() { at } else { rank }))?;
    }
    Ok(())
}
