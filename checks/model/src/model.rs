//! Wallets and collections: a ledger that is added up afresh for every question.

use std::collections::{BTreeMap, BTreeSet};

use outcry_types::{
    Accepted, Amount, AuctionId, BidRequest, BidStatus, Chargeback, CollectionId, Dedication, Direction, EntryKind,
    Millis, NewAuction, Payment, Refusal,
};

use crate::{Auction, Bid};

/// What a repeat of a bid must match.
type Terms = (u64, Dedication);

/// Wallets, collections and auctions, where everything settles at once.
#[derive(Default)]
pub struct Model {
    pub now: Millis,
    pub auctions: BTreeMap<AuctionId, Auction>,
    /// Each collection's gifts, and its auctions.
    pub collections: BTreeMap<CollectionId, (u32, Vec<AuctionId>)>,
    /// The user, kind, amount and auction of every entry.
    pub ledger: Vec<(String, EntryKind, u64, Option<AuctionId>)>,
    /// Those that were made, and the withdrawals that were refused, each with what a repeat of it gets.
    payments: Vec<(Payment, Result<bool, Refusal>)>,
    chargebacks: Vec<Chargeback>,
    pub frozen: BTreeSet<String>,
    /// When each bid was first placed, and how long the ledger was then, by auction and paddle.
    placed_at: BTreeMap<(AuctionId, u64), (Millis, usize)>,
    /// By auction, user and request id.
    answers: BTreeMap<(AuctionId, String, String), (Terms, Accepted)>,
}

impl Model {
    /// Available, locked and spent.
    pub fn balances(&self, user: &str) -> [u64; 3] {
        let sum = |kind| self.sum(user, kind);
        let spent = sum(EntryKind::Capture) - sum(EntryKind::Reversal);
        let locked = sum(EntryKind::Lock) - sum(EntryKind::Refund) - sum(EntryKind::Capture);
        let paid_in = sum(EntryKind::Deposit) - sum(EntryKind::Withdrawal) - sum(EntryKind::Chargeback);
        [paid_in - locked - spent, locked, spent]
    }

    pub fn debt(&self, user: &str) -> u64 {
        let asked: u64 = self.chargebacks.iter().filter(|it| it.user == user).map(|it| it.amount.get()).sum();
        asked - self.sum(user, EntryKind::Chargeback)
    }

    /// Whether it was a repeat.
    pub fn pay(&mut self, payment: &Payment) -> Result<bool, Refusal> {
        let Payment { user, direction, amount, request_id } = payment;
        if let Some((first, again)) =
            self.payments.iter().find(|(it, _)| (&it.user, &it.request_id) == (user, request_id))
        {
            return if first == payment { *again } else { Err(Refusal::IdempotencyConflict) };
        }
        if self.chargebacks.iter().any(|it| (&it.user, &it.request_id) == (user, request_id)) {
            return Err(Refusal::IdempotencyConflict);
        }
        let (balances, amount) = (self.balances(user), amount.get());
        let kind = match direction {
            Direction::Deposit if balances.iter().sum::<u64>() + amount > Amount::MAX => Err(Refusal::BalanceLimit),
            Direction::Deposit => Ok(EntryKind::Deposit),
            Direction::Withdrawal if self.frozen.contains(user) || amount > balances[0] => {
                let refusal =
                    if self.frozen.contains(user) { Refusal::AccountFrozen } else { Refusal::InsufficientBalance };
                self.payments.push((payment.clone(), Err(refusal)));
                Err(refusal)
            }
            Direction::Withdrawal => Ok(EntryKind::Withdrawal),
        };
        self.post(user, kind?, amount, None);
        self.payments.push((payment.clone(), Ok(true)));
        Ok(false)
    }

    /// Whether it was a repeat.
    pub fn charge_back(&mut self, chargeback: &Chargeback) -> Result<bool, Refusal> {
        let Chargeback { user, amount, request_id } = chargeback;
        let payments = self.payments.iter().map(|(it, _)| (&it.user, &it.request_id));
        let mut used = payments.chain(self.chargebacks.iter().map(|it| (&it.user, &it.request_id)));
        if used.any(|id| id == (user, request_id)) {
            return self.chargebacks.contains(chargeback).then_some(true).ok_or(Refusal::IdempotencyConflict);
        } else if self.debt(user) + amount.get() > Amount::MAX + self.balances(user)[0] {
            return Err(Refusal::BalanceLimit);
        }
        self.chargebacks.push(chargeback.clone());
        self.post(user, EntryKind::Chargeback, 0, None);
        if self.debt(user) > 0 {
            self.frozen.insert(user.clone());
        }
        while let Some(auction) = self.newest_bid(user).filter(|_| self.debt(user) > 0) {
            self.control(auction, |auction, _| auction.void(user))?;
        }
        Ok(false)
    }

    pub fn freeze(&mut self, user: &str, void_bids: bool) {
        self.frozen.insert(user.into());
        self.auctions.values_mut().filter(|_| void_bids).for_each(|auction| auction.void(user));
        self.set_time(self.now);
    }

    pub fn revoke(&mut self, id: AuctionId, serial: u32, refund: bool) {
        let (user, amount) = self.auctions.get_mut(&id).expect("an auction with awards").revoke(serial, refund);
        self.post(&user, EntryKind::Reversal, amount, Some(id));
    }

    /// Does something to an auction, at the present time.
    pub fn control<T>(&mut self, id: AuctionId, act: impl FnOnce(&mut Auction, Millis) -> T) -> Result<T, Refusal> {
        let result = act(self.auctions.get_mut(&id).ok_or(Refusal::AuctionNotFound)?, self.now);
        self.set_time(self.now);
        Ok(result)
    }

    pub fn sold(&self, collection: CollectionId) -> u32 {
        let bids = self.collections[&collection].1.iter().flat_map(|id| &self.auctions[id].bids);
        bids.filter(|bid| bid.status == BidStatus::Won).count() as u32
    }

    /// `ids` gives the ids of the new auction and of its collection.
    pub fn create(
        &mut self,
        terms: &NewAuction,
        ids: impl FnOnce() -> (AuctionId, CollectionId),
    ) -> Result<(), Refusal> {
        let (mut unsold, mut sold, mut running) = (None, 0, None);
        if let Some(collection) = terms.collection {
            let (total, auctions) = self.collections.get(&collection).ok_or(Refusal::CollectionNotFound)?;
            running = auctions.iter().copied().find(|id| self.auctions[id].is_running());
            sold = self.sold(collection);
            unsold = Some(total - sold);
        }
        if running.is_some() && !terms.replace_active {
            return Err(Refusal::CollectionBusy);
        }
        let auction = Auction::new(terms, unsold, sold + 1, self.now)?;
        running.map(|id| self.cancel(id)).transpose()?;
        let (id, collection) = ids();
        self.collections.entry(collection).or_insert((auction.gifts_left, Vec::new())).1.push(id);
        self.auctions.insert(id, auction);
        self.set_time(self.now);
        Ok(())
    }

    pub fn cancel(&mut self, id: AuctionId) -> Result<(), Refusal> {
        self.control(id, Auction::cancel)?
    }

    pub fn bid(&mut self, bid: BidRequest<'_>) -> Result<Accepted, Refusal> {
        let (amount, [available, ..]) = (bid.offer.amount.get(), self.balances(bid.user));
        let terms = (amount, bid.extras.map(|it| it.dedication.after(Dedication::default())).unwrap_or_default());
        let key = bid.request_id.map(|id| (bid.auction, bid.user.to_owned(), id.to_owned()));
        if let Some(&(ref first, answer)) = key.as_ref().and_then(|key| self.answers.get(key)) {
            let repeat = Accepted { duplicate: true, ..answer };
            return if *first == terms { Ok(repeat) } else { Err(Refusal::IdempotencyConflict) };
        }
        let auction = self.auctions.get_mut(&bid.auction).ok_or(Refusal::AuctionNotFound)?;
        let difference = auction.judge(bid.user, bid.offer, bid.extras, self.frozen.contains(bid.user))?;
        if difference > available {
            return Err(Refusal::InsufficientBalance);
        }
        let answer = auction.accept(self.now, bid.user, amount);
        bid.extras.into_iter().for_each(|extras| auction.dedicate(extras.dedication.clone()));
        self.placed_at.entry((bid.auction, answer.paddle)).or_insert((self.now, self.ledger.len()));
        self.post(bid.user, EntryKind::Lock, difference, Some(bid.auction));
        self.answers.extend(key.map(|key| (key, (terms, answer))));
        self.set_time(self.now);
        Ok(answer)
    }

    pub fn outage(&mut self, started_at: Millis, ended_at: Millis) {
        self.auctions.values_mut().for_each(|auction| auction.outage(started_at, ended_at));
    }

    pub fn set_time_back(&mut self, to: Millis) {
        let by_ms = std::mem::replace(&mut self.now, to) - to;
        self.auctions.values_mut().for_each(|auction| auction.set_time_back(by_ms));
    }

    /// Moves the clock, and closes every round that is due.
    pub fn pass_time(&mut self, now: Millis) {
        self.set_time(now);
        for auction in self.auctions.values_mut() {
            while auction.is_due(self.now) {
                auction.close_round(self.now);
            }
        }
        self.set_time(now);
    }

    /// Moves the clock. A round stays open past its deadline, as it does while bids are on their way.
    pub fn set_time(&mut self, now: Millis) {
        self.now = self.now.max(now);
        for id in self.auctions.keys().copied().collect::<Vec<_>>() {
            let auction = self.auctions.get_mut(&id).expect("a listed auction");
            auction.start_if_due(self.now);
            for Bid { user, amount, price, .. } in auction.settle(self.now) {
                self.post(&user, EntryKind::Capture, price, Some(id));
                self.post(&user, EntryKind::Refund, amount - price, Some(id));
            }
        }
        self.answers.retain(|(id, ..), _| self.auctions[id].ended_at.is_none_or(|time| self.now < time + 3_600_000));
    }

    fn sum(&self, user: &str, kind: EntryKind) -> u64 {
        self.ledger.iter().filter(|it| it.0 == user && it.1 == kind).map(|it| it.2).sum()
    }

    /// Adds an entry unless it moves nothing, and then takes what it can of any debt.
    fn post(&mut self, user: &str, kind: EntryKind, amount: u64, auction: Option<AuctionId>) {
        self.ledger.extend((amount > 0).then(|| (user.into(), kind, amount, auction)));
        let taken = self.debt(user).min(self.balances(user)[0]);
        self.ledger.extend((taken > 0).then(|| (user.into(), EntryKind::Chargeback, taken, None)));
    }

    /// The auction of the user's newest active bid.
    fn newest_bid(&self, user: &str) -> Option<AuctionId> {
        let all =
            self.auctions.iter().flat_map(|(&id, auction)| auction.ranking().into_iter().map(move |bid| (id, bid)));
        let own = all.filter(|(_, bid)| bid.user == user);
        own.map(|(id, bid)| (self.placed_at[&(id, bid.paddle)], id)).max().map(|(_, id)| id)
    }
}
