//! A hash index from keys to row numbers. The rows hold the keys.
//!
//! A general hash map would rehash whole as it grows, and hides where a key's slot is. This one grows a 64th at a
//! time, and lets a batch fetch all its slots from memory at once.

use std::hash::{BuildHasher, Hash};

/// A slot holds a 32-bit hash over a row number plus one; zero is empty.
type Slots = Vec<u64>;

const SEGMENTS: usize = 64;
/// An index is one segment until it holds this many rows, so that a small one stays small.
const SPREAD_AT_ROWS: usize = 12_000;

#[derive(Default)]
pub struct Index {
    segments: Vec<Segment>,
    hasher: foldhash::fast::RandomState,
}

#[derive(Default, Clone)]
struct Segment {
    slots: Slots,
    used: usize,
}

impl Index {
    #[inline]
    pub fn hash(&self, key: impl Hash) -> u32 {
        // The multiplication spreads keys that are consecutive numbers, which linear probing needs.
        (self.hasher.hash_one(key).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) as u32
    }

    #[inline]
    pub fn find(&self, hash: u32, mut is_match: impl FnMut(u32) -> bool) -> Option<u32> {
        let slots = &self.segments.get(self.segment_of(hash))?.slots;
        let mut place = hash as usize;
        loop {
            let slot = *slots.get(place & slots.len().wrapping_sub(1))?;
            let row = (slot as u32).checked_sub(1)?;
            if (slot >> 32) as u32 == hash && is_match(row) {
                return Some(row);
            }
            place += 1;
        }
    }

    /// The row that a search would most likely find, without a look at the rows.
    #[inline]
    pub fn guess(&self, hash: u32) -> Option<u32> {
        self.find(hash, |_| true)
    }

    pub fn warm(&self, hashes: &[u32]) {
        Self::warm_each(hashes.iter().map(|&hash| (self, hash)));
    }

    /// Reads the slots of each search, which may run into a second cache line. No read waits for another, so their
    /// misses overlap.
    pub fn warm_each<'a>(searches: impl Iterator<Item = (&'a Self, u32)>) {
        let first_slots = searches.filter_map(|(index, hash)| {
            let slots = &index.segments.get(index.segment_of(hash))?.slots;
            let slot = |step| slots.get((hash as usize + step) & slots.len().wrapping_sub(1));
            Some(slot(0)? ^ slot(5)?)
        });
        std::hint::black_box(first_slots.fold(0, |sum, slot| sum ^ slot));
    }

    /// The key must be new.
    #[inline]
    pub fn insert(&mut self, hash: u32, row: u32) {
        match &self.segments[..] {
            [] => self.segments.push(Segment::default()),
            [only] if only.used >= SPREAD_AT_ROWS => self.spread(),
            _ => {}
        }
        self.add(u64::from(hash) << 32 | u64::from(row + 1));
    }

    /// Indexes rows 0, 1, 2, … by these keys.
    pub fn rebuild<Key: Hash>(&mut self, keys: impl Iterator<Item = Key>) {
        let mut hashes = Vec::new();
        let (mut keys, mut rows) = (keys.peekable(), 0..);
        while keys.peek().is_some() {
            hashes.extend(keys.by_ref().take(256).map(|key| self.hash(key)));
            self.warm(&hashes);
            hashes.drain(..).zip(&mut rows).for_each(|(hash, row)| self.insert(hash, row));
        }
    }

    #[inline]
    fn segment_of(&self, hash: u32) -> usize {
        (hash >> (32 - SEGMENTS.ilog2())) as usize & self.segments.len().wrapping_sub(1)
    }

    #[inline]
    fn add(&mut self, slot: u64) {
        let segment = self.segment_of((slot >> 32) as u32);
        let segment = &mut self.segments[segment];
        if segment.used * 4 >= segment.slots.len() * 3 {
            segment.grow();
        }
        place(&mut segment.slots, slot);
        segment.used += 1;
    }

    #[cold]
    fn spread(&mut self) {
        let old = std::mem::replace(&mut self.segments, vec![Segment::default(); SEGMENTS]);
        old[0].slots.iter().filter(|&&slot| slot != 0).for_each(|&slot| self.add(slot));
    }
}

impl Segment {
    #[cold]
    fn grow(&mut self) {
        let mut slots = vec![0; (self.slots.len() * 2).max(8)];
        self.slots.iter().filter(|&&slot| slot != 0).for_each(|&slot| place(&mut slots, slot));
        self.slots = slots;
    }
}

#[inline]
fn place(slots: &mut Slots, slot: u64) {
    let mask = slots.len() - 1;
    let mut place = (slot >> 32) as usize & mask;
    while slots[place] != 0 {
        place = (place + 1) & mask;
    }
    slots[place] = slot;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_every_row_after_spreading_and_growing() {
        let mut index = Index::default();
        assert_eq!(index.guess(1), None);
        index.rebuild((0..50_000_u32).map(|row| row * 2));
        for key in 0..100_000_u32 {
            assert_eq!(index.find(index.hash(key), |row| row * 2 == key), (key % 2 == 0).then_some(key / 2));
        }
    }
}
