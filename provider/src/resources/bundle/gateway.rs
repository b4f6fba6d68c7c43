//! Shows a cluster to Helm, on loopback. Helm gets no credentials, can only read, and sees the kinds that are to come.

use std::{
    collections::HashMap,
    io,
    sync::{Arc, Mutex, PoisonError},
};

use http::{Method, Response, StatusCode, header::CONTENT_TYPE};
use kubesync_infra::http::{plain, serve};
use kubesync_objects::{Cluster, Kind, yaml};
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::OnceCell};
use tokio_util::task::AbortOnDropHandle;

const JSON: &str = "application/json";
/// All groups with their kinds in one answer, which saves a request for each group.
const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";
const AGGREGATED_OR_JSON: &str =
    "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json";

type Answer = (StatusCode, Vec<u8>);

/// It serves until it is dropped.
pub struct Gateway {
    /// Its path is a secret, since any user of this machine can reach the port.
    pub url: String,
    view: Arc<View>,
    _server: AbortOnDropHandle<()>,
}

struct View {
    cluster: Cluster,
    coming: Vec<Kind>,
    /// Each question has one answer, so that two renderings differ only in what the chart makes up.
    answers: Mutex<HashMap<String, Arc<OnceCell<Answer>>>>,
}

impl Gateway {
    pub async fn open(cluster: &Cluster, coming: Vec<Kind>) -> io::Result<Self> {
        let secret = kubesync_objects::random_bytes::<16>().map_err(io::Error::other)?;
        let prefix = format!("/{}", hex::encode(secret));
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}{prefix}", listener.local_addr()?);
        // An aggregated API that is down would be retried until the deadline, and Helm does without it.
        let view = Arc::new(View { cluster: cluster.once(), coming, answers: Mutex::default() });
        let shared = Arc::clone(&view);
        let server = serve(listener, None, move |request| {
            let path = request.uri().path().strip_prefix(&prefix).filter(|_| request.method() == Method::GET);
            let (view, path) = (Arc::clone(&shared), path.map(str::to_owned));
            async move {
                let Some(path) = path else { return plain(StatusCode::FORBIDDEN, "") };
                let cell = Arc::clone(
                    view.answers.lock().unwrap_or_else(PoisonError::into_inner).entry(path.clone()).or_default(),
                );
                let (status, body) = cell.get_or_init(|| view.answer(&path)).await.clone();
                let media_type =
                    if body.starts_with(br#"{"kind":"APIGroupDiscoveryList""#) { AGGREGATED } else { JSON };
                let mut response: Response<_> = plain(status, body);
                response.headers_mut().insert(CONTENT_TYPE, http::HeaderValue::from_static(media_type));
                response
            }
        });
        Ok(Self { url, view, _server: server })
    }

    /// The values of the Secrets that have been looked up.
    pub fn secret_texts(&self) -> Vec<String> {
        let answers = self.view.answers.lock().unwrap_or_else(PoisonError::into_inner);
        let bodies = answers.iter().filter(|(path, _)| path.contains("/secrets")).filter_map(|(_, it)| it.get());
        let objects = bodies.filter_map(|(_, body)| yaml::unlist(serde_json::from_slice(body).ok()?).ok()).flatten();
        objects.flat_map(|secret| secret.secret_texts().into_values()).collect()
    }
}

impl View {
    async fn answer(&self, path: &str) -> Answer {
        let version = path.strip_prefix("/apis/");
        let kinds: Vec<_> = self.coming.iter().filter(|kind| version == Some(&kind.api_version)).collect();
        let accept =
            if self.coming.is_empty() && ["/api", "/apis"].contains(&path) { AGGREGATED_OR_JSON } else { JSON };
        let body = match self.cluster.read_path(path, accept).await {
            Ok(body) => body,
            Err(error) if error.is_not_found() && !kinds.is_empty() => {
                json!({ "kind": "APIResourceList", "apiVersion": "v1", "groupVersion": version }).to_string().into()
            }
            Err(error) => {
                let code = error.code().and_then(|it| StatusCode::from_u16(it).ok()).unwrap_or(StatusCode::BAD_GATEWAY);
                let reason = error.status().map(|status| &status.reason);
                let status = json!({
                    "kind": "Status", "apiVersion": "v1", "status": "Failure",
                    "code": code.as_u16(), "reason": reason, "message": error.to_string(),
                });
                return (code, status.to_string().into());
            }
        };
        if self.coming.is_empty() || (path != "/apis" && kinds.is_empty()) {
            return (StatusCode::OK, body);
        }
        let Ok(mut list @ Value::Object(_)) = serde_json::from_slice(&body) else { return (StatusCode::OK, body) };
        for kind in self.coming.iter().filter(|_| path == "/apis") {
            let name = kind.api_version.rsplit('/').next();
            let version = json!({ "groupVersion": kind.api_version, "version": name });
            let group =
                entry(&mut list["groups"], "name", json!({ "name": kind.group(), "preferredVersion": version }));
            entry(&mut group["versions"], "groupVersion", version);
        }
        for Kind { name, plural, namespaced, .. } in kinds {
            let resource = json!({ "name": plural, "kind": name, "namespaced": namespaced, "verbs": ["get", "list"] });
            entry(&mut list["resources"], "name", resource);
        }
        (StatusCode::OK, list.to_string().into())
    }
}

/// The list's item that has the same key as this one, which is added if there is none.
fn entry<'a>(list: &'a mut Value, key: &str, item: Value) -> &'a mut Value {
    let mut items = if let Value::Array(items) = list.take() { items } else { Vec::new() };
    let position = items.iter().position(|it| it[key] == item[key]).unwrap_or_else(|| {
        items.push(item);
        items.len() - 1
    });
    *list = items.into();
    &mut list[position]
}
