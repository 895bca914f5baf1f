//! UDP sockets, and the settings of QUIC on them.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket},
    sync::Arc,
    time::Duration,
};

use futures_util::future::select_ok;
use quinn::{ClientConfig, Endpoint, EndpointConfig, ServerConfig, TokioRuntime, TransportConfig, VarInt};
use socket2::SockRef;

use super::{fault::Fault, tls};

/// Connections that have yet to prove the secret. Any more are refused.
pub const PENDING_HANDSHAKES: usize = 256;
/// Unread bytes that a proven peer may have on its way: a gigabyte a second, even if the reader pauses for 8 ms.
pub const WINDOW_BYTES: u32 = 8 << 20;
/// The same for a peer that has proved nothing yet.
const HANDSHAKE_WINDOW_BYTES: u32 = 1024;
/// Packets held for a connection that has not been accepted yet.
const EARLY_BYTES: u64 = 16 << 10;
/// A dead peer is noticed within the sum of these two. A live one has to miss nine pings in a row.
const KEEP_ALIVE: Duration = Duration::from_millis(250);
const IDLE_MS: u32 = 2250;
/// Links stay inside one data centre. QUIC's own guess would wait a second to repeat a lost first packet.
const INITIAL_RTT: Duration = Duration::from_millis(20);
/// Holds a burst while the process waits for a core. The system may grant less (`net.core.rmem_max`).
const SOCKET_BUFFER_BYTES: usize = 4 << 20;
/// How many of a name's addresses are tried, all at once.
const ADDRESSES: usize = 4;

pub fn listen(address: SocketAddr) -> io::Result<Endpoint> {
    let mut config = ServerConfig::with_crypto(tls::server());
    config.transport_config(transport(1)).max_incoming(PENDING_HANDSHAKES).incoming_buffer_size(EARLY_BYTES);
    open(address, Some(config))
}

/// Resolves `host:port`, and connects to whichever of its addresses answers first.
pub async fn connect(address: &str) -> Result<quinn::Connection, Fault> {
    let resolved = tokio::net::lookup_host(address).await.map_err(Fault::Address)?;
    let attempts: Vec<_> = resolved.take(ADDRESSES).map(|address| Box::pin(connect_to(address))).collect();
    if attempts.is_empty() {
        return Err(Fault::Address(io::ErrorKind::NotFound.into()));
    }
    Ok(select_ok(attempts).await?.0)
}

/// Each connection has a socket of its own, of the peer's family, which lives as long as it does.
async fn connect_to(address: SocketAddr) -> Result<quinn::Connection, Fault> {
    let local: IpAddr = match address.ip() {
        ip if ip.is_loopback() && ip.is_ipv4() => Ipv4Addr::LOCALHOST.into(),
        ip if ip.is_loopback() => ip,
        IpAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
        IpAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
    };
    let mut config = ClientConfig::new(tls::client());
    config.transport_config(transport(0));
    let connecting = open((local, 0).into(), None)?.connect_with(config, address, tls::NAME);
    Ok(connecting.map_err(|error| Fault::Address(io::Error::other(error)))?.await?)
}

fn open(address: SocketAddr, server: Option<ServerConfig>) -> io::Result<Endpoint> {
    let socket = UdpSocket::bind(address)?;
    SockRef::from(&socket).set_recv_buffer_size(SOCKET_BUFFER_BYTES)?;
    Endpoint::new(EndpointConfig::default(), server, socket, Arc::new(TokioRuntime))
}

fn transport(peer_streams: u8) -> Arc<TransportConfig> {
    let mut config = TransportConfig::default();
    config
        .max_concurrent_bidi_streams(peer_streams.into())
        .max_concurrent_uni_streams(0_u8.into())
        .datagram_receive_buffer_size(None)
        .receive_window(HANDSHAKE_WINDOW_BYTES.into())
        .stream_receive_window(WINDOW_BYTES.into())
        .send_window(WINDOW_BYTES.into())
        .initial_rtt(INITIAL_RTT)
        .keep_alive_interval(Some(KEEP_ALIVE))
        .max_idle_timeout(Some(VarInt::from_u32(IDLE_MS).into()));
    Arc::new(config)
}
