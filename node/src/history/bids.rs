//! A user's bids and captures, which are some of their ledger's entries.
//!
//! A bid opens with a lock of its whole amount. A release of the whole amount means that it was refused, and a capture
//! or a refund says how it ended. One that is still open is taken from the live state.

use futures_util::{StreamExt, TryStreamExt, stream};
use outcry_link::Page;
use outcry_store::{Index, IndexRange, StoreError};
use outcry_types::{AuctionId, Bid, BidStatus, LedgerEntry, Stake};

use super::{
    ledgers::{UNINDEXED_ENTRIES, indexes},
    reader::{Ledger, Reader, following, page, patiently},
};
use crate::measured::measured;

/// How many of a page's bids are looked up at once.
const LOOKUPS_IN_FLIGHT: usize = 4;

/// The indexes of one ledger from some entry on, as far as history has them.
struct Indexes<'a> {
    reader: &'a Reader,
    ledger: &'a Ledger,
    /// The entries that no stored index has, but for the locks of refused bids.
    early: Vec<LedgerEntry>,
    /// From this journal position on, the stored indexes may have gaps.
    horizon: u64,
    complete: bool,
}

impl Reader {
    pub(super) async fn captures(
        &self,
        ledger: &Ledger,
        after: u64,
        limit: usize,
    ) -> Result<Page<LedgerEntry, u64>, StoreError> {
        let read = || async {
            let indexes = Indexes::read(self, ledger, after).await?;
            let captures = indexes.following(Index::Gifts, after, limit + 1).await?;
            Ok(page(captures, limit, indexes.complete, |capture| capture.number))
        };
        patiently(read, |page| page.complete, self.ledgers_catch_up()).await
    }

    pub async fn bids(&self, ledger: &Ledger, after: u64, limit: usize) -> Result<Page<Stake, u64>, StoreError> {
        let read = || self.read_bids(ledger, after, limit);
        let Page { items, next, complete } = patiently(read, |page| page.complete, self.ledgers_catch_up()).await?;
        Ok(Page { items: items.into_iter().map(|(stake, _)| stake).collect(), next, complete })
    }

    /// The user's latest bid in an auction that the shard forgot when it had received this many messages.
    /// While history may lack the answer, there is none.
    pub async fn old_bid(
        &self,
        ledger: &Ledger,
        auction: AuctionId,
        received: u64,
    ) -> Result<Option<Option<Stake>>, StoreError> {
        let read = || async {
            let has_auction = self.progress.ledgers.get().received >= received;
            let indexes = Indexes::read(self, ledger, 0).await?;
            if !has_auction && !indexes.complete {
                return Ok(None);
            }
            let mut entries: Vec<_> = indexes.early(Index::Auction(auction), 0).cloned().collect();
            entries.extend(indexes.stored(Index::Auction(auction), 0, true, 2).await?.into_iter().rev());
            Ok(Some(entries.windows(2).rev().find_map(|pair| ended(&pair[0], &pair[1]))))
        };
        patiently(read, Option::is_some, self.ledgers_catch_up()).await
    }

    async fn read_bids(
        &self,
        ledger: &Ledger,
        after: u64,
        limit: usize,
    ) -> Result<Page<(Stake, u64), u64>, StoreError> {
        let indexes = Indexes::read(self, ledger, after).await?;
        // An early lock may turn out to be no bid, so those do not count towards the page.
        let early = indexes.early(Index::Bids, after).count();
        let locks = indexes.following(Index::Bids, after, early + limit + 1).await?;
        let lookups: Vec<_> = locks.iter().map(|lock| indexes.next_in_auction(lock)).collect();
        let nexts: Vec<_> = stream::iter(lookups).buffered(LOOKUPS_IN_FLIGHT).try_collect().await?;

        let open = locks.iter().zip(&nexts).filter(|(_, next)| next.is_none()).filter_map(|(lock, _)| lock.auction);
        let (live, last) = match Vec::from_iter(open) {
            auctions if auctions.is_empty() => (Vec::new(), ledger.last),
            auctions => (self.context.mail.stakes(self.shard, ledger.owner.user.clone(), auctions).await)
                .ok_or_else(|| StoreError::Unavailable("the shard is overloaded, or has left".into()))?,
        };
        let (mut live, mut bids, mut complete) = (live.into_iter(), Vec::new(), indexes.complete);
        for (lock, next) in locks.iter().zip(&nexts) {
            let stake = match next {
                Some(next) => ended(lock, next),
                None => live.next().flatten().filter(|stake| stake.bid.created_at == lock.time),
            };
            bids.extend(stake.map(|stake| (stake, lock.number)));
            // With the whole ledger known, such a lock still awaits its verdict, and is no bid. Else its fate is unknown.
            if stake.is_none() && next.is_none() && !(complete && last == ledger.last) {
                complete = false;
                break;
            }
        }
        Ok(page(bids, limit, complete, |&(_, number)| number))
    }
}

impl<'a> Indexes<'a> {
    async fn read(reader: &'a Reader, ledger: &'a Ledger, after: u64) -> Result<Self, StoreError> {
        let written = reader.progress.ledgers.get();
        let horizon = if written.position >= reader.tip.position { u64::MAX } else { written.indexed };
        let numbers = following(after, UNINDEXED_ENTRIES as usize, ledger.last.min(UNINDEXED_ENTRIES));
        let entries = reader.entries(ledger, numbers.clone()).await?;
        let complete = entries.len() as u64 == numbers.end - numbers.start
            && (ledger.last <= UNINDEXED_ENTRIES
                || horizon == u64::MAX
                || reader.last_entry(ledger).await?.is_some_and(|entry| entry.position < horizon));

        let mut early: Vec<LedgerEntry> = Vec::new();
        for entry in entries {
            if !entry.refuses_bid() {
                early.push(entry);
            } else if let Some(lock) = early.iter().rposition(|lock| lock.opens_bid() && lock.auction == entry.auction)
            {
                early.remove(lock);
            }
        }
        Ok(Self { reader, ledger, early, horizon, complete })
    }

    /// Up to `limit` entries with numbers over `after`.
    async fn following(&self, index: Index, after: u64, limit: usize) -> Result<Vec<LedgerEntry>, StoreError> {
        let mut entries: Vec<_> = self.early(index, after).take(limit).cloned().collect();
        let stored = self.stored(index, after, false, limit - entries.len()).await?;
        entries.extend(stored.into_iter().take_while(|entry| entry.position < self.horizon));
        Ok(entries)
    }

    /// What ended the bid. If it is another lock instead, the bid was refused.
    async fn next_in_auction(&self, lock: &LedgerEntry) -> Result<Option<LedgerEntry>, StoreError> {
        Ok(self.following(Index::Auction(lock.auction.unwrap_or_default()), lock.number, 1).await?.pop())
    }

    fn early(&self, index: Index, after: u64) -> impl Iterator<Item = &LedgerEntry> {
        self.early.iter().filter(move |entry| entry.number > after && indexes(entry).any(|its| its == index))
    }

    async fn stored(
        &self,
        index: Index,
        after: u64,
        newest_first: bool,
        limit: usize,
    ) -> Result<Vec<LedgerEntry>, StoreError> {
        let numbers = after.max(UNINDEXED_ENTRIES).saturating_add(1)..self.ledger.last + 1;
        if numbers.is_empty() || limit == 0 {
            return Ok(Vec::new());
        }
        let range = IndexRange { index, numbers, newest_first, limit };
        measured("read_history", self.reader.context.store.indexed(&self.ledger.owner, range)).await
    }
}

/// The bid that `lock` opened, if `next` ended it.
fn ended(lock: &LedgerEntry, next: &LedgerEntry) -> Option<Stake> {
    let ending = next.ending?;
    let serial = ending.gift.map(|gift| gift.serial);
    let bid = Bid {
        auction: next.auction?,
        paddle: ending.paddle,
        amount: next.sale.as_ref().map_or(next.amount, |sale| sale.bid_amount),
        status: if serial.is_some() { BidStatus::Won } else { BidStatus::Refunded },
        round: ending.round,
        created_at: lock.time,
        version: ending.version,
        rank: None,
        order: None,
        min_amount: None,
        serial,
        reason: ending.reason,
        winning: serial.is_some(),
    };
    Some(Stake { bid, row: 0 })
}
