//! Runs shards: commit loop, outbox, recovery, snapshots, history and ownership.
//!
//! A [`Node`] reaches the world only through its [`Parts`], so `serve`, a cluster and the simulator run the same code.

mod context;
mod history;
mod mail;
mod numbers;
mod ownership;
mod recovery;
mod runtimes;
mod shard;
mod snapshot;
mod timers;

use std::sync::Arc;

pub use context::{Clock, Config, Parts, SNAPSHOT_FACTS};
use outcry_link::Receiver;
use outcry_store::StoreError;
pub use runtimes::Runtimes;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::{context::Context, ownership::Standing};

#[derive(Clone)]
pub struct Node {
    context: Arc<Context>,
    leave: CancellationToken,
    standing: watch::Receiver<Standing>,
}

impl Node {
    /// Starts taking shards. Give [`Self::receiver`] to the transport before the next `await`.
    pub fn start(config: Config, parts: Parts) -> Self {
        let context = Context::new(config, parts);
        let (leave, (report, standing)) = (CancellationToken::new(), watch::channel(Standing::Starting));
        let main = tokio::runtime::Handle::current();
        context.spawn(&main, ownership::run(context.clone(), leave.clone(), report));
        context.spawn(&main, numbers::refill(context.clone()));
        context.spawn(&main, timers::run(context.clone()));
        Self { context, leave, standing }
    }

    pub fn receiver(&self) -> Arc<dyn Receiver> {
        self.context.mail.clone()
    }

    /// Whether it has joined the cluster and is not leaving.
    pub fn is_ready(&self) -> bool {
        matches!(*self.standing.borrow(), Standing::Joined) && !self.leave.is_cancelled()
    }

    /// Waits for the node to stop by itself, which it does only if an exclusive store cannot be used.
    pub async fn failure(&self) -> StoreError {
        let mut standing = self.standing.clone();
        let failed = standing.wait_for(|it| matches!(it, Standing::Failed(_))).await.map(|it| it.clone());
        match failed {
            Ok(Standing::Failed(error)) => error,
            _ => std::future::pending().await,
        }
    }

    /// Lets each shard finish what it has begun, gives up the leases, and stops.
    pub async fn leave(&self) {
        self.leave.cancel();
        let _ = self.standing.clone().wait_for(|it| matches!(it, Standing::Left | Standing::Failed(_))).await;
        self.abort();
    }

    /// Stops every task where it is, as a crash would.
    pub fn abort(&self) {
        self.context.abort();
    }
}
