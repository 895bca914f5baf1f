//! The envelope of a journal batch: a format version, its place, the checksum of the batch before, and its own.
//!
//! | bytes | holds (little-endian) |
//! |---|---|
//! | 16 | XXH3-128 of all that follows |
//! | 2 | format version |
//! | 2 | shard |
//! | 8 | position, from 0 |
//! | 16 | checksum of the batch before; zero for the first |
//! | rest | facts |

use std::collections::VecDeque;

use bytes::{Buf, BufMut, Bytes};
use outcry_types::{JOURNAL_FORMAT, ShardId};
use xxhash_rust::xxh3::xxh3_128;

use crate::{Store, StoreError};

pub const HEADER_BYTES: usize = 44;
/// A batch is one cell in ScyllaDB, which warns of cells from 1 MB.
pub const MAX_BYTES: usize = 1_000_000;

/// The end of a journal, or of the part that has been read.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Tip {
    /// The next position.
    pub position: u64,
    /// The checksum of the last batch.
    pub checksum: u128,
}

/// A batch without its envelope.
#[derive(Debug, Clone)]
pub struct Batch {
    pub position: u64,
    /// How its facts are encoded. A journal may hold batches of older formats, followed by newer ones.
    pub format: u16,
    pub facts: Bytes,
}

/// Where batches can be read: a store, or an archive.
#[async_trait::async_trait]
pub trait Journals: Sync {
    /// One for each shard.
    fn count(&self) -> u16;

    /// As [`Store::read`].
    async fn batches(&self, shard: ShardId, from: u64) -> Result<Vec<Bytes>, StoreError>;
}

#[async_trait::async_trait]
impl<Any: Store + ?Sized> Journals for Any {
    fn count(&self) -> u16 {
        self.shards()
    }

    async fn batches(&self, shard: ShardId, from: u64) -> Result<Vec<Bytes>, StoreError> {
        self.read(shard, from).await
    }
}

impl Tip {
    /// Whether the store's journal holds the very batches that lead here.
    pub async fn is_in(self, store: &dyn Store, shard: ShardId) -> Result<bool, StoreError> {
        let Some(position) = self.position.checked_sub(1) else { return Ok(true) };
        let batches = store.read(shard, position).await?;
        Ok(batches.first().is_some_and(|batch| batch.starts_with(&self.checksum.to_le_bytes())))
    }

    /// Wraps `facts` as the next batch, and moves past it.
    pub fn seal(&mut self, shard: ShardId, facts: &[u8]) -> Bytes {
        let mut batch = Vec::with_capacity(HEADER_BYTES + facts.len());
        batch.put_u128_le(0);
        batch.put_u16_le(JOURNAL_FORMAT);
        batch.put_u16_le(shard);
        batch.put_u64_le(self.position);
        batch.put_u128_le(self.checksum);
        batch.put_slice(facts);
        assert!(batch.len() <= MAX_BYTES, "a batch of {} bytes", batch.len());
        *self = Self { position: self.position + 1, checksum: xxh3_128(&batch[16..]) };
        batch[..16].copy_from_slice(&self.checksum.to_le_bytes());
        batch.into()
    }

    /// Checks that `batch` is whole and is the next of this journal, moves past it, and unwraps it.
    pub fn open(&mut self, shard: ShardId, mut batch: Bytes) -> Result<Batch, StoreError> {
        let damaged = |what: &str| StoreError::damaged_batch(shard, self.position, what);
        if batch.len() < HEADER_BYTES {
            return Err(damaged("it is shorter than a header"));
        }
        let checksum = batch.get_u128_le();
        if checksum != xxh3_128(&batch) {
            return Err(damaged("its checksum is wrong"));
        }
        let format = batch.get_u16_le();
        if !(1..=JOURNAL_FORMAT).contains(&format) {
            return Err(StoreError::newer_format("journal", format.into(), JOURNAL_FORMAT.into()));
        }
        if (batch.get_u16_le(), batch.get_u64_le()) != (shard, self.position) {
            return Err(damaged("it belongs elsewhere"));
        }
        if batch.get_u128_le() != self.checksum {
            return Err(damaged("it does not follow from the batch before"));
        }
        let position = self.position;
        *self = Self { position: position + 1, checksum };
        Ok(Batch { position, format, facts: batch })
    }

    /// The same for one who has not read the batch before, and so cannot check the chain. Also gives the tip past it.
    pub fn open_alone(shard: ShardId, position: u64, batch: Bytes) -> Result<(Batch, Self), StoreError> {
        let checksum = batch.get(HEADER_BYTES - 16..HEADER_BYTES).map_or(0, |mut field| field.get_u128_le());
        let mut tip = Self { position, checksum };
        Ok((tip.open(shard, batch)?, tip))
    }
}

/// Follows one journal. It fetches as many batches as the store gives at once, and checks each as it is taken.
pub struct Reader {
    shard: ShardId,
    tip: Tip,
    fetched: VecDeque<Bytes>,
}

impl Reader {
    pub fn new(shard: ShardId, from: Tip) -> Self {
        Self { shard, tip: from, fetched: VecDeque::new() }
    }

    /// Past the last batch taken.
    pub fn tip(&self) -> Tip {
        self.tip
    }

    /// Reads from the store, unless some batches are yet to be taken. False at the journal's end.
    pub async fn fetch(&mut self, store: &(impl Journals + ?Sized)) -> Result<bool, StoreError> {
        if self.fetched.is_empty() {
            self.fetched = store.batches(self.shard, self.tip.position).await?.into();
        }
        Ok(!self.fetched.is_empty())
    }

    /// The next batch, checked; `None` if it has not been fetched.
    pub fn take(&mut self) -> Result<Option<Batch>, StoreError> {
        self.fetched.pop_front().map(|batch| self.tip.open(self.shard, batch)).transpose()
    }
}
