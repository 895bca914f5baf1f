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

/// The bare kinds. History and filters number them by this order, and have room for 32.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LogType {
    Outbid,
    Won,
    RoundClosed,
    AuctionStarted,
    AuctionFinished,
    AuctionCreated,
    AuctionEdited,
    AuctionPaused,
    AuctionResumed,
    AuctionCancelled,
    CollectionCreated,
    CollectionEdited,
    UserFrozen,
    UserUnfrozen,
    BidVoided,
    Chargeback,
    AwardRevoked,
}

impl LogKind {
    /// What a filter looks at.
    pub fn subject(&self) -> (LogType, Option<AuctionId>) {
        match *self {
            Self::Outbid { auction, .. } => (LogType::Outbid, Some(auction)),
            Self::Won(ref award) => (LogType::Won, Some(award.auction)),
            Self::RoundClosed { auction, .. } => (LogType::RoundClosed, Some(auction)),
            Self::AuctionStarted { auction, .. } => (LogType::AuctionStarted, Some(auction)),
            Self::AuctionFinished { auction, .. } => (LogType::AuctionFinished, Some(auction)),
            Self::AuctionCreated { auction, .. } => (LogType::AuctionCreated, Some(auction)),
            Self::AuctionEdited { auction, .. } => (LogType::AuctionEdited, Some(auction)),
            Self::AuctionPaused { auction, .. } => (LogType::AuctionPaused, Some(auction)),
            Self::AuctionResumed { auction, .. } => (LogType::AuctionResumed, Some(auction)),
            Self::AuctionCancelled { auction, .. } => (LogType::AuctionCancelled, Some(auction)),
            Self::CollectionCreated { .. } => (LogType::CollectionCreated, None),
            Self::CollectionEdited { .. } => (LogType::CollectionEdited, None),
            Self::UserFrozen { .. } => (LogType::UserFrozen, None),
            Self::UserUnfrozen { .. } => (LogType::UserUnfrozen, None),
            Self::BidVoided { auction, .. } => (LogType::BidVoided, Some(auction)),
            Self::Chargeback { .. } => (LogType::Chargeback, None),
            Self::AwardRevoked { auction, .. } => (LogType::AwardRevoked, Some(auction)),
        }
    }
}
