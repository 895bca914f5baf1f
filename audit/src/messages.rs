//! The messages between shards: what one journal's facts oblige another's to show.

use std::collections::VecDeque;

use outcry_types::{Acceptance, AuctionId, Extras, Gift, Millis, Offer, RefundReason, Sale};

/// From one shard to another.
#[derive(Default)]
pub struct Channel {
    pub sent: u64,
    pub waiting: VecDeque<Message>,
}

#[derive(Clone)]
pub enum Message {
    Bid(SentBid),
    Accepted(Acceptance),
    Refused,
    Settlement(Settlement),
    Reversal { user: Digest, amount: u64 },
    Notice(Notice),
}

/// A shard to which it makes no difference records no fact.
#[derive(Clone, Copy)]
pub enum Notice {
    Ended(AuctionId),
    IdsAhead(Millis),
    Revoked(Gift),
    Void { auction: AuctionId, row: u32 },
}

/// A bid whose money is locked.
#[derive(Clone)]
pub struct SentBid {
    pub auction: AuctionId,
    pub user: Digest,
    pub stake: u32,
    pub offer: Offer,
    pub extras: Option<Box<Extras>>,
    /// Whether it counts on money that is locked for an accepted bid.
    pub is_raise: bool,
    /// Whether it was sent together with the user's bid before. It is then also a raise if that one is accepted.
    pub follows: bool,
}

#[derive(Clone)]
pub struct Settlement {
    pub auction: AuctionId,
    pub stake: u32,
    /// What was bid.
    pub amount: u64,
    pub paddle: u64,
    pub round: u32,
    pub outcome: Outcome,
}

#[derive(Clone, PartialEq)]
pub enum Outcome {
    Won(Box<Win>),
    Refunded(RefundReason),
}

#[derive(Clone, PartialEq)]
pub struct Win {
    pub gift: Gift,
    /// The winner whom the auction named.
    pub user: Digest,
    pub price: u64,
    pub sale: Sale,
}

/// Stands for an id, so that tens of millions fit in memory.
pub type Digest = [u8; 16];

pub fn digest(scope: u32, id: &[u8]) -> Digest {
    siphasher::sip128::SipHasher13::new_with_keys(scope.into(), 0).hash(id).as_bytes()
}

impl Channel {
    pub fn applied(&self) -> u64 {
        self.sent - self.waiting.len() as u64
    }
}
