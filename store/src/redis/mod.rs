//! The coordinator of a cluster: a Redis cluster, or a single Redis.

mod client;
mod dial;
mod names;

use std::{ops::Range, path::PathBuf};

use outcry_link::{Directory, Unreachable};
use outcry_types::{AuctionId, Millis, ShardId};
use redis::{Cmd, cmd};

use self::client::{Client, Operation};
use crate::{Coordinator, Heartbeat, Placement, Role};

/// Deadlines in one script, during which Redis serves nobody else.
const DEADLINES_AT_ONCE: usize = 1000;

/// It has no `Debug`, so that a password cannot reach a log.
#[derive(Clone)]
pub struct RedisConfig {
    /// One Redis, or some members of a Redis cluster, as `host:port` or as `redis://` or `rediss://` URLs.
    pub nodes: Vec<String>,
    /// Prefixes every key.
    pub keyspace: String,
    /// Takes the place of any in a URL.
    pub password: Option<String>,
    /// Turns TLS on, trusting the certificates in this PEM file. Without it, `rediss://` trusts the system's.
    pub tls_ca: Option<PathBuf>,
    /// A PEM file of the certificate to show to the servers. It turns TLS on, too.
    pub tls_cert: Option<PathBuf>,
    /// A PEM file of its key, unless that is in the same file.
    pub tls_key: Option<PathBuf>,
}

/// Each call touches one key, and so one hash slot.
pub struct RedisCoordinator {
    client: Client,
    placement_key: String,
    deadlines_key: String,
    sequence_key: String,
    heartbeat: Operation,
    owners: Operation,
    set_deadlines: Operation,
    overdue: Operation,
    draw: Operation,
}

impl RedisCoordinator {
    /// All later work runs on the runtime that this is called on.
    pub async fn connect(config: RedisConfig) -> Result<Self, Unreachable> {
        let key = |name: &str| format!("{}:{name}", config.keyspace);
        Ok(Self {
            client: Client::connect(&config).await?,
            placement_key: key("placement"),
            deadlines_key: key("deadlines"),
            sequence_key: key("sequence"),
            heartbeat: Operation::new("heartbeat"),
            owners: Operation::new("owners"),
            set_deadlines: Operation::new("set_deadlines"),
            overdue: Operation::new("overdue"),
            draw: Operation::new("draw"),
        })
    }

    async fn placement(&self, operation: &Operation, beat: Option<Heartbeat<'_>>) -> Result<Placement, Unreachable> {
        let mut command = script(include_str!("placement.lua"), &self.placement_key);
        if let Some(Heartbeat { address, shards, willing, claims, roles, ttl }) = beat {
            let presence = willing.then(|| format!("node:{address}"));
            let leases = claims.iter().map(|shard| format!("shard:{shard}"));
            let roles = roles.iter().map(|(shard, role)| format!("{}:{shard}:{address}", role.name()));
            let fields: Vec<_> = presence.into_iter().chain(leases).chain(roles).collect();
            command.arg(address).arg(shards).arg(ttl.as_millis()).arg(fields);
        }
        let (time, mut nodes, owners, roles): (_, Vec<String>, _, Vec<String>) =
            self.client.call(operation, command).await?;
        let mut roles: Vec<_> = roles.iter().filter_map(|field| role_of(field)).collect();
        nodes.sort_unstable();
        roles.sort_unstable();
        Ok(Placement { time, nodes, owners, roles })
    }
}

#[async_trait::async_trait]
impl Directory for RedisCoordinator {
    async fn owners(&self) -> Result<Vec<Option<String>>, Unreachable> {
        Ok(self.placement(&self.owners, None).await?.owners)
    }
}

#[async_trait::async_trait]
impl Coordinator for RedisCoordinator {
    async fn heartbeat(&self, beat: Heartbeat<'_>) -> Result<Placement, Unreachable> {
        self.placement(&self.heartbeat, Some(beat)).await
    }

    async fn set_deadlines(&self, deadlines: &[(AuctionId, Option<Millis>)]) -> Result<(), Unreachable> {
        for some in deadlines.chunks(DEADLINES_AT_ONCE) {
            let mut command = script(include_str!("deadlines.lua"), &self.deadlines_key);
            for (auction, time) in some {
                command.arg(auction.to_string()).arg(time.map(|time| time.to_string()).unwrap_or_default());
            }
            self.client.call::<()>(&self.set_deadlines, command).await?;
        }
        Ok(())
    }

    async fn overdue(&self, time: Millis, limit: usize) -> Result<Vec<(AuctionId, Millis)>, Unreachable> {
        let mut command = cmd("ZRANGEBYSCORE");
        command.arg(&self.deadlines_key).arg("-inf").arg(format!("({time}")).arg("WITHSCORES");
        command.arg("LIMIT").arg(0).arg(i64::try_from(limit).unwrap_or(i64::MAX));
        let found: Vec<(String, f64)> = self.client.call(&self.overdue, command).await?;
        Ok(found.into_iter().filter_map(|(auction, time)| Some((auction.parse().ok()?, time as Millis))).collect())
    }

    async fn draw(&self, floor: u64, count: u64) -> Result<Range<u64>, Unreachable> {
        let mut command = script(include_str!("draw.lua"), &self.sequence_key);
        command.arg(floor).arg(count);
        let end = self.client.call::<u64>(&self.draw, command).await?.saturating_add(1);
        Ok(end.saturating_sub(count)..end)
    }
}

/// Reads `<role>:<shard>:<address>`.
fn role_of(field: &str) -> Option<(ShardId, Role, String)> {
    let (name, rest) = field.split_once(':')?;
    let (shard, address) = rest.split_once(':')?;
    Some((shard.parse().ok()?, Role::ALL.into_iter().find(|role| role.name() == name)?, address.to_owned()))
}

/// The text goes with every call. It is short and calls are few, whereas loading it again after a flush or a failover
/// would need an answer from every member of the cluster.
fn script(text: &str, key: &str) -> Cmd {
    let mut command = cmd("EVAL");
    command.arg(text).arg(1).arg(key);
    command
}
