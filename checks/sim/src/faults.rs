//! The faults that strike a whole machine or service. Those of single calls and frames are in `outside`.

use std::{sync::Arc, time::Duration};

use tokio::time::{Instant, sleep_until};

use crate::{
    outside::{Machine, Outside, Service},
    timeline::Trouble,
};

#[derive(Debug, Clone, Copy)]
pub enum Fault {
    Crash,
    Restart,
    /// A process hears nothing and is not heard, and then carries on where it was.
    Freeze,
    /// Every process stands still, as `serve` does when it is stopped.
    Pause,
    StoreCut,
    /// Every commit waits.
    StoreStall,
    ArchiveDown,
    ClockStep,
    /// A node starts while its wall clock is wrong.
    CrashUnderClockStep,
    /// The node carries on without its leases, so its shards get a second owner.
    CoordinatorCut,
    CoordinatorDown,
    CoordinatorEmptied,
    CoordinatorGoesBack,
    /// One node has a coordinator to itself, so that two sets of owners keep fencing each other.
    CoordinatorSplit,
    Partition,
    ConnectionsReset,
    RouterCrash,
    RouterRestart,
    RouterFreeze,
    RouterPartition,
}

impl Fault {
    pub const ALL: [Self; 20] = [
        Self::Crash,
        Self::Restart,
        Self::Freeze,
        Self::Pause,
        Self::StoreCut,
        Self::StoreStall,
        Self::ArchiveDown,
        Self::ClockStep,
        Self::CrashUnderClockStep,
        Self::CoordinatorCut,
        Self::CoordinatorSplit,
        Self::CoordinatorDown,
        Self::CoordinatorEmptied,
        Self::CoordinatorGoesBack,
        Self::Partition,
        Self::ConnectionsReset,
        Self::RouterCrash,
        Self::RouterRestart,
        Self::RouterFreeze,
        Self::RouterPartition,
    ];

    pub fn needs_a_cluster(self) -> bool {
        use Fault::*;
        matches!(
            self,
            Freeze
                | CoordinatorCut
                | CoordinatorSplit
                | CoordinatorDown
                | CoordinatorEmptied
                | CoordinatorGoesBack
                | Partition
        )
    }

    pub fn is_mild(self) -> bool {
        use Fault::*;
        matches!(self, Crash | Restart | Pause | StoreStall | ArchiveDown | ClockStep | RouterRestart)
    }
}

pub async fn storm(outside: Arc<Outside>) {
    let world = &outside.world;
    let storm_ms = world.plan.storm.as_millis() as u64;
    let mut times: Vec<_> = world.plan.faults.iter().map(|_| Instant::now() + world.millis(500..storm_ms)).collect();
    times.sort();
    for (time, &fault) in times.into_iter().zip(&world.plan.faults) {
        sleep_until(time).await;
        strike(&outside, fault).await;
    }
}

async fn strike(outside: &Outside, fault: Fault) {
    let (world, now) = (&outside.world, Instant::now());
    if world.is_calm() {
        return;
    }
    let [node, other_node] = [(); 2].map(|()| world.pick(outside.nodes()).expect("a node"));
    let router = world.pick(outside.routers()).expect("a router");
    let until = (now + world.millis(200..6000)).min(world.calm_from);
    let longer = |seconds| (until + Duration::from_secs(seconds)).min(world.calm_from);
    let note = |trouble, until| world.note_trouble(trouble, now, until);
    let crash = |machine: &Machine| _ = outside.process(machine).inspect(|process| process.crash());
    let restart = |machine: &Machine| _ = outside.process(machine).inspect(|process| process.asked_to_leave.cancel());
    tracing::info!(?fault, node = node.address, router = router.address, lasts = ?(until - now), "fault");
    world.count(match fault {
        Fault::Crash => {
            crash(&node);
            "fault: crash"
        }
        Fault::Restart => {
            restart(&node);
            "fault: orderly restart"
        }
        Fault::Freeze => {
            node.freeze(until);
            note(Trouble::AnyRouter, until);
            "fault: frozen process"
        }
        Fault::Pause => {
            note(Trouble::Pause, until);
            outside.note_if_outage(now, until);
            tokio::time::advance(until - now).await;
            "fault: every process stands still"
        }
        Fault::StoreCut => {
            node.cut(Service::Store, until);
            "fault: node cut off from the store"
        }
        Fault::StoreStall => {
            outside.stall_commits(until);
            "fault: store stalls"
        }
        Fault::ArchiveDown => {
            outside.machines.iter().for_each(|machine| machine.cut(Service::Archive, until));
            "fault: archive down"
        }
        Fault::ClockStep => {
            node.step_clock(clock_step_ms(outside), until);
            "fault: clock steps"
        }
        Fault::CrashUnderClockStep => {
            node.step_clock(clock_step_ms(outside), until);
            crash(&node);
            "fault: crash under a stepped clock"
        }
        Fault::CoordinatorCut => {
            node.cut(Service::Coordinator, longer(3));
            // The lease is then gone at once, and more of the storm is left for the two owners.
            if world.one_in(2) {
                outside.registry.empty();
            }
            // This router goes on talking to the deposed one.
            router.cut(Service::Coordinator, longer(3));
            note(Trouble::Router(router.index), longer(3));
            "fault: node cut off from the coordinator"
        }
        Fault::CoordinatorDown => {
            outside.machines.iter().for_each(|machine| machine.cut(Service::Coordinator, until));
            note(Trouble::AnyRouter, until);
            "fault: coordinator down"
        }
        Fault::CoordinatorEmptied => {
            outside.registry.empty();
            "fault: coordinator emptied"
        }
        Fault::CoordinatorGoesBack => {
            outside.registry.go_back_at(until);
            "fault: coordinator goes back"
        }
        Fault::CoordinatorSplit => {
            node.cut(Service::PrimaryCoordinator, longer(2));
            note(Trouble::AnyRouter, longer(2));
            "fault: coordinator split in two"
        }
        Fault::Partition => {
            node.cut(Service::Machine(other_node.index), until);
            note(Trouble::Shard, until);
            "fault: partition between nodes"
        }
        Fault::ConnectionsReset => {
            outside.process(&node).inspect(|process| process.reset_connections());
            note(Trouble::AnyRouter, now);
            "fault: connections reset"
        }
        Fault::RouterCrash => {
            crash(&router);
            "fault: router crashes"
        }
        Fault::RouterRestart => {
            restart(&router);
            "fault: router drains"
        }
        Fault::RouterFreeze => {
            router.freeze(until);
            note(Trouble::Router(router.index), until);
            "fault: frozen router"
        }
        Fault::RouterPartition => {
            router.cut(Service::Machine(node.index), until);
            note(Trouble::Router(router.index), until);
            "fault: partition between a router and a node"
        }
    });
}

/// Either way, and more than a clock's drift.
fn clock_step_ms(outside: &Outside) -> i64 {
    let random = &mut outside.world.random();
    (if random.bool() { 3_600_000 } else { random.i64(300..2500) }) * if random.bool() { 1 } else { -1 }
}
