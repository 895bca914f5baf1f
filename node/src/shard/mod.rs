//! One shard's life on its thread: take work, apply it, commit its facts, and only then let its effects out.

mod bids;
mod calls;
mod closing;
mod commit;
mod feed;
mod gauges;
mod markers;
mod old_auctions;
mod outages;
mod outputs;
mod payments;
mod peers;
mod reads;

use std::{sync::Arc, time::Duration};

use outcry_engine::Engine;
use outcry_link::{Connection, ToRouter, ToShard};
use outcry_store::{StoreError, batch};
use outcry_types::ShardId;
use tokio::time::{Instant, sleep_until};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use self::outputs::Outputs;
use crate::{
    archive::{self, ARCHIVING_SHARD},
    burst::Backlog,
    context::Context,
    history::{self, Progress, Turns},
    mail::{self, Input, Mailbox},
    recovery,
    standby::Standby,
};

/// No step starts once the next batch is this big; the largest step then still fits it.
const FULL_BATCH_BYTES: usize = batch::MAX_BYTES - 620_000;
/// A turn ends after this many steps or bytes of facts, so that commits, ticks and neighbours are seen to.
const TURN_STEPS: usize = 256;
const TURN_BYTES: usize = 48 * 1024;
/// How long a leaving shard waits for the verdicts of its bids. It stays at least the shorter time, since the node's
/// other shards may need its verdicts in turn.
const DRAIN: std::ops::Range<Duration> = Duration::from_millis(50)..Duration::from_secs(4);

/// Why a shard stopped without being asked to. What it held in memory is void.
#[derive(Debug, thiserror::Error)]
pub enum Halt {
    #[error("another node has taken the shard over")]
    Fenced,
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("shard {peer} has applied {applied} of its messages, but its journal holds only {sent}")]
    PeerAhead { peer: ShardId, applied: u64, sent: u64 },
}

pub async fn run(context: Arc<Context>, id: ShardId, standby: Standby, leave: CancellationToken) -> Result<(), Halt> {
    let (epoch, background) = (context.next_epoch(), &context.runtimes.background);
    let recovered = leave.run_until_cancelled(standby.promote(epoch)).await.flatten();
    let Some((engine, tip)) = recovered.transpose()? else { return Ok(()) };
    if !context.config.exclusive {
        // It may have been sealed since this node opened it.
        context.store.identity().await?.check_live("this keyspace")?;
    }
    tracing::info!(shard = id, position = tip.position, "serving the shard");

    let mut shard = Shard::new(context.clone(), id, epoch, engine, tip);
    let (progress, trailing) = (&shard.progress, &context.runtimes.trailing);
    let _history = [
        context.spawn(background, history::write_awards(context.clone(), id, progress.clone())),
        context.spawn(trailing, history::write_ledgers(context.clone(), id, progress.clone())),
    ]
    .map(AbortOnDropHandle::new);
    let archive = (id == ARCHIVING_SHARD).then(|| context.spawn(background, archive::run(context.clone())));
    let _archive = archive.map(AbortOnDropHandle::new);
    let ended = shard.serve(leave).await;
    context.mail.shut(id);
    context.timers.forget(id, context.store.shards());
    shard.detach_routers();
    tracing::info!(shard = id, "left the shard");
    if let Some(tip) = shard.durable_tip().filter(|_| ended.is_ok() && !context.config.exclusive) {
        recovery::step_down(&context, id, tip, shard.engine.now()).await;
    }
    // Freeing a large state takes a while, and the lease waits for this task.
    let end = shard.progress.end();
    let engine = std::mem::replace(&mut shard.engine, Engine::new(id, 0));
    drop(context.spawn(background, async move { drop(engine) }));
    // A peer is also ahead of an owner that has merely been fenced, and that must not be reported as lost data.
    if matches!(ended, Err(Halt::PeerAhead { .. })) && !context.store.read(id, end).await?.is_empty() {
        return Err(Halt::Fenced);
    }
    ended
}

struct Shard {
    context: Arc<Context>,
    id: ShardId,
    epoch: u64,
    engine: Engine,
    mailbox: Arc<Mailbox>,
    /// Effects of the facts since the last seal, and answers that may show them.
    held: Outputs,
    journal: commit::Journal,
    bids: bids::OpenBids,
    calls: calls::Calls,
    payments: payments::Payments,
    fetches: old_auctions::Fetches,
    peers: peers::Peers,
    closes: closing::Closes,
    markers: markers::Markers,
    outages: outages::Outages,
    feed: feed::Feed,
    gauges: gauges::Gauges,
    progress: Arc<Progress>,
    reads: Turns,
    /// A copy of the engine's, which readers of history share.
    revoked: history::Revoked,
    backlog: Backlog,
    leaving_since: Option<Instant>,
}

impl Shard {
    fn new(context: Arc<Context>, id: ShardId, epoch: u64, engine: Engine, tip: batch::Tip) -> Self {
        context.timers.set(id, Vec::new());
        Self {
            mailbox: context.mail.open(id, context.config.queue_frames),
            held: Outputs::default(),
            journal: commit::Journal::new(tip),
            bids: bids::OpenBids::default(),
            calls: calls::Calls::default(),
            payments: payments::Payments::default(),
            fetches: old_auctions::Fetches::default(),
            peers: peers::Peers::new(&engine, id),
            closes: closing::Closes::new(engine.shards()),
            markers: markers::Markers::new(engine.shards()),
            outages: outages::Outages::new(engine.shards(), context.clock.now()),
            feed: feed::Feed::new(),
            gauges: gauges::Gauges::new(id),
            progress: Arc::new(Progress::new(tip)),
            reads: Turns::default(),
            revoked: Default::default(),
            backlog: Backlog::new(context.burst.clone()),
            leaving_since: None,
            context,
            id,
            epoch,
            engine,
        }
    }

    async fn serve(&mut self, leave: CancellationToken) -> Result<(), Halt> {
        let mailbox = self.mailbox.clone();
        let (mut alarm, mut asked_to_leave) = (Box::pin(sleep_until(Instant::now())), Box::pin(leave.cancelled()));
        self.resume();
        loop {
            mailbox.set_next_commit(None);
            self.check_time(Instant::now());
            let more = !self.has_drained(Instant::now()) && self.turn()?;
            let now = Instant::now();
            self.watch_deadlines(now);
            self.return_markers();
            self.answer_awaiting(now);
            self.announce();
            self.publish(now);
            self.resend(now);
            self.age_payments_if_due();
            self.commit(now);
            self.report(now);
            if self.has_left(now) {
                return Ok(());
            }
            let wake_at = self.next_alarm(now);
            // An alarm that is set too early only costs a turn, and that is cheaper than moving it every time.
            if alarm.is_elapsed() || wake_at < alarm.deadline() {
                alarm.as_mut().reset(wake_at);
            }
            let has_room = self.has_room() && !self.has_drained(now);
            mailbox.set_next_commit(self.journal.busy_until(wake_at));
            tokio::select! {
                biased;
                () = &mut asked_to_leave, if self.leaving_since.is_none() => self.leaving_since = Some(now),
                result = self.journal.finished() => self.committed(result)?,
                Some(errand) = self.payments.next(), if has_room => self.finish_errand(errand),
                Some(fetched) = self.fetches.next(), if has_room => self.take_fetched(fetched),
                () = tokio::task::yield_now(), if more && has_room => {}
                () = mailbox.wake.notified(), if has_room && !more => {}
                () = &mut alarm => {}
            }
        }
    }

    /// Applies some work; true if there may be more. The shard's own messages come first, so that they share a commit
    /// with their cause, and then bids that have waited. Then frames and due work take turns, so that neither starves the other.
    fn turn(&mut self) -> Result<bool, Halt> {
        let (start, mut work_is_due) = (self.engine.unsealed_bytes(), true);
        for step in 0..TURN_STEPS {
            if !self.has_room() || self.engine.unsealed_bytes() - start >= TURN_BYTES {
                break;
            }
            self.engine.set_time(self.context.clock.now());
            if self.engine.receive_own() {
                self.take_verdicts(self.id);
                work_is_due = true;
            } else if self.offer_waiting_bids() || self.close_next() {
                work_is_due = true;
            } else if work_is_due && (step % 2 == 0 || self.mailbox.queue.is_empty()) {
                work_is_due = self.engine.work() || self.resume_call() || self.age_auctions();
            } else if let Some(input) = self.mailbox.pop() {
                self.take(input)?;
                work_is_due |= self.mailbox.queue.is_empty();
            } else {
                return Ok(false);
            }
            self.announce();
        }
        Ok(true)
    }

    fn take(&mut self, input: Input) -> Result<(), Halt> {
        let (connection, message) = match input {
            Input::Peer(peer, message) => return self.take_from_peer(peer, message),
            Input::Stakes(wanted) => {
                self.tell_stakes(wanted);
                return Ok(());
            }
            Input::Moved(peer) => {
                self.peers.moved(peer);
                return Ok(());
            }
            Input::Router(connection, message) => (connection, message),
        };
        let is_welcome = |epoch| epoch == self.epoch && self.leaving_since.is_none();
        match message {
            ToShard::Attach { router } if self.leaving_since.is_none() => {
                self.await_router(router, &connection);
                self.attach(connection);
            }
            ToShard::Bids { epoch, .. } | ToShard::Call { epoch, .. } if is_welcome(epoch) && self.is_overloaded() => {
                mail::refuse(&connection, self.id, &message);
            }
            ToShard::Bids { epoch, request, bids, admission } if is_welcome(epoch) => {
                self.take_bids(connection, request, bids, admission)
            }
            ToShard::Call { epoch, request, query } if is_welcome(epoch) => self.take_call(connection, request, query),
            ToShard::Abandon { request } => self.reads.abandon((connection.id(), request)),
            ToShard::Unsubscribe { epoch, topic } if is_welcome(epoch) => self.unsubscribe(&connection, &topic),
            ToShard::Marker { epoch, marker } if is_welcome(epoch) => {
                if let Some(router) = self.closes.router_of(&connection) {
                    self.take_marker(marker, Some(router));
                }
            }
            ToShard::Attach { .. }
            | ToShard::Bids { .. }
            | ToShard::Call { .. }
            | ToShard::Unsubscribe { .. }
            | ToShard::Marker { .. }
            | ToShard::MarkerSeen => mail::turn_away(&connection, self.id, &message),
        }
        Ok(())
    }

    fn has_room(&self) -> bool {
        self.engine.unsealed_bytes() < FULL_BATCH_BYTES && !self.held.is_full()
    }

    fn is_overloaded(&self) -> bool {
        self.bids.is_full() || self.calls.is_full()
    }

    /// Whether it is leaving, and owes its clients nothing. It then takes no more work: other shards' messages would
    /// keep it committing for as long as they have bidders.
    fn has_drained(&self, now: Instant) -> bool {
        let is_done = || {
            self.bids.is_empty()
                && self.calls.is_empty()
                && self.payments.lookups() == 0
                && self.fetches.is_empty()
                && self.reads.is_empty()
        };
        self.leaving_since.is_some_and(|since| now >= since + DRAIN.start && is_done())
    }

    fn has_left(&self, now: Instant) -> bool {
        (self.has_drained(now) && self.held.is_empty() && self.journal.is_idle())
            || self.leaving_since.is_some_and(|since| now >= since + DRAIN.end)
    }

    fn next_alarm(&self, now: Instant) -> Instant {
        let work = self.engine.next_work_time().filter(|_| self.has_room() && !self.has_drained(now));
        let due = work.into_iter().chain(self.engine.next_round_end()).min();
        let times = [
            due.map(|time| now + Duration::from_millis(time.saturating_sub(self.engine.now())).min(outages::PULSE)),
            self.leaving_since.map(|_| now + DRAIN.start / 5),
            self.closes.next_marker(),
            self.journal.next_commit(),
            self.next_publication(),
            self.next_resend(),
        ];
        times.into_iter().flatten().fold(now + outages::PULSE, Instant::min)
    }

    /// Sends the message once everything applied so far is durable.
    fn reply(&mut self, connection: &Connection, message: ToRouter) {
        self.held.send(connection.clone(), message);
    }
}

impl Halt {
    pub const REASONS: [&str; 4] = ["fenced", "store", "damage", "peer_ahead"];

    pub fn reason(&self) -> &'static str {
        Self::REASONS[match self {
            Self::Fenced => 0,
            Self::Store(StoreError::Unavailable(_)) => 1,
            Self::Store(_) => 2,
            Self::PeerAhead { .. } => 3,
        }]
    }

    /// The fault, if it lies in what is stored, so that trying again is unlikely to help.
    pub fn unusable_store(&self, shard: ShardId) -> Option<StoreError> {
        match self {
            Self::Fenced | Self::Store(StoreError::Unavailable(_)) => None,
            Self::Store(error) => Some(error.clone()),
            Self::PeerAhead { .. } => Some(StoreError::Damaged(format!(
                "the journal of shard {shard} was cut short or wrongly restored: {self}"
            ))),
        }
    }
}
