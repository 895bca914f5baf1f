//! Follows one shard's journal, and writes its ledger entries and awards as rows.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use outcry_engine::{Fact, Garbled};
use outcry_store::{HistoryMark, HistoryStep, StoreError, batch};
use outcry_types::{Award, Millis, ShardId};
use tokio::time::{Instant, sleep, timeout};

use super::{
    Progress,
    pace::{Load, Next, PAUSE, Pace},
};
use crate::context::{Context, measured};

/// A step ends after about this many rows. Stores write big steps much faster, and this many take some 12 MB.
const STEP_ROWS: usize = 45_000;
/// How long new batches are left to gather into one step, unless a reader is waiting.
const GATHER: Duration = Duration::from_millis(200);
const RETRY: Duration = Duration::from_secs(1);

pub async fn run(context: Arc<Context>, shard: ShardId, progress: Arc<Progress>) {
    let mut projector = Projector::new(context, shard, progress);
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
    pace: Pace,
}

impl Projector {
    fn new(context: Arc<Context>, shard: ShardId, progress: Arc<Progress>) -> Self {
        let lag = metrics::gauge!("outcry_history_lag_seconds", "shard" => shard.to_string());
        // Until the store says otherwise, history is behind: the lag must grow even if no step ever succeeds.
        let behind_since = Some(context.clock.now());
        Self { context, shard, progress, lag, behind_since, pace: Pace::default() }
    }

    async fn follow(&mut self) -> Result<std::convert::Infallible, StoreError> {
        self.report_lag();
        let mut mark = measured("history_mark", self.context.store.history_mark(self.shard)).await?;
        let mut journal = batch::Reader::new(self.shard, mark.tip);
        let mut durable = self.progress.durable.subscribe();
        loop {
            *self.progress.projected.lock() = mark;
            self.progress.advanced.notify_waiters();
            if *durable.borrow() <= mark.tip.position {
                self.behind_since = None;
                self.report_lag();
                let idle_since = Instant::now();
                let _ = durable.wait_for(|&end| end > mark.tip.position).await;
                self.pace.idled(idle_since.elapsed());
                self.behind_since = Some(self.context.clock.now());
                let load = self.load();
                let _ = timeout(GATHER, self.progress.hurry.notified()).await;
                self.give_way(load, false).await;
            }
            let load = self.load();
            let end = *durable.borrow();
            mark = self.step(&mut journal, mark, end).await?;
            self.give_way(load, mark.tip.position < end).await;
        }
    }

    fn load(&self) -> Load {
        Load {
            time: Instant::now(),
            committed_bytes: self.context.committed_bytes.load(Ordering::Relaxed),
            calls: self.progress.calls.load(Ordering::Relaxed),
        }
    }

    /// Returns when the next step may be taken.
    async fn give_way(&mut self, mut before: Load, has_backlog: bool) {
        loop {
            self.report_lag();
            let (now, context) = (self.load(), &self.context);
            let next =
                self.pace.decide(before, now, has_backlog, |ms| context.timers.any_before(context.clock.now() + ms));
            self.progress.giving_way.store(next != Next::Step, Ordering::Relaxed);
            match next {
                Next::Step => return,
                Next::Wait => sleep(PAUSE).await,
                Next::Rest => return sleep(PAUSE).await,
            }
            before = now;
        }
    }

    fn report_lag(&self) {
        let lag =
            Duration::from_millis(self.behind_since.map_or(0, |time| self.context.clock.now().saturating_sub(time)));
        self.lag.set(lag);
    }

    async fn step(
        &mut self,
        journal: &mut batch::Reader,
        mark: HistoryMark,
        end: u64,
    ) -> Result<HistoryMark, StoreError> {
        let (store, shard) = (&*self.context.store, self.shard);
        let (mut step, mut time) = (HistoryStep { mark, ..HistoryStep::default() }, 0);
        while step.mark.tip.position < end && step.entries.len() + step.winners.len() < STEP_ROWS {
            let Some(batch) = journal.take()? else {
                if !measured("read", journal.fetch(store)).await? {
                    return Err(StoreError::damaged_batch(shard, step.mark.tip.position, "it is missing"));
                }
                continue;
            };
            step.mark.tip = journal.tip();
            time =
                add_rows(&mut step, &batch).map_err(|error| StoreError::damaged_batch(shard, batch.position, error))?;
        }
        let mark = step.mark;
        measured("write_history", store.write_history(shard, step)).await?;
        // A new shard's first batch has time 0.
        self.behind_since = Some(time).filter(|&time| time > 0).or(self.behind_since);
        Ok(mark)
    }
}

/// Returns the time of the batch's last fact.
fn add_rows(step: &mut HistoryStep, batch: &batch::Batch) -> Result<Millis, Garbled> {
    let mut time = 0;
    for fact in Fact::decode_all(batch.format, &batch.facts) {
        match fact? {
            Fact::Time(now) => time = now,
            Fact::Won { auction, user, amount, paddle, round, gift, .. } => {
                step.winners.push(Award { auction, gift, round, paddle, user: user.into(), amount });
            }
            fact => {
                let Some(entry) = fact.ledger_entry(time, batch.position) else { continue };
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

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicU64;

    use outcry_link::local::LocalTransport;
    use outcry_store::{EmbeddedStore, LocalCoordinator, ShardChoice};

    use super::*;
    use crate::{Clock, Config, Parts, Runtimes};

    #[tokio::test]
    async fn the_lag_grows_while_the_first_step_keeps_failing() {
        let directory = tempfile::tempdir().unwrap();
        let now = Arc::new(AtomicU64::new(1_000_000));
        let told = now.clone();
        let parts = Parts {
            store: Arc::new(EmbeddedStore::open(directory.path(), ShardChoice::Exactly(1)).unwrap()),
            coordinator: Arc::new(LocalCoordinator::default()),
            transport: Arc::new(LocalTransport::default()),
            clock: Clock(Arc::new(move || told.load(Ordering::Relaxed))),
            runtimes: Runtimes::current(),
        };
        // The store lacks this batch, so every step fails.
        let progress = Arc::new(Progress::default());
        progress.durable.send_replace(1);
        let mut projector = Projector::new(Context::new(Config::new("node".into(), true, 0), parts), 0, progress);
        let lag = Arc::new(AtomicU64::new(0));
        projector.lag = metrics::Gauge::from_arc(lag.clone());

        for seconds in [0.0, 400.0, 800.0] {
            assert!(matches!(projector.follow().await, Err(StoreError::Damaged(_))));
            assert_eq!(f64::from_bits(lag.load(Ordering::Relaxed)), seconds);
            now.fetch_add(400_000, Ordering::Relaxed);
        }
    }
}
