//! The event log: what a backend polls to notify people, and to know who did what.
//!
//! Journals hold these as they are, so no field changes, and variants are added at the end.

use crate::{Actor, AuctionId, Award, CollectionId, Gift};

crate::wire_types! {
    #[derive(serde::Serialize, serde::Deserialize)]
    pub struct LogEvent {
        pub kind: LogKind,
        /// For an operator's action.
        pub actor: Option<Actor>,
    }

    #[derive(serde::Serialize, serde::Deserialize)]
    pub enum LogKind {
        /// A bid left the winning places.
        Outbid { auction: AuctionId, user: String, amount: u64, price_to_win: Option<u64> },
        /// The award has been paid for.
        Won(Box<Award>),
        RoundClosed {
            auction: AuctionId, round: u32, winner_count: u32, lowest_winning_amount: Option<u64>, revenue: u128,
        },
        AuctionStarted { auction: AuctionId },
        AuctionFinished { auction: AuctionId, cancelled: bool, revenue: u128 },
        AuctionCreated { auction: AuctionId, collection: CollectionId },
        /// `fields` are those that changed, as the public API spells them.
        AuctionEdited { auction: AuctionId, fields: Vec<String> },
        AuctionPaused { auction: AuctionId },
        AuctionResumed { auction: AuctionId },
        AuctionCancelled { auction: AuctionId },
        CollectionCreated { collection: CollectionId },
        CollectionEdited { collection: CollectionId, fields: Vec<String> },
        UserFrozen { user: String, void_bids: bool },
        UserUnfrozen { user: String },
        BidVoided { auction: AuctionId, user: String, paddle: u64, amount: u64 },
        /// `debt` is the wallet's, once what was available had been taken.
        Chargeback { user: String, amount: u64, request_id: String, debt: u64 },
        AwardRevoked { auction: AuctionId, gift: Gift, user: String, amount: u64, refund: bool },
    }
}
