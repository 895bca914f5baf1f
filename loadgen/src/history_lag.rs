//! Measures how far history is behind while bids flow: how long a deposit takes to show in its user's ledger.

use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::{Duration, Instant},
};

use anyhow::Result;
use futures_util::{StreamExt, stream::FuturesUnordered};
use outcry_api::answer::List;
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::time::{interval, timeout};
use tokio_util::sync::CancellationToken;

use crate::client::{Client, until};

const DEPOSIT_PAUSE: Duration = Duration::from_millis(200);
/// The lag is up to this much too long.
const POLL_PAUSE: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Lag {
    pub longest: Duration,
    /// The coins that measuring it added to the server's totals.
    pub deposited: u64,
}

/// Goes on until `stop`. `overdue` counts the deposits that history has lacked for longer than `allowed`.
pub async fn measure(
    client: &Client,
    allowed: Duration,
    overdue: &AtomicUsize,
    stop: &CancellationToken,
) -> Result<Lag> {
    let (mut lag, mut ticks, mut probes) = (Lag::default(), interval(DEPOSIT_PAUSE), FuturesUnordered::new());
    while !stop.is_cancelled() || !probes.is_empty() {
        tokio::select! {
            // While bids are held there is nothing new to lag, and further deposits could hold them for ever.
            _ = ticks.tick() => if !stop.is_cancelled() && overdue.load(Relaxed) == 0 {
                probes.push(probe(client, allowed, overdue));
                lag.deposited += 1;
            },
            Some(time) = probes.next() => lag.longest = lag.longest.max(time?),
        }
    }
    Ok(lag)
}

/// Each has a new user, and so meets a shard at random.
async fn probe(client: &Client, allowed: Duration, overdue: &AtomicUsize) -> Result<Duration> {
    let user = format!("/users/probe-{:016x}", fastrand::u64(..));
    let deposit = json!({"amount": 1, "requestId": "probe"}).to_string();
    client.post::<IgnoredAny>(&format!("{user}/deposits"), deposit).await?;
    let (started, ledger) = (Instant::now(), format!("{user}/ledger"));
    let is_written = || async { Ok(!client.get::<List<IgnoredAny>>(&ledger).await?.data.is_empty()) };
    let mut written = std::pin::pin!(until("history", POLL_PAUSE, is_written));
    match timeout(allowed, &mut written).await {
        Ok(result) => result?,
        Err(_) => {
            overdue.fetch_add(1, Relaxed);
            written.await?;
            overdue.fetch_sub(1, Relaxed);
        }
    }
    Ok(started.elapsed())
}
