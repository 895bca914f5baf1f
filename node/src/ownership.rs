//! Which shards this node runs: leases, an even share, handing over, and starting again after a halt.
//!
//! Leases only say who should own a shard. The journal's fence decides who does.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use outcry_store::{Heartbeat, Placement, StoreError};
use outcry_types::{Millis, ShardId};
use tokio::{
    sync::watch,
    task::JoinHandle,
    time::{Instant, sleep},
};
use tokio_util::sync::CancellationToken;

use crate::{
    context::Context,
    shard::{self, Halt},
};

const BEAT: Duration = Duration::from_millis(250);
/// Ten beats: long enough to ride out a busy machine, short enough for a failover in five seconds.
const LEASE: Duration = Duration::from_millis(2500);
const MAX_CLOCK_SKEW_MS: Millis = 1000;
/// A shard with a deadline this near is not moved just to even out the load.
const NO_MOVE_WITHIN_MS: Millis = 30_000;
/// A shard is claimed once it has been free for this many beats in a row: if the coordinator has only forgotten the
/// lease, its owner takes it again first.
const FREE_BEATS: u32 = 2;
/// After this many, a node claims it even beyond its share, since whoever should have has not.
const ORPHAN_BEATS: u32 = 8;
/// How long a shard that halted on an unusable store is left alone.
const UNUSABLE_PAUSE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub enum Membership {
    Starting,
    Joined,
    Left,
    Failed(StoreError),
}

pub async fn run(context: Arc<Context>, leave: CancellationToken, membership: watch::Sender<Membership>) {
    let mut owner = Owner::new(context);
    loop {
        let leaving = leave.is_cancelled();
        if leaving {
            owner.claiming.clear();
            owner.running.values().for_each(|shard| shard.leave.cancel());
        }
        if let Err(error) = owner.reap().await {
            membership.send_replace(Membership::Failed(error));
            return;
        }
        let joined = owner.beat(leaving).await;
        if leaving && owner.running.is_empty() {
            membership.send_replace(Membership::Left);
            return;
        } else if joined {
            membership.send_replace(Membership::Joined);
        }
        if leaving {
            sleep(BEAT / 5).await;
        } else if owner.claiming.is_empty() {
            leave.run_until_cancelled(sleep(BEAT)).await;
        }
    }
}

struct Owner {
    context: Arc<Context>,
    running: BTreeMap<ShardId, Running>,
    /// The leases to ask for at the next beat.
    claiming: Vec<ShardId>,
    /// For each shard, the beats in a row that have found it free, and when this node may next claim it.
    free: Vec<(u32, Instant)>,
    clock_agrees: bool,
    coordinator_answers: bool,
}

struct Running {
    core: usize,
    leave: CancellationToken,
    task: JoinHandle<Option<Result<(), Halt>>>,
}

impl Owner {
    fn new(context: Arc<Context>) -> Self {
        let shards = context.store.shards();
        metrics::gauge!("outcry_shards").set(shards);
        for direction in ["in", "out"] {
            metrics::counter!("outcry_shard_moves_total", "direction" => direction).increment(0);
        }
        for reason in Halt::REASONS {
            metrics::counter!("outcry_shard_halts_total", "reason" => reason).increment(0);
        }
        let free = vec![(0, Instant::now()); shards.into()];
        Self {
            context,
            running: BTreeMap::new(),
            claiming: Vec::new(),
            free,
            clock_agrees: true,
            coordinator_answers: true,
        }
    }

    /// Collects the shards that have stopped. Their leases go at the next beat, so each needs a fresh one.
    async fn reap(&mut self) -> Result<(), StoreError> {
        let stopped: Vec<_> = self.running.extract_if(.., |_, shard| shard.task.is_finished()).collect();
        for (shard, Running { task, .. }) in stopped {
            metrics::counter!("outcry_shard_moves_total", "direction" => "out").increment(1);
            let ended = task.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
            let Some(Err(halt)) = ended else { continue };
            metrics::counter!("outcry_shard_halts_total", "reason" => halt.reason()).increment(1);
            let pause = match halt.unusable_store(shard) {
                Some(error) if self.context.config.exclusive => return Err(error),
                Some(_) => UNUSABLE_PAUSE,
                None => BEAT,
            };
            tracing::error!(shard, cause = %halt, "the shard halted, and will be recovered from the store");
            self.free[usize::from(shard)].1 = Instant::now() + pause;
        }
        Ok(())
    }

    /// Whether the coordinator answered.
    async fn beat(&mut self, leaving: bool) -> bool {
        let context = self.context.clone();
        let asked = std::mem::take(&mut self.claiming);
        let claims: Vec<_> = self.running.keys().chain(&asked).copied().collect();
        let (address, shards) = (&*context.config.address, context.store.shards());
        let before = context.clock.now();
        let beat = Heartbeat { address, shards, willing: !leaving && self.clock_agrees, claims: &claims, ttl: LEASE };
        let placement = match context.coordinator.heartbeat(beat).await {
            Ok(placement) => placement,
            Err(error) => {
                if std::mem::take(&mut self.coordinator_answers) {
                    tracing::warn!(%error, "the coordinator does not answer; the shards here carry on");
                }
                return false;
            }
        };
        if !std::mem::replace(&mut self.coordinator_answers, true) {
            tracing::info!("the coordinator answers again");
            // Every lease may have run out meanwhile. The other owners get time to find their way back.
            self.free.iter_mut().for_each(|(_, from)| *from = Instant::now() + LEASE / 2);
        }
        self.check_clock(before, placement.time);
        context.mail.set_owners(&placement.owners);
        for (shard, owner) in (0..shards).zip(&placement.owners) {
            let beats = &mut self.free[usize::from(shard)].0;
            *beats = if owner.is_none() { beats.saturating_add(1) } else { 0 };
            match (self.running.get(&shard), owner.as_deref() == Some(address)) {
                (Some(running), false) => running.leave.cancel(),
                (None, true) if asked.contains(&shard) && self.clock_agrees => self.start(shard),
                _ => {}
            }
        }
        if !leaving {
            self.balance(&placement);
        }
        true
    }

    fn check_clock(&mut self, before: Millis, coordinator_time: Millis) {
        let (earliest, latest) =
            (before.saturating_sub(MAX_CLOCK_SKEW_MS), self.context.clock.now() + MAX_CLOCK_SKEW_MS);
        let agrees = self.context.config.exclusive || (earliest..=latest).contains(&coordinator_time);
        if std::mem::replace(&mut self.clock_agrees, agrees) && !agrees {
            let skew_ms = before as i64 - coordinator_time as i64;
            tracing::error!(skewMs = skew_ms, "this node's clock is over 1 s from Redis's, so it takes no shard");
        }
    }

    fn balance(&mut self, placement: &Placement) {
        let Context { config, store, timers, clock, .. } = &*self.context;
        let (shards, nodes) = (store.shards(), placement.nodes.len());
        let rank = placement.nodes.iter().position(|node| *node == config.address);
        let share = rank.map_or(0, |rank| (usize::from(shards) + nodes - 1 - rank) / nodes);
        let staying = self.running.values().filter(|shard| !shard.leave.is_cancelled()).count();
        if staying > share && nodes > 0 {
            let is_calm =
                |shard| timers.earliest(shard, shards).is_some_and(|time| time > clock.now() + NO_MOVE_WITHIN_MS);
            let movable =
                self.running.iter().filter(|(shard, running)| !running.leave.is_cancelled() && is_calm(**shard));
            movable.take(staying - share).for_each(|(_, running)| running.leave.cancel());
        }
        if rank.is_some() && self.clock_agrees {
            let least_beats = if config.exclusive { 1 } else { FREE_BEATS };
            for (shard, &(beats, from)) in (0..).zip(&self.free) {
                let wanted = staying + self.claiming.len() < share || beats >= ORPHAN_BEATS;
                if wanted && beats >= least_beats && from <= Instant::now() && !self.running.contains_key(&shard) {
                    self.claiming.push(shard);
                }
            }
        }
    }

    fn start(&mut self, shard: ShardId) {
        metrics::counter!("outcry_shard_moves_total", "direction" => "in").increment(1);
        let leave = CancellationToken::new();
        let (core, runtime) = self.context.runtimes.choose(self.running.values().map(|running| running.core), shard);
        let task = self.context.spawn(runtime, shard::run(self.context.clone(), shard, leave.clone()));
        self.running.insert(shard, Running { core, leave, task });
    }
}
