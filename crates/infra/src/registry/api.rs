//! The half of the OCI distribution API that pulls, and the two kinds of file of a chart repository.

use bytes::Bytes;
use http::{HeaderValue, Method, Request, Response, StatusCode, header};
use kubesync_source::Login;
use serde_json::json;

use super::shelf::{CHARTS, MANIFEST_TYPE, Shelf};
use crate::http::plain;

const JSON: &str = "application/json";
const BINARY: &str = "application/octet-stream";

pub(super) fn answer<B>(shelf: &Shelf, login: Option<&Login>, request: &Request<B>) -> Response<Bytes> {
    let given = request.headers().get(header::AUTHORIZATION);
    if login.is_some_and(|login| given.is_none_or(|given| *given != format!("Basic {}", login.encoded()))) {
        let mut challenge = refusal(StatusCode::UNAUTHORIZED, "UNAUTHORIZED", "wrong or missing credentials");
        challenge.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Basic realm=\"kubesync\""));
        return challenge;
    }
    if ![Method::GET, Method::HEAD].contains(request.method()) {
        return refusal(StatusCode::METHOD_NOT_ALLOWED, "UNSUPPORTED", "only a scenario's steps can push");
    }
    let path = percent_encoding::percent_decode_str(request.uri().path()).decode_utf8_lossy();
    let blob = |kind, digest: &str| Some(content(kind, shelf.blob(digest)?, Some(digest)));
    let (found, code) = match &path.split('/').filter(|part| !part.is_empty()).collect::<Vec<_>>()[..] {
        ["v2"] => (Some(content(JSON, "{}".into(), None)), ""),
        ["v2", name @ .., "manifests", reference] => {
            let digest = shelf.digest(&name.join("/"), reference);
            (digest.and_then(|digest| blob(MANIFEST_TYPE, digest)), "MANIFEST_UNKNOWN")
        }
        ["v2", _, .., "blobs", digest] => (blob(BINARY, digest), "BLOB_UNKNOWN"),
        ["v2", name @ .., "tags", "list"] => {
            let list = shelf.tags(&name.join("/")).map(|tags| json!({ "name": name.join("/"), "tags": tags }));
            (list.map(|list| content(JSON, list.to_string().into(), None)), "NAME_UNKNOWN")
        }
        [CHARTS, "index.yaml"] => (Some(content(JSON, shelf.index().to_string().into(), None)), ""),
        [CHARTS, file] => (shelf.archive(file).and_then(|digest| blob(BINARY, digest)), "BLOB_UNKNOWN"),
        _ => (None, "NAME_UNKNOWN"),
    };
    found.unwrap_or_else(|| refusal(StatusCode::NOT_FOUND, code, "not found"))
}

fn content(kind: &'static str, bytes: Bytes, digest: Option<&str>) -> Response<Bytes> {
    let length = bytes.len();
    let mut response = Response::new(bytes);
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(kind));
    headers.insert(header::CONTENT_LENGTH, length.into());
    if let Some(digest) = digest.and_then(|digest| digest.parse().ok()) {
        headers.insert("docker-content-digest", digest);
    }
    response
}

fn refusal(status: StatusCode, code: &str, message: &str) -> Response<Bytes> {
    let mut response = plain(status, json!({ "errors": [{ "code": code, "message": message }] }).to_string());
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(JSON));
    response
}
