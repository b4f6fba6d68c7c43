//! An admission webhook that points pods' in-cluster settings at the proxy, as they are created.
//!
//! A client in a pod finds the API server through two variables, and trusts the `ca.crt` beside its token. Both are
//! changed. The token is not, so the pod keeps its identity, and it verifies TLS as before.

use std::net::IpAddr;

use anyhow::{Context as _, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use http::StatusCode;
use http_body_util::BodyExt as _;
use kubesync_infra::{
    engine::Route,
    http::{plain, serve},
    pki::Authority,
};
use kubesync_objects::{Apply, Cluster, Object, ObjectRef, Precondition};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use url::Url;

use super::Workload;
use crate::wait::{SHORT_PAUSE, poll};

/// Holds the proxy's certificate authority, for the downward API to put in a file.
const AUTHORITY: &str = "kubesync.io/authority";
const PROBE: &str = "kubesync-probe";

pub struct Injector {
    configuration: ObjectRef,
    _server: AbortOnDropHandle<()>,
}

impl Injector {
    /// Serves it at `address`, and waits until the API server calls it for the workloads' pods.
    pub async fn install(
        cluster: &Cluster,
        name: &str,
        workloads: &[Workload],
        address: IpAddr,
        route: &Route,
    ) -> anyhow::Result<Self> {
        let (authority, listener) = (Authority::new("kubesync injector")?, TcpListener::bind((address, 0)).await?);
        let client = json!({
            "url": format!("https://{}", listener.local_addr()?),
            "caBundle": BASE64_STANDARD.encode(authority.certificate()),
        });
        let (was_called, route, proxy) = (CancellationToken::new(), route.clone(), Url::parse(&route.url)?);
        let called = was_called.clone();
        let server = serve(listener, Some(authority.server(address)?.acceptor()?), move |request| {
            let (called, route, proxy) = (called.clone(), route.clone(), proxy.clone());
            async move {
                let body =
                    request.into_body().collect().await.map(http_body_util::Collected::to_bytes).unwrap_or_default();
                called.cancel();
                let answer = review(serde_json::from_slice(&body).unwrap_or_default(), &proxy, &route.authority);
                let mut response = plain(StatusCode::OK, answer.to_string());
                response
                    .headers_mut()
                    .insert(http::header::CONTENT_TYPE, http::HeaderValue::from_static("application/json"));
                response
            }
        });

        let webhook = |(workload, index): (&Workload, usize)| {
            json!({
                "name": format!("{index}.proxy.kubesync.io"), "sideEffects": "None", "admissionReviewVersions": ["v1"],
                "clientConfig": client, "reinvocationPolicy": "IfNeeded",
                "namespaceSelector": { "matchLabels": { "kubernetes.io/metadata.name": workload.namespace } },
                "objectSelector": { "matchLabels": labels(workload) },
                "rules": [{ "apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"] }],
            })
        };
        let kind = "MutatingWebhookConfiguration";
        let configuration = ObjectRef::new("admissionregistration.k8s.io/v1", kind, None, &format!("kubesync-{name}"));
        let mut object = Object::new(&configuration);
        object.json_mut()["webhooks"] = workloads.iter().zip(0..).map(webhook).collect();
        cluster.apply(&object, Apply::by("kubesync").forced()).await?;

        // Nothing announces that the server has loaded the configuration, so dry runs probe for it.
        let main = workloads.first().context("it has no pods")?;
        let mut probe = Object::new(&ObjectRef::new("v1", "Pod", Some(&main.namespace), PROBE));
        probe.json_mut()["metadata"]["labels"] = labels(main);
        probe.json_mut()["spec"] = json!({ "containers": [{ "name": PROBE, "image": PROBE }] });
        let is_in_force = async || {
            let refusal = cluster.once().create(&probe, Apply::by("kubesync").dry()).await.err();
            let why = refusal.map(|error| format!(": {error}")).unwrap_or_default();
            Ok(was_called
                .is_cancelled()
                .then_some(())
                .ok_or(format!("the API server does not reach this machine at {address}{why}")))
        };
        poll(cluster.deadline(), SHORT_PAUSE, is_in_force).await.map_err(|error| anyhow!("{}", error.failure()))?;
        Ok(Self { configuration, _server: server })
    }

    pub async fn remove(self, cluster: &Cluster) -> anyhow::Result<()> {
        cluster.delete(&self.configuration, Precondition::None).await?;
        Ok(())
    }
}

fn labels(workload: &Workload) -> Value {
    workload.labels.split(',').filter_map(|pair| pair.split_once('=')).collect()
}

fn review(mut review: Value, proxy: &Url, authority: &str) -> Value {
    let mut request = review["request"].take();
    let pod = &mut request["object"];
    redirect(pod, proxy, authority);
    let patch = json!([
        { "op": "add", "path": "/metadata/annotations", "value": pod["metadata"]["annotations"] },
        { "op": "add", "path": "/spec", "value": pod["spec"] },
    ]);
    let patch = BASE64_STANDARD.encode(patch.to_string());
    let response = json!({ "uid": request["uid"], "allowed": true, "patchType": "JSONPatch", "patch": patch });
    json!({ "apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response })
}

fn redirect(pod: &mut Value, proxy: &Url, authority: &str) {
    let host = proxy.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let settings = [
        ("KUBERNETES_SERVICE_HOST", host.to_owned()),
        ("KUBERNETES_SERVICE_PORT", proxy.port().unwrap_or(443).to_string()),
    ];
    pod["metadata"]["annotations"][AUTHORITY] = authority.into();
    for list in ["containers", "initContainers"] {
        for container in items(pod.pointer_mut(&format!("/spec/{list}"))) {
            let mut env = container["env"].as_array().cloned().unwrap_or_default();
            env.retain(|variable| settings.iter().all(|(name, _)| variable["name"] != *name));
            env.extend(settings.iter().map(|(name, value)| json!({ "name": name, "value": value })));
            container["env"] = env.into();
        }
    }
    let sources =
        items(pod.pointer_mut("/spec/volumes")).flat_map(|volume| items(volume.pointer_mut("/projected/sources")));
    for source in sources.filter(|source| source["configMap"]["name"] == "kube-root-ca.crt") {
        let path = source["configMap"]["items"][0]["path"].as_str().unwrap_or("ca.crt");
        let field = format!("metadata.annotations['{AUTHORITY}']");
        *source = json!({ "downwardAPI": { "items": [{ "path": path, "fieldRef": { "apiVersion": "v1", "fieldPath": field } }] } });
    }
}

fn items(list: Option<&mut Value>) -> impl Iterator<Item = &mut Value> {
    list.and_then(Value::as_array_mut).into_iter().flatten()
}
