//! All that is outside a node or a router: machines, their processes, and the store, coordinator and network that
//! they reach.

mod bucket;
mod calls;
mod coordinator;
mod disk;
mod machine;
mod network;
mod process;
mod store;

use std::sync::{Arc, Weak};

pub use bucket::{Objects, archive_in};
pub use disk::{Disk, Rows};
pub use machine::{Machine, Role, Service};
use outcry_store::{Store, archive::Layered};
use parking_lot::Mutex;
pub use process::{Handle, Process};
use tokio::time::{Instant, sleep};

use crate::{router::Feed, world::World};

pub struct Outside {
    pub world: Arc<World>,
    pub disk: Disk,
    pub objects: Objects,
    pub registry: coordinator::Registry,
    /// The nodes', the routers', and last the auditor's.
    pub machines: Vec<Arc<Machine>>,
    pub feed: Arc<Mutex<Feed>>,
    /// By machine.
    processes: Mutex<Vec<Weak<Process>>>,
    commits_wait_until: Mutex<Instant>,
}

impl Outside {
    pub fn start(world: &Arc<World>) -> Arc<Self> {
        let roles =
            [vec![Role::Node; world.plan.nodes], vec![Role::Router; world.plan.routers], vec![Role::Auditor]].concat();
        let outside = Arc::new(Self {
            world: world.clone(),
            disk: Disk::holding(vec![Vec::new(); world.plan.shards.into()]),
            objects: Objects::default(),
            registry: coordinator::Registry::new(world),
            processes: Mutex::new(roles.iter().map(|_| Weak::new()).collect()),
            machines: (0..).zip(roles).map(|(index, role)| Machine::new(index, role).into()).collect(),
            feed: Arc::default(),
            commits_wait_until: Instant::now().into(),
        });
        for machine in outside.nodes().iter().chain(outside.routers()) {
            tokio::spawn(outside.clone().supervise(machine.clone()));
        }
        outside
    }

    pub fn nodes(&self) -> &[Arc<Machine>] {
        &self.machines[..self.world.plan.nodes]
    }

    pub fn routers(&self) -> &[Arc<Machine>] {
        &self.machines[self.world.plan.nodes..][..self.world.plan.routers]
    }

    /// The one that is running there.
    pub fn process(&self, machine: &Machine) -> Option<Arc<Process>> {
        self.processes.lock()[machine.index].upgrade().filter(|process| !process.is_dead())
    }

    /// The outside as an audit of the running store sees it.
    pub fn auditor(self: &Arc<Self>) -> Arc<dyn Store> {
        let handle = Arc::new(Handle(self.new_process(self.machines.last().expect("the auditor's machine"))));
        Layered::over(handle.clone(), Some(archive_in(handle)))
    }

    pub fn stall_commits(&self, until: Instant) {
        *self.commits_wait_until.lock() = until;
    }

    /// Ends the run where it is.
    pub fn stop(&self) {
        self.machines.iter().filter_map(|machine| self.process(machine)).for_each(|process| process.crash());
    }

    /// Keeps a process running on one machine.
    async fn supervise(self: Arc<Self>, machine: Arc<Machine>) {
        let world = &self.world;
        // A node that comes late takes its share from the others.
        sleep(if machine.index > 0 && world.one_in(4) { world.millis(..3000) } else { world.millis(..20) }).await;
        loop {
            self.new_process(&machine).run().await;
            sleep(world.millis(1..=4000 >> world.number(..6))).await;
        }
    }

    fn new_process(self: &Arc<Self>, machine: &Arc<Machine>) -> Arc<Process> {
        let process = Process::new(self.clone(), machine.clone());
        self.processes.lock()[machine.index] = Arc::downgrade(&process);
        process
    }
}
