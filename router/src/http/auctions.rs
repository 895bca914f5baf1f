//! Handlers for collections, auctions, their results, and sequence numbers.

use outcry_api::{ApiError, answer, request};
use outcry_link::{Answer, Query};
use outcry_types::{CollectionId, SequenceKey, Slot, Status, limits};
use serde::{Deserialize, de::value::StrDeserializer};

use super::{
    call::Call,
    paging::Paging,
    reply::{Answered, json, mismatch},
};

pub async fn create_collection(call: Call<'_>) -> Answered {
    let new = call.json::<request::NewCollection>()?.into_model(call.key()?)?;
    let slot = home(&new.request_id);
    show_collection(call.ask(slot, Query::CreateCollection { slot, new }).await?)
}

pub async fn collection(call: Call<'_>) -> Answered {
    let id = call.id("collectionId")?;
    show_collection(call.ask(id.slot(), Query::Collection(id)).await?)
}

pub async fn collections(call: Call<'_>) -> Answered {
    let paging = Paging::read(call, "collections")?;
    let answers = call.parts.upstream.ask_all(|_| Query::Collections { after: paging.after, limit: paging.probe() });
    let part = |answer| if let Answer::Collections(part) = answer { Ok(part) } else { Err(mismatch()) };
    let parts = answers.await?.into_iter().map(part).collect::<Result<_, _>>()?;
    paging.merge::<_, answer::Collection>(parts, |collection| collection.id)
}

pub async fn create_auction(call: Call<'_>) -> Answered {
    let new = Box::new(call.json::<request::NewAuction>()?.into_model(call.key()?)?);
    let slot = new.collection.map_or_else(|| home(&new.request_id), CollectionId::slot);
    show_auction(call.ask(slot, Query::CreateAuction { slot, new }).await?)
}

pub async fn auction(call: Call<'_>) -> Answered {
    let id = call.auction()?;
    show_auction(call.ask(id.slot(), Query::Auction(id)).await?)
}

pub async fn cancel(call: Call<'_>) -> Answered {
    let id = call.auction()?;
    show_auction(call.ask(id.slot(), Query::Cancel(id)).await?)
}

pub async fn auctions(call: Call<'_>) -> Answered {
    let paging = Paging::read(call, "auctions")?;
    let status = call.query::<String>("status")?.as_deref().map(status).transpose()?;
    let collection: Option<CollectionId> = call.query("collectionId")?;
    let query = |_| Query::Auctions { status, collection, after: paging.after, limit: paging.probe() };
    let answers = match collection {
        Some(collection) => vec![call.ask(collection.slot(), query(0)).await?],
        None => call.parts.upstream.ask_all(query).await?,
    };
    let part = |answer| if let Answer::Auctions(part) = answer { Ok(part) } else { Err(mismatch()) };
    let parts = answers.into_iter().map(part).collect::<Result<_, _>>()?;
    paging.merge::<_, answer::Auction>(parts, |auction| auction.id)
}

pub async fn leaderboard(call: Call<'_>) -> Answered {
    let auction = call.auction()?;
    let paging = Paging::read(call, format_args!("leaderboard {auction}"))?;
    let offset = paging.after.unwrap_or(paging.offset);
    let asked = call.ask(auction.slot(), Query::Leaderboard { auction, offset, limit: paging.limit });
    let Answer::Leaderboard { places, active_bids } = asked.await? else { return Err(mismatch()) };
    let next = places.last().map(|place| place.rank).filter(|&rank| rank < active_bids);
    paging.page(places.into_iter().map(|place| answer::Place::new(place, call.sees_users())), next, None)
}

pub async fn rounds(call: Call<'_>) -> Answered {
    let auction = call.auction()?;
    let paging = Paging::read(call, format_args!("rounds {auction}"))?;
    let query = Query::Rounds { auction, after: paging.after.unwrap_or(0), limit: paging.probe() };
    let Answer::Rounds(rounds) = call.ask(auction.slot(), query).await? else { return Err(mismatch()) };
    paging.merge::<_, answer::Round>(vec![rounds], |round| round.number)
}

pub async fn winners(call: Call<'_>) -> Answered {
    let auction = call.auction()?;
    let paging = Paging::read(call, format_args!("winners {auction}"))?;
    let ask = |after, limit| async move {
        match call.ask(auction.slot(), Query::Winners { auction, after, limit }).await? {
            Answer::Winners(page) => Ok(page),
            _ => Err(mismatch()),
        }
    };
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
    let awards = page.items.into_iter().map(|award| answer::Award::new(award, call.sees_users()));
    paging.page(awards, page.next, Some(page.complete))
}

/// The cursor holds, for each shard, how many of its awards have been handed out.
pub async fn awards(call: Call<'_>) -> Answered {
    let paging = Paging::<Vec<u64>>::read(call, "awards")?;
    let seen = |shard: usize| paging.after.as_ref().and_then(|seen| seen.get(shard).copied()).unwrap_or(0);
    let answers =
        call.parts.upstream.ask_all(|shard| Query::Awards { after: seen(shard.into()), limit: paging.limit }).await?;
    if paging.after.as_ref().is_some_and(|seen| seen.len() != answers.len()) {
        return Err(ApiError::invalid("cursor", "is from another store"));
    }
    let (mut ranked, mut next, mut is_complete) = (Vec::new(), Vec::new(), true);
    for (shard, answer) in answers.into_iter().enumerate() {
        let Answer::Awards { awards, complete } = answer else { return Err(mismatch()) };
        ranked.extend(awards.into_iter().enumerate().map(|(depth, award)| (depth, shard, award)));
        next.push(seen(shard));
        is_complete &= complete;
    }
    // One from each shard in turn, so that a busy shard does not starve the others.
    ranked.sort_unstable_by_key(|&(depth, shard, _)| (depth, shard));
    ranked.truncate(paging.limit as usize);
    ranked.iter().for_each(|&(_, shard, _)| next[shard] += 1);
    paging.page(ranked.into_iter().map(|(.., award)| answer::Award::new(award, true)), Some(next), Some(is_complete))
}

pub async fn sequence(call: Call<'_>) -> Answered {
    let asked: request::SequenceKey = call.json()?;
    let (entity_type, uuid) = (asked.entity_type.0.clone(), asked.uuid.0.to_string());
    let key = SequenceKey::from(asked);
    let Answer::Sequence { number, existing } = call.ask(key.slot(), Query::Sequence(key)).await? else {
        return Err(mismatch());
    };
    let status = if existing { answer::SequenceStatus::Existing } else { answer::SequenceStatus::New };
    Ok(json(&answer::Sequence { status, entity_type, uuid, sequence_number: number.to_string() }))
}

/// Where a new collection goes: with a request id, where a repeat will look for it.
fn home(request_id: &Option<String>) -> Slot {
    request_id.as_ref().map_or_else(|| Slot(fastrand::u16(..Slot::COUNT)), Slot::of)
}

fn status(name: &str) -> Result<Status, ApiError> {
    let status = answer::Status::deserialize(StrDeserializer::<serde::de::value::Error>::new(name));
    status.map(Into::into).map_err(|fault| ApiError::invalid("status", fault))
}

fn show_collection(answer: Answer) -> Answered {
    let Answer::Collection(collection) = answer else { return Err(mismatch()) };
    Ok(json(&answer::Collection::from(collection)))
}

fn show_auction(answer: Answer) -> Answered {
    let Answer::Auction(auction) = answer else { return Err(mismatch()) };
    Ok(json(&answer::Auction::from(*auction)))
}
