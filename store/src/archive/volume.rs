//! How a volume lies in its object.
//!
//! | bytes | holds (little-endian) |
//! |---|---|
//! | 4 | the length of the header, with its checksum |
//! | that | the [`Header`] in postcard, and its XXH3-64 |
//! | rest | a section for each shard: its batches, each after 4 bytes of length |

use std::ops::Range;

use bytes::{Buf, BufMut, Bytes};
use outcry_types::{Millis, ShardId};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::{Archive, encode};
use crate::{StoreError, batch::Tip};

/// A volume is first read this far. That takes in the header of the most shards, and the whole of a quiet store's.
pub const FRONT_BYTES: u64 = 64 << 10;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Header {
    pub(super) store: u64,
    pub(super) number: u64,
    /// When its batches were read from the store.
    pub time: Millis,
    /// Whether the archive has, with this volume, all that was durable at that time.
    pub is_caught_up: bool,
    /// Whether the store was sealed, so that nothing follows.
    pub is_final: bool,
    /// It covers every number that these batches give.
    pub sequence_mark: u64,
    /// Where each journal ends, with this volume.
    pub ends: Vec<Tip>,
    pub(super) sections: Vec<Section>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) struct Section {
    bytes: u32,
    checksum: u64,
}

/// The start of a volume.
pub struct Front {
    pub header: Header,
    name: String,
    bytes: Bytes,
    sections_start: u64,
}

/// A thousand to a folder.
pub fn name(number: u64) -> String {
    format!("journal/{:06}/{number:09}", number / 1000)
}

/// `journals` has each shard's batches.
pub fn pack(header: &mut Header, journals: &[Vec<Bytes>]) -> Bytes {
    let mut sections = Vec::with_capacity(journals.iter().flatten().map(|batch| 4 + batch.len()).sum());
    header.sections.clear();
    for batches in journals {
        let start = sections.len();
        for batch in batches {
            sections.put_u32_le(batch.len() as u32);
            sections.put_slice(batch);
        }
        let section = &sections[start..];
        header.sections.push(Section { bytes: section.len() as u32, checksum: xxh3_64(section) });
    }
    let header = encode(header);
    [&(header.len() as u32).to_le_bytes()[..], &header, &sections].concat().into()
}

impl Front {
    pub async fn read(archive: &Archive, store: u64, number: u64) -> Result<Self, StoreError> {
        let name = name(number);
        let bytes = archive.bucket.get(&name, Some(0..FRONT_BYTES)).await?;
        let bytes = bytes.ok_or_else(|| archive.damaged(&name, "it is missing"))?;
        let end = bytes.first_chunk().map(|length| 4 + u32::from_le_bytes(*length) as usize);
        let end = end.filter(|end| *end <= bytes.len()).ok_or_else(|| archive.damaged(&name, "it is cut short"))?;
        let header: Header = archive.decode(&name, &archive.checked(&name, bytes.slice(4..end))?)?;
        if (header.store, header.number) != (store, number) {
            return Err(archive.damaged(&name, "it belongs elsewhere"));
        }
        Ok(Self { header, name, bytes, sections_start: end as u64 })
    }

    /// Where a shard's section lies in the volume.
    pub fn section(&self, shard: ShardId) -> Range<u64> {
        let length = |section: &Section| u64::from(section.bytes);
        let (before, from) = self.header.sections.split_at(shard.into());
        let start = self.sections_start + before.iter().map(length).sum::<u64>();
        start..start + length(&from[0])
    }

    pub async fn batches(&self, archive: &Archive, shard: ShardId) -> Result<Vec<Bytes>, StoreError> {
        let Range { start, end } = self.section(shard);
        let length = self.bytes.len() as u64;
        let mut section = if start < end && end > length && length == FRONT_BYTES {
            archive.bucket.get(&self.name, Some(start..end)).await?.unwrap_or_default()
        } else {
            self.bytes.slice(start.min(length) as usize..end.min(length) as usize)
        };
        if xxh3_64(&section) != self.header.sections[usize::from(shard)].checksum {
            let what = format!("the batches of shard {shard}, at offset {start}, are changed or cut short");
            return Err(archive.damaged(&self.name, what));
        }
        let next = || section.try_get_u32_le().ok().map(|length| section.split_to(length as usize));
        Ok(std::iter::from_fn(next).collect())
    }
}
