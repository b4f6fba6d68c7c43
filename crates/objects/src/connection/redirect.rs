//! Follows a gateway's redirects, as long as they stay on the server that the user named.

use http::{Method, Request, Response, StatusCode, Uri, header};
use hyper::body::Incoming;
use hyper_util::client::legacy::{Client, connect::Connect};
use kube::client::Body;
use tower::BoxError;
use url::Url;

use crate::Cause;

const MAX_REDIRECTS: usize = 10;

/// Sends a request, and then again to wherever the answer points.
pub(super) async fn follow<C>(client: Client<C, Body>, request: Request<Body>) -> Result<Response<Incoming>, BoxError>
where
    C: Connect + Clone + Send + Sync + 'static,
{
    let (mut head, body) = request.into_parts();
    let body = body.collect_bytes().await?;
    for _ in 0..=MAX_REDIRECTS {
        let response = client.request(Request::from_parts(head.clone(), body.clone().into())).await?;
        match response.headers().get(header::LOCATION).filter(|_| response.status().is_redirection()) {
            Some(location) => head.uri = next(&head, response.status(), location.to_str()?)?,
            None => return Ok(response),
        }
    }
    Err(Cause::Unusable(format!("the server redirected the request more than {MAX_REDIRECTS} times")).into())
}

fn next(sent: &http::request::Parts, status: StatusCode, location: &str) -> Result<Uri, Cause> {
    let refuse = |why: String| Cause::Unusable(format!("the server answered {status}, {why}"));
    let malformed = || refuse("with a location that is not a URL".to_owned());
    let from: Url = sent.uri.to_string().parse().map_err(|_| malformed())?;
    let to = from.join(location).map_err(|_| malformed())?;
    if to.origin() != from.origin() {
        let origin = to.origin().ascii_serialization();
        return Err(refuse(format!(
            "which leads to {origin}; if that is the cluster, give it as the server's address"
        )));
    }
    // These ask for a GET in place of the request. Its success would be taken for that of the write.
    if sent.method != Method::GET && !matches!(status, StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT)
    {
        return Err(refuse(format!("which would turn the {} into a read; correct the server's address", sent.method)));
    }
    to.as_str().parse().map_err(|_| malformed())
}
