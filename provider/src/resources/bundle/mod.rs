//! `kubesync_bundle`.

mod plan;

use std::collections::BTreeMap;

use kubesync_objects::{
    Cluster, ObjectId, Path,
    bundle::{self, Error, Memory},
    owned::{Declared, Rivals, Terms},
};
use kubesync_plugin::{Attr, Block, Diagnostic, Dynamic, Parsed, Resource, Result};

use super::owning::{Ownership, warn_of_left};
use crate::{
    Call, Kubesync,
    common::{Common, Private},
    explain::{Explain, list},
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
    /// Allow the changes that destroy data: to delete an object and make it anew for the sake of an immutable field; to
    /// do that to all when `name`, `inventory_namespace` or the cluster changes; to prune a Namespace or a CRD that holds
    /// others' objects; and to prune a volume, its claim, a Namespace or a CRD while another of its kind is added.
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
    /// The API version of each object, by `KIND NAMESPACE/NAME`. A plan shows here which come and go. Kinds that
    /// would collide are written `KIND.GROUP`.
    #[tf(computed)]
    objects: Attr<BTreeMap<String, String>>,
    #[tf(flatten)]
    ownership: Ownership,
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

    fn on<'a>(&'a self, cluster: &'a Cluster) -> bundle::Bundle<'a> {
        let [name, namespace] = [&self.name, &self.inventory_namespace].map(|it| it.text().unwrap_or_default());
        let terms = Terms { allow_replace: self.allow_replace.is_true(), ..self.ownership.terms() };
        bundle::Bundle {
            cluster,
            name,
            namespace,
            allow_empty: self.allow_empty.is_true(),
            terms,
            is_handed_over: &|_| false,
        }
    }

    /// Tells whether another resource that has been planned in this run takes a member over.
    fn hand_overs(&self, call: &Call) -> Result<impl Fn(&ObjectId) -> bool + Sync + use<'_>> {
        let (provider, inventory) = (call.provider()?, self.inventory());
        Ok(move |member: &ObjectId| {
            inventory
                .as_ref()
                .is_some_and(|inventory| provider.intents.is_adopted_from(&self.common, inventory, member))
        })
    }
}

fn index(members: &[Declared]) -> Attr<BTreeMap<String, String>> {
    let names = bundle::names(&members.iter().map(|member| member.object.id()).collect::<Vec<_>>());
    Attr::Known(names.into_iter().zip(members.iter().map(|member| member.object.api_version().to_owned())).collect())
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
        if self.common.plan(call) || rekeyed {
            return self.plan_apply(prior, call).await;
        }
        self.intent(self.ownership.holding()).register(&self.common, call)
    }

    async fn plan_destroy(&self, call: &mut Call) -> Result<()> {
        self.plan_removal(call).await
    }

    async fn create(&mut self, call: &mut Call) -> Result<()> {
        let (cluster, mut private) = (self.common.connect(call, Phase::Create).await?, Private::<Memory>::default());
        let (members, nonce) = (self.members(None)?, self.common.ensure_nonce());
        self.objects = index(&members);
        self.note_keys();
        let outcome = self.on(&cluster).apply(members, None, &nonce, &mut private.memory).await;
        let outcome = outcome.map(|left| warn_of_left(&left, call)).map_err(|error| match &error {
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
        match self.on(&cluster).drift(self.members(None)?, &nonce, &mut private.memory).await {
            Ok(None) => return Ok(None),
            Ok(Some(drift)) => self.common.set_drift(drift, &private),
            Err(clash @ Error::Clash(_)) => self.common.set_clash(call, clash.explain()),
            Err(error) => return Err(error.explain()),
        }
        call.set_private(&private)?;
        Ok(Some(self))
    }

    async fn update(&mut self, prior: &Self, call: &mut Call) -> Result<()> {
        let (cluster, mut private) = (self.common.connect(call, Phase::Update).await?, Private::<Memory>::load(call)?);
        let (members, before, nonce) = (self.members(Some(prior))?, prior.members(None)?, self.common.ensure_nonce());
        self.objects = index(&members);
        self.note_keys();
        let bundle = bundle::Bundle { is_handed_over: &self.hand_overs(call)?, ..self.on(&cluster) };
        let outcome = bundle.apply(members, Some(before), &nonce, &mut private.memory).await;
        let outcome = outcome.map(|left| warn_of_left(&left, call));
        private.finish(call, outcome.map_err(Explain::explain))
    }

    async fn delete(&self, call: &mut Call) -> Result<()> {
        let (cluster, private) = (self.common.connect(call, Phase::Delete).await?, Private::<Memory>::load(call)?);
        let nonce = self.common.nonce().unwrap_or_default();
        match self.on(&cluster).destroy(self.members(None)?, &nonce, &private.memory).await {
            Ok(left) => warn_of_left(&left, call),
            Err(clash @ Error::Clash(_)) => call.warn("The bundle's objects stay in the cluster", clash),
            Err(error) => return Err(error.explain()),
        }
        Ok(())
    }
}
