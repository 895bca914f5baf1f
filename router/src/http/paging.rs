//! The `limit` and `cursor` of lists.

use outcry_api::{
    ApiError,
    answer::List,
    cursor,
    field::{self, PageLimit},
    limits::DEFAULT_PAGE_ITEMS,
};
use outcry_types::limits::{PAGE_ITEMS, PAGE_ROUNDS, one_page};
use serde::{Serialize, de::DeserializeOwned};

use super::{
    call::Call,
    parameter::{Cursor, Limit, Offset},
    reply::{Answered, json},
};

/// Which page of a list is wanted.
pub struct Paging<Place> {
    list: String,
    pub after: Option<Place>,
    pub limit: u32,
    /// Items to skip, on lists that are numbered without gaps. A cursor overrides it, so it may stay in the URL.
    pub offset: u64,
}

impl<Place: Serialize + DeserializeOwned> Paging<Place> {
    /// `list` names the list, so that no other's cursor passes.
    pub fn read(call: &Call, list: impl ToString) -> Result<Self, ApiError> {
        let list = list.to_string();
        let after = call.query::<String>(Cursor::NAME)?.map(|text| cursor::decode(&list, &text)).transpose()?;
        let limit = call.query(Limit::NAME)?.map_or(DEFAULT_PAGE_ITEMS, |PageLimit(limit)| limit);
        let offset = call.query(Offset::NAME)?.map_or(0, |field::Offset(offset)| offset);
        Ok(Self { list, after, limit, offset })
    }

    /// How many to ask a shard for: one more than wanted, if allowed, to learn whether the list goes on.
    pub fn probe(&self) -> u32 {
        (self.limit + 1).min(PAGE_ITEMS)
    }

    /// Merges the answers to [`Self::probe`], each sorted by `place`, into one page. `rounds` is how many an item lists:
    /// the page ends early by the same rule as a shard's answer, and so never passes the end of one that was cut short.
    pub fn merge<Item, Shown>(
        &self,
        parts: Vec<Vec<Item>>,
        place: fn(&Item) -> Place,
        rounds: fn(&Item) -> usize,
    ) -> Answered
    where
        Place: Ord,
        Shown: From<Item> + Serialize,
    {
        let is_full = |part: &Vec<Item>| {
            part.len() == self.probe() as usize || part.iter().map(rounds).sum::<usize>() >= PAGE_ROUNDS
        };
        let may_go_on = parts.iter().any(is_full);
        let mut all: Vec<_> = parts.into_iter().flatten().collect();
        all.sort_by_key(place);
        let count = all.len();
        let items = one_page(all.into_iter().take(self.limit as usize), rounds);
        let next = items.last().filter(|_| may_go_on || items.len() < count).map(place);
        self.page(items.into_iter().map(Shown::from), next, None)
    }

    pub fn page(
        &self,
        items: impl IntoIterator<Item: Serialize>,
        next: Option<Place>,
        complete: Option<bool>,
    ) -> Answered {
        let next_cursor = next.map(|place| cursor::encode(&self.list, &place));
        Ok(json(&List { data: items.into_iter().collect(), next_cursor, complete }))
    }
}
