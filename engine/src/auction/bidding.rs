//! A bid's middle step: the auction ranks it or refuses it.

use outcry_types::{
    Acceptance, Amount, BidRefusal, Extension, ForwardedBid, Message, Mode, Placed, Refusal, ShardId, Status,
};

use super::{ACTIVE, Auction, BidRow, Catalog};
use crate::{Engine, Fact, book::Key, table::Packed};

/// How many of its latest bids a tick carries.
const TICKER_BIDS: usize = 10;

impl Engine {
    /// The refusal of a bid that its wallet cannot fund.
    pub fn opinion(&mut self, bid: ForwardedBid) -> Refusal {
        let refusal = self.auction_of(bid).and_then(|index| self.catalog.at(index).judge(bid));
        refusal.err().and_then(BidRefusal::told).unwrap_or(Refusal::InsufficientBalance)
    }

    #[inline]
    pub(crate) fn take_bid(&mut self, home: ShardId, bid: ForwardedBid, stake: u32, user: &str) {
        if let Err(refusal) = self.rank_bid(home, bid, stake, user) {
            self.record(Fact::BidRefused { home, refusal });
        }
    }

    #[inline(always)]
    fn rank_bid(&mut self, home: ShardId, bid: ForwardedBid, stake: u32, user: &str) -> Result<(), BidRefusal> {
        let index = self.auction_of(bid)?;
        if let Some(row) = bid.held_row {
            self.settle_if_owed(index, row);
        }
        let (now, amount, auction) = (self.now, bid.offer.amount.get(), self.catalog.at(index));
        auction.judge(bid)?;
        let extended_end = auction.extended_end(now, amount, bid.held_row);
        match bid.held_row {
            Some(row) => self.record(Fact::BidRaised { auction: index, row, amount }),
            None => {
                let displaced = auction.last_safe_place();
                self.record(Fact::BidPlaced { auction: index, home, stake, user, amount });
                if let Some(key) = displaced {
                    let row = self.catalog.at(index).bids().row(key);
                    self.record(Fact::Outbid { auction: index, row });
                }
            }
        }
        if let Some(ends_at) = extended_end {
            self.record(Fact::RoundExtended { auction: index, ends_at });
        }
        Ok(())
    }

    /// The auction as it is now, however late its timer is.
    #[inline]
    fn auction_of(&mut self, bid: ForwardedBid) -> Result<u32, BidRefusal> {
        let index = self.catalog.find(bid.auction).map_err(|_| BidRefusal::NotFound)?;
        self.pass_deadlines(index);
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
    /// The first refusal that applies, in the order of the rules.
    #[inline]
    fn judge(&mut self, bid: ForwardedBid) -> Result<(), BidRefusal> {
        if self.status != Status::Active {
            return Err(BidRefusal::NotActive);
        } else if !self.round_open || bid.offer.round.is_some_and(|round| round != self.round.number) {
            return Err(BidRefusal::RoundNotOpen);
        } else if bid.has_bid && self.settings.mode == Mode::SingleBid {
            return Err(BidRefusal::AlreadyBid);
        }
        // The wallet's side may not know yet that the bid for which it holds money has ended.
        let bids = self.bids();
        let raised = bid.held_row.filter(|&row| bids.is_in_book(row)).map(|row| bids.key(row).amount);
        let won_since = bid.held_row.and_then(|row| bids.rows.get(row)).is_some_and(|bid| bid.serial.get() > 0);
        if bid.wins.saturating_add(won_since.into()) >= self.settings.max_wins_per_user {
            return Err(BidRefusal::AlreadyWon);
        }
        let min_amount = match raised {
            Some(amount) => amount + self.settings.min_raise,
            None => self.last_safe_place().map_or(self.settings.min_bid, |key| key.amount + 1),
        };
        if bid.offer.amount.get() < min_amount {
            Err(if min_amount > self.max_amount() {
                BidRefusal::NoAmountLeft
            } else {
                BidRefusal::TooLow { min_amount }
            })
        } else if bid.offer.amount.get() > self.max_amount() {
            Err(BidRefusal::TooHigh { max_amount: self.max_amount() })
        } else if bid.held_row.is_some() && raised.is_none() {
            Err(BidRefusal::RaisedBidEnded)
        } else {
            Ok(())
        }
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
    /// Reads the rows that these bids raise, or the ends of the tables that they add to, so that the misses overlap.
    pub fn warm_messages(&self, messages: &[Message]) {
        let bytes = messages.iter().filter_map(|message| {
            let Message::Bid { bid, .. } = message else { return None };
            let bids = self.auctions.get(bid.auction.index() as usize)?.bids.as_ref()?;
            Some(match bid.held_row {
                Some(row) => bids.rows.get(row)?.state,
                None => bids.rows.last_byte() ^ bids.names.bytes.last_byte(),
            })
        });
        std::hint::black_box(bytes.fold(0, |sum, byte| sum ^ byte));
    }
}
