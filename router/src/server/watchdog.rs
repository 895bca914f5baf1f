//! Watches an HTTP connection: how long it has been idle or halfway through a head, what it has read, and what it holds.
//!
//! Hyper has one time-out for both kinds of wait, and sets a new timer for each request.

use std::{
    future::{pending, poll_fn},
    io, mem,
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use hyper::body::SizeHint;
use parking_lot::Mutex;
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
    time::{Instant, sleep, sleep_until},
};

use crate::{config::Config, slots::Usage};

/// After this long without a request, a client is no longer sending anything that closing could cut off.
const SETTLED: Duration = Duration::from_secs(1);
/// A client that has closed its end may only have finished sending, so it gets this long to be answered.
const HALF_CLOSED_WAIT: Duration = Duration::from_secs(1);
/// Hyper's read buffer starts at this size. A longer request makes it grow by doubling, and it stays so.
pub const FIRST_BUFFER_BYTES: usize = 8 << 10;
/// What an unfinished head has grown its buffer by counts this many times. A flood of long heads then reuses a few
/// buffers, where filling the whole cap with fresh pages would stall everyone.
const UNFINISHED_HEAD_WEIGHT: usize = 8;

/// About what a download holds while its client is slow: a part or two.
const DOWNLOAD_BYTES: usize = 256 << 10;

pub struct Watchdog {
    idle_timeout: Duration,
    request_timeout: Duration,
    state: Mutex<State>,
}

struct State {
    stream: TcpStream,
    phase: Phase,
    since: Instant,
    /// Since the last answer.
    read_bytes: usize,
    most_read_bytes: usize,
    unwritten_bytes: usize,
    awaits_input: bool,
    /// Whether the latest answer is a stream. It may take any time, as long as it moves.
    is_download: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    /// Between requests. It includes the time that the client takes to read an answer.
    Idle,
    ReceivingHead,
    /// Handlers have deadlines of their own.
    Answering,
    /// The answer is ready, and waits for its caller's debt to pass.
    Paused,
}

impl Watchdog {
    pub fn new(config: &Config, stream: TcpStream) -> Self {
        let state = Mutex::new(State {
            stream,
            phase: Phase::Idle,
            since: Instant::now(),
            read_bytes: 0,
            most_read_bytes: 0,
            unwritten_bytes: 0,
            awaits_input: false,
            is_download: false,
        });
        Self { idle_timeout: config.idle_timeout, request_timeout: config.request_timeout, state }
    }

    pub fn into_stream(self) -> TcpStream {
        self.state.into_inner().stream
    }

    pub fn enter(&self, phase: Phase) {
        let mut state = self.state.lock();
        (state.phase, state.since) = (phase, Instant::now());
    }

    /// Notes an answer that is about to be written. Returns how many bytes were read since the one before.
    pub fn answered(&self, answer: &SizeHint) -> usize {
        let mut state = self.state.lock();
        state.unwritten_bytes += answer.lower() as usize;
        state.is_download = answer.upper().is_none();
        mem::take(&mut state.read_bytes)
    }

    pub fn has_idled(&self) -> bool {
        let state = self.state.lock();
        state.phase == Phase::Idle && state.since.elapsed() > SETTLED
    }

    /// What the connection holds beyond its first buffers, plus `base_bytes`. Nothing while the server is at work for it.
    pub fn usage(&self, base_bytes: usize) -> Usage {
        let state = self.state.lock();
        if state.phase == Phase::Answering && !state.awaits_input {
            return Usage::default();
        }
        let growth = |read_bytes: usize| 2 * read_bytes.saturating_sub(FIRST_BUFFER_BYTES);
        let head_bytes = if state.phase == Phase::ReceivingHead { state.read_bytes } else { 0 };
        let grown_bytes = growth(state.most_read_bytes).max(UNFINISHED_HEAD_WEIGHT * growth(head_bytes));
        let answer_bytes = if state.is_download { DOWNLOAD_BYTES } else { state.unwritten_bytes };
        Usage { held_bytes: base_bytes + grown_bytes + answer_bytes, idle_since: Some(state.since) }
    }

    /// Ends when a phase has lasted too long.
    pub async fn expired(&self) {
        loop {
            let (phase, since) = {
                let state = self.state.lock();
                (state.phase, state.since)
            };
            let now = Instant::now();
            // No phase that begins from now on can expire before this.
            let next_look = now + self.idle_timeout.min(self.request_timeout);
            let deadline = match phase {
                Phase::Idle => since + self.idle_timeout,
                Phase::ReceivingHead => since + self.request_timeout,
                Phase::Answering | Phase::Paused => next_look + SETTLED,
            };
            if now >= deadline {
                return;
            }
            sleep_until(deadline.min(next_look)).await;
        }
    }

    /// Ends when the client has gone.
    pub async fn abandoned(&self) {
        let peeked = poll_fn(|context| self.state.lock().stream.poll_peek(context, &mut ReadBuf::new(&mut [0]))).await;
        match peeked {
            Ok(0) => sleep(HALF_CLOSED_WAIT).await,
            Ok(_) => pending().await,
            Err(_) => {}
        }
    }
}

impl AsyncRead for &Watchdog {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let (mut state, filled) = (self.state.lock(), buffer.filled().len());
        state.awaits_input = true;
        ready!(Pin::new(&mut state.stream).poll_read(context, buffer))?;
        state.awaits_input = false;
        state.read_bytes += buffer.filled().len() - filled;
        state.most_read_bytes = state.most_read_bytes.max(state.read_bytes);
        if state.phase == Phase::Idle {
            (state.phase, state.since) = (Phase::ReceivingHead, Instant::now());
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for &Watchdog {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[io::IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        parts: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let mut state = self.state.lock();
        let written = ready!(Pin::new(&mut state.stream).poll_write_vectored(context, parts));
        if state.is_download {
            state.since = Instant::now();
        }
        Poll::Ready(written)
    }

    /// Otherwise hyper copies each body into a buffer, which stays as large as the connection's largest answer.
    fn is_write_vectored(&self) -> bool {
        true
    }

    /// Hyper flushes once it has written all that it has. TCP has nothing to flush.
    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        let mut state = self.state.lock();
        if state.phase != Phase::Paused {
            state.unwritten_bytes = 0;
        }
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.state.lock().stream).poll_shutdown(context)
    }
}
