//! Wakes the sockets that have urgent news, a few at a time, and hands ticks to the sweeper. It also gathers
//! the sockets' questions about their bids into batches.

use std::{
    collections::VecDeque,
    sync::{Arc, atomic::Ordering},
};

use outcry_link::query::GetPositions;
use outcry_types::{Stake, limits};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{
    channel::Channel,
    note::{Note, Subscriber},
    sweeper::Sweeper,
};
use crate::upstream::Upstream;

/// Sockets woken before other work gets a turn. Their writes take under a millisecond, which a bid may have to wait.
const SLICE_SOCKETS: usize = 64;

/// Looking at this many for a crossing of the line takes as long as one write.
const LOOKS_PER_WAKE: usize = 64;

pub struct Fanout {
    pub sweeper: Sweeper,
    /// Each channel at most once.
    changed: Mutex<VecDeque<Arc<Channel>>>,
    /// At most one for each subscription.
    questions: Mutex<Vec<(Stake, Subscriber)>>,
    has_work: Notify,
}

impl Fanout {
    pub fn new(sweeper: Sweeper) -> Arc<Self> {
        Arc::new(Self { sweeper, changed: Mutex::default(), questions: Mutex::default(), has_work: Notify::new() })
    }

    /// For what must never thin out.
    pub fn wake(&self, channel: &Arc<Channel>) {
        channel.is_urgent.store(true, Ordering::Release);
        self.spread_tick(channel);
    }

    /// Only those whose bid has started or stopped winning are woken for it.
    pub fn spread_tick(&self, channel: &Arc<Channel>) {
        if !channel.is_queued.swap(true, Ordering::AcqRel) {
            self.changed.lock().push_back(channel.clone());
            self.has_work.notify_one();
        }
    }

    pub fn ask_position(&self, stake: Stake, subscriber: &Subscriber) {
        self.questions.lock().push((stake, subscriber.clone()));
        self.has_work.notify_one();
    }

    fn next_channel(&self) -> Option<Arc<Channel>> {
        let channel = self.changed.lock().pop_front()?;
        channel.is_queued.swap(false, Ordering::AcqRel);
        Some(channel)
    }
}

pub async fn run(fanout: Arc<Fanout>, upstream: Arc<Upstream>) {
    let mut work = 0;
    loop {
        fanout.has_work.notified().await;
        // More channels or questions are probably about to follow.
        tokio::task::yield_now().await;
        while let Some(channel) = fanout.next_channel() {
            let (is_urgent, watchers) = (channel.is_urgent.swap(false, Ordering::AcqRel), channel.watchers());
            let tick = channel.newest_tick().filter(|_| !is_urgent);
            if tick.is_some() {
                fanout.sweeper.sweep(Some(&channel), &watchers);
            }
            for watcher in watchers.iter() {
                work += 1;
                if tick.as_ref().is_none_or(|newest| watcher.has_crossed_line(&newest.tick)) {
                    watcher.subscriber.wake();
                    work += LOOKS_PER_WAKE;
                }
                if work >= SLICE_SOCKETS * LOOKS_PER_WAKE {
                    work = 0;
                    tokio::task::yield_now().await;
                    send_questions(&fanout, &upstream);
                }
            }
        }
        send_questions(&fanout, &upstream);
    }
}

fn send_questions(fanout: &Fanout, upstream: &Upstream) {
    let mut questions = std::mem::take(&mut *fanout.questions.lock());
    questions.sort_unstable_by_key(|(stake, _)| stake.bid.auction);
    let by_auction = questions.chunk_by(|(first, _), (second, _)| first.bid.auction == second.bid.auction);
    for batch in by_auction.flat_map(|questions| questions.chunks(limits::BATCH_ITEMS)) {
        let auction = batch[0].0.bid.auction;
        let (stakes, subscribers): (_, Vec<_>) = batch.iter().cloned().unzip();
        upstream.call(GetPositions { auction, stakes }, move |answer| {
            let bids = answer.unwrap_or_default();
            for (index, subscriber) in subscribers.iter().enumerate() {
                subscriber.post(Note::Position { auction, bid: bids.get(index).copied() });
            }
        });
    }
}
