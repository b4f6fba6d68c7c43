//! Serves a folder of repositories, read-only, over HTTP or HTTPS. `git http-backend` does the protocol.

use std::io;
use std::net::{IpAddr, Ipv4Addr};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::{HeaderValue, Request, Response, StatusCode, header};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use kubesync_source::git;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use super::Repository;
use crate::http::{plain, serve};
use crate::pki;

/// The server could not be started, or does not serve that repository.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("the git server cannot listen on {address}")]
    Listen { address: IpAddr, source: io::Error },
    #[error("cannot make the git server's certificate")]
    Certificate(#[from] pki::Error),
    #[error("the git server does not serve {}", .0.display())]
    NotServed(PathBuf),
}

/// What Config Sync's `token` auth sends.
#[derive(Clone)]
#[allow(missing_docs)]
pub struct Credentials {
    pub username: String,
    pub token: String,
}

/// How to serve. The default is plain HTTP on loopback, open to all.
#[derive(Clone)]
pub struct ServerOptions {
    /// Where to listen; the port is a free one.
    pub address: IpAddr,
    /// Serve HTTPS, with a certificate from a private authority.
    pub tls: bool,
    /// Admit only these.
    pub credentials: Option<Credentials>,
}

impl Default for ServerOptions {
    fn default() -> Self {
        Self { address: Ipv4Addr::LOCALHOST.into(), tls: false, credentials: None }
    }
}

/// A running git server. It stops when it is dropped.
pub struct Server {
    backend: Arc<Backend>,
    origin: String,
    authority: Option<String>,
    _task: AbortOnDropHandle<()>,
}

impl Server {
    /// Serves the repositories in `root`, including those that are made later.
    pub async fn start(root: &Path, options: ServerOptions) -> Result<Self, Error> {
        let ServerOptions { address, tls, credentials } = options;
        let cannot_listen = |source| Error::Listen { address, source };
        let listener = TcpListener::bind((address, 0)).await.map_err(cannot_listen)?;
        let scheme = if tls { "https" } else { "http" };
        let origin = format!("{scheme}://{}", listener.local_addr().map_err(cannot_listen)?);
        let authority = tls.then(|| pki::Authority::new("kubesync git server")).transpose()?;
        let acceptor = match &authority {
            Some(authority) => Some(authority.server(address)?.acceptor().map_err(cannot_listen)?),
            None => None,
        };
        let basic = |Credentials { username, token }| {
            format!("Basic {}", BASE64_STANDARD.encode(format!("{username}:{token}")))
        };
        let backend = Arc::new(Backend { root: root.to_owned(), authorization: credentials.map(basic) });
        let shared = Arc::clone(&backend);
        let task = serve(listener, acceptor, move |request| Arc::clone(&shared).answer(request));
        Ok(Self { backend, origin, authority: authority.map(|authority| authority.certificate()), _task: task })
    }

    /// The URL of a repository in the served folder.
    pub fn url(&self, repository: &Repository) -> Result<String, Error> {
        let path = repository.path();
        let inside = path.strip_prefix(&self.backend.root).map_err(|_| Error::NotServed(path.to_owned()))?;
        Ok(format!("{}/{}", self.origin, inside.display()))
    }

    /// The certificate that clients must trust, as PEM, if it serves HTTPS.
    pub fn authority(&self) -> Option<&str> {
        self.authority.as_deref()
    }
}

struct Backend {
    root: PathBuf,
    authorization: Option<String>,
}

impl Backend {
    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Response<Bytes> {
        let (request, body) = request.into_parts();
        let header = |name: &str| request.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        if self.authorization.as_ref().is_some_and(|wanted| wanted != header("authorization")) {
            let mut challenge = plain(StatusCode::UNAUTHORIZED, "wrong or missing credentials\n");
            challenge.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Basic realm=\"git\""));
            return challenge;
        }
        let Ok(body) = body.collect().await else { return plain(StatusCode::BAD_REQUEST, "the request was cut off\n") };
        // With no REMOTE_USER, the backend refuses pushes.
        let mut backend = git::client();
        backend.arg("http-backend").env("GIT_PROJECT_ROOT", &self.root).envs([
            ("GIT_HTTP_EXPORT_ALL", "1"),
            ("REQUEST_METHOD", request.method.as_str()),
            ("PATH_INFO", request.uri.path()),
            ("QUERY_STRING", request.uri.query().unwrap_or_default()),
            ("CONTENT_TYPE", header("content-type")),
            ("HTTP_CONTENT_ENCODING", header("content-encoding")),
            ("GIT_PROTOCOL", header("git-protocol")),
        ]);
        match backend.input(body.to_bytes()).run().await {
            Ok(output) => {
                from_cgi(&output.into()).unwrap_or_else(|| plain(StatusCode::BAD_GATEWAY, "bad CGI output\n"))
            }
            Err(error) => plain(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()),
        }
    }
}

fn from_cgi(output: &Bytes) -> Option<Response<Bytes>> {
    const BLANK_LINE: &[u8] = b"\r\n\r\n";
    let end = output.windows(BLANK_LINE.len()).position(|window| window == BLANK_LINE)?;
    let mut response = Response::builder();
    for line in str::from_utf8(&output[..end]).ok()?.lines() {
        response = match line.split_once(": ")? {
            ("Status", status) => response.status(status.get(..3)?),
            (name, value) => response.header(name, value),
        };
    }
    response.body(output.slice(end + BLANK_LINE.len()..)).ok()
}
