//! The event log, which a backend polls.

use outcry_types::{self as types, LogKind, Millis};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Award, LogType};
use crate::field::Id;

/// Something that happened. Its `type` says which of the details it has.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct LogEvent {
    /// The same whenever the event is read, and no other's.
    pub id: String,
    #[serde(rename = "type")]
    pub kind: LogType,
    pub time: u64,
    #[serde(flatten)]
    pub details: LogDetails,
}

macro_rules! details {
    ($($(#[$doc:meta])* $name:ident: $type:ty,)*) => {
        #[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
        #[serde(rename_all = "camelCase")]
        pub struct LogDetails {
            $($(#[$doc])* #[serde(skip_serializing_if = "Option::is_none")] pub $name: Option<$type>,)*
        }
    };
}

details! {
    auction_id: Id,
    collection_id: Id,
    user_id: String,
    amount: u64,
    /// Null if no allowed amount would win.
    price_to_win: Option<u64>,
    award_id: String,
    serial: u32,
    paddle: u64,
    round_number: u32,
    bid_amount: u64,
    recipient: String,
    note: String,
    anonymous: bool,
    winner_count: u32,
    lowest_winning_amount: Option<u64>,
    /// In decimal digits.
    revenue: String,
    cancelled: bool,
    /// Those that were changed.
    fields: Vec<String>,
    void_bids: bool,
    request_id: String,
    debt: u64,
    refund: bool,
    /// The `sub` of the operator's token.
    actor: String,
    /// The operator's, or null.
    reason: Option<String>,
}

impl LogEvent {
    pub fn new(id: String, time: Millis, types::LogEvent { kind, actor }: types::LogEvent) -> Self {
        let (log_type, auction) = kind.subject();
        let (actor, reason) = actor.map(|actor| (actor.id, actor.reason)).unzip();
        let details = LogDetails { auction_id: auction.map(Id), actor, reason, ..kind.into() };
        Self { id, kind: log_type.into(), time, details }
    }
}

impl From<LogKind> for LogDetails {
    fn from(kind: LogKind) -> Self {
        let of_user = |user, amount| Self { user_id: Some(user), amount, ..Self::default() };
        let of_collection = |id| Self { collection_id: Some(Id(id)), ..Self::default() };
        let of_gift = |gift: types::Gift, user, amount| Self {
            award_id: Some(Award::id(gift)),
            collection_id: Some(Id(gift.collection)),
            serial: Some(gift.serial),
            ..of_user(user, Some(amount))
        };
        match kind {
            LogKind::Outbid { user, amount, price_to_win, .. } => {
                Self { price_to_win: Some(price_to_win), ..of_user(user, Some(amount)) }
            }
            LogKind::Won(award) => {
                let (paid, award) = (of_gift(award.gift, award.user.clone(), award.amount), Award::new(*award, true));
                let Award { paddle, round_number, bid_amount, recipient, note, anonymous, .. } = award;
                let (paddle, round_number, bid_amount) = (Some(paddle), Some(round_number), Some(bid_amount));
                Self { paddle, round_number, bid_amount, recipient, note, anonymous, ..paid }
            }
            LogKind::RoundClosed { round, winner_count, lowest_winning_amount, revenue, .. } => Self {
                round_number: Some(round),
                winner_count: Some(winner_count),
                lowest_winning_amount: Some(lowest_winning_amount),
                revenue: Some(revenue.to_string()),
                ..Self::default()
            },
            LogKind::AuctionFinished { cancelled, revenue, .. } => {
                Self { cancelled: Some(cancelled), revenue: Some(revenue.to_string()), ..Self::default() }
            }
            LogKind::AuctionStarted { .. }
            | LogKind::AuctionPaused { .. }
            | LogKind::AuctionResumed { .. }
            | LogKind::AuctionCancelled { .. } => Self::default(),
            LogKind::AuctionCreated { collection, .. } | LogKind::CollectionCreated { collection } => {
                of_collection(collection)
            }
            LogKind::AuctionEdited { fields, .. } => Self { fields: Some(fields), ..Self::default() },
            LogKind::CollectionEdited { collection, fields } => {
                Self { fields: Some(fields), ..of_collection(collection) }
            }
            LogKind::UserFrozen { user, void_bids } => Self { void_bids: Some(void_bids), ..of_user(user, None) },
            LogKind::UserUnfrozen { user } => of_user(user, None),
            LogKind::BidVoided { user, paddle, amount, .. } => {
                Self { paddle: Some(paddle), ..of_user(user, Some(amount)) }
            }
            LogKind::Chargeback { user, amount, request_id, debt } => {
                Self { request_id: Some(request_id), debt: Some(debt), ..of_user(user, Some(amount)) }
            }
            LogKind::AwardRevoked { gift, user, amount, refund, .. } => {
                Self { refund: Some(refund), ..of_gift(gift, user, amount) }
            }
        }
    }
}
