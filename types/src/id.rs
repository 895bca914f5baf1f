//! Ids, and how they map to slots and shards.

use std::{fmt, str::FromStr};

use crate::Millis;

/// A shard's number, from 0.
pub type ShardId = u16;

crate::wire_types! {
    /// One of [`Slot::COUNT`] fixed parts of the key space. Stored data depends on this hash: it never changes.
    #[derive(Copy, PartialOrd, Ord, Hash)]
    pub struct Slot(pub u16);
}

impl Slot {
    pub const COUNT: u16 = 16_384;

    /// The slot of a user id, a request id or a sequence key: its CRC-32 (as in zlib), modulo the slot count.
    #[inline]
    pub fn of(key: impl AsRef<[u8]>) -> Self {
        Self((crc32fast::hash(key.as_ref()) % u32::from(Self::COUNT)) as u16)
    }

    #[inline]
    pub fn shard(self, shards: u16) -> ShardId {
        self.0 % shards
    }
}

/// The id of an auction or a collection, written as 24 hex digits: creation time, index on its shard, kind and slot.
/// Ids therefore sort by age.
#[derive(
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Default,
    serde::Serialize,
    serde::Deserialize,
    rkyv::Archive,
    rkyv::Serialize,
    rkyv::Deserialize,
)]
pub struct Id(pub [u8; 12]);

pub type AuctionId = Id;
pub type CollectionId = Id;

/// Text that is not 24 hex digits.
#[derive(Debug, thiserror::Error, PartialEq, Eq)]
#[error("must be 24 hex digits")]
pub struct BadId;

impl Id {
    /// Set beside the slot, so that a collection's id never names an auction.
    const COLLECTION_BIT: u16 = 0x8000;

    pub fn auction(created: Millis, index: u32, slot: Slot) -> Self {
        let mut bytes = [0; 12];
        bytes[..6].copy_from_slice(&created.to_be_bytes()[2..]);
        bytes[6..10].copy_from_slice(&index.to_be_bytes());
        bytes[10..].copy_from_slice(&slot.0.to_be_bytes());
        Self(bytes)
    }

    pub fn collection(created: Millis, index: u32, slot: Slot) -> Self {
        Self::auction(created, index, Slot(slot.0 | Self::COLLECTION_BIT))
    }

    pub fn created(self) -> Millis {
        self.0[..6].iter().fold(0, |time, &byte| time << 8 | u64::from(byte))
    }

    #[inline]
    pub fn index(self) -> u32 {
        u32::from_be_bytes([self.0[6], self.0[7], self.0[8], self.0[9]])
    }

    #[inline]
    pub fn slot(self) -> Slot {
        Slot(u16::from_be_bytes([self.0[10], self.0[11]]) % Slot::COUNT)
    }

    /// The id in lower-case hex digits.
    #[inline]
    pub fn hex(self) -> [u8; 24] {
        let mut digits = [0; 24];
        const_hex::encode_to_slice(self.0, &mut digits).expect("two digits for each byte");
        digits
    }
}

impl FromStr for Id {
    type Err = BadId;

    #[inline]
    fn from_str(text: &str) -> Result<Self, BadId> {
        // The length rules out the `0x` prefix, which the decoder would skip.
        if text.len() != 24 {
            return Err(BadId);
        }
        const_hex::decode_to_array(text).map(Self).map_err(|_| BadId)
    }
}

impl fmt::Display for Id {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(const_hex::Buffer::<12>::new().format(&self.0))
    }
}

impl fmt::Debug for Id {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slots_are_the_zlib_crc() {
        assert_eq!(Slot::of("123456789").0, (0xCBF4_3926_u32 % 16_384) as u16);
    }

    #[test]
    fn ids_read_back_in_either_case() {
        let id = Id::collection(0x01AB_CDEF_0123, 77, Slot(16_383));
        assert_eq!((id.index(), id.slot()), (77, Slot(16_383)));
        assert_eq!(id.to_string().to_uppercase().parse(), Ok(id));
        assert_eq!(id.hex(), id.to_string().as_bytes());
        assert_eq!(format!("0x{id}").parse::<Id>(), Err(BadId));
        assert_eq!("0x0000000000000000000000".parse::<Id>(), Err(BadId));
    }
}
