//! One auction: a list of bids that is sorted afresh for every question.

use std::cmp::Reverse;

use outcry_types::{
    Accepted, Amount, BidStatus, Dedication, Extras, Millis, Mode, NewAuction, Offer, Pricing, RefundReason, Refusal,
    Round, Status, Tag, Ties, limits,
};

/// One auction, without the money.
#[derive(Clone)]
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
    pub(crate) starts_at: Millis,
    pub extensions: u32,
    pub(crate) prolonged_to: Option<Millis>,
    pub paused_at: Option<Millis>,
    /// When it stopped taking bids for good.
    pub over_at: Option<Millis>,
    /// The user and amount of each bid that left the winning places, and the price to win then.
    pub outbid: Vec<(String, u64, Option<u64>)>,
    /// The start and end of each that has extended the open round. Those that overlap are one.
    pub outages: Vec<(Millis, Millis)>,
    pub(crate) next_serial: u32,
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
    /// What it paid, if it won.
    pub price: u64,
    pub reason: Option<RefundReason>,
    pub dedication: Dedication,
    /// Once its award is revoked, whether the price has gone back.
    pub revoked: Option<bool>,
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
            prolonged_to: None,
            paused_at: None,
            over_at: None,
            outbid: Vec::new(),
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
        // A pause does not change the price.
        let unpaused = Self { paused_at: None, ..self.clone() };
        let is_taken =
            |amount| Amount::new(amount).is_some_and(|it| unpaused.judge("a newcomer", it.into(), None, false).is_ok());
        candidates.filter(|&amount| wins(amount) && is_taken(amount)).min()
    }

    /// How much more must be locked for the bid.
    pub fn judge(&self, user: &str, offer: Offer, extras: Option<&Extras>, is_frozen: bool) -> Result<u64, Refusal> {
        let (Offer { round, paddle, by_bidder, .. }, amount) = (offer, offer.amount.get());
        let Extras { tags, dedication: Dedication { recipient, note, anonymous } } =
            extras.cloned().unwrap_or_default();
        let lacks_tag = self.terms.required_tag.iter().any(|tag| !tags.contains(&Tag::of(tag)));
        let is_dedicated = recipient.is_some() || note.is_some_and(|note| !note.is_empty()) || anonymous == Some(true);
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
            (by_bidder && lacks_tag, Refusal::NotEligible),
            (is_dedicated && !self.terms.allow_recipient, Refusal::RecipientNotAllowed),
            (is_frozen, Refusal::AccountFrozen),
            (self.paused_at.is_some(), Refusal::AuctionPaused),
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
        let winning =
            |auction: &Self| auction.ranking().into_iter().take(auction.round.gifts as usize).collect::<Vec<_>>();
        let (top_before, winning_before) = (top(self), winning(self));
        self.seq += 1;
        let mut paddle = self.seq;
        match self.bids.iter_mut().find(|bid| bid.user == user && bid.status == BidStatus::Active) {
            Some(bid) => (bid.amount, bid.reached, paddle) = (amount, self.seq, bid.paddle),
            None => {
                let (user, status) = (user.into(), BidStatus::Active);
                self.bids.push(Bid {
                    user,
                    paddle,
                    amount,
                    reached: paddle,
                    status,
                    round: None,
                    serial: None,
                    price: 0,
                    reason: None,
                    dedication: Dedication::default(),
                    revoked: None,
                });
            }
        }
        if self.terms.refund_outbid {
            self.refund_below(self.gifts_left, RefundReason::Outbid);
        }
        let winning_now = winning(self);
        for bid in winning_before.into_iter().filter(|bid| winning_now.iter().all(|it| it.paddle != bid.paddle)) {
            self.outbid.push((bid.user, bid.amount, self.price_to_win()));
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

    /// For the bid that was accepted last.
    pub fn dedicate(&mut self, Dedication { recipient, note, anonymous }: Dedication) {
        let bid = self.bids.iter_mut().find(|bid| bid.reached == self.seq).expect("an accepted bid");
        if let Some(recipient) = recipient {
            bid.dedication.recipient = (recipient != bid.user).then_some(recipient);
        }
        if let Some(note) = note {
            bid.dedication.note = (!note.is_empty()).then_some(note);
        }
        if let Some(anonymous) = anonymous {
            bid.dedication.anonymous = anonymous.then_some(true);
        }
    }

    pub fn cancel(&mut self, now: Millis) -> Result<(), Refusal> {
        if self.is_running() {
            self.refund_below(0, RefundReason::Cancelled);
            (self.paused_at, self.over_at) = (None, Some(now));
            (self.status, self.is_open, self.is_cancelled) = (Status::Finalizing, false, true);
        }
        if self.is_cancelled { Ok(()) } else { Err(Refusal::AuctionNotActive) }
    }

    pub fn start_if_due(&mut self, now: Millis) {
        if self.status == Status::Scheduled && now >= self.starts_at && self.paused_at.is_none() {
            self.open_round(start_after(self.starts_at, now));
        }
    }

    pub fn is_due(&self, now: Millis) -> bool {
        self.is_open && now >= self.round.ended_at && self.paused_at.is_none()
    }

    pub fn close_round(&mut self, now: Millis) {
        let best_loser = self.ranking().get(self.round.gifts as usize).map(|bid| bid.amount);
        if self.terms.pricing == Pricing::Uniform {
            self.round.price = best_loser.or(self.terms.min_bid).or(Some(1));
        }
        for winner in self.ranking().into_iter().take(self.round.gifts as usize) {
            let (price, serial) = (self.round.price.unwrap_or(winner.amount), Some(self.next_serial));
            self.end_bid(Bid { status: BidStatus::Won, serial, price, ..winner.clone() });
            self.round.revenue += u128::from(price);
            self.next_serial += 1;
            self.gifts_left -= 1;
            self.round.winner_count += 1;
            self.round.lowest_winning_amount = Some(winner.amount);
        }
        self.closed_rounds.push(self.round);
        self.is_open = false;
        if self.gifts_left == 0 || self.round.number == self.last_round {
            (self.status, self.over_at) = (Status::Finalizing, Some(now));
        }
        if self.status == Status::Finalizing || self.terms.mode == Mode::SingleBid {
            self.refund_below(0, RefundReason::Lost);
        } else {
            self.open_round(start_after(self.round.ended_at, now));
        }
    }

    /// How long the latest round stays open after an outage.
    pub fn grace_ms(&self) -> Millis {
        self.terms.outage_grace_ms.unwrap_or(self.plan(self.round.number).0.min(30_000))
    }

    pub fn outage(&mut self, started_at: Millis, ended_at: Millis) {
        if !self.is_open || self.paused_at.is_some() || ended_at < self.round.started_at {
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
        self.paused_at = self.paused_at.map(|time| time - by_ms);
        self.ended_at = self.ended_at.map(|time| time - by_ms);
    }

    /// Every wallet now shows the bids that have ended, which it returns.
    pub fn settle(&mut self, now: Millis) -> Vec<Bid> {
        if self.status == Status::Active && !self.is_open && self.paused_at.is_none() {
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

    pub(crate) fn open_round(&mut self, started_at: Millis) {
        let number = self.round.number + 1;
        let (duration_ms, mut gifts) = self.plan(number);
        if gifts > self.gifts_left || (number == self.last_round && self.terms.mode == Mode::CarryOver) {
            gifts = self.gifts_left;
        }
        self.round = Round { number, started_at, ended_at: started_at + duration_ms, gifts, ..Round::default() };
        (self.status, self.is_open, self.extensions, self.outages) = (Status::Active, true, 0, Vec::new());
        self.shown_rounds = self.shown_rounds.max(number);
    }

    fn refund_below(&mut self, places: u32, reason: RefundReason) {
        for bid in self.ranking().into_iter().skip(places as usize) {
            self.end_bid(Bid { status: BidStatus::Refunded, reason: Some(reason), ..bid });
        }
    }

    pub(crate) fn end_bid(&mut self, ended: Bid) {
        let bid = self.bids.iter_mut().find(|bid| bid.paddle == ended.paddle).expect("a bid in the ranking");
        *bid = Bid { round: Some(self.round.number), ..ended };
        self.unsettled.push(bid.clone());
    }
}

fn start_after(deadline: Millis, now: Millis) -> Millis {
    if now - deadline > 1000 { now } else { deadline }
}
