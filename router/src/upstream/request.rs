//! One request to a shard, and what its sender is told when the shard's answer does not come.

use std::sync::{Arc, Weak};

use outcry_link::{Answer, Ask, Effect, Marker, Query, ToShard, Topic};
use outcry_types::{Failure, Refusal};
use tokio::time::Instant;

use super::{Upstream, bids::Batch};

/// A request takes as much of a window as this many items more, so that a window also bounds the number of requests.
const OVERHEAD_ITEMS: usize = 31;

pub struct Request {
    pub work: Work,
    pub started: Instant,
    /// Whether an earlier try may have taken effect, so that "nothing was done" can no longer be said.
    pub may_be_done: bool,
    /// For a read that may be given up: lives while somebody waits for the answer.
    pub caller: Option<Weak<()>>,
}

pub enum Work {
    Bids(Batch),
    Call { query: Query, reply: Box<dyn FnOnce(Result<Answer, Failure>) + Send> },
    Unsubscribe(Topic),
    Marker(Marker),
}

impl Request {
    pub fn new(work: Work) -> Self {
        Self { work, started: Instant::now(), may_be_done: false, caller: None }
    }

    pub fn call<Q: Ask>(query: Q, reply: impl FnOnce(Result<Q::Answer, Failure>) + Send + 'static) -> Self {
        Self::new(Work::Call { query: query.into(), reply: Box::new(|result| reply(result.and_then(Q::read))) })
    }

    /// If this is a read, it is given up once the value is dropped.
    pub fn while_awaited(&mut self) -> Option<Arc<()>> {
        let Work::Call { query, .. } = &self.work else { return None };
        let waiting = (query.effect() == Effect::Read).then(Arc::default);
        self.caller = waiting.as_ref().map(Arc::downgrade);
        waiting
    }

    pub fn is_abandoned(&self) -> bool {
        self.caller.as_ref().is_some_and(|caller| caller.strong_count() == 0)
    }

    /// The room that it takes in a window, in items.
    pub fn weight(&self) -> usize {
        OVERHEAD_ITEMS
            + match &self.work {
                Work::Bids(batch) => batch.bids.len(),
                Work::Call { query, .. } => query.items(),
                Work::Unsubscribe(_) | Work::Marker(_) => 1,
            }
    }

    pub fn message(&self, epoch: u64, request: u64) -> ToShard {
        match &self.work {
            Work::Bids(batch) => ToShard::Bids { epoch, request, bids: batch.bids.clone(), admission: batch.admission },
            Work::Call { query, .. } => ToShard::Call { epoch, request, query: query.clone() },
            Work::Unsubscribe(topic) => ToShard::Unsubscribe { epoch, topic: topic.clone() },
            &Work::Marker(marker) => ToShard::Marker { epoch, marker },
        }
    }

    pub fn gets_answer(&self) -> bool {
        match self.work {
            Work::Bids(_) | Work::Call { .. } => true,
            Work::Unsubscribe(_) | Work::Marker(_) => false,
        }
    }

    /// Notes that it was sent, and neither answered nor returned.
    pub fn doubt(&mut self) {
        self.may_be_done = match &self.work {
            Work::Bids(_) => true,
            Work::Call { query, .. } => query.effect() != Effect::Read,
            Work::Unsubscribe(_) | Work::Marker(_) => false,
        };
    }

    /// What can safely be sent again of a request that is in doubt. The rest is answered `outcome_unknown`.
    pub fn salvage(mut self, upstream: &Upstream) -> Option<Self> {
        self.doubt();
        match &mut self.work {
            Work::Bids(batch) => {
                batch.refuse(Refusal::OutcomeUnknown, |bid| bid.request_id.is_none(), upstream);
                let doubtful = std::mem::take(batch);
                batch.admission = doubtful.admission;
                batch.absorb(doubtful);
                (!batch.is_answered()).then_some(self)
            }
            Work::Call { query, .. } if query.effect() == Effect::Once => {
                self.give_up(upstream);
                None
            }
            Work::Call { .. } | Work::Unsubscribe(_) | Work::Marker(_) => Some(self),
        }
    }

    /// Answers a call.
    pub fn reply(self, mut result: Result<Answer, Failure>) {
        let Work::Call { reply, .. } = self.work else { return };
        match &mut result {
            Err(Failure::Refused(refusal)) => *refusal = truthful(*refusal, self.may_be_done),
            Ok(Answer::Pay(payments)) => (payments.iter_mut().filter_map(|paid| paid.as_mut().err()))
                .for_each(|refusal| *refusal = truthful(*refusal, self.may_be_done)),
            _ => {}
        }
        reply(result);
    }

    pub fn give_up(mut self, upstream: &Upstream) {
        match &mut self.work {
            Work::Bids(batch) => batch.refuse(truthful(Refusal::Unavailable, self.may_be_done), |_| true, upstream),
            Work::Call { .. } | Work::Unsubscribe(_) | Work::Marker(_) => self.reply(Err(Refusal::Unavailable.into())),
        }
    }
}

/// A shard's `unavailable` speaks only of the try that it saw.
#[inline]
pub fn truthful(refusal: Refusal, may_be_done: bool) -> Refusal {
    if may_be_done && refusal == Refusal::Unavailable { Refusal::OutcomeUnknown } else { refusal }
}
