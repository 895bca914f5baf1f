//! The wallets' part in a close: a marker goes back once every bid that came before it has its verdict.

use outcry_link::{Marker, RouterId};
use outcry_types::ShardId;

use super::{Shard, outputs::Output};

/// Newer markers keep coming while a shard is down. Past this many they are dropped, and later ones stand for them.
const MOST_WAITING: usize = 4096;

pub struct Markers {
    waiting: Vec<Waiting>,
    /// For each shard, how many verdicts it has given on bids from here.
    verdicts: Vec<u64>,
}

struct Waiting {
    marker: Marker,
    router: Option<RouterId>,
    /// How many requests came before it.
    arrivals: u64,
    /// It goes back when its shard has given this many verdicts, which come in order.
    verdicts: u64,
}

impl Markers {
    pub fn new(shards: u16) -> Self {
        Self { waiting: Vec::new(), verdicts: vec![0; shards.into()] }
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub fn count_verdicts(&mut self, peer: ShardId, count: usize) {
        self.verdicts[usize::from(peer)] += count as u64;
    }

    /// A bid of request `arrival` was offered only now, so the markers behind it wait for all that is pending.
    pub fn wait_also_for(&mut self, peer: ShardId, arrival: u64, pending_bids: usize) {
        for waiting in self.waiting.iter_mut().filter(|it| it.marker.shard == peer && it.arrivals >= arrival) {
            waiting.verdicts = self.verdicts[usize::from(peer)] + pending_bids as u64;
        }
    }
}

impl Shard {
    /// `router` is the one that passed it on, unless it came straight from its shard.
    pub(super) fn take_marker(&mut self, marker: Marker, router: Option<RouterId>) {
        let Markers { waiting, verdicts } = &mut self.markers;
        if let Some(given) = verdicts.get(usize::from(marker.shard)).filter(|_| waiting.len() < MOST_WAITING) {
            let verdicts = given + self.engine.pending_bids(marker.shard) as u64;
            waiting.push(Waiting { marker, router, arrivals: self.bids.arrivals(), verdicts });
        }
    }

    /// A marker waits for the commit like any answer, so that neither a stuck shard nor a deposed one lets it pass.
    pub(super) fn return_markers(&mut self) {
        if self.markers.is_empty() || self.bids.has_ready() {
            return;
        }
        let Markers { waiting, verdicts } = &mut self.markers;
        for done in waiting.extract_if(.., |it| it.verdicts <= verdicts[usize::from(it.marker.shard)]) {
            self.held.push(Output::MarkerBack(done.marker, done.router));
        }
    }
}
