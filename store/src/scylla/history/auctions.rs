//! The auctions that have left memory.

use futures_util::{StreamExt, TryStreamExt, stream};
use outcry_types::ShardId;
use scylla::statement::prepared::PreparedStatement;

use super::batches::Insert;
use crate::{
    AuctionKey, StoreError,
    scylla::cql::{Cql, bound},
};

/// Each auction is a partition of its own.
const READS_AT_ONCE: usize = 32;

pub struct Auctions {
    cql: Cql,
    insert: Insert,
    select: PreparedStatement,
}

impl Auctions {
    pub async fn prepare(cql: &Cql) -> Result<Self, StoreError> {
        let select = "SELECT contents FROM $.old_auctions WHERE shard = ? AND auction = ? AND version = ?";
        let insert = Insert::prepare(cql, "old_auctions", "shard, auction, version, contents").await?;
        Ok(Self { cql: cql.clone(), insert, select: cql.prepare(select).await? })
    }

    pub async fn write(&self, shard: ShardId, rows: &[(AuctionKey, Vec<u8>)]) -> Result<(), StoreError> {
        let partition = |&((index, _), _): &(AuctionKey, Vec<u8>)| i64::from(index);
        (self.insert)
            .all(rows, partition, |index, ((_, version), contents)| {
                (i32::from(shard), index, bound(*version), contents)
            })
            .await
    }

    pub async fn read(&self, shard: ShardId, keys: Vec<AuctionKey>) -> Result<Vec<Vec<u8>>, StoreError> {
        let read = |(index, version)| {
            self.cql.rows::<(Vec<u8>,)>(&self.select, (i32::from(shard), i64::from(index), bound(version)))
        };
        let rows = stream::iter(keys).map(read).buffer_unordered(READS_AT_ONCE).try_concat().await?;
        Ok(rows.into_iter().map(|(contents,)| contents).collect())
    }
}
