//! The node's block of sequence numbers.

use std::{ops::Range, sync::Arc, time::Duration};

use outcry_store::{Coordinator, Store};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::{mail::Mail, measured::measured};

/// Blocks double from the first size to the last: a quiet node's restart leaves a small gap, and a busy node seldom waits.
const BLOCK_SIZES: Range<u64> = 16..16_384;
const RETRY: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Numbers {
    block: Mutex<Range<u64>>,
    wanted: Notify,
}

impl Numbers {
    /// `None` if the block is used up. The shards are woken once there is another.
    pub fn take(&self) -> Option<u64> {
        let number = self.block.lock().next();
        if number.is_none() {
            self.wanted.notify_one();
        }
        number
    }

    pub async fn refill(self: Arc<Self>, store: Arc<dyn Store>, coordinator: Arc<dyn Coordinator>, mail: Arc<Mail>) {
        let mut size = BLOCK_SIZES.start;
        loop {
            self.wanted.notified().await;
            if !self.block.lock().is_empty() {
                continue;
            }
            match claim(&*store, &*coordinator, size).await {
                Ok(Some(block)) => {
                    *self.block.lock() = block;
                    size = (size * 2).min(BLOCK_SIZES.end);
                }
                Ok(None) => {}
                Err(error) => {
                    tracing::warn!(%error, "could not draw sequence numbers");
                    tokio::time::sleep(RETRY).await;
                }
            }
            (0..store.shards()).for_each(|shard| mail.wake(shard));
        }
    }
}

/// The counter only proposes. A block is this node's if it lies above the store's mark and this node moved the mark
/// past it, so no number is given twice, whatever the coordinator forgets. `None` if another node came first.
async fn claim(
    store: &dyn Store,
    coordinator: &dyn Coordinator,
    size: u64,
) -> Result<Option<Range<u64>>, Box<dyn std::error::Error + Send + Sync>> {
    let mark = measured("sequence", store.sequence_mark()).await?;
    let block = coordinator.draw(mark, size).await?;
    let claimed = block.start > mark && measured("sequence", store.advance_sequence_mark(mark, block.end - 1)).await?;
    Ok(claimed.then_some(block))
}
