//! Answers everyone's ledger and the events from the journal itself, and says whether a bookmark belongs to it.

use std::time::Duration;

use outcry_engine::Fact;
use outcry_link::{Bookmark, Excerpt, Filter, Search};
use outcry_store::{
    StoreError,
    batch::{Batch, Tip},
};
use outcry_types::{LedgerEntry, LogEvent, Millis, limits};
use tokio::time::Instant;

use super::{
    reader::Reader,
    summaries::{FAN_OUT, LEVELS, List, Summary, span_batches},
};
use crate::measured::measured;

/// A search that has found something ends after this long, with a short page.
const SEARCH_FOR_MORE: Duration = Duration::from_millis(500);
/// One that has found nothing says how far it came, well before its read is given up.
const SEARCH_FOR_ANY: Duration = Duration::from_secs(2);

/// For each level, the summaries that one search read last.
type Runs = [Option<Run>; LEVELS as usize];

/// What history has of [`FAN_OUT`] summaries in a row, each with its number.
struct Run {
    first: u64,
    summaries: Vec<(u64, Summary)>,
}

/// The bookmark of a reader who has seen all before `tip`.
pub(super) fn bookmark(tip: Tip) -> Bookmark {
    Bookmark { batches: tip.position, checksum: tip.checksum as u32, passed: 0 }
}

impl Reader {
    /// Whether this journal is the one that the bookmark was made in, as far as it points.
    pub async fn knows(&self, mark: Bookmark) -> Result<bool, StoreError> {
        let Some(last) = mark.batches.checked_sub(1) else { return Ok(true) };
        if mark.batches > self.tip.position {
            return Ok(false);
        }
        let checksum = match self.progress.recent_checksum(mark.batches) {
            Some(checksum) => checksum,
            None => {
                let first = self.context.windows.read(&*self.context.store, self.shard, last).await?.swap_remove(0);
                Tip::open_alone(self.shard, last, first)?.1.checksum as u32
            }
        };
        Ok(checksum == mark.checksum)
    }

    pub async fn all_entries(&self, search: Search) -> Result<Excerpt<LedgerEntry>, StoreError> {
        let pick = |fact: &Fact<'_>, time, position, filter: &Filter| {
            let entry = fact.ledger_entry(time, position)?;
            filter.takes(entry.kind as u8, entry.auction, time).then(|| entry.into_owned())
        };
        self.search(List::Ledger, search, pick).await
    }

    pub async fn events(&self, search: Search) -> Result<Excerpt<(Millis, LogEvent)>, StoreError> {
        let pick = |fact: &Fact<'_>, time, _, filter: &Filter| {
            fact.log_subject().filter(|&(kind, auction)| filter.takes(kind as u8, auction, time))?;
            Some((time, fact.log_event(time)?))
        };
        self.search(List::Events, search, pick).await
    }

    /// `pick` is given each fact with its time and position.
    async fn search<Item>(
        &self,
        list: List,
        Search { after, until, filter, limit }: Search,
        pick: fn(&Fact<'_>, Millis, u64, &Filter) -> Option<Item>,
    ) -> Result<Excerpt<Item>, StoreError> {
        let end = until.filter(|until| until.batches <= self.tip.position).unwrap_or(bookmark(self.tip));
        let (started, limit) = (Instant::now(), limit.clamp(1, limits::PAGE_ITEMS) as usize);
        let (mut items, mut runs, mut fetched) = (Vec::new(), Runs::default(), Vec::new().into_iter());
        let mut position = after.batches.saturating_sub((after.passed > 0).into());
        while position < end.batches {
            if let Some(batches) = self.unwanted(position, list, &filter, &mut runs).await? {
                position += batches;
                fetched.nth(batches as usize - 1);
                continue;
            }
            let Some(bytes) = fetched.next() else {
                fetched = self.context.windows.read(&*self.context.store, self.shard, position).await?.into_iter();
                continue;
            };
            let (Batch { format, facts, .. }, tip) = Tip::open_alone(self.shard, position, bytes)?;
            let (mut time, seen) = (0, if tip.position == after.batches { after.passed } else { 0 });
            for (passed, fact) in (1..).zip(Fact::decode_all(format, &facts)) {
                match fact.map_err(|error| StoreError::damaged_batch(self.shard, position, error))? {
                    Fact::Time(now) => time = now,
                    _ if passed <= seen => {}
                    fact => {
                        let Some(item) = pick(&fact, time, position, &filter) else { continue };
                        let reached = Bookmark { passed, ..bookmark(tip) };
                        items.push((reached, item));
                        if items.len() == limit {
                            return Ok(Excerpt { items, reached, end, complete: true });
                        }
                    }
                }
            }
            position += 1;
            let complete = !items.is_empty();
            if position < end.batches && started.elapsed() > if complete { SEARCH_FOR_MORE } else { SEARCH_FOR_ANY } {
                return Ok(Excerpt { items, reached: bookmark(tip), end, complete });
            }
            // The writer of awards shares these threads.
            tokio::task::yield_now().await;
        }
        Ok(Excerpt { items, reached: end, end, complete: true })
    }

    /// The length of the longest span that starts at `position` and is known to hold nothing for the filter. A span
    /// whose summary is not written yet is searched, so no answer waits for history.
    async fn unwanted(
        &self,
        position: u64,
        list: List,
        filter: &Filter,
        runs: &mut Runs,
    ) -> Result<Option<u64>, StoreError> {
        for level in (0..LEVELS).rev() {
            let batches = span_batches(level);
            if !position.is_multiple_of(batches) || position + batches > self.tip.position {
                continue;
            }
            let (number, run) = (position / batches, &mut runs[usize::from(level)]);
            let first = number - number % FAN_OUT;
            let Run { summaries, .. } = match run.take().filter(|run| run.first == first) {
                Some(known) => run.insert(known),
                None => run.insert(Run { first, summaries: self.summaries(level, first).await? }),
            };
            if summaries.iter().any(|(its, summary)| *its == number && !summary.may_hold(list, filter)) {
                return Ok(Some(batches));
            }
        }
        Ok(None)
    }

    async fn summaries(&self, level: u8, first: u64) -> Result<Vec<(u64, Summary)>, StoreError> {
        let rows = measured("read_history", self.context.store.summaries(self.shard, level, first..first + FAN_OUT));
        let summaries = rows.await?.into_iter().map(|row| Ok((row.number, postcard::from_bytes(&row.contents)?)));
        (summaries.collect::<postcard::Result<_>>())
            .map_err(|error| StoreError::Damaged(format!("a summary in history cannot be read: {error}")))
    }
}
