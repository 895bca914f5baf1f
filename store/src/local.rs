//! The coordinator of a single process.

use std::{
    collections::BTreeMap,
    ops::Range,
    time::{SystemTime, UNIX_EPOCH},
};

use outcry_link::{Directory, Unreachable};
use outcry_types::{AuctionId, Millis, ShardId};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::{Coordinator, Heartbeat, Placement, Role};

/// A [`Coordinator`] in memory. It is deterministic, and its leases follow tokio's clock, paused or not.
pub struct LocalCoordinator {
    clock: Box<dyn Fn() -> Millis + Send + Sync>,
    state: Mutex<State>,
}

impl LocalCoordinator {
    /// `clock` gives [`Placement::time`].
    pub fn with_clock(clock: impl Fn() -> Millis + Send + Sync + 'static) -> Self {
        Self { clock: Box::new(clock), state: Mutex::default() }
    }
}

impl Default for LocalCoordinator {
    fn default() -> Self {
        Self::with_clock(|| SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as Millis)
    }
}

#[async_trait::async_trait]
impl Directory for LocalCoordinator {
    async fn owners(&self) -> Result<Vec<Option<String>>, Unreachable> {
        let mut state = self.state.lock();
        state.expire(Instant::now());
        Ok(state.owners())
    }
}

#[async_trait::async_trait]
impl Coordinator for LocalCoordinator {
    async fn heartbeat(&self, beat: Heartbeat<'_>) -> Result<Placement, Unreachable> {
        let now = Instant::now();
        let until = now + beat.ttl;
        let mut state = self.state.lock();
        state.expire(now);
        state.shards = beat.shards;
        if beat.willing {
            state.willing.insert(beat.address.to_owned(), until);
        } else {
            state.willing.remove(beat.address);
        }
        state.leases.retain(|_, lease| lease.holder != beat.address);
        for &shard in beat.claims {
            state.leases.entry(shard).or_insert_with(|| Lease { holder: beat.address.to_owned(), until });
        }
        state.roles.retain(|(.., node), _| node != beat.address);
        state.roles.extend(beat.roles.iter().map(|&(shard, role)| ((shard, role, beat.address.to_owned()), until)));
        let (nodes, roles) = (state.willing.keys().cloned().collect(), state.roles.keys().cloned().collect());
        Ok(Placement { time: (self.clock)(), nodes, owners: state.owners(), roles })
    }

    async fn set_deadlines(&self, deadlines: &[(AuctionId, Option<Millis>)]) -> Result<(), Unreachable> {
        let mut state = self.state.lock();
        for &(auction, deadline) in deadlines {
            match deadline {
                Some(deadline) => state.deadlines.insert(auction, deadline),
                None => state.deadlines.remove(&auction),
            };
        }
        Ok(())
    }

    async fn overdue(&self, time: Millis, limit: usize) -> Result<Vec<(AuctionId, Millis)>, Unreachable> {
        let state = self.state.lock();
        let deadlines = state.deadlines.iter().map(|(&auction, &deadline)| (auction, deadline));
        let mut overdue: Vec<_> = deadlines.filter(|&(_, deadline)| deadline < time).collect();
        overdue.sort_by_key(|&(_, deadline)| deadline);
        overdue.truncate(limit);
        Ok(overdue)
    }

    async fn draw(&self, floor: u64, count: u64) -> Result<Range<u64>, Unreachable> {
        let mut state = self.state.lock();
        let last_drawn = state.counter.max(floor);
        state.counter = last_drawn + count;
        Ok(last_drawn + 1..state.counter + 1)
    }
}

#[derive(Default)]
struct State {
    shards: u16,
    /// When each willing node's presence runs out.
    willing: BTreeMap<String, Instant>,
    leases: BTreeMap<ShardId, Lease>,
    /// When each runs out.
    roles: BTreeMap<(ShardId, Role, String), Instant>,
    deadlines: BTreeMap<AuctionId, Millis>,
    counter: u64,
}

struct Lease {
    holder: String,
    until: Instant,
}

impl State {
    fn expire(&mut self, now: Instant) {
        self.willing.retain(|_, until| *until > now);
        self.leases.retain(|_, lease| lease.until > now);
        self.roles.retain(|_, until| *until > now);
    }

    fn owners(&self) -> Vec<Option<String>> {
        (0..self.shards).map(|shard| Some(self.leases.get(&shard)?.holder.clone())).collect()
    }
}
