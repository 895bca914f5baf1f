//! What the wallets' side and the auctions' side say to each other.

use outcry_model::{AuctionId, Gift, Refusal};
use serde::{Deserialize, Serialize};

use crate::fact::Acceptance;

/// A numbered message. Each `Bid` gets exactly one `Accepted` or `Refused`, in order, so those need no address.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Message<'a> {
    Bid { claim: Claim, stake: u32, user: &'a str },
    Accepted(Acceptance),
    Refused(Ruling),
    Settle { auction: AuctionId, stake: u32, amount: u64, round: u32, version: u64, gift: Option<Gift> },
    Ended { auction: AuctionId },
}

/// A bid, with all that the wallet's side knows of its bidder in that auction. So an auction needs no table of users.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Claim {
    pub auction: AuctionId,
    pub amount: u64,
    pub round: Option<u32>,
    /// The row of the bid for which the wallet holds money.
    pub held_row: Option<u32>,
    pub has_bid: bool,
    pub wins: u32,
}

/// Why an auction did not take a bid. Journals store this type.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ruling {
    NotFound,
    NotActive,
    RoundNotOpen,
    AlreadyBid,
    AlreadyWon,
    TooLow {
        min_amount: u64,
    },
    TooHigh {
        max_amount: u64,
    },
    /// The bid that it raises has ended meanwhile, so too little was locked. The wallet's side tries afresh.
    Crossed,
}

impl Ruling {
    pub(crate) fn refusal(self) -> Option<Refusal> {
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
