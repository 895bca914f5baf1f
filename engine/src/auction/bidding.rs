//! A bid's middle step: the auction ranks it or refuses it.

use outcry_types::{Acceptance, Amount, Claim, Extension, Message, Mode, Placed, Refusal, Ruling, ShardId, Status};

use super::{ACTIVE, Auction, BidRow, Catalog};
use crate::{Engine, Fact, book::Key, table::Packed};

/// How many of its latest bids a tick carries.
const TICKER_BIDS: usize = 10;

impl Engine {
    /// The refusal of a bid that its wallet cannot fund.
    pub fn opinion(&mut self, claim: Claim) -> Refusal {
        let ruling = self.auction_of(claim).and_then(|index| self.catalog.at(index).judge(claim));
        ruling.err().and_then(Ruling::refusal).unwrap_or(Refusal::InsufficientBalance)
    }

    #[inline]
    pub(crate) fn take_bid(&mut self, home: ShardId, claim: Claim, stake: u32, user: &str) {
        if let Err(ruling) = self.rank_bid(home, claim, stake, user) {
            self.record(Fact::BidRefused { home, ruling });
        }
    }

    #[inline(always)]
    fn rank_bid(&mut self, home: ShardId, claim: Claim, stake: u32, user: &str) -> Result<(), Ruling> {
        let index = self.auction_of(claim)?;
        if let Some(row) = claim.held_row {
            self.settle_if_owed(index, row);
        }
        let (now, amount, auction) = (self.now, claim.amount, self.catalog.at(index));
        auction.judge(claim)?;
        let extended_end = auction.extended_end(now, amount, claim.held_row);
        match claim.held_row {
            Some(row) => self.record(Fact::BidRaised { auction: index, row, amount }),
            None => {
                let displaced = auction.last_safe_place();
                self.record(Fact::BidPlaced { auction: index, home, stake, user, amount });
                if let Some(Key { row, .. }) = displaced {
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
    fn auction_of(&mut self, claim: Claim) -> Result<u32, Ruling> {
        let index = self.catalog.find(claim.auction).map_err(|_| Ruling::NotFound)?;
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
        self.enter_book(index, home, Key { amount, row }, paddle.get());
    }

    #[inline]
    pub(crate) fn bid_raised(&mut self, index: u32, row: u32, amount: u64) {
        let bids = self.catalog.at(index).bids();
        bids.book.remove(bids.key(row));
        let bid = &mut bids.rows[row];
        bid.amount = Packed::new(amount);
        let (home, paddle) = (bid.home.into(), bid.paddle.get());
        self.enter_book(index, home, Key { amount, row }, paddle);
    }

    pub(crate) fn bid_refused(&mut self, home: ShardId, ruling: Ruling) {
        self.peers[usize::from(home)].outbox.push(Message::Refused(ruling));
    }

    #[inline(always)]
    fn enter_book(&mut self, index: u32, home: ShardId, key: Key, paddle: u64) {
        let auction = self.catalog.change(index);
        auction.accepted += 1;
        let acceptance = Acceptance { row: key.row, seq: auction.accepted, paddle, round: auction.round.number };
        let bids = auction.bids();
        bids.book.insert(key);
        if bids.placed.len() == TICKER_BIDS {
            bids.placed.pop_front();
        }
        bids.placed.push_back(Placed { paddle, amount: key.amount, time: self.now });
        self.peers[usize::from(home)].outbox.push(Message::Accepted(acceptance));
    }
}

impl Auction {
    /// The first refusal that applies, in the order of the rules.
    #[inline]
    fn judge(&mut self, claim: Claim) -> Result<(), Ruling> {
        if self.status != Status::Active {
            return Err(Ruling::NotActive);
        } else if !self.round_open || claim.round.is_some_and(|round| round != self.round.number) {
            return Err(Ruling::RoundNotOpen);
        } else if claim.has_bid && self.settings.mode == Mode::SingleBid {
            return Err(Ruling::AlreadyBid);
        }
        // The wallet's side may not know yet that the bid for which it holds money has ended.
        let bids = self.bids();
        let raised = claim.held_row.filter(|&row| bids.is_in_book(row)).map(|row| bids.key(row).amount);
        let won_since = claim.held_row.and_then(|row| bids.rows.get(row)).is_some_and(|bid| bid.serial.get() > 0);
        if claim.wins.saturating_add(won_since.into()) >= self.settings.max_wins_per_user {
            return Err(Ruling::AlreadyWon);
        }
        let min_amount = match raised {
            Some(amount) => amount + self.settings.min_raise,
            None => self.last_safe_place().map_or(self.settings.min_bid, |key| key.amount + 1),
        };
        if claim.amount < min_amount {
            Err(Ruling::TooLow { min_amount })
        } else if claim.amount > self.max_amount() {
            Err(Ruling::TooHigh { max_amount: self.max_amount() })
        } else if claim.held_row.is_some() && raised.is_none() {
            Err(Ruling::Crossed)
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
        let key = Key { amount, row: raised_row.unwrap_or(bids.rows.next_row()) };
        let in_top = bids.book.at_rank(top as usize).is_none_or(|last| key > last);
        let moves = in_top && raised_row.is_none_or(|row| bids.book.rank(key) != bids.rank(row));
        moves.then_some(ends_at + window_ms)
    }
}

impl Catalog {
    /// Reads the rows that these bids raise, or the ends of the tables that they add to, so that the misses overlap.
    pub fn warm_messages(&self, messages: &[Message]) {
        let bytes = messages.iter().filter_map(|message| {
            let Message::Bid { claim, .. } = message else { return None };
            let bids = self.auctions.get(claim.auction.index() as usize)?.bids.as_ref()?;
            Some(match claim.held_row {
                Some(row) => bids.rows.get(row)?.state,
                None => bids.rows.last_byte() ^ bids.names.bytes.last_byte(),
            })
        });
        std::hint::black_box(bytes.fold(0, |sum, byte| sum ^ byte));
    }
}
