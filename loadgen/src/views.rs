//! The few fields of the API's answers and events that the generator reads.

use outcry_api::{answer::Status, field::Id};
use serde::Deserialize;

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Auction {
    pub id: Id,
    pub status: Status,
    pub round_end_ts: Option<u64>,
    pub active_bids: u64,
    pub accepted_bids: u64,
    pub price_to_win: Option<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Dashboard {
    pub my_bid: Option<Ranked>,
}

/// A bid, or a place on a leaderboard.
#[derive(Deserialize)]
pub struct Ranked {
    pub rank: Option<u64>,
    pub paddle: u64,
    pub amount: u64,
}

#[derive(Deserialize)]
pub struct Event<'a> {
    #[serde(rename = "type")]
    pub kind: &'a str,
    pub data: EventData,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EventData {
    pub auction_id: Option<Id>,
    pub auction: Option<Auction>,
    pub server_time: Option<u64>,
    pub message: Option<String>,
}

impl<'a> Event<'a> {
    /// Reads what a socket that only subscribes was sent, so an `error` is a failure.
    pub fn read(text: &'a [u8]) -> anyhow::Result<Self> {
        let event: Self = serde_json::from_slice(text)?;
        anyhow::ensure!(
            event.kind != "error",
            "a subscription was refused: {}",
            event.data.message.unwrap_or_default()
        );
        Ok(event)
    }
}
