//! What a crowd needs beyond other bidders: each follows its auction, and its ticks are read when no verdict waits.
//!
//! Real bidders read on their own devices, so a verdict must not wait here behind other bidders' ticks.

use std::collections::VecDeque;

use anyhow::{Result, ensure};
use outcry_api::field::Id;
use rustix::event::{PollFd, PollFlags, poll};

use super::{codec::Codec, connection::Connection, log::BidLog};
use crate::{buffer::ReadBuffer, client::TIMEOUT, socket};

/// Subscriptions that are unanswered at once.
const SUBSCRIBING: usize = 256;
/// Reading this many sockets takes about 50 µs, which a bid or a verdict may have to wait.
const SOCKETS_PER_SLICE: usize = 16;
const BUFFER_BYTES: usize = 64 << 10;

pub struct Crowd {
    /// Serves every socket, and so stays in the cache.
    pub buffer: ReadBuffer,
    /// The sockets that have input and await no verdict.
    unread: VecDeque<usize>,
    is_unread: Vec<bool>,
}

impl Crowd {
    /// Subscribes each bidder to their auction, and waits for its state.
    pub fn subscribe(connections: &mut [Connection], auctions: &[Id], codec: &Codec, log: &mut BidLog) -> Result<Self> {
        let (mut buffer, mut auctions) = (ReadBuffer::new(BUFFER_BYTES), auctions.iter().cycle());
        for some in connections.chunks_mut(SUBSCRIBING) {
            for (connection, &auction) in some.iter_mut().zip(&mut auctions) {
                connection.send(&socket::subscription(auction))?;
            }
            for connection in some {
                let ticks = log.ticks;
                while log.ticks == ticks {
                    let ready =
                        poll(&mut [PollFd::new(&connection.stream, PollFlags::IN)], Some(&TIMEOUT.try_into()?))?;
                    ensure!(ready > 0, "a subscription was not answered");
                    connection.read(Some(&mut buffer), false, codec, log)?;
                }
            }
        }
        log.ticks = 0;
        Ok(Self { buffer, unread: VecDeque::new(), is_unread: vec![false; connections.len()] })
    }

    pub fn read_later(&mut self, index: usize) {
        if !std::mem::replace(&mut self.is_unread[index], true) {
            self.unread.push_back(index);
        }
    }

    pub fn has_unread(&self) -> bool {
        !self.unread.is_empty()
    }

    /// The next few sockets to read.
    pub fn take_slice(&mut self) -> Vec<usize> {
        let slice = Vec::from_iter(self.unread.drain(..self.unread.len().min(SOCKETS_PER_SLICE)));
        slice.iter().for_each(|&index| self.is_unread[index] = false);
        slice
    }
}
