//! Answers the lists that come from history.

use std::{
    ops::Range,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use outcry_link::Page;
use outcry_store::StoreError;
use outcry_types::{AuctionId, Award, LedgerCursor, LedgerEntry, ShardId};

use super::Progress;
use crate::context::{Context, measured};

/// How long a read waits for history to catch up, so that on a quiet server it shows what was just done.
const PATIENCE: Duration = Duration::from_millis(500);
/// Entries fetched at a time by a list that sifts a ledger.
const SCAN_ENTRIES: usize = 2000;

/// One read, with what the shard knew when it was asked.
pub struct Reader {
    pub context: Arc<Context>,
    pub progress: Arc<Progress>,
    pub shard: ShardId,
    /// History has everything once it reaches this journal position.
    pub position: u64,
}

/// One user's ledger up to entry `last`, which was its latest when the shard was asked.
pub(super) struct Scan<'a> {
    reader: &'a Reader,
    user: &'a str,
    at: LedgerCursor,
    last: u64,
    /// The last entry that the store was asked for. If the scan is short of it, history is too.
    asked_through: u64,
}

impl Reader {
    pub async fn ledger(
        &self,
        user: &str,
        last: u64,
        after: LedgerCursor,
        limit: usize,
    ) -> Result<Page<LedgerEntry, LedgerCursor>, StoreError> {
        let page = self.patiently(|| async {
            let mut scan = self.scan(user, last, after);
            let entries = scan.next(limit + 1).await?;
            Ok(page(entries, limit, scan.is_complete().await?, LedgerEntry::cursor))
        });
        page.await
    }

    pub async fn gifts(
        &self,
        user: &str,
        last: u64,
        after: LedgerCursor,
        limit: usize,
    ) -> Result<Page<Award, LedgerCursor>, StoreError> {
        let page = self.patiently(|| async {
            let (mut scan, mut gifts) = (self.scan(user, last, after), Vec::new());
            while gifts.len() <= limit
                && let Some(entries) = scan.more().await?
            {
                gifts.extend(entries.iter().filter_map(|entry| Some((entry.award()?, entry.cursor()))));
            }
            Ok(page_of_pairs(gifts, limit, scan.is_complete().await?))
        });
        page.await
    }

    /// `serials` are those that the auction has given; with `all_sent`, the journal has a row for each.
    pub async fn winners(
        &self,
        auction: AuctionId,
        serials: Range<u32>,
        all_sent: bool,
        after: u32,
        limit: usize,
    ) -> Result<Page<Award, u32>, StoreError> {
        let first = serials.start.max(after.saturating_add(1));
        let page = self.patiently(|| async {
            let caught_up = self.is_caught_up() && all_sent;
            let rows = measured("read_history", self.context.store.winners(auction, first, limit + 1)).await?;
            let rows = gapless(rows, first.into(), |award| award.gift.serial.into());
            let complete = caught_up || first as usize + rows.len() >= serials.end as usize;
            Ok(page(rows, limit, complete, |award: &Award| award.gift.serial))
        });
        page.await
    }

    /// The shard's wallets have paid for `paid` awards.
    pub async fn awards(&self, paid: u64, after: u64, limit: usize) -> Result<Page<Award, ()>, StoreError> {
        let first = after.saturating_add(1);
        let page = self.patiently(|| async {
            let complete = self.progress.projected.lock().awards >= paid;
            if first > paid {
                return Ok(Page { items: Vec::new(), next: None::<()>, complete: true });
            }
            let rows = measured("read_history", self.context.store.awards(self.shard, first, limit)).await?;
            let items: Vec<_> = gapless(rows, first, |row| row.0).into_iter().map(|(_, award)| award).collect();
            Ok(Page { complete: complete || after + items.len() as u64 >= paid, items, next: None })
        });
        page.await
    }

    pub(super) fn scan<'a>(&'a self, user: &'a str, last: u64, after: LedgerCursor) -> Scan<'a> {
        Scan { reader: self, user, at: after, last, asked_through: after.number }
    }

    /// Reads again if the first answer was incomplete and history catches up soon.
    pub(super) async fn patiently<Item, Cursor, Read>(
        &self,
        read: impl Fn() -> Read,
    ) -> Result<Page<Item, Cursor>, StoreError>
    where
        Read: Future<Output = Result<Page<Item, Cursor>, StoreError>>,
    {
        let page = read().await?;
        if page.complete || self.progress.giving_way.load(Ordering::Relaxed) {
            return Ok(page);
        }
        self.progress.hurry.notify_one();
        let caught_up = async {
            loop {
                let advanced = self.progress.advanced.notified();
                if self.is_caught_up() {
                    return;
                }
                advanced.await;
            }
        };
        if tokio::time::timeout(PATIENCE, caught_up).await.is_ok() { read().await } else { Ok(page) }
    }

    fn is_caught_up(&self) -> bool {
        self.progress.projected.lock().tip.position >= self.position
    }
}

impl Scan<'_> {
    /// The next entries; `None` at the end of the ledger, or of what history holds of it.
    pub async fn more(&mut self) -> Result<Option<Vec<LedgerEntry>>, StoreError> {
        Ok(Some(self.next(SCAN_ENTRIES).await?).filter(|entries| !entries.is_empty()))
    }

    pub fn is_at_end(&self) -> bool {
        self.at.number >= self.last
    }

    /// Whether history holds the whole ledger, also beyond what was scanned.
    pub async fn is_complete(&mut self) -> Result<bool, StoreError> {
        if self.is_at_end() || (self.at.number == self.asked_through && self.reader.is_caught_up()) {
            return Ok(true);
        } else if self.at.number < self.asked_through {
            return Ok(false);
        }
        let before_last = LedgerCursor { number: self.last - 1, position: self.at.position };
        Ok(!measured("read_history", self.reader.context.store.ledger(self.user, before_last, 1)).await?.is_empty())
    }

    async fn next(&mut self, limit: usize) -> Result<Vec<LedgerEntry>, StoreError> {
        let limit = self.last.saturating_sub(self.at.number).min(limit as u64);
        if limit == 0 {
            return Ok(Vec::new());
        }
        self.asked_through = self.at.number + limit;
        let rows =
            measured("read_history", self.reader.context.store.ledger(self.user, self.at, limit as usize)).await?;
        let entries = gapless(rows, self.at.number + 1, |entry| entry.number);
        self.at = entries.last().map_or(self.at, LedgerEntry::cursor);
        Ok(entries)
    }
}

/// The rows up to the first gap in their numbers.
fn gapless<Row>(mut rows: Vec<Row>, first: u64, number: impl Fn(&Row) -> u64) -> Vec<Row> {
    rows.truncate(rows.iter().zip(first..).take_while(|(row, expected)| number(row) == *expected).count());
    rows
}

/// An item beyond the limit shows that there is a next page.
fn page<Item, Cursor>(
    mut items: Vec<Item>,
    limit: usize,
    complete: bool,
    cursor: impl Fn(&Item) -> Cursor,
) -> Page<Item, Cursor> {
    let more = items.len() > limit;
    items.truncate(limit);
    Page { next: items.last().filter(|_| more).map(cursor), items, complete }
}

pub(super) fn page_of_pairs<Item>(
    pairs: Vec<(Item, LedgerCursor)>,
    limit: usize,
    complete: bool,
) -> Page<Item, LedgerCursor> {
    let Page { items, next, complete } = page(pairs, limit, complete, |pair| pair.1);
    Page { items: items.into_iter().map(|pair| pair.0).collect(), next, complete }
}
