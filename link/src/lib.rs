//! Messages between routers and shards, and the transports that carry them.
//!
//! # A router and a shard
//! A router sends [`ToShard::Attach`] to the node that the [`Directory`] names. The shard answers
//! [`ToRouter::Attached`] with an epoch, or the node answers [`ToRouter::NotHere`]. Bids and calls carry that epoch.
//!
//! A shard takes requests in the order sent. From the moment it starts to leave, it answers each new one with
//! [`ToRouter::Returned`], as does a node that lacks the shard or runs it under another epoch. So once one request is
//! returned, every later one of that epoch is too, and sending them again in order keeps their order.
//!
//! [`ToRouter::Detached`], or the end of the connection, ends the epoch and its subscriptions. A request that by then
//! was neither answered nor returned may have been done, or may yet be returned.

mod bids;
mod clock;
mod frame;
mod lasting;
pub mod local;
mod marker;
pub mod query;
pub mod quic;
mod transport;

pub use bids::*;
pub use clock::SteadyClock;
pub use frame::*;
pub use lasting::*;
pub use marker::*;
pub use query::{Answer, Ask, Effect, Page, Query, Routed};
pub use transport::*;
