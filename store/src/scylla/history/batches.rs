//! Writes rows in batches that each keep to one partition: a server takes those many times faster than single rows.

use futures_util::{StreamExt, TryStreamExt, future::BoxFuture, stream};
use scylla::{serialize::row::SerializeRow, statement::prepared::PreparedStatement};

use crate::{StoreError, scylla::cql::Cql};

/// Under 300 KiB at the longest rows. The servers limit the size only of a batch that spans partitions.
const BATCH_ROWS: usize = 192;
/// For each step. More would only queue in the server, in front of the journal's appends.
const BATCHES_IN_FLIGHT: usize = 4;

pub struct Insert {
    cql: Cql,
    statement: PreparedStatement,
}

impl Insert {
    pub async fn prepare(cql: &Cql, table: &str, columns: &str) -> Result<Self, StoreError> {
        let marks = vec!["?"; columns.split(',').count()].join(", ");
        let statement = cql.prepare(&format!("INSERT INTO $.{table} ({columns}) VALUES ({marks})")).await?;
        Ok(Self { cql: cql.clone(), statement })
    }

    /// Writes a row for each item. Those of one partition keep their order.
    pub async fn all<'a, Item: Sync, Partition: Copy + Ord + Send + Sync, Row: SerializeRow + Send + Sync>(
        &self,
        items: &'a [Item],
        partition: impl Fn(&Item) -> Partition,
        row: impl Fn(Partition, &'a Item) -> Row + Send + Sync,
    ) -> Result<(), StoreError> {
        let mut items: Vec<_> = items.iter().map(|item| (partition(item), item)).collect();
        items.sort_by_key(|(partition, _)| *partition);
        let partitions = items.chunk_by(|one, next| one.0 == next.0).map(|items| (items[0].0, items)).collect();
        self.by_partition(partitions, |partition, (_, item)| row(partition, item)).await
    }

    /// The same for items that are grouped already.
    pub fn by_partition<'a, Item: Sync, Partition: Copy + Send + 'a, Row: SerializeRow + Send + Sync + 'a>(
        &'a self,
        partitions: Vec<(Partition, &'a [Item])>,
        row: impl Fn(Partition, &'a Item) -> Row + Send + Sync + 'a,
    ) -> BoxFuture<'a, Result<(), StoreError>> {
        let cut = |(partition, items): (Partition, &'a [Item])| items.chunks(BATCH_ROWS).map(move |it| (partition, it));
        let batches: Vec<_> = partitions.into_iter().flat_map(cut).collect();
        Box::pin(stream::iter(batches).map(Ok).try_for_each_concurrent(BATCHES_IN_FLIGHT, move |(partition, items)| {
            let rows: Vec<_> = items.iter().map(|item| row(partition, item)).collect();
            async move { self.cql.write_all(&self.statement, &rows).await }
        }))
    }
}
