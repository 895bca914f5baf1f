//! Wallets and collections: a ledger that is added up afresh for every question.

use std::collections::BTreeMap;

use outcry_types::{
    Accepted, Amount, AuctionId, BidRequest, BidStatus, CollectionId, Direction, EntryKind, Millis, NewAuction,
    Payment, Refusal,
};

use crate::{Auction, Bid};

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
    /// By auction, user and request id.
    answers: BTreeMap<(AuctionId, String, String), (u64, Accepted)>,
}

impl Model {
    /// Available, locked and spent.
    pub fn balances(&self, user: &str) -> [u64; 3] {
        let sum = |kind| self.ledger.iter().filter(|it| it.0 == user && it.1 == kind).map(|it| it.2).sum::<u64>();
        let spent = sum(EntryKind::Capture);
        let locked = sum(EntryKind::Lock) - sum(EntryKind::Refund) - spent;
        [sum(EntryKind::Deposit) - sum(EntryKind::Withdrawal) - locked - spent, locked, spent]
    }

    /// Whether it was a repeat.
    pub fn pay(&mut self, payment: &Payment) -> Result<bool, Refusal> {
        let Payment { user, direction, amount, request_id } = payment;
        if let Some((first, again)) =
            self.payments.iter().find(|(it, _)| (&it.user, &it.request_id) == (user, request_id))
        {
            return if first == payment { *again } else { Err(Refusal::IdempotencyConflict) };
        }
        let (balances, amount) = (self.balances(user), amount.get());
        let kind = match direction {
            Direction::Deposit if balances.iter().sum::<u64>() + amount > Amount::MAX => Err(Refusal::BalanceLimit),
            Direction::Deposit => Ok(EntryKind::Deposit),
            Direction::Withdrawal if amount > balances[0] => {
                self.payments.push((payment.clone(), Err(Refusal::InsufficientBalance)));
                Err(Refusal::InsufficientBalance)
            }
            Direction::Withdrawal => Ok(EntryKind::Withdrawal),
        };
        self.ledger.push((user.clone(), kind?, amount, None));
        self.payments.push((payment.clone(), Ok(true)));
        Ok(false)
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
        self.auctions.get_mut(&id).ok_or(Refusal::AuctionNotFound)?.cancel()?;
        self.set_time(self.now);
        Ok(())
    }

    pub fn bid(&mut self, bid: BidRequest<'_>) -> Result<Accepted, Refusal> {
        let (amount, [available, ..]) = (bid.offer.amount.get(), self.balances(bid.user));
        let key = bid.request_id.map(|id| (bid.auction, bid.user.to_owned(), id.to_owned()));
        if let Some(&(first, answer)) = key.as_ref().and_then(|key| self.answers.get(key)) {
            let repeat = Accepted { duplicate: true, ..answer };
            return if first == amount { Ok(repeat) } else { Err(Refusal::IdempotencyConflict) };
        }
        let auction = self.auctions.get_mut(&bid.auction).ok_or(Refusal::AuctionNotFound)?;
        let difference = auction.judge(bid.user, bid.offer)?;
        if difference > available {
            return Err(Refusal::InsufficientBalance);
        }
        let answer = auction.accept(self.now, bid.user, amount);
        self.ledger.push((bid.user.into(), EntryKind::Lock, difference, Some(bid.auction)));
        self.answers.extend(key.map(|key| (key, (amount, answer))));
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
        for (&id, auction) in &mut self.auctions {
            auction.start_if_due(self.now);
            for Bid { user, amount, status, .. } in auction.settle(self.now) {
                let kind = if status == BidStatus::Won { EntryKind::Capture } else { EntryKind::Refund };
                self.ledger.push((user, kind, amount, Some(id)));
            }
        }
        self.answers.retain(|(id, ..), _| self.auctions[id].ended_at.is_none_or(|time| self.now < time + 3_600_000));
    }
}
