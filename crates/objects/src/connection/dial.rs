//! Makes connections to the server: straight, or through an HTTP or SOCKS5 proxy.
//!
//! kube's connectors cannot log in to a SOCKS proxy, and their errors do not tell a refusal from an outage.

use std::{
    io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use http::{HeaderValue, Request, StatusCode, header};
use hyper_util::{
    client::legacy::connect::{Connected, Connection, HttpConnector},
    rt::TokioIo,
};
use rustls::{ClientConfig, pki_types::ServerName};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_rustls::TlsConnector;
use tokio_socks::tcp::Socks5Stream;
use tower::ServiceExt as _;
use url::Url;

use super::{
    ConnectError,
    address::{self, Login},
    error::unreachable,
    proxy::{Protocol, Proxy},
};
use crate::Cause;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// Keeps a quiet watch alive through NAT, and finds out when its peer is gone.
const KEEP_ALIVE: Duration = Duration::from_secs(30);

trait Io: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Io for T {}

/// The way to one server.
#[derive(Clone)]
pub(super) struct Route {
    pub server: Url,
    pub proxy: Option<Proxy>,
    /// The name to ask for and to verify, instead of the host.
    pub tls_server_name: Option<ServerName<'static>>,
}

impl Route {
    /// Whether any leg of it is encrypted.
    pub fn needs_tls(&self) -> bool {
        self.server.scheme() == "https" || self.proxy.as_ref().is_some_and(|it| it.protocol == Protocol::Https)
    }

    /// The header that each request needs, if a proxy reads the requests.
    pub fn proxy_authorization(&self) -> Result<Option<HeaderValue>, ConnectError> {
        self.forwarding_proxy().and_then(|proxy| proxy.login.as_ref()).map(Login::header).transpose()
    }

    /// Plain HTTP is handed to an HTTP proxy request by request, since many allow tunnels only for HTTPS.
    fn forwarding_proxy(&self) -> Option<&Proxy> {
        self.proxy.as_ref().filter(|proxy| proxy.protocol != Protocol::Socks5 && self.server.scheme() == "http")
    }

    /// Makes a connection that is ready for requests.
    pub async fn dial(self: Arc<Self>, tls: Arc<ClientConfig>) -> Result<TokioIo<Stream>, Cause> {
        let server = address::authority(&self.server);
        let connect = async {
            let io = match &self.proxy {
                Some(proxy) => self.through(proxy, &tls).await?,
                None => tcp(&self.server, &server).await?,
            };
            self.secure(io, &self.server, &server, &tls).await
        };
        let timed_out = |_| Cause::Unreachable(format!("{server}: no connection within {CONNECT_TIMEOUT:?}"));
        let io = tokio::time::timeout(CONNECT_TIMEOUT, connect).await.map_err(timed_out)??;
        Ok(TokioIo::new(Stream { io, is_forwarded: self.forwarding_proxy().is_some() }))
    }

    async fn through(&self, proxy: &Proxy, tls: &Arc<ClientConfig>) -> Result<Box<dyn Io>, Cause> {
        let peer = format!("the proxy {} (from {})", address::authority(&proxy.url), proxy.source);
        let io = self.secure(tcp(&proxy.url, &peer).await?, &proxy.url, &peer, tls).await?;
        match proxy.protocol {
            Protocol::Socks5 => socks(io, &self.server, proxy.login.as_ref(), &peer).await,
            _ if self.forwarding_proxy().is_some() => Ok(io),
            _ => tunnel(io, &self.server, proxy.login.as_ref(), &peer).await,
        }
    }

    /// Starts TLS if the URL asks for it. As in kubectl, the cluster's TLS settings hold for its proxy too.
    async fn secure(
        &self,
        io: Box<dyn Io>,
        url: &Url,
        peer: &str,
        tls: &Arc<ClientConfig>,
    ) -> Result<Box<dyn Io>, Cause> {
        if url.scheme() != "https" {
            return Ok(io);
        }
        let name = self.tls_server_name.clone().map_or_else(|| address::host(url).to_owned().try_into(), Ok);
        let name = name.map_err(|_| Cause::Unusable(format!("{peer}: no certificate can have that name")))?;
        let handshake = TlsConnector::from(Arc::clone(tls)).connect(name, io);
        Ok(Box::new(handshake.await.map_err(|error| unreachable(peer, &error))?))
    }
}

async fn tcp(url: &Url, peer: &str) -> Result<Box<dyn Io>, Cause> {
    let mut connector = HttpConnector::new();
    connector.set_nodelay(true);
    connector.set_keepalive(Some(KEEP_ALIVE));
    let uri = format!("http://{}", address::authority(url)).parse();
    let uri = uri.map_err(|error| Cause::Unusable(format!("{peer}: {error}")))?;
    Ok(Box::new(connector.oneshot(uri).await.map_err(|error| unreachable(peer, &error))?.into_inner()))
}

async fn tunnel(io: Box<dyn Io>, server: &Url, login: Option<&Login>, peer: &str) -> Result<Box<dyn Io>, Cause> {
    let (server, failed) = (address::authority(server), |error: hyper::Error| unreachable(peer, &error));
    let mut request = Request::connect(&server).header(header::HOST, &server);
    if let Some(login) = login {
        request = request.header(header::PROXY_AUTHORIZATION, login.header()?);
    }
    let request = request.body(String::new()).map_err(|error| Cause::Unusable(format!("{server}: {error}")))?;
    let mut handshake = hyper::client::conn::http1::Builder::new();
    let (mut sender, connection) =
        handshake.title_case_headers(true).handshake(TokioIo::new(io)).await.map_err(failed)?;
    tokio::spawn(connection.with_upgrades());
    let response = sender.send_request(request).await.map_err(failed)?;
    let refusal = format!("{peer} answered {} when asked for {server}", response.status());
    match response.status() {
        code if code.is_success() => Ok(Box::new(TokioIo::new(hyper::upgrade::on(response).await.map_err(failed)?))),
        StatusCode::PROXY_AUTHENTICATION_REQUIRED => {
            Err(Cause::Unusable(format!("{refusal}; its URL needs the right USER:PASSWORD@")))
        }
        StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT => Err(Cause::Unreachable(refusal)),
        code if code.is_server_error() => Err(Cause::Unreachable(refusal)),
        _ => Err(Cause::Unusable(refusal)),
    }
}

/// The proxy resolves the server's name, which may mean nothing on this side of it.
async fn socks(io: Box<dyn Io>, server: &Url, login: Option<&Login>, peer: &str) -> Result<Box<dyn Io>, Cause> {
    use tokio_socks::Error::{
        AuthorizationRequired, ConnectionNotAllowedByRuleset, InvalidAuthValues, InvalidResponseVersion,
        NoAcceptableAuthMethods, PasswordAuthFailure,
    };
    let target = (address::host(server), address::port(server));
    let connected = match login {
        Some(Login { name, password }) => {
            Socks5Stream::connect_with_password_and_socket(io, target, name, password).await
        }
        None => Socks5Stream::connect_with_socket(io, target).await,
    };
    connected.map(Socks5Stream::into_inner).map_err(|error| match error {
        PasswordAuthFailure(_) | NoAcceptableAuthMethods | AuthorizationRequired | InvalidAuthValues(_) => {
            Cause::Unusable(format!("{peer} refused the login; its URL needs the right USER:PASSWORD@"))
        }
        ConnectionNotAllowedByRuleset | InvalidResponseVersion => Cause::Unusable(format!("{peer}: {error}")),
        _ => Cause::Unreachable(format!("{peer}: {error}")),
    })
}

/// A connection, in the shape that hyper's pool wants.
pub(super) struct Stream {
    io: Box<dyn Io>,
    is_forwarded: bool,
}

impl Connection for Stream {
    fn connected(&self) -> Connected {
        Connected::new().proxy(self.is_forwarded)
    }
}

impl AsyncRead for Stream {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_read(context, into)
    }
}

impl AsyncWrite for Stream {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.io).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_shutdown(context)
    }
}
