//! The sending end of a connection: a bounded queue of encoded frames, filled from any thread.

use std::{mem, sync::Arc};

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::codec;
use crate::{Frame, Wire, next_connection_id};

/// About a second of a node's full traffic. A peer that is further behind is better cut off.
const QUEUE_BYTES: usize = 64 << 20;

pub struct QuicWire {
    id: u64,
    pub peer: String,
    pub closing: CancellationToken,
    queue: Mutex<Vec<u8>>,
    filled: Notify,
}

impl QuicWire {
    pub fn new(peer: String, closing: CancellationToken) -> Arc<Self> {
        Arc::new(Self { id: next_connection_id(), peer, closing, queue: Mutex::default(), filled: Notify::new() })
    }

    /// All the frames that are waiting, as one run of bytes. `None` once the wire is closed and empty.
    pub async fn take(&self) -> Option<Vec<u8>> {
        loop {
            // Asked first, so that whatever was sent before the close is in the queue.
            let was_closed = self.is_closed();
            let bytes = mem::take(&mut *self.queue.lock());
            if !bytes.is_empty() {
                return Some(bytes);
            }
            if was_closed {
                return None;
            }
            self.closing.run_until_cancelled(self.filled.notified()).await;
        }
    }

    /// Frees what can no longer be sent, since others may keep a closed wire for long.
    pub fn discard(&self) {
        *self.queue.lock() = Vec::new();
    }
}

impl Wire for QuicWire {
    fn id(&self) -> u64 {
        self.id
    }

    fn send(&self, frame: Frame) {
        let encoded = codec::encode(&frame);
        // Held while closing too, so that no frame can follow one that was left out.
        let mut queue = self.queue.lock();
        if self.is_closed() {
            return;
        }
        let cause = match encoded {
            Ok(bytes) if queue.len() < QUEUE_BYTES => {
                if queue.is_empty() {
                    self.filled.notify_one();
                }
                queue.extend_from_slice(&(bytes.len() as u32).to_le_bytes());
                return queue.extend_from_slice(&bytes);
            }
            Ok(_) => format!("the other end is {} bytes behind", queue.len()),
            Err(bad) => bad.to_string(),
        };
        self.close();
        drop(queue);
        tracing::warn!(peer = self.peer, cause, "closing a link");
    }

    fn close(&self) {
        self.closing.cancel();
    }

    fn is_closed(&self) -> bool {
        self.closing.is_cancelled()
    }
}
