//! What a server needs of the operating system: listeners, open files and signals.

use std::net::SocketAddr;

use anyhow::Context;
use tokio::{
    net::{TcpListener, TcpSocket},
    signal::unix::{SignalKind, signal},
};
use tokio_util::sync::CancellationToken;

/// Thousands of clients connect at once when a drop opens. The kernel may lower it.
const BACKLOG: u32 = 16_384;
/// Open files kept back from clients, for journals, history and the cluster's links.
const RESERVED_FILES: u64 = 512;

pub fn listen(address: SocketAddr, flag: &str) -> anyhow::Result<TcpListener> {
    let bind = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    bind().with_context(|| format!("cannot listen on {address} ({flag})"))
}

/// Raises the limit on open files as far as is allowed, and says how many of them clients may take.
pub fn connection_allowance() -> usize {
    let files = rlimit::increase_nofile_limit(u64::MAX).unwrap_or(u64::MAX);
    (files - RESERVED_FILES.min(files / 2)) as usize
}

/// Cancelled by SIGTERM or Ctrl-C.
pub fn stop_signal() -> anyhow::Result<CancellationToken> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let stop = CancellationToken::new();
    let guard = stop.clone().drop_guard();
    tokio::spawn(async move {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
        tracing::info!("stopping");
        drop(guard);
    });
    Ok(stop)
}

/// Differs for every start of every process.
pub fn seed() -> anyhow::Result<u64> {
    Ok(getrandom::u64()?)
}
