//! A bid's later steps on its wallet's shard: it awaits the auction's verdict, and in the end its settlement.
//!
//! A user's pending bids in one auction lie side by side. The wallet locks what the highest of them needs.

use outcry_types::{
    Acceptance, Accepted, AuctionId, BidRefusal, Ending, EntryKind, Extras, ForwardedBid, Millis, Offer, Refusal, Sale,
    ShardId, Stake,
};
use serde::{Deserialize, Serialize};

use super::{
    Bidder, Wallets,
    stakes::{NO_REQUEST, RequestDigest, Stakes, Terms, request_digest},
};
use crate::{Engine, Fact, fact::Entry};

/// How long after an auction ends its bids' request ids are remembered.
const REMEMBER_MS: Millis = 3_600_000;

#[derive(Debug)]
pub struct Verdict {
    /// As given to [`Engine::bid`]; `None` if the bid was sent before the engine was recovered.
    pub ticket: Option<u64>,
    pub bidder: Bidder,
    /// `None` if the bid that it raises ended meanwhile. Offer it again, under [`outcry_types::Admission::RAISE`].
    pub outcome: Option<Result<Accepted, Refusal>>,
}

/// A bid that awaits its verdict.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct PendingBid {
    pub auction: AuctionId,
    pub stake: u32,
    wallet: u32,
    pub terms: Terms,
    /// Its share of what is locked for its user's pending bids.
    locked: u64,
    pub request: RequestDigest,
    /// The time of its lock, and the low byte of that entry's number.
    sent: (Millis, u8),
    #[serde(skip)]
    pub ticket: Option<u64>,
}

impl Engine {
    #[inline]
    pub(crate) fn take_acceptance(&mut self, peer: ShardId, acceptance: Acceptance) {
        let Acceptance { seq, paddle, round, .. } = acceptance;
        self.note_verdict(peer, Some(Ok(Accepted { seq, paddle, round, duplicate: false })));
        self.record(Fact::BidAccepted { peer, acceptance });
    }

    pub(crate) fn take_refusal(&mut self, peer: ShardId, refusal: BidRefusal) {
        let PendingBid { auction, wallet, terms: Terms { total, .. }, .. } =
            self.note_verdict(peer, refusal.told().map(Err));
        // The later bids keep what they need. Only what this one alone needed is released.
        let (locked, later_total) = self.wallets.oldest_pending(peer);
        let released = locked.min(total.saturating_sub(later_total));
        self.record_entry(wallet, released, |entry| Fact::BidReleased { entry, auction, total });
    }

    #[inline]
    pub(crate) fn take_settlement(
        &mut self,
        auction: AuctionId,
        stake: u32,
        amount: u64,
        ending: Ending,
        sale: Option<&Sale>,
    ) {
        let row = &self.wallets.stakes[&auction].rows[stake];
        let (wallet, held, ending) = (row.wallet.small(), row.held(), Ending { paddle: row.paddle(), ..ending });
        if row.pending() > 0 {
            // The pending bids count on the lock that now ends, so no further one may count on them.
            let peer = usize::from(auction.slot().shard(self.shards()));
            self.peers[peer].outbox.let_no_bid_join();
        }
        let sale = sale.map(|sale| Box::new(sale.clone()));
        self.record_entry(wallet, amount, |entry| Fact::BidEnded { entry, auction, stake, ending, sale });
        if held > amount {
            self.record_entry(wallet, held - amount, |entry| Fact::DifferenceRefunded { entry, auction });
        }
        self.wallets.heard_from(wallet, auction);
    }

    pub(crate) fn take_ending(&mut self, auction: AuctionId) {
        if self.wallets.stakes.get(&auction).is_some_and(|stakes| stakes.any_accepted) {
            self.record(Fact::StakesClosed { auction });
        }
    }

    pub(crate) fn forget_stakes(&mut self) -> bool {
        let due = self.wallets.next_forgetting().is_some_and(|time| time <= self.now);
        if due {
            self.record(Fact::StakesForgotten { auction: self.wallets.forgetting[0].1 });
        }
        due
    }

    #[inline]
    fn note_verdict(&mut self, peer: ShardId, outcome: Option<Result<Accepted, Refusal>>) -> PendingBid {
        let bid = *self.wallets.pending[usize::from(peer)].front().expect("a verdict answers a bid");
        self.verdicts.push(Verdict { ticket: bid.ticket, bidder: Bidder(bid.auction, bid.wallet), outcome });
        self.wallets.heard_from(bid.wallet, bid.auction);
        bid
    }

    /// What it makes available goes towards any debt.
    #[inline(always)]
    pub(super) fn record_entry(&mut self, wallet: u32, amount: u64, fact: impl FnOnce(Entry<'_>) -> Fact<'_>) {
        let mut user = std::mem::take(&mut self.name_buffer);
        user.clear();
        self.wallets.accounts.names.write(self.wallets.accounts.rows[wallet].name, &mut user);
        self.record(fact(self.wallets.accounts.entry(wallet, &user, amount)));
        self.name_buffer = user;
        self.recover_debt(wallet);
    }
}

impl Wallets {
    #[inline(always)]
    pub fn bid_sent(
        &mut self,
        peer: ShardId,
        entry: Entry<'_>,
        (auction, stake): (AuctionId, u32),
        (offer, request_id, extras): (Offer, Option<&str>, Option<&Extras>),
        sent_at: Millis,
    ) -> ForwardedBid {
        self.post(EntryKind::Lock, entry);
        let forwarded =
            self.stakes.entry(auction).or_default().add_pending(stake, entry.wallet).forward(auction, offer);
        let (wallet, locked, request) = (entry.wallet, entry.amount, request_id.map_or(NO_REQUEST, request_digest));
        let (terms, sent) = (Terms::of(offer, extras), (sent_at, entry.number as u8));
        let bid = PendingBid { auction, stake, wallet, terms, locked, request, sent, ticket: None };
        self.pending[usize::from(peer)].push_back(bid);
        forwarded
    }

    #[inline]
    pub fn bid_accepted(&mut self, peer: ShardId, acceptance: Acceptance) {
        let (bid, stakes) = self.take_pending(peer, |bid, held| bid.terms.total - held);
        stakes.accept(bid.stake, bid.terms, bid.request, bid.sent, acceptance);
        self.watch.touch(bid.wallet, Some((bid.auction, Some(acceptance.seq))));
    }

    pub fn bid_released(&mut self, peer: ShardId, entry: Entry<'_>) {
        let (bid, stakes) = self.take_pending(peer, |_, _| entry.amount);
        assert_eq!(bid.wallet, entry.wallet, "a release undoes its lock");
        // An auction in which nobody here has a bid must leave nothing behind.
        if !stakes.any_accepted && stakes.pending == 0 {
            self.stakes.remove(&bid.auction);
        }
        self.post(EntryKind::Release, entry);
    }

    #[inline]
    pub fn bid_ended(&mut self, entry: Entry<'_>, (auction, stake): (AuctionId, u32), ending: Ending, bid_amount: u64) {
        self.stakes.get_mut(&auction).expect("stakes outlive their bids").rows[stake].end(bid_amount, ending);
        self.captures += u64::from(ending.gift.is_some());
        self.post(if ending.gift.is_some() { EntryKind::Capture } else { EntryKind::Refund }, entry);
        self.watch.touch(entry.wallet, Some((auction, None)));
    }

    pub fn stakes_closed(&mut self, auction: AuctionId, now: Millis) {
        self.stakes.get_mut(&auction).expect("stakes to close").closed = true;
        self.forgetting.push_back((now + REMEMBER_MS, auction));
    }

    pub fn stakes_forgotten(&mut self, auction: AuctionId, received: u64) {
        assert_eq!(self.forgetting.pop_front().map(|(_, next)| next), Some(auction), "forgotten in order");
        self.forgotten.insert(auction, received);
        self.stakes.remove(&auction);
    }

    pub fn time_set_back(&mut self, by_ms: Millis) {
        self.forgetting.iter_mut().for_each(|(time, _)| *time = time.saturating_sub(by_ms));
    }

    pub fn next_forgetting(&self) -> Option<Millis> {
        let (time, auction) = self.forgetting.front()?;
        (self.stakes[auction].pending == 0).then_some(*time)
    }

    pub(super) fn stake(&self, wallet: u32, auction: AuctionId) -> Option<Stake> {
        let stakes = self.stakes.get(&auction)?;
        stakes.rows[stakes.find(wallet)?].view(auction)
    }

    /// For the bidder whose bid has waited longest for `peer`: what their pending bids lock, and the highest total
    /// of those after the first.
    fn oldest_pending(&self, peer: ShardId) -> (u64, u64) {
        let all = &self.pending[usize::from(peer)];
        let own = all.iter().take(self.stakes[&all[0].auction].rows[all[0].stake].pending());
        (own.clone().map(|bid| bid.locked).sum(), own.skip(1).map(|bid| bid.terms.total).max().unwrap_or(0))
    }

    /// Takes out the bid that has waited longest for `peer`. `used` says, given what its stake holds, how much of the
    /// lock its verdict uses up. The rest passes to its user's next pending bid.
    #[inline(always)]
    fn take_pending(&mut self, peer: ShardId, used: impl FnOnce(&PendingBid, u64) -> u64) -> (PendingBid, &mut Stakes) {
        let all = &mut self.pending[usize::from(peer)];
        let bid = all.pop_front().expect("a verdict answers a bid");
        let stakes = self.stakes.get_mut(&bid.auction).expect("stakes outlive their pending bids");
        let row = stakes.remove_pending(bid.stake);
        let later: u64 = all.iter_mut().take(row.pending()).map(|later| std::mem::take(&mut later.locked)).sum();
        let left = (bid.locked + later).checked_sub(used(&bid, row.held())).expect("a bid is fully locked");
        if left > 0 {
            assert!(row.pending() > 0, "nothing stays locked for no bid");
            // A bid dates from the lock that opened it, as its ledger shows.
            (all[0].locked, all[0].sent) = (left, bid.sent);
        }
        (bid, stakes)
    }
}
