//! One connection and its share of the bidders. A bidder keeps to one connection, so that their raises stay in order.

use std::io::{ErrorKind, Write};

use anyhow::{Context, Result};
use mio::net::TcpStream;

use super::{codec::Codec, log::BidLog};
use crate::{buffer::ReadBuffer, options::Via};

pub struct Connection {
    pub stream: TcpStream,
    pub is_early: bool,
    /// The numbers of bids to send again.
    pub retries: Vec<u32>,
    index: u32,
    buffer: ReadBuffer,
    output: Vec<u8>,
    written: usize,
    /// Who bids next, and how often they have bid before.
    bidder: u32,
    pass: u32,
    in_flight: u32,
    /// When the last answer was read.
    answered_micros: u32,
    /// The numbers of the bids being written, which over HTTP stay until they are answered, in this order.
    sent: Vec<u32>,
}

impl Connection {
    pub fn new(index: u32, stream: TcpStream, buffer: ReadBuffer) -> Self {
        let (retries, output, sent) = Default::default();
        Self {
            stream,
            is_early: false,
            retries,
            index,
            buffer,
            output,
            written: 0,
            bidder: index,
            pass: 0,
            in_flight: 0,
            answered_micros: 0,
            sent,
        }
    }

    /// Sends what there is room for among the plan's first `released` bids.
    /// If room is left over, returns the place in the plan of this connection's next bid.
    pub fn write(&mut self, released: u64, codec: &mut Codec, log: &mut BidLog) -> Result<Option<u64>> {
        if self.sent.is_empty() {
            self.sent.append(&mut self.retries);
            self.take_new_bids(released, codec, log);
            if !self.sent.is_empty() {
                codec.write(&mut self.sent, log, &mut self.output);
            }
        }
        self.flush()?;
        Ok((self.sent.is_empty() && self.in_flight < codec.plan.depth)
            .then(|| codec.plan.place(self.bidder, self.pass)))
    }

    /// Sends something other than a bid.
    pub fn send(&mut self, frame: &[u8]) -> Result<()> {
        self.output.extend_from_slice(frame);
        self.flush()
    }

    pub fn awaits_answer(&self) -> bool {
        self.in_flight > 0
    }

    /// With a `shared` buffer, the connection's own holds only the start of a frame whose rest has not arrived.
    pub fn read(
        &mut self,
        mut shared: Option<&mut ReadBuffer>,
        is_closed: bool,
        codec: &Codec,
        log: &mut BidLog,
    ) -> Result<()> {
        if let Some(shared) = &mut shared {
            shared.start_over_with(self.buffer.unread());
        }
        shared.as_deref_mut().unwrap_or(&mut self.buffer).drain(&mut self.stream, is_closed, |buffer| {
            let (before, now) = (log.answered(), log.note_read());
            codec.read(buffer, &mut self.sent, log, &mut self.output)?;
            if let answers @ 1.. = (log.answered() - before) as u32 {
                (self.in_flight, self.answered_micros) = (self.in_flight.saturating_sub(answers), now);
            }
            Ok(())
        })?;
        if let Some(shared) = shared {
            self.buffer.start_over_with(shared.unread());
        }
        Ok(())
    }

    fn take_new_bids(&mut self, released: u64, codec: &Codec, log: &mut BidLog) {
        let plan = &*codec.plan;
        let now = log.now_micros();
        while self.in_flight < plan.depth
            && let place = plan.place(self.bidder, self.pass)
            && place < released
        {
            let mut due = plan.rate.map_or(now, |rate| (place * 1_000_000 / u64::from(rate)) as u32);
            if plan.via == Via::Crowd {
                // A person looks at one verdict before they want to bid again.
                due = due.max(self.answered_micros);
            }
            self.sent.push(log.add(self.bidder, self.pass, due));
            self.in_flight += 1;
            self.bidder += plan.connections;
            if self.bidder >= plan.users {
                (self.bidder, self.pass) = (self.index, self.pass + 1);
            }
        }
    }

    fn flush(&mut self) -> Result<()> {
        while self.written < self.output.len() {
            match self.stream.write(&self.output[self.written..]) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                count => self.written += count.context("cannot send bids")?,
            }
        }
        // A server that pushes back may never let the output empty.
        if self.written * 2 >= self.output.len() {
            self.output.drain(..std::mem::take(&mut self.written));
        }
        Ok(())
    }
}
