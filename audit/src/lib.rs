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

use outcry_engine::Fact;
use outcry_store::{
    StoreError,
    batch::{Batch, Journals, Reader, Tip},
};
use outcry_types::{AuctionId, Millis, ShardId};
pub use report::Report;

use crate::{
    context::{Broken, Context},
    shard::{Shard, Step},
};

/// Audits every journal, and tells the story of one auction if asked. Damage is a fault in the report; an error means
/// that the store could not be read, or does not hold that auction.
pub async fn run(store: &(impl Journals + ?Sized), story: Option<AuctionId>) -> Result<Report, StoreError> {
    run_on(store, Scope { story, ..Scope::default() }, |_| {}).await
}

/// How much of some journals is audited.
#[derive(Debug, Clone, Copy, Default)]
pub struct Scope {
    pub story: Option<AuctionId>,
    /// Whether they are copies that were not made at one moment. One may then be ahead of another, and the audit stops
    /// at the latest cut at which they agree.
    pub is_copy: bool,
    /// A copy is also cut before its first batch that is later than this.
    pub until: Option<Millis>,
}

/// The same, showing the findings so far as it goes. [`Report::cut`] says how far it came.
pub async fn run_on(
    store: &(impl Journals + ?Sized),
    Scope { story, is_copy, until }: Scope,
    mut show: impl FnMut(&Report),
) -> Result<Report, StoreError> {
    let mut context = Context::new(store.count(), story);
    let mut journals: Vec<Journal> = (0..store.count()).map(|shard| Journal::new(shard, until)).collect();
    let mut progress = true;
    while std::mem::take(&mut progress) {
        show(&context.report);
        for shard in 0..store.count() {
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
        if !any_broken
            && !is_copy
            && let Some(Waiting { peer, batch: Batch { position, .. } }) = journal.waiting
        {
            (context.shard, context.position) = (shard, position);
            context
                .stop(Broken(format!("it is ahead of shard {peer}, whose journal lacks what this batch depends on")));
        }
    }
    let mut report = Report { messages_on_their_way: context.messages_on_their_way(), ..context.report };
    report.cut = journals.iter().map(|journal| journal.checked).collect();
    report.time = journals.iter().map(|journal| journal.state.now).max().unwrap_or(0);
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
    /// Past the last batch that has been checked.
    checked: Tip,
    until: Option<Millis>,
    is_past_until: bool,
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
    fn new(shard: ShardId, until: Option<Millis>) -> Self {
        let reader = Reader::new(shard, Tip::default());
        Self {
            state: Shard::default(),
            reader,
            checked: Tip::default(),
            until,
            is_past_until: false,
            waiting: None,
            end_seen: false,
            awaited: false,
            broken: false,
        }
    }

    /// Reads and checks some batches; false if nothing changed.
    async fn advance(&mut self, store: &(impl Journals + ?Sized), context: &mut Context) -> Result<bool, StoreError> {
        match self.check_some(store, context).await {
            Err(StoreError::Damaged(fault)) => {
                context.report.stop(fault);
                self.broken = true;
                Ok(true)
            }
            other => other,
        }
    }

    async fn check_some(
        &mut self,
        store: &(impl Journals + ?Sized),
        context: &mut Context,
    ) -> Result<bool, StoreError> {
        if self.waiting.is_none() && self.is_wanted() && !self.reader.fetch(store).await? {
            self.end_seen = true;
        }
        let mut progress = false;
        while self.is_wanted()
            && let Some(batch) = self.take_batch()?
        {
            if self.until.is_some_and(|until| Fact::time_after(batch.format, &batch.facts) > until) {
                self.is_past_until = true;
                break;
            }
            context.position = batch.position;
            match self.state.check_batch(context, &batch) {
                Ok(Step::WaitsFor(peer)) => {
                    self.waiting = Some(Waiting { peer, batch });
                    break;
                }
                Ok(Step::Done) => (self.awaited, self.checked) = (false, self.reader.tip()),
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
        !self.broken && !self.is_past_until && (!self.end_seen || self.awaited)
    }
}
