//! The stored form of each shared type. Fields and variants are never reordered or changed, and variants are added at
//! the end. An optional field of a setting or a bid is a new variant of its `…Option`, so what was stored without it
//! needs no migration.

use std::num::NonZeroU64;

use outcry_types::*;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};

use crate::stored::{self, Stored};

/// Declares forms as serde's `remote` twins of their types.
macro_rules! forms {
    ($($type:ident $path:literal: $kind:ident $body:tt)*) => {$(
        const _: () = {
            #[derive(Serialize, Deserialize)]
            #[serde(remote = $path)]
            $kind Form $body

            impl Stored for $type {
                #[inline(always)]
                fn write<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
                    Form::serialize(self, out)
                }

                #[inline(always)]
                fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                    Form::deserialize(input)
                }
            }
        };
    )*};
}

forms! {
    Collection "Collection": struct {
        id: CollectionId, name: String, image_url: Option<String>, total_gifts: u32, sold_gifts: u32,
        description: Option<String>,
    }
    Mode "Mode": enum { CarryOver, SingleBid }
    Ties "Ties": enum { FirstToEnter, FirstToReach }
    Pricing "Pricing": enum { PayAsBid, Uniform }
    Implied "Implied": struct { collection: bool, total_gifts: bool, total_rounds: bool, gifts_per_round: bool }
    Status "Status": enum { Scheduled, Active, Finalizing, Finished, Cancelled }
    RoundPlan "RoundPlan": struct { duration_ms: Millis, gifts: u32 }
    Extension "Extension": struct { top: u32, window_ms: Millis, max_count: u32 }
    Schedule "Schedule": enum {
        Uniform { #[serde(with = "stored")] round: RoundPlan, planned_rounds: u32 },
        Listed(#[serde(with = "stored")] Vec<RoundPlan>),
    }
    Round "Round": struct {
        number: u32, started_at: Millis, ended_at: Millis, gifts: u32, winner_count: u32,
        lowest_winning_amount: Option<u64>, price: Option<u64>, revenue: u128,
    }
    Winner "Winner": struct { paddle: u64, amount: u64, serial: u32 }
    RoundResult "RoundResult": struct { round: u32, winner_count: u32, #[serde(with = "stored")] winners: Vec<Winner> }
    Totals "Totals": struct { deposited: u128, withdrawn: u128, available: u128, locked: u128, spent: u128, debt: u128 }
    Gift "Gift": struct { collection: CollectionId, serial: u32, restore: u32 }
    RefundReason "RefundReason": enum { Lost, Outbid, Cancelled, Voided, PriceDifference }
    Ending "Ending": struct {
        paddle: u64, round: u32, version: u64, #[serde(with = "stored")] gift: Option<Gift>,
        #[serde(with = "stored")] reason: Option<RefundReason>,
    }
    Actor "Actor": struct { id: String, reason: Option<String> }
    Tag "Tag": struct { digest: u64 }
    Dedication "Dedication": struct { recipient: Option<String>, note: Option<String>, anonymous: Option<bool> }
    Extras "Extras": struct {
        #[serde(with = "stored")] tags: Vec<Tag>, #[serde(with = "stored")] dedication: Dedication,
    }
    Sale "Sale": struct { bid_amount: u64, time: Millis, #[serde(with = "stored")] dedication: Dedication }

    Acceptance "Acceptance": struct { row: u32, seq: u64, paddle: u64, round: u32 }
    BidRefusal "BidRefusal": enum {
        NotFound, NotActive, RoundNotOpen, AlreadyBid, AlreadyWon, TooLow { min_amount: u64 },
        TooHigh { max_amount: u64 }, RaisedBidEnded, NoAmountLeft, NotEligible, Paused, RecipientNotAllowed,
    }
    ForwardedBid "ForwardedBid": struct {
        auction: AuctionId, #[serde(with = "stored")] offer: Offer, held_row: Option<u32>, has_bid: bool, wins: u32,
    }
    Message "Message": enum {
        Bid { #[serde(with = "stored")] bid: ForwardedBid, stake: u32, user_start: u32, user_bytes: u8 },
        Accepted(#[serde(with = "stored")] Acceptance),
        Refused(#[serde(with = "stored")] BidRefusal),
        Settle {
            auction: AuctionId, stake: u32, amount: u64, round: u32, version: u64,
            #[serde(with = "stored")] gift: Option<Gift>, #[serde(with = "stored")] reason: Option<RefundReason>,
        },
        Ended { auction: AuctionId },
        IdsAhead { by_ms: Millis },
        Void { auction: AuctionId, row: u32 },
        Revoked(#[serde(with = "stored")] Gift),
        Reverse { auction: AuctionId, amount: u64 },
    }
    Attachment "Attachment": enum {
        Extras(#[serde(with = "stored")] Extras),
        Sale(#[serde(with = "stored")] Sale),
        Actor(#[serde(with = "stored")] Actor),
        User(String),
    }
    Parcel "Parcel": struct {
        first: u64, #[serde(with = "stored")] messages: Vec<Message>, users: String,
        #[serde(with = "stored")] attachments: Vec<(u64, Attachment)>,
    }
}

/// The settings that every auction has. They are followed by a list of the options that it uses.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Settings")]
pub(super) struct BaseSettings {
    name: String,
    #[serde(with = "stored")]
    mode: Mode,
    total_gifts: u32,
    last_round: u32,
    #[serde(with = "stored")]
    schedule: Schedule,
    starts_at: Millis,
    min_bid: u64,
    max_bid: Option<u64>,
    min_raise: u64,
    #[serde(with = "stored")]
    extension: Option<Extension>,
    refund_outbid: bool,
    max_wins_per_user: u32,
    #[serde(skip)]
    ties: Ties,
    #[serde(skip)]
    outage_grace_ms: Option<Millis>,
    #[serde(skip)]
    public: bool,
    #[serde(skip)]
    description: Option<String>,
    #[serde(skip)]
    required_tag: Option<String>,
    #[serde(skip)]
    pricing: Pricing,
    #[serde(skip)]
    allow_recipient: bool,
    #[serde(skip)]
    implied: Implied,
}

#[derive(Serialize, Deserialize)]
pub(super) enum AuctionOption {
    Ties(#[serde(with = "stored")] Ties),
    OutageGraceMs(Millis),
    Public,
    Description(String),
    RequiredTag(String),
    Pricing(#[serde(with = "stored")] Pricing),
    AllowRecipient,
    Implied(#[serde(with = "stored")] Implied),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum BidOption {
    Paddle(NonZeroU64),
    ByBidder,
}

impl AuctionOption {
    /// Those that differ from their defaults.
    pub fn list(new: &NewAuction) -> Vec<Self> {
        let options = [
            (new.ties != Ties::default()).then_some(Self::Ties(new.ties)),
            new.outage_grace_ms.map(Self::OutageGraceMs),
            new.public.then_some(Self::Public),
            new.description.clone().map(Self::Description),
            new.required_tag.clone().map(Self::RequiredTag),
            (new.pricing != Pricing::default()).then_some(Self::Pricing(new.pricing)),
            new.allow_recipient.then_some(Self::AllowRecipient),
        ];
        options.into_iter().flatten().collect()
    }
}

#[derive(Serialize, Deserialize)]
struct SettingsForm(#[serde(with = "BaseSettings")] Settings, Vec<AuctionOption>);

impl Stored for Settings {
    fn write<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut options = AuctionOption::list(&self.request());
        options.extend((self.implied != Implied::default()).then_some(AuctionOption::Implied(self.implied)));
        SettingsForm(self.clone(), options).serialize(out)
    }

    fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let SettingsForm(mut settings, options) = SettingsForm::deserialize(input)?;
        for option in options {
            match option {
                AuctionOption::Ties(ties) => settings.ties = ties,
                AuctionOption::OutageGraceMs(length) => settings.outage_grace_ms = Some(length),
                AuctionOption::Public => settings.public = true,
                AuctionOption::Description(text) => settings.description = Some(text),
                AuctionOption::RequiredTag(tag) => settings.required_tag = Some(tag),
                AuctionOption::Pricing(pricing) => settings.pricing = pricing,
                AuctionOption::AllowRecipient => settings.allow_recipient = true,
                AuctionOption::Implied(implied) => settings.implied = implied,
            }
        }
        Ok(settings)
    }
}

impl Stored for Amount {
    #[inline(always)]
    fn write<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.get().serialize(out)
    }

    #[inline(always)]
    fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Self::new(u64::deserialize(input)?).ok_or_else(|| D::Error::custom("an amount out of range"))
    }
}

#[derive(Serialize, Deserialize)]
struct OfferForm<Options>(#[serde(with = "stored")] Amount, Option<u32>, Options);

impl Stored for Offer {
    #[inline(always)]
    fn write<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Self { amount, round, paddle, by_bidder } = *self;
        let options: &[BidOption] = match (paddle.map(BidOption::Paddle), by_bidder) {
            (None, false) => &[],
            (None, true) => &[BidOption::ByBidder],
            (Some(paddle), false) => &[paddle],
            (Some(paddle), true) => &[paddle, BidOption::ByBidder],
        };
        OfferForm(amount, round, options).serialize(out)
    }

    #[inline(always)]
    fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let OfferForm(amount, round, options) = OfferForm::<Vec<BidOption>>::deserialize(input)?;
        let mut offer = Self { round, ..amount.into() };
        for option in options {
            match option {
                BidOption::Paddle(paddle) => offer.paddle = Some(paddle),
                BidOption::ByBidder => offer.by_bidder = true,
            }
        }
        Ok(offer)
    }
}
