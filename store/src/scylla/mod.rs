//! The store of a cluster: ScyllaDB, or any server that speaks its CQL.

mod cql;
mod history;
mod journal;
mod marks;
mod rows;
mod schema;
mod session;
mod settings;
mod snapshots;

use std::{path::PathBuf, sync::Arc};

use bytes::Bytes;
use outcry_types::{AuctionId, Award, LedgerCursor, LedgerEntry, ShardId};
use tokio_util::task::AbortOnDropHandle;

use self::{history::History, journal::Journal, marks::Marks, settings::Settings, snapshots::Snapshots};
use crate::{AppendError, HistoryMark, HistoryStep, ShardChoice, SnapshotInfo, Store, StoreError, spawner::Spawner};

/// It has no `Debug`, so that the password cannot reach a log.
#[derive(Clone)]
pub struct ScyllaConfig {
    /// Some of the cluster's nodes, as `host` or `host:port`.
    pub nodes: Vec<String>,
    pub keyspace: String,
    /// For a keyspace that does not exist yet.
    pub replication_factor: u32,
    pub user: Option<String>,
    pub password: Option<String>,
    /// Turns TLS on, trusting the certificates in this PEM file.
    pub tls_ca: Option<PathBuf>,
    /// A PEM file of the certificate to show to the servers. It needs `tls_ca`.
    pub tls_cert: Option<PathBuf>,
    /// A PEM file of its key, unless that is in the same file.
    pub tls_key: Option<PathBuf>,
    /// Sends requests only to this datacenter, and keeps a new keyspace there.
    pub datacenter: Option<String>,
}

pub struct ScyllaStore {
    shards: u16,
    tables: Arc<Tables>,
    spawner: Spawner,
    _mark_keeper: AbortOnDropHandle<()>,
}

struct Tables {
    settings: Settings,
    journal: Journal,
    snapshots: Snapshots,
    history: History,
    marks: Marks,
}

impl ScyllaStore {
    /// Connects, and makes whatever the schema lacks. All later work runs on the runtime that this is called on.
    pub async fn connect(config: ScyllaConfig, shards: ShardChoice) -> Result<Self, StoreError> {
        let cql = session::open(&config).await?;
        let (settings, shards) = schema::establish(&cql, &config, shards).await?;
        let tables = Arc::new(Tables {
            settings,
            journal: Journal::prepare(&cql, shards).await?,
            snapshots: Snapshots::prepare(&cql).await?,
            history: History::prepare(&cql).await?,
            marks: Marks::prepare(&cql, shards).await?,
        });
        let kept = tables.clone();
        let keeper = tokio::spawn(async move { kept.marks.keep().await });
        Ok(Self { shards, tables, spawner: Spawner::current(), _mark_keeper: AbortOnDropHandle::new(keeper) })
    }

    async fn run<T, Work>(&self, work: impl FnOnce(Arc<Tables>) -> Work) -> Result<T, StoreError>
    where
        T: Send + 'static,
        Work: Future<Output = Result<T, StoreError>> + Send + 'static,
    {
        let result = self.spawner.run(work(self.tables.clone())).await;
        result.unwrap_or_else(|| Err(StoreError::Unavailable("the ScyllaDB client has stopped".into())))
    }
}

#[async_trait::async_trait]
impl Store for ScyllaStore {
    fn shards(&self) -> u16 {
        self.shards
    }

    async fn append(&self, shard: ShardId, position: u64, batch: Bytes) -> Result<(), AppendError> {
        match self.run(|tables| async move { tables.journal.append(shard, position, &batch).await }).await {
            Ok(true) => Ok(()),
            Ok(false) => Err(AppendError::Taken),
            Err(error) => Err(AppendError::Unknown(error.to_string())),
        }
    }

    async fn read(&self, shard: ShardId, from: u64) -> Result<Vec<Bytes>, StoreError> {
        self.run(|tables| async move { tables.journal.read(shard, from).await }).await
    }

    async fn write_snapshot_part(
        &self,
        shard: ShardId,
        position: u64,
        index: u32,
        part: Bytes,
    ) -> Result<(), StoreError> {
        self.run(|tables| async move { tables.snapshots.write_part(shard, position, index, part).await }).await
    }

    async fn finish_snapshot(&self, shard: ShardId, snapshot: SnapshotInfo) -> Result<(), StoreError> {
        self.run(|tables| async move { tables.snapshots.finish(shard, snapshot).await }).await
    }

    async fn latest_snapshot(&self, shard: ShardId) -> Result<Option<SnapshotInfo>, StoreError> {
        self.run(|tables| async move { tables.snapshots.latest(shard).await }).await
    }

    async fn read_snapshot_part(&self, shard: ShardId, position: u64, index: u32) -> Result<Bytes, StoreError> {
        self.run(|tables| async move { tables.snapshots.read_part(shard, position, index).await }).await
    }

    async fn write_history(&self, shard: ShardId, step: HistoryStep) -> Result<(), StoreError> {
        self.run(|tables| async move {
            let mark = step.mark;
            tables.history.write(shard, step).await?;
            tables.marks.reached(shard, mark)
        })
        .await
    }

    async fn history_mark(&self, shard: ShardId) -> Result<HistoryMark, StoreError> {
        self.run(|tables| async move { tables.marks.resume(shard).await }).await
    }

    async fn ledger(&self, user: &str, after: LedgerCursor, limit: usize) -> Result<Vec<LedgerEntry>, StoreError> {
        let user = user.to_owned();
        self.run(|tables| async move { tables.history.ledger(&user, after.number, limit).await }).await
    }

    async fn winners(&self, auction: AuctionId, first_serial: u32, limit: usize) -> Result<Vec<Award>, StoreError> {
        self.run(|tables| async move { tables.history.winners(auction, first_serial, limit).await }).await
    }

    async fn awards(&self, shard: ShardId, first: u64, limit: usize) -> Result<Vec<(u64, Award)>, StoreError> {
        self.run(|tables| async move { tables.history.awards(shard, first, limit).await }).await
    }

    async fn sequence_mark(&self) -> Result<u64, StoreError> {
        self.run(|tables| async move { tables.settings.sequence_mark().await }).await
    }

    async fn advance_sequence_mark(&self, from: u64, to: u64) -> Result<bool, StoreError> {
        self.run(|tables| async move { tables.settings.advance_sequence_mark(from, to).await }).await
    }
}
