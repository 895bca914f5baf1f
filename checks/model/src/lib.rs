//! The model: the rules in their plainest form, and random auctions to try them on. It shares no logic with the engine,
//! and knows nothing of shards.

mod auction;
mod bid;
mod controls;
mod model;
pub mod terms;

pub use auction::{Auction, Bid};
pub use bid::OwnedBid;
pub use model::Model;
