//! An operator's hold on a running auction: pausing, resuming and cancelling it, and voiding a bid.
//!
//! Doing any of these twice is harmless, and is logged once.

use outcry_types::{Actor, AuctionId, LogKind, Millis, Refusal, Status};

use crate::{Engine, Fact};

impl Engine {
    pub fn pause(&mut self, id: AuctionId, actor: &Actor) -> Result<(), Refusal> {
        let index = self.running(id)?;
        if self.catalog.at(index).paused_at.is_none() {
            self.record(Fact::Paused { auction: index });
            self.log(Some(actor), LogKind::AuctionPaused { auction: id });
        }
        Ok(())
    }

    pub fn resume(&mut self, id: AuctionId, actor: &Actor) -> Result<(), Refusal> {
        let (index, now) = (self.running(id)?, self.now);
        let auction = self.catalog.at(index);
        let Some(paused_at) = auction.paused_at else { return Ok(()) };
        let ends_at = auction.round_open.then(|| {
            let left = auction.round.ended_at.saturating_sub(paused_at);
            now + left.max(auction.settings.outage_grace_ms(auction.round.number))
        });
        let is_round_due = match auction.status {
            Status::Scheduled => auction.settings.starts_at <= now,
            _ => !auction.round_open && auction.bids().settling.is_empty(),
        };
        self.record(Fact::Resumed { auction: index, ends_at });
        self.log(Some(actor), LogKind::AuctionResumed { auction: id });
        if is_round_due {
            self.start_round(index, now);
        }
        Ok(())
    }

    pub fn cancel(&mut self, id: AuctionId, actor: &Actor) -> Result<(), Refusal> {
        let index = self.catalog.find(id)?;
        if !self.catalog.at(index).cancelled {
            let index = self.running(id)?;
            self.record(Fact::Cancelled { auction: index });
            self.log(Some(actor), LogKind::AuctionCancelled { auction: id });
        }
        Ok(())
    }

    /// A bid that has left the book stays as it is.
    pub fn void(&mut self, id: AuctionId, row: u32, actor: &Actor) -> Result<(), Refusal> {
        let index = self.catalog.locate(id)?;
        let bids = self.catalog.auctions.held(index).and_then(|auction| auction.bids.as_deref());
        let Some(bids) = bids.filter(|bids| bids.is_in_book(row)) else {
            return Ok(());
        };
        let bid = bids.rows[row];
        let (user, paddle, amount) = (bids.names.text(bid.name), bid.paddle.get(), bid.amount.get());
        self.record(Fact::Voided { auction: index, row });
        self.log(Some(actor), LogKind::BidVoided { auction: id, user, paddle, amount });
        Ok(())
    }

    pub(crate) fn paused(&mut self, index: u32) {
        let now = self.now;
        self.step(index, |auction| auction.paused_at = Some(now));
        self.announce_status(index);
    }

    pub(crate) fn resumed(&mut self, index: u32, ends_at: Option<Millis>) {
        self.step(index, |auction| {
            auction.paused_at = None;
            auction.round.ended_at = ends_at.unwrap_or(auction.round.ended_at);
        });
        self.announce_status(index);
    }

    /// The auction, if it is scheduled or active.
    fn running(&mut self, id: AuctionId) -> Result<u32, Refusal> {
        let index = self.catalog.find(id)?;
        self.start_if_due(index);
        self.catalog.at(index).is_running().then_some(index).ok_or(Refusal::AuctionNotActive)
    }
}
