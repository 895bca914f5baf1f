//! Group commit: one append in flight, while the next batch gathers behind it.

use std::{mem, sync::atomic::Ordering, time::Duration};

use futures_util::{FutureExt, future::BoxFuture};
use outcry_store::{AppendError, StoreError, batch::Tip};
use outcry_types::Millis;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{
    Halt, Shard,
    outputs::{Output, Outputs},
};
use crate::{
    context::{READ_LEASE, measured},
    snapshot,
};

/// A snapshot is put off while a deadline is this near, until it is this many times overdue.
const NO_SNAPSHOT_WITHIN_MS: Millis = 10_000;
const OVERDUE_FACTOR: u64 = 8;

/// A few facts for which only an acknowledgement waits, such as applied verdicts, wait this long to share a commit.
const LINGER: Duration = Duration::from_millis(2);
const LINGERING_BYTES: usize = 16 << 10;

pub struct Journal {
    /// Past the batch in flight, if there is one.
    tip: Tip,
    flight: Option<Flight>,
    /// When the unsealed facts are committed even if nothing needs them to be.
    linger_until: Option<Instant>,
    /// When the last call began that showed this node to be the owner.
    confirmed: Option<Instant>,
    /// Cancelled once the snapshot that is being written, if any, is done.
    snapshot: Option<CancellationToken>,
}

struct Flight {
    call: BoxFuture<'static, Result<(), Halt>>,
    started: Instant,
    outputs: Outputs,
    /// Zero for a call that only confirms ownership.
    bytes: usize,
}

impl Journal {
    pub fn new(tip: Tip) -> Self {
        Self { tip, flight: None, linger_until: None, confirmed: None, snapshot: None }
    }

    pub fn is_idle(&self) -> bool {
        self.flight.is_none()
    }

    pub fn next_commit(&self) -> Option<Instant> {
        self.linger_until
    }

    /// The position after the last sealed batch.
    pub fn end(&self) -> u64 {
        self.tip.position
    }

    /// Waits for the call in flight; for ever if there is none.
    pub async fn finished(&mut self) -> Result<(), Halt> {
        match &mut self.flight {
            Some(flight) => (&mut flight.call).await,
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
        let moved: Vec<_> =
            self.engine.take_moved_deadlines().into_iter().map(|id| (id, self.engine.deadline(id))).collect();
        if !moved.is_empty() {
            self.held.push(Output::Deadlines(moved));
        }
        if self.may_linger() && now < *self.journal.linger_until.get_or_insert(now + LINGER) {
            return;
        }
        self.journal.linger_until = None;
        self.hold_acknowledgements();
        let is_owner =
            self.context.config.exclusive || self.journal.confirmed.is_some_and(|time| now < time + READ_LEASE);
        if self.engine.unsealed_bytes() > 0 {
            self.append(now);
        } else if is_owner {
            mem::take(&mut self.held).release(&self.context, self.id);
        } else if !self.held.is_empty() {
            self.confirm(now);
        }
    }

    pub(super) fn committed(&mut self, result: Result<(), Halt>) -> Result<(), Halt> {
        let Flight { started, outputs, bytes, .. } = self.journal.flight.take().expect("a call in flight");
        result?;
        self.journal.confirmed = Some(started);
        if bytes > 0 {
            self.send_sealed_parcels();
            self.progress.durable.send_replace(self.journal.end());
            self.context.committed_bytes.fetch_add(bytes as u64, Ordering::Relaxed);
            self.gauges.committed(started.elapsed(), bytes);
        }
        outputs.release(&self.context, self.id);
        Ok(())
    }

    fn may_linger(&self) -> bool {
        (1..LINGERING_BYTES).contains(&self.engine.unsealed_bytes())
            && self.held.is_empty()
            && !self.has_unsealed_messages()
            && self.leaving_since.is_none()
    }

    fn append(&mut self, now: Instant) {
        let (store, shard, position) = (self.context.store.clone(), self.id, self.journal.end());
        let batch = self.engine.seal(|facts| self.journal.tip.seal(shard, facts));
        self.peers.sealed(&self.engine);
        self.hold_snapshot_if_due();
        let bytes = batch.len();
        let call = async move {
            measured("append", store.append(shard, position, batch)).await.map_err(|error| match error {
                AppendError::Taken => Halt::Fenced,
                AppendError::Unknown(cause) => StoreError::Unavailable(cause).into(),
            })
        };
        self.journal.flight =
            Some(Flight { call: call.boxed(), started: now, outputs: mem::take(&mut self.held), bytes });
    }

    /// With nothing to append, the journal's end shows whether this node is still the owner.
    fn confirm(&mut self, now: Instant) {
        let (store, shard, position) = (self.context.store.clone(), self.id, self.journal.end());
        let call = async move {
            let later = measured("confirm", store.read(shard, position)).await?;
            if later.is_empty() { Ok(()) } else { Err(Halt::Fenced) }
        };
        self.journal.flight =
            Some(Flight { call: call.boxed(), started: now, outputs: mem::take(&mut self.held), bytes: 0 });
    }

    fn hold_snapshot_if_due(&mut self) {
        let is_near = self.engine.next_deadline().is_some_and(|time| time < self.engine.now() + NO_SNAPSHOT_WITHIN_MS);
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
