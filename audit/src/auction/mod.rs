//! One auction's course: that each round starts and closes when it should, with the right winners.

mod bids;
mod settlement;

use std::collections::VecDeque;

use outcry_engine::Fact;
use outcry_types::{AuctionId, CollectionId, Millis, Mode, Schedule, Settings, ShardId};

use self::settlement::Settling;
use crate::{
    book::Book,
    desk::{Broken, Desk, require},
    story::{Line, Story},
};

/// A round whose deadline is met later than this starts the next afresh.
const OUTAGE_MS: Millis = 1000;

pub struct Auction {
    pub id: AuctionId,
    pub collection: CollectionId,
    /// Scheduled or active.
    pub is_running: bool,
    pub story: Option<Box<Story>>,
    settings: Settings,
    has_ended: bool,
    /// The latest that has started.
    round: u32,
    is_open: bool,
    /// Of the latest round; before the first, the auction's start.
    deadline: Millis,
    extensions: u32,
    gifts: u32,
    gifts_left: u32,
    seq: u64,
    bids: Vec<Bid>,
    /// No bid before this row is active.
    first_active: usize,
    /// By the wallet's shard, then by stake.
    bidders: Vec<Vec<Bidder>>,
    book: Book,
    /// Closes and cancellations that not every wallet shows yet, and how many came before those.
    settling: VecDeque<Settling>,
    settled: u32,
}

/// How many won, whether the losers are refunded, and whether the round was the last.
pub type Close = (u32, bool, bool);

struct Bid {
    amount: u64,
    paddle: u64,
    stake: u32,
    home: ShardId,
    state: State,
    /// Zero unless it won.
    serial: u32,
    /// If it is owed a settlement, the number of the close or cancellation that owes it.
    settling: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Active,
    Owed,
    Settled,
}

#[derive(Clone, Copy, Default)]
struct Bidder {
    latest_row: Option<u32>,
    wins: u32,
}

impl Auction {
    pub fn new(desk: &Desk, id: AuctionId, number: u64, collection: CollectionId, settings: Settings) -> Self {
        let story = || Story::new(id, number, collection, settings.clone());
        Self {
            id,
            collection,
            is_running: true,
            story: (desk.story == Some(id)).then(story).map(Box::new),
            has_ended: false,
            round: 0,
            is_open: false,
            deadline: settings.starts_at,
            extensions: 0,
            gifts: 0,
            gifts_left: settings.total_gifts,
            seq: 0,
            bids: Vec::new(),
            first_active: 0,
            bidders: Vec::new(),
            book: Book::new(settings.extension.map_or(0, |extension| extension.top)),
            settling: VecDeque::new(),
            settled: 0,
            settings,
        }
    }

    pub fn start_round(
        &mut self,
        desk: &mut Desk,
        starts_at: Millis,
        ends_at: Millis,
        gifts: u32,
    ) -> Result<(), Broken> {
        let (id, round) = (self.id, self.round + 1);
        let is_settled = self.settings.mode == Mode::CarryOver || self.settling.is_empty();
        let may_start = self.is_running && !self.is_open && is_settled && desk.now >= self.deadline;
        require!(may_start, "round {round} of auction {id} starts out of turn");
        let (found, right) =
            (Fact::RoundStarted { auction: id.index(), starts_at, ends_at, gifts }, self.next_round(desk)?);
        require!(found == right, "the rules call for {right:?}, but the journal has {found:?}");
        (self.round, self.is_open, self.deadline, self.extensions, self.gifts) = (round, true, ends_at, 0, gifts);
        self.tell(desk, Line::Started { round, starts_at, ends_at, gifts });
        Ok(())
    }

    /// `sold` counts the collection's gifts.
    pub fn close_round(
        &mut self,
        desk: &mut Desk,
        close: Close,
        sold: &mut u32,
        due: &mut Vec<Fact<'static>>,
    ) -> Result<(), Broken> {
        let Self { id, round, deadline, .. } = *self;
        require!(self.is_open, "auction {id} closes a round, but none is open");
        desk.expect(desk.now >= deadline, format_args!("round {round} of auction {id} closes before its deadline"));
        let winner_count = self.book.len().min(self.gifts as usize) as u32;
        let last = winner_count == self.gifts_left || round >= self.settings.last_round;
        let losers_refunded = last || self.settings.mode == Mode::SingleBid;
        let right = (winner_count, losers_refunded, last);
        require!(
            close == right,
            "round {round} of auction {id} closes with (winners, losers refunded, last) = {close:?}, not {right:?}"
        );
        self.tell(desk, Line::Closed { round, deadline, active_bids: self.book.len(), seq: self.seq, winner_count });

        let (settling, mut line) = (self.begin_settling(), None);
        for _ in 0..winner_count {
            let key @ (amount, row) = self.book.best().expect("no more winners than bids");
            self.book.remove(key);
            *sold += 1;
            let bid = &mut self.bids[row.0 as usize];
            (bid.state, bid.serial, bid.settling) = (State::Owed, *sold, settling);
            self.bidders[usize::from(bid.home)][bid.stake as usize].wins += 1;
            let paddle = bid.paddle;
            line = Some((amount, paddle));
            self.tell(desk, Line::Won { serial: *sold, paddle, amount });
        }
        if let Some(last_winner) = line {
            let best_loser = self.book.best().map(|(amount, row)| (amount, self.bids[row.0 as usize].paddle));
            self.tell(desk, Line::Cleared { last_winner, best_loser });
        }
        self.owe(winner_count.into(), losers_refunded);
        (self.is_open, self.is_running, self.gifts_left) = (false, !last, self.gifts_left - winner_count);
        desk.report.rounds += 1;
        desk.report.gifts += u64::from(winner_count);
        if !losers_refunded {
            due.push(self.next_round(desk)?);
        }
        Ok(())
    }

    pub fn cancel(&mut self, desk: &mut Desk) -> Result<(), Broken> {
        let Self { id, round, .. } = *self;
        require!(self.is_running, "auction {id} is cancelled when it is over");
        let in_time = !self.is_open || desk.now < self.deadline;
        desk.expect(in_time, format_args!("auction {id} is cancelled after round {round} should have closed"));
        self.tell(desk, Line::Cancelled { active_bids: self.book.len() });
        self.begin_settling();
        self.owe(0, true);
        (self.is_open, self.is_running) = (false, false);
        Ok(())
    }

    /// The next round, if it starts now.
    fn next_round(&self, desk: &Desk) -> Result<Fact<'static>, Broken> {
        let plan = match &self.settings.schedule {
            Schedule::Uniform { round, .. } => Some(round),
            Schedule::Listed(rounds) => rounds.get(self.round as usize),
        };
        let plan = plan.ok_or_else(|| Broken(format!("auction {} runs past its list of rounds", self.id)))?;
        let carries_over = self.settings.mode == Mode::CarryOver;
        let keeps_schedule = (carries_over || self.round == 0) && desk.now.saturating_sub(self.deadline) <= OUTAGE_MS;
        let starts_at = if keeps_schedule { self.deadline } else { desk.now };
        let offers_all = carries_over && self.round + 1 == self.settings.last_round;
        let gifts = if offers_all { self.gifts_left } else { plan.gifts.min(self.gifts_left) };
        let ends_at = starts_at.saturating_add(plan.duration_ms);
        Ok(Fact::RoundStarted { auction: self.id.index(), starts_at, ends_at, gifts })
    }

    fn tell(&mut self, desk: &Desk, line: Line) {
        if let Some(story) = &mut self.story {
            story.add(desk.now, line);
        }
    }
}
