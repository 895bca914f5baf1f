//! Sees auctions through to their end, by their deadline or by cancelling, and times it.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use futures_util::future::try_join_all;
use outcry_api::{answer::Status, limits::SUBSCRIPTIONS};
use tokio::time::timeout;

use crate::{
    bidding::MISSED_ROUND,
    buffer::ReadBuffer,
    client::{Client, LONGEST_BACKGROUND_WORK, PARALLEL_REQUESTS, each, unix_micros, until},
    socket::Socket,
    views::{Auction, Event},
};

/// The worst among the auctions, from the deadline or from the cancelling.
#[derive(Default)]
pub struct Ending {
    pub close: Option<Duration>,
    pub refund: Duration,
}

/// What an auction has announced so far.
#[derive(Clone, Copy, Debug)]
enum Stage {
    Open,
    Closed,
    Settled,
    Finished,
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
    each(PARALLEL_REQUESTS, auctions.iter().map(|auction| client.cancel(auction))).await?;
    let refunded = |auction| {
        let is_over = move || async move { Ok(client.refresh(auction).await?.status == Status::Cancelled) };
        until("the refunds", Duration::from_millis(10), is_over)
    };
    each(PARALLEL_REQUESTS, auctions.iter().map(refunded)).await?;
    Ok(Ending { close: None, refund: started.elapsed() })
}

pub fn time_left(auction: &Auction) -> Duration {
    Duration::from_micros(deadline_micros(auction).saturating_sub(unix_micros()))
}

async fn watch(client: &Client, auctions: &[Auction]) -> Result<Ending> {
    let mut socket = Socket::open(client, &client.service_token, ReadBuffer::new(64 << 10)).await?;
    let mut watched = HashMap::new();
    for auction in auctions {
        socket.subscribe(auction.id).await?;
        watched.insert(auction.id, (deadline_micros(auction), None));
    }

    let mut ending = Ending::default();
    while !watched.is_empty() {
        socket.read().await?;
        let now = unix_micros();
        let on_event = |text: &[u8]| {
            let Event { kind, data } = Event::read(text)?;
            let Some(id) = data.auction_id else { return Ok(()) };
            let reached = match kind {
                "auction_update" if data.auction.is_some_and(|auction| auction.status == Status::Active) => Stage::Open,
                "auction_update" if matches!(watched.get(&id), Some((_, None))) => bail!(MISSED_ROUND),
                "round_closed" => Stage::Closed,
                "round_settled" => Stage::Settled,
                "auction_finished" => Stage::Finished,
                _ => return Ok(()),
            };
            let Some((deadline, stage)) = watched.get_mut(&id) else { return Ok(()) };
            let late = Duration::from_micros(now.saturating_sub(*deadline));
            match (stage.replace(reached), reached) {
                (None, Stage::Open) => {}
                (Some(Stage::Open), Stage::Closed) => ending.close = ending.close.max(Some(late)),
                (Some(Stage::Closed), Stage::Settled) => ending.refund = ending.refund.max(late),
                (Some(Stage::Settled), Stage::Finished) => drop(watched.remove(&id)),
                (before, _) => bail!("the events of auction {} went from {before:?} to {reached:?}", id.0),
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
