//! Times reads of the full book, one after another, and keeps the ranks that they showed for verification.

use std::time::{Duration, Instant};

use anyhow::Result;
use outcry_api::answer::List;

use crate::{
    Report,
    client::{Client, path},
    plan::Plan,
    report::Timings,
    views::{Auction, Dashboard, Ranked},
};

/// For each of the two kinds of read. The round is made longer by as much.
pub const TIME_FOR_EACH: Duration = Duration::from_secs(1);
/// Enough for a p99.
const MOST_READS: usize = 2000;

/// A place on a leaderboard, as the server showed it.
pub struct ShownRank {
    pub auction: u32,
    pub rank: Option<u64>,
    pub paddle: u64,
    pub amount: u64,
}

pub async fn measure(
    client: &Client,
    plan: &Plan,
    auctions: &[Auction],
    report: &mut Report,
) -> Result<Vec<ShownRank>> {
    let mut random = fastrand::Rng::with_seed(plan.seed);
    let mut ranks = Vec::new();

    let mut timings = Timings::default();
    for _ in turns() {
        let bidder = random.u32(..plan.users);
        let (auction, token) = (plan.auction(bidder), client.bidder_token(&plan.bidder_id(bidder)));
        let path = path(&auctions[auction as usize], "/dashboard");
        let started = Instant::now();
        let dashboard: Dashboard = client.get_as(&token, &path).await?;
        timings.record(started.elapsed());
        ranks.extend(dashboard.my_bid.map(|Ranked { rank, paddle, amount }| ShownRank {
            auction,
            rank,
            paddle,
            amount,
        }));
    }
    report.dashboard_latency_ms = Some(timings.latency());

    let active_bids = client.refresh(&auctions[0]).await?.active_bids;
    let mut timings = Timings::default();
    for _ in turns() {
        let path = path(&auctions[0], &format!("/leaderboard?offset={}", random.u64(active_bids / 2..=active_bids)));
        let started = Instant::now();
        let page: List<Ranked> = client.get(&path).await?;
        timings.record(started.elapsed());
        let shown = |Ranked { rank, paddle, amount }| ShownRank { auction: 0, rank, paddle, amount };
        ranks.extend(page.data.into_iter().map(shown));
    }
    report.deep_page_latency_ms = Some(timings.latency());
    Ok(ranks)
}

fn turns() -> impl Iterator<Item = usize> {
    let started = Instant::now();
    (0..MOST_READS).take_while(move |_| started.elapsed() < TIME_FOR_EACH)
}
