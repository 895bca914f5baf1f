//! An auction's course: rounds start, extend and close, and the auction is cancelled or ends.

use std::collections::VecDeque;

use outcry_types::{
    AuctionEvent, AuctionId, Event, ExtensionReason, LogKind, Message, Millis, Mode, Pricing, Refusal, Round,
    RoundResult, Settings, Status, Winner,
};

use super::{Auction, OWED_CAPTURE, Settling};
use crate::{Engine, Fact, table::Packed};

/// After a close or a start that is later than this, the round starts then, so as to get its full length.
const LATE_MS: Millis = 1000;
/// How many winners a round's events name.
const WINNERS_SHOWN: usize = 100;

/// An open round whose deadline has passed. It still takes bids, until [`Engine::close`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct DueRound {
    pub auction: AuctionId,
    pub round: u32,
    pub deadline: Millis,
}

impl Engine {
    /// Whether the auction will never take a bid again.
    pub fn is_over(&self, id: AuctionId) -> Result<bool, Refusal> {
        Ok(!self.catalog.auctions.held(self.catalog.locate(id)?).is_some_and(Auction::is_running))
    }

    /// When [`Self::take_due_rounds`] next has one.
    pub fn next_round_end(&self) -> Option<Millis> {
        self.catalog.ends.first().map(|&(time, _)| time)
    }

    /// The rounds whose deadline has passed since the last call. One whose deadline moves comes again.
    pub fn take_due_rounds(&mut self) -> Vec<DueRound> {
        let due = self.catalog.ends.extract_if(..=(self.now, u32::MAX), |_| true).map(|(deadline, index)| {
            let auction = &self.catalog.auctions[index as usize];
            DueRound { auction: auction.id, round: auction.round.number, deadline }
        });
        due.collect()
    }

    /// Call this once no bid that was in time is still on its way. It does nothing if the deadline has moved since.
    pub fn close(&mut self, DueRound { auction: id, round, deadline }: DueRound) {
        let index = id.index();
        if self.deadline(id) != Some(deadline) || self.catalog.at(index).round.number != round {
            return;
        }
        let auction = self.catalog.at(index);
        let winner_count = (auction.round.gifts as usize).min(auction.bids().book.len()) as u32;
        let last = winner_count == auction.gifts_left || round >= auction.settings.last_round;
        let losers_refunded = last || auction.settings.mode == Mode::SingleBid;
        self.record(Fact::RoundClosed { auction: index, winner_count, losers_refunded, last });
        let Round { lowest_winning_amount, revenue, .. } = self.catalog.at(index).round;
        self.log(None, LogKind::RoundClosed { auction: id, round, winner_count, lowest_winning_amount, revenue });
        if !losers_refunded {
            self.start_round_due_at(index, deadline);
        }
    }

    /// The auction's deadline; `None` if it has none, or is not here.
    pub fn deadline(&self, id: AuctionId) -> Option<Millis> {
        self.catalog.auctions.held(self.catalog.locate(id).ok()?)?.deadline()
    }

    /// The auctions whose deadline was set, moved or passed since the last call. After recovery, all that have one.
    pub fn take_moved_deadlines(&mut self) -> Vec<AuctionId> {
        let moved = std::mem::take(&mut self.catalog.moved_deadlines);
        moved.into_iter().map(|index| self.catalog.auctions.0[index as usize].id()).collect()
    }

    pub(crate) fn next_start(&self) -> Option<Millis> {
        self.catalog.starts.first().map(|&(time, _)| time)
    }

    pub(crate) fn start_next_auction(&mut self) -> bool {
        let due = self.catalog.starts.first().filter(|&&(time, _)| time <= self.now).copied();
        due.inspect(|&(_, index)| self.start_if_due(index)).is_some()
    }

    #[inline]
    pub(super) fn start_if_due(&mut self, index: u32) {
        let Auction { status, ref settings, paused_at, .. } = self.catalog.auctions[index as usize];
        if status == Status::Scheduled && settings.starts_at <= self.now && paused_at.is_none() {
            self.start_round_due_at(index, settings.starts_at);
        }
    }

    #[cold]
    fn start_round_due_at(&mut self, index: u32, time: Millis) {
        self.start_round(index, if self.now > time + LATE_MS { self.now } else { time });
    }

    pub(super) fn start_round(&mut self, index: u32, starts_at: Millis) {
        let Auction { id, settings, round, gifts_left, .. } = self.catalog.at(index);
        let started = (round.number == 0).then_some(LogKind::AuctionStarted { auction: *id });
        let plan = settings.round(round.number + 1);
        let offers_all = settings.mode == Mode::CarryOver && round.number + 1 == settings.last_round;
        let gifts = if offers_all { *gifts_left } else { plan.gifts.min(*gifts_left) };
        self.record(Fact::RoundStarted { auction: index, starts_at, ends_at: starts_at + plan.duration_ms, gifts });
        started.into_iter().for_each(|kind| self.log(None, kind));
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

    pub(crate) fn round_extended(&mut self, index: u32, ends_at: Millis, reason: ExtensionReason) {
        let round = self.step(index, |auction| {
            auction.round.ended_at = ends_at;
            auction.extensions += u32::from(reason == ExtensionReason::Bid);
            auction.round.number
        });
        self.announce(index, Event::RoundExtended { round, ends_at, reason });
    }

    pub(crate) fn round_closed(&mut self, index: u32, winner_count: u32, losers_refunded: bool, last: bool) {
        let now = self.now;
        let (collection, result, settling) = self.step(index, |auction| {
            let first_serial = auction.first_serial + auction.settings.total_gifts - auction.gifts_left;
            let (round, Settings { pricing, min_bid, .. }) = (auction.round.number, &auction.settings);
            let (is_uniform, min_bid) = (*pricing == Pricing::Uniform, *min_bid);
            let bids = auction.bids();
            let keys = bids.book.take_best(winner_count as usize);
            assert_eq!(keys.len(), winner_count as usize, "a bid for every winner");
            let price = is_uniform.then(|| bids.book.at_rank(1).map_or(min_bid, |best_left| best_left.amount));
            let mut winners = Vec::new();
            let rows: VecDeque<u32> = keys.iter().map(|&key| bids.row(key)).collect();
            for (&row, serial) in rows.iter().zip(first_serial..) {
                let bid = &mut bids.rows[row];
                (bid.serial, bid.state) = (Packed::new(serial), OWED_CAPTURE);
                if winners.len() < WINNERS_SHOWN {
                    winners.push(Winner {
                        paddle: bid.paddle.get(),
                        amount: price.unwrap_or(bid.amount.get()),
                        serial,
                    });
                }
            }
            bids.owed += u64::from(winner_count);
            if losers_refunded {
                bids.close_book();
            }
            auction.round.winner_count = winner_count;
            auction.round.lowest_winning_amount = keys.last().map(|key| key.amount);
            auction.round.price = price;
            auction.round.revenue = keys.iter().map(|key| u128::from(price.unwrap_or(key.amount))).sum();
            auction.revenue += auction.round.revenue;
            auction.closed_rounds.push(auction.round);
            auction.gifts_left -= winner_count;
            auction.round_open = false;
            if last {
                (auction.status, auction.ended_at) = (Status::Finalizing, Some(now));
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
        let now = self.now;
        self.step(index, |auction| {
            auction.bids().close_book();
            (auction.paused_at, auction.ended_at) = (None, Some(now));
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
        self.catalog.ageing.ended.push_back(index);
        self.catalog.list(index, Some(Status::Finalizing));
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
        let (before, status, result) = (auction.deadline(), auction.status, change(auction));
        if let Some(time) = before {
            self.catalog.starts.remove(&(time, index));
            self.catalog.ends.remove(&(time, index));
        }
        self.catalog.schedule(index);
        self.catalog.list(index, Some(status));
        result
    }
}
