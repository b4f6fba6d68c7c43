//! Whether each object's kind is namespaced, and the rules that follow from that.

use std::collections::HashMap;

use kubesync_objects::Object;

use super::{
    Code, Fault, Manifest, Target, crd, fault,
    kinds::{BY_NAMESPACE_SELECTOR, NAMESPACE_SELECTOR},
};

/// Where the objects of a kind live.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// In no namespace.
    Cluster,
    /// In a namespace.
    Namespaced,
}

/// Scopes by group and kind.
pub type Scopes = HashMap<(String, String), Scope>;

/// The kinds that Config Sync takes for granted, served or not: a group, its namespaced kinds, and its others.
const GRANTED: [(&str, &str, &str); 27] = [
    (
        "",
        "ConfigMap Endpoints Event LimitRange PersistentVolumeClaim Pod PodTemplate ReplicationController \
         ResourceQuota Secret Service ServiceAccount",
        "Namespace Node PersistentVolume",
    ),
    ("admissionregistration.k8s.io", "", "MutatingWebhookConfiguration ValidatingWebhookConfiguration"),
    ("anthos.cloud.google.com", "Validator", ""),
    ("apiextensions.k8s.io", "", "CustomResourceDefinition"),
    ("apiregistration.k8s.io", "", "APIService"),
    ("apps", "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet", ""),
    ("autoscaling", "HorizontalPodAutoscaler", ""),
    ("batch", "CronJob Job", ""),
    ("certificates.k8s.io", "", "CertificateSigningRequest"),
    ("cloud.google.com", "BackendConfig", ""),
    ("clusterregistry.k8s.io", "", "Cluster"),
    (
        "configmanagement.gke.io",
        "",
        "ClusterConfig ClusterSelector ConfigManagement HierarchyConfig NamespaceConfig NamespaceSelector Repo",
    ),
    ("configsync.gke.io", "Environment RepoSync ResourceGroup RootSync", ""),
    ("coordination.k8s.io", "Lease", ""),
    ("discovery.k8s.io", "EndpointSlice", ""),
    ("kpt.dev", "Kptfile", ""),
    ("migration.k8s.io", "", "StorageState StorageVersionMigration"),
    ("networking.gke.io", "FrontendConfig ManagedCertificate ServiceNetworkEndpointGroup", ""),
    ("networking.k8s.io", "Ingress NetworkPolicy", "IngressClass"),
    ("node.k8s.io", "", "RuntimeClass"),
    ("nodemanagement.gke.io", "UpdateInfo", ""),
    ("policy", "PodDisruptionBudget", "PodSecurityPolicy"),
    ("rbac.authorization.k8s.io", "Role RoleBinding", "ClusterRole ClusterRoleBinding"),
    ("scalingpolicy.kope.io", "ScalingPolicy", ""),
    ("scheduling.k8s.io", "", "PriorityClass"),
    ("snapshot.storage.k8s.io", "VolumeSnapshot", "VolumeSnapshotClass VolumeSnapshotContent"),
    ("storage.k8s.io", "", "CSIDriver CSINode StorageClass VolumeAttachment"),
];

impl Scope {
    /// The scope of a kind that discovery describes so.
    pub fn of(namespaced: bool) -> Self {
        if namespaced { Self::Namespaced } else { Self::Cluster }
    }

    /// The scope of an object's kind, if Config Sync knows it without asking the cluster.
    pub fn granted(object: &Object) -> Option<Self> {
        let (_, namespaced, others) = GRANTED.iter().find(|(group, ..)| *group == object.group())?;
        let lists = |kinds: &str| kinds.split(' ').any(|kind| kind == object.kind());
        (lists(namespaced) || lists(others)).then(|| Self::of(lists(namespaced)))
    }

    /// The kinds that these objects define, as far as they are CRDs that serve a version.
    pub fn defined_by<'a>(objects: impl IntoIterator<Item = &'a Object>) -> Scopes {
        objects.into_iter().filter_map(crd::defined_scope).collect()
    }
}

/// Gives each object its scope, and reports those of unknown kinds. The source's own CRDs come first.
pub fn assign(manifests: &mut [Manifest], served: &Scopes) -> Vec<Fault> {
    let (defined, mut unknown) = (Scope::defined_by(manifests.iter().map(|it| &it.object)), Vec::new());
    for manifest in manifests {
        let object = &manifest.object;
        let kind = (object.group().to_owned(), object.kind().to_owned());
        manifest.scope = defined.get(&kind).copied().or_else(|| Scope::granted(object)).or(served.get(&kind).copied());
        if manifest.scope.is_none() {
            let message = format!(
                "the cluster does not serve {} in {}, and the source has no CRD for it",
                kind.1,
                object.api_version()
            );
            unknown.push(manifest.fault(Code::UnknownKind, &[], message));
        }
    }
    unknown
}

pub fn check(manifests: &[Manifest], target: &Target) -> Result<(), Vec<Fault>> {
    let mut faults: Vec<_> = manifests.iter().filter_map(|manifest| check_one(manifest, target)).collect();
    faults.extend(fault::namesakes(manifests.iter().filter(|it| it.is(NAMESPACE_SELECTOR))));
    fault::refuse(faults)
}

fn check_one(manifest: &Manifest, target: &Target) -> Option<Fault> {
    let (object, field) = (&manifest.object, ["metadata", "namespace"]);
    let (has_namespace, has_selector) =
        (object.namespace().is_some(), object.annotation(BY_NAMESPACE_SELECTOR).is_some());
    Some(match manifest.scope? {
        Scope::Cluster if target.own_namespace().is_some() => {
            manifest.fault(Code::OutOfScope, &["kind"], "a RepoSync cannot declare a cluster-scoped object")
        }
        Scope::Cluster if has_namespace => {
            let message = "a cluster-scoped object must not name a namespace, or be in a Namespace's folder";
            manifest.fault(Code::NamespaceOnClusterScoped, &field, message)
        }
        Scope::Cluster if has_selector => {
            let message = "a cluster-scoped object cannot have a namespace selector";
            manifest.annotation_fault(Code::MisplacedSelector, BY_NAMESPACE_SELECTOR, message)
        }
        Scope::Namespaced if has_namespace && has_selector => {
            let message =
                "an object with a namespace selector must not name a namespace, or be in a Namespace's folder";
            manifest.fault(Code::NamespaceAndSelector, &field, message)
        }
        _ => return None,
    })
}
