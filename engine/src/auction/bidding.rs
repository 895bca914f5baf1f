//! A bid's middle step: the auction ranks it or refuses it.

use outcry_types::{
    Acceptance, Amount, BidRefusal, DeclinedBid, Extension, Extras, ForwardedBid, Message, Mode, Placed, Refusal,
    ShardId, Status, Tag,
};

use super::{ACTIVE, Auction, BidRow, Catalog};
use crate::{Engine, Fact, book::Key, table::Packed};

/// How many of its latest bids a tick carries.
const TICKER_BIDS: usize = 10;

impl Engine {
    /// The first refusal that applies to a bid that its wallet declined.
    pub fn first_refusal(&mut self, &DeclinedBid { bid, ref extras, refusal }: &DeclinedBid) -> Refusal {
        let judged = self.auction_of(bid).and_then(|index| {
            let auction = self.catalog.at(index);
            auction.admit(bid, extras.as_deref())?;
            if refusal == Refusal::AccountFrozen {
                return Ok(refusal);
            }
            let raised = auction.judge_bidder(bid)?;
            let has_won = auction.has_won(bid.held_row).is_some_and(|round| bid.offer.round <= Some(round));
            if refusal == Refusal::BidClosed || has_won || (bid.offer.paddle.is_some() && raised.is_none()) {
                return Ok(Refusal::BidClosed);
            }
            auction.judge_amount(bid.offer.amount.get(), raised).map(|()| refusal)
        });
        judged.unwrap_or_else(|refusal| refusal.told().expect("only a bid that was sent is returned"))
    }

    /// Leaves in `bid` what is known of its bidder afterwards.
    #[inline]
    pub(crate) fn take_bid(
        &mut self,
        home: ShardId,
        bid: &mut ForwardedBid,
        bidder: (u32, &str),
        extras: Option<&Extras>,
    ) {
        match self.rank_bid(home, *bid, bidder, extras) {
            Ok(row) => (bid.held_row, bid.has_bid) = (Some(row), true),
            Err(refusal) => self.record(Fact::BidRefused { home, refusal }),
        }
    }

    /// Returns the bid's row.
    #[inline(always)]
    fn rank_bid(
        &mut self,
        home: ShardId,
        bid: ForwardedBid,
        (stake, user): (u32, &str),
        extras: Option<&Extras>,
    ) -> Result<u32, BidRefusal> {
        let index = self.auction_of(bid)?;
        if let Some(row) = bid.held_row {
            self.settle_if_owed(index, row);
        }
        let (now, amount, auction) = (self.now, bid.offer.amount.get(), self.catalog.at(index));
        auction.admit(bid, extras)?;
        let raised = auction.judge_bidder(bid)?;
        if bid.held_row.is_some() && raised.is_none() {
            return Err(BidRefusal::RaisedBidEnded);
        }
        auction.judge_amount(amount, raised)?;
        let row = bid.held_row.unwrap_or(auction.bids().rows.next_row());
        let extended_end = auction.extended_end(now, amount, bid.held_row);
        let displaced = auction.displaced_by(row, amount, raised.is_some());
        match bid.held_row {
            Some(row) => self.record(Fact::BidRaised { auction: index, row, amount }),
            None => {
                let hopeless = auction.last_safe_place();
                self.record(Fact::BidPlaced { auction: index, home, stake, user, amount });
                if let Some(key) = hopeless {
                    let row = self.catalog.at(index).bids().row(key);
                    self.record(Fact::Outbid { auction: index, row });
                }
            }
        }
        if let Some(ends_at) = extended_end {
            self.record(Fact::RoundExtended { auction: index, ends_at });
        }
        if let Some(Extras { dedication, .. }) = extras.filter(|extras| !extras.dedication.is_empty()) {
            self.dedicate(index, row, user, dedication);
        }
        if let Some(key) = displaced {
            self.log_displaced(index, key);
        }
        Ok(row)
    }

    fn log_displaced(&mut self, index: u32, key: Key) {
        let (mut user, auction) = (std::mem::take(&mut self.name_buffer), self.catalog.at(index));
        let (id, price_to_win, bids) = (auction.id, auction.price_to_win(), auction.bids());
        user.clear();
        bids.names.write(bids.rows[bids.row(key)].name, &mut user);
        self.record(Fact::Displaced { auction: id, user: &user, amount: key.amount, price_to_win });
        self.name_buffer = user;
    }

    /// The auction, started if its time has come, however late its timer is.
    #[inline]
    fn auction_of(&mut self, bid: ForwardedBid) -> Result<u32, BidRefusal> {
        let index = self.catalog.locate(bid.auction).map_err(|_| BidRefusal::NotFound)?;
        self.catalog.auctions.held(index).ok_or(BidRefusal::NotActive)?;
        self.start_if_due(index);
        Ok(index)
    }

    #[inline(always)]
    pub(crate) fn bid_placed(&mut self, index: u32, home: ShardId, stake: u32, user: &str, amount: u64) {
        let auction = self.catalog.at(index);
        let paddle = Packed::new(auction.accepted + 1);
        let bids = auction.bids();
        let row = bids.rows.push(BidRow {
            amount: Packed::new(amount),
            paddle,
            name: bids.names.push(user),
            stake: Packed::new(stake),
            serial: Packed::default(),
            home: home.try_into().expect("at most 256 shards"),
            state: ACTIVE,
        });
        self.enter_book(index, home, (row, amount), paddle.get());
    }

    #[inline]
    pub(crate) fn bid_raised(&mut self, index: u32, row: u32, amount: u64) {
        let bids = self.catalog.at(index).bids();
        bids.book.remove(bids.key(row));
        let bid = &mut bids.rows[row];
        bid.amount = Packed::new(amount);
        let (home, paddle) = (bid.home.into(), bid.paddle.get());
        self.enter_book(index, home, (row, amount), paddle);
    }

    pub(crate) fn bid_refused(&mut self, home: ShardId, refusal: BidRefusal) {
        self.peers[usize::from(home)].outbox.push(Message::Refused(refusal));
    }

    #[inline(always)]
    fn enter_book(&mut self, index: u32, home: ShardId, (row, amount): (u32, u64), paddle: u64) {
        let auction = self.catalog.change(index);
        auction.accepted += 1;
        let acceptance = Acceptance { row, seq: auction.accepted, paddle, round: auction.round.number };
        let bids = auction.bids();
        bids.enter(row, amount);
        if bids.placed.len() == TICKER_BIDS {
            bids.placed.pop_front();
        }
        bids.placed.push_back(Placed { paddle, amount, time: self.now });
        self.peers[usize::from(home)].outbox.push(Message::Accepted(acceptance));
    }
}

impl Auction {
    /// The refusals that come before a frozen wallet's.
    #[inline]
    fn admit(&self, bid: ForwardedBid, extras: Option<&Extras>) -> Result<(), BidRefusal> {
        let has_tag = |tag: &String| extras.is_some_and(|extras| extras.tags.contains(&Tag::of(tag)));
        if self.status != Status::Active {
            Err(BidRefusal::NotActive)
        } else if bid.offer.by_bidder && !self.settings.required_tag.as_ref().is_none_or(has_tag) {
            Err(BidRefusal::NotEligible)
        } else if extras.is_some_and(|extras| !self.settings.allow_recipient && extras.dedication.is_used()) {
            Err(BidRefusal::RecipientNotAllowed)
        } else {
            Ok(())
        }
    }

    /// The others that come before the amount matters. Returns the amount of the active bid that this one raises.
    #[inline]
    fn judge_bidder(&mut self, bid: ForwardedBid) -> Result<Option<u64>, BidRefusal> {
        if self.paused_at.is_some() {
            return Err(BidRefusal::Paused);
        } else if !self.round_open || bid.offer.round.is_some_and(|round| round != self.round.number) {
            return Err(BidRefusal::RoundNotOpen);
        } else if bid.has_bid && self.settings.mode == Mode::SingleBid {
            return Err(BidRefusal::AlreadyBid);
        }
        // The wallet's side may not know yet that the bid for which it holds money has ended.
        if bid.wins.saturating_add(self.has_won(bid.held_row).is_some().into()) >= self.settings.max_wins_per_user {
            return Err(BidRefusal::AlreadyWon);
        }
        let bids = self.bids();
        Ok(bid.held_row.filter(|&row| bids.is_in_book(row)).map(|row| bids.rows[row].amount.get()))
    }

    #[inline]
    fn judge_amount(&mut self, amount: u64, raised: Option<u64>) -> Result<(), BidRefusal> {
        let min_amount = match raised {
            Some(amount) => amount + self.settings.min_raise,
            None => self.last_safe_place().map_or(self.settings.min_bid, |key| key.amount + 1),
        };
        let max_amount = self.max_amount();
        if amount < min_amount {
            Err(if min_amount > max_amount { BidRefusal::NoAmountLeft } else { BidRefusal::TooLow { min_amount } })
        } else if amount > max_amount {
            Err(BidRefusal::TooHigh { max_amount })
        } else {
            Ok(())
        }
    }

    /// The round that the bid in this row has won, if any.
    #[inline]
    fn has_won(&mut self, row: Option<u32>) -> Option<u32> {
        let serial = self.bids().rows.get(row?)?.serial.small();
        (serial > 0).then(|| self.round_of(serial))
    }

    pub(super) fn max_amount(&self) -> u64 {
        self.settings.max_bid.unwrap_or(Amount::MAX)
    }

    /// Under `refundOutbid`, with a bid for every gift that is left: the one that a new bid must beat, and displaces.
    #[inline]
    fn last_safe_place(&mut self) -> Option<Key> {
        let places = self.settings.refund_outbid.then_some(self.gifts_left as usize)?;
        let book = &mut self.bids().book;
        if book.len() >= places { book.worst() } else { None }
    }

    /// The bid that one about to be accepted pushes out of the winning places.
    #[inline]
    fn displaced_by(&mut self, row: u32, amount: u64, is_raise: bool) -> Option<Key> {
        let line = self.line()?;
        let bids = self.bids();
        (bids.next_key(row, amount) > line && (!is_raise || bids.key(row) < line)).then_some(line)
    }

    /// The new deadline, if a bid that is about to be accepted moves it.
    #[inline]
    fn extended_end(&mut self, now: u64, amount: u64, raised_row: Option<u32>) -> Option<u64> {
        let Extension { top, window_ms, max_count } = self.settings.extension?;
        let ends_at = self.round.ended_at;
        if self.extensions >= max_count || now + window_ms < ends_at {
            return None;
        }
        let bids = self.bids();
        let key = bids.next_key(raised_row.unwrap_or(bids.rows.next_row()), amount);
        let in_top = bids.book.at_rank(top as usize).is_none_or(|last| key > last);
        let moves = in_top && raised_row.is_none_or(|row| bids.book.rank(key) != bids.rank(row));
        moves.then_some(ends_at + window_ms)
    }
}

impl Catalog {
    /// Starts to fetch the rows that these bids raise, or the ends of the tables that they add to.
    pub fn warm_messages(&self, messages: &[Message]) {
        for message in messages {
            if let Message::Bid { bid, .. } = message
                && let Some(bids) = self.auctions.held(bid.auction.index()).and_then(|auction| auction.bids.as_ref())
            {
                bid.held_row.map_or_else(|| bids.rows.warm_end(), |row| bids.rows.warm(row));
            }
        }
    }
}
