//! Consumers of the lists whose cursors last. Each follows one shard through the storm, with a filter of its own.

use outcry_link::{Bookmark, Excerpt, Filter, Search, query::*};
use outcry_types::{AuctionId, Award, Failure, LedgerEntry, LogEvent, Millis, Refusal, ShardId};
use tokio::time::sleep;

use super::{RETRY, Told, Workload};

/// Of one list and shard, before the calm.
const MOST_CONSUMERS: usize = 3;

pub struct Consumer<Item> {
    pub shard: ShardId,
    pub filter: Filter,
    pub items: Vec<Item>,
    after: Bookmark,
}

struct List<Query, Item> {
    query: fn(Search) -> Query,
    consumers: fn(&mut Told) -> &mut Vec<Consumer<Item>>,
}

const AWARDS: List<ListAwards, Award> =
    List { query: |Search { after, limit, .. }| ListAwards { after, limit }, consumers: |told| &mut told.awards };
const LEDGER: List<SearchLedger, LedgerEntry> =
    List { query: |search| SearchLedger { search }, consumers: |told| &mut told.entries };
const EVENTS: List<SearchEvents, (Millis, LogEvent)> =
    List { query: |search| SearchEvents { search }, consumers: |told| &mut told.events };

impl Workload {
    /// Moves one consumer on by a page.
    pub(super) async fn consume_some(&self, shard: ShardId, auction: Option<AuctionId>) {
        match self.world.number(..3) {
            0 => self.take_a_turn(&AWARDS, shard, Filter::ALL).await,
            1 => self.take_a_turn(&EVENTS, shard, self.some_filter(auction)).await,
            _ => self.take_a_turn(&LEDGER, shard, self.some_filter(auction)).await,
        }
    }

    /// Takes every consumer to its list's end, with some new ones, which find summaries to skip by.
    pub(super) async fn consume_all(&self, auctions: &[AuctionId]) {
        let some_auction = || self.world.random().choice(auctions).copied();
        let filter = || self.some_filter(some_auction());
        self.finish(&AWARDS, &[Filter::ALL]).await;
        // Whether an award is revoked depends on when it was read. The other lists of awards check that.
        self.told.lock().awards.iter_mut().flat_map(|it| &mut it.items).for_each(|award| award.revoked = false);
        self.finish(&EVENTS, &[Filter::ALL, filter(), filter()]).await;
        self.finish(&LEDGER, &[Filter::ALL, filter(), filter()]).await;
    }

    fn some_filter(&self, auction: Option<AuctionId>) -> Filter {
        let (world, mut filter) = (&self.world, Filter::ALL);
        filter.auction = auction.filter(|_| world.one_in(3));
        if world.one_in(2) {
            filter.kinds = (world.number(..) & world.number(..)) as u32;
        }
        if let Some(auction) = auction.filter(|_| world.one_in(3)) {
            filter.from = auction.created() + world.number(..3000);
            filter.to = filter.from + world.number(..3000);
        }
        filter
    }

    async fn take_a_turn<Q: Ask<Answer = Excerpt<Item>>, Item>(
        &self,
        list: &List<Q, Item>,
        shard: ShardId,
        new: Filter,
    ) {
        let index = {
            let told = &mut *self.told.lock();
            let all = (list.consumers)(told);
            let mut own = (0..all.len()).filter(|&index| all[index].shard == shard);
            own.nth(self.world.random().usize(..MOST_CONSUMERS)).unwrap_or_else(|| join(all, shard, new))
        };
        self.consume(list, index, self.world.number(1..12) as u32).await;
    }

    async fn finish<Q: Ask<Answer = Excerpt<Item>>, Item>(&self, list: &List<Q, Item>, new: &[Filter]) {
        for shard in 0..self.world.plan.shards {
            new.iter().for_each(|&filter| _ = join((list.consumers)(&mut self.told.lock()), shard, filter));
        }
        let count = (list.consumers)(&mut self.told.lock()).len();
        for index in 0..count {
            while !self.consume(list, index, self.world.number(50..1000) as u32).await {
                sleep(RETRY).await;
            }
        }
    }

    /// True if the list has no more.
    async fn consume<Q: Ask<Answer = Excerpt<Item>>, Item>(
        &self,
        list: &List<Q, Item>,
        index: usize,
        limit: u32,
    ) -> bool {
        let Consumer { shard, filter, after, .. } = (list.consumers)(&mut self.told.lock())[index];
        let answer = self.call(shard, (list.query)(Search { after, until: None, filter, limit })).await;
        let is_gone = matches!(answer, Err(Failure::Refused(Refusal::CursorGone)));
        self.world.expect(!is_gone, || format!("cursors: shard {shard} does not know its own {after:?}"));
        let Ok(Excerpt { mut items, mut reached, end, complete }) = answer else { return false };
        let is_explained = !items.is_empty() || reached == end || !complete;
        self.world.expect(is_explained, || format!("cursors: shard {shard} gave an empty page before its end"));
        // A router takes only some, when other shards fill the page.
        if !items.is_empty() && self.world.one_in(3) {
            items.truncate(self.world.random().usize(1..=items.len()));
            reached = items[items.len() - 1].0;
        }
        let told = &mut *self.told.lock();
        let consumer = &mut (list.consumers)(told)[index];
        if consumer.after == after {
            consumer.items.extend(items.into_iter().map(|(_, item)| item));
            consumer.after = reached;
        }
        reached == end
    }
}

fn join<Item>(consumers: &mut Vec<Consumer<Item>>, shard: ShardId, filter: Filter) -> usize {
    consumers.push(Consumer { shard, filter, items: Vec::new(), after: Bookmark::default() });
    consumers.len() - 1
}
