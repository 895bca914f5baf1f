//! Ledger entries, packed many to a value, since a key for each would cost more than the bid that made it.
//!
//! A chunk holds entries of one slot in journal order. In postcard, it is a [`Base`] and then, for each entry, the
//! user id, the length of the [`Row`], and the row.

use foldhash::HashMap;
use outcry_types::{AuctionId, Ending, EntryKind, LedgerEntry, Millis, Slot};
use serde::{Deserialize, Serialize};

use super::keys;

/// A chunk ends once it is this long, so that a page of a busy user reads little more than it returns.
const CHUNK_BYTES: usize = 16 << 10;

/// Gives `emit` the key and the value of each chunk.
pub fn pack<'a>(entries: impl Iterator<Item = &'a LedgerEntry>, mut emit: impl FnMut(Vec<u8>, Vec<u8>)) {
    let mut chunks = HashMap::<Slot, Chunk>::default();
    let mut scratch = Vec::new();
    for entry in entries {
        let slot = Slot::of(&entry.user);
        let chunk = chunks.entry(slot).or_default();
        if chunk.rows.len() >= CHUNK_BYTES {
            chunk.flush(slot, &mut emit);
        }
        chunk.push(entry, &mut scratch);
    }
    // A memtable takes keys faster in order.
    let mut chunks = Vec::from_iter(chunks);
    chunks.sort_unstable_by_key(|(slot, _)| *slot);
    for (slot, mut chunk) in chunks {
        chunk.flush(slot, &mut emit);
    }
}

/// Gathers one user's entries from chunks.
pub struct Page<'a> {
    user: &'a str,
    last_number: u64,
    limit: usize,
    entries: Vec<LedgerEntry>,
}

impl<'a> Page<'a> {
    pub fn new(user: &'a str, after_number: u64, limit: usize) -> Self {
        Self { user, last_number: after_number, limit, entries: Vec::new() }
    }

    pub fn is_full(&self) -> bool {
        self.entries.len() >= self.limit
    }

    pub fn take_from(&mut self, chunk: &[u8]) -> postcard::Result<()> {
        let (base, mut rest) = postcard::take_from_bytes::<Base>(chunk)?;
        while !rest.is_empty() && !self.is_full() {
            let ((user, row_bytes), tail) = postcard::take_from_bytes::<(&[u8], usize)>(rest)?;
            let row;
            (row, rest) = tail.split_at_checked(row_bytes).ok_or(postcard::Error::DeserializeUnexpectedEnd)?;
            if user == self.user.as_bytes() {
                let row: Row = postcard::from_bytes(row)?;
                if row.number > self.last_number {
                    self.last_number = row.number;
                    self.entries.push(row.into_entry(self.user, &base));
                }
            }
        }
        Ok(())
    }

    pub fn into_entries(self) -> Vec<LedgerEntry> {
        self.entries
    }
}

#[derive(Default)]
struct Chunk {
    index: u32,
    base: Base,
    last_position: u64,
    rows: Vec<u8>,
}

impl Chunk {
    fn push(&mut self, entry: &LedgerEntry, scratch: &mut Vec<u8>) {
        if self.rows.is_empty() {
            self.base = Base { time: entry.time, position: entry.position, auction: None };
        }
        self.base.auction = self.base.auction.or(entry.auction);
        self.last_position = entry.position;
        scratch.clear();
        put(&Row::new(entry, &self.base), scratch);
        put(&(&entry.user, scratch.len()), &mut self.rows);
        self.rows.extend_from_slice(scratch);
    }

    fn flush(&mut self, slot: Slot, emit: &mut impl FnMut(Vec<u8>, Vec<u8>)) {
        let mut value = Vec::with_capacity(size_of::<Base>() + self.rows.len());
        put(&self.base, &mut value);
        value.append(&mut self.rows);
        emit(keys::chunk(slot, self.last_position, self.index), value);
        self.index += 1;
    }
}

/// What the rows of a chunk are written against: the first time, position and auction in it.
#[derive(Default, Serialize, Deserialize)]
struct Base {
    time: Millis,
    position: u64,
    auction: Option<AuctionId>,
}

#[derive(Serialize, Deserialize)]
struct Row<'a> {
    number: u64,
    kind: EntryKind,
    amount: u64,
    time_after_base: Millis,
    position_after_base: u64,
    auction: RowAuction,
    request_id: Option<&'a str>,
    bid_amount: Option<u64>,
    ending: Option<Ending>,
}

#[derive(Serialize, Deserialize)]
enum RowAuction {
    None,
    Base,
    Other(AuctionId),
}

impl<'a> Row<'a> {
    fn new(entry: &'a LedgerEntry, base: &Base) -> Self {
        Self {
            number: entry.number,
            kind: entry.kind,
            amount: entry.amount,
            time_after_base: entry.time.wrapping_sub(base.time),
            position_after_base: entry.position.wrapping_sub(base.position),
            auction: match entry.auction {
                None => RowAuction::None,
                same if same == base.auction => RowAuction::Base,
                Some(other) => RowAuction::Other(other),
            },
            request_id: entry.request_id.as_deref(),
            bid_amount: entry.bid_amount,
            ending: entry.ending,
        }
    }

    fn into_entry(self, user: &str, base: &Base) -> LedgerEntry {
        LedgerEntry {
            user: user.to_owned(),
            number: self.number,
            kind: self.kind,
            amount: self.amount,
            time: base.time.wrapping_add(self.time_after_base),
            position: base.position.wrapping_add(self.position_after_base),
            auction: match self.auction {
                RowAuction::None => None,
                RowAuction::Base => base.auction,
                RowAuction::Other(other) => Some(other),
            },
            request_id: self.request_id.map(str::to_owned),
            bid_amount: self.bid_amount,
            ending: self.ending,
        }
    }
}

fn put(value: &impl Serialize, out: &mut Vec<u8>) {
    postcard::to_io(value, out).expect("plain data, written to memory");
}
