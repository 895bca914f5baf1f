//! Load and verification through the public API, and the bots of the demo.

mod abuse;
mod awards;
mod bidding;
pub mod bots;
mod buffer;
mod client;
mod ending;
mod expected;
mod funding;
mod history_lag;
mod ids;
mod options;
mod plan;
mod process;
mod progress;
mod public_view;
mod reads;
mod report;
mod run;
mod server;
mod socket;
mod subscribers;
mod verify;
mod views;

use anyhow::{Result, bail, ensure};
use tokio::signal::unix::{SignalKind, signal};

use crate::{client::Client, plan::Plan, server::Server};
pub use crate::{
    options::{Amounts, Options, Ties, Via},
    report::{AbuseReport, Latency, Report},
};

/// Open files besides the sockets that the options ask for.
const SPARE_FILES: u64 = 256 + public_view::CONNECTIONS as u64;

/// Loads a server and verifies the outcome. A server that this started is ended and its data removed, come what may.
///
/// A run that was carried through is `Ok` even if the server was wrong: see [`Report::verified`].
pub async fn run(options: Options) -> Result<Report> {
    let plan = Plan::new(&options)?;
    let needed = u64::from(plan.connections)
        + u64::from(options.subscribers)
        + options.abuse.map_or(0, abuse::connections)
        + SPARE_FILES;
    let allowed = rlimit::increase_nofile_limit(u64::MAX)?;
    ensure!(needed <= allowed, "this run needs {needed} open files, but the limit (ulimit -Hn) is {allowed}");

    if let Some(url) = &options.url {
        let client = Client::new(url, options.jwt_secret.as_deref().unwrap_or_default().as_bytes())?;
        return run::run(&options, plan, client, None).await;
    }

    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hang_up = signal(SignalKind::hangup())?;
    let mut server = Server::prepare(&options)?;
    let result = async {
        let work = async { run::run(&options, plan, server.start().await?, Some(&mut server)).await };
        tokio::select! {
            biased;
            _ = interrupt.recv() => bail!("interrupted"),
            _ = terminate.recv() => bail!("terminated"),
            _ = hang_up.recv() => bail!("hung up"),
            result = work => result,
        }
    };
    let result = match result.await {
        Ok(report) => Ok(report),
        Err(error) => Err(server.explain(error).await),
    };
    server.kill().await?;
    result
}
