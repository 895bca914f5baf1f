//! A coordinator that loses writes, goes back to a stale replica, starts empty, or splits in two.

use std::{ops::Range, sync::Arc};

use outcry_link::{Directory, Unreachable};
use outcry_store::{Coordinator, Heartbeat, LocalCoordinator, Placement};
use outcry_types::{AuctionId, Millis};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::{Handle, Service};
use crate::world::World;

pub struct Registry {
    world: Arc<World>,
    servers: Mutex<Servers>,
    minority: Arc<LocalCoordinator>,
}

struct Servers {
    primary: Arc<LocalCoordinator>,
    replica: Arc<LocalCoordinator>,
    /// The replica gets no writes until this time, and then takes over.
    failover: Option<Instant>,
}

impl Registry {
    pub fn new(world: &Arc<World>) -> Self {
        let servers = Servers { primary: empty(world), replica: empty(world), failover: None };
        Self { world: world.clone(), servers: servers.into(), minority: empty(world) }
    }

    pub fn empty(&self) {
        self.servers.lock().primary = empty(&self.world);
    }

    pub fn go_back_at(&self, time: Instant) {
        self.servers.lock().failover = Some(time);
    }

    /// The primary, and the replica if it is following.
    fn servers(&self) -> (Arc<LocalCoordinator>, Option<Arc<LocalCoordinator>>) {
        let Servers { primary, replica, failover } = &mut *self.servers.lock();
        if failover.take_if(|time| *time <= Instant::now()).is_some() {
            *primary = std::mem::replace(replica, empty(&self.world));
        }
        (primary.clone(), failover.is_none().then(|| replica.clone()))
    }
}

fn empty(world: &Arc<World>) -> Arc<LocalCoordinator> {
    let world = world.clone();
    Arc::new(LocalCoordinator::with_clock(move || world.now()))
}

impl Handle {
    async fn coordinate<T, Call: Future<Output = Result<T, Unreachable>>>(
        &self,
        call: impl Fn(Arc<LocalCoordinator>) -> Call,
    ) -> Result<T, Unreachable> {
        let effect = async {
            let registry = &self.0.outside.registry;
            if self.0.machine.cut_until(Service::PrimaryCoordinator).is_some() {
                return call(registry.minority.clone()).await;
            }
            let (primary, replica) = registry.servers();
            if let Some(replica) = replica {
                call(replica).await?;
            }
            call(primary).await
        };
        if self.world().plan.exclusive && !self.0.is_dead() {
            return effect.await;
        }
        self.call(Service::Coordinator, effect).await.ok_or_else(|| Unreachable("a simulated failure".into()))?
    }
}

#[async_trait::async_trait]
impl Directory for Handle {
    async fn owners(&self) -> Result<Vec<Option<String>>, Unreachable> {
        self.coordinate(|server| async move { server.owners().await }).await
    }
}

#[async_trait::async_trait]
impl Coordinator for Handle {
    async fn heartbeat(&self, beat: Heartbeat<'_>) -> Result<Placement, Unreachable> {
        self.coordinate(|server| async move { server.heartbeat(beat).await }).await
    }

    async fn set_deadlines(&self, deadlines: &[(AuctionId, Option<Millis>)]) -> Result<(), Unreachable> {
        self.coordinate(|server| async move { server.set_deadlines(deadlines).await }).await
    }

    async fn overdue(&self, time: Millis, limit: usize) -> Result<Vec<(AuctionId, Millis)>, Unreachable> {
        self.coordinate(|server| async move { server.overdue(time, limit).await }).await
    }

    async fn draw(&self, floor: u64, count: u64) -> Result<Range<u64>, Unreachable> {
        let world = &self.0.outside.world;
        let forgets = world.strikes(world.plan.forgotten_draws, "fault: coordinator forgets its counter");
        self.coordinate(|server| async move { if forgets { empty(world) } else { server }.draw(floor, count).await })
            .await
    }
}
