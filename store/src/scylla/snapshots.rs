//! Snapshots: their parts, and a list of them for each shard.

use bytes::Bytes;
use outcry_types::ShardId;
use scylla::statement::prepared::PreparedStatement;

use super::cql::{Cql, bound};
use crate::{SnapshotInfo, StoreError};

/// At a megabyte each at most, this many keep a partition well under 100 MB. Stored data depends on it.
const BUCKET_PARTS: u32 = 64;

pub struct Snapshots {
    cql: Cql,
    list: PreparedStatement,
    set_buckets: PreparedStatement,
    set_parts: PreparedStatement,
    unlist_older: PreparedStatement,
    insert_part: PreparedStatement,
    select_part: PreparedStatement,
    delete_bucket: PreparedStatement,
}

/// A position, how many buckets have been begun, and the number of parts once all are written.
type Listed = (i64, Option<i32>, Option<i32>);

impl Snapshots {
    pub async fn prepare(cql: &Cql) -> Result<Self, StoreError> {
        let bucket = "$.snapshot_parts WHERE shard = ? AND position = ? AND bucket = ?";
        let insert = "INSERT INTO $.snapshot_parts (shard, position, bucket, part, data) VALUES (?, ?, ?, ?, ?)";
        Ok(Self {
            cql: cql.clone(),
            list: cql.prepare("SELECT position, buckets, parts FROM $.snapshots WHERE shard = ?").await?,
            set_buckets: cql.prepare("UPDATE $.snapshots SET buckets = ? WHERE shard = ? AND position = ?").await?,
            set_parts: cql.prepare("UPDATE $.snapshots SET parts = ? WHERE shard = ? AND position = ?").await?,
            unlist_older: cql.prepare("DELETE FROM $.snapshots WHERE shard = ? AND position < ?").await?,
            insert_part: cql.prepare(insert).await?,
            select_part: cql.prepare(&format!("SELECT data FROM {bucket} AND part = ?")).await?,
            delete_bucket: cql.prepare(&format!("DELETE FROM {bucket}")).await?,
        })
    }

    pub async fn write_part(&self, shard: ShardId, position: u64, index: u32, part: Bytes) -> Result<(), StoreError> {
        let (shard, position, bucket, number) = key(shard, position, index);
        // Listing a bucket first lets a later snapshot clear it away, even if this one is never finished.
        if index.is_multiple_of(BUCKET_PARTS) {
            self.cql.write(&self.set_buckets, (bucket + 1, shard, position)).await?;
        }
        self.cql.write(&self.insert_part, (shard, position, bucket, number, part)).await
    }

    pub async fn finish(&self, shard: ShardId, snapshot: SnapshotInfo) -> Result<(), StoreError> {
        let (shard, position) = (i32::from(shard), bound(snapshot.position));
        self.cql.write(&self.set_parts, (snapshot.parts.cast_signed(), shard, position)).await?;
        let listed: Vec<Listed> = self.cql.rows(&self.list, (shard,)).await?;
        for (older, buckets, _) in listed.into_iter().filter(|(other, ..)| *other < position) {
            for bucket in 0..buckets.unwrap_or(0) {
                self.cql.write(&self.delete_bucket, (shard, older, bucket)).await?;
            }
        }
        self.cql.write(&self.unlist_older, (shard, position)).await
    }

    /// The furthest one, so that a former owner who finishes late does not hide its successor's.
    pub async fn latest(&self, shard: ShardId) -> Result<Option<SnapshotInfo>, StoreError> {
        let listed: Vec<Listed> = self.cql.rows(&self.list, (i32::from(shard),)).await?;
        Ok(listed.into_iter().rev().find_map(|(position, _, parts)| {
            Some(SnapshotInfo { position: position.cast_unsigned(), parts: parts?.cast_unsigned() })
        }))
    }

    pub async fn read_part(&self, shard: ShardId, position: u64, index: u32) -> Result<Bytes, StoreError> {
        match self.cql.rows(&self.select_part, key(shard, position, index)).await?.pop() {
            Some((part,)) => Ok(part),
            None => {
                Err(StoreError::Damaged(format!("part {index} of snapshot {position} of shard {shard} is missing")))
            }
        }
    }
}

fn key(shard: ShardId, position: u64, index: u32) -> (i32, i64, i32, i32) {
    (shard.into(), bound(position), (index / BUCKET_PARTS).cast_signed(), index.cast_signed())
}
