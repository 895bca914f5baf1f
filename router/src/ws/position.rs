//! Works out a bidder's place in one auction from its ticks, and decides when they must be told.
//!
//! The auction's shard is asked only at the start, and when the bid seems to have ended, or to have started or stopped
//! winning. So a watcher costs it nothing, and `winning` is always its own word. A mere change of rank waits for the
//! second to pass.

use std::time::Duration;

use outcry_types::{Bid, BidStatus, Stake, Standing, Tick, Ties};
use tokio::time::Instant;

pub const PAUSE: Duration = Duration::from_secs(1);

pub struct Position {
    stake: Stake,
    /// The `seq` at which the stake reached its amount, if known.
    seq: Option<u64>,
    /// The bid as its auction or a later tick showed it, and whether its rank is an estimate.
    known: Option<(Bid, bool)>,
    told: Option<(Bid, Instant)>,
    /// The tick's version and the stake's progress at the last question.
    asked_about: Option<(u64, Progress)>,
    is_asking: bool,
    /// Set after a question that got no answer.
    ask_again_at: Option<Instant>,
}

/// Orders the states of one user's bids in one auction, which reach us from two shards.
type Progress = (u64, bool, u64);

impl Position {
    pub fn new(stake: Stake, seq: Option<u64>) -> Self {
        Self { stake, seq, known: None, told: None, asked_about: None, is_asking: false, ask_again_at: None }
    }

    /// A stake is never told as it is, even one that has ended: only its auction can give it a version.
    pub fn see_stake(&mut self, stake: Stake, seq: Option<u64>) {
        if progress(&stake.bid) > progress(&self.stake.bid) {
            (self.stake, self.seq) = (stake, seq);
        }
    }

    /// `None` if the shard did not answer.
    pub fn see_answer(&mut self, bid: Option<Bid>, now: Instant) {
        let is_newer = |bid: &Bid, known: &Bid| progress(bid) >= progress(known) && bid.version >= known.version;
        if let Some(bid) = bid.filter(|bid| self.known.is_none_or(|(known, _)| is_newer(bid, &known))) {
            self.known = Some((bid, false));
        }
        if bid.is_none() {
            (self.asked_about, self.ask_again_at) = (None, Some(now + PAUSE));
        }
        self.is_asking = false;
    }

    /// Takes in the newest tick. Returns the stake to ask the auction about, if that is not enough.
    pub fn follow(&mut self, tick: Option<&Tick>, now: Instant) -> Option<Stake> {
        self.ask_again_at.take_if(|time| now >= *time);
        let about = Some((tick.map_or(0, |tick| tick.version), progress(&self.stake.bid)));
        if self.is_asking || self.ask_again_at.is_some() || self.asked_about == about || self.work_out(tick).is_some() {
            return None;
        }
        (self.asked_about, self.is_asking) = (about, true);
        Some(self.stake)
    }

    /// The bid to tell the bidder of, if it is time to, and whether its rank is an estimate.
    pub fn next_update(&mut self, now: Instant) -> Option<(Bid, bool)> {
        let (bid, is_estimate) = self.untold()?;
        let can_wait = |told: Bid| (told.paddle, told.status, told.winning) == (bid.paddle, bid.status, bid.winning);
        if self.told.is_some_and(|(told, at)| can_wait(told) && now < at + PAUSE) {
            return None;
        }
        self.told = Some((bid, now));
        Some((bid, is_estimate))
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.untold().and(self.told).map(|(_, at)| at + PAUSE).into_iter().chain(self.ask_again_at).min()
    }

    /// The place of an active bid, and whether it is known as winning.
    pub fn place(&self, ties: Ties) -> Option<(Standing, bool)> {
        let (known, _) = self.known.filter(|(known, _)| known.status == BidStatus::Active)?;
        let mut place = Standing { amount: known.amount, order: known.order?, paddle: known.paddle };
        if self.stake.bid.paddle == known.paddle && self.stake.bid.amount > known.amount {
            place.amount = self.stake.bid.amount;
            place.order = self.seq.filter(|_| ties == Ties::FirstToReach).map_or(place.order, |seq| seq as u32 - 1);
        }
        Some((place, known.winning))
    }

    /// Brings what is known up to date with the tick; `None` if only the auction can.
    fn work_out(&mut self, tick: Option<&Tick>) -> Option<()> {
        let ((known, _), stake) = (self.known?, self.stake.bid);
        let mut least_accepted = 0;
        if progress(&stake) > progress(&known) {
            least_accepted = self.seq.filter(|_| (stake.paddle, stake.status) == (known.paddle, known.status))?;
        }
        let is_news = |tick: &&Tick| tick.version > known.version && tick.accepted_bids >= least_accepted;
        let Some(tick) = tick.filter(|tick| is_news(tick) && known.status == BidStatus::Active) else {
            return Some(());
        };
        let (place, was_winning) = self.place(tick.ties)?;
        // One that was winning when its round closed has most likely won.
        if tick.is_winning(place) != was_winning || (was_winning && tick.round != known.round) {
            return None;
        }
        let (rank, is_estimate) = tick.rank(place)?;
        let min_amount = tick.min_raise.map(|step| place.amount + step).filter(|&least| least <= tick.max_amount);
        let (amount, rank, order) = (place.amount, Some(rank), Some(place.order));
        let bid = Bid { amount, rank, order, min_amount, round: tick.round, version: tick.version, ..known };
        self.known = Some((bid, is_estimate));
        Some(())
    }

    /// The version alone is no news: it grows with everybody's bids.
    fn untold(&self) -> Option<(Bid, bool)> {
        self.known
            .filter(|&(known, _)| self.told.is_none_or(|(told, _)| Bid { version: known.version, ..told } != known))
    }
}

fn progress(bid: &Bid) -> Progress {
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
        reason: None,
        winning: true,
    };

    /// A position whose bidder was just told of `BID`.
    fn told(now: Instant) -> Position {
        let mut position = Position::new(Stake { bid: BID, row: 0 }, None);
        assert!(position.follow(None, now).is_some());
        position.see_answer(Some(BID), now);
        assert_eq!((position.follow(None, now), position.next_update(now)), (None, Some((BID, false))));
        assert_eq!(position.next_due(), None);
        position
    }

    /// Two bids win. Ours has `amount`, and so many rivals have bid 200.
    fn tick(version: u64, amount: u64, rivals: u32) -> Tick {
        let place = |order: u32| Standing {
            amount: if order == 0 { amount } else { 200 },
            order,
            paddle: u64::from(order) + 1,
        };
        let mut book: Vec<_> = (0..=rivals).map(place).collect();
        book.sort_by_key(|place| std::cmp::Reverse(place.amount));
        let ladder = Tick::ranks().map_while(|rank| book.get(rank as usize - 1).copied()).collect();
        let (active_bids, line) = (book.len() as u64, book.get(1).copied());
        Tick { version, round: 1, ladder, active_bids, accepted_bids: version, gifts: 2, line, ..Tick::default() }
    }

    #[test]
    fn being_outbid_is_asked_and_told_at_once_and_later_ranks_are_worked_out() {
        let now = Instant::now();
        let (mut position, outbid) = (told(now), Bid { rank: Some(3), winning: false, version: 3, ..BID });
        assert!(position.follow(Some(&tick(3, 100, 2)), now).is_some());
        position.see_answer(Some(outbid), now);
        assert_eq!(position.next_update(now), Some((outbid, false)));
        for (seconds, rivals, rank, is_estimate) in [(1, 99, 100, false), (2, 250, 226, true)] {
            let (due, version) = (now + PAUSE * seconds, u64::from(rivals));
            assert_eq!(position.follow(Some(&tick(version, 100, rivals)), due - PAUSE / 2), None);
            assert_eq!((position.next_update(due - PAUSE / 2), position.next_due()), (None, Some(due)));
            assert_eq!(position.next_update(due), Some((Bid { rank: Some(rank), version, ..outbid }, is_estimate)));
        }
    }

    #[test]
    fn no_change_is_not_told_and_a_raise_waits_for_a_tick_that_has_it() {
        let now = Instant::now();
        let (mut position, later) = (told(now), now + PAUSE);
        assert_eq!((position.follow(Some(&tick(2, 100, 0)), later), position.next_update(later)), (None, None));
        position.see_stake(Stake { bid: Bid { amount: 150, ..BID }, row: 0 }, Some(4));
        assert_eq!((position.follow(Some(&tick(3, 100, 1)), later), position.next_update(later)), (None, None));
        assert_eq!(position.follow(Some(&tick(4, 150, 1)), later), None);
        assert_eq!(position.next_update(later), Some((Bid { amount: 150, rank: Some(2), version: 4, ..BID }, false)));
    }

    #[test]
    fn a_win_is_told_under_its_auctions_version_and_never_undone() {
        let now = Instant::now();
        let (mut position, won) = (told(now), Bid { status: BidStatus::Won, serial: Some(1), rank: None, ..BID });
        position.see_stake(Stake { bid: Bid { version: 0, ..won }, row: 0 }, None);
        assert_eq!(position.next_update(now), None);
        assert!(position.follow(None, now).is_some());
        position.see_answer(Some(won), now);
        position.see_answer(Some(BID), now);
        assert_eq!(position.next_update(now), Some((won, false)));
        assert_eq!((position.follow(Some(&tick(9, 100, 5)), now + PAUSE), position.next_due()), (None, None));
    }

    #[test]
    fn a_shard_that_is_down_is_asked_once_a_second() {
        let (now, mut position) = (Instant::now(), Position::new(Stake { bid: BID, row: 0 }, None));
        assert!(position.follow(None, now).is_some());
        position.see_answer(None, now);
        assert_eq!((position.follow(None, now), position.next_due()), (None, Some(now + PAUSE)));
        assert!(position.follow(None, now + PAUSE).is_some());
    }
}
