//! Sends a plan's bids and reads their answers, on one thread.
//!
//! It usually shares its cores with the server, so it allocates, reads the clock and calls the kernel only once for
//! each buffer of bids.

mod lane;
mod tally;
mod wire;

use std::{
    cmp::Reverse,
    collections::BinaryHeap,
    net::TcpStream,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use indicatif::ProgressBar;
use mio::{Events, Interest, Poll, Token};
use outcry_api::answer::Auction;
use rustix::event::{PollFd, PollFlags};
use tokio_util::sync::CancellationToken;

pub use self::tally::{MISSED_ROUND, Record, Tally};
use self::{lane::Lane, wire::Wire};
use crate::{
    Via,
    client::{Client, PARALLEL_REQUESTS, PATIENCE, each},
    inbox::Inbox,
    plan::Plan,
    socket::Socket,
};

/// At a set rate, bids that fall due this close together share a write. The wait counts in their latency.
const PACING_STEP: Duration = Duration::from_micros(200);
/// How often an idle pump looks at its retries, its progress bar and whether to stop.
const LONGEST_SLEEP: Duration = Duration::from_millis(20);
const NANOS_PER_SECOND: u64 = 1_000_000_000;

/// The connections of a plan, open and ready.
pub struct Pump {
    plan: Arc<Plan>,
    lanes: Vec<Lane>,
    tally: Tally,
    /// The lanes that have room but whose next bid is not due yet, by that bid's place in the plan.
    early: BinaryHeap<Reverse<(u64, usize)>>,
}

impl Pump {
    pub async fn connect(client: &Client, plan: &Arc<Plan>) -> Result<Self> {
        // First, since it takes a moment, and the server does not wait long for a new connection's first request.
        let tally = Tally::new(plan);
        let open = |index| async move {
            let (stream, inbox) = open(client, plan, index).await?;
            Ok(Lane::new(index, mio::net::TcpStream::from_std(stream), inbox))
        };
        let lanes = each(PARALLEL_REQUESTS, (0..plan.connections).map(open)).await?;
        Ok(Self { plan: plan.clone(), lanes, tally, early: BinaryHeap::new() })
    }

    /// Bids until all are answered, or until `stop`, after which only what is in flight is seen through.
    pub async fn run(
        self,
        client: &Client,
        auctions: &[Auction],
        bar: ProgressBar,
        stop: CancellationToken,
    ) -> Result<Tally> {
        let wire = Wire::new(&self.plan, client, auctions);
        // The thread must not outlive a caller that was interrupted.
        let abandoned = CancellationToken::new();
        let _guard = abandoned.clone().drop_guard();
        tokio::task::spawn_blocking(move || self.turn(wire, &bar, &stop, &abandoned)).await?
    }

    fn turn(
        mut self,
        mut wire: Wire,
        bar: &ProgressBar,
        stop: &CancellationToken,
        abandoned: &CancellationToken,
    ) -> Result<Tally> {
        let mut poll = Poll::new()?;
        let mut events = Events::with_capacity(1024);
        for (index, lane) in self.lanes.iter_mut().enumerate() {
            poll.registry().register(&mut lane.stream, Token(index), Interest::READABLE | Interest::WRITABLE)?;
        }
        self.tally.start();
        let (mut released, mut next_release) = (0, Duration::ZERO);

        while !abandoned.is_cancelled() {
            let now = self.tally.clock.elapsed();
            let stopping = stop.is_cancelled();
            if self.tally.in_flight() == 0 && (stopping || self.tally.answered() == u64::from(self.plan.bids)) {
                break;
            }
            ensure!(self.tally.silence(now) < PATIENCE, "no bid was answered for {} s", PATIENCE.as_secs());
            bar.set_position(self.tally.answered());

            if stopping {
                (released, next_release) = (0, Duration::MAX);
            } else if now >= next_release {
                (released, next_release) = self.release(now);
            }
            while let Some(&Reverse((_, index))) = self.early.peek().filter(|next| next.0.0 < released) {
                self.early.pop();
                self.lanes[index].is_early = false;
                self.refill(index, released, &mut wire)?;
            }
            while let Some((index, number)) = self.tally.due_retry(now) {
                self.lanes[index].retries.push(number);
                self.refill(index, released, &mut wire)?;
            }

            let sleep = next_release.saturating_sub(self.tally.clock.elapsed()).min(LONGEST_SLEEP);
            wait(&mut poll, &mut events, sleep)?;
            for event in &events {
                let Token(index) = event.token();
                if event.is_readable() {
                    self.lanes[index].read(event.is_read_closed(), &wire, &mut self.tally)?;
                }
                self.refill(index, released, &mut wire)?;
            }
        }
        Ok(self.tally)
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

    fn refill(&mut self, index: usize, released: u64, wire: &mut Wire) -> Result<()> {
        let lane = &mut self.lanes[index];
        if let Some(place) = lane.write(released, wire, &mut self.tally)?
            && !std::mem::replace(&mut lane.is_early, true)
        {
            self.early.push(Reverse((place, index)));
        }
        Ok(())
    }
}

async fn open(client: &Client, plan: &Plan, index: u32) -> Result<(TcpStream, Inbox)> {
    // About 200 bytes an answer, but no more than stays in the cache between the read and the parse.
    let inbox = Inbox::new((plan.depth as usize * 256).clamp(2 << 10, 128 << 10));
    let (stream, inbox) = match plan.via {
        Via::Service => Socket::open(client, &client.service_token, inbox).await?.into_parts(),
        Via::Sockets => Socket::open(client, &client.bidder_token(&plan.bidder_id(index)), inbox).await?.into_parts(),
        Via::Http | Via::Batch => (client.connect().await?, inbox),
    };
    Ok((stream.into_std()?, inbox))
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

/// Microseconds since `start`, in the 32 bits of a record. Differences stay right when it wraps.
fn micros_since(start: Instant) -> u32 {
    start.elapsed().as_micros() as u32
}
