//! A small HTTP/1.1 server.

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::Full;
use hyper::body::{Body, Incoming};
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_util::either::Either;
use tokio_util::task::AbortOnDropHandle;

const ACCEPT_PAUSE: std::time::Duration = std::time::Duration::from_millis(50);

/// Answers requests, over TLS if `tls` is given, until the handle is dropped.
pub fn serve<F>(
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    answer: impl Fn(Request<Incoming>) -> F + Clone + Send + Sync + 'static,
) -> AbortOnDropHandle<()>
where
    F: Future<Output = Response<Bytes>> + Send + 'static,
{
    serve_streams(listener, tls, move |request| {
        let response = answer(request);
        async { Ok(response.await.map(Full::new)) }
    })
}

/// Like [`serve`], for answers that are streamed. An error closes the connection.
pub fn serve_streams<F, B>(
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    answer: impl Fn(Request<Incoming>) -> F + Clone + Send + Sync + 'static,
) -> AbortOnDropHandle<()>
where
    F: Future<Output = std::io::Result<Response<B>>> + Send + 'static,
    B: Body<Data = Bytes, Error: std::error::Error + Send + Sync> + Send + 'static,
{
    serve_connections(listener, move |stream| {
        let (tls, answer) = (tls.clone(), answer.clone());
        async move {
            let stream = match tls {
                Some(tls) => Either::Left(tls.accept(stream).await?),
                None => Either::Right(stream),
            };
            let service = hyper::service::service_fn(answer);
            let serving = hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(stream), service);
            serving.await.map_err(std::io::Error::other)
        }
    })
}

/// Gives each connection a task, until the handle is dropped. An error ends only its own connection.
pub fn serve_connections<F>(
    listener: TcpListener,
    handle: impl Fn(TcpStream) -> F + Send + 'static,
) -> AbortOnDropHandle<()>
where
    F: Future<Output = std::io::Result<()>> + Send + 'static,
{
    AbortOnDropHandle::new(tokio::spawn(async move {
        let mut connections = JoinSet::new();
        loop {
            let (stream, _) = accept(|| listener.accept()).await;
            while connections.try_join_next().is_some() {}
            stream.set_nodelay(true).ok();
            connections.spawn(handle(stream));
        }
    }))
}

/// The next connection. A failure, such as a lack of file descriptors or a connection that is reset in the queue,
/// passes, so it never ends a server.
pub async fn accept<T, F: Future<Output = std::io::Result<T>>>(mut next: impl FnMut() -> F) -> T {
    loop {
        match next().await {
            Ok(connection) => return connection,
            Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
        }
    }
}

/// A response with a status and a line of text.
pub fn plain(status: http::StatusCode, text: impl Into<Bytes>) -> Response<Bytes> {
    let mut response = Response::new(text.into());
    *response.status_mut() = status;
    response
}

#[cfg(test)]
mod tests {
    use rustix::io::Errno;

    #[tokio::test]
    async fn a_failed_accept_is_followed_by_another() {
        let mut outcomes = [Err(Errno::MFILE), Err(Errno::CONNABORTED), Ok("connection")].into_iter();
        let next = || std::future::ready(outcomes.next().unwrap().map_err(Into::into));
        assert_eq!(super::accept(next).await, "connection");
    }
}
