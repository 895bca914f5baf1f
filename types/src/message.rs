//! What the wallets' side and the auctions' side say to each other.

use crate::{AuctionId, Gift, Refusal};

crate::wire_types! {
    /// Consecutive messages from one shard to another.
    #[derive(serde::Serialize, serde::Deserialize)]
    pub struct Parcel {
        /// The number of its first message. They are numbered from 0.
        pub first: u64,
        pub messages: Vec<Message>,
        /// The user ids of its bids, end to end.
        pub users: String,
    }

    /// Each `Bid` gets exactly one `Accepted` or `Refused`, in order, so those need no address.
    #[derive(Copy, serde::Serialize, serde::Deserialize)]
    pub enum Message {
        Bid { claim: Claim, stake: u32, user_start: u16, user_bytes: u8 },
        Accepted(Acceptance),
        Refused(Ruling),
        Settle { auction: AuctionId, stake: u32, amount: u64, round: u32, version: u64, gift: Option<Gift> },
        Ended { auction: AuctionId },
    }

    /// A bid, with all that the wallet's side knows of its bidder in that auction. So an auction needs no table of users.
    #[derive(Copy, serde::Serialize, serde::Deserialize)]
    pub struct Claim {
        pub auction: AuctionId,
        pub amount: u64,
        pub round: Option<u32>,
        /// The row of the bid for which the wallet holds money.
        pub held_row: Option<u32>,
        pub has_bid: bool,
        pub wins: u32,
    }

    /// How an auction took a bid. Journals store this type.
    #[derive(Copy, serde::Serialize, serde::Deserialize)]
    pub struct Acceptance {
        pub row: u32,
        pub seq: u64,
        pub paddle: u64,
        pub round: u32,
    }

    /// Why an auction did not take a bid. Journals store this type.
    #[derive(Copy, serde::Serialize, serde::Deserialize)]
    pub enum Ruling {
        NotFound,
        NotActive,
        RoundNotOpen,
        AlreadyBid,
        AlreadyWon,
        TooLow { min_amount: u64 },
        TooHigh { max_amount: u64 },
        /// The bid that it raises has ended meanwhile, so too little was locked. The wallet's side tries afresh.
        Crossed,
    }
}

impl Parcel {
    /// The number after its last message's.
    #[inline]
    pub fn end(&self) -> u64 {
        self.first.saturating_add(self.messages.len() as u64)
    }

    /// The user of a [`Message::Bid`]; `None` if a faulty peer sent one that points outside the text.
    #[inline]
    pub fn user(&self, start: u16, bytes: u8) -> Option<&str> {
        self.users.get(usize::from(start)..usize::from(start) + usize::from(bytes))
    }
}

impl Ruling {
    pub fn refusal(self) -> Option<Refusal> {
        Some(match self {
            Self::NotFound => Refusal::AuctionNotFound,
            Self::NotActive => Refusal::AuctionNotActive,
            Self::RoundNotOpen => Refusal::RoundNotOpen,
            Self::AlreadyBid => Refusal::AlreadyBid,
            Self::AlreadyWon => Refusal::AlreadyWon,
            Self::TooLow { min_amount } => Refusal::BidTooLow { min_amount },
            Self::TooHigh { max_amount } => Refusal::BidTooHigh { max_amount },
            Self::Crossed => return None,
        })
    }
}
