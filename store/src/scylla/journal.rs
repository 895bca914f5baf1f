//! The journals: a row for each batch, written only if its position is free.
//!
//! A trimmed batch leaves its row, emptied. Were the position free again, a deposed owner could append there.

use std::{
    ops::Range,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use outcry_types::ShardId;
use scylla::{statement::prepared::PreparedStatement, value::CqlValue};

use super::cql::{Cql, bound};
use crate::StoreError;

/// At a megabyte each at most, this many keep a partition well under 100 MB. Stored data depends on it.
const BUCKET_BATCHES: u64 = 64;
/// One query's worth. It divides the bucket, so that a page lies in one partition.
const PAGE_BATCHES: u64 = 8;
/// A read goes on to further pages until it has this much, or this many.
const READ_BYTES: usize = 1_000_000;
const READ_PAGES: u64 = 64;
/// Pages asked for at once, so that replaying small batches does not cost a round trip for each page.
const PAGES_IN_FLIGHT: usize = 4;
/// Conditional writes to one partition go in turn, so a restore fills this many side by side.
const BUCKETS_IN_FLIGHT: usize = 32;

pub struct Journal {
    cql: Cql,
    insert: PreparedStatement,
    empty: PreparedStatement,
    select: PreparedStatement,
    select_serial: PreparedStatement,
    /// Where each journal ended when last seen from here. It only picks the cheaper way to read.
    ends: Vec<AtomicU64>,
}

impl Journal {
    pub async fn prepare(cql: &Cql, shards: u16) -> Result<Self, StoreError> {
        let insert = "INSERT INTO $.journal (shard, bucket, position, data) VALUES (?, ?, ?, ?) IF NOT EXISTS";
        let select =
            "SELECT position, data FROM $.journal WHERE shard = ? AND bucket = ? AND position >= ? AND position < ?";
        Ok(Self {
            cql: cql.clone(),
            insert: cql.prepare(insert).await?,
            empty: cql
                .prepare("UPDATE $.journal SET data = 0x WHERE shard = ? AND bucket = ? AND position = ?")
                .await?,
            select: cql.prepare(select).await?,
            select_serial: cql.prepare_serial(select).await?,
            ends: (0..shards).map(|_| AtomicU64::new(u64::MAX)).collect(),
        })
    }

    /// Whether the position now holds these bytes. After an error it may hold them, now or later.
    pub async fn append(&self, shard: ShardId, position: u64, batch: &[u8]) -> Result<bool, StoreError> {
        let row = (i32::from(shard), bound(position / BUCKET_BATCHES), bound(position), batch);
        let verdict = self.cql.write_if(&self.insert, row).await?;
        // What stands in the way may be an earlier try of this very append.
        let stored =
            verdict.applied() || verdict.column("data").and_then(CqlValue::as_blob).is_some_and(|found| found == batch);
        if stored {
            self.ends[usize::from(shard)].store(position + 1, Relaxed);
        }
        Ok(stored)
    }

    /// Whether the positions now hold these batches.
    pub async fn fill(&self, shard: ShardId, position: u64, batches: Vec<Bytes>) -> Result<bool, StoreError> {
        let end = position + batches.len() as u64;
        let batches = &batches;
        let fill = |bucket: Range<u64>| async move {
            for next in bucket {
                if !self.append(shard, next, &batches[(next - position) as usize]).await? {
                    return Ok(false);
                }
            }
            Ok(true)
        };
        stream::iter(buckets(position..end)).map(fill).buffered(BUCKETS_IN_FLIGHT).try_all(std::future::ready).await
    }

    /// A plain write will do: if it is lost, the batch is merely still there.
    pub async fn trim(&self, shard: ShardId, positions: Range<u64>) -> Result<(), StoreError> {
        for bucket in buckets(positions) {
            let rows = bucket.map(|position| (i32::from(shard), bound(position / BUCKET_BATCHES), bound(position)));
            self.cql.write_all(&self.empty, &Vec::from_iter(rows)).await?;
        }
        Ok(())
    }

    /// Only a serial read can show that a position is free. But it competes with the owner's appends, so one who is
    /// probably behind the end tries a plain read first: whatever that finds has been committed.
    pub async fn read(&self, shard: ShardId, from: u64) -> Result<Vec<Bytes>, StoreError> {
        let end = &self.ends[usize::from(shard)];
        let mut later_exist = false;
        if from != end.load(Relaxed) {
            let batches = self.read_committed(shard, from).await?;
            if !batches.is_empty() {
                return Ok(batches);
            }
            // A hole at the end of a page must not pass for the end of the journal.
            later_exist = !self.page(&self.select, shard, page_start(from, 1)).await?.batches.is_empty();
        }
        let page = self.page(&self.select_serial, shard, from).await?;
        if page.batches.is_empty() {
            if page.has_gap || later_exist {
                return Err(StoreError::damaged_batch(shard, from, "it is missing, though later ones are there"));
            }
            end.store(from, Relaxed);
        }
        Ok(page.batches)
    }

    pub async fn read_committed(&self, shard: ShardId, from: u64) -> Result<Vec<Bytes>, StoreError> {
        let Page { mut batches, mut full, .. } = self.page(&self.select, shard, from).await?;
        let size = |batches: &[Bytes]| batches.iter().map(Bytes::len).sum::<usize>();
        let mut bytes = size(&batches);
        // Pages asked for in vain cost more as they grow, so large batches are not read ahead.
        let in_flight = if bytes * PAGES_IN_FLIGHT < READ_BYTES { PAGES_IN_FLIGHT } else { 1 };
        let mut pages = stream::iter(1..READ_PAGES)
            .map(|ahead| self.page(&self.select, shard, page_start(from, ahead)))
            .buffered(in_flight);
        while full && bytes < READ_BYTES {
            let Some(page) = pages.try_next().await? else { break };
            full = page.full;
            bytes += size(&page.batches);
            batches.extend(page.batches);
        }
        Ok(batches)
    }

    async fn page(&self, select: &PreparedStatement, shard: ShardId, from: u64) -> Result<Page, StoreError> {
        let wanted = PAGE_BATCHES - from % PAGE_BATCHES;
        let range = (i32::from(shard), bound(from / BUCKET_BATCHES), bound(from), bound(from.saturating_add(wanted)));
        let rows: Vec<(i64, Bytes)> = self.cql.rows(select, range).await?;
        if let Some((position, _)) = rows.iter().find(|(_, batch)| batch.is_empty()) {
            return Err(StoreError::Trimmed { shard, position: position.cast_unsigned() });
        }
        let found = rows.len();
        let unbroken = rows.into_iter().zip(from..).take_while(|((position, _), next)| *position == bound(*next));
        let batches: Vec<_> = unbroken.map(|((_, batch), _)| batch).collect();
        Ok(Page { full: batches.len() as u64 == wanted, has_gap: batches.len() < found, batches })
    }
}

/// The positions, cut where a partition ends.
fn buckets(Range { start, end }: Range<u64>) -> Vec<Range<u64>> {
    let numbers = start / BUCKET_BATCHES..end.div_ceil(BUCKET_BATCHES);
    let cut = numbers.map(|bucket| start.max(bucket * BUCKET_BATCHES)..end.min((bucket + 1) * BUCKET_BATCHES));
    cut.filter(|positions| !positions.is_empty()).collect()
}

fn page_start(position: u64, pages_ahead: u64) -> u64 {
    (position / PAGE_BATCHES + pages_ahead) * PAGE_BATCHES
}

/// The batches from a position to the end of its page, or to the first that is missing.
struct Page {
    batches: Vec<Bytes>,
    full: bool,
    has_gap: bool,
}
