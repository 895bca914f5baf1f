//! One auction, played again on the model from its journal.

use std::collections::BTreeMap;

use outcry_model::{Auction, Bid};
use outcry_types::{Accepted, Amount, AuctionId, Award, CollectionId, Gift, Millis, Round, Sale, Status};

use super::check;

pub struct Played {
    pub name: String,
    pub collection: CollectionId,
    pub model: Auction,
    /// By seq.
    pub accepted: Vec<AcceptedBid>,
    pub rounds: Vec<ClosedRound>,
    /// When the latest round was opened, which may be after its start.
    pub opened_at: Millis,
    /// When it was stored that the auction takes no more bids.
    pub over_at: Option<Millis>,
    /// When each serial's capture was sent.
    pub won_at: BTreeMap<u32, Millis>,
    id: AuctionId,
}

#[derive(Debug)]
pub struct AcceptedBid {
    pub user: String,
    pub amount: u64,
    /// The model's.
    pub answer: Accepted,
    /// When it reached the book.
    pub at: Millis,
}

#[derive(Debug)]
pub struct ClosedRound {
    pub number: u32,
    pub started_at: Millis,
    pub opened_at: Millis,
    pub deadline: Millis,
    pub closed_at: Millis,
    pub stored_at: Millis,
    pub grace_ms: Millis,
    /// How many extended it.
    pub outages: usize,
}

impl Played {
    pub fn new(id: AuctionId, name: String, collection: CollectionId, model: Auction) -> Self {
        Self {
            id,
            name,
            collection,
            model,
            accepted: Vec::new(),
            rounds: Vec::new(),
            opened_at: 0,
            over_at: None,
            won_at: BTreeMap::new(),
        }
    }

    /// The model's, by serial.
    pub fn winners(&self) -> Vec<Award> {
        let award = |bid: &Bid| {
            let (gift, user) =
                (Gift { collection: self.collection, serial: bid.serial?, restore: 0 }, bid.user.clone());
            let time = self.won_at.get(&gift.serial).copied().unwrap_or(0);
            let sale = Sale { bid_amount: bid.amount, time, dedication: bid.dedication.clone() };
            let (round, revoked) = (bid.round?, bid.revoked.is_some());
            Some(Award { auction: self.id, gift, round, paddle: bid.paddle, user, amount: bid.price, sale, revoked })
        };
        let mut winners: Vec<_> = self.model.bids.iter().filter_map(award).collect();
        winners.sort_by_key(|award| award.gift.serial);
        winners
    }

    /// The rounds that the user won.
    pub fn wins(&self, user: &str) -> impl Iterator<Item = u32> {
        self.model.bids.iter().filter(move |bid| bid.user == user && bid.serial.is_some()).filter_map(|bid| bid.round)
    }

    pub fn raise(&mut self, now: Millis, row: u32, amount: u64) -> Result<(), String> {
        self.place(now, &self.model.bids[row as usize].user.clone(), amount)
    }

    pub fn place(&mut self, now: Millis, user: &str, amount: u64) -> Result<(), String> {
        let refusal = self.model.judge(user, Amount::new(amount).expect("an audited amount").into(), None, false);
        check!(refusal.is_ok(), "model: a bid of {amount} by {user} in auction {} should be {refusal:?}", self.id);
        let answer = self.model.accept(now, user, amount);
        self.accepted.push(AcceptedBid { user: user.into(), amount, answer, at: now });
        Ok(())
    }

    pub fn close_round(&mut self, closed_at: Millis, stored_at: Millis) -> Result<(), String> {
        let Round { number, started_at, ended_at: deadline, .. } = self.model.round;
        check!(self.model.is_due(closed_at), "model: round {number} of auction {} is not due to close", self.id);
        let (opened_at, grace_ms, outages) = (self.opened_at, self.model.grace_ms(), self.model.outages.len());
        self.rounds.push(ClosedRound {
            number,
            started_at,
            opened_at,
            deadline,
            closed_at,
            stored_at,
            grace_ms,
            outages,
        });
        self.model.close_round(closed_at);
        self.over_at = (self.model.status == Status::Finalizing).then_some(stored_at);
        Ok(())
    }

    pub fn control(&mut self, is_allowed: impl FnOnce(&mut Auction) -> bool) -> Result<(), String> {
        check!(is_allowed(&mut self.model), "model: a control of auction {} should have been refused", self.id);
        Ok(())
    }

    pub fn cancel(&mut self, now: Millis, stored_at: Millis) -> Result<(), String> {
        self.over_at = Some(stored_at);
        self.model.cancel(now).map_err(|_| format!("model: auction {} could not be cancelled", self.id))
    }
}
