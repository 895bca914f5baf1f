//! The writing end of a socket, which its own task shares with the threads that write ticks.

use tokio::{net::tcp::OwnedWriteHalf, time::Instant};

/// The task holds its lock for each turn.
#[derive(Default)]
pub struct Outlet {
    /// While the socket is open.
    pub writer: Option<OwnedWriteHalf>,
    /// Whether all that the task had to say is written, so that another frame may follow.
    pub is_clear: bool,
    /// What the socket did not take of a frame. The task must write this next.
    pub rest: Vec<u8>,
    /// When a frame was last written without the task.
    pub written_at: Option<Instant>,
}

impl Outlet {
    /// Writes to an outlet that is clear. False if that leaves a rest, as it also does when the connection is lost.
    pub fn write(&mut self, frames: &[u8], now: Instant) -> bool {
        let written = self.writer.as_ref().and_then(|writer| writer.try_write(frames).ok()).unwrap_or(0);
        self.rest.extend_from_slice(&frames[written..]);
        (self.is_clear, self.written_at) = (self.rest.is_empty(), Some(now));
        self.is_clear
    }
}
