//! Admission policies, which come into force a moment after they are stored, and webhooks, which need pods.

use kubesync_api::sync::SyncError;
use kubesync_objects::{Apply, Cluster, Object, ObjectRef, Precondition};
use serde_json::json;

use crate::{error::Result, steps::refusal::await_refusal};

const API_VERSION: &str = "admissionregistration.k8s.io/v1";
const GROUP: &str = "admissionregistration.k8s.io";
const WRITE: Apply<'_> = Apply::by("kubesync");

pub fn is_policy(object: &Object) -> bool {
    object.group() == GROUP && object.kind().contains("AdmissionPolicy")
}

pub fn is_webhook(object: &Object) -> bool {
    object.group() == GROUP && object.kind().ends_with("WebhookConfiguration")
}

/// Whether the server could not reach a webhook. A status has only the server's words to tell by.
pub fn needs_a_webhook(error: &SyncError) -> bool {
    ["failed calling webhook", "conversion webhook for"].iter().any(|words| error.error_message.contains(words))
}

/// Waits until the server acts on every policy that has been written or deleted so far.
///
/// Nothing announces that. But the server takes policies in the order of their writes, so this adds one last, which
/// denies a made-up object, and waits for the denial.
pub async fn await_policies(cluster: &Cluster) -> Result<()> {
    if cluster.served(API_VERSION, "ValidatingAdmissionPolicy").await?.is_none() {
        return Ok(());
    }
    let name = format!("kubesync-{:016x}", fastrand::u64(..));
    let rule = json!({
        "apiGroups": ["coordination.k8s.io"], "apiVersions": ["v1"], "resources": ["leases"], "resourceNames": [name],
        "operations": ["CREATE"],
    });
    let specs = [
        (
            "ValidatingAdmissionPolicy",
            json!({ "matchConstraints": { "resourceRules": [rule] }, "validations": [{ "expression": "false" }] }),
        ),
        ("ValidatingAdmissionPolicyBinding", json!({ "policyName": name, "validationActions": ["Deny"] })),
    ];
    let mut written = Vec::new();
    for (kind, spec) in specs {
        let mut object = Object::new(&ObjectRef::new(API_VERSION, kind, None, &name));
        object.json_mut()["spec"] = spec;
        written.push(cluster.create(&object, WRITE).await?.reference());
    }
    let probe = Object::new(&ObjectRef::new("coordination.k8s.io/v1", "Lease", Some("kube-system"), &name));
    // If one of the folder's policies denies it too, the server names either, by chance.
    let dry_run = async |cluster: &Cluster| cluster.create(&probe, WRITE.dry()).await.map(drop);
    await_refusal(cluster, &probe, &format!("ValidatingAdmissionPolicy '{name}'"), dry_run).await?;
    for target in &written {
        cluster.delete(target, Precondition::None).await?;
    }
    Ok(())
}
