//! What one shard, the writers of its history and its readers tell each other.

use std::collections::VecDeque;

use std::sync::atomic::AtomicU64;

use outcry_link::Bookmark;
use outcry_store::batch::Tip;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::journal::bookmark;

/// Two seconds of a shard at its busiest, so that checking the cursor of one who polls takes no read.
const RECENT_TIPS: usize = 2048;

pub struct Progress {
    journal: Mutex<Journal>,
    /// Where the journal has ended lately, newest first.
    recent: Mutex<VecDeque<Bookmark>>,
    /// The journal has grown.
    pub(super) grown: Notify,
    /// It has grown by a batch that holds a win or a capture.
    pub(super) awarded: Notify,
    /// A reader is waiting, so the ledgers' writer should not gather more first.
    pub(super) hurry: Notify,
    pub(super) ledgers: Written<LedgersWritten>,
    pub(super) awards: Written<u64>,
    /// The furthest that the ledgers' stored mark has been seen to be.
    pub(super) ledgers_mark: AtomicU64,
}

/// The durable part of the journal.
#[derive(Clone, Copy)]
pub(super) struct Journal {
    pub tip: Tip,
    /// No batch from here on holds a win or a capture.
    pub awards_end: u64,
    /// The first that does, of those that the awards' writer has not been told of.
    pub awards_start: Option<Tip>,
}

/// How far a part of history can be read.
#[derive(Default)]
pub(super) struct Written<State> {
    state: Mutex<State>,
    /// Wakes readers in order. A watch channel would wake them at random, and a simulation could not be replayed.
    advanced: Notify,
}

#[derive(Default, Clone, Copy)]
pub(super) struct LedgersWritten {
    pub position: u64,
    /// Before this position, the indexes are whole too: no lock that is missing from them still awaits its verdict.
    pub indexed: u64,
    /// How many messages the shard had received by then.
    pub received: u64,
}

impl Progress {
    pub fn new(tip: Tip) -> Self {
        Self {
            journal: Mutex::new(Journal { tip, awards_end: tip.position, awards_start: None }),
            recent: Mutex::new([bookmark(tip)].into()),
            grown: Notify::new(),
            awarded: Notify::new(),
            hurry: Notify::new(),
            ledgers: Written::default(),
            awards: Written::default(),
            ledgers_mark: AtomicU64::new(0),
        }
    }

    /// The ledgers have every batch before this one.
    pub fn ledgers_end(&self) -> u64 {
        self.ledgers.get().position
    }

    /// The position after the last durable batch.
    pub fn end(&self) -> u64 {
        self.journal().tip.position
    }

    /// Whether the ledgers have every capture.
    pub fn has_gifts(&self) -> bool {
        self.ledgers.get().position >= self.journal().awards_end
    }

    /// One more batch is durable. The shard says whether it holds a win or a capture, so that no other is read twice.
    pub fn committed(&self, tip: Tip, has_awards: bool) {
        let (mut journal, mut recent) = (self.journal.lock(), self.recent.lock());
        recent.truncate(RECENT_TIPS - 1);
        recent.push_front(bookmark(tip));
        let before = std::mem::replace(&mut journal.tip, tip);
        if has_awards {
            journal.awards_start.get_or_insert(before);
            journal.awards_end = tip.position;
            self.awarded.notify_one();
        }
        self.grown.notify_one();
    }

    /// What a bookmark that has seen this many batches must hold, if that was lately.
    pub(super) fn recent_checksum(&self, batches: u64) -> Option<u32> {
        let recent = self.recent.lock();
        Some(recent[recent.binary_search_by(|tip| batches.cmp(&tip.batches)).ok()?].checksum)
    }

    pub(super) fn journal(&self) -> Journal {
        *self.journal.lock()
    }

    /// The journal, for the awards' writer.
    pub(super) fn take_journal(&self) -> Journal {
        let mut journal = self.journal.lock();
        Journal { awards_start: journal.awards_start.take(), ..*journal }
    }
}

impl<State: Copy> Written<State> {
    pub fn get(&self) -> State {
        *self.state.lock()
    }

    pub fn set(&self, state: State) {
        *self.state.lock() = state;
        self.advanced.notify_waiters();
    }

    pub async fn until(&self, is_enough: impl Fn(State) -> bool) {
        loop {
            let advanced = self.advanced.notified();
            if is_enough(self.get()) {
                return;
            }
            advanced.await;
        }
    }
}
