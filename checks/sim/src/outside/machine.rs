//! A machine, which outlives its processes, and what is wrong with it at the moment.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

pub struct Machine {
    pub address: String,
    pub index: usize,
    pub role: Role,
    state: Mutex<State>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Node,
    Router,
    Auditor,
}

#[derive(Default)]
struct State {
    cuts: BTreeMap<Service, Instant>,
    frozen_until: Option<Instant>,
    clock_step_ms: Option<(i64, Instant)>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Service {
    Store,
    Archive,
    Coordinator,
    /// A machine that is cut off from it reaches another, which knows nothing of the first.
    PrimaryCoordinator,
    Machine(usize),
}

impl Machine {
    pub fn new(index: usize, role: Role) -> Self {
        let address = format!("{}-{index}", if role == Role::Node { "node" } else { "client" });
        Self { address, index, role, state: Mutex::default() }
    }

    pub fn cut(&self, service: Service, until: Instant) {
        self.state.lock().cuts.insert(service, until);
    }

    pub fn freeze(&self, until: Instant) {
        self.state.lock().frozen_until = Some(until);
    }

    pub fn step_clock(&self, by_ms: i64, until: Instant) {
        self.state.lock().clock_step_ms = Some((by_ms, until));
    }

    pub fn cut_until(&self, service: Service) -> Option<Instant> {
        self.state.lock().cuts.get(&service).copied().filter(|&until| until > Instant::now())
    }

    pub fn frozen_until(&self) -> Option<Instant> {
        self.state.lock().frozen_until.filter(|&until| until > Instant::now())
    }

    pub async fn thawed(&self) {
        while let Some(until) = self.frozen_until() {
            sleep_until(until).await;
        }
    }

    /// How far its wall clock is ahead of true time.
    pub fn clock_error_ms(&self) -> i64 {
        self.state.lock().clock_step_ms.filter(|&(_, until)| until > Instant::now()).map_or(0, |(by_ms, _)| by_ms)
    }
}
