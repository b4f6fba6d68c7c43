//! The life cycle that `kubesync_patch` and `kubesync_operator_config` share.

use kubesync_objects::{
    Cluster, Path,
    patch::{self, Error, Identity, Memory, OnRemove, Session},
};
use kubesync_plugin::{Attr, Block, Codec as _, Diagnostic, Parsed, Resource, Result, Step};

use super::patch_plan::{Announcer, is_by_policy};
use crate::{
    Call, Kubesync,
    common::warn_unchecked,
    common::{Common, Private, by_field},
    explain::Explain,
    input, overlaps,
    timeouts::Phase,
};

/// The name of a field manager, which must also be valid in an annotation's key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Manager(String);

impl std::str::FromStr for Manager {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let plain = |c: char| c.is_ascii_alphanumeric();
        if name.len() > 63
            || !name.starts_with(plain)
            || !name.ends_with(plain)
            || !name.chars().all(|c| plain(c) || "-_.".contains(c))
        {
            return Err("a field manager has up to 63 letters and digits, with -, _ or . between them".to_owned());
        }
        // A destroy removes all that its manager owns.
        if name == kubesync_objects::owned::MANAGER || name.starts_with("kubectl") {
            return Err(format!("{name:?} is another writer's name; a patch needs one of its own"));
        }
        Ok(Self(name.to_owned()))
    }
}

/// What tells the two resources apart: how they name the object and its fields.
pub trait Subject: Block + Send + Sync + 'static {
    const RESOURCE: &str;

    /// The patch as far as it is known, without the shared settings.
    fn patch(&self) -> Result<patch::Patch>;

    fn is_known(&self) -> bool;

    /// Mistakes that do not keep it from being a patch.
    fn problems(&self) -> Vec<Diagnostic> {
        Vec::new()
    }

    /// A warning for the plan of a change.
    fn advise(_: &Cluster, _: &patch::Patch) -> impl Future<Output = Result<Option<Diagnostic>, Error>> + Send {
        std::future::ready(Ok(None))
    }
}

#[derive(Block)]
pub struct Patching<S: Subject> {
    #[tf(flatten)]
    subject: S,
    #[tf(flatten)]
    common: Common,
    /// JSON Pointers to fields that must not exist, in the server's spelling: `/metadata/labels/legacy`. They may
    /// not index a list.
    absent: Attr<Vec<Attr<String>>>,
    /// What becomes of a field that leaves the configuration, or at destroy: `restore` makes it what it was before,
    /// `delete` deletes it, and `keep` leaves it. A field that someone else has changed since always stays.
    #[tf(default = "restore")]
    on_remove: Attr<Parsed<OnRemove>>,
    /// Leaves the patched values in place at destroy, whatever `on_remove` says. The undo record still goes. Apply a
    /// change of it before the destroy.
    keep_on_destroy: Attr<bool>,
    /// The patch's identity: its name in `managedFields`, and that of its undo record. The default is derived from
    /// the paths that are declared at creation, and is then kept. It has up to 63 letters and digits, with `-`, `_`
    /// or `.` between them.
    #[tf(or_computed, replace)]
    field_manager: Attr<String>,
}

impl<S: Subject> Patching<S> {
    /// The patch, as far as it is known.
    fn patch(&self) -> Result<patch::Patch> {
        let mut patch = self.subject.patch()?;
        for (index, pointer) in input::strings(&self.absent).iter().enumerate() {
            let invalid = |error| Diagnostic::error("Invalid pointer", error).at(Step::Index(index)).at("absent");
            patch.absent.push(Path::from_pointer(pointer).map_err(invalid)?);
        }
        patch.on_remove = self.on_remove.get().map(|on_remove| **on_remove).unwrap_or_default();
        if let Some(Err(problem)) = self.field_manager.text().map(str::parse::<Manager>) {
            return Err(Diagnostic::error("Invalid value", problem).at("field_manager"));
        }
        patch.check().map_err(|error| Error::from(error).explain())?;
        Ok(patch)
    }

    fn is_known(&self) -> bool {
        !self.on_remove.is_unknown() && self.absent.clone().encode().is_known()
    }

    fn identity(&self) -> Identity {
        Identity {
            manager: self.field_manager.text().unwrap_or_default().to_owned(),
            nonce: self.common.nonce().unwrap_or_default(),
        }
    }

    fn patch_to_destroy(&self) -> Result<patch::Patch> {
        let patch = self.patch()?;
        Ok(if self.keep_on_destroy == Attr::Known(true) {
            patch::Patch { on_remove: OnRemove::Keep, ..patch }
        } else {
            patch
        })
    }

    fn announcer<'a>(&'a self, patch: &'a patch::Patch) -> Announcer<'a> {
        Announcer { patch, manager: self.field_manager.text() }
    }
}

/// Gives the ways out, unless another try may do.
fn explain_failed_destroy(error: Error) -> Diagnostic {
    if matches!(&error, Error::Cluster(error) if error.status().is_none()) {
        return error.explain();
    }
    error.explain().and(
        "To give up restoring, apply `keep_on_destroy = true` and destroy again. If the object cannot be written at \
         all, forget the resource with `terraform state rm`, which leaves the undo record there too.",
    )
}

impl<S: Subject> Resource for Patching<S> {
    type Provider = Kubesync;
    const NAME: &str = S::RESOURCE;

    fn validate(&self) -> Vec<Diagnostic> {
        self.subject.problems().into_iter().chain(self.patch().err()).collect()
    }

    /// Has the server check a change, and says what it releases.
    async fn plan(&mut self, prior: Option<&Self>, call: &mut Call) -> Result<()> {
        let patch = self.subject.is_known().then_some(self.patch()?);
        if !self.common.plan(call) {
            return Ok(());
        }
        let checkable = self.common.connect_for_checks(call).await?.zip(patch);
        let memory = &mut Private::<Memory>::load(call)?.memory;
        let mut session = checkable.as_ref().map(|(cluster, patch)| Session { cluster, patch, memory });
        if self.common.changes_cluster(prior.map(|prior| &prior.common)) {
            let is_there = match &mut session {
                Some(session) => session.is_marked(&self.identity()).await.map_err(Explain::explain)?,
                None => false,
            };
            if !is_there {
                call.replace("cluster");
            }
        }
        if !self.subject.is_known() || !self.is_known() {
            warn_unchecked(call, "A patch is not known until the apply.");
            return Ok(());
        }
        let Some(mut session) = session else { return Ok(()) };
        let (patch, provider) = (session.patch, call.provider()?);
        let target = patch.target.id();
        let preview = match prior {
            _ if provider.is_redefined(&target.group, &target.kind) => {
                warn_unchecked(call, format!("The CRD of {target} changes in this run, so its patch cannot be tried."));
                Ok(patch::Report::default())
            }
            // Terraform plans a replacement a second time, as a create.
            Some(_) if call.is_replacing() => return Ok(()),
            Some(prior) => session.preview(&prior.identity()).await,
            None => session.preview_create(self.field_manager.text()).await,
        };
        if matches!(preview, Err(Error::NoTarget(_))) {
            let fields = session.fields().await.map_err(Explain::explain)?;
            overlaps::note_patch(&patch.target, self.field_manager.text(), fields, &self.common, call)?;
        }
        // Policies and quotas judge by other objects too.
        let may_clear = provider.is_changing(&patch.target)
            || (preview.as_ref().is_err_and(is_by_policy) && provider.is_changing_anything());
        self.announcer(patch).preview(preview, !may_clear, call)?;
        provider.note_changing(&patch.target);
        match S::advise(session.cluster, patch).await {
            Ok(advice) => advice.into_iter().for_each(|advice| call.report(advice)),
            Err(error) => self.announcer(patch).preview(Err(error), false, call)?,
        }
        Ok(())
    }

    async fn plan_destroy(&self, call: &mut Call) -> Result<()> {
        let Some(cluster) = self.common.connect_for_checks(call).await? else { return Ok(()) };
        let (patch, memory) = (&self.patch_to_destroy()?, &mut Private::<Memory>::load(call)?.memory);
        let preview = Session { cluster: &cluster, patch, memory }.preview_destroy(&self.identity()).await;
        call.provider()?.note_changing(&patch.target);
        // What is destroyed before it may clear the way.
        self.announcer(patch).preview(preview, false, call)
    }

    async fn create(&mut self, call: &mut Call) -> Result<()> {
        let patch = &self.patch()?;
        let (cluster, mut private) = (self.common.connect(call, Phase::Create).await?, Private::<Memory>::default());
        let created =
            Session { cluster: &cluster, patch, memory: &mut private.memory }.create(self.field_manager.text()).await;
        let mut created = created.map_err(Explain::explain);
        if private.memory.may_have_written() {
            let left = format!(
                "{} may have been patched. The next apply takes that up; destroy will not see it.",
                patch.target
            );
            created = created.map_err(|error| error.and(left));
        }
        let (identity, report) = private.finish(call, created)?;
        (self.field_manager, self.common.nonce) =
            (Attr::Known(identity.manager), Attr::Known(identity.nonce.to_string()));
        self.announcer(patch).outcome(&report, call);
        Ok(())
    }

    async fn read(mut self, call: &mut Call) -> Result<Option<Self>> {
        let Some(cluster) = self.common.connect_if_known(call).await? else { return Ok(Some(self)) };
        let (patch, mut private) = (&self.patch()?, Private::<Memory>::load(call)?);
        match (Session { cluster: &cluster, patch, memory: &mut private.memory }).drift(&self.identity()).await {
            Ok(None) => return Ok(None),
            Ok(Some(drift)) => self.common.set_drift(by_field(drift), &private),
            Err(clash @ Error::Clash { .. }) => self.common.set_clash(call, clash.explain()),
            Err(error) => return Err(error.explain()),
        }
        call.set_private(&private)?;
        Ok(Some(self))
    }

    async fn update(&mut self, _: &Self, call: &mut Call) -> Result<()> {
        let patch = &self.patch()?;
        let (cluster, mut private) = (self.common.connect(call, Phase::Update).await?, Private::<Memory>::load(call)?);
        let updated = Session { cluster: &cluster, patch, memory: &mut private.memory }.update(&self.identity()).await;
        let report = private.finish(call, updated.map_err(Explain::explain))?;
        self.announcer(patch).outcome(&report, call);
        Ok(())
    }

    async fn delete(&self, call: &mut Call) -> Result<()> {
        let patch = &self.patch_to_destroy()?;
        let (cluster, mut private) = (self.common.connect(call, Phase::Delete).await?, Private::<Memory>::load(call)?);
        let destroyed =
            Session { cluster: &cluster, patch, memory: &mut private.memory }.destroy(&self.identity()).await;
        let report = private.finish(call, destroyed.map_err(explain_failed_destroy))?;
        self.announcer(patch).outcome(&report, call);
        Ok(())
    }
}
