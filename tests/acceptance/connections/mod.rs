//! Kubeconfigs, proxies, certificates and credentials that expire.

mod gateway;
mod kubectl;
mod proxies;
mod renewal;

use std::net::SocketAddr;

use tokio::net::TcpSocket;

/// An address on loopback that refuses connections, for as long as the socket is kept.
pub fn closed_port() -> (SocketAddr, TcpSocket) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    (socket.local_addr().unwrap(), socket)
}
