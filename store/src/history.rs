//! What is written to history, and how its lists are named.

use std::ops::Range;

use outcry_types::{AuctionId, Award, LedgerEntry, ShardId};
use serde::{Deserialize, Serialize};

use crate::{Entries, batch::Tip};

/// History has two parts, each with a mark of its own, so that awards never wait behind the bulk of ledger entries.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum HistoryPart {
    Ledgers,
    Awards,
}

impl HistoryPart {
    pub const ALL: [Self; 2] = [Self::Ledgers, Self::Awards];

    /// Names the part in the stores, and in metrics.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ledgers => "ledgers",
            Self::Awards => "awards",
        }
    }
}

/// How far a part of history has followed a journal. The default is its start.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HistoryMark {
    pub tip: Tip,
    /// What the writer needs to go on from there.
    pub state: Vec<u8>,
}

/// What a run of whole batches adds to the ledgers.
#[derive(Debug, Clone, Default)]
pub struct LedgerStep {
    pub entries: Entries,
    /// An entry is in two indexes at most.
    pub indexed: Vec<(Index, LedgerEntry)>,
    /// Gifts for others, each after its recipient, who may belong to any shard or have no wallet.
    pub received: Vec<(String, Award)>,
    pub summaries: Vec<SummaryRow>,
    pub payments: Vec<PaymentRow>,
    /// Auctions that are about to leave memory, in bytes that only the node can read.
    pub auctions: Vec<(AuctionKey, Vec<u8>)>,
    /// Where the run ends.
    pub mark: HistoryMark,
}

/// The digest of a payment's wallet and request id, and the terms that a repeat must match, which are below 2^63.
pub type PaymentRow = ([u8; 16], u64);

/// An auction's index on its shard, and its version.
pub type AuctionKey = (u32, u64);

/// What one span of a journal holds, in a few hundred bytes at most. Only the node can read them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SummaryRow {
    pub level: u8,
    pub number: u64,
    pub contents: Vec<u8>,
}

/// What a run of whole batches adds to the winners and the awards.
#[derive(Debug, Clone, Default)]
pub struct AwardStep {
    pub winners: Vec<Award>,
    /// Paid awards, with their numbers on this shard.
    pub awards: Vec<(u64, Award)>,
    /// Where the run ends.
    pub mark: HistoryMark,
}

/// Whose ledger is read.
#[derive(Debug, Clone)]
pub struct Owner {
    pub shard: ShardId,
    pub wallet: u32,
    pub user: String,
}

/// Some of a ledger's entries, which can be read without passing over the others.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Index {
    /// The captures.
    Gifts,
    /// The lock that opened each bid.
    Bids,
    /// Those locks in one auction, each followed by the capture or refund that ended its bid.
    Auction(AuctionId),
}

impl Index {
    /// Names the index in the stores. No name starts with another.
    pub(crate) fn name(self) -> String {
        match self {
            Self::Gifts => "gifts".into(),
            Self::Bids => "bids".into(),
            Self::Auction(auction) => auction.to_string(),
        }
    }
}

/// Up to `limit` of the entries of an index that have these numbers.
#[derive(Debug, Clone)]
pub struct IndexRange {
    pub index: Index,
    pub numbers: Range<u64>,
    pub newest_first: bool,
    pub limit: usize,
}
