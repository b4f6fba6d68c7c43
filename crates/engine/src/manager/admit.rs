//! Decides whether a sync gets a reconciler, and how its spec is respelt when it first does.

use kubesync_api::{
    duration::GoDuration,
    sync::{SourceType, SyncObject},
};
use serde_json::{Value, json};

use crate::source::fetch::Spec;

/// The source to follow, or why the sync stalls.
pub fn source(sync: &SyncObject) -> Result<Spec, String> {
    if let Some(violation) = sync.violations().first() {
        return Err(violation.to_string());
    }
    Spec::of(sync)
}

/// The merge patch that respells a valid spec as a round trip through Config Sync's Go types does.
///
/// Clients must cope with that on a real cluster, so they meet it here too.
pub fn respelling(spec: &Value) -> Value {
    let duration = |value: &Value| Some(json!(value.as_str()?.parse::<GoDuration>().ok()?.to_string()));
    let mut patch = json!({});
    for (source, fields) in SourceType::NAMES.into_iter().filter_map(|it| Some((it, spec[it].as_object()?))) {
        for (field, _) in fields.iter().filter(|(_, value)| *value == "" || **value == false) {
            patch[source][field] = Value::Null;
        }
        patch[source]["period"] = duration(&spec[source]["period"]).unwrap_or_else(|| json!("0s"));
    }
    for field in ["apiServerTimeout", "reconcileTimeout"] {
        if let Some(respelt) = duration(&spec["override"][field]) {
            patch["override"][field] = respelt;
        }
    }
    if let Some(mut containers) = spec["override"]["resources"].as_array().cloned() {
        for container in &mut containers {
            for field in ["cpuLimit", "cpuRequest", "memoryLimit", "memoryRequest"] {
                container[field] = quantity(&container[field]);
            }
        }
        patch["override"]["resources"] = containers.into();
    }
    patch
}

/// A missing quantity becomes zero, and a plain fraction becomes thousandths.
fn quantity(value: &Value) -> Value {
    let text = value.as_str().map_or_else(|| value.as_u64().unwrap_or(0).to_string(), str::to_owned);
    match text.parse::<f64>() {
        Ok(amount) if amount.fract() > 0.0 => json!(format!("{:.0}m", (amount * 1000.0 - 1e-6).ceil())),
        _ => json!(text),
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    fn root_sync(spec: &str) -> SyncObject {
        let text =
            format!("{{kind: RootSync, metadata: {{name: a, namespace: config-management-system}}, spec: {{{spec}}}}}");
        kubesync_objects::yaml::read(&text).unwrap().remove(0)
    }

    #[rstest]
    #[case("sourceFormat: unstructured, sourceType: oci, oci: {image: i, auth: gcenode}", "auth")]
    #[case("sourceFormat: unstructured, git: {repo: r, auth: gcenode}", "auth")]
    fn what_is_not_supported_stalls_and_says_so(#[case] spec: &str, #[case] words: &str) {
        let message = source(&root_sync(spec)).unwrap_err();
        assert!(message.contains("does not support") && message.contains(words), "{message}");
    }

    #[test]
    fn a_spec_is_respelt_as_go_writes_it() {
        let spec = json!({
            "git": { "repo": "r", "dir": "", "noSSLVerify": false },
            "override": { "apiServerTimeout": "90s", "resources": [{ "cpuRequest": "0.5", "memoryLimit": "1Gi" }] },
        });
        let container = json!({ "cpuLimit": "0", "cpuRequest": "500m", "memoryLimit": "1Gi", "memoryRequest": "0" });
        let patch = json!({
            "git": { "period": "0s", "dir": null, "noSSLVerify": null },
            "override": { "apiServerTimeout": "1m30s", "resources": [container] },
        });
        assert_eq!(respelling(&spec), patch);
    }
}
