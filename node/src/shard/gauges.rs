//! One shard's metrics.

use std::time::Duration;

use metrics::{Counter, Gauge, Histogram, counter, gauge, histogram};
use outcry_types::ShardId;
use tokio::time::Instant;

use super::Shard;

const REPORT_EVERY: Duration = Duration::from_secs(1);
const NAMES: [&str; 6] = [
    "outcry_shard_owned",
    "outcry_shard_queue_depth",
    "outcry_shard_outbox_messages",
    "outcry_refunds_outstanding",
    "outcry_money_locked",
    "outcry_active_bids",
];

pub struct Gauges {
    /// In the order of [`NAMES`].
    levels: [Gauge; 6],
    commit_duration: Histogram,
    commit_size: Histogram,
    close_lateness: Histogram,
    pub payments_looked_up: Counter,
    pub old_auctions_read: Counter,
    pub payment_lookups_failed: Counter,
    next_report: Instant,
}

impl Gauges {
    pub fn new(shard: ShardId) -> Self {
        Self {
            levels: NAMES.map(|name| gauge!(name, "shard" => shard.to_string())),
            commit_duration: histogram!("outcry_commit_duration_seconds"),
            commit_size: histogram!("outcry_commit_size_bytes"),
            close_lateness: histogram!("outcry_round_close_lateness_seconds"),
            payments_looked_up: counter!("outcry_payments_looked_up_total"),
            old_auctions_read: counter!("outcry_old_auctions_read_total"),
            payment_lookups_failed: counter!("outcry_payment_lookups_failed_total"),
            next_report: Instant::now(),
        }
    }

    pub fn committed(&mut self, duration: Duration, bytes: usize) {
        self.commit_duration.record(duration);
        self.commit_size.record(bytes as f64);
    }

    pub fn closed(&self, lateness: Duration) {
        self.close_lateness.record(lateness);
    }
}

impl Drop for Gauges {
    fn drop(&mut self) {
        self.levels.iter().for_each(|level| level.set(0));
    }
}

impl Shard {
    pub(super) fn report(&mut self, now: Instant) {
        let bids = self.bids.unanswered() + self.mailbox.queued_bids();
        self.backlog.set(bids as u64 + self.engine.settlements_owed());
        if now < self.gauges.next_report {
            return;
        }
        let (engine, queued) = (self.engine.gauges(), self.mailbox.queue.len() as u64);
        let counts = [1, queued, engine.backlog, engine.settlements_owed].map(|count| count as f64);
        let values = counts.into_iter().chain([engine.money_locked as f64, engine.active_bids as f64]);
        self.gauges.levels.iter().zip(values).for_each(|(level, value)| level.set(value));
        self.gauges.next_report = now + REPORT_EVERY;
    }
}
