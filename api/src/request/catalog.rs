//! Collections and auctions, as they are created and edited.

use std::collections::HashMap;

use outcry_types::{self as types, Setting};
use serde::{Deserialize, de::IgnoredAny};
use utoipa::ToSchema;

use super::request_id;
use crate::{
    ApiError,
    answer::{Mode, Pricing, Ties},
    field::*,
    json::{self, Object},
};

#[derive(Debug, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewCollection<'a> {
    pub name: Name,
    pub total_gifts: Gifts,
    pub image_url: Option<ImageUrl>,
    pub description: Option<Description>,
    #[serde(borrow)]
    pub request_id: Option<RequestId<'a>>,
    pub reason: Option<Reason>,
}

/// A field that is left out stays as it is, and one that is null is removed.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CollectionEdit {
    pub name: Option<Name>,
    pub image_url: Option<ImageUrl>,
    pub description: Option<Description>,
    pub reason: Option<Reason>,
}

/// Declares a body that has an auction's settings besides its own fields. serde's `flatten` cannot refuse unknown ones.
macro_rules! with_settings {
    ($(#[$doc:meta])* $name:ident $(<$life:lifetime>)? { $($fields:tt)* }) => {
        $(#[$doc])*
        #[derive(Debug, Deserialize, ToSchema)]
        #[serde(rename_all = "camelCase", deny_unknown_fields)]
        pub struct $name $(<$life>)? {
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
            pub description: Option<Description>,
            /// Only a bidder whose token lists it in `outcry_tags` may bid.
            pub required_tag: Option<Tag>,
            pub pricing: Option<Pricing>,
            /// Let a bid name who gets its gift.
            pub allow_recipient: Option<bool>,
            pub reason: Option<Reason>,
            $($fields)*
        }

        impl $(<$life>)? $name $(<$life>)? {
            fn into_settings(self) -> Result<types::NewAuction, ApiError> {
                let most_rounds = types::limits::ROUNDS as usize;
                if self.rounds.as_ref().is_some_and(|rounds| !(1..=most_rounds).contains(&rounds.len())) {
                    return Err(ApiError::invalid("rounds", format_args!("must list 1 to {most_rounds} rounds")));
                }
                let plan = |Object(round): Object<NewRound>| types::RoundPlan {
                    duration_ms: round.duration_ms.0,
                    gifts: round.gifts.0,
                };
                Ok(types::NewAuction {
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
                    description: self.description.and_then(Description::text),
                    required_tag: self.required_tag.map(|tag| tag.0),
                    pricing: self.pricing.map(Into::into).unwrap_or_default(),
                    allow_recipient: self.allow_recipient.unwrap_or(false),
                    ..Default::default()
                })
            }
        }
    };
}

with_settings! {
    /// An auction's terms.
    NewAuction<'a> {
        /// Without it, the auction gets a collection of its own.
        pub collection_id: Option<Id>,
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
}

with_settings! {
    /// A setting that is left out stays as it is, and one that is null returns to its default. Once the auction is
    /// active, only `name`, `description` and `roundEndTs` can change.
    AuctionEdit {
        /// A later deadline for the open round.
        pub round_end_ts: Option<Time>,
    }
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

impl NewCollection<'_> {
    pub fn into_request(self, key: Option<&str>) -> Result<types::NewCollection, ApiError> {
        Ok(types::NewCollection {
            request_id: request_id(&self.request_id, key)?.map(str::to_owned),
            name: self.name.0,
            total_gifts: self.total_gifts.0,
            image_url: self.image_url.map(|url| url.0),
            description: self.description.and_then(Description::text),
        })
    }
}

impl CollectionEdit {
    pub fn read(body: &[u8]) -> Result<(types::CollectionEdit, Option<Reason>), ApiError> {
        let (Self { name, image_url, description, reason }, named) = (json::read_body(body)?, named_in(body)?);
        if name.is_none() && named("name") {
            return Err(ApiError::invalid("name", "cannot be null"));
        }
        let edit = types::CollectionEdit {
            name: name.map(|name| name.0),
            image_url: named("imageUrl").then(|| image_url.map(|url| url.0)),
            description: named("description").then(|| description.and_then(Description::text)),
        };
        Ok((edit, reason))
    }
}

impl AuctionEdit {
    pub fn read(body: &[u8]) -> Result<(types::AuctionEdit, Option<Reason>), ApiError> {
        let (mut edit, named): (Self, _) = (json::read_body(body)?, named_in(body)?);
        let settings = Setting::ALL.iter().copied().filter(|setting| named(setting.name())).collect();
        let (round_end, reason) = (edit.round_end_ts.map(|time| time.0), edit.reason.take());
        Ok((types::AuctionEdit { settings, round_end, values: edit.into_settings()? }, reason))
    }
}

impl NewAuction<'_> {
    pub fn into_request(mut self, key: Option<&str>) -> Result<types::NewAuction, ApiError> {
        self.expand_short_form()?;
        Ok(types::NewAuction {
            request_id: request_id(&self.request_id, key)?.map(str::to_owned),
            collection: self.collection_id.map(|id| id.0),
            replace_active: self.replace_active.unwrap_or(false),
            ..self.into_settings()?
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

/// Says whether the body has a field, if only as null.
fn named_in(body: &[u8]) -> Result<impl Fn(&str) -> bool, ApiError> {
    let fields: HashMap<String, IgnoredAny> = json::read_body(body)?;
    Ok(move |name: &str| fields.contains_key(name))
}
