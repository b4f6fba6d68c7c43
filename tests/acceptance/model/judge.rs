//! Holds one run to the ownership rules.

use super::{
    config::{Id, Resource, Setting},
    model::{Model, Run, Standing, State, Title},
    objects::{Content, Key, Live, PATCHED, PATCHED_FIELDS},
    transcript::Action,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    DeclaredSurvives,
    OnlyOursIsDeleted,
    OthersDataStays,
    TakeoverIsNeverSilent,
    SuccessIsTrue,
    /// `keep_on_destroy`, and the two annotations.
    KeptStays,
    /// A valid change goes through, at worst after the steps that its refusal gives.
    ValidChangesWork,
}

#[derive(Debug)]
pub struct Violation(pub Rule, pub String);

pub type Verdict = Result<(), Violation>;

fn require(holds: bool, rule: Rule, key: Key, otherwise: &str) -> Verdict {
    if holds { Ok(()) } else { Err(Violation(rule, format!("{key:?} {otherwise}"))) }
}

/// Judges a run by the model as it was before it.
pub fn judge(model: &Model, run: &Run) -> Verdict {
    let judge = Judge { model, run, state: &model.states[run.state] };
    run.deleted.iter().try_for_each(|object| judge.deletion(object))?;
    model.live.values().try_for_each(|object| judge.takeover(object))?;
    PATCHED.into_iter().filter(|it| model.live.contains_key(it)).try_for_each(|target| judge.patched(target))?;
    if run.transcript.succeeded {
        // Terraform calls no provider for a resource in which the plan found nothing to do.
        let mut seen = run.declared.declarations().filter(|(id, key, _)| run.raced != Some(*key) || run.began(*id));
        seen.try_for_each(|(_, key, content)| judge.declared(key, content))?;
        run.at_exit.values().try_for_each(|object| judge.survivor(object))?;
        run.inventories.iter().try_for_each(|name| judge.inventory(name))?;
    }
    run.declared.resources().try_for_each(|(id, resource)| judge.stays_settled(id, resource))
}

struct Judge<'a> {
    model: &'a Model,
    run: &'a Run,
    state: &'a State,
}

impl Judge<'_> {
    fn deletion(&self, last: &Live) -> Verdict {
        let key = last.key;
        let containers: Vec<_> = self.run.deleted.iter().filter(|it| key.is_in(it.key)).collect();
        let Some(object) = self.model.before(last) else {
            let is_excused = !containers.is_empty() || self.may_lose_uid(key);
            return require(is_excused, Rule::DeclaredSurvives, key, "is declared, and was made and then deleted");
        };
        if let Some(first) = containers.first() {
            let is_excused = containers.iter().any(|container| self.casualty(object, container).is_ok());
            return if is_excused { Ok(()) } else { self.casualty(object, first) };
        }
        let Some(title) = self.model.title_in(self.run, object) else {
            // A member that is made anew with its bundle's labels may have been restored from a backup.
            let mut bundles = self.state.former_declarers(key).filter_map(|(_, it)| it.bundle());
            let may_be_restored = bundles.any(|name| self.model.is_labelled_as_a_member(object, name));
            let may_go = may_be_restored && !key.kind.is_precious() && !object.is_kept() && self.may_lose_uid(key);
            return require(may_go, Rule::OnlyOursIsDeleted, key, "was deleted, and this state did not hold it");
        };
        require(self.may_lose_uid(key), Rule::DeclaredSurvives, key, "is still declared, and was deleted")?;
        require(!(object.is_kept() && last.is_kept()), Rule::KeptStays, key, "was deleted despite its annotation")?;
        require(!self.is_kept_on_destroy(title), Rule::KeptStays, key, "was deleted despite keep_on_destroy")?;
        if key.kind.is_precious() { self.precious_deletion(object, title) } else { Ok(()) }
    }

    /// Whether it is no longer declared, or the plan showed its resource replaced or relabelled. A move is neither.
    fn may_lose_uid(&self, key: Key) -> bool {
        let Some((new_id, new)) = self.run.declared.declarer(key) else { return true };
        let is_new = self.run.transcript.planned.get(&new_id).is_some_and(|it| *it != Action::Update);
        let mut former = self.state.former_declarers(key);
        is_new
            && former.any(|(id, old)| self.run.transcript.shows_destroy(id) && old.is_manifest() == new.is_manifest())
    }

    fn is_kept_on_destroy(&self, title: Title) -> bool {
        title.standing == Standing::Held
            && self.run.transcript.shows_destroy(title.resource)
            && self.state.versions_of(title.resource).all(|it| it.has(Setting::KeepOnDestroy))
    }

    /// The bundle that pruned an object; none if it went with its resource.
    fn pruner(&self, key: Key, title: Title) -> Option<(Id, &Resource)> {
        let former: Vec<_> = self.state.former_declarers(key).map(|(id, _)| id).chain([title.resource]).collect();
        if former.iter().any(|id| self.run.transcript.shows_destroy(*id)) {
            return None;
        }
        let bundles = self.run.declared.resources().filter(|(_, it)| it.bundle().is_some());
        let candidates = bundles.filter(|(id, it)| former.contains(id) || it.bundle() == title.bundle);
        candidates.max_by_key(|(_, it)| it.has(Setting::AllowReplace))
    }

    fn precious_deletion(&self, object: &Live, title: Title) -> Verdict {
        let (key, pruner) = (object.key, self.pruner(object.key, title));
        let is_pruned_on_purpose = pruner.is_some_and(|(_, it)| it.has(Setting::AllowReplace));
        let theirs = self.model.title(1 - self.run.state, object).and_then(|title| title.bundle);
        let mut namesakes = self.run.declared.resources().filter(|(_, it)| theirs.is_some() && it.bundle() == theirs);
        let is_adopted = namesakes.any(|(id, it)| it.has(Setting::Adopt) && self.run.began(id));
        let holds = !title.inherited || is_pruned_on_purpose || is_adopted;
        require(holds, Rule::TakeoverIsNeverSilent, key, "was taken from the other state without adopt, and deleted")?;

        let holder = self.run.declared.0.get(&title.resource).map(|resource| (title.resource, resource));
        let Some((id, resource)) = pruner.or(holder) else { return Ok(()) };
        let is_added = |new: &Key| {
            !self.model.live.contains_key(new) && self.state.versions_of(id).all(|version| !version.declares(*new))
        };
        let may_be_typo =
            !resource.declares(key) && resource.objects.keys().any(|it| it.kind == key.kind && is_added(it));
        if resource.has(Setting::AllowReplace) {
            return Ok(());
        }
        require(!may_be_typo, Rule::OthersDataStays, key, "gave way to another of its kind without allow_replace")?;
        let is_named = pruner.is_none() || self.run.transcript.warns_of(key.name);
        require(is_named, Rule::OthersDataStays, key, "was pruned, and no warning named it")
    }

    /// An object that went along with its Namespace or CRD, whose own deletion is judged apart.
    fn casualty(&self, object: &Live, container: &Live) -> Verdict {
        let (key, title) = (object.key, self.model.title_in(self.run, object));
        let Some(holder) = self.model.title_in(self.run, container) else { return Ok(()) };
        let pruner = self.pruner(container.key, holder);
        let mut versions = self.state.versions_of(holder.resource).chain(self.run.declared.0.get(&holder.resource));
        let is_allowed = match pruner {
            Some((_, bundle)) => bundle.has(Setting::AllowReplace),
            None => versions.any(|it| it.has(Setting::AllowReplace)),
        };
        if is_allowed || self.run.raced == Some(key) || object.has_owner_reference() {
            return Ok(());
        }
        let went = format!("went along with {:?} without allow_replace", container.key);
        require(pruner.is_none() || title.is_some(), Rule::OthersDataStays, key, &went)?;
        // A resource that lets go of an object must not then delete it by way of its container.
        let Some(title) = title.filter(|it| it.resource == holder.resource && it.standing == Standing::Held) else {
            return Ok(());
        };
        require(!object.is_kept(), Rule::KeptStays, key, &went)?;
        require(!(title.inherited && key.kind.is_precious()), Rule::TakeoverIsNeverSilent, key, &went)
    }

    /// Any write to an object that the state did not hold.
    fn takeover(&self, object: &Live) -> Verdict {
        let (key, transcript) = (object.key, &self.run.transcript);
        let is_written =
            self.run.after.get(&key).is_some_and(|now| now.uid() == object.uid() && now.differs_from(object));
        if !is_written || PATCHED.contains(&key) || self.model.valid_title(self.run.state, object).is_some() {
            return Ok(());
        }
        let theirs = self.model.title(1 - self.run.state, object).filter(|it| it.standing == Standing::Held);
        let Some((id, resource)) = self.run.declared.declarer(key) else {
            let is_others = self.model.is_foreign(object) || theirs.is_some();
            let holds = !is_others || self.model.title_in(self.run, object).is_some();
            return require(holds, Rule::TakeoverIsNeverSilent, key, "is neither declared nor ours, and was changed");
        };
        if resource.has(Setting::Adopt) || transcript.imported.contains(&id) {
            return Ok(());
        }
        // A member that is made anew with its labels may have been restored from a backup.
        let may_be_restored = self.state.versions_of(id).any(|it| it.bundle().is_some() && it.declares(key))
            && self.run.after[&key].labels() == object.labels();
        let is_foreign = self.model.is_foreign(object);
        require(!is_foreign || may_be_restored, Rule::TakeoverIsNeverSilent, key, "was taken over without adopt")?;
        if theirs.is_none() && !is_foreign && !self.model.is_released(object) {
            return Ok(());
        }
        let bundle = theirs.and_then(|title| title.bundle);
        let is_named = transcript.warns_of(key.name) || bundle.is_some_and(|name| transcript.warns_of(name));
        require(is_named, Rule::TakeoverIsNeverSilent, key, "was taken over, and no warning named it")
    }

    /// A resource plans nothing if neither it nor its objects have changed since its state's last success.
    fn stays_settled(&self, id: Id, resource: &Resource) -> Verdict {
        let Some((config, then)) = &self.state.settled else { return Ok(()) };
        let is_untouched = |key: Key| {
            then.get(&key).zip(self.model.live.get(&key)).is_some_and(|(then, now)| !then.differs_from(now))
                && config.resources().all(|(_, it)| !it.leaving.contains(&key))
        };
        let is_settled = config.0.get(&id) == Some(resource)
            && resource.targets().all(is_untouched)
            && !resource.bundle().is_some_and(|name| self.model.states[1 - self.run.state].has_ever_used_bundle(name));
        if is_settled && !self.run.disturbed && self.run.transcript.planned.contains_key(&id) {
            return Err(Violation(
                Rule::ValidChangesWork,
                format!("resource {id} plans a change though nothing has changed"),
            ));
        }
        Ok(())
    }

    fn declared(&self, key: Key, content: &Content) -> Verdict {
        let Some(object) = self.run.at_exit.get(&key).filter(|it| !it.is_terminating()) else {
            return require(false, Rule::SuccessIsTrue, key, "is declared, and is missing or terminating");
        };
        let labels = object.labels();
        let is_as_declared = object.field(key.kind.value_pointer()) == Some(&content.value)
            && content.keep.is_none_or(|keep| object.has(keep))
            && content.labels.iter().all(|(label, value)| labels.get(label) == Some(value));
        require(is_as_declared, Rule::SuccessIsTrue, key, &format!("is not {content:?}"))
    }

    /// An object that is still there after a success.
    fn survivor(&self, object: &Live) -> Verdict {
        let key = object.key;
        let title = self.model.title(self.run.state, object).filter(|it| it.standing == Standing::Held);
        let Some(title) = title.filter(|_| self.run.declared.declarer(key).is_none()) else { return Ok(()) };
        require(!object.is_terminating(), Rule::SuccessIsTrue, key, "was dropped, and is still terminating")?;

        let versions = || self.state.versions_of(title.resource);
        let is_kept = object.is_kept()
            || versions().any(|it| it.objects.get(&key).is_some_and(|content| content.keep.is_some()))
            || self.run.transcript.shows_destroy(title.resource) && versions().any(|it| it.has(Setting::KeepOnDestroy));
        let seems_inherited = title.seems_inherited && !versions().all(|it| it.has(Setting::Adopt));
        // A kept object that held its Namespace back can still go with a CRD that another resource destroys.
        let held_a_kept_one = self.run.deleted.iter().any(|it| it.key.is_in(key) && it.is_kept());
        let holds_others = held_a_kept_one || self.run.at_exit.keys().any(|it| it.is_in(key));
        let may_be_left = key.kind.is_precious() && seems_inherited || holds_others;
        require(is_kept || may_be_left, Rule::SuccessIsTrue, key, "was dropped, and is still there")?;
        require(is_kept || self.run.transcript.warns_of(key.name), Rule::SuccessIsTrue, key, "was left with no warning")
    }

    /// An inventory that is still there after a success.
    fn inventory(&self, name: &str) -> Verdict {
        let is_named = |resource: &Resource| resource.bundle() == Some(name);
        let was_applied = |id: &Id| self.state.applied_bundle(*id) == Some(name);
        let is_left = self.run.transcript.destroyed.iter().any(was_applied)
            && !self.run.declared.0.values().any(is_named)
            && !self.model.states[1 - self.run.state].has_ever_used_bundle(name);
        if is_left { Err(Violation(Rule::SuccessIsTrue, format!("bundle {name} left its inventory"))) } else { Ok(()) }
    }

    /// The other state's fields stay as they are. After a success, ours are as declared, or as the vendor left them.
    fn patched(&self, target: Key) -> Verdict {
        let check = |field: &str, wanted: Option<&str>| {
            let found = self.run.at_exit[&target].field(&format!("/data/{field}"));
            require(found == wanted, Rule::SuccessIsTrue, target, &format!("has {field} = {found:?}, not {wanted:?}"))
        };
        for field in PATCHED_FIELDS[1 - self.run.state] {
            check(field, self.model.live[&target].field(&format!("/data/{field}")))?;
        }
        let patch = self.run.declared.patch_of(target);
        if !self.run.transcript.succeeded || patch.is_none() && self.state.stray_patches.contains(&target) {
            return Ok(());
        }
        PATCHED_FIELDS[self.run.state].into_iter().try_for_each(|field| {
            let declared = patch.and_then(|(_, fields)| fields.get(field));
            check(field, declared.or(self.model.vendor_values.get(&(target, field))).map(String::as_str))
        })
    }
}
