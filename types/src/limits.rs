//! Bounds that more than one part must agree on.

use crate::Millis;

pub const USER_ID_BYTES: usize = 255;
pub const REQUEST_ID_BYTES: usize = 255;
pub const ENTITY_TYPE_BYTES: usize = 64;
pub const NAME_BYTES: usize = 200;
pub const DESCRIPTION_BYTES: usize = 2000;
pub const REASON_BYTES: usize = 500;
pub const NOTE_BYTES: usize = 255;
pub const TAG_BYTES: usize = 255;
/// In one token. Each of its bids carries a digest of each.
pub const TAGS: usize = 64;
pub const IMAGE_URL_BYTES: usize = 2048;
pub const PAGE_ITEMS: u32 = 1000;
/// A page of auctions ends once they list this many rounds, which is about as much JSON as the longest page of others.
pub const PAGE_ROUNDS: usize = 10_000;
pub const GIFTS: u32 = 10_000_000;
pub const ROUNDS: u32 = 10_000;
pub const SHORTEST_ROUND_MS: Millis = 1000;
pub const LONGEST_ROUND_MS: Millis = 30 * 24 * 3600 * 1000;
/// The end of the year 9999, where RFC 3339 ends.
pub const LATEST_TIME_MS: Millis = 253_402_300_799_999;
/// Every shard keeps an outbox for every other, so their number is kept modest.
pub const SHARDS: u16 = 256;
/// Plain bids in one message to a shard. At the longest ids their facts take 600 KB of a journal batch.
pub const BATCH_ITEMS: usize = 1024;
/// The same for payments, each of which also names its actor and may pay off a debt.
pub const BATCH_PAYMENTS: usize = 512;

/// The items up to the one with which they reach [`PAGE_ROUNDS`]. It takes no other from the iterator.
pub fn one_page<Item>(mut items: impl Iterator<Item = Item>, rounds: fn(&Item) -> usize) -> Vec<Item> {
    let (mut page, mut listed) = (Vec::new(), 0);
    while listed < PAGE_ROUNDS
        && let Some(item) = items.next()
    {
        listed += rounds(&item);
        page.push(item);
    }
    page
}
