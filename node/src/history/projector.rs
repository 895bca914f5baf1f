//! Follows one shard's journal, and writes its ledger entries and awards as rows.

use std::{
    collections::VecDeque,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use bytes::Bytes;
use outcry_engine::{Fact, Garbled};
use outcry_model::{Award, Millis, ShardId};
use outcry_store::{HistoryMark, HistoryStep, StoreError};
use tokio::time::{Instant, sleep, timeout};

use super::Progress;
use crate::context::{Context, measured};

/// A step ends after about this many rows. Stores write big steps much faster, and this many take some 12 MB.
const STEP_ROWS: usize = 45_000;
/// How long new batches are left to gather into one step, unless a reader is waiting.
const GATHER: Duration = Duration::from_millis(200);
/// A node that commits more than this, about 10,000 bids a second, is in a rush, and history gives way.
const RUSH_BYTES_PER_SECOND: f64 = 1_000_000.0;
/// A rush that outlasts this is the normal load. History then follows it, resting between steps.
const LONGEST_WAIT: Duration = Duration::from_secs(45);
/// Long enough for the store to finish flushing what it was given.
const NEAR_DEADLINE_MS: Millis = 3000;
const RETRY: Duration = Duration::from_secs(1);

pub async fn run(context: Arc<Context>, shard: ShardId, progress: Arc<Progress>) {
    let lag = metrics::gauge!("outcry_history_lag_seconds", "shard" => shard.to_string());
    let mut projector =
        Projector { context, shard, progress, lag, behind_since: None, rush_since: None, unread: VecDeque::new() };
    loop {
        // After a failure the store may have lost its latest rows, so only its own mark counts.
        let Err(error) = projector.follow().await;
        tracing::warn!(shard, %error, "could not write history");
        sleep(RETRY).await;
    }
}

struct Projector {
    context: Arc<Context>,
    shard: ShardId,
    progress: Arc<Progress>,
    lag: metrics::Gauge,
    /// The time of the oldest fact that history lacks, or close to it.
    behind_since: Option<Millis>,
    rush_since: Option<Instant>,
    /// The batches after the last step that have been fetched already.
    unread: VecDeque<Bytes>,
}

impl Projector {
    async fn follow(&mut self) -> Result<std::convert::Infallible, StoreError> {
        self.report_lag();
        self.unread.clear();
        let mut mark = measured("history_mark", self.context.store.history_mark(self.shard)).await?;
        let mut durable = self.progress.durable.subscribe();
        loop {
            *self.progress.projected.lock() = mark;
            self.progress.advanced.notify_waiters();
            if *durable.borrow() <= mark.tip.position {
                self.behind_since = None;
                self.report_lag();
                let idle_since = Instant::now();
                let _ = durable.wait_for(|&end| end > mark.tip.position).await;
                self.rush_since = self.rush_since.filter(|_| idle_since.elapsed() < GATHER);
                self.behind_since = Some(self.context.clock.now());
                let load = self.load();
                let _ = timeout(GATHER, self.progress.hurry.notified()).await;
                self.give_way(load, false).await;
            }
            let load = self.load();
            let end = *durable.borrow();
            mark = self.step(mark, end).await?;
            self.give_way(load, mark.tip.position < end).await;
        }
    }

    fn load(&self) -> (Instant, u64) {
        (Instant::now(), self.context.committed_bytes.load(Ordering::Relaxed))
    }

    /// Waits while the node has been in a rush since `from`, which is a [`Self::load`]. A backlog also waits out a
    /// near deadline, since its heavy writes would delay the sync of the close.
    async fn give_way(&mut self, mut from: (Instant, u64), has_backlog: bool) {
        loop {
            self.report_lag();
            let now = self.load();
            let rush = (now.1 - from.1) as f64 > RUSH_BYTES_PER_SECOND * (now.0 - from.0).max(GATHER / 4).as_secs_f64();
            let rush =
                rush || (has_backlog && self.context.timers.any_before(self.context.clock.now() + NEAR_DEADLINE_MS));
            self.progress.giving_way.store(rush, Ordering::Relaxed);
            self.rush_since = rush.then(|| self.rush_since.unwrap_or(from.0));
            let Some(since) = self.rush_since else { return };
            sleep(GATHER).await;
            if since.elapsed() > LONGEST_WAIT {
                return;
            }
            from = now;
        }
    }

    fn report_lag(&self) {
        let lag =
            Duration::from_millis(self.behind_since.map_or(0, |time| self.context.clock.now().saturating_sub(time)));
        self.lag.set(lag);
    }

    async fn step(&mut self, mark: HistoryMark, end: u64) -> Result<HistoryMark, StoreError> {
        let (store, shard) = (&*self.context.store, self.shard);
        let (mut step, mut time) = (HistoryStep { mark, ..HistoryStep::default() }, 0);
        while step.mark.tip.position < end && step.entries.len() + step.winners.len() < STEP_ROWS {
            let position = step.mark.tip.position;
            if self.unread.is_empty() {
                self.unread = measured("read", store.read(shard, position)).await?.into();
            }
            let batch =
                self.unread.pop_front().ok_or_else(|| StoreError::damaged_batch(shard, position, "it is missing"))?;
            let facts = step.mark.tip.open(shard, batch)?;
            time = add_rows(&mut step, position, &facts)
                .map_err(|error| StoreError::damaged_batch(shard, position, error))?;
        }
        let mark = step.mark;
        measured("write_history", store.write_history(shard, step)).await?;
        self.behind_since = Some(time);
        Ok(mark)
    }
}

/// Returns the time of the batch's last fact.
fn add_rows(step: &mut HistoryStep, position: u64, facts: &[u8]) -> Result<Millis, Garbled> {
    let mut time = 0;
    for fact in Fact::decode_all(facts) {
        match fact? {
            Fact::Time(now) => time = now,
            Fact::Won { auction, user, amount, paddle, round, gift, .. } => {
                step.winners.push(Award { auction, gift, round, paddle, user: user.into(), amount });
            }
            fact => {
                let Some(entry) = fact.ledger_entry(time, position) else { continue };
                if let Some(award) = entry.award() {
                    step.mark.awards += 1;
                    step.awards.push((step.mark.awards, award));
                }
                step.entries.push(entry);
            }
        }
    }
    Ok(time)
}

impl Drop for Projector {
    /// The shard has left, and its lag is the next owner's to report.
    fn drop(&mut self) {
        self.lag.set(0);
    }
}
