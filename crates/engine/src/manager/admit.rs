//! Decides whether a sync gets a reconciler, and how its spec is respelt when it first does.

use base64::{Engine as _, engine::general_purpose::STANDARD};
use kubesync_api::{
    duration::GoDuration,
    sync::{Git, GitAuth, SourceFormat, SourceType, SyncKind, SyncObject},
};
use kubesync_objects::Object;
use serde_json::{Value, json};

use crate::source::git::Credentials;

/// The source to follow, or why the sync stalls.
pub fn source(sync: &SyncObject) -> Result<&Git, String> {
    if let Some(violation) = sync.violations().first() {
        return Err(violation.to_string());
    }
    let unsupported = |what: &str, advice: &str| Err(format!("the built-in engine does not support {what}: {advice}"));
    let use_real = "use Config Sync itself";
    let format = sync.spec.source_format.filter(|_| sync.kind == SyncKind::RootSync);
    match (sync.spec.source_type, &sync.spec.git) {
        (SourceType::Oci, _) => unsupported("OCI sources", use_real),
        (SourceType::Helm, _) | (_, None) => unsupported("Helm sources", use_real),
        _ if sync.kind == SyncKind::RootSync && format != Some(SourceFormat::Unstructured) => {
            unsupported("the hierarchy format, which is a RootSync's default", "set sourceFormat to unstructured")
        }
        (_, Some(git)) if matches!(git.auth, GitAuth::None | GitAuth::Token) => Ok(git),
        _ => unsupported("this kind of git auth", "use none or token"),
    }
}

/// What the Secrets that the source names hold, or why the sync stalls. `secrets` are those that exist.
pub fn credentials(git: &Git, secrets: &[Object]) -> Result<Credentials, String> {
    let value = |name: &str, key: &str, needed_by: &str| {
        let secret = secrets.iter().find(|secret| secret.name() == name);
        let secret = secret.ok_or_else(|| format!("Secret {name} not found: {needed_by}"))?;
        let decoded = secret.json()["data"][key].as_str().and_then(|text| STANDARD.decode(text).ok());
        decoded.ok_or_else(|| format!("Secret {name} has no key {key:?}: {needed_by}"))
    };
    let mut credentials = Credentials::default();
    if let Some(name) = git.access.secret() {
        let needed_by = "token auth needs it to log in to the git server";
        credentials.login = Some((value(name, "username", needed_by)?, value(name, "token", needed_by)?));
    }
    if let Some(name) = git.access.ca_secret() {
        credentials.authority = Some(value(name, "cert", "caCertSecretRef needs it to trust the git server")?);
    }
    Ok(credentials)
}

/// The merge patch that respells a valid spec as a round trip through Config Sync's Go types does.
///
/// Clients must cope with that on a real cluster, so they meet it here too.
pub fn respelling(spec: &Value) -> Value {
    let duration = |value: &Value| Some(json!(value.as_str()?.parse::<GoDuration>().ok()?.to_string()));
    let mut patch = json!({ "git": { "period": duration(&spec["git"]["period"]).unwrap_or_else(|| json!("0s")) } });
    for (field, value) in spec["git"].as_object().into_iter().flatten() {
        if *value == "" || *value == false {
            patch["git"][field] = Value::Null;
        }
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
    #[case("git: {repo: r, auth: none}", "hierarchy")]
    #[case("sourceType: oci, oci: {image: i, auth: none}", "OCI")]
    #[case("sourceType: helm, helm: {repo: r, chart: c, auth: none}", "Helm")]
    #[case("sourceFormat: unstructured, git: {repo: r, auth: gcenode}", "git auth")]
    fn what_is_not_supported_stalls_and_says_so(#[case] spec: &str, #[case] words: &str) {
        let message = source(&root_sync(spec)).unwrap_err();
        assert!(message.contains("does not support") && message.contains(words), "{message}");
    }

    #[test]
    fn a_missing_auth_secret_and_a_missing_ca_secret_read_differently() {
        let message = |spec| credentials(&root_sync(spec).spec.git.unwrap(), &[]).err().unwrap();
        assert!(message("git: {repo: r, auth: token, secretRef: {name: s}}").starts_with("Secret s not found: token"));
        assert!(
            message("git: {repo: r, auth: none, caCertSecretRef: {name: s}}").starts_with("Secret s not found: caCert")
        );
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
