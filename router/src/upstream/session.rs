//! One task for each shard: it attaches to the owner, sends the queue, and starts over when the epoch ends.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use outcry_link::{Closing, Connection, Frame, Marker, Receiver, Release, ToRouter, ToShard, Transport, query::IsOver};
use outcry_types::{AuctionId, Failure, Refusal, ShardId};
use tokio::time::{Instant, MissedTickBehavior};

use super::{
    Listener, PATIENCE, Shard, Upstream,
    gates::Gates,
    queue::Queue,
    request::{Request, Work},
};
use crate::mailbox::Mailbox;

/// How often deadlines are checked while there are any, and so how often a shard that is not there is asked for.
const STEP: Duration = Duration::from_millis(15);
/// A node that does not answer `Attach` in this time gets a new connection.
const ATTACH_TIMEOUT: Duration = Duration::from_secs(3);
/// Between connections to the same node, since each costs a handshake.
const RECONNECT_PAUSE: Duration = Duration::from_millis(250);
/// After a shard has left, how long requests that were on the wire may take to be returned.
const RETURN_GRACE: Duration = Duration::from_millis(500);

pub enum Input {
    Request(Request),
    Message {
        connection: u64,
        message: ToRouter,
    },
    Closed {
        connection: u64,
    },
    /// The directory names this address.
    Owner(String),

    // What the session of an auction's shard has heard, for the gates.
    Marker {
        marker: Marker,
        arrived: Instant,
        closing: Arc<[Closing]>,
    },
    Released(Arc<[Release]>),
    IsOver(AuctionId, Result<bool, Failure>),
    /// That session attaches afresh, and may have missed any of these.
    Attaching(ShardId),
}

pub struct Session {
    shard: ShardId,
    upstream: Arc<Upstream>,
    transport: Arc<dyn Transport>,
    listener: Arc<dyn Listener>,
    owner: Option<String>,
    /// Each session has a connection of its own, so that closing it ends its epoch and no other.
    link: Option<Link>,
    phase: Phase,
    unattached_since: Option<Instant>,
    gates: Gates,
    queue: Queue,
}

struct Link {
    address: String,
    connection: Connection,
}

#[derive(Clone, Copy)]
enum Phase {
    Resting {
        until: Instant,
    },
    Attaching {
        until: Instant,
    },
    Attached {
        epoch: u64,
    },
    /// Nothing more is sent. What was sent may still be answered or returned.
    Ending {
        epoch: u64,
        until: Instant,
    },
}

impl Session {
    pub fn new(
        shard: ShardId,
        upstream: Arc<Upstream>,
        transport: Arc<dyn Transport>,
        listener: Arc<dyn Listener>,
    ) -> Self {
        let now = Instant::now();
        let (phase, queue) = (Phase::Resting { until: now }, Queue::default());
        upstream.meters.unattached_shards.increment(1);
        Self {
            shard,
            upstream,
            transport,
            listener,
            owner: None,
            link: None,
            phase,
            unattached_since: Some(now),
            gates: Gates::default(),
            queue,
        }
    }

    pub async fn run(mut self) {
        let inputs = self.status().inputs.clone();
        let mut steps = tokio::time::interval(STEP);
        steps.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let has_deadlines = self.unattached_since.is_some() || !self.queue.is_empty() || !self.gates.is_empty();
            tokio::select! {
                biased;
                _ = steps.tick(), if has_deadlines => {
                    self.queue.expire(Instant::now(), &self.upstream);
                    self.gates.expire(Instant::now(), &self.upstream);
                }
                taken = inputs.receive() => taken.into_iter().for_each(|input| self.take(input)),
            }
            if self.queue.has_small_batch() {
                // Lets every connection that is ready add its bids to the batch. On an idle router this takes no time.
                tokio::task::yield_now().await;
                inputs.take().into_iter().for_each(|input| self.take(input));
            }
            self.advance();
            // Mail may never run out, and the connections that were just woken wait for this thread.
            tokio::task::consume_budget().await;
        }
    }

    fn take(&mut self, input: Input) {
        let current = self.link.as_ref().map(|link| link.connection.id());
        match input {
            Input::Request(request) if self.status().is_down.load(Relaxed) => request.give_up(&self.upstream),
            Input::Request(Request { work: Work::Bids(batch), started, .. }) => self.gates.take(started, batch),
            Input::Request(request) => self.queue.hold(request, &self.upstream),
            Input::Message { connection, message } if Some(connection) == current => self.read(message),
            Input::Closed { connection } if Some(connection) == current => {
                self.link = None;
                self.rest(RECONNECT_PAUSE);
            }
            Input::Message { .. } | Input::Closed { .. } => {}
            Input::Owner(owner) => {
                self.owner = Some(owner);
                match self.phase {
                    Phase::Attached { .. } | Phase::Ending { .. } => self.end_within(RETURN_GRACE),
                    Phase::Resting { .. } | Phase::Attaching { .. } => self.rest(Duration::ZERO),
                }
            }
            Input::Marker { marker, arrived, closing } => {
                closing.iter().for_each(|&round| self.gates.shut(marker.number, arrived, round));
                self.gates.passed.push(Request::new(Work::Marker(marker)));
            }
            Input::Released(releases) => releases.iter().for_each(|&release| self.gates.release(release)),
            Input::IsOver(auction, answer) => {
                let refusal =
                    |failure| if let Failure::Refused(refusal) = failure { refusal } else { Refusal::Unavailable };
                self.gates.answered(auction, answer.map_err(refusal), &self.upstream);
            }
            Input::Attaching(shard) => self.gates.forget(|auction| self.upstream.shard_of(auction.slot()) == shard),
        }
        self.gates.passed.drain(..).for_each(|request| self.queue.hold(request, &self.upstream));
        while let Some(auction) = self.gates.to_ask.pop() {
            let inputs = self.status().inputs.clone();
            self.upstream.call(IsOver { auction }, move |answer| inputs.post(Input::IsOver(auction, answer)));
        }
    }

    fn read(&mut self, message: ToRouter) {
        match (message, self.phase) {
            (ToRouter::Verdicts(verdicts), _) => self.queue.answer_bids(&verdicts, &self.upstream),
            (ToRouter::Declined(bids), _) => self.queue.decline_bids(&bids, &self.upstream),
            (ToRouter::Marker { marker, closing }, _) => {
                let (arrived, closing) = (Instant::now(), Arc::<[_]>::from(closing));
                self.upstream.tell_sessions(|| Input::Marker { marker, arrived, closing: closing.clone() });
                if let Some(link) = self.link.as_ref().filter(|_| self.upstream.is_attached()) {
                    link.send(self.shard, ToShard::MarkerSeen);
                }
            }
            (ToRouter::Released(releases), _) => {
                let releases = Arc::<[_]>::from(releases);
                self.upstream.tell_sessions(|| Input::Released(releases.clone()));
            }
            (ToRouter::Answer { request, result }, _) => self.queue.answer_call(request, result),
            (ToRouter::Attached { epoch }, Phase::Attaching { .. }) => {
                self.enter(Phase::Attached { epoch });
                self.listener.clone().attached(self.shard);
            }
            // A shard that halts drops the answers that waited for its commit, this one among them.
            (ToRouter::NotHere | ToRouter::Detached { .. }, Phase::Attaching { .. }) => self.rest(STEP),
            // The shard still answers the requests before this one, so only their own deadlines limit the wait.
            (ToRouter::Returned { request }, _) => {
                if self.queue.mark_returned(request) {
                    self.end_within(PATIENCE);
                }
            }
            (ToRouter::Detached { epoch: ended }, Phase::Attached { epoch } | Phase::Ending { epoch, .. })
                if ended == epoch =>
            {
                self.end_within(RETURN_GRACE);
            }
            (ToRouter::Attached { .. } | ToRouter::NotHere | ToRouter::Detached { .. }, _) => {}
            (published @ (ToRouter::Ticks(_) | ToRouter::Events(_) | ToRouter::Changed(_) | ToRouter::Users(_)), _) => {
                self.listener.published(published)
            }
        }
    }

    fn advance(&mut self) {
        if let (Phase::Attached { epoch }, Some(link)) = (self.phase, &self.link) {
            return self.queue.send(epoch, |message| link.send(self.shard, message));
        }
        let now = Instant::now();
        match self.phase {
            Phase::Ending { until, .. } if now >= until || !self.queue.has_doubts() => self.rest(Duration::ZERO),
            Phase::Attaching { until } if now >= until => {
                self.link = None;
                self.rest(Duration::ZERO);
            }
            Phase::Resting { until } if now >= until => self.attach(now),
            _ => {}
        }
        if self.unattached_since.is_some_and(|since| now >= since + PATIENCE)
            && !self.status().is_down.swap(true, Relaxed)
        {
            tracing::warn!(shard = self.shard, owner = self.owner, "shard is down; refusing its requests");
        }
    }

    fn attach(&mut self, now: Instant) {
        let Some(owner) = &self.owner else { return };
        let link = self.link.take().filter(|link| link.address == *owner).unwrap_or_else(|| {
            let inbound = Arc::new(Inbound(self.status().inputs.clone()));
            Link { address: owner.clone(), connection: self.transport.connect(owner, inbound) }
        });
        self.upstream.tell_sessions(|| Input::Attaching(self.shard));
        self.link.insert(link).send(self.shard, ToShard::Attach { router: self.upstream.id });
        self.enter(Phase::Attaching { until: now + ATTACH_TIMEOUT });
    }

    fn end_within(&mut self, longest: Duration) {
        let latest = Instant::now() + longest;
        match self.phase {
            Phase::Attached { epoch } => self.enter(Phase::Ending { epoch, until: latest }),
            Phase::Ending { epoch, until } => self.enter(Phase::Ending { epoch, until: until.min(latest) }),
            Phase::Resting { .. } | Phase::Attaching { .. } => {}
        }
    }

    fn rest(&mut self, pause: Duration) {
        self.enter(Phase::Resting { until: Instant::now() + pause });
        self.queue.recall(&self.upstream);
    }

    fn enter(&mut self, phase: Phase) {
        self.phase = phase;
        let is_attached = matches!(phase, Phase::Attached { .. });
        if self.status().is_attached.swap(is_attached, Relaxed) == is_attached {
            return;
        }
        self.unattached_since = (!is_attached).then(Instant::now);
        self.status().is_down.store(false, Relaxed);
        self.upstream.meters.unattached_shards.increment(if is_attached { -1 } else { 1 });
        if is_attached {
            tracing::debug!(shard = self.shard, owner = self.owner, "attached to shard");
        } else {
            tracing::info!(shard = self.shard, "shard left its node; holding its requests");
            self.upstream.shard_lost.notify_one();
        }
    }

    fn status(&self) -> &Shard {
        &self.upstream.shards()[usize::from(self.shard)]
    }
}

impl Link {
    fn send(&self, shard: ShardId, message: ToShard) {
        self.connection.send(Frame::ToShard { shard, message });
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.connection.close();
    }
}

/// Passes a connection's frames to its session, so that the thread that brings them does no more than that.
struct Inbound(Arc<Mailbox<Input>>);

impl Receiver for Inbound {
    fn frame(&self, from: &Connection, frame: Frame) {
        if let Frame::ToRouter { message, .. } = frame {
            self.0.post(Input::Message { connection: from.id(), message });
        }
    }

    fn closed(&self, connection: u64) {
        self.0.post(Input::Closed { connection });
    }
}
