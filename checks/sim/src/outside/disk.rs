//! What is truly stored: a store in memory that never fails.

use std::{collections::BTreeMap, ops::Range};

use bytes::Bytes;
use outcry_store::{
    AppendError, AuctionKey, AwardStep, HistoryMark, HistoryPart, Identity, Index, IndexRange, LedgerStep, Owner,
    PaymentRow, SnapshotInfo, Stage, Store, StoreError, SummaryRow,
};
use outcry_types::{AuctionId, Award, AwardPlace, LedgerEntry, ShardId};
use parking_lot::Mutex;

pub struct Disk(Mutex<Contents>);

#[derive(Default)]
struct Contents {
    identity: Identity,
    /// With the trimmed batches, for the checks.
    journals: Vec<Vec<Bytes>>,
    trimmed: BTreeMap<ShardId, u64>,
    snapshot_parts: BTreeMap<(ShardId, u64, u32), Bytes>,
    snapshots: BTreeMap<ShardId, SnapshotInfo>,
    rows: Rows,
    marks: BTreeMap<(ShardId, HistoryPart), HistoryMark>,
    sequence_mark: u64,
}

#[derive(Debug, Default, Clone)]
pub struct Rows {
    pub ledgers: BTreeMap<String, BTreeMap<u64, LedgerEntry>>,
    pub indexes: BTreeMap<(String, Index), BTreeMap<u64, LedgerEntry>>,
    pub received: BTreeMap<String, BTreeMap<AwardPlace, Award>>,
    pub payments: BTreeMap<(ShardId, [u8; 16]), u64>,
    pub auctions: BTreeMap<(ShardId, AuctionKey), Vec<u8>>,
    pub summaries: BTreeMap<(ShardId, u8), BTreeMap<u64, SummaryRow>>,
    pub winners: BTreeMap<AuctionId, BTreeMap<u32, Award>>,
    pub awards: BTreeMap<ShardId, BTreeMap<u64, (u64, Award)>>,
    /// Whether any row was written again with other contents.
    pub changed: bool,
}

impl Disk {
    pub fn holding(journals: Vec<Vec<Bytes>>) -> Self {
        Self(Mutex::new(Contents { journals, ..Contents::default() }))
    }

    pub fn journals(&self) -> Vec<Vec<Bytes>> {
        self.0.lock().journals.clone()
    }

    /// The first position that can be read.
    pub fn trimmed(&self, shard: ShardId) -> u64 {
        self.0.lock().trimmed.get(&shard).copied().unwrap_or(0)
    }

    pub fn rows(&self) -> Rows {
        std::mem::take(&mut self.0.lock().rows)
    }

    /// As when the folder of the ledgers is deleted, as far as payments are concerned.
    pub(super) fn lose_payments(&self) {
        let mut contents = self.0.lock();
        contents.rows.payments.clear();
        contents.marks.retain(|&(_, part), _| part != HistoryPart::Ledgers);
    }

    /// Writes the rows for which `lands` says true, and no mark.
    pub(super) fn write_some_entries(&self, shard: ShardId, step: &LedgerStep, lands: impl Fn() -> bool) {
        let rows = &mut self.0.lock().rows;
        for entry in step.entries.iter().filter(|_| lands()) {
            rows.changed |= put(rows.ledgers.entry(entry.user.into()).or_default(), entry.number, entry.into_owned());
        }
        for (index, entry) in step.indexed.iter().filter(|_| lands()).cloned() {
            rows.changed |= put(rows.indexes.entry((entry.user.clone(), index)).or_default(), entry.number, entry);
        }
        for (user, award) in step.received.iter().filter(|_| lands()).cloned() {
            rows.changed |= put(rows.received.entry(user).or_default(), award.place(), award);
        }
        for &(digest, terms) in step.payments.iter().filter(|_| lands()) {
            rows.changed |= put(&mut rows.payments, (shard, digest), terms);
        }
        for (key, contents) in step.auctions.iter().filter(|_| lands()).cloned() {
            rows.changed |= put(&mut rows.auctions, (shard, key), contents);
        }
        for row in step.summaries.iter().filter(|_| lands()).cloned() {
            rows.changed |= put(rows.summaries.entry((shard, row.level)).or_default(), row.number, row);
        }
    }

    pub(super) fn write_some_awards(&self, shard: ShardId, step: &AwardStep, lands: impl Fn() -> bool) {
        let rows = &mut self.0.lock().rows;
        for award in step.winners.iter().filter(|_| lands()).cloned() {
            rows.changed |= put(rows.winners.entry(award.auction).or_default(), award.gift.serial, award);
        }
        for award in step.awards.iter().filter(|_| lands()).cloned() {
            rows.changed |= put(rows.awards.entry(shard).or_default(), award.0, award);
        }
    }
}

#[async_trait::async_trait]
impl Store for Disk {
    fn shards(&self) -> u16 {
        self.0.lock().journals.len() as u16
    }

    async fn identity(&self) -> Result<Identity, StoreError> {
        Ok(self.0.lock().identity)
    }

    async fn set_stage(&self, stage: Stage) -> Result<(), StoreError> {
        self.0.lock().identity.stage = stage;
        Ok(())
    }

    async fn append(&self, shard: ShardId, position: u64, batch: Bytes) -> Result<(), AppendError> {
        if position < self.trimmed(shard) {
            return Err(AppendError::Taken);
        }
        let journal = &mut self.0.lock().journals[usize::from(shard)];
        assert!(position as usize <= journal.len(), "an append past the end of journal {shard}");
        match journal.get(position as usize) {
            Some(stored) if *stored != batch => return Err(AppendError::Taken),
            Some(_) => {}
            None => journal.push(batch),
        }
        Ok(())
    }

    async fn trim(&self, shard: ShardId, positions: Range<u64>) -> Result<(), StoreError> {
        let end = self.trimmed(shard).max(positions.end);
        self.0.lock().trimmed.insert(shard, end);
        Ok(())
    }

    async fn read(&self, shard: ShardId, from: u64) -> Result<Vec<Bytes>, StoreError> {
        if from < self.trimmed(shard) {
            return Err(StoreError::Trimmed { shard, position: from });
        }
        Ok(self.0.lock().journals[usize::from(shard)].get(from as usize..).unwrap_or_default().to_vec())
    }

    async fn write_snapshot_part(
        &self,
        shard: ShardId,
        position: u64,
        index: u32,
        part: Bytes,
    ) -> Result<(), StoreError> {
        self.0.lock().snapshot_parts.insert((shard, position, index), part);
        Ok(())
    }

    async fn finish_snapshot(&self, shard: ShardId, snapshot: SnapshotInfo) -> Result<(), StoreError> {
        let mut contents = self.0.lock();
        contents.snapshot_parts.retain(|&(other, position, _), _| other != shard || position >= snapshot.position);
        contents.snapshots.insert(shard, snapshot);
        Ok(())
    }

    async fn latest_snapshot(&self, shard: ShardId) -> Result<Option<SnapshotInfo>, StoreError> {
        Ok(self.0.lock().snapshots.get(&shard).copied())
    }

    async fn read_snapshot_part(&self, shard: ShardId, position: u64, index: u32) -> Result<Bytes, StoreError> {
        let part = self.0.lock().snapshot_parts.get(&(shard, position, index)).cloned();
        part.ok_or_else(|| StoreError::Damaged("the part is missing".into()))
    }

    async fn write_ledgers(&self, shard: ShardId, step: LedgerStep) -> Result<(), StoreError> {
        self.0.lock().marks.insert((shard, HistoryPart::Ledgers), step.mark.clone());
        self.write_some_entries(shard, &step, || true);
        Ok(())
    }

    async fn write_awards(&self, shard: ShardId, step: AwardStep) -> Result<(), StoreError> {
        self.0.lock().marks.insert((shard, HistoryPart::Awards), step.mark.clone());
        self.write_some_awards(shard, &step, || true);
        Ok(())
    }

    async fn history_mark(&self, shard: ShardId, part: HistoryPart) -> Result<HistoryMark, StoreError> {
        Ok(self.0.lock().marks.get(&(shard, part)).cloned().unwrap_or_default())
    }

    async fn ledger(&self, owner: &Owner, numbers: Range<u64>) -> Result<Vec<LedgerEntry>, StoreError> {
        let entries = rows_in(self.0.lock().rows.ledgers.get(&owner.user), numbers);
        Ok(entries.into_iter().filter(|entry| entry.wallet == owner.wallet).collect())
    }

    async fn indexed(&self, owner: &Owner, range: IndexRange) -> Result<Vec<LedgerEntry>, StoreError> {
        let mut entries = rows_in(self.0.lock().rows.indexes.get(&(owner.user.clone(), range.index)), range.numbers);
        if range.newest_first {
            entries.reverse();
        }
        entries.truncate(range.limit);
        Ok(entries)
    }

    async fn received(&self, user: &str, after: Option<AwardPlace>, limit: usize) -> Result<Vec<Award>, StoreError> {
        let rows = &self.0.lock().rows;
        let later = rows.received.get(user).into_iter().flatten().filter(|&(&place, _)| Some(place) > after);
        Ok(later.take(limit).map(|(_, award)| award.clone()).collect())
    }

    async fn summaries(&self, shard: ShardId, level: u8, numbers: Range<u64>) -> Result<Vec<SummaryRow>, StoreError> {
        Ok(rows_in(self.0.lock().rows.summaries.get(&(shard, level)), numbers))
    }

    async fn payments(&self, shard: ShardId, digests: Vec<[u8; 16]>) -> Result<Vec<PaymentRow>, StoreError> {
        let rows = &self.0.lock().rows.payments;
        Ok(digests.into_iter().filter_map(|digest| Some((digest, *rows.get(&(shard, digest))?))).collect())
    }

    async fn auctions(&self, shard: ShardId, keys: Vec<AuctionKey>) -> Result<Vec<Vec<u8>>, StoreError> {
        let rows = &self.0.lock().rows.auctions;
        Ok(keys.into_iter().filter_map(|key| rows.get(&(shard, key)).cloned()).collect())
    }

    async fn winners(&self, auction: AuctionId, serials: Range<u32>) -> Result<Vec<Award>, StoreError> {
        Ok(rows_in(self.0.lock().rows.winners.get(&auction), serials))
    }

    async fn awards(&self, shard: ShardId, numbers: Range<u64>) -> Result<Vec<(u64, Award)>, StoreError> {
        Ok(rows_in(self.0.lock().rows.awards.get(&shard), numbers))
    }

    async fn sequence_mark(&self) -> Result<u64, StoreError> {
        Ok(self.0.lock().sequence_mark)
    }

    async fn advance_sequence_mark(&self, from: u64, to: u64) -> Result<bool, StoreError> {
        let mark = &mut self.0.lock().sequence_mark;
        let moves = *mark == from;
        if moves {
            *mark = to;
        }
        Ok(moves)
    }
}

/// True if the row was there with other contents.
fn put<Key: Ord, Row: PartialEq + Clone>(table: &mut BTreeMap<Key, Row>, key: Key, row: Row) -> bool {
    *table.entry(key).or_insert_with(|| row.clone()) != row
}

fn rows_in<Key: Ord + Copy, Row: Clone>(table: Option<&BTreeMap<Key, Row>>, keys: Range<Key>) -> Vec<Row> {
    table.into_iter().flat_map(|table| table.range(keys.clone())).map(|(_, row)| row.clone()).collect()
}
