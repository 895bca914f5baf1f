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
    #[derive(serde::Serialize, serde::Deserialize)]
    pub struct LedgerEntry {
        pub user: String,
        /// From 1 for each user, without gaps.
        pub number: u64,
        pub kind: EntryKind,
        pub amount: u64,
        pub time: Millis,
        /// The journal position of the batch that holds it.
        pub position: u64,
        pub auction: Option<AuctionId>,
        pub request_id: Option<String>,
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

    /// A place in one user's ledger: just after entry `number`. The default is the start.
    #[derive(Copy, Default)]
    pub struct LedgerCursor {
        pub number: u64,
        /// No later entry has a lower journal position, so a store may skip what lies before.
        pub position: u64,
    }
}

impl LedgerEntry {
    /// The place just after this entry.
    pub fn cursor(&self) -> LedgerCursor {
        LedgerCursor { number: self.number, position: self.position }
    }

    /// The award that this entry paid for, if it is a capture.
    pub fn award(&self) -> Option<Award> {
        let Ending { paddle, round, gift, .. } = self.ending?;
        Some(Award { auction: self.auction?, gift: gift?, round, paddle, user: self.user.clone(), amount: self.amount })
    }
}
