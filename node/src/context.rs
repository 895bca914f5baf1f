//! What a node is made of, and what its tasks share.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use outcry_link::Transport;
use outcry_store::{Coordinator, Store, StoreError, archive::Layered};
use outcry_types::ShardId;
use tokio::{
    runtime::Handle,
    sync::{Notify, Semaphore},
    task::JoinHandle,
};
use tokio_util::sync::CancellationToken;

use crate::{
    archive::Archiving, burst::Burst, clock::Clock, history::Windows, mail::Mail, numbers::Numbers, runtimes::Runtimes,
    shortage::Shortages, timers::Timers,
};

/// How long an owner may answer from memory after it last saw that the journal ends where it thinks.
pub const READ_LEASE: Duration = Duration::from_millis(500);
/// A million facts replay in a fraction of a second.
pub const SNAPSHOT_FACTS: u64 = 1_000_000;
/// Twice this many ids, and their filter, take about 25 MB. That filter rules out 199 of 200 new ids after 5 million.
pub const RECENT_PAYMENTS: u32 = 250_000;
/// Some months of a busy shop's, in about a megabyte.
pub const RECENT_AUCTIONS: u32 = 1000;
/// Steps of the ledgers at once. However many shards a node has, this bounds their memory and their load on the store.
const HISTORY_STEPS: usize = 4;

#[derive(Debug, Clone)]
pub struct Config {
    /// Where other processes reach this node. It is also the node's name.
    pub address: String,
    /// Whether no other process can use the store, so that there is no owner to fence or to wait for.
    pub exclusive: bool,
    /// Differs for every start of every node.
    pub seed: u64,
    /// Frames that may wait for one shard.
    pub queue_frames: usize,
    /// The fewest facts between two snapshots.
    pub snapshot_facts: u64,
    /// How many of its latest payments' ids a shard holds at least.
    pub recent_payments: u32,
    /// How many ended auctions it holds.
    pub recent_auctions: u32,
    /// Whether to follow other nodes' shards in case they fail, as far as memory allows.
    pub standbys: bool,
}

pub struct Parts {
    pub store: Arc<dyn Store>,
    pub archiving: Option<Archiving>,
    pub coordinator: Arc<dyn Coordinator>,
    pub transport: Arc<dyn Transport>,
    pub clock: Clock,
    pub runtimes: Runtimes,
    pub shortages: Shortages,
}

pub(crate) struct Context {
    pub config: Config,
    /// It reads trimmed batches from the archive.
    pub store: Arc<dyn Store>,
    store_alone: Arc<dyn Store>,
    pub archiving: Option<Archiving>,
    pub coordinator: Arc<dyn Coordinator>,
    pub clock: Clock,
    pub runtimes: Runtimes,
    pub shortages: Shortages,
    pub mail: Arc<Mail>,
    pub numbers: Arc<Numbers>,
    pub timers: Arc<Timers>,
    pub burst: Arc<Burst>,
    /// Room for a step of the ledgers.
    pub history_steps: Semaphore,
    pub windows: Windows,
    /// A standby has read that its shard's owner stepped down.
    pub vacancy: Notify,
    epochs: AtomicU64,
    abort: CancellationToken,
}

impl Config {
    pub fn new(address: String, exclusive: bool, seed: u64) -> Self {
        Self {
            address,
            exclusive,
            seed,
            queue_frames: 8192,
            snapshot_facts: SNAPSHOT_FACTS,
            recent_payments: RECENT_PAYMENTS,
            recent_auctions: RECENT_AUCTIONS,
            standbys: !exclusive,
        }
    }
}

impl Context {
    pub fn new(
        config: Config,
        Parts { store, archiving, coordinator, transport, clock, runtimes, shortages }: Parts,
    ) -> Arc<Self> {
        Arc::new(Self {
            mail: Mail::new(config.address.clone(), store.shards(), transport),
            epochs: AtomicU64::new(config.seed),
            numbers: Arc::default(),
            timers: Arc::default(),
            burst: Arc::default(),
            history_steps: Semaphore::new(HISTORY_STEPS),
            windows: Windows::default(),
            vacancy: Notify::new(),
            abort: CancellationToken::new(),
            config,
            store: Layered::over(store.clone(), archiving.as_ref().map(|it| it.archive.clone())),
            store_alone: store,
            archiving,
            coordinator,
            clock,
            runtimes,
            shortages,
        })
    }

    pub async fn is_trimmed(&self, shard: ShardId, position: u64) -> Result<bool, StoreError> {
        match self.store_alone.read_behind(shard, position).await {
            Err(StoreError::Trimmed { .. }) => Ok(true),
            read => read.map(|_| false),
        }
    }

    /// A number for one run of one shard.
    pub fn next_epoch(&self) -> u64 {
        self.epochs.fetch_add(1, Ordering::Relaxed)
    }

    /// Runs a task that ends with the node, if not before.
    pub fn spawn<T: Send + 'static>(
        &self,
        on: &Handle,
        task: impl Future<Output = T> + Send + 'static,
    ) -> JoinHandle<Option<T>> {
        on.spawn(self.abort.clone().run_until_cancelled_owned(task))
    }

    pub fn abort(&self) {
        self.abort.cancel();
        self.mail.close();
    }
}
