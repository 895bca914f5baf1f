//! Follows one shard's journal for one part of history, a step at a time.

use std::{convert::Infallible, sync::Arc, time::Duration};

use outcry_engine::Fact;
use outcry_store::{
    HistoryMark, HistoryPart, StoreError,
    batch::{self, Tip},
};
use outcry_types::{Millis, ShardId};
use serde::{Serialize, de::DeserializeOwned};

use crate::{context::Context, measured::measured};

const RETRY: Duration = Duration::from_secs(1);
/// However few rows a step finds, it ends after this much of the journal, so that its mark moves on.
const STEP_JOURNAL_BYTES: usize = 128 << 20;

/// Turns facts into rows. The value is what must be remembered from one step to the next, and is stored in the mark.
pub trait Projection: Default + Serialize + DeserializeOwned {
    const PART: HistoryPart;
    type Step: Default;

    fn add(&mut self, step: &mut Self::Step, fact: Fact<'_>, place: Place);

    fn end_batch(&mut self, _step: &mut Self::Step, _position: u64) {}

    fn is_full(step: &Self::Step) -> bool;
}

/// Where a fact stands.
#[derive(Clone, Copy)]
pub struct Place {
    pub shards: u16,
    pub position: u64,
    pub time: Millis,
}

pub struct Follower<State> {
    pub context: Arc<Context>,
    pub shard: ShardId,
    pub state: State,
    journal: batch::Reader,
    lag: metrics::Gauge,
    /// The time of the oldest fact that this part lacks, or close to it.
    behind_since: Option<Millis>,
}

impl<State: Projection> Follower<State> {
    pub fn new(context: Arc<Context>, shard: ShardId, lag: metrics::Gauge) -> Self {
        // Until the store says otherwise, history is behind: the lag must grow even if no step ever succeeds.
        let (behind_since, journal) = (Some(context.clock.now()), batch::Reader::new(shard, Tip::default()));
        Self { context, shard, state: State::default(), journal, lag, behind_since }
    }

    /// Goes back to the stored mark. After a failure the store may have lost its latest rows, so only that counts.
    pub async fn resume(&mut self) -> Result<(), StoreError> {
        self.report_lag();
        let mark = measured("history_mark", self.context.store.history_mark(self.shard, State::PART)).await?;
        self.state = match mark.tip.position {
            0 => State::default(),
            _ => postcard::from_bytes(&mark.state)
                .map_err(|error| StoreError::Damaged(format!("a mark of history cannot be read: {error}")))?,
        };
        self.journal = batch::Reader::new(self.shard, mark.tip);
        Ok(())
    }

    pub async fn rest_after(&self, Err(error): Result<Infallible, StoreError>) {
        tracing::warn!(shard = self.shard, part = State::PART.name(), %error, "could not write history");
        tokio::time::sleep(RETRY).await;
    }

    pub fn position(&self) -> u64 {
        self.journal.tip().position
    }

    /// Passes over batches that hold nothing for this part.
    pub fn skip_to(&mut self, tip: Tip) {
        if tip.position > self.position() {
            self.journal = batch::Reader::new(self.shard, tip);
        }
    }

    /// Reads on towards `end`, and hands the rows and their mark to `write`.
    pub async fn step<Write: Future<Output = Result<(), StoreError>>>(
        &mut self,
        end: u64,
        write: impl FnOnce(State::Step, HistoryMark) -> Write,
    ) -> Result<(), StoreError> {
        let (store, shard) = (&*self.context.store, self.shard);
        let (mut step, mut bytes) = (State::Step::default(), 0);
        let mut place = Place { shards: store.shards(), position: 0, time: 0 };
        while self.position() < end && !State::is_full(&step) && bytes < STEP_JOURNAL_BYTES {
            let Some(batch) = self.journal.take()? else {
                if !measured("read", self.journal.fetch(store)).await? {
                    return Err(StoreError::damaged_batch(shard, self.position(), "it is missing"));
                }
                continue;
            };
            place.position = batch.position;
            bytes += batch.facts.len();
            for fact in Fact::decode_all(batch.format, &batch.facts) {
                match fact.map_err(|error| StoreError::damaged_batch(shard, batch.position, error))? {
                    Fact::Time(time) => place.time = time,
                    fact => self.state.add(&mut step, fact, place),
                }
            }
            self.state.end_batch(&mut step, batch.position);
        }
        let state = postcard::to_stdvec(&self.state).expect("plain data");
        write(step, HistoryMark { tip: self.journal.tip(), state }).await?;
        // A new shard's first batch has time 0.
        self.behind_since = Some(place.time).filter(|&time| time > 0).or(self.behind_since);
        self.report_lag();
        Ok(())
    }

    pub fn caught_up(&mut self) {
        self.behind_since = None;
        self.report_lag();
    }

    pub fn fell_behind(&mut self) {
        self.behind_since.get_or_insert(self.context.clock.now());
    }

    pub fn report_lag(&self) -> Duration {
        let lag = self.behind_since.map_or(0, |time| self.context.clock.now().saturating_sub(time));
        self.lag.set(Duration::from_millis(lag));
        Duration::from_millis(lag)
    }
}

impl<State> Drop for Follower<State> {
    /// The shard has left, and its lag is the next owner's to report.
    fn drop(&mut self) {
        self.lag.set(0);
    }
}
