//! The rows of history. They come from journals and never change.

use crate::{AuctionId, CollectionId, Dedication, Millis};

crate::wire_types! {
    #[derive(Copy, serde::Serialize, serde::Deserialize)]
    pub enum EntryKind {
        Deposit,
        Withdrawal,
        Lock,
        Release,
        Capture,
        Refund,
        Chargeback,
        Reversal,
    }

    #[derive(Copy, serde::Serialize, serde::Deserialize)]
    pub enum RefundReason {
        Lost,
        Outbid,
        Cancelled,
        Voided,
        /// What a winner bid over a uniform price.
        PriceDifference,
    }

    /// One change to one wallet.
    #[derive(serde::Serialize, serde::Deserialize)]
    pub struct LedgerEntry<Text = String> {
        /// From 0 on each shard, in the order in which its wallets were opened.
        pub wallet: u32,
        pub user: Text,
        /// From 1 for each user, without gaps.
        pub number: u64,
        pub kind: EntryKind,
        pub amount: u64,
        pub time: Millis,
        /// The journal position of the batch that holds it.
        pub position: u64,
        pub auction: Option<AuctionId>,
        pub request_id: Option<Text>,
        /// On a lock or a release, the whole bid. It equals `amount` unless the bid was a raise.
        pub bid_amount: Option<u64>,
        /// On the capture or the refund that ends a bid.
        pub ending: Option<Ending>,
        /// On a capture, unless it is of format 1.
        pub sale: Option<Box<Sale>>,
        /// On a deposit, a withdrawal, or what a chargeback took at once.
        pub actor: Option<Text>,
    }

    /// How a bid ended.
    #[derive(Copy, serde::Serialize, serde::Deserialize)]
    pub struct Ending {
        pub paddle: u64,
        pub round: u32,
        /// The auction's version at the time.
        pub version: u64,
        /// On a capture.
        pub gift: Option<Gift>,
        /// On a refund, unless it is of format 1.
        pub reason: Option<RefundReason>,
    }

    /// What an award says besides its gift, its winner and its price.
    #[derive(serde::Serialize, serde::Deserialize)]
    pub struct Sale {
        pub bid_amount: u64,
        pub time: Millis,
        pub dedication: Dedication,
    }

    #[derive(Copy, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
    pub struct Gift {
        pub collection: CollectionId,
        pub serial: u32,
        /// The id of the store's latest restore when the gift was won; 0 if it had had none.
        pub restore: u32,
    }

    /// A gift and who won it. Its collection and serial identify it.
    #[derive(serde::Serialize, serde::Deserialize)]
    pub struct Award {
        pub auction: AuctionId,
        pub gift: Gift,
        pub round: u32,
        pub paddle: u64,
        /// Who paid.
        pub user: String,
        /// What was paid.
        pub amount: u64,
        pub sale: Sale,
        /// The one thing that is not stored: a shard fills it in as the award is read.
        #[serde(skip)]
        pub revoked: bool,
    }
}

/// Sorts awards by their time.
pub type AwardPlace = (Millis, CollectionId, u32);

impl Award {
    pub fn place(&self) -> AwardPlace {
        (self.sale.time, self.gift.collection, self.gift.serial)
    }

    /// Who gets the gift, unless the payer does.
    pub fn other_recipient(&self) -> Option<&str> {
        self.sale.dedication.recipient.as_deref().filter(|&recipient| recipient != self.user)
    }
}

impl RefundReason {
    /// Each at the index `reason as usize`.
    pub const ALL: [Self; 5] = [Self::Lost, Self::Outbid, Self::Cancelled, Self::Voided, Self::PriceDifference];
}

impl Sale {
    /// Format 1 stored none: every winner paid their bid, for themselves.
    pub fn or_plain(stored: Option<&Self>, amount: u64, time: Millis) -> Self {
        stored.cloned().unwrap_or(Self { bid_amount: amount, time, dedication: Dedication::default() })
    }
}

impl<Text: AsRef<str>> LedgerEntry<Text> {
    pub fn reason(&self) -> Option<RefundReason> {
        let difference = (self.kind == EntryKind::Refund).then_some(RefundReason::PriceDifference);
        self.ending.map_or(difference, |ending| ending.reason)
    }

    /// Whether this is the lock of a new bid, and not of a raise.
    pub fn opens_bid(&self) -> bool {
        self.kind == EntryKind::Lock && self.bid_amount == Some(self.amount)
    }

    /// Whether this is the release of such a lock.
    pub fn refuses_bid(&self) -> bool {
        self.kind == EntryKind::Release && self.bid_amount == Some(self.amount)
    }

    /// The award that this entry paid for, if it is a capture.
    pub fn award(&self) -> Option<Award> {
        let Ending { paddle, round, gift, .. } = self.ending?;
        let (auction, gift) = (self.auction?, gift?);
        let sale = Sale::or_plain(self.sale.as_deref(), self.amount, self.time);
        Some(Award {
            auction,
            gift,
            round,
            paddle,
            user: self.user.as_ref().into(),
            amount: self.amount,
            sale,
            revoked: false,
        })
    }
}

impl LedgerEntry<&str> {
    pub fn into_owned(self) -> LedgerEntry {
        LedgerEntry {
            wallet: self.wallet,
            user: self.user.into(),
            number: self.number,
            kind: self.kind,
            amount: self.amount,
            time: self.time,
            position: self.position,
            auction: self.auction,
            request_id: self.request_id.map(Into::into),
            bid_amount: self.bid_amount,
            ending: self.ending,
            sale: self.sale,
            actor: self.actor.map(Into::into),
        }
    }
}
