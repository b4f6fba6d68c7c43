//! A reverse proxy in front of the API server, such as Rancher, Teleport or a load balancer.

use std::{io, sync::Arc};

use futures::TryStreamExt as _;
use http::{Response, StatusCode, header, request::Parts};
use http_body_util::{BodyExt as _, Full};
use kubesync_infra::{http::serve_streams, pki::Identity};
use kubesync_tests::{Space, block_on};
use tokio::net::TcpListener;
use tokio_util::{bytes::Bytes, task::AbortOnDropHandle};

pub struct Gateway {
    pub port: u16,
    _server: AbortOnDropHandle<()>,
}

impl Gateway {
    /// Listens on `address`. `screen` may change each request, or answer it in the server's stead.
    pub fn start(
        space: &Space,
        address: &str,
        identity: Option<&Identity>,
        screen: impl Fn(&mut Parts) -> Option<Response<Bytes>> + Send + Sync + 'static,
    ) -> Self {
        let ((upstream, authority), screen) = (space.server(), Arc::new(screen));
        let authority = reqwest::Certificate::from_pem(authority.as_bytes()).unwrap();
        let client = reqwest::Client::builder().tls_certs_only([authority]).no_proxy().build().unwrap();
        let answer = move |request: http::Request<hyper::body::Incoming>| {
            let (client, upstream, screen) = (client.clone(), upstream.clone(), Arc::clone(&screen));
            async move {
                let (mut head, body) = request.into_parts();
                let body = body.collect().await.map_err(io::Error::other)?.to_bytes();
                if let Some(response) = screen(&mut head) {
                    return Ok(response.map(|body| Full::new(body).map_err(io::Error::other).boxed_unsync()));
                }
                head.headers.remove(header::HOST);
                let url = format!("{upstream}{}", head.uri.path_and_query().unwrap());
                let answer = client.request(head.method, url).headers(head.headers).body(body).send().await;
                let answer = answer.map_err(io::Error::other)?;
                let (status, headers) = (answer.status(), answer.headers().clone());
                let frames = answer.bytes_stream().map_ok(hyper::body::Frame::data).map_err(io::Error::other);
                let mut response = Response::new(http_body_util::StreamBody::new(frames).boxed_unsync());
                (*response.status_mut(), *response.headers_mut()) = (status, headers);
                Ok(response)
            }
        };
        block_on(async {
            let listener = TcpListener::bind(address).await.unwrap();
            let (port, tls) = (listener.local_addr().unwrap().port(), identity.map(|it| it.acceptor().unwrap()));
            Self { port, _server: serve_streams(listener, tls, answer) }
        })
    }
}

/// An answer with a plain body and one header.
pub fn answer(status: StatusCode, name: header::HeaderName, value: &str) -> Response<Bytes> {
    Response::builder().status(status).header(name, value).body("this is the gateway".into()).unwrap()
}

/// Has a request go on with that token.
pub fn authorize(request: &mut Parts, token: &str) {
    request.headers.insert(header::AUTHORIZATION, format!("Bearer {token}").parse().unwrap());
}
