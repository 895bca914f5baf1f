//! Reads journals from an archive's volumes.

use std::{collections::VecDeque, sync::Arc};

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use outcry_types::{Millis, ShardId};
use parking_lot::Mutex;

use super::{Archive, Head, Header, volume::Front};
use crate::{StoreError, batch::Journals};

/// Volumes asked for at once, so that a quiet store's many small ones do not cost a round trip each.
const READ_AHEAD: u64 = 32;
/// A read goes on to further volumes until it has this much.
const READ_BYTES: u64 = 2 << 20;
/// Shards are read side by side, and each needs the same fronts. This many take 32 MiB at most.
const KEPT_FRONTS: usize = 512;

/// An archive's journals, as far as they went when it was opened.
pub struct Volumes {
    archive: Archive,
    head: Head,
    fronts: Mutex<VecDeque<Arc<Front>>>,
    /// For each shard, the position after its last read, and the first volume that may hold it.
    bookmarks: Mutex<Vec<(u64, u64)>>,
}

impl Volumes {
    pub(super) fn new(archive: Archive, head: Head) -> Self {
        Self { archive, head, fronts: Mutex::default(), bookmarks: Mutex::new(vec![(0, 0); head.shards.into()]) }
    }

    /// The id of the store that they come from.
    pub fn store(&self) -> u64 {
        self.head.store
    }

    /// The header of the last volume; `None` if there is none yet.
    pub async fn last(&self) -> Result<Option<Header>, StoreError> {
        self.header_before(self.head.volumes).await
    }

    /// The header of the last volume that was written by then.
    pub async fn last_by(&self, time: Millis) -> Result<Option<Header>, StoreError> {
        self.header_before(self.first(0, |header| header.time > time).await?).await
    }

    /// Leaves out the volumes after the first that has all up to `time`. It reads none of those, which may be damaged.
    pub async fn end_at(&mut self, time: Millis) -> Result<(), StoreError> {
        let mut count = 0;
        let mut fronts = stream::iter(0..self.head.volumes).map(|it| self.front(it)).buffered(READ_AHEAD as usize);
        while let Some(front) = fronts.next().await {
            let header = &front?.header;
            count += 1;
            if header.is_caught_up && header.time >= time {
                break;
            }
        }
        drop(fronts);
        self.head.volumes = count;
        Ok(())
    }

    async fn header_before(&self, number: u64) -> Result<Option<Header>, StoreError> {
        let Some(before) = number.checked_sub(1) else { return Ok(None) };
        Ok(Some(self.front(before).await?.header.clone()))
    }

    /// The first volume, from `from` on, of those at the end that pass the test. It is found sooner if it is near.
    async fn first(&self, from: u64, passes: impl Fn(&Header) -> bool) -> Result<u64, StoreError> {
        let (mut low, mut high, mut stride) = (from, self.head.volumes, 0_u64);
        while low < high {
            let tried = low + stride.min((high - low) / 2);
            if passes(&self.front(tried).await?.header) {
                high = tried;
            } else {
                (low, stride) = (tried + 1, stride.saturating_mul(2).saturating_add(1));
            }
        }
        Ok(low)
    }

    async fn front(&self, number: u64) -> Result<Arc<Front>, StoreError> {
        if let Some(kept) = self.fronts.lock().iter().find(|front| front.header.number == number) {
            return Ok(kept.clone());
        }
        let front = Arc::new(Front::read(&self.archive, self.head.store, number).await?);
        let mut fronts = self.fronts.lock();
        fronts.truncate(KEPT_FRONTS - 1);
        fronts.push_front(front.clone());
        Ok(front)
    }
}

#[async_trait::async_trait]
impl Journals for Volumes {
    fn count(&self) -> u16 {
        self.head.shards
    }

    async fn batches(&self, shard: ShardId, from: u64) -> Result<Vec<Bytes>, StoreError> {
        let index = usize::from(shard);
        let (position, near) = self.bookmarks.lock()[index];
        let near = if position <= from { near } else { 0 };
        let first = self.first(near, |header| header.ends[index].position > from).await?;
        let numbers = first..self.head.volumes.min(first + READ_AHEAD);
        let mut fronts = stream::iter(numbers).map(|number| self.front(number)).buffered(READ_AHEAD as usize);
        let (mut batches, mut bytes, mut next) = (Vec::new(), 0, first);
        while bytes < READ_BYTES
            && let Some(front) = fronts.next().await
        {
            let front = front?;
            let found = front.batches(&self.archive, shard).await?;
            let wanted = front.header.ends[index].position.saturating_sub(from + batches.len() as u64);
            batches.extend_from_slice(&found[found.len().saturating_sub(wanted as usize)..]);
            let section = front.section(shard);
            (bytes, next) = (bytes + section.end - section.start, next + 1);
        }
        self.bookmarks.lock()[index] = (from + batches.len() as u64, next);
        Ok(batches)
    }
}
