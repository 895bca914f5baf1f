//! Voiding a frozen wallet's bids: all of them, or the newest until its debt is covered.
//!
//! It goes in passes. A pass waits for the verdicts of the bids in flight, asks the auctions to void those that it
//! picks, and waits until they have ended. One may have won meanwhile, so the next pass looks again.

use std::{cmp::Reverse, collections::BTreeSet};

use outcry_types::{Actor, Attachment, AuctionId, Message};
use serde::{Deserialize, Serialize};

use super::Wallets;
use crate::{Engine, Fact, stored};

/// How many bids a pass voids at most, which bounds its step and the messages that it sends.
const PASS_BIDS: usize = 4096;

#[derive(Serialize, Deserialize)]
pub(super) struct Voiding {
    all: bool,
    #[serde(with = "stored")]
    actor: Actor,
    /// The auctions that the next pass waits to hear from. After a recovery it runs at once, and may ask twice.
    #[serde(skip)]
    awaited: BTreeSet<AuctionId>,
}

impl Engine {
    /// Whether some of the user's bids are still to be voided.
    pub fn is_voiding(&self, user: &str) -> bool {
        self.wallet_number(user).is_some_and(|wallet| self.wallets.voiding.contains_key(&wallet))
    }

    /// False if there is nothing to void, or all is being voided already.
    pub(super) fn may_start_voiding(&self, wallet: u32) -> bool {
        let has_bids = self.wallets.accounts.view(Some(wallet)).locked > 0;
        has_bids && self.wallets.voiding.get(&wallet).is_none_or(|voiding| !voiding.all)
    }

    /// Makes the next pass that is due; false if none is.
    pub(crate) fn void_some(&mut self) -> bool {
        let due = self.wallets.voiding.iter().find(|(_, voiding)| voiding.awaited.is_empty());
        let Some((&wallet, &Voiding { all, .. })) = due else { return false };
        let (mut awaited, mut active) = (BTreeSet::new(), Vec::new());
        for (&auction, stakes) in &self.wallets.stakes {
            let Some(row) = stakes.find(wallet).map(|stake| &stakes.rows[stake]) else { continue };
            awaited.extend((row.pending() > 0).then_some(auction));
            let entries_since = (self.wallets.accounts.entries(wallet) as u8).wrapping_sub(row.lock);
            active.extend(row.view(auction).filter(|_| row.held() > 0).map(|stake| (stake, entries_since)));
        }
        if awaited.is_empty() {
            active.sort_unstable_by_key(|&(stake, entries_since)| {
                (stake.bid.created_at, Reverse(entries_since), stake.bid.auction)
            });
            let mut wanted = if all { u64::MAX } else { self.wallets.accounts.restriction(wallet).debt };
            while wanted > 0
                && awaited.len() < PASS_BIDS
                && let Some((stake, _)) = active.pop()
            {
                self.record(Fact::VoidSent { wallet, auction: stake.bid.auction, row: stake.row });
                awaited.insert(stake.bid.auction);
                wanted = wanted.saturating_sub(stake.bid.amount);
            }
        }
        if awaited.is_empty() {
            self.record(Fact::VoidingEnded { wallet });
        }
        self.wallets.voiding.entry(wallet).and_modify(|voiding| voiding.awaited = awaited);
        true
    }

    pub(crate) fn void_sent(&mut self, wallet: u32, auction: AuctionId, row: u32) {
        let actor = Attachment::Actor(self.wallets.voiding[&wallet].actor.clone());
        let peer = usize::from(auction.slot().shard(self.shards()));
        self.peers[peer].outbox.push_with(Message::Void { auction, row }, actor);
    }
}

impl Wallets {
    pub fn voiding_started(&mut self, wallet: u32, all: bool, actor: Actor) {
        self.voiding.insert(wallet, Voiding { all, actor, awaited: BTreeSet::new() });
    }

    pub fn voiding_ended(&mut self, wallet: u32) {
        self.voiding.remove(&wallet);
    }

    /// The auction has given the wallet a verdict or a settlement.
    #[inline]
    pub(super) fn heard_from(&mut self, wallet: u32, auction: AuctionId) {
        if let Some(voiding) = self.voiding.get_mut(&wallet) {
            voiding.awaited.remove(&auction);
        }
    }
}
