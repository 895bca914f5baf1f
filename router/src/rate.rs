//! Limits how often each bidder may ask.

use std::{
    convert::Infallible,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use outcry_api::{ApiError, Code};
use quick_cache::sync::Cache;
use tokio::time::Instant;

/// A bidder who is forgotten starts again with a full burst. The cache forgets the quietest first.
const REMEMBERED_BIDDERS: usize = 100_000;
/// A bidder may spend this much of their allowance at once.
const BURST: Duration = Duration::from_secs(2);

/// The generic cell rate algorithm: one number for each bidder, the time at which their allowance is whole again.
pub struct RateLimit {
    /// What one request costs. `None` if there is no limit.
    cost: Option<Duration>,
    started: Instant,
    whole_at_ns: Cache<String, Arc<AtomicU64>>,
}

impl RateLimit {
    /// A rate of 0 means no limit.
    pub fn new(per_second: u32) -> Self {
        let cost = Duration::from_secs(1).checked_div(per_second);
        Self { cost, started: Instant::now(), whole_at_ns: Cache::new(REMEMBERED_BIDDERS) }
    }

    pub fn admit(&self, user: &str, now: Instant) -> Result<(), ApiError> {
        let Some(cost) = self.cost else { return Ok(()) };
        let Ok(whole_at_ns) = self.whole_at_ns.get_or_insert_with(user, || Ok::<_, Infallible>(Arc::default()));
        let now_ns = (now - self.started).as_nanos() as u64;
        let spend = |whole_at_ns: u64| {
            Some(whole_at_ns.max(now_ns) + cost.as_nanos() as u64).filter(|&ns| ns - now_ns <= BURST.as_nanos() as u64)
        };
        whole_at_ns.fetch_update(Relaxed, Relaxed, spend).map(drop).map_err(|_| Code::RateLimited.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_bidder_gets_a_burst_and_then_the_rate() {
        let (limit, start) = (RateLimit::new(50), Instant::now());
        let admitted = |user, after_ms| {
            (0..1000).filter(|_| limit.admit(user, start + Duration::from_millis(after_ms)).is_ok()).count()
        };
        assert_eq!([admitted("amy", 0), admitted("zed", 0)], [100, 100]);
        assert_eq!([admitted("amy", 1000), admitted("amy", 60_000)], [50, 100]);
        assert!((0..1000).all(|_| RateLimit::new(0).admit("amy", start).is_ok()));
    }
}
