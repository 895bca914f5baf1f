//! `outcry router`: a cluster's HTTP, WebSocket and page.

use std::sync::Arc;

use outcry_link::quic::QuicTransport;
use outcry_router::Router;
use outcry_store::RedisCoordinator;

use crate::{
    flags::{Clients, Cluster, Monitoring},
    monitor::Monitor,
    process,
};

#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    clients: Clients,
    #[command(flatten)]
    cluster: Cluster,
    #[command(flatten)]
    monitoring: Monitoring,
}

pub async fn run(Flags { clients, cluster, monitoring }: Flags) -> anyhow::Result<()> {
    let (monitor, stop) = (Monitor::start(&monitoring)?, process::stop_signal()?);
    let transport = Arc::new(QuicTransport::client(cluster.cluster_secret.as_bytes())?);
    let listener = process::listen(clients.listen, "--listen")?;
    let directory = Arc::new(RedisCoordinator::connect(cluster.redis()).await?);
    let secret = clients.jwt_secret.clone();
    let router = Router::start(clients.config(secret), transport.clone(), directory).await?;
    let watched = router.clone();
    monitor.ready_when(move || watched.is_ready());
    println!("http://{}", listener.local_addr()?);

    tokio::spawn(async move { router.serve(listener, stop).await }).await?;
    transport.close().await;
    Ok(())
}
