//! Times reads of the full book, one after another, and keeps the ranks that they showed for verification.

use std::time::{Duration, Instant};

use anyhow::Result;
use serde::Deserialize;

use crate::{
    Report,
    client::{Auction, Client, Page},
    plan::Plan,
    report::Timings,
};

/// For each of the two kinds of read. The round is made longer by as much.
pub const TIME_FOR_EACH: Duration = Duration::from_secs(1);
/// Enough for a p99.
const MOST_READS: usize = 2000;

/// A place on a leaderboard, as the server showed it.
#[derive(Debug, Deserialize)]
pub struct Sighting {
    #[serde(skip)]
    pub auction: u32,
    pub rank: Option<u32>,
    pub paddle: u32,
    pub amount: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Dashboard {
    my_bid: Option<Sighting>,
}

pub async fn measure(client: &Client, plan: &Plan, auctions: &[Auction], report: &mut Report) -> Result<Vec<Sighting>> {
    let mut random = fastrand::Rng::with_seed(plan.seed);
    let mut sightings = Vec::new();

    let mut timings = Timings::default();
    for _ in turns() {
        let bidder = random.u32(..plan.users);
        let (auction, token) = (plan.auction(bidder), client.bidder_token(&plan.bidder_id(bidder)));
        let path = format!("/auctions/{}/dashboard", auctions[auction as usize].id);
        let started = Instant::now();
        let dashboard: Dashboard = client.get_as(&token, &path).await?;
        timings.record(started.elapsed());
        sightings.extend(dashboard.my_bid.map(|sighting| Sighting { auction, ..sighting }));
    }
    report.dashboard_latency_ms = Some(timings.latency());

    let id = &auctions[0].id;
    let active_bids = client.auction(id).await?.active_bids;
    let mut timings = Timings::default();
    for _ in turns() {
        let path = format!("/auctions/{id}/leaderboard?offset={}", random.u32(active_bids / 2..=active_bids));
        let started = Instant::now();
        let page: Page<Sighting> = client.get(&path).await?;
        timings.record(started.elapsed());
        sightings.extend(page.data);
    }
    report.deep_page_latency_ms = Some(timings.latency());
    Ok(sightings)
}

fn turns() -> impl Iterator<Item = usize> {
    let started = Instant::now();
    (0..MOST_READS).take_while(move |_| started.elapsed() < TIME_FOR_EACH)
}
