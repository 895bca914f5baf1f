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
    }
    Mode "Mode": enum { CarryOver, SingleBid }
    Ties "Ties": enum { FirstToEnter, FirstToReach }
    Status "Status": enum { Scheduled, Active, Finalizing, Finished, Cancelled }
    RoundPlan "RoundPlan": struct { duration_ms: Millis, gifts: u32 }
    Extension "Extension": struct { top: u32, window_ms: Millis, max_count: u32 }
    Schedule "Schedule": enum {
        Uniform { #[serde(with = "stored")] round: RoundPlan, planned_rounds: u32 },
        Listed(#[serde(with = "stored")] Vec<RoundPlan>),
    }
    Round "Round": struct {
        number: u32, started_at: Millis, ended_at: Millis, gifts: u32, winner_count: u32,
        lowest_winning_amount: Option<u64>,
    }
    Winner "Winner": struct { paddle: u64, amount: u64, serial: u32 }
    RoundResult "RoundResult": struct { round: u32, winner_count: u32, #[serde(with = "stored")] winners: Vec<Winner> }
    Totals "Totals": struct { deposited: u128, withdrawn: u128, available: u128, locked: u128, spent: u128 }
    Gift "Gift": struct { collection: CollectionId, serial: u32 }
    Ending "Ending": struct { paddle: u64, round: u32, version: u64, #[serde(with = "stored")] gift: Option<Gift> }

    Acceptance "Acceptance": struct { row: u32, seq: u64, paddle: u64, round: u32 }
    BidRefusal "BidRefusal": enum {
        NotFound, NotActive, RoundNotOpen, AlreadyBid, AlreadyWon, TooLow { min_amount: u64 },
        TooHigh { max_amount: u64 }, RaisedBidEnded, NoAmountLeft,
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
            #[serde(with = "stored")] gift: Option<Gift>,
        },
        Ended { auction: AuctionId },
        IdsAhead { by_ms: Millis },
    }
    Parcel "Parcel": struct { first: u64, #[serde(with = "stored")] messages: Vec<Message>, users: String }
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
}

#[derive(Serialize, Deserialize)]
pub(super) enum AuctionOption {
    Ties(#[serde(with = "stored")] Ties),
    OutageGraceMs(Millis),
    Public,
}

#[derive(Serialize, Deserialize)]
enum BidOption {
    Paddle(NonZeroU64),
}

impl AuctionOption {
    /// Those that differ from their defaults.
    pub fn list(ties: Ties, outage_grace_ms: Option<Millis>, public: bool) -> Vec<Self> {
        let options = [
            (ties != Ties::default()).then_some(Self::Ties(ties)),
            outage_grace_ms.map(Self::OutageGraceMs),
            public.then_some(Self::Public),
        ];
        options.into_iter().flatten().collect()
    }
}

#[derive(Serialize, Deserialize)]
struct SettingsForm(#[serde(with = "BaseSettings")] Settings, Vec<AuctionOption>);

impl Stored for Settings {
    fn write<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        SettingsForm(self.clone(), AuctionOption::list(self.ties, self.outage_grace_ms, self.public)).serialize(out)
    }

    fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let SettingsForm(mut settings, options) = SettingsForm::deserialize(input)?;
        for option in options {
            match option {
                AuctionOption::Ties(ties) => settings.ties = ties,
                AuctionOption::OutageGraceMs(length) => settings.outage_grace_ms = Some(length),
                AuctionOption::Public => settings.public = true,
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
struct OfferForm(#[serde(with = "stored")] Amount, Option<u32>, Vec<BidOption>);

impl Stored for Offer {
    #[inline(always)]
    fn write<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Self { amount, round, paddle } = *self;
        OfferForm(amount, round, paddle.map(BidOption::Paddle).into_iter().collect()).serialize(out)
    }

    #[inline(always)]
    fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let OfferForm(amount, round, options) = OfferForm::deserialize(input)?;
        let mut offer = Self { round, ..amount.into() };
        for option in options {
            match option {
                BidOption::Paddle(paddle) => offer.paddle = Some(paddle),
            }
        }
        Ok(offer)
    }
}
