//! Unix time that a stepping wall clock cannot move.
//!
//! It runs on the monotonic clock, and follows the wall clock by small steps. A larger disagreement is reported, and
//! adopted only once it has lasted a minute.

use std::{
    sync::{
        LazyLock,
        atomic::{AtomicI64, Ordering::Relaxed},
    },
    time::{Duration, SystemTime},
};

use outcry_types::Millis;
use parking_lot::Mutex;
use tokio::time::Instant;

// Times here are in microseconds.
/// Reading the time looks at the wall clock this often.
const LOOK_EVERY: i64 = 100_000;
/// A disagreement up to this is drift, and shrinks by a hundredth of the time that passes.
const DRIFT: i64 = 250_000;
const SLEW_DIVISOR: i64 = 100;
/// A step that lasts this long is a correction, and no accident.
const ADOPT_AFTER: i64 = 60_000_000;

pub struct SteadyClock {
    wall: Box<dyn Fn() -> Duration + Send + Sync>,
    started: Instant,
    /// Unix time at `started`.
    origin: AtomicI64,
    /// Since `started`.
    last_look: AtomicI64,
    /// While the wall clock disagrees: since when, and by how much.
    step: Mutex<Option<(i64, i64)>>,
}

impl SteadyClock {
    /// The one clock of this process.
    pub fn system() -> &'static Self {
        static CLOCK: LazyLock<SteadyClock> =
            LazyLock::new(|| SteadyClock::following(|| SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()));
        &CLOCK
    }

    /// `wall` tells the time since 1970.
    pub fn following(wall: impl Fn() -> Duration + Send + Sync + 'static) -> Self {
        let (origin, started) = (micros(wall()).into(), Instant::now());
        Self { wall: Box::new(wall), started, origin, last_look: 0.into(), step: Mutex::default() }
    }

    pub fn now(&self) -> Millis {
        let elapsed = micros(self.started.elapsed());
        if elapsed >= self.last_look.load(Relaxed) + LOOK_EVERY {
            self.look();
        }
        ((self.origin.load(Relaxed) + elapsed) / 1000) as Millis
    }

    #[cold]
    fn look(&self) {
        let Some(mut step) = self.step.try_lock() else { return };
        let elapsed = micros(self.started.elapsed());
        let most_slew = (elapsed - self.last_look.swap(elapsed, Relaxed)) / SLEW_DIVISOR;
        let ahead = micros((self.wall)()) - self.origin.load(Relaxed) - elapsed;
        let (mut correction, mut is_new_step) = (0, false);
        match *step {
            _ if ahead.abs() <= DRIFT => (*step, correction) = (None, ahead.clamp(-most_slew, most_slew)),
            Some((since, by)) if (ahead - by).abs() <= DRIFT && elapsed < since + ADOPT_AFTER => {}
            Some((_, by)) if (ahead - by).abs() <= DRIFT => {
                tracing::warn!(byMs = ahead / 1000, "the wall clock has kept its step for a minute; following it");
                (*step, correction) = (None, ahead);
            }
            _ => {
                tracing::warn!(byMs = ahead / 1000, "the wall clock has stepped; it is ignored for a minute");
                (*step, is_new_step) = (Some((elapsed, ahead)), true);
            }
        }
        self.origin.fetch_add(correction, Relaxed);
        metrics::counter!("outcry_clock_steps_total").increment(is_new_step.into());
        metrics::gauge!("outcry_clock_disagreement_seconds").set((ahead - correction) as f64 / 1e6);
    }
}

fn micros(length: Duration) -> i64 {
    length.as_micros() as i64
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    const HOUR: i64 = 3_600_000;

    /// The wall clock is off by each number of ms for so many seconds. Returns how far off the clock is after each.
    async fn follow(steps: &[(i64, u32)]) -> Vec<i64> {
        let (off_ms, started) = (Arc::new(AtomicI64::new(0)), Instant::now());
        let true_ms = move || 1_800_000_000_000 + started.elapsed().as_millis() as i64;
        let told = off_ms.clone();
        let clock = SteadyClock::following(move || Duration::from_millis((true_ms() + told.load(Relaxed)) as u64));
        let mut errors = Vec::new();
        for &(by_ms, seconds) in steps {
            off_ms.store(by_ms, Relaxed);
            for _ in 0..seconds * 10 {
                tokio::time::advance(Duration::from_millis(100)).await;
                clock.now();
            }
            errors.push(clock.now() as i64 - true_ms());
        }
        errors
    }

    #[tokio::test(start_paused = true)]
    async fn a_step_counts_only_once_it_has_lasted_a_minute() {
        for by in [HOUR, -HOUR, 251] {
            assert_eq!(follow(&[(by, 59), (0, 1), (by, 59), (0, 120)]).await, [0; 4]);
            assert_eq!(follow(&[(by, 59), (by, 2)]).await, [0, by]);
        }
        assert_eq!(follow(&[(HOUR, 59), (5 * HOUR, 2), (0, 1)]).await, [0; 3]);
    }

    #[tokio::test(start_paused = true)]
    async fn drift_is_followed_by_small_steps() {
        assert_eq!(follow(&[(200, 1), (200, 30), (0, 5)]).await, [10, 200, 150]);
    }
}
