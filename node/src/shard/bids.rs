//! The bids that routers are waiting on: offering them to the engine, in order, and routing their verdicts back.

use std::{
    collections::{BTreeMap, VecDeque, hash_map::Entry},
    sync::Arc,
};

use outcry_engine::{Bidder, Bidding, Decided, WARM_ITEMS};
use outcry_link::{Bids, Connection, Peer, Verdict};
use outcry_types::{Accepted, BidRequest, ForwardedBid, Refusal, ShardId, limits};
use slab::Slab;
use tokio::time::Instant;

use super::{
    Shard,
    outputs::{Output, Outputs},
    peers::RESEND,
};

/// Routers keep well below this. It bounds the shard's memory if there are very many of them.
const MOST_OPEN_BIDS: usize = 1 << 20;
/// Lists of questions that may await one shard's opinion. A dead shard must not fill the whole allowance.
const MOST_INQUIRIES: usize = 4096;

#[derive(Default)]
pub struct OpenBids {
    requests: Slab<Request>,
    unanswered: usize,
    /// The bids that wait for an earlier one of the same bidder.
    queues: foldhash::HashMap<Bidder, VecDeque<Ticket>>,
    /// Unfunded bids that have not been asked about yet, by the auction's shard.
    unasked: BTreeMap<ShardId, Inquiry>,
    /// Those that have, by number, with the shard that was asked.
    asked: BTreeMap<u64, (ShardId, Inquiry)>,
    inquiries: u64,
    ask_again_at: Option<Instant>,
}

struct Request {
    connection: Connection,
    number: u64,
    bids: Arc<Bids>,
    unanswered: usize,
}

#[derive(Default)]
struct Inquiry {
    questions: Vec<ForwardedBid>,
    tickets: Vec<Ticket>,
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

    pub fn next_question(&self) -> Option<Instant> {
        self.ask_again_at
    }

    #[inline]
    fn answer(&mut self, ticket: Ticket, outcome: Result<Accepted, Refusal>, outputs: &mut Outputs) {
        let (place, index) = ((ticket >> 32) as usize, ticket as u32);
        let request = &mut self.requests[place];
        if tracing::enabled!(tracing::Level::DEBUG) {
            log(request.bids.get(index as usize), outcome);
        }
        outputs.verdict(&request.connection, Verdict { request: request.number, index, outcome });
        self.unanswered -= 1;
        request.unanswered -= 1;
        if request.unanswered == 0 {
            self.requests.remove(place);
        }
    }
}

impl Shard {
    pub(super) fn take_bids(&mut self, connection: Connection, number: u64, bids: Arc<Bids>) {
        let mut items = Vec::with_capacity(bids.len());
        items.extend(bids.iter());
        if items.len() != bids.len() || !(1..=limits::BATCH_ITEMS).contains(&items.len()) {
            tracing::error!(shard = self.id, "a router sent a malformed batch of bids");
            return connection.close();
        }
        self.bids.unanswered += items.len();
        let place =
            self.bids.requests.insert(Request { connection, number, bids: bids.clone(), unanswered: items.len() });
        let mut tickets = (place as u64) << 32..;
        let mut credit = (ShardId::MAX, false);
        for some in items.chunks(WARM_ITEMS) {
            self.engine.warm_bids(some);
            for (&bid, ticket) in some.iter().zip(&mut tickets) {
                let peer = self.shard_of(bid);
                if credit.0 != peer {
                    credit = (peer, self.has_credit(peer));
                }
                if let Some(bidder) = self.offer(bid, ticket, credit.1) {
                    self.bids.queues.entry(bidder).or_default().push_back(ticket);
                }
            }
        }
        self.ask();
    }

    /// Answers the bids that the engine has decided, and offers those that waited behind them. An acceptance that
    /// came from another shard is `durable` already, so it need not wait for this shard's commit.
    pub(super) fn take_verdicts(&mut self, durable: bool) {
        let (mut decided, mut at_once) = (std::mem::take(&mut self.engine.decided), Outputs::default());
        for Decided { ticket, bidder, outcome } in decided.drain(..) {
            match (ticket, outcome) {
                (Some(ticket), Some(outcome)) => {
                    self.bids.answer(
                        ticket,
                        outcome,
                        if durable && outcome.is_ok() { &mut at_once } else { &mut self.held },
                    );
                }
                (Some(ticket), None) => self.bids.queues.entry(bidder).or_default().push_front(ticket),
                (None, _) => {}
            }
            if !self.bids.queues.is_empty() {
                self.offer_queued(bidder);
            }
        }
        self.engine.decided = decided;
        at_once.release(&self.context, self.id);
        self.ask();
    }

    pub(super) fn take_opinions(&mut self, (epoch, number): (u64, u64), refusals: Vec<Refusal>) {
        let is_ours = |(_, inquiry): &(_, Inquiry)| epoch == self.epoch && inquiry.tickets.len() == refusals.len();
        if self.bids.asked.get(&number).is_some_and(is_ours)
            && let Some((_, inquiry)) = self.bids.asked.remove(&number)
        {
            for (ticket, refusal) in inquiry.tickets.into_iter().zip(refusals) {
                self.bids.answer(ticket, Err(refusal), &mut self.held);
            }
        }
    }

    /// Questions and opinions may be lost, so those that are open are repeated now and then.
    pub(super) fn ask_again(&mut self, now: Instant) {
        if self.bids.ask_again_at.is_some_and(|time| time <= now) {
            self.bids.ask_again_at = (!self.bids.asked.is_empty()).then(|| now + RESEND);
            for (&number, (peer, inquiry)) in
                self.bids.asked.iter().take(if self.held.is_full() { 0 } else { usize::MAX })
            {
                self.held.push(Output::Peer(*peer, inquiry.frame(self.epoch, number)));
            }
        }
    }

    /// Returns the bidder if the bid must wait behind another of theirs.
    #[inline(always)]
    fn offer(&mut self, bid: BidRequest<'_>, ticket: Ticket, credit: bool) -> Option<Bidder> {
        match self.engine.bid(bid, ticket, credit) {
            Bidding::Sent => {}
            Bidding::Behind(bidder) => return Some(bidder),
            Bidding::Answered(outcome) => self.bids.answer(ticket, outcome, &mut self.held),
            Bidding::Unfunded(question) => {
                let inquiry = self.bids.unasked.entry(self.shard_of(bid)).or_default();
                inquiry.questions.push(question);
                inquiry.tickets.push(ticket);
            }
        }
        None
    }

    fn offer_queued(&mut self, bidder: Bidder) {
        let Entry::Occupied(entry) = self.bids.queues.entry(bidder) else { return };
        let mut queue = entry.remove();
        while let Some(&ticket) = queue.front() {
            let bids = self.bids.requests[(ticket >> 32) as usize].bids.clone();
            if self.offer(bids.get(ticket as u32 as usize).expect("a checked batch"), ticket, true).is_some() {
                self.bids.queues.insert(bidder, queue);
                return;
            }
            queue.pop_front();
        }
    }

    fn ask(&mut self) {
        while let Some((peer, inquiry)) = self.bids.unasked.pop_first() {
            let asked = &self.bids.asked;
            if asked.len() >= MOST_INQUIRIES
                && asked.values().filter(|(other, _)| *other == peer).count() >= MOST_INQUIRIES
            {
                inquiry
                    .tickets
                    .into_iter()
                    .for_each(|ticket| self.bids.answer(ticket, Err(Refusal::Unavailable), &mut self.held));
                continue;
            }
            self.bids.inquiries += 1;
            self.held.push(Output::Peer(peer, inquiry.frame(self.epoch, self.bids.inquiries)));
            self.bids.asked.insert(self.bids.inquiries, (peer, inquiry));
            self.bids.ask_again_at.get_or_insert_with(|| Instant::now() + RESEND);
        }
    }

    #[inline]
    fn shard_of(&self, bid: BidRequest<'_>) -> ShardId {
        bid.auction.slot().shard(self.engine.shards())
    }
}

impl Inquiry {
    fn frame(&self, epoch: u64, number: u64) -> Peer {
        Peer::Questions { id: (epoch, number), questions: self.questions.clone() }
    }
}

#[cold]
fn log(bid: Option<BidRequest<'_>>, outcome: Result<Accepted, Refusal>) {
    let Some(BidRequest { auction, user, offer, .. }) = bid else { return };
    let round = outcome.ok().map(|accepted| accepted.round);
    tracing::debug!(auctionId = %auction, roundNumber = round, userId = user, amount = offer.amount.get(), ?outcome, "bid");
}
