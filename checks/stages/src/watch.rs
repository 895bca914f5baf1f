//! Shares the process's CPU time out among named stages.

use std::collections::BTreeMap;

use rustix::time::{ClockId, clock_gettime};

/// Nanoseconds for one item, by stage.
pub type Costs = BTreeMap<&'static str, f64>;

pub struct Watch {
    last_ns: i64,
    pub costs: Costs,
}

impl Watch {
    pub fn start() -> Self {
        Self { last_ns: cpu_ns(), costs: Costs::new() }
    }

    /// Charges the time since the last lap to a stage that handles `items` in the whole run.
    pub fn lap(&mut self, stage: &'static str, items: u32) {
        let before = std::mem::replace(&mut self.last_ns, cpu_ns());
        *self.costs.entry(stage).or_default() += (self.last_ns - before) as f64 / f64::from(items);
    }
}

fn cpu_ns() -> i64 {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    time.tv_sec * 1_000_000_000 + time.tv_nsec
}
