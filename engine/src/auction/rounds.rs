//! An auction's course: rounds start, extend and close, and the auction is cancelled or ends.

use std::collections::VecDeque;

use outcry_types::{
    AuctionEvent, AuctionId, Event, ExtensionReason, Message, Millis, Mode, Refusal, Round, RoundResult, Status, Winner,
};

use super::{Auction, OWED_CAPTURE, Settling};
use crate::{Engine, Fact, table::Packed};

/// After a close or a start that is later than this, the round starts then, so as to get its full length.
const LATE_MS: Millis = 1000;
/// How many winners a round's events name.
const WINNERS_SHOWN: usize = 100;

impl Engine {
    /// Cancelling twice is harmless.
    pub fn cancel(&mut self, id: AuctionId) -> Result<(), Refusal> {
        let index = self.catalog.find(id)?;
        self.pass_deadlines(index);
        match self.catalog.at(index) {
            auction if auction.is_running() => self.record(Fact::Cancelled { auction: index }),
            auction if auction.cancelled => {}
            _ => return Err(Refusal::AuctionNotActive),
        }
        Ok(())
    }

    /// When a round next starts or closes.
    pub fn next_deadline(&self) -> Option<Millis> {
        self.catalog.deadlines.first().map(|&(time, _)| time)
    }

    /// The auction's deadline; `None` if it has none, or is not here.
    pub fn deadline(&self, id: AuctionId) -> Option<Millis> {
        self.catalog.auctions[self.catalog.find(id).ok()? as usize].deadline()
    }

    /// The auctions whose deadline was set, moved or passed since the last call. After recovery, all that have one.
    pub fn take_moved_deadlines(&mut self) -> Vec<AuctionId> {
        let moved = std::mem::take(&mut self.catalog.moved_deadlines);
        moved.into_iter().map(|index| self.catalog.at(index).id).collect()
    }

    pub(crate) fn pass_next_deadline(&mut self) -> bool {
        let due = self.catalog.deadlines.first().filter(|&&(time, _)| time <= self.now).copied();
        due.inspect(|&(_, index)| self.pass_deadlines(index)).is_some()
    }

    #[inline]
    pub(super) fn pass_deadlines(&mut self, index: u32) {
        while let Some(deadline) = self.catalog.at(index).deadline().filter(|&time| time <= self.now) {
            self.pass_deadline(index, deadline);
        }
    }

    #[cold]
    fn pass_deadline(&mut self, index: u32, deadline: Millis) {
        let auction = self.catalog.at(index);
        if auction.round_open {
            let winner_count = (auction.round.gifts as usize).min(auction.bids().book.len()) as u32;
            let last = winner_count == auction.gifts_left || auction.round.number >= auction.settings.last_round;
            let losers_refunded = last || auction.settings.mode == Mode::SingleBid;
            self.record(Fact::RoundClosed { auction: index, winner_count, losers_refunded, last });
            if losers_refunded {
                return;
            }
        }
        self.start_round(index, if self.now - deadline > LATE_MS { self.now } else { deadline });
    }

    pub(super) fn start_round(&mut self, index: u32, starts_at: Millis) {
        let Auction { settings, round, gifts_left, .. } = self.catalog.at(index);
        let plan = settings.round(round.number + 1);
        let offers_all = settings.mode == Mode::CarryOver && round.number + 1 == settings.last_round;
        let gifts = if offers_all { *gifts_left } else { plan.gifts.min(*gifts_left) };
        self.record(Fact::RoundStarted { auction: index, starts_at, ends_at: starts_at + plan.duration_ms, gifts });
    }

    pub(crate) fn round_started(&mut self, index: u32, started_at: Millis, ends_at: Millis, gifts: u32) {
        let round = self.step(index, |auction| {
            let number = auction.round.number + 1;
            auction.round = Round { number, started_at, ended_at: ends_at, gifts, ..Round::default() };
            (auction.status, auction.round_open, auction.extensions) = (Status::Active, true, 0);
            auction.outages = Default::default();
            number
        });
        if round == 1 {
            self.announce_status(index);
        }
        self.announce(index, Event::RoundStarted { round, ends_at, gifts });
    }

    pub(crate) fn round_extended(&mut self, index: u32, ends_at: Millis) {
        let round = self.step(index, |auction| {
            auction.round.ended_at = ends_at;
            auction.extensions += 1;
            auction.round.number
        });
        self.announce(index, Event::RoundExtended { round, ends_at, reason: ExtensionReason::Bid });
    }

    pub(crate) fn round_closed(&mut self, index: u32, winner_count: u32, losers_refunded: bool, last: bool) {
        let (collection, result, settling) = self.step(index, |auction| {
            let first_serial = auction.first_serial + auction.settings.total_gifts - auction.gifts_left;
            let round = auction.round.number;
            let bids = auction.bids();
            let keys = bids.book.take_best(winner_count as usize);
            assert_eq!(keys.len(), winner_count as usize, "a bid for every winner");
            let mut winners = Vec::new();
            let rows: VecDeque<u32> = keys.iter().map(|&key| bids.row(key)).collect();
            for (&row, serial) in rows.iter().zip(first_serial..) {
                let bid = &mut bids.rows[row];
                (bid.serial, bid.state) = (Packed::new(serial), OWED_CAPTURE);
                if winners.len() < WINNERS_SHOWN {
                    winners.push(Winner { paddle: bid.paddle.get(), amount: bid.amount.get(), serial });
                }
            }
            bids.owed += u64::from(winner_count);
            if losers_refunded {
                bids.close_book();
            }
            auction.round.winner_count = winner_count;
            auction.round.lowest_winning_amount = keys.last().map(|key| key.amount);
            auction.closed_rounds.push(auction.round);
            auction.gifts_left -= winner_count;
            auction.round_open = false;
            if last {
                auction.status = Status::Finalizing;
            }
            let result = RoundResult { round, winner_count, winners };
            (
                auction.collection,
                result.clone(),
                Settling { result: Some(result), winners: rows, ..Settling::default() },
            )
        });
        self.catalog.collections[collection.index() as usize].collection.sold_gifts += winner_count;
        self.begin_settling(index, settling);
        self.announce(index, Event::RoundClosed(result));
        if last {
            self.announce_status(index);
        }
    }

    pub(crate) fn cancelled(&mut self, index: u32) {
        self.step(index, |auction| {
            auction.bids().close_book();
            (auction.status, auction.cancelled, auction.round_open) = (Status::Finalizing, true, false);
        });
        self.begin_settling(index, Settling::default());
        self.announce_status(index);
    }

    pub(crate) fn ended(&mut self, index: u32) {
        let auction = self.catalog.change(index);
        assert_eq!(auction.bids.take().map(|bids| bids.owed), Some(0), "an auction ends owing nothing");
        auction.status = if auction.cancelled { Status::Cancelled } else { Status::Finished };
        let (message, status) = (Message::Ended { auction: auction.id }, auction.status);
        self.peers.iter_mut().for_each(|peer| peer.outbox.push(message));
        self.catalog.live.remove(&index);
        self.announce_status(index);
        self.announce(index, Event::Finished(status));
    }

    pub(super) fn announce(&mut self, index: u32, event: Event) {
        let auction = self.catalog.at(index);
        auction.events += 1;
        self.events.push(AuctionEvent { auction: auction.id, number: auction.events, time: self.now, event });
    }

    pub(super) fn announce_status(&mut self, index: u32) {
        let view = self.catalog.at(index).view();
        self.announce(index, Event::StatusChanged(Box::new(view)));
    }

    /// Makes a change that may move the auction's deadline.
    pub(super) fn step<T>(&mut self, index: u32, change: impl FnOnce(&mut Auction) -> T) -> T {
        let auction = self.catalog.change(index);
        let before = auction.deadline();
        let result = change(auction);
        let after = auction.deadline();
        if let Some(time) = before {
            self.catalog.deadlines.remove(&(time, index));
        }
        self.catalog.deadlines.extend(after.map(|time| (time, index)));
        self.catalog.moved_deadlines.insert(index);
        result
    }
}
