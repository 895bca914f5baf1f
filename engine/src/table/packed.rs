//! Whole numbers that take only the bytes that they need.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// A little-endian number of `BYTES` bytes, with no alignment.
#[derive(Debug, Clone, Copy, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(transparent)]
pub struct Packed<const BYTES: usize>([u8; BYTES]);

impl<const BYTES: usize> Packed<BYTES> {
    #[inline(always)]
    pub fn new(value: impl Into<u64>) -> Self {
        let value = value.into();
        assert!(BYTES == 8 || value >> (8 * BYTES % 64) == 0, "{value} does not fit {BYTES} bytes");
        Self(*value.to_le_bytes().first_chunk().expect("at most eight bytes"))
    }

    #[inline(always)]
    pub fn get(self) -> u64 {
        let mut bytes = [0; 8];
        bytes[..BYTES].copy_from_slice(&self.0);
        u64::from_le_bytes(bytes)
    }

    #[inline(always)]
    pub fn small(self) -> u32 {
        const { assert!(BYTES <= 4) };
        self.get() as u32
    }
}

impl<const BYTES: usize> Default for Packed<BYTES> {
    fn default() -> Self {
        Self([0; BYTES])
    }
}
