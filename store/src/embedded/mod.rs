//! The store of a single process: files in one data directory. `docs/storage.md` describes them.

mod directory;
pub(crate) mod files;
mod history;
mod journal;
mod sequence;
mod snapshots;
mod worker;

use std::{ops::Range, path::Path};

use bytes::Bytes;
use outcry_types::{AuctionId, Award, AwardPlace, LedgerEntry, ShardId};

use self::{
    directory::DataDirectory, history::History, journal::Journal, sequence::SequenceMark, snapshots::Snapshots,
    worker::Workers,
};
use crate::{
    AppendError, AuctionKey, AwardStep, HistoryMark, HistoryPart, Identity, IndexRange, LedgerStep, Owner, PaymentRow,
    ShardChoice, SnapshotInfo, Stage, Store, StoreError, SummaryRow,
};

/// With two threads, one slow read does not hold up all the others.
const READING_THREADS: usize = 2;

/// A [`Store`] in a data directory, which it keeps locked. Dropping it waits for the work that it was given.
pub struct EmbeddedStore {
    // Each kind of work has threads of its own, so that an append waits for nothing but the disk.
    appenders: Vec<Workers<Journal>>,
    journal_readers: Workers<Vec<journal::Reader>>,
    snapshots: Workers<Snapshots>,
    history: History,
    sequence: Workers<SequenceMark>,
    /// Last, so that the lock outlives every thread.
    directory: Workers<DataDirectory>,
}

impl EmbeddedStore {
    /// Opens or makes the store in `dir`. This blocks, and starts threads that inherit the caller's CPU affinity.
    pub fn open(dir: &Path, shards: ShardChoice) -> Result<Self, StoreError> {
        let directory = DataDirectory::open(dir, shards)?;
        let writable = !shards.is_read_only();
        let journals = (0..directory.shards())
            .map(|shard| match shards {
                ShardChoice::Running => Journal::open_running(directory.journal(shard)),
                _ => Journal::open(directory.journal(shard), writable, journal::SEGMENT_BYTES),
            })
            .collect::<Result<Vec<_>, _>>()?;
        let sequence = SequenceMark::open(directory.sequence())?;
        if writable {
            directory.upgrade()?;
        }
        let readers: Vec<_> = journals.iter().map(Journal::reader).collect();
        Ok(Self {
            appenders: (journals.into_iter().enumerate())
                .map(|(shard, journal)| Workers::start(&format!("journal-{shard}"), 1, journal))
                .collect::<Result<_, _>>()?,
            journal_readers: Workers::start("journal-read", READING_THREADS, readers)?,
            snapshots: Workers::start("snapshots", READING_THREADS, Snapshots::new(directory.snapshots()))?,
            history: History::open(&directory.history(), if writable { directory.shards() } else { 0 })?,
            sequence: Workers::start("sequence", 1, sequence)?,
            directory: Workers::start("directory", 1, directory)?,
        })
    }
}

#[async_trait::async_trait]
impl Store for EmbeddedStore {
    fn shards(&self) -> u16 {
        self.appenders.len() as u16
    }

    async fn identity(&self) -> Result<Identity, StoreError> {
        self.directory.run(DataDirectory::identity).await
    }

    async fn set_stage(&self, stage: Stage) -> Result<(), StoreError> {
        self.directory.run(move |directory| directory.set_stage(stage)).await
    }

    async fn append(&self, shard: ShardId, position: u64, batch: Bytes) -> Result<(), AppendError> {
        self.appenders[usize::from(shard)].run(move |journal| journal.append(position, &batch)).await
    }

    async fn fill(&self, shard: ShardId, position: u64, batches: Vec<Bytes>) -> Result<(), AppendError> {
        self.appenders[usize::from(shard)].run(move |journal| journal.fill(position, &batches)).await
    }

    async fn trim(&self, shard: ShardId, positions: Range<u64>) -> Result<(), StoreError> {
        self.appenders[usize::from(shard)].run(move |journal| journal.trim(positions.end)).await
    }

    async fn read(&self, shard: ShardId, from: u64) -> Result<Vec<Bytes>, StoreError> {
        let trimmed = StoreError::Trimmed { shard, position: from };
        let shard = usize::from(shard);
        if from >= self.journal_readers.subject()[shard].end() {
            return Ok(Vec::new());
        }
        self.journal_readers.run(move |readers| readers[shard].read(from)).await?.ok_or(trimmed)
    }

    async fn write_snapshot_part(
        &self,
        shard: ShardId,
        position: u64,
        index: u32,
        part: Bytes,
    ) -> Result<(), StoreError> {
        self.snapshots.run(move |snapshots| snapshots.write_part(shard, position, index, &part)).await
    }

    async fn finish_snapshot(&self, shard: ShardId, snapshot: SnapshotInfo) -> Result<(), StoreError> {
        self.snapshots.run(move |snapshots| snapshots.finish(shard, snapshot)).await
    }

    async fn latest_snapshot(&self, shard: ShardId) -> Result<Option<SnapshotInfo>, StoreError> {
        self.snapshots.run(move |snapshots| snapshots.latest(shard)).await
    }

    async fn read_snapshot_part(&self, shard: ShardId, position: u64, index: u32) -> Result<Bytes, StoreError> {
        self.snapshots.run(move |snapshots| snapshots.read_part(shard, position, index)).await
    }

    async fn write_ledgers(&self, shard: ShardId, step: LedgerStep) -> Result<(), StoreError> {
        self.history.write_ledgers(shard, step).await
    }

    async fn write_awards(&self, shard: ShardId, step: AwardStep) -> Result<(), StoreError> {
        self.history.write_awards(shard, step).await
    }

    async fn history_mark(&self, shard: ShardId, part: HistoryPart) -> Result<HistoryMark, StoreError> {
        self.history.mark(shard, part).await
    }

    async fn ledger(&self, owner: &Owner, numbers: Range<u64>) -> Result<Vec<LedgerEntry>, StoreError> {
        self.history.ledger(owner, numbers).await
    }

    async fn indexed(&self, owner: &Owner, range: IndexRange) -> Result<Vec<LedgerEntry>, StoreError> {
        self.history.indexed(owner, range).await
    }

    async fn received(&self, user: &str, after: Option<AwardPlace>, limit: usize) -> Result<Vec<Award>, StoreError> {
        self.history.received(user, after, limit).await
    }

    async fn summaries(&self, shard: ShardId, level: u8, numbers: Range<u64>) -> Result<Vec<SummaryRow>, StoreError> {
        self.history.summaries(shard, level, numbers).await
    }

    async fn payments(&self, shard: ShardId, digests: Vec<[u8; 16]>) -> Result<Vec<PaymentRow>, StoreError> {
        self.history.payments(shard, digests).await
    }

    async fn auctions(&self, shard: ShardId, keys: Vec<AuctionKey>) -> Result<Vec<Vec<u8>>, StoreError> {
        self.history.auctions(shard, keys).await
    }

    async fn winners(&self, auction: AuctionId, serials: Range<u32>) -> Result<Vec<Award>, StoreError> {
        self.history.winners(auction, serials).await
    }

    async fn awards(&self, shard: ShardId, numbers: Range<u64>) -> Result<Vec<(u64, Award)>, StoreError> {
        self.history.awards(shard, numbers).await
    }

    async fn sequence_mark(&self) -> Result<u64, StoreError> {
        Ok(self.sequence.run(SequenceMark::get).await)
    }

    async fn advance_sequence_mark(&self, from: u64, to: u64) -> Result<bool, StoreError> {
        self.sequence.run(move |mark| mark.advance(from, to)).await
    }
}
