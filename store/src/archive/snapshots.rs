//! An archive's snapshots: the latest two of each shard.

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use outcry_types::ShardId;
use serde::{Deserialize, Serialize};

use super::{Archive, encode, with_checksum};
use crate::{SnapshotInfo, Store, StoreError};

/// With two, one that turns out damaged does not cost a replay of the whole archive.
const KEPT: usize = 2;
const PARTS_IN_FLIGHT: usize = 4;

#[derive(Default, Serialize, Deserialize)]
struct List {
    /// Newest first.
    whole: Vec<SnapshotInfo>,
    /// Begun or replaced, and to be cleared away.
    others: Vec<SnapshotInfo>,
}

impl Archive {
    /// Newest first.
    pub async fn snapshots(&self, shard: ShardId) -> Result<Vec<SnapshotInfo>, StoreError> {
        Ok(self.load::<List>(&list_name(shard)).await?.unwrap_or_default().whole)
    }

    pub async fn snapshot_part(&self, shard: ShardId, position: u64, index: u32) -> Result<Bytes, StoreError> {
        let name = part_name(shard, position, index);
        self.load_bytes(&name).await?.ok_or_else(|| self.damaged(&name, "it is missing"))
    }

    /// Copies the store's latest snapshot, if it is new. It counts only if the archive's journal then reaches it, and
    /// `end` says how far that goes.
    pub async fn copy_snapshot(
        &self,
        store: &dyn Store,
        shard: ShardId,
        end: impl Future<Output = u64>,
    ) -> Result<(), StoreError> {
        let Some(latest) = store.latest_snapshot(shard).await? else { return Ok(()) };
        let name = list_name(shard);
        let mut list: List = match self.load(&name).await {
            Err(StoreError::Damaged(_)) => List::default(),
            list => list?.unwrap_or_default(),
        };
        if list.whole.first().is_some_and(|newest| newest.position >= latest.position) {
            return Ok(());
        }
        list.others.retain(|other| *other != latest);
        self.clear_others(shard, &mut list).await?;
        list.others.push(latest);
        self.bucket.put(&name, encode(&list)).await?;

        let copy = |index| async move {
            let part = store.read_snapshot_part(shard, latest.position, index).await?;
            self.bucket.put(&part_name(shard, latest.position, index), with_checksum(part.into())).await
        };
        stream::iter(0..latest.parts).map(copy).buffered(PARTS_IN_FLIGHT).try_collect::<()>().await?;
        if end.await < latest.position {
            return Ok(());
        }
        list.whole.insert(0, latest);
        list.others = list.whole.split_off(list.whole.len().min(KEPT));
        self.bucket.put(&name, encode(&list)).await?;
        self.clear_others(shard, &mut list).await
    }

    async fn clear_others(&self, shard: ShardId, list: &mut List) -> Result<(), StoreError> {
        for SnapshotInfo { position, parts } in std::mem::take(&mut list.others) {
            for index in 0..parts {
                self.bucket.delete(&part_name(shard, position, index)).await?;
            }
        }
        Ok(())
    }
}

fn list_name(shard: ShardId) -> String {
    format!("snapshots/{shard}/list")
}

fn part_name(shard: ShardId, position: u64, index: u32) -> String {
    format!("snapshots/{shard}/{position}/{index}.part")
}
