//! One auction: a list of bids that is sorted afresh for every question.

use std::cmp::Reverse;

use outcry_types::{
    Accepted, Amount, BidStatus, Millis, Mode, NewAuction, Offer, Refusal, Round, Status, Ties, limits,
};

/// One auction, without the money.
pub struct Auction {
    pub terms: NewAuction,
    pub status: Status,
    pub gifts_left: u32,
    pub shown_rounds: u32,
    /// The latest that has started, and those that have closed.
    pub round: Round,
    pub closed_rounds: Vec<Round>,
    pub is_open: bool,
    pub seq: u64,
    pub bids: Vec<Bid>,
    gifts_per_round: u32,
    last_round: u32,
    starts_at: Millis,
    extensions: u32,
    /// The start and end of each that has extended the open round. Those that overlap are one.
    pub outages: Vec<(Millis, Millis)>,
    next_serial: u32,
    is_cancelled: bool,
    pub ended_at: Option<Millis>,
    /// Bids that have ended, and whose wallets do not show it yet.
    unsettled: Vec<Bid>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Bid {
    pub user: String,
    pub paddle: u64,
    pub amount: u64,
    /// The `seq` at which it reached its amount.
    pub reached: u64,
    pub status: BidStatus,
    /// The round in which it ended.
    pub round: Option<u32>,
    pub serial: Option<u32>,
}

impl Auction {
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
            outages: Vec::new(),
            next_serial: first_serial,
            is_cancelled: false,
            ended_at: None,
            unsettled: Vec::new(),
        })
    }

    /// The active bids, best first.
    pub fn ranking(&self) -> Vec<Bid> {
        let mut active: Vec<_> = self.bids.iter().filter(|bid| bid.status == BidStatus::Active).cloned().collect();
        active.sort_by_key(|bid| match self.terms.ties {
            Ties::FirstToEnter => (Reverse(bid.amount), bid.paddle),
            Ties::FirstToReach => (Reverse(bid.amount), bid.reached),
        });
        active
    }

    pub fn price_to_win(&self) -> Option<u64> {
        let ranking = self.ranking();
        let wins = |amount| ranking.iter().filter(|bid| bid.amount >= amount).count() < self.round.gifts as usize;
        let candidates = ranking.iter().map(|bid| bid.amount + 1).chain([self.terms.min_bid.unwrap_or(1)]);
        let is_taken = |amount| Amount::new(amount).is_some_and(|it| self.judge("a newcomer", it.into()).is_ok());
        candidates.filter(|&amount| is_taken(amount) && wins(amount)).min()
    }

    /// How much more must be locked for the bid.
    pub fn judge(&self, user: &str, Offer { amount, round, paddle }: Offer) -> Result<u64, Refusal> {
        let amount = amount.get();
        let own = || self.bids.iter().filter(|bid| bid.user == user);
        let active = own().find(|bid| bid.status == BidStatus::Active);
        let held = active.map(|bid| bid.amount);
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
            (paddle.is_some_and(|paddle| active.is_none_or(|bid| bid.paddle != paddle.get())), Refusal::BidClosed),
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
        let top = |auction: &Self| auction.ranking().iter().take(places).map(|bid| bid.paddle).collect::<Vec<_>>();
        let top_before = top(self);
        self.seq += 1;
        let mut paddle = self.seq;
        match self.bids.iter_mut().find(|bid| bid.user == user && bid.status == BidStatus::Active) {
            Some(bid) => (bid.amount, bid.reached, paddle) = (amount, self.seq, bid.paddle),
            None => {
                let (user, status) = (user.into(), BidStatus::Active);
                self.bids.push(Bid { user, paddle, amount, reached: paddle, status, round: None, serial: None });
            }
        }
        if self.terms.refund_outbid {
            self.refund_below(self.gifts_left);
        }
        if let Some(extension) = self.terms.extension
            && self.round.ended_at <= now + extension.window_ms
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

    pub fn start_if_due(&mut self, now: Millis) {
        if self.status == Status::Scheduled && now >= self.starts_at {
            self.open_round(start_after(self.starts_at, now));
        }
    }

    pub fn is_due(&self, now: Millis) -> bool {
        self.is_open && now >= self.round.ended_at
    }

    pub fn close_round(&mut self, now: Millis) {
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
        } else {
            self.open_round(start_after(self.round.ended_at, now));
        }
    }

    /// How long the latest round stays open after an outage.
    pub fn grace_ms(&self) -> Millis {
        self.terms.outage_grace_ms.unwrap_or(self.plan(self.round.number).0.min(30_000))
    }

    pub fn outage(&mut self, started_at: Millis, ended_at: Millis) {
        if !self.is_open || ended_at < self.round.started_at {
            return;
        }
        let grace_ms = self.grace_ms();
        let mut outages = self.outages.clone();
        let overlapped = outages.pop_if(|&mut (_, last_end)| started_at < last_end);
        outages.push((overlapped.map_or(started_at, |(first_start, _)| first_start), ended_at));
        if grace_ms > 0 && ended_at + grace_ms > self.round.ended_at && outages.len() <= 10 {
            (self.round.ended_at, self.outages) = (ended_at + grace_ms, outages);
        }
    }

    pub fn set_time_back(&mut self, by_ms: Millis) {
        if self.is_open {
            self.round.started_at -= by_ms;
            self.round.ended_at -= by_ms;
            self.outages
                .iter_mut()
                .for_each(|(start, end)| (*start, *end) = (start.saturating_sub(by_ms), *end - by_ms));
        }
        self.ended_at = self.ended_at.map(|time| time - by_ms);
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

    pub(crate) fn is_running(&self) -> bool {
        matches!(self.status, Status::Scheduled | Status::Active)
    }

    /// A round's length and gifts.
    fn plan(&self, number: u32) -> (Millis, u32) {
        match &self.terms.rounds {
            Some(rounds) => (rounds[number as usize - 1].duration_ms, rounds[number as usize - 1].gifts),
            None => (self.terms.round_duration_ms.expect("terms with a schedule"), self.gifts_per_round),
        }
    }

    fn open_round(&mut self, started_at: Millis) {
        let number = self.round.number + 1;
        let (duration_ms, mut gifts) = self.plan(number);
        if gifts > self.gifts_left || (number == self.last_round && self.terms.mode == Mode::CarryOver) {
            gifts = self.gifts_left;
        }
        self.round = Round { number, started_at, ended_at: started_at + duration_ms, gifts, ..Round::default() };
        (self.status, self.is_open, self.extensions, self.outages) = (Status::Active, true, 0, Vec::new());
        self.shown_rounds = self.shown_rounds.max(number);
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

fn start_after(deadline: Millis, now: Millis) -> Millis {
    if now - deadline > 1000 { now } else { deadline }
}
