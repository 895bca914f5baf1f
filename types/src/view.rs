//! The live state, as shards show it.

use crate::{AuctionId, CollectionId, Millis, RefundReason, Schedule, Settings};

crate::wire_types! {
    #[derive(Copy, Default)]
    pub struct Wallet {
        pub available: u64,
        pub locked: u64,
        pub spent: u64,
        /// What chargebacks could not take yet.
        pub debt: u64,
        pub frozen: bool,
        /// Grows with each ledger entry, and when `frozen` or `debt` changes without one.
        pub version: u64,
    }

    #[derive(Copy)]
    pub struct Paid {
        pub wallet: Wallet,
        pub duplicate: bool,
    }

    #[derive(Copy, Default)]
    pub struct Totals {
        pub deposited: u128,
        pub withdrawn: u128,
        pub available: u128,
        pub locked: u128,
        pub spent: u128,
        pub debt: u128,
    }

    #[derive(Copy)]
    pub struct Accepted {
        pub seq: u64,
        pub paddle: u64,
        pub round: u32,
        pub duplicate: bool,
    }

    pub struct Collection {
        pub id: CollectionId,
        pub name: String,
        pub image_url: Option<String>,
        pub description: Option<String>,
        pub total_gifts: u32,
        pub sold_gifts: u32,
    }

    #[derive(Copy, PartialOrd, Ord)]
    pub enum Status {
        Scheduled,
        Active,
        Finalizing,
        Finished,
        Cancelled,
    }

    pub struct Auction {
        pub id: AuctionId,
        pub number: u64,
        pub collection: CollectionId,
        pub settings: Settings,
        pub status: Status,
        /// Whether a closed round's captures and refunds are still on their way to wallets.
        pub settling: bool,
        pub version: u64,
        /// The latest round that has started; 0 while scheduled.
        pub round: u32,
        pub total_rounds: u32,
        pub round_start: Option<Millis>,
        pub round_end: Option<Millis>,
        pub gifts_this_round: u32,
        pub gifts_left: u32,
        pub active_bids: u64,
        pub accepted_bids: u64,
        pub price_to_win: Option<u64>,
        pub paused_at: Option<Millis>,
        /// How often bids have extended the current round.
        pub extensions: u32,
        /// What its winners have paid, less reversals.
        pub revenue: u128,
        /// When its last round closed, or it was cancelled.
        pub ended_at: Option<Millis>,
    }

    /// A round that has closed.
    #[derive(Copy, Default)]
    pub struct Round {
        pub number: u32,
        pub started_at: Millis,
        pub ended_at: Millis,
        pub gifts: u32,
        pub winner_count: u32,
        pub lowest_winning_amount: Option<u64>,
        /// What each winner pays, under uniform pricing.
        pub price: Option<u64>,
        /// What its winners have paid, less reversals.
        pub revenue: u128,
    }

    /// A place on the leaderboard.
    pub struct Place {
        pub rank: u64,
        pub paddle: u64,
        pub amount: u64,
        pub user: String,
    }

    /// The key of a place in its auction's book, from which a page of the leaderboard goes on.
    #[derive(Copy)]
    pub struct PlaceCursor {
        pub amount: u64,
        pub order: u32,
    }

    #[derive(Copy)]
    pub enum BidStatus {
        Active,
        Won,
        Refunded,
    }

    #[derive(Copy)]
    pub struct Bid {
        pub auction: AuctionId,
        pub paddle: u64,
        pub amount: u64,
        pub status: BidStatus,
        /// For an active bid the current round, else the round in which it ended.
        pub round: u32,
        pub created_at: Millis,
        pub version: u64,
        pub rank: Option<u64>,
        /// For an active bid that its auction has ranked: see [`crate::Standing::order`].
        pub order: Option<u32>,
        /// The least total to which an active bid may be raised, where it may be.
        pub min_amount: Option<u64>,
        pub serial: Option<u32>,
        pub reason: Option<RefundReason>,
        /// Whether it has won, or would if the round closed now.
        pub winning: bool,
    }

    /// A user's latest bid in an auction, as the wallet's shard knows it. The auction's shard turns it into a [`Bid`],
    /// adding the rank and whatever has happened to it since.
    #[derive(Copy)]
    pub struct Stake {
        pub bid: Bid,
        /// Where the auction keeps the bid.
        pub row: u32,
    }

    #[derive(Copy)]
    pub struct Winner {
        pub paddle: u64,
        /// What was paid.
        pub amount: u64,
        pub serial: u32,
    }

    pub struct RoundResult {
        pub round: u32,
        pub winner_count: u32,
        /// The first 100.
        pub winners: Vec<Winner>,
    }

    #[derive(Copy)]
    pub enum ExtensionReason {
        Bid,
        Outage,
        Operator,
    }

    /// Something that no subscriber may miss.
    pub enum Event {
        RoundStarted { round: u32, ends_at: Millis, gifts: u32 },
        RoundExtended { round: u32, ends_at: Millis, reason: ExtensionReason },
        RoundClosed(RoundResult),
        RoundSettled(RoundResult),
        /// Its status changed, or it was paused, resumed or edited.
        StatusChanged(Box<Auction>),
        /// The auction left `finalizing`. Its `StatusChanged` came just before.
        Finished(Status),
    }

    pub struct AuctionEvent {
        pub auction: AuctionId,
        /// An auction numbers its events from 1, without gaps, whichever node owns it.
        pub number: u64,
        pub time: Millis,
        pub event: Event,
    }

    /// A watched user's wallet or bids changed.
    pub struct UserNotice {
        pub user: String,
        pub wallet: Wallet,
        /// The bid that was accepted, raised, won or refunded, if that is what happened.
        pub stake: Option<Stake>,
        /// The `seq` at which that bid reached its amount, if that has just happened.
        pub seq: Option<u64>,
    }
}

impl Auction {
    /// How many rounds its schedule spells out, which is what makes an auction large.
    pub fn listed_rounds(&self) -> usize {
        match &self.settings.schedule {
            Schedule::Uniform { .. } => 0,
            Schedule::Listed(rounds) => rounds.len(),
        }
    }
}
