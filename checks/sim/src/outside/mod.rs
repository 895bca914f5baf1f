//! All that is outside a node: machines, their processes, and the store, coordinator and network that they reach.

mod coordinator;
mod disk;
mod network;
mod store;

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
};

pub use disk::{Disk, Rows};
use outcry_node::{Clock, Config, Node, Parts, Runtimes};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use crate::world::World;

pub struct Outside {
    pub world: Arc<World>,
    pub disk: Disk,
    pub registry: coordinator::Registry,
    /// One for each node, and last the one that the clients run on.
    pub machines: Vec<Arc<Machine>>,
}

pub struct Machine {
    pub address: String,
    index: usize,
    state: Mutex<MachineState>,
}

#[derive(Default)]
struct MachineState {
    process: Weak<Process>,
    cuts: BTreeMap<Service, Instant>,
    frozen_until: Option<Instant>,
    skew_ms: Option<(i64, Instant)>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Service {
    Store,
    Coordinator,
    /// A machine that is cut off from it reaches another, which knows nothing of the first.
    PrimaryCoordinator,
    Machine(usize),
}

/// One life of a node. Once it is dead, nothing that it still does reaches anybody.
pub struct Process {
    pub asked_to_leave: CancellationToken,
    outside: Arc<Outside>,
    machine: Arc<Machine>,
    dead: CancellationToken,
    node: Mutex<Option<Node>>,
    connections: Mutex<Vec<Weak<network::End>>>,
}

/// A process's store, coordinator and transport.
#[derive(Clone)]
pub struct Handle(Arc<Process>);

impl Outside {
    pub fn start(world: &Arc<World>) -> Arc<Self> {
        let machine = |index| Arc::new(Machine { address: format!("node-{index}"), index, state: Mutex::default() });
        let outside = Arc::new(Self {
            world: world.clone(),
            disk: Disk::holding(vec![Vec::new(); world.plan.shards.into()]),
            registry: coordinator::Registry::new(world),
            machines: (0..=world.plan.nodes).map(machine).collect(),
        });
        (0..world.plan.nodes).for_each(|index| drop(tokio::spawn(outside.clone().supervise(index))));
        outside
    }

    /// The outside as the clients see it.
    pub fn clients(self: &Arc<Self>) -> Handle {
        Handle(self.new_process(self.world.plan.nodes))
    }

    /// Ends the run where it is.
    pub fn stop(&self) {
        self.machines.iter().filter_map(|machine| machine.process()).for_each(|process| process.crash());
    }

    /// Keeps a node running on one machine.
    async fn supervise(self: Arc<Self>, index: usize) {
        let world = &self.world;
        // A node that comes late takes its share from the others.
        sleep(if index > 0 && world.one_in(4) { world.millis(..3000) } else { world.millis(..20) }).await;
        loop {
            let process = self.new_process(index);
            let node = process.start_node();
            let leave = async {
                process.asked_to_leave.cancelled().await;
                node.leave().await;
            };
            tokio::select! {
                biased;
                () = process.dead.cancelled() => {}
                error = node.failure() => world.expect(false, || format!("recovery: a node gave up: {error}")),
                () = leave => {}
            }
            process.crash();
            sleep(world.millis(1..=4000 >> world.number(..6))).await;
        }
    }

    fn new_process(self: &Arc<Self>, index: usize) -> Arc<Process> {
        let process = Arc::new(Process {
            asked_to_leave: CancellationToken::new(),
            outside: self.clone(),
            machine: self.machines[index].clone(),
            dead: CancellationToken::new(),
            node: Mutex::default(),
            connections: Mutex::default(),
        });
        process.machine.state.lock().process = Arc::downgrade(&process);
        process
    }
}

impl Machine {
    pub fn process(&self) -> Option<Arc<Process>> {
        self.state.lock().process.upgrade().filter(|process| !process.is_dead())
    }

    pub fn cut(&self, service: Service, until: Instant) {
        self.state.lock().cuts.insert(service, until);
    }

    pub fn freeze(&self, until: Instant) {
        self.state.lock().frozen_until = Some(until);
    }

    pub fn skew(&self, by_ms: i64, until: Instant) {
        self.state.lock().skew_ms = Some((by_ms, until));
    }

    fn cut_until(&self, service: Service) -> Option<Instant> {
        self.state.lock().cuts.get(&service).copied().filter(|&until| until > Instant::now())
    }

    fn frozen_until(&self) -> Option<Instant> {
        self.state.lock().frozen_until.filter(|&until| until > Instant::now())
    }
}

impl Process {
    pub fn crash(&self) {
        self.dead.cancel();
        self.reset_connections();
        if let Some(node) = self.node.lock().take() {
            tracing::info!(node = self.machine.address, "the process ends");
            node.abort();
        }
    }

    fn is_dead(&self) -> bool {
        self.dead.is_cancelled()
    }

    fn start_node(self: &Arc<Self>) -> Node {
        let (world, machine) = (self.outside.world.clone(), self.machine.clone());
        let config = Config {
            queue_frames: world.plan.queue_frames,
            snapshot_facts: world.plan.snapshot_facts,
            ..Config::new(machine.address.clone(), world.plan.exclusive, world.number(..))
        };
        tracing::info!(node = machine.address, "the process starts");
        let clock = Clock(Arc::new(move || {
            let skew = machine.state.lock().skew_ms.filter(|&(_, until)| until > Instant::now());
            world.now().saturating_add_signed(skew.map_or(0, |(by_ms, _)| by_ms))
        }));
        let handle = Arc::new(Handle(self.clone()));
        let (store, coordinator, transport) = (handle.clone(), handle.clone(), handle);
        let node = Node::start(config, Parts { store, coordinator, transport, clock, runtimes: Runtimes::current() });
        self.node.lock().insert(node).clone()
    }
}

impl Handle {
    fn world(&self) -> &World {
        &self.0.outside.world
    }

    /// Makes a call that takes time each way, and may fail before or after its effect.
    async fn call<T>(&self, service: Service, effect: impl Future<Output = T>) -> Option<T> {
        let world = self.world();
        let fails = || self.0.machine.cut_until(service).is_some();
        self.travel().await;
        if fails() || world.strikes(world.plan.failed_calls, "fault: call fails before its effect") {
            sleep(world.millis(1..300)).await;
            return None;
        }
        let result = effect.await;
        self.travel().await;
        (!fails() && !world.strikes(world.plan.failed_calls, "fault: call fails after its effect")).then_some(result)
    }

    /// One way of a call. A frozen process takes longer, and a dead one for ever.
    async fn travel(&self) {
        let latency = self.world().latency();
        if !latency.is_zero() {
            sleep(latency).await;
        }
        while let Some(until) = self.0.machine.frozen_until() {
            sleep_until(until).await;
        }
        if self.0.is_dead() {
            std::future::pending::<()>().await;
        }
    }
}
