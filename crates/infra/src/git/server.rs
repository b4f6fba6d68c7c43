//! Serves a folder of repositories, read-only, over HTTP or HTTPS. `git http-backend` does the protocol.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderValue, Request, Response, StatusCode, header};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use kubesync_source::{Login, git};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use super::Repository;
use crate::http::{plain, serve};
use crate::pki;

/// A name of an HTTPS server's that no resolver knows, so that only a request through a proxy gets there.
pub(super) const HIDDEN_HOST: &str = "git.invalid";
/// The cookie that may hold the token instead.
const COOKIE: &str = "token";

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
    address: SocketAddr,
    origin: String,
    authority: Option<String>,
    _task: AbortOnDropHandle<()>,
}

impl Server {
    /// Serves the repositories in `root`, including those that are made later.
    pub async fn start(root: &Path, options: ServerOptions) -> Result<Self, Error> {
        let ServerOptions { address, tls, credentials } = options;
        let cannot_listen = |source| Error::Listen { address, source };
        let (listener, place) = listen(address).await?;
        let scheme = if tls { "https" } else { "http" };
        let origin = format!("{scheme}://{place}");
        let authority = tls.then(|| pki::Authority::new("kubesync git server")).transpose()?;
        let acceptor = match &authority {
            Some(authority) => {
                Some(authority.server_also_called(address, &[HIDDEN_HOST])?.acceptor().map_err(cannot_listen)?)
            }
            None => None,
        };
        let backend = Arc::new(Backend { root: root.to_owned(), credentials });
        let shared = Arc::clone(&backend);
        let task = serve(listener, acceptor, move |request| Arc::clone(&shared).answer(request));
        Ok(Self {
            backend,
            address: place,
            origin,
            authority: authority.map(|authority| authority.certificate()),
            _task: task,
        })
    }

    /// The URL of a repository in the served folder.
    pub fn url(&self, repository: &Repository) -> Result<String, Error> {
        Ok(format!("{}/{}", self.origin, path_in(&self.backend.root, repository)?.display()))
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// A cookie file that logs in, if it wants a login.
    pub fn cookie_file(&self) -> Option<String> {
        let token = &self.backend.credentials.as_ref()?.token;
        Some(format!("{}\tFALSE\t/\tFALSE\t0\t{COOKIE}\t{token}\n", self.address.ip()))
    }

    /// The certificate that clients must trust, as PEM, if it serves HTTPS.
    pub fn authority(&self) -> Option<&str> {
        self.authority.as_deref()
    }
}

/// Listens on a free port.
pub(super) async fn listen(address: IpAddr) -> Result<(TcpListener, SocketAddr), Error> {
    let bound = TcpListener::bind((address, 0)).await.and_then(|listener| Ok((listener.local_addr()?, listener)));
    bound.map(|(place, listener)| (listener, place)).map_err(|source| Error::Listen { address, source })
}

pub(super) fn path_in<'a>(root: &Path, repository: &'a Repository) -> Result<&'a Path, Error> {
    repository.path().strip_prefix(root).map_err(|_| Error::NotServed(repository.path().to_owned()))
}

struct Backend {
    root: PathBuf,
    credentials: Option<Credentials>,
}

impl Backend {
    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Response<Bytes> {
        let (request, body) = request.into_parts();
        let header = |name: &str| request.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let is_shown = |Credentials { username, token }: &Credentials| {
            header("authorization") == format!("Basic {}", Login::new(username, token).encoded())
                || header("cookie") == format!("{COOKIE}={token}")
        };
        if !self.credentials.as_ref().is_none_or(is_shown) {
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
