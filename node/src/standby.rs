//! Keeps a replica of a shard up to date in the background, until it is promoted or dropped.

use std::{convert::Infallible, sync::Arc, time::Duration};

use futures_util::FutureExt;
use outcry_engine::Engine;
use outcry_store::{Role, StoreError, batch::Tip};
use outcry_types::{Millis, ShardId};
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, oneshot},
    time::timeout,
};
use tokio_util::task::AbortOnDropHandle;

use crate::{context::Context, recovery::Replica};

/// How often the end of the journal is read. It is an idle shard's load on the store.
const POLL: Duration = Duration::from_millis(100);
/// A second of a rush replays in about a tenth of one, so a replica that is no further behind can take over at once.
const MOST_BEHIND_MS: Millis = 1000;

pub struct Standby {
    task: AbortOnDropHandle<Option<Result<(Engine, Tip), StoreError>>>,
    /// Takes the epoch under which to run the shard.
    promotion: oneshot::Sender<u64>,
    status: Arc<Mutex<Status>>,
    hurry: Arc<Notify>,
}

#[derive(Default)]
struct Status {
    is_caught_up: bool,
    is_vacant: bool,
}

impl Standby {
    pub fn start(context: &Arc<Context>, shard: ShardId) -> Self {
        let ((promotion, promoted), status) = (oneshot::channel(), Arc::<Mutex<Status>>::default());
        let hurry = Arc::new(Notify::new());
        let life = {
            let (context, status, hurry) = (context.clone(), status.clone(), hurry.clone());
            async move {
                let mut replica = Replica::load(context.clone(), shard).await?;
                let epoch = tokio::select! {
                    biased;
                    Ok(epoch) = promoted => epoch,
                    Err(error) = follow(&context, &mut replica, &status, &hurry) => return Err(error),
                };
                replica.take_over(epoch).await
            }
        };
        Self {
            task: AbortOnDropHandle::new(context.spawn(&context.runtimes.background, life)),
            promotion,
            status,
            hurry,
        }
    }

    /// Has it read the journal's end at once.
    pub fn hurry(&self) {
        self.hurry.notify_one();
    }

    pub fn role(&self) -> Role {
        if self.status.lock().is_caught_up { Role::Standby } else { Role::Loading }
    }

    /// Whether the shard's last owner is known to have stepped down.
    pub fn is_vacant(&self) -> bool {
        self.status.lock().is_vacant
    }

    /// Why it has stopped, if it has. It is then good only for dropping.
    pub fn take_failure(&mut self) -> Option<StoreError> {
        (&mut self.task).now_or_never()?.expect("recovery does not panic")?.err()
    }

    /// `None` if the node has stopped.
    pub async fn promote(self, epoch: u64) -> Option<Result<(Engine, Tip), StoreError>> {
        let _ = self.promotion.send(epoch);
        self.task.await.expect("recovery does not panic")
    }
}

async fn follow(
    context: &Context,
    replica: &mut Replica,
    status: &Mutex<Status>,
    hurry: &Notify,
) -> Result<Infallible, StoreError> {
    loop {
        let behind_ms = match replica.follow().await {
            Ok(behind_ms) => Some(behind_ms),
            // What it holds stays good, however long the store is away.
            Err(StoreError::Unavailable(_)) => None,
            Err(error) => return Err(error),
        };
        let (is_caught_up, is_vacant) = (behind_ms.is_some_and(|ms| ms <= MOST_BEHIND_MS), replica.is_vacant());
        if !std::mem::replace(&mut *status.lock(), Status { is_caught_up, is_vacant }).is_vacant && is_vacant {
            context.vacancy.notify_one();
        }
        match behind_ms {
            Some(ms) if Duration::from_millis(ms) > POLL => tokio::task::yield_now().await,
            _ => _ = timeout(POLL, hurry.notified()).await,
        }
    }
}
