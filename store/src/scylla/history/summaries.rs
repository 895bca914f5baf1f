//! The summaries of each journal's spans.

use std::ops::Range;

use outcry_types::ShardId;
use scylla::statement::prepared::PreparedStatement;

use super::batches::Insert;
use crate::{
    StoreError, SummaryRow,
    scylla::cql::{Cql, bound},
};

/// Summaries in one partition. Stored data depends on it.
const BUCKET_ROWS: u64 = 32_768;

pub struct Summaries {
    cql: Cql,
    insert: Insert,
    select: PreparedStatement,
}

impl Summaries {
    pub async fn prepare(cql: &Cql) -> Result<Self, StoreError> {
        let select = "SELECT number, contents FROM $.summaries
                      WHERE shard = ? AND level = ? AND bucket = ? AND number >= ? AND number < ?";
        let insert = Insert::prepare(cql, "summaries", "shard, level, bucket, number, contents").await?;
        Ok(Self { cql: cql.clone(), insert, select: cql.prepare(select).await? })
    }

    pub async fn write(&self, shard: ShardId, rows: &[SummaryRow]) -> Result<(), StoreError> {
        let partition = |row: &SummaryRow| (i32::from(row.level), bound(row.number / BUCKET_ROWS));
        (self.insert)
            .all(rows, partition, |(level, bucket), row| {
                (i32::from(shard), level, bucket, bound(row.number), &row.contents)
            })
            .await
    }

    pub async fn read(&self, shard: ShardId, level: u8, numbers: Range<u64>) -> Result<Vec<SummaryRow>, StoreError> {
        let mut rows = Vec::new();
        for bucket in numbers.start / BUCKET_ROWS..numbers.end.div_ceil(BUCKET_ROWS) {
            let range = (i32::from(shard), i32::from(level), bound(bucket), bound(numbers.start), bound(numbers.end));
            for (number, contents) in self.cql.rows::<(i64, Vec<u8>)>(&self.select, range).await? {
                rows.push(SummaryRow { level, number: number.cast_unsigned(), contents });
            }
        }
        Ok(rows)
    }
}
