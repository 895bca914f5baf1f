//! One life of a node or a router. Once it is dead, nothing that it still does reaches anybody.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use outcry_link::SteadyClock;
use outcry_node::{Archiving, Clock, Config, Node, Parts, Runtimes};
use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{Machine, Outside, Role, archive_in, network::End};
use crate::{plan::Plan, router::Router, timeline::Trouble};

pub struct Process {
    pub asked_to_leave: CancellationToken,
    pub(super) outside: Arc<Outside>,
    pub(super) machine: Arc<Machine>,
    pub(super) node: Mutex<Option<Node>>,
    pub(super) connections: Mutex<Vec<Weak<End>>>,
    router: Mutex<Option<Arc<Router>>>,
    dead: CancellationToken,
}

/// A process's store, coordinator and transport.
#[derive(Clone)]
pub struct Handle(pub(super) Arc<Process>);

impl Process {
    pub(super) fn new(outside: Arc<Outside>, machine: Arc<Machine>) -> Arc<Self> {
        let (asked_to_leave, dead, node, router, connections) = Default::default();
        Arc::new(Self { asked_to_leave, outside, machine, node, connections, router, dead })
    }

    /// Until it has crashed or left.
    pub(super) async fn run(self: Arc<Self>) {
        tracing::info!(machine = self.machine.address, "the process starts");
        if self.machine.role == Role::Node {
            self.dead.run_until_cancelled(self.run_node()).await;
        } else {
            self.dead.run_until_cancelled(self.run_router()).await;
        }
        self.crash();
    }

    /// Its router, if that reads requests.
    pub fn router(&self) -> Option<Arc<Router>> {
        self.router.lock().clone().filter(|_| !self.asked_to_leave.is_cancelled())
    }

    pub fn crash(&self) {
        let (world, now) = (&self.outside.world, Instant::now());
        self.dead.cancel();
        self.reset_connections();
        if let Some(node) = self.node.lock().take() {
            tracing::info!(machine = self.machine.address, "the process ends");
            node.abort();
            world.note_trouble(Trouble::Shard, now, now);
            world.timeline().deaths.push((world.now(), self.machine.address.clone()));
        }
        if let Some(router) = self.router.lock().take() {
            tracing::info!(machine = self.machine.address, "the router crashes");
            router.abort();
            world.note_trouble(Trouble::Router(self.machine.index), now, now);
        }
    }

    pub(super) fn is_dead(&self) -> bool {
        self.dead.is_cancelled()
    }

    async fn run_node(self: &Arc<Self>) {
        let (world, now) = (&self.outside.world, Instant::now());
        world.note_trouble(Trouble::Shard, now, now);
        if world.plan.exclusive {
            if !world.timeline().deaths.is_empty() && world.strikes(500, "fault: history loses the ids of payments") {
                self.outside.disk.lose_payments();
            }
            let timeline = &mut *world.timeline();
            timeline.outages.extend(timeline.deaths.last().map(|&(died_at, _)| died_at..=world.now()));
        }
        let config = Config {
            queue_frames: world.plan.queue_frames,
            snapshot_facts: world.plan.snapshot_facts,
            recent_payments: world.plan.recent_payments,
            recent_auctions: world.plan.recent_auctions,
            standbys: !world.plan.exclusive && world.number(..4) >= world.plan.without_standbys,
            ..Config::new(self.machine.address.clone(), world.plan.exclusive, world.number(..))
        };
        let handle = Arc::new(Handle(self.clone()));
        let Plan { archives, keep_journal, .. } = world.plan;
        let archiving = archives.then(|| Archiving { archive: archive_in(handle.clone()), keep_journal });
        let (store, coordinator, transport, clock) = (handle.clone(), handle.clone(), handle, self.clock());
        let node = Node::start(
            config,
            Parts {
                store,
                archiving,
                coordinator,
                transport,
                clock,
                runtimes: Runtimes::current(),
                shortages: Default::default(),
            },
        );
        *self.node.lock() = Some(node.clone());
        let leave = async {
            self.asked_to_leave.cancelled().await;
            node.leave().await;
        };
        tokio::select! {
            biased;
            error = node.failure() => world.expect(false, || format!("recovery: a node gave up: {error}")),
            () = leave => {}
        }
    }

    async fn run_router(self: &Arc<Self>) {
        let (Outside { world, feed, .. }, handle) = (&*self.outside, Arc::new(Handle(self.clone())));
        let router = Router::start(world.clone(), self.machine.index, feed.clone(), handle.clone(), handle);
        *self.router.lock() = Some(router.clone());
        self.asked_to_leave.cancelled().await;
        router.drain().await;
        // No close waits for a router that has drained, so its end is no trouble.
        self.router.lock().take().inspect(|router| router.abort());
    }

    /// The real steady clock, over this machine's wall clock. A leap passes it by, since it would wait a minute.
    fn clock(&self) -> Clock {
        let (world, machine) = (self.outside.world.clone(), self.machine.clone());
        if machine.clock_error_ms() != 0 {
            world.count("path: node starts under a stepped clock");
            world.timeline().misled_at.get_or_insert(world.now());
        }
        let steady = SteadyClock::following({
            let world = world.clone();
            move || {
                Duration::from_millis((world.now() - world.leapt_ms()).saturating_add_signed(machine.clock_error_ms()))
            }
        });
        Clock(Arc::new(move || steady.now() + world.leapt_ms()))
    }
}
