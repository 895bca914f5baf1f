//! Keeps the store's archive up to date. The owner of shard 0 does it for all shards, and no shard ever waits for it.

mod trim;

use std::{convert::Infallible, sync::Arc, time::Duration};

use futures_util::FutureExt;
use outcry_engine::Fact;
use outcry_store::{
    Store, StoreError,
    archive::{Archive, Copied, Writer},
    batch::Batch,
};
use outcry_types::{Millis, ShardId};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use self::trim::Trimmer;
use crate::{burst::CALM, context::Context, history::LONGEST_LAG};

/// The shard whose owner writes the archive.
pub const ARCHIVING_SHARD: ShardId = 0;
/// Each volume is a request that a bucket charges for. This leaves 3 s to write one, and be within 5 s of the store.
const COPY_EVERY: Duration = Duration::from_secs(2);
/// How long an archive that does not answer may hold up a node's start, or its stop.
const PATIENCE: Duration = Duration::from_secs(5);
/// How often snapshots are copied and journals trimmed; four times in `keep_journal` if that is shorter.
const UPKEEP_EVERY: Duration = Duration::from_secs(600);

#[derive(Clone)]
pub struct Archiving {
    pub archive: Archive,
    /// How long a batch stays in the store once it is archived. `None` is for good.
    pub keep_journal: Option<Duration>,
}

impl Archiving {
    /// Refuses an archive that is not this store's. One that is down or damaged is only reported, by its lag.
    pub async fn check(&self, store: &dyn Store) -> Result<(), StoreError> {
        match timeout(PATIENCE, Writer::open(&self.archive, store, time_of)).await {
            Ok(Err(refusal @ StoreError::Refused(_))) => Err(refusal),
            _ => Ok(()),
        }
    }
}

pub async fn run(context: Arc<Context>) {
    let Some(archiving) = &context.archiving else { return };
    metrics::counter!("outcry_archive_bytes_total").increment(0);
    let lag = Lag { caught_up_at: Mutex::new(Instant::now()), gauge: metrics::gauge!("outcry_archive_lag_seconds") };
    let copy = async {
        loop {
            let Err(error) = follow(&context, &archiving.archive, &lag).await;
            tracing::warn!(%error, "could not write the archive");
            sleep(COPY_EVERY).await;
        }
    };
    // On its own, since the lag must grow while a request hangs.
    let report = async {
        loop {
            lag.gauge.set(lag.get());
            sleep(COPY_EVERY / 4).await;
        }
    };
    tokio::select! { biased; () = copy => {}, () = report => {}, () = keep_up(&context, archiving, &lag) => {} }
}

/// Copies what the shards wrote last, as the node stops.
pub async fn flush(context: &Context) {
    let Some(Archiving { archive, .. }) = &context.archiving else { return };
    let copy = async {
        loop {
            let mut writer = Writer::open(archive, &*context.store, time_of).await?;
            if writer.copy(context.clock.now()).await? == Copied::All {
                return Ok::<_, StoreError>(());
            }
        }
    };
    if !matches!(timeout(PATIENCE, copy).await, Ok(Ok(()))) {
        tracing::warn!("the archive lacks the last batches: run `outcry backup` before you discard the store");
    }
}

async fn follow(context: &Context, archive: &Archive, lag: &Lag) -> Result<Infallible, StoreError> {
    let mut writer = Writer::open(archive, &*context.store, time_of).await?;
    loop {
        while context.burst.is_on() && lag.get() < LONGEST_LAG {
            sleep(CALM).await;
        }
        let started = Instant::now();
        match writer.copy(context.clock.now()).await? {
            Copied::All => {
                *lag.caught_up_at.lock() = started;
                sleep_until(started + COPY_EVERY).await;
            }
            Copied::Some => {}
            Copied::Overtaken => {
                sleep(COPY_EVERY / 4).await;
                writer = Writer::open(archive, &*context.store, time_of).await?;
            }
        }
    }
}

async fn keep_up(context: &Context, Archiving { archive, keep_journal }: &Archiving, lag: &Lag) {
    let every = keep_journal.map_or(UPKEEP_EVERY, |keep| (keep / 4).clamp(COPY_EVERY / 4, UPKEEP_EVERY));
    let mut trimmer = keep_journal.map(|keep| Trimmer::new(context, archive, keep));
    // Not a whole period, so that a node that is restarted often does it too.
    sleep(every.min(2 * COPY_EVERY)).await;
    loop {
        let upkeep = async {
            // Opening shows that the archive is this store's.
            Writer::open(archive, &*context.store, time_of).await?;
            for shard in 0..context.store.shards() {
                while context.burst.is_on() {
                    sleep(CALM).await;
                }
                let past_it = lag.catch_up().map(|()| u64::MAX);
                if let Err(error) = archive.copy_snapshot(&*context.store, shard, past_it).await {
                    tracing::warn!(shard, %error, "could not archive a snapshot");
                }
                if let Some(trimmer) = &mut trimmer
                    && let Err(error) = trimmer.trim(shard).await
                {
                    tracing::warn!(shard, %error, "could not trim the journal");
                }
            }
            Ok::<_, StoreError>(())
        };
        // If the archive cannot be opened, the copying of the journals says so.
        let _ = upkeep.await;
        sleep(every).await;
    }
}

fn time_of(batch: &Batch) -> Millis {
    Fact::time_before(batch.format, &batch.facts)
}

struct Lag {
    /// The archive has all that was durable then, or else this is when the node took the work over.
    caught_up_at: Mutex<Instant>,
    gauge: metrics::Gauge,
}

impl Lag {
    fn get(&self) -> Duration {
        self.caught_up_at.lock().elapsed()
    }

    /// Waits until the archive has all that is durable now.
    async fn catch_up(&self) {
        let now = Instant::now();
        while *self.caught_up_at.lock() <= now {
            sleep(COPY_EVERY / 4).await;
        }
    }
}

impl Drop for Lag {
    /// The shard has left, and the lag is its next owner's to report.
    fn drop(&mut self) {
        self.gauge.set(0);
    }
}
