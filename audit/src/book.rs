//! An auction's active bids, in two ordered sets: the places that an extension watches, and the rest.

use std::{cmp::Reverse, collections::BTreeSet};

/// The greater key ranks first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub amount: u64,
    /// When the bid entered the auction or reached its amount, as `ties` says.
    pub since: Reverse<u32>,
    pub row: u32,
}

#[derive(Default)]
pub struct Book {
    top_places: usize,
    top: BTreeSet<Key>,
    rest: BTreeSet<Key>,
    /// More of the rest. Millions of keys are far quicker to sort at once than to insert one by one.
    unsorted: Vec<Key>,
    /// A copy of the best keys, one for each of the open round's gifts.
    winning: BTreeSet<Key>,
    gifts: usize,
}

impl Book {
    pub fn new(top_places: u32) -> Self {
        Self { top_places: top_places as usize, ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.top.len() + self.rest.len() + self.unsorted.len()
    }

    pub fn set_gifts(&mut self, gifts: u32) {
        self.sort();
        self.gifts = gifts as usize;
        self.winning = self.top.iter().rev().chain(self.rest.iter().rev()).take(self.gifts).copied().collect();
    }

    /// The last winning place, if there is a bid for each gift.
    pub fn line(&self) -> Option<Key> {
        self.winning.first().copied().filter(|_| self.winning.len() == self.gifts)
    }

    pub fn best(&mut self) -> Option<Key> {
        self.sort();
        self.top.last().or(self.rest.last()).copied()
    }

    pub fn worst(&mut self) -> Option<Key> {
        self.sort();
        self.rest.first().or(self.top.first()).copied()
    }

    /// True if the key is among the top places.
    pub fn insert(&mut self, key: Key) -> bool {
        if self.line().is_none_or(|line| key > line) && self.winning.insert(key) && self.winning.len() > self.gifts {
            self.winning.pop_first();
        }
        let is_top = self.top.len() < self.top_places || self.top.first().is_some_and(|&last| key > last);
        if is_top {
            self.top.insert(key);
        } else {
            self.unsorted.push(key);
        }
        if self.top.len() > self.top_places {
            self.rest.extend(self.top.pop_first());
        }
        is_top
    }

    pub fn remove(&mut self, key: Key) {
        self.sort();
        if !self.rest.remove(&key) && self.top.remove(&key) {
            self.top.extend(self.rest.pop_last());
        }
        let line = self.winning.first().copied();
        if let Some(line) = line.filter(|_| self.winning.remove(&key)) {
            self.winning.extend(self.top.range(..line).next_back().or(self.rest.range(..line).next_back()));
        }
    }

    /// True if that changes who is in the top places, or their order.
    pub fn raise(&mut self, old: Key, new: Key) -> bool {
        self.remove(old);
        let passes_a_top_place = self.top.range(old..).next().is_some_and(|&next| next < new);
        self.insert(new);
        passes_a_top_place
    }

    pub fn clear(&mut self) {
        *self = Self { top_places: self.top_places, ..Self::default() };
    }

    fn sort(&mut self) {
        if self.unsorted.len() > self.rest.len() {
            self.rest.append(&mut std::mem::take(&mut self.unsorted).into_iter().collect());
        }
        self.rest.extend(self.unsorted.drain(..));
    }
}
