//! A store with its archive beneath it, so that its journals are whole even once they are trimmed.

use std::{ops::Range, sync::Arc};

use bytes::Bytes;
use outcry_types::{AuctionId, Award, AwardPlace, LedgerEntry, ShardId};
use parking_lot::Mutex;

use super::{Archive, Volumes};
use crate::{
    AppendError, AuctionKey, AwardStep, HistoryMark, HistoryPart, Identity, IndexRange, LedgerStep, Owner, PaymentRow,
    SnapshotInfo, Stage, Store, StoreError, SummaryRow, batch::Journals,
};

/// Only a read of a trimmed batch touches the archive.
pub struct Layered {
    store: Arc<dyn Store>,
    archive: Archive,
    /// As last opened. They are opened again when they fail or fall short.
    volumes: Mutex<Option<Arc<Volumes>>>,
}

impl Layered {
    /// The store itself, if it has no archive.
    pub fn over(store: Arc<dyn Store>, archive: Option<Archive>) -> Arc<dyn Store> {
        match archive {
            Some(archive) => Arc::new(Self { store, archive, volumes: Mutex::default() }),
            None => store,
        }
    }

    async fn read_archived(&self, shard: ShardId, from: u64) -> Result<Vec<Bytes>, StoreError> {
        let opened = self.volumes.lock().clone();
        if let Some(volumes) = opened {
            match volumes.batches(shard, from).await {
                Ok(batches) if batches.is_empty() => {}
                Err(StoreError::Damaged(_)) => {}
                read => return read,
            }
        }
        let volumes = Arc::new(self.archive.volumes().await?);
        if (volumes.store(), volumes.count()) != (self.identity().await?.id, self.shards()) {
            return Err(self.archive.foreign());
        }
        *self.volumes.lock() = Some(volumes.clone());
        let batches = volumes.batches(shard, from).await?;
        if batches.is_empty() {
            let archive = &self.archive;
            let what = format!("it was trimmed, and the archive in {archive} is not the one that holds it");
            return Err(StoreError::damaged_batch(shard, from, what));
        }
        Ok(batches)
    }
}

#[async_trait::async_trait]
impl Store for Layered {
    async fn read(&self, shard: ShardId, from: u64) -> Result<Vec<Bytes>, StoreError> {
        match self.store.read(shard, from).await {
            Err(StoreError::Trimmed { .. }) => self.read_archived(shard, from).await,
            read => read,
        }
    }

    async fn read_behind(&self, shard: ShardId, from: u64) -> Result<Vec<Bytes>, StoreError> {
        match self.store.read_behind(shard, from).await {
            Err(StoreError::Trimmed { .. }) => self.read_archived(shard, from).await,
            read => read,
        }
    }

    fn shards(&self) -> u16 {
        self.store.shards()
    }

    async fn identity(&self) -> Result<Identity, StoreError> {
        self.store.identity().await
    }

    async fn set_stage(&self, stage: Stage) -> Result<(), StoreError> {
        self.store.set_stage(stage).await
    }

    async fn append(&self, shard: ShardId, position: u64, batch: Bytes) -> Result<(), AppendError> {
        self.store.append(shard, position, batch).await
    }

    async fn fill(&self, shard: ShardId, position: u64, batches: Vec<Bytes>) -> Result<(), AppendError> {
        self.store.fill(shard, position, batches).await
    }

    async fn trim(&self, shard: ShardId, positions: Range<u64>) -> Result<(), StoreError> {
        self.store.trim(shard, positions).await
    }

    async fn write_snapshot_part(
        &self,
        shard: ShardId,
        position: u64,
        index: u32,
        part: Bytes,
    ) -> Result<(), StoreError> {
        self.store.write_snapshot_part(shard, position, index, part).await
    }

    async fn finish_snapshot(&self, shard: ShardId, snapshot: SnapshotInfo) -> Result<(), StoreError> {
        self.store.finish_snapshot(shard, snapshot).await
    }

    async fn latest_snapshot(&self, shard: ShardId) -> Result<Option<SnapshotInfo>, StoreError> {
        self.store.latest_snapshot(shard).await
    }

    async fn read_snapshot_part(&self, shard: ShardId, position: u64, index: u32) -> Result<Bytes, StoreError> {
        self.store.read_snapshot_part(shard, position, index).await
    }

    async fn write_ledgers(&self, shard: ShardId, step: LedgerStep) -> Result<(), StoreError> {
        self.store.write_ledgers(shard, step).await
    }

    async fn write_awards(&self, shard: ShardId, step: AwardStep) -> Result<(), StoreError> {
        self.store.write_awards(shard, step).await
    }

    async fn history_mark(&self, shard: ShardId, part: HistoryPart) -> Result<HistoryMark, StoreError> {
        self.store.history_mark(shard, part).await
    }

    async fn ledger(&self, owner: &Owner, numbers: Range<u64>) -> Result<Vec<LedgerEntry>, StoreError> {
        self.store.ledger(owner, numbers).await
    }

    async fn indexed(&self, owner: &Owner, range: IndexRange) -> Result<Vec<LedgerEntry>, StoreError> {
        self.store.indexed(owner, range).await
    }

    async fn received(&self, user: &str, after: Option<AwardPlace>, limit: usize) -> Result<Vec<Award>, StoreError> {
        self.store.received(user, after, limit).await
    }

    async fn summaries(&self, shard: ShardId, level: u8, numbers: Range<u64>) -> Result<Vec<SummaryRow>, StoreError> {
        self.store.summaries(shard, level, numbers).await
    }

    async fn payments(&self, shard: ShardId, digests: Vec<[u8; 16]>) -> Result<Vec<PaymentRow>, StoreError> {
        self.store.payments(shard, digests).await
    }

    async fn auctions(&self, shard: ShardId, keys: Vec<AuctionKey>) -> Result<Vec<Vec<u8>>, StoreError> {
        self.store.auctions(shard, keys).await
    }

    async fn winners(&self, auction: AuctionId, serials: Range<u32>) -> Result<Vec<Award>, StoreError> {
        self.store.winners(auction, serials).await
    }

    async fn awards(&self, shard: ShardId, numbers: Range<u64>) -> Result<Vec<(u64, Award)>, StoreError> {
        self.store.awards(shard, numbers).await
    }

    async fn sequence_mark(&self) -> Result<u64, StoreError> {
        self.store.sequence_mark().await
    }

    async fn advance_sequence_mark(&self, from: u64, to: u64) -> Result<bool, StoreError> {
        self.store.advance_sequence_mark(from, to).await
    }
}
