//! Notices an HTTP connection that is idle, or stuck halfway through a request's head.
//!
//! Hyper has one time-out for both, and sets a new timer for each request.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
    time::{Instant, sleep_until},
};

use crate::config::Config;

/// After this long without a request, a client is no longer sending anything that closing could cut off.
const SETTLED: Duration = Duration::from_secs(1);

pub struct Watchdog {
    idle_timeout: Duration,
    request_timeout: Duration,
    /// The phase, and when it began.
    state: Mutex<(Phase, Instant)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    /// Between requests. It includes the time that the client takes to read an answer.
    Idle,
    ReceivingHead,
    /// Handlers have deadlines of their own.
    Answering,
}

/// A stream that tells its watchdog when a request begins to arrive.
pub struct Watched<'a> {
    stream: &'a mut TcpStream,
    watchdog: &'a Watchdog,
}

impl Watchdog {
    pub fn new(config: &Config) -> Self {
        let state = Mutex::new((Phase::Idle, Instant::now()));
        Self { idle_timeout: config.idle_timeout, request_timeout: config.request_timeout, state }
    }

    pub fn watch<'a>(&'a self, stream: &'a mut TcpStream) -> Watched<'a> {
        Watched { stream, watchdog: self }
    }

    pub fn enter(&self, phase: Phase) {
        *self.state.lock() = (phase, Instant::now());
    }

    pub fn has_idled(&self) -> bool {
        let (phase, since) = *self.state.lock();
        phase == Phase::Idle && since.elapsed() > SETTLED
    }

    /// Ends when a phase has lasted too long.
    pub async fn expired(&self) {
        loop {
            let ((phase, since), now) = (*self.state.lock(), Instant::now());
            // No phase that begins from now on can expire before this.
            let next_look = now + self.idle_timeout.min(self.request_timeout);
            let deadline = match phase {
                Phase::Idle => since + self.idle_timeout,
                Phase::ReceivingHead => since + self.request_timeout,
                Phase::Answering => next_look + SETTLED,
            };
            if now >= deadline {
                return;
            }
            sleep_until(deadline.min(next_look)).await;
        }
    }
}

impl AsyncRead for Watched<'_> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        ready!(Pin::new(&mut self.stream).poll_read(context, buffer))?;
        let mut state = self.watchdog.state.lock();
        if state.0 == Phase::Idle {
            *state = (Phase::ReceivingHead, Instant::now());
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Watched<'_> {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        parts: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(context, parts)
    }

    /// Otherwise hyper copies each body into a buffer, which stays as large as the connection's largest answer.
    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
