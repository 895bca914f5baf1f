//! One socket's subscription to one channel, as far as others than the socket's own task need to see it.

use std::sync::Arc;

use outcry_api::message::View;
use outcry_types::{Standing, Tick};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::{
    note::{Cursor, Subscriber},
    outlet::Outlet,
    tick::EncodedTick,
};

pub type Watchers = Arc<[Arc<Watcher>]>;

pub struct Watcher {
    pub(super) subscriber: Subscriber,
    pub(super) came: Instant,
    outlet: Arc<Mutex<Outlet>>,
    /// Whoever needs both locks takes the outlet's first.
    pub progress: Mutex<Progress>,
}

#[derive(Default)]
pub struct Progress {
    /// `None` until the first state is written, and once the socket has left.
    pub cursor: Option<Cursor>,
    pub view: View,
    /// From then on, the task may have something of its own to write with a tick.
    pub wants_tick_from: Option<Instant>,
    /// The bidder's active bid, and whether they were last told that it is winning.
    pub bid: Option<(Standing, bool)>,
}

impl Watcher {
    pub(super) fn new(subscriber: Subscriber, outlet: Arc<Mutex<Outlet>>) -> Self {
        Self { subscriber, came: Instant::now(), outlet, progress: Mutex::default() }
    }

    /// Whether its bid has started or stopped winning.
    pub(super) fn has_crossed_line(&self, tick: &Tick) -> bool {
        self.progress.lock().bid.is_some_and(|(place, was_winning)| tick.is_winning(place) != was_winning)
    }

    /// Writes the tick straight to the socket if nothing else is due there, and otherwise leaves it to the socket's
    /// task. Returns how many ticks the socket has skipped.
    pub(super) fn send(&self, tick: &EncodedTick, now: Instant) -> u64 {
        let Some(mut outlet) = self.outlet.try_lock() else { return self.wake() };
        let mut progress = self.progress.lock();
        let Progress { view, wants_tick_from, .. } = *progress;
        // A socket that is stuck takes the newest tick by itself when it can write again.
        let Some(cursor) = progress.cursor.as_mut().filter(|it| it.last_tick < tick.number && outlet.is_clear) else {
            return 0;
        };
        let has_own_news = wants_tick_from.is_some_and(|time| now >= time) || !self.subscriber.is_empty();
        let is_plain = !has_own_news && cursor.last_event == tick.after_event;
        let skipped =
            if is_plain { tick.number - 1 - std::mem::replace(&mut cursor.last_tick, tick.number) } else { 0 };
        drop(progress);
        if !(is_plain && outlet.write(tick.frames(view), now)) {
            drop(outlet);
            self.wake();
        }
        skipped
    }

    /// Wakes the task, unless it has taken its notes meanwhile.
    pub(super) fn remind(&self) {
        if !self.subscriber.is_empty() {
            self.subscriber.wake();
        }
    }

    fn wake(&self) -> u64 {
        self.subscriber.wake();
        0
    }
}
