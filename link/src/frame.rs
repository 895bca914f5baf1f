//! What travels on a connection.

use std::sync::Arc;

use outcry_types::{
    Auction, AuctionEvent, AuctionId, Failure, ForwardedBid, Parcel, Refusal, ShardId, Tick, UserNotice, wire_types,
};

use crate::{Answer, Bids, Query, Verdict};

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
        Attach,
        /// For the shard of the bidders' wallets. The router keeps its copy to write the answers from.
        Bids { epoch: u64, request: u64, bids: Arc<Bids> },
        Call { epoch: u64, request: u64, query: Query },
        /// Not answered.
        Unsubscribe { epoch: u64, topic: Topic },
    }

    pub enum ToRouter {
        Attached { epoch: u64 },
        /// The node does not serve the shard, or not yet.
        NotHere,
        /// Nothing was done for this request, and its epoch takes no more.
        Returned { request: u64 },
        Detached { epoch: u64 },
        Verdicts(Vec<Verdict>),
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
        /// Asks how the auction would refuse bids that cannot be funded. The answer repeats the `id`.
        Questions { id: (u64, u64), questions: Vec<ForwardedBid> },
        Opinions { id: (u64, u64), refusals: Vec<Refusal> },
    }
}
