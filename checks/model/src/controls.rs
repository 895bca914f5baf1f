//! What an operator can do to an auction.

use outcry_types::{BidStatus, Millis, NewAuction, RefundReason, Refusal, Status};

use crate::{Auction, Bid};

impl Auction {
    pub fn pause(&mut self, now: Millis) -> Result<(), Refusal> {
        self.is_running().then(|| _ = self.paused_at.get_or_insert(now)).ok_or(Refusal::AuctionNotActive)
    }

    pub fn resume(&mut self, now: Millis) -> Result<(), Refusal> {
        let Some(paused_at) = self.paused_at.take() else {
            return self.is_running().then_some(()).ok_or(Refusal::AuctionNotActive);
        };
        if self.is_open {
            let left = self.round.ended_at.max(paused_at) - paused_at;
            self.round.ended_at = now + left.max(self.grace_ms());
        } else if self.status == Status::Scheduled && now >= self.starts_at {
            self.open_round(now);
        }
        Ok(())
    }

    /// False if that is not allowed.
    pub fn prolong(&mut self, ends_at: Millis) -> bool {
        let is_repeat = self.prolonged_to == Some(ends_at);
        if self.is_open && ends_at > self.round.ended_at && !is_repeat {
            (self.round.ended_at, self.prolonged_to) = (ends_at, Some(ends_at));
        }
        is_repeat || (self.round.number > 0 && self.round.ended_at == ends_at)
    }

    /// For one that is scheduled. It becomes what these terms would have made, but keeps its start.
    pub fn set_terms(&mut self, terms: &NewAuction, unsold: Option<u32>) -> Result<(), Refusal> {
        let Self { starts_at, paused_at, next_serial, .. } = *self;
        *self = Self::new(terms, unsold, next_serial, 0)?;
        (self.starts_at, self.paused_at) = (starts_at, paused_at);
        Ok(())
    }

    /// The user's active bid, if they have one.
    pub fn void(&mut self, user: &str) {
        if let Some(bid) = self.ranking().into_iter().find(|bid| bid.user == user) {
            self.end_bid(Bid { status: BidStatus::Refunded, reason: Some(RefundReason::Voided), ..bid });
        }
    }

    /// Returns who gets how much back.
    pub fn revoke(&mut self, serial: u32, refund: bool) -> (String, u64) {
        let bid = self.bids.iter_mut().find(|bid| bid.serial == Some(serial)).expect("a serial that was won");
        let was_refunded = bid.revoked == Some(true);
        bid.revoked = Some(refund || was_refunded);
        let amount = if refund && !was_refunded { bid.price } else { 0 };
        self.closed_rounds[bid.round.expect("a bid that has ended") as usize - 1].revenue -= u128::from(amount);
        (bid.user.clone(), amount)
    }

    pub fn revenue(&self) -> u128 {
        self.bids.iter().filter(|bid| bid.revoked != Some(true)).map(|bid| u128::from(bid.price)).sum()
    }
}
