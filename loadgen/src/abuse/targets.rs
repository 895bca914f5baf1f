//! The wallets and auctions that the abusers need. They are made before anything is timed.

use anyhow::Result;
use serde::de::IgnoredAny;
use serde_json::json;

use crate::{
    client::{Client, PARALLEL_REQUESTS, each, path},
    progress,
    views::Auction,
};

/// Has one coin, and bids that are refused.
pub const POOR_USER: &str = "abuser-poor";
/// Has a bid in each of many auctions.
pub const BUSY_USER: &str = "abuser-busy";
const AUCTIONS_PER_SIZE: u32 = 40;
/// The most that an auction may list.
const LISTED_ROUNDS: usize = 10_000;
const DAY_MS: u64 = 24 * 3600 * 1000;

pub struct Targets {
    /// The value of `--abuse`.
    pub size: u32,
    pub ended: Auction,
    /// Lists as many rounds as it may, and is among the newest, which subscribers to the list get.
    pub long: Auction,
}

impl Targets {
    pub async fn create(client: &Client, size: u32) -> Result<Self> {
        for (user, amount) in [(POOR_USER, 1), (BUSY_USER, u32::MAX)] {
            let deposit = json!({"amount": amount, "requestId": "fund"}).to_string();
            client.post::<IgnoredAny>(&format!("/users/{user}/deposits"), deposit).await?;
        }
        let plain = || client.create_auction(json!({"totalGifts": 1, "roundDurationMs": DAY_MS}));
        let ended = client.cancel(&plain().await?).await?;

        let bar = &progress::bar("auctions", (size * AUCTIONS_PER_SIZE).into());
        let enter = |_| async move {
            let bid = json!({"userId": BUSY_USER, "amount": 1, "requestId": "enter"}).to_string();
            bar.inc(1);
            client.post::<IgnoredAny>(&path(&plain().await?, "/bids"), bid).await
        };
        each(PARALLEL_REQUESTS, (0..size * AUCTIONS_PER_SIZE).map(enter)).await?;

        let rounds = vec![json!({"durationMs": DAY_MS, "gifts": 1}); LISTED_ROUNDS];
        Ok(Self { size, ended, long: client.create_auction(json!({"rounds": rounds})).await? })
    }
}
