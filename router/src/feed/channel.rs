//! One topic: its subscribers, its newest tick and its recent events, already encoded as frames.

use std::{
    collections::VecDeque,
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use outcry_api::{event::Event, field::Id, message::View};
use outcry_link::Topic;
use outcry_types::{Auction, AuctionEvent, Millis, Tick};
use parking_lot::{Mutex, RwLock};
use slab::Slab;
use tokio::time::Instant;

use super::{
    note::{Cursor, Note},
    schedule::{self, Encoded},
    tick::EncodedTick,
    watcher::{Watcher, Watchers},
};
use crate::output::{Output, Shared};

/// Events are kept for sockets that are behind, up to this size and age. A socket further behind is closed.
const KEPT_BYTES: usize = 1 << 20;
const KEPT_FOR: Duration = Duration::from_secs(30);

pub struct Channel {
    pub topic: Topic,
    /// Whether it is in the fan-out's queue.
    pub(super) is_queued: AtomicBool,
    /// Whether it has more than a tick for its sockets, so that all are woken at once.
    pub(super) is_urgent: AtomicBool,
    /// They are mostly in the order in which they came, which is also how their sockets lie in memory. Beside them is a
    /// copy for the fan-out, until one comes or goes.
    subscribers: Mutex<(Slab<Arc<Watcher>>, Option<Watchers>)>,
    log: RwLock<Log>,
    /// The auction's long schedule, which every subscriber has been sent.
    schedule: Mutex<Option<Box<Encoded>>>,
}

/// Events that a socket has not had are no longer kept, or never arrived.
#[derive(Debug, PartialEq, Eq)]
pub struct Missed;

#[derive(Default)]
struct Log {
    /// The events up to number `last_event`, without gaps.
    events: VecDeque<(Instant, Shared)>,
    event_bytes: usize,
    last_event: u64,
    tick: Option<Arc<EncodedTick>>,
}

impl Channel {
    pub fn new(topic: Topic) -> Self {
        Self {
            topic,
            is_queued: false.into(),
            subscribers: Mutex::default(),
            is_urgent: false.into(),
            log: RwLock::default(),
            schedule: Mutex::default(),
        }
    }

    /// Appends all that is new since `cursor`: every event, and the newest tick. Returns how many ticks it skipped.
    pub fn pull(&self, cursor: &mut Cursor, view: View, out: &mut Output) -> Result<u64, Missed> {
        let log = self.log.read();
        let unread = log.last_event.saturating_sub(cursor.last_event) as usize;
        let first = log.events.len().checked_sub(unread).ok_or(Missed)?;
        let mut events = log.events.range(first..).map(|(_, frame)| frame);
        let mut skipped = 0;
        if let Some(tick) = log.tick.as_ref().filter(|tick| tick.number > cursor.last_tick) {
            let before_tick = tick.after_event.saturating_sub(cursor.last_event) as usize;
            events.by_ref().take(before_tick).for_each(|frame| out.append(frame));
            out.tail.extend_from_slice(tick.frames(view));
            skipped = tick.number - 1 - cursor.last_tick;
        }
        events.for_each(|frame| out.append(frame));
        *cursor = log.end();
        Ok(skipped)
    }

    pub fn has_events_after(&self, cursor: Cursor) -> bool {
        self.log.read().last_event > cursor.last_event
    }

    pub fn newest_tick(&self) -> Option<Arc<EncodedTick>> {
        self.log.read().tick.clone()
    }

    /// The cursor of a socket that has had everything so far.
    pub(super) fn end(&self) -> Cursor {
        self.log.read().end()
    }

    /// Takes the shard's word on how many events there have been. Returns the cursor of a socket that starts here.
    pub(super) fn align(&self, last_event: u64) -> Cursor {
        let mut log = self.log.write();
        log.skip_to(last_event);
        log.end()
    }

    /// The `auction_update` for one who subscribes, in pieces.
    pub(super) fn first_update(&self, auction: Auction, time: Millis) -> Vec<Shared> {
        let mut known = self.schedule.lock();
        match schedule::long(&auction).map(|rounds| (known.get_or_insert_with(|| Encoded::new(rounds).into()), rounds))
        {
            Some((known, rounds)) if known.is(rounds) => {
                known.splice_into(&update_without_rounds(auction, time)).into()
            }
            _ => vec![Event::auction_update(auction, time).to_frame().into()],
        }
    }

    /// Adds an auction's event. It repeats a long schedule only if that has changed.
    pub(super) fn publish(&self, numbered: AuctionEvent) {
        let (number, mut known) = (Some(numbered.number), self.schedule.lock());
        if let outcry_types::Event::StatusChanged(auction) = &numbered.event {
            let rounds = schedule::long(auction);
            if rounds.zip(known.as_ref()).is_some_and(|(rounds, known)| known.is(rounds)) {
                return self.append(number, &update_without_rounds((**auction).clone(), numbered.time));
            }
            *known = rounds.map(|rounds| Encoded::new(rounds).into());
        }
        self.append(number, &numbered.into());
    }

    /// Adds event `number`, or without a number, the next.
    pub(super) fn append(&self, number: Option<u64>, event: &Event<'_>) {
        let frame = event.to_frame().into();
        let mut log = self.log.write();
        let number = number.unwrap_or(log.last_event + 1);
        if number > log.last_event {
            log.skip_to(number - 1);
            log.push(frame);
        }
    }

    pub(super) fn set_tick(&self, tick: Tick) {
        let mut log = self.log.write();
        log.tick = Some(Arc::new(EncodedTick::new(tick, log.tick.as_deref(), log.last_event)));
    }

    /// Leaves a note for each subscriber, without waking any. Returns whether one of them needs waking.
    pub(super) fn tell(&self, note: impl Fn() -> Note) -> bool {
        self.subscribers.lock().0.iter().fold(false, |is_needed, (_, watcher)| {
            watcher.subscriber.leave(note());
            is_needed || !watcher.subscriber.runs_soon()
        })
    }

    /// Returns the subscriber's key.
    pub(super) fn add(&self, watcher: Arc<Watcher>) -> usize {
        let (subscribers, copy) = &mut *self.subscribers.lock();
        *copy = None;
        subscribers.insert(watcher)
    }

    /// Tells all but the newest `most` subscribers that they have been replaced.
    pub(super) fn replace_oldest(&self, most: usize) {
        let mut by_age = self.watchers().to_vec();
        by_age.sort_by_key(|watcher| watcher.came);
        by_age.iter().rev().skip(most).for_each(|watcher| watcher.subscriber.post(Note::Replaced));
    }

    /// Returns how many are left.
    pub(super) fn remove(&self, key: usize) -> usize {
        let (subscribers, copy) = &mut *self.subscribers.lock();
        *copy = None;
        subscribers.remove(key);
        subscribers.len()
    }

    pub(super) fn watchers(&self) -> Watchers {
        let (subscribers, copy) = &mut *self.subscribers.lock();
        copy.get_or_insert_with(|| subscribers.iter().map(|(_, watcher)| watcher.clone()).collect()).clone()
    }
}

impl Log {
    fn end(&self) -> Cursor {
        Cursor { last_event: self.last_event, last_tick: self.tick.as_ref().map_or(0, |tick| tick.number) }
    }

    /// If events up to `last_event` never came, those before them are of no use: whoever needs them has a gap ahead.
    fn skip_to(&mut self, last_event: u64) {
        if last_event > self.last_event {
            (self.events, self.event_bytes, self.last_event) = (VecDeque::new(), 0, last_event);
        }
    }

    fn push(&mut self, frame: Shared) {
        let now = Instant::now();
        while let Some((added, oldest)) = self.events.front()
            && (self.event_bytes > KEPT_BYTES || now > *added + KEPT_FOR)
        {
            self.event_bytes -= oldest.len();
            self.events.pop_front();
        }
        self.event_bytes += frame.len();
        self.last_event += 1;
        self.events.push_back((now, frame));
    }
}

fn update_without_rounds(auction: Auction, server_time: Millis) -> Event<'static> {
    Event::AuctionUpdate { auction_id: Id(auction.id), auction: schedule::without_rounds(auction).into(), server_time }
}

#[cfg(test)]
mod tests {
    use outcry_api::frame::Header;
    use outcry_types::Placed;

    use super::*;

    fn tick(version: u64) -> Tick {
        let placed = vec![Placed { paddle: version, amount: 1, time: 0 }];
        Tick { version, placed, ..Tick::default() }
    }

    fn append(channel: &Channel, number: u64) {
        let event = Event::RoundExtended {
            auction_id: Id(Default::default()),
            round_number: 1,
            round_end_ts: number,
            reason: outcry_api::answer::ExtensionReason::Bid,
        };
        channel.append(Some(number), &event);
    }

    fn pull(channel: &Channel, cursor: &mut Cursor, ticker: bool) -> Result<Vec<String>, Missed> {
        let (mut out, mut seen) = (Output::default(), Vec::new());
        channel.pull(cursor, View { ticker, ..View::default() }, &mut out)?;
        let mut rest = &out.tail[..];
        while let Some(header) = Header::parse(rest).unwrap() {
            seen.push(match serde_json::from_slice(&rest[header.header_bytes..header.frame_bytes()]).unwrap() {
                Event::RoundExtended { round_end_ts, .. } => format!("event {round_end_ts}"),
                Event::BidUpdate(update) => format!("tick {}", update.version),
                _ => "placed".to_owned(),
            });
            rest = &rest[header.frame_bytes()..];
        }
        Ok(seen)
    }

    #[test]
    fn a_slow_socket_skips_ticks_but_no_event() {
        let channel = Channel::new(Topic::List);
        let mut cursor = channel.align(4);
        channel.set_tick(tick(1));
        append(&channel, 5);
        channel.set_tick(tick(2));
        [5, 6].into_iter().for_each(|number| append(&channel, number));
        assert_eq!(pull(&channel, &mut { cursor }, false).unwrap(), ["event 5", "tick 2", "event 6"]);
        assert_eq!(pull(&channel, &mut cursor, true).unwrap(), ["event 5", "placed", "tick 2", "event 6"]);
        assert_eq!(pull(&channel, &mut cursor, true), Ok(vec![]));
    }

    #[test]
    fn a_gap_is_never_silent() {
        let channel = Channel::new(Topic::List);
        let mut cursor = channel.align(1);
        channel.align(1);
        assert_eq!(pull(&channel, &mut cursor, true), Ok(vec![]));
        let mut later = channel.align(2);
        assert_eq!(pull(&channel, &mut cursor, true), Err(Missed));
        append(&channel, 4);
        assert_eq!(pull(&channel, &mut later, true), Err(Missed));
    }

    #[test]
    fn events_are_kept_only_up_to_a_size() {
        let channel = Channel::new(Topic::List);
        let mut cursor = channel.align(0);
        (1..=20_000).for_each(|number| append(&channel, number));
        assert!(channel.log.read().event_bytes < KEPT_BYTES + 200);
        assert_eq!(pull(&channel, &mut cursor, true), Err(Missed));
    }
}
