//! A sparse index of a journal, by which a search passes over what it does not want.
//!
//! A summary says what a fixed span of batches holds: which kinds of entry and event, of which auctions, and when. A span
//! of one level is [`FAN_OUT`] spans of the level below. All of this is stored.

use std::mem;

use outcry_link::Filter;
use outcry_store::SummaryRow;
use outcry_types::{AuctionId, Millis};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

pub const FAN_OUT: u64 = 32;
/// A span of the top level is 33 million batches: nine hours of a shard at its busiest.
pub const LEVELS: u8 = 5;
/// With the four kinds of entry of twenty auctions in a span, it is searched in vain one time in fifty.
const BLOOM_WORDS: usize = 16;

#[derive(Clone, Copy)]
pub enum List {
    Ledger,
    Events,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Summary {
    /// These are bounds, and not the first and last, since a journal's time can step back.
    earliest: Millis,
    latest: Millis,
    /// For each [`List`], as in a [`Filter`].
    kinds: [u32; 2],
    /// A Bloom filter of the pairs of a kind and an auction.
    pairs: [u64; BLOOM_WORDS],
}

/// The span of each level that is not whole yet.
#[derive(Default, Serialize, Deserialize)]
pub struct Summarizer([Summary; LEVELS as usize]);

pub fn span_batches(level: u8) -> u64 {
    FAN_OUT.pow(u32::from(level) + 1)
}

impl Summarizer {
    #[inline]
    pub fn add(&mut self, list: List, kind: u8, auction: Option<AuctionId>, time: Millis) {
        let summary = &mut self.0[0];
        (summary.earliest, summary.latest) = (summary.earliest.min(time), summary.latest.max(time));
        summary.kinds[list as usize] |= 1 << kind;
        if let Some(auction) = auction {
            bits(list, kind, auction).into_iter().for_each(|(word, bit)| summary.pairs[word] |= bit);
        }
    }

    /// The batch at `position` is over, and perhaps some spans with it.
    pub fn end_batch(&mut self, position: u64, rows: &mut Vec<SummaryRow>) {
        for level in (0..LEVELS).take_while(|&level| (position + 1).is_multiple_of(span_batches(level))) {
            let whole = mem::take(&mut self.0[usize::from(level)]);
            if let Some(above) = self.0.get_mut(usize::from(level) + 1) {
                above.absorb(&whole);
            }
            let contents = postcard::to_stdvec(&whole).expect("plain data");
            rows.push(SummaryRow { level, number: position / span_batches(level), contents });
        }
    }
}

impl Summary {
    /// False only if the filter takes nothing of this span.
    pub fn may_hold(&self, list: List, filter: &Filter) -> bool {
        let kinds = self.kinds[list as usize] & filter.kinds;
        let has_pair = |kind| {
            let has_bit = |(word, bit): (usize, u64)| self.pairs[word] & bit != 0;
            filter.auction.is_none_or(|auction| bits(list, kind, auction).into_iter().all(has_bit))
        };
        self.latest >= filter.from
            && self.earliest < filter.to
            && (0..u32::BITS as u8).any(|kind| kinds >> kind & 1 == 1 && has_pair(kind))
    }

    fn absorb(&mut self, other: &Self) {
        (self.earliest, self.latest) = (self.earliest.min(other.earliest), self.latest.max(other.latest));
        self.kinds.iter_mut().zip(other.kinds).for_each(|(own, theirs)| *own |= theirs);
        self.pairs.iter_mut().zip(other.pairs).for_each(|(own, theirs)| *own |= theirs);
    }
}

impl Default for Summary {
    fn default() -> Self {
        Self { earliest: Millis::MAX, latest: 0, kinds: [0; 2], pairs: [0; BLOOM_WORDS] }
    }
}

/// The two bits of a pair, each as a word and a mask.
#[inline]
fn bits(list: List, kind: u8, auction: AuctionId) -> [(usize, u64); 2] {
    let hash = xxh3_64_with_seed(&auction.0, (list as u64) << 8 | u64::from(kind));
    [hash, hash >> 32].map(|half| ((half >> 6) as usize % BLOOM_WORDS, 1 << (half % 64)))
}
