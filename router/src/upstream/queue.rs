//! The requests for one shard, in order: those held back, and those sent and not yet answered.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use outcry_link::{Answer, Declined, ToShard, Verdict, query::RankRefusals};
use outcry_types::{Failure, Refusal};
use tokio::time::Instant;

use super::{
    PATIENCE, Upstream,
    bids::Batch,
    request::{Request, Work, truthful},
};

/// Items that a shard may owe us, for each lane. At a million bids a second, this covers a commit of over 30 ms.
pub const WINDOW_ITEMS: usize = 32_768;
/// Items that may wait in a lane. Senders are slowed long before; past it, they are refused.
const HELD_ITEMS: usize = 2 << 20;
/// A batch of up to this many bids is cheaper to copy into another than to send alone.
const SMALL_BATCH_BIDS: usize = 32;
/// Joined batches share the deadline of the first, so they must be of about the same age.
const JOIN_WITHIN: Duration = Duration::from_millis(100);

/// Calls and bids have a lane each, so that bids stuck on another shard do not hold up reads and payments.
#[derive(Default)]
pub struct Queue {
    lanes: [Lane; 2],
    /// By request number, which grows in the order of sending.
    sent: BTreeMap<u64, Sent>,
    last_number: u64,
    /// Calls that were given up, and that the shard may still be working on.
    abandoned: Vec<u64>,
}

const CALLS: usize = 0;
const BIDS: usize = 1;

#[derive(Default)]
struct Lane {
    held: VecDeque<Request>,
    held_items: usize,
    sent_items: usize,
}

struct Sent {
    request: Request,
    is_returned: bool,
}

impl Queue {
    pub fn is_empty(&self) -> bool {
        self.sent.is_empty() && self.lanes.iter().all(|lane| lane.held.is_empty())
    }

    /// Whether more bids could share the batch that is next to go.
    pub fn has_small_batch(&self) -> bool {
        let held = &self.lanes[BIDS].held;
        held.len() == 1 && matches!(&held[0].work, Work::Bids(batch) if batch.bids.len() <= SMALL_BATCH_BIDS)
    }

    /// Whether some request that was sent is neither answered nor returned.
    pub fn has_doubts(&self) -> bool {
        self.sent.values().any(|sent| !sent.is_returned)
    }

    pub fn hold(&mut self, request: Request, upstream: &Upstream) {
        let lane = &mut self.lanes[lane_of(&request)];
        if lane.held_items >= HELD_ITEMS {
            return request.give_up(upstream);
        }
        match (lane.held.back_mut(), request) {
            (
                Some(Request { work: Work::Bids(last), started: first_started, may_be_done: false, .. }),
                Request { work: Work::Bids(batch), started, .. },
            ) if batch.bids.len() <= SMALL_BATCH_BIDS
                && last.bids.has_room_for(batch.bids.len())
                && batch.admission == last.admission
                && (*first_started..=*first_started + JOIN_WITHIN).contains(&started) =>
            {
                lane.held_items += batch.bids.len();
                last.absorb(batch);
            }
            (_, request) => {
                lane.held_items += request.weight();
                lane.held.push_back(request);
            }
        }
    }

    /// Sends what is held, as far as each lane's window has room.
    pub fn send(&mut self, epoch: u64, mut send: impl FnMut(ToShard)) {
        self.abandoned.drain(..).for_each(|request| send(ToShard::Abandon { request }));
        for lane in &mut self.lanes {
            while lane.sent_items < WINDOW_ITEMS
                && let Some(request) = lane.pop()
            {
                self.last_number += 1;
                send(request.message(epoch, self.last_number));
                if request.gets_answer() {
                    lane.sent_items += request.weight();
                    self.sent.insert(self.last_number, Sent { request, is_returned: false });
                }
            }
        }
    }

    pub fn answer_call(&mut self, number: u64, result: Result<Answer, Failure>) {
        let is_call = self.sent.get(&number).is_some_and(|sent| lane_of(&sent.request) == CALLS);
        if is_call && let Some(sent) = self.remove(number) {
            sent.request.reply(result);
        }
    }

    pub fn answer_bids(&mut self, verdicts: &[Verdict], upstream: &Upstream) {
        for run in verdicts.chunk_by(|first, second| first.request == second.request) {
            let number = run[0].request;
            let Some(Sent { request, .. }) = self.sent.get_mut(&number) else { continue };
            let Work::Bids(batch) = &mut request.work else { continue };
            let outcome = |verdict: &Verdict| verdict.outcome.map_err(|refusal| truthful(refusal, request.may_be_done));
            batch.answer(run.iter().map(|verdict| (verdict.index, outcome(verdict), verdict.is_stored)), upstream);
            if batch.is_answered() {
                upstream.meters.bid_duration.record(request.started.elapsed());
                self.remove(number);
            }
        }
    }

    /// Asks the auctions' shards which refusal each bid gets, and answers it with that.
    pub fn decline_bids(&mut self, declined: &[Declined], upstream: &Arc<Upstream>) {
        for run in declined.chunk_by(|first, second| first.request == second.request) {
            let number = run[0].request;
            let Some(Work::Bids(batch)) = self.sent.get_mut(&number).map(|sent| &mut sent.request.work) else {
                continue;
            };
            let mut by_shard = BTreeMap::<_, (Batch, Vec<_>)>::new();
            for &Declined { index, ref bid, .. } in run {
                let (asked, bids) = by_shard.entry(upstream.shard_of(bid.bid.auction.slot())).or_default();
                bids.extend(asked.take_from(batch, index).then(|| bid.clone()));
            }
            if batch.is_answered() {
                self.remove(number);
            }
            for (shard, (mut asked, bids)) in by_shard {
                let answerer = upstream.clone();
                upstream.call_shard(shard, RankRefusals { bids }, move |refusals| {
                    let outcomes = (0..).zip(refusals.unwrap_or_default()).map(|(index, it)| (index, Err(it), false));
                    asked.answer(outcomes, &answerer);
                    asked.refuse(Refusal::Unavailable, |_| true, &answerer);
                });
            }
        }
    }

    /// Notes that nothing was done for a request. False if it is not one that we wait for.
    pub fn mark_returned(&mut self, number: u64) -> bool {
        self.sent.get_mut(&number).map(|sent| sent.is_returned = true).is_some()
    }

    /// Ends an epoch: what was sent goes back in front of what is held, as far as it is safe to send again.
    pub fn recall(&mut self, upstream: &Upstream) {
        while let Some(Sent { request, is_returned }) =
            self.sent.keys().next_back().copied().and_then(|last| self.remove(last))
        {
            if let Some(request) = if is_returned { Some(request) } else { request.salvage(upstream) } {
                let lane = &mut self.lanes[lane_of(&request)];
                lane.held_items += request.weight();
                lane.held.push_front(request);
            }
        }
    }

    /// Gives up on the requests that have waited too long, or whose callers have gone.
    pub fn expire(&mut self, now: Instant, upstream: &Upstream) {
        let is_late = |request: &Request| now >= request.started + PATIENCE || request.is_abandoned();
        let late: Vec<_> =
            self.sent.iter().filter(|(_, sent)| is_late(&sent.request)).map(|(&number, _)| number).collect();
        for number in late {
            let Some(mut sent) = self.remove(number) else { continue };
            self.abandoned.extend(sent.request.caller.is_some().then_some(number));
            if !sent.is_returned {
                sent.request.doubt();
            }
            sent.request.give_up(upstream);
        }
        for lane in &mut self.lanes {
            // Bids that have waited at a gate may stand behind younger ones.
            if lane.held.iter().any(is_late) {
                let late: VecDeque<_>;
                (late, lane.held) = std::mem::take(&mut lane.held).into_iter().partition(is_late);
                lane.held_items -= late.iter().map(Request::weight).sum::<usize>();
                late.into_iter().for_each(|request| request.give_up(upstream));
            }
        }
    }

    fn remove(&mut self, number: u64) -> Option<Sent> {
        let sent = self.sent.remove(&number)?;
        self.lanes[lane_of(&sent.request)].sent_items -= sent.request.weight();
        Some(sent)
    }
}

impl Lane {
    fn pop(&mut self) -> Option<Request> {
        let request = self.held.pop_front()?;
        self.held_items -= request.weight();
        Some(request)
    }
}

fn lane_of(request: &Request) -> usize {
    match request.work {
        Work::Bids(_) | Work::Marker(_) => BIDS,
        Work::Call { .. } | Work::Unsubscribe(_) => CALLS,
    }
}
