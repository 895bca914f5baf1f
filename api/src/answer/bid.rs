//! Bids, and the answer to placing one.

use core::fmt::NumBuffer;
use std::borrow::Cow;

use outcry_types::{self as types, BidRequest};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{BidStatus, RefundReason};
use crate::{field::Id, json};

/// A bid was accepted, durably.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Accepted<'a> {
    pub auction_id: Id,
    #[serde(borrow)]
    #[schema(value_type = String)]
    pub user_id: Cow<'a, str>,
    pub amount: u64,
    /// Its place among the auction's accepted bids and raises.
    pub seq: u64,
    /// The `seq` at which the bid was first placed.
    pub paddle: u64,
    pub round_number: u32,
    /// Whether this repeats the answer to an earlier request with the same id.
    pub duplicate: bool,
    #[serde(borrow, default, deserialize_with = "borrowed", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub request_id: Option<Cow<'a, str>>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Bid {
    pub auction_id: Id,
    pub user_id: String,
    pub paddle: u64,
    pub amount: u64,
    pub status: BidStatus,
    /// The current round while the bid is active, then the round in which it ended.
    pub round_number: u32,
    pub created_at: u64,
    pub version: u64,
    /// While it is active.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<u64>,
    /// Only in a `position_update`, and never for a rank of 100 or better.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rank_estimated: bool,
    /// The least total to which it may be raised, if it may be.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_amount: Option<u64>,
    /// Once it has won.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub serial: Option<u32>,
    /// Once it has been refunded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<RefundReason>,
    /// Whether it has won, or would if the round closed now.
    pub winning: bool,
}

impl Accepted<'_> {
    /// Appends the answer to `bid`. It is written once for each bid, so it skips serde's escaping of every key.
    #[inline]
    pub fn write(out: &mut Vec<u8>, bid: BidRequest<'_>, accepted: types::Accepted) {
        let mut digits = NumBuffer::new();
        out.extend_from_slice(br#"{"auctionId":""#);
        out.extend_from_slice(&bid.auction.hex());
        out.extend_from_slice(br#"","userId":"#);
        json::write_string(out, bid.user);
        out.extend_from_slice(br#","amount":"#);
        out.extend_from_slice(bid.offer.amount.get().format_into(&mut digits).as_bytes());
        out.extend_from_slice(br#","seq":"#);
        out.extend_from_slice(accepted.seq.format_into(&mut digits).as_bytes());
        out.extend_from_slice(br#","paddle":"#);
        out.extend_from_slice(accepted.paddle.format_into(&mut digits).as_bytes());
        out.extend_from_slice(br#","roundNumber":"#);
        out.extend_from_slice(u64::from(accepted.round).format_into(&mut digits).as_bytes());
        out.extend_from_slice(if accepted.duplicate { br#","duplicate":true"# } else { br#","duplicate":false"# });
        if let Some(request_id) = bid.request_id {
            out.extend_from_slice(br#","requestId":"#);
            json::write_string(out, request_id);
        }
        out.push(b'}');
    }
}

impl Bid {
    pub fn new(user: &str, bid: types::Bid) -> Self {
        Self {
            auction_id: Id(bid.auction),
            user_id: user.to_owned(),
            paddle: bid.paddle,
            amount: bid.amount,
            status: bid.status.into(),
            round_number: bid.round,
            created_at: bid.created_at,
            version: bid.version,
            rank: bid.rank,
            rank_estimated: false,
            min_amount: bid.min_amount,
            serial: bid.serial,
            reason: bid.reason.map(Into::into),
            winning: bid.winning,
        }
    }
}

/// Serde borrows a `Cow` only where it is the field's whole type, not inside an `Option`.
pub(crate) fn borrowed<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Option<Cow<'de, str>>, D::Error> {
    #[derive(Deserialize)]
    struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

    Ok(Option::<Text<'de>>::deserialize(input)?.map(|text| text.0))
}
