//! Brings into the cache what a batch is about to need. Nothing here changes any result.
//!
//! With millions of wallets, each step of a look-up misses the cache and waits for the step before. Taking one step
//! for many items at a time lets the processor overlap those misses with each other, and with other work.

use outcry_types::{AuctionId, BidRequest, Message, Payment, ShardId};

use super::{Wallets, payment_ids::payment_digest, stakes::request_digest};
use crate::{Engine, Fact};

/// How many items to warm at a time: the pages that they touch must still be in the TLB when they are used.
pub(crate) const WARM_ITEMS: usize = 64;
/// A smaller batch has too little to overlap.
const WORTH_WARMING: usize = 4;
/// The work on this many bids takes about as long as a miss.
const BIDS_PER_MISS: usize = 4;
const LOOKAHEAD_BIDS: usize = 3 * BIDS_PER_MISS;

/// Keeps the look-ups of a batch's next bids under way. Call [`Self::advance`] before each bid.
pub struct Lookahead<'a> {
    bids: &'a [BidRequest<'a>],
    /// The bid whose look-up starts next.
    next: usize,
    /// For the bids under way, by their place in the batch: the user's hash, and then their likely wallet.
    clues: [Option<u32>; LOOKAHEAD_BIDS.next_power_of_two()],
}

impl<'a> Lookahead<'a> {
    pub fn new(engine: &Engine, bids: &'a [BidRequest<'a>]) -> Self {
        let mut lookahead =
            Self { bids: if bids.len() < WORTH_WARMING { &[] } else { bids }, next: 0, clues: [None; _] };
        (0..LOOKAHEAD_BIDS).for_each(|_| lookahead.advance(engine));
        lookahead
    }

    /// Takes three bids one step further each.
    pub fn advance(&mut self, engine: &Engine) {
        let Wallets { accounts, stakes, .. } = &engine.wallets;
        let (bids, next, clues) = (self.bids, self.next, self.clues.len());
        let at_step = |step: usize| {
            let place = next.wrapping_sub(step * BIDS_PER_MISS);
            bids.get(place).map(|bid| (bid, place % clues))
        };
        self.next += 1;
        if let Some((bid, clue)) = at_step(0) {
            accounts.index.warm(*self.clues[clue].insert(accounts.hash(bid.user)));
        }
        if let Some((bid, clue)) = at_step(1) {
            self.clues[clue] = self.clues[clue].and_then(|hash| accounts.index.guess(hash));
            if let Some(wallet) = self.clues[clue] {
                accounts.rows.warm(wallet);
                stakes.get(&bid.auction).into_iter().for_each(|stakes| stakes.index.warm(stakes.index.hash(wallet)));
            }
        }
        if let Some((bid, clue)) = at_step(2)
            && let (Some(wallet), Some(stakes)) = (self.clues[clue], stakes.get(&bid.auction))
        {
            accounts.names.warm(accounts.rows[wallet].name);
            let Some(stake) = stakes.index.guess(stakes.index.hash(wallet)) else { return stakes.rows.warm_end() };
            stakes.rows.warm(stake);
            bid.request_id.into_iter().for_each(|id| stakes.warm_receipt(stake, request_digest(id)));
        }
    }
}

impl Wallets {
    pub fn warm_payments(&self, payments: &[Payment]) {
        if payments.len() < WORTH_WARMING {
            return;
        }
        let hashes: Vec<u32> = payments.iter().map(|payment| self.accounts.hash(&payment.user)).collect();
        hashes.iter().for_each(|&hash| self.accounts.index.warm(hash));
        let wallets: Vec<_> = hashes.iter().map(|&hash| self.accounts.index.guess(hash)).collect();
        self.warm_wallets(&wallets);
        for (wallet, payment) in wallets.into_iter().zip(payments) {
            wallet.into_iter().for_each(|wallet| self.payments.warm(payment_digest(wallet, &payment.request_id)));
        }
    }

    pub fn warm_messages(&self, peer: ShardId, messages: &[Message]) {
        if messages.len() < WORTH_WARMING {
            return;
        }
        let (mut pending, mut released) = (self.pending[usize::from(peer)].iter(), Vec::new());
        for message in messages {
            match *message {
                Message::Accepted(acceptance) => {
                    let Some(bid) = pending.next() else { continue };
                    let stakes = &self.stakes[&bid.auction];
                    stakes.rows.warm(bid.stake);
                    if acceptance.seq != acceptance.paddle {
                        stakes.warm_receipt(bid.stake, bid.request);
                    }
                }
                Message::Refused(_) => released.extend(pending.next().map(|bid| (bid.auction, bid.stake))),
                Message::Settle { auction, stake, .. } => released.push((auction, stake)),
                _ => {}
            }
        }
        self.warm_wallets(&self.wallets_of(&released));
    }

    pub fn warm_facts(&self, facts: &[Fact<'_>]) {
        let accounts = &self.accounts;
        for fact in facts {
            match *fact {
                Fact::Deposited { entry, .. } if entry.number == 1 => accounts.index.warm(accounts.hash(entry.user)),
                Fact::Deposited { entry, request_id, .. } => {
                    self.payments.warm(payment_digest(entry.wallet, request_id))
                }
                Fact::BidSent { entry, auction, .. } => {
                    accounts.rows.warm(entry.wallet);
                    self.stakes.get(&auction).into_iter().for_each(|of| of.index.warm(of.index.hash(entry.wallet)));
                }
                Fact::BidEnded { entry, .. } | Fact::BidReleased { entry, .. } => accounts.rows.warm(entry.wallet),
                _ => {}
            }
        }
    }

    fn warm_wallets(&self, wallets: &[Option<u32>]) {
        wallets.iter().flatten().for_each(|&wallet| self.accounts.rows.warm(wallet));
        wallets.iter().flatten().for_each(|&wallet| self.accounts.names.warm(self.accounts.rows[wallet].name));
    }

    fn wallets_of(&self, stakes: &[(AuctionId, u32)]) -> Vec<Option<u32>> {
        stakes.iter().map(|(auction, stake)| Some(self.stakes.get(auction)?.rows.get(*stake)?.wallet.small())).collect()
    }
}
