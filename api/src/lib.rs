//! The public API: its JSON types, errors, cursors, tokens and WebSocket frames. Server and clients share them.

pub mod answer;
pub mod asyncapi;
pub mod cursor;
mod error;
pub mod event;
pub mod field;
pub mod frame;
pub mod json;
pub mod message;
mod number;
pub mod plain;
pub mod request;
#[cfg(test)]
mod tests;
pub mod token;

pub use error::{ApiError, Code, Problem};
pub use token::Role;

/// Bounds of the public API. Those that shards share are in `outcry_types::limits`.
pub mod limits {
    /// Room for a full batch at some 400 bytes an item.
    pub const BODY_BYTES: usize = 4 << 20;
    /// A bidder sends only single bids, of which the longest, with every byte escaped, is under 4 KiB.
    pub const BIDDER_BODY_BYTES: usize = 8 << 10;
    /// Enough to spread the cost of a request thin, and still answered in milliseconds.
    pub const BATCH_ITEMS: usize = 10_000;
    pub const DEFAULT_PAGE_ITEMS: u32 = 100;
    /// The longest `wait` of a long poll. Proxies commonly give up on an answer after a minute.
    pub const WAIT_SECONDS: u64 = 60;
    /// A message from a client, all its fragments together. The longest valid one is under 4 KiB.
    pub const MESSAGE_BYTES: usize = 16 << 10;
    /// Bounds what one tick writes to one socket.
    pub const SUBSCRIPTIONS: usize = 100;
}
