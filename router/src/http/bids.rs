//! Handlers that place bids and show them.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures_util::future::try_join_all;
use outcry_api::{
    ApiError, Code,
    answer::{self, Accepted, List, Outcome, Results},
    request::{self, BatchOf, NewBid},
};
use outcry_link::query::*;
use outcry_types::{AuctionId, Bid, BidStatus, Stake, limits};
use tokio::time::{Instant, sleep};
use utoipa_axum::routes;

use super::{
    call::{Call, item_request_id},
    parameter::*,
    reply::{Answered, json, json_bytes},
    route::Route,
    users::LedgerPaging,
};
use crate::upstream::{Batcher, Delivery, PATIENCE};

/// About the size of an answer to a bid, to size buffers by.
const ANSWER_BYTES: usize = 200;
const REFUSALS: &[Code] = &[
    Code::AuctionNotActive,
    Code::NotEligible,
    Code::AccountFrozen,
    Code::AuctionPaused,
    Code::RoundNotOpen,
    Code::AlreadyBid,
    Code::AlreadyWon,
    Code::BidClosed,
    Code::BidTooLow,
    Code::BidTooHigh,
    Code::InsufficientBalance,
];

pub fn routes() -> Vec<Route> {
    vec![
        single_bid_route(),
        routes!(place_bids),
        routes!(get_bid),
        routes!(void_bid),
        routes!(list_bids),
        routes!(get_dashboard),
    ]
}

pub fn single_bid_route() -> Route {
    routes!(place_bid)
}

/// Place or raise a bid
#[utoipa::path(post, path = "/auctions/{auctionId}/bids", security(("token" = ["bidder"])), params(Key),
    request_body = NewBid, responses((status = 200, body = Accepted)), extensions(("x-errors" = json!(REFUSALS))))]
async fn place_bid(call: Call) -> Answered {
    place(&call, call.auction()).await
}

pub async fn place(call: &Call, auction: Result<AuctionId, ApiError>) -> Answered {
    let verdicts = Arc::default();
    let mut batcher = Batcher::new(&call.parts.upstream, &verdicts, 1);
    let pushed = auction.and_then(|auction| {
        let bid = NewBid::read(&call.body)?;
        let request_id = request::request_id(&bid.request_id, call.key()?)?;
        call.identity.bid(auction, &bid, request_id, |bid| batcher.push(bid, 0))
    });
    pushed.inspect_err(|error| call.parts.meters.count_refused_bid(error.code))?;
    batcher.finish();

    let mut body = Vec::with_capacity(ANSWER_BYTES);
    let deliveries = verdicts.receive().await;
    if call.identity.is_bidder() {
        call.parts.budgets.of(&call.identity.user).charge_refusals(&deliveries, Instant::now());
    }
    for (_, bid, outcome) in deliveries.iter().flat_map(Delivery::iter) {
        Accepted::write(&mut body, bid, outcome?);
    }
    Ok(json_bytes(body.into()))
}

/// Place many bids; a bad one fails alone
#[utoipa::path(post, path = "/auctions/{auctionId}/bids/batch", security(("token" = ["service"])), params(Key),
    request_body = BatchOf<NewBid>, responses((status = 200, body = Results<Accepted>)))]
async fn place_bids(call: Call) -> Answered {
    let (auction, key, items) = (call.auction()?, call.key()?, NewBid::read_batch(&call.body)?);
    let verdicts = Arc::default();
    let mut results: Vec<Option<Result<_, ApiError>>> = Vec::with_capacity(items.len());
    let mut batcher = Batcher::new(&call.parts.upstream, &verdicts, items.len());
    let mut id_buffer = String::new();
    for (index, item) in items.into_iter().enumerate() {
        let pushed = item.and_then(|bid| {
            let request_id = item_request_id(&bid.request_id, key, index, &mut id_buffer)?;
            call.identity.bid(auction, &bid, request_id, |bid| batcher.push(bid, index as u32))
        });
        results.push(pushed.inspect_err(|error| call.parts.meters.count_refused_bid(error.code)).err().map(Err));
    }

    let (mut unanswered, mut deliveries) = (batcher.finish(), Vec::new());
    while unanswered > 0 {
        for delivery in verdicts.receive().await {
            unanswered -= delivery.len();
            deliveries.push(delivery);
        }
    }
    for (index, bid, outcome) in deliveries.iter().flat_map(Delivery::iter) {
        results[index as usize] = Some(outcome.map(|accepted| (bid, accepted)).map_err(Into::into));
    }

    let mut body = Vec::with_capacity(results.len() * ANSWER_BYTES);
    body.extend_from_slice(br#"{"results":["#);
    for (index, result) in results.into_iter().enumerate() {
        if index > 0 {
            body.push(b',');
        }
        match result.expect("a verdict for each bid that was sent") {
            Ok((bid, accepted)) => Accepted::write(&mut body, bid, accepted),
            Err(error) => outcry_api::json::write(&mut body, &Outcome::<()>::Failed { error }),
        }
    }
    body.extend_from_slice(b"]}");
    Ok(json_bytes(body.into()))
}

/// Show a user's latest bid in an auction
#[utoipa::path(get, path = "/auctions/{auctionId}/bids/{userId}", security(("token" = ["bidder"])),
    responses((status = 200, body = answer::Bid)), extensions(("x-errors" = json!([Code::BidNotFound]))))]
async fn get_bid(call: Call) -> Answered {
    let (auction, user) = (call.auction()?, call.user()?);
    loop {
        let bid = position(&call, latest_stake(&call, &user, auction).await?).await?;
        if !is_overtaken(&bid) {
            return Ok(json(&answer::Bid::new(&user, bid)));
        }
    }
}

/// Refund a user's active bid and take it out of the book; one that has ended is shown as it is
#[utoipa::path(post, path = "/auctions/{auctionId}/bids/{userId}/void", security(("token" = ["admin"])),
    request_body = Option<request::Void>, responses((status = 200, body = answer::Bid)),
    extensions(("x-errors" = json!([Code::BidNotFound]))))]
async fn void_bid(call: Call) -> Answered {
    let (auction, user, request::Void { paddle, reason }) = (call.auction()?, call.user()?, call.optional_json()?);
    let actor = call.actor(reason);
    loop {
        let stake = latest_stake(&call, &user, auction).await?;
        let bid = match paddle.filter(|paddle| paddle.0 != stake.bid.paddle) {
            Some(paddle) => earlier_bid(&call, &user, auction, paddle.0).await?,
            None if stake.bid.status == BidStatus::Active => call.ask(Void { stake, actor: actor.clone() }).await?,
            None => position(&call, stake).await?,
        };
        if !is_overtaken(&bid) {
            call.await_effects(auction.slot(), None).await;
            return Ok(json(&answer::Bid::new(&user, bid)));
        }
    }
}

/// List a user's bids
#[utoipa::path(get, path = "/users/{userId}/bids", security(("token" = ["bidder"])), params(Limit, Cursor),
    responses((status = 200, body = List<answer::Bid>)))]
async fn list_bids(call: Call) -> Answered {
    let paging = LedgerPaging::read(&call, "bids")?;
    loop {
        let page = call.ask(paging.query(|user, after, limit| ListBids { user, after, limit })).await?;
        let bids = present(&call, page.items).await?;
        if !bids.iter().any(is_overtaken) {
            let shown = bids.into_iter().map(|bid| answer::Bid::new(&paging.user, bid));
            return paging.page(shown, page.next, page.complete);
        }
    }
}

/// Show an auction with its top places and the user's bid and wallet
#[utoipa::path(get, path = "/auctions/{auctionId}/dashboard", security(("token" = ["bidder"])), params(UserId),
    responses((status = 200, body = answer::Dashboard)))]
async fn get_dashboard(call: Call) -> Answered {
    let (auction, user) = (call.auction()?, call.user()?);
    loop {
        let (stake, wallet) = call.ask(GetStake { user: user.clone(), auction }).await?;
        let Dashboard { auction, top, bid, time } = call.ask(GetDashboard { auction, stake }).await?;
        if !bid.as_ref().is_some_and(is_overtaken) {
            return Ok(json(&answer::Dashboard {
                auction: (*auction).into(),
                top: top.into_iter().map(|place| answer::Place::new(place, call.sees_users())).collect(),
                my_bid: bid.map(|bid| answer::Bid::new(&user, bid)),
                wallet: answer::Wallet::new(user, wallet),
                server_time: time,
            }));
        }
    }
}

async fn latest_stake(call: &Call, user: &str, auction: AuctionId) -> Result<Stake, ApiError> {
    let (stake, _) = call.ask(GetStake { user: user.into(), auction }).await?;
    if stake.is_none() {
        call.ask(GetAuction { auction }).await?;
    }
    stake.ok_or(Code::BidNotFound.into())
}

/// Only history has a bid that its user has followed with another.
async fn earlier_bid(call: &Call, user: &str, auction: AuctionId, paddle: u64) -> Result<Bid, ApiError> {
    /// Ledgers are written about once a second.
    const HISTORY_WAIT: Duration = Duration::from_millis(250);
    let (give_up_at, mut after) = (Instant::now() + PATIENCE, 0);
    while Instant::now() < give_up_at {
        let page = call.ask(ListBids { user: user.into(), after, limit: limits::PAGE_ITEMS }).await?;
        let found = page.items.iter().map(|stake| stake.bid).find(|bid| (bid.auction, bid.paddle) == (auction, paddle));
        match (found, page.next) {
            (Some(bid), _) => return Ok(bid),
            (None, Some(next)) => after = next,
            (None, None) if page.complete => return Err(Code::BidNotFound.into()),
            (None, None) => sleep(HISTORY_WAIT).await,
        }
    }
    Err(Code::Unavailable.into())
}

/// Only the auction knows a bid's rank and version, and whether it has ended since.
async fn position(call: &Call, stake: Stake) -> Result<Bid, ApiError> {
    Ok(call.ask(GetPositions { auction: stake.bid.auction, stakes: vec![stake] }).await?[0])
}

/// The same for a page of bids, with one query to each shard. A bid from history has its version, and needs none.
async fn present(call: &Call, stakes: Vec<Stake>) -> Result<Vec<Bid>, ApiError> {
    let mut by_shard = BTreeMap::<_, (Vec<usize>, Vec<Stake>)>::new();
    for (place, &stake) in stakes.iter().enumerate().filter(|(_, stake)| stake.bid.version == 0) {
        by_shard.entry(call.parts.upstream.shard_of(stake.bid.auction.slot())).or_default().extend([(place, stake)]);
    }
    let ask = |(places, stakes): (Vec<_>, Vec<Stake>)| async move {
        let bids = call.ask(GetPositions { auction: stakes[0].bid.auction, stakes }).await?;
        Ok::<_, ApiError>(places.into_iter().zip(bids))
    };
    let mut bids: Vec<_> = stakes.iter().map(|stake| stake.bid).collect();
    for (place, bid) in try_join_all(by_shard.into_values().map(ask)).await?.into_iter().flatten() {
        bids[place] = bid;
    }
    Ok(bids)
}

/// Whether the auction ended after the wallet's shard was asked, and so has no book in which to look the bid up. An
/// auction ends only once every wallet shows its result, so reading again gives that.
fn is_overtaken(bid: &Bid) -> bool {
    bid.status == BidStatus::Active && bid.rank.is_none()
}
