//! Sending captures and refunds to wallets, a slice at a time, and learning that they have arrived.

use std::ops::Range;

use outcry_types::{Attachment, Event, Gift, LogKind, Message, RefundReason, Sale, Status};

use super::{ACTIVE, Auction, CAPTURED, OWED_CAPTURE, REFUNDED, Settling};
use crate::{Engine, Fact};

/// The rows that one slice looks at: well under a millisecond, so that other auctions hardly wait.
const SLICE_ROWS: usize = 1024;
/// Or fewer, once their facts are this big: a capture may hold three long texts.
const SLICE_BYTES: usize = 256 << 10;
/// Settlement pauses while a shard has this many messages unacknowledged. That bounds the outbox, and the time that
/// another auction's verdict spends queued behind refunds.
const BACKLOG_LIMIT: u64 = 24_576;

enum Settlement {
    Capture { gift: Gift, price: u64, sale: Sale },
    Refund(RefundReason),
}

impl Engine {
    /// Gives the next auction that can make progress one slice; false if none can.
    pub(crate) fn settle_some(&mut self) -> bool {
        (0..self.catalog.settling.len()).any(|_| {
            let index = self.catalog.settling[0];
            self.catalog.settling.rotate_left(1);
            self.send_captures(index) || self.send_refunds(index) || self.finish_settling(index)
        })
    }

    /// Sends one bid's settlement ahead of its turn, so that its wallet has it before the auction's next answer.
    #[inline]
    pub(super) fn settle_if_owed(&mut self, index: u32, row: u32) {
        let Some(bids) = &self.catalog.at(index).bids else { return };
        match bids.rows[row].state {
            OWED_CAPTURE => self.send_capture(index, row),
            ACTIVE if row < bids.closed_rows => self.record(Fact::Refunded { auction: index, from: row, to: row + 1 }),
            _ => {}
        }
    }

    fn send_captures(&mut self, index: u32) -> bool {
        let until_bytes = self.unsealed_bytes() + SLICE_BYTES;
        for sent in 0..SLICE_ROWS {
            let bids = self.catalog.at(index).bids();
            let Some(&row) = bids.settling[0].winners.front() else { return sent > 0 };
            let home = bids.rows[row].home;
            if self.outbox(home.into()).backlog() >= BACKLOG_LIMIT || self.unsealed_bytes() >= until_bytes {
                return sent > 0;
            }
            self.send_capture(index, row);
        }
        true
    }

    fn send_capture(&mut self, index: u32, row: u32) {
        let (time, auction) = (self.now, self.catalog.at(index));
        let bids = auction.bids();
        let bid = bids.rows[row];
        let user = bids.names.text(bid.name);
        let (bid_amount, paddle, serial) = (bid.amount.get(), bid.paddle.get(), bid.serial.small());
        let sale = Some(Box::new(Sale { bid_amount, time, dedication: bids.dedications.get(row) }));
        let (round, collection) = (auction.round_of(serial), auction.collection);
        let (auction, amount) = (auction.id, auction.closed_rounds[round as usize - 1].price.unwrap_or(bid_amount));
        let gift = self.catalog.gift(collection, serial);
        self.record(Fact::Won { auction, row, user: &user, amount, paddle, round, gift, sale });
    }

    fn send_refunds(&mut self, index: u32) -> bool {
        let bids = self.catalog.auctions[index as usize].bids();
        let from = bids.refunded_rows;
        let has_room = |&row: &u32| {
            let bid = &bids.rows[row];
            bid.state != ACTIVE || self.peers[usize::from(bid.home)].outbox.backlog() < BACKLOG_LIMIT
        };
        let count = (from..bids.settling[0].closed_rows).take(SLICE_ROWS).take_while(has_room).count() as u32;
        if count > 0 {
            self.record(Fact::Refunded { auction: index, from, to: from + count });
        }
        count > 0
    }

    fn finish_settling(&mut self, index: u32) -> bool {
        let bids = self.catalog.auctions[index as usize].bids();
        let settling = &mut bids.settling[0];
        if !settling.winners.is_empty() || bids.refunded_rows < settling.closed_rows {
            return false;
        }
        let marks = settling.marks.get_or_insert_with(|| bids.settlement_marks.clone());
        if marks.iter().zip(&self.peers).any(|(&mark, peer)| peer.outbox.acknowledged() < mark) {
            return false;
        }
        self.record(Fact::Settled { auction: index });
        let auction = self.catalog.at(index);
        if auction.bids().settling.is_empty() && !auction.round_open {
            match *auction {
                Auction { paused_at: Some(_), .. } => {}
                Auction { status: Status::Active, .. } => self.start_round(index, self.now),
                Auction { id, cancelled, revenue, .. } => {
                    self.record(Fact::Ended { auction: index });
                    self.log(None, LogKind::AuctionFinished { auction: id, cancelled, revenue });
                }
            }
        }
        true
    }

    pub(super) fn begin_settling(&mut self, index: u32, settling: Settling) {
        let bids = self.catalog.at(index).bids();
        bids.settling.push_back(Settling { closed_rows: bids.closed_rows, ..settling });
        if bids.settling.len() == 1 {
            self.catalog.settling.push_back(index);
        }
    }

    pub(crate) fn won(&mut self, index: u32, row: u32, round: u32, (gift, price, sale): (Gift, u64, Sale)) {
        self.send_settlement(index, row, round, Settlement::Capture { gift, price, sale });
        let bids = self.catalog.at(index).bids();
        bids.owed -= 1;
        let place = bids.settling.partition_point(|it| it.result.as_ref().is_some_and(|result| result.round < round));
        let winners = &mut bids.settling[place].winners;
        while winners.front().is_some_and(|&row| bids.rows[row].state == CAPTURED) {
            winners.pop_front();
        }
    }

    /// Refunds one bid while its round goes on.
    pub(crate) fn taken_out(&mut self, index: u32, row: u32, reason: RefundReason) {
        let auction = self.catalog.change(index);
        let round = auction.round.number;
        let bids = auction.bids();
        bids.book.remove(bids.key(row));
        self.send_settlement(index, row, round, Settlement::Refund(reason));
    }

    pub(crate) fn refunded(&mut self, index: u32, rows: Range<u32>) {
        let auction = self.catalog.at(index);
        let round = auction.round.number;
        let bids = auction.bids();
        assert!(rows.end <= bids.closed_rows, "only bids that are out of the book are refunded");
        if rows.start == bids.refunded_rows {
            bids.refunded_rows = rows.end;
        }
        for row in rows {
            let bids = self.catalog.at(index).bids();
            if bids.rows[row].state == ACTIVE {
                bids.owed -= 1;
                let reason = bids.refund_reason(row);
                self.send_settlement(index, row, round, Settlement::Refund(reason));
            }
        }
    }

    pub(crate) fn settled(&mut self, index: u32) {
        let bids = self.catalog.change(index).bids();
        let settling = bids.settling.pop_front().expect("something to settle");
        if bids.settling.is_empty() {
            // It has just had its turn, so it is last, unless this is a replay.
            let place = self.catalog.settling.iter().rposition(|&other| other == index);
            self.catalog.settling.remove(place.expect("a settling auction"));
        }
        if let Some(result) = settling.result {
            self.announce(index, Event::RoundSettled(result));
        }
    }

    #[inline(always)]
    fn send_settlement(&mut self, index: u32, row: u32, round: u32, settlement: Settlement) {
        let auction = self.catalog.at(index);
        let (id, version) = (auction.id, auction.version);
        let bids = auction.bids();
        let bid = &mut bids.rows[row];
        let (home, stake, amount) = (usize::from(bid.home), bid.stake.small(), bid.amount.get());
        let settle =
            |amount, gift, reason| Message::Settle { auction: id, stake, amount, round, version, gift, reason };
        bids.settlement_marks.resize(self.peers.len(), 0);
        let outbox = &mut self.peers[home].outbox;
        let (before, after) = match settlement {
            Settlement::Capture { gift, price, sale } => {
                outbox.push_with(settle(price, Some(gift), None), Attachment::Sale(sale));
                (OWED_CAPTURE, CAPTURED)
            }
            Settlement::Refund(reason) => {
                outbox.push(settle(amount, None, Some(reason)));
                (ACTIVE, REFUNDED + reason as u8)
            }
        };
        assert_eq!(std::mem::replace(&mut bid.state, after), before, "a bid is settled once");
        bids.settlement_marks[home] = outbox.count();
    }
}

impl Auction {
    /// The round in which this serial was won. Recent ones are found soonest.
    pub(super) fn round_of(&self, serial: u32) -> u32 {
        let mut first_serial = self.first_serial + self.settings.total_gifts - self.gifts_left;
        let found = self.closed_rounds.iter().rev().find(|round| {
            first_serial -= round.winner_count;
            first_serial <= serial
        });
        found.expect("a serial that was won").number
    }
}
