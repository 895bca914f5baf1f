//! The thread that reads for all the subscribers.
//!
//! Real subscribers cost the server's machine nothing, so these cost as little as they can: one buffer serves them all,
//! and the thread pauses between polls instead of being woken by each write. The pause counts in a tick's delay.

use std::{
    io::Write,
    sync::Weak,
    time::{Duration, Instant},
};

use anyhow::Result;
use memchr::memmem::Finder;
use mio::{Events, Interest, Poll, Token, net::TcpStream};
use outcry_api::field::Id;
use parking_lot::Mutex;

use crate::{buffer::ReadBuffer, client::unix_micros, report::Timings, socket, views::Event};

const POLL_PAUSE: Duration = Duration::from_millis(3);
const SOCKETS_PER_POLL: usize = 1024;
const BUFFER_BYTES: usize = 64 << 10;

pub struct Reader {
    poll: Poll,
    /// `None` once dropped.
    subscribers: Vec<Option<Subscriber>>,
    buffer: ReadBuffer,
    ticks: Ticks,
}

pub struct Subscriber {
    stream: TcpStream,
    stalls: bool,
    awaits_state: bool,
    /// The start of a frame whose rest has not arrived.
    partial: Vec<u8>,
}

/// What the reader shares with the run.
#[derive(Default)]
pub struct Progress {
    /// The auctions over which the subscribers are to spread next.
    pub to_follow: Vec<Id>,
    pub subscribed: u32,
    pub dropped: u32,
    pub counting_since: Option<Instant>,
    pub ticks: u64,
    pub delays: Timings,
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

    fn read(
        &mut self,
        is_closed: bool,
        buffer: &mut ReadBuffer,
        ticks: &mut Ticks,
        progress: &mut Progress,
    ) -> Result<()> {
        let mut pongs = Vec::new();
        buffer.start_over_with(&self.partial);
        buffer.drain(&mut self.stream, is_closed, |buffer| {
            socket::take_texts(buffer, &mut pongs, |text| ticks.note(text, &mut self.awaits_state, progress))
        })?;
        self.partial = buffer.unread().to_vec();
        Ok(self.stream.write_all(&pongs)?)
    }

    fn subscribe(&mut self, auction_id: Id) -> Result<()> {
        self.awaits_state = true;
        Ok(self.stream.write_all(&socket::subscription(auction_id))?)
    }
}

impl Reader {
    pub fn new(mut subscribers: Vec<Subscriber>) -> Result<Self> {
        let poll = Poll::new()?;
        for (index, subscriber) in subscribers.iter_mut().enumerate().filter(|(_, subscriber)| !subscriber.stalls) {
            poll.registry().register(&mut subscriber.stream, Token(index), Interest::READABLE)?;
        }
        let ticks = Ticks { name: Finder::new("bid_update"), last: Default::default() };
        Ok(Self {
            poll,
            subscribers: subscribers.into_iter().map(Some).collect(),
            buffer: ReadBuffer::new(BUFFER_BYTES),
            ticks,
        })
    }

    /// Returns, and closes the sockets, once nobody else holds `progress`.
    pub fn run(mut self, progress: Weak<Mutex<Progress>>) {
        let mut events = Events::with_capacity(SOCKETS_PER_POLL);
        while let Some(progress) = progress.upgrade() {
            // With no time to wait, a poll cannot be interrupted, and nothing else can go wrong with it.
            self.poll.poll(&mut events, Some(Duration::ZERO)).expect("a poll of our own sockets");
            self.handle(&events, &mut progress.lock());
            if events.iter().count() < SOCKETS_PER_POLL {
                std::thread::sleep(POLL_PAUSE);
            }
        }
    }

    fn handle(&mut self, events: &Events, progress: &mut Progress) {
        let auction_ids = std::mem::take(&mut progress.to_follow);
        for (place, &auction_id) in self.subscribers.iter_mut().zip(auction_ids.iter().cycle()) {
            or_drop(place, progress, |subscriber, _| subscriber.subscribe(auction_id));
        }
        for event in events {
            or_drop(&mut self.subscribers[event.token().0], progress, |subscriber, progress| {
                subscriber.read(event.is_read_closed(), &mut self.buffer, &mut self.ticks, progress)
            });
        }
    }
}

impl Ticks {
    fn note(&mut self, text: &[u8], awaits_state: &mut bool, progress: &mut Progress) -> Result<()> {
        // Ten in eleven messages are the ticker's, and parsing them would cost more than the server spends on a tick.
        if self.name.find(text).is_none() {
            if *awaits_state {
                Event::read(text)?;
            }
            return Ok(());
        }
        if self.last.0 != text {
            let Event { kind: "bid_update", data } = Event::read(text)? else { return Ok(()) };
            self.last = (text.to_vec(), data.server_time.unwrap_or_default());
        }
        if std::mem::take(awaits_state) {
            progress.subscribed += 1;
        } else if progress.counting_since.is_some() {
            progress.delays.record_micros(unix_micros().saturating_sub(self.last.1.saturating_mul(1000)));
            progress.ticks += 1;
        }
        Ok(())
    }
}

/// Drops the subscriber if `act` fails.
fn or_drop(
    place: &mut Option<Subscriber>,
    progress: &mut Progress,
    act: impl FnOnce(&mut Subscriber, &mut Progress) -> Result<()>,
) {
    if let Some(subscriber) = place
        && let Err(error) = act(subscriber, progress)
    {
        tracing::debug!(%error, "a subscriber was dropped");
        progress.dropped += u32::from(!subscriber.stalls);
        *place = None;
    }
}
