//! The router's metrics, as handles that are looked up once.

use metrics::{Counter, Gauge, Histogram, counter, gauge, histogram};
use outcry_api::Code;
use outcry_types::{Accepted, Refusal};

pub struct Meters {
    /// By outcome: each error code at its own index, then `ACCEPTED` and `DUPLICATE`.
    bids: Vec<Counter>,
    pub bid_duration: Histogram,
    pub bids_in_flight: Gauge,
    pub unattached_shards: Gauge,
    pub connections: Gauge,
    pub connections_refused: Counter,
    pub held_bytes: Gauge,
    pub evicted_for_room: Counter,
    pub evicted_for_memory: Counter,
    pub paused: Counter,
    pub sockets: Gauge,
    pub skipped_ticks: Counter,
    pub evicted_for_gap: Counter,
    pub evicted_as_dead: Counter,
    pub evicted_as_replaced: Counter,
}

/// Counts as one in a gauge until it is dropped.
pub struct Counted(Gauge);

const ACCEPTED: usize = Code::ALL.len();
const DUPLICATE: usize = ACCEPTED + 1;

pub fn skipped_ticks() -> Counter {
    counter!("outcry_websocket_skipped_ticks_total")
}

impl Meters {
    pub fn register() -> Self {
        let outcomes = Code::ALL.iter().map(|code| code.name()).chain(["accepted", "duplicate"]);
        Self {
            bids: outcomes.map(|outcome| counter!("outcry_bids_total", "outcome" => outcome)).collect(),
            bid_duration: histogram!("outcry_bid_duration_seconds"),
            bids_in_flight: gauge!("outcry_router_bids_in_flight"),
            unattached_shards: gauge!("outcry_router_unattached_shards"),
            connections: gauge!("outcry_connections"),
            connections_refused: counter!("outcry_connections_refused_total"),
            held_bytes: gauge!("outcry_connections_held_bytes"),
            evicted_for_room: counter!("outcry_connections_evicted_total", "limit" => "connections"),
            evicted_for_memory: counter!("outcry_connections_evicted_total", "limit" => "memory"),
            paused: counter!("outcry_connections_paused_total"),
            sockets: gauge!("outcry_websocket_connections"),
            skipped_ticks: skipped_ticks(),
            evicted_for_gap: counter!("outcry_websocket_evictions_total", "reason" => "missed_event"),
            evicted_as_dead: counter!("outcry_websocket_evictions_total", "reason" => "dead_peer"),
            evicted_as_replaced: counter!("outcry_websocket_evictions_total", "reason" => "replaced"),
        }
    }

    /// Counts a bid that the router refused by itself.
    pub fn count_refused_bid(&self, code: Code) {
        self.bids[code as usize].increment(1);
    }

    pub fn count_bids(&self, outcomes: impl Iterator<Item = Result<Accepted, Refusal>>) {
        let mut counts = [0; DUPLICATE + 1];
        for outcome in outcomes {
            counts[match outcome {
                Ok(Accepted { duplicate: false, .. }) => ACCEPTED,
                Ok(_) => DUPLICATE,
                Err(refusal) => Code::from(refusal) as usize,
            }] += 1;
        }
        for (counter, count) in self.bids.iter().zip(counts).filter(|&(_, count)| count > 0) {
            counter.increment(count);
        }
    }
}

impl Counted {
    pub fn new(gauge: &Gauge) -> Self {
        gauge.increment(1);
        Self(gauge.clone())
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.decrement(1);
    }
}
