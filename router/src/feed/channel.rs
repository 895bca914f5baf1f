//! One topic: its subscribers, its newest tick and its recent events, already encoded as frames.

use std::{
    collections::VecDeque,
    sync::atomic::{AtomicBool, AtomicU64, Ordering},
    time::Duration,
};

use outcry_api::{event::Event, field::Id};
use outcry_link::Topic;
use outcry_types::{Auction, AuctionEvent, Millis, Standing, Tick};
use parking_lot::{Mutex, RwLock};
use slab::Slab;
use tokio::time::Instant;

use super::{
    note::{Cursor, Note, Subscriber},
    schedule::{self, Encoded},
};
use crate::output::{Output, Shared};

/// Events are kept for sockets that are behind, up to this size and age. A socket further behind is closed.
const KEPT_BYTES: usize = 1 << 20;
const KEPT_FOR: Duration = Duration::from_secs(30);

pub struct Channel {
    pub topic: Topic,
    /// Whether it is in the fan-out's queue.
    pub(super) is_queued: AtomicBool,
    /// Each with the time at which it came. They are mostly in that order, which is also how their sockets lie in memory.
    subscribers: Mutex<Slab<(Subscriber, Instant)>>,
    /// Grows with each change to `log`, so that a socket can see without the lock that nothing is new.
    revision: AtomicU64,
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
    tick: EncodedTick,
}

#[derive(Default)]
struct EncodedTick {
    /// Counts this channel's ticks.
    number: u64,
    after_event: u64,
    line: Option<Standing>,
    /// Each `bid_placed`, then the `bid_update`, which starts at `update_start`.
    frames: Vec<u8>,
    update_start: usize,
}

impl Channel {
    pub fn new(topic: Topic) -> Self {
        Self {
            topic,
            is_queued: false.into(),
            subscribers: Mutex::default(),
            revision: 0.into(),
            log: RwLock::default(),
            schedule: Mutex::default(),
        }
    }

    /// Appends all that is new since `cursor`: every event, and the newest tick. Returns how many ticks have passed.
    pub fn pull(&self, cursor: &mut Cursor, ticker: bool, out: &mut Output) -> Result<u64, Missed> {
        let revision = self.revision.load(Ordering::Acquire);
        if revision == cursor.revision {
            return Ok(0);
        }
        let log = self.log.read();
        let unread = log.last_event.saturating_sub(cursor.last_event) as usize;
        let first = log.events.len().checked_sub(unread).ok_or(Missed)?;
        let mut events = log.events.range(first..).map(|(_, frame)| frame);
        let (tick, ticks) = (&log.tick, log.tick.number - cursor.last_tick);
        if ticks > 0 {
            let before_tick = tick.after_event.saturating_sub(cursor.last_event) as usize;
            events.by_ref().take(before_tick).for_each(|frame| out.append(frame));
            out.tail.extend_from_slice(&tick.frames[if ticker { 0 } else { tick.update_start }..]);
            cursor.line = tick.line;
        }
        events.for_each(|frame| out.append(frame));
        *cursor = Cursor { revision, last_event: log.last_event, last_tick: tick.number, line: cursor.line };
        Ok(ticks)
    }

    /// The cursor of a socket that has had everything so far.
    pub(super) fn end(&self) -> Cursor {
        let log = self.log.read();
        Cursor { revision: 0, last_event: log.last_event, last_tick: log.tick.number, line: None }
    }

    /// Takes the shard's word on how many events there have been. Returns the cursor of a socket that starts here.
    pub(super) fn align(&self, last_event: u64, tick: &Tick) -> Cursor {
        self.change(|log| log.skip_to(last_event));
        Cursor { line: tick.line, ..self.end() }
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
        self.change(|log| {
            let number = number.unwrap_or(log.last_event + 1);
            if number > log.last_event {
                log.skip_to(number - 1);
                log.push(frame);
            }
        });
    }

    pub(super) fn set_tick(&self, tick: &Tick) {
        let mut frames = Vec::new();
        tick.placed.iter().for_each(|&bid| Event::bid_placed(tick.auction, bid).write_frame(&mut frames));
        let update_start = frames.len();
        Event::bid_update(tick).write_frame(&mut frames);
        self.change(|log| {
            let (number, after_event) = (log.tick.number + 1, log.last_event);
            log.tick = EncodedTick { number, after_event, line: tick.line, frames, update_start };
        });
    }

    /// Leaves a note for each subscriber, without waking any. Returns whether one of them needs waking.
    pub(super) fn tell(&self, note: impl Fn() -> Note) -> bool {
        self.subscribers.lock().iter().fold(false, |is_needed, (_, (subscriber, _))| {
            subscriber.leave(note());
            is_needed || !subscriber.runs_soon()
        })
    }

    /// Returns the subscriber's key.
    pub(super) fn add(&self, subscriber: &Subscriber) -> usize {
        self.subscribers.lock().insert((subscriber.clone(), Instant::now()))
    }

    /// Tells all but the newest `most` subscribers that they have been replaced.
    pub(super) fn replace_oldest(&self, most: usize) {
        let subscribers = self.subscribers.lock();
        if subscribers.len() > most {
            let mut by_age: Vec<_> = subscribers.iter().map(|(_, entry)| entry).collect();
            by_age.sort_by_key(|(_, came)| *came);
            by_age[..subscribers.len() - most].iter().for_each(|(subscriber, _)| subscriber.post(Note::Replaced));
        }
    }

    /// Returns how many are left.
    pub(super) fn remove(&self, key: usize) -> usize {
        let mut subscribers = self.subscribers.lock();
        subscribers.remove(key);
        subscribers.len()
    }

    /// Wakes up to `most` subscribers, from key `first` on. Returns how many, and the key from which to go on, if any.
    pub(super) fn wake_some(&self, first: usize, most: usize) -> (usize, Option<usize>) {
        let subscribers = self.subscribers.lock();
        let (mut woken, mut keys) = (0, first..subscribers.capacity());
        for (subscriber, _) in keys.by_ref().filter_map(|key| subscribers.get(key)).take(most) {
            subscriber.wake();
            woken += 1;
        }
        (woken, keys.next())
    }

    fn change(&self, change: impl FnOnce(&mut Log)) {
        change(&mut self.log.write());
        self.revision.fetch_add(1, Ordering::Release);
    }
}

impl Log {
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
        let auction = Default::default();
        Tick {
            auction,
            version,
            top: vec![],
            active_bids: 0,
            accepted_bids: 0,
            price_to_win: None,
            line: None,
            placed,
            time: 0,
        }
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
        channel.pull(cursor, ticker, &mut out)?;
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
        let mut cursor = channel.align(4, &tick(0));
        channel.set_tick(&tick(1));
        append(&channel, 5);
        channel.set_tick(&tick(2));
        [5, 6].into_iter().for_each(|number| append(&channel, number));
        assert_eq!(pull(&channel, &mut { cursor }, false).unwrap(), ["event 5", "tick 2", "event 6"]);
        assert_eq!(pull(&channel, &mut cursor, true).unwrap(), ["event 5", "placed", "tick 2", "event 6"]);
        assert_eq!(pull(&channel, &mut cursor, true), Ok(vec![]));
    }

    #[test]
    fn a_gap_is_never_silent() {
        let channel = Channel::new(Topic::List);
        let mut cursor = channel.align(1, &tick(0));
        channel.align(1, &tick(0));
        assert_eq!(pull(&channel, &mut cursor, true), Ok(vec![]));
        let mut later = channel.align(2, &tick(0));
        assert_eq!(pull(&channel, &mut cursor, true), Err(Missed));
        append(&channel, 4);
        assert_eq!(pull(&channel, &mut later, true), Err(Missed));
    }

    #[test]
    fn events_are_kept_only_up_to_a_size() {
        let channel = Channel::new(Topic::List);
        let mut cursor = channel.align(0, &tick(0));
        (1..=20_000).for_each(|number| append(&channel, number));
        assert!(channel.log.read().event_bytes < KEPT_BYTES + 200);
        assert_eq!(pull(&channel, &mut cursor, true), Err(Missed));
    }
}
