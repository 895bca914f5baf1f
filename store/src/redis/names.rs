//! Dials a cluster's members at their IP addresses, while checking their certificates against host names.
//!
//! Members announce IP addresses, but certificates commonly hold only names. The client checks a certificate against
//! the host that it dials. So it is told to dial the name at a stand-in port, which we resolve to the member's address.

use std::{collections::HashMap, net::SocketAddr};

use redis::{RedisFuture, cluster::NodeAddress, io::AsyncDNSResolver};

/// Members, each with the name in its certificate. A member's stand-in port is its place here, counted from 1.
pub struct Names(pub Vec<(SocketAddr, String)>);

impl Names {
    /// From the addresses that members announce to those that the client is to dial.
    pub fn stand_ins(&self) -> HashMap<NodeAddress, NodeAddress> {
        let announced = |address: &SocketAddr| NodeAddress::new(address.ip().to_string(), address.port());
        (1..)
            .zip(&self.0)
            .map(|(port, (address, name))| (announced(address), NodeAddress::new(&**name, port)))
            .collect()
    }
}

impl AsyncDNSResolver for Names {
    fn resolve<'a, 'b: 'a>(
        &'a self,
        host: &'b str,
        port: u16,
    ) -> RedisFuture<'a, Box<dyn Iterator<Item = SocketAddr> + Send + 'a>> {
        Box::pin(async move {
            let addresses: Vec<_> = match (1..).zip(&self.0).find(|(place, (_, name))| *place == port && name == host) {
                Some((_, (address, _))) => vec![*address],
                None => tokio::net::lookup_host((host, port)).await?.collect(),
            };
            Ok(Box::new(addresses.into_iter()) as _)
        })
    }
}

/// The addresses in an answer to `CLUSTER NODES`, whose lines start `<id> <ip>:<port>@…`.
pub fn announced(nodes: &str) -> impl Iterator<Item = SocketAddr> {
    nodes.lines().filter_map(|line| {
        let (ip, port) = line.split([' ', '@']).nth(1)?.rsplit_once(':')?;
        Some(SocketAddr::new(ip.parse().ok()?, port.parse().ok()?))
    })
}
