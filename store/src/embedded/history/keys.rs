//! The keys of history: a letter for the kind of row, then big-endian numbers, so that rows sort as they are read.

use fjall::Slice;
use outcry_types::{AuctionId, AwardPlace, ShardId};

use crate::{AuctionKey, Index, entries};

/// A read passes over the rest of a tile, so these are far smaller than in CQL. Stored data depends on them.
pub type Tile = entries::Tile<256, 32>;

/// What the step that ends at `position` added to the tile.
pub fn chunk(shard: ShardId, tile: Tile, position: u64) -> Slice {
    join(&[b"l", &shard.to_be_bytes(), &tile.block.to_be_bytes(), &tile.page.to_be_bytes(), &position.to_be_bytes()])
}

pub fn indexed(shard: ShardId, wallet: u32, index: Index, number: u64) -> Slice {
    join(&[b"i", &shard.to_be_bytes(), &wallet.to_be_bytes(), index.name().as_bytes(), &number.to_be_bytes()])
}

/// With its length in front, no user's id starts with another's.
pub fn received(user: &str, (time, collection, serial): AwardPlace) -> Slice {
    join(&[b"r", &[user.len() as u8], user.as_bytes(), &time.to_be_bytes(), &collection.0, &serial.to_be_bytes()])
}

pub fn summary(shard: ShardId, level: u8, number: u64) -> Slice {
    join(&[b"s", &shard.to_be_bytes(), &[level], &number.to_be_bytes()])
}

pub fn payment(shard: ShardId, digest: [u8; 16]) -> Slice {
    join(&[b"p", &shard.to_be_bytes(), &digest])
}

pub fn auction(shard: ShardId, (index, version): AuctionKey) -> Slice {
    join(&[b"o", &shard.to_be_bytes(), &index.to_be_bytes(), &version.to_be_bytes()])
}

pub fn winner(auction: AuctionId, serial: u32) -> Slice {
    join(&[b"w", &auction.0, &serial.to_be_bytes()])
}

pub fn award(shard: ShardId, number: u64) -> Slice {
    join(&[b"a", &shard.to_be_bytes(), &number.to_be_bytes()])
}

pub fn mark(shard: ShardId, position: u64) -> Slice {
    join(&[b"m", &shard.to_be_bytes(), &position.to_be_bytes()])
}

fn join(parts: &[&[u8]]) -> Slice {
    parts.concat().into()
}
