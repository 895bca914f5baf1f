//! The book beside an order-statistic tree and the standard library's, which cannot tell a rank.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use outcry_engine::{Book, Key};

use crate::{
    amounts,
    watch::{Costs, Watch},
};

/// How many ranks are asked for, and how many bids are raised.
const SAMPLE: u32 = 10_000;

pub fn measure(bids: u32) -> Result<BTreeMap<&'static str, Costs>> {
    let keys: Vec<_> = (0..bids).zip(amounts()).map(|(order, amount)| Key { amount, order }).collect();
    let (ours, our_ranks) = time::<Book>(&keys);
    let (indexset, their_ranks) = time::<indexset::BTreeSet<Key>>(&keys);
    ensure!(our_ranks == their_ranks, "the book and indexset disagree on a rank");
    Ok([("book", ours), ("indexset", indexset), ("std", time::<BTreeSet<Key>>(&keys).0)].into())
}

fn time<Set: Ordered>(keys: &[Key]) -> (Costs, Option<Vec<usize>>) {
    let sample = &keys[..keys.len().min(SAMPLE as usize)];
    let (mut set, mut watch) = (Set::default(), Watch::start());
    keys.iter().for_each(|&key| set.insert(key));
    watch.lap("insert", keys.len() as u32);
    for &key in sample {
        set.remove(key);
        set.insert(raised(key));
    }
    watch.lap("raise", sample.len() as u32);
    let ranks: Option<Vec<_>> = sample.iter().map(|&key| set.rank(raised(key))).collect();
    if ranks.is_some() {
        watch.lap("rank", sample.len() as u32);
    }
    (watch.costs, ranks)
}

fn raised(key: Key) -> Key {
    Key { amount: key.amount * 5 / 4 + 1, ..key }
}

trait Ordered: Default {
    fn insert(&mut self, key: Key);
    fn remove(&mut self, key: Key);
    fn rank(&mut self, key: Key) -> Option<usize>;
}

macro_rules! ordered {
    ($set:ty, $rank:expr) => {
        impl Ordered for $set {
            fn insert(&mut self, key: Key) {
                <$set>::insert(self, key);
            }

            fn remove(&mut self, key: Key) {
                <$set>::remove(self, &key);
            }

            fn rank(&mut self, key: Key) -> Option<usize> {
                $rank(self, key)
            }
        }
    };
}

ordered!(BTreeSet<Key>, |_, _| None);
ordered!(indexset::BTreeSet<Key>, |set: &Self, key| Some(set.len() - set.rank(&key)));

impl Ordered for Book {
    fn insert(&mut self, key: Key) {
        Book::insert(self, key);
    }

    fn remove(&mut self, key: Key) {
        Book::remove(self, key);
    }

    fn rank(&mut self, key: Key) -> Option<usize> {
        Some(Book::rank(self, key))
    }
}
