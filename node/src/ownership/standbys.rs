//! Which shards this node follows: those that it is heir to, as far as its memory allows.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use outcry_store::{Role, StoreError};
use outcry_types::ShardId;
use tokio::time::Instant;

use super::plan::Plan;
use crate::{context::Context, standby::Standby};

/// The shares of the node's memory up to which it starts a standby, and from which it drops one. New wallets are
/// refused from 80%, which a standby must never be the cause of.
const START_BELOW_PERCENT: u64 = 50;
const DROP_FROM_PERCENT: u64 = 65;
/// Freed memory takes a moment to show.
const BETWEEN_DROPS: Duration = Duration::from_secs(1);
/// A standby that did not fit is unlikely to fit soon, and each try reads a whole shard.
const PAUSE_AFTER_DROP: Duration = Duration::from_secs(300);

pub struct Standbys {
    context: Arc<Context>,
    following: BTreeMap<ShardId, Standby>,
    /// When one was last dropped for its memory.
    dropped_at: Option<Instant>,
}

impl Standbys {
    pub fn new(context: Arc<Context>) -> Self {
        Self { context, following: BTreeMap::new(), dropped_at: None }
    }

    pub fn roles(&self) -> impl Iterator<Item = (ShardId, Role)> {
        self.following.iter().map(|(&shard, standby)| (shard, standby.role()))
    }

    pub fn is_vacant(&self, shard: ShardId) -> bool {
        self.following.get(&shard).is_some_and(Standby::is_vacant)
    }

    /// The shard's standby, to be promoted. If there is none, one starts now.
    pub fn take(&mut self, shard: ShardId) -> Standby {
        self.following.remove(&shard).unwrap_or_else(|| Standby::start(&self.context, shard))
    }

    pub fn take_failures(&mut self) -> Vec<(ShardId, StoreError)> {
        let failures = self.following.iter_mut().filter_map(|(&shard, it)| Some((shard, it.take_failure()?)));
        let failures: Vec<_> = failures.collect();
        failures.iter().for_each(|(shard, _)| _ = self.following.remove(shard));
        failures
    }

    pub fn clear(&mut self) {
        self.following.clear();
    }

    /// Starts and drops standbys as the plan says. Only the `eligible` shards may get one.
    pub fn update(&mut self, plan: &Plan<'_>, eligible: impl Iterator<Item = ShardId>) {
        let Context { config, shortages, .. } = &*self.context;
        let own = |shard| plan.heir(shard).filter(|heir| heir.node == config.address);
        // A shard that is coming here will need its memory in any case.
        let is_coming = |shard| own(shard).is_some_and(|heir| heir.is_taking);
        self.following.retain(|&shard, standby| {
            // One that has caught up covers the shard until its heir has.
            let is_cover = standby.role() == Role::Standby && !plan.is_heir_ready(shard);
            is_coming(shard) || (config.standbys && (own(shard).is_some() || is_cover))
        });
        self.following.iter().filter(|&(&shard, _)| is_coming(shard)).for_each(|(_, standby)| standby.hurry());

        let (used, has_rested) =
            (shortages.memory_percent(), |pause| self.dropped_at.is_none_or(|at| at.elapsed() >= pause));
        let has_room = config.standbys && used < START_BELOW_PERCENT && has_rested(PAUSE_AFTER_DROP);
        if used >= DROP_FROM_PERCENT
            && has_rested(BETWEEN_DROPS)
            && let Some((_, shard)) = self.roles().filter(|&(it, _)| !is_coming(it)).map(|(it, role)| (role, it)).max()
        {
            tracing::warn!(shard, memoryPercent = used, "dropped a standby to save memory");
            self.following.remove(&shard);
            self.dropped_at = Some(Instant::now());
        }
        for shard in eligible {
            // One at a time, so that each is weighed before the next begins.
            let is_next = || has_room && own(shard).is_some() && self.roles().all(|(_, role)| role == Role::Standby);
            if !self.following.contains_key(&shard) && (is_coming(shard) || is_next()) {
                self.following.insert(shard, Standby::start(&self.context, shard));
            }
        }
    }
}
