//! What the server sends on the WebSocket.

use std::borrow::Cow;

use outcry_types::{self as types, AuctionEvent, BidRequest, Millis, Refusal, Tick};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    ApiError, Code,
    answer::{Accepted, Auction, Bid, ExtensionReason, Place, Rung, Status, Wallet, borrowed},
    field::Id,
    frame, json,
};

/// One text message, `{type, data}`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "type", content = "data", rename_all = "snake_case")]
pub enum Event<'a> {
    BidAccepted(#[serde(borrow)] Accepted<'a>),
    Error(#[serde(borrow)] SocketError<'a>),
    BidUpdate(BidUpdate),
    /// The ladder has changed. It is sent at most once a second.
    #[serde(rename_all = "camelCase")]
    LadderUpdate {
        auction_id: Id,
        version: u64,
        ladder: Vec<Rung>,
    },
    #[serde(rename_all = "camelCase")]
    BidPlaced {
        auction_id: Id,
        paddle: u64,
        amount: u64,
        timestamp: u64,
    },
    #[serde(rename_all = "camelCase")]
    RoundStarted {
        auction_id: Id,
        round_number: u32,
        round_end_ts: u64,
        gifts: u32,
    },
    #[serde(rename_all = "camelCase")]
    RoundExtended {
        auction_id: Id,
        round_number: u32,
        round_end_ts: u64,
        reason: ExtensionReason,
    },
    RoundClosed(RoundResult),
    RoundSettled(RoundResult),
    #[serde(rename_all = "camelCase")]
    AuctionUpdate {
        auction_id: Id,
        auction: Box<Auction>,
        server_time: u64,
    },
    #[serde(rename_all = "camelCase")]
    AuctionFinished {
        auction_id: Id,
        status: Status,
    },
    #[serde(rename_all = "camelCase")]
    AuctionsListUpdate {
        auctions: Vec<Auction>,
    },
    PositionUpdate(Bid),
    WalletUpdate(Wallet),
    #[serde(rename_all = "camelCase")]
    Heartbeat {
        server_time: u64,
    },
}

/// A message was refused. It repeats the message's ids, as far as they could be read.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SocketError<'a> {
    pub code: Code,
    #[serde(borrow)]
    #[schema(value_type = String)]
    pub message: Cow<'a, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auction_id: Option<Id>,
    #[serde(borrow, default, deserialize_with = "borrowed", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub user_id: Option<Cow<'a, str>>,
    #[serde(borrow, default, deserialize_with = "borrowed", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub request_id: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_amount: Option<Option<u64>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_amount: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct BidUpdate {
    pub auction_id: Id,
    pub version: u64,
    pub top: Vec<Place>,
    pub active_bids: u64,
    pub accepted_bids: u64,
    pub price_to_win: Option<u64>,
    pub server_time: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RoundResult {
    pub auction_id: Id,
    pub round_number: u32,
    pub winner_count: u32,
    /// The first 100.
    pub winners: Vec<Winner>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Winner {
    pub paddle: u64,
    pub amount: u64,
    pub serial: u32,
}

impl Event<'_> {
    /// Appends this event as one unmasked frame.
    pub fn write_frame(&self, out: &mut Vec<u8>) {
        frame::write_text(out, None, |out| json::write(out, self));
    }

    pub fn to_frame(&self) -> Vec<u8> {
        let mut frame = Vec::new();
        self.write_frame(&mut frame);
        frame
    }

    /// Appends the frame that answers `bid`, without allocating.
    #[inline]
    pub fn write_verdict(out: &mut Vec<u8>, bid: BidRequest<'_>, outcome: Result<types::Accepted, Refusal>) {
        match outcome {
            Ok(accepted) => frame::write_text(out, None, |out| {
                out.extend_from_slice(br#"{"type":"bid_accepted","data":"#);
                Accepted::write(out, bid, accepted);
                out.push(b'}');
            }),
            Err(refusal) => Event::Error(SocketError {
                auction_id: Some(Id(bid.auction)),
                user_id: Some(bid.user.into()),
                request_id: bid.request_id.map(Into::into),
                ..ApiError::from(refusal).into()
            })
            .write_frame(out),
        }
    }

    pub fn auction_update(auction: types::Auction, server_time: Millis) -> Self {
        Self::AuctionUpdate { auction_id: Id(auction.id), auction: Box::new(auction.into()), server_time }
    }

    pub fn bid_update(tick: &Tick, places: usize) -> Self {
        Self::BidUpdate(BidUpdate {
            auction_id: Id(tick.auction),
            version: tick.version,
            top: Place::top_of(tick, places),
            active_bids: tick.active_bids,
            accepted_bids: tick.accepted_bids,
            price_to_win: tick.price_to_win,
            server_time: tick.time,
        })
    }

    pub fn ladder_update(tick: &Tick) -> Self {
        Self::LadderUpdate { auction_id: Id(tick.auction), version: tick.version, ladder: Rung::all_of(tick) }
    }

    pub fn bid_placed(auction: types::AuctionId, bid: types::Placed) -> Self {
        Self::BidPlaced { auction_id: Id(auction), paddle: bid.paddle, amount: bid.amount, timestamp: bid.time }
    }
}

impl From<AuctionEvent> for Event<'_> {
    fn from(numbered: AuctionEvent) -> Self {
        let auction_id = Id(numbered.auction);
        let result = |types::RoundResult { round, winner_count, winners }| RoundResult {
            auction_id,
            round_number: round,
            winner_count,
            winners: winners
                .into_iter()
                .map(|types::Winner { paddle, amount, serial }| Winner { paddle, amount, serial })
                .collect(),
        };
        match numbered.event {
            types::Event::RoundStarted { round, ends_at, gifts } => {
                Self::RoundStarted { auction_id, round_number: round, round_end_ts: ends_at, gifts }
            }
            types::Event::RoundExtended { round, ends_at, reason } => {
                Self::RoundExtended { auction_id, round_number: round, round_end_ts: ends_at, reason: reason.into() }
            }
            types::Event::RoundClosed(closed) => Self::RoundClosed(result(closed)),
            types::Event::RoundSettled(settled) => Self::RoundSettled(result(settled)),
            types::Event::StatusChanged(auction) => Self::auction_update(*auction, numbered.time),
            types::Event::Finished(status) => Self::AuctionFinished { auction_id, status: status.into() },
        }
    }
}

impl From<ApiError> for SocketError<'_> {
    fn from(error: ApiError) -> Self {
        let ApiError { code, message, min_amount, max_amount } = error;
        Self { code, message, auction_id: None, user_id: None, request_id: None, min_amount, max_amount }
    }
}
