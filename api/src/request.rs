//! The bodies of HTTP requests.

use outcry_types as types;
use serde::Deserialize;
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::{
    ApiError, Code,
    answer::{Mode, Ties},
    field::*,
    json::{self, Object},
    limits,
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
}

/// A deposit or a withdrawal.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewPayment<'a> {
    pub amount: Amount,
    /// Required, here or as the `Idempotency-Key` header.
    #[serde(borrow)]
    pub request_id: Option<RequestId<'a>>,
}

/// One deposit of a batch.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewDeposit<'a> {
    #[serde(borrow)]
    pub user_id: UserId<'a>,
    pub amount: Amount,
    /// Required, unless the batch has an `Idempotency-Key` header.
    #[serde(borrow)]
    pub request_id: Option<RequestId<'a>>,
}

/// A batch whose items are still unread, so that a bad one fails alone.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Batch<'a> {
    #[serde(borrow)]
    items: Vec<&'a RawValue>,
}

/// Many requests in one.
#[derive(ToSchema)]
#[schema(as = Batch)]
#[serde(deny_unknown_fields)]
pub struct BatchOf<T> {
    #[schema(max_items = 10_000)]
    pub items: Vec<T>,
}

/// The body of a request that takes none.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoFields {}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewCollection<'a> {
    pub name: Name,
    pub total_gifts: Gifts,
    pub image_url: Option<ImageUrl>,
    #[serde(borrow)]
    pub request_id: Option<RequestId<'a>>,
}

/// An auction's terms.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewAuction<'a> {
    /// Without it, the auction gets a collection of its own.
    pub collection_id: Option<Id>,
    pub name: Option<Name>,
    pub mode: Option<Mode>,
    pub total_gifts: Option<Gifts>,
    pub total_rounds: Option<Rounds>,
    pub gifts_per_round: Option<Gifts>,
    pub round_duration_ms: Option<RoundMs>,
    /// One entry for each round, in place of a uniform schedule.
    #[schema(value_type = Option<Vec<NewRound>>, min_items = 1, max_items = 10_000)]
    pub rounds: Option<Vec<Object<NewRound>>>,
    pub starts_at: Option<Time>,
    pub min_bid: Option<Amount>,
    pub max_bid: Option<Amount>,
    pub min_raise: Option<Amount>,
    #[schema(value_type = Option<NewExtension>)]
    pub extension: Option<Object<NewExtension>>,
    /// Refund a bid as soon as it can no longer win.
    pub refund_outbid: Option<bool>,
    pub max_wins_per_user: Option<Count>,
    /// Which of two equal amounts ranks first.
    pub ties: Option<Ties>,
    /// How long a round stays open after an outage near its end.
    pub outage_grace_ms: Option<GraceMs>,
    /// Show it without a token, at `/public/auctions/{id}`.
    pub public: Option<bool>,
    /// Cancel the collection's scheduled or active auction, if it has one.
    pub replace_active: Option<bool>,
    #[serde(borrow)]
    pub request_id: Option<RequestId<'a>>,
    // The short form, which makes a `single_bid` auction. It is left out of the schema, since a generator would give
    // these the same names as the fields above.
    #[schema(ignore)]
    #[serde(rename = "collection_id")]
    pub short_collection_id: Option<Id>,
    /// In seconds.
    #[schema(ignore)]
    #[serde(rename = "round_duration")]
    pub short_round_duration: Option<RoundSeconds>,
    #[schema(ignore)]
    #[serde(rename = "gifts_per_round")]
    pub short_gifts_per_round: Option<Gifts>,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewRound {
    pub duration_ms: RoundMs,
    pub gifts: Gifts,
}

/// A bid in a round's last `windowMs` that changes the first `top` places adds `windowMs`, at most `maxCount` times.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewExtension {
    pub top: Gifts,
    pub window_ms: WindowMs,
    pub max_count: Count,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SequenceKey {
    pub entity_type: EntityType,
    pub uuid: Uuid,
}

/// The request id, whether it came in the body or as the `Idempotency-Key` header.
pub fn request_id<'a>(in_body: &'a Option<RequestId<'_>>, key: Option<&'a str>) -> Result<Option<&'a str>, ApiError> {
    match (in_body, key) {
        (Some(id), Some(key)) if id.0 != key => Err(ApiError::invalid("requestId", "differs from Idempotency-Key")),
        (Some(id), _) => Ok(Some(&id.0)),
        (None, key) => Ok(key),
    }
}

impl<'a> NewBid<'a> {
    #[inline]
    pub fn offer(&self) -> types::Offer {
        types::Offer {
            amount: self.amount.0,
            round: self.round_number.map(|round| round.0),
            paddle: self.paddle.and_then(|paddle| paddle.0.try_into().ok()),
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
        })
    }
}

impl<'a> Batch<'a> {
    pub fn read(body: &'a [u8]) -> Result<Self, ApiError> {
        let batch: Self = json::read_body(body)?;
        if batch.items.len() > limits::BATCH_ITEMS {
            return Err(Code::TooLarge.because(format!("items: a batch holds at most {}", limits::BATCH_ITEMS)));
        }
        Ok(batch)
    }

    pub fn items<T: Deserialize<'a>>(&self) -> impl ExactSizeIterator<Item = Result<T, ApiError>> {
        self.items.iter().map(|item| json::read(item.get(), "item"))
    }
}

impl NoFields {
    /// Clients say "nothing" in all of these ways.
    pub fn read(body: &[u8]) -> Result<Self, ApiError> {
        match body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body).trim_ascii() {
            b"" | b"null" => Ok(Self {}),
            _ => json::read_body(body),
        }
    }
}

impl NewCollection<'_> {
    pub fn into_request(self, key: Option<&str>) -> Result<types::NewCollection, ApiError> {
        Ok(types::NewCollection {
            request_id: request_id(&self.request_id, key)?.map(str::to_owned),
            name: self.name.0,
            total_gifts: self.total_gifts.0,
            image_url: self.image_url.map(|url| url.0),
        })
    }
}

impl NewAuction<'_> {
    pub fn into_request(mut self, key: Option<&str>) -> Result<types::NewAuction, ApiError> {
        self.expand_short_form()?;
        let most_rounds = types::limits::ROUNDS as usize;
        if self.rounds.as_ref().is_some_and(|rounds| !(1..=most_rounds).contains(&rounds.len())) {
            return Err(ApiError::invalid("rounds", format_args!("must list 1 to {most_rounds} rounds")));
        }
        let plan = |Object(round): Object<NewRound>| types::RoundPlan {
            duration_ms: round.duration_ms.0,
            gifts: round.gifts.0,
        };
        Ok(types::NewAuction {
            request_id: request_id(&self.request_id, key)?.map(str::to_owned),
            collection: self.collection_id.map(|id| id.0),
            name: self.name.map(|name| name.0),
            mode: self.mode.map(Into::into).unwrap_or_default(),
            total_gifts: self.total_gifts.map(|gifts| gifts.0),
            total_rounds: self.total_rounds.map(|rounds| rounds.0),
            gifts_per_round: self.gifts_per_round.map(|gifts| gifts.0),
            round_duration_ms: self.round_duration_ms.map(|length| length.0),
            rounds: self.rounds.map(|rounds| rounds.into_iter().map(plan).collect()),
            starts_at: self.starts_at.map(|time| time.0),
            min_bid: self.min_bid.map(|amount| amount.0.get()),
            max_bid: self.max_bid.map(|amount| amount.0.get()),
            min_raise: self.min_raise.map(|amount| amount.0.get()),
            extension: self.extension.map(|Object(extension)| types::Extension {
                top: extension.top.0,
                window_ms: extension.window_ms.0,
                max_count: extension.max_count.0,
            }),
            refund_outbid: self.refund_outbid.unwrap_or(false),
            max_wins_per_user: self.max_wins_per_user.map(|wins| wins.0),
            ties: self.ties.map(Into::into).unwrap_or_default(),
            outage_grace_ms: self.outage_grace_ms.map(|length| length.0),
            public: self.public.unwrap_or(false),
            replace_active: self.replace_active.unwrap_or(false),
        })
    }

    fn expand_short_form(&mut self) -> Result<(), ApiError> {
        let fields = [
            ("collection_id", self.short_collection_id.is_some(), "collectionId", self.collection_id.is_some()),
            (
                "round_duration",
                self.short_round_duration.is_some(),
                "roundDurationMs",
                self.round_duration_ms.is_some(),
            ),
            ("gifts_per_round", self.short_gifts_per_round.is_some(), "giftsPerRound", self.gifts_per_round.is_some()),
        ];
        let Some(&(used, ..)) = fields.iter().find(|(_, is_given, ..)| *is_given) else { return Ok(()) };
        for (short, has_short, long, has_long) in fields {
            if has_long {
                return Err(ApiError::invalid(used, format_args!("is of the short form, so cannot go with {long}")));
            }
            if !has_short {
                return Err(ApiError::invalid(
                    short,
                    format_args!("is required in the short form, as {used} is given"),
                ));
            }
        }
        if self.mode == Some(Mode::CarryOver) {
            return Err(ApiError::invalid("mode", "the short form makes a single_bid auction"));
        }
        self.mode = Some(Mode::SingleBid);
        self.collection_id = self.short_collection_id;
        self.round_duration_ms = self.short_round_duration.map(|seconds| RoundMs(seconds.0 * 1000));
        self.gifts_per_round = self.short_gifts_per_round;
        Ok(())
    }
}

impl From<SequenceKey> for types::SequenceKey {
    fn from(key: SequenceKey) -> Self {
        Self { entity_type: key.entity_type.0, uuid: key.uuid.0.into_bytes() }
    }
}
