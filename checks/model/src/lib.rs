//! The model: the rules in their plainest form, and random auctions to try them on.

mod bid;
pub mod naive;
pub mod terms;

pub use bid::OwnedBid;
