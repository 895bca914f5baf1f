//! Answers the lists that are numbered without gaps: a ledger, an auction's winners and a shard's awards.

use std::{ops::Range, sync::Arc, time::Duration};

use outcry_engine::fact::OldAuction;
use outcry_link::{Bookmark, Excerpt, Page};
use outcry_store::{AuctionKey, Owner, StoreError, batch::Tip};
use outcry_types::{AuctionId, Award, CollectionId, LedgerEntry, ShardId};
use tokio::time::{Instant, timeout_at};

use super::{journal::bookmark, progress::Progress};
use crate::{context::Context, measured::measured};

/// How long a read waits for history to catch up, so that on a quiet server it shows what was just done.
const PATIENCE: Duration = Duration::from_millis(500);

/// The collection and serial of each revoked award, in order.
pub type Revoked = Arc<[(CollectionId, u32)]>;

/// One read. It is made once all that the shard knew when it was asked is durable.
pub struct Reader {
    pub(super) context: Arc<Context>,
    pub(super) progress: Arc<Progress>,
    pub(super) shard: ShardId,
    /// The journal's end. The ledgers have everything once they reach it, and the awards at the next position.
    pub(super) tip: Tip,
    awards_end: u64,
    revoked: Revoked,
    patient_until: Instant,
}

/// One user's ledger, as the shard knew it when it was asked.
pub struct Ledger {
    pub owner: Owner,
    /// The number of its latest entry.
    pub last: u64,
}

impl Reader {
    pub fn new(context: Arc<Context>, progress: Arc<Progress>, shard: ShardId, revoked: Revoked) -> Self {
        let (journal, patient_until) = (progress.journal(), Instant::now() + PATIENCE);
        Self { context, progress, shard, tip: journal.tip, awards_end: journal.awards_end, revoked, patient_until }
    }

    pub async fn ledger(
        &self,
        ledger: &Ledger,
        after: u64,
        limit: usize,
    ) -> Result<Page<LedgerEntry, u64>, StoreError> {
        let numbers = following(after, limit + 1, ledger.last);
        let read = || async {
            let is_caught_up = self.progress.ledgers.get().position >= self.tip.position;
            let entries = self.entries(ledger, numbers.clone()).await?;
            let complete = entries.len() as u64 == numbers.end - numbers.start
                && (is_caught_up || numbers.end > ledger.last || self.last_entry(ledger).await?.is_some());
            Ok(page(entries, limit, complete, |entry| entry.number))
        };
        patiently(read, |page| page.complete, self.ledgers_catch_up()).await
    }

    /// While history lacks the newest of the entries wanted, the first page starts below them.
    pub async fn ledger_backwards(
        &self,
        ledger: &Ledger,
        before: Option<u64>,
        offset: u64,
        limit: usize,
    ) -> Result<Page<LedgerEntry, u64>, StoreError> {
        let end = before.unwrap_or((ledger.last + 1).saturating_sub(offset)).clamp(1, ledger.last + 1);
        let numbers = end.saturating_sub(limit as u64).max(1)..end;
        let read = || async {
            let mut items = self.entries(ledger, numbers.clone()).await?;
            let complete = items.len() as u64 == numbers.end - numbers.start;
            // A later page would leave a hole between itself and the one before.
            items.retain(|_| complete || before.is_none());
            items.reverse();
            Ok(Page { next: items.last().map(|entry| entry.number).filter(|&number| number > 1), items, complete })
        };
        patiently(read, |page| page.complete, self.ledgers_catch_up()).await
    }

    /// `serials` are those that the auction has given; with `all_sent`, the journal has a fact for each.
    pub async fn winners(
        &self,
        auction: AuctionId,
        serials: Range<u32>,
        all_sent: bool,
        after: u32,
        limit: usize,
    ) -> Result<Page<Award, u32>, StoreError> {
        let wanted = following(after.max(serials.start - 1).into(), limit + 1, u64::from(serials.end) - 1);
        let read = || async {
            let is_caught_up = all_sent && self.progress.awards.get() >= self.awards_end;
            let rows = self.context.store.winners(auction, wanted.start as u32..wanted.end as u32);
            let rows = gapless(&wanted, rows, |award| award.gift.serial.into()).await?;
            let complete = is_caught_up || wanted.start + rows.len() as u64 >= serials.end.into();
            let rows = rows.into_iter().map(|award| self.with_revocation(award)).collect();
            Ok(page(rows, limit, complete, |award| award.gift.serial))
        };
        patiently(read, |page| page.complete, self.awards_catch_up()).await
    }

    /// The shard's wallets have paid for `paid` awards.
    pub async fn awards(&self, paid: u64, after: u64, limit: usize) -> Result<Excerpt<Award>, StoreError> {
        let numbers = following(after, limit, paid);
        let having = |passed| Bookmark { passed, ..bookmark(self.tip) };
        let read = || async {
            let is_caught_up = self.progress.awards.get() >= self.awards_end;
            let rows = gapless(&numbers, self.context.store.awards(self.shard, numbers.clone()), |row| row.0).await?;
            let (reached, end) = (having(after + rows.len() as u64), having(paid));
            let items = rows.into_iter().map(|(number, award)| (having(number), self.with_revocation(award))).collect();
            Ok(Excerpt { items, reached, end, complete: is_caught_up || reached == end })
        };
        patiently(read, |excerpt| excerpt.complete, self.awards_catch_up()).await
    }

    /// All of them, or an error.
    pub async fn old_auctions(&self, keys: Vec<AuctionKey>) -> Result<Vec<OldAuction>, StoreError> {
        let read = || measured("read_auctions", self.context.store.auctions(self.shard, keys.clone()));
        let rows = patiently(read, |rows| rows.len() == keys.len(), self.ledgers_catch_up()).await?;
        if rows.len() < keys.len() {
            return Err(StoreError::Unavailable("history is being rebuilt".into()));
        }
        let damaged = |error| StoreError::Damaged(format!("history has a damaged auction: {error}"));
        rows.iter().map(|row| postcard::from_bytes(row).map_err(damaged)).collect()
    }

    pub(super) fn with_revocation(&self, award: Award) -> Award {
        Award { revoked: self.revoked.binary_search(&(award.gift.collection, award.gift.serial)).is_ok(), ..award }
    }

    pub(super) async fn entries(&self, ledger: &Ledger, numbers: Range<u64>) -> Result<Vec<LedgerEntry>, StoreError> {
        gapless(&numbers, self.context.store.ledger(&ledger.owner, numbers.clone()), |entry| entry.number).await
    }

    pub(super) async fn last_entry(&self, ledger: &Ledger) -> Result<Option<LedgerEntry>, StoreError> {
        Ok(self.entries(ledger, ledger.last..ledger.last + 1).await?.pop())
    }

    /// Waits, unless that is pointless. True if the ledgers have caught up.
    pub(super) async fn ledgers_catch_up(&self) -> bool {
        if self.context.burst.is_on() {
            return false;
        }
        self.progress.hurry.notify_one();
        let caught_up = self.progress.ledgers.until(|written| written.position >= self.tip.position);
        timeout_at(self.patient_until, caught_up).await.is_ok()
    }

    async fn awards_catch_up(&self) -> bool {
        timeout_at(self.patient_until, self.progress.awards.until(|position| position >= self.awards_end)).await.is_ok()
    }
}

/// Reads again if the first answer was incomplete and history catches up soon.
pub(super) async fn patiently<Answer, Read: Future<Output = Result<Answer, StoreError>>>(
    read: impl Fn() -> Read,
    is_complete: impl Fn(&Answer) -> bool,
    catch_up: impl Future<Output = bool>,
) -> Result<Answer, StoreError> {
    let answer = read().await?;
    if !is_complete(&answer) && catch_up.await { read().await } else { Ok(answer) }
}

/// Up to `count` numbers over `after`, and up to `last`. A cursor may hold any number.
pub(super) fn following(after: u64, count: usize, last: u64) -> Range<u64> {
    let after = after.min(last);
    after + 1..last.min(after + count as u64) + 1
}

/// The rows with these numbers, up to the first that is missing. The store is not asked for none.
async fn gapless<Row>(
    numbers: &Range<u64>,
    read: impl Future<Output = Result<Vec<Row>, StoreError>>,
    number: fn(&Row) -> u64,
) -> Result<Vec<Row>, StoreError> {
    let mut rows = if numbers.is_empty() { Vec::new() } else { measured("read_history", read).await? };
    rows.truncate(rows.iter().zip(numbers.clone()).take_while(|(row, expected)| number(row) == *expected).count());
    Ok(rows)
}

/// An item beyond the limit shows that there is a next page.
pub(super) fn page<Item, Cursor>(
    mut items: Vec<Item>,
    limit: usize,
    complete: bool,
    cursor: fn(&Item) -> Cursor,
) -> Page<Item, Cursor> {
    let more = items.len() > limit;
    items.truncate(limit);
    Page { next: items.last().filter(|_| more).map(cursor), items, complete }
}
