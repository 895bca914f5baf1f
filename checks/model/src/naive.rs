//! The rules, written as plainly as possible: one list of bids, sorted afresh for every question.
//!
//! It shares no logic with the engine, and knows nothing of shards.

use std::{cmp::Reverse, collections::BTreeMap};

use outcry_types::{
    Accepted, Amount, AuctionId, BidRequest, BidStatus, CollectionId, Direction, EntryKind, Millis, Mode, NewAuction,
    Payment, Refusal, Round, Status, limits,
};

/// Wallets, collections and auctions, where everything settles at once.
#[derive(Default)]
pub struct House {
    pub now: Millis,
    pub sales: BTreeMap<AuctionId, Sale>,
    /// Each collection's gifts, and its auctions.
    pub collections: BTreeMap<CollectionId, (u32, Vec<AuctionId>)>,
    /// The user, kind, amount and auction of every entry.
    pub ledger: Vec<(String, EntryKind, u64, Option<AuctionId>)>,
    payments: Vec<Payment>,
    /// By auction, user and request id.
    answers: BTreeMap<(AuctionId, String, String), (u64, Accepted)>,
}

/// One auction, without the money.
pub struct Sale {
    pub terms: NewAuction,
    pub status: Status,
    pub gifts_left: u32,
    pub shown_rounds: u32,
    /// The latest that has started, and those that have closed.
    pub round: Round,
    pub closed_rounds: Vec<Round>,
    pub seq: u64,
    pub bids: Vec<Bid>,
    gifts_per_round: u32,
    last_round: u32,
    starts_at: Millis,
    is_open: bool,
    extensions: u32,
    next_serial: u32,
    is_cancelled: bool,
    ended_at: Option<Millis>,
    /// Bids that have ended, and whose wallets do not show it yet.
    unsettled: Vec<Bid>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Bid {
    pub user: String,
    pub paddle: u64,
    pub amount: u64,
    pub status: BidStatus,
    /// The round in which it ended.
    pub round: Option<u32>,
    pub serial: Option<u32>,
}

impl House {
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
        if let Some(first) = self.payments.iter().find(|it| (&it.user, &it.request_id) == (user, request_id)) {
            return if first == payment { Ok(true) } else { Err(Refusal::IdempotencyConflict) };
        }
        let (balances, amount) = (self.balances(user), amount.get());
        let kind = match direction {
            Direction::Deposit if balances.iter().sum::<u64>() + amount > Amount::MAX => Err(Refusal::BalanceLimit),
            Direction::Deposit => Ok(EntryKind::Deposit),
            Direction::Withdrawal if amount > balances[0] => Err(Refusal::InsufficientBalance),
            Direction::Withdrawal => Ok(EntryKind::Withdrawal),
        };
        self.ledger.push((user.clone(), kind?, amount, None));
        self.payments.push(payment.clone());
        Ok(false)
    }

    pub fn sold(&self, collection: CollectionId) -> u32 {
        let bids = self.collections[&collection].1.iter().flat_map(|id| &self.sales[id].bids);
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
            running = auctions.iter().copied().find(|id| self.sales[id].is_running());
            sold = self.sold(collection);
            unsold = Some(total - sold);
        }
        if running.is_some() && !terms.replace_active {
            return Err(Refusal::CollectionBusy);
        }
        let sale = Sale::new(terms, unsold, sold + 1, self.now)?;
        running.map(|id| self.cancel(id)).transpose()?;
        let (id, collection) = ids();
        self.collections.entry(collection).or_insert((sale.gifts_left, Vec::new())).1.push(id);
        self.sales.insert(id, sale);
        self.pass_time(self.now);
        Ok(())
    }

    pub fn cancel(&mut self, id: AuctionId) -> Result<(), Refusal> {
        self.sales.get_mut(&id).ok_or(Refusal::AuctionNotFound)?.cancel()?;
        self.pass_time(self.now);
        Ok(())
    }

    pub fn bid(&mut self, bid: BidRequest<'_>) -> Result<Accepted, Refusal> {
        let (amount, [available, ..]) = (bid.offer.amount.get(), self.balances(bid.user));
        let key = bid.request_id.map(|id| (bid.auction, bid.user.to_owned(), id.to_owned()));
        if let Some(&(first, answer)) = key.as_ref().and_then(|key| self.answers.get(key)) {
            let repeat = Accepted { duplicate: true, ..answer };
            return if first == amount { Ok(repeat) } else { Err(Refusal::IdempotencyConflict) };
        }
        let sale = self.sales.get_mut(&bid.auction).ok_or(Refusal::AuctionNotFound)?;
        let difference = sale.judge(bid.user, amount, bid.offer.round)?;
        if difference > available {
            return Err(Refusal::InsufficientBalance);
        }
        let answer = sale.accept(self.now, bid.user, amount);
        self.ledger.push((bid.user.into(), EntryKind::Lock, difference, Some(bid.auction)));
        self.answers.extend(key.map(|key| (key, (amount, answer))));
        self.pass_time(self.now);
        Ok(answer)
    }

    pub fn pass_time(&mut self, now: Millis) {
        self.now = self.now.max(now);
        for (&id, sale) in &mut self.sales {
            sale.pass_time(self.now);
            for Bid { user, amount, status, .. } in sale.settle(self.now) {
                let kind = if status == BidStatus::Won { EntryKind::Capture } else { EntryKind::Refund };
                self.ledger.push((user, kind, amount, Some(id)));
            }
        }
        self.answers.retain(|(id, ..), _| self.sales[id].ended_at.is_none_or(|time| self.now < time + 3_600_000));
    }
}

impl Sale {
    pub fn new(terms: &NewAuction, unsold: Option<u32>, first_serial: u32, now: Millis) -> Result<Self, Refusal> {
        let listed = terms.rounds.as_ref();
        let gifts = listed.map(|rounds| rounds.iter().map(|round| round.gifts).sum());
        let gifts = gifts.or(terms.total_gifts).or(unsold).expect("terms that name a supply");
        if gifts == 0 || unsold.is_some_and(|unsold| gifts > unsold) {
            return Err(Refusal::SoldOut);
        }
        let rounds = listed.map(|rounds| rounds.len() as u32).or(terms.total_rounds);
        let gifts_per_round = terms.gifts_per_round.unwrap_or(gifts.div_ceil(rounds.unwrap_or(1)));
        let shown_rounds = rounds.unwrap_or(gifts.div_ceil(gifts_per_round));
        Ok(Self {
            terms: terms.clone(),
            status: Status::Scheduled,
            gifts_left: gifts,
            shown_rounds,
            round: Round::default(),
            closed_rounds: Vec::new(),
            seq: 0,
            bids: Vec::new(),
            gifts_per_round,
            last_round: rounds.unwrap_or(if terms.mode == Mode::SingleBid { limits::ROUNDS } else { shown_rounds }),
            starts_at: terms.starts_at.unwrap_or(now).max(now),
            is_open: false,
            extensions: 0,
            next_serial: first_serial,
            is_cancelled: false,
            ended_at: None,
            unsettled: Vec::new(),
        })
    }

    /// The active bids, best first.
    pub fn ranking(&self) -> Vec<Bid> {
        let mut active: Vec<_> = self.bids.iter().filter(|bid| bid.status == BidStatus::Active).cloned().collect();
        active.sort_by_key(|bid| (Reverse(bid.amount), bid.paddle));
        active
    }

    pub fn price_to_win(&self) -> Option<u64> {
        let ranking = self.ranking();
        let wins = |amount| ranking.iter().filter(|bid| bid.amount >= amount).count() < self.round.gifts as usize;
        let candidates = ranking.iter().map(|bid| bid.amount + 1).chain([self.terms.min_bid.unwrap_or(1)]);
        candidates.filter(|&amount| self.judge("a newcomer", amount, None).is_ok() && wins(amount)).min()
    }

    /// How much more must be locked for the bid.
    pub fn judge(&self, user: &str, amount: u64, round: Option<u32>) -> Result<u64, Refusal> {
        let own = || self.bids.iter().filter(|bid| bid.user == user);
        let held = own().find(|bid| bid.status == BidStatus::Active).map(|bid| bid.amount);
        let wins = own().filter(|bid| bid.status == BidStatus::Won).count() as u32;
        let last_safe = self.ranking().get((self.gifts_left as usize).wrapping_sub(1)).map(|bid| bid.amount);
        let min_amount = match (held, last_safe) {
            (Some(held), _) => held + self.terms.min_raise.unwrap_or(1),
            (None, Some(last_safe)) if self.terms.refund_outbid => last_safe + 1,
            (None, _) => self.terms.min_bid.unwrap_or(1),
        };
        let max_amount = self.terms.max_bid.unwrap_or(Amount::MAX);
        let refusals = [
            (self.status != Status::Active, Refusal::AuctionNotActive),
            (!self.is_open || round.is_some_and(|round| round != self.round.number), Refusal::RoundNotOpen),
            (self.terms.mode == Mode::SingleBid && own().count() > 0, Refusal::AlreadyBid),
            (wins >= self.terms.max_wins_per_user.unwrap_or(1), Refusal::AlreadyWon),
            (
                amount < min_amount,
                Refusal::BidTooLow { min_amount: Some(min_amount).filter(|&least| least <= max_amount) },
            ),
            (amount > max_amount, Refusal::BidTooHigh { max_amount }),
        ];
        match refusals.into_iter().find(|(applies, _)| *applies) {
            Some((_, refusal)) => Err(refusal),
            None => Ok(amount - held.unwrap_or(0)),
        }
    }

    pub fn accept(&mut self, now: Millis, user: &str, amount: u64) -> Accepted {
        let places = self.terms.extension.map_or(0, |extension| extension.top as usize);
        let top = |sale: &Self| sale.ranking().iter().take(places).map(|bid| bid.paddle).collect::<Vec<_>>();
        let top_before = top(self);
        self.seq += 1;
        let mut paddle = self.seq;
        match self.bids.iter_mut().find(|bid| bid.user == user && bid.status == BidStatus::Active) {
            Some(bid) => (bid.amount, paddle) = (amount, bid.paddle),
            None => {
                let (user, status) = (user.into(), BidStatus::Active);
                self.bids.push(Bid { user, paddle, amount, status, round: None, serial: None });
            }
        }
        if self.terms.refund_outbid {
            self.refund_below(self.gifts_left);
        }
        if let Some(extension) = self.terms.extension
            && self.round.ended_at - now <= extension.window_ms
            && self.extensions < extension.max_count
            && top(self) != top_before
        {
            self.round.ended_at += extension.window_ms;
            self.extensions += 1;
        }
        Accepted { seq: self.seq, paddle, round: self.round.number, duplicate: false }
    }

    pub fn cancel(&mut self) -> Result<(), Refusal> {
        if self.is_running() {
            self.refund_below(0);
            (self.status, self.is_open, self.is_cancelled) = (Status::Finalizing, false, true);
        }
        if self.is_cancelled { Ok(()) } else { Err(Refusal::AuctionNotActive) }
    }

    pub fn pass_time(&mut self, now: Millis) {
        let start_after = |deadline| if now - deadline > 1000 { now } else { deadline };
        if self.status == Status::Scheduled && now >= self.starts_at {
            self.open_round(start_after(self.starts_at));
        }
        while self.is_open && now >= self.round.ended_at {
            self.close_round();
            if self.is_running() && self.terms.mode == Mode::CarryOver {
                self.open_round(start_after(self.round.ended_at));
            }
        }
    }

    /// Every wallet now shows the bids that have ended, which it returns.
    pub fn settle(&mut self, now: Millis) -> Vec<Bid> {
        if self.status == Status::Active && !self.is_open {
            self.open_round(now);
        } else if self.status == Status::Finalizing {
            self.status = if self.is_cancelled { Status::Cancelled } else { Status::Finished };
            self.ended_at = Some(now);
        }
        std::mem::take(&mut self.unsettled)
    }

    fn is_running(&self) -> bool {
        matches!(self.status, Status::Scheduled | Status::Active)
    }

    fn open_round(&mut self, started_at: Millis) {
        let number = self.round.number + 1;
        let (duration_ms, mut gifts) = match &self.terms.rounds {
            Some(rounds) => (rounds[number as usize - 1].duration_ms, rounds[number as usize - 1].gifts),
            None => (self.terms.round_duration_ms.expect("terms with a schedule"), self.gifts_per_round),
        };
        if gifts > self.gifts_left || (number == self.last_round && self.terms.mode == Mode::CarryOver) {
            gifts = self.gifts_left;
        }
        self.round = Round { number, started_at, ended_at: started_at + duration_ms, gifts, ..Round::default() };
        (self.status, self.is_open, self.extensions) = (Status::Active, true, 0);
        self.shown_rounds = self.shown_rounds.max(number);
    }

    fn close_round(&mut self) {
        for winner in self.ranking().into_iter().take(self.round.gifts as usize) {
            self.end_bid(winner.paddle, Some(self.next_serial));
            self.next_serial += 1;
            self.gifts_left -= 1;
            self.round.winner_count += 1;
            self.round.lowest_winning_amount = Some(winner.amount);
        }
        self.closed_rounds.push(self.round);
        self.is_open = false;
        if self.gifts_left == 0 || self.round.number == self.last_round {
            self.status = Status::Finalizing;
        }
        if self.status == Status::Finalizing || self.terms.mode == Mode::SingleBid {
            self.refund_below(0);
        }
    }

    fn refund_below(&mut self, places: u32) {
        self.ranking().iter().skip(places as usize).for_each(|bid| self.end_bid(bid.paddle, None));
    }

    fn end_bid(&mut self, paddle: u64, serial: Option<u32>) {
        let bid = self.bids.iter_mut().find(|bid| bid.paddle == paddle).expect("a bid in the ranking");
        let status = if serial.is_some() { BidStatus::Won } else { BidStatus::Refunded };
        (bid.status, bid.round, bid.serial) = (status, Some(self.round.number), serial);
        self.unsettled.push(bid.clone());
    }
}
