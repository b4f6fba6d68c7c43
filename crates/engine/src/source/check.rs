//! The rules that each declared object must keep by itself.

use kubesync_api::{keys, sync::SyncId};
use kubesync_objects::{Object, ObjectRef};

use crate::problem::Code;

const RESERVED_PREFIXES: [&str; 2] = ["configmanagement.gke.io/", "configsync.gke.io/"];
const SELECTORS: [&str; 3] = [
    "configmanagement.gke.io/cluster-selector",
    "configmanagement.gke.io/namespace-selector",
    "configsync.gke.io/cluster-name-selector",
];
const SERVER_FIELDS: [&str; 8] = [
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "ownerReferences",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// The rules that the object breaks.
pub fn broken_rules(object: &Object, sync: &SyncId) -> Vec<(Code, String)> {
    let mut broken = Vec::new();
    let metadata = &object.json()["metadata"];
    let is_reserved = |key: &str| RESERVED_PREFIXES.iter().any(|prefix| key.starts_with(prefix));
    for (key, value) in object.annotations() {
        broken.extend(match key {
            keys::MANAGED if value == "disabled" => None,
            keys::MANAGED => Some((Code::BadManagedAnnotation, format!("the annotation {key} may only be `disabled`"))),
            keys::DELETION_POLICY => None,
            _ if SELECTORS.contains(&key) => {
                Some((Code::Unsupported, format!("the built-in engine does not support {key}")))
            }
            _ => is_reserved(key).then(|| (Code::ReservedAnnotation, format!("the annotation {key} is reserved"))),
        });
    }
    let labels = metadata["labels"].as_object().into_iter().flatten().filter(|(key, _)| is_reserved(key));
    broken.extend(labels.map(|(key, _)| (Code::ReservedLabel, format!("the label {key} is reserved"))));
    let is_set =
        |field: &&str| !metadata[field].is_null() && metadata[field].as_array().is_none_or(|it| !it.is_empty());
    let illegal = SERVER_FIELDS.into_iter().filter(is_set);
    broken.extend(illegal.map(|field| (Code::IllegalField, format!("metadata.{field} is for the server to set"))));

    if !has_valid_name(object) {
        broken.push((Code::BadName, "the name must be a lower-case DNS subdomain of up to 253 characters".to_owned()));
    }
    if object.is("apiextensions.k8s.io", "CustomResourceDefinition") && object.defined_kind().is_none() {
        broken.push((Code::MalformedCrd, "a CRD needs spec.group and spec.names.kind".to_owned()));
    }
    let mut id = object.id();
    id.namespace.get_or_insert_with(|| sync.namespace.clone());
    if id == ObjectRef::from(sync).id() {
        broken.push((Code::DeclaresItself, "a sync must not be declared in its own source".to_owned()));
    }
    broken
}

fn has_valid_name(object: &Object) -> bool {
    let name = object.name();
    if object.group() == "rbac.authorization.k8s.io" {
        return !name.contains(['/', '%']) && name != "." && name != "..";
    }
    let is_label = |label: &str| {
        let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
        !label.is_empty() && label.bytes().all(allowed) && !label.starts_with('-') && !label.ends_with('-')
    };
    name.len() <= 253 && name.split('.').all(is_label)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    fn codes(api_version: &str, kind: &str, metadata: &str) -> Vec<u16> {
        let text = format!("{{apiVersion: {api_version}, kind: {kind}, metadata: {metadata}}}");
        let object = kubesync_objects::yaml::objects(&text).unwrap().remove(0).content;
        broken_rules(&object, &SyncId::repo("team", "repo-sync")).into_iter().map(|(code, _)| code as u16).collect()
    }

    #[rstest]
    #[case("{name: a.b-c, creationTimestamp: null, ownerReferences: []}", &[])]
    #[case("{name: a, annotations: {configmanagement.gke.io/managed: disabled}}", &[])]
    #[case("{name: a, annotations: {configmanagement.gke.io/managed: enabled}}", &[1005])]
    #[case("{name: a, annotations: {configsync.gke.io/manager: me}}", &[1010])]
    #[case("{name: a, annotations: {configsync.gke.io/cluster-name-selector: eu}}", &[9999])]
    #[case("{name: a, labels: {configsync.gke.io/x: z}}", &[1011])]
    #[case("{name: Bad_Name}", &[1036])]
    #[case("{name: a, uid: u}", &[1045])]
    fn metadata_is_checked(#[case] metadata: &str, #[case] wanted: &[u16]) {
        assert_eq!(codes("v1", "ConfigMap", metadata), wanted);
    }

    #[test]
    fn some_kinds_have_rules_of_their_own() {
        assert_eq!(codes("rbac.authorization.k8s.io/v1", "Role", "{name: 'system:Reader'}"), [0; 0]);
        assert_eq!(codes("apiextensions.k8s.io/v1", "CustomResourceDefinition", "{name: a}"), [1065]);
        assert_eq!(codes("configsync.gke.io/v1beta1", "RepoSync", "{name: repo-sync}"), [1069]);
    }
}
