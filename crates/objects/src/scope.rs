//! Gives objects their namespace without a cluster, so that a plan and its apply name them alike.

use std::collections::HashSet;

use crate::{Object, is_built_in};

/// The built-in kinds that live in no namespace, beside those of the groups that have no others.
const CLUSTER_KINDS: &str = "CSIDriver CSINode ClusterRole ClusterRoleBinding ClusterTrustBundle \
    CertificateSigningRequest DeviceClass IPAddress IngressClass Namespace Node PersistentVolume PodSecurityPolicy \
    PriorityClass ResourceSlice RuntimeClass ServiceCIDR StorageClass VolumeAttachment VolumeAttributesClass";
const CLUSTER_GROUPS: [&str; 4] =
    ["admissionregistration.k8s.io", "apiextensions.k8s.io", "apiregistration.k8s.io", "flowcontrol.apiserver.k8s.io"];

/// Puts in this namespace each object that names none, unless Kubernetes or a CRD among them gives its kind none.
///
/// Any other cluster-scoped kind loses the namespace again when it is applied.
pub fn default_namespace(objects: &mut [Object], namespace: &str) {
    let definitions = objects.iter().filter(|object| object.json()["spec"]["scope"] == "Cluster");
    let defined: HashSet<_> =
        definitions.filter_map(Object::defined_kind).map(|(group, kind)| format!("{kind}.{group}")).collect();
    for object in objects.iter_mut().filter(|object| object.namespace().is_none()) {
        let (group, kind) = (object.group(), object.kind());
        let has_none = CLUSTER_GROUPS.contains(&group)
            || (is_built_in(group) && CLUSTER_KINDS.split_whitespace().any(|name| name == kind))
            || defined.contains(&format!("{kind}.{group}"));
        if !has_none {
            object.set_namespace(Some(namespace));
        }
    }
}
