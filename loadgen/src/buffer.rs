//! A connection's read buffer, in which messages are parsed where they landed.

use std::io::{ErrorKind, Read};

use anyhow::{Context, Result, ensure};

/// Well above the answer to the largest batch. A peer that sends more in one message is not Outcry.
const MOST_BYTES: usize = 64 << 20;

pub struct ReadBuffer {
    bytes: Vec<u8>,
    start: usize,
    end: usize,
}

impl ReadBuffer {
    pub fn new(bytes: usize) -> Self {
        Self { bytes: vec![0; bytes], start: 0, end: 0 }
    }

    /// Room for the next read, never empty. It grows only when one message fills the buffer.
    pub fn room(&mut self) -> Result<&mut [u8]> {
        if self.start > 0 {
            self.bytes.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
        if self.end == self.bytes.len() {
            ensure!(self.end < MOST_BYTES, "the server sent a message of over {MOST_BYTES} bytes");
            self.bytes.resize(self.end * 2, 0);
        }
        Ok(&mut self.bytes[self.end..])
    }

    /// Takes note of what a read returned.
    pub fn filled(&mut self, count: usize) -> Result<()> {
        ensure!(count > 0, "the server closed the connection");
        self.end += count;
        Ok(())
    }

    /// Reads a socket that does not block until it has no more, and calls `take` after each read.
    pub fn drain(
        &mut self,
        stream: &mut impl Read,
        is_closed: bool,
        mut take: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        loop {
            let room = self.room()?;
            let (count, capacity) = match stream.read(room) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(()),
                count => (count.context("cannot read from the server")?, room.len()),
            };
            self.filled(count)?;
            take(self)?;
            // A short read has drained the socket, which saves the call that would say so.
            if count < capacity && !is_closed {
                return Ok(());
            }
        }
    }

    /// Turns to another connection, given what was left unread of it here.
    pub fn start_over_with(&mut self, unread: &[u8]) {
        self.bytes.resize(self.bytes.len().max(unread.len()), 0);
        self.bytes[..unread.len()].copy_from_slice(unread);
        (self.start, self.end) = (0, unread.len());
    }

    pub fn unread(&self) -> &[u8] {
        &self.bytes[self.start..self.end]
    }

    pub fn consume(&mut self, count: usize) {
        self.start += count;
    }
}
