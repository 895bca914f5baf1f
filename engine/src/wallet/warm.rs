//! Brings into the cache what a batch is about to need. Nothing here changes any result.
//!
//! With millions of wallets, each step of a look-up misses the cache and waits for the step before. Taking one step
//! for the whole batch at a time lets the processor overlap those misses.

use std::hint::black_box;

use outcry_types::{AuctionId, BidRequest, Message, Payment, ShardId};

use super::{
    Wallets,
    payment_ids::payment_digest,
    stakes::{RequestDigest, Stakes, request_digest},
};
use crate::{Engine, Fact, table::Index};

/// How many items to warm at a time: the pages that they touch must still be in the TLB when they are used.
pub const WARM_ITEMS: usize = 64;
/// A smaller batch has too little to overlap.
const WORTH_WARMING: usize = 4;

impl Engine {
    pub fn warm_bids(&self, bids: &[BidRequest<'_>]) {
        if bids.len() < WORTH_WARMING {
            return;
        }
        let wallets = self.wallets.warm_users(bids.iter().map(|bid| bid.user));
        let mut searches = Vec::with_capacity(bids.len());
        for (bid, wallet) in bids.iter().zip(wallets) {
            if let (Some(stakes), Some(wallet)) = (self.wallets.stakes.get(&bid.auction), wallet) {
                searches.push((stakes, stakes.index.hash(wallet), bid.request_id));
            }
        }
        touch(searches.iter().map(|(stakes, ..)| stakes.rows.last_byte().into()));
        Index::warm_each(searches.iter().map(|&(stakes, hash, _)| (&stakes.index, hash)));
        let known: Vec<_> =
            searches.iter().filter_map(|&(stakes, hash, id)| Some((stakes, stakes.index.guess(hash)?, id))).collect();
        touch(known.iter().map(|&(stakes, stake, _)| stakes.rows[stake].first_and_last_bytes()));
        warm_receipts(known.iter().filter_map(|&(stakes, stake, id)| Some((stakes, stake, request_digest(id?)))));
    }
}

impl Wallets {
    pub fn warm_payments(&self, payments: &[Payment]) {
        if payments.len() < WORTH_WARMING {
            return;
        }
        let wallets = self.warm_users(payments.iter().map(|payment| &*payment.user)).into_iter().zip(payments);
        let digests = wallets.filter_map(|(wallet, payment)| Some(payment_digest(wallet?, &payment.request_id)));
        self.payments.warm(&digests.collect::<Vec<_>>());
    }

    pub fn warm_messages(&self, peer: ShardId, messages: &[Message]) {
        if messages.len() < WORTH_WARMING {
            return;
        }
        let mut pending = self.pending[usize::from(peer)].iter();
        let (mut accepted, mut released) = (Vec::with_capacity(messages.len()), Vec::new());
        for message in messages {
            match *message {
                Message::Accepted(acceptance) => {
                    let is_raise = acceptance.seq != acceptance.paddle;
                    accepted.extend(pending.next().map(|bid| (&self.stakes[&bid.auction], bid, is_raise)));
                }
                Message::Refused(_) => released.extend(pending.next().map(|bid| (bid.auction, bid.stake))),
                Message::Settle { auction, stake, .. } => released.push((auction, stake)),
                _ => {}
            }
        }
        touch(accepted.iter().map(|&(stakes, bid, _)| stakes.rows[bid.stake].first_and_last_bytes()));
        let raises = accepted.iter().filter(|(_, _, is_raise)| *is_raise);
        warm_receipts(raises.map(|&(stakes, bid, _)| (stakes, bid.stake, bid.request)));
        self.warm_wallets(&self.wallets_of(&released));
    }

    pub fn warm_facts(&self, facts: &[Fact<'_>]) {
        let (mut wallets, mut users, mut payments, mut stakes) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for fact in facts {
            match *fact {
                Fact::Deposited { entry, .. } if entry.number == 1 => users.push(self.accounts.hash(entry.user)),
                Fact::Deposited { entry, request_id, .. } => payments.push(payment_digest(entry.wallet, request_id)),
                Fact::BidSent { entry, auction, .. } => {
                    wallets.push(entry.wallet);
                    stakes.extend(self.stakes.get(&auction).map(|of| (&of.index, of.index.hash(entry.wallet))));
                }
                Fact::BidEnded { entry, .. } | Fact::BidReleased { entry, .. } => wallets.push(entry.wallet),
                _ => {}
            }
        }
        self.accounts.index.warm(&users);
        self.payments.warm(&payments);
        Index::warm_each(stakes.into_iter());
        touch(wallets.iter().filter_map(|&wallet| Some(self.accounts.rows.get(wallet)?.name.get())));
    }

    /// Returns each user's likely wallet.
    fn warm_users<'a>(&self, users: impl Iterator<Item = &'a str>) -> Vec<Option<u32>> {
        let hashes: Vec<u32> = users.map(|user| self.accounts.hash(user)).collect();
        self.accounts.index.warm(&hashes);
        let wallets: Vec<_> = hashes.iter().map(|&hash| self.accounts.index.guess(hash)).collect();
        self.warm_wallets(&wallets);
        wallets
    }

    fn warm_wallets(&self, wallets: &[Option<u32>]) {
        let names: Vec<_> = wallets.iter().flatten().map(|&wallet| self.accounts.rows[wallet].name).collect();
        touch(names.iter().map(|&name| self.accounts.names.first_bytes(name)));
    }

    fn wallets_of(&self, stakes: &[(AuctionId, u32)]) -> Vec<Option<u32>> {
        stakes.iter().map(|(auction, stake)| Some(self.stakes.get(auction)?.rows.get(*stake)?.wallet.small())).collect()
    }
}

fn warm_receipts<'a>(requests: impl Iterator<Item = (&'a Stakes, u32, RequestDigest)>) {
    let hashes: Vec<_> =
        requests.map(|(of, stake, request)| (&of.receipt_index, of.receipt_hash(stake, request))).collect();
    Index::warm_each(hashes.into_iter());
}

fn touch(values: impl Iterator<Item = u64>) {
    black_box(values.fold(0, |sum, value| sum ^ value));
}
