//! Who holds which object, worked out from what Terraform reported and what the test saw in the cluster.
//!
//! It takes no title from the provider's marks, so a mistake in those cannot talk the judge round.

use std::collections::{BTreeMap, BTreeSet};

use base64::{Engine as _, engine::general_purpose::URL_SAFE_NO_PAD};
use sha2::{Digest as _, Sha256};

use super::{
    config::{Config, Id, Resource, Setting, Type},
    objects::{Key, Live, PATCHED_FIELDS, Snapshot},
    transcript::{Action, Progress, Transcript},
};

/// One Terraform command, and all that was seen of it.
pub struct Run {
    /// Which of the two states: 0 or 1.
    pub state: usize,
    /// Empty for `terraform destroy`.
    pub declared: Config,
    pub transcript: Transcript,
    /// Whether a fault, a kill or another writer struck.
    pub disturbed: bool,
    /// The object that another writer made anew after the plan.
    pub raced: Option<Key>,
    /// The last state of each object that it deleted, or that went along with one.
    pub deleted: Vec<Live>,
    /// The cluster when Terraform started, but for what another writer did meanwhile.
    pub before: Snapshot,
    /// The cluster when Terraform had exited.
    pub at_exit: Snapshot,
    /// The cluster when nothing was terminating any more.
    pub after: Snapshot,
    /// The names of the bundles that had an inventory then.
    pub inventories: Vec<String>,
}

/// How firmly a state holds an object.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    /// The state records it, and must delete it when it is dropped.
    Held,
    /// A failed create made it. The next one must take it up.
    Left,
    /// A run failed while it changed hands, so it may be deleted, left or refused.
    Unsure,
    /// The other state has taken it over.
    Lost,
}

/// A state's claim to one uid.
#[derive(Clone, Copy, Debug)]
pub struct Title {
    pub resource: Id,
    pub bundle: Option<&'static str>,
    pub standing: Standing,
    /// It was taken from the other state or another writer without `adopt`.
    pub inherited: bool,
    /// For all that the provider can tell, it was.
    pub seems_inherited: bool,
}

#[derive(Default)]
pub struct State {
    pub config: Config,
    /// For each resource, what it last applied in full, and then what each failed apply tried.
    pub versions: BTreeMap<Id, Vec<Resource>>,
    /// The objects that a failed create may have patched, which no destroy would know of.
    pub stray_patches: BTreeSet<Key>,
    /// The configuration and the cluster after its last run, if that succeeded undisturbed.
    pub settled: Option<(Config, Snapshot)>,
    /// Each resource that it has ever had, as it was last written.
    pub last_written: BTreeMap<Id, Resource>,
    bundle_names: BTreeSet<&'static str>,
    titles: BTreeMap<String, Title>,
}

impl State {
    pub fn versions_of(&self, id: Id) -> impl Iterator<Item = &Resource> {
        self.versions.get(&id).into_iter().flatten()
    }

    /// The name that a bundle has in the state.
    pub fn applied_bundle(&self, id: Id) -> Option<&'static str> {
        self.versions_of(id).next()?.bundle()
    }

    /// The resources that have applied an object, or tried to.
    pub fn former_declarers(&self, key: Key) -> impl Iterator<Item = (Id, &Resource)> {
        self.versions.iter().filter_map(move |(id, all)| Some((*id, all.iter().find(|it| it.declares(key))?)))
    }

    pub fn has_ever_used_bundle(&self, name: &str) -> bool {
        self.bundle_names.contains(name)
    }

    /// Whether one of its resources has applied a bundle of that name, or tried to.
    pub fn has_used_bundle(&self, name: &str) -> bool {
        self.versions.values().flatten().any(|resource| resource.bundle() == Some(name))
    }
}

#[derive(Default)]
pub struct Model {
    pub states: [State; 2],
    /// The cluster before the next run.
    pub live: Snapshot,
    /// What the vendor last gave each field of the patched objects, which is what a release must restore.
    pub vendor_values: BTreeMap<(Key, &'static str), String>,
    /// The uids that other writers made, and that no state has adopted.
    foreign: BTreeSet<String>,
    /// The names of the bundles whose last apply did not finish.
    unfinished: BTreeSet<&'static str>,
    /// The real name of the namespace that has the inventories.
    namespace: String,
}

impl Model {
    pub fn new(namespace: String) -> Self {
        Self { namespace, ..Self::default() }
    }

    /// Whether it has the label that Kubernetes' ApplySet specification gives that bundle's members.
    ///
    /// The ID is worked out here and not by `applyset_id`, so that the judge shares no mistake with the provider.
    pub fn is_labelled_as_a_member(&self, object: &Live, bundle: &str) -> bool {
        let hash = Sha256::digest(format!("kubesync-{bundle}.{}.ConfigMap.", self.namespace));
        let id = format!("applyset-{}-v1", URL_SAFE_NO_PAD.encode(hash));
        object.labels().get("applyset.kubernetes.io/part-of") == Some(&id)
    }

    pub fn is_foreign(&self, object: &Live) -> bool {
        self.foreign.contains(object.uid())
    }

    /// Whether a state once held it, and has let go of it.
    pub fn is_released(&self, object: &Live) -> bool {
        !self.is_foreign(object) && (0..2).all(|state| self.title(state, object).is_none())
    }

    pub fn title(&self, state: usize, object: &Live) -> Option<Title> {
        self.states[state].titles.get(object.uid()).copied()
    }

    /// The title, unless it is lost.
    pub fn valid_title(&self, state: usize, object: &Live) -> Option<Title> {
        self.title(state, object).filter(|title| title.standing != Standing::Lost)
    }

    /// The object as it was before the run; none if the run made it.
    pub fn before(&self, object: &Live) -> Option<&Live> {
        self.live.get(&object.key).filter(|before| before.uid() == object.uid())
    }

    /// The valid title of the run's state, which it may get in the run, along with the other state's inventory.
    pub fn title_in(&self, run: &Run, object: &Live) -> Option<Title> {
        self.valid_title(run.state, object).or_else(|| {
            let theirs = self.valid_title(1 - run.state, object)?;
            let (name, state) = (theirs.bundle?, &self.states[run.state]);
            let earlier = state.versions.keys().flat_map(|id| state.versions_of(*id).map(|it| (*id, it)));
            let namesakes: Vec<_> = (run.declared.resources().chain(earlier))
                .filter(|(id, it)| it.bundle() == Some(name) && run.transcript.progress(*id) != Progress::Untouched)
                .collect();
            let adopts = namesakes.iter().any(|(_, it)| it.has(Setting::Adopt));
            (adopts || self.unfinished.contains(name)).then_some(Title {
                resource: namesakes.first()?.0,
                bundle: Some(name),
                standing: Standing::Unsure,
                inherited: !adopts && theirs.standing == Standing::Held,
                seems_inherited: true,
            })
        })
    }

    /// Notes what another writer left of an object.
    pub fn note_writer(&mut self, key: Key, now: Option<Live>) {
        let Some(now) = now else {
            self.live.remove(&key);
            return;
        };
        let before = self.before(&now).cloned();
        if before.is_none() {
            self.foreign.insert(now.uid().to_owned());
            self.vendor_values.retain(|(target, _), _| *target != key);
        }
        for field in PATCHED_FIELDS.into_iter().flatten() {
            let value = |object: &Live| object.field(&format!("/data/{field}")).map(str::to_owned);
            if value(&now) != before.as_ref().and_then(value) {
                self.vendor_values.extend(value(&now).map(|value| ((key, field), value)));
            }
        }
        self.live.insert(key, now);
    }

    /// Notes a run that the judge has passed.
    pub fn note_run(&mut self, run: &Run) {
        for object in run.after.values() {
            let ours = match run.declared.declarer(object.key) {
                Some((id, resource)) => self.claimed(run, object, id, resource),
                None => self.released(run, object),
            };
            self.set_title(run, object, ours);
        }
        for id in run.transcript.planned.keys() {
            self.note_resource(run, *id);
        }
        self.live = run.after.clone();

        let state = &mut self.states[run.state];
        state.last_written.extend(state.config.0.clone());
        state.bundle_names.extend(run.declared.0.values().filter_map(Resource::bundle));
        if run.transcript.succeeded {
            state.versions = run.declared.resources().map(|(id, resource)| (id, vec![resource.clone()])).collect();
            state.settled = (!run.disturbed).then(|| (run.declared.clone(), run.after.clone()));
        } else if run.transcript.planned.keys().any(|id| run.began(*id)) || run.disturbed {
            state.settled = None;
        }
    }

    /// The title to an object that the run declared.
    fn claimed(&self, run: &Run, object: &Live, id: Id, resource: &Resource) -> Option<Title> {
        let (progress, imported) = (run.transcript.progress(id), run.transcript.imported.contains(&id));
        let new = |standing| Title {
            resource: id,
            bundle: resource.bundle(),
            standing,
            inherited: false,
            seems_inherited: false,
        };
        let Some(before) = self.before(object) else {
            let is_recorded = progress == Progress::Done
                || resource.bundle().is_some() && run.transcript.planned.get(&id) == Some(&Action::Update);
            return Some(new(if is_recorded { Standing::Held } else { Standing::Left }));
        };
        let (ours, theirs) = (self.title_in(run, object), self.valid_title(1 - run.state, object));
        let adopts = imported || resource.has(Setting::Adopt) && progress != Progress::Untouched;
        let stays_put = ours.is_some_and(|it| it.resource == id) && !run.transcript.shows_destroy(id);
        let is_first_claim = self.title(run.state, object).is_none() && (adopts || !self.is_foreign(object));
        let written = before.differs_from(object);

        let standing = match (progress, ours) {
            (Progress::Done, _) if written || imported || is_first_claim => Standing::Held,
            (Progress::Done, Some(_)) if theirs.is_none() => Standing::Held,
            (Progress::Untouched, Some(ours)) if stays_put && theirs.is_none() && !imported => return Some(ours),
            (_, Some(ours)) if stays_put && theirs.is_none() => ours.standing,
            (Progress::Untouched, _) if !imported && !written && !ours.is_some_and(|it| run.began(it.resource)) => {
                return self.title(run.state, object);
            }
            (_, None) if !written && !imported => return self.title(run.state, object),
            _ => Standing::Unsure,
        };
        let is_taken = self.title(run.state, object).is_none()
            && (self.is_foreign(object) || theirs.is_some_and(|it| it.standing == Standing::Held));
        let changes_hands = !stays_put || ours.is_some_and(|it| it.standing != Standing::Held);
        Some(Title {
            inherited: !adopts && (is_taken || ours.is_some_and(|it| it.inherited)),
            seems_inherited: !adopts && changes_hands || ours.is_some_and(|it| it.seems_inherited),
            ..new(standing)
        })
    }

    /// The title to an object that the run did not declare, and that is still there.
    fn released(&self, run: &Run, object: &Live) -> Option<Title> {
        let title = self.title_in(run, object).or(self.title(run.state, object))?;
        let is_done = run.transcript.progress(title.resource) == Progress::Done
            || run.transcript.destroyed.contains(&title.resource);
        let mut versions = self.states[run.state].versions_of(title.resource);
        let may_stay = object.is_kept() || title.seems_inherited || versions.any(|it| it.has(Setting::KeepOnDestroy));
        match title.standing {
            Standing::Held | Standing::Lost if is_done => None,
            Standing::Held | Standing::Left if run.began(title.resource) && (may_stay || is_done) => {
                Some(Title { standing: Standing::Unsure, ..title })
            }
            _ => Some(title),
        }
    }

    /// What one state gains, the other loses.
    fn set_title(&mut self, run: &Run, object: &Live, title: Option<Title>) {
        let Some(title) = title else {
            self.states[run.state].titles.remove(object.uid());
            return;
        };
        self.foreign.remove(object.uid());
        self.states[run.state].titles.insert(object.uid().to_owned(), title);
        if let Some(theirs) = self.states[1 - run.state].titles.get_mut(object.uid()) {
            theirs.standing = match (title.standing, theirs.standing) {
                (Standing::Held, _) => Standing::Lost,
                (Standing::Unsure, Standing::Held | Standing::Left) => Standing::Unsure,
                (_, unchanged) => unchanged,
            };
        }
    }

    fn note_resource(&mut self, run: &Run, id: Id) {
        let (state, progress) = (&mut self.states[run.state], run.transcript.progress(id));
        let resource = run.declared.0.get(&id);
        let names: Vec<_> = state.versions_of(id).chain(resource).filter_map(Resource::bundle).collect();
        match progress {
            Progress::Untouched => return,
            Progress::Failed => self.unfinished.extend(names),
            Progress::Done => self.unfinished.retain(|name| resource.and_then(Resource::bundle) != Some(name)),
        }
        if progress == Progress::Done || run.transcript.destroyed.contains(&id) {
            state.versions.remove(&id);
        }
        let Some(resource) = resource else { return };
        state.versions.entry(id).or_default().push(resource.clone());
        if let (Type::Patch(target, _), Some(Action::Create)) = (&resource.r#type, run.transcript.planned.get(&id)) {
            match progress {
                Progress::Done => state.stray_patches.remove(target),
                _ => state.stray_patches.insert(*target),
            };
        }
    }
}

impl Run {
    /// Whether the apply got to that resource.
    pub fn began(&self, id: Id) -> bool {
        self.transcript.progress(id) != Progress::Untouched
    }
}
