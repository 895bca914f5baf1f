//! The keys of history: a letter for the kind of row, then big-endian numbers, so that rows sort as they are read.

use outcry_types::{AuctionId, ShardId, Slot};

/// Ledger entries of `slot`, the last of which has `position`. `index` counts the slot's chunks in one step.
pub fn chunk(slot: Slot, position: u64, index: u32) -> Vec<u8> {
    [&b"l"[..], &slot.0.to_be_bytes(), &position.to_be_bytes(), &index.to_be_bytes()].concat()
}

pub fn winner(auction: AuctionId, serial: u32) -> Vec<u8> {
    [&b"w"[..], &auction.0, &serial.to_be_bytes()].concat()
}

pub fn award(shard: ShardId, number: u64) -> Vec<u8> {
    [&b"a"[..], &shard.to_be_bytes(), &number.to_be_bytes()].concat()
}

pub fn mark(shard: ShardId, position: u64) -> Vec<u8> {
    [&b"m"[..], &shard.to_be_bytes(), &position.to_be_bytes()].concat()
}
