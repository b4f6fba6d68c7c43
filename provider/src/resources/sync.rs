//! `kubesync_root_sync` and `kubesync_repo_sync`.

use std::{collections::BTreeMap, sync::LazyLock};

use kubesync_api::{
    keys::{DELETION_POLICY, SYSTEM_NAMESPACE},
    schema::Schema,
    sync::{self as api, DeletionPolicy, SourceType, SyncKind, SyncObject, Verdict},
};
use kubesync_objects::{
    Apply, Cluster, Object, ObjectRef, deletion,
    discretion::Discretion,
    drift::Drift,
    owned::{Declared, MANAGER, Memory, Rivals},
};
use kubesync_plugin::{Attr, Block, Codec as _, Diagnostic, Discoverable, Parsed, Resource, Result, Value};
use serde_json::json;

use super::owning::{self, Owner, Ownership, Place};
use crate::{
    Call, Kubesync,
    common::{Common, Private, by_field},
    data_sources::objects::Filter,
    explain::Explain,
    input,
    intents::Intent,
    mirror::{Mirror, Original},
    timeouts::Phase,
};

pub type RootSync = Sync<Root>;
pub type RepoSync = Sync<Repo>;

/// What tells the two resources apart.
pub trait Scope: Block + Original {
    const KIND: SyncKind;
    const RESOURCE: &str;

    fn new(namespace: Attr<String>) -> Self;
    fn namespace(&self) -> &Attr<String>;
}

/// A RootSync: Config Sync applies its source to the whole cluster.
#[derive(Block)]
pub struct Root {
    /// Config Sync allows no other namespace.
    #[tf(default = SYSTEM_NAMESPACE, replace)]
    namespace: Attr<String>,
}

/// A RepoSync: Config Sync applies its source to one namespace, with the rights that you bind its reconciler to.
#[derive(Block)]
pub struct Repo {
    /// The namespace that it lives in and syncs into.
    #[tf(required, replace)]
    namespace: Attr<String>,
}

macro_rules! scope {
    ($scope:ident, $kind:expr, $resource:literal) => {
        impl Scope for $scope {
            const KIND: SyncKind = $kind;
            const RESOURCE: &str = $resource;

            fn new(namespace: Attr<String>) -> Self {
                Self { namespace }
            }

            fn namespace(&self) -> &Attr<String> {
                &self.namespace
            }
        }

        impl Original for $scope {
            fn schema() -> &'static Schema {
                static SCHEMA: LazyLock<Schema> = LazyLock::new(|| spec_schema($kind));
                &SCHEMA
            }
        }
    };
}

scope!(Root, SyncKind::RootSync, "kubesync_root_sync");
scope!(Repo, SyncKind::RepoSync, "kubesync_repo_sync");

fn spec_schema(kind: SyncKind) -> Schema {
    let mut schema = kind.spec_schema();
    for source in SourceType::NAMES {
        if let Some(auth) = schema.at_mut(&[source, "auth"]) {
            auth.default = Some("none".into());
        }
    }
    if let Some(source_type) = schema.at_mut(&["sourceType"]) {
        source_type.description.push_str(" By default, the one whose block is there.");
        source_type.default = None;
    }
    schema
}

/// Apply waits until the sync reports its source as synced, and otherwise fails with the errors that it reports. The
/// next apply tries again, and never deletes what the sync manages. See [Syncs](../guides/syncs.md).
#[derive(Block)]
pub struct Sync<S: Scope> {
    #[tf(flatten)]
    scope: S,
    /// Its name.
    #[tf(required, replace)]
    name: Attr<String>,
    /// Its labels. Others that it has are left alone.
    labels: Attr<BTreeMap<String, Attr<String>>>,
    /// Its annotations. Others that it has are left alone.
    annotations: Attr<BTreeMap<String, Attr<String>>>,
    /// What a destroy does to the synced objects: `Orphan` leaves them, and `Foreground` deletes them.
    #[tf(default = "Orphan")]
    deletion_policy: Attr<Parsed<DeletionPolicy>>,
    /// Whether apply waits until it is synced.
    #[tf(default = true)]
    wait: Attr<bool>,
    /// The commit to wait for, in full or abbreviated. By default, the one that was last fetched.
    wait_for_commit: Attr<String>,
    /// The commit that was last seen synced. It is null unless `wait` is true.
    #[tf(computed)]
    synced_commit: Attr<String>,
    #[tf(flatten)]
    spec: Mirror<S>,
    #[tf(flatten)]
    ownership: Ownership,
    #[tf(flatten)]
    common: Common,
}

impl<S: Scope> Sync<S> {
    fn imported(target: ObjectRef, cluster: Attr<String>) -> Self {
        Self {
            scope: S::new(target.namespace.into()),
            name: Attr::Known(target.name),
            labels: Attr::Null,
            annotations: Attr::Null,
            deletion_policy: Attr::Null,
            wait: Attr::Null,
            wait_for_commit: Attr::Null,
            synced_commit: Attr::Null,
            spec: Mirror::default(),
            ownership: Ownership::default(),
            common: Common { cluster, ..Common::default() },
        }
    }

    fn target(&self) -> ObjectRef {
        let name = self.name.text().unwrap_or("unknown");
        ObjectRef::new(api::API_VERSION, S::KIND.as_str(), self.scope.namespace().text(), name)
    }

    fn policy(&self) -> DeletionPolicy {
        self.deletion_policy.get().map_or(DeletionPolicy::Orphan, |policy| **policy)
    }

    /// The source type when none is configured.
    fn implied_source(&self) -> &'static str {
        SourceType::NAMES
            .into_iter()
            .find(|source| self.spec.fields.get(*source).is_some_and(|it| !it.is_null()))
            .unwrap_or("git")
    }

    fn object(&self) -> Object {
        let mut object = Object::new(&self.target());
        for (key, value) in input::entries(&self.labels) {
            object.set_label(&key, value);
        }
        for (key, value) in input::entries(&self.annotations) {
            object.set_annotation(&key, value);
        }
        object.set_annotation(DELETION_POLICY, self.policy().to_string());
        let mut spec = self.spec.read().json;
        if spec["sourceType"].is_null() {
            spec["sourceType"] = self.implied_source().into();
        }
        object.json_mut()["spec"] = spec;
        object
    }

    /// Config Sync's manager respells the spec and takes the fields that it respells, so the whole spec is forced.
    fn declared(&self) -> Declared {
        Declared { rivals: Rivals::Everyone, ..Declared::new(self.object()) }
    }

    fn owner<'a>(&'a self, declared: &'a Declared) -> Owner<'a> {
        Owner { declared, terms: self.ownership.terms(), common: &self.common, uid: None }
    }

    async fn plan_apply(&self, prior: Option<&Self>, call: &mut Call) -> Result<()> {
        let (cluster, declared) = (self.common.connect_for_checks(call).await?, self.declared());
        if self.common.changes_cluster(prior.map(|prior| &prior.common))
            && !owning::is_marked(cluster.as_ref(), &self.target(), &self.common).await?
        {
            call.replace("cluster");
        }
        let is_named = self.name.get().and(self.scope.namespace().get()).is_some();
        let is_known = [&self.labels, &self.annotations].iter().all(|map| (*map).clone().encode().is_known())
            && self.spec.fields.values().all(Value::is_known);
        match prior {
            Some(prior) if call.is_replacing() => {
                self.owner(&declared).foresee_create(cluster.as_ref().filter(|_| is_named && is_known), call).await?;
                prior.plan_destroy(call).await
            }
            _ if !is_named || !is_known => {
                let how = self.ownership.declaration(prior.map(|prior| &prior.common));
                Intent::declaring(is_named.then(|| self.target().id()), how).register(&self.common, call)
            }
            None => self.owner(&declared).plan_create(cluster.as_ref(), call).await,
            Some(prior) => {
                let (owner, before) = (self.owner(&declared), prior.object());
                match owner.plan_update(cluster.as_ref(), &prior.common, Some(&before), call).await? {
                    Some(reason) => Err(Diagnostic::error("The cluster refuses the change", reason)),
                    None => Ok(()),
                }
            }
        }
    }

    async fn await_verdict(&mut self, cluster: &Cluster) -> Result<()> {
        self.synced_commit = Attr::Null;
        if !self.wait.is_true() {
            return Ok(());
        }
        let (target, commit) = (self.target(), self.wait_for_commit.text());
        let decided = |live: Option<&Object>| {
            let sync: SyncObject =
                live.ok_or("it has been deleted")?.parse().map_err(|error| format!("it is unreadable: {error}"))?;
            match sync.verdict(commit) {
                Verdict::Synced { commit } => Ok(Ok(commit)),
                verdict if verdict.is_hopeless() => Ok(Err(verdict.to_string())),
                verdict => Err(verdict.to_string()),
            }
        };
        let summary = format!("{target} is not synced");
        match cluster.wait(&target, decided).await {
            Ok(Ok(commit)) => self.synced_commit = Attr::Known(commit),
            Ok(Err(stall)) => return Err(Diagnostic::error(summary, stall)),
            Err(error) => return Err(Diagnostic { summary, ..error.explain() }),
        }
        Ok(())
    }

    /// Takes the live spec, labels and annotations into the state, so that Terraform shows each difference itself.
    fn reflect(&mut self, live: &Object) {
        let policy = live.parse::<SyncObject>().ok().map(|sync| sync.deletion_policy());
        if self.common.nonce().is_none() && policy == Some(DeletionPolicy::Foreground) {
            self.deletion_policy = Attr::Known(DeletionPolicy::Foreground.into());
        }
        let implied = Value::from(self.implied_source());
        let source_type = self.spec.fields.entry("source_type".to_owned()).or_default();
        let is_implied = source_type.is_null();
        if is_implied {
            *source_type = implied;
        }
        self.spec.reflect(&live.json()["spec"]);
        if is_implied && self.spec.fields.get("source_type") == Some(&self.implied_source().into()) {
            self.spec.fields.remove("source_type");
        }
        for (map, field) in [(&mut self.labels, "labels"), (&mut self.annotations, "annotations")] {
            if let Attr::Known(entries) = map {
                let found = |key: &str| live.json()["metadata"][field][key].as_str().map(str::to_owned);
                entries
                    .iter_mut()
                    .filter(|(_, value)| !value.is_null())
                    .for_each(|(key, value)| *value = found(key).into());
            }
        }
    }
}

impl<S: Scope> Resource for Sync<S> {
    type Provider = Kubesync;
    const NAME: &str = S::RESOURCE;

    fn validate(&self) -> Vec<Diagnostic> {
        let reading = self.spec.read();
        let invalid =
            |attribute: &str, detail: String| Diagnostic::error("Invalid configuration", detail).at(attribute);
        let mut problems = reading.problems.clone();
        let knows_source =
            SourceType::NAMES.iter().all(|source| self.spec.fields.get(*source) != Some(&Value::Unknown));
        for violation in self.object().parse::<SyncObject>().iter().flat_map(SyncObject::violations) {
            let problem = match violation.field.split_once('.') {
                Some(("spec", field)) if knows_source => reading.diagnose(field, &violation),
                Some(("metadata", field)) if self.name.get().and(self.scope.namespace().get()).is_some() => {
                    Some(invalid(field, format!("`{field}` {}.", violation.message)))
                }
                _ => None,
            };
            problems.extend(problem.filter(|new| !reading.problems.iter().any(|known| known.path == new.path)));
        }
        if input::entries(&self.annotations).contains_key(DELETION_POLICY) {
            problems.push(invalid(
                "annotations",
                format!("Set `deletion_policy` instead of the annotation {DELETION_POLICY}."),
            ));
        }
        if self.wait == Attr::Known(false) && !self.wait_for_commit.is_null() {
            problems
                .push(invalid("wait_for_commit", "`wait_for_commit` has no effect when `wait` is false.".to_owned()));
        }
        problems
    }

    async fn plan(&mut self, prior: Option<&Self>, call: &mut Call) -> Result<()> {
        if !self.common.plan(call) {
            return Intent::declaring([self.target().id()], self.ownership.holding()).register(&self.common, call);
        }
        self.synced_commit = Attr::Unknown;
        self.plan_apply(prior, call).await
    }

    async fn plan_destroy(&self, call: &mut Call) -> Result<()> {
        self.owner(&self.declared()).plan_destroy(call).await.map(drop)
    }

    async fn create(&mut self, call: &mut Call) -> Result<()> {
        let (cluster, mut private) = (self.common.connect(call, Phase::Create).await?, Private::<Memory>::default());
        let (declared, nonce) = (self.declared(), self.common.ensure_nonce());
        let mut manifest = declared.on(&cluster, None, &mut private.memory).under(self.ownership.terms());
        let stored = manifest.create(&nonce).await.map_err(|error| owning::explain_create(error, &declared))?;
        let outcome = self.await_verdict(&cluster).await.map_err(|error| owning::left_behind(error, &stored));
        private.finish(call, outcome)
    }

    async fn read(mut self, call: &mut Call) -> Result<Option<Self>> {
        let Some(cluster) = self.common.connect_if_known(call).await? else { return Ok(Some(self)) };
        let Some(live) = cluster.find(&self.target()).await.map_err(Explain::explain)? else { return Ok(None) };
        self.reflect(&live);
        let sync = live.parse::<SyncObject>().ok();
        if let Some(Verdict::Synced { commit }) = sync.filter(|_| self.wait.is_true()).map(|sync| sync.verdict(None)) {
            self.synced_commit = Attr::Known(commit);
        }

        // The deletion policy is not reflected: a destroy must not act on one that someone else has set.
        let unreflected = |mut drift: Vec<Drift>| {
            drift.retain(|drift| drift.path.starts_with_fields(&["metadata"]));
            by_field(drift)
        };
        let (found, private) =
            self.owner(&self.declared()).refresh(&cluster, &live, &Discretion::default(), call).await?;
        Ok(owning::note_refresh(&mut self.common, found, &live, &private, unreflected, call).then_some(self))
    }

    async fn update(&mut self, prior: &Self, call: &mut Call) -> Result<()> {
        let (cluster, mut private) = (self.common.connect(call, Phase::Update).await?, Private::<Memory>::load(call)?);
        let (declared, known) = (self.declared(), prior.common.nonce());
        let nonce = owning::ensure_nonce(&mut self.common, &private);
        let terms = self.owner(&declared).terms_of_update(&prior.common, call)?;
        let mut manifest = declared.on(&cluster, known.as_ref(), &mut private.memory).under(terms);
        let written = manifest.update(Some(&prior.object()), &nonce).await;
        let outcome = match owning::after_update(written, &manifest, &prior.common, call).await {
            Ok(_) => self.await_verdict(&cluster).await,
            Err(error) => Err(error),
        };
        private.finish(call, outcome)
    }

    async fn delete(&self, call: &mut Call) -> Result<()> {
        let (cluster, declared) = (self.common.connect(call, Phase::Delete).await?, self.declared());
        let Some(mut live) = cluster.find(&self.target()).await.map_err(Explain::explain)? else { return Ok(()) };
        let (owner, orphan) = (self.owner(&declared), DeletionPolicy::Orphan.to_string());
        // The synced objects are deleted only if the state and the cluster both say so.
        if self.policy() == DeletionPolicy::Orphan
            && live.annotation(DELETION_POLICY).is_some_and(|policy| policy != orphan)
            && owner.verdict(&cluster, &live, call)? == deletion::Verdict::Delete
        {
            let patch = json!({ "metadata": { "annotations": { DELETION_POLICY: orphan } } });
            live = cluster.merge(&live.reference(), "", &patch, Apply::by(MANAGER)).await.map_err(Explain::explain)?;
        }
        owner.delete(&cluster, &live, call).await
    }

    fn import(id: &str, _: &mut Call) -> Result<Self> {
        let parsed = input::import_id(id, Some((api::API_VERSION, S::KIND.as_str())));
        let (target, cluster) =
            parsed.filter(|(it, _)| it.namespace.is_some() || S::KIND == SyncKind::RootSync).ok_or_else(|| {
                input::invalid_import_id(
                    id,
                    "Write NAMESPACE/NAME, or namespace=…,name=…,cluster=… for a named connection.",
                )
            })?;
        Ok(Self::imported(target, cluster))
    }
}

impl<S: Scope> Discoverable for Sync<S> {
    type Identity = Place;
    type Query = Filter;

    fn identity(&self) -> Result<Place> {
        Ok(Place::of(self.target(), &self.common))
    }

    fn from_identity(place: Place) -> Result<Self> {
        let target = place.target(api::API_VERSION, S::KIND.as_str());
        if target.namespace.is_none() && S::KIND == SyncKind::RepoSync {
            return Err(Diagnostic::error("Invalid identity", "that of a RepoSync has a namespace"));
        }
        Ok(Self::imported(target, place.cluster))
    }

    async fn list(query: Filter, call: &mut Call) -> Result<Vec<(String, Self)>> {
        let found = |live: Object| {
            let mut found = Self::imported(live.reference(), query.source.cluster.clone());
            found.reflect(&live);
            (live.to_string(), found)
        };
        Ok(query.list(api::API_VERSION, S::KIND.as_str(), call).await?.into_iter().map(found).collect())
    }
}
