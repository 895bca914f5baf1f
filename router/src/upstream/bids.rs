//! Sorts bids into one batch for each shard, and hands the verdicts back to whoever sent the bids.

use std::{
    collections::BTreeMap,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use outcry_link::Bids;
use outcry_types::{Accepted, Admission, BidRequest, Refusal, ShardId, Slot, limits};
use smallvec::SmallVec;

use super::{
    Upstream,
    request::{Request, Work},
};
use crate::mailbox::Mailbox;

/// These lists have room for one in place, since people bid one at a time.
type Tickets = SmallVec<Ticket, 1>;
type Verdicts = SmallVec<Verdict, 1>;

pub type Outcome = Result<Accepted, Refusal>;

/// Sorts one sender's bids by the shard of their wallets.
pub struct Batcher<'a> {
    upstream: &'a Upstream,
    sender: &'a Arc<Mailbox<Delivery>>,
    expected_bids: usize,
    /// By shard.
    open: SmallVec<Option<(Bids, Tickets)>, 2>,
    pushed: usize,
}

/// Verdicts for one sender, with the batch that their answers are written from.
pub struct Delivery {
    bids: Arc<Bids>,
    verdicts: Verdicts,
}

/// Bids on their way to one shard, maybe from many senders.
#[derive(Default)]
pub(super) struct Batch {
    pub bids: Arc<Bids>,
    pub admission: Admission,
    /// One for each bid.
    tickets: Tickets,
    senders: SmallVec<Arc<Mailbox<Delivery>>, 1>,
    unanswered: usize,
}

#[derive(Clone, Copy)]
struct Ticket {
    tag: u32,
    sender: u16,
    is_answered: bool,
}

struct Verdict {
    index: u32,
    tag: u32,
    outcome: Outcome,
    is_stored: bool,
}

impl<'a> Batcher<'a> {
    /// Each bid that is pushed gets exactly one verdict in `sender`.
    pub fn new(upstream: &'a Upstream, sender: &'a Arc<Mailbox<Delivery>>, expected_bids: usize) -> Self {
        Self { upstream, sender, expected_bids, open: SmallVec::new(), pushed: 0 }
    }

    /// `tag` comes back with the verdict.
    #[inline]
    pub fn push(&mut self, bid: BidRequest<'_>, tag: u32) -> Result<(), Refusal> {
        // A bid for a dead auction shard would only sit in its wallet shard's window, in the way of the others.
        let shards = self.upstream.shards();
        let auction_shard = shards.get(usize::from(self.upstream.shard_of(bid.auction.slot())));
        if auction_shard.is_none_or(|shard| shard.is_down.load(Relaxed)) {
            return Err(Refusal::Unavailable);
        }
        if self.open.is_empty() {
            self.open.resize_with(shards.len(), || None);
        }
        let shard = Slot::of(bid.user).shard(shards.len() as ShardId);
        let (bids, tickets) = self.open[usize::from(shard)].get_or_insert_with(|| {
            let share = self.expected_bids.saturating_sub(self.pushed) / shards.len();
            let capacity = (share + share / 4 + 1).min(limits::BATCH_ITEMS);
            (Bids::with_capacity(capacity), Tickets::with_capacity(capacity))
        });
        bids.push(bid);
        tickets.push(Ticket { tag, sender: 0, is_answered: false });
        self.pushed += 1;
        if !bids.has_room_for(1) {
            self.send(shard);
        }
        Ok(())
    }

    /// Sends what is left, and returns the number of verdicts to expect.
    pub fn finish(mut self) -> usize {
        (0..self.open.len() as ShardId).for_each(|shard| self.send(shard));
        self.pushed
    }

    fn send(&mut self, shard: ShardId) {
        let Some((bids, tickets)) = self.open[usize::from(shard)].take() else { return };
        let unanswered = bids.len();
        self.upstream.bids_in_flight.fetch_add(unanswered, Relaxed);
        self.upstream.meters.bids_in_flight.increment(unanswered as f64);
        let batch = Batch {
            bids: Arc::new(bids),
            admission: Admission::Open,
            tickets,
            senders: [self.sender.clone()].into(),
            unanswered,
        };
        self.upstream.submit(shard, Request::new(Work::Bids(batch)));
    }
}

impl Delivery {
    pub(crate) fn len(&self) -> usize {
        self.verdicts.len()
    }

    /// Each bid, with its tag and its outcome.
    pub fn iter(&self) -> impl Iterator<Item = (u32, BidRequest<'_>, Outcome)> {
        self.verdicts.iter().map(|verdict| {
            (verdict.tag, self.bids.get(verdict.index as usize).expect("a bid for each ticket"), verdict.outcome)
        })
    }

    /// The bids that were refused only after they had left facts in the journals.
    pub fn stored_refusals(&self) -> impl Iterator<Item = BidRequest<'_>> {
        let stored = self.verdicts.iter().filter(|verdict| verdict.is_stored && verdict.outcome.is_err());
        stored.filter_map(|verdict| self.bids.get(verdict.index as usize))
    }
}

impl Batch {
    pub fn is_answered(&self) -> bool {
        self.unanswered == 0
    }

    /// Copies in the unanswered bids of `other`. The two together must not be over the limit for a batch.
    pub fn absorb(&mut self, mut other: Self) {
        (0..other.tickets.len() as u32).for_each(|index| _ = self.take_from(&mut other, index));
    }

    /// Sorts the bids into batches by a key, keeping their order.
    pub fn split_by<Key: Ord>(mut self, key: impl Fn(BidRequest<'_>) -> Key) -> BTreeMap<Key, Self> {
        let (bids, mut parts) = (self.bids.clone(), BTreeMap::<Key, Self>::new());
        for (index, bid) in (0..).zip(bids.iter()) {
            parts.entry(key(bid)).or_default().take_from(&mut self, index);
        }
        parts
    }

    /// Takes over one bid of `other`, with the duty to answer it. False if that has been answered.
    pub fn take_from(&mut self, other: &mut Self, index: u32) -> bool {
        let Some(ticket) = other.tickets.get_mut(index as usize).filter(|ticket| !ticket.is_answered) else {
            return false;
        };
        let sender = &other.senders[usize::from(ticket.sender)];
        if !self.senders.last().is_some_and(|last| Arc::ptr_eq(last, sender)) {
            self.senders.push(sender.clone());
        }
        Arc::make_mut(&mut self.bids).push(other.bids.get(index as usize).expect("a bid for each ticket"));
        self.tickets.push(Ticket { sender: self.senders.len() as u16 - 1, ..*ticket });
        ticket.is_answered = true;
        self.unanswered += 1;
        other.unanswered -= 1;
        true
    }

    /// Gives each sender its verdicts: each bid's index, outcome, and whether it was stored. A second verdict for a bid, or one for no bid, is dropped.
    pub fn answer(&mut self, outcomes: impl Iterator<Item = (u32, Outcome, bool)>, upstream: &Upstream) {
        let (mut sender, unanswered_before) = (0, self.unanswered);
        // A batch of one sender, the kind that is large, is handed over in one piece.
        let mut verdicts = Verdicts::with_capacity(if self.senders.len() == 1 { outcomes.size_hint().0 } else { 0 });
        for (index, outcome, is_stored) in outcomes {
            let Some(ticket) = self.tickets.get_mut(index as usize).filter(|ticket| !ticket.is_answered) else {
                continue;
            };
            ticket.is_answered = true;
            let ticket = *ticket;
            if ticket.sender != sender {
                self.deliver(sender, std::mem::take(&mut verdicts), upstream);
                sender = ticket.sender;
            }
            verdicts.push(Verdict { index, tag: ticket.tag, outcome, is_stored });
        }
        self.deliver(sender, verdicts, upstream);
        let answered = unanswered_before - self.unanswered;
        upstream.bids_in_flight.fetch_sub(answered, Relaxed);
        upstream.meters.bids_in_flight.decrement(answered as f64);
    }

    /// Refuses the unanswered bids that `picks` picks.
    pub fn refuse(&mut self, refusal: Refusal, picks: impl Fn(BidRequest<'_>) -> bool, upstream: &Upstream) {
        let bids = self.bids.clone();
        let picked = (0..).zip(bids.iter()).filter(|&(_, bid)| picks(bid));
        self.answer(picked.map(|(index, _)| (index, Err(refusal), false)), upstream);
    }

    fn deliver(&mut self, sender: u16, verdicts: Verdicts, upstream: &Upstream) {
        if !verdicts.is_empty() {
            self.unanswered -= verdicts.len();
            upstream.meters.count_bids(verdicts.iter().map(|verdict| verdict.outcome));
            self.senders[usize::from(sender)].post(Delivery { bids: self.bids.clone(), verdicts });
        }
    }
}
