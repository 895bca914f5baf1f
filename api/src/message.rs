//! What a client sends on the WebSocket.

use std::{borrow::Cow, str::FromStr};

use outcry_types::{AuctionId, BadId};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::{
    event::SocketError,
    field::{Amount, Id, Note, Paddle, Places, RequestId, Rounds, UserId, parse_string},
    json,
    plain::{Scanner, once},
    request::{BidFields, NewBid},
};

#[derive(Debug)]
pub enum Message<'a> {
    Bid(AuctionId, NewBid<'a>),
    Subscribe { subject: Subject, view: View },
    Unsubscribe(Subject),
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct SocketBid<'a> {
    pub auction_id: Id,
    pub amount: Amount,
    #[serde(borrow)]
    pub user_id: Option<UserId<'a>>,
    #[serde(borrow)]
    pub request_id: Option<RequestId<'a>>,
    pub round_number: Option<Rounds>,
    pub paddle: Option<Paddle>,
    /// The user who gets the gift, where the auction has `allowRecipient`. A raise that leaves it out keeps it.
    #[serde(borrow)]
    pub recipient: Option<UserId<'a>>,
    /// For the recipient.
    pub note: Option<Note>,
    /// Hide the payer from the recipient.
    pub anonymous: Option<bool>,
}

/// What a subscriber wants of an auction's ticks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct View {
    pub top: usize,
    pub ticker: bool,
    pub ladder: bool,
}

impl Default for View {
    fn default() -> Self {
        Self { top: 10, ticker: true, ladder: false }
    }
}

/// What a client can subscribe to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    Auction(AuctionId),
    /// `"*"`, the list of auctions.
    List,
}

impl<'a> Message<'a> {
    /// Reads a message. An error repeats whichever of its ids could be read, so that the client knows what failed.
    #[inline]
    pub fn read(text: &'a str) -> Result<Self, Box<SocketError<'a>>> {
        SocketBid::scan(text).map_or_else(|| Self::read_by_type(text), Ok)
    }

    pub(crate) fn read_by_type(text: &'a str) -> Result<Self, Box<SocketError<'a>>> {
        let Envelope { kind, data } = json::read(text, "message").map_err(SocketError::from)?;
        let data = data.get();
        let message = match kind {
            Kind::Bid => json::read(data, "data").map(SocketBid::into_message),
            Kind::Subscribe => json::read(data, "data").map(|Subscribe { auction_id, ticker, top, ladder }| {
                let usual = View::default();
                let top = top.map_or(usual.top, |places| places.0);
                let view = View { top, ticker: ticker.unwrap_or(usual.ticker), ladder: ladder.unwrap_or(usual.ladder) };
                Self::Subscribe { subject: auction_id, view }
            }),
            Kind::Unsubscribe => {
                json::read(data, "data").map(|Unsubscribe { auction_id }| Self::Unsubscribe(auction_id))
            }
        };
        message.map_err(|error| {
            let ids: Ids<'a> = serde_json::from_str(data).unwrap_or_default();
            Box::new(SocketError {
                auction_id: if_valid(ids.auction_id),
                user_id: if_valid(ids.user_id).map(|UserId(id)| id),
                request_id: if_valid(ids.request_id).map(|RequestId(id)| id),
                ..error.into()
            })
        })
    }
}

impl<'a> SocketBid<'a> {
    /// Reads a message that is a valid bid in plain JSON.
    #[inline]
    pub(crate) fn scan(text: &'a str) -> Option<Message<'a>> {
        let (mut kind, mut data, mut auction_id, mut fields) = (None, None, None, BidFields::default());
        Scanner::document(text, |scanner, key| {
            if key == b"type" {
                return once(&mut kind, scanner.string()?);
            }
            (key == b"data").then_some(())?;
            once(&mut data, ())?;
            scanner.object(|scanner, key| {
                if key == b"auctionId" { once(&mut auction_id, scanner.string()?) } else { fields.scan(scanner, key) }
            })
        })?;
        (kind == Some("bid")).then_some(())?;
        Some(Message::Bid(auction_id?.parse().ok()?, fields.into_bid()?))
    }

    fn into_message(self) -> Message<'a> {
        let Self { auction_id, amount, user_id, request_id, round_number, paddle, recipient, note, anonymous } = self;
        let bid = NewBid { amount, user_id, request_id, round_number, paddle, recipient, note, anonymous };
        Message::Bid(auction_id.0, bid)
    }
}

impl NewBid<'_> {
    /// An error that names this bid.
    pub fn refused(&self, auction: AuctionId, error: crate::ApiError) -> SocketError<'_> {
        SocketError {
            auction_id: Some(Id(auction)),
            user_id: self.user_id.as_ref().map(|id| Cow::Borrowed(&*id.0)),
            request_id: self.request_id.as_ref().map(|id| Cow::Borrowed(&*id.0)),
            ..error.into()
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Envelope<'a> {
    #[serde(rename = "type")]
    kind: Kind,
    #[serde(borrow)]
    data: &'a RawValue,
}

/// The `data` of each [`Kind`], for the AsyncAPI document.
#[derive(ToSchema)]
#[serde(tag = "type", content = "data", rename_all = "snake_case")]
#[expect(dead_code, reason = "only its schema is used: reading in two steps gives better errors")]
pub(crate) enum Sent<'a> {
    Bid(SocketBid<'a>),
    Subscribe(Subscribe),
    Unsubscribe(Unsubscribe),
}

enum Kind {
    Bid,
    Subscribe,
    Unsubscribe,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Subscribe {
    /// An auction's id, or `*` for the list of auctions.
    #[schema(value_type = String, pattern = "^([0-9a-fA-F]{24}|[*])$")]
    auction_id: Subject,
    ticker: Option<bool>,
    /// How many places each `bid_update` shows: 10 by default.
    top: Option<Places>,
    /// Whether to get `ladder_update`: false by default.
    ladder: Option<bool>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Unsubscribe {
    /// An auction's id, or `*` for the list of auctions.
    #[schema(value_type = String, pattern = "^([0-9a-fA-F]{24}|[*])$")]
    auction_id: Subject,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Ids<'a> {
    #[serde(borrow)]
    auction_id: Option<&'a RawValue>,
    #[serde(borrow)]
    user_id: Option<&'a RawValue>,
    #[serde(borrow)]
    request_id: Option<&'a RawValue>,
}

fn if_valid<'a, T: Deserialize<'a>>(value: Option<&'a RawValue>) -> Option<T> {
    serde_json::from_str(value?.get()).ok()
}

impl FromStr for Kind {
    type Err = ();

    #[inline]
    fn from_str(text: &str) -> Result<Self, ()> {
        match text {
            "bid" => Ok(Self::Bid),
            "subscribe" => Ok(Self::Subscribe),
            "unsubscribe" => Ok(Self::Unsubscribe),
            _ => Err(()),
        }
    }
}

impl<'de> Deserialize<'de> for Kind {
    #[inline]
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        parse_string(input, "bid, subscribe or unsubscribe")
    }
}

impl FromStr for Subject {
    type Err = BadId;

    fn from_str(text: &str) -> Result<Self, BadId> {
        if text == "*" { Ok(Self::List) } else { text.parse().map(Self::Auction) }
    }
}

impl<'de> Deserialize<'de> for Subject {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        parse_string(input, "24 hex digits, or *")
    }
}
