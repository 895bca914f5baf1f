//! Checks a store from its journals alone.
//!
//! The audit shares only the encoding of facts with the engine, and keeps its own plain reckoning. It reads all the
//! journals side by side, and takes a batch once the other shards have done all that the batch depends on. So each
//! message can be held against its effect, and the result is right on a store that was killed or is still running.

mod auction;
mod book;
mod catalog;
mod desk;
mod report;
mod shard;
mod story;
mod wallets;

use std::collections::VecDeque;

use bytes::Bytes;
use outcry_model::{AuctionId, ShardId};
use outcry_store::{Store, StoreError, batch::Tip};
pub use report::Report;

use crate::{
    desk::{Broken, Desk},
    shard::{Shard, Step},
};

/// Audits every journal, and tells the story of one auction if asked. Damage is a fault in the report; an error means
/// that the store could not be read, or does not hold that auction.
pub async fn run(store: &dyn Store, story: Option<AuctionId>) -> Result<Report, StoreError> {
    let mut desk = Desk::new(store.shards(), story);
    let mut journals: Vec<Journal> = (0..store.shards()).map(|_| Journal::default()).collect();
    let mut progress = true;
    while std::mem::take(&mut progress) {
        for shard in 0..store.shards() {
            desk.shard = shard;
            let journal = &mut journals[usize::from(shard)];
            progress |= journal.advance(store, &mut desk).await?;
            if let Some(peer) = journal.waits_for {
                progress |= !std::mem::replace(&mut journals[usize::from(peer)].awaited, true);
            }
        }
    }
    // A journal that waits for a broken one is not to blame, and most others soon wait too.
    let any_broken = journals.iter().any(|journal| journal.broken);
    for (shard, journal) in (0..).zip(&journals) {
        if let (Some(peer), Some(&(position, _)), false) = (journal.waits_for, journal.unchecked.front(), any_broken) {
            (desk.shard, desk.position) = (shard, position);
            desk.stop(Broken(format!("it is ahead of shard {peer}, whose journal lacks what this batch depends on")));
        }
    }
    let mut report = Report { messages_on_their_way: desk.messages_on_their_way(), ..desk.report };
    report.story = journals.into_iter().find_map(|journal| journal.state.catalog.into_story());
    match story {
        Some(id) if report.story.is_none() && report.holds() => {
            Err(StoreError::Refused(format!("the journals are sound, but hold no auction {id}")))
        }
        _ => Ok(report),
    }
}

#[derive(Default)]
struct Journal {
    state: Shard,
    tip: Tip,
    unchecked: VecDeque<(u64, Bytes)>,
    /// Once its end has been seen, a journal that still grows is followed only as far as another depends on it.
    end_seen: bool,
    waits_for: Option<ShardId>,
    awaited: bool,
    broken: bool,
}

impl Journal {
    /// Reads and checks some batches; false if nothing changed.
    async fn advance(&mut self, store: &dyn Store, desk: &mut Desk) -> Result<bool, StoreError> {
        if self.unchecked.is_empty() && self.is_wanted() {
            match self.tip.read(store, desk.shard).await {
                Ok(batches) => self.unchecked.extend(batches),
                Err(StoreError::Damaged(fault)) => {
                    desk.report.stop(fault);
                    self.broken = true;
                }
                Err(error) => return Err(error),
            }
            self.end_seen |= self.unchecked.is_empty();
        }
        let before = self.unchecked.len();
        while let Some((position, facts)) = self.unchecked.front()
            && self.is_wanted()
        {
            (desk.position, self.waits_for) = (*position, None);
            match self.state.check_batch(desk, facts) {
                Ok(Step::WaitsFor(peer)) => {
                    self.waits_for = Some(peer);
                    break;
                }
                Ok(Step::Done) => self.awaited = false,
                Err(broken) => {
                    desk.stop(broken);
                    self.broken = true;
                }
            }
            self.unchecked.pop_front();
        }
        Ok(self.unchecked.len() < before)
    }

    fn is_wanted(&self) -> bool {
        !self.broken && (!self.end_seen || self.awaited)
    }
}
