//! What a journal holds. This is a stored format: under a new journal format, variants are added at the end, and one
//! that changes has its old form lifted in `stored/older.rs`.

use outcry_types::{
    Acceptance, Actor, AuctionId, BidRefusal, Collection, CollectionId, Dedication, Ending, Extras, Gift, LogEvent,
    Millis, Offer, Round, Sale, Settings, ShardId,
};
use serde::{Deserialize, Serialize};

use crate::{Garbled, stored};

/// Something that happened on one shard. Some facts also imply a numbered message to another shard.
///
/// An auction's own shard calls it by [`outcry_types::Id::index`], and its bids by `row`, from 0 in the order placed.
/// A wallet's shard calls a user's record in one auction a `stake`, from 0 in the order first seen.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fact<'a> {
    /// The shard's clock, for the facts that follow. Every batch starts with one.
    Time(Millis),
    /// A node took the shard over. The epoch makes its batch differ from any rival's.
    TakenOver {
        node: &'a str,
        epoch: u64,
    },
    /// `count` of the messages from `peer` have now been applied.
    Received {
        peer: ShardId,
        count: u64,
    },
    /// `peer` has durably applied `count` of this shard's messages.
    Acknowledged {
        peer: ShardId,
        count: u64,
    },

    Deposited {
        entry: Entry<'a>,
        request_id: &'a str,
        actor: Option<&'a str>,
    },
    Withdrawn {
        entry: Entry<'a>,
        request_id: &'a str,
        actor: Option<&'a str>,
    },
    /// What the user's active and pending bids did not cover was locked, which may be nothing. Sends the bid to the auction.
    BidSent {
        entry: Entry<'a>,
        auction: AuctionId,
        stake: u32,
        #[serde(with = "stored")]
        offer: Offer,
        request_id: Option<&'a str>,
        #[serde(with = "stored")]
        extras: Option<Box<Extras>>,
    },
    /// The oldest bid that awaited a verdict from `peer` was accepted.
    BidAccepted {
        peer: ShardId,
        #[serde(with = "stored")]
        acceptance: Acceptance,
    },
    /// The oldest bid that awaited a verdict from the auction's shard was not accepted. What its user's later
    /// pending bids do not need of the lock was released.
    BidReleased {
        entry: Entry<'a>,
        auction: AuctionId,
        total: u64,
    },
    /// A bid's price was captured, if it ended with a gift, or else it was refunded.
    BidEnded {
        entry: Entry<'a>,
        auction: AuctionId,
        stake: u32,
        #[serde(with = "stored")]
        ending: Ending,
        #[serde(with = "stored")]
        sale: Option<Box<Sale>>,
    },
    /// The wallets' side learnt that the auction is over.
    StakesClosed {
        auction: AuctionId,
    },
    /// The auction's stakes and request ids were dropped from memory.
    StakesForgotten {
        auction: AuctionId,
    },

    CollectionCreated {
        #[serde(with = "stored")]
        collection: Box<Collection>,
        receipt: Option<Box<Receipt>>,
    },
    AuctionCreated {
        id: AuctionId,
        number: u64,
        collection: CollectionId,
        #[serde(with = "stored")]
        settings: Box<Settings>,
        receipt: Option<Box<Receipt>>,
    },
    RoundStarted {
        auction: u32,
        starts_at: Millis,
        ends_at: Millis,
        gifts: u32,
    },
    /// Takes the next row and `seq`. Sends the acceptance to `home`, the shard of the wallet.
    BidPlaced {
        auction: u32,
        home: ShardId,
        stake: u32,
        user: &'a str,
        amount: u64,
    },
    /// Takes the next `seq`. Sends the acceptance.
    BidRaised {
        auction: u32,
        row: u32,
        amount: u64,
    },
    /// Sends the refusal.
    BidRefused {
        home: ShardId,
        #[serde(with = "stored")]
        refusal: BidRefusal,
    },
    /// By the bid just before.
    RoundExtended {
        auction: u32,
        ends_at: Millis,
    },
    /// The best `winner_count` bids won the next serials. With `losers_refunded`, all the others are owed a refund.
    RoundClosed {
        auction: u32,
        winner_count: u32,
        losers_refunded: bool,
        last: bool,
    },
    /// Every active bid is owed a refund.
    Cancelled {
        auction: u32,
    },
    /// Sends the capture of a bid that won at a close. `amount` is its price.
    Won {
        auction: AuctionId,
        row: u32,
        user: &'a str,
        amount: u64,
        paddle: u64,
        round: u32,
        #[serde(with = "stored")]
        gift: Gift,
        #[serde(with = "stored")]
        sale: Option<Box<Sale>>,
    },
    /// An active bid can no longer win. Sends its refund.
    Outbid {
        auction: u32,
        row: u32,
    },
    /// Sends the refund of each of the rows `from..to` that is owed one.
    Refunded {
        auction: u32,
        from: u32,
        to: u32,
    },
    /// Every wallet shows the oldest close or cancellation that was still settling.
    Settled {
        auction: u32,
    },
    /// The auction left `finalizing`. Tells every shard.
    Ended {
        auction: u32,
    },

    Numbered {
        entity_type: &'a str,
        uuid: [u8; 16],
        number: u64,
    },

    /// Service was not whole for this time. Extends each open round whose last `outageGraceMs` that touches.
    Outage {
        started_at: Millis,
        ended_at: Millis,
    },
    /// The clock was ahead, and returns to this time. Open rounds keep the time that they had left. Tells every shard
    /// how far ids now run ahead of the clock.
    TimeSetBack {
        to: Millis,
    },
    /// Another shard's ids run further ahead than this one's did.
    IdsAhead {
        by_ms: Millis,
    },
    /// The wallet was frozen or could not pay `amount`, and never will under this request id. Its entry moves nothing.
    WithdrawalRefused {
        entry: Entry<'a>,
        amount: u64,
        request_id: &'a str,
        frozen: bool,
    },
    /// The owner has stopped answering, so whoever appends the next batch need not wait for it to. It has a batch to
    /// itself.
    SteppedDown,

    /// Changes nothing: it is for the event log.
    Logged(Box<LogEvent>),
    /// The same for a bid that the one just before pushed out of the winning places. A rush has millions.
    Displaced {
        auction: AuctionId,
        user: &'a str,
        amount: u64,
        price_to_win: Option<u64>,
    },

    /// What the bid that has just won was over its price.
    DifferenceRefunded {
        entry: Entry<'a>,
        auction: AuctionId,
    },
    /// The entry takes what was available. The rest of `amount` is added to the debt.
    ChargedBack {
        entry: Entry<'a>,
        amount: u64,
        request_id: &'a str,
        actor: &'a str,
    },
    /// What has just become available went towards the debt.
    DebtRecovered {
        entry: Entry<'a>,
    },
    /// A wallet was frozen, or unfrozen, which also ends any voiding. Its entry moves nothing.
    Frozen {
        entry: Entry<'a>,
        frozen: bool,
    },
    /// The wallet's bids are to be voided: all, or else as many as cover its debt.
    VoidingStarted {
        wallet: u32,
        all: bool,
        #[serde(with = "stored")]
        actor: Box<Actor>,
    },
    /// Asks the auction to void one of them.
    VoidSent {
        wallet: u32,
        auction: AuctionId,
        row: u32,
    },
    VoidingEnded {
        wallet: u32,
    },
    /// The price of a revoked award came back.
    Reversed {
        entry: Entry<'a>,
        auction: AuctionId,
    },
    /// Another shard has revoked the award.
    RevocationHeard {
        #[serde(with = "stored")]
        gift: Gift,
    },

    CollectionEdited {
        #[serde(with = "stored")]
        collection: Box<Collection>,
    },
    AuctionEdited {
        auction: u32,
        #[serde(with = "stored")]
        settings: Box<Settings>,
    },
    Paused {
        auction: u32,
    },
    /// `ends_at` is the open round's new deadline, if there is one.
    Resumed {
        auction: u32,
        ends_at: Option<Millis>,
    },
    /// An operator gave the open round more time.
    RoundProlonged {
        auction: u32,
        ends_at: Millis,
    },
    /// Whom the bid's gift is for from now on.
    Dedicated {
        auction: u32,
        row: u32,
        #[serde(with = "stored")]
        dedication: Box<Dedication>,
    },
    /// An active bid was taken out of the book. Sends its refund.
    Voided {
        auction: u32,
        row: u32,
    },
    /// Tells every shard, and sends `user` the `refund` unless that is zero.
    Revoked {
        auction: u32,
        serial: u32,
        user: &'a str,
        refund: u64,
    },

    /// The store was restored from a backup that ended here. Gifts that are won from now on carry this id.
    Restored {
        id: u32,
    },

    /// The payments' ids from before the last such fact, which history holds durably, left memory. `position` is this
    /// batch's. The first such fact sizes the filter that stands for them.
    PaymentsAged {
        position: u64,
        filter_rows: u32,
    },

    /// For history to keep, so that the auction can leave memory. `position` is this batch's.
    AuctionStored {
        auction: Box<OldAuction>,
        position: u64,
    },
    /// The auction that was stored longest ago left memory, unless it has changed since.
    AuctionDropped {
        auction: u32,
    },
    /// It came back, to be changed.
    AuctionRecalled {
        auction: Box<OldAuction>,
    },
}

/// All that is left of an auction that has ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct OldAuction {
    pub id: AuctionId,
    pub number: u64,
    pub collection: CollectionId,
    #[serde(with = "stored")]
    pub settings: Settings,
    pub cancelled: bool,
    pub version: u64,
    pub events: u64,
    /// The last that started.
    #[serde(with = "stored")]
    pub round: Round,
    pub extensions: u32,
    pub prolonged_to: Option<Millis>,
    pub ended_at: Option<Millis>,
    #[serde(with = "stored")]
    pub closed_rounds: Vec<Round>,
    pub first_serial: u32,
    pub accepted: u64,
}

/// A wallet's part in a fact. An `amount` of zero moves nothing and is no ledger entry.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry<'a> {
    /// From 0 on each shard, in the order of first payments.
    pub wallet: u32,
    pub user: &'a str,
    /// The number of the wallet's latest entry, once this one is made.
    pub number: u64,
    pub amount: u64,
}

/// Digests of the id and the contents of a request that created something.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    pub request_id: [u8; 16],
    pub contents: [u8; 16],
}

impl<'a> Fact<'a> {
    /// The facts of one batch of this journal format, up to and including the first error.
    pub fn decode_all(format: u16, mut bytes: &'a [u8]) -> impl Iterator<Item = Result<Self, Garbled>> {
        std::iter::from_fn(move || {
            (!bytes.is_empty()).then(|| {
                let (fact, rest) = match format {
                    1 => stored::older::fact_of_format_1(std::mem::take(&mut bytes))?,
                    _ => postcard::take_from_bytes(std::mem::take(&mut bytes))?,
                };
                bytes = rest;
                Ok(fact)
            })
        })
    }

    pub fn encode(&self, into: &mut Vec<u8>) {
        stored::encode(self, into);
    }
}
