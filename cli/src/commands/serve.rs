//! `outcry serve`: a router and a node in one process, on the embedded store.

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use outcry_link::local::LocalTransport;
use outcry_node::{Archiving, Clock, Limits, Node, Parts, Runtimes, Shortages};
use outcry_router::Router;
use outcry_store::{EmbeddedStore, LocalCoordinator, ShardChoice, Store};
use outcry_types::limits;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::{
    flags::{self, Clients, Memory, Monitoring, Upkeep},
    monitor::Monitor,
    process, secret,
    stores::ArchiveFlags,
};

const READY_POLL: Duration = Duration::from_millis(5);

#[derive(clap::Args)]
pub struct Flags {
    /// The directory that holds the store; it is made if it is missing
    #[arg(long, env = "OUTCRY_DATA_DIR", value_name = "DIR")]
    data_dir: PathBuf,
    /// The number of shards, fixed when the store is made [default: the number of CPUs]
    #[arg(long, env = "OUTCRY_SHARDS", value_name = "COUNT", value_parser = flags::shards())]
    shards: Option<u16>,
    /// With less than this free on its disk, new wallets and auctions are refused [default: twice the memory in use]
    #[arg(long, env = "OUTCRY_DISK_RESERVE", value_name = "SIZE", value_parser = flags::size)]
    disk_reserve: Option<u64>,
    #[command(flatten)]
    upkeep: Upkeep,
    #[command(flatten)]
    memory: Memory,
    #[command(flatten)]
    archive: ArchiveFlags,
    #[command(flatten)]
    clients: Clients,
    #[command(flatten)]
    monitoring: Monitoring,
}

pub async fn run(flags: Flags) -> anyhow::Result<()> {
    let Flags { data_dir, shards, disk_reserve, upkeep, memory, archive, clients, monitoring } = flags;
    let (monitor, stop) = (Monitor::start(&monitoring)?, process::stop_signal()?);
    let store = open_store(&data_dir, shards)?;
    let archiving = archive.open(&store).await?;
    let listener = process::listen(clients.listen, "--listen")?;
    let secret = match (&clients.jwt_secret, &clients.jwks) {
        (None, None) => Some(secret::read_or_make(&data_dir)?),
        (given, _) => given.clone(),
    };
    let limits = Limits { memory: memory.memory_limit, disk: Some(data_dir), disk_reserve };
    let server = Server::start(store, archiving, upkeep, limits, clients.config(secret)).await?;
    let router = server.router.clone();
    monitor.ready_when(move || router.is_ready());
    let announce = async |address| {
        println!("http://{address}");
        Ok(())
    };
    server.serve(listener, stop, announce).await
}

pub fn open_store(data_dir: &Path, shards: Option<u16>) -> anyhow::Result<EmbeddedStore> {
    let cpus = std::thread::available_parallelism()?.get().min(limits::SHARDS.into()) as u16;
    Ok(EmbeddedStore::open(data_dir, shards.map_or(ShardChoice::Default(cpus), ShardChoice::Exactly))?)
}

pub struct Server {
    node: Node,
    router: Router,
}

impl Server {
    pub async fn start(
        store: EmbeddedStore,
        archiving: Option<Archiving>,
        upkeep: Upkeep,
        limits: Limits,
        config: outcry_router::Config,
    ) -> anyhow::Result<Self> {
        let (transport, coordinator) = (Arc::new(LocalTransport::default()), Arc::new(LocalCoordinator::default()));
        let parts = Parts {
            runtimes: Runtimes::pinned(store.shards())?,
            store: Arc::new(store),
            archiving,
            coordinator: coordinator.clone(),
            transport: transport.clone(),
            clock: Clock::system(),
            shortages: Shortages::watch(limits)?,
        };
        let defaults = outcry_node::Config::new("local".into(), true, process::seed()?);
        let node = Node::start(upkeep.apply(defaults), parts);
        transport.listen(node.receiver());
        Ok(Self { node, router: Router::start(config, transport, coordinator).await? })
    }

    /// Serves until `stop`, and runs `once_ready` meanwhile. The router drains before the shards do.
    pub async fn serve(
        self,
        listener: TcpListener,
        stop: CancellationToken,
        once_ready: impl AsyncFnOnce(SocketAddr) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let address = listener.local_addr()?;
        let companion = async {
            while !self.router.is_ready() {
                tokio::time::sleep(READY_POLL).await;
            }
            tracing::info!(%address, "ready");
            once_ready(address).await
        };
        let router = self.router.clone();
        let mut serving = tokio::spawn(async move { router.serve(listener, stop).await });
        tokio::select! {
            error = self.node.failure() => return Err(error.into()),
            Err(error) = companion => return Err(error),
            served = &mut serving => served?,
        }
        self.node.leave().await;
        Ok(())
    }
}
