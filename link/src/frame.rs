//! What travels on a connection.

use std::sync::Arc;

use outcry_types::{
    Admission, Auction, AuctionEvent, AuctionId, Failure, Parcel, ShardId, Tick, UserNotice, wire_types,
};

use crate::{Answer, Bids, Closing, Declined, Marker, Outage, Query, Release, RouterId, Verdict};

wire_types! {
    pub enum Frame {
        /// From a router.
        ToShard { shard: ShardId, message: ToShard },
        /// From `shard`, or from a node that speaks for it.
        ToRouter { shard: ShardId, message: ToRouter },
        /// Between shards. These may be lost, repeated or late.
        Peer { from: ShardId, to: ShardId, message: Peer },
    }

    /// `request` numbers are the router's to choose; each is unique on its connection.
    pub enum ToShard {
        Attach { router: RouterId },
        /// For the shard of the bidders' wallets. The router keeps its copy to write the answers from.
        Bids { epoch: u64, request: u64, bids: Arc<Bids>, admission: Admission },
        Call { epoch: u64, request: u64, query: Query },
        /// Nobody waits for the answer to this call any more. Not answered.
        Abandon { request: u64 },
        /// Not answered.
        Unsubscribe { epoch: u64, topic: Topic },
        /// Passed on behind the bids that were read before it came. It is not answered, but goes back to its shard.
        Marker { epoch: u64, marker: Marker },
        /// For a marker's own shard: the router has it, and reaches every shard. This passes the shard's queue.
        MarkerSeen,
    }

    pub enum ToRouter {
        Attached { epoch: u64 },
        /// The node does not serve the shard, or not yet.
        NotHere,
        /// Nothing was done for this request, and its epoch takes no more.
        Returned { request: u64 },
        Detached { epoch: u64 },
        Verdicts(Vec<Verdict>),
        Declined(Vec<Declined>),
        /// With the rounds that have come due since the last, or after `Attach` all that wait. It waits for no commit,
        /// so it may overtake anything.
        Marker { marker: Marker, closing: Vec<Closing> },
        Released(Vec<Release>),
        Answer { request: u64, result: Result<Answer, Failure> },
        /// For [`Topic::Auction`], every 100 ms in which the auction changed.
        Ticks(Vec<Tick>),
        /// For [`Topic::Auction`], as soon as they are durable.
        Events(Vec<AuctionEvent>),
        /// For [`Topic::List`]: the auctions that changed, at most once a second.
        Changed(Vec<Auction>),
        /// For [`Topic::User`], in order. Every 100 ms, the latest for each user and auction.
        Users(Vec<UserNotice>),
    }

    #[derive(Hash, PartialOrd, Ord)]
    pub enum Topic {
        Auction(AuctionId),
        /// Every auction of the shard.
        List,
        User(String),
    }

    pub enum Peer {
        /// The messages depend on no more than `applied` of the receiver's own.
        Parcel { parcel: Parcel, applied: u64 },
        /// The sender has durably applied this many of the receiver's messages. With `resend`, it lacks the next.
        Ack { applied: u64, resend: bool },
        Marker(Marker),
        /// `router` is the one that it came through, if any.
        MarkerBack { marker: Marker, router: Option<RouterId>, outage: Outage },
        Outage(Outage),
    }
}
