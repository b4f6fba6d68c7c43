//! How a cluster's pods reach this machine.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, UdpSocket};

use kubesync_objects::{Cluster, Error, Selector};

/// This machine's address on the way to the cluster's nodes. None if it has no nodes, or there is no way.
pub async fn address_for_pods(cluster: &Cluster) -> Result<Option<IpAddr>, Error> {
    let nodes = cluster.list(&cluster.kind("v1", "Node").await?, &Selector::default()).await?;
    let addresses = nodes.iter().filter_map(|node| node.json()["status"]["addresses"].as_array()).flatten();
    let internal = addresses.filter(|it| it["type"] == "InternalIP");
    Ok(internal.filter_map(|it| it["address"].as_str()?.parse().ok()).find_map(own_address_towards))
}

/// Asks the routing table. Connecting a UDP socket sends nothing.
fn own_address_towards(peer: IpAddr) -> Option<IpAddr> {
    let any: IpAddr = if peer.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let socket = UdpSocket::bind((any, 0)).ok()?;
    socket.connect((peer, 9)).ok()?;
    Some(socket.local_addr().ok()?.ip())
}
