//! A user's gifts: those that they paid for, which are in their ledger, and those that others gave them.

use outcry_link::{Page, query::GiftsCursor};
use outcry_store::StoreError;
use outcry_types::{Award, LedgerEntry};

use super::reader::{Ledger, Reader};
use crate::measured::measured;

impl Reader {
    /// Whether history has the gifts that this shard's wallets have paid for, once it has had a moment.
    pub async fn gifts_are_written(&self) -> bool {
        self.progress.has_gifts() || self.ledgers_catch_up().await
    }

    /// Other shards write what the user has received, so `complete` speaks only of what they paid for.
    pub async fn gifts(
        &self,
        ledger: &Ledger,
        mut cursor: GiftsCursor,
        limit: usize,
    ) -> Result<Page<Award, GiftsCursor>, StoreError> {
        let Page { items: captures, next, complete } = self.captures(ledger, cursor.entry, limit).await?;
        let received = self.context.store.received(&ledger.owner.user, cursor.received, limit + 1);
        let mut received = measured("read_history", received).await?.into_iter().peekable();
        let numbered = |capture: &LedgerEntry| Some((capture.number, capture.award()?));
        let (mut paid, mut items) = (captures.iter().filter_map(numbered).peekable(), Vec::new());
        while items.len() < limit {
            let first_paid = paid.peek().map(|(_, award)| award.sale.time);
            if let Some(award) = received.next_if(|award| first_paid.is_none_or(|time| award.sale.time < time)) {
                cursor.received = Some(award.place());
                items.push(self.with_revocation(award));
            } else if let Some((number, award)) = paid.next() {
                cursor.entry = number;
                items.push(self.with_revocation(award));
            } else {
                break;
            }
        }
        let has_more = next.is_some() || paid.peek().is_some() || received.peek().is_some();
        Ok(Page { items, next: has_more.then_some(cursor), complete })
    }
}
