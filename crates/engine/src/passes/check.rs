//! The rules that objects must keep in either format: each by itself, and all together once they are placed.

use std::collections::BTreeMap;

use kubesync_api::{
    keys,
    sync::{self, SourceFormat, SyncKind},
};
use serde_json::Value;

use super::{Code, Fault, Manifest, Target, fault, kinds, names, shape};

const RESERVED_PREFIXES: [&str; 2] = ["configmanagement.gke.io/", "configsync.gke.io/"];
const FOR_SOURCES: [&str; 5] = [
    keys::MANAGED,
    keys::DELETION_POLICY,
    kinds::BY_CLUSTER_NAME,
    kinds::BY_CLUSTER_SELECTOR,
    kinds::BY_NAMESPACE_SELECTOR,
];
const OWN_NAMESPACES: [&str; 3] = [keys::SYSTEM_NAMESPACE, keys::MONITORING_NAMESPACE, "resource-group-system"];
/// The kinds that have left the group `extensions`, and where to.
const MOVED: [(&str, &str); 7] = [
    ("DaemonSet", "apps/v1"),
    ("Deployment", "apps/v1"),
    ("Ingress", "networking.k8s.io/v1"),
    ("NetworkPolicy", "networking.k8s.io/v1"),
    ("PodSecurityPolicy", "policy/v1beta1"),
    ("ReplicaSet", "apps/v1"),
    ("StatefulSet", "apps/v1"),
];

/// The rules that the object breaks by itself.
pub fn object(manifest: &Manifest, target: &Target) -> Vec<Fault> {
    let mut faults = metadata(manifest);
    faults.extend([kind(manifest, target), name(manifest), namespace(manifest)].into_iter().flatten());
    let set = manifest.object.json()["metadata"].as_object().into_iter().flatten();
    faults.extend(set.filter(|(field, value)| is_for_the_server(field, value)).map(|(field, _)| {
        manifest.fault(
            Code::IllegalField,
            &["metadata", field],
            format_args!("metadata.{field} is for the server to set"),
        )
    }));
    faults
}

fn metadata(manifest: &Manifest) -> Vec<Fault> {
    let is_reserved = |key: &str| RESERVED_PREFIXES.iter().any(|prefix| key.starts_with(prefix));
    let selects =
        [kinds::CLUSTER, kinds::CLUSTER_SELECTOR, kinds::NAMESPACE_SELECTOR].iter().any(|it| manifest.is(*it));
    let annotations = manifest.object.annotations().filter_map(|(key, value)| {
        let (code, rule) = match key {
            keys::MANAGED if value != "disabled" => (Code::BadManagedAnnotation, "may only be `disabled`"),
            kinds::BY_CLUSTER_NAME | kinds::BY_CLUSTER_SELECTOR if selects => {
                (Code::MisplacedSelector, "cannot be on a Cluster or on a selector")
            }
            _ if is_reserved(key) && !FOR_SOURCES.contains(&key) => (Code::ReservedAnnotation, "is reserved"),
            _ => return None,
        };
        Some(manifest.annotation_fault(code, key, format_args!("the annotation {key} {rule}")))
    });
    let labels = manifest.label_keys().filter(|key| is_reserved(key)).map(|key| {
        manifest.fault(Code::ReservedLabel, &["metadata", "labels", key], format_args!("the label {key} is reserved"))
    });
    annotations.chain(labels).collect()
}

fn kind(manifest: &Manifest, target: &Target) -> Option<Fault> {
    let (object, own) = (&manifest.object, &target.sync);
    let kind = object.kind();
    let is_own_sync = object.is(sync::GROUP, own.kind.as_str())
        && object.name() == own.name
        && (own.kind == SyncKind::RootSync || object.namespace() == Some(&own.namespace));
    let is_of_hierarchy = manifest.is(kinds::REPO) || manifest.is(kinds::HIERARCHY_CONFIG);
    let (code, message) = if manifest.is(kinds::SYNC) {
        (Code::UnsupportedObject, "a Sync is Config Sync's own, and cannot be declared".to_owned())
    } else if is_of_hierarchy && target.format == SourceFormat::Unstructured {
        (Code::HierarchyKind, format!("a {kind} needs the hierarchy format; remove it, or change sourceFormat"))
    } else if is_own_sync {
        (Code::DeclaresItself, "a sync must not be declared in its own source".to_owned())
    } else {
        let (_, home) = MOVED.iter().find(|(moved, _)| object.is("extensions", moved))?;
        (Code::DeprecatedKind, format!("the group extensions no longer has {kind}; use {home}"))
    };
    Some(manifest.fault(code, &["kind"], message))
}

fn name(manifest: &Manifest) -> Option<Fault> {
    let name = manifest.object.name();
    let (is_valid, rule) = if manifest.object.group() == "rbac.authorization.k8s.io" {
        (names::is_path_segment(name), "the name must not have / or %, or be . or ..")
    } else {
        (names::is_dns_subdomain(name), "the name must be a lower-case DNS subdomain of up to 253 characters")
    };
    (!is_valid).then(|| manifest.fault(Code::BadName, &["metadata", "name"], rule))
}

fn namespace(manifest: &Manifest) -> Option<Fault> {
    let object = &manifest.object;
    let (field, name) =
        if manifest.is(kinds::NAMESPACE) { ("name", object.name()) } else { ("namespace", object.namespace()?) };
    if !names::is_dns_label(name) {
        let rule = "a namespace's name may have up to 63 lower-case letters, digits and inner hyphens";
        return Some(manifest.fault(Code::BadNamespace, &["metadata", field], rule));
    }
    (manifest.is(kinds::NAMESPACE) && OWN_NAMESPACES.contains(&name)).then(|| {
        let message = format_args!("the Namespace {name} is Config Sync's own, and cannot be declared");
        manifest.fault(Code::OwnNamespace, &["metadata", field], message)
    })
}

/// A value of another type than the field's goes unnoticed here, as it does in Config Sync.
fn is_for_the_server(field: &str, value: &Value) -> bool {
    match field {
        "resourceVersion" | "selfLink" | "uid" => value.as_str().is_some_and(|text| !text.is_empty()),
        "generation" => value.as_i64().is_some_and(|number| number != 0),
        "deletionGracePeriodSeconds" => value.is_i64(),
        "creationTimestamp" | "deletionTimestamp" => {
            value.as_str().is_some_and(|text| text != "0001-01-01T00:00:00Z" && shape::is_time(text))
        }
        "ownerReferences" => value.as_array().is_some_and(|all| !all.is_empty() && all.iter().all(Value::is_object)),
        _ => false,
    }
}

/// Checks the placed objects against each other, and against a RepoSync's namespace.
pub fn whole(mut placed: Vec<Manifest>, target: &Target) -> Result<Vec<Manifest>, Vec<Fault>> {
    let mut faults = fault::duplicates(placed.iter(), |manifest| manifest.object.id());
    let unmanaged = placed.iter().filter(|it| it.is_exactly(kinds::NAMESPACE) && it.is_unmanaged());
    let mut managed_in: BTreeMap<_, _> = unmanaged.map(|it| (it.object.name(), Vec::new())).collect();
    for manifest in placed.iter().filter(|it| !it.is_unmanaged()) {
        if let Some(members) = manifest.object.namespace().and_then(|name| managed_in.get_mut(name)) {
            members.push(manifest);
        }
    }
    faults.extend(managed_in.into_iter().filter(|(_, members)| !members.is_empty()).map(|(name, members)| {
        let message =
            format_args!("management of the Namespace {name} is disabled, so that of its objects must be too");
        Fault::about(Code::ManagedInUnmanaged, members, message)
    }));
    fault::refuse(faults)?;

    if let Some(own) = target.own_namespace() {
        let strays = placed.iter().filter(|it| it.object.namespace().is_some_and(|name| name != own));
        let message = format!("this RepoSync may declare objects only in the namespace {own}");
        fault::refuse(strays.map(|it| it.fault(Code::OutOfScope, &["metadata", "namespace"], &message)).collect())?;
        // Those of unknown kinds have had none so far.
        for manifest in &mut placed {
            manifest.object.set_namespace(Some(own));
        }
    }
    Ok(placed)
}
