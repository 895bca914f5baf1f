//! The node's block of sequence numbers.

use std::{ops::Range, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::context::{Context, measured};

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
}

pub async fn refill(context: Arc<Context>) {
    let mut size = BLOCK_SIZES.start;
    loop {
        context.numbers.wanted.notified().await;
        if !context.numbers.block.lock().is_empty() {
            continue;
        }
        match claim(&context, size).await {
            Ok(Some(block)) => {
                *context.numbers.block.lock() = block;
                size = (size * 2).min(BLOCK_SIZES.end);
            }
            Ok(None) => {}
            Err(error) => {
                tracing::warn!(%error, "could not draw sequence numbers");
                tokio::time::sleep(RETRY).await;
            }
        }
        (0..context.store.shards()).for_each(|shard| context.mail.wake(shard));
    }
}

/// The counter only proposes. A block is this node's if it lies above the store's mark and this node moved the mark
/// past it, so no number is given twice, whatever the coordinator forgets. `None` if another node came first.
async fn claim(context: &Context, size: u64) -> Result<Option<Range<u64>>, Box<dyn std::error::Error + Send + Sync>> {
    let mark = measured("sequence", context.store.sequence_mark()).await?;
    let block = context.coordinator.draw(mark, size).await?;
    let claimed =
        block.start > mark && measured("sequence", context.store.advance_sequence_mark(mark, block.end - 1)).await?;
    Ok(claimed.then_some(block))
}
