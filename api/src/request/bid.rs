//! A bid, which is read by a scanner when it is plain, and else by serde.

use outcry_types as types;
use serde::Deserialize;
use utoipa::ToSchema;

use super::Batch;
use crate::{
    ApiError,
    field::*,
    json, limits,
    plain::{Scanner, once},
};

/// A bid, or a raise to a new total.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewBid<'a> {
    pub amount: Amount,
    /// Required of service and admin tokens. A bidder may name only themselves.
    #[serde(borrow)]
    pub user_id: Option<UserId<'a>>,
    #[serde(borrow)]
    pub request_id: Option<RequestId<'a>>,
    /// The bid is refused unless this round is the open one.
    pub round_number: Option<Rounds>,
    /// The bid is refused unless it raises the user's active bid with this paddle.
    pub paddle: Option<Paddle>,
    /// The user who gets the gift, where the auction has `allowRecipient`. A raise that leaves it out keeps it.
    #[serde(borrow)]
    pub recipient: Option<UserId<'a>>,
    /// For the recipient.
    pub note: Option<Note>,
    /// Hide the payer from the recipient.
    pub anonymous: Option<bool>,
}

impl<'a> NewBid<'a> {
    #[inline]
    pub fn offer(&self, by_bidder: bool) -> types::Offer {
        types::Offer {
            amount: self.amount.0,
            round: self.round_number.map(|round| round.0),
            paddle: self.paddle.and_then(|paddle| paddle.0.try_into().ok()),
            by_bidder,
        }
    }

    #[inline]
    pub fn dedication(&self) -> types::Dedication {
        types::Dedication {
            recipient: self.recipient.as_ref().map(|UserId(id)| id.to_string()),
            note: self.note.as_ref().map(|Note(text)| text.clone()),
            anonymous: self.anonymous,
        }
    }

    /// Reads a request's body.
    pub fn read(body: &'a [u8]) -> Result<Self, ApiError> {
        let plain = || {
            let mut fields = BidFields::default();
            Scanner::document(str::from_utf8(body).ok()?, |scanner, key| fields.scan(scanner, key))?;
            fields.into_bid()
        };
        plain().map_or_else(|| json::read_body(body), Ok)
    }

    /// Reads a batch's body. A bad item fails alone.
    pub fn read_batch(body: &'a [u8]) -> Result<Vec<Result<Self, ApiError>>, ApiError> {
        let mut bids = Vec::new();
        let plain = str::from_utf8(body).ok().and_then(|text| {
            Scanner::document(text, |scanner, key| {
                (key == b"items" && bids.is_empty()).then_some(())?;
                scanner.array(|scanner| {
                    let mut fields = BidFields::default();
                    scanner.object(|scanner, key| fields.scan(scanner, key))?;
                    bids.push(Ok(fields.into_bid()?));
                    (bids.len() <= limits::BATCH_ITEMS).then_some(())
                })
            })
        });
        Ok(if plain.is_some() { bids } else { Batch::read(body)?.items().collect() })
    }
}

/// A bid's members, as [`Scanner`] finds them.
#[derive(Default)]
pub(crate) struct BidFields<'a> {
    amount: Option<u64>,
    user_id: Option<&'a str>,
    request_id: Option<&'a str>,
    round_number: Option<&'a str>,
    paddle: Option<&'a str>,
}

impl<'a> BidFields<'a> {
    #[inline(always)]
    pub fn scan(&mut self, scanner: &mut Scanner<'a>, key: &[u8]) -> Option<()> {
        if key == b"amount" {
            once(&mut self.amount, scanner.integer()?)
        } else if key == b"userId" {
            once(&mut self.user_id, scanner.string_or_integer()?)
        } else if key == b"requestId" {
            once(&mut self.request_id, scanner.string_or_integer()?)
        } else if key == b"roundNumber" {
            once(&mut self.round_number, scanner.string_or_integer()?)
        } else if key == b"paddle" {
            once(&mut self.paddle, scanner.string_or_integer()?)
        } else {
            None
        }
    }

    /// Each field's own type checks it.
    #[inline(always)]
    pub fn into_bid(self) -> Option<NewBid<'a>> {
        Some(NewBid {
            amount: Amount(types::Amount::new(self.amount?)?),
            user_id: self.user_id.map(|id| UserId::new(id.into())).transpose().ok()?,
            request_id: self.request_id.map(|id| RequestId::new(id.into())).transpose().ok()?,
            round_number: self.round_number.map(str::parse).transpose().ok()?,
            paddle: self.paddle.map(str::parse).transpose().ok()?,
            recipient: None,
            note: None,
            anonymous: None,
        })
    }
}
