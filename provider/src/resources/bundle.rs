//! `kubesync_bundle`.

use std::collections::BTreeMap;

use kubesync_objects::{
    Cluster, ObjectRef, Path,
    bundle::{self, Error, Memory},
    owned::{self, Declared, Rivals},
};
use kubesync_plugin::{Attr, Block, Codec as _, Diagnostic, Dynamic, Parsed, Resource, Result};

use crate::{
    Call, Kubesync,
    common::{Common, Private, refuse},
    explain::{Explain, is_verdict, list},
    input,
    timeouts::Phase,
};

type Values = Attr<BTreeMap<String, Attr<String>>>;

/// Owns many Kubernetes objects, such as a release's manifest or a rendered chart.
///
/// It applies them in dependency order, and prunes those that leave by their ApplySet label, so that even what a
/// killed apply left is found. See [Manifests and bundles](../guides/manifests.md).
#[derive(Block)]
pub struct Bundle {
    /// The bundle's name. Its inventory is the ConfigMap `kubesync-NAME`.
    #[tf(required)]
    name: Attr<String>,
    /// Where the inventory is kept. The bundle may declare this Namespace itself.
    #[tf(default = "default")]
    inventory_namespace: Attr<String>,
    /// The objects, in any order: text with any number of YAML documents, or a list of objects or of such texts.
    #[tf(required)]
    manifests: Attr<Dynamic>,
    /// Allow a change from some objects to none at all, which deletes them all.
    #[tf(default = false)]
    allow_empty: Attr<bool>,
    /// Let an object be deleted and made anew when a change of an immutable field needs that, and let all be when
    /// `name`, `inventory_namespace` or the cluster changes.
    #[tf(default = false)]
    allow_replace: Attr<bool>,
    /// Fields that are set at creation and then left to others, in every object that has them, such as
    /// `webhooks[name=check.example.com].clientConfig.caBundle`.
    ignore_fields: Attr<Vec<Attr<Parsed<Path>>>>,
    /// Take declared fields from controllers and other tools. Edits made with kubectl are always overruled.
    #[tf(default = false)]
    force_conflicts: Attr<bool>,
    /// More values for the bundle's Secrets, by `NAMESPACE/NAME` and key, as plain text. They reach neither the plan nor
    /// the state. Needs Terraform or OpenTofu 1.11.
    #[tf(write_only)]
    secret_data_wo: Attr<BTreeMap<String, Values>>,
    /// Change this to write `secret_data_wo` again. Otherwise a value is written only if it is new or has been tampered with.
    secret_data_wo_version: Attr<i64>,
    /// The keys of `secret_data_wo` by Secret, so that a plan sees one come or go.
    #[tf(computed)]
    secret_data_wo_keys: Attr<BTreeMap<String, Attr<Vec<String>>>>,
    /// The API version of each object, by `KIND NAMESPACE/NAME`. A plan shows here which come and go.
    #[tf(computed)]
    objects: Attr<BTreeMap<String, String>>,
    #[tf(flatten)]
    common: Common,
}

impl Bundle {
    /// The members, unless parts of them are unknown.
    fn members_if_known(&self, prior: Option<&Self>) -> Result<Option<Vec<Declared>>> {
        let Some(value) = input::known(&self.manifests) else { return Ok(None) };
        let mut members = input::objects(value).map_err(|error| error.at("manifests"))?;
        let rivals = if self.force_conflicts.is_true() { Rivals::Overruled } else { Rivals::OnlyPeople };
        let (ignored, mut secrets) = (input::paths(&self.ignore_fields), BTreeMap::new());
        for member in &mut members {
            (member.rivals, member.ignored) = (rivals, ignored.clone());
            if member.object.is_secret() {
                secrets.insert(
                    format!("{}/{}", member.object.namespace().unwrap_or("default"), member.object.name()),
                    member,
                );
            }
        }
        let rewrite = prior.is_none_or(|prior| prior.secret_data_wo_version != self.secret_data_wo_version);
        for (name, values) in self.secret_data_wo.get().into_iter().flatten() {
            let secret = secrets.get_mut(name).ok_or_else(|| {
                Diagnostic::error("Invalid write-only data", format!("the bundle has no Secret {name}"))
                    .at("secret_data_wo")
            })?;
            input::add_write_only(secret, input::entries(values), rewrite)?;
        }
        Ok(Some(members))
    }

    fn members(&self, prior: Option<&Self>) -> Result<Vec<Declared>> {
        self.members_if_known(prior)?.ok_or_else(|| Diagnostic::bug("the manifests are not known"))
    }

    /// Notes the keys of the write-only values. Returns whether they have changed.
    fn note_keys(&mut self) -> bool {
        let by_secret = |secrets: &BTreeMap<String, Values>| {
            secrets.iter().map(|(name, it)| (name.clone(), input::keys(it))).collect()
        };
        let keys = if self.secret_data_wo.is_unknown() {
            Attr::Unknown
        } else {
            self.secret_data_wo.get().map(by_secret).into()
        };
        std::mem::replace(&mut self.secret_data_wo_keys, keys) != self.secret_data_wo_keys
    }

    fn on<'a>(&'a self, cluster: &'a Cluster, memory: &'a mut Memory) -> bundle::Bundle<'a> {
        let [name, namespace] = [&self.name, &self.inventory_namespace].map(|it| it.text().unwrap_or_default());
        let (allow_empty, allow_replace) = (self.allow_empty.is_true(), self.allow_replace.is_true());
        bundle::Bundle { cluster, name, namespace, allow_empty, allow_replace, memory }
    }

    /// Plans a replacement if this is another bundle than the prior one. That deletes all its objects first.
    async fn plan_move(&self, prior: &Self, cluster: Option<&Cluster>, call: &mut Call) -> Result<bool> {
        let mut moves = (&self.name, &self.inventory_namespace) != (&prior.name, &prior.inventory_namespace);
        if !moves && self.common.changes_cluster(Some(&prior.common)) {
            let (nonce, memory) = (self.common.nonce().unwrap_or_default(), &mut Memory::new());
            moves = match cluster {
                Some(cluster) => !self.on(cluster, memory).is_marked(&nonce).await.map_err(Explain::explain)?,
                None => true,
            };
        }
        if moves && !self.allow_replace.is_true() {
            let detail = "With another name, inventory_namespace or cluster it is another bundle, so all its objects would be deleted and made anew.";
            return Err(Diagnostic::error("The change needs a replacement", detail)
                .and("If this is meant, set `allow_replace = true`."));
        }
        ["name", "inventory_namespace", "cluster"]
            .into_iter()
            .filter(|_| moves)
            .for_each(|attribute| call.replace(attribute));
        Ok(moves)
    }

    /// A create takes up an inventory of its name, since a killed apply may have left it. It may be a live bundle's too.
    async fn warn_of_takeover(&self, members: Vec<Declared>, cluster: &Cluster, call: &mut Call) {
        let pruned = self.on(cluster, &mut Memory::new()).would_prune(members).await.unwrap_or_default();
        if !pruned.is_empty() {
            let summary =
                format!("A bundle named {} exists, and will be taken over", self.name.text().unwrap_or_default());
            let advice = "If that is another resource's bundle, choose another name. These objects will be deleted:";
            call.warn(summary, format!("{advice}\n{}", list(pruned.iter())));
        }
    }

    async fn review(&self, prior: &Self, members: Vec<Declared>, cluster: &Cluster, call: &mut Call) -> Result<()> {
        let (mut memory, provider) = (Private::<Memory>::load(call)?.memory, call.provider()?);
        let drifted: Vec<_> = prior.common.drift.get().into_iter().flat_map(BTreeMap::keys).collect();
        let mut review = match self.on(cluster, &mut memory).review(members, prior.members(None)?, &drifted).await {
            Err(Error::Owned(owned::Error::Cluster(_))) => return Ok(()),
            review => review.map_err(Explain::explain)?,
        };
        review.refused.retain(|(id, error)| is_verdict(error) && !provider.is_redefined(&id.group, &id.kind));
        let mut failures: Vec<_> = review.refused.into_iter().map(|(_, error)| error.into()).collect();
        for (id, reason) in review.replaced {
            if self.allow_replace.is_true() {
                call.warn(format!("{id} will be deleted and made anew"), reason);
            } else {
                let object = ObjectRef::new("", &id.kind, id.namespace.as_deref(), &id.name).into();
                failures.push(owned::Error::NeedsReplacement { object, reason });
            }
        }
        if failures.is_empty() {
            return Ok(());
        }
        refuse(call, "the bundle", Error::Members { failures, written: Vec::new() }.explain())
    }
}

fn index(members: &[Declared]) -> Attr<BTreeMap<String, String>> {
    Attr::Known(
        members.iter().map(|member| (member.object.to_string(), member.object.api_version().to_owned())).collect(),
    )
}

impl Resource for Bundle {
    type Provider = Kubesync;
    const NAME: &str = "kubesync_bundle";

    fn validate(&self) -> Vec<Diagnostic> {
        let valid = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-.".contains(c);
        let bad_name =
            self.name.text().is_some_and(|name| !name.ends_with(char::is_alphanumeric) || !name.chars().all(valid));
        let bad_name = bad_name
            .then(|| Diagnostic::error("Invalid value", "a name has lower-case letters, digits, - and .").at("name"));
        bad_name.into_iter().chain(self.members_if_known(None).err()).collect()
    }

    async fn plan(&mut self, prior: Option<&Self>, call: &mut Call) -> Result<()> {
        let rekeyed = self.note_keys();
        if !self.common.plan(call) && !rekeyed {
            return Ok(());
        }
        let (cluster, members) = (self.common.connect_for_checks(call).await?, self.members_if_known(prior)?);
        self.objects = members.as_deref().map_or(Attr::Unknown, index);
        let provider = call.provider()?;
        if let Some(members) = &members {
            bundle::check(members).map_err(|error| error.explain().at("manifests"))?;
            for member in members {
                provider.note_change(&member.object);
            }
        }
        let Some(prior) = prior else {
            if let Some((members, cluster)) =
                members.zip(cluster).filter(|_| self.name.get().and(self.inventory_namespace.get()).is_some())
            {
                self.warn_of_takeover(members, &cluster, call).await;
            }
            return Ok(());
        };
        if self.plan_move(prior, cluster.as_ref(), call).await? {
            return Ok(());
        }
        let had = prior.objects.get().map_or(0, BTreeMap::len);
        match (members, cluster) {
            (Some(members), _) if members.is_empty() && had > 0 && !self.allow_empty.is_true() => {
                Err(Error::Emptied(had).explain())
            }
            (Some(members), Some(cluster)) if self.secret_data_wo.clone().encode().is_known() => {
                self.review(prior, members, &cluster, call).await
            }
            _ => Ok(()),
        }
    }

    async fn create(&mut self, call: &mut Call) -> Result<()> {
        let (cluster, mut private) = (self.common.connect(call, Phase::Create).await?, Private::<Memory>::default());
        let (members, nonce) = (self.members(None)?, self.common.ensure_nonce());
        self.objects = index(&members);
        self.note_keys();
        let outcome = self.on(&cluster, &mut private.memory).apply(members, None, &nonce).await.map_err(|error| match &error {
            Error::Members { written, .. } if !written.is_empty() => {
                let left = list(written.iter());
                error.explain().and(format!(
                    "Nothing was deleted. The inventory and these objects stay in the cluster. The next apply takes them up; destroy will not see them.\n{left}"
                ))
            }
            _ => error.explain(),
        });
        private.finish(call, outcome)
    }

    async fn read(mut self, call: &mut Call) -> Result<Option<Self>> {
        let Some(cluster) = self.common.connect_if_known(call).await? else { return Ok(Some(self)) };
        let (mut private, nonce) = (Private::<Memory>::load(call)?, self.common.nonce().unwrap_or_default());
        match self.on(&cluster, &mut private.memory).drift(self.members(None)?, &nonce).await {
            Ok(None) => return Ok(None),
            Ok(Some(drift)) => self.common.set_drift(drift, &private),
            Err(clash @ Error::Owned(owned::Error::Clash(_))) => self.common.set_clash(call, clash.explain()),
            Err(error) => return Err(error.explain()),
        }
        Ok(Some(self))
    }

    async fn update(&mut self, prior: &Self, call: &mut Call) -> Result<()> {
        let (cluster, mut private) = (self.common.connect(call, Phase::Update).await?, Private::<Memory>::load(call)?);
        let (members, before, nonce) = (self.members(Some(prior))?, prior.members(None)?, self.common.ensure_nonce());
        self.objects = index(&members);
        self.note_keys();
        let outcome = self.on(&cluster, &mut private.memory).apply(members, Some(before), &nonce).await;
        private.finish(call, outcome.map_err(Explain::explain))
    }

    async fn delete(&self, call: &mut Call) -> Result<()> {
        let (cluster, nonce) =
            (self.common.connect(call, Phase::Delete).await?, self.common.nonce().unwrap_or_default());
        self.on(&cluster, &mut Memory::new()).destroy(self.members(None)?, &nonce).await.map_err(Explain::explain)
    }
}
