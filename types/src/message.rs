//! What the wallets' side and the auctions' side say to each other.

use crate::{Actor, AuctionId, Extras, Gift, Offer, RefundReason, Refusal, Sale};

crate::wire_types! {
    /// Consecutive messages from one shard to another.
    pub struct Parcel {
        /// The number of its first message. They are numbered from 0.
        pub first: u64,
        pub messages: Vec<Message>,
        /// The user ids of its bids, end to end.
        pub users: String,
        /// What few messages carry, each with its message's number, in order.
        pub attachments: Vec<(u64, Attachment)>,
    }

    pub enum Attachment {
        /// On a `Bid` that has any.
        Extras(Extras),
        /// On the `Settle` of a win.
        Sale(Sale),
        /// On a `Void`.
        Actor(Actor),
        /// On a `Reverse`: whose money it is.
        User(String),
    }

    /// Each `Bid` gets exactly one `Accepted` or `Refused`, in order, so those need no address.
    #[derive(Copy)]
    pub enum Message {
        Bid { bid: ForwardedBid, stake: u32, user_start: u32, user_bytes: u8 },
        Accepted(Acceptance),
        Refused(BidRefusal),
        /// `amount` is the price of a win, or else all that was bid.
        Settle {
            auction: AuctionId, stake: u32, amount: u64, round: u32, version: u64, gift: Option<Gift>,
            reason: Option<RefundReason>,
        },
        Ended { auction: AuctionId },
        /// The sender makes ids this far ahead of the clock, and so must everyone, for ids to sort by age.
        IdsAhead { by_ms: u64 },
        /// It needs no answer: the bid's settlement comes in any case.
        Void { auction: AuctionId, row: u32 },
        /// Every shard hears of it, since each may list the award.
        Revoked(Gift),
        /// Gives back the price of a revoked award.
        Reverse { auction: AuctionId, amount: u64 },
    }

    /// A bid, with all that the wallet's side knows of its bidder in that auction. So an auction needs no table of users.
    #[derive(Copy)]
    pub struct ForwardedBid {
        pub auction: AuctionId,
        pub offer: Offer,
        /// The row of the bid for which the wallet holds money.
        pub held_row: Option<u32>,
        pub has_bid: bool,
        pub wins: u32,
    }

    /// A bid that its wallet refused. It was never sent, and nothing was stored.
    pub struct DeclinedBid {
        pub bid: ForwardedBid,
        pub extras: Option<Box<Extras>>,
        /// `AccountFrozen`, `BidClosed` or `InsufficientBalance`.
        pub refusal: Refusal,
    }

    /// What was known of a bid's auction on the bid's way to its wallet.
    #[derive(Copy, Default)]
    pub enum Admission {
        #[default]
        Open,
        /// It was made before its user could know the result of this round. If their bid wins that round or a later
        /// one, this is a raise of it, and no second bid.
        BeforeCloseOf { round: u32 },
        /// The auction will never take a bid again.
        Over,
    }

    /// How an auction took a bid.
    #[derive(Copy)]
    pub struct Acceptance {
        pub row: u32,
        pub seq: u64,
        pub paddle: u64,
        pub round: u32,
    }

    /// Why an auction did not take a bid.
    #[derive(Copy)]
    pub enum BidRefusal {
        NotFound,
        NotActive,
        RoundNotOpen,
        AlreadyBid,
        AlreadyWon,
        TooLow { min_amount: u64 },
        TooHigh { max_amount: u64 },
        /// It was sent as a raise, and the earlier bid has ended meanwhile. The wallet's side decides afresh.
        RaisedBidEnded,
        /// It is too low, and any amount that would be enough is over `maxBid`.
        NoAmountLeft,
        NotEligible,
        Paused,
        RecipientNotAllowed,
    }
}

impl Admission {
    /// For a bid that is known to be a raise of its user's latest.
    pub const RAISE: Self = Self::BeforeCloseOf { round: 1 };
}

impl Parcel {
    /// The number after its last message's.
    #[inline]
    pub fn end(&self) -> u64 {
        self.first.saturating_add(self.messages.len() as u64)
    }

    #[inline]
    pub fn attachment(&self, number: u64) -> Option<&Attachment> {
        let place = self.attachments.binary_search_by_key(&number, |&(number, _)| number).ok()?;
        Some(&self.attachments[place].1)
    }

    /// The user of a [`Message::Bid`]; `None` if a faulty peer sent one that points outside the text.
    #[inline]
    pub fn user(&self, start: u32, bytes: u8) -> Option<&str> {
        self.users.get(start as usize..start as usize + usize::from(bytes))
    }
}

impl BidRefusal {
    /// What the bidder is told; `None` if that is not decided yet.
    pub fn told(self) -> Option<Refusal> {
        Some(match self {
            Self::NotFound => Refusal::AuctionNotFound,
            Self::NotActive => Refusal::AuctionNotActive,
            Self::RoundNotOpen => Refusal::RoundNotOpen,
            Self::AlreadyBid => Refusal::AlreadyBid,
            Self::AlreadyWon => Refusal::AlreadyWon,
            Self::TooLow { min_amount } => Refusal::BidTooLow { min_amount: Some(min_amount) },
            Self::NoAmountLeft => Refusal::BidTooLow { min_amount: None },
            Self::TooHigh { max_amount } => Refusal::BidTooHigh { max_amount },
            Self::NotEligible => Refusal::NotEligible,
            Self::Paused => Refusal::AuctionPaused,
            Self::RecipientNotAllowed => Refusal::RecipientNotAllowed,
            Self::RaisedBidEnded => return None,
        })
    }
}
