//! How a round's close finds out that no bid in time is still on its way.
//!
//! At a deadline, the auction's shard sends a [`Marker`] to every router and every shard. From then on a router holds
//! that auction's bids. It passes the marker to every shard, behind the bids that it has read. A shard sends the marker
//! back once all bids that it took before have their verdicts. The round closes when it is back by every path, and the
//! routers are told to let the held bids go.
//!
//! A marker may be lost. The shard sends newer ones for as long as it waits, and each stands for all before it.

use outcry_types::{AuctionId, Millis, ShardId, wire_types};

/// A router's name for as long as its process runs.
pub type RouterId = u64;

wire_types! {
    #[derive(Copy)]
    pub struct Marker {
        pub shard: ShardId,
        pub epoch: u64,
        /// Grows with each marker of the epoch, from above 0.
        pub number: u64,
    }

    /// A round whose deadline has passed.
    #[derive(Copy)]
    pub struct Closing {
        pub auction: AuctionId,
        pub round: u32,
        /// How long ago. Lengths of time need no shared clock.
        pub since_ms: Millis,
    }

    /// Ends a [`Closing`] that came with marker `number` or earlier: the round has closed, or been extended. It also
    /// tells of an auction that was cancelled.
    #[derive(Copy)]
    pub struct Release {
        pub auction: AuctionId,
        pub number: u64,
        /// Whether the auction will never take a bid again.
        pub is_over: bool,
    }

    /// A shard's latest outage.
    #[derive(Copy)]
    pub struct Outage {
        /// With the epoch, it names the outage. One that is told again with a greater length has gone on.
        pub number: u64,
        pub epoch: u64,
        pub length_ms: Millis,
        pub ended_ms_ago: Millis,
    }
}
