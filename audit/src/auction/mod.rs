//! One auction's course: that each round starts and closes when it should, with the right winners.

mod bids;
mod controls;
mod settlement;
mod timetable;

use std::{cmp::Reverse, collections::VecDeque};

use foldhash::HashMap;
use outcry_types::{AuctionId, CollectionId, Dedication, LogKind, Millis, Mode, Pricing, Settings, ShardId};

use self::{controls::Award, settlement::Settling, timetable::Round};
use crate::{
    book::{Book, Key},
    context::{Broken, Context, Due, require},
    story::{Line, Story},
};

pub struct Auction {
    pub id: AuctionId,
    pub collection: CollectionId,
    /// Scheduled or active.
    pub is_running: bool,
    pub story: Option<Box<Story>>,
    settings: Settings,
    has_ended: bool,
    round: Round,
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
    is_cancelled: bool,
    awaits_pause: bool,
    /// By row.
    dedications: HashMap<u32, Dedication>,
    /// By serial.
    awards: HashMap<u32, Award>,
    revenue: u128,
}

/// How many won, whether the losers are refunded, and whether the round was the last.
pub type Close = (u32, bool, bool);

struct Bid {
    amount: u64,
    paddle: u64,
    /// See [`Key::since`].
    since: u32,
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
    pub fn new(context: &Context, id: AuctionId, number: u64, collection: CollectionId, settings: Settings) -> Self {
        let story = || Story::new(id, number, collection, settings.clone());
        Self {
            id,
            collection,
            is_running: true,
            story: (context.story == Some(id)).then(story).map(Box::new),
            has_ended: false,
            round: Round::default(),
            gifts_left: settings.total_gifts,
            seq: 0,
            bids: Vec::new(),
            first_active: 0,
            bidders: Vec::new(),
            book: Book::new(settings.extension.map_or(0, |extension| extension.top)),
            settling: VecDeque::new(),
            settled: 0,
            is_cancelled: false,
            awaits_pause: false,
            dedications: HashMap::default(),
            awards: HashMap::default(),
            revenue: 0,
            settings,
        }
    }

    pub fn start_round(
        &mut self,
        context: &mut Context,
        starts_at: Millis,
        ends_at: Millis,
        gifts: u32,
    ) -> Result<(), Broken> {
        let (id, round) = (self.id, self.round.number + 1);
        let is_settled = self.settings.mode == Mode::CarryOver || self.settling.is_empty();
        require!(
            self.is_running && !self.round.is_open && is_settled,
            "round {round} of auction {id} starts out of turn"
        );
        let next = self.round.next(&self.settings, context.now, self.gifts_left, (starts_at, ends_at, gifts));
        self.round = next.map_err(|fault| Broken(format!("round {round} of auction {id} {fault}")))?;
        self.tell(context, Line::Started { round, starts_at, ends_at, gifts });
        self.book.set_gifts(gifts);
        if round == 1 {
            context.call_for(Due::Logged(LogKind::AuctionStarted { auction: id }));
        }
        Ok(())
    }

    /// `sold` counts the collection's gifts.
    pub fn close_round(
        &mut self,
        context: &mut Context,
        close: Close,
        restore: u32,
        sold: &mut u32,
    ) -> Result<(), Broken> {
        let (id, round, deadline) = (self.id, self.round.number, self.round.deadline());
        require!(self.round.is_open, "auction {id} closes a round, but none is open");
        require!(!self.awaits_pause, "auction {id} closes a round, though a restore should have paused it");
        require!(self.round.paused_at.is_none(), "auction {id} closes a round while it is paused");
        context
            .expect(context.now >= deadline, format_args!("round {round} of auction {id} closes before its deadline"));
        let winner_count = self.book.len().min(self.round.gifts as usize) as u32;
        let last = winner_count == self.gifts_left || round >= self.settings.last_round;
        let losers_refunded = last || self.settings.mode == Mode::SingleBid;
        let right = (winner_count, losers_refunded, last);
        require!(
            close == right,
            "round {round} of auction {id} closes with (winners, losers refunded, last) = {close:?}, not {right:?}"
        );
        self.tell(context, Line::Closed { round, deadline, active_bids: self.book.len(), seq: self.seq, winner_count });

        self.book.set_gifts(0);
        let take_best = |_| self.book.best().inspect(|&key| self.book.remove(key)).expect("no more winners than bids");
        let winners: Vec<_> = (0..winner_count).map(take_best).collect();
        let best_left = self.book.best().map_or(self.settings.min_bid, |key| key.amount);
        let price = (self.settings.pricing == Pricing::Uniform).then_some(best_left);
        let (settling, mut line, mut revenue) = (self.begin_settling(price, restore), None, 0);
        for Key { amount, row, .. } in winners {
            *sold += 1;
            let bid = &mut self.bids[row as usize];
            (bid.state, bid.serial, bid.settling) = (State::Owed, *sold, settling);
            self.bidders[usize::from(bid.home)][bid.stake as usize].wins += 1;
            let (paddle, paid) = (bid.paddle, price.unwrap_or(amount));
            (line, revenue) = (Some((amount, paddle)), revenue + u128::from(paid));
            self.tell(context, Line::Won { serial: *sold, paddle, amount: paid });
        }
        self.revenue += revenue;
        let lowest_winning_amount = line.map(|(amount, _)| amount);
        let closed = LogKind::RoundClosed { auction: id, round, winner_count, lowest_winning_amount, revenue };
        context.call_for(Due::Logged(closed));
        if let Some(last_winner) = line {
            let best_loser = self.book.best().map(|key| (key.amount, self.bids[key.row as usize].paddle));
            self.tell(context, Line::Cleared { last_winner, best_loser });
        }
        self.owe(winner_count.into(), losers_refunded);
        (self.round.is_open, self.is_running, self.gifts_left) = (false, !last, self.gifts_left - winner_count);
        context.report.rounds += 1;
        context.report.gifts += u64::from(winner_count);
        if !losers_refunded {
            context.due.push(Due::NextRound { auction: id.index() });
        }
        Ok(())
    }

    pub fn cancel(&mut self, context: &mut Context) -> Result<(), Broken> {
        let (id, round) = (self.id, self.round.number);
        require!(self.is_running, "auction {id} is cancelled when it is over");
        let in_time = !self.is_overdue(context);
        context.expect(in_time, format_args!("auction {id} is cancelled after round {round} should have closed"));
        self.tell(context, Line::Cancelled { active_bids: self.book.len() });
        (self.is_cancelled, self.round.paused_at) = (true, None);
        context.call_for(Due::Actor);
        self.begin_settling(None, 0);
        self.owe(0, true);
        (self.round.is_open, self.is_running) = (false, false);
        Ok(())
    }

    /// False if the outage does not extend a round.
    pub fn outage(&mut self, context: &Context, started_at: Millis, ended_at: Millis) -> bool {
        let extends = self.round.delay_for_outage(started_at, ended_at);
        if extends {
            self.tell(context, Line::Outage { started_at, ended_at, ends_at: self.round.deadline() });
        }
        extends
    }

    pub fn set_time_back(&mut self, context: &Context, by_ms: Millis) {
        self.round.paused_at = self.round.paused_at.map(|time| time.saturating_sub(by_ms));
        if self.round.is_open {
            self.round.set_back(by_ms);
            self.tell(context, Line::SetBack { by_ms, ends_at: self.round.deadline() });
        }
    }

    /// Whether a round is open that format 1 would have closed before it did anything else.
    fn is_overdue(&self, context: &Context) -> bool {
        context.is_format_1() && self.round.is_open && context.now >= self.round.deadline()
    }

    fn key(&self, row: u32) -> Key {
        let Bid { amount, since, .. } = self.bids[row as usize];
        Key { amount, since: Reverse(since), row }
    }

    fn tell(&mut self, context: &Context, line: Line) {
        if let Some(story) = &mut self.story {
            story.add(context.now, line);
        }
    }
}
