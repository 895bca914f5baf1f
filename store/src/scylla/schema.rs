//! The tables, and how they come to exist.

use std::time::Duration;

use scylla::{
    errors::{DbError, ExecutionError, RequestAttemptError},
    policies::load_balancing::{NodeIdentifier, SingleTargetLoadBalancingPolicy},
    statement::Statement,
};

use super::{ScyllaConfig, cql::Cql, identity::IdentityRow, settings::Settings};
use crate::{Identity, ShardChoice, StoreError};

/// `journal`, `identity` and `settings` take conditional writes, and the others only plain ones. `settings` is made last,
/// so that a keyspace that has it has had them all.
const TABLES: &[(&str, &str)] = &[
    ("journal", "shard int, bucket bigint, position bigint, data blob, PRIMARY KEY ((shard, bucket), position)"),
    ("snapshots", "shard int, position bigint, buckets int, parts int, PRIMARY KEY (shard, position)"),
    (
        "snapshot_parts",
        "shard int, position bigint, bucket int, part int, data blob, PRIMARY KEY ((shard, position, bucket), part)",
    ),
    (
        "ledger_entries",
        "shard int, block int, page int, user_id text, number bigint, kind text, amount bigint, time timestamp,
         journal_position bigint, auction_id text, request_id text, bid_amount bigint, paddle bigint, round int,
         auction_version bigint, collection_id text, serial int, restore bigint, reason text, actor text, sale blob,
         PRIMARY KEY ((shard, block, page), user_id, number)",
    ),
    ("wallets", "slot int, user_id text, shard int, block int, PRIMARY KEY (slot, user_id)"),
    (
        "indexed_entries",
        "shard int, wallet bigint, bucket bigint, name text, number bigint, entry blob,
         PRIMARY KEY ((shard, wallet, bucket), name, number)",
    ),
    (
        "received_gifts",
        "recipient text, time timestamp, collection_id text, serial int, award blob,
         PRIMARY KEY (recipient, time, collection_id, serial)",
    ),
    (
        "summaries",
        "shard int, level int, bucket bigint, number bigint, contents blob, PRIMARY KEY ((shard, level, bucket), number)",
    ),
    (
        "auction_winners",
        "auction_id text, bucket int, serial int, collection_id text, round int, paddle bigint, user_id text,
         amount bigint, bid_amount bigint, time timestamp, recipient text, note text, anonymous boolean, restore bigint,
         PRIMARY KEY ((auction_id, bucket), serial)",
    ),
    (
        "paid_awards",
        "shard int, bucket bigint, number bigint, auction_id text, serial int, collection_id text, round int,
         paddle bigint, user_id text, amount bigint, bid_amount bigint, time timestamp, recipient text, note text,
         anonymous boolean, restore bigint, PRIMARY KEY ((shard, bucket), number)",
    ),
    (
        "old_auctions",
        "shard int, auction bigint, version bigint, contents blob, PRIMARY KEY ((shard, auction), version)",
    ),
    ("payment_ids", "shard int, bucket int, digest blob, terms bigint, PRIMARY KEY ((shard, bucket), digest)"),
    ("marks", "shard int, part text, position bigint, checksum blob, state blob, PRIMARY KEY (shard, part)"),
    ("identity", "name text PRIMARY KEY, id bigint, stage text"),
    ("settings", "name text PRIMARY KEY, format int, shards int, sequence_mark bigint"),
];

/// The history of format 1. No name is used again, so a node that drops one late cannot take another's new rows.
const FORMER_TABLES: [&str; 4] = ["history_marks", "ledger", "winners", "awards"];

/// A change of schema is flushed to disk on every node, behind those of other Outcry nodes that start with this one.
const CHANGE_TIMEOUT: Duration = Duration::from_secs(60);

/// Makes what is missing and upgrades what is old, unless the store is not for this process or is only to be read.
/// Returns its number of shards.
pub async fn establish(cql: &Cql, config: &ScyllaConfig, choice: ShardChoice) -> Result<(Settings, u16), StoreError> {
    if let (Some(datacenter), true) = (&config.datacenter, cql.nodes().is_empty()) {
        return Err(StoreError::Refused(format!("{} has no datacenter {datacenter:?}", cql.servers)));
    }
    let cluster = cql.session.get_cluster_state();
    let keyspace = cluster.get_keyspace(&cql.keyspace);
    let exists = |table: &str| keyspace.is_some_and(|keyspace| keyspace.tables.contains_key(table));
    if keyspace.is_some_and(|keyspace| !keyspace.durable_writes) {
        return Err(StoreError::Refused(format!("{} has durable_writes off, which can lose money", cql.place())));
    }
    if exists("settings") && !exists("journal") {
        return Err(cql.unreadable("its journal table is missing"));
    }

    let stored = if exists("settings") { Settings::prepare(cql).await?.shards().await? } else { None };
    let shards = choice.settle(stored, cql.place())?;
    if choice.is_read_only() {
        return Ok((Settings::prepare(cql).await?, shards));
    }
    if keyspace.is_none() {
        create_keyspace(cql, config).await?;
    }
    let missing: Vec<_> = TABLES.iter().filter(|(table, _)| !exists(table)).collect();
    for (table, columns) in &missing {
        let created = change(cql, cql.qualify(&format!("CREATE TABLE IF NOT EXISTS $.{table} ({columns})"))).await;
        created.map_err(|error| cql.failed(format!("cannot make the table {table}: {error}")))?;
    }
    if stored.is_none() || !missing.is_empty() {
        // A change that another node made first comes back at once, perhaps before every server has it.
        cql.session.await_schema_agreement().await.map_err(|error| cql.failed(error))?;
        cql.session.refresh_metadata().await.map_err(|error| cql.failed(error))?;
    }
    let settings = Settings::prepare(cql).await?;
    // Before the row that makes this a store, so that a restore is never without its mark.
    if stored.is_none() {
        IdentityRow::prepare(cql).await?.initialise(Identity::draw(choice)).await?;
    }
    // Another node may have got there first, with another number.
    let stored = if stored.is_some() { stored } else { settings.initialise(shards).await? };
    let choice = if let ShardChoice::ToRestore(shards) = choice { ShardChoice::Exactly(shards) } else { choice };
    let shards = choice.settle(stored, cql.place())?;

    // In this order, so that an earlier build refuses the store, and does not make its tables again.
    settings.upgrade().await?;
    for table in FORMER_TABLES.into_iter().filter(|table| exists(table)) {
        let dropped = change(cql, cql.qualify(&format!("DROP TABLE IF EXISTS $.{table}"))).await;
        dropped.map_err(|error| cql.failed(format!("cannot drop the table {table}: {error}")))?;
    }
    Ok((settings, shards))
}

async fn create_keyspace(cql: &Cql, config: &ScyllaConfig) -> Result<(), StoreError> {
    let (factor, nodes) = (config.replication_factor, cql.nodes());
    let (count, datacenter) = smallest_datacenter(nodes.iter().map(|node| node.datacenter.as_deref()));
    if !(1..=count).contains(&(factor as usize)) {
        return Err(StoreError::Refused(format!(
            "a replication factor of {factor} cannot be met: {} has {count} node(s) in the datacenter {datacenter:?}, \
             so --replication-factor must be from 1 to {count}, or --scylla-datacenter must name a larger one",
            cql.servers
        )));
    }
    // Under this key, the server gives the factor to every datacenter.
    let scope = config.datacenter.as_deref().unwrap_or("replication_factor").replace('\'', "''");
    let create = cql.qualify("CREATE KEYSPACE IF NOT EXISTS $")
        + &format!(" WITH replication = {{'class': 'NetworkTopologyStrategy', '{scope}': {factor}}}");
    // Not every ScyllaDB has conditional writes on tablets, and a server without tablets does not know the clause.
    let created = match change(cql, format!("{create} AND tablets = {{'enabled': false}}")).await {
        Err(ExecutionError::LastAttemptError(RequestAttemptError::DbError(DbError::SyntaxError, _))) => {
            change(cql, create).await
        }
        other => other,
    };
    created.map_err(|error| cql.failed(format!("cannot make the keyspace: {error}")))
}

/// Its size and name, given each node's datacenter. The replication factor holds for each of them.
fn smallest_datacenter<'a>(nodes: impl Iterator<Item = Option<&'a str>>) -> (usize, &'a str) {
    let mut names: Vec<_> = nodes.flatten().collect();
    names.sort_unstable();
    names.chunk_by(PartialEq::eq).map(|same| (same.len(), same[0])).min().unwrap_or_default()
}

/// Every Outcry node sends its changes to the same server, which takes them in turn. Two Cassandra nodes that each
/// make a table at the same moment would give it different ids.
#[expect(clippy::result_large_err, reason = "it is the driver's error, and the schema seldom changes")]
async fn change(cql: &Cql, text: String) -> Result<(), ExecutionError> {
    let server = cql.nodes().into_iter().filter(|node| node.is_connected()).min_by_key(|node| node.host_id);
    let mut statement = Statement::new(text);
    statement.set_request_timeout(Some(CHANGE_TIMEOUT));
    statement.set_load_balancing_policy(
        server.map(|server| SingleTargetLoadBalancingPolicy::new(NodeIdentifier::Node(server), None)),
    );
    cql.session.query_unpaged(statement, ()).await.map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn datacenters_are_not_added_up() {
        let nodes = ["east", "west", "east", "west", "east"].map(Some);
        assert_eq!(smallest_datacenter(nodes.into_iter()), (2, "west"));
    }
}
