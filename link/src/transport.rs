//! The contract between those who send frames and whatever carries them.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use crate::Frame;

/// Makes connections to nodes.
pub trait Transport: Send + Sync + 'static {
    /// Returns at once. Frames sent meanwhile wait; if the node cannot be reached, the connection closes.
    fn connect(&self, address: &str, receiver: Arc<dyn Receiver>) -> Connection;
}

/// One end of a connection. Frames arrive whole and in order, each once, until it closes. It never reopens.
pub type Connection = Arc<dyn Wire>;

pub trait Wire: Send + Sync + 'static {
    /// Unique in this process: see [`next_connection_id`].
    fn id(&self) -> u64;

    /// Never blocks. A closed connection drops the frame, and one whose peer has fallen too far behind closes.
    /// The other end's receiver may run inside this call, so hold no lock that your own receiver takes.
    fn send(&self, frame: Frame);

    fn close(&self);

    fn is_closed(&self) -> bool;
}

/// Takes what arrives on connections. It is called from any thread, and must be quick and never block.
pub trait Receiver: Send + Sync + 'static {
    fn frame(&self, from: &Connection, frame: Frame);

    /// Called once for each connection, whichever end closed it.
    fn closed(&self, connection_id: u64);
}

/// Tells a router where the shards are.
#[async_trait::async_trait]
pub trait Directory: Send + Sync + 'static {
    /// The address of each shard's owner. Empty while the number of shards is not known.
    async fn owners(&self) -> Result<Vec<Option<String>>, Unreachable>;
}

/// A service did not answer. The text names it and the cause, and holds no secret.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct Unreachable(pub String);

pub fn next_connection_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}
