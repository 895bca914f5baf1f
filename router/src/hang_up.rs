//! Ends a connection without losing what was last written to it.

use std::time::Duration;

use outcry_api::limits::BODY_BYTES;
use tokio::{
    io::{self, AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::timeout,
};

use crate::slots::Slot;

/// How long a peer gets to read our last words and hang up.
pub const LINGER: Duration = Duration::from_secs(1);
/// Enough for a client that finishes sending too large a body before it looks for an answer.
const DISCARDED_BYTES: u64 = 4 * BODY_BYTES as u64;
/// The buffer of `io::copy`.
const HELD_BYTES: usize = 8 << 10;

/// As [`linger`], unless the connection is evicted first.
pub async fn hang_up(stream: TcpStream, slot: &mut Slot) {
    slot.while_idle(HELD_BYTES, linger(stream)).await;
}

/// Closes gently. Closing with input unread would reset the connection, and the peer might lose what we last wrote.
pub async fn linger(mut stream: TcpStream) {
    let _ = stream.shutdown().await;
    let _ = timeout(LINGER, io::copy(&mut stream.take(DISCARDED_BYTES), &mut io::sink())).await;
}
