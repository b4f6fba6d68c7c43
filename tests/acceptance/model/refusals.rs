//! Judges a failure that nothing disturbed, and follows its advice as a user would.
//!
//! Without this, a provider that refuses everything would break no rule.

use super::{
    config::{Config, Edit, Id, Resource, Setting, Type},
    judge::{Rule, Violation},
    model::{Model, Run, Standing, Title},
    objects::{Key, Live},
    transcript::Diagnostic,
    writers::TOOL,
};

/// Whether the old place of a hand-over says that the new one has the object, so that the second step is due.
pub fn is_handed_over(run: &Run) -> bool {
    let is_said = |key: &Key| {
        run.transcript.errors.iter().any(|it| it.text.contains("the first step is done") && names(&it.text, *key))
    };
    let was_taken_earlier =
        |key: &Key| run.before.get(key).zip(run.after.get(key)).is_some_and(|(then, now)| !then.differs_from(now));
    // A bundle has other members to apply, so it must put up with a hand-over in the same run.
    let mut resources = run.declared.0.values();
    resources.any(|old| old.leaving.iter().any(|key| is_said(key) && (old.is_manifest() || was_taken_earlier(key))))
}

#[derive(Default)]
pub struct Advice {
    /// The edits to make before the next try.
    pub now: Vec<Edit>,
    /// The edits for another apply after that one.
    pub then: Vec<Edit>,
}

pub fn follow(model: &Model, run: &Run) -> Result<Advice, Violation> {
    if let Some(advice) = rename_gently(model, run) {
        return Ok(advice);
    }
    let errors = &run.transcript.errors;
    let old_places = model.states[run.state].config.resources().filter(|(_, it)| !it.leaving.is_empty());
    let now: Vec<_> =
        old_places.filter(|(_, it)| it.has(Setting::Adopt)).map(|(id, _)| Edit::Unset(id, Setting::Adopt)).collect();
    if !now.is_empty() && errors.iter().any(|it| it.text.contains("keep `adopt` only on the new place")) {
        return Ok(Advice { now, then: Vec::new() });
    }
    let is_refused = |key: Key| errors.iter().any(|it| names(&it.text, key) && it.text.contains("adopt"));
    let moves: Vec<_> = moves(model, run.state).filter(|it| is_refused(it.key)).collect();
    if !moves.is_empty() {
        return Ok(hand_over(model, run.state, &moves));
    }
    let edits: Vec<_> = errors.iter().filter_map(|error| advice(model, run, error)).collect();
    if edits.is_empty() {
        return Err(Violation(Rule::ValidChangesWork, "the refusal has no grounds, or gives no way out".to_owned()));
    }
    Ok(Advice { now: edits.concat(), then: Vec::new() })
}

/// A Namespace is not named by the name of an object in it.
fn names(text: &str, key: Key) -> bool {
    text.split(key.name).skip(1).any(|after| !after.starts_with('/'))
}

/// An object that leaves one resource for another of the same state.
struct Move {
    key: Key,
    from: Id,
    to: Id,
}

fn moves(model: &Model, state: usize) -> impl Iterator<Item = Move> {
    let config = &model.states[state].config;
    model.live.values().filter_map(move |object| {
        let (key, title) = (object.key, model.valid_title(state, object)?);
        let (to, new) = config.declarer(key)?;
        let namesake = config.resources().find(|(_, it)| it.bundle().is_some() && it.bundle() == title.bundle);
        let holder = namesake.map_or(title.resource, |(id, _)| id);
        // After a hand-over that went wrong, the old place may still have it.
        let from = model.states[state].former_declarers(key).map(|(id, _)| id).find(|id| holder == to && *id != to);
        let from = from.unwrap_or(holder);
        // A manifest under a new label is a destroy and a create, which the plan shows.
        let is_new = !new.is_imported() && !model.states[state].versions.contains_key(&to);
        let is_relabelled = title.bundle.is_none() && new.is_manifest() && is_new && !config.0.contains_key(&from);
        let is_leaving = !config.0.get(&from).is_some_and(|old| old.declares(key));
        let is_recorded = title.standing != Standing::Left || new.has(Setting::Adopt);
        (is_leaving && is_recorded && !is_relabelled).then_some(Move { key, from, to })
    })
}

/// Declares each object in both places, with `adopt` or an import in the new one, and then takes it out of the old.
fn hand_over(model: &Model, state: usize, moves: &[Move]) -> Advice {
    let (state, mut advice, mut old_places) = (&model.states[state], Advice::default(), Config::default());
    for Move { key, from, to } in moves {
        let (old, new) = (state.config.0.get(from), &state.config.0[to]);
        let place = old_places.0.entry(*from).or_insert_with(|| {
            advice.then.push(old.map_or(Edit::Drop(*from), |old| Edit::Put(*from, old.clone())));
            let dropped = || Resource { objects: [].into(), ..state.last_written[from].clone() };
            let mut place = old.cloned().unwrap_or_else(dropped);
            // A new name would replace the bundle, so that waits for the second step too.
            if let Some(name) = state.applied_bundle(*from) {
                place.r#type = Type::Bundle(name);
            }
            place
        });
        if place.is_manifest() {
            place.objects.clear();
        }
        place.objects.insert(*key, new.objects[key].clone());
        place.leaving.insert(*key);
    }
    advice.now.extend(old_places.0.into_iter().map(|(id, resource)| Edit::Put(id, resource)));
    let adopters = moves.iter().map(|it| it.to).filter(|id| !state.config.0[id].is_imported());
    advice.now.extend(adopters.map(|id| Edit::Set(id, Setting::Adopt)));
    advice
}

/// A rename must not make a Namespace or CRD anew while another resource has objects in it, nor lose a member that is
/// on its way to another resource.
fn rename_gently(model: &Model, run: &Run) -> Option<Advice> {
    let state = &model.states[run.state];
    state.config.resources().find_map(|(id, resource)| {
        let is_in_use = |key: Key| state.config.declarations().any(|(other, it, _)| other != id && it.is_in(key));
        let is_refused = |key: Key| run.transcript.errors.iter().any(|it| it.text.contains(key.name));
        let is_at_stake = |key: Key| match state.config.declarer(key) {
            Some((declarer, _)) if declarer == id => is_in_use(key),
            declarer => declarer.is_some() && resource.bundle().is_some(),
        };
        let held = model.live.values().filter(|it| is_at_stake(it.key) && is_refused(it.key));
        let mut titles = held.filter_map(|it| model.title(run.state, it));
        titles.find_map(|Title { resource: from, bundle, .. }| {
            if from == id {
                let old = bundle.filter(|old| resource.bundle() != Some(old))?;
                let now = vec![Edit::Define(id, Type::Bundle(old)), Edit::Set(id, Setting::KeepOnDestroy)];
                return Some(Advice { now, then: vec![Edit::Define(id, resource.r#type.clone())] });
            }
            let is_relabelled = !state.config.0.contains_key(&from)
                && state.versions.contains_key(&from)
                && !state.versions.contains_key(&id)
                && bundle == resource.bundle()
                && !resource.is_imported();
            let moved = Resource { moves: state.last_written.get(&from)?.moves + 1, ..resource.clone() };
            is_relabelled.then(|| Advice { now: vec![Edit::Drop(id), Edit::Put(from, moved)], then: Vec::new() })
        })
    })
}

fn advice(model: &Model, run: &Run, error: &Diagnostic) -> Option<Vec<Edit>> {
    let id = error.resource?;
    let resource = model.states[run.state].config.0.get(&id)?;
    let grounds = Grounds { model, state: run.state, id, resource };
    let settings = [
        (Setting::Adopt, grounds.meets_what_it_does_not_hold()),
        (Setting::AllowReplace, grounds.may_lose_data()),
        (Setting::ForceConflicts, grounds.meets_other_writers()),
    ];
    let is_advised = |setting: Setting| error.text.contains(setting.name()) && !resource.has(setting);
    if let Some((setting, _)) = settings.into_iter().find(|(setting, is_due)| *is_due && is_advised(*setting)) {
        return Some(vec![Edit::Set(id, setting)]);
    }
    // The configurations have no `depends_on`, so a resource may come before the one that makes its Namespace or CRD.
    let is_made_elsewhere = |key: Key| {
        let (old, new) = (run.before.get(&key).map(Live::uid), run.after.get(&key).map(Live::uid));
        !resource.declares(key) && new.is_some() && old != new
    };
    if resource.objects.keys().flat_map(|key| key.containers()).any(is_made_elsewhere) {
        return Some(Vec::new());
    }
    // Two states that want one object, or a label that says whose an object is, need not ever agree.
    let has_copied_labels = resource.objects.values().any(|content| !content.labels.is_empty());
    (grounds.is_contested() || has_copied_labels).then_some(vec![Edit::Drop(id)])
}

/// The reasons that the rules give for refusing one resource's change.
struct Grounds<'a> {
    model: &'a Model,
    state: usize,
    id: Id,
    resource: &'a Resource,
}

impl Grounds<'_> {
    fn declared(&self) -> impl Iterator<Item = &Live> {
        self.resource.objects.keys().filter_map(|key| self.model.live.get(key))
    }

    fn versions(&self) -> impl Iterator<Item = &Resource> {
        self.model.states[self.state].versions_of(self.id)
    }

    /// The objects that a bundle finds in its inventory, whoever put them there, and does not declare.
    fn inventoried(&self) -> impl Iterator<Item = &Live> {
        let is_listed = |object: &Live, state| {
            self.model.title(state, object).is_some_and(|it| it.bundle.is_some() && it.bundle == self.resource.bundle())
        };
        self.model
            .live
            .values()
            .filter(move |it| !self.resource.declares(it.key) && (is_listed(it, 0) || is_listed(it, 1)))
    }

    fn holds(&self, object: &Live) -> bool {
        self.model.title(self.state, object).is_some_and(|it| it.resource == self.id && it.standing == Standing::Held)
    }

    fn is_contested(&self) -> bool {
        let other = 1 - self.state;
        self.declared().any(|object| self.model.valid_title(other, object).is_some())
            || self.resource.bundle().is_some_and(|name| self.model.states[other].has_used_bundle(name))
    }

    fn meets_what_it_does_not_hold(&self) -> bool {
        // No setting is needed for what a failed create left, what a relabelled resource had, or what was let go of.
        let is_ours = |object: &Live| {
            let title = self.model.title(self.state, object);
            self.model.is_released(object)
                || title.is_some_and(|it| {
                    matches!(it.standing, Standing::Held | Standing::Left) && it.bundle == self.resource.bundle()
                })
        };
        self.is_contested() || !self.declared().all(is_ours) || self.inventoried().any(|object| !self.holds(object))
    }

    fn meets_other_writers(&self) -> bool {
        let is_theirs = |entry: &serde_json::Value| entry["manager"] == TOOL;
        self.declared().any(|object| object.json["metadata"]["managedFields"].as_array().unwrap().iter().any(is_theirs))
    }

    fn may_lose_data(&self) -> bool {
        let earlier = self.versions().flat_map(|version| version.objects.keys().copied());
        let mut dropped = earlier.chain(self.inventoried().map(|object| object.key));
        self.versions().any(|version| version.bundle() != self.resource.bundle())
            || dropped.any(|key| key.kind.is_precious() && !self.resource.declares(key) && self.is_risky_to_drop(key))
    }

    fn is_risky_to_drop(&self, key: Key) -> bool {
        let is_only_ours = |object: &Live| {
            let seems_inherited = self.model.title(self.state, object).is_some_and(|it| it.seems_inherited);
            self.holds(object) && !object.is_kept() && !(seems_inherited && object.key.kind.is_precious())
        };
        let is_added = |new: Key| !self.model.live.contains_key(&new) || self.versions().any(|it| !it.declares(new));
        let mut lost = self.model.live.values().filter(|it| it.key == key || it.key.is_in(key));
        self.resource
            .objects
            .keys()
            .any(|new| new.kind == key.kind && (is_added(*new) || self.versions().next().is_none()))
            || lost.any(|object| !is_only_ours(object) && !object.has_owner_reference())
    }
}
