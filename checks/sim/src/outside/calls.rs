//! Calls to the store and the coordinator: they take time each way, and may fail before or after their effect.

use std::time::Duration;

use bytes::Bytes;
use outcry_store::{AppendError, Store};
use outcry_types::ShardId;
use tokio::time::{Instant, sleep, sleep_until};

use super::{Handle, Machine, Outside, Role, Service};
use crate::{timeline::Trouble, world::World};

/// By the rules, a commit or a turn that takes longer is an outage.
const OUTAGE: Duration = Duration::from_secs(1);

impl Handle {
    pub(super) fn world(&self) -> &World {
        &self.0.outside.world
    }

    pub(super) async fn call<T>(&self, service: Service, effect: impl Future<Output = T>) -> Option<T> {
        let (world, started) = (self.world(), Instant::now());
        let fails = || self.0.machine.cut_until(service).is_some();
        self.travel().await;
        let result = if fails() || world.strikes(world.plan.failed_calls, "fault: call fails before its effect") {
            sleep(world.millis(1..300)).await;
            None
        } else {
            let result = effect.await;
            self.travel().await;
            (!fails() && !world.strikes(world.plan.failed_calls, "fault: call fails after its effect"))
                .then_some(result)
        };
        if result.is_none() || started.elapsed() > OUTAGE {
            self.note_trouble(started, Instant::now());
        }
        result
    }

    /// The call that appends a batch, on a disk that may be slow or stall.
    pub(super) async fn commit<T>(&self, shard: ShardId, append: impl Future<Output = T>) -> Option<T> {
        let (Outside { world, commits_wait_until, .. }, started) = (&*self.0.outside, Instant::now());
        let sync = match world.strikes(world.plan.stalled_commits, "fault: commit stalls") {
            true => OUTAGE + world.millis(..2000),
            false => world.millis(..=if world.is_calm() { 0 } else { world.plan.commit_ms }),
        };
        let synced = (started + sync).max(*commits_wait_until.lock());
        let slowly = async {
            if synced > Instant::now() {
                sleep_until(synced).await;
            }
            append.await
        };
        let result = self.call(Service::Store, slowly).await?;
        // A deposed owner's slow commit keeps nobody waiting.
        if world.timeline().writers.get(&shard) == Some(&self.0.machine.address) {
            self.0.outside.note_if_outage(started, Instant::now());
        }
        Some(result)
    }

    /// One way of a call. A frozen process takes longer, and a dead one for ever.
    pub(super) async fn travel(&self) {
        let (latency, now) = (self.world().latency(), Instant::now());
        if self.0.machine.role == Role::Router && self.world().is_slow(latency) {
            self.note_trouble(now, now + latency);
        }
        if !latency.is_zero() {
            sleep(latency).await;
        }
        self.0.machine.thawed().await;
        if self.0.is_dead() {
            std::future::pending::<()>().await;
        }
    }

    pub(super) fn note_trouble(&self, from: Instant, until: Instant) {
        match self.0.machine.role {
            Role::Node => self.world().note_trouble(Trouble::Shard, from, until),
            Role::Router => self.world().note_trouble(Trouble::Router(self.0.machine.index), from, until),
            Role::Auditor => {}
        }
    }
}

impl Outside {
    /// Service stood still for this time.
    pub fn note_if_outage(&self, from: Instant, until: Instant) {
        if until - from > OUTAGE {
            self.world.timeline().outages.push(self.world.time_at(from)..=self.world.time_at(until));
        }
    }

    /// A batch reaches the disk.
    pub(super) async fn land(
        &self,
        from: &Machine,
        shard: ShardId,
        position: u64,
        batch: Bytes,
    ) -> Result<(), AppendError> {
        self.disk.append(shard, position, batch).await?;
        let timeline = &mut *self.world.timeline();
        timeline.stored.entry((shard, position)).or_insert_with(|| {
            timeline.writers.insert(shard, from.address.clone());
            self.world.now()
        });
        Ok(())
    }
}
