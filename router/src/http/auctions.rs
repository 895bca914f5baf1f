//! Handlers for collections, auctions, their results, and sequence numbers.

use std::sync::Arc;

use hyper::StatusCode;
use outcry_api::{
    Code,
    answer::{self, List},
    request,
};
use outcry_link::query::*;
use outcry_types::{Auction, Collection, Id, PlaceCursor, SequenceKey, Slot, limits};
use utoipa_axum::routes;

use super::{
    call::Call,
    download::{self, Table},
    paging::Paging,
    parameter::*,
    reply::{Answered, Response, json},
    route::Route,
};
use crate::parts::Parts;

const WINNERS_TABLE: Table = Table {
    file: "winners.csv",
    columns: &[
        "serial",
        "id",
        "auctionId",
        "collectionId",
        "roundNumber",
        "paddle",
        "userId",
        "amount",
        "bidAmount",
        "time",
        "revoked",
        "recipient",
        "note",
        "anonymous",
    ],
};

pub fn routes() -> Vec<Route> {
    vec![
        routes!(create_collection),
        routes!(get_collection),
        routes!(list_collections),
        routes!(create_auction),
        routes!(get_auction),
        routes!(list_auctions),
        routes!(get_leaderboard),
        routes!(list_rounds),
        routes!(list_winners),
        routes!(get_sequence_number),
    ]
}

/// Create a collection of gifts
#[utoipa::path(post, path = "/collections", security(("token" = ["admin"])), params(Key),
    request_body = request::NewCollection, responses((status = 201, body = answer::Collection)))]
async fn create_collection(call: Call) -> Answered {
    let mut body: request::NewCollection = call.json()?;
    let (actor, new) = (call.actor(body.reason.take()), body.into_request(call.key()?)?);
    let slot = home(&new.request_id);
    show_collection(call.ask(CreateCollection { slot, new, actor }).await?).map(created)
}

/// Show a collection
#[utoipa::path(get, path = "/collections/{collectionId}", security(("token" = ["bidder"])),
    responses((status = 200, body = answer::Collection)), extensions(("x-errors" = json!([Code::CollectionNotFound]))))]
async fn get_collection(call: Call) -> Answered {
    show_collection(call.ask(GetCollection { collection: call.id("collectionId")? }).await?)
}

/// List collections, oldest first
#[utoipa::path(get, path = "/collections", security(("token" = ["bidder"])), params(Limit, Cursor),
    responses((status = 200, body = List<answer::Collection>)))]
async fn list_collections(call: Call) -> Answered {
    let paging = Paging::read(&call, "collections")?;
    let parts = call.parts.upstream.ask_all(|_| ListCollections { after: paging.after, limit: paging.probe() }).await?;
    paging.merge::<_, answer::Collection>(parts, |collection| collection.id, |_| 0)
}

/// Create an auction
#[utoipa::path(post, path = "/auctions", security(("token" = ["admin"])), params(Key, DryRun),
    request_body = request::NewAuction,
    responses((status = 201, body = answer::Auction), (status = 200, body = answer::Auction)),
    extensions(("x-errors" = json!([Code::CollectionNotFound, Code::CollectionBusy, Code::SoldOut]))))]
async fn create_auction(call: Call) -> Answered {
    let mut body: request::NewAuction = call.json()?;
    let (actor, new) = (call.actor(body.reason.take()), Box::new(body.into_request(call.key()?)?));
    let slot = new.collection.map_or_else(|| home(&new.request_id), Id::slot);
    if call.flag(DryRun::NAME)? {
        return show_auction(*call.ask(PreviewAuction { slot, new }).await?);
    }
    show_auction(*call.ask(CreateAuction { slot, new, actor }).await?).map(created)
}

/// Show an auction
#[utoipa::path(get, path = "/auctions/{auctionId}", security(("token" = ["bidder"])),
    responses((status = 200, body = answer::Auction)))]
async fn get_auction(call: Call) -> Answered {
    show_auction(*call.ask(GetAuction { auction: call.auction()? }).await?)
}

/// List auctions by age
#[utoipa::path(get, path = "/auctions", security(("token" = ["bidder"])),
    params(Status, CollectionId, Order, Limit, Cursor),
    responses((status = 200, body = List<answer::Auction>)))]
async fn list_auctions(call: Call) -> Answered {
    let paging = Paging::read(&call, "auctions")?;
    let status = call.query::<answer::Status>(Status::NAME)?.map(Into::into);
    let collection: Option<Id> = call.query(CollectionId::NAME)?;
    let Paging { after, newest_first, .. } = paging;
    let query = |_| ListAuctions { status, collection, after, newest_first, limit: paging.probe() };
    let upstream = &call.parts.upstream;
    let parts = match collection {
        Some(collection) => vec![upstream.ask_shard(upstream.shard_of(collection.slot()), query(0)).await?],
        None => upstream.ask_all(query).await?,
    };
    paging.merge::<_, answer::Auction>(parts, |auction| auction.id, Auction::listed_rounds)
}

/// List active bids, best first
#[utoipa::path(get, path = "/auctions/{auctionId}/leaderboard", security(("token" = ["bidder"])),
    params(Offset, Limit, Cursor), responses((status = 200, body = List<answer::Place>)))]
async fn get_leaderboard(call: Call) -> Answered {
    let auction = call.auction()?;
    let paging = Paging::read(&call, format_args!("leaderboard {auction}"))?;
    let after = paging.after.map(|(amount, order)| PlaceCursor { amount, order });
    let (places, next) = call.ask(ListPlaces { auction, after, offset: paging.offset, limit: paging.limit }).await?;
    let next = next.map(|place| (place.amount, place.order));
    paging.page(places.into_iter().map(|place| answer::Place::new(place, call.sees_users())), next, None)
}

/// List an auction's closed rounds
#[utoipa::path(get, path = "/auctions/{auctionId}/rounds", security(("token" = ["bidder"])), params(Limit, Cursor),
    responses((status = 200, body = List<answer::Round>)))]
async fn list_rounds(call: Call) -> Answered {
    let auction = call.auction()?;
    let paging = Paging::read(&call, format_args!("rounds {auction}"))?;
    let rounds = call.ask(ListRounds { auction, after: paging.after.unwrap_or(0), limit: paging.probe() }).await?;
    paging.merge::<_, answer::Round>(vec![rounds], |round| round.number, |_| 0)
}

/// List an auction's awards by serial
#[utoipa::path(get, path = "/auctions/{auctionId}/winners", security(("token" = ["bidder"])),
    params(Offset, Limit, Cursor),
    responses((status = 200, content((List<answer::Award> = "application/json"), (String = "text/csv")))))]
async fn list_winners(call: Call) -> Answered {
    let auction = call.auction()?;
    let paging = Paging::read(&call, format_args!("winners {auction}"))?;
    let bidder = call.identity.is_bidder().then(|| call.identity.user.clone());
    let query = move |after, limit| ListWinners { bidder: bidder.clone(), auction, after, limit };
    let sees_users = call.sees_users();
    let show = move |award| answer::Award::new(award, sees_users);
    if download::is_wanted(&call) {
        let read = move |parts: Arc<Parts>, after| {
            let page = parts.upstream.ask(query(after, limits::PAGE_ITEMS));
            async move { download::whole(page.await?, show) }
        };
        return download::stream(&call, WINNERS_TABLE, 0, read).await;
    }
    let ask = |after, limit| call.ask(query(after, limit));
    let after = match paging.after {
        Some(serial) => serial,
        None if paging.offset == 0 => 0,
        // Serials run on from the collection's earlier auctions, so the offset counts from this one's first.
        None => {
            let first = ask(0, 1).await?;
            let Some(award) = first.items.first() else { return paging.page([(); 0], None, Some(first.complete)) };
            (u64::from(award.gift.serial) + paging.offset - 1).min(limits::GIFTS.into()) as u32
        }
    };
    let page = ask(after, paging.limit).await?;
    paging.page(page.items.into_iter().map(show), page.next, Some(page.complete))
}

/// Get an entity's number, assigning one if it has none
#[utoipa::path(post, path = "/sequence", security(("token" = ["service"])), request_body = request::SequenceKey,
    responses((status = 200, body = answer::Sequence)))]
async fn get_sequence_number(call: Call) -> Answered {
    let asked: request::SequenceKey = call.json()?;
    let (entity_type, uuid) = (asked.entity_type.0.clone(), asked.uuid.0.to_string());
    let key = SequenceKey::from(asked);
    let (number, existing) = call.ask(DrawNumber { key }).await?;
    let status = if existing { answer::SequenceStatus::Existing } else { answer::SequenceStatus::New };
    Ok(json(&answer::Sequence { status, entity_type, uuid, sequence_number: number.to_string() }))
}

/// Where a new collection goes: with a request id, where a repeat will look for it.
fn home(request_id: &Option<String>) -> Slot {
    request_id.as_ref().map_or_else(|| Slot(fastrand::u16(..Slot::COUNT)), Slot::of)
}

fn created(mut response: Response) -> Response {
    *response.status_mut() = StatusCode::CREATED;
    response
}

pub fn show_collection(collection: Collection) -> Answered {
    Ok(json(&answer::Collection::from(collection)))
}

pub fn show_auction(auction: Auction) -> Answered {
    Ok(json(&answer::Auction::from(auction)))
}
