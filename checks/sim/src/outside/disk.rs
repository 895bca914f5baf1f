//! What is truly stored: a store in memory that never fails.

use std::collections::BTreeMap;

use bytes::Bytes;
use outcry_store::{AppendError, HistoryMark, HistoryStep, SnapshotInfo, Store, StoreError};
use outcry_types::{AuctionId, Award, LedgerCursor, LedgerEntry, ShardId};
use parking_lot::Mutex;

pub struct Disk(Mutex<Contents>);

#[derive(Default)]
struct Contents {
    journals: Vec<Vec<Bytes>>,
    snapshot_parts: BTreeMap<(ShardId, u64, u32), Bytes>,
    snapshots: BTreeMap<ShardId, SnapshotInfo>,
    rows: Rows,
    marks: BTreeMap<ShardId, HistoryMark>,
    sequence_mark: u64,
}

#[derive(Debug, Default, Clone)]
pub struct Rows {
    pub ledgers: BTreeMap<String, BTreeMap<u64, LedgerEntry>>,
    pub winners: BTreeMap<AuctionId, BTreeMap<u32, Award>>,
    pub awards: BTreeMap<ShardId, BTreeMap<u64, Award>>,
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

    pub fn rows(&self) -> Rows {
        std::mem::take(&mut self.0.lock().rows)
    }

    pub(super) fn write_rows(&self, shard: ShardId, HistoryStep { entries, winners, awards, .. }: HistoryStep) {
        fn put<Key: Ord, Row: PartialEq + Clone>(table: &mut BTreeMap<Key, Row>, key: Key, row: Row) -> bool {
            *table.entry(key).or_insert_with(|| row.clone()) != row
        }
        let rows = &mut self.0.lock().rows;
        for entry in entries {
            rows.changed |= put(rows.ledgers.entry(entry.user.clone()).or_default(), entry.number, entry);
        }
        for award in winners {
            rows.changed |= put(rows.winners.entry(award.auction).or_default(), award.gift.serial, award);
        }
        for (number, award) in awards {
            rows.changed |= put(rows.awards.entry(shard).or_default(), number, award);
        }
    }
}

#[async_trait::async_trait]
impl Store for Disk {
    fn shards(&self) -> u16 {
        self.0.lock().journals.len() as u16
    }

    async fn append(&self, shard: ShardId, position: u64, batch: Bytes) -> Result<(), AppendError> {
        let journal = &mut self.0.lock().journals[usize::from(shard)];
        assert!(position as usize <= journal.len(), "an append past the end of journal {shard}");
        match journal.get(position as usize) {
            Some(stored) if *stored != batch => return Err(AppendError::Taken),
            Some(_) => {}
            None => journal.push(batch),
        }
        Ok(())
    }

    async fn read(&self, shard: ShardId, from: u64) -> Result<Vec<Bytes>, StoreError> {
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

    async fn write_history(&self, shard: ShardId, step: HistoryStep) -> Result<(), StoreError> {
        self.0.lock().marks.insert(shard, step.mark);
        self.write_rows(shard, step);
        Ok(())
    }

    async fn history_mark(&self, shard: ShardId) -> Result<HistoryMark, StoreError> {
        Ok(self.0.lock().marks.get(&shard).copied().unwrap_or_default())
    }

    async fn ledger(&self, user: &str, after: LedgerCursor, limit: usize) -> Result<Vec<LedgerEntry>, StoreError> {
        let rows = rows_from(self.0.lock().rows.ledgers.get(user), after.number + 1, limit);
        Ok(rows.into_iter().map(|(_, entry)| entry).filter(|entry| entry.position >= after.position).collect())
    }

    async fn winners(&self, auction: AuctionId, first_serial: u32, limit: usize) -> Result<Vec<Award>, StoreError> {
        let rows = rows_from(self.0.lock().rows.winners.get(&auction), first_serial, limit);
        Ok(rows.into_iter().map(|(_, award)| award).collect())
    }

    async fn awards(&self, shard: ShardId, first: u64, limit: usize) -> Result<Vec<(u64, Award)>, StoreError> {
        Ok(rows_from(self.0.lock().rows.awards.get(&shard), first, limit))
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

fn rows_from<Key: Ord + Copy, Row: Clone>(
    table: Option<&BTreeMap<Key, Row>>,
    first: Key,
    limit: usize,
) -> Vec<(Key, Row)> {
    let rows = table.into_iter().flat_map(|table| table.range(first..));
    rows.take(limit).map(|(&key, row)| (key, row.clone())).collect()
}
