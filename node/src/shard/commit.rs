//! Group commit: one append in flight, while the next batch gathers behind it.

use std::{mem, time::Duration};

use futures_util::{FutureExt, future::BoxFuture};
use outcry_store::{AppendError, StoreError, batch::Tip};
use outcry_types::Millis;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{
    Halt, Shard,
    outages::STALL,
    outputs::{Output, Outputs},
};
use crate::{context::READ_LEASE, measured::measured, snapshot};

/// A snapshot is put off while a deadline is this near, until it is this many times overdue.
const NO_SNAPSHOT_WITHIN_MS: Millis = 10_000;
const OVERDUE_FACTOR: u64 = 8;

/// A commit costs the CPU of about a hundred bids, so a batch smaller than this may wait for more.
const WORTH_A_COMMIT_BYTES: usize = 32 << 10;
/// It waits this long if nothing but an acknowledgement needs it, as with applied verdicts.
const LINGER: Duration = Duration::from_millis(2);
/// In a stream of bids, batches start this far apart. Senders who only wait for their verdicts are no stream.
const SPACING: Duration = Duration::from_micros(1800);
/// Bids are one if more came while a batch of this size, a dozen or so, was being written.
const STREAM_BYTES: usize = 1 << 10;
/// And whenever this many of the shard's users hold a socket. Their ticks need the CPU.
const CROWD_USERS: usize = 2000;

pub struct Journal {
    /// Past the batch in flight, if there is one.
    tip: Tip,
    call: Option<Commit>,
    /// Until when the unsealed facts wait for more.
    held_until: Option<Instant>,
    /// When the last commit began, if it showed a stream.
    stream_since: Option<Instant>,
    /// Whether an unsealed message answers another shard's. Those bids have waited once already, so spacing is halved.
    pub owes_peer: bool,
    /// When the last call began that showed this node to be the owner.
    confirmed: Option<Instant>,
    /// Cancelled once the snapshot that is being written, if any, is done.
    snapshot: Option<CancellationToken>,
}

struct Commit {
    call: BoxFuture<'static, Result<(), Halt>>,
    started: Instant,
    outputs: Outputs,
    /// Zero for a call that only confirms ownership.
    bytes: usize,
    has_awards: bool,
    /// How many batches of bids had come before it.
    arrivals: u64,
}

impl Journal {
    pub fn new(tip: Tip) -> Self {
        Self {
            tip,
            call: None,
            held_until: None,
            stream_since: None,
            owes_peer: false,
            confirmed: None,
            snapshot: None,
        }
    }

    pub fn is_idle(&self) -> bool {
        self.call.is_none()
    }

    /// The end of the spacing that the next batch waits for, or `latest` while a call is in flight.
    pub fn busy_until(&self, latest: Instant) -> Option<Instant> {
        if self.is_idle() { self.held_until.filter(|&time| self.spaced_until() == Some(time)) } else { Some(latest) }
    }

    fn spaced_until(&self) -> Option<Instant> {
        self.stream_since.map(|time| time + if self.owes_peer { SPACING / 2 } else { SPACING })
    }

    pub fn next_commit(&self) -> Option<Instant> {
        self.held_until
    }

    /// The position after the last sealed batch.
    pub fn end(&self) -> u64 {
        self.tip.position
    }

    /// Waits for the call in flight; for ever if there is none.
    pub async fn finished(&mut self) -> Result<(), Halt> {
        match &mut self.call {
            Some(commit) => (&mut commit.call).await,
            None => std::future::pending().await,
        }
    }
}

impl Shard {
    /// Starts whatever the held outputs are waiting for, unless a call is in flight.
    pub(super) fn commit(&mut self, now: Instant) {
        if !self.journal.is_idle() {
            return;
        }
        self.journal.held_until = self.earliest_commit(now).filter(|&time| now < time);
        if self.journal.held_until.is_some() {
            return;
        }
        self.hold_acknowledgements();
        let is_owner =
            self.context.config.exclusive || self.journal.confirmed.is_some_and(|time| now < time + READ_LEASE);
        if self.engine.unsealed_bytes() > 0 {
            self.append(now);
        } else if is_owner {
            let outputs = mem::take(&mut self.held);
            self.release(outputs);
        } else if !self.held.is_empty() {
            self.confirm(now);
        }
    }

    /// The journal's end, if all that the engine holds is stored.
    pub(super) fn durable_tip(&self) -> Option<Tip> {
        (self.journal.is_idle() && self.engine.unsealed_bytes() == 0).then_some(self.journal.tip)
    }

    pub(super) fn committed(&mut self, result: Result<(), Halt>) -> Result<(), Halt> {
        let Commit { started, outputs, bytes, has_awards, arrivals, .. } =
            self.journal.call.take().expect("a call in flight");
        result?;
        self.journal.confirmed = Some(started);
        if started.elapsed() > STALL {
            self.outage(started, Instant::now());
        }
        let more_came = self.bids.arrivals() > arrivals || self.mailbox.queued_bids() > 0;
        let is_stream = (more_came && bytes >= STREAM_BYTES) || self.feed.watched_users() >= CROWD_USERS;
        self.journal.stream_since = is_stream.then_some(started);
        if bytes > 0 {
            self.send_sealed_parcels();
            self.progress.committed(self.journal.tip, has_awards);
            self.gauges.committed(started.elapsed(), bytes);
        }
        self.release(outputs);
        Ok(())
    }

    /// When the next commit should start, if not at once.
    fn earliest_commit(&self, now: Instant) -> Option<Instant> {
        if !(1..WORTH_A_COMMIT_BYTES).contains(&self.engine.unsealed_bytes()) || self.leaving_since.is_some() {
            None
        } else if self.held.is_empty() && !self.has_unsealed_messages() {
            Some(self.journal.held_until.unwrap_or(now + LINGER))
        } else {
            self.journal.spaced_until()
        }
    }

    fn append(&mut self, now: Instant) {
        let (store, shard, position) = (self.context.store.clone(), self.id, self.journal.end());
        let has_awards = self.engine.has_unsealed_awards();
        let batch = self.engine.seal(|facts| self.journal.tip.seal(shard, facts));
        self.peers.sealed(&self.engine);
        self.hold_snapshot_if_due();
        let bytes = batch.len();
        self.journal.owes_peer = false;
        let call = async move {
            measured("append", store.append(shard, position, batch)).await.map_err(|error| match error {
                AppendError::Taken => Halt::Fenced,
                AppendError::Unknown(cause) => StoreError::Unavailable(cause).into(),
            })
        };
        self.journal.call = Some(Commit {
            call: call.boxed(),
            started: now,
            outputs: mem::take(&mut self.held),
            bytes,
            has_awards,
            arrivals: self.bids.arrivals(),
        });
    }

    /// With nothing to append, the journal's end shows whether this node is still the owner.
    fn confirm(&mut self, now: Instant) {
        let (store, shard, position) = (self.context.store.clone(), self.id, self.journal.end());
        let call = async move {
            let later = measured("confirm", store.read(shard, position)).await?;
            if later.is_empty() { Ok(()) } else { Err(Halt::Fenced) }
        };
        self.journal.call = Some(Commit {
            call: call.boxed(),
            started: now,
            outputs: mem::take(&mut self.held),
            bytes: 0,
            has_awards: false,
            arrivals: self.bids.arrivals(),
        });
    }

    fn hold_snapshot_if_due(&mut self) {
        let is_soon = |time| time < self.engine.now() + NO_SNAPSHOT_WITHIN_MS;
        let is_near = self.closes.is_waiting() || self.engine.next_round_end().is_some_and(is_soon);
        let least_facts = self.context.config.snapshot_facts * if is_near { OVERDUE_FACTOR } else { 1 };
        if self.journal.snapshot.as_ref().is_none_or(CancellationToken::is_cancelled)
            && self.engine.is_snapshot_due(least_facts)
        {
            let done = self.journal.snapshot.insert(CancellationToken::new()).clone();
            let save = snapshot::save(self.context.clone(), self.id, self.journal.tip, self.engine.snapshot());
            // If the shard leaves first, the snapshot is dropped: the next owner may be writing its own.
            self.held
                .push(Output::Task(done.clone().run_until_cancelled_owned(save).map(move |_| done.cancel()).boxed()));
        }
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        self.snapshot.iter().for_each(CancellationToken::cancel);
    }
}
