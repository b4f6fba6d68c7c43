//! Makes up the steps of a history. It knows the model, so that most steps are about objects that exist.

use fastrand::Rng;

use super::{
    config::{Config, Edit, Id, Resource, Setting, Type},
    faults::{Answer, Disturbance, Requests},
    history::Step,
    model::Model,
    objects::{Content, Keep, Key, Kind, Live, PATCHED, PATCHED_FIELDS},
    writers::Write,
};

const BUNDLES: [&str; 8] = ["alpha", "bravo", "charlie", "delta", "echo", "foxtrot", "golf", "hotel"];

pub struct Generator {
    rng: Rng,
    last_id: Id,
    state: usize,
}

/// The edits of one step, and the configuration that they lead to.
struct Draft<'a> {
    model: &'a Model,
    state: usize,
    config: Config,
    edits: Vec<Edit>,
}

impl<'a> Draft<'a> {
    fn new(model: &'a Model, state: usize) -> Self {
        Self { model, state, config: model.states[state].config.clone(), edits: Vec::new() }
    }

    fn push(&mut self, edit: Edit) {
        self.config.edit(&edit);
        self.edits.push(edit);
    }

    fn uses_bundle(&self, name: &str) -> bool {
        self.model.states[self.state].has_used_bundle(name)
            || self.config.resources().any(|(_, it)| it.bundle() == Some(name))
    }

    /// Whether a Namespace or CRD will be there: it is declared, or it exists and this state cannot delete it.
    fn can_rely_on(&self, container: Key) -> bool {
        let is_out_of_reach = |object| {
            let theirs = self.model.title(1 - self.state, object).and_then(|title| title.bundle);
            self.model.valid_title(self.state, object).is_none() && !theirs.is_some_and(|name| self.uses_bundle(name))
        };
        self.config.declarer(container).is_some() || self.model.live.get(&container).is_some_and(is_out_of_reach)
    }

    /// Removes what no provider could apply: objects with no place to be, and imports of nothing.
    fn into_valid_edits(mut self) -> Vec<Edit> {
        for (id, key, _) in self.config.clone().declarations() {
            let is_imported = self.config.0.get(&id).is_some_and(Resource::is_imported);
            let is_applied = self.model.states[self.state].versions.contains_key(&id);
            if !key.containers().all(|container| self.can_rely_on(container)) {
                self.push(Edit::Undeclare(key));
            } else if is_imported && (is_applied || !self.model.live.contains_key(&key)) {
                self.push(Edit::Define(id, Type::Manifest { import: false }));
            }
        }
        self.edits
    }
}

/// The edits, and then those that make the result valid.
pub fn made_valid(model: &Model, state: usize, edits: Vec<Edit>) -> Vec<Edit> {
    let mut draft = Draft::new(model, state);
    for edit in edits {
        draft.push(edit);
    }
    draft.into_valid_edits()
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        Self { rng: Rng::with_seed(seed), last_id: 0, state: 0 }
    }

    fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    fn pick<T>(&mut self, items: impl IntoIterator<Item = T>) -> Option<T> {
        self.rng.choice(items.into_iter().collect::<Vec<_>>())
    }

    fn one_of<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())]
    }

    fn new_id(&mut self) -> Id {
        self.last_id += 1;
        self.last_id
    }

    pub fn content(&mut self) -> Content {
        Content { value: (0..4).map(|_| self.rng.lowercase()).collect(), ..Content::default() }
    }

    fn any_key(&mut self) -> Key {
        let favourites = [Kind::ConfigMap, Kind::PersistentVolumeClaim];
        let kind = if self.chance(25) { self.one_of(&favourites) } else { self.one_of(&Kind::ALL) };
        self.one_of(&kind.keys())
    }

    /// Content with the labels of a live object, which are a bundle's mark if it is a member.
    fn with_copied_labels(&mut self, model: &Model, kind: Kind) -> Content {
        let sources = model.live.values().filter(|it| !it.key.kind.is_container() && !it.labels().is_empty());
        let (alike, others): (Vec<_>, Vec<_>) = sources.partition(|it| it.key.kind == kind);
        let source = self.pick(alike).or_else(|| self.pick(others));
        Content { labels: source.map(Live::labels).unwrap_or_default(), ..self.content() }
    }

    /// What another writer does before the next step, if anything.
    pub fn write(&mut self, model: &Model) -> Option<Write> {
        let existing = self.pick(model.live.keys().copied())?;
        let is_declarable = !PATCHED.contains(&existing);
        let edit = |pointer: &str, value: &str| Some(Write::Edit(existing, pointer.to_owned(), value.to_owned()));
        match self.rng.u8(..100) {
            0..8 if is_declarable => edit(existing.kind.value_pointer(), &self.content().value),
            0..12 if !is_declarable => {
                edit(&format!("/data/{}", self.one_of(PATCHED_FIELDS.as_flattened())), &self.content().value)
            }
            12..14 if is_declarable => {
                let (annotation, value) = self.one_of(&Keep::ALL).annotation();
                edit(&format!("/metadata/annotations/{}", annotation.replace('/', "~1")), value)
            }
            14..17 if is_declarable && !existing.kind.is_container() => Some(Write::Delete(existing)),
            17..30 if !existing.kind.is_container() => Some(self.create(model, existing)),
            30..48 => {
                let free = Kind::ALL.into_iter().flat_map(Kind::keys).filter(|key| !model.live.contains_key(key));
                let possible = free.filter(|key| key.containers().all(|it| model.live.contains_key(&it)));
                let (tenants, others): (Vec<_>, Vec<_>) = possible.partition(|key| key.containers().next().is_some());
                let key = if self.chance(70) && !tenants.is_empty() { self.pick(tenants) } else { self.pick(others) }?;
                Some(self.create(model, key))
            }
            _ => None,
        }
    }

    fn create(&mut self, model: &Model, key: Key) -> Write {
        match self.rng.u8(..10) {
            0 if !key.kind.is_container() => Write::CreateDependent(key, self.content()),
            1..5 => Write::Create(key, self.with_copied_labels(model, key.kind)),
            _ => Write::Create(key, self.content()),
        }
    }

    pub fn step(&mut self, model: &Model) -> Step {
        if self.chance(30) {
            self.state = 1 - self.state;
        }
        let mut draft = Draft::new(model, self.state);
        // People tend to take a dangerous setting out again.
        for (id, resource) in draft.config.clone().resources() {
            for setting in resource.settings.iter().filter(|it| **it != Setting::KeepOnDestroy) {
                if self.chance(50) {
                    draft.push(Edit::Unset(id, *setting));
                }
            }
        }
        let is_small = draft.config.declarations().count() < 4;
        for _ in 0..self.one_of(&[0, 1, 1, 1, 2, 2, 3]) {
            while self.edit(&mut draft).is_none() {}
        }
        for _ in 0..if is_small { 3 } else { 0 } {
            self.add(&mut draft);
        }
        let destroy = !is_small && self.chance(8);
        let disturbance = self.disturbance(model, &if destroy { Config::default() } else { draft.config });
        Step { state: self.state, edits: draft.edits, destroy, disturbance }
    }

    fn disturbance(&mut self, model: &Model, declared: &Config) -> Option<Disturbance> {
        let doomed = model.live.values().filter(|it| {
            model.valid_title(self.state, it).is_some()
                && declared.declarer(it.key).is_none()
                && !it.key.kind.is_container()
        });
        let doomed: Vec<_> = doomed.map(|it| it.key).collect();
        match self.rng.u8(..100) {
            0..12 => Some(Disturbance::Kill { writes: self.one_of(&[1, 1, 2, 2, 3, 4, 5, 7]) }),
            12..30 => {
                use {Answer::*, Requests::*};
                let answer = self.one_of(&[Forbidden, Html404, Bare404, Misdirected404, ServerError]);
                let kind = self.pick(doomed).unwrap_or_else(|| self.any_key()).kind;
                let to = self.one_of(&[All, Reads, Lists, ListsAbroad, Writes, Deletes, About(kind), About(kind)]);
                Some(Disturbance::Proxy { answer, to, once_writing: self.chance(50) })
            }
            30..45 => self.pick(doomed).map(|key| Disturbance::Race(self.create(model, key))),
            45..49 => {
                let keys = declared.declarations().map(|(_, key, _)| key).filter(|key| !key.kind.is_container());
                self.pick(keys).map(|key| Disturbance::Race(self.create(model, key)))
            }
            _ => None,
        }
    }

    /// Makes one change; none if the one that it chose has nothing to work on.
    fn edit(&mut self, draft: &mut Draft<'_>) -> Option<()> {
        let config = draft.config.clone();
        let (declaration, resource) = (self.pick(config.declarations()), self.pick(config.resources()));
        match self.rng.u8(..100) {
            0..14 => self.add(draft),
            14..20 => {
                let (id, key, content) = declaration?;
                draft.push(Edit::Declare(id, key, Content { value: self.content().value, ..content.clone() }));
            }
            20..25 => {
                let (id, key, content) = declaration?;
                let keep = content.keep.is_none().then(|| self.one_of(&Keep::ALL));
                draft.push(Edit::Declare(id, key, Content { keep, ..content.clone() }));
            }
            25..35 => draft.push(Edit::Undeclare(declaration?.1)),
            35..42 => {
                let containers = config.declarations().filter(|(_, key, _)| key.kind.is_container());
                draft.push(Edit::Undeclare(self.pick(containers)?.1));
            }
            42..48 => {
                let (id, old, content) = declaration?;
                let others = old.kind.keys().into_iter().filter(|new| new.namespace == old.namespace);
                let new = self.pick(others.filter(|new| config.declarer(*new).is_none()))?;
                draft.push(Edit::Declare(id, new, content.clone()));
                draft.push(Edit::Undeclare(old));
            }
            48..62 => {
                let (from, key, content) = declaration?;
                let content = Content { labels: [].into(), ..content.clone() };
                self.place(draft, key, content, Some(from));
            }
            62..68 => draft.push(Edit::Drop(resource?.0)),
            68..72 => draft.push(Edit::RelabelWithMoved(resource?.0)),
            72..79 => draft.push(Edit::RelabelWithoutMoved(resource?.0, self.new_id())),
            79..81 => {
                let (id, _) = resource.filter(|(_, it)| it.bundle().is_some())?;
                draft.push(Edit::Define(id, Type::Bundle(self.bundle_name(draft)?)));
            }
            81..90 => {
                let (id, resource) = resource.filter(|(_, it)| !matches!(it.r#type, Type::Patch(..)))?;
                let setting = self.one_of(&[Setting::Adopt, Setting::AllowReplace, Setting::KeepOnDestroy]);
                draft.push(if resource.has(setting) { Edit::Unset(id, setting) } else { Edit::Set(id, setting) });
            }
            _ => {
                let (target, [first, second]) = (self.one_of(&PATCHED), PATCHED_FIELDS[draft.state]);
                let fields = self.one_of::<&[_]>(&[&[first], &[second], &[first, second]]).to_vec();
                let fields = fields.into_iter().map(|field| (field, self.content().value)).collect();
                let id = config.patch_of(target).map_or_else(|| self.new_id(), |(id, _)| id);
                draft.push(Edit::Define(id, Type::Patch(target, fields)));
            }
        }
        Some(())
    }

    /// Declares one more object, and the Namespace and CRD that it lacks.
    fn add(&mut self, draft: &mut Draft<'_>) {
        let existing = draft.model.live.keys().filter(|key| !PATCHED.contains(key));
        let key = self.pick(existing.copied()).filter(|_| self.chance(20)).unwrap_or_else(|| self.any_key());
        let missing: Vec<_> = key.containers().filter(|container| !draft.can_rely_on(*container)).collect();
        for key in missing.into_iter().chain([key]) {
            if draft.config.declarer(key).is_none() {
                let keep = self.chance(8).then(|| self.one_of(&Keep::ALL));
                let content = Content { keep, ..self.content() };
                self.place(draft, key, content, None);
            }
        }
    }

    /// Declares an object in a bundle other than `from`, in a new bundle, or in a new manifest.
    fn place(&mut self, draft: &mut Draft<'_>, key: Key, mut content: Content, from: Option<Id>) {
        let is_other_bundle = |(id, it): &(Id, &Resource)| it.bundle().is_some() && Some(*id) != from;
        let bundle = self.pick(draft.config.resources().filter(is_other_bundle)).map(|(id, _)| id);
        if let Some(id) = bundle.filter(|_| self.chance(60)) {
            return draft.push(Edit::Declare(id, key, content));
        }
        let name = self.bundle_name(draft).filter(|_| self.chance(if bundle.is_some() { 25 } else { 70 }));
        let (id, exists) = (self.new_id(), draft.model.live.contains_key(&key));
        draft.push(Edit::Define(id, name.map_or(Type::Manifest { import: exists && self.chance(50) }, Type::Bundle)));
        if name.is_none() && !exists && self.chance(15) {
            content.labels = self.with_copied_labels(draft.model, key.kind).labels;
        }
        draft.push(Edit::Declare(id, key, content));
    }

    /// One that this state does not use. The other state may.
    fn bundle_name(&mut self, draft: &Draft<'_>) -> Option<&'static str> {
        self.pick(BUNDLES.into_iter().filter(|name| !draft.uses_bundle(name)))
    }
}
