//! Holds an auction's bids while it is not known to take bids, and while its round closes.
//!
//! Each session has gates of its own, so that holding bids and passing a marker on happen in one order.

use std::{collections::BTreeMap, time::Duration};

use outcry_link::{Closing, Release};
use outcry_types::{Admission, AuctionId, Refusal};
use tokio::time::Instant;

use super::{
    PATIENCE, Upstream,
    bids::Batch,
    request::{Request, Work},
};

#[derive(Default)]
pub struct Gates {
    /// The auctions whose bids pass.
    open: foldhash::HashSet<AuctionId>,
    shut: BTreeMap<AuctionId, Gate>,
    /// The auctions whose shard is to be asked whether they are over, for the session to take.
    pub to_ask: Vec<AuctionId>,
    /// The bids that may go on, in order, for the session to take.
    pub passed: Vec<Request>,
}

#[derive(Default)]
struct Gate {
    /// The marker that shut it, and the round that is closing. Without, the auction's shard is being asked.
    closing: Option<(u64, u32)>,
    /// Each batch, with the time at which it was read.
    waiting: Vec<(Instant, Batch)>,
}

impl Gates {
    pub fn is_empty(&self) -> bool {
        self.shut.is_empty()
    }

    pub fn take(&mut self, read_at: Instant, batch: Batch) {
        if batch.bids.auctions().all(|auction| self.open.contains(&auction)) {
            return self.pass(read_at, batch);
        }
        for (auction, mut batch) in batch.split_by(|bid| Some(bid.auction).filter(|id| !self.open.contains(id))) {
            let Some(auction) = auction else {
                self.pass(read_at, batch);
                continue;
            };
            let gate = self.shut.entry(auction).or_insert_with(|| {
                self.to_ask.push(auction);
                Gate::default()
            });
            gate.mark(&mut batch);
            gate.waiting.push((read_at, batch));
        }
    }

    /// Shuts the gate, but lets through the bids that were read before the deadline.
    pub fn shut(&mut self, marker: u64, arrived: Instant, Closing { auction, round, since_ms }: Closing) {
        self.open.remove(&auction);
        let mut gate = self.shut.remove(&auction).unwrap_or_default();
        let is_in_time = |&mut (read_at, _): &mut (Instant, Batch)| read_at + Duration::from_millis(since_ms) < arrived;
        gate.waiting.extract_if(.., is_in_time).for_each(|(read_at, batch)| self.pass(read_at, batch));
        let mut waiting = std::mem::take(&mut gate.waiting);
        gate.closing = Some((marker, round));
        waiting.iter_mut().for_each(|(_, batch)| gate.mark(batch));
        self.shut.insert(auction, Gate { waiting, ..gate });
    }

    pub fn release(&mut self, Release { auction, number, is_over }: Release) {
        if is_over {
            self.open.remove(&auction);
        }
        if self.shut.get(&auction).and_then(|gate| gate.closing).is_some_and(|(marker, _)| marker <= number) {
            self.lift(auction, is_over);
        }
    }

    /// The shard's answer to whether the auction is over. A marker that came meanwhile knows better.
    pub fn answered(&mut self, auction: AuctionId, is_over: Result<bool, Refusal>, upstream: &Upstream) {
        if self.shut.get(&auction).is_none_or(|gate| gate.closing.is_some()) {
            return;
        }
        match is_over {
            Ok(is_over) => self.lift(auction, is_over),
            Err(refusal) => {
                let waiting = self.shut.remove(&auction).into_iter().flat_map(|gate| gate.waiting);
                waiting.for_each(|(_, mut batch)| batch.refuse(refusal, |_| true, upstream));
            }
        }
    }

    /// Forgets what was known of the auctions that `picks` picks, since their shard may have said more, unheard.
    pub fn forget(&mut self, picks: impl Fn(AuctionId) -> bool) {
        self.open.retain(|&auction| !picks(auction));
        self.shut.retain(|&auction, gate| {
            let is_forgotten = picks(auction) && gate.closing.take().is_some();
            if is_forgotten && !gate.waiting.is_empty() {
                self.to_ask.push(auction);
            }
            !is_forgotten || !gate.waiting.is_empty()
        });
    }

    /// Gives up on the bids that have waited too long. Nothing was done for them.
    pub fn expire(&mut self, now: Instant, upstream: &Upstream) {
        for gate in self.shut.values_mut() {
            let late = gate.waiting.partition_point(|&(read_at, _)| read_at + PATIENCE <= now);
            gate.waiting
                .drain(..late)
                .for_each(|(_, mut batch)| batch.refuse(Refusal::Unavailable, |_| true, upstream));
        }
    }

    fn lift(&mut self, auction: AuctionId, is_over: bool) {
        if !is_over {
            self.open.insert(auction);
        }
        for (read_at, mut batch) in self.shut.remove(&auction).into_iter().flat_map(|gate| gate.waiting) {
            // Only the wallet's shard can tell a repeat, which still gets its first answer.
            if is_over {
                batch.admission = Admission::Over;
            }
            self.pass(read_at, batch);
        }
    }

    fn pass(&mut self, started: Instant, batch: Batch) {
        self.passed.push(Request { started, ..Request::new(Work::Bids(batch)) });
    }
}

impl Gate {
    /// Notes on a batch that is held here the first close that it has waited for.
    fn mark(&self, batch: &mut Batch) {
        if let (Admission::Open, Some((_, round))) = (batch.admission, self.closing) {
            batch.admission = Admission::BeforeCloseOf { round };
        }
    }
}
