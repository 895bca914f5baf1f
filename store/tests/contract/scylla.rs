//! The ScyllaDB store, on the servers that `OUTCRY_SCYLLA` names. Each test makes a keyspace and drops it.

use std::{
    env,
    net::TcpListener,
    time::{Duration, Instant},
};

use bytes::Bytes;
use futures_util::future::join_all;
use outcry_store::{
    AppendError, HistoryMark, HistoryPart, LedgerStep, ScyllaConfig, ScyllaStore, ShardChoice, SnapshotInfo, Store,
    StoreError, batch::Tip,
};
use outcry_types::{EntryKind, LedgerEntry};
use scylla::{
    client::{session::Session, session_builder::SessionBuilder},
    deserialize::row::DeserializeRow,
    statement::{Consistency, Statement},
};
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::store_suite::SHARDS;

store_suite!(fresh(), #[ignore = "needs scripts/services up"]);

#[tokio::test]
#[ignore = "needs scripts/services up"]
async fn nodes_that_start_together_make_one_store() {
    let keyspace = Keyspace::new().await;
    let stores = join_all((1..=4).map(|shards| keyspace.open(ShardChoice::Default(shards)))).await;
    let stores: Vec<_> = stores.into_iter().map(Result::unwrap).collect();
    assert!(stores.iter().all(|store| store.shards() == stores[0].shards()));

    // Every one of them sees the same journal, and one wins each position.
    for position in 0..20 {
        let appends = (0..).zip(&stores).map(|(byte, store)| async move {
            loop {
                match store.append(0, position, Bytes::from(vec![byte])).await {
                    Err(AppendError::Unknown(_)) => {}
                    outcome => break outcome.is_ok().then_some(byte),
                }
            }
        });
        let winners: Vec<u8> = join_all(appends).await.into_iter().flatten().collect();
        assert_eq!(winners.len(), 1);
        for store in &stores {
            assert_eq!(store.read(0, position).await.unwrap(), [&winners[..]]);
        }
    }
}

#[tokio::test]
#[ignore = "needs scripts/services up"]
async fn a_store_that_is_not_ours_is_refused_by_name() {
    let keyspace = Keyspace::new().await;
    let config = || keyspace.config.clone();
    let many_copies = ScyllaConfig { replication_factor: 999, ..config() };
    assert_fails(many_copies, ShardChoice::Default(2), "a replication factor of 999 cannot be met").await;
    let elsewhere = ScyllaConfig { datacenter: Some("atlantis".into()), ..config() };
    assert_fails(elsewhere, ShardChoice::Default(2), "has no datacenter \"atlantis\"").await;
    assert_fails(config(), ShardChoice::Existing, "there is no Outcry store in keyspace").await;
    let listed =
        format!("SELECT keyspace_name FROM system_schema.keyspaces WHERE keyspace_name = '{}'", config().keyspace);
    assert_eq!(keyspace.select::<(String,)>(&listed).await, []);

    keyspace.open(ShardChoice::Exactly(2)).await.unwrap();
    assert_eq!(keyspace.open(ShardChoice::Existing).await.unwrap().shards(), 2);
    assert_eq!(keyspace.open(ShardChoice::Default(5)).await.unwrap().shards(), 2);
    assert_fails(config(), ShardChoice::Exactly(5), "was made with 2 shards, not 5").await;

    keyspace.execute("UPDATE $.settings SET format = 3 WHERE name = 'store' IF EXISTS").await;
    assert_fails(config(), ShardChoice::Default(2), "has format 3, but this Outcry reads format 2").await;
    keyspace.execute("DROP TABLE $.journal").await;
    assert_fails(config(), ShardChoice::Default(2), "its journal table is missing").await;
    keyspace.execute("ALTER KEYSPACE $ WITH durable_writes = false").await;
    assert_fails(config(), ShardChoice::Default(2), "durable_writes off").await;
}

#[tokio::test]
async fn a_bad_configuration_is_refused_by_name() {
    // A server that hangs up on everybody.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || listener.incoming().for_each(drop));

    let base = || config(vec![address.clone()], "outcry".into(), 1);
    for (config, message) in [
        (base(), format!("cannot reach ScyllaDB at {address}").as_str()),
        (ScyllaConfig { keyspace: "a\"; DROP".into(), ..base() }, "must be a letter, then"),
        (ScyllaConfig { keyspace: "k".repeat(49), ..base() }, "48 at most"),
        (ScyllaConfig { keyspace: "system_auth".into(), ..base() }, "is reserved"),
        (ScyllaConfig { tls_ca: Some("Cargo.toml".into()), ..base() }, "holds no PEM certificate"),
        (ScyllaConfig { password: Some("hunter2".into()), ..base() }, "go together"),
        (ScyllaConfig { nodes: vec![format!("cql://amy:hunter2@{address}")], ..base() }, "host or host:port"),
    ] {
        let error = assert_fails(config, ShardChoice::Default(1), message).await;
        assert!(!error.contains("hunter2"), "{error}");
    }
}

#[tokio::test]
#[ignore = "needs scripts/services up"]
async fn a_journal_is_read_across_partitions_and_a_hole_is_damage() {
    let (store, keyspace) = fresh().await;
    let batches: Vec<_> = (0..200_u8).map(|byte| Bytes::from(vec![byte; 50])).collect();
    for (position, batch) in (0..).zip(&batches) {
        store.append(1, position, batch.clone()).await.unwrap();
    }
    for from in [1, 7, 8, 63, 64, 199, 200] {
        assert_eq!(store.read(1, from as u64).await.unwrap(), batches[from..]);
    }
    keyspace.execute("DELETE FROM $.journal WHERE shard = 1 AND bucket = 1 AND position = 70 IF EXISTS").await;
    assert_eq!(store.read(1, 60).await.unwrap(), batches[60..70]);
    assert!(matches!(store.read(1, 70).await, Err(StoreError::Damaged(_))));
    keyspace.execute("DELETE FROM $.journal WHERE shard = 1 AND bucket = 1 AND position = 127 IF EXISTS").await;
    assert!(matches!(store.read(1, 127).await, Err(StoreError::Damaged(_))));
}

#[tokio::test]
#[ignore = "needs scripts/services up"]
async fn a_snapshot_spans_partitions() {
    let (store, keyspace) = fresh().await;
    for index in 0..70 {
        store.write_snapshot_part(0, 5, index, Bytes::from(vec![index as u8])).await.unwrap();
    }
    assert_eq!(store.read_snapshot_part(0, 5, 69).await.unwrap(), [69][..]);
    store.write_snapshot_part(0, 9, 0, Bytes::from("later")).await.unwrap();
    store.finish_snapshot(0, SnapshotInfo { position: 9, parts: 1 }).await.unwrap();
    assert_eq!(keyspace.select::<(i64,)>("SELECT position FROM $.snapshot_parts").await, [(9,)]);
}

#[tokio::test]
#[ignore = "needs scripts/services up"]
async fn plain_cql_reads_the_ledger_and_its_mark_follows_once_synced() {
    let (store, mut keyspace) = fresh().await;
    let mark = HistoryMark { tip: Tip { position: 1, checksum: u128::MAX - 1 }, state: vec![7] };
    let mut step = LedgerStep { mark: mark.clone(), ..LedgerStep::default() };
    for number in 1..=300 {
        step.entries.push(&LedgerEntry {
            wallet: 4000,
            user: "alice",
            number,
            kind: EntryKind::Deposit,
            amount: 100,
            time: 1_800_000_000_000,
            position: 0,
            auction: None,
            request_id: Some("a deposit"),
            bid_amount: None,
            ending: None,
            sale: None,
            actor: None,
        });
    }
    let written = Instant::now();
    store.write_ledgers(2, step).await.unwrap();

    // The queries of docs/cluster.md.
    let place = "SELECT shard, block FROM $.wallets WHERE slot = 15431 AND user_id = 'alice'";
    assert_eq!(keyspace.select::<(i32, i32)>(place).await, [(2, 7)]);
    let hers = "FROM $.ledger_entries WHERE shard = 2 AND block = 7 AND page IN (0, 1, 2) AND user_id = 'alice'";
    assert!(keyspace.select::<(i64,)>(&format!("SELECT number {hers}")).await.into_iter().eq((1..=300).map(|n| (n,))));
    let january = "kind = 'deposit' AND time >= '2027-01-01' AND time < '2027-02-01' ALLOW FILTERING";
    for query in [
        format!("SELECT sum(amount) {hers} AND {january}"),
        format!("SELECT sum(amount) FROM $.ledger_entries WHERE {january}"),
    ] {
        assert_eq!(keyspace.select::<(i64,)>(&query).await, [(30_000,)]);
    }
    let each = "SELECT user_id, sum(amount) FROM $.ledger_entries WHERE kind = 'deposit'
                GROUP BY shard, block, page, user_id ALLOW FILTERING";
    let mut sums: Vec<_> = keyspace.select::<(String, i64)>(each).await.into_iter().map(|(_, sum)| sum).collect();
    sums.sort_unstable();
    assert_eq!(sums, [4400, 12_800, 12_800]);

    // Waiting takes no work from the server, so another test may have the turn.
    keyspace.turn = None;
    while store.history_mark(2, HistoryPart::Ledgers).await.unwrap() != mark {
        assert!(written.elapsed() < Duration::from_secs(120), "the last mark was never stored");
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
    assert!(written.elapsed() > Duration::from_secs(10), "the mark came before the server's sync");
}

async fn fresh() -> (ScyllaStore, Keyspace) {
    let keyspace = Keyspace::new().await;
    (keyspace.open(ShardChoice::Exactly(SHARDS)).await.unwrap(), keyspace)
}

pub async fn assert_fails(config: ScyllaConfig, shards: ShardChoice, message: &str) -> String {
    let error = ScyllaStore::connect(config, shards).await.err().expect(message).to_string();
    assert!(error.contains(message), "{error}");
    error
}

fn config(nodes: Vec<String>, keyspace: String, replication_factor: u32) -> ScyllaConfig {
    ScyllaConfig {
        nodes,
        keyspace,
        replication_factor,
        user: None,
        password: None,
        tls_ca: None,
        tls_cert: None,
        tls_key: None,
        datacenter: None,
    }
}

/// A name that no keyspace has yet. Dropping this drops the keyspace.
pub struct Keyspace {
    pub config: ScyllaConfig,
    turn: Option<SemaphorePermit<'static>>,
}

impl Keyspace {
    pub async fn new() -> Self {
        // Cassandra's nodes cannot agree on a schema while many tests keep changing it.
        static TURNS: Semaphore = Semaphore::const_new(1);
        let variable = |name| env::var(name).unwrap_or_else(|_| panic!("{name}: export $(scripts/services up)"));
        let nodes = variable("OUTCRY_SCYLLA").split(',').map(String::from).collect();
        let factor = variable("OUTCRY_REPLICATION_FACTOR").parse().unwrap();
        // The capital checks that a name keeps its case.
        let config = config(nodes, format!("Contract_{:x}", fastrand::u64(..)), factor);
        Self { config, turn: TURNS.acquire().await.ok() }
    }

    async fn open(&self, shards: ShardChoice) -> Result<ScyllaStore, StoreError> {
        ScyllaStore::connect(self.config.clone(), shards).await
    }

    async fn execute(&self, text: &str) {
        self.session().await.query_unpaged(self.statement(text), ()).await.unwrap();
    }

    async fn select<Row: for<'frame> DeserializeRow<'frame, 'frame>>(&self, text: &str) -> Vec<Row> {
        let result = self.session().await.query_unpaged(self.statement(text), ()).await.unwrap();
        result.into_rows_result().unwrap().rows().unwrap().map(Result::unwrap).collect()
    }

    fn statement(&self, text: &str) -> Statement {
        let mut statement = Statement::new(text.replace('$', &format!("\"{}\"", self.config.keyspace)));
        statement.set_consistency(if text.contains("system_schema") { Consistency::One } else { Consistency::Quorum });
        statement
    }

    async fn session(&self) -> Session {
        SessionBuilder::new().known_nodes(&self.config.nodes).fetch_schema_metadata(false).build().await.unwrap()
    }
}

impl Drop for Keyspace {
    fn drop(&mut self) {
        // The test's own runtime cannot be blocked on from inside.
        std::thread::scope(|scope| {
            let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            let _ = scope.spawn(move || runtime().block_on(self.execute("DROP KEYSPACE IF EXISTS $"))).join();
        });
    }
}
