//! That an auction accepts the bids that its rules allow, and no others.

use outcry_engine::Fact;
use outcry_types::{
    Acceptance, Amount, BidRefusal, Dedication, Extension, Extras, Mode, Offer, RefundReason, ShardId, Tag, Ties,
};

use super::{Auction, Bid, Bidder, State};
use crate::{
    book::Key,
    context::{Broken, Context, Due, require},
    messages::{Message, Outcome, SentBid, digest},
    story::Line,
};

impl Auction {
    /// The row of the bid that this one raises, if any; or the first refusal that applies.
    pub fn judge(&mut self, context: &Context, home: ShardId, bid: &SentBid) -> Result<Option<u32>, BidRefusal> {
        let Offer { amount, round, by_bidder, .. } = bid.offer;
        let Extras { tags, dedication } = bid.extras.as_deref().cloned().unwrap_or_default();
        let is_dedicated = merged(dedication, Dedication::default(), None) != Dedication::default();
        let bidder = self.bidders.get(usize::from(home)).and_then(|bidders| bidders.get(bid.stake as usize));
        let Bidder { latest_row, wins } = bidder.copied().unwrap_or_default();
        let raised = latest_row.filter(|&row| self.bids[row as usize].state == State::Active);
        let crossed_its_end = bid.is_raise != raised.is_some();
        let min_amount = match raised {
            Some(row) => self.bids[row as usize].amount.saturating_add(self.settings.min_raise),
            None => self.displaced().map_or(self.settings.min_bid, |key| key.amount + 1),
        };
        let max_amount = self.settings.max_bid.unwrap_or(Amount::MAX);
        if !self.is_running || self.round.number == 0 {
            Err(BidRefusal::NotActive)
        } else if by_bidder && self.settings.required_tag.as_deref().is_some_and(|tag| !tags.contains(&Tag::of(tag))) {
            Err(BidRefusal::NotEligible)
        } else if is_dedicated && !self.settings.allow_recipient {
            Err(BidRefusal::RecipientNotAllowed)
        } else if self.round.paused_at.is_some() {
            Err(BidRefusal::Paused)
        } else if !self.round.is_open || self.is_overdue(context) || round.is_some_and(|it| it != self.round.number) {
            Err(BidRefusal::RoundNotOpen)
        } else if self.settings.mode == Mode::SingleBid && latest_row.is_some() {
            Err(BidRefusal::AlreadyBid)
        } else if wins >= self.settings.max_wins_per_user {
            Err(BidRefusal::AlreadyWon)
        } else if crossed_its_end && !context.is_format_1() {
            Err(BidRefusal::RaisedBidEnded)
        } else if amount.get() < min_amount {
            let is_possible = min_amount <= max_amount || context.is_format_1();
            Err(if is_possible { BidRefusal::TooLow { min_amount } } else { BidRefusal::NoAmountLeft })
        } else if amount.get() > max_amount {
            Err(BidRefusal::TooHigh { max_amount })
        } else if crossed_its_end {
            Err(BidRefusal::RaisedBidEnded)
        } else {
            Ok(raised)
        }
    }

    pub fn place(&mut self, context: &mut Context, home: ShardId, bid: &SentBid) -> Result<(), Broken> {
        self.check_allowed(context, home, bid, None)?;
        let (row, displaced) = (self.bids.len() as u32, self.displaced());
        let (amount, paddle, since, stake) = (bid.offer.amount.get(), self.seq + 1, self.since(row), bid.stake);
        self.bids.push(Bid { amount, paddle, since, stake, home, state: State::Active, serial: 0, settling: 0 });
        slot(slot(&mut self.bidders, home.into()), stake as usize).latest_row = Some(row);
        let (line, changes_top) = (self.book.line(), self.book.insert(self.key(row)));
        self.accept(context, (row, bid), changes_top, line);
        if let Some(key @ Key { row, .. }) = displaced {
            self.book.remove(key);
            self.send_settlement(context, row, self.round.number, Outcome::Refunded(RefundReason::Outbid));
            context.due.push(Due::Fact(Fact::Outbid { auction: self.id.index(), row }));
        }
        Ok(())
    }

    pub fn raise(&mut self, context: &mut Context, row: u32, bid: &SentBid) -> Result<(), Broken> {
        self.check_allowed(context, self.home_of(row)?, bid, Some(row))?;
        let (old, since) = (self.key(row), self.since(row));
        let raised = &mut self.bids[row as usize];
        (raised.amount, raised.since) = (bid.offer.amount.get(), since);
        let (line, changes_top) = (self.book.line(), self.book.raise(old, self.key(row)));
        self.accept(context, (row, bid), changes_top, line.filter(|&line| old < line));
        Ok(())
    }

    pub fn home_of(&self, row: u32) -> Result<ShardId, Broken> {
        let home = self.bids.get(row as usize).map(|bid| bid.home);
        home.ok_or_else(|| Broken(format!("auction {} has no bid in row {row}", self.id)))
    }

    fn check_allowed(
        &mut self,
        context: &Context,
        home: ShardId,
        bid: &SentBid,
        raised: Option<u32>,
    ) -> Result<(), Broken> {
        let (id, auction, amount) = (self.id, bid.auction, bid.offer.amount.get());
        require!(id == auction, "auction {id} accepts a bid that was meant for auction {auction}");
        let right = self.judge(context, home, bid);
        require!(right.is_ok(), "auction {id} accepts a bid of {amount}, but the rules say {right:?}");
        let paddle = raised.map(|row| self.bids[row as usize].paddle);
        let is_named = bid.offer.paddle.is_none_or(|named| paddle == Some(named.get()));
        require!(right == Ok(raised) && is_named, "auction {id} gives a bid of {amount} to the wrong paddle");
        Ok(())
    }

    /// What breaks a tie for the bid in `row`, if it is accepted next.
    fn since(&self, row: u32) -> u32 {
        match self.settings.ties {
            Ties::FirstToEnter => row,
            Ties::FirstToReach => self.seq as u32,
        }
    }

    /// Under `refundOutbid`, with a bid for every gift that is left, the one that a new bid pushes out.
    fn displaced(&mut self) -> Option<Key> {
        (self.settings.refund_outbid && self.book.len() >= self.gifts_left as usize).then(|| self.book.worst())?
    }

    /// `line` is the last winning place before the bid, unless that was winning already.
    fn accept(&mut self, context: &mut Context, (row, bid): (u32, &SentBid), changes_top: bool, line: Option<Key>) {
        let Bid { home, paddle, amount, .. } = self.bids[row as usize];
        self.seq += 1;
        context.send(home, Message::Accepted(Acceptance { row, seq: self.seq, paddle, round: self.round.number }));
        context.report.accepted_bids += 1;
        if let Some(Key { amount, .. }) = line.filter(|&line| self.key(row) > line) {
            let max_amount = self.settings.max_bid.unwrap_or(Amount::MAX);
            let price_to_win = self.book.line().map(|line| line.amount + 1).filter(|&price| price <= max_amount);
            context.call_for(Due::Displaced { auction: self.id, amount, price_to_win });
        }
        if let Some(extras) = &bid.extras {
            let earlier = self.dedications.get(&row).cloned().unwrap_or_default();
            let dedication = merged(extras.dedication.clone(), earlier.clone(), Some(bid));
            if dedication != earlier {
                self.dedications.insert(row, dedication.clone());
                context.due.push(Due::Fact(Fact::Dedicated {
                    auction: self.id.index(),
                    row,
                    dedication: dedication.into(),
                }));
            }
        }
        if let Some(Extension { window_ms, max_count, .. }) = self.settings.extension
            && changes_top
            && self.round.delay_for_bid(context.now, window_ms, max_count)
        {
            let ends_at = self.round.deadline();
            context.due.push(Due::Fact(Fact::RoundExtended { auction: self.id.index(), ends_at }));
            self.tell(context, Line::Extended { paddle, amount, ends_at });
        }
    }
}

/// A gift for the bid's own user has no recipient.
fn merged(given: Dedication, earlier: Dedication, bid: Option<&SentBid>) -> Dedication {
    let is_another = |recipient: &String| bid.is_none_or(|bid| bid.user != digest(0, recipient.as_bytes()));
    Dedication {
        recipient: given.recipient.or(earlier.recipient).filter(is_another),
        note: given.note.or(earlier.note).filter(|note| !note.is_empty()),
        anonymous: (given.anonymous.or(earlier.anonymous) == Some(true)).then_some(true),
    }
}

fn slot<T: Default>(list: &mut Vec<T>, index: usize) -> &mut T {
    if list.len() <= index {
        list.resize_with(index + 1, T::default);
    }
    &mut list[index]
}
