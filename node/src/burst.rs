//! Tells when the node is in a burst: it has more work than it can take at once, and none to spare for history.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use parking_lot::Mutex;
use tokio::time::Instant;

/// Bids and settlements that wait on one node. A rate would not do, since machines and stores differ: at any rate that
/// a node keeps up with, only those of a few commits wait.
const BURST_ITEMS: u64 = 10_000;
/// Work comes in waves, so a burst is over only after this long.
pub const CALM: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Burst {
    waiting: AtomicU64,
    last_seen: Mutex<Option<Instant>>,
}

/// One shard's part of the waiting work.
pub struct Backlog {
    burst: Arc<Burst>,
    items: u64,
}

impl Burst {
    pub fn is_on(&self) -> bool {
        self.waiting.load(Relaxed) > BURST_ITEMS || self.last_seen.lock().is_some_and(|time| time.elapsed() < CALM)
    }
}

impl Backlog {
    pub fn new(burst: Arc<Burst>) -> Self {
        Self { burst, items: 0 }
    }

    pub fn set(&mut self, items: u64) {
        let change = items.wrapping_sub(std::mem::replace(&mut self.items, items));
        if change != 0 && self.burst.waiting.fetch_add(change, Relaxed) > BURST_ITEMS {
            *self.burst.last_seen.lock() = Some(Instant::now());
        }
    }
}

impl Drop for Backlog {
    fn drop(&mut self) {
        self.set(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_burst_lasts_while_the_shards_together_have_too_much_waiting() {
        let burst = Arc::new(Burst::default());
        let [mut one, mut other] = [(); 2].map(|()| Backlog::new(burst.clone()));
        one.set(BURST_ITEMS - 1);
        other.set(1);
        assert!(!burst.is_on());
        other.set(2);
        // As with a store that is slow to commit.
        tokio::time::advance(CALM * 5).await;
        assert!(burst.is_on());
        drop(one);
        tokio::time::advance(CALM / 2).await;
        other.set(BURST_ITEMS);
        assert!(burst.is_on());
        tokio::time::advance(CALM / 2).await;
        assert!(!burst.is_on());
    }
}
