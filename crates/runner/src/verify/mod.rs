//! Tells whether a folder would sync, and what that would do to a cluster.
//!
//! A [`Folder`] is copied, rendered and read once. [`Verification::new`] puts it through the engine's passes for one
//! cluster name, which may settle the matter. Otherwise [`Verification::sync`] syncs it onto a testbed.

mod admission;
mod findings;
mod folder;
mod kinds;
mod remarks;
mod sync;

use std::time::Duration;

use kubesync_api::sync::{SourceFormat, Stage, SyncError, SyncId};
use kubesync_engine::passes::{Code, Fault, Manifest, Plan, Selection, Target};
use kubesync_objects::Object;

pub use self::{
    findings::{Findings, Location, Problem, Remark},
    folder::Folder,
};
use self::{folder::Revision, kinds::Kinds};

/// What holds for every folder.
pub struct Settings {
    /// The sync to make.
    pub sync: SyncId,
    /// The `ClusterRole` that a RepoSync is bound to.
    pub role: String,
    /// By default, the folder shows it.
    pub format: Option<SourceFormat>,
    /// CRDs to install beforehand.
    pub crds: Vec<Object>,
    /// Whether to stand in for kinds that nothing defines.
    pub assumes_kinds: bool,
    /// Whether the sync has `enableShellInRendering`, which remote bases need.
    pub has_shell: bool,
    /// How long each sync may take.
    pub timeout: Duration,
    /// How long an object that others depend on is waited for.
    pub reconcile_timeout: Duration,
}

/// One folder, for one cluster.
pub struct Verification<'a> {
    folder: &'a Folder,
    settings: &'a Settings,
    cluster_name: &'a str,
    kinds: Kinds,
    /// What the earlier revision declares, if there is one and it gets through the passes.
    earlier: Option<Plan>,
    /// The same of the files on disk.
    now: Option<Plan>,
    /// What is known so far.
    pub findings: Findings,
}

impl<'a> Verification<'a> {
    /// Does all that needs no cluster. Without a name, the cluster is a nameless one.
    pub fn new(folder: &'a Folder, settings: &'a Settings, cluster_name: Option<&'a str>) -> Self {
        let name = cluster_name.unwrap_or_default();
        let select = |revision: &Revision, previous: &[Object]| {
            let target = Target { sync: settings.sync.clone(), format: folder.format, cluster_name: name.to_owned() };
            let manifests = revision.manifests.clone()?;
            Selection::new(manifests, &target, previous).map_err(|faults| revision.problems(faults))
        };
        let mut kinds = Kinds::new(settings);
        let mut plan = |revision: &Revision, selection: Selection| {
            kinds.note(&selection.manifests, folder.format);
            selection.plan(&kinds.scopes, &[]).map_err(|mut faults| {
                // Only a cluster can tell that a kind is unknown.
                faults.retain(|fault: &Fault| fault.code != Code::UnknownKind);
                revision.problems(faults)
            })
        };

        let mut findings = Findings { unjudged: folder.now.obstacle.clone(), ..Findings::default() };
        let earlier = folder.earlier.as_ref().and_then(|revision| {
            findings.unjudged = findings.unjudged.take().or_else(|| revision.obstacle.clone());
            let planned = select(revision, &[]).and_then(|selection| plan(revision, selection));
            findings.earlier_is_unknown = planned.is_err() && revision.copy.top().join(&folder.dir).exists();
            planned.map_err(|problems| findings.earlier_errors = problems).ok()
        });
        let selection = select(&folder.now, earlier.as_ref().map_or(&[], |plan| &plan.objects));
        findings.warnings.clone_from(&folder.now.warnings);
        if let Ok(selection) = &selection {
            findings.warnings.extend(remarks::on_selection(&folder.now, selection, cluster_name));
        }
        let to_copy: Vec<_> = selection.iter().flat_map(Selection::to_copy).map(|it| it.object.clone()).collect();
        let now = selection.and_then(|selection| plan(&folder.now, selection));
        let now = now.map_err(|problems| findings.errors = problems).ok();
        if let Some(plan) = &now {
            findings.warnings.extend(remarks::on_plan(&folder.now, plan));
            findings.warnings.extend(remarks::on_copies(&folder.now, &to_copy, plan));
        }
        if folder.now.obstacle.is_some() {
            findings = Findings { unjudged: findings.unjudged, ..Findings::default() };
        }
        findings.redact(&folder.secrets);
        Self { folder, settings, cluster_name: name, kinds, earlier, now, findings }
    }

    /// Whether no cluster could change the verdict of the built-in engine.
    pub fn is_settled(&self) -> bool {
        self.now.is_none() || self.findings.unjudged.is_some()
    }
}

impl Revision {
    fn problems(&self, faults: Vec<Fault>) -> Vec<Problem> {
        let problem = |fault: Fault| {
            let at = fault.places.iter().map(|place| self.locate(&place.resource.source_path, place.line)).collect();
            let error_resources = fault.places.into_iter().map(|place| place.resource).collect();
            Problem {
                stage: Stage::Source,
                error: SyncError { error_resources, ..fault.code.error(fault.message) },
                at,
            }
        };
        faults.into_iter().map(problem).collect()
    }

    fn declared(&self) -> &[Manifest] {
        self.manifests.as_deref().unwrap_or_default()
    }
}
