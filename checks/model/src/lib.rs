//! The model: the rules in their plainest form, and random auctions to try them on.

pub mod naive;
mod bid;
pub mod terms;

pub use bid::OwnedBid;
