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
    io::AsyncWrite,
    net::TcpStream,
    time::{Instant, Sleep},
};

use super::{
    Close,
    client::Client,
    reader::{LARGEST_READ_BYTES, Reader},
};
use crate::{clock::unix_ms, parts::Parts};

/// Bids that one socket may have in flight before we stop reading from it.
const WINDOW_BIDS: usize = 16_384;
/// The same while the router is crowded.
const CROWDED_WINDOW_BIDS: usize = 512;
/// What one read takes from a bidder, or from anybody while the router is crowded.
const SMALL_READ_BYTES: usize = 8 << 10;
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
/// Timers cannot be set arbitrarily far ahead, though tokens can expire so.
const LONGEST_LIFE: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

pub struct Socket<'a> {
    parts: &'a Parts,
    stream: &'a mut TcpStream,
    reader: Reader,
    client: Client,
    /// Frames to write, from `written` on.
    out: Vec<u8>,
    written: usize,
    phase: Phase,
    /// Never later than the next deadline. It is moved only when it rings or must ring sooner, as moving it is slow.
    alarm: Pin<&'a mut Sleep>,
    expires: Instant,
    next_heartbeat: Instant,
    next_ping: Instant,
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
        stream: &'a mut TcpStream,
        mut alarm: Pin<&'a mut Sleep>,
        client: Client,
        mut early_input: Vec<u8>,
    ) -> Self {
        if client.identity.is_bidder() {
            let _ = socket2::SockRef::from(&*stream).set_send_buffer_size(BIDDER_SEND_BUFFER_BYTES);
        }
        let now = Instant::now();
        alarm.as_mut().reset(now + HEARTBEAT_AFTER);
        let life = Duration::from_millis(client.identity.expires.saturating_sub(unix_ms()));
        let mut socket = Self {
            parts,
            stream,
            reader: Reader::default(),
            client,
            out: Vec::new(),
            written: 0,
            phase: Phase::Open,
            alarm,
            expires: now + life.min(LONGEST_LIFE),
            next_heartbeat: now + HEARTBEAT_AFTER,
            next_ping: now,
            abandon_at: now,
        };
        let handled = socket.client.read(parts, &mut socket.reader, &mut early_input, now, &mut socket.out);
        socket.heard(now, handled);
        socket
    }

    pub fn is_closing(&self) -> bool {
        !matches!(self.phase, Phase::Open)
    }

    pub fn close(&mut self, close: Close) {
        if !self.is_closing() {
            self.phase = Phase::Draining(close);
            self.abandon_at = Instant::now() + CLOSE_TIMEOUT;
        }
    }

    /// Does all that can be done now. Ready once the close frame is written, or the connection is lost.
    pub fn turn(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let now = Instant::now();
        if now >= self.expires {
            self.close(Close(CloseCode::Policy, "The token has expired".into()));
        }
        // While an earlier write is stuck, the feed waits in its channels, where newer ticks replace older.
        let is_keeping_up = self.flush(context)?;
        self.read(context, now)?;
        if self.client.bids_in_flight > 0 && !self.is_closing() {
            // A peer that waits for us is not silent, and we may not even be listening.
            self.abandon_at = now + self.parts.config.idle_timeout;
        }
        if now >= self.abandon_at {
            self.parts.meters.evicted_as_dead.increment(1);
            return Poll::Ready(Err(io::ErrorKind::TimedOut.into()));
        }

        self.client.write_verdicts(context, &mut self.out);
        let takes_feed = is_keeping_up && !self.is_closing();
        let followed = self.client.follow(self.parts, context, now, takes_feed.then_some(&mut self.out));
        if followed.is_err() && !self.is_closing() {
            self.parts.meters.evicted_for_gap.increment(1);
            self.close(Close(CloseCode::Again, "An event was missed; connect and subscribe again".into()));
        }
        self.write_own_frames(now);

        let is_flushed = self.flush(context)?;
        if is_flushed && matches!(self.phase, Phase::Closed) {
            return Poll::Ready(Ok(()));
        }
        // One read a turn, so that a busy socket takes its place in line with the others.
        let has_input = self.read_bytes().is_some() && self.stream.poll_read_ready(context).is_ready();
        if self.set_alarm(context, takes_feed).is_ready() || has_input || (is_flushed && !is_keeping_up) {
            context.waker().wake_by_ref();
        }
        Poll::Pending
    }

    /// How much may be read now, if anything. This is the back-pressure on a client that pipelines.
    fn read_bytes(&self) -> Option<usize> {
        let is_bidder = self.client.identity.is_bidder();
        let (window_bids, read_bytes) = if is_bidder || self.parts.upstream.is_crowded() {
            (CROWDED_WINDOW_BIDS, SMALL_READ_BYTES)
        } else {
            (WINDOW_BIDS, LARGEST_READ_BYTES)
        };
        let backlog_bytes = if is_bidder { BIDDER_BACKLOG_BYTES } else { SERVICE_BACKLOG_BYTES };
        (!self.is_closing() && self.client.bids_in_flight < window_bids && self.out.len() < backlog_bytes)
            .then_some(read_bytes)
    }

    fn read(&mut self, context: &mut Context<'_>, now: Instant) -> io::Result<()> {
        let Some(most_bytes) = self.read_bytes() else { return Ok(()) };
        let take =
            |reader: &mut Reader, input: &mut [u8]| self.client.read(self.parts, reader, input, now, &mut self.out);
        if let Poll::Ready(handled) = self.reader.poll_read(context, self.stream, most_bytes, take)? {
            self.heard(now, handled);
        }
        Ok(())
    }

    fn heard(&mut self, now: Instant, handled: Result<(), Close>) {
        self.next_ping = now + self.parts.config.idle_timeout / PINGS_PER_TIMEOUT;
        self.abandon_at = now + self.parts.config.idle_timeout;
        handled.unwrap_or_else(|close| self.close(close));
    }

    /// Adds the heartbeat, the ping or the close frame, when due.
    fn write_own_frames(&mut self, now: Instant) {
        match &self.phase {
            Phase::Open => {
                if self.out.is_empty() && now >= self.next_heartbeat {
                    Event::Heartbeat { server_time: unix_ms() }.write_frame(&mut self.out);
                }
                if !self.out.is_empty() {
                    self.next_heartbeat = now + HEARTBEAT_AFTER;
                }
                if now >= self.next_ping {
                    self.next_ping = now + self.parts.config.idle_timeout / PINGS_PER_TIMEOUT;
                    frame::write(&mut self.out, OpCode::Ping, None, &[]);
                }
            }
            Phase::Draining(Close(code, reason)) if self.client.bids_in_flight == 0 => {
                frame::write_close(&mut self.out, None, *code, reason);
                self.phase = Phase::Closed;
            }
            Phase::Draining(_) | Phase::Closed => {}
        }
    }

    /// Whether all output is written.
    fn flush(&mut self, context: &mut Context<'_>) -> io::Result<bool> {
        while self.written < self.out.len() {
            match Pin::new(&mut *self.stream).poll_write(context, &self.out[self.written..])? {
                Poll::Ready(written) => self.written += written,
                Poll::Pending if self.written > self.out.len() / 2 => {
                    self.out.drain(..std::mem::take(&mut self.written));
                    return Ok(false);
                }
                Poll::Pending => return Ok(false),
            }
        }
        self.written = 0;
        self.out.clear();
        if self.client.bids_in_flight == 0 {
            // A socket at rest holds no buffer.
            self.out.shrink_to_fit();
        }
        Ok(true)
    }

    fn set_alarm(&mut self, context: &mut Context<'_>, takes_feed: bool) -> Poll<()> {
        let mut deadline = self.abandon_at;
        if !self.is_closing() {
            deadline = deadline.min(self.expires).min(self.next_heartbeat).min(self.next_ping);
        }
        if takes_feed && let Some(due) = self.client.subscriptions.next_due() {
            deadline = deadline.min(due);
        }
        if self.alarm.is_elapsed() || deadline < self.alarm.deadline() {
            self.alarm.as_mut().reset(deadline);
        }
        self.alarm.as_mut().poll(context)
    }
}
