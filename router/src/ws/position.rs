//! Decides when a bidder's place in one auction must be looked up, and when they must be told.
//!
//! The tick's line shows who started or stopped winning, and only those are looked up at once. A mere change of rank
//! waits for the second to pass.

use std::time::Duration;

use outcry_types::{Bid, BidStatus, Stake, Standing};
use tokio::time::Instant;

const PAUSE: Duration = Duration::from_secs(1);

pub struct Position {
    stake: Stake,
    /// The bid as its auction last showed it.
    known: Option<Bid>,
    told: Option<(Bid, Instant)>,
    asked_at: Option<Instant>,
    is_asking: bool,
    has_failed: bool,
    /// Whether the book or the bid has changed since we last asked.
    is_stale: bool,
}

impl Position {
    pub fn new(stake: Stake) -> Self {
        Self { stake, known: None, told: None, asked_at: None, is_asking: false, has_failed: false, is_stale: true }
    }

    pub fn see_tick(&mut self) {
        self.is_stale = true;
    }

    /// A stake is never told as it is, even one that has ended: only its auction can give it a version.
    pub fn see_stake(&mut self, stake: Stake) {
        if progress(&stake.bid) >= progress(&self.stake.bid) {
            (self.stake, self.is_stale) = (stake, true);
        }
    }

    /// `None` if the shard did not answer.
    pub fn see_answer(&mut self, bid: Option<Bid>) {
        self.is_asking = false;
        let is_newer = |bid: Bid, known: Bid| progress(&bid) >= progress(&known) && bid.version >= known.version;
        match bid {
            Some(bid) if self.known.is_none_or(|known| is_newer(bid, known)) => self.known = Some(bid),
            Some(_) => {}
            None => self.is_stale = true,
        }
        self.has_failed = bid.is_none();
    }

    /// The stake to look up, if it is time to.
    pub fn next_question(&mut self, line: Option<Standing>, now: Instant) -> Option<Stake> {
        let Bid { amount, paddle, status, .. } = self.stake.bid;
        // A raise may have changed the bid's order, which matters only in a tie with the line.
        let is_outdated = |known: Bid| {
            let standing = Standing { amount, paddle, order: known.order.unwrap_or_default() };
            (known.paddle, known.status, known.winning) != (paddle, status, line.is_none_or(|it| standing.reaches(it)))
                || (known.amount != amount && line.is_some_and(|line| line.amount == amount))
        };
        let is_urgent = !self.has_failed && self.known.is_none_or(is_outdated);
        if !self.wants_to_ask() || (!is_urgent && self.asked_at.is_some_and(|asked| now < asked + PAUSE)) {
            return None;
        }
        (self.asked_at, self.is_asking, self.is_stale) = (Some(now), true, false);
        Some(self.stake)
    }

    /// The bid to tell the bidder of, if it is time to.
    pub fn next_update(&mut self, now: Instant) -> Option<Bid> {
        let bid = self.untold()?;
        let can_wait = |told: Bid| (told.paddle, told.status, told.winning) == (bid.paddle, bid.status, bid.winning);
        if self.told.is_some_and(|(told, at)| can_wait(told) && now < at + PAUSE) {
            return None;
        }
        self.told = Some((bid, now));
        Some(bid)
    }

    pub fn next_due(&self) -> Option<Instant> {
        let asked = self.asked_at.filter(|_| self.wants_to_ask());
        let told = self.untold().and(self.told).map(|(_, at)| at);
        Some(asked.into_iter().chain(told).min()? + PAUSE)
    }

    fn wants_to_ask(&self) -> bool {
        let has_ended = |bid: Bid| bid.status != BidStatus::Active && bid.paddle >= self.stake.bid.paddle;
        self.is_stale && !self.is_asking && !self.known.is_some_and(has_ended)
    }

    /// The version alone is no news: it grows with everybody's bids.
    fn untold(&self) -> Option<Bid> {
        self.known.filter(|&known| self.told.is_none_or(|(told, _)| Bid { version: known.version, ..told } != known))
    }
}

/// Orders the states of one user's bids in one auction, which reach us from two shards.
fn progress(bid: &Bid) -> (u64, bool, u64) {
    (bid.paddle, bid.status != BidStatus::Active, bid.amount)
}

#[cfg(test)]
mod tests {
    use super::*;

    const BID: Bid = Bid {
        auction: outcry_types::Id([0; 12]),
        paddle: 1,
        amount: 100,
        status: BidStatus::Active,
        round: 1,
        created_at: 0,
        version: 1,
        rank: Some(1),
        order: Some(0),
        min_amount: None,
        serial: None,
        winning: true,
    };

    /// A position whose bidder was just told of `BID`.
    fn told(now: Instant) -> Position {
        let mut position = Position::new(Stake { bid: BID, row: 0 });
        assert!(position.next_question(None, now).is_some());
        position.see_answer(Some(BID));
        assert_eq!(position.next_update(now), Some(BID));
        assert_eq!(position.next_due(), None);
        position
    }

    #[test]
    fn being_outbid_is_told_at_once() {
        let now = Instant::now();
        let (mut position, outbid) = (told(now), Bid { rank: Some(2), winning: false, ..BID });
        position.see_tick();
        assert!(position.next_question(Some(Standing { amount: 101, order: 1, paddle: 2 }), now).is_some());
        position.see_answer(Some(outbid));
        assert_eq!(position.next_update(now), Some(outbid));
    }

    #[test]
    fn a_change_of_rank_waits_a_second_and_no_change_is_not_told() {
        let now = Instant::now();
        let mut position = told(now);
        for (seconds, bid, is_told) in
            [(1, Bid { version: 2, ..BID }, false), (2, Bid { version: 3, rank: Some(2), ..BID }, true)]
        {
            let due = now + PAUSE * seconds;
            position.see_tick();
            assert_eq!((position.next_question(None, due - PAUSE / 2), position.next_due()), (None, Some(due)));
            assert!(position.next_question(None, due).is_some());
            position.see_answer(Some(bid));
            assert_eq!(position.next_update(due), is_told.then_some(bid));
        }
    }

    #[test]
    fn a_win_is_told_under_its_auctions_version_and_never_undone() {
        let now = Instant::now();
        let (mut position, won) = (told(now), Bid { status: BidStatus::Won, serial: Some(1), rank: None, ..BID });
        position.see_stake(Stake { bid: Bid { version: 0, ..won }, row: 0 });
        assert_eq!(position.next_update(now), None);
        assert!(position.next_question(None, now).is_some());
        position.see_answer(Some(won));
        position.see_answer(Some(BID));
        assert_eq!(position.next_update(now), Some(won));
        assert_eq!((position.next_question(None, now + PAUSE), position.next_due()), (None, None));
    }

    #[test]
    fn a_shard_that_is_down_is_asked_once_a_second() {
        let (now, mut position) = (Instant::now(), Position::new(Stake { bid: BID, row: 0 }));
        assert!(position.next_question(None, now).is_some());
        position.see_answer(None);
        assert_eq!((position.next_question(None, now), position.next_due()), (None, Some(now + PAUSE)));
    }
}
