//! One shard's state, and the path by which facts change it.

use outcry_types::{
    Actor, AuctionEvent, EntryKind, ExtensionReason, LogEvent, LogKind, Millis, RefundReason, Refusal, Sale, ShardId,
    Shortage, Totals,
};
use serde::{Deserialize, Serialize};

use crate::{
    Fact, Garbled, Verdict,
    auction::Catalog,
    outbox::Peer,
    table::Digests,
    wallet::{WARM_ITEMS, Wallets},
};

/// Reading a batch from the store costs a restart about as much as applying this many facts.
const BATCH_FACTS: u64 = 20;

#[derive(Serialize, Deserialize)]
pub struct Engine {
    pub(crate) shard: ShardId,
    pub(crate) now: Millis,
    pub(crate) peers: Vec<Peer>,
    pub(crate) wallets: Wallets,
    pub(crate) catalog: Catalog,
    pub(crate) numbers: Digests,
    /// How many awards were paid in batches of format 1. A cursor of that format counts more only if they were lost.
    pub captures_of_format_1: u64,
    #[serde(skip)]
    batch: Batch,
    /// Verdicts on this shard's bids, for the caller to take.
    #[serde(skip)]
    pub verdicts: Vec<Verdict>,
    /// For the caller to take, and to publish once they are durable.
    #[serde(skip)]
    pub events: Vec<AuctionEvent>,
    /// Whether a close waits for this shard. A bid that cannot be sent is then refused at once, though a verdict on
    /// its user's pending bids might have given it another refusal: waiting for each would let one user hold the close.
    #[serde(skip)]
    pub is_hurried: bool,
    /// The work of a replay, in facts, since the engine was made or restored, or last took a snapshot.
    #[serde(skip)]
    pub(crate) facts_since_snapshot: u64,
    /// Until there are this many, no snapshot is due.
    #[serde(skip)]
    pub(crate) next_snapshot_check: u64,
    /// Set by the caller. Meanwhile no wallet, collection or auction is made; a replay still makes them all.
    #[serde(skip)]
    pub shortage: Option<Shortage>,
    /// Holds a stored name while a fact borrows it.
    #[serde(skip)]
    pub(crate) name_buffer: String,
}

/// The facts since the last seal.
#[derive(Default)]
struct Batch {
    bytes: Vec<u8>,
    time: Option<Millis>,
    has_awards: bool,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Gauges {
    pub money_locked: u128,
    pub active_bids: u64,
    /// Captures and refunds that are owed and not yet sent.
    pub settlements_owed: u64,
    /// Messages that other shards have not acknowledged.
    pub backlog: u64,
}

impl Engine {
    pub fn new(shard: ShardId, shards: u16) -> Self {
        Self {
            shard,
            now: 0,
            peers: (0..shards).map(|_| Peer::default()).collect(),
            wallets: Wallets::new(shards),
            catalog: Catalog::default(),
            numbers: Digests::default(),
            captures_of_format_1: 0,
            batch: Batch::default(),
            verdicts: Vec::new(),
            events: Vec::new(),
            is_hurried: false,
            facts_since_snapshot: 0,
            next_snapshot_check: 0,
            shortage: None,
            name_buffer: String::new(),
        }
    }

    pub fn shards(&self) -> u16 {
        self.peers.len() as u16
    }

    pub fn now(&self) -> Millis {
        self.now
    }

    /// The shard's clock runs backwards only by [`Self::set_time_back`].
    pub fn set_time(&mut self, now: Millis) {
        self.now = self.now.max(now);
    }

    /// Does one bounded piece of the work that time or acknowledgements have made due; false if there was none.
    pub fn work(&mut self) -> bool {
        self.start_next_auction() || self.void_some() || self.settle_some() || self.forget_stakes()
    }

    /// When [`Self::work`] next has something to do, unless a message comes first.
    pub fn next_work_time(&self) -> Option<Millis> {
        self.next_start().into_iter().chain(self.wallets.next_forgetting()).min()
    }

    pub(crate) fn check_room(&self) -> Result<(), Refusal> {
        self.shortage.map_or(Ok(()), |shortage| Err(Refusal::NoRoom(shortage)))
    }

    /// The size of the facts that [`Self::seal`] would return.
    pub fn unsealed_bytes(&self) -> usize {
        self.batch.bytes.len()
    }

    /// Whether one of those facts is a win or a capture.
    pub fn has_unsealed_awards(&self) -> bool {
        self.batch.has_awards
    }

    /// Ends the batch, and hands its facts to `store`. Nothing that they caused may be shown before they are durable.
    pub fn seal<T>(&mut self, store: impl FnOnce(&[u8]) -> T) -> T {
        self.stamp();
        for peer in 0..self.shards() {
            let Peer { outbox, journaled_acknowledged, .. } = &mut self.peers[usize::from(peer)];
            outbox.close_parcel();
            let count = outbox.acknowledged();
            if count > *journaled_acknowledged && peer != self.shard {
                self.record(Fact::Acknowledged { peer, count });
            }
        }
        let stored = store(&self.batch.bytes);
        self.batch.bytes.clear();
        (self.batch.time, self.batch.has_awards) = (None, false);
        self.facts_since_snapshot += BATCH_FACTS;
        stored
    }

    /// Applies a stored batch.
    pub fn replay(&mut self, format: u16, facts: &[u8]) -> Result<(), Garbled> {
        let mut facts = Fact::decode_all(format, facts).peekable();
        let mut some = Vec::new();
        while facts.peek().is_some() {
            for fact in facts.by_ref().take(WARM_ITEMS) {
                some.push(fact?);
            }
            self.wallets.warm_facts(&some);
            some.drain(..).for_each(|fact| self.apply(fact));
        }
        if format == 1 {
            self.captures_of_format_1 = self.captures();
        }
        self.peers.iter_mut().for_each(|peer| peer.outbox.close_parcel());
        self.events.clear();
        self.facts_since_snapshot += BATCH_FACTS;
        Ok(())
    }

    pub fn totals(&self) -> Totals {
        self.wallets.totals()
    }

    /// Captures and refunds that are owed and not yet sent.
    pub fn settlements_owed(&self) -> u64 {
        self.catalog.settlements_owed()
    }

    pub fn gauges(&self) -> Gauges {
        let (active_bids, settlements_owed) = (self.catalog.active_bids(), self.settlements_owed());
        let backlog = self.peers.iter().map(|peer| peer.outbox.backlog()).sum();
        Gauges { money_locked: self.totals().locked, active_bids, settlements_owed, backlog }
    }

    /// Journals a fact, and applies it. The caller has checked everything: this cannot fail.
    #[inline(always)]
    pub(crate) fn record(&mut self, fact: Fact<'_>) {
        self.stamp();
        fact.encode(&mut self.batch.bytes);
        self.apply(fact);
    }

    pub(crate) fn log(&mut self, actor: Option<&Actor>, kind: LogKind) {
        self.record(Fact::Logged(Box::new(LogEvent { kind, actor: actor.cloned() })));
    }

    #[inline(always)]
    fn stamp(&mut self) {
        if self.batch.time.replace(self.now) != Some(self.now) {
            Fact::Time(self.now).encode(&mut self.batch.bytes);
        }
    }

    #[inline(always)]
    fn apply(&mut self, fact: Fact<'_>) {
        self.facts_since_snapshot += 1;
        let (now, wallets) = (self.now, &mut self.wallets);
        match fact {
            Fact::Time(time) => self.now = time,
            Fact::TakenOver { .. } | Fact::SteppedDown | Fact::Logged(_) | Fact::Displaced { .. } => {}
            Fact::Received { peer: from, count } => {
                let peer = &mut self.peers[usize::from(from)];
                peer.received = count;
                if from == self.shard {
                    peer.outbox.acknowledge(count);
                }
            }
            Fact::Acknowledged { peer, count } => {
                self.acknowledge(peer, count);
                self.peers[usize::from(peer)].journaled_acknowledged = count;
            }

            Fact::Deposited { entry, .. } => {
                wallets.remember(&fact);
                wallets.post(EntryKind::Deposit, entry);
            }
            Fact::Withdrawn { entry, .. } => {
                wallets.remember(&fact);
                wallets.post(EntryKind::Withdrawal, entry);
            }
            Fact::WithdrawalRefused { .. } => wallets.remember(&fact),
            Fact::PaymentsAged { position, filter_rows } => wallets.payments_aged(position, filter_rows),
            Fact::BidSent { entry, auction, stake, offer, request_id, extras } => {
                let peer = auction.slot().shard(self.peers.len() as u16);
                let bid = wallets.bid_sent(peer, entry, (auction, stake), (offer, request_id, extras.as_deref()), now);
                self.peers[usize::from(peer)].outbox.push_bid(bid, stake, entry.user, extras);
            }
            Fact::BidAccepted { peer, acceptance } => wallets.bid_accepted(peer, acceptance),
            Fact::BidReleased { entry, auction, .. } => {
                wallets.bid_released(auction.slot().shard(self.peers.len() as u16), entry);
            }
            Fact::BidEnded { entry, auction, stake, ending, sale } => {
                self.batch.has_awards |= ending.gift.is_some();
                wallets.bid_ended(entry, (auction, stake), ending, sale.map_or(entry.amount, |sale| sale.bid_amount));
            }
            Fact::DifferenceRefunded { entry, .. } => wallets.post(EntryKind::Refund, entry),
            Fact::StakesClosed { auction } => wallets.stakes_closed(auction, now),
            Fact::StakesForgotten { auction } => {
                wallets.stakes_forgotten(auction, self.peers.iter().map(|peer| peer.received).sum())
            }
            Fact::ChargedBack { entry, amount, .. } => {
                wallets.remember(&fact);
                wallets.charged_back(entry, amount);
            }
            Fact::DebtRecovered { entry } => wallets.debt_recovered(entry),
            Fact::Frozen { entry, frozen } => wallets.frozen(entry, frozen),
            Fact::VoidingStarted { wallet, all, actor } => wallets.voiding_started(wallet, all, *actor),
            Fact::VoidSent { wallet, auction, row } => self.void_sent(wallet, auction, row),
            Fact::VoidingEnded { wallet } => wallets.voiding_ended(wallet),
            Fact::Reversed { entry, .. } => wallets.post(EntryKind::Reversal, entry),

            Fact::CollectionCreated { collection, receipt } => self.catalog.collection_created(*collection, receipt),
            Fact::AuctionCreated { id, number, collection, settings, receipt } => {
                self.catalog.auction_created(id, number, collection, *settings, receipt);
            }
            Fact::CollectionEdited { collection } => self.catalog.collection_edited(*collection),
            Fact::AuctionEdited { auction, settings } => self.auction_edited(auction, *settings),
            Fact::Paused { auction } => self.paused(auction),
            Fact::Resumed { auction, ends_at } => self.resumed(auction, ends_at),
            Fact::RoundStarted { auction, starts_at, ends_at, gifts } => {
                self.round_started(auction, starts_at, ends_at, gifts);
            }
            Fact::BidPlaced { auction, home, stake, user, amount } => {
                self.bid_placed(auction, home, stake, user, amount)
            }
            Fact::BidRaised { auction, row, amount } => self.bid_raised(auction, row, amount),
            Fact::BidRefused { home, refusal } => self.bid_refused(home, refusal),
            Fact::Dedicated { auction, row, dedication } => self.dedicated(auction, row, &dedication),
            Fact::RoundExtended { auction, ends_at } => self.round_extended(auction, ends_at, ExtensionReason::Bid),
            Fact::RoundProlonged { auction, ends_at } => self.round_prolonged(auction, ends_at),
            Fact::RoundClosed { auction, winner_count, losers_refunded, last } => {
                self.round_closed(auction, winner_count, losers_refunded, last);
            }
            Fact::Cancelled { auction } => self.cancelled(auction),
            Fact::Won { auction, row, amount, round, gift, sale, .. } => {
                self.batch.has_awards = true;
                self.won(auction.index(), row, round, (gift, amount, Sale::or_plain(sale.as_deref(), amount, now)));
            }
            Fact::Outbid { auction, row } => self.taken_out(auction, row, RefundReason::Outbid),
            Fact::Voided { auction, row } => self.taken_out(auction, row, RefundReason::Voided),
            Fact::Refunded { auction, from, to } => self.refunded(auction, from..to),
            Fact::Settled { auction } => self.settled(auction),
            Fact::Ended { auction } => self.ended(auction),
            Fact::AuctionStored { auction, position } => self.catalog.auction_stored(&auction, position),
            Fact::AuctionDropped { auction } => self.catalog.auction_dropped(auction),
            Fact::AuctionRecalled { auction } => self.catalog.auction_recalled(*auction),
            Fact::Revoked { auction, serial, user, refund } => self.revoked(auction, serial, user, refund),
            Fact::RevocationHeard { gift } => self.catalog.revocation_heard(gift),

            Fact::Numbered { entity_type, uuid, number } => self.numbered(entity_type, uuid, number),

            Fact::Outage { started_at, ended_at } => self.outage_ended(started_at, ended_at),
            Fact::TimeSetBack { to } => self.time_set_back(to),
            Fact::Restored { id } => self.catalog.restored(id),
            Fact::IdsAhead { by_ms } => self.catalog.ids_ahead_ms = by_ms,
        }
    }
}
