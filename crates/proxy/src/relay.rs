//! Takes requests over TLS, and passes on those that its user says to.

use std::{io, net::IpAddr};

use bytes::Bytes;
use futures::{StreamExt as _, stream};
use http::{Request, Response, StatusCode, header};
use http_body_util::{BodyExt as _, BodyStream, Full, StreamBody, combinators::UnsyncBoxBody};
use kubesync_infra::{engine::Route, http::serve_streams, pki};
use kubesync_objects::Connection;
use tokio::net::TcpListener;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

/// An answer, which may be a watch's stream. An error closes the caller's connection.
pub type Answer = io::Result<Response<UnsyncBoxBody<Bytes, io::Error>>>;

/// The proxy could not be started.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("the proxy cannot listen")]
    Listen(#[from] io::Error),
    #[error("cannot make the proxy's certificate")]
    Certificate(#[from] pki::Error),
    #[error("the proxy cannot tell where the API server is")]
    Server(#[from] kubesync_objects::ConnectError),
}

/// A running server. It stops when it is dropped.
pub struct Relay {
    /// How a client reaches it.
    pub route: Route,
    _server: AbortOnDropHandle<()>,
}

impl Relay {
    /// Listens at `address`, and has `answer` deal with each request, given the server that `connection` names.
    pub async fn start<F: Future<Output = Answer> + Send + 'static>(
        connection: &Connection,
        address: IpAddr,
        answer: impl Fn(Request<Bytes>, Upstream) -> F + Clone + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        let authority = pki::Authority::new("kubesync proxy")?;
        let tls = authority.server(address)?.acceptor()?;
        let listener = TcpListener::bind((address, 0)).await?;
        let route = Route { url: format!("https://{}", listener.local_addr()?), authority: authority.certificate() };
        let upstream = Upstream(connection.anonymous_client().await?);
        let server = serve_streams(listener, Some(tls), move |request| {
            let (answer, upstream) = (answer.clone(), upstream.clone());
            async move {
                let (mut head, body) = request.into_parts();
                let body = body.collect().await.map_err(io::Error::other)?.to_bytes();
                head.headers.remove(header::HOST);
                answer(Request::from_parts(head, body), upstream).await
            }
        });
        Ok(Self { route, _server: server })
    }
}

/// The API server. A request reaches it with no credentials but its own.
#[derive(Clone)]
pub struct Upstream(kube::Client);

impl Upstream {
    /// The answer's frames are passed on as they come, until `cut` is cancelled.
    pub async fn forward(&self, request: Request<Bytes>, cut: CancellationToken) -> Answer {
        let response = self.0.send(request.map(Into::into)).await.map_err(io::Error::other)?;
        Ok(response.map(|body| {
            let frames = BodyStream::new(body.map_err(io::Error::other)).take_until(cut.clone().cancelled_owned());
            let ended = cut.clone().drop_guard();
            let last = stream::once(async move {
                let was_cut = cut.is_cancelled();
                drop(ended);
                stream::iter(was_cut.then(|| Err(io::ErrorKind::ConnectionAborted.into())))
            });
            StreamBody::new(frames.chain(last.flatten())).boxed_unsync()
        }))
    }
}

/// An answer in the server's stead.
pub fn reply(status: u16, body: impl Into<Bytes>) -> Answer {
    let mut response = Response::builder().status(status).header(header::CONTENT_TYPE, "application/json");
    if status == StatusCode::TOO_MANY_REQUESTS {
        response = response.header(header::RETRY_AFTER, "1");
    }
    response.body(Full::new(body.into()).map_err(io::Error::other).boxed_unsync()).map_err(io::Error::other)
}
