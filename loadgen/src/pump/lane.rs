//! One connection and its share of the bidders. A bidder keeps to one lane, so that their raises stay in order.

use std::io::{ErrorKind, Write};

use anyhow::{Context, Result};
use mio::net::TcpStream;

use super::{Tally, micros_since, wire::Wire};
use crate::inbox::Inbox;

pub struct Lane {
    pub stream: TcpStream,
    pub is_early: bool,
    /// The numbers of bids to send again.
    pub retries: Vec<u32>,
    index: u32,
    inbox: Inbox,
    outbox: Vec<u8>,
    written: usize,
    /// Who bids next, and how often they have bid before.
    bidder: u32,
    pass: u32,
    in_flight: u32,
    /// The numbers of the bids being written, which over HTTP stay until they are answered, in this order.
    asked: Vec<u32>,
}

impl Lane {
    pub fn new(index: u32, stream: TcpStream, inbox: Inbox) -> Self {
        let (retries, outbox, asked) = Default::default();
        Self {
            stream,
            is_early: false,
            retries,
            index,
            inbox,
            outbox,
            written: 0,
            bidder: index,
            pass: 0,
            in_flight: 0,
            asked,
        }
    }

    /// Sends what there is room for among the plan's first `released` bids.
    /// If room is left over, returns the place in the plan of this lane's next bid.
    pub fn write(&mut self, released: u64, wire: &mut Wire, tally: &mut Tally) -> Result<Option<u64>> {
        if self.asked.is_empty() {
            self.asked.append(&mut self.retries);
            self.take_new_bids(released, wire, tally);
            if !self.asked.is_empty() {
                wire.write(&mut self.asked, tally, &mut self.outbox);
            }
        }
        self.flush()?;
        Ok((self.asked.is_empty() && self.in_flight < wire.plan.depth).then(|| self.place(wire.plan.users)))
    }

    pub fn read(&mut self, is_closed: bool, wire: &Wire, tally: &mut Tally) -> Result<()> {
        self.inbox.drain(&mut self.stream, is_closed, |inbox| {
            let before = tally.answered();
            tally.note_read();
            wire.read(inbox, &mut self.asked, tally, &mut self.outbox)?;
            self.in_flight = self.in_flight.saturating_sub((tally.answered() - before) as u32);
            Ok(())
        })
    }

    fn take_new_bids(&mut self, released: u64, wire: &Wire, tally: &mut Tally) {
        let plan = &*wire.plan;
        let now = micros_since(tally.clock);
        while self.in_flight < plan.depth && self.place(plan.users) < released {
            let due = plan.rate.map_or(now, |rate| (self.place(plan.users) * 1_000_000 / u64::from(rate)) as u32);
            self.asked.push(tally.add(self.bidder, self.pass, due));
            self.in_flight += 1;
            self.bidder += plan.connections;
            if self.bidder >= plan.users {
                (self.bidder, self.pass) = (self.index, self.pass + 1);
            }
        }
    }

    fn place(&self, users: u32) -> u64 {
        u64::from(self.pass) * u64::from(users) + u64::from(self.bidder)
    }

    fn flush(&mut self) -> Result<()> {
        while self.written < self.outbox.len() {
            match self.stream.write(&self.outbox[self.written..]) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                count => self.written += count.context("cannot send bids")?,
            }
        }
        // A server that pushes back may never let the outbox empty.
        if self.written * 2 >= self.outbox.len() {
            self.outbox.drain(..std::mem::take(&mut self.written));
        }
        Ok(())
    }
}
