//! The rules of wallets and auctions, with no I/O and no clock.
//!
//! An [`Engine`] is one shard's state. A command is checked first, and then recorded as [`Fact`]s; applying facts is
//! the only way in which the state changes, so that replaying a journal rebuilds it exactly, outgoing messages included.

mod auction;
mod book;
mod engine;
pub mod fact;
mod outbox;
mod rows;
mod sequence;
mod snapshot;
mod stamps;
mod stored;
mod table;
mod wallet;

pub use auction::DueRound;
pub use book::{Book, Key};
pub use engine::{Engine, Gauges};
pub use fact::Fact;
pub use outbox::{Arrival, Outbox};
pub use snapshot::{Restoring, SNAPSHOT_FORMAT, Snapshot};
pub use stored::Garbled;
pub use wallet::{Bidder, Dropped, FirstStep, Lookahead, PaymentDigest, Verdict};
