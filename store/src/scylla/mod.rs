//! The store of a cluster: ScyllaDB, or any server that speaks its CQL.

mod cql;
mod history;
mod identity;
mod journal;
mod schema;
mod session;
mod settings;
mod snapshots;

use std::{ops::Range, path::PathBuf, sync::Arc};

use bytes::Bytes;
use outcry_types::{AuctionId, Award, AwardPlace, LedgerEntry, ShardId};
use tokio_util::task::AbortOnDropHandle;

use self::{
    history::{History, Tile},
    identity::IdentityRow,
    journal::Journal,
    settings::Settings,
    snapshots::Snapshots,
};
use crate::{
    AppendError, AuctionKey, AwardStep, HistoryMark, HistoryPart, Identity, IndexRange, LedgerStep, Owner, PaymentRow,
    ShardChoice, SnapshotInfo, Stage, Store, StoreError, SummaryRow, spawner::Spawner,
};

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
    /// With the task that stores its marks. A reader has none, since it may meet the tables of an earlier format.
    history: Option<(Arc<History>, AbortOnDropHandle<()>)>,
    spawner: Spawner,
}

struct Tables {
    settings: Settings,
    identity: IdentityRow,
    journal: Journal,
    snapshots: Snapshots,
}

impl ScyllaStore {
    /// Connects, and makes whatever the schema lacks. All later work runs on the runtime that this is called on.
    pub async fn connect(config: ScyllaConfig, choice: ShardChoice) -> Result<Self, StoreError> {
        let cql = session::open(&config).await?;
        let (settings, shards) = schema::establish(&cql, &config, choice).await?;
        let identity = IdentityRow::prepare(&cql).await?;
        identity.get().await?.admit(choice, cql.place())?;
        let (journal, snapshots) = (Journal::prepare(&cql, shards).await?, Snapshots::prepare(&cql).await?);
        let mut history = None;
        if !choice.is_read_only() {
            let tables = Arc::new(History::prepare(&session::open(&config).await?).await?);
            let kept = tables.clone();
            history = Some((tables, AbortOnDropHandle::new(tokio::spawn(async move { kept.marks.keep().await }))));
        }
        let tables = Arc::new(Tables { settings, identity, journal, snapshots });
        Ok(Self { shards, tables, history, spawner: Spawner::current() })
    }

    async fn on_history<T, Work>(&self, work: impl FnOnce(Arc<History>) -> Work) -> Result<T, StoreError>
    where
        T: Send + 'static,
        Work: Future<Output = Result<T, StoreError>> + Send + 'static,
    {
        let Some((history, _)) = &self.history else {
            return Err(StoreError::Refused("the store was opened only to read its journals".into()));
        };
        self.run(|_| work(history.clone())).await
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

fn appended(is_stored: Result<bool, StoreError>) -> Result<(), AppendError> {
    match is_stored {
        Ok(true) => Ok(()),
        Ok(false) => Err(AppendError::Taken),
        Err(error) => Err(AppendError::Unknown(error.to_string())),
    }
}

#[async_trait::async_trait]
impl Store for ScyllaStore {
    fn shards(&self) -> u16 {
        self.shards
    }

    async fn identity(&self) -> Result<Identity, StoreError> {
        self.run(|tables| async move { tables.identity.get().await }).await
    }

    async fn set_stage(&self, stage: Stage) -> Result<(), StoreError> {
        self.run(|tables| async move { tables.identity.set_stage(stage).await }).await
    }

    async fn append(&self, shard: ShardId, position: u64, batch: Bytes) -> Result<(), AppendError> {
        appended(self.run(|tables| async move { tables.journal.append(shard, position, &batch).await }).await)
    }

    async fn fill(&self, shard: ShardId, position: u64, batches: Vec<Bytes>) -> Result<(), AppendError> {
        appended(self.run(|tables| async move { tables.journal.fill(shard, position, batches).await }).await)
    }

    async fn trim(&self, shard: ShardId, positions: Range<u64>) -> Result<(), StoreError> {
        self.run(|tables| async move { tables.journal.trim(shard, positions).await }).await
    }

    async fn read(&self, shard: ShardId, from: u64) -> Result<Vec<Bytes>, StoreError> {
        self.run(|tables| async move { tables.journal.read(shard, from).await }).await
    }

    async fn read_behind(&self, shard: ShardId, from: u64) -> Result<Vec<Bytes>, StoreError> {
        self.run(|tables| async move { tables.journal.read_committed(shard, from).await }).await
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

    async fn write_ledgers(&self, shard: ShardId, mut step: LedgerStep) -> Result<(), StoreError> {
        Tile::sort(&mut step.entries);
        self.on_history(|history| async move {
            history.ledgers.write(shard, &step).await?;
            history.received.write(&step.received).await?;
            history.payments.write(shard, &step.payments).await?;
            history.auctions.write(shard, &step.auctions).await?;
            history.summaries.write(shard, &step.summaries).await?;
            history.marks.reached(shard, HistoryPart::Ledgers, step.mark)
        })
        .await
    }

    async fn write_awards(&self, shard: ShardId, step: AwardStep) -> Result<(), StoreError> {
        self.on_history(|history| async move {
            history.awards.write(shard, &step).await?;
            history.marks.reached(shard, HistoryPart::Awards, step.mark)
        })
        .await
    }

    async fn history_mark(&self, shard: ShardId, part: HistoryPart) -> Result<HistoryMark, StoreError> {
        self.on_history(|history| async move { history.marks.resume(shard, part).await }).await
    }

    async fn ledger(&self, owner: &Owner, numbers: Range<u64>) -> Result<Vec<LedgerEntry>, StoreError> {
        let owner = owner.clone();
        self.on_history(|history| async move { history.ledgers.entries(&owner, numbers).await }).await
    }

    async fn indexed(&self, owner: &Owner, range: IndexRange) -> Result<Vec<LedgerEntry>, StoreError> {
        let owner = owner.clone();
        self.on_history(|history| async move { history.ledgers.indexed(&owner, range).await }).await
    }

    async fn received(&self, user: &str, after: Option<AwardPlace>, limit: usize) -> Result<Vec<Award>, StoreError> {
        let user = user.to_owned();
        self.on_history(|history| async move { history.received.read(&user, after, limit).await }).await
    }

    async fn summaries(&self, shard: ShardId, level: u8, numbers: Range<u64>) -> Result<Vec<SummaryRow>, StoreError> {
        self.on_history(|history| async move { history.summaries.read(shard, level, numbers).await }).await
    }

    async fn payments(&self, shard: ShardId, digests: Vec<[u8; 16]>) -> Result<Vec<PaymentRow>, StoreError> {
        self.on_history(|history| async move { history.payments.read(shard, digests).await }).await
    }

    async fn auctions(&self, shard: ShardId, keys: Vec<AuctionKey>) -> Result<Vec<Vec<u8>>, StoreError> {
        self.on_history(|history| async move { history.auctions.read(shard, keys).await }).await
    }

    async fn winners(&self, auction: AuctionId, serials: Range<u32>) -> Result<Vec<Award>, StoreError> {
        self.on_history(|history| async move { history.awards.winners(auction, serials).await }).await
    }

    async fn awards(&self, shard: ShardId, numbers: Range<u64>) -> Result<Vec<(u64, Award)>, StoreError> {
        self.on_history(|history| async move { history.awards.awards(shard, numbers).await }).await
    }

    async fn sequence_mark(&self) -> Result<u64, StoreError> {
        self.run(|tables| async move { tables.settings.sequence_mark().await }).await
    }

    async fn advance_sequence_mark(&self, from: u64, to: u64) -> Result<bool, StoreError> {
        self.run(|tables| async move { tables.settings.advance_sequence_mark(from, to).await }).await
    }
}
