//! From a folder to the objects that it wants applied, by Config Sync's rules.
//!
//! ```text
//! Files::load ─> read ─> check each object ─> select for the cluster ─> Selection
//! Selection, and what the cluster has ─> scopes ─> place (hierarchy or unstructured) ─> check the whole ─> Plan
//! ```
//!
//! Only [`Files::load`] does I/O. Each pass reports all of its faults, and one that has any hides the later ones.

mod check;
mod clusters;
mod crd;
mod fault;
mod files;
mod hierarchy;
mod kinds;
mod manifest;
mod names;
mod plan;
mod read;
mod scope;
mod selector;
mod shape;
#[cfg(test)]
mod tests;
mod unstructured;

use kubesync_api::sync::{SourceFormat, SyncId, SyncKind, SyncSpec};
use kubesync_objects::Object;

pub use self::{
    fault::{Fault, Place},
    files::Files,
    manifest::Manifest,
    names::{is_dns_label, is_dns_subdomain},
    plan::Plan,
    read::read,
    scope::{Scope, Scopes},
};
pub use crate::problem::Code;

/// Who reads the folder, and for which cluster.
#[derive(Clone, Debug)]
pub struct Target {
    /// The sync.
    pub sync: SyncId,
    /// How the folder is laid out.
    pub format: SourceFormat,
    /// The name by which selectors know the cluster. It may be empty.
    pub cluster_name: String,
}

impl Target {
    /// The target of a sync with this spec. Only a RootSync can have the hierarchy format, and has it by default.
    pub fn of(sync: SyncId, spec: &SyncSpec, cluster_name: &str) -> Self {
        let format = match sync.kind {
            SyncKind::RootSync => spec.source_format.unwrap_or(SourceFormat::Hierarchy),
            SyncKind::RepoSync => SourceFormat::Unstructured,
        };
        Self { sync, format, cluster_name: cluster_name.to_owned() }
    }

    /// The one namespace that a RepoSync may write to.
    fn own_namespace(&self) -> Option<&str> {
        (self.sync.kind == SyncKind::RepoSync).then_some(&self.sync.namespace)
    }
}

/// The objects that are meant for this cluster. They do not have their namespaces yet.
pub struct Selection {
    target: Target,
    /// The objects that go on.
    pub manifests: Vec<Manifest>,
    /// The objects that cluster selectors left out.
    pub left_out: Vec<Manifest>,
}

impl Selection {
    /// Checks each object by itself, and selects. `previous` are the objects that the sync last applied.
    pub fn new(mut manifests: Vec<Manifest>, target: &Target, previous: &[Object]) -> Result<Self, Vec<Fault>> {
        let mut faults: Vec<_> = manifests.iter().flat_map(|manifest| check::object(manifest, target)).collect();
        faults.extend(crd::check(&manifests, previous));
        faults.extend(fault::namesakes(manifests.iter().filter(|it| it.is(kinds::CLUSTER_SELECTOR))));
        if target.format == SourceFormat::Hierarchy {
            faults.extend(hierarchy::check_files(&manifests));
        }
        fault::refuse(faults)?;

        if target.format == SourceFormat::Hierarchy {
            hierarchy::name_namespaces(&mut manifests);
        }
        let (manifests, left_out) = clusters::select(manifests, &target.cluster_name)?;
        Ok(Self { target: target.clone(), manifests, left_out })
    }

    /// Whether [`Self::plan`] needs the cluster's Namespaces.
    pub fn is_dynamic(&self) -> bool {
        self.target.format == SourceFormat::Unstructured
            && self.target.own_namespace().is_none()
            && self.manifests.iter().any(selector::is_dynamic)
    }

    /// The objects that are copied to the namespaces that a selector picks.
    pub fn to_copy(&self) -> impl Iterator<Item = &Manifest> {
        self.manifests.iter().filter(|it| it.object.annotation(kinds::BY_NAMESPACE_SELECTOR).is_some())
    }

    /// Places the objects and checks them as a whole. `served` are the cluster's kinds, and `live` its Namespaces.
    pub fn plan(self, served: &Scopes, live: &[Object]) -> Result<Plan, Vec<Fault>> {
        let dynamic = self.is_dynamic();
        let Self { target, mut manifests, .. } = self;
        let unknown = scope::assign(&mut manifests, served);
        let place = || {
            scope::check(&manifests, &target)?;
            let placed = match target.format {
                SourceFormat::Hierarchy => hierarchy::place(manifests)?,
                SourceFormat::Unstructured => {
                    unstructured::place(manifests, &target, if dynamic { live } else { &[] })?
                }
            };
            check::whole(placed, &target)
        };
        match place() {
            Ok(placed) => Ok(Plan::new(placed, unknown, &target, dynamic)),
            Err(faults) => Err(unknown.into_iter().chain(faults).collect()),
        }
    }
}
