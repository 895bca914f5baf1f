//! History: the ledger, the winners and the paid awards, in plain tables whose rows never change.

use futures_util::{StreamExt, TryStreamExt, future::BoxFuture, stream};
use outcry_types::{AuctionId, Award, LedgerEntry, ShardId, Slot, limits};
use scylla::{serialize::row::SerializeRow, statement::prepared::PreparedStatement};

use super::{
    cql::{Cql, bound},
    rows::{self, AWARD_COLUMNS, AwardColumns, AwardRow, ENTRY_COLUMNS, EntryRow, NewAward, NewEntry, NewWinner},
};
use crate::{HistoryStep, StoreError};

/// At under 250 bytes each, this many winners or awards keep a partition under 100 MB. Stored data depends on it.
const BUCKET_ROWS: u32 = 250_000;
/// Even the longest rows stay under 50 KiB, the lowest limit on a batch that either server has by default.
const BATCH_ROWS: usize = 96;
/// For each shard. More would only queue in front of the journal's appends.
const BATCHES_IN_FLIGHT: usize = 8;

pub struct History {
    cql: Cql,
    insert_entry: PreparedStatement,
    insert_winner: PreparedStatement,
    insert_award: PreparedStatement,
    select_entries: PreparedStatement,
    select_winners: PreparedStatement,
    select_winner_buckets: PreparedStatement,
    select_awards: PreparedStatement,
}

impl History {
    pub async fn prepare(cql: &Cql) -> Result<Self, StoreError> {
        let insert = |table: &str, key: &str, columns: &str| {
            let marks = vec!["?"; key.split(',').chain(columns.split(',')).count()].join(", ");
            format!("INSERT INTO $.{table} ({key}, {columns}) VALUES ({marks})")
        };
        let entries = format!("SELECT {ENTRY_COLUMNS} FROM $.ledger WHERE slot = ? AND user_id = ? AND number > ?");
        let winners = format!(
            "SELECT bucket, {AWARD_COLUMNS} FROM $.winners WHERE auction_id = ? AND bucket = ? AND serial >= ?"
        );
        let buckets = "SELECT DISTINCT auction_id, bucket FROM $.winners WHERE auction_id = ? AND bucket IN ?";
        let awards =
            format!("SELECT number, {AWARD_COLUMNS} FROM $.awards WHERE shard = ? AND bucket = ? AND number >= ?");
        Ok(Self {
            cql: cql.clone(),
            insert_entry: cql.prepare(&insert("ledger", "slot", ENTRY_COLUMNS)).await?,
            insert_winner: cql.prepare(&insert("winners", "bucket", AWARD_COLUMNS)).await?,
            insert_award: cql.prepare(&insert("awards", "shard, bucket, number", AWARD_COLUMNS)).await?,
            select_entries: cql.prepare(&(entries + " LIMIT ?")).await?,
            select_winners: cql.prepare(&(winners + " LIMIT ?")).await?,
            select_winner_buckets: cql.prepare(buckets).await?,
            select_awards: cql.prepare(&(awards + " LIMIT ?")).await?,
        })
    }

    pub async fn write(&self, shard: ShardId, step: HistoryStep) -> Result<(), StoreError> {
        let entries = keyed(&step.entries, |entry| Slot::of(&entry.user));
        self.write_rows(&self.insert_entry, &entries, |_, entry| NewEntry::of(entry)).await?;

        let winners = keyed(&step.winners, |award| (award.auction, award.gift.serial / BUCKET_ROWS));
        self.write_rows(&self.insert_winner, &winners, |(_, bucket), award| NewWinner {
            bucket: bucket.cast_signed(),
            award: AwardColumns::of(award),
        })
        .await?;

        let awards = keyed(&step.awards, |(number, _)| number / u64::from(BUCKET_ROWS));
        self.write_rows(&self.insert_award, &awards, |bucket, (number, award)| NewAward {
            shard: shard.into(),
            bucket: bound(bucket),
            number: bound(*number),
            award: AwardColumns::of(award),
        })
        .await
    }

    pub async fn ledger(&self, user: &str, after: u64, limit: usize) -> Result<Vec<LedgerEntry>, StoreError> {
        let Some(limit) = room(limit, 0) else { return Ok(Vec::new()) };
        let range = (i32::from(Slot::of(user).0), user, bound(after), limit);
        let found: Vec<EntryRow> = self.cql.rows(&self.select_entries, range).await?;
        found.into_iter().map(|row| row.entry().ok_or_else(|| self.foreign_row("ledger"))).collect()
    }

    pub async fn winners(&self, auction: AuctionId, first: u32, limit: usize) -> Result<Vec<Award>, StoreError> {
        let (auction, mut winners) = (auction.to_string(), Vec::new());
        if first > limits::GIFTS {
            return Ok(winners);
        }
        // An auction's serials start where the one before it in the collection left off, which may be in any bucket.
        let possible: Vec<_> = (first / BUCKET_ROWS..=limits::GIFTS / BUCKET_ROWS).map(u32::cast_signed).collect();
        let mut buckets: Vec<(String, i32)> = self.cql.rows(&self.select_winner_buckets, (&auction, possible)).await?;
        buckets.sort_unstable();
        for (_, bucket) in buckets {
            let Some(room) = room(limit, winners.len()) else { break };
            let range = (&auction, bucket, first.cast_signed(), room);
            for row in self.cql.rows::<AwardRow<i32>>(&self.select_winners, range).await? {
                winners.push(rows::award(row).ok_or_else(|| self.foreign_row("winners"))?);
            }
        }
        Ok(winners)
    }

    pub async fn awards(&self, shard: ShardId, first: u64, limit: usize) -> Result<Vec<(u64, Award)>, StoreError> {
        let (mut awards, mut next) = (Vec::new(), first);
        while let Some(room) = room(limit, awards.len()) {
            let bucket = next / u64::from(BUCKET_ROWS);
            let range = (i32::from(shard), bound(bucket), bound(next), room);
            for row in self.cql.rows::<AwardRow<i64>>(&self.select_awards, range).await? {
                let number = row.0.cast_unsigned();
                awards.push((number, rows::award(row).ok_or_else(|| self.foreign_row("awards"))?));
                next = number + 1;
            }
            // The numbers have no gaps, so the list goes on only past a bucket that is full.
            if next / u64::from(BUCKET_ROWS) == bucket {
                break;
            }
        }
        Ok(awards)
    }

    /// Writes items that are sorted by partition, in batches that each keep to one: a server takes those many times
    /// faster than single rows.
    fn write_rows<'a, Partition: Copy + Eq + Sync, Item: Sync, Row: SerializeRow + Send + Sync + 'a>(
        &'a self,
        insert: &'a PreparedStatement,
        items: &'a [(Partition, &'a Item)],
        row: impl Fn(Partition, &'a Item) -> Row + Send + Sync + 'a,
    ) -> BoxFuture<'a, Result<(), StoreError>> {
        let partitions = items.chunk_by(|one, other| one.0 == other.0);
        let batches: Vec<_> = partitions.flat_map(|partition| partition.chunks(BATCH_ROWS)).collect();
        Box::pin(stream::iter(batches).map(Ok).try_for_each_concurrent(BATCHES_IN_FLIGHT, move |batch| {
            let rows: Vec<_> = batch.iter().map(|(partition, item)| row(*partition, item)).collect();
            async move { self.cql.write_all(insert, &rows).await }
        }))
    }

    fn foreign_row(&self, table: &str) -> StoreError {
        self.cql.unreadable(format!("the table {table} has a row that Outcry did not write"))
    }
}

/// The items with their partitions, sorted by those.
fn keyed<Item, Partition: Copy + Ord>(items: &[Item], key: impl Fn(&Item) -> Partition) -> Vec<(Partition, &Item)> {
    let mut keyed: Vec<_> = items.iter().map(|item| (key(item), item)).collect();
    keyed.sort_by_key(|(partition, _)| *partition);
    keyed
}

/// What is left of a limit, as CQL takes it: never zero.
fn room(limit: usize, taken: usize) -> Option<i32> {
    (limit > taken).then(|| (limit - taken).try_into().unwrap_or(i32::MAX))
}
