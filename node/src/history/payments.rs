//! Looks up the ids of payments that have left memory. An absent row means money is credited, so it counts only from a
//! history that is surely whole.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use outcry_engine::{Dropped, PaymentDigest};
use outcry_store::{HistoryPart, PaymentRow, StoreError};
use tokio::time::timeout;

use super::Reader;
use crate::measured::measured;

/// A new owner's writer finds its place within this. One that takes longer is rebuilding.
const WRITER_PATIENCE: Duration = Duration::from_secs(1);

impl Reader {
    /// Whether no crash can take back the payments before this position. The stored mark alone would not show that
    /// the writer has since had to start again.
    pub async fn has_payments_before(&self, end: u64) -> Result<bool, StoreError> {
        let Self { context, progress, shard, .. } = self;
        if timeout(WRITER_PATIENCE, progress.ledgers.until(|written| written.position >= end)).await.is_err() {
            return Ok(false);
        }
        if progress.ledgers_mark.load(Relaxed) < end {
            let mark = measured("history_mark", context.store.history_mark(*shard, HistoryPart::Ledgers)).await?;
            progress.ledgers_mark.fetch_max(mark.tip.position, Relaxed);
        }
        Ok(progress.ledgers_mark.load(Relaxed) >= end)
    }

    /// All of these that were dropped, and perhaps others.
    pub async fn payments(
        &self,
        dropped: Dropped,
        mut digests: Vec<PaymentDigest>,
    ) -> Result<Vec<PaymentRow>, StoreError> {
        if !self.has_payments_before(dropped.end).await? {
            return Err(StoreError::Unavailable("history is being rebuilt".into()));
        }
        digests.push(dropped.witness);
        let found = measured("read_payments", self.context.store.payments(self.shard, digests)).await?;
        if !found.iter().any(|&(digest, _)| digest == dropped.witness) {
            return Err(StoreError::Damaged("history has lost the ids of payments: rebuild it".into()));
        }
        Ok(found)
    }
}
