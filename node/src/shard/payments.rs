//! Lets old payments' ids go once history holds them, and asks history before a payment that may repeat one.

use std::time::Duration;

use futures_util::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use outcry_engine::Dropped;
use outcry_link::Query;
use outcry_store::{PaymentRow, StoreError};
use tokio::time::{Instant, sleep, timeout};

use super::{
    Shard,
    calls::Call,
    reads::{HISTORY_PATIENCE, MOST_AWAITING_HISTORY},
};

/// How often history's mark is read while ids wait for it, and how often a failure is logged.
const RETRY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Payments {
    errands: FuturesUnordered<BoxFuture<'static, Errand>>,
    /// Whether one of them is for the mark.
    is_ageing: bool,
    warned_at: Option<Instant>,
}

pub enum Errand {
    /// History holds the older ids durably.
    MayAge,
    LookedUp {
        call: Call,
        query: Box<Query>,
        dropped: Dropped,
        found: Result<Vec<PaymentRow>, StoreError>,
    },
}

impl Payments {
    pub fn lookups(&self) -> usize {
        self.errands.len() - usize::from(self.is_ageing)
    }

    /// `None` at once if there is no errand.
    pub async fn next(&mut self) -> Option<Errand> {
        self.errands.next().await
    }
}

impl Shard {
    /// Takes a call that may carry payments.
    pub(super) fn take_payments(&mut self, call: Call, query: Query) {
        let digests = match &query {
            Query::Pay(it) => self.engine.doubtful_payments(it.payments.iter().map(|it| (&*it.user, &*it.request_id))),
            Query::ChargeBack(it) => {
                self.engine.doubtful_payments([(&*it.chargeback.user, &*it.chargeback.request_id)].into_iter())
            }
            _ => unreachable!("a query without payments"),
        };
        let Some(dropped) = self.engine.dropped_payments().filter(|_| !digests.is_empty()) else {
            return self.pay(&call, &query, Some(Vec::new()));
        };
        if self.payments.lookups() >= MOST_AWAITING_HISTORY {
            return self.pay(&call, &query, None);
        }
        self.gauges.payments_looked_up.increment(digests.len() as u64);
        let history = self.history();
        let look_up = async move {
            let found = timeout(HISTORY_PATIENCE, history.payments(dropped, digests)).await;
            let found = found.unwrap_or_else(|_| Err(StoreError::Unavailable("history did not answer in time".into())));
            Errand::LookedUp { call, query: query.into(), dropped, found }
        };
        self.payments.errands.push(look_up.boxed());
    }

    pub(super) fn finish_errand(&mut self, errand: Errand) {
        self.engine.set_time(self.context.clock.now());
        match errand {
            Errand::MayAge => {
                self.payments.is_ageing = false;
                self.engine.age_payments(self.journal.end(), self.context.config.recent_payments);
            }
            // Ids that were held when history was asked may have left since.
            Errand::LookedUp { call, query, dropped, found: Ok(_) }
                if self.engine.dropped_payments() != Some(dropped) =>
            {
                self.take_payments(call, *query);
            }
            Errand::LookedUp { call, query, found, .. } => {
                if let Err(error) = &found
                    && self.payments.warned_at.is_none_or(|time| time.elapsed() >= RETRY)
                {
                    self.payments.warned_at = Some(Instant::now());
                    tracing::warn!(shard = self.id, %error, "refusing payments that may repeat old ones");
                }
                self.pay(&call, &query, found.ok());
            }
        }
    }

    pub(super) fn age_payments_if_due(&mut self) {
        if self.payments.is_ageing || self.engine.recent_payments() < self.context.config.recent_payments.into() {
            return;
        }
        let (history, end) = (self.history(), self.engine.older_payments_end());
        let wait = async move {
            // The ledgers' writer reports a store that fails.
            while !history.has_payments_before(end).await.unwrap_or(false) {
                sleep(RETRY).await;
            }
            Errand::MayAge
        };
        self.payments.is_ageing = true;
        self.payments.errands.push(wait.boxed());
    }

    /// Without `found`, the payments that may repeat an old one are refused.
    fn pay(&mut self, call: &Call, query: &Query, found: Option<Vec<PaymentRow>>) {
        self.gauges.payment_lookups_failed.increment(found.is_none().into());
        self.engine.recall_payments(found);
        self.try_call(call, query);
        self.engine.recall_payments(None);
    }
}
