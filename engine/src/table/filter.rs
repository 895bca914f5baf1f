//! A Bloom filter of digests, which touches one row for each.

use serde::{Deserialize, Serialize};

use super::Paged;

/// With twenty digests to a row, this many bits for each let one stranger in about two hundred through.
const BITS_SET: usize = 5;

/// Stored data depends on which bits it picks.
#[derive(Default, Serialize, Deserialize)]
pub struct Filter {
    pub rows: Paged<[u8; 32]>,
}

impl Filter {
    pub fn new(rows: u32) -> Self {
        let mut filter = Self::default();
        (0..rows).for_each(|_| _ = filter.rows.push([0; 32]));
        filter
    }

    /// One without rows takes no note.
    #[inline]
    pub fn insert(&mut self, digest: [u8; 16]) {
        if self.rows.len() > 0 {
            let row = self.row_of(digest);
            let row = &mut self.rows[row];
            bits(digest).for_each(|(byte, bit)| row[byte] |= bit);
        }
    }

    /// False only if the digest was surely never inserted.
    #[inline]
    pub fn may_hold(&self, digest: [u8; 16]) -> bool {
        self.rows.get(self.row_of(digest)).is_none_or(|row| bits(digest).all(|(byte, bit)| row[byte] & bit != 0))
    }

    #[inline]
    pub fn warm(&self, digest: [u8; 16]) {
        self.rows.warm(self.row_of(digest));
    }

    #[inline]
    fn row_of(&self, digest: [u8; 16]) -> u32 {
        let place = u32::from_le_bytes(*digest.first_chunk().expect("a longer digest"));
        ((u64::from(place) * u64::from(self.rows.next_row())) >> 32) as u32
    }
}

#[inline]
fn bits(digest: [u8; 16]) -> impl Iterator<Item = (usize, u8)> {
    digest.into_iter().skip(4).take(BITS_SET).map(|bit| (usize::from(bit / 8), 1 << (bit % 8)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stored::digest;

    #[test]
    fn it_holds_all_that_it_was_given_and_rules_out_most_else() {
        let (mut filter, of) = (Filter::new(1000), |number: u32| digest(0, &number.to_le_bytes()));
        (0..20_000).for_each(|number| filter.insert(of(number)));
        assert!((0..20_000).all(|number| filter.may_hold(of(number))));
        let strangers = (20_000..120_000).filter(|&number| filter.may_hold(of(number))).count();
        assert!((300..800).contains(&strangers), "{strangers} of 100,000");
    }
}
