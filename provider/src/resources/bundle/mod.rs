//! `kubesync_bundle`.
//!
//! A plan loads the [`source`], recalls the [`former`] objects, makes a [`revision`] of the two, and describes its
//! [`changes`]. Terraform plans again just before it applies, and the apply takes that plan's revision.

mod apply;
mod changes;
mod chart;
mod files;
mod former;
mod gateway;
mod members;
mod plan;
mod revision;
mod source;

use std::collections::BTreeMap;

use kubesync_objects::{
    Cluster, Object, ObjectId, Path,
    bundle::{self, Memory},
    owned::Terms,
};
use kubesync_plugin::{Attr, Block, Blocks, Diagnostic, Dynamic, Parsed, Resource, Result};

pub use self::revision::Planned;
use self::{chart::Helm, members::Override, source::Source};
use super::owning::Ownership;
use crate::{
    Call, Kubesync,
    common::{Common, Private},
    explain::DESTROY_ANYWAY,
    input,
};

type Values = Attr<BTreeMap<String, Attr<String>>>;

/// Owns many Kubernetes objects: those of a Helm chart, a kustomization, a folder or a release's manifest.
///
/// It applies them in dependency order, and prunes those that leave by their ApplySet label, so that even what a
/// killed apply left is found. Give one of `manifests`, `path` and `helm`. See [Bundles](../guides/bundles.md) and
/// [Helm charts](../guides/charts.md).
#[derive(Block, Default)]
pub struct Bundle {
    /// The bundle's name, which a chart sees as that of its release. Its inventory is the ConfigMap `kubesync-NAME`.
    #[tf(required)]
    name: Attr<String>,
    /// The namespace of the members that name none. By default, `default`.
    namespace: Attr<String>,
    /// Make `namespace` if it is missing. It is no member, so a destroy leaves it.
    create_namespace: Attr<bool>,
    /// Where the inventory is kept. By default, the `namespace` that the bundle was made with. The bundle may declare
    /// this Namespace itself.
    #[tf(or_computed)]
    inventory_namespace: Attr<String>,
    /// The objects, in any order: text with any number of YAML documents, or a list of objects or of such texts.
    manifests: Attr<Dynamic>,
    /// A file of manifests, a folder of them, or a kustomization. Its text reaches neither the plan nor the state.
    path: Attr<String>,
    /// A chart. What it renders reaches neither the plan nor the state.
    #[tf(block)]
    helm: Attr<Helm>,
    /// Changes members before they are applied, in the order of the blocks. One that matches nothing is an error.
    #[tf(block)]
    r#override: Attr<Blocks<Override>>,
    /// After each apply, wait until every member is ready.
    wait: Attr<bool>,
    /// Allow a bundle to lose all its objects, and a `path` to have none.
    #[tf(default = false)]
    allow_empty: Attr<bool>,
    /// Allow the changes that destroy data: to delete an object and make it anew for the sake of an immutable field; to
    /// do that to all when `name`, `namespace`, `inventory_namespace` or the cluster changes; to prune a Namespace or a CRD that holds
    /// others' objects; and to prune a volume, its claim, a Namespace or a CRD while another of its kind is added.
    #[tf(default = false)]
    allow_replace: Attr<bool>,
    /// Fields that are set at creation and then left to others, in every object that has them, such as
    /// `webhooks[name=check.example.com].clientConfig.caBundle`.
    ignore_fields: Attr<Vec<Attr<Parsed<Path>>>>,
    /// Take declared fields from controllers and other tools. Edits made with kubectl are always overruled.
    #[tf(default = false)]
    force_conflicts: Attr<bool>,
    /// Name the fields in `changes` and `drift`, and show none of their values. Otherwise only what
    /// [looks like a credential](../guides/manifests.md#what-a-plan-hides) is hidden.
    hide_values: Attr<bool>,
    /// More values for the bundle's Secrets, by `NAMESPACE/NAME` and key, as plain text. They reach neither the plan nor
    /// the state. Needs Terraform or OpenTofu 1.11.
    #[tf(write_only)]
    secret_data_wo: Attr<BTreeMap<String, Values>>,
    /// Change this to write `secret_data_wo` again. Otherwise a value is written only if it is new or has been tampered with.
    secret_data_wo_version: Attr<i64>,
    /// The keys of `secret_data_wo` by Secret, so that a plan sees one come or go.
    #[tf(computed)]
    secret_data_wo_keys: Attr<BTreeMap<String, Attr<Vec<String>>>>,
    /// The API version of each object, by `KIND NAMESPACE/NAME`, or by `KIND NAME` if its manifest names no namespace.
    /// A plan shows here which come and go. Kinds that would collide are written `KIND.GROUP`.
    #[tf(computed)]
    objects: Attr<BTreeMap<String, String>>,
    /// In a plan: each field that changes, with its old and its new value, and the hooks that will run.
    #[tf(computed)]
    changes: Attr<BTreeMap<String, String>>,
    /// A hash of the objects of `path`, or of the chart and its settings. It changes when they do.
    #[tf(computed)]
    digest: Attr<String>,
    #[tf(flatten)]
    ownership: Ownership,
    #[tf(flatten)]
    common: Common,
}

impl Bundle {
    fn on<'a>(&'a self, cluster: &'a Cluster) -> bundle::Bundle<'a> {
        let [name, namespace] = [&self.name, &self.inventory_namespace].map(|it| it.text().unwrap_or_default());
        let terms = Terms { allow_replace: self.allow_replace.is_true(), ..self.ownership.terms() };
        bundle::Bundle {
            cluster,
            name,
            namespace,
            allow_empty: self.allow_empty.is_true(),
            succeeds: None,
            terms,
            is_handed_over: &|_| false,
        }
    }

    fn inventory(&self) -> Option<ObjectId> {
        Some(bundle::inventory(self.name.text()?, self.inventory_namespace.text()?).id())
    }

    fn namespace(&self) -> &str {
        self.namespace.text().unwrap_or("default")
    }

    fn runs_hooks(&self) -> bool {
        self.helm.get().is_some_and(|helm| helm.hooks.is_true())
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

    /// A state that names a Helm release or a bundle, and has never been applied.
    fn named(namespace: &str, name: &str, cluster: Attr<String>) -> Self {
        let (name, namespace): (Attr<String>, Attr<String>) = (name.into(), namespace.into());
        let common = Common { cluster, ..Common::default() };
        Self { name, inventory_namespace: namespace.clone(), namespace, common, ..Self::default() }
    }
}

/// The value of `objects`.
fn index(objects: &[Object]) -> Attr<BTreeMap<String, String>> {
    let names = bundle::names(&objects.iter().map(Object::id).collect::<Vec<_>>());
    Attr::Known(names.into_iter().zip(objects.iter().map(|object| object.api_version().to_owned())).collect())
}

impl Resource for Bundle {
    type Provider = Kubesync;
    const NAME: &str = "kubesync_bundle";

    fn validate(&self) -> Vec<Diagnostic> {
        let invalid = |attribute, detail| Diagnostic::error("Invalid value", detail).at(attribute);
        let valid = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-.".contains(c);
        let mut errors = Vec::new();
        for (attribute, value) in [("name", &self.name), ("namespace", &self.namespace)] {
            if value.text().is_some_and(|name| !name.ends_with(char::is_alphanumeric) || !name.chars().all(valid)) {
                errors.push(invalid(attribute, "a name has lower-case letters, digits, - and ."));
            }
        }
        if self.create_namespace.is_true() && self.namespace.is_null() {
            errors.push(invalid("create_namespace", "there is no `namespace` to make."));
        }
        errors.extend(self.check_source().err());
        errors
    }

    async fn plan(&mut self, prior: Option<&Self>, call: &mut Call) -> Result<()> {
        if prior.is_none() && !call.is_configured("inventory_namespace") && !self.namespace.is_unknown() {
            self.inventory_namespace = self.namespace().into();
        }
        let rekeyed = self.note_keys();
        let source = self.load(call).await.map_err(|it| if prior.is_some() { it.and(DESTROY_ANYWAY) } else { it })?;
        if prior.is_some_and(|prior| prior.digest != self.digest) {
            call.note_change();
        }
        if self.common.plan(call) || rekeyed {
            return self.plan_apply(source, prior, call).await;
        }
        let members = match source {
            Source::Text(text) => text.members,
            Source::Chart(_) | Source::Unknown => self.members_offline(call)?,
        };
        self.intent(Some(&members), self.ownership.holding()).register(&self.common, call)
    }

    async fn plan_destroy(&self, call: &mut Call) -> Result<()> {
        self.plan_removal(call).await
    }

    async fn create(&mut self, call: &mut Call) -> Result<()> {
        self.apply(None, call).await
    }

    async fn read(self, call: &mut Call) -> Result<Option<Self>> {
        Self { changes: Attr::Null, ..self }.refresh(call).await
    }

    async fn update(&mut self, prior: &Self, call: &mut Call) -> Result<()> {
        self.apply(Some(prior), call).await
    }

    async fn delete(&self, call: &mut Call) -> Result<()> {
        self.destroy(call).await
    }

    fn import(id: &str, _: &mut Call) -> Result<Self> {
        let (target, cluster) = input::import_id(id, Some(("v1", "ConfigMap"))).ok_or_else(|| {
            let forms = "Write NAMESPACE/NAME of a Helm release or of a bundle's inventory; or namespace=…,name=…, \
                         with cluster=… for a named connection.";
            input::invalid_import_id(id, forms)
        })?;
        Ok(Self::named(target.namespace.as_deref().unwrap_or("default"), &target.name, cluster))
    }

    fn move_from(source: &str, state: serde_json::Value, call: &mut Call) -> Result<Self> {
        let Some(name) = state["name"].as_str().filter(|_| source == "helm_release") else {
            let error = Diagnostic::error("This move is not supported", format!("a {source} is not a Helm release."));
            return Err(error.and("Drop it from the state with a `removed` block, and set `adopt = true` here."));
        };
        call.set_private(&Private::<Memory> { moved: true, ..Private::default() })?;
        Ok(Self::named(state["namespace"].as_str().unwrap_or("default"), name, Attr::Null))
    }
}
