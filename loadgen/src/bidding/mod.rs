//! Sends a plan's bids and reads their answers, on one thread.
//!
//! It usually shares its cores with the server, so it allocates, reads the clock and calls the kernel only once for
//! each buffer of bids.

mod codec;
mod connection;
mod crowd;
mod log;

use std::{
    cmp::Reverse,
    collections::BinaryHeap,
    net::TcpStream,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use anyhow::{Result, ensure};
use indicatif::ProgressBar;
use mio::{Events, Interest, Poll, Token};
use outcry_api::field::Id;
use rustix::event::{PollFd, PollFlags};
use tokio_util::sync::CancellationToken;

pub use self::log::{BidLog, MISSED_ROUND, Record};
use self::{codec::Codec, connection::Connection, crowd::Crowd};
use crate::{
    Via,
    buffer::ReadBuffer,
    client::{Client, PARALLEL_REQUESTS, TIMEOUT, each},
    plan::Plan,
    socket::Socket,
};

/// At a set rate, bids that fall due this close together share a write. The wait counts in their latency.
const PACING_STEP: Duration = Duration::from_micros(200);
/// How often an idle sender looks at its retries, its progress bar and whether to stop.
const LONGEST_SLEEP: Duration = Duration::from_millis(20);
const NANOS_PER_SECOND: u64 = 1_000_000_000;

/// Steers a sender from outside its thread.
#[derive(Clone, Default)]
pub struct Control {
    /// After this, only what is in flight is seen through.
    pub stop: CancellationToken,
    /// No new bid is sent while this is above zero.
    pub holds: Arc<AtomicUsize>,
}

/// The connections of a plan, open and ready.
pub struct Sender {
    plan: Arc<Plan>,
    connections: Vec<Connection>,
    log: BidLog,
    crowd: Option<Crowd>,
    /// The connections that have room but whose next bid is not due yet, by that bid's place in the plan.
    early: BinaryHeap<Reverse<(u64, usize)>>,
}

impl Sender {
    pub async fn connect(client: &Client, plan: &Arc<Plan>) -> Result<Self> {
        // First, since it takes a moment, and the server does not wait long for a new connection's first request.
        let log = BidLog::new(plan);
        let open = |index| async move {
            let (stream, buffer) = open(client, plan, index).await?;
            Ok(Connection::new(index, mio::net::TcpStream::from_std(stream), buffer))
        };
        let connections = each(PARALLEL_REQUESTS, (0..plan.connections).map(open)).await?;
        Ok(Self { plan: plan.clone(), connections, log, crowd: None, early: BinaryHeap::new() })
    }

    /// Has a crowd subscribe to its auctions. Other bidders follow none.
    pub async fn subscribe(mut self, client: &Client, auctions: &[Id]) -> Result<Self> {
        if self.plan.via != Via::Crowd {
            return Ok(self);
        }
        let (codec, auctions) = (Codec::new(&self.plan, client, auctions), auctions.to_vec());
        tokio::task::spawn_blocking(move || {
            self.crowd = Some(Crowd::subscribe(&mut self.connections, &auctions, &codec, &mut self.log)?);
            Ok(self)
        })
        .await?
    }

    /// Bids until all are answered.
    pub async fn run(self, client: &Client, auctions: &[Id], bar: ProgressBar, control: Control) -> Result<BidLog> {
        let codec = Codec::new(&self.plan, client, auctions);
        // The thread must not outlive a caller that was interrupted.
        let abandoned = CancellationToken::new();
        let _guard = abandoned.clone().drop_guard();
        tokio::task::spawn_blocking(move || self.send_all(codec, &bar, &control, &abandoned)).await?
    }

    fn send_all(
        mut self,
        mut codec: Codec,
        bar: &ProgressBar,
        control: &Control,
        abandoned: &CancellationToken,
    ) -> Result<BidLog> {
        let mut poll = Poll::new()?;
        let mut events = Events::with_capacity(1024);
        for (index, connection) in self.connections.iter_mut().enumerate() {
            poll.registry().register(&mut connection.stream, Token(index), Interest::READABLE | Interest::WRITABLE)?;
        }
        self.log.start();
        let (mut released, mut next_release) = (0, Duration::ZERO);

        while !abandoned.is_cancelled() {
            let now = self.log.clock.elapsed();
            let stopping = control.stop.is_cancelled();
            if self.log.in_flight() == 0 && (stopping || self.log.answered() == u64::from(self.plan.bids)) {
                break;
            }
            ensure!(self.log.silence(now) < TIMEOUT, "no bid was answered for {} s", TIMEOUT.as_secs());
            bar.set_position(self.log.answered());

            if stopping {
                (released, next_release) = (0, Duration::MAX);
            } else if control.holds.load(Relaxed) > 0 {
                (released, next_release) = (0, now + LONGEST_SLEEP);
            } else if now >= next_release {
                (released, next_release) = self.release(now);
            }
            while let Some(&Reverse((_, index))) = self.early.peek().filter(|next| next.0.0 < released) {
                self.early.pop();
                self.connections[index].is_early = false;
                self.refill(index, released, &mut codec)?;
            }
            while let Some((index, number)) = self.log.due_retry(now) {
                self.connections[index].retries.push(number);
                self.refill(index, released, &mut codec)?;
            }

            let sleep = next_release.saturating_sub(self.log.clock.elapsed()).min(LONGEST_SLEEP);
            match &self.crowd {
                Some(crowd) => {
                    // Being woken by each tick would cost the server's thread as well as this one.
                    std::thread::sleep(if crowd.has_unread() { Duration::ZERO } else { sleep.min(PACING_STEP) });
                    poll.poll(&mut events, Some(Duration::ZERO))?;
                }
                None => wait(&mut poll, &mut events, sleep)?,
            }
            for event in &events {
                let Token(index) = event.token();
                match &mut self.crowd {
                    _ if !event.is_readable() => {}
                    Some(crowd) if !self.connections[index].awaits_answer() && !event.is_read_closed() => {
                        crowd.read_later(index)
                    }
                    _ => self.read(index, event.is_read_closed(), &codec)?,
                }
                self.refill(index, released, &mut codec)?;
            }
            for index in self.crowd.as_mut().map(Crowd::take_slice).unwrap_or_default() {
                self.read(index, false, &codec)?;
                self.refill(index, released, &mut codec)?;
            }
        }
        Ok(self.log)
    }

    /// How many of the plan's bids are due, and when to look again.
    fn release(&self, now: Duration) -> (u64, Duration) {
        let bids = u64::from(self.plan.bids);
        let Some(rate) = self.plan.rate else { return (bids, Duration::MAX) };
        let due = (now.as_nanos() * u128::from(rate) / u128::from(NANOS_PER_SECOND)) as u64 + 1;
        if due >= bids {
            return (bids, Duration::MAX);
        }
        (due, Duration::from_nanos((due * NANOS_PER_SECOND).div_ceil(rate.into())).max(now + PACING_STEP))
    }

    fn read(&mut self, index: usize, is_closed: bool, codec: &Codec) -> Result<()> {
        self.connections[index].read(
            self.crowd.as_mut().map(|crowd| &mut crowd.buffer),
            is_closed,
            codec,
            &mut self.log,
        )
    }

    fn refill(&mut self, index: usize, released: u64, codec: &mut Codec) -> Result<()> {
        let connection = &mut self.connections[index];
        if let Some(place) = connection.write(released, codec, &mut self.log)?
            && !std::mem::replace(&mut connection.is_early, true)
        {
            self.early.push(Reverse((place, index)));
        }
        Ok(())
    }
}

async fn open(client: &Client, plan: &Plan, index: u32) -> Result<(TcpStream, ReadBuffer)> {
    // About 200 bytes an answer, but no more than stays in the cache between the read and the parse.
    let buffer = ReadBuffer::new((plan.depth as usize * 256).clamp(2 << 10, 128 << 10));
    let (stream, buffer) = match plan.via {
        Via::Service => Socket::open(client, &client.service_token, buffer).await?.into_parts(),
        Via::Sockets | Via::Crowd => {
            Socket::open(client, &client.bidder_token(&plan.bidder_id(index)), buffer).await?.into_parts()
        }
        Via::Http | Via::Batch => (client.connect().await?, buffer),
    };
    Ok((stream.into_std()?, buffer))
}

/// Waits for events. mio rounds a time-out up to a millisecond, which is a lone bid's whole budget, so the waiting is
/// done by `ppoll` on mio's own descriptor.
fn wait(poll: &mut Poll, events: &mut Events, sleep: Duration) -> Result<()> {
    let waited = rustix::event::poll(&mut [PollFd::new(poll.registry(), PollFlags::IN)], Some(&sleep.try_into()?));
    events.clear();
    match waited {
        Ok(0) | Err(rustix::io::Errno::INTR) => Ok(()),
        Ok(_) => Ok(poll.poll(events, Some(Duration::ZERO))?),
        Err(error) => Err(error.into()),
    }
}
