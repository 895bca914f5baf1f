//! Handlers that place bids and show them.

use std::sync::Arc;

use futures_util::future::try_join_all;
use outcry_api::{
    ApiError, Code,
    answer::{self, Accepted, Outcome},
    request::{self, NewBid},
};
use outcry_link::query::*;
use outcry_types::{AuctionId, Bid, BidRequest, BidStatus, Stake};

use super::{
    call::{Call, item_request_id},
    reply::{Answered, json},
    users::LedgerPaging,
};
use crate::upstream::{Batcher, Delivery};

/// About the size of an answer to a bid, to size buffers by.
const ANSWER_BYTES: usize = 200;

pub async fn place(call: Call<'_>) -> Answered {
    let verdicts = Arc::default();
    let mut batcher = Batcher::new(&call.parts.upstream, &verdicts, 1);
    let pushed = call.auction().and_then(|auction| {
        let bid = NewBid::read(call.body)?;
        push(call, &mut batcher, auction, &bid, request::request_id(&bid.request_id, call.key()?)?, 0)
    });
    pushed.inspect_err(|error| call.parts.meters.count_refused_bid(error.code))?;
    batcher.finish();

    let mut body = Vec::with_capacity(ANSWER_BYTES);
    for (_, bid, outcome) in verdicts.receive().await.iter().flat_map(Delivery::iter) {
        Accepted::write(&mut body, bid, outcome?);
    }
    Ok(body.into())
}

pub async fn place_batch(call: Call<'_>) -> Answered {
    let (auction, key, items) = (call.auction()?, call.key()?, NewBid::read_batch(call.body)?);
    let verdicts = Arc::default();
    let mut results: Vec<Option<Result<_, ApiError>>> = Vec::with_capacity(items.len());
    let mut batcher = Batcher::new(&call.parts.upstream, &verdicts, items.len());
    let mut id_buffer = String::new();
    for (index, item) in items.into_iter().enumerate() {
        let pushed = item.and_then(|bid| {
            push(
                call,
                &mut batcher,
                auction,
                &bid,
                item_request_id(&bid.request_id, key, index, &mut id_buffer)?,
                index,
            )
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
    Ok(body.into())
}

pub async fn latest(call: Call<'_>) -> Answered {
    let (auction, user) = (call.auction()?, call.user()?);
    loop {
        let Some(stake) = call.ask(GetStake { user: user.clone(), auction }).await?.0 else {
            call.ask(GetAuction { auction }).await?;
            return Err(Code::BidNotFound.into());
        };
        let bid = position(call, stake).await?;
        if !is_overtaken(&bid) {
            return Ok(json(&answer::Bid::new(&user, bid)));
        }
    }
}

pub async fn of_user(call: Call<'_>) -> Answered {
    let paging = LedgerPaging::read(call, "bids")?;
    loop {
        let page = call.ask(paging.query(|user, after, limit| ListBids { user, after, limit })).await?;
        let present = |stake: Stake| async move {
            if stake.bid.status == BidStatus::Active { position(call, stake).await } else { Ok(stake.bid) }
        };
        let bids = try_join_all(page.items.into_iter().map(present)).await?;
        if !bids.iter().any(is_overtaken) {
            let shown = bids.into_iter().map(|bid| answer::Bid::new(&paging.user, bid));
            return paging.page(shown, page.next, page.complete);
        }
    }
}

pub async fn dashboard(call: Call<'_>) -> Answered {
    let auction = call.auction()?;
    let user = call.check_user(call.query("userId")?.unwrap_or_else(|| call.identity.user.clone()).into())?;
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

#[inline]
fn push(
    call: Call<'_>,
    batcher: &mut Batcher<'_>,
    auction: AuctionId,
    bid: &NewBid<'_>,
    request_id: Option<&str>,
    index: usize,
) -> Result<(), ApiError> {
    let user = call.identity.bidder(&bid.user_id)?;
    Ok(batcher.push(BidRequest { auction, user, request_id, offer: bid.offer() }, index as u32)?)
}

/// Only the auction knows a bid's rank and version, and whether it has ended since.
async fn position(call: Call<'_>, stake: Stake) -> Result<Bid, ApiError> {
    Ok(call.ask(GetPositions { auction: stake.bid.auction, stakes: vec![stake] }).await?[0])
}

/// Whether the auction ended after the wallet's shard was asked, and so has no book in which to look the bid up. An
/// auction ends only once every wallet shows its result, so reading again gives that.
fn is_overtaken(bid: &Bid) -> bool {
    bid.status == BidStatus::Active && bid.rank.is_none()
}
