//! The `limit` and `cursor` of lists.

use outcry_api::{
    ApiError,
    answer::{self, List},
    cursor,
    field::{self, PageLimit},
    limits::DEFAULT_PAGE_ITEMS,
};
use outcry_types::limits::{PAGE_ITEMS, PAGE_ROUNDS, one_page};
use serde::{Serialize, de::DeserializeOwned};

use super::{
    call::Call,
    parameter::{Cursor, Limit, Offset, Order},
    reply::{Answered, json},
};

/// Which page of a list is wanted.
pub struct Paging<Place> {
    list: String,
    pub after: Option<Place>,
    pub limit: u32,
    /// Items to skip, on lists that are numbered without gaps. A cursor overrides it, so it may stay in the URL.
    pub offset: u64,
    pub newest_first: bool,
}

impl<Place: Serialize + DeserializeOwned> Paging<Place> {
    /// `list` names the list, so that no other's cursor passes.
    pub fn read(call: &Call, list: impl ToString) -> Result<Self, ApiError> {
        let paging = Self::without_cursor(call, list.to_string())?;
        let after = call.query::<String>(Cursor::NAME)?.map(|text| cursor::decode(&paging.list, &text)).transpose()?;
        Ok(Self { after, ..paging })
    }

    /// For a list whose place has grown since 0.1.0, which called it `former_list`.
    pub fn read_either<Former: DeserializeOwned>(
        call: &Call,
        list: String,
        former_list: &str,
        lift: fn(Former) -> Place,
    ) -> Result<Self, ApiError> {
        let decode =
            |text: String| cursor::decode(&list, &text).or_else(|_| cursor::decode(former_list, &text).map(lift));
        let after = call.query(Cursor::NAME)?.map(decode).transpose()?;
        Ok(Self { after, ..Self::without_cursor(call, list)? })
    }

    fn without_cursor(call: &Call, list: String) -> Result<Self, ApiError> {
        let limit = call.query(Limit::NAME)?.map_or(DEFAULT_PAGE_ITEMS, |PageLimit(limit)| limit);
        let offset = call.query(Offset::NAME)?.map_or(0, |field::Offset(offset)| offset);
        let newest_first = call.query(Order::NAME)? == Some(answer::Order::Newest);
        let list = if newest_first { format!("newest {list}") } else { list };
        Ok(Self { list, after: None, limit, offset, newest_first })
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
        if self.newest_first {
            all.reverse();
        }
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
