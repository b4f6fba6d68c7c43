//! `kubesync_manifest`.

use std::collections::BTreeMap;

use kubesync_objects::{
    Cluster, Object, ObjectId, ObjectRef, Path,
    deletion::{Verdict, stand_in},
    discretion::Discretion,
    owned::{self, Declared, Error, Holder, Mark, Memory, Rivals, Terms},
    secret::LAST_APPLIED,
};
use kubesync_plugin::{Attr, Block, Codec as _, Diagnostic, Discoverable, Dynamic, Parsed, Resource, Result};
use serde_json::Value as Json;

use super::owning::{self, Owner, Ownership, Place};
use crate::{
    Call, Kubesync,
    common::{Common, Private, by_field, refuse},
    data_sources::{exposed, objects::KindQuery},
    explain::Explain,
    input,
    intents::Intent,
    timeouts::Phase,
    wait_for::{Expectations, WaitFor},
};

/// Owns one Kubernetes object of any kind.
///
/// The plan needs neither the cluster nor the kind to exist, and apply waits for a CRD. Values are compared by
/// meaning, and a change is checked by the server where it can be. See [Manifests](../guides/manifests.md).
#[derive(Block, Default)]
pub struct Manifest {
    /// The object, as an HCL value or as YAML or JSON text. Terraform prints it in plans, so wrap a Secret's values in
    /// `sensitive()`, or give them in `secret_data_wo`.
    #[tf(required)]
    #[expect(clippy::struct_field_names, reason = "it is the attribute's name")]
    manifest: Attr<Dynamic>,
    /// Fields that are set at creation and then left to others, such as `spec.replicas`. A path can pick a list item
    /// by its key: `spec.template.spec.containers[name=app].image`. JSON Pointers work too.
    ignore_fields: Attr<Vec<Attr<Parsed<Path>>>>,
    /// Take declared fields from controllers and other tools. Edits made with kubectl are always overruled.
    #[tf(default = false)]
    force_conflicts: Attr<bool>,
    /// Let a PersistentVolume or its claim, a CRD or a Namespace be deleted and made anew when a change needs that.
    #[tf(default = false)]
    allow_replace: Attr<bool>,
    /// More values for a Secret, as plain text. They reach neither the plan nor the state. Needs Terraform or OpenTofu 1.11.
    #[tf(write_only)]
    secret_data_wo: Attr<BTreeMap<String, Attr<String>>>,
    /// Change this to write `secret_data_wo` again. Otherwise a value is written only if it is new or has been tampered with.
    secret_data_wo_version: Attr<i64>,
    /// The keys of `secret_data_wo`, so that a plan sees one come or go.
    #[tf(computed)]
    secret_data_wo_keys: Attr<Vec<String>>,
    /// What to wait for after each apply.
    #[tf(block)]
    wait_for: Attr<WaitFor>,
    /// The object's uid.
    #[tf(computed)]
    uid: Attr<String>,
    /// The live object, with its status and without `managedFields`. A Secret's values read `(hidden)`, and so does
    /// whatever [looks like a credential](../guides/manifests.md#what-a-plan-hides).
    #[tf(computed)]
    object: Attr<Dynamic>,
    /// Hide all values in `object` but its name and its status. Plans print `object`, whatever is `sensitive()` in
    /// `manifest`.
    hide_values: Attr<bool>,
    #[tf(flatten)]
    ownership: Ownership,
    #[tf(flatten)]
    common: Common,
}

impl Manifest {
    /// The object, unless parts of it are unknown.
    fn declared_if_known(&self, prior: Option<&Self>) -> Result<Option<Declared>> {
        let Some(value) = input::known(&self.manifest) else { return Ok(None) };
        let mut objects = input::objects(value).map_err(|error| error.at("manifest"))?;
        let count = objects.len();
        let Some(mut declared) = objects.pop().filter(|_| count == 1) else {
            let error = Diagnostic::error(
                "Invalid manifest",
                format!("there are {count} objects here, and this resource owns exactly one."),
            );
            return Err(if count > 1 { error.and("Use kubesync_bundle for several.") } else { error }.at("manifest"));
        };
        declared.ignored = input::paths(&self.ignore_fields);
        declared.rivals = if self.force_conflicts.is_true() { Rivals::Overruled } else { Rivals::OnlyPeople };
        let rewrite = prior.is_none_or(|prior| prior.secret_data_wo_version != self.secret_data_wo_version);
        input::add_write_only(&mut declared, input::entries(&self.secret_data_wo), rewrite)?;
        Ok(Some(declared))
    }

    fn declared(&self, prior: Option<&Self>) -> Result<Declared> {
        self.declared_if_known(prior)?.ok_or_else(|| Diagnostic::bug("the manifest is not known"))
    }

    /// What names the object. It is often known when the rest is not.
    fn id(&self) -> Option<ObjectId> {
        input::identities(&self.manifest).0.pop()
    }

    fn owner<'a>(&'a self, declared: &'a Declared) -> Owner<'a> {
        let terms = Terms { allow_replace: self.allow_replace.is_true(), ..self.ownership.terms() };
        Owner { declared, terms, common: &self.common, uid: self.uid.text() }
    }

    /// What was declared before, if we or the provider that the state was moved from applied it.
    fn applied(&self, private: &Private<Memory>) -> Result<Option<Declared>> {
        (self.common.nonce().is_some() || private.moved).then(|| self.declared(None)).transpose()
    }

    /// Plans a replacement, if that is allowed. `in_place` means that the new object has the name of the old.
    async fn replace(&mut self, prior: &Self, reason: String, in_place: bool, call: &mut Call) -> Result<()> {
        let before = prior.declared(None)?;
        let object = Box::new(before.object.id());
        match prior.owner(&before).plan_destroy(call).await? {
            Some((Verdict::Keep(kept), _)) if in_place => {
                return Err(Error::Irreplaceable { object, reason, kept }.explain());
            }
            Some((Verdict::NotOurs, live)) if in_place => {
                let detail =
                    format!("{object} belongs to {}, and cannot be taken as declared: {reason}.", Holder::of(&live));
                return Err(Diagnostic::error("The change needs a replacement", detail)
                    .and("Declare it as it is first, and change it in a later apply."));
            }
            Some((Verdict::Keep(_) | Verdict::NotOurs, _)) => {}
            _ if owned::is_precious(&before.object) && !self.allow_replace.is_true() => {
                return Err(Error::NeedsReplacement { object, reason }.explain());
            }
            _ => call.warn(format!("{object} will be deleted and made anew"), reason),
        }
        self.uid = Attr::Unknown;
        for attribute in ["manifest", "cluster", "uid"] {
            call.replace(attribute);
        }
        Ok(())
    }

    async fn plan_apply(&mut self, prior: Option<&Self>, call: &mut Call) -> Result<()> {
        let cluster = self.common.connect_for_checks(call).await?;
        let before = prior.map(|prior| prior.declared(None)).transpose()?;
        if let Some((prior, before)) = prior.zip(before.as_ref())
            && let Some(reason) = self.reason_to_move(prior, before, cluster.as_ref()).await?
        {
            if let Some(declared) = self.declared_if_known(None)? {
                self.owner(&declared).foresee_create(cluster.as_ref(), call).await?;
            }
            let planned = self.replace(prior, reason, false, call).await;
            return planned.or_else(|error| refuse(call, &before.object, error));
        }
        let is_known =
            self.secret_data_wo.clone().encode().is_known() && self.ignore_fields.clone().encode().is_known();
        let Some(declared) = self.declared_if_known(prior)?.filter(|_| is_known) else {
            let (id, how) =
                (self.id().or(before.map(|it| it.object.id())), self.ownership.declaration(prior.map(|it| &it.common)));
            return Intent { is_partial: id.is_none(), ..Intent::declaring(id, how) }.register(&self.common, call);
        };
        let Some(prior) = prior else { return self.owner(&declared).plan_create(cluster.as_ref(), call).await };
        let applied = prior.applied(&Private::load(call)?)?;
        let owner = Owner { uid: prior.uid.text(), ..self.owner(&declared) };
        let applied = applied.as_ref().map(|it| &it.object);
        let Some(reason) = owner.plan_update(cluster.as_ref(), &prior.common, applied, call).await? else {
            return Ok(());
        };
        let planned = self.replace(prior, reason, true, call).await;
        planned.or_else(|error| refuse(call, &declared.object, error))
    }

    /// Why the planned object is another one than the prior, if it is.
    async fn reason_to_move(
        &self,
        prior: &Self,
        before: &Declared,
        cluster: Option<&Cluster>,
    ) -> Result<Option<String>> {
        if self.common.changes_cluster(Some(&prior.common))
            && !owning::is_marked(cluster, &before.object.reference(), &self.common).await?
        {
            return Ok(Some("it is on another cluster now".to_owned()));
        }
        let (mut old, Some(mut new)) = (before.object.id(), self.id()) else { return Ok(None) };
        let mut namespaced = true;
        if let Some(cluster) = cluster.filter(|_| old.namespace != new.namespace) {
            namespaced = match cluster.kind(before.object.api_version(), &old.kind).await {
                Err(error) if error.is_unknown_kind() => true,
                kind => kind.map_err(Explain::explain)?.namespaced,
            };
        }
        for id in [&mut old, &mut new] {
            id.namespace = id.namespace.take().filter(|namespace| namespaced && namespace != "default");
        }
        Ok((old != new).then(|| format!("the manifest names {new} now")))
    }

    async fn finish(&mut self, cluster: &Cluster, stored: &Object) -> Result<()> {
        (self.uid, self.secret_data_wo_keys) = (stored.uid().into(), input::keys(&self.secret_data_wo));
        let awaited = Expectations::new(&self.wait_for, Some(stored))?.wait_after_write(cluster, stored).await?;
        self.expose(&awaited);
        Ok(())
    }

    fn discretion(&self) -> Discretion {
        Discretion::hiding_all(self.hide_values.is_true())
    }

    fn expose(&mut self, live: &Object) {
        let (mut json, discretion) = (exposed(live), self.discretion());
        for path in [&["metadata", "annotations", LAST_APPLIED][..], &["metadata", "labels", owned::UNFINISHED]] {
            Path::fields(path).remove(&mut json);
        }
        let top = json.as_object().into_iter().flat_map(|fields| fields.keys().map(String::as_str));
        let declarable = top.filter(|name| !["apiVersion", "kind", "metadata", "status"].contains(name));
        let mut paths: Vec<_> = declarable.map(|name| Path::fields(&[name])).collect();
        paths.push(Path::fields(&["metadata", "annotations"]));
        paths.extend(self.hide_values.is_true().then(|| Path::fields(&["metadata", "labels"])));
        for path in paths {
            if let Some(value) = path.get_mut(&mut json) {
                *value = discretion.redact(live, &path, value);
            }
        }
        self.object = Attr::Known(Dynamic::from(&json));
    }

    fn imported(target: &ObjectRef, cluster: Attr<String>) -> Self {
        let manifest = Attr::Known(Dynamic::from(Object::new(target).json()));
        Self { manifest, common: Common { cluster, ..Common::default() }, ..Self::default() }
    }
}

impl Resource for Manifest {
    type Provider = Kubesync;
    const NAME: &str = "kubesync_manifest";

    fn validate(&self) -> Vec<Diagnostic> {
        let declared = self.declared_if_known(None);
        let checked =
            declared.and_then(|declared| Expectations::new(&self.wait_for, declared.as_ref().map(|it| &it.object)));
        checked.err().into_iter().collect()
    }

    async fn plan(&mut self, prior: Option<&Self>, call: &mut Call) -> Result<()> {
        let keys = input::keys(&self.secret_data_wo);
        let rekeyed = std::mem::replace(&mut self.secret_data_wo_keys, keys) != self.secret_data_wo_keys;
        if self.common.plan(call) || rekeyed {
            self.object = Attr::Unknown;
            return self.plan_apply(prior, call).await;
        }
        Intent::declaring(self.id(), self.ownership.holding()).register(&self.common, call)
    }

    async fn plan_destroy(&self, call: &mut Call) -> Result<()> {
        let found = self.owner(&self.declared(None)?).plan_destroy(call).await?;
        let doomed = found.filter(|(verdict, _)| *verdict == Verdict::Delete).and_then(|(_, live)| stand_in(&live));
        call.set_private(&Private::<Memory> { doomed, ..Private::load(call)? })
    }

    async fn create(&mut self, call: &mut Call) -> Result<()> {
        let (cluster, mut private) = (self.common.connect(call, Phase::Create).await?, Private::<Memory>::default());
        let (declared, nonce) = (self.declared(None)?, self.common.ensure_nonce());
        let mut manifest = declared.on(&cluster, None, &mut private.memory).under(self.owner(&declared).terms);
        let stored = if self.wait_for.is_null() { manifest.create(&nonce).await } else { manifest.begin(&nonce).await };
        let stored = stored.map_err(|error| owning::explain_create(error, &declared))?;
        let outcome = match self.finish(&cluster, &stored).await {
            Ok(()) => manifest.finish(&stored).await.map_err(Explain::explain),
            failed => failed,
        };
        private.finish(call, outcome.map_err(|error| owning::left_behind(error, &stored)))
    }

    async fn read(mut self, call: &mut Call) -> Result<Option<Self>> {
        let Some(cluster) = self.common.connect_if_known(call).await? else { return Ok(Some(self)) };
        let declared = self.declared(None)?;
        let Some(live) = cluster.find(&declared.object.reference()).await.map_err(Explain::explain)? else {
            return Ok(None);
        };
        let (found, private) = self.owner(&declared).refresh(&cluster, &live, &self.discretion(), call).await?;
        let is_ours = matches!(found, owned::Found::Ours(_));
        if !owning::note_refresh(&mut self.common, found, &live, &private, by_field, call) {
            return Ok(None);
        }
        if self.uid.is_null() && !private.moved {
            self.manifest = Attr::Known(Dynamic::from(&exported(&live)));
        }
        if is_ours {
            self.uid = live.uid().into();
            self.expose(&live);
        }
        Ok(Some(self))
    }

    async fn update(&mut self, prior: &Self, call: &mut Call) -> Result<()> {
        let cluster = self.common.connect(call, Phase::Update).await?;
        let declared = self.declared(Some(prior))?;
        let mut private = prior.owner(&declared).private(call)?;
        let (known, nonce) = (prior.common.nonce(), owning::ensure_nonce(&mut self.common, &private));
        let (applied, moved) = (prior.applied(&private)?, private.moved);
        let terms = self.owner(&declared).terms_of_update(&prior.common, call)?;
        let mut manifest = declared.on(&cluster, known.as_ref(), &mut private.memory).under(terms);
        let written = async {
            if let Some(inherited) = applied.as_ref().filter(|_| moved) {
                manifest.inherit(inherited).await?;
            }
            manifest.update(applied.as_ref().map(|it| &it.object), &nonce).await
        };
        let outcome = match owning::after_update(written.await, &manifest, &prior.common, call).await {
            Ok(stored) => self.finish(&cluster, &stored).await,
            Err(error) => Err(error),
        };
        private.finish(call, outcome)
    }

    async fn delete(&self, call: &mut Call) -> Result<()> {
        let (cluster, declared) = (self.common.connect(call, Phase::Delete).await?, self.declared(None)?);
        let live = match Private::<Memory>::load(call)?.doomed {
            None => cluster.find(&declared.object.reference()).await.map_err(Explain::explain)?,
            planned => planned,
        };
        match live {
            Some(live) => self.owner(&declared).delete(&cluster, &live, call).await,
            None => Ok(()),
        }
    }

    fn import(id: &str, _: &mut Call) -> Result<Self> {
        let (target, cluster) = input::import_id(id, None).ok_or_else(|| {
            let forms = "Write API_VERSION/KIND/NAMESPACE/NAME, such as apps/v1/Deployment/default/web, without the namespace \
                         for a cluster-scoped kind; or apiVersion=…,kind=…,namespace=…,name=…, with cluster=… for a named connection.";
            input::invalid_import_id(id, forms)
        })?;
        Ok(Self::imported(&target, cluster))
    }

    fn move_from(source: &str, state: Json, call: &mut Call) -> Result<Self> {
        if let Some((target, uid)) = super::moved::typed(source, &state) {
            let mut private = Private::<Memory>::default();
            private.memory.uid = uid.map(str::to_owned);
            call.set_private(&private)?;
            return Ok(Self::imported(&target, Attr::Null));
        }
        let mut manifest = super::moved::manifest(source, &state)?;
        // The old resource may have kept these out of plans, and the new state's would be printed.
        if let [declared] = input::objects(&manifest.value)?.as_slice()
            && declared.object.is_secret()
        {
            manifest = Dynamic::from(&super::moved::without_values(&declared.object));
        }
        call.set_private(&Private::<Memory> { moved: true, ..Private::default() })?;
        Ok(Self { manifest: Attr::Known(manifest), ..Self::default() })
    }
}

#[derive(Block)]
pub struct Identity {
    /// The object's API version.
    #[tf(required)]
    api_version: Attr<String>,
    /// Its kind.
    #[tf(required)]
    kind: Attr<String>,
    #[tf(flatten)]
    place: Place,
}

impl Discoverable for Manifest {
    type Identity = Identity;
    type Query = KindQuery;

    fn identity(&self) -> Result<Identity> {
        // The manifest may leave out the namespace, or give one to a cluster-scoped kind.
        let live = self.object.get().and_then(|it| Object::try_from(it.value.to_json(&Json::Null)).ok());
        let target = live.map_or_else(|| self.declared(None).map(|it| it.object), Ok)?.reference();
        let (api_version, kind) = (target.api_version.as_str().into(), target.kind.as_str().into());
        Ok(Identity { api_version, kind, place: Place::of(target, &self.common) })
    }

    fn from_identity(Identity { api_version, kind, place }: Identity) -> Result<Self> {
        let target = place.target(api_version.text().unwrap_or_default(), kind.text().unwrap_or_default());
        Ok(Self::imported(&target, place.cluster))
    }

    async fn list(query: KindQuery, call: &mut Call) -> Result<Vec<(String, Self)>> {
        let found = |live: Object| {
            let mut found = Self::imported(&live.reference(), query.filter.source.cluster.clone());
            (found.manifest, found.uid) = (Attr::Known(Dynamic::from(&exported(&live))), live.uid().into());
            (live.to_string(), found)
        };
        Ok(query.list(call).await?.into_iter().map(found).collect())
    }
}

/// An imported object as a manifest. A Secret's values stay out of the state and the plan.
fn exported(live: &Object) -> Json {
    let mut json = Declared::new(live.clone()).object.into_json();
    for path in Mark::paths().into_iter().chain([Path::fields(&["metadata", "annotations", LAST_APPLIED])]) {
        path.remove(&mut json);
    }
    if live.is_secret() {
        Path::fields(&["data"]).remove(&mut json);
    }
    json
}
