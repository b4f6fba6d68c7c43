//! Notes what a field is before a patch writes it, and puts that back. Where a list repeats a key, both cover each
//! of those items.

use std::iter;

use serde_json::Value;

use super::{
    edit::Edit,
    record::{Claim, Occurrence, Prior, Wanted},
};
use crate::{
    Path, Step,
    owners::{Entry, FieldSet},
};

impl Edit<'_> {
    /// The field as it is now.
    pub(super) fn observe(&self, path: &Path) -> Option<Prior> {
        let order = self.original_order(path);
        let mut positions = (0..order.len()).filter(|at| order.get(*at) == path.0.last());
        let occurrence = |place: &Path| Occurrence {
            value: place.get(&self.value).cloned(),
            after: order[..positions.next().unwrap_or(order.len())].to_vec(),
        };
        let mut repeats: Vec<_> = path.places(&self.value).iter().map(occurrence).collect();
        let (value, after) = repeats.iter().find_map(|it| Some((it.value.clone()?, it.after.clone())))?;
        if repeats.len() == 1 {
            repeats.clear();
        }
        // The server has one owner for all items that share a key, and gives them to whoever changes any.
        let repeated_item = path.ancestors().find(Path::is_item).filter(|_| !repeats.is_empty());
        let stake = |entry: &Entry| {
            let beneath = entry.fields.at(path).map(FieldSet::paths).unwrap_or_default();
            let beneath = beneath.into_iter().map(|rest| Path([path.0.as_slice(), &rest.0].concat()));
            let above = iter::once(path.parent()).chain(repeated_item.clone()).filter(|it| entry.fields.contains(it));
            let fields: FieldSet = beneath.chain(above).collect();
            (!fields.is_empty()).then(|| Entry { fields, ..entry.clone() })
        };
        let owners = self.owners.0.iter().filter(|entry| !self.is_patch(entry)).filter_map(stake).collect();
        Some(Prior { value, owners, after, repeats, untracked: self.owners.0.is_empty() })
    }

    /// Makes the field what it was before, wherever it still is as the patch left it.
    pub(super) fn put_back(&mut self, claim: &Claim) {
        let path = &claim.path;
        let earlier = claim.prior.as_ref().map_or_else(|| vec![Occurrence::default()], Prior::occurrences);
        if path.is_item() && claim.wanted == Wanted::Absent {
            return earlier.into_iter().for_each(|item| self.insert(path, item));
        }
        let (places, held) = (path.places(&self.value), claim.held_places(&self.value));
        // If items have come or gone, the last value is kept, as that is the one that counts.
        let places = if places.len() == earlier.len() { &places } else { &held };
        let pairs = places.iter().rev().zip(earlier.iter().rev().cycle());
        for (place, earlier) in pairs.filter(|(place, _)| held.contains(place)) {
            match &earlier.value {
                Some(value) => place.set(&mut self.value, value.clone()),
                None => drop(place.remove(&mut self.value)),
            }
        }
    }

    fn insert(&mut self, path: &Path, item: Occurrence) {
        let Some(value) = item.value else { return };
        let position = position_after(&item.after, &self.order(path));
        match path.parent().get_mut(&mut self.value) {
            Some(Value::Array(items)) => items.insert(position, value),
            _ => path.set(&mut self.value, value),
        }
    }

    /// The keys of the list that this item is in; none if it is no item.
    pub(super) fn order(&self, item: &Path) -> Vec<Step> {
        let keys = match item.0.last() {
            Some(Step::Key(key)) => key.keys().cloned().collect(),
            Some(Step::Value(_)) => Vec::new(),
            _ => return Vec::new(),
        };
        let items = item.parent().get(&self.value).and_then(Value::as_array).into_iter().flatten();
        items.map(|item| Step::to_item(item, &keys)).collect()
    }

    /// [`Self::order`], with the items that patches have taken out.
    fn original_order(&self, item: &Path) -> Vec<Step> {
        let mut order = self.order(item);
        for claim in self.all_claims().filter(|claim| item.is_item() && claim.path.parent() == item.parent()) {
            if let Some(step) = claim.path.0.last().filter(|step| !order.contains(step)) {
                for earlier in claim.prior.iter().flat_map(Prior::occurrences) {
                    order.insert(position_after(&earlier.after, &order), step.clone());
                }
            }
        }
        order
    }
}

/// The first position in `order` that is behind all of `before`. A key that is there twice stands for two items.
fn position_after(before: &[Step], order: &[Step]) -> usize {
    let mut unmatched: Vec<_> = before.iter().collect();
    let mut position = 0;
    for (at, step) in order.iter().enumerate() {
        if let Some(found) = unmatched.iter().position(|it| *it == step) {
            unmatched.swap_remove(found);
            position = at + 1;
        }
    }
    position
}
