//! One socket's loop: read, hand on, take answers, write once. It also keeps time, and closes in good order.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use outcry_api::{
    event::Event,
    frame::{self, CloseCode, OpCode},
};
use tokio::{
    net::tcp::OwnedReadHalf,
    time::{Instant, Sleep},
};

use super::{
    client::Client,
    close::{Close, REPLACED},
    reader::{LARGEST_READ_BYTES, Reader},
};
use crate::{
    clock::unix_ms,
    feed::Outlet,
    output::Output,
    parts::Parts,
    slots::{Slot, Usage},
};

/// Bids that one socket may have in flight before we stop reading from it.
const WINDOW_BIDS: usize = 16_384;
/// The same while the router is crowded.
const CROWDED_WINDOW_BIDS: usize = 512;
/// What one read takes from a service while the router is crowded.
const CROWDED_READ_BYTES: usize = 8 << 10;
/// A few bids. All that is read is handled, so this is how far one turn can overdraw a bidder's budget.
const BIDDER_READ_BYTES: usize = 512;
/// RFC 6455 has a client wait for the handshake's answer, but a few eager messages do no harm.
const BIDDER_EARLY_BYTES: usize = 1 << 10;
/// With this much output unwritten we stop reading, since each message read adds an answer.
const BIDDER_BACKLOG_BYTES: usize = 64 << 10;
const SERVICE_BACKLOG_BYTES: usize = 4 << 20;
/// The kernel would otherwise queue megabytes of stale ticks for a bidder who does not read.
const BIDDER_SEND_BUFFER_BYTES: usize = 32 << 10;

const HEARTBEAT_AFTER: Duration = Duration::from_secs(5);
/// A peer gets this many pings within the idle time-out, less one, before it counts as dead.
const PINGS_PER_TIMEOUT: u32 = 3;
/// How long a closing socket may take to accept its last answers.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(12);
const ALARM_SLACK: Duration = Duration::from_millis(500);
/// Timers cannot be set arbitrarily far ahead, though tokens can expire so.
const LONGEST_LIFE: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

pub struct Socket<'a> {
    parts: &'a Parts,
    stream: &'a mut OwnedReadHalf,
    slot: &'a mut Slot,
    reader: Reader,
    client: Client,
    out: Output,
    phase: Phase,
    /// Never later than the next deadline. It may be a little early, as moving it is slow.
    alarm: Pin<&'a mut Sleep>,
    expires: Instant,
    next_heartbeat: Instant,
    next_ping: Instant,
    /// Nothing is read until then, since the bidder has sent more than their budget.
    paused_until: Option<Instant>,
    /// When the socket is dropped, unless it is open and the peer speaks first.
    abandon_at: Instant,
}

enum Phase {
    Open,
    /// Reads no more, and waits for the verdicts of the bids that it has read.
    Draining(Close),
    /// The close frame is in `out`.
    Closed,
}

impl<'a> Socket<'a> {
    pub fn new(
        parts: &'a Parts,
        stream: &'a mut OwnedReadHalf,
        slot: &'a mut Slot,
        mut alarm: Pin<&'a mut Sleep>,
        client: Client,
        mut early_input: Vec<u8>,
    ) -> Self {
        if client.identity.is_bidder() {
            let _ = socket2::SockRef::from(stream.as_ref()).set_send_buffer_size(BIDDER_SEND_BUFFER_BYTES);
        }
        let now = Instant::now();
        alarm.as_mut().reset(now + HEARTBEAT_AFTER);
        let life = Duration::from_millis(client.identity.expires.saturating_sub(unix_ms()));
        let mut socket = Self {
            parts,
            stream,
            slot,
            reader: Reader::default(),
            client,
            out: Output::default(),
            phase: Phase::Open,
            alarm,
            expires: now + life.min(LONGEST_LIFE),
            next_heartbeat: now + HEARTBEAT_AFTER,
            next_ping: now,
            paused_until: None,
            abandon_at: now,
        };
        let handled = if socket.client.identity.is_bidder() && early_input.len() > BIDDER_EARLY_BYTES {
            Err(Close(CloseCode::Protocol, "Wait for the answer to the handshake".into()))
        } else {
            socket.client.read(parts, &mut socket.reader, &mut early_input, now, &mut socket.out.tail)
        };
        socket.heard(now, handled);
        socket
    }

    pub fn into_client(self) -> Client {
        self.client
    }

    pub fn is_closing(&self) -> bool {
        !matches!(self.phase, Phase::Open)
    }

    pub fn close(&mut self, close: Close) {
        if !self.is_closing() {
            self.phase = Phase::Draining(close);
            self.abandon_at = Instant::now() + CLOSE_TIMEOUT;
            self.client.subscriptions.clear();
        }
    }

    /// Does all that can be done now. Ready once the close frame is written, or the connection is lost.
    pub fn turn(&mut self, context: &mut Context<'_>, outlet: &mut Outlet) -> Poll<io::Result<()>> {
        outlet.is_clear = false;
        self.out.tail.append(&mut std::mem::take(&mut outlet.rest));
        self.next_heartbeat = outlet.written_at.take().map_or(self.next_heartbeat, |time| time + HEARTBEAT_AFTER);
        let now = Instant::now();
        if now >= self.expires {
            self.close(Close(CloseCode::Policy, "The token has expired".into()));
        }
        self.paused_until.take_if(|until| now >= *until);
        // While an earlier write is stuck, the feed waits in its channels, where newer ticks replace older.
        let is_keeping_up = self.flush(context, outlet)?;
        let bids_before = self.client.bids_in_flight;
        self.read(context, now)?;
        let has_just_bid = self.client.bids_in_flight > bids_before;
        if self.client.bids_in_flight > 0 && !self.is_closing() {
            // A peer that waits for us is not silent, and we may not even be listening.
            self.abandon_at = self.abandon_at.max(now + self.parts.config.idle_timeout);
        }
        if now >= self.abandon_at {
            self.parts.meters.evicted_as_dead.increment(1);
            return Poll::Ready(Err(io::ErrorKind::TimedOut.into()));
        }

        self.client.write_verdicts(context, now, &mut self.out.tail);
        let takes_feed = is_keeping_up && !self.is_closing();
        let followed = self.client.follow(self.parts, context, now, has_just_bid, takes_feed.then_some(&mut self.out));
        if let (Err(close), false) = (followed, self.is_closing()) {
            let meters = &self.parts.meters;
            if close.0 == REPLACED { &meters.evicted_as_replaced } else { &meters.evicted_for_gap }.increment(1);
            self.close(close);
        }
        self.write_own_frames(now);

        let is_flushed = self.flush(context, outlet)?;
        if is_flushed && matches!(self.phase, Phase::Closed) {
            return Poll::Ready(Ok(()));
        }
        if self.poll_evicted(context, is_flushed).is_ready() {
            return Poll::Ready(Err(io::ErrorKind::ConnectionAborted.into()));
        }
        outlet.is_clear = is_flushed;
        // One read a turn, so that a busy socket takes its place in line with the others.
        let has_input = self.read_bytes().is_some() && self.stream.as_ref().poll_read_ready(context).is_ready();
        if self.set_alarm(context, takes_feed).is_ready() || has_input || (is_flushed && !is_keeping_up) {
            context.waker().wake_by_ref();
        }
        Poll::Pending
    }

    /// How much may be read now, if anything. This is the back-pressure on a client that pipelines.
    fn read_bytes(&self) -> Option<usize> {
        let (window_bids, read_bytes, backlog_bytes) = if self.client.identity.is_bidder() {
            (CROWDED_WINDOW_BIDS, BIDDER_READ_BYTES, BIDDER_BACKLOG_BYTES)
        } else if self.parts.upstream.is_crowded() {
            (CROWDED_WINDOW_BIDS, CROWDED_READ_BYTES, SERVICE_BACKLOG_BYTES)
        } else {
            (WINDOW_BIDS, LARGEST_READ_BYTES, SERVICE_BACKLOG_BYTES)
        };
        let has_room = self.client.bids_in_flight < window_bids && self.out.tail.len() < backlog_bytes;
        (has_room && !self.is_closing() && self.paused_until.is_none()).then_some(read_bytes)
    }

    /// Tells the caps what a bidder's socket holds for a peer that has stalled, and whether it is only closing.
    fn poll_evicted(&mut self, context: &Context<'_>, is_flushed: bool) -> Poll<()> {
        let mut usage = Usage::default();
        if self.client.identity.is_bidder() {
            usage.held_bytes = self.reader.held_bytes();
            if !is_flushed {
                usage.held_bytes += self.out.held_bytes() + self.client.subscriptions.held_bytes();
            }
            usage.idle_since = matches!(self.phase, Phase::Closed).then(|| self.abandon_at - CLOSE_TIMEOUT);
        }
        if usage == Usage::default() {
            self.slot.unlist();
        }
        self.slot.poll_evicted(context, usage)
    }

    fn read(&mut self, context: &mut Context<'_>, now: Instant) -> io::Result<()> {
        let Some(most_bytes) = self.read_bytes() else { return Ok(()) };
        let take = |reader: &mut Reader, input: &mut [u8]| {
            self.client.read(self.parts, reader, input, now, &mut self.out.tail)
        };
        if let Poll::Ready(handled) = self.reader.poll_read(context, self.stream, most_bytes, take)? {
            self.heard(now, handled);
        }
        Ok(())
    }

    fn heard(&mut self, now: Instant, handled: Result<Option<Instant>, Close>) {
        self.next_ping = now + self.parts.config.idle_timeout / PINGS_PER_TIMEOUT;
        self.abandon_at = now + self.parts.config.idle_timeout;
        match handled {
            Ok(None) => {}
            Ok(Some(until)) => {
                self.parts.meters.paused.increment(1);
                // A little longer at random, or sockets that flooded together would be read together again.
                let until = until + (until - now).mul_f32(fastrand::f32() / 4.0);
                (self.paused_until, self.abandon_at) = (Some(until), until + self.parts.config.idle_timeout);
            }
            Err(close) => self.close(close),
        }
    }

    /// Adds the heartbeat, the ping or the close frame, when due.
    fn write_own_frames(&mut self, now: Instant) {
        match &self.phase {
            Phase::Open => {
                if self.out.is_empty() && now >= self.next_heartbeat {
                    Event::Heartbeat { server_time: unix_ms() }.write_frame(&mut self.out.tail);
                }
                if !self.out.is_empty() {
                    self.next_heartbeat = now + HEARTBEAT_AFTER;
                }
                if now >= self.next_ping {
                    self.next_ping = now + self.parts.config.idle_timeout / PINGS_PER_TIMEOUT;
                    frame::write(&mut self.out.tail, OpCode::Ping, None, &[]);
                }
            }
            Phase::Draining(Close(code, reason)) if self.client.bids_in_flight == 0 => {
                frame::write_close(&mut self.out.tail, None, *code, reason);
                self.phase = Phase::Closed;
            }
            Phase::Draining(_) | Phase::Closed => {}
        }
    }

    /// Whether all output is written.
    fn flush(&mut self, context: &mut Context<'_>, outlet: &mut Outlet) -> io::Result<bool> {
        let is_flushed = self.out.poll_flush(context, outlet.writer.as_mut().expect("an open socket"))?.is_ready();
        if is_flushed && self.client.bids_in_flight == 0 {
            // A socket at rest holds no buffer.
            self.out.tail.shrink_to_fit();
        }
        Ok(is_flushed)
    }

    fn set_alarm(&mut self, context: &mut Context<'_>, takes_feed: bool) -> Poll<()> {
        let mut deadline = self.abandon_at;
        if !self.is_closing() {
            deadline = deadline.min(self.expires).min(self.next_heartbeat).min(self.next_ping);
            deadline = self.paused_until.map_or(deadline, |until| deadline.min(until));
        }
        if takes_feed && let Some(due) = self.client.subscriptions.next_due() {
            deadline = deadline.min(due);
        }
        let set = self.alarm.deadline();
        if self.alarm.is_elapsed() || !(set..set + ALARM_SLACK).contains(&deadline) {
            self.alarm.as_mut().reset(deadline);
        }
        self.alarm.as_mut().poll(context)
    }
}
