//! What clients ask of shards. The router has checked each field alone (type, length and range); the engine checks
//! how the fields fit together.

use std::num::NonZeroU64;

use crate::{Amount, AuctionId, CollectionId, Extras, Millis, Slot};

/// A bid or a raise, borrowed from whatever buffer it arrived in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct BidRequest<'a> {
    pub auction: AuctionId,
    pub user: &'a str,
    /// Never empty.
    pub request_id: Option<&'a str>,
    pub offer: Offer,
    pub extras: Option<&'a Extras>,
}

crate::wire_types! {
    /// What a bid says. It travels as one value from the socket to the journal and the book.
    #[derive(Copy)]
    pub struct Offer {
        /// The new total.
        pub amount: Amount,
        /// The only round in which it may count.
        pub round: Option<u32>,
        /// The active bid that it must raise.
        pub paddle: Option<NonZeroU64>,
        /// Whether it came with a bidder's own token, and so needs an auction's tag. A service is trusted.
        pub by_bidder: bool,
    }

    #[derive(Copy)]
    pub enum Direction {
        Deposit,
        Withdrawal,
    }

    pub struct Payment {
        pub user: String,
        pub direction: Direction,
        pub amount: Amount,
        pub request_id: String,
    }

    pub struct NewCollection {
        pub name: String,
        pub total_gifts: u32,
        pub image_url: Option<String>,
        pub description: Option<String>,
        pub request_id: Option<String>,
    }

    #[derive(Copy, Default)]
    pub enum Mode {
        #[default]
        CarryOver,
        SingleBid,
    }

    /// Which of two equal amounts ranks first.
    #[derive(Copy, Default)]
    pub enum Ties {
        /// The bid that was placed first, at whatever amount.
        #[default]
        FirstToEnter,
        FirstToReach,
    }

    /// What a round's winners pay.
    #[derive(Copy, Default)]
    pub enum Pricing {
        #[default]
        PayAsBid,
        /// The best bid that is left in the book, or else `minBid`.
        Uniform,
    }

    #[derive(Copy)]
    pub struct RoundPlan {
        pub duration_ms: Millis,
        pub gifts: u32,
    }

    #[derive(Copy)]
    pub struct Extension {
        pub top: u32,
        pub window_ms: Millis,
        pub max_count: u32,
    }

    /// An auction as it was asked for, before defaults.
    #[derive(Default)]
    pub struct NewAuction {
        pub collection: Option<CollectionId>,
        pub name: Option<String>,
        pub mode: Mode,
        pub total_gifts: Option<u32>,
        pub total_rounds: Option<u32>,
        pub gifts_per_round: Option<u32>,
        pub round_duration_ms: Option<Millis>,
        pub rounds: Option<Vec<RoundPlan>>,
        pub starts_at: Option<Millis>,
        pub min_bid: Option<u64>,
        pub max_bid: Option<u64>,
        pub min_raise: Option<u64>,
        pub extension: Option<Extension>,
        pub refund_outbid: bool,
        pub max_wins_per_user: Option<u32>,
        pub ties: Ties,
        pub outage_grace_ms: Option<Millis>,
        pub public: bool,
        pub description: Option<String>,
        pub required_tag: Option<String>,
        pub pricing: Pricing,
        pub allow_recipient: bool,
        pub replace_active: bool,
        pub request_id: Option<String>,
    }

    pub struct SequenceKey {
        pub entity_type: String,
        pub uuid: [u8; 16],
    }
}

impl From<Amount> for Offer {
    fn from(amount: Amount) -> Self {
        Self { amount, round: None, paddle: None, by_bidder: false }
    }
}

impl SequenceKey {
    pub fn slot(&self) -> Slot {
        Slot::of([self.entity_type.as_bytes(), &self.uuid].concat())
    }
}
