//! Drops the batches that the store no longer needs, once they have been read back from the archive.

use std::time::Duration;

use outcry_store::{HistoryPart, StoreError, archive::Archive, batch::Journals};
use outcry_types::{Millis, ShardId};

use crate::context::Context;

pub struct Trimmer<'a> {
    context: &'a Context,
    archive: &'a Archive,
    keep_ms: Millis,
    /// For each shard, how far it has been trimmed, once that is known.
    trimmed: Vec<Option<u64>>,
}

impl<'a> Trimmer<'a> {
    pub fn new(context: &'a Context, archive: &'a Archive, keep: Duration) -> Self {
        let keep_ms = keep.as_millis().try_into().unwrap_or(Millis::MAX);
        Self { context, archive, keep_ms, trimmed: vec![None; context.store.shards().into()] }
    }

    pub async fn trim(&mut self, shard: ShardId) -> Result<(), StoreError> {
        let (store, index) = (&*self.context.store, usize::from(shard));
        let volumes = self.archive.volumes().await?;
        let old = volumes.last_by(self.context.clock.now().saturating_sub(self.keep_ms)).await?;
        let (Some(old), &[_, older_snapshot]) = (old, &self.archive.snapshots(shard).await?[..]) else { return Ok(()) };
        let mut needed = old.ends[index].position.min(older_snapshot.position);
        for part in HistoryPart::ALL {
            needed = needed.min(store.history_mark(shard, part).await?.tip.position);
        }
        // Each of these is held against the batch before it, which must take no archive.
        let end = needed.saturating_sub(1);
        let mut next = match self.trimmed[index] {
            Some(trimmed) => trimmed,
            None => self.first_kept(shard, end).await?,
        };
        let start = next;
        while next < end {
            let batches = volumes.batches(shard, next).await?;
            if batches.is_empty() {
                return Err(StoreError::damaged_batch(shard, next, "the archive lacks it"));
            }
            let checked = next..end.min(next + batches.len() as u64);
            next = checked.end;
            store.trim(shard, checked).await?;
            self.trimmed[index] = Some(next);
        }
        if next > start {
            tracing::info!(shard, before = next, "trimmed the journal");
        }
        Ok(())
    }

    /// The first position before `end` that is still in the store, or else `end`.
    async fn first_kept(&self, shard: ShardId, end: u64) -> Result<u64, StoreError> {
        let (mut low, mut high) = (0, end);
        while low < high {
            let middle = low.midpoint(high);
            if self.context.is_trimmed(shard, middle).await? { low = middle + 1 } else { high = middle }
        }
        Ok(low)
    }
}
