//! The contract of a store.

use std::ops::Range;

use bytes::Bytes;
use outcry_types::{AuctionId, Award, AwardPlace, LedgerEntry, ShardId};

use crate::{
    AuctionKey, AwardStep, HistoryMark, HistoryPart, Identity, IndexRange, LedgerStep, Owner, PaymentRow, Stage,
    SummaryRow,
};

/// Keeps journals, which are the truth, and what is derived from them: snapshots and history.
///
/// Futures may be polled on a shard's pinned thread, so they never block and do no heavy work there. They may also be
/// dropped at any point.
#[async_trait::async_trait]
pub trait Store: Send + Sync + 'static {
    /// Fixed when the store was made.
    fn shards(&self) -> u16;

    async fn identity(&self) -> Result<Identity, StoreError>;

    /// Durably. It stops nobody who has the store open already.
    async fn set_stage(&self, stage: Stage) -> Result<(), StoreError>;

    /// Stores `batch` durably, if `position` is free. The caller has seen every earlier position filled. If the
    /// position already holds these very bytes, that is success, so an append with an unknown outcome may be repeated.
    async fn append(&self, shard: ShardId, position: u64, batch: Bytes) -> Result<(), AppendError>;

    /// Appends many, and faster, to a store that is being restored. After a failure the store must be thrown away.
    async fn fill(&self, shard: ShardId, position: u64, batches: Vec<Bytes>) -> Result<(), AppendError> {
        for (position, batch) in (position..).zip(batches) {
            self.append(shard, position, batch).await?;
        }
        Ok(())
    }

    /// Lets the store drop these batches, now or at a later call; those before them have been offered already. Their
    /// positions stay taken for good, and reading one that is gone fails as [`StoreError::Trimmed`].
    async fn trim(&self, shard: ShardId, positions: Range<u64>) -> Result<(), StoreError>;

    /// Some batches from `from` on, in order, without gaps, all durable; some megabytes at most. Empty only if `from`
    /// was free at a moment during the call: this is how an owner finds the end, and confirms that it still owns it.
    async fn read(&self, shard: ShardId, from: u64) -> Result<Vec<Bytes>, StoreError>;

    /// Like [`Self::read`], for one who follows a journal that another process writes. It never holds up an append, and
    /// so may miss the latest batches: an empty answer proves nothing.
    async fn read_behind(&self, shard: ShardId, from: u64) -> Result<Vec<Bytes>, StoreError> {
        self.read(shard, from).await
    }

    /// Stores a part, of at most `batch::MAX_BYTES`, of a snapshot that is being written. Parts come in order, from 0.
    async fn write_snapshot_part(
        &self,
        shard: ShardId,
        position: u64,
        index: u32,
        part: Bytes,
    ) -> Result<(), StoreError>;

    /// Makes a fully written snapshot the shard's latest, and removes older ones, finished or not.
    async fn finish_snapshot(&self, shard: ShardId, snapshot: SnapshotInfo) -> Result<(), StoreError>;

    async fn latest_snapshot(&self, shard: ShardId) -> Result<Option<SnapshotInfo>, StoreError>;

    /// The caller checks the contents, and falls back to the journal on any fault.
    async fn read_snapshot_part(&self, shard: ShardId, position: u64, index: u32) -> Result<Bytes, StoreError>;

    /// Adds rows, which can be read once this returns. Writing rows again, in steps cut any other way, is harmless.
    /// This is the one call that works hard on its caller's thread.
    async fn write_ledgers(&self, shard: ShardId, step: LedgerStep) -> Result<(), StoreError>;

    /// The same for winners and awards.
    async fn write_awards(&self, shard: ShardId, step: AwardStep) -> Result<(), StoreError>;

    /// The mark of a step that no crash can take back, nor any before it. It may trail the last step written.
    async fn history_mark(&self, shard: ShardId, part: HistoryPart) -> Result<HistoryMark, StoreError>;

    /// The owner's entries with these numbers, in order, each once. While a step is being written some may be missing,
    /// here and in the lists below. Ranges start at 1 or later, and callers keep them short.
    async fn ledger(&self, owner: &Owner, numbers: Range<u64>) -> Result<Vec<LedgerEntry>, StoreError>;

    /// Entries of one of the owner's indexes. The range may be as long as the ledger.
    async fn indexed(&self, owner: &Owner, range: IndexRange) -> Result<Vec<LedgerEntry>, StoreError>;

    /// Up to `limit` of the gifts that others have paid for, in the order of their places.
    async fn received(&self, user: &str, after: Option<AwardPlace>, limit: usize) -> Result<Vec<Award>, StoreError>;

    /// The summaries of one level of the shard's journal that have these numbers, in order. They count from 0.
    async fn summaries(&self, shard: ShardId, level: u8, numbers: Range<u64>) -> Result<Vec<SummaryRow>, StoreError>;

    /// The shard's payments that have these digests, in any order. It does not wait behind reads for bidders.
    async fn payments(&self, shard: ShardId, digests: Vec<[u8; 16]>) -> Result<Vec<PaymentRow>, StoreError>;

    /// Those of the shard's old auctions that it has, in any order. Each is at most `batch::MAX_BYTES`.
    async fn auctions(&self, shard: ShardId, keys: Vec<AuctionKey>) -> Result<Vec<Vec<u8>>, StoreError>;

    /// The auction's winners of these serials, in order.
    async fn winners(&self, auction: AuctionId, serials: Range<u32>) -> Result<Vec<Award>, StoreError>;

    /// The shard's paid awards with these numbers, in order.
    async fn awards(&self, shard: ShardId, numbers: Range<u64>) -> Result<Vec<(u64, Award)>, StoreError>;

    /// The highest sequence number that any node has claimed; 0 at first.
    async fn sequence_mark(&self) -> Result<u64, StoreError>;

    /// Durably moves the mark from `from` to `to`. True only if this very call moved it.
    async fn advance_sequence_mark(&self, from: u64, to: u64) -> Result<bool, StoreError>;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct SnapshotInfo {
    /// The snapshot holds every batch before this position.
    pub position: u64,
    pub parts: u32,
}

#[derive(Debug, Clone, thiserror::Error)]
pub enum AppendError {
    #[error("another node has written to this journal")]
    Taken,
    /// The batch may be stored, now or later.
    #[error("{0}")]
    Unknown(String),
}

/// Each text names the place and the cause, and holds no secret.
#[derive(Debug, Clone, thiserror::Error)]
pub enum StoreError {
    /// Trying again may work.
    #[error("{0}")]
    Unavailable(String),
    #[error("{0}")]
    Damaged(String),
    /// The store is sound, but not for this process: another format, another number of shards, or in use.
    #[error("{0}")]
    Refused(String),
    #[error("batch {position} of the journal of shard {shard} was trimmed: give the store's archive with --archive")]
    Trimmed { shard: ShardId, position: u64 },
}

impl StoreError {
    pub fn damaged_batch(shard: ShardId, position: u64, what: impl std::fmt::Display) -> Self {
        Self::Damaged(format!("batch {position} of the journal of shard {shard} is damaged: {what}"))
    }

    pub fn not_appended(error: AppendError) -> Self {
        Self::Unavailable(error.to_string())
    }

    pub fn newer_format(what: &str, found: u32, known: u32) -> Self {
        Self::Refused(format!("the {what} has format {found}, but this Outcry reads format {known}: upgrade Outcry"))
    }
}
