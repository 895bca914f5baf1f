//! Runs shards: commit loop, outbox, recovery, standbys, snapshots, history and ownership.
//!
//! A [`Node`] reaches the world only through its [`Parts`], so `serve`, a cluster and the simulator run the same code.

mod archive;
mod burst;
mod clock;
mod context;
mod history;
mod mail;
mod measured;
mod numbers;
mod ownership;
mod recovery;
mod runtimes;
mod shard;
mod shortage;
mod snapshot;
mod standby;
mod timers;

use std::sync::Arc;

pub use archive::Archiving;
pub use clock::Clock;
pub use context::{Config, Parts, RECENT_AUCTIONS, RECENT_PAYMENTS, SNAPSHOT_FACTS};
use outcry_link::Receiver;
use outcry_store::StoreError;
pub use runtimes::Runtimes;
pub use shortage::{Limits, Shortages};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::{context::Context, ownership::Membership};

#[derive(Clone)]
pub struct Node {
    context: Arc<Context>,
    leave: CancellationToken,
    membership: watch::Receiver<Membership>,
}

impl Node {
    /// Starts taking shards. Give [`Self::receiver`] to the transport before the next `await`.
    pub fn start(config: Config, parts: Parts) -> Self {
        let context = Context::new(config, parts);
        let (leave, (report, membership)) = (CancellationToken::new(), watch::channel(Membership::Starting));
        let main = tokio::runtime::Handle::current();
        context.spawn(&main, ownership::run(context.clone(), leave.clone(), report));
        let Context { store, coordinator, mail, clock, .. } = &*context;
        context.spawn(&main, context.numbers.clone().refill(store.clone(), coordinator.clone(), mail.clone()));
        context.spawn(&main, context.timers.clone().run(coordinator.clone(), mail.clone(), clock.clone()));
        Self { context, leave, membership }
    }

    pub fn receiver(&self) -> Arc<dyn Receiver> {
        self.context.mail.clone()
    }

    /// Whether it has joined the cluster and is not leaving.
    pub fn is_ready(&self) -> bool {
        matches!(*self.membership.borrow(), Membership::Joined) && !self.leave.is_cancelled()
    }

    /// Waits for the node to stop by itself, which it does only if an exclusive store cannot be used.
    pub async fn failure(&self) -> StoreError {
        let mut membership = self.membership.clone();
        let failed = membership.wait_for(|it| matches!(it, Membership::Failed(_))).await.map(|it| it.clone());
        match failed {
            Ok(Membership::Failed(error)) => error,
            _ => std::future::pending().await,
        }
    }

    /// Lets each shard finish what it has begun, gives up the leases, and stops.
    pub async fn leave(&self) {
        self.leave.cancel();
        let _ = self.membership.clone().wait_for(|it| matches!(it, Membership::Left | Membership::Failed(_))).await;
        archive::flush(&self.context).await;
        self.abort();
    }

    /// Stops every task where it is, as a crash would.
    pub fn abort(&self) {
        self.context.abort();
    }
}
