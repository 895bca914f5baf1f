//! The faults that strike a whole machine or service. Those of single calls and frames are in `outside`.

use std::{sync::Arc, time::Duration};

use tokio::time::{Instant, sleep_until};

use crate::outside::{Outside, Service};

#[derive(Debug, Clone, Copy)]
pub enum Fault {
    Crash,
    Restart,
    /// A process hears nothing and is not heard, and then carries on where it was.
    Freeze,
    StoreCut,
    ClockJump,
    /// The node carries on without its leases, so its shards get a second owner.
    CoordinatorCut,
    CoordinatorDown,
    CoordinatorEmptied,
    CoordinatorGoesBack,
    /// One node has a coordinator to itself, so that two sets of owners keep fencing each other.
    CoordinatorSplit,
    Partition,
    ConnectionsReset,
}

impl Fault {
    pub const ALL: [Self; 12] = [
        Self::Crash,
        Self::Restart,
        Self::Freeze,
        Self::StoreCut,
        Self::ClockJump,
        Self::CoordinatorCut,
        Self::CoordinatorSplit,
        Self::CoordinatorDown,
        Self::CoordinatorEmptied,
        Self::CoordinatorGoesBack,
        Self::Partition,
        Self::ConnectionsReset,
    ];

    pub fn can_hit_one_process(self) -> bool {
        matches!(self, Self::Crash | Self::Restart | Self::StoreCut | Self::ClockJump | Self::ConnectionsReset)
    }
}

pub async fn storm(outside: Arc<Outside>) {
    let world = &outside.world;
    let storm_ms = world.plan.storm.as_millis() as u64;
    let mut times: Vec<_> = world.plan.faults.iter().map(|_| Instant::now() + world.millis(500..storm_ms)).collect();
    times.sort();
    for (time, &fault) in times.into_iter().zip(&world.plan.faults) {
        sleep_until(time).await;
        strike(&outside, fault);
    }
}

fn strike(outside: &Outside, fault: Fault) {
    let world = &outside.world;
    let machine = &outside.machines[world.random().usize(..world.plan.nodes)];
    let until = (Instant::now() + world.millis(200..6000)).min(world.calm_from);
    tracing::info!(?fault, node = machine.address, lasts = ?(until - Instant::now()), "fault");
    world.count(match fault {
        Fault::Crash => {
            machine.process().inspect(|process| process.crash());
            "fault: crash"
        }
        Fault::Restart => {
            machine.process().inspect(|process| process.asked_to_leave.cancel());
            "fault: orderly restart"
        }
        Fault::Freeze => {
            machine.freeze(until);
            "fault: frozen process"
        }
        Fault::StoreCut => {
            machine.cut(Service::Store, until);
            "fault: node cut off from the store"
        }
        Fault::ClockJump => {
            machine.skew(world.random().i64(-2500..2500), until);
            "fault: clock jump"
        }
        Fault::CoordinatorCut => {
            machine.cut(Service::Coordinator, (until + Duration::from_secs(3)).min(world.calm_from));
            // The lease is then gone at once, and more of the storm is left for the two owners.
            if world.one_in(2) {
                outside.registry.empty();
            }
            "fault: node cut off from the coordinator"
        }
        Fault::CoordinatorDown => {
            outside.machines.iter().for_each(|machine| machine.cut(Service::Coordinator, until));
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
            machine.cut(Service::PrimaryCoordinator, (until + Duration::from_secs(2)).min(world.calm_from));
            "fault: coordinator split in two"
        }
        Fault::Partition => {
            machine.cut(Service::Machine(world.random().usize(..outside.machines.len())), until);
            "fault: partition"
        }
        Fault::ConnectionsReset => {
            machine.process().inspect(|process| process.reset_connections());
            "fault: connections reset"
        }
    });
}
