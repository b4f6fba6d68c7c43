//! Servers on loopback that stand between the provider and the real API server, or behind it.

use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use http::{StatusCode, header};
use http_body_util::BodyExt as _;
use kubesync_infra::{
    http::{plain, serve},
    pki::Authority,
};
use kubesync_objects::{Apply, Object};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use crate::{Space, block_on};

/// What the relay does with a request.
pub enum Fault {
    /// Passes it on.
    None,
    /// Answers with this status instead.
    Status(u16),
    /// Answers with this status and body instead.
    Answer(u16, String),
    /// Calls this, which may block, and then passes it on.
    First(Arc<dyn Fn() + Send + Sync>),
    /// Passes it on, and breaks the connection instead of answering.
    Drop,
    /// Passes it on, and calls this before it answers.
    Then(Arc<dyn Fn() + Send + Sync>),
}

type Decide = Box<dyn FnMut(usize, &str) -> Fault + Send>;

/// Passes requests on to the API server, and notes them. It refuses watches, so waits have to do without.
pub struct Relay {
    url: String,
    state: Arc<Mutex<(Vec<String>, Decide)>>,
    in_flight: TaskTracker,
    _server: AbortOnDropHandle<()>,
}

impl Relay {
    /// Starts one that acts as an administrator.
    pub fn start(space: &Space) -> Self {
        let ((upstream, authority), token) = (space.server(), space.token(None));
        let authority = reqwest::Certificate::from_pem(authority.as_bytes()).unwrap();
        let client = reqwest::Client::builder().tls_certs_only([authority]).no_proxy().build().unwrap();
        let state = Arc::new(Mutex::new((Vec::new(), Box::new(|_, _: &str| Fault::None) as Decide)));
        let in_flight = TaskTracker::new();
        in_flight.close();
        let (shared, tracker) = (Arc::clone(&state), in_flight.clone());
        let answer = move |request: http::Request<hyper::body::Incoming>| {
            let (client, upstream, token, state, tracker) =
                (client.clone(), upstream.clone(), token.clone(), Arc::clone(&shared), tracker.clone());
            async move {
                let (mut head, body) = request.into_parts();
                let line = format!("{} {}", head.method, head.uri);
                if line.contains("watch=true") {
                    return plain(StatusCode::FORBIDDEN, "no watches");
                }
                let fault = {
                    let (seen, decide) = &mut *state.lock().unwrap();
                    seen.push(line.clone());
                    decide(seen.len(), &line)
                };
                match &fault {
                    Fault::Status(code) => return plain((*code).try_into().unwrap(), "a fault"),
                    Fault::Answer(code, body) => return plain((*code).try_into().unwrap(), body.clone()),
                    Fault::First(act) => {
                        let act = Arc::clone(act);
                        tracker.spawn_blocking(move || act()).await.unwrap();
                    }
                    _ => {}
                }
                head.headers.remove(header::HOST);
                let forwarded = client.request(head.method, format!("{upstream}{}", head.uri)).headers(head.headers);
                let body = body.collect().await.map(http_body_util::Collected::to_bytes).unwrap_or_default();
                // A task of its own outlives a client that is killed, as the server's work does.
                let Ok(answer) = tracker.spawn(forwarded.bearer_auth(token).body(body).send()).await.unwrap() else {
                    return plain(StatusCode::BAD_GATEWAY, "the API server is down");
                };
                let (status, mut headers) = (answer.status(), answer.headers().clone());
                headers.remove(header::TRANSFER_ENCODING);
                let mut response = plain(status, answer.bytes().await.unwrap());
                *response.headers_mut() = headers;
                match fault {
                    // Unwinding ends the connection's task, and with it the connection.
                    Fault::Drop => std::panic::resume_unwind(Box::new(())),
                    Fault::Then(act) => act(),
                    _ => {}
                }
                response
            }
        };
        block_on(async {
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            Self {
                url: format!("http://{}", listener.local_addr().unwrap()),
                state,
                in_flight,
                _server: serve(listener, None, answer),
            }
        })
    }

    /// The provider's settings for it.
    pub fn settings(&self) -> String {
        format!("host = \"{}\"", self.url)
    }

    /// Forgets the requests so far, and from now on asks `decide` about each, with its number from 1 and its line.
    pub fn decide(&self, decide: impl FnMut(usize, &str) -> Fault + Send + 'static) {
        *self.state.lock().unwrap() = (Vec::new(), Box::new(decide));
    }

    /// Takes the requests so far, as `METHOD URI`, and ends all faults.
    pub fn take(&self) -> Vec<String> {
        std::mem::replace(&mut *self.state.lock().unwrap(), (Vec::new(), Box::new(|_, _| Fault::None))).0
    }

    /// Waits until the server has answered every request that was passed on.
    pub fn drain(&self) {
        block_on(self.in_flight.wait());
    }

    /// Takes the requests so far that could change something.
    pub fn take_writes(&self) -> Vec<String> {
        self.take().into_iter().filter(|line| !line.starts_with("GET") && !line.contains("dryRun")).collect()
    }
}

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
