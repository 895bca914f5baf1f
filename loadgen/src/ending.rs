//! Sees auctions through to their end, by their deadline or by cancelling, and times it.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use futures_util::future::try_join_all;
use outcry_api::limits::SUBSCRIPTIONS;
use serde::Deserialize;
use tokio::time::timeout;

use crate::{
    client::{Auction, Client, LONGEST_BACKGROUND_WORK, PARALLEL_REQUESTS, each, unix_micros, until},
    inbox::Inbox,
    pump::MISSED_ROUND,
    socket::Socket,
};

/// The worst among the auctions, from the deadline or from the cancelling.
#[derive(Default)]
pub struct Ending {
    pub close: Option<Duration>,
    pub refund: Duration,
}

#[derive(Deserialize)]
struct Event {
    #[serde(rename = "type")]
    kind: String,
    data: Data,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Data {
    auction_id: Option<String>,
    auction: Option<Auction>,
}

/// Subscribes, and waits until the auctions have finished.
pub async fn await_deadlines(client: &Client, auctions: &[Auction]) -> Result<Ending> {
    let last_deadline = auctions.iter().map(time_left).max().unwrap_or_default();
    let watching = try_join_all(auctions.chunks(SUBSCRIPTIONS).map(|auctions| watch(client, auctions)));
    let endings = timeout(last_deadline + LONGEST_BACKGROUND_WORK, watching).await;
    let worse =
        |one: Ending, other: Ending| Ending { close: one.close.max(other.close), refund: one.refund.max(other.refund) };
    Ok(endings.context("the auctions did not finish")??.into_iter().fold(Ending::default(), worse))
}

/// Cancels, and waits until every wallet shows its refund.
pub async fn cancel(client: &Client, auctions: &[Auction]) -> Result<Ending> {
    let started = Instant::now();
    each(PARALLEL_REQUESTS, auctions.iter().map(|auction| client.cancel(&auction.id))).await?;
    let refunded = |auction: &Auction| {
        let id = auction.id.clone();
        async move {
            let is_over = || async { Ok(client.auction(&id).await?.status == "cancelled") };
            until("the refunds", Duration::from_millis(10), is_over).await
        }
    };
    each(PARALLEL_REQUESTS, auctions.iter().map(refunded)).await?;
    Ok(Ending { close: None, refund: started.elapsed() })
}

pub fn time_left(auction: &Auction) -> Duration {
    Duration::from_micros(deadline_micros(auction).saturating_sub(unix_micros()))
}

async fn watch(client: &Client, auctions: &[Auction]) -> Result<Ending> {
    let mut socket = Socket::open(client, &client.service_token, Inbox::new(64 << 10)).await?;
    // Each auction's deadline, and the events that it still owes, the next one last.
    let mut owed = HashMap::new();
    for auction in auctions {
        socket.subscribe(&auction.id).await?;
        let events = vec!["auction_finished", "round_settled", "round_closed", "auction_update"];
        owed.insert(auction.id.clone(), (deadline_micros(auction), events));
    }

    let mut ending = Ending::default();
    while !owed.is_empty() {
        socket.read().await?;
        let now = unix_micros();
        let on_event = |text: &[u8]| {
            let Event { kind, data } = serde_json::from_slice(text)?;
            ensure!(kind != "error", "a subscription was refused: {}", String::from_utf8_lossy(text));
            let Some(id) = data.auction_id.or(data.auction.as_ref().map(|auction| auction.id.clone())) else {
                return Ok(());
            };
            let Some((deadline, events)) = owed.get_mut(&id).filter(|(_, events)| events.contains(&&*kind)) else {
                return Ok(());
            };
            let late = Duration::from_micros(now.saturating_sub(*deadline));
            match events.pop().unwrap_or_default() {
                expected if expected != kind => bail!("auction {id} sent {kind} before {expected}"),
                "auction_update" => ensure!(data.auction.is_some_and(|state| state.status == "active"), MISSED_ROUND),
                "round_closed" => ending.close = ending.close.max(Some(late)),
                "round_settled" => ending.refund = ending.refund.max(late),
                _ => drop(owed.remove(&id)),
            }
            Ok(())
        };
        socket.take(on_event).await?;
    }
    Ok(ending)
}

fn deadline_micros(auction: &Auction) -> u64 {
    auction.round_end_ts.unwrap_or_default().saturating_mul(1000)
}
