//! The golden store's journals in a keyspace as 0.1.0 made it.

use outcry_store::{EmbeddedStore, ShardChoice, Store};
use scylla::client::{session::Session, session_builder::SessionBuilder};
use tokio::runtime::Runtime;

use super::golden::{unanswered, unpack};
use crate::support::*;

const AWARD: &str =
    "auction_id text, serial int, collection_id text, round int, paddle bigint, user_id text, amount bigint";

#[test]
#[ignore = "needs scripts/services"]
fn a_keyspace_of_format_1_opens_whole() {
    let (mut cluster, runtime) = (Cluster::start(0, 0), Runtime::new().unwrap());
    let session = runtime.block_on(make_keyspace(&cluster.keyspace));
    let select = |query: String| {
        let rows = runtime.block_on(session.query_unpaged(query, ())).unwrap().into_rows_result().unwrap();
        rows.single_row::<(i64,)>().unwrap().0
    };
    let format = || select("SELECT CAST(format AS bigint) FROM settings".into());
    cluster.audit().ok();
    assert_eq!(format(), 1, "the audit changes nothing");

    // Two, since nodes may upgrade a store together.
    let start = || Server::start(cluster.node_command().args(["--shards", "3"]));
    cluster.nodes =
        std::thread::scope(|scope| [scope.spawn(start), scope.spawn(start)].map(|node| node.join().unwrap())).into();
    let admin = cluster.add_router();
    assert_eq!(unanswered(&admin), [""; 0]);

    assert_eq!(format(), 2);
    let former = format!(
        "SELECT count(*) FROM system_schema.tables WHERE keyspace_name = '{}'
         AND table_name IN ('ledger', 'winners', 'awards', 'history_marks')",
        cluster.keyspace
    );
    assert_eq!(select(former), 0);
    let spent = admin.get("/totals").ok()["spent"].text().parse::<i64>().unwrap();
    for rows in ["ledger_entries WHERE kind = 'capture' ALLOW FILTERING", "paid_awards", "auction_winners"] {
        until(rows, || select(format!("SELECT sum(amount) FROM {rows}")) == spent);
    }
    cluster.audit().ok();
}

async fn make_keyspace(keyspace: &str) -> Session {
    let variable = |name| std::env::var(name).unwrap();
    let session = SessionBuilder::new().known_nodes(variable("OUTCRY_SCYLLA").split(',')).build().await.unwrap();
    let factor = variable("OUTCRY_REPLICATION_FACTOR");
    let replication = format!("{{'class': 'NetworkTopologyStrategy', 'replication_factor': {factor}}}");
    session.query_unpaged(format!("CREATE KEYSPACE {keyspace} WITH replication = {replication}"), ()).await.unwrap();
    session.use_keyspace(keyspace, false).await.unwrap();
    for table in [
        "journal (shard int, bucket bigint, position bigint, data blob, PRIMARY KEY ((shard, bucket), position))",
        "snapshots (shard int, position bigint, buckets int, parts int, PRIMARY KEY (shard, position))",
        "snapshot_parts (shard int, position bigint, bucket int, part int, data blob,
            PRIMARY KEY ((shard, position, bucket), part))",
        "ledger (slot int, user_id text, number bigint, kind text, amount bigint, PRIMARY KEY (slot, user_id, number))",
        &format!("winners (bucket int, {AWARD}, PRIMARY KEY ((auction_id, bucket), serial))"),
        &format!("awards (shard int, bucket bigint, number bigint, {AWARD}, PRIMARY KEY ((shard, bucket), number))"),
        "history_marks (shard int PRIMARY KEY, position bigint, checksum blob, awards bigint)",
        "settings (name text PRIMARY KEY, format int, shards int, sequence_mark bigint)",
    ] {
        session.query_unpaged(format!("CREATE TABLE {table}"), ()).await.unwrap();
    }

    let dir = unpack();
    let golden = EmbeddedStore::open(dir.path(), ShardChoice::Existing).unwrap();
    for shard in 0..golden.shards() {
        for (position, batch) in (0_i64..).zip(golden.read(shard, 0).await.unwrap()) {
            let insert = "INSERT INTO journal (shard, bucket, position, data) VALUES (?, ?, ?, ?) IF NOT EXISTS";
            session.query_unpaged(insert, (i32::from(shard), position / 64, position, &batch[..])).await.unwrap();
        }
    }
    let insert = "INSERT INTO settings (name, format, shards, sequence_mark) VALUES ('store', 1, 3, ?) IF NOT EXISTS";
    session.query_unpaged(insert, (golden.sequence_mark().await.unwrap().cast_signed(),)).await.unwrap();
    session
}
