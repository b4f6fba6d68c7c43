//! The life cycle that `kubesync_patch` and `kubesync_operator_config` share.

use kubesync_objects::{
    Cluster, Path,
    patch::{self, Error, Identity, Memory, OnRemove, Report, Session},
};
use kubesync_plugin::{Attr, Block, Codec as _, Diagnostic, Parsed, Resource, Result, Step};

use crate::{
    Call, Kubesync,
    common::{Common, Private, by_field},
    explain::{Explain, is_verdict, list},
    input,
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
    fn advise(_: &Cluster, _: &patch::Patch) -> impl Future<Output = Option<Diagnostic>> + Send {
        std::future::ready(None)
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
    /// The patch's identity: its name in `managedFields`, and that of its undo record. The default is derived from
    /// the paths that are declared at creation, and is then kept.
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

    /// What depends on the live object cannot be a planned value, since it may change before the apply.
    fn announce(&self, patch: &patch::Patch, preview: Result<Report, Error>, call: &mut Call) -> Result<()> {
        match preview {
            Ok(Report { releases, .. }) if !releases.is_empty() => {
                let manager = self.field_manager.text().unwrap_or_default();
                call.warn(
                    format!("The patch {manager} will release fields of {}", patch.target),
                    list(releases.iter()),
                );
            }
            Err(error @ Error::Invalid(_)) => return Err(error.explain()),
            Err(Error::Cluster(error)) if !is_verdict(&error) => {}
            Ok(_) | Err(Error::Clash { .. }) => {}
            // Another resource of this apply may yet clear the way.
            Err(error) => call.warn(format!("The patch of {} is likely to fail", patch.target), error.explain().detail),
        }
        Ok(())
    }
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
        let Some(mut session) = session.filter(|_| self.is_known()) else { return Ok(()) };
        let identity = prior.filter(|_| !call.is_replacing()).map(Self::identity);
        let target = session.patch.target.id();
        if !call.provider()?.is_redefined(&target.group, &target.kind) {
            self.announce(session.patch, session.preview(identity.as_ref()).await, call)?;
        }
        if let Some(advice) = S::advise(session.cluster, session.patch).await {
            call.report(advice);
        }
        Ok(())
    }

    async fn plan_destroy(&self, call: &mut Call) -> Result<()> {
        let Some(cluster) = self.common.connect_for_checks(call).await? else { return Ok(()) };
        let (patch, memory) = (&self.patch()?, &mut Private::<Memory>::load(call)?.memory);
        self.announce(patch, Session { cluster: &cluster, patch, memory }.preview_destroy(&self.identity()).await, call)
    }

    async fn create(&mut self, call: &mut Call) -> Result<()> {
        let patch = &self.patch()?;
        let (cluster, mut private) = (self.common.connect(call, Phase::Create).await?, Private::<Memory>::default());
        let created =
            Session { cluster: &cluster, patch, memory: &mut private.memory }.create(self.field_manager.text()).await;
        let created = created.map_err(|error| match error {
            // Only a request that got no answer may have gone through.
            Error::Cluster(error) if error.action.starts_with("patch") && error.status().is_none() => {
                error.explain().and(format!(
                    "{} may have been patched. The next apply takes that up; destroy will not see it.",
                    patch.target
                ))
            }
            error => error.explain(),
        });
        let (identity, report) = private.finish(call, created)?;
        (self.field_manager, self.common.nonce) =
            (Attr::Known(identity.manager), Attr::Known(identity.nonce.to_string()));
        warn_of_altered(patch, &report, call);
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
        warn_of_altered(patch, &report, call);
        Ok(())
    }

    async fn delete(&self, call: &mut Call) -> Result<()> {
        let patch = &self.patch()?;
        let (cluster, mut private) = (self.common.connect(call, Phase::Delete).await?, Private::<Memory>::load(call)?);
        let destroyed =
            Session { cluster: &cluster, patch, memory: &mut private.memory }.destroy(&self.identity()).await;
        private.finish(call, destroyed.map(drop).map_err(Explain::explain))
    }
}

fn warn_of_altered(patch: &patch::Patch, report: &Report, call: &mut Call) {
    if !report.altered.is_empty() {
        let summary = format!("The cluster stored other values in {}", patch.target);
        call.warn(summary, format!("A mutating webhook has changed:\n{}", list(report.altered.iter())));
    }
}
