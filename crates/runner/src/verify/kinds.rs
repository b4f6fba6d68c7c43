//! The kinds that a cluster will have, and stand-ins for those that real clusters get from elsewhere.

use std::collections::{BTreeMap, BTreeSet};

use kubesync_api::sync::{self, SourceFormat, SyncKind};
use kubesync_engine::passes::{Manifest, Scope, Scopes};
use kubesync_objects::{Object, ObjectRef, is_built_in};
use serde_json::json;

use super::Settings;

/// What a cluster serves and Config Sync does not take for granted: a group, its namespaced kinds, and its others.
const SERVED: [(&str, &str, &str); 8] = [
    (
        "admissionregistration.k8s.io",
        "",
        "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding",
    ),
    ("certificates.k8s.io", "", "ClusterTrustBundle"),
    ("events.k8s.io", "Event", ""),
    ("flowcontrol.apiserver.k8s.io", "", "FlowSchema PriorityLevelConfiguration"),
    ("kpt.dev", "ResourceGroup", ""),
    ("networking.k8s.io", "", "IPAddress ServiceCIDR"),
    ("resource.k8s.io", "ResourceClaim ResourceClaimTemplate", "DeviceClass ResourceSlice"),
    ("storage.k8s.io", "CSIStorageCapacity", "VolumeAttributesClass"),
];
/// The groups of tools' own files, and of Config Sync, to which no cluster adds kinds.
const CLOSED: [&str; 5] = ["fn.kpt.dev", "kind.x-k8s.io", "kpt.dev", "kustomize.config.k8s.io", sync::GROUP];

type GroupKind = (String, String);

pub struct Kinds {
    /// The scope of each kind that is known, or assumed.
    pub scopes: Scopes,
    /// The kinds that could come from elsewhere, with the versions that are used.
    foreign: BTreeMap<GroupKind, BTreeSet<String>>,
    /// The CRDs of the revisions.
    defined: BTreeMap<GroupKind, Object>,
    is_repo_sync: bool,
    assumes: bool,
}

fn kind_of(object: &Object) -> GroupKind {
    (object.group().to_owned(), object.kind().to_owned())
}

/// Whether a cluster could get this kind from elsewhere.
pub fn is_open(group: &str, kind: &str) -> bool {
    // In this group, only the operator's own object is ever applied. Any other kind is a misspelt selector or Repo.
    let is_misspelt = group == "configmanagement.gke.io" && kind != "ConfigManagement";
    !is_built_in(group) && !CLOSED.contains(&group) && !is_misspelt
}

impl Kinds {
    pub fn new(settings: &Settings) -> Self {
        let mut scopes = Scope::defined_by(&settings.crds);
        for (group, namespaced, others) in SERVED {
            for (kinds, scope) in [(namespaced, Scope::Namespaced), (others, Scope::Cluster)] {
                scopes.extend(kinds.split_whitespace().map(|kind| ((group.to_owned(), kind.to_owned()), scope)));
            }
        }
        let (is_repo_sync, assumes) = (settings.sync.kind == SyncKind::RepoSync, settings.assumes_kinds);
        Self { scopes, foreign: BTreeMap::new(), defined: BTreeMap::new(), is_repo_sync, assumes }
    }

    /// If kinds are assumed, guesses the scope of each that nothing defines from how its objects are written.
    pub fn note(&mut self, manifests: &[Manifest], format: SourceFormat) {
        let mut own = BTreeSet::new();
        for (crd, (group, kind)) in manifests.iter().filter_map(|it| Some((&it.object, it.object.defined_kind()?))) {
            own.insert((group.to_owned(), kind.to_owned()));
            self.defined.insert((group.to_owned(), kind.to_owned()), crd.clone());
        }
        let mut guessed = Scopes::new();
        for manifest in manifests.iter().filter(|it| self.assumes && is_open(it.object.group(), it.object.kind())) {
            let (object, kind) = (&manifest.object, kind_of(&manifest.object));
            if own.contains(&kind) || (self.scopes.contains_key(&kind) && !self.foreign.contains_key(&kind)) {
                continue;
            }
            let is_in_namespaces = format == SourceFormat::Hierarchy && manifest.top_folder() == "namespaces";
            let looks = Scope::of(self.is_repo_sync || is_in_namespaces || manifest.looks_namespaced());
            let scope = guessed.entry(kind.clone()).or_insert(Scope::Cluster);
            if Scope::granted(object).unwrap_or(looks) == Scope::Namespaced {
                *scope = Scope::Namespaced;
            }
            self.foreign.entry(kind).or_default().extend(object.api_version().split('/').nth(1).map(str::to_owned));
        }
        self.scopes.extend(guessed);
    }

    /// A CRD for each assumed kind, and whether that checks nothing. A kind that a later revision defines gets that CRD.
    pub fn stand_ins(&self) -> impl Iterator<Item = (Object, bool)> {
        self.foreign.iter().map(|(kind, versions)| match self.defined.get(kind) {
            Some(crd) => (crd.clone(), false),
            None => (stand_in(kind, versions, self.scopes.get(kind) == Some(&Scope::Cluster)), true),
        })
    }
}

fn stand_in((group, kind): &GroupKind, versions: &BTreeSet<String>, is_cluster_scoped: bool) -> Object {
    let plural = format!("{}s", kind.to_lowercase());
    let name = format!("{plural}.{group}");
    let mut crd = Object::new(&ObjectRef::new("apiextensions.k8s.io/v1", "CustomResourceDefinition", None, &name));
    crd.set_annotation("api-approved.kubernetes.io", "unapproved, a stand-in");
    let schema = json!({ "openAPIV3Schema": { "type": "object", "x-kubernetes-preserve-unknown-fields": true } });
    let versions = versions.iter().enumerate();
    let versions =
        versions.map(|(at, name)| json!({ "name": name, "served": true, "storage": at == 0, "schema": schema }));
    crd.json_mut()["spec"] = json!({
        "group": group,
        "names": { "kind": kind, "plural": plural },
        "scope": if is_cluster_scoped { "Cluster" } else { "Namespaced" },
        "versions": versions.collect::<Vec<_>>(),
    });
    crd
}
