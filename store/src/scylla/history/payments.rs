//! The ids of payments, by their digests.

use futures_util::{StreamExt, TryStreamExt, stream};
use outcry_types::ShardId;
use scylla::statement::prepared::PreparedStatement;
use tokio::sync::Semaphore;

use super::batches::Insert;
use crate::{PaymentRow, StoreError, scylla::cql::Cql};

/// Partitions for each shard, which reach 80,000 rows at 80 million payments. More would leave too few rows of a step
/// to share each write. Stored data depends on it.
const BUCKETS: u16 = 1024;
/// Enough to look up a whole batch of repeats within its request's time, and few beside the journals' appends.
const READS_IN_FLIGHT: usize = 16;

pub struct Payments {
    cql: Cql,
    insert: Insert,
    select: PreparedStatement,
    reads: Semaphore,
}

impl Payments {
    pub async fn prepare(cql: &Cql) -> Result<Self, StoreError> {
        Ok(Self {
            cql: cql.clone(),
            insert: Insert::prepare(cql, "payment_ids", "shard, bucket, digest, terms").await?,
            select: cql
                .prepare("SELECT terms FROM $.payment_ids WHERE shard = ? AND bucket = ? AND digest = ?")
                .await?,
            reads: Semaphore::new(READS_IN_FLIGHT),
        })
    }

    pub async fn write(&self, shard: ShardId, rows: &[PaymentRow]) -> Result<(), StoreError> {
        (self.insert)
            .all(
                rows,
                |&(digest, _)| bucket(digest),
                |bucket, &(digest, terms)| (i32::from(shard), bucket, digest, terms.cast_signed()),
            )
            .await
    }

    pub async fn read(&self, shard: ShardId, digests: Vec<[u8; 16]>) -> Result<Vec<PaymentRow>, StoreError> {
        let read = |digest| async move {
            let _turn = self.reads.acquire().await;
            let rows: Vec<(i64,)> = self.cql.rows(&self.select, (i32::from(shard), bucket(digest), digest)).await?;
            Ok(rows.into_iter().map(|(terms,)| (digest, terms.cast_unsigned())).collect::<Vec<_>>())
        };
        stream::iter(digests).map(read).buffer_unordered(READS_IN_FLIGHT).try_concat().await
    }
}

fn bucket(digest: [u8; 16]) -> i32 {
    (u16::from_le_bytes([digest[0], digest[1]]) % BUCKETS).into()
}
