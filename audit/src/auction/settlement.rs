//! That an auction settles each bid once, as its close decided, and ends only when every wallet shows that.

use std::ops::Range;

use outcry_engine::fact::OldAuction;
use outcry_types::{Gift, LogKind, RefundReason, Sale};

use super::{Auction, Award, Bid, State};
use crate::{
    context::{Broken, Context, Due, require},
    messages::{Message, Notice, Outcome, Settlement, Win, digest},
    story::Line,
};

/// A close or a cancellation.
pub struct Settling {
    round: u32,
    /// Under uniform pricing.
    price: Option<u64>,
    restore: u32,
    reason: RefundReason,
    unsent: u64,
    /// For each shard, how many messages it must have applied to show all that was sent.
    marks: Vec<u64>,
}

impl Auction {
    /// `award` is the amount, paddle, round and gift that the journal names.
    pub fn capture(
        &mut self,
        context: &mut Context,
        row: u32,
        user: &str,
        award: (u64, u64, u32, Gift),
        sale: Option<Box<Sale>>,
    ) -> Result<(), Broken> {
        let Self { id, collection, .. } = *self;
        let winner = self.bids.get(row as usize).filter(|bid| bid.state == State::Owed && bid.serial > 0);
        let right = winner.map(|&Bid { amount, paddle, serial, settling, .. }| {
            let Settling { round, price, restore, .. } = self.settling[(settling - self.settled) as usize];
            (price.unwrap_or(amount), paddle, round, Gift { collection, serial, restore })
        });
        let (price, paddle, _, gift @ Gift { serial, .. }) = award;
        require!(right == Some(award), "auction {id} gives #{serial} to paddle {paddle}, which is not what it won");
        let (bid_amount, dedication) =
            (self.bids[row as usize].amount, self.dedications.remove(&row).unwrap_or_default());
        let (right, winner) = (Sale { bid_amount, time: context.now, dedication }, digest(0, user.as_bytes()));
        let is_right = context.is_format_1() || sale.as_deref() == Some(&right);
        require!(is_right, "auction {id} gives #{serial} with {sale:?}, not {right:?}");
        self.awards.insert(serial, Award { gift, user: winner, price });
        self.pay(context, row, Some(Win { gift, user: winner, price, sale: right }));
        if let Some(story) = &mut self.story {
            story.name_winner(serial, user);
        }
        Ok(())
    }

    pub fn refund(&mut self, context: &mut Context, rows: Range<u32>) -> Result<(), Broken> {
        require!(rows.end as usize <= self.first_active, "auction {} refunds bids that may still win", self.id);
        for row in rows {
            if let Bid { state: State::Owed, serial: 0, .. } = self.bids[row as usize] {
                self.pay(context, row, None);
            }
        }
        Ok(())
    }

    /// `acknowledged` counts, for each shard, the messages that it is known to have applied.
    pub fn settle(&mut self, context: &mut Context, acknowledged: &[u64]) -> Result<(), Broken> {
        let id = self.id;
        let Some(Settling { round, marks, unsent: 0, .. }) = self.settling.pop_front() else {
            return Err(Broken(format!("auction {id} is called settled, but owes a capture or refund, or no close")));
        };
        self.settled += 1;
        let is_shown = marks.iter().zip(acknowledged).all(|(mark, applied)| mark <= applied);
        context
            .expect(is_shown, format_args!("round {round} of auction {id} is called settled before every wallet is"));
        Ok(())
    }

    pub fn end(&mut self, context: &mut Context) -> Result<(), Broken> {
        let may_end = !self.is_running && !self.has_ended && self.settling.is_empty();
        require!(may_end, "auction {} ends twice, or before all its bids are settled", self.id);
        (self.has_ended, self.bids, self.bidders, self.first_active) = (true, Vec::new(), Vec::new(), 0);
        context.send_to_all(Message::Notice(Notice::Ended(self.id)));
        let Self { id: auction, is_cancelled: cancelled, revenue, .. } = *self;
        context.call_for(Due::Logged(LogKind::AuctionFinished { auction, cancelled, revenue }));
        context.report.ended_auctions += 1;
        self.tell(context, Line::Ended { seq: self.seq, unsold: self.gifts_left });
        Ok(())
    }

    /// That what leaves memory, or comes back, is the auction as it stands.
    pub fn check_old(&self, old: &OldAuction) -> Result<(), Broken> {
        let revenue: u128 = old.closed_rounds.iter().map(|round| round.revenue).fold(0, u128::saturating_add);
        let is_same = (&old.settings, old.cancelled, old.accepted, old.round.number, revenue)
            == (&self.settings, self.is_cancelled, self.seq, self.round.number, self.revenue);
        require!(self.has_ended && is_same, "auction {} is stored or recalled as what it is not", self.id);
        Ok(())
    }

    /// Returns its number.
    pub(super) fn begin_settling(&mut self, price: Option<u64>, restore: u32) -> u32 {
        let reason = if self.is_cancelled { RefundReason::Cancelled } else { RefundReason::Lost };
        self.settling.push_back(Settling {
            round: self.round.number,
            price,
            restore,
            reason,
            unsent: 0,
            marks: Vec::new(),
        });
        self.settled + self.settling.len() as u32 - 1
    }

    /// Adds to what the latest close or cancellation owes: some captures, and perhaps a refund for every active bid.
    pub(super) fn owe(&mut self, captures: u64, refunds: bool) {
        let latest = self.settling.len() - 1;
        self.settling[latest].unsent = captures + if refunds { self.book.len() as u64 } else { 0 };
        if refunds {
            for bid in self.bids[self.first_active..].iter_mut().filter(|bid| bid.state == State::Active) {
                (bid.state, bid.settling) = (State::Owed, self.settled + latest as u32);
            }
            self.first_active = self.bids.len();
            self.book.clear();
        }
    }

    /// Returns how many messages the wallet's shard has now been sent.
    pub(super) fn send_settlement(&mut self, context: &mut Context, row: u32, round: u32, outcome: Outcome) -> u64 {
        let bid = &mut self.bids[row as usize];
        bid.state = State::Settled;
        let Bid { amount, paddle, stake, home, .. } = *bid;
        context.send(home, Message::Settlement(Settlement { auction: self.id, stake, amount, paddle, round, outcome }))
    }

    fn pay(&mut self, context: &mut Context, row: u32, win: Option<Win>) {
        let Bid { home, settling, .. } = self.bids[row as usize];
        let place = (settling - self.settled) as usize;
        let Settling { round, reason, .. } = self.settling[place];
        let outcome = win.map_or(Outcome::Refunded(reason), |win| Outcome::Won(win.into()));
        let mark = self.send_settlement(context, row, round, outcome);
        let settling = &mut self.settling[place];
        settling.unsent -= 1;
        settling.marks.resize(context.shards.into(), 0);
        settling.marks[usize::from(home)] = mark;
    }
}
