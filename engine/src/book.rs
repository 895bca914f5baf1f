//! The active bids of one auction, in rank order.
//!
//! The book is a row of key ranges, worst first. A range is a plain vector that is sorted only once somebody needs its
//! order, so most inserts are a binary search over the ranges and a push. Ranges hold about √n keys, which balances
//! the scan of one range against the walk over all of them.

use std::cmp::Ordering;

/// A bid's place. A greater key ranks first. Of equal amounts, that is the lower order.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(C, packed(4))]
pub struct Key {
    pub amount: u64,
    pub order: u32,
}

const SMALLEST_RANGE_LIMIT: usize = 128;
const LARGEST_RANGE_LIMIT: usize = 2048;
/// Filing this many takes well under a millisecond, which a close or a read may have to wait for.
const MOST_UNFILED: usize = 8192;

#[derive(Default)]
pub struct Book {
    /// `floors[i]` is the least key that belongs in `ranges[i + 1]`.
    floors: Vec<u128>,
    ranges: Vec<Range>,
    /// New keys wait here until the order is needed. Filing many at once keeps the ranges in the cache.
    unfiled: Vec<Key>,
    len: usize,
    line: Option<Line>,
}

/// The key that [`Book::line`] found last, and how many keys reach it now.
#[derive(Clone, Copy)]
struct Line {
    key: Key,
    reaching: usize,
    is_in_book: bool,
}

#[derive(Default)]
struct Range {
    keys: Vec<Key>,
    /// Ascending. A sorted range stays sorted until it splits or merges.
    sorted: bool,
}

impl Book {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline]
    pub fn insert(&mut self, key: Key) {
        self.unfiled.push(key);
        self.len += 1;
        if let Some(line) = self.line.as_mut().filter(|line| key >= line.key) {
            line.reaching += 1;
        }
        if self.unfiled.len() >= MOST_UNFILED.min(self.ranges.len() * 4) {
            self.file();
        }
    }

    /// The key must be in the book.
    pub fn remove(&mut self, key: Key) {
        self.file();
        let at = self.range_of(key);
        let range = &mut self.ranges[at];
        if range.sorted {
            range.keys.remove(range.keys.binary_search(&key).expect("a key in the book"));
        } else {
            let place = range.keys.iter().position(|other| other.order == { key.order });
            range.keys.swap_remove(place.expect("a key in the book"));
        }
        self.len -= 1;
        if let Some(line) = self.line.as_mut().filter(|line| key >= line.key) {
            line.reaching -= 1;
            line.is_in_book &= key != line.key;
        }
        if self.ranges[at].keys.len() < SMALLEST_RANGE_LIMIT / 8 {
            self.merge(at);
        }
    }

    /// One more than the number of keys that rank before this one.
    pub fn rank(&mut self, key: Key) -> usize {
        self.file();
        let Some((range, better)) = self.ranges[self.range_of(key)..].split_first() else { return 1 };
        let before: usize = better.iter().map(|range| range.keys.len()).sum();
        1 + before + range.keys.iter().filter(|other| **other > key).count()
    }

    /// The keys in rank order, after skipping `offset` of them.
    pub fn best(&mut self, mut offset: usize) -> impl Iterator<Item = Key> {
        self.file();
        let mut end = self.ranges.len();
        while end > 0 && self.ranges[end - 1].keys.len() <= offset {
            end -= 1;
            offset -= self.ranges[end].keys.len();
        }
        self.ranges[..end].iter_mut().rev().flat_map(|range| range.sort().iter().rev().copied()).skip(offset)
    }

    /// The key with this rank, counted from 1.
    pub fn at_rank(&mut self, rank: usize) -> Option<Key> {
        self.best(rank.checked_sub(1)?).next()
    }

    /// [`Self::at_rank`], for the one rank that is asked after every bid. Most bids leave it as it was.
    #[inline]
    pub fn line(&mut self, rank: usize) -> Option<Key> {
        match self.line {
            _ if self.len < rank => None,
            Some(Line { key, reaching, is_in_book: true }) if reaching == rank => Some(key),
            _ => self.find_line(rank),
        }
    }

    fn find_line(&mut self, rank: usize) -> Option<Key> {
        let key = match self.line {
            // It has moved up by one place, so the walk down from the top can be saved.
            Some(Line { key: old, reaching, is_in_book }) if reaching == rank + usize::from(is_in_book) => {
                self.file();
                let from = self.range_of(old);
                self.ranges[from..].iter_mut().map(Range::sort).find_map(|keys| {
                    let next = keys.partition_point(|key| *key < old || (is_in_book && *key == old));
                    keys.get(next).copied()
                })
            }
            _ => self.at_rank(rank),
        }?;
        self.line = Some(Line { key, reaching: rank, is_in_book: true });
        Some(key)
    }

    /// The keys with these ranks, which ascend from 1, as far as there are keys. It sorts only the best ranges.
    pub fn at_ranks(&mut self, ranks: impl Iterator<Item = u64>) -> Vec<Key> {
        self.file();
        let (mut ranks, mut keys, mut before) = (ranks.peekable(), Vec::new(), 0);
        for range in self.ranges.iter_mut().rev() {
            let len = range.keys.len();
            while let Some(rank) = ranks.next_if(|&rank| rank as usize <= before + len) {
                let place = len - (rank as usize - before);
                // A sorted range is slower to add to, which only those that are read whole are worth.
                let is_read_whole = range.sorted || ranks.peek() == Some(&(rank + 1));
                keys.push(if is_read_whole { range.sort()[place] } else { *range.keys.select_nth_unstable(place).1 });
            }
            before += len;
        }
        keys
    }

    pub fn worst(&mut self) -> Option<Key> {
        self.file();
        self.ranges.iter_mut().find_map(|range| range.sort().first().copied())
    }

    /// Removes the best `count` keys, and returns them in rank order.
    pub fn take_best(&mut self, count: usize) -> Vec<Key> {
        self.file();
        let mut taken = Vec::with_capacity(count);
        while let Some(range) = self.ranges.last_mut().filter(|_| taken.len() < count) {
            let kept = range.keys.len().saturating_sub(count - taken.len());
            taken.extend(range.sort().drain(kept..).rev());
            if kept == 0 {
                self.ranges.pop();
                self.floors.pop();
            }
        }
        self.len -= taken.len();
        self.line = None;
        taken
    }

    fn file(&mut self) {
        for index in 0..self.unfiled.len() {
            let key = self.unfiled[index];
            if self.ranges.is_empty() {
                self.ranges.push(Range::default());
            }
            let mut at = self.range_of(key);
            if self.ranges[at].keys.len() == self.ranges[at].keys.capacity() {
                self.make_room(at);
                at = self.range_of(key);
            }
            let range = &mut self.ranges[at];
            if range.sorted {
                range.keys.insert(range.keys.partition_point(|other| *other < key), key);
            } else {
                range.keys.push(key);
            }
        }
        self.unfiled.clear();
    }

    #[inline]
    fn range_of(&self, key: Key) -> usize {
        let key = key.wide();
        self.floors.partition_point(|&floor| floor <= key)
    }

    /// Splits a full range at its median, or else lets it grow by a quarter: doubling would waste a third of the book.
    #[cold]
    fn make_room(&mut self, at: usize) {
        let keys = &mut self.ranges[at].keys;
        if keys.len() < self.len.isqrt().clamp(SMALLEST_RANGE_LIMIT, LARGEST_RANGE_LIMIT) {
            return keys.reserve_exact(keys.len() / 4 + 4);
        }
        let middle = keys.len() / 2;
        self.floors.insert(at, keys.select_nth_unstable(middle).1.wide());
        let halves = [&keys[..middle], &keys[middle..]].map(|half| {
            let mut keys = Vec::with_capacity(half.len() + half.len() / 4);
            keys.extend_from_slice(half);
            Range { keys, sorted: false }
        });
        self.ranges.splice(at..=at, halves);
    }

    /// Folds a nearly empty range into a neighbour, so that the number of ranges follows the size of the book.
    #[cold]
    fn merge(&mut self, at: usize) {
        if self.ranges.len() > 1 {
            let lower = at.saturating_sub(1);
            let upper = self.ranges.remove(lower + 1);
            self.floors.remove(lower);
            let range = &mut self.ranges[lower];
            range.sorted = false;
            range.keys.reserve_exact(upper.keys.len());
            range.keys.extend(upper.keys);
        }
    }
}

impl Range {
    fn sort(&mut self) -> &mut Vec<Key> {
        if !std::mem::replace(&mut self.sorted, true) {
            self.keys.sort_unstable();
        }
        &mut self.keys
    }
}

impl Key {
    #[inline(always)]
    fn wide(self) -> u128 {
        u128::from(self.amount) << 64 | u128::from(!self.order)
    }
}

impl Ord for Key {
    #[inline(always)]
    fn cmp(&self, other: &Self) -> Ordering {
        self.wide().cmp(&other.wide())
    }
}

impl PartialOrd for Key {
    #[inline(always)]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_sorted_vector() {
        for seed in 0..12 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut book, mut twin) = (Book::default(), Vec::<Key>::new());
            let place = |twin: &[Key], key: Key| {
                twin.partition_point(|other| (other.amount, key.order) > (key.amount, other.order))
            };
            for order in 0..4000 {
                let amount = [7, random.u64(1..40), random.u64(1..1 << 53), u64::from(order) + 1][seed as usize % 4];
                let mut key = Key { amount, order };
                // The first half grows the book and the second shrinks it, so that ranges split and then merge.
                match random.u32(0..if order < 2000 { 100 } else { 28 }) {
                    0..20 if !twin.is_empty() => {
                        let old = twin.remove(random.usize(..twin.len()));
                        book.remove(old);
                        if order >= 2000 {
                            continue;
                        }
                        key = Key { amount: old.amount + amount, order: old.order };
                    }
                    20 => {
                        let count = random.usize(..30).min(twin.len());
                        assert_eq!(book.take_best(count), twin.drain(..count).collect::<Vec<_>>());
                    }
                    21 => assert_eq!(book.worst(), twin.last().copied()),
                    22 => {
                        let offset = random.usize(..=twin.len());
                        assert!(book.best(offset).take(200).eq(twin[offset..].iter().copied().take(200)));
                    }
                    23 => {
                        let ranks = || (1..5).chain((9..).step_by(97));
                        let expected: Vec<_> = ranks().map_while(|rank| twin.get(rank as usize - 1).copied()).collect();
                        assert_eq!(book.at_ranks(ranks()), expected);
                    }
                    _ => {}
                }
                twin.insert(place(&twin, key), key);
                book.insert(key);
                let rank = 1 + seed as usize * 20;
                if seed < 8 || random.bool() {
                    assert_eq!(book.line(rank), twin.get(rank - 1).copied(), "seed {seed}");
                }
                if random.u32(..4) == 0 {
                    assert_eq!((book.rank(key), book.len()), (place(&twin, key) + 1, twin.len()), "seed {seed}");
                }
            }
            assert_eq!(book.take_best(twin.len()), twin);
        }
    }
}
