//! Collections, auctions, their rounds and their awards.

use outcry_types::{self as types, Schedule};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Bid, Mode, Pricing, Status, Ties, Wallet};
use crate::field::Id;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Collection {
    pub id: Id,
    pub name: String,
    #[schema(required)]
    pub image_url: Option<String>,
    #[schema(required)]
    pub description: Option<String>,
    pub total_gifts: u32,
    pub sold_gifts: u32,
}

/// An auction's settings and its present state.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Auction {
    pub id: Id,
    /// A display number, from the sequence counter.
    pub number: u64,
    pub collection_id: Id,
    pub name: String,
    pub mode: Mode,
    pub status: Status,
    /// Whether a closed round's captures and refunds are still on their way to wallets.
    pub settling: bool,
    /// Only grows, so that a client can drop the older of an answer and an event.
    pub version: u64,
    /// 0 while scheduled.
    pub round_number: u32,
    pub total_rounds: u32,
    pub round_start_ts: Option<u64>,
    pub round_end_ts: Option<u64>,
    pub gifts_this_round: u32,
    pub gifts_left: u32,
    pub active_bids: u64,
    pub accepted_bids: u64,
    /// The least amount with which a new bid would win the open round now.
    pub price_to_win: Option<u64>,
    pub total_gifts: u32,
    /// Null if `rounds` is set.
    pub gifts_per_round: Option<u32>,
    /// Null if `rounds` is set.
    pub round_duration_ms: Option<u64>,
    pub rounds: Option<Vec<RoundPlan>>,
    pub starts_at: u64,
    pub min_bid: u64,
    pub max_bid: Option<u64>,
    pub min_raise: u64,
    pub extension: Option<Extension>,
    pub refund_outbid: bool,
    #[schema(format = Int64)]
    pub max_wins_per_user: u32,
    pub ties: Ties,
    /// For the current round, or the first while it is scheduled.
    pub outage_grace_ms: u64,
    /// Whether it may be seen without a token.
    pub public: bool,
    pub description: Option<String>,
    /// The tag that a bidder's token must list in `outcry_tags`.
    pub required_tag: Option<String>,
    pub pricing: Pricing,
    pub allow_recipient: bool,
    pub paused: bool,
    /// `roundEndTs` stands still meanwhile, so the time left is the difference of the two.
    pub paused_at: Option<u64>,
    /// How often bids have extended the current round.
    #[schema(format = Int64)]
    pub extensions: u32,
    /// What its winners have paid, less reversals, in decimal digits.
    pub revenue: String,
    /// When its last round closed, or it was cancelled.
    pub ended_at: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RoundPlan {
    pub duration_ms: u64,
    pub gifts: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Extension {
    pub top: u32,
    pub window_ms: u64,
    #[schema(format = Int64)]
    pub max_count: u32,
}

/// A round that has closed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Round {
    pub round_number: u32,
    pub started_at: u64,
    pub ended_at: u64,
    pub gifts: u32,
    pub winner_count: u32,
    #[schema(required)]
    pub lowest_winning_amount: Option<u64>,
    /// What its winners have paid, less reversals, in decimal digits.
    pub revenue: String,
}

/// An active bid's place on the leaderboard.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Place {
    pub rank: u64,
    pub paddle: u64,
    pub amount: u64,
    /// For service and admin tokens only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user_id: Option<String>,
}

/// The amount at one rank.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Rung {
    pub rank: u64,
    pub amount: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Ladder {
    pub data: Vec<Rung>,
}

/// What anybody may see of a public auction. It has no time of its own, so it changes only when the auction does.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct PublicAuction {
    pub auction: Auction,
    pub top: Vec<Place>,
    pub ladder: Vec<Rung>,
}

/// All that a polling page needs.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Dashboard {
    pub auction: Auction,
    pub top: Vec<Place>,
    #[schema(required)]
    pub my_bid: Option<Bid>,
    pub wallet: Wallet,
    pub server_time: u64,
}

impl From<types::Collection> for Collection {
    fn from(collection: types::Collection) -> Self {
        let types::Collection { id, name, image_url, description, total_gifts, sold_gifts } = collection;
        Self { id: Id(id), name, image_url, description, total_gifts, sold_gifts }
    }
}

impl From<types::Auction> for Auction {
    fn from(auction: types::Auction) -> Self {
        let settings = auction.settings;
        let outage_grace_ms = settings.outage_grace_ms(auction.round.max(1));
        let plan = |types::RoundPlan { duration_ms, gifts }| RoundPlan { duration_ms, gifts };
        let (uniform, rounds) = match settings.schedule {
            Schedule::Uniform { round, .. } => (Some(round), None),
            Schedule::Listed(rounds) => (None, Some(rounds.into_iter().map(plan).collect())),
        };
        Self {
            id: Id(auction.id),
            number: auction.number,
            collection_id: Id(auction.collection),
            name: settings.name,
            mode: settings.mode.into(),
            status: auction.status.into(),
            settling: auction.settling,
            version: auction.version,
            round_number: auction.round,
            total_rounds: auction.total_rounds,
            round_start_ts: auction.round_start,
            round_end_ts: auction.round_end,
            gifts_this_round: auction.gifts_this_round,
            gifts_left: auction.gifts_left,
            active_bids: auction.active_bids,
            accepted_bids: auction.accepted_bids,
            price_to_win: auction.price_to_win,
            total_gifts: settings.total_gifts,
            gifts_per_round: uniform.map(|round| round.gifts),
            round_duration_ms: uniform.map(|round| round.duration_ms),
            rounds,
            starts_at: settings.starts_at,
            min_bid: settings.min_bid,
            max_bid: settings.max_bid,
            min_raise: settings.min_raise,
            extension: (settings.extension).map(|types::Extension { top, window_ms, max_count }| Extension {
                top,
                window_ms,
                max_count,
            }),
            refund_outbid: settings.refund_outbid,
            max_wins_per_user: settings.max_wins_per_user,
            ties: settings.ties.into(),
            outage_grace_ms,
            public: settings.public,
            description: settings.description,
            required_tag: settings.required_tag,
            pricing: settings.pricing.into(),
            allow_recipient: settings.allow_recipient,
            paused: auction.paused_at.is_some(),
            paused_at: auction.paused_at,
            extensions: auction.extensions,
            revenue: auction.revenue.to_string(),
            ended_at: auction.ended_at,
        }
    }
}

impl From<types::Round> for Round {
    fn from(round: types::Round) -> Self {
        let types::Round { number, started_at, ended_at, gifts, winner_count, lowest_winning_amount, .. } = round;
        let revenue = round.revenue.to_string();
        Self { round_number: number, started_at, ended_at, gifts, winner_count, lowest_winning_amount, revenue }
    }
}

impl PublicAuction {
    pub fn new(auction: types::Auction, tick: &types::Tick) -> Self {
        /// As many as a dashboard has.
        const TOP_PLACES: usize = 10;
        Self { auction: auction.into(), top: Place::top_of(tick, TOP_PLACES), ladder: Rung::all_of(tick) }
    }
}

impl Place {
    pub fn top_of(tick: &types::Tick, places: usize) -> Vec<Self> {
        let place =
            |(rank, at): (u64, &types::Standing)| Self { rank, paddle: at.paddle, amount: at.amount, user_id: None };
        (1..).zip(&tick.ladder).take(places).map(place).collect()
    }

    pub fn new(place: types::Place, shows_user: bool) -> Self {
        Self { rank: place.rank, paddle: place.paddle, amount: place.amount, user_id: shows_user.then_some(place.user) }
    }
}

impl Rung {
    pub fn all_of(tick: &types::Tick) -> Vec<Self> {
        tick.rungs().map(|(rank, amount)| Self { rank, amount }).collect()
    }
}
