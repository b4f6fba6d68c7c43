//! A server on loopback that the real API server calls.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use http::StatusCode;
use http_body_util::BodyExt as _;
use kubesync_infra::{
    http::{plain, serve},
    pki::Authority,
};
use kubesync_objects::{Apply, Object};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use crate::{Space, block_on};

/// A mutating admission webhook for one namespace.
pub struct Webhook {
    failing: Arc<std::sync::atomic::AtomicBool>,
    _server: AbortOnDropHandle<()>,
}

impl Webhook {
    /// Starts one that lets `mutate` change each object of that resource, and waits until the server calls it.
    pub fn start(space: &Space, resource: &str, mutate: impl Fn(&mut Value) + Send + Sync + 'static) -> Self {
        let authority = Authority::new("webhook").unwrap();
        let tls = authority.server([127, 0, 0, 1].into()).unwrap().acceptor().unwrap();
        let (mutate, failing) = (Arc::new(mutate), Arc::new(std::sync::atomic::AtomicBool::new(false)));
        let is_failing = Arc::clone(&failing);
        let answer = move |request: http::Request<hyper::body::Incoming>| {
            let (mutate, is_failing) = (Arc::clone(&mutate), is_failing.load(std::sync::atomic::Ordering::SeqCst));
            async move {
                let review: Value =
                    serde_json::from_slice(&request.into_body().collect().await.unwrap().to_bytes()).unwrap();
                let mut object = review["request"]["object"].clone();
                if object["kind"] == "ServiceAccount" {
                    object["metadata"]["labels"]["hooked"] = "yes".into();
                } else {
                    mutate(&mut object);
                }
                let fields = object.as_object().unwrap().iter();
                let patch: Value = fields
                    .map(|(name, value)| json!({ "op": "add", "path": format!("/{name}"), "value": value }))
                    .collect();
                let response = json!({
                    "uid": review["request"]["uid"], "allowed": true, "patchType": "JSONPatch", "patch": BASE64_STANDARD.encode(patch.to_string()),
                });
                let review =
                    json!({ "apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response });
                plain(if is_failing { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::OK }, review.to_string())
            }
        };
        let (address, server) = block_on(async {
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            (listener.local_addr().unwrap(), serve(listener, Some(tls), answer))
        });
        let configuration = json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration", "metadata": { "name": "$NS" },
            "webhooks": [{
                "name": "test.acme.com", "sideEffects": "None", "admissionReviewVersions": ["v1"],
                "clientConfig": { "url": format!("https://{address}"), "caBundle": BASE64_STANDARD.encode(authority.certificate()) },
                "namespaceSelector": { "matchLabels": { "kubernetes.io/metadata.name": "$NS" } },
                "rules": [{ "apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE"], "resources": [resource, "serviceaccounts"] }],
            }],
        });
        space.apply("test", &configuration.to_string());
        // Nothing announces that the server has loaded the configuration, so dry runs probe for it.
        let (probe, cluster) = (Object::new(&space.target("v1/ServiceAccount/probe")), space.cluster());
        while block_on(cluster.create(&probe, Apply::by("test").dry())).unwrap().label("hooked").is_none() {}
        Self { failing, _server: server }
    }

    /// Makes it answer with errors, as one whose pod is not up yet, or stop doing so.
    pub fn set_failing(&self, failing: bool) {
        self.failing.store(failing, std::sync::atomic::Ordering::SeqCst);
    }
}
