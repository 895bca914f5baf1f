//! Lets old auctions leave memory, and fetches them from history for the calls that need them.

use futures_util::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use outcry_engine::fact::OldAuction;
use outcry_link::{Query, ToRouter};
use outcry_store::{AuctionKey, StoreError};
use outcry_types::Refusal;
use tokio::time::timeout;

use super::{
    Shard,
    calls::Call,
    reads::{HISTORY_PATIENCE, MOST_AWAITING_HISTORY},
};

#[derive(Default)]
pub struct Fetches(FuturesUnordered<BoxFuture<'static, Fetched>>);

pub struct Fetched {
    call: Call,
    query: Box<Query>,
    auctions: Option<Vec<OldAuction>>,
}

impl Fetches {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `None` at once if there is none.
    pub async fn next(&mut self) -> Option<Fetched> {
        self.0.next().await
    }
}

impl Shard {
    /// One step; false if none is due.
    pub(super) fn age_auctions(&mut self) -> bool {
        let (recent, written) = (self.context.config.recent_auctions, self.progress.ledgers_end());
        self.leaving_since.is_none() && self.engine.age_auctions(recent as usize, self.journal.end(), written)
    }

    /// Tries the call again once history has given these, beside the `known` that it gave before.
    pub(super) fn fetch(&mut self, call: &Call, query: &Query, mut wanted: Vec<AuctionKey>, known: &[OldAuction]) {
        let (call, query, history, known) = (call.clone(), Box::new(query.clone()), self.history(), known.to_vec());
        if self.fetches.0.len() >= MOST_AWAITING_HISTORY {
            return self.take_fetched(Fetched { call, query, auctions: None });
        }
        wanted.sort_unstable();
        wanted.dedup();
        self.gauges.old_auctions_read.increment(wanted.len() as u64);
        let (shard, background) = (self.id, &self.context.runtimes.background);
        let read = self.context.spawn(background, async move {
            let found = timeout(HISTORY_PATIENCE, history.old_auctions(wanted)).await.ok()?;
            if let Err(error @ StoreError::Damaged(_)) = &found {
                tracing::error!(shard, %error, "could not read history");
            }
            Some(known.into_iter().chain(found.ok()?).collect())
        });
        self.fetches.0.push(read.map(|read| Fetched { call, query, auctions: read.ok().flatten().flatten() }).boxed());
    }

    pub(super) fn take_fetched(&mut self, Fetched { call, query, auctions }: Fetched) {
        let Some(auctions) = auctions else {
            let result = Err(Refusal::Unavailable.into());
            return self.reply(&call.connection, ToRouter::Answer { request: call.request, result });
        };
        self.engine.set_time(self.context.clock.now());
        self.try_call_with(&call, &query, &auctions);
    }
}
