//! A side auction that closes while the run's bids flow, and how long its awards take to reach `/awards`.

use std::{
    slice,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use indicatif::ProgressBar;
use outcry_api::{answer::List, field::Id};
use serde::Deserialize;
use serde_json::json;
use tokio::time::sleep;

use crate::{
    bidding::{Control, Sender},
    client::{Client, LONGEST_BACKGROUND_WORK},
    ending,
    funding::fund,
    plan::Plan,
    views::Auction,
};

/// Its own bids take a moment of this, and the run's bids have been flowing for the rest.
pub const ROUND: Duration = Duration::from_secs(3);
const POLL_PAUSE: Duration = Duration::from_millis(10);

pub struct SideAuction {
    auction: Auction,
    winners: usize,
    pub deposited: u128,
    pub spent: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Award {
    auction_id: Id,
}

impl SideAuction {
    /// Opens it, with a winning bid from each of the plan's users.
    pub async fn open(client: &Client, plan: Plan) -> Result<Self> {
        let plan = Arc::new(plan);
        fund(client, &plan, plan.highest_amount()).await?;
        let sender = Sender::connect(client, &plan).await?;
        let terms = json!({"totalGifts": plan.users, "totalRounds": 1, "roundDurationMs": ROUND.as_millis() as u64});
        let auction = client.create_auction(terms).await?;
        let log = sender.run(client, &[auction.id], ProgressBar::hidden(), Control::default()).await?;
        ensure!(log.accepted == u64::from(plan.bids), "bids in the side auction were refused: {:?}", log.refusals);
        Ok(Self {
            auction,
            winners: plan.users as usize,
            deposited: u128::from(plan.highest_amount()) * u128::from(plan.users),
            spent: log.records.iter().map(|record| record.amount).sum(),
        })
    }

    /// When `round_closed` came, which is before any capture, and how much later the last award could be read.
    pub async fn time_awards(&self, client: &Client) -> Result<(Instant, Duration)> {
        let deadline = Instant::now() + ending::time_left(&self.auction);
        let listing = async {
            sleep(ending::time_left(&self.auction)).await;
            let (mut listed, mut cursor) = (0, String::new());
            while listed < self.winners {
                ensure!(deadline.elapsed() < LONGEST_BACKGROUND_WORK, "gave up waiting for the awards");
                let page: List<Award> = client.get(&format!("/awards?limit=1000&cursor={cursor}")).await?;
                listed += page.data.iter().filter(|award| award.auction_id == self.auction.id).count();
                cursor = page.next_cursor.unwrap_or(cursor);
                if page.data.is_empty() {
                    sleep(POLL_PAUSE).await;
                }
            }
            Ok(Instant::now())
        };
        let (ending, listed) =
            tokio::try_join!(ending::await_deadlines(client, slice::from_ref(&self.auction)), listing)?;
        let closed = deadline + ending.close.unwrap_or_default();
        Ok((closed, listed - closed))
    }
}
