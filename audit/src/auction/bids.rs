//! That an auction accepts the bids that its rules allow, and no others.

use std::cmp::Reverse;

use outcry_engine::Fact;
use outcry_types::{Acceptance, Amount, BidRefusal, Mode, ShardId};

use super::{Auction, Bid, Bidder, State};
use crate::{
    book::Key,
    desk::{Broken, Desk, Message, SentBid, require},
    story::Line,
};

impl Auction {
    /// The row of the bid that the offer raises, if any; or the first refusal that applies.
    pub fn judge(&mut self, desk: &Desk, home: ShardId, offer: &SentBid) -> Result<Option<u32>, BidRefusal> {
        let bidder = self.bidders.get(usize::from(home)).and_then(|bidders| bidders.get(offer.stake as usize));
        let Bidder { latest_row, wins } = bidder.copied().unwrap_or_default();
        let raised = latest_row.filter(|&row| self.bids[row as usize].state == State::Active);
        let min_amount = match raised {
            Some(row) => self.bids[row as usize].amount.saturating_add(self.settings.min_raise),
            None => self.displaced().map_or(self.settings.min_bid, |(amount, _)| amount + 1),
        };
        let max_amount = self.settings.max_bid.unwrap_or(Amount::MAX);
        if !self.is_running || self.round == 0 {
            Err(BidRefusal::NotActive)
        } else if !self.is_open || desk.now >= self.deadline || offer.round.is_some_and(|round| round != self.round) {
            Err(BidRefusal::RoundNotOpen)
        } else if self.settings.mode == Mode::SingleBid && latest_row.is_some() {
            Err(BidRefusal::AlreadyBid)
        } else if wins >= self.settings.max_wins_per_user {
            Err(BidRefusal::AlreadyWon)
        } else if offer.amount < min_amount {
            Err(BidRefusal::TooLow { min_amount })
        } else if offer.amount > max_amount {
            Err(BidRefusal::TooHigh { max_amount })
        } else if offer.is_raise != raised.is_some() {
            Err(BidRefusal::RaisedBidEnded)
        } else {
            Ok(raised)
        }
    }

    pub fn place(
        &mut self,
        desk: &mut Desk,
        home: ShardId,
        offer: &SentBid,
        due: &mut Vec<Fact<'static>>,
    ) -> Result<(), Broken> {
        self.check_allowed(desk, home, offer, None)?;
        let (row, displaced, SentBid { amount, stake, .. }) = (self.bids.len() as u32, self.displaced(), *offer);
        let paddle = self.seq + 1;
        self.bids.push(Bid { amount, paddle, stake, home, state: State::Active, serial: 0, settling: 0 });
        slot(slot(&mut self.bidders, home.into()), stake as usize).latest_row = Some(row);
        let changes_top = self.book.insert((amount, Reverse(row)));
        self.accept(desk, row, changes_top, due);
        if let Some(key @ (_, Reverse(row))) = displaced {
            self.book.remove(key);
            self.send_settlement(desk, row, self.round, None);
            due.push(Fact::Outbid { auction: self.id.index(), row });
        }
        Ok(())
    }

    pub fn raise(
        &mut self,
        desk: &mut Desk,
        row: u32,
        offer: &SentBid,
        due: &mut Vec<Fact<'static>>,
    ) -> Result<(), Broken> {
        self.check_allowed(desk, self.home_of(row)?, offer, Some(row))?;
        let old = std::mem::replace(&mut self.bids[row as usize].amount, offer.amount);
        let changes_top = self.book.raise((old, Reverse(row)), (offer.amount, Reverse(row)));
        self.accept(desk, row, changes_top, due);
        Ok(())
    }

    pub fn home_of(&self, row: u32) -> Result<ShardId, Broken> {
        let home = self.bids.get(row as usize).map(|bid| bid.home);
        home.ok_or_else(|| Broken(format!("auction {} has no bid in row {row}", self.id)))
    }

    fn check_allowed(
        &mut self,
        desk: &Desk,
        home: ShardId,
        offer: &SentBid,
        raised: Option<u32>,
    ) -> Result<(), Broken> {
        let (id, SentBid { auction, amount, .. }) = (self.id, *offer);
        require!(id == auction, "auction {id} accepts a bid that was meant for auction {auction}");
        let right = self.judge(desk, home, offer);
        require!(right.is_ok(), "auction {id} accepts a bid of {amount}, but the rules say {right:?}");
        require!(right == Ok(raised), "auction {id} gives a bid of {amount} to the wrong paddle");
        Ok(())
    }

    /// Under `refundOutbid`, with a bid for every gift that is left, the one that a new bid pushes out.
    fn displaced(&mut self) -> Option<Key> {
        (self.settings.refund_outbid && self.book.len() >= self.gifts_left as usize).then(|| self.book.worst())?
    }

    fn accept(&mut self, desk: &mut Desk, row: u32, changes_top: bool, due: &mut Vec<Fact<'static>>) {
        let Bid { home, paddle, amount, .. } = self.bids[row as usize];
        self.seq += 1;
        desk.send(home, Message::Accepted(Acceptance { row, seq: self.seq, paddle, round: self.round }));
        desk.report.accepted_bids += 1;
        if let Some(extension) = self.settings.extension
            && changes_top
            && self.extensions < extension.max_count
            && self.deadline - desk.now <= extension.window_ms
        {
            (self.deadline, self.extensions) = (self.deadline.saturating_add(extension.window_ms), self.extensions + 1);
            due.push(Fact::RoundExtended { auction: self.id.index(), ends_at: self.deadline });
            self.tell(desk, Line::Extended { paddle, amount, ends_at: self.deadline });
        }
    }
}

fn slot<T: Default>(list: &mut Vec<T>, index: usize) -> &mut T {
    if list.len() <= index {
        list.resize_with(index + 1, T::default);
    }
    &mut list[index]
}
