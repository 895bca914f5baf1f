//! Writes winners and paid awards as soon as they are durable. It reads only the batches that hold some.

use std::{convert::Infallible, sync::Arc, time::Duration};

use outcry_engine::Fact;
use outcry_store::{AwardStep, HistoryPart, StoreError};
use outcry_types::ShardId;
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use super::{
    follower::{Follower, Place, Projection},
    progress::Progress,
};
use crate::{context::Context, measured::measured};

/// A step ends after about this many rows, so that the first winners of a huge round need not wait for the last.
const STEP_ROWS: usize = 20_000;
/// With nothing to write, the mark still moves on this often: a restart has to read every batch after it.
const MARK_EVERY: Duration = Duration::from_secs(5);

#[derive(Default, Serialize, Deserialize)]
pub struct Awards {
    /// How many the shard's wallets have paid for. Consumers keep these numbers in their cursors for good.
    paid: u64,
}

pub async fn write(context: Arc<Context>, shard: ShardId, progress: Arc<Progress>) {
    let lag = metrics::gauge!("outcry_awards_lag_seconds", "shard" => shard.to_string());
    let mut follower = Follower::new(context, shard, lag);
    loop {
        let failure = follow(&mut follower, &progress).await;
        follower.rest_after(failure).await;
    }
}

async fn follow(follower: &mut Follower<Awards>, progress: &Progress) -> Result<Infallible, StoreError> {
    follower.resume().await?;
    let mut end = progress.take_journal().awards_end;
    loop {
        progress.awards.set(follower.position());
        if follower.position() >= end {
            follower.caught_up();
            let _ = timeout(MARK_EVERY, progress.awarded.notified()).await;
            let (journal, before) = (progress.take_journal(), follower.position());
            if journal.tip.position == before {
                continue;
            }
            follower.fell_behind();
            follower.skip_to(journal.awards_start.unwrap_or(journal.tip));
            end = journal.awards_end;
        }
        let (store, shard) = (follower.context.store.clone(), follower.shard);
        let write = |step, mark| measured("write_awards", store.write_awards(shard, AwardStep { mark, ..step }));
        follower.step(end, write).await?;
    }
}

impl Projection for Awards {
    const PART: HistoryPart = HistoryPart::Awards;
    type Step = AwardStep;

    #[inline]
    fn add(&mut self, step: &mut AwardStep, fact: Fact<'_>, place: Place) {
        if let Some(award) = fact.award(place.time) {
            step.winners.push(award);
        } else if let Some(award) = fact.ledger_entry(place.time, place.position).and_then(|entry| entry.award()) {
            self.paid += 1;
            step.awards.push((self.paid, award));
        }
    }

    fn is_full(step: &AwardStep) -> bool {
        step.winners.len() + step.awards.len() >= STEP_ROWS
    }
}
