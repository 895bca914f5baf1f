//! `outcry node`: a cluster node, on ScyllaDB and Redis.

use std::{collections::BTreeSet, net::SocketAddr, sync::Arc};

use anyhow::{Context, ensure};
use outcry_link::{Directory, quic::QuicTransport};
use outcry_node::{Clock, Config, Limits, Node, Parts, Runtimes, Shortages};
use outcry_store::{RedisCoordinator, ScyllaStore, ShardChoice, Store};

use crate::{
    flags::{self, Cluster, Memory, Monitoring, Scylla, Upkeep},
    monitor::Monitor,
    process,
    stores::ArchiveFlags,
};

/// Enough to spread over a few nodes. More shards mean smaller batches, and a conditional write for each.
const DEFAULT_SHARDS: u16 = 8;

#[derive(clap::Args)]
pub struct Flags {
    /// The UDP address on which routers and other nodes reach this one
    #[arg(long, env = "OUTCRY_LINK_LISTEN", default_value = "127.0.0.1:4000", value_name = "ADDRESS")]
    #[arg(value_parser = flags::address)]
    link_listen: SocketAddr,
    /// The HOST:PORT that they should dial, which no other node may share [default: --link-listen]
    #[arg(long, env = "OUTCRY_LINK_ADVERTISE", value_name = "ADDRESS", value_parser = dialable)]
    link_advertise: Option<String>,
    /// The number of shards, fixed when the keyspace is made [default: 8]
    #[arg(long, env = "OUTCRY_SHARDS", value_name = "COUNT", value_parser = flags::shards())]
    shards: Option<u16>,
    /// Keep no standbys for other nodes' shards. That halves a node's memory, and a failover must then load the shard
    #[arg(long, env = "OUTCRY_NO_STANDBYS")]
    no_standbys: bool,
    #[command(flatten)]
    upkeep: Upkeep,
    #[command(flatten)]
    memory: Memory,
    #[command(flatten)]
    archive: ArchiveFlags,
    #[command(flatten)]
    cluster: Cluster,
    #[command(flatten)]
    scylla: Scylla,
    #[command(flatten)]
    monitoring: Monitoring,
}

/// A name is not looked up, since it may resolve only where the others are, or only later.
fn dialable(text: &str) -> Result<String, &'static str> {
    let text = text.trim();
    let is_dialable = match text.parse::<SocketAddr>() {
        Ok(address) => address.port() != 0 && !address.ip().is_unspecified(),
        Err(_) => text.rsplit_once(':').is_some_and(|(host, port)| {
            !host.is_empty() && !host.contains('/') && port.parse::<std::num::NonZeroU16>().is_ok()
        }),
    };
    is_dialable.then(|| text.to_owned()).ok_or("must be a HOST:PORT that others can dial, such as 10.0.0.7:4000")
}

pub async fn run(flags: Flags) -> anyhow::Result<()> {
    let (monitor, stop) = (Monitor::start(&flags.monitoring)?, process::stop_signal()?);
    ensure!(!flags.scylla.scylla.is_empty(), "--scylla is required");
    ensure!(
        flags.link_advertise.is_some() || !flags.link_listen.ip().is_unspecified(),
        "--link-advertise is required, since others cannot dial {}",
        flags.link_listen
    );
    let transport = Arc::new(QuicTransport::bind(flags.link_listen, flags.cluster.cluster_secret.as_bytes())?);
    let address = flags.link_advertise.unwrap_or_else(|| transport.local_addr().to_string());
    let shards = flags.shards.map_or(ShardChoice::Default(DEFAULT_SHARDS), ShardChoice::Exactly);
    let connect = async {
        let coordinator = RedisCoordinator::connect(flags.cluster.redis()).await?;
        // A node that the others cannot talk to would still take its share of the shards, and so put them out of reach.
        let owners: BTreeSet<_> = coordinator.owners().await?.into_iter().flatten().collect();
        transport.check_peers(owners.into_iter().filter(|owner| *owner != address)).await?;
        anyhow::Ok((coordinator, ScyllaStore::connect(flags.scylla.config(flags.cluster.keyspace), shards).await?))
    };
    let Some((coordinator, store)) = stop.run_until_cancelled(connect).await.transpose()? else { return Ok(()) };

    let parts = Parts {
        runtimes: Runtimes::pinned(store.shards()).context("cannot start the shards' threads")?,
        archiving: flags.archive.open(&store).await?,
        store: Arc::new(store),
        coordinator: Arc::new(coordinator),
        transport: transport.clone(),
        clock: Clock::system(),
        shortages: Shortages::watch(Limits { memory: flags.memory.memory_limit, ..Limits::default() })?,
    };
    let config = Config::new(address.clone(), false, process::seed()?);
    let node = Node::start(Config { standbys: !flags.no_standbys, ..flags.upkeep.apply(config) }, parts);
    transport.listen(node.receiver());
    let watched = node.clone();
    monitor.ready_when(move || watched.is_ready());
    tracing::info!(address, "node started");
    println!("{address}");

    stop.cancelled().await;
    node.leave().await;
    transport.close().await;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_could_be_dialled_is_advertised() {
        for text in ["10.0.0.7:4000", " node-0.outcry:4000\n", "[fd00::7]:4000", "fd00::7:4000"] {
            assert_eq!(dialable(text).as_deref(), Ok(text.trim()));
        }
        for text in ["", "10.0.0.7", ":4000", "node:0", "10.0.0.7:0", "0.0.0.0:4000", "[::]:4000", "udp://node:4000"] {
            assert!(dialable(text).is_err(), "{text:?}");
        }
    }
}
