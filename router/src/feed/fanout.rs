//! Wakes a channel's sockets a few at a time, and gathers their questions about rank into batches.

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
};
use crate::upstream::Upstream;

/// Sockets woken before other work gets a turn. Their writes take about a millisecond, which a bid may have to wait.
const SLICE_SOCKETS: usize = 104;

#[derive(Default)]
pub struct Fanout {
    /// Each channel at most once.
    changed: Mutex<VecDeque<Arc<Channel>>>,
    /// At most one for each subscription.
    questions: Mutex<Vec<(Stake, Subscriber)>>,
    has_work: Notify,
}

impl Fanout {
    pub fn wake(&self, channel: &Arc<Channel>) {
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

/// If a sweep takes longer than a tick, the next starts late, and sockets get fewer ticks but always the newest.
pub async fn run(fanout: Arc<Fanout>, upstream: Arc<Upstream>) {
    let mut woken = 0;
    loop {
        fanout.has_work.notified().await;
        // More channels or questions are probably about to follow.
        tokio::task::yield_now().await;
        while let Some(channel) = fanout.next_channel() {
            let mut next = Some(0);
            while let Some(first) = next {
                let count;
                (count, next) = channel.wake_some(first, SLICE_SOCKETS - woken);
                woken = (woken + count) % SLICE_SOCKETS;
                if woken == 0 {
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
