//! What an apply would do, as far as the server can tell beforehand. Nothing is stored.

use std::collections::HashSet;

use super::{Bundle, Error, Memory, Prune, inventory::Inventory, survey::Survey};
use crate::{
    Nonce, Object, ObjectId, concurrently,
    deletion::Reason,
    owned::{self, Change, Declared, History, Standing},
};

/// How many new members get a dry run. More would make a large first plan as slow as its apply.
pub const MAX_NEW_CHECKED: usize = 250;

/// What an apply would do.
#[derive(Debug, Default)]
pub struct Review {
    /// It is a create, and finds a bundle of its name.
    pub takes_over: bool,
    /// The members that it would take up, although they are not known to be its own.
    pub taken_up: Vec<ObjectId>,
    /// The members that it would take from others, as the user has asked.
    pub adopted: Vec<ObjectId>,
    /// The members that it has lost, and would take back.
    pub retaken: Vec<ObjectId>,
    /// The members that it would leave in place at destroy, because they may be another state's.
    pub inherited: Vec<ObjectId>,
    /// The members that would be deleted and made anew, and why.
    pub replaced: Vec<(Object, String)>,
    /// The objects that the bundle which this one replaces would delete, and this one make anew.
    pub outgoing: Vec<Object>,
    /// The members whose check failed. That is not always the member's fault.
    pub failed: Vec<(ObjectId, owned::Error)>,
    /// The members whose CRD or admission rules the same apply changes first, so that the server cannot judge them.
    pub premature: Vec<ObjectId>,
    /// How many new members are beyond [`MAX_NEW_CHECKED`].
    pub beyond_limit: usize,
    /// What leaves the bundle.
    pub prune: Prune,
}

impl Bundle<'_> {
    /// Checks a change, and asks the server about the members that it touches.
    ///
    /// Without `before` it is a create. If `memory` is not empty then, it is that of the bundle which this one replaces.
    pub async fn review(
        &self,
        declared: Vec<Declared>,
        before: Option<(Vec<Declared>, &Nonce)>,
        memory: &Memory,
    ) -> Result<Review, Error> {
        let (members, blank) = (self.place(declared, false).await?, Memory::new());
        let (before, nonce) = before.unzip();
        let before = self.place_before(before, &members).await?;
        let outgoing: HashSet<_> =
            memory.values().filter(|_| before.is_none()).filter_map(|it| it.uid.as_deref()).collect();
        let mut inventory = self.inventory().await?;
        if inventory.stored.as_ref().is_some_and(|parent| outgoing.contains(parent.uid())) {
            inventory = Inventory::empty(self.name, self.namespace);
        }
        if let Some(nonce) = nonce {
            self.refuse_clash(&inventory, nonce, false)?;
        }
        let memory = if before.is_some() { memory } else { &blank };
        let mut survey = Survey::take(*self, memory, &members, before.as_ref(), inventory).await?;
        survey.find_strays().await?;
        // A create waits for a destroy that is under way, and then starts afresh.
        let is_leaving = before.is_none() && survey.inventory.deleting;
        let leaving = survey
            .live
            .iter()
            .filter(|(id, it)| outgoing.contains(it.uid()) || (is_leaving && survey.claim(id).holds(it)));
        let leaving: HashSet<_> = leaving.map(|(id, _)| id.clone()).collect();
        let outgoing = survey.live.extract_if(.., |id, _| leaving.contains(id)).map(|(_, live)| live);
        let is_deleted = |live: &Object| !self.terms.keep_on_destroy && Reason::of(live).is_none();
        let outgoing = outgoing.filter(is_deleted).collect();

        let (prune, takes_over) = (survey.prune().await?, survey.is_takeover());
        let mut review = Review { takes_over, inherited: survey.inherit(), outgoing, prune, ..Review::default() };
        review.check_members(&survey, &leaving).await;
        Ok(review)
    }

    /// Whether a create would find a bundle of its name.
    pub async fn exists(&self) -> Result<bool, Error> {
        Ok(self.inventory().await?.stored.is_some())
    }
}

impl Review {
    async fn check_members(&mut self, survey: &Survey<'_>, leaving: &HashSet<ObjectId>) {
        let members = survey.members;
        let staged = members
            .order
            .stages
            .iter()
            .enumerate()
            .flat_map(|(stage, at)| at.iter().map(move |at| (stage, &members.declared[*at])));
        let changed: Vec<_> =
            staged.filter(|(_, member)| survey.settled(member).is_none() && !survey.has_run(member)).collect();
        let first_stage = changed.first().map(|(stage, _)| *stage);
        let redefined: HashSet<_> = changed.iter().filter_map(|(_, it)| it.object.defined_kind()).collect();

        let (mut checked, mut new): (Vec<_>, Vec<_>) =
            changed.into_iter().partition(|(_, it)| survey.live.contains_key(&it.object.id()));
        new.retain(|(_, it)| {
            let is_premature = redefined.contains(&(it.object.group(), it.object.kind()));
            self.premature.extend(is_premature.then(|| it.object.id()));
            !is_premature
        });
        // Objects that come from one template share their mistakes, so one of each shape goes first.
        let mut shapes = HashSet::new();
        new.sort_by_cached_key(|(_, it)| !shapes.insert(shape(&it.object)));
        self.beyond_limit = new.len().saturating_sub(MAX_NEW_CHECKED);
        checked.extend(new.into_iter().take(MAX_NEW_CHECKED));

        let checks = checked.iter().map(|(_, member)| async {
            let (id, applier) = (member.object.id(), survey.applier(member));
            if leaving.contains(&id) {
                let change = Box::pin(member.check_anew(applier.cluster)).await.map(|()| Change::InPlace);
                return owned::Outlook { standing: None, change: change.map_err(owned::Error::from) };
            }
            Box::pin(applier.review(survey.live.get(&id), &survey.recall(&id))).await
        });
        for (outlook, (stage, member)) in concurrently(checks.collect()).await.into_iter().zip(&checked) {
            let (id, live) = (member.object.id(), survey.live.get(&member.object.id()));
            match outlook.standing {
                Some(Standing::Adopted) if survey.claim(&id).history == History::Applied => {
                    self.retaken.push(id.clone());
                }
                Some(Standing::Adopted) => self.adopted.push(id.clone()),
                Some(Standing::Leftover) => self.taken_up.push(id.clone()),
                _ => {}
            }
            let is_premature = |error: &crate::Error| {
                redefined.contains(&(member.object.group(), member.object.kind()))
                    || (error.is_denial()
                        && Some(*stage) != first_stage
                        && (live.is_none() || error.code() == Some(403)))
            };
            match (outlook.change, live) {
                (Ok(Change::Replacement(reason)), Some(live)) => {
                    match survey.applier(member).claim_to_replace(live, &survey.recall(&id), &reason) {
                        Ok(_) => self.replaced.push((live.clone(), reason)),
                        Err(error) => self.failed.push((id, error)),
                    }
                }
                (Ok(_), _) => {}
                (Err(owned::Error::Foreign(..)), _) if survey.is_handed_over(&id) => {}
                (Err(error), _) if error.of_cluster().is_some_and(is_premature) => self.premature.push(id),
                (Err(error), _) => self.failed.push((id, error)),
            }
        }
    }
}

/// A digest of an object's kind and of the names of its fields.
fn shape(object: &Object) -> u64 {
    use std::hash::{DefaultHasher, Hash as _, Hasher as _};

    fn add(value: &serde_json::Value, hasher: &mut DefaultHasher) {
        std::mem::discriminant(value).hash(hasher);
        for (name, field) in value.as_object().into_iter().flatten() {
            name.hash(hasher);
            add(field, hasher);
        }
        value.as_array().into_iter().flatten().for_each(|item| add(item, hasher));
    }
    let mut hasher = DefaultHasher::new();
    (object.api_version(), object.kind()).hash(&mut hasher);
    add(object.json(), &mut hasher);
    hasher.finish()
}
