//! Adds a store's new batches to its archive, a volume at a time.

use bytes::Bytes;
use futures_util::future::try_join_all;
use outcry_types::{Millis, ShardId};

use super::{Archive, FORMAT, HEAD, Head, Header, Volumes, encode, volume};
use crate::{
    Store, StoreError,
    batch::{Batch, Tip},
};

/// About the most that the shards together put in a volume: it is held in memory, and sent in one request.
const VOLUME_BYTES: usize = 16 << 20;
/// A batch that is stamped further ahead than this was written under a wrong clock, and not just now.
const LONGEST_COPY_MS: Millis = 60_000;

/// Says when a batch was written, which takes knowing its facts.
pub type TimeOf = fn(&Batch) -> Millis;

/// After an error, or once it is [`Copied::Overtaken`], open another.
pub struct Writer<'a> {
    archive: &'a Archive,
    store: &'a dyn Store,
    time_of: TimeOf,
    head: Head,
    last: Header,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Copied {
    /// All that was durable when the call began.
    All,
    Some,
    /// Another process has added to the archive.
    Overtaken,
}

impl<'a> Writer<'a> {
    /// Begins the archive if there is none. Refuses one that does not come from this very store.
    pub async fn open(archive: &'a Archive, store: &'a dyn Store, time_of: TimeOf) -> Result<Self, StoreError> {
        let own = Head { format: FORMAT, store: store.identity().await?.id, shards: store.shards(), volumes: 0 };
        let head = match archive.head().await? {
            Some(head) => head,
            None if archive.bucket.create(HEAD, encode(&own)).await? => own,
            None => archive.head().await?.ok_or_else(|| archive.damaged(HEAD, "it is missing"))?,
        };
        if (head.store, head.shards) != (own.store, own.shards) {
            return Err(archive.foreign());
        }
        let last = Volumes::new(archive.clone(), head).last().await?;
        let last =
            last.unwrap_or_else(|| Header { ends: vec![Tip::default(); own.shards.into()], ..Header::default() });
        for (shard, end) in (0..).zip(&last.ends) {
            if !end.is_in(store, shard).await? {
                return Err(StoreError::Refused(format!(
                    "the archive in {archive} holds batch {} of shard {shard}, and this store does not: it is \
                     another store, or an old copy. Restore the archive, or give this store a new one",
                    end.position - 1
                )));
            }
        }
        Ok(Self { archive, store, time_of, head, last })
    }

    /// The header of the archive's last volume.
    pub fn last(&self) -> &Header {
        &self.last
    }

    /// Adds a volume, if the store has anything new.
    pub async fn copy(&mut self, now: Millis) -> Result<Copied, StoreError> {
        self.add(now, false).await
    }

    /// The same for a sealed store. The volume that completes the archive says so, and is its last.
    pub async fn finish(&mut self, now: Millis) -> Result<Copied, StoreError> {
        self.add(now, true).await
    }

    async fn add(&mut self, now: Millis, is_sealed: bool) -> Result<Copied, StoreError> {
        if self.last.is_final {
            return Ok(Copied::All);
        }
        // An archive that was wiped, unmounted or replaced must not be written on as if it were whole.
        if self.archive.load(HEAD).await? != Some(self.head) {
            if self.archive.head().await? != Some(self.head) {
                return Ok(Copied::Overtaken);
            }
            self.archive.bucket.put(HEAD, encode(&self.head)).await?;
        }

        let mut ends = self.last.ends.clone();
        let reads = (0..).zip(&mut ends).map(|(shard, end)| self.read_on(shard, end, (!is_sealed).then_some(now)));
        let (journals, at_ends): (Vec<_>, Vec<_>) = try_join_all(reads).await?.into_iter().unzip();
        let is_caught_up = !at_ends.contains(&false);
        if ends == self.last.ends && self.last.is_caught_up && !is_sealed {
            return Ok(Copied::All);
        }
        let mut header = Header {
            store: self.head.store,
            number: self.head.volumes,
            time: now,
            is_caught_up,
            is_final: is_sealed && is_caught_up,
            sequence_mark: self.store.sequence_mark().await?,
            ends,
            sections: Vec::new(),
        };
        let volume = volume::pack(&mut header, &journals);
        drop(journals);
        let bytes = volume.len() as u64;
        if !self.archive.bucket.create(&volume::name(header.number), volume).await? {
            return Ok(Copied::Overtaken);
        }
        metrics::counter!("outcry_archive_bytes_total").increment(bytes);
        (self.head.volumes, self.last) = (header.number + 1, header);
        self.archive.bucket.put(HEAD, encode(&self.head)).await?;
        Ok(if is_caught_up { Copied::All } else { Copied::Some })
    }

    /// The shard's share of a volume: checked batches from `end` on, and whether they are all up to `now`. A busy
    /// journal grows as fast as it is read, so it is the time of its batches that tells.
    async fn read_on(
        &self,
        shard: ShardId,
        end: &mut Tip,
        now: Option<Millis>,
    ) -> Result<(Vec<Bytes>, bool), StoreError> {
        let (mut batches, mut bytes, mut time) = (Vec::new(), 0, 0);
        while now.is_none_or(|now| !(now + 1..now + LONGEST_COPY_MS).contains(&time)) {
            let mut more = self.store.read_behind(shard, end.position).await?;
            if more.is_empty() {
                // Only this proves the end. It may hold up an append, but a journal that is busy seldom gets here.
                more = self.store.read(shard, end.position).await?;
            }
            if more.is_empty() {
                break;
            }
            for batch in more {
                if bytes >= VOLUME_BYTES / usize::from(self.head.shards) {
                    return Ok((batches, false));
                }
                time = (self.time_of)(&end.open(shard, batch.clone())?);
                bytes += batch.len();
                batches.push(batch);
            }
        }
        Ok((batches, true))
    }
}

impl Archive {
    pub(super) fn foreign(&self) -> StoreError {
        StoreError::Refused(format!(
            "the archive in {self} belongs to another store: each store, a restored one too, needs a new one"
        ))
    }
}
