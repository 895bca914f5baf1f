//! The stretches of journals that searches read last. A page is far smaller than a read, so the next one starts in the same.

use std::collections::VecDeque;

use bytes::Bytes;
use outcry_store::{Store, StoreError};
use outcry_types::ShardId;
use parking_lot::Mutex;

use crate::measured::measured;

/// A window ends with the batch that brings it to this size: over ten thousand entries.
const WINDOW_BYTES: usize = 512 << 10;
/// On one node. That is 16 MiB, and twice as much at the very most.
const WINDOWS: usize = 32;

#[derive(Default)]
pub struct Windows(Mutex<VecDeque<Window>>);

struct Window {
    shard: ShardId,
    first: u64,
    batches: Vec<Bytes>,
}

impl Windows {
    /// At least one batch from `from`, which lies before the journal's end.
    pub async fn read(&self, store: &dyn Store, shard: ShardId, from: u64) -> Result<Vec<Bytes>, StoreError> {
        if let Some(batches) = self.find(shard, from) {
            return Ok(batches);
        }
        let batches = measured("read", store.read(shard, from)).await?;
        if batches.is_empty() {
            return Err(StoreError::damaged_batch(shard, from, "it is missing"));
        }
        let mut bytes = 0;
        let kept = batches.iter().take_while(|batch| {
            let has_room = bytes < WINDOW_BYTES;
            bytes += batch.len();
            has_room
        });
        // Copies, since a slice would keep all that was read.
        let window = Window { shard, first: from, batches: kept.map(|batch| Bytes::copy_from_slice(batch)).collect() };
        let mut windows = self.0.lock();
        windows.truncate(WINDOWS - 1);
        windows.push_front(window);
        Ok(batches)
    }

    fn find(&self, shard: ShardId, from: u64) -> Option<Vec<Bytes>> {
        let windows = self.0.lock();
        let mut own = windows.iter().filter(|window| window.shard == shard);
        let rest = own.find_map(|window| {
            window.batches.get(from.checked_sub(window.first)? as usize..).filter(|rest| !rest.is_empty())
        });
        rest.map(<[Bytes]>::to_vec)
    }
}
