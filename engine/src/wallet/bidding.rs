//! A bid's first and last steps: lock the money, and apply the auction's verdict and settlement.

use outcry_types::{
    Acceptance, Accepted, AuctionId, BidRefusal, BidRequest, Ending, EntryKind, ForwardedBid, Gift, Millis, Offer,
    Refusal, ShardId, Stake,
};
use serde::{Deserialize, Serialize};

use super::{
    Wallets,
    stakes::{NO_REQUEST, StakeRow, Stakes},
};
use crate::{Engine, Fact, fact::Entry, stored};

/// How long after an auction ends its bids' request ids are remembered.
const REMEMBER_MS: Millis = 3_600_000;

/// What became of a bid on its wallet's shard.
#[derive(Debug)]
pub enum Bidding {
    Answered(Result<Accepted, Refusal>),
    /// Its verdict will appear in [`Engine::decided`].
    Sent,
    /// The bidder has a bid in flight there. Offer this one again once that is decided.
    Behind(Bidder),
    /// The wallet cannot fund it. The auction's shard says which refusal comes first: see [`Engine::opinion`].
    Unfunded(ForwardedBid),
}

/// One user in one auction.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Bidder(AuctionId, u32);

#[derive(Debug)]
pub struct Decided {
    /// As given to [`Engine::bid`]; `None` if the bid was sent before the engine was recovered.
    pub ticket: Option<u64>,
    pub bidder: Bidder,
    /// `None` if it crossed the end of the bid that it raises, and should be offered again.
    pub outcome: Option<Result<Accepted, Refusal>>,
}

/// A bid that awaits its verdict.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct PendingBid {
    pub auction: AuctionId,
    pub stake: u32,
    wallet: u32,
    total: u64,
    locked: u64,
    pub request: [u8; 16],
    sent_at: Millis,
    #[serde(skip)]
    ticket: Option<u64>,
}

impl Engine {
    /// Call [`Self::warm_bids`] on a batch first. Without `credit`, a bid that would have to be sent is refused.
    pub fn bid(&mut self, bid: BidRequest<'_>, ticket: u64, credit: bool) -> Bidding {
        let BidRequest { auction, user, request_id, offer } = bid;
        let total = offer.amount.get();
        let wallet = self.wallets.accounts.find(user);
        let stakes = self.wallets.stakes.get(&auction);
        let mut stake = stakes.map_or(0, |stakes| stakes.rows.next_row());
        let mut row = &StakeRow::default();
        if let (Some(stakes), Some(wallet)) = (stakes, wallet)
            && let Some(known) = stakes.find(wallet)
        {
            (stake, row) = (known, &stakes.rows[known]);
            if let Some((first, answer)) = request_id.and_then(|id| stakes.first_answer(stake, request_digest(id))) {
                return Bidding::Answered(if first == total { Ok(answer) } else { Err(Refusal::IdempotencyConflict) });
            } else if row.is_in_flight() {
                return Bidding::Behind(Bidder(auction, wallet));
            }
        }
        if stakes.is_some_and(|stakes| stakes.closed) {
            return Bidding::Answered(Err(Refusal::AuctionNotActive));
        } else if !credit {
            return Bidding::Answered(Err(Refusal::Unavailable));
        }
        let difference = total.saturating_sub(row.held());
        let Some(wallet) = wallet.filter(|_| difference <= self.wallets.accounts.view(wallet).available) else {
            return Bidding::Unfunded(row.forward(auction, offer));
        };
        let entry = self.wallets.accounts.entry(wallet, user, difference);
        self.record(Fact::BidSent { entry, auction, stake, offer, request_id });
        let pending = &mut self.wallets.pending[usize::from(auction.slot().shard(self.peers.len() as u16))];
        pending.back_mut().expect("just sent").ticket = Some(ticket);
        Bidding::Sent
    }

    /// How many bids await a verdict from `peer`.
    pub fn in_flight(&self, peer: ShardId) -> usize {
        self.wallets.pending[usize::from(peer)].len()
    }

    /// The user's latest bid in the auction, unless it has been forgotten.
    pub fn stake(&self, user: &str, auction: AuctionId) -> Option<Stake> {
        self.wallets.stake(self.wallets.accounts.find(user)?, auction)
    }

    /// The user's latest bid in each auction that is still remembered.
    pub fn stakes(&self, user: &str) -> Vec<Stake> {
        let Some(wallet) = self.wallets.accounts.find(user) else { return Vec::new() };
        self.wallets.stakes.keys().filter_map(|&auction| self.wallets.stake(wallet, auction)).collect()
    }

    /// How many awards have been paid from this shard's wallets.
    pub fn captures(&self) -> u64 {
        self.wallets.captures
    }

    /// Whether only history could know of this shard's bids in the auction.
    pub fn may_have_forgotten(&self, auction: AuctionId) -> bool {
        auction.created() + REMEMBER_MS / 2 <= self.id_time()
            && !self.wallets.stakes.get(&auction).is_some_and(|stakes| stakes.any_accepted)
    }

    #[inline]
    pub(crate) fn take_acceptance(&mut self, peer: ShardId, acceptance: Acceptance) {
        let Acceptance { seq, paddle, round, .. } = acceptance;
        self.decide(peer, Some(Ok(Accepted { seq, paddle, round, duplicate: false })));
        self.record(Fact::BidAccepted { peer, acceptance });
    }

    pub(crate) fn take_refusal(&mut self, peer: ShardId, refusal: BidRefusal) {
        let PendingBid { auction, wallet, total, locked, .. } = self.decide(peer, refusal.told().map(Err));
        self.record_entry(wallet, locked, |entry| Fact::BidReleased { entry, auction, total });
    }

    #[inline]
    pub(crate) fn take_settlement(
        &mut self,
        auction: AuctionId,
        stake: u32,
        amount: u64,
        (round, version, gift): (u32, u64, Option<Gift>),
    ) {
        let row = &self.wallets.stakes[&auction].rows[stake];
        let ending = Ending { paddle: row.paddle(), round, version, gift };
        self.record_entry(row.wallet.small(), amount, |entry| Fact::BidEnded { entry, auction, stake, ending });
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
    fn decide(&mut self, peer: ShardId, outcome: Option<Result<Accepted, Refusal>>) -> PendingBid {
        let flight = *self.wallets.pending[usize::from(peer)].front().expect("a verdict answers a bid");
        self.decided.push(Decided { ticket: flight.ticket, bidder: Bidder(flight.auction, flight.wallet), outcome });
        flight
    }

    #[inline(always)]
    fn record_entry(&mut self, wallet: u32, amount: u64, fact: impl FnOnce(Entry<'_>) -> Fact<'_>) {
        let mut user = std::mem::take(&mut self.name_buffer);
        user.clear();
        user.push_str(self.wallets.accounts.name(wallet));
        self.record(fact(self.wallets.accounts.entry(wallet, &user, amount)));
        self.name_buffer = user;
    }
}

impl Wallets {
    #[inline(always)]
    pub fn bid_sent(
        &mut self,
        peer: ShardId,
        entry: Entry<'_>,
        (auction, stake): (AuctionId, u32),
        (offer, request_id): (Offer, Option<&str>),
        sent_at: Millis,
    ) -> ForwardedBid {
        self.post(EntryKind::Lock, entry);
        let claim = self.stakes.entry(auction).or_default().launch(stake, entry.wallet).forward(auction, offer);
        let total = offer.amount.get();
        let (wallet, locked, request) = (entry.wallet, entry.amount, request_id.map_or(NO_REQUEST, request_digest));
        let flight = PendingBid { auction, stake, wallet, total, locked, request, sent_at, ticket: None };
        self.pending[usize::from(peer)].push_back(flight);
        claim
    }

    #[inline]
    pub fn bid_accepted(&mut self, peer: ShardId, acceptance: Acceptance) {
        let (flight, stakes) = self.land(peer);
        assert_eq!(stakes.rows[flight.stake].held() + flight.locked, flight.total, "an accepted bid is fully locked");
        stakes.accept(flight.stake, flight.total, flight.request, flight.sent_at, acceptance);
        self.watch.touch(flight.wallet, Some(flight.auction));
    }

    pub fn bid_released(&mut self, peer: ShardId, entry: Entry<'_>) {
        let (flight, stakes) = self.land(peer);
        assert_eq!((flight.wallet, flight.locked), (entry.wallet, entry.amount), "a release undoes its lock");
        // Bids on an auction that does not exist, or is long over, must leave nothing behind.
        if !stakes.any_accepted && stakes.in_flight == 0 {
            self.stakes.remove(&flight.auction);
        }
        self.post(EntryKind::Release, entry);
    }

    #[inline]
    pub fn bid_ended(&mut self, entry: Entry<'_>, auction: AuctionId, stake: u32, ending: Ending) {
        self.stakes.get_mut(&auction).expect("stakes outlive their bids").rows[stake].end(entry.amount, ending);
        self.captures += u64::from(ending.gift.is_some());
        self.post(if ending.gift.is_some() { EntryKind::Capture } else { EntryKind::Refund }, entry);
        self.watch.touch(entry.wallet, Some(auction));
    }

    pub fn stakes_closed(&mut self, auction: AuctionId, now: Millis) {
        self.stakes.get_mut(&auction).expect("stakes to close").closed = true;
        self.forgetting.push_back((now + REMEMBER_MS, auction));
    }

    pub fn stakes_forgotten(&mut self, auction: AuctionId) {
        assert_eq!(self.forgetting.pop_front().map(|(_, next)| next), Some(auction), "forgotten in order");
        self.stakes.remove(&auction);
    }

    pub fn time_set_back(&mut self, by_ms: Millis) {
        self.forgetting.iter_mut().for_each(|(time, _)| *time = time.saturating_sub(by_ms));
    }

    pub fn next_forgetting(&self) -> Option<Millis> {
        let (time, auction) = self.forgetting.front()?;
        (self.stakes[auction].in_flight == 0).then_some(*time)
    }

    pub(super) fn stake(&self, wallet: u32, auction: AuctionId) -> Option<Stake> {
        let stakes = self.stakes.get(&auction)?;
        stakes.rows[stakes.find(wallet)?].view(auction)
    }

    #[inline(always)]
    fn land(&mut self, peer: ShardId) -> (PendingBid, &mut Stakes) {
        let flight = self.pending[usize::from(peer)].pop_front().expect("a verdict answers a bid");
        let stakes = self.stakes.get_mut(&flight.auction).expect("stakes outlive their pending");
        stakes.land(flight.stake);
        (flight, stakes)
    }
}

/// Receipts name their stake, so this needs no scope.
pub(super) fn request_digest(request_id: &str) -> [u8; 16] {
    stored::digest(0, request_id.as_bytes())
}
