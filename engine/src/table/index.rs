//! A hash index from keys to row numbers. The rows hold the keys.
//!
//! A general hash map would rehash whole as it grows, and hides where a key's slot is. This one splits one small
//! segment at a time (extendible hashing), which also leaves no old table behind, and lets a batch fetch all its slots
//! from memory at once.

use std::hash::{BuildHasher, Hash};

use super::prefetch;

/// A slot holds a 32-bit hash over a row number plus one; zero is empty.
type Slots = Vec<u64>;

/// A segment doubles up to this size, and from then on splits. With the allocator's header it takes 256 KiB.
const SEGMENT_SLOTS: usize = 63 << 9;

#[derive(Default)]
pub struct Index {
    /// The segment for each value of a hash's top bits. Its length is a power of two.
    directory: Vec<u32>,
    segments: Vec<Segment>,
    hasher: foldhash::fast::RandomState,
}

#[derive(Default)]
struct Segment {
    slots: Slots,
    used: u32,
    /// How many top bits all its hashes share.
    depth: u32,
}

impl Index {
    #[inline]
    pub fn hash(&self, key: impl Hash) -> u32 {
        // The multiplication spreads keys that are consecutive numbers, which linear probing needs.
        (self.hasher.hash_one(key).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) as u32
    }

    #[inline]
    pub fn find(&self, hash: u32, mut is_match: impl FnMut(u32) -> bool) -> Option<u32> {
        let segment = &self.segments[self.segment_of(hash)?];
        let mut place = segment.home(hash);
        loop {
            let slot = segment.slots[place];
            let row = (slot as u32).checked_sub(1)?;
            if (slot >> 32) as u32 == hash && is_match(row) {
                return Some(row);
            }
            place = segment.after(place);
        }
    }

    /// The row that a search would most likely find, without a look at the rows.
    #[inline]
    pub fn guess(&self, hash: u32) -> Option<u32> {
        self.find(hash, |_| true)
    }

    /// Starts to fetch the slots of a search, which may run into a second cache line.
    #[inline]
    pub fn warm(&self, hash: u32) {
        if let Some(segment) = self.segment_of(hash).map(|at| &self.segments[at]) {
            let place = segment.home(hash);
            prefetch(&segment.slots[place]);
            prefetch(&segment.slots[(place + 5).min(segment.slots.len() - 1)]);
        }
    }

    /// The key must be new.
    #[inline]
    pub fn insert(&mut self, hash: u32, row: u32) {
        loop {
            match self.segment_of(hash).map(|at| &mut self.segments[at]) {
                Some(segment) if (segment.used as usize) < segment.slots.len() / 4 * 3 => {
                    return segment.add(u64::from(hash) << 32 | u64::from(row + 1));
                }
                _ => self.make_room(hash),
            }
        }
    }

    /// Indexes rows 0, 1, 2, … by these keys.
    pub fn rebuild<Key: Hash>(&mut self, keys: impl Iterator<Item = Key>) {
        let mut hashes = Vec::new();
        let (mut keys, mut rows) = (keys.peekable(), 0..);
        while keys.peek().is_some() {
            hashes.extend(keys.by_ref().take(64).map(|key| self.hash(key)));
            hashes.iter().for_each(|&hash| self.warm(hash));
            hashes.drain(..).zip(&mut rows).for_each(|(hash, row)| self.insert(hash, row));
        }
    }

    #[inline]
    fn segment_of(&self, hash: u32) -> Option<usize> {
        Some(*self.directory.get(self.entry_of(hash))? as usize)
    }

    #[inline]
    fn entry_of(&self, hash: u32) -> usize {
        (hash as usize * self.directory.len()) >> 32
    }

    #[cold]
    fn make_room(&mut self, hash: u32) {
        let Some(at) = self.segment_of(hash) else {
            (self.directory, self.segments) = (vec![0], vec![Segment::new(8, 0)]);
            return;
        };
        let old = std::mem::take(&mut self.segments[at]);
        if old.slots.len() < SEGMENT_SLOTS {
            self.segments[at] = Segment::new(SEGMENT_SLOTS.min(old.slots.len() * 2), 0);
        } else {
            if self.directory.len() == 1 << old.depth {
                self.directory = self.directory.iter().flat_map(|&segment| [segment; 2]).collect();
            }
            let entries = self.directory.len() >> old.depth;
            let first = self.entry_of(hash) / entries * entries;
            self.directory[first + entries / 2..first + entries].fill(self.segments.len() as u32);
            self.segments[at] = Segment::new(SEGMENT_SLOTS, old.depth + 1);
            self.segments.push(Segment::new(SEGMENT_SLOTS, old.depth + 1));
        }
        for slot in old.slots.into_iter().filter(|&slot| slot != 0) {
            let at = self.segment_of((slot >> 32) as u32).expect("a segment for every hash");
            self.segments[at].add(slot);
        }
    }
}

impl Segment {
    fn new(slots: usize, depth: u32) -> Self {
        Self { slots: vec![0; slots], used: 0, depth }
    }

    #[inline]
    fn add(&mut self, slot: u64) {
        let mut place = self.home((slot >> 32) as u32);
        while self.slots[place] != 0 {
            place = self.after(place);
        }
        self.slots[place] = slot;
        self.used += 1;
    }

    /// Where the search for a hash starts.
    #[inline]
    fn home(&self, hash: u32) -> usize {
        ((hash << self.depth) as usize * self.slots.len()) >> 32
    }

    #[inline]
    fn after(&self, place: usize) -> usize {
        if place + 1 == self.slots.len() { 0 } else { place + 1 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_every_row_after_growing_and_splitting() {
        let mut index = Index::default();
        assert_eq!(index.guess(1), None);
        index.rebuild((0..200_000_u32).map(|row| row * 2));
        for key in 0..400_000_u32 {
            assert_eq!(index.find(index.hash(key), |row| row * 2 == key), (key % 2 == 0).then_some(key / 2));
        }
    }
}
