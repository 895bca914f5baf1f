//! History's marks, each stored only once the rows before it are surely on disk.
//!
//! ScyllaDB answers a plain write up to 10 s before it syncs it. So a mark waits, and it is dropped if meanwhile so many
//! servers went away that a power cut may have taken its rows.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use outcry_types::ShardId;
use parking_lot::Mutex;
use scylla::{cluster::metadata::Strategy, statement::prepared::PreparedStatement};

use crate::{
    HistoryMark, HistoryPart, StoreError,
    batch::Tip,
    scylla::cql::{Cql, bound},
};

const TICK: Duration = Duration::from_secs(1);
/// The servers' 10 s between syncs, the 8 s in which the session notices a dead one, and a margin.
const WAIT_TICKS: u64 = 20;

pub struct Marks {
    cql: Cql,
    insert: PreparedStatement,
    select: PreparedStatement,
    waiting: Mutex<BTreeMap<(ShardId, HistoryPart), Waiting>>,
}

impl Marks {
    pub async fn prepare(cql: &Cql) -> Result<Self, StoreError> {
        // With the position as its timestamp, a former owner's late mark never replaces a further one.
        let insert =
            "INSERT INTO $.marks (shard, part, position, checksum, state) VALUES (?, ?, ?, ?, ?) USING TIMESTAMP ?";
        Ok(Self {
            cql: cql.clone(),
            insert: cql.prepare(insert).await?,
            select: cql.prepare("SELECT position, checksum, state FROM $.marks WHERE shard = ? AND part = ?").await?,
            waiting: Mutex::default(),
        })
    }

    /// Notes that the rows up to `mark` are written. Fails once after an outage, for the caller to [`Self::resume`].
    pub fn reached(&self, shard: ShardId, part: HistoryPart, mark: HistoryMark) -> Result<(), StoreError> {
        if self.waiting.lock().entry((shard, part)).or_default().push(mark) {
            return Ok(());
        }
        Err(self.cql.failed("an outage may have taken the latest history, which must be written again from its mark"))
    }

    /// The stored mark. The caller writes on from there, which makes good whatever an outage took.
    pub async fn resume(&self, shard: ShardId, part: HistoryPart) -> Result<HistoryMark, StoreError> {
        let row: Option<(i64, Vec<u8>, Vec<u8>)> =
            self.cql.rows(&self.select, (i32::from(shard), part.name())).await?.pop();
        self.waiting.lock().entry((shard, part)).or_default().resume();
        let Some((position, checksum, state)) = row else { return Ok(HistoryMark::default()) };
        let checksum = checksum.try_into().map_err(|_| self.cql.foreign_row("marks"))?;
        let tip = Tip { position: position.cast_unsigned(), checksum: u128::from_le_bytes(checksum) };
        Ok(HistoryMark { tip, state })
    }

    /// Stores marks as they come due, for good.
    pub async fn keep(&self) {
        let mut down_before = 0;
        loop {
            tokio::time::sleep(TICK).await;
            let down = self.cql.nodes().iter().filter(|node| !node.is_connected()).count();
            if down > down_before && down >= self.quorum() {
                self.waiting.lock().values_mut().for_each(Waiting::doubt);
            }
            down_before = down;

            let due: Vec<_> =
                self.waiting.lock().iter_mut().filter_map(|(&key, waiting)| Some((key, waiting.tick()?))).collect();
            for ((shard, part), mark) in due {
                let (position, checksum) = (bound(mark.tip.position), mark.tip.checksum.to_le_bytes());
                let row = (i32::from(shard), part.name(), position, checksum, mark.state, position);
                if let Err(error) = self.cql.write(&self.insert, row).await {
                    tracing::debug!(shard, %error, "a history mark is not stored yet");
                    break;
                }
                self.waiting.lock().entry((shard, part)).or_default().due = None;
            }
        }
    }

    /// The fewest servers in one datacenter that hold an acknowledged row.
    fn quorum(&self) -> usize {
        let cluster = self.cql.session.get_cluster_state();
        let factor = match cluster.get_keyspace(&self.cql.keyspace).map(|keyspace| &keyspace.strategy) {
            Some(Strategy::NetworkTopologyStrategy { datacenter_repfactors }) => datacenter_repfactors.values().min(),
            Some(Strategy::SimpleStrategy { replication_factor }) => Some(replication_factor),
            _ => None,
        };
        factor.map_or(1, |factor| factor / 2 + 1)
    }
}

/// The marks of one shard and part that are not stored yet: one for each tick at most.
#[derive(Default)]
struct Waiting {
    ticks: u64,
    /// Each with the tick that it came in.
    marks: VecDeque<(u64, HistoryMark)>,
    due: Option<HistoryMark>,
    trust: Trust,
}

#[derive(Default, Clone, Copy, PartialEq)]
enum Trust {
    #[default]
    Whole,
    /// Rows may be missing, so no later mark counts.
    Doubted,
    /// The same, and the writer has been told.
    Reported,
}

impl Waiting {
    /// False if the writer must go back to the stored mark.
    fn push(&mut self, mark: HistoryMark) -> bool {
        match self.trust {
            Trust::Whole => {
                if self.marks.back().is_some_and(|(tick, _)| *tick == self.ticks) {
                    self.marks.pop_back();
                }
                self.marks.push_back((self.ticks, mark));
            }
            Trust::Doubted => {
                self.trust = Trust::Reported;
                return false;
            }
            Trust::Reported => {}
        }
        true
    }

    /// The mark to store, if any.
    fn tick(&mut self) -> Option<HistoryMark> {
        self.ticks += 1;
        if self.marks.front().is_some_and(|(tick, _)| tick + WAIT_TICKS < self.ticks) {
            self.due = self.marks.pop_front().map(|(_, mark)| mark);
        }
        self.due.clone()
    }

    /// Others read the mark too, so a doubt ends only once the writer has heard of it.
    fn resume(&mut self) {
        if self.trust == Trust::Reported {
            self.trust = Trust::Whole;
        }
    }

    fn doubt(&mut self) {
        self.marks.clear();
        self.trust = Trust::Doubted;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mark(position: u64) -> HistoryMark {
        HistoryMark { tip: Tip { position, checksum: 7 }, state: Vec::new() }
    }

    #[test]
    fn a_mark_comes_due_only_after_the_whole_wait() {
        let mut waiting = Waiting::default();
        for tick in 0..100 {
            assert!(waiting.push(mark(2 * tick)) && waiting.push(mark(2 * tick + 1)));
            assert_eq!(waiting.tick(), tick.checked_sub(WAIT_TICKS).map(|old| mark(2 * old + 1)));
            assert!(waiting.marks.len() as u64 <= WAIT_TICKS);
        }
        assert_eq!((0..WAIT_TICKS).map(|_| waiting.tick()).last(), Some(Some(mark(199))));
    }

    #[test]
    fn no_mark_passes_over_an_outage() {
        let mut waiting = Waiting::default();
        assert!(waiting.push(mark(1)));
        waiting.doubt();
        waiting.resume();
        assert!(!waiting.push(mark(2)));
        assert!(waiting.push(mark(3)));
        assert!((0..2 * WAIT_TICKS).all(|_| waiting.tick().is_none()));
    }
}
