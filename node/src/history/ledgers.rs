//! Writes the bulk of history: every ledger entry, the indexes of long ledgers, gifts for others, and the journal's summaries.
//!
//! It has one rule: it waits while the node is in a burst, until it is [`LONGEST_LAG`] behind.

use std::{collections::VecDeque, convert::Infallible, sync::Arc, time::Duration};

use outcry_engine::Fact;
use outcry_store::{HistoryPart, Index, LedgerStep, StoreError};
use outcry_types::{LedgerEntry, ShardId};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep, timeout_at};

use super::{
    follower::{Follower, Place, Projection},
    progress::{LedgersWritten, Progress},
    summaries::{List, Summarizer},
};
use crate::{burst::CALM, context::Context, measured::measured};

/// What outlasts this is no burst but the normal load, and history has to follow it.
pub const LONGEST_LAG: Duration = Duration::from_secs(30);
/// A step ends when its entries fill this much memory. The more it has, the more of them share each write.
const STEP_BYTES: usize = 12 << 20;
/// The same for rows of indexes, which are written one by one.
const STEP_INDEXED: usize = 40_000;
/// And for the ids of payments: in CQL, this many give each partition a batch of 64.
const STEP_PAYMENTS: usize = 65_536;
/// And for old auctions, the largest of which take half a megabyte.
const STEP_AUCTIONS: usize = 256;
/// How long new batches are left to gather into one step, unless a reader is waiting.
const GATHER: Duration = Duration::from_secs(1);
/// Even then, they gather for this many times as long as the last step took, so that readers cannot keep a store busy.
const LEAST_GATHER_STEPS: u32 = 3;

#[derive(Default, Serialize, Deserialize)]
pub struct Ledgers {
    peers: Vec<Peer>,
    summarizer: Summarizer,
}

/// The dealings with one shard: the messages received from it, and the bids sent to it. A verdict does not name its bid,
/// but they come in order.
#[derive(Default, Serialize, Deserialize)]
struct Peer {
    received: u64,
    sent: u64,
    decided: u64,
    /// The locks that are indexed if they are accepted, each with its place in the order.
    openings: VecDeque<(u64, LedgerEntry)>,
}

pub async fn write(context: Arc<Context>, shard: ShardId, progress: Arc<Progress>) {
    let lag = metrics::gauge!("outcry_history_lag_seconds", "shard" => shard.to_string());
    let mut follower = Follower::new(context, shard, lag);
    loop {
        let failure = follow(&mut follower, &progress).await;
        follower.rest_after(failure).await;
    }
}

pub async fn follow(follower: &mut Follower<Ledgers>, progress: &Progress) -> Result<Infallible, StoreError> {
    let (context, shard) = (follower.context.clone(), follower.shard);
    follower.resume().await?;
    let (mut end, mut took) = (progress.end(), Duration::ZERO);
    loop {
        progress.ledgers.set(follower.state.written(follower.position()));
        if follower.position() >= end {
            while follower.position() >= progress.end() {
                follower.caught_up();
                progress.grown.notified().await;
            }
            follower.fell_behind();
            let gathered = Instant::now() + GATHER;
            sleep(GATHER.min(took * LEAST_GATHER_STEPS)).await;
            let _ = timeout_at(gathered, progress.hurry.notified()).await;
        }
        while follower.report_lag() < LONGEST_LAG && context.burst.is_on() {
            sleep(CALM).await;
        }
        let _room = context.history_steps.acquire().await;
        let (store, started) = (&context.store, Instant::now());
        let write = |step, mark| measured("write_history", store.write_ledgers(shard, LedgerStep { mark, ..step }));
        end = progress.end();
        follower.step(end, write).await?;
        took = started.elapsed();
    }
}

impl Projection for Ledgers {
    const PART: HistoryPart = HistoryPart::Ledgers;
    type Step = LedgerStep;

    #[inline]
    fn add(&mut self, step: &mut LedgerStep, fact: Fact<'_>, Place { shards, position, time }: Place) {
        let entry = fact.ledger_entry(time, position);
        if let Some(entry) = &entry {
            step.entries.push(entry);
            self.summarizer.add(List::Ledger, entry.kind as u8, entry.auction, time);
            if entry.sale.as_ref().is_some_and(|sale| sale.dedication.recipient.is_some()) {
                step.received.extend(entry.award().and_then(|award| Some((award.other_recipient()?.into(), award))));
            }
        }
        if let Some((kind, auction)) = fact.log_subject() {
            self.summarizer.add(List::Events, kind as u8, auction, time);
        }
        let is_refusal = entry.as_ref().is_some_and(LedgerEntry::refuses_bid);
        step.payments.extend(fact.later_payment());
        let indexed = entry.filter(|entry| entry.number > UNINDEXED_ENTRIES);
        self.peers.resize_with(shards.into(), Peer::default);
        match fact {
            Fact::BidSent { auction, .. } => {
                let peer = &mut self.peers[usize::from(auction.slot().shard(shards))];
                peer.sent += 1;
                peer.openings.extend(indexed.filter(LedgerEntry::opens_bid).map(|lock| (peer.sent, lock.into_owned())));
            }
            Fact::BidAccepted { peer, .. } => {
                if let Some((_, lock)) = self.peers[usize::from(peer)].decide() {
                    index(step, lock);
                }
            }
            Fact::BidReleased { auction, .. } => {
                let peer = &mut self.peers[usize::from(auction.slot().shard(shards))];
                // What is not released stays locked for the user's next bid, which was sent right behind this one.
                if let Some((place, lock)) = peer.decide().filter(|_| !is_refusal) {
                    peer.openings.push_front((place + 1, lock));
                }
            }
            Fact::BidEnded { .. } => indexed.into_iter().for_each(|ending| index(step, ending.into_owned())),
            Fact::Received { peer, count } => self.peers[usize::from(peer)].received = count,
            Fact::AuctionStored { auction, .. } => {
                let contents = postcard::to_stdvec(&auction).expect("plain data");
                step.auctions.push(((auction.id.index(), auction.version), contents));
            }
            Fact::Time(_)
            | Fact::TakenOver { .. }
            | Fact::SteppedDown
            | Fact::Restored { .. }
            | Fact::PaymentsAged { .. }
            | Fact::AuctionDropped { .. }
            | Fact::AuctionRecalled { .. }
            | Fact::Logged(_)
            | Fact::Displaced { .. }
            | Fact::DifferenceRefunded { .. }
            | Fact::ChargedBack { .. }
            | Fact::DebtRecovered { .. }
            | Fact::Frozen { .. }
            | Fact::VoidingStarted { .. }
            | Fact::VoidSent { .. }
            | Fact::VoidingEnded { .. }
            | Fact::Reversed { .. }
            | Fact::RevocationHeard { .. }
            | Fact::CollectionEdited { .. }
            | Fact::AuctionEdited { .. }
            | Fact::Paused { .. }
            | Fact::Resumed { .. }
            | Fact::RoundProlonged { .. }
            | Fact::Dedicated { .. }
            | Fact::Voided { .. }
            | Fact::Revoked { .. }
            | Fact::Acknowledged { .. }
            | Fact::Deposited { .. }
            | Fact::Withdrawn { .. }
            | Fact::StakesClosed { .. }
            | Fact::StakesForgotten { .. }
            | Fact::CollectionCreated { .. }
            | Fact::AuctionCreated { .. }
            | Fact::RoundStarted { .. }
            | Fact::BidPlaced { .. }
            | Fact::BidRaised { .. }
            | Fact::BidRefused { .. }
            | Fact::RoundExtended { .. }
            | Fact::RoundClosed { .. }
            | Fact::Cancelled { .. }
            | Fact::Won { .. }
            | Fact::Outbid { .. }
            | Fact::Refunded { .. }
            | Fact::Settled { .. }
            | Fact::Ended { .. }
            | Fact::Numbered { .. }
            | Fact::Outage { .. }
            | Fact::TimeSetBack { .. }
            | Fact::IdsAhead { .. }
            | Fact::WithdrawalRefused { .. } => {}
        }
    }

    fn end_batch(&mut self, step: &mut LedgerStep, position: u64) {
        self.summarizer.end_batch(position, &mut step.summaries);
    }

    fn is_full(step: &LedgerStep) -> bool {
        step.entries.size() >= STEP_BYTES
            || step.indexed.len() + step.received.len() >= STEP_INDEXED
            || step.payments.len() >= STEP_PAYMENTS
            || step.auctions.len() >= STEP_AUCTIONS
    }
}

/// The first entries of a ledger are in no index, and a reader sifts them all. Most users never have more, so that
/// their bids cost a store nothing but their entries. Stored history depends on it.
pub const UNINDEXED_ENTRIES: u64 = 256;

/// The indexes that an entry belongs in, unless it is the lock of a bid that was refused.
pub fn indexes(entry: &LedgerEntry) -> impl Iterator<Item = Index> + use<> {
    let (opens, is_gift) = (entry.opens_bid(), entry.ending.is_some_and(|ending| ending.gift.is_some()));
    let auction = entry.auction.filter(|_| opens || entry.ending.is_some());
    [auction.map(Index::Auction), opens.then_some(Index::Bids), is_gift.then_some(Index::Gifts)].into_iter().flatten()
}

fn index(step: &mut LedgerStep, entry: LedgerEntry) {
    step.indexed.extend(indexes(&entry).map(|index| (index, entry.clone())));
}

impl Ledgers {
    fn written(&self, position: u64) -> LedgersWritten {
        let undecided = self.peers.iter().filter_map(|peer| peer.openings.front());
        let indexed = undecided.map(|(_, lock)| lock.position).min().unwrap_or(position);
        LedgersWritten { position, indexed, received: self.peers.iter().map(|peer| peer.received).sum() }
    }
}

impl Peer {
    /// The oldest bid has its verdict. Gives its lock, if that is one to index.
    #[inline]
    fn decide(&mut self) -> Option<(u64, LedgerEntry)> {
        self.decided += 1;
        self.openings.pop_front_if(|(place, _)| *place == self.decided)
    }
}
