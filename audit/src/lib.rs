//! Checks a store from its journals alone.
//!
//! The audit shares only the encoding of facts with the engine, and keeps its own plain reckoning. It reads all the
//! journals side by side, and takes a batch once the other shards have done all that the batch depends on. So each
//! message can be held against its effect, and the result is right on a store that was killed or is still running.

mod auction;
mod book;
mod catalog;
mod context;
mod locks;
mod messages;
mod report;
mod shard;
mod story;
mod wallets;

use outcry_store::{
    Store, StoreError,
    batch::{Batch, Reader, Tip},
};
use outcry_types::{AuctionId, ShardId};
pub use report::Report;

use crate::{
    context::{Broken, Context},
    shard::{Shard, Step},
};

/// Audits every journal, and tells the story of one auction if asked. Damage is a fault in the report; an error means
/// that the store could not be read, or does not hold that auction.
pub async fn run(store: &dyn Store, story: Option<AuctionId>) -> Result<Report, StoreError> {
    let mut context = Context::new(store.shards(), story);
    let mut journals: Vec<Journal> = (0..store.shards()).map(Journal::new).collect();
    let mut progress = true;
    while std::mem::take(&mut progress) {
        for shard in 0..store.shards() {
            context.shard = shard;
            let journal = &mut journals[usize::from(shard)];
            progress |= journal.advance(store, &mut context).await?;
            if let Some(Waiting { peer, .. }) = journal.waiting {
                progress |= !std::mem::replace(&mut journals[usize::from(peer)].awaited, true);
            }
        }
    }
    // A journal that waits for a broken one is not to blame, and most others soon wait too.
    let any_broken = journals.iter().any(|journal| journal.broken);
    for (shard, journal) in (0..).zip(&journals) {
        if !any_broken && let Some(Waiting { peer, batch: Batch { position, .. } }) = journal.waiting {
            (context.shard, context.position) = (shard, position);
            context
                .stop(Broken(format!("it is ahead of shard {peer}, whose journal lacks what this batch depends on")));
        }
    }
    let mut report = Report { messages_on_their_way: context.messages_on_their_way(), ..context.report };
    report.story = journals.into_iter().find_map(|journal| journal.state.catalog.into_story());
    match story {
        Some(id) if report.story.is_none() && report.holds() => {
            Err(StoreError::Refused(format!("the journals are sound, but hold no auction {id}")))
        }
        _ => Ok(report),
    }
}

struct Journal {
    state: Shard,
    reader: Reader,
    waiting: Option<Waiting>,
    /// Once its end has been seen, a journal that still grows is followed only as far as another depends on it.
    end_seen: bool,
    awaited: bool,
    broken: bool,
}

/// A batch that depends on more of `peer`'s journal than has been checked.
struct Waiting {
    peer: ShardId,
    batch: Batch,
}

impl Journal {
    fn new(shard: ShardId) -> Self {
        let reader = Reader::new(shard, Tip::default());
        Self { state: Shard::default(), reader, waiting: None, end_seen: false, awaited: false, broken: false }
    }

    /// Reads and checks some batches; false if nothing changed.
    async fn advance(&mut self, store: &dyn Store, context: &mut Context) -> Result<bool, StoreError> {
        match self.check_some(store, context).await {
            Err(StoreError::Damaged(fault)) => {
                context.report.stop(fault);
                self.broken = true;
                Ok(true)
            }
            other => other,
        }
    }

    async fn check_some(&mut self, store: &dyn Store, context: &mut Context) -> Result<bool, StoreError> {
        if self.waiting.is_none() && self.is_wanted() && !self.reader.fetch(store).await? {
            self.end_seen = true;
        }
        let mut progress = false;
        while self.is_wanted()
            && let Some(batch) = self.take_batch()?
        {
            context.position = batch.position;
            match self.state.check_batch(context, &batch) {
                Ok(Step::WaitsFor(peer)) => {
                    self.waiting = Some(Waiting { peer, batch });
                    break;
                }
                Ok(Step::Done) => self.awaited = false,
                Err(broken) => {
                    context.stop(broken);
                    self.broken = true;
                }
            }
            progress = true;
        }
        Ok(progress)
    }

    fn take_batch(&mut self) -> Result<Option<Batch>, StoreError> {
        match self.waiting.take() {
            Some(Waiting { batch, .. }) => Ok(Some(batch)),
            None => self.reader.take(),
        }
    }

    fn is_wanted(&self) -> bool {
        !self.broken && (!self.end_seen || self.awaited)
    }
}
