//! The thread that reads for all the subscribers.
//!
//! Real subscribers cost the server's machine nothing, so these cost as little as they can: one buffer serves them all,
//! and the thread naps between looks instead of being woken by each write. The nap counts in a tick's delay.

use std::{io::Write, sync::Weak, time::Duration};

use anyhow::{Result, bail};
use memchr::memmem::Finder;
use mio::{Events, Interest, Poll, Token, net::TcpStream};
use outcry_api::{event::Event, field::Id};
use parking_lot::Mutex;

use super::Seen;
use crate::{client::unix_micros, inbox::Inbox, socket};

const NAP: Duration = Duration::from_millis(3);
const SOCKETS_PER_LOOK: usize = 1024;
const INBOX_BYTES: usize = 64 << 10;

pub struct Ears {
    poll: Poll,
    /// `None` once dropped.
    subscribers: Vec<Option<Subscriber>>,
    inbox: Inbox,
    ticks: Ticks,
}

pub struct Subscriber {
    stream: TcpStream,
    stalls: bool,
    awaits_state: bool,
    /// The start of a frame whose rest has not arrived.
    partial: Vec<u8>,
}

struct Ticks {
    name: Finder<'static>,
    /// The last tick and its time. Everybody gets the same bytes, so they are parsed once.
    last: (Vec<u8>, u64),
}

impl Subscriber {
    pub fn new(stream: std::net::TcpStream, early_input: &[u8], stalls: bool) -> Self {
        Self { stream: TcpStream::from_std(stream), stalls, awaits_state: false, partial: early_input.to_vec() }
    }

    fn read(&mut self, is_closed: bool, inbox: &mut Inbox, ticks: &mut Ticks, seen: &mut Seen) -> Result<()> {
        let mut pongs = Vec::new();
        inbox.start_over_with(&self.partial);
        inbox.drain(&mut self.stream, is_closed, |inbox| {
            socket::take_texts(inbox, &mut pongs, |text| ticks.note(text, &mut self.awaits_state, seen))
        })?;
        self.partial = inbox.unread().to_vec();
        Ok(self.stream.write_all(&pongs)?)
    }

    fn subscribe(&mut self, auction_id: Id) -> Result<()> {
        self.awaits_state = true;
        Ok(self.stream.write_all(&socket::subscription(auction_id))?)
    }
}

impl Ears {
    pub fn new(mut subscribers: Vec<Subscriber>) -> Result<Self> {
        let poll = Poll::new()?;
        for (index, subscriber) in subscribers.iter_mut().enumerate().filter(|(_, subscriber)| !subscriber.stalls) {
            poll.registry().register(&mut subscriber.stream, Token(index), Interest::READABLE)?;
        }
        let ticks = Ticks { name: Finder::new("bid_update"), last: Default::default() };
        Ok(Self {
            poll,
            subscribers: subscribers.into_iter().map(Some).collect(),
            inbox: Inbox::new(INBOX_BYTES),
            ticks,
        })
    }

    /// Returns, and closes the sockets, once nobody else holds `seen`.
    pub fn listen(mut self, seen: Weak<Mutex<Seen>>) {
        let mut events = Events::with_capacity(SOCKETS_PER_LOOK);
        while let Some(seen) = seen.upgrade() {
            // With no time to wait, a look cannot be interrupted, and nothing else can go wrong with it.
            self.poll.poll(&mut events, Some(Duration::ZERO)).expect("a look at our own sockets");
            self.hear(&events, &mut seen.lock());
            if events.iter().count() < SOCKETS_PER_LOOK {
                std::thread::sleep(NAP);
            }
        }
    }

    fn hear(&mut self, events: &Events, seen: &mut Seen) {
        let auction_ids = std::mem::take(&mut seen.to_follow);
        for (place, &auction_id) in self.subscribers.iter_mut().zip(auction_ids.iter().cycle()) {
            attend(place, seen, |subscriber, _| subscriber.subscribe(auction_id));
        }
        for event in events {
            attend(&mut self.subscribers[event.token().0], seen, |subscriber, seen| {
                subscriber.read(event.is_read_closed(), &mut self.inbox, &mut self.ticks, seen)
            });
        }
    }
}

impl Ticks {
    fn note(&mut self, text: &[u8], awaits_state: &mut bool, seen: &mut Seen) -> Result<()> {
        // Ten in eleven messages are the ticker's, and parsing them would cost more than the server spends on a tick.
        if self.name.find(text).is_none() {
            if *awaits_state && let Event::Error(error) = serde_json::from_slice(text)? {
                bail!("a subscription was refused: {}", error.message);
            }
            return Ok(());
        }
        if self.last.0 != text {
            let Event::BidUpdate(tick) = serde_json::from_slice(text)? else { return Ok(()) };
            self.last = (text.to_vec(), tick.server_time);
        }
        if std::mem::take(awaits_state) {
            seen.subscribed += 1;
        } else if seen.counting_since.is_some() {
            seen.delays.record_micros(unix_micros().saturating_sub(self.last.1.saturating_mul(1000)));
            seen.ticks += 1;
        }
        Ok(())
    }
}

/// Drops the subscriber if `act` fails.
fn attend(place: &mut Option<Subscriber>, seen: &mut Seen, act: impl FnOnce(&mut Subscriber, &mut Seen) -> Result<()>) {
    if let Some(subscriber) = place
        && let Err(error) = act(subscriber, seen)
    {
        tracing::debug!(%error, "a subscriber was dropped");
        seen.dropped += u32::from(!subscriber.stalls);
        *place = None;
    }
}
