//! What every part of one run shares: its randomness, its time, and its record.

use std::{
    cell::Cell,
    collections::BTreeMap,
    ops::RangeBounds,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use fastrand::Rng;
use outcry_types::Millis;
use parking_lot::{Mutex, MutexGuard};
use tokio::time::Instant;

use crate::{
    plan::Plan,
    timeline::{Timeline, Trouble},
};

/// The Unix time at which every run starts.
const EPOCH: Millis = 1_800_000_000_000;
/// A slow call can outlast a lease.
const SLOWEST_CALL_MS: u64 = 4000;

pub type Counts = BTreeMap<&'static str, u64>;

pub struct World {
    pub plan: Plan,
    pub calm_from: Instant,
    start: Instant,
    leapt_ms: AtomicU64,
    random: Mutex<Rng>,
    record: Mutex<Record>,
    timeline: Mutex<Timeline>,
}

#[derive(Default)]
struct Record {
    trace: u64,
    counts: Counts,
    violation: Option<String>,
}

thread_local! {
    static START: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// How far this thread's run has come, for logs.
pub fn virtual_ms() -> u128 {
    START.get().map_or(0, |start| start.elapsed().as_millis())
}

impl World {
    pub fn new(seed: u64) -> Arc<Self> {
        let (mut random, start) = (Rng::with_seed(seed), Instant::now());
        let plan = Plan::draw(&mut random);
        START.set(Some(start));
        Arc::new(Self {
            calm_from: start + plan.storm,
            plan,
            start,
            leapt_ms: AtomicU64::new(0),
            random: random.into(),
            record: Mutex::default(),
            timeline: Mutex::default(),
        })
    }

    /// The true Unix time.
    pub fn now(&self) -> Millis {
        self.time_at(Instant::now())
    }

    pub fn time_at(&self, instant: Instant) -> Millis {
        EPOCH + (instant - self.start).as_millis() as Millis + self.leapt_ms()
    }

    pub fn leapt_ms(&self) -> Millis {
        self.leapt_ms.load(Ordering::Relaxed)
    }

    pub fn timeline(&self) -> MutexGuard<'_, Timeline> {
        self.timeline.lock()
    }

    pub fn note_trouble(&self, trouble: Trouble, from: Instant, until: Instant) {
        self.timeline().troubles.push((trouble, self.time_at(from)..=self.time_at(until)));
    }

    /// Moves every clock on, without the cost of living through that time.
    pub fn leap(&self, by_ms: Millis) {
        self.leapt_ms.fetch_add(by_ms, Ordering::Relaxed);
    }

    pub fn is_calm(&self) -> bool {
        Instant::now() >= self.calm_from
    }

    pub fn random(&self) -> MutexGuard<'_, Rng> {
        self.random.lock()
    }

    pub fn number(&self, range: impl RangeBounds<u64>) -> u64 {
        self.random().u64(range)
    }

    pub fn one_in(&self, times: u64) -> bool {
        self.number(..times) == 0
    }

    pub fn pick<T: Clone>(&self, items: &[T]) -> Option<T> {
        self.random().choice(items).cloned()
    }

    pub fn millis(&self, range: impl RangeBounds<u64>) -> Duration {
        Duration::from_millis(self.number(range))
    }

    /// Whether a fault with this chance in a thousand strikes now. None does in the calm.
    pub fn strikes(&self, chance: u32, name: &'static str) -> bool {
        let strikes = chance > 0 && self.number(..1000) < chance.into() && !self.is_calm();
        if strikes {
            self.count(name);
        }
        strikes
    }

    /// How long a call or a frame takes, one way.
    pub fn latency(&self) -> Duration {
        match self.strikes(self.plan.slow_calls, "fault: slow call or frame") {
            true => self.millis(..SLOWEST_CALL_MS >> self.number(..5)),
            false => self.millis(..=self.plan.latency_ms),
        }
    }

    pub fn is_slow(&self, latency: Duration) -> bool {
        latency > Duration::from_millis(self.plan.latency_ms)
    }

    pub fn count(&self, name: &'static str) {
        tracing::debug!("{name}");
        *self.record.lock().counts.entry(name).or_default() += 1;
    }

    /// Folds something that happened now into the trace.
    pub fn trace(&self, what: u64) {
        let (now, trace) = (self.now(), &mut self.record.lock().trace);
        *trace = (trace.rotate_left(23) ^ what ^ now << 20).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    }

    /// Fails the run unless the condition holds.
    pub fn expect(&self, holds: bool, violation: impl FnOnce() -> String) {
        if !holds {
            let violation = violation();
            tracing::error!("{violation}");
            self.record.lock().violation.get_or_insert(violation);
        }
    }

    pub fn first_violation(&self) -> Option<String> {
        self.record.lock().violation.clone()
    }

    pub fn finish(&self) -> (u64, Counts) {
        self.trace(self.number(..));
        let Record { trace, counts, .. } = std::mem::take(&mut *self.record.lock());
        (trace, counts)
    }
}
