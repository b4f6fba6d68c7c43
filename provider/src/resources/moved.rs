//! Reads the state that other providers wrote for one object.

use heck::ToUpperCamelCase as _;
use kubesync_objects::ObjectRef;
use kubesync_plugin::{Diagnostic, Dynamic, Result};
use serde_json::{Value as Json, json};

/// hashicorp/kubernetes' typed resources, by API version, without their prefix and their version.
const TYPED: [(&str, &str); 11] = [
    (
        "v1",
        "config_map endpoints limit_range namespace persistent_volume persistent_volume_claim pod \
         replication_controller resource_quota secret service service_account",
    ),
    (
        "admissionregistration.k8s.io/v1",
        "mutating_webhook_configuration validating_admission_policy validating_webhook_configuration",
    ),
    ("apps/v1", "daemon_set deployment stateful_set"),
    ("autoscaling/v2", "horizontal_pod_autoscaler"),
    ("batch/v1", "cron_job job"),
    ("discovery.k8s.io/v1", "endpoint_slice"),
    ("networking.k8s.io/v1", "ingress ingress_class network_policy"),
    ("node.k8s.io/v1", "runtime_class"),
    ("policy/v1", "pod_disruption_budget"),
    ("rbac.authorization.k8s.io/v1", "cluster_role cluster_role_binding role role_binding"),
    ("scheduling.k8s.io/v1", "priority_class"),
];
/// Those whose kinds their names do not spell.
const IRREGULAR: [(&str, &str, &str); 5] = [
    ("api_service", "apiregistration.k8s.io/v1", "APIService"),
    ("csi_driver", "storage.k8s.io/v1", "CSIDriver"),
    ("daemonset", "apps/v1", "DaemonSet"),
    ("default_service_account", "v1", "ServiceAccount"),
    ("storage_class", "storage.k8s.io/v1", "StorageClass"),
];

/// The object of one of hashicorp/kubernetes' typed resources, and its uid.
pub fn typed<'a>(source: &str, state: &'a Json) -> Option<(ObjectRef, Option<&'a str>)> {
    let name = source.strip_prefix("kubernetes_")?;
    let name = ["_v1", "_v2", "_v2beta2"].iter().find_map(|version| name.strip_suffix(version)).unwrap_or(name);
    let regular = TYPED.iter().find(|(_, names)| names.split_whitespace().any(|it| it == name));
    let irregular = || IRREGULAR.iter().find(|it| it.0 == name).map(|it| (it.1, it.2.to_owned()));
    let (api_version, kind) = regular.map(|(version, _)| (*version, name.to_upper_camel_case())).or_else(irregular)?;
    let metadata = state["metadata"].get(0).unwrap_or(&state["metadata"]);
    let target = ObjectRef::new(api_version, &kind, metadata["namespace"].as_str(), metadata["name"].as_str()?);
    Some((target, metadata["uid"].as_str().filter(|uid| !uid.is_empty())))
}

/// The manifest that the resource had declared, in the form that it was given.
pub fn manifest(source: &str, state: &Json) -> Result<Dynamic> {
    let unsupported = |detail: String| Diagnostic::error("This move is not supported", detail);
    let manifest = match source {
        "kubernetes_manifest" => state["manifest"]["value"].clone(),
        // There the namespace can be given apart from the text.
        "kubectl_manifest" => match (state["yaml_body"].as_str(), state["override_namespace"].as_str()) {
            (Some(text), Some(namespace)) if !namespace.is_empty() => {
                let mut object = crate::input::document(&text.into())?;
                kubesync_objects::Path::fields(&["metadata", "namespace"]).set(&mut object, json!(namespace));
                object
            }
            _ => state["yaml_body"].clone(),
        },
        _ => {
            return Err(unsupported(format!("a {source} is not one whole object, so it cannot be moved here")));
        }
    };
    if manifest.is_null() {
        return Err(unsupported(format!("the state of this {source} holds no manifest; import the object instead")));
    }
    Ok(Dynamic::from(&manifest))
}

/// A Secret with its keys and empty values.
pub fn without_values(secret: &kubesync_objects::Object) -> Json {
    let mut json = secret.json().clone();
    json.get_mut("data").and_then(Json::as_object_mut).into_iter().flatten().for_each(|(_, value)| *value = json!(""));
    json
}
