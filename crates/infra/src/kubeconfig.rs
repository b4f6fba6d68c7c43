//! Writes kubeconfigs.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::pki::Identity;

/// A kubeconfig with one context. It is JSON, which every reader of YAML takes.
pub fn render(name: &str, cluster: &Value, user: &Value) -> String {
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{ "name": name, "cluster": cluster }],
        "users": [{ "name": name, "user": user }],
        "contexts": [{ "name": name, "context": { "cluster": name, "user": name } }],
        "current-context": name,
    });
    format!("{config:#}\n")
}

/// A kubeconfig's `cluster`: a URL, and the certificate to trust there as PEM.
pub fn server(url: &str, authority: &str) -> Value {
    json!({ "server": url, "certificate-authority-data": BASE64_STANDARD.encode(authority) })
}

pub(crate) fn certificate_user(identity: &Identity) -> Value {
    json!({
        "client-certificate-data": BASE64_STANDARD.encode(&identity.certificate),
        "client-key-data": BASE64_STANDARD.encode(&identity.key),
    })
}
