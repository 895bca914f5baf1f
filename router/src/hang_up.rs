//! Ends a connection without losing what was last written to it.

use std::time::Duration;

use tokio::{
    io::{self, AsyncWriteExt},
    net::TcpStream,
    time::timeout,
};

/// How long a peer gets to read our last words and hang up.
pub const LINGER: Duration = Duration::from_secs(1);

/// Closes gently. Closing with input unread would reset the connection, and the peer might lose what we last wrote.
pub async fn hang_up(mut stream: TcpStream) {
    let _ = stream.shutdown().await;
    let _ = timeout(LINGER, io::copy(&mut stream, &mut io::sink())).await;
}
