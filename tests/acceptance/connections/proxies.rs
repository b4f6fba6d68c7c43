//! HTTP and SOCKS5 proxies that note what they are asked for. Whatever the host, they connect to its port on loopback.

use std::{
    collections::BTreeSet,
    io,
    net::{Ipv4Addr, Ipv6Addr},
    sync::{Arc, Mutex},
};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use kubesync_infra::pki::Identity;
use kubesync_tests::block_on;
use tokio::{
    io::{AsyncBufReadExt as _, AsyncRead, AsyncReadExt as _, AsyncWrite, AsyncWriteExt as _, BufReader},
    net::{TcpListener, TcpStream},
};
use tokio_util::{either::Either, task::AbortOnDropHandle};

/// The places that requests have passed.
#[derive(Clone, Default)]
pub struct Trail(Arc<Mutex<BTreeSet<String>>>);

impl Trail {
    pub fn note(&self, place: impl Into<String>) {
        self.0.lock().unwrap().insert(place.into());
    }

    pub fn take(&self) -> BTreeSet<String> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

#[derive(Clone, Copy)]
pub enum Protocol {
    Http,
    Socks5,
}

#[derive(Clone)]
pub struct Proxy {
    /// What it notes on the trail, before the host that it was asked for.
    pub name: &'static str,
    pub protocol: Protocol,
    /// The `USER:PASSWORD` that it demands.
    pub login: Option<&'static str>,
    pub trail: Trail,
}

impl Proxy {
    pub fn start(self, port: u16, identity: Option<&Identity>) -> AbortOnDropHandle<()> {
        let (listener, tls) = (block_on(TcpListener::bind(("127.0.0.1", port))), identity.map(Identity::acceptor));
        let (listener, tls) = (listener.unwrap(), tls.transpose().unwrap());
        let accept = async move {
            while let Ok((client, _)) = listener.accept().await {
                let (proxy, tls) = (self.clone(), tls.clone());
                tokio::spawn(async move {
                    let client = match tls {
                        Some(tls) => Either::Left(tls.accept(client).await?),
                        None => Either::Right(client),
                    };
                    proxy.serve(BufReader::new(client)).await
                });
            }
        };
        AbortOnDropHandle::new(block_on(async { tokio::runtime::Handle::current() }).spawn(accept))
    }

    async fn serve(&self, mut client: BufReader<impl AsyncRead + AsyncWrite + Unpin>) -> io::Result<()> {
        let server = match self.protocol {
            Protocol::Http => self.http(&mut client).await?,
            Protocol::Socks5 => self.socks(&mut client).await?,
        };
        let Some(mut server) = server else { return client.shutdown().await };
        tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
    }

    async fn connect(&self, host: &str, port: u16) -> io::Result<TcpStream> {
        self.trail.note(format!("{} {host}", self.name));
        TcpStream::connect(("127.0.0.1", port)).await
    }

    async fn http(&self, client: &mut BufReader<impl AsyncRead + AsyncWrite + Unpin>) -> io::Result<Option<TcpStream>> {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") && client.read_line(&mut head).await? > 0 {}
        let [method, target] = head.split(' ').take(2).collect::<Vec<_>>()[..] else { return Ok(None) };
        let target: http::Uri = target.parse().map_err(io::Error::other)?;
        let (host, port) = target.host().zip(target.port_u16()).ok_or(io::ErrorKind::InvalidInput)?;
        let has = |login| {
            let value = format!("Basic {}", BASE64_STANDARD.encode(login));
            let mut headers = head.lines().filter_map(|line| line.split_once(": "));
            headers.any(|header| header.0.eq_ignore_ascii_case("proxy-authorization") && header.1 == value)
        };
        let refusal = match method {
            _ if !self.login.is_none_or(has) => "407 Proxy Authentication Required",
            // Like Squid, it makes tunnels only to the ports of HTTPS.
            "CONNECT" if port < 8443 => "403 Forbidden",
            "CONNECT" => {
                let server = self.connect(host, port).await?;
                return client.write_all(b"HTTP/1.0 200 Connection established\r\n\r\n").await.map(|()| Some(server));
            }
            _ => {
                let mut server = self.connect(host, port).await?;
                return server.write_all(head.as_bytes()).await.map(|()| Some(server));
            }
        };
        client.write_all(format!("HTTP/1.1 {refusal}\r\nContent-Length: 0\r\n\r\n").as_bytes()).await.map(|()| None)
    }

    /// RFC 1928, with the login of RFC 1929.
    async fn socks(&self, client: &mut (impl AsyncRead + AsyncWrite + Unpin)) -> io::Result<Option<TcpStream>> {
        let method = if self.login.is_some() { 2 } else { 0 };
        client.read_u8().await?;
        if !counted(client).await?.as_bytes().contains(&method) {
            return client.write_all(&[5, 0xFF]).await.map(|()| None);
        }
        client.write_all(&[5, method]).await?;
        if let Some(login) = self.login {
            client.read_u8().await?;
            if format!("{}:{}", counted(client).await?, counted(client).await?) != login {
                return client.write_all(&[1, 1]).await.map(|()| None);
            }
            client.write_all(&[1, 0]).await?;
        }
        let host = match client.read_u32().await?.to_be_bytes() {
            [.., 1] => Ipv4Addr::from(client.read_u32().await?).to_string(),
            [.., 4] => format!("[{}]", Ipv6Addr::from(client.read_u128().await?)),
            _ => counted(client).await?,
        };
        let server = self.connect(&host, client.read_u16().await?).await?;
        client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await.map(|()| Some(server))
    }
}

/// Reads a length of one byte, and that much text.
async fn counted(client: &mut (impl AsyncRead + Unpin)) -> io::Result<String> {
    let mut bytes = vec![0; client.read_u8().await?.into()];
    client.read_exact(&mut bytes).await?;
    String::from_utf8(bytes).map_err(io::Error::other)
}
