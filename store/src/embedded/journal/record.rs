//! How a batch lies in a segment file, and how a torn write is told from damage.
//!
//! | bytes | holds (little-endian) |
//! |---|---|
//! | 4 | length of the batch |
//! | 4 | how many of the disk sectors under the batch got only zeros from it |
//! | 4 | the low half of its position |
//! | 4 | CRC-32 of the above |
//! | length | the batch, which has its own checksum |
//! | 0 to 15 | `0xFF`, up to a multiple of 16 |

use std::ops::Range;

use bytes::{Buf, BufMut};
use xxhash_rust::xxh3::xxh3_128;

use crate::batch;

/// Records also start at multiples of this, so a header never spans two sectors.
pub const HEADER_BYTES: usize = 16;
/// The least that a disk writes whole or not at all.
pub const SECTOR_BYTES: usize = 512;
const PADDING: [u8; HEADER_BYTES] = [0xFF; HEADER_BYTES];

/// What goes before and after `batch` when its record starts at `offset`.
pub fn frame(batch: &[u8], position: u64, offset: usize) -> ([u8; HEADER_BYTES], &'static [u8]) {
    let mut header = [0; HEADER_BYTES];
    let mut fields = &mut header[..];
    fields.put_u32_le(batch.len() as u32);
    fields.put_u32_le(blank_sectors(batch, offset + HEADER_BYTES));
    fields.put_u32_le(position as u32);
    let checksum = crc32fast::hash(&header[..12]);
    header[12..].copy_from_slice(&checksum.to_le_bytes());
    (header, &PADDING[..size(batch.len()) - HEADER_BYTES - batch.len()])
}

/// The length of the record of a batch.
pub const fn size(batch_bytes: usize) -> usize {
    HEADER_BYTES + batch_bytes.next_multiple_of(HEADER_BYTES)
}

#[derive(Debug, thiserror::Error)]
pub enum Flaw {
    #[error("the file ends inside it")]
    Short,
    #[error("the checksum of its header is wrong")]
    Header,
    #[error("it belongs elsewhere")]
    Misplaced,
    #[error("its checksum is wrong")]
    Contents,
}

/// Checks the record at the start of `bytes`, and says where in them its batch lies.
pub fn check(bytes: &[u8], position: u64) -> Result<Range<usize>, Flaw> {
    let header = Header::parse(bytes)?;
    if header.position != position as u32 {
        return Err(Flaw::Misplaced);
    }
    let record = bytes.get(..size(header.batch_bytes)).ok_or(Flaw::Short)?;
    let batch = header.batch();
    match record[batch.clone()].split_first_chunk() {
        Some((checksum, rest))
            if xxh3_128(rest).to_le_bytes() == *checksum && PADDING.starts_with(&record[batch.end..]) =>
        {
            Ok(batch)
        }
        _ => Err(Flaw::Contents),
    }
}

/// Whether `tail`, which runs from a flawed record at `offset` to the end of the journal, is what a crash leaves.
///
/// An unfinished write stops short, or leaves whole sectors as zeros. It is also the last, since each is synced before
/// the next begins.
pub fn is_torn(tail: &[u8], offset: usize, flaw: &Flaw) -> bool {
    match (flaw, Header::parse(tail)) {
        (Flaw::Short, _) => true,
        (Flaw::Contents, Ok(header)) => {
            is_blank(&tail[size(header.batch_bytes)..])
                && blank_sectors(&tail[header.batch()], offset + HEADER_BYTES) > header.blank_sectors
        }
        (Flaw::Header, _) => {
            is_blank(&tail[..first_sector_bytes(tail, offset)])
                && tail.chunks(HEADER_BYTES).all(|later| is_blank(later) || Header::parse(later).is_err())
        }
        _ => false,
    }
}

pub fn is_blank(bytes: &[u8]) -> bool {
    bytes.iter().all(|&byte| byte == 0)
}

struct Header {
    batch_bytes: usize,
    blank_sectors: u32,
    position: u32,
}

impl Header {
    fn parse(bytes: &[u8]) -> Result<Self, Flaw> {
        let mut fields = bytes.get(..HEADER_BYTES).ok_or(Flaw::Short)?;
        let checksum = crc32fast::hash(&fields[..12]);
        let header = Self {
            batch_bytes: fields.get_u32_le() as usize,
            blank_sectors: fields.get_u32_le(),
            position: fields.get_u32_le(),
        };
        if fields.get_u32_le() == checksum && header.batch_bytes <= batch::MAX_BYTES {
            Ok(header)
        } else {
            Err(Flaw::Header)
        }
    }

    fn batch(&self) -> Range<usize> {
        HEADER_BYTES..HEADER_BYTES + self.batch_bytes
    }
}

fn blank_sectors(bytes: &[u8], offset: usize) -> u32 {
    let (first, rest) = bytes.split_at(first_sector_bytes(bytes, offset));
    [first].into_iter().chain(rest.chunks(SECTOR_BYTES)).filter(|sector| is_blank(sector)).count() as u32
}

fn first_sector_bytes(bytes: &[u8], offset: usize) -> usize {
    bytes.len().min(SECTOR_BYTES - offset % SECTOR_BYTES)
}
