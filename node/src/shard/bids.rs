//! The bids that routers are waiting on: offering them to the engine, in order, and routing their verdicts back.

use std::{collections::VecDeque, sync::Arc};

use foldhash::HashMap;
use outcry_engine::{Bidder, FirstStep, Lookahead};
use outcry_link::{Bids, Connection, Declined, Verdict};
use outcry_types::{Accepted, Admission, BidRequest, Refusal, ShardId, limits};
use slab::Slab;

use super::{Shard, outputs::Outputs};

/// Routers keep well below this. It bounds the shard's memory if there are very many of them.
const MOST_OPEN_BIDS: usize = 1 << 20;
/// How many of one bidder's waiting bids one step offers again.
const OFFERED_AT_ONCE: usize = limits::BATCH_ITEMS;

#[derive(Default)]
pub struct OpenBids {
    requests: Slab<Request>,
    /// How many requests have been taken.
    arrivals: u64,
    unanswered: usize,
    /// The bids that wait for the verdicts of their bidder's earlier ones.
    waiting: HashMap<Bidder, Vec<(Ticket, Admission)>>,
    /// The bidders whose waiting bids are to be offered again, before any new bid.
    ready: VecDeque<Bidder>,
    /// For a pending bid, its repeats.
    repeats: HashMap<Ticket, Vec<Ticket>>,
}

struct Request {
    connection: Connection,
    number: u64,
    arrival: u64,
    bids: Arc<Bids>,
    unanswered: usize,
}

/// A request's place in the slab, over the bid's index in it.
type Ticket = u64;

impl OpenBids {
    pub fn is_full(&self) -> bool {
        self.unanswered >= MOST_OPEN_BIDS
    }

    pub fn is_empty(&self) -> bool {
        self.unanswered == 0
    }

    pub fn unanswered(&self) -> usize {
        self.unanswered
    }

    pub fn arrivals(&self) -> u64 {
        self.arrivals
    }

    pub fn has_ready(&self) -> bool {
        !self.ready.is_empty()
    }

    #[inline]
    fn answer(&mut self, ticket: Ticket, outcome: Result<Accepted, Refusal>, is_stored: bool, outputs: &mut Outputs) {
        self.close(ticket, |Request { connection, number, bids, .. }, index| {
            if tracing::enabled!(tracing::Level::DEBUG) {
                log(bids.get(index as usize), outcome);
            }
            outputs.verdict(connection, Verdict { request: *number, index, outcome, is_stored });
        });
    }

    #[inline(always)]
    fn close(&mut self, ticket: Ticket, tell: impl FnOnce(&Request, u32)) {
        let request = &mut self.requests[(ticket >> 32) as usize];
        tell(request, ticket as u32);
        self.unanswered -= 1;
        request.unanswered -= 1;
        if request.unanswered == 0 {
            self.requests.remove((ticket >> 32) as usize);
        }
    }
}

impl Shard {
    pub(super) fn take_bids(&mut self, connection: Connection, number: u64, bids: Arc<Bids>, admission: Admission) {
        let mut items = Vec::with_capacity(bids.len());
        items.extend(bids.iter());
        if items.len() != bids.len() || !(1..=limits::BATCH_ITEMS).contains(&items.len()) {
            tracing::error!(shard = self.id, "a router sent a malformed batch of bids");
            return connection.close();
        }
        self.bids.unanswered += items.len();
        self.bids.arrivals += 1;
        let (arrival, unanswered) = (self.bids.arrivals, items.len());
        let place = self.bids.requests.insert(Request { connection, number, arrival, bids: bids.clone(), unanswered });
        let (mut credit, mut lookahead) = ((ShardId::MAX, false), Lookahead::new(&self.engine, &items));
        for (&bid, ticket) in items.iter().zip((place as u64) << 32..) {
            lookahead.advance(&self.engine);
            let peer = self.shard_of(bid);
            if credit.0 != peer {
                credit = (peer, self.has_credit(peer));
            }
            self.offer(bid, admission, ticket, credit.1);
        }
    }

    /// Answers the bids on which `peer` has just decided. An acceptance that came from another shard is durable
    /// already, so it need not wait for this shard's commit.
    pub(super) fn take_verdicts(&mut self, peer: ShardId) {
        let (mut verdicts, mut at_once) = (std::mem::take(&mut self.engine.verdicts), Outputs::default());
        self.markers.count_verdicts(peer, verdicts.len());
        let bids = &mut self.bids;
        for outcry_engine::Verdict { ticket, bidder, outcome } in verdicts.drain(..) {
            if let Some(ticket) = ticket {
                let repeats = if bids.repeats.is_empty() { None } else { bids.repeats.remove(&ticket) };
                let repeats = repeats.into_iter().flatten();
                if let Some(outcome) = outcome {
                    let outputs = if peer != self.id && outcome.is_ok() { &mut at_once } else { &mut self.held };
                    bids.answer(ticket, outcome, true, outputs);
                    let repeated = outcome.map(|first| Accepted { duplicate: true, ..first });
                    repeats.for_each(|repeat| bids.answer(repeat, repeated, false, outputs));
                } else {
                    let again = repeats.chain([ticket]).map(|ticket| (ticket, Admission::RAISE));
                    bids.waiting.entry(bidder).or_default().extend(again);
                }
            }
            if !bids.waiting.is_empty() && bids.ready.back() != Some(&bidder) && bids.waiting.contains_key(&bidder) {
                bids.ready.push_back(bidder);
            }
        }
        self.engine.verdicts = verdicts;
        self.release(at_once);
    }

    /// Offers the waiting bids of the next bidder who is ready, so that they leave together. False if there is none.
    pub(super) fn offer_waiting_bids(&mut self) -> bool {
        let Some(bidder) = self.bids.ready.pop_front() else { return false };
        self.engine.is_hurried = !self.markers.is_empty();
        let mut waiting = self.bids.waiting.remove(&bidder).unwrap_or_default();
        waiting.sort_by_key(|&(ticket, _)| (self.bids.requests[(ticket >> 32) as usize].arrival, ticket));
        let rest = waiting.split_off(waiting.len().min(OFFERED_AT_ONCE));
        for (ticket, admission) in waiting {
            let Request { bids, arrival, .. } = &self.bids.requests[(ticket >> 32) as usize];
            let (bids, arrival) = (bids.clone(), *arrival);
            let bid = bids.get(ticket as u32 as usize).expect("a checked batch");
            self.offer(bid, admission, ticket, true);
            let peer = self.shard_of(bid);
            self.markers.wait_also_for(peer, arrival, self.engine.pending_bids(peer));
        }
        self.engine.is_hurried = false;
        if !rest.is_empty() {
            // If some wait again, a verdict is to come, and makes the bidder ready.
            if !self.bids.waiting.contains_key(&bidder) {
                self.bids.ready.push_front(bidder);
            }
            self.bids.waiting.entry(bidder).or_default().extend(rest);
        }
        true
    }

    #[inline(always)]
    fn offer(&mut self, bid: BidRequest<'_>, admission: Admission, ticket: Ticket, credit: bool) {
        match self.engine.bid(bid, admission, ticket, credit) {
            FirstStep::Sent => {}
            FirstStep::Answered(outcome) => self.bids.answer(ticket, outcome, false, &mut self.held),
            FirstStep::Repeats(first) => self.bids.repeats.entry(first).or_default().push(ticket),
            FirstStep::Waits(bidder, admission) => {
                self.bids.waiting.entry(bidder).or_default().push((ticket, admission))
            }
            FirstStep::Declined(bid) => self.bids.close(ticket, |request, index| {
                self.held.declined(&request.connection, Declined { request: request.number, index, bid });
            }),
        }
    }

    #[inline]
    fn shard_of(&self, bid: BidRequest<'_>) -> ShardId {
        bid.auction.slot().shard(self.engine.shards())
    }
}

#[cold]
fn log(bid: Option<BidRequest<'_>>, outcome: Result<Accepted, Refusal>) {
    let Some(BidRequest { auction, user, offer, .. }) = bid else { return };
    let (round, amount) = (outcome.ok().map(|accepted| accepted.round), offer.amount.get());
    tracing::debug!(auctionId = %auction, roundNumber = round, userId = user, amount, ?outcome, "bid");
}
