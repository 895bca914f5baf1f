//! Rebuilds a shard from what is truly stored: loads it, follows its journal, and takes it over from any earlier owner.
//!
//! A standby follows for as long as another node runs the shard. A cold start is the same with no time in between.

use std::sync::Arc;

use bytes::Bytes;
use outcry_engine::{Engine, Fact};
use outcry_store::{
    AppendError, HistoryPart, StoreError,
    batch::{Batch, Tip},
};
use outcry_types::{Millis, ShardId};

use crate::{
    context::{Context, READ_LEASE},
    measured::measured,
    snapshot,
};

/// A shard's state as of some batch of its journal.
pub struct Replica {
    context: Arc<Context>,
    shard: ShardId,
    engine: Engine,
    tip: Tip,
    /// Whether that batch is the one in which an owner stepped down.
    is_vacant: bool,
}

impl Replica {
    pub async fn load(context: Arc<Context>, shard: ShardId) -> Result<Self, StoreError> {
        let (engine, tip) = match snapshot::load(&context, shard).await {
            Ok(Some((engine, tip))) => {
                check_reaches(&context, shard, tip, "its snapshot").await?;
                (engine, tip)
            }
            other => {
                if let Err(error) = other {
                    tracing::warn!(shard, %error, "the snapshot cannot be used; replaying the whole journal");
                }
                (Engine::new(shard, context.store.shards()), Tip::default())
            }
        };
        for part in HistoryPart::ALL {
            let history = measured("history_mark", context.store.history_mark(shard, part)).await?;
            check_reaches(&context, shard, history.tip, "its history").await?;
        }
        Ok(Self { context, shard, engine, tip, is_vacant: false })
    }

    pub fn is_vacant(&self) -> bool {
        self.is_vacant
    }

    /// Applies some more batches, out of the owner's way, and says how far behind the clock that leaves it. The future
    /// may be dropped at any point.
    pub async fn follow(&mut self) -> Result<Millis, StoreError> {
        let batches = measured("follow", self.context.store.read_behind(self.shard, self.tip.position)).await?;
        let is_at_end = batches.is_empty();
        self.apply(batches)?;
        Ok(if is_at_end { 0 } else { self.context.clock.now().saturating_sub(self.engine.now()) })
    }

    /// Reads to the journal's true end, and returns once no other node can write to the shard or answer for it.
    pub async fn take_over(mut self, epoch: u64) -> Result<(Engine, Tip), StoreError> {
        let is_alone = self.context.config.exclusive;
        loop {
            let batches = measured("read", self.context.store.read(self.shard, self.tip.position)).await?;
            if batches.is_empty() && (is_alone || self.fence(epoch).await?) {
                break;
            }
            self.apply(batches)?;
            tokio::task::yield_now().await;
        }
        if !is_alone && !self.is_vacant {
            // The last owner may still be answering reads, so nothing may change until its lease is surely over.
            tokio::time::sleep(READ_LEASE + READ_LEASE / 10).await;
        }
        Ok((self.engine, self.tip))
    }

    fn apply(&mut self, batches: Vec<Bytes>) -> Result<(), StoreError> {
        for batch in batches {
            let Batch { position, format, facts } = self.tip.open(self.shard, batch)?;
            let damaged = |error| StoreError::damaged_batch(self.shard, position, error);
            self.engine.replay(format, &facts).map_err(damaged)?;
            self.is_vacant = matches!(Fact::decode_all(format, &facts).nth(1), Some(Ok(Fact::SteppedDown)));
        }
        Ok(())
    }

    /// Appends at the journal's end, so that an earlier owner's next append fails. False if the end has moved.
    async fn fence(&mut self, epoch: u64) -> Result<bool, StoreError> {
        let taken_over = Fact::TakenOver { node: &self.context.config.address, epoch };
        match append_alone(&self.context, self.shard, self.tip, self.engine.now(), taken_over).await {
            Ok(tip) => self.tip = tip,
            Err(AppendError::Taken) => return Ok(false),
            Err(AppendError::Unknown(cause)) => return Err(StoreError::Unavailable(cause)),
        }
        Ok(true)
    }
}

/// Lets the next owner serve at once. The caller must have stopped answering for good. A failure costs only the wait.
pub async fn step_down(context: &Context, shard: ShardId, tip: Tip, now: Millis) {
    if let Err(error) = append_alone(context, shard, tip, now, Fact::SteppedDown).await {
        tracing::info!(shard, %error, "could not journal that the shard was left");
    }
}

/// Appends a batch of one fact that changes no state, and returns the tip after it.
async fn append_alone(
    context: &Context,
    shard: ShardId,
    mut tip: Tip,
    now: Millis,
    fact: Fact<'_>,
) -> Result<Tip, AppendError> {
    let (mut facts, position) = (Vec::new(), tip.position);
    [Fact::Time(now), fact].iter().for_each(|fact| fact.encode(&mut facts));
    measured("append", context.store.append(shard, position, tip.seal(shard, &facts))).await?;
    Ok(tip)
}

/// Something derived from the journal proves that the journal once reached `tip`. If it no longer does, acknowledged
/// work has been lost.
async fn check_reaches(context: &Context, shard: ShardId, tip: Tip, witness: &str) -> Result<(), StoreError> {
    if measured("read", tip.is_in(&*context.store, shard)).await? {
        return Ok(());
    }
    Err(StoreError::damaged_batch(
        shard,
        tip.position - 1,
        format!("it is missing, or not the batch that {witness} was made from"),
    ))
}
