//! An HTTP proxy that leads to one git server, whichever host it is asked for.

use std::io;
use std::net::SocketAddr;

use tokio::io::{AsyncBufReadExt as _, AsyncWriteExt as _, BufReader};
use tokio::net::TcpStream;
use tokio_util::task::AbortOnDropHandle;

use super::server::{Error, HIDDEN_HOST, listen};
use super::{Repository, Server};
use crate::http::serve_connections;

/// A running proxy. It stops when it is dropped.
pub struct Tunnel {
    address: SocketAddr,
    _task: AbortOnDropHandle<()>,
}

impl Tunnel {
    /// Listens beside the server, which must serve HTTPS.
    pub async fn start(server: &Server) -> Result<Self, Error> {
        let server = server.address();
        let (listener, address) = listen(server.ip()).await?;
        Ok(Self { address, _task: serve_connections(listener, move |client| connect(client, server)) })
    }

    /// Its own URL.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// A URL of one of the server's repositories that works only through the proxy.
    pub fn url_behind(server: &Server, repository: &Repository) -> Result<String, Error> {
        Ok(server.url(repository)?.replacen(&server.address().to_string(), HIDDEN_HOST, 1))
    }
}

async fn connect(client: TcpStream, server: SocketAddr) -> io::Result<()> {
    let (mut client, mut head) = (BufReader::new(client), String::new());
    while client.read_line(&mut head).await? > "\r\n".len() {}
    if !head.starts_with("CONNECT ") {
        return client.write_all(b"HTTP/1.1 405 Method Not Allowed\r\nContent-Length: 0\r\n\r\n").await;
    }
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    tokio::io::copy_bidirectional(&mut client, &mut TcpStream::connect(server).await?).await.map(drop)
}
