//! Notices this shard's outages and the steps of its clock, hears of other shards' outages, and tells the engine.

use std::time::Duration;

use outcry_link::{Outage, Peer};
use outcry_types::{Millis, ShardId};
use tokio::time::Instant;

use super::Shard;

/// A commit, or the time from one turn to the next, that is longer than this is an outage.
pub const STALL: Duration = Duration::from_secs(1);
/// The loop turns at least this often, so that a frozen process finds out how long it was gone.
pub const PULSE: Duration = Duration::from_millis(100);
/// The clock has stepped if it gains this much on the monotonic one in a turn. Its drift is far less.
const CLOCK_STEP_MS: Millis = 200;
/// Nodes' clocks differ by up to this, and a new owner just waits for its own to catch up. A store that is further
/// ahead is set back.
const MOST_AHEAD_MS: Millis = 2000;

pub struct Outages {
    last_turn: (Instant, Millis),
    /// This shard's latest: its number, and when it started and ended.
    own: (u64, Instant, Instant),
    /// For each shard, the latest that it told of, and whether that is part of `joint`.
    told: Vec<(Option<Outage>, bool)>,
    /// The latest run of outages that overlap, and so count as one.
    joint: (Millis, Millis),
    last_ended: Instant,
}

impl Outages {
    pub fn new(shards: u16, time: Millis) -> Self {
        let now = Instant::now();
        let told = vec![(None, false); shards.into()];
        Self { last_turn: (now, time), own: (0, now, now), told, joint: (0, 0), last_ended: now }
    }

    /// When this shard last learnt that an outage had ended.
    pub fn last_ended(&self) -> Instant {
        self.last_ended
    }

    pub fn latest(&self, epoch: u64) -> Outage {
        let (number, started, ended) = self.own;
        Outage { number, epoch, length_ms: millis(ended - started), ended_ms_ago: millis(ended.elapsed()) }
    }
}

impl Shard {
    /// The shard has had no owner since some time after its journal's last.
    pub(super) fn resume(&mut self) {
        let (now, gone_ms) = (Instant::now(), self.context.clock.now().saturating_sub(self.engine.now()));
        self.check_time(now);
        self.outage(now.checked_sub(Duration::from_millis(gone_ms)).unwrap_or(now), now);
    }

    /// Called at the start of each turn.
    pub(super) fn check_time(&mut self, now: Instant) {
        let time = self.context.clock.now();
        let (last_turn, last_time) = std::mem::replace(&mut self.outages.last_turn, (now, time));
        self.engine.set_time(time);
        if self.engine.now() > time + MOST_AHEAD_MS {
            tracing::warn!(shard = self.id, byMs = self.engine.now() - time, "the store's time was ahead; set it back");
            self.engine.set_time_back(time);
            self.outages.joint = (0, 0);
        } else if time > last_time + millis(last_turn.elapsed()) + CLOCK_STEP_MS {
            self.engine.outage(last_time, time);
        }
        if now - last_turn > STALL {
            self.outage(last_turn, now);
        }
    }

    /// This shard did not serve for that time. Any auction may have bidders here, so every shard is told.
    pub(super) fn outage(&mut self, started: Instant, ended: Instant) {
        let (number, last_started, last_ended) = self.outages.own;
        let goes_on = number > 0 && started < last_ended;
        self.outages.own = if goes_on { (number, last_started, ended) } else { (number + 1, started, ended) };
        metrics::counter!("outcry_outages_total").increment((!goes_on).into());
        self.take_outage(self.id, self.outages.latest(self.epoch));
        (0..self.engine.shards()).filter(|&peer| peer != self.id).for_each(|peer| self.tell_outage(peer));
    }

    /// It may be lost, so each marker that goes back carries it too.
    pub(super) fn tell_outage(&self, peer: ShardId) {
        self.context.mail.send(self.id, peer, Peer::Outage(self.outages.latest(self.epoch)));
    }

    pub(super) fn take_outage(&mut self, peer: ShardId, outage: Outage) {
        let Outages { told, joint, last_ended, .. } = &mut self.outages;
        let (last, is_in_joint) = told[usize::from(peer)];
        let last = last.filter(|last| last.epoch == outage.epoch);
        if last.is_some_and(|last| (last.number, last.length_ms) >= (outage.number, outage.length_ms)) {
            return;
        }
        self.engine.set_time(self.context.clock.now());
        let ended_at = self.engine.now().saturating_sub(outage.ended_ms_ago);
        let started_at = ended_at.saturating_sub(outage.length_ms);
        // One shard's outages follow each other, however vaguely their starts are known.
        let follows_own = is_in_joint && last.is_none_or(|last| last.number < outage.number);
        if follows_own || started_at >= joint.1 {
            joint.0 = started_at.max(joint.1).min(ended_at);
            told.iter_mut().for_each(|(_, is_in_joint)| *is_in_joint = false);
        }
        (joint.1, told[usize::from(peer)], *last_ended) = (joint.1.max(ended_at), (Some(outage), true), Instant::now());
        self.engine.outage(joint.0.min(ended_at), ended_at);
    }
}

fn millis(length: Duration) -> Millis {
    length.as_millis() as Millis
}
