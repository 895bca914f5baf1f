//! Which shards this node runs: leases, an even share, handing over, and starting again after a halt.
//!
//! Leases only say who should own a shard. The journal's fence decides who does.

mod plan;
mod standbys;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures_util::{FutureExt, StreamExt, stream::FuturesUnordered};
use outcry_store::{Heartbeat, Placement, Role, StoreError};
use outcry_types::{Millis, ShardId};
use tokio::{
    sync::watch,
    task::{JoinError, JoinHandle},
    time::{Instant, sleep},
};
use tokio_util::sync::CancellationToken;

use self::{plan::Plan, standbys::Standbys};
use crate::{
    context::Context,
    shard::{self, Halt},
};

/// Nodes renew their leases and learn of new owners this often; and more often while a shard moves, since bids then wait.
const BEAT: Duration = Duration::from_millis(100);
const QUICK_BEAT: Duration = Duration::from_millis(15);
/// Long enough to ride out a call to the coordinator that times out, short enough for a failover in three seconds.
const LEASE: Duration = Duration::from_millis(1500);
const MAX_CLOCK_SKEW_MS: Millis = 1000;
/// A shard with a deadline this near is not moved just to even out the load.
const NO_MOVE_WITHIN_MS: Millis = 30_000;
/// A shard is claimed once it has been free for this long, unless its owner stepped down: if the coordinator has only
/// forgotten the lease, the owner takes it again first.
const FREE: Duration = Duration::from_millis(200);
/// After this long any node claims it, even beyond its share, since whoever should have has not.
const ORPHANED: Duration = Duration::from_secs(2);
/// How long a leaving node goes on serving a shard that no other has loaded yet. The chart's grace period allows for it.
const HEIR_PATIENCE: Duration = Duration::from_secs(20);
/// How long a shard is left alone after it halted; and after it halted on an unusable store.
const HALT_PAUSE: Duration = Duration::from_millis(250);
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
        if leave.is_cancelled() {
            owner.leaving_since.get_or_insert_with(Instant::now);
            owner.claiming.clear();
        }
        let joined = owner.beat().await;
        if owner.leaving_since.is_some() && owner.running.is_empty() {
            membership.send_replace(Membership::Left);
            return;
        } else if joined {
            membership.send_replace(Membership::Joined);
        }
        if let Err(error) = owner.rest(&leave).await {
            membership.send_replace(Membership::Failed(error));
            return;
        }
    }
}

struct Owner {
    context: Arc<Context>,
    running: BTreeMap<ShardId, Running>,
    tasks: FuturesUnordered<JoinHandle<Stopped>>,
    standbys: Standbys,
    /// The leases to ask for at the next beat.
    claiming: Vec<ShardId>,
    /// For each shard, since when every beat has found it free, and when this node may next claim or follow it.
    free: Vec<(Option<Instant>, Instant)>,
    leaving_since: Option<Instant>,
    clock_agrees: bool,
    coordinator_answers: bool,
    has_moves: bool,
}

struct Running {
    core: usize,
    /// Whether it is to go to another node, once that is ready for it.
    is_offered: bool,
    leave: CancellationToken,
}

/// `None` if the whole node has stopped.
type Stopped = Option<(ShardId, Result<(), Halt>)>;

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
        Self {
            running: BTreeMap::new(),
            tasks: FuturesUnordered::new(),
            standbys: Standbys::new(context.clone()),
            claiming: Vec::new(),
            free: vec![(None, Instant::now()); shards.into()],
            leaving_since: None,
            clock_agrees: true,
            coordinator_answers: true,
            has_moves: false,
            context,
        }
    }

    /// Waits for the next beat, which comes early if a lease is to change hands, and collects what has stopped.
    async fn rest(&mut self, leave: &CancellationToken) -> Result<(), StoreError> {
        if self.claiming.is_empty() {
            tokio::select! {
                biased;
                Some(stopped) = self.tasks.next() => self.reap(stopped)?,
                () = self.context.vacancy.notified() => {}
                () = leave.cancelled(), if self.leaving_since.is_none() => {}
                () = sleep(if self.has_moves { QUICK_BEAT } else { BEAT }) => {}
            }
        }
        while let Some(Some(stopped)) = self.tasks.next().now_or_never() {
            self.reap(stopped)?;
        }
        self.standbys.take_failures().into_iter().try_for_each(|(shard, error)| self.halted(shard, error.into()))
    }

    /// The shard's lease goes at the next beat, so it needs a fresh one to run again.
    fn reap(&mut self, stopped: Result<Stopped, JoinError>) -> Result<(), StoreError> {
        let stopped = stopped.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
        let Some((shard, ended)) = stopped else { return Ok(()) };
        metrics::counter!("outcry_shard_moves_total", "direction" => "out").increment(1);
        self.running.remove(&shard);
        ended.or_else(|halt| self.halted(shard, halt))
    }

    fn halted(&mut self, shard: ShardId, halt: Halt) -> Result<(), StoreError> {
        metrics::counter!("outcry_shard_halts_total", "reason" => halt.reason()).increment(1);
        let pause = match halt.unusable_store(shard) {
            Some(error) if self.context.config.exclusive => return Err(error),
            Some(_) => UNUSABLE_PAUSE,
            None => HALT_PAUSE,
        };
        tracing::error!(shard, cause = %halt, "the shard halted, and will be recovered from the store");
        self.free[usize::from(shard)].1 = Instant::now() + pause;
        self.claiming.retain(|&claimed| claimed != shard);
        Ok(())
    }

    /// Whether the coordinator answered.
    async fn beat(&mut self) -> bool {
        let (context, is_leaving) = (self.context.clone(), self.leaving_since.is_some());
        let willing = !is_leaving && self.clock_agrees;
        if !willing {
            self.standbys.clear();
        }
        let asked = std::mem::take(&mut self.claiming);
        let claims: Vec<_> = self.running.keys().chain(&asked).copied().collect();
        let offers = self.running.iter().filter(|(_, running)| running.is_offered || is_leaving);
        let roles: Vec<_> = offers.map(|(&shard, _)| (shard, Role::Offering)).chain(self.standbys.roles()).collect();
        let (address, shards) = (&*context.config.address, context.store.shards());
        let before = context.clock.now();
        let beat = Heartbeat { address, shards, willing, claims: &claims, roles: &roles, ttl: LEASE };
        let placement = match context.coordinator.heartbeat(beat).await {
            Ok(placement) => placement,
            Err(error) => {
                if std::mem::take(&mut self.coordinator_answers) {
                    tracing::warn!(%error, "the coordinator does not answer; the shards here carry on");
                }
                // No heir can be waited for.
                self.running.values().filter(|_| is_leaving).for_each(|running| running.leave.cancel());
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
            let since = &mut self.free[usize::from(shard)].0;
            *since = owner.is_none().then(|| since.unwrap_or_else(Instant::now));
            match (self.running.get(&shard), owner.as_deref() == Some(address)) {
                (Some(running), false) => running.leave.cancel(),
                (None, true) if asked.contains(&shard) && self.clock_agrees => self.start(shard),
                _ => {}
            }
        }
        self.follow_plan(&placement);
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

    fn follow_plan(&mut self, placement: &Placement) {
        let (plan, config) = (Plan::new(placement), &self.context.config);
        let share = plan.share(&config.address);
        self.has_moves = plan.has_moves();
        let is_covered = |shard| !config.standbys || placement.nodes.len() < 2 || plan.has_standby(shard);
        let uncovered = self.running.keys().filter(|&&shard| !is_covered(shard)).count();
        metrics::gauge!("outcry_shards_without_standby").set(uncovered as f64);
        let caught_up = self.standbys.roles().filter(|&(_, role)| role == Role::Standby).count();
        metrics::gauge!("outcry_standbys").set(caught_up as f64);

        self.hand_over(&plan, share.unwrap_or(0));
        if let Some(share) = share.filter(|_| self.clock_agrees) {
            let is_eligible = |shard: &ShardId| {
                self.free[usize::from(*shard)].1 <= Instant::now() && !self.running.contains_key(shard)
            };
            let eligible: Vec<_> = (0..self.context.store.shards()).filter(is_eligible).collect();
            self.standbys.update(&plan, eligible.iter().copied());
            self.claim(&plan, share, eligible);
        }
    }

    /// Offers the shards beyond the node's share, and leaves those whose heirs are ready.
    fn hand_over(&mut self, plan: &Plan<'_>, share: usize) {
        let Context { store, timers, clock, .. } = &*self.context;
        let is_calm =
            |shard| timers.earliest(shard, store.shards()).is_some_and(|time| time > clock.now() + NO_MOVE_WITHIN_MS);
        let mut surplus = self.staying().saturating_sub(share);
        for (&shard, running) in self.running.iter_mut().filter(|(_, running)| !running.leave.is_cancelled()) {
            running.is_offered = surplus > 0 && is_calm(shard);
            surplus -= usize::from(running.is_offered);
            let must_go = |since: Instant| plan.heir(shard).is_none() || since.elapsed() >= HEIR_PATIENCE;
            let may_go = running.is_offered || self.leaving_since.is_some();
            if (may_go && plan.is_awaited(shard)) || self.leaving_since.is_some_and(must_go) {
                running.leave.cancel();
            }
        }
    }

    /// A free shard goes to the node that follows it, or else to one that lacks its share.
    fn claim(&mut self, plan: &Plan<'_>, share: usize, eligible: Vec<ShardId>) {
        let (config, staying) = (&self.context.config, self.staying());
        for shard in eligible {
            let wait = match plan.heir(shard).map(|heir| heir.node == config.address) {
                _ if config.exclusive => Duration::ZERO,
                Some(true) if self.standbys.is_vacant(shard) => Duration::ZERO,
                Some(true) => FREE,
                None if staying + self.claiming.len() < share => FREE,
                Some(false) | None => ORPHANED,
            };
            if self.free[usize::from(shard)].0.is_some_and(|since| since.elapsed() >= wait) {
                self.claiming.push(shard);
            }
        }
    }

    fn staying(&self) -> usize {
        self.running.values().filter(|running| !running.leave.is_cancelled()).count()
    }

    fn start(&mut self, shard: ShardId) {
        metrics::counter!("outcry_shard_moves_total", "direction" => "in").increment(1);
        let leave = CancellationToken::new();
        let (core, runtime) = self.context.runtimes.choose(self.running.values().map(|running| running.core), shard);
        let run = shard::run(self.context.clone(), shard, self.standbys.take(shard), leave.clone());
        self.tasks.push(self.context.spawn(runtime, run.map(move |ended| (shard, ended))));
        self.running.insert(shard, Running { core, is_offered: false, leave });
    }
}
