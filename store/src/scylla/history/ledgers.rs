//! The ledgers, with a partition for each tile, and their indexes.

use std::ops::Range;

use outcry_types::{LedgerEntry, ShardId, Slot};
use scylla::statement::prepared::PreparedStatement;
use tokio::sync::Semaphore;

use super::{
    batches::Insert,
    rows::{ENTRY_COLUMNS, EntryRow, NewEntry},
};
use crate::{
    IndexRange, LedgerStep, Owner, StoreError, entries,
    scylla::cql::{Cql, bound},
};

/// At most 65,536 rows. Stored data depends on this, and on the next.
pub type Tile = entries::Tile<512, 128>;
/// A partition of the indexes covers this many entries of one ledger, at up to two rows each.
const INDEX_BUCKET_ENTRIES: u64 = 40_000;
/// However many bidders read, the servers keep their time for the journals. The others wait in turn.
const READS_IN_FLIGHT: usize = 8;

pub struct Ledgers {
    cql: Cql,
    insert_wallet: Insert,
    insert_entry: Insert,
    insert_indexed: Insert,
    select_entries: PreparedStatement,
    select_oldest: PreparedStatement,
    select_newest: PreparedStatement,
    reads: Semaphore,
}

impl Ledgers {
    pub async fn prepare(cql: &Cql) -> Result<Self, StoreError> {
        let entries = format!(
            "SELECT {ENTRY_COLUMNS} FROM $.ledger_entries
             WHERE shard = ? AND block = ? AND page = ? AND user_id = ? AND number >= ? AND number < ?"
        );
        let indexed = |order| {
            format!(
                "SELECT entry FROM $.indexed_entries
                 WHERE shard = ? AND wallet = ? AND bucket = ? AND name = ? AND number >= ? AND number < ?
                 ORDER BY name {order}, number {order} LIMIT ?"
            )
        };
        Ok(Self {
            cql: cql.clone(),
            insert_wallet: Insert::prepare(cql, "wallets", "slot, user_id, shard, block").await?,
            insert_entry: Insert::prepare(cql, "ledger_entries", &format!("shard, block, page, {ENTRY_COLUMNS}"))
                .await?,
            insert_indexed: Insert::prepare(cql, "indexed_entries", "shard, wallet, bucket, name, number, entry")
                .await?,
            select_entries: cql.prepare(&entries).await?,
            select_oldest: cql.prepare(&indexed("ASC")).await?,
            select_newest: cql.prepare(&indexed("DESC")).await?,
            reads: Semaphore::new(READS_IN_FLIGHT),
        })
    }

    /// The step's entries are sorted by [`Tile`].
    pub async fn write(&self, shard: ShardId, step: &LedgerStep) -> Result<(), StoreError> {
        let (shard, entries) = (i32::from(shard), &step.entries);
        let tiles = Tile::split(entries).collect();
        (self.insert_entry)
            .by_partition(tiles, |tile, place| {
                NewEntry::of([shard, tile.block as i32, tile.page as i32], entries.get(place))
            })
            .await?;

        let bucket = |(_, entry): &(_, LedgerEntry)| (entry.wallet, entry.number / INDEX_BUCKET_ENTRIES);
        (self.insert_indexed)
            .all(&step.indexed, bucket, |(wallet, bucket), (index, entry)| {
                let packed = postcard::to_stdvec(entry).expect("plain data");
                (shard, i64::from(wallet), bound(bucket), index.name(), bound(entry.number), packed)
            })
            .await?;

        // Only people read these: Outcry itself knows each user's wallet.
        let wallets: Vec<_> = entries.firsts().map(|first| (first.user, Tile::of(first.wallet, 1).block)).collect();
        (self.insert_wallet)
            .all(
                &wallets,
                |(user, _)| Slot::of(user),
                |slot, &(user, block)| (i32::from(slot.0), user, shard, block as i32),
            )
            .await
    }

    pub async fn entries(&self, owner: &Owner, numbers: Range<u64>) -> Result<Vec<LedgerEntry>, StoreError> {
        let (shard, first, end) = (i32::from(owner.shard), bound(numbers.start), bound(numbers.end));
        let mut entries = Vec::new();
        for Tile { block, page } in Tile::holding(owner.wallet, &numbers) {
            let _turn = self.reads.acquire().await;
            let range = (shard, block as i32, page as i32, &owner.user, first, end);
            for row in self.cql.rows::<EntryRow>(&self.select_entries, range).await? {
                entries.push(row.entry(owner.wallet).ok_or_else(|| self.cql.foreign_row("ledger_entries"))?);
            }
        }
        Ok(entries)
    }

    pub async fn indexed(&self, owner: &Owner, range: IndexRange) -> Result<Vec<LedgerEntry>, StoreError> {
        let IndexRange { index, numbers, newest_first, limit } = range;
        let (shard, wallet, name) = (i32::from(owner.shard), i64::from(owner.wallet), index.name());
        let select = if newest_first { &self.select_newest } else { &self.select_oldest };
        let mut buckets = numbers.start / INDEX_BUCKET_ENTRIES..numbers.end.div_ceil(INDEX_BUCKET_ENTRIES);
        let mut entries = Vec::new();
        while entries.len() < limit
            && let Some(bucket) = if newest_first { buckets.next_back() } else { buckets.next() }
        {
            let _turn = self.reads.acquire().await;
            let room = i32::try_from(limit - entries.len()).unwrap_or(i32::MAX);
            let range = (shard, wallet, bound(bucket), &name, bound(numbers.start), bound(numbers.end), room);
            for (packed,) in self.cql.rows::<(Vec<u8>,)>(select, range).await? {
                entries.push(postcard::from_bytes(&packed).map_err(|_| self.cql.foreign_row("indexed_entries"))?);
            }
        }
        Ok(entries)
    }
}
