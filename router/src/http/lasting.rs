//! Pages the lists whose cursors last. Such a cursor holds a bookmark in each shard's journal.

use std::{collections::BTreeSet, str::FromStr, sync::Arc, time::Duration};

use outcry_api::{
    ApiError, Code,
    field::{Time, WaitSeconds},
};
use outcry_link::{Ask, Bookmark, Excerpt, Filter, Search};
use outcry_types::limits::PAGE_ITEMS;
use serde::Serialize;
use tokio::time::{Instant, sleep};

use super::{
    call::Call,
    paging::Paging,
    parameter::{AuctionId, FromTime, ToTime, Wait},
    reply::Answered,
};
use crate::parts::Parts;

/// How often a long poll asks again. A shard with nothing new answers from memory.
const POLL: Duration = Duration::from_millis(100);
/// A search that has found nothing is taken up again for this long, so that a last try still ends in time.
const SEARCH_PATIENCE: Duration = Duration::from_secs(5);
/// What a download asks of all shards together at a time, unless each would then give under a tenth of a page.
const DOWNLOAD_ITEMS: u32 = 8 * PAGE_ITEMS;

/// One such list, as one request wants it.
pub struct Lasting<Query, Item> {
    pub name: &'static str,
    pub filter: Filter,
    pub query: fn(Search) -> Query,
    /// Merges the shards' parts, lowest first. It is also given the item's place in its excerpt.
    pub order: fn(usize, &Item) -> u64,
}

/// Where a reader is on each shard.
#[derive(Clone, Default)]
pub struct Place {
    /// Empty at the start.
    after: Vec<Bookmark>,
    /// Where the reader means to stop; empty if nowhere.
    until: Vec<Bookmark>,
}

pub struct Found<Item> {
    pub item: Item,
    shard: usize,
    bookmark: Bookmark,
}

struct Merged<Item> {
    items: Vec<Found<Item>>,
    next: Vec<Bookmark>,
    ends: Vec<Bookmark>,
    complete: bool,
}

impl<Query: Ask<Answer = Excerpt<Item>>, Item> Lasting<Query, Item> {
    pub fn start(&self, call: &Call) -> Result<Place, ApiError> {
        Ok(Place { after: self.paging(call)?.after.unwrap_or_default(), until: Vec::new() })
    }

    /// The page that the call asks for, once it has an item or the call's `wait` is over.
    pub async fn page<Shown: Serialize>(&self, call: &Call, show: fn(Found<Item>) -> Shown) -> Answered {
        let (paging, mut place) = (self.paging(call)?, self.start(call)?);
        let wait = Duration::from_secs(call.query(Wait::NAME)?.map_or(0, |WaitSeconds(seconds)| seconds));
        let started = Instant::now();
        loop {
            let Merged { items, next, complete, ends } =
                self.merge(&call.parts, &place, paging.limit, paging.limit as usize).await?;
            let is_searching = next != ends && next != place.after && started.elapsed() < SEARCH_PATIENCE;
            let is_waiting = started.elapsed() < wait && call.parts.is_ready();
            if !items.is_empty() || !(is_searching || is_waiting) {
                return paging.page(items.into_iter().map(show), Some(next), Some(complete));
            }
            if !is_searching {
                sleep(POLL).await;
            }
            place.after = next;
        }
    }

    /// The next part of a download, which ends where the list did when it began.
    pub async fn part(&self, parts: Arc<Parts>, place: Place) -> Result<(Vec<Item>, Option<Place>), ApiError> {
        let each = (DOWNLOAD_ITEMS / u32::from(parts.upstream.every_shard().end)).clamp(PAGE_ITEMS / 10, PAGE_ITEMS);
        let Merged { items, next, ends, .. } = self.merge(&parts, &place, each, usize::MAX).await?;
        let items = items.into_iter().map(|found| found.item).collect();
        Ok((items, (next != ends).then_some(Place { after: next, until: ends })))
    }

    /// Asks each shard for `each` items, and takes up to `most` of them all.
    async fn merge(&self, parts: &Parts, place: &Place, each: u32, most: usize) -> Result<Merged<Item>, ApiError> {
        let after = |shard: usize| place.after.get(shard).copied().unwrap_or_default();
        let search = |shard: usize| Search {
            after: after(shard),
            until: place.until.get(shard).copied(),
            filter: self.filter,
            limit: each,
        };
        let excerpts = parts.upstream.ask_all(|shard| (self.query)(search(shard.into()))).await?;
        if !place.after.is_empty() && place.after.len() != excerpts.len() {
            return Err(Code::InvalidRequest.because("cursor: is from another store"));
        }
        let complete = excerpts.iter().all(|excerpt| excerpt.complete);
        let ends: Vec<_> = excerpts.iter().map(|excerpt| excerpt.end).collect();
        let (mut next, mut rests, mut heads) = (Vec::new(), Vec::new(), BTreeSet::new());
        for (shard, Excerpt { items, reached, .. }) in excerpts.into_iter().enumerate() {
            heads.extend(items.first().map(|(_, item)| ((self.order)(0, item), shard)));
            next.push(if items.is_empty() { reached } else { after(shard) });
            rests.push((items.into_iter().enumerate().peekable(), reached));
        }
        let mut items = Vec::new();
        while items.len() < most
            && let Some((_, shard)) = heads.pop_first()
        {
            let (rest, reached) = &mut rests[shard];
            let (_, (bookmark, item)) = rest.next().expect("an item for each head");
            items.push(Found { item, shard, bookmark });
            next[shard] = if rest.peek().is_some() { bookmark } else { *reached };
            match rest.peek() {
                Some((depth, (_, item))) => _ = heads.insert(((self.order)(*depth, item), shard)),
                // What this shard has not shown may come before what the others have.
                None if *reached != ends[shard] => break,
                None => {}
            }
        }
        Ok(Merged { items, next, ends, complete })
    }

    fn paging(&self, call: &Call) -> Result<Paging<Vec<Bookmark>>, ApiError> {
        // A cursor of 0.1.0 has only each shard's count of awards.
        let counted =
            |counts: Vec<u64>| counts.iter().map(|&passed| Bookmark { passed, ..Bookmark::default() }).collect();
        Paging::read_either(call, format!("bookmarks in {}", self.name), self.name, counted)
    }
}

impl<Item> Found<Item> {
    /// Names the fact that it came from. With the checksum in it, no fact after a restore has the name of a lost one.
    pub fn id(&self) -> String {
        let Bookmark { batches, checksum, passed } = self.bookmark;
        format!("{}-{batches}-{passed}-{checksum:08x}", self.shard)
    }
}

/// The call's filter. The parameter `kinds` lists some of `Kind`, with commas between, and `number` gives each one's bit.
pub fn filter<Kind: FromStr<Err: std::fmt::Display>>(
    call: &Call,
    kinds: &str,
    number: fn(Kind) -> u8,
) -> Result<Filter, ApiError> {
    let bit = |name: &str| name.trim().parse().map(|kind| 1 << number(kind)).map_err(|it| ApiError::invalid(kinds, it));
    let listed = call.query::<String>(kinds)?;
    let listed = listed.map(|names| names.split(',').try_fold(0, |all, name| bit(name).map(|bit: u32| all | bit)));
    let time = |name, absent| call.query(name).map(|time| time.map_or(absent, |Time(time)| time));
    let (from, to) = (time(FromTime::NAME, Filter::ALL.from)?, time(ToTime::NAME, Filter::ALL.to)?);
    if from > to {
        return Err(ApiError::invalid(ToTime::NAME, "must not be before from"));
    }
    Ok(Filter {
        from,
        to,
        kinds: listed.transpose()?.unwrap_or(Filter::ALL.kinds),
        auction: call.query(AuctionId::NAME)?,
    })
}
