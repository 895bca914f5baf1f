//! Keeps the coordinator's set of deadlines up to date, and sweeps it for rounds that are overdue.
//!
//! A round's own shard closes it. The set lets any node see a round that nobody is closing, or whose close waits.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use outcry_link::Unreachable;
use outcry_store::Coordinator;
use outcry_types::{AuctionId, Millis, ShardId};
use parking_lot::Mutex;

use crate::{clock::Clock, mail::Mail};

const SWEEP_EVERY: Duration = Duration::from_millis(500);
/// The coordinator may have lost the set, so all of it is sent again every so many sweeps.
const SWEEPS_PER_REFRESH: u64 = 20;
/// A round that closed on time leaves the set within this long.
const GRACE_MS: Millis = 1500;
const DEADLINES_PER_CALL: usize = 1000;

#[derive(Default)]
pub struct Timers(Mutex<Deadlines>);

#[derive(Default)]
struct Deadlines {
    /// The shards served here.
    shards: BTreeSet<ShardId>,
    known: BTreeMap<AuctionId, Millis>,
    unsent: BTreeSet<AuctionId>,
}

impl Timers {
    pub fn set(&self, shard: ShardId, moved: Vec<(AuctionId, Option<Millis>)>) {
        let mut deadlines = self.0.lock();
        deadlines.shards.insert(shard);
        for (auction, deadline) in moved {
            deadlines.unsent.insert(auction);
            match deadline {
                Some(time) => deadlines.known.insert(auction, time),
                None => deadlines.known.remove(&auction),
            };
        }
    }

    /// The shard has left; its deadlines are its next owner's to keep.
    pub fn forget(&self, shard: ShardId, shards: u16) {
        let mut deadlines = self.0.lock();
        deadlines.shards.remove(&shard);
        deadlines.known.retain(|auction, _| auction.slot().shard(shards) != shard);
        deadlines.unsent.retain(|auction| auction.slot().shard(shards) != shard);
    }

    /// The earliest deadline on a shard; `None` if the shard is not being served.
    pub fn earliest(&self, shard: ShardId, shards: u16) -> Option<Millis> {
        let deadlines = self.0.lock();
        let times = deadlines.known.iter().filter(|(auction, _)| auction.slot().shard(shards) == shard);
        deadlines.shards.contains(&shard).then(|| times.map(|(_, &time)| time).min().unwrap_or(Millis::MAX))
    }

    pub async fn run(self: Arc<Self>, coordinator: Arc<dyn Coordinator>, mail: Arc<Mail>, clock: Clock) {
        for sweep in (1..=SWEEPS_PER_REFRESH).cycle() {
            tokio::time::sleep(SWEEP_EVERY).await;
            // Ownership reports a coordinator that is down.
            if self.send(&*coordinator, sweep == SWEEPS_PER_REFRESH).await.is_ok() {
                let _ = self.sweep(&*coordinator, &mail, clock.now()).await;
            }
        }
    }

    /// What a failed call misses, the next refresh or sweep puts right.
    async fn send(&self, coordinator: &dyn Coordinator, everything: bool) -> Result<(), Unreachable> {
        let changes: Vec<_> = {
            let Deadlines { known, unsent, .. } = &mut *self.0.lock();
            if everything {
                unsent.extend(known.keys());
            }
            std::mem::take(unsent).into_iter().map(|auction| (auction, known.get(&auction).copied())).collect()
        };
        for some in changes.chunks(DEADLINES_PER_CALL) {
            coordinator.set_deadlines(some).await?;
        }
        Ok(())
    }

    async fn sweep(&self, coordinator: &dyn Coordinator, mail: &Mail, now: Millis) -> Result<(), Unreachable> {
        let overdue = coordinator.overdue(now.saturating_sub(GRACE_MS), DEADLINES_PER_CALL).await?;
        let worst_ms = overdue.first().map_or(0, |&(_, time)| now.saturating_sub(time));
        metrics::gauge!("outcry_round_overdue_seconds").set(Duration::from_millis(worst_ms));
        // Every node sweeps, so each wakes only its own shards, and corrects the entries that are merely stale.
        let mut deadlines = self.0.lock();
        for (auction, _) in overdue {
            let shard = auction.slot().shard(mail.shards());
            if deadlines.shards.contains(&shard) {
                deadlines.unsent.insert(auction);
                mail.wake(shard);
            }
        }
        Ok(())
    }
}
