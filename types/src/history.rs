//! The rows of history. They come from journals and never change.

use crate::{AuctionId, CollectionId, Millis};

crate::wire_types! {
    #[derive(Copy, serde::Serialize, serde::Deserialize)]
    pub enum EntryKind {
        Deposit,
        Withdrawal,
        Lock,
        Release,
        Capture,
        Refund,
    }

    /// One change to one wallet.
    #[derive(Copy, serde::Serialize, serde::Deserialize)]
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
        /// On a capture or a refund.
        pub ending: Option<Ending>,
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
    }

    #[derive(Copy, serde::Serialize, serde::Deserialize)]
    pub struct Gift {
        pub collection: CollectionId,
        pub serial: u32,
    }

    /// A gift and who won it. Its collection and serial identify it.
    #[derive(serde::Serialize, serde::Deserialize)]
    pub struct Award {
        pub auction: AuctionId,
        pub gift: Gift,
        pub round: u32,
        pub paddle: u64,
        pub user: String,
        pub amount: u64,
    }
}

impl<Text: AsRef<str>> LedgerEntry<Text> {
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
        Some(Award { auction, gift, round, paddle, user: self.user.as_ref().into(), amount: self.amount })
    }
}

impl LedgerEntry<&str> {
    pub fn into_owned(self) -> LedgerEntry {
        let Self { wallet, user, number, kind, amount, time, position, auction, request_id, bid_amount, ending } = self;
        let (user, request_id) = (user.into(), request_id.map(Into::into));
        LedgerEntry { wallet, user, number, kind, amount, time, position, auction, request_id, bid_amount, ending }
    }
}
