//! A bid's first step: its wallet's shard answers a repeat, or locks the money and sends it to the auction.

use outcry_types::{Accepted, Admission, AuctionId, BidRequest, DeclinedBid, Refusal, ShardId, Stake};

use super::stakes::{StakeRow, Terms, request_digest};
use crate::{Engine, Fact};

/// How many of a user's bids in one auction may await their verdicts together. Each verdict looks at all the others.
pub(super) const MOST_SENT_TOGETHER: usize = 128;

/// What became of a bid on its wallet's shard.
#[derive(Debug)]
pub enum FirstStep {
    Answered(Result<Accepted, Refusal>),
    /// Its verdict will appear in [`Engine::verdicts`].
    Sent,
    /// It repeats the bid with this ticket, which was just sent, and shares its verdict.
    Repeats(u64),
    /// The bidder has a bid pending there. Once that has its verdict, offer this one again under the admission given.
    Waits(Bidder, Admission),
    /// The wallet refuses it, but a refusal by the auction may rank first: see [`Engine::first_refusal`].
    Declined(DeclinedBid),
}

/// One user in one auction.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Bidder(pub(super) AuctionId, pub(super) u32);

impl Engine {
    /// A batch goes faster with a [`crate::Lookahead`]. Without `credit`, a bid that would have to be sent is refused.
    pub fn bid(&mut self, bid: BidRequest<'_>, admission: Admission, ticket: u64, credit: bool) -> FirstStep {
        let BidRequest { auction, user, request_id, offer, extras } = bid;
        let (total, peer) = (offer.amount.get(), auction.slot().shard(self.shards()));
        let wallet = self.wallets.accounts.find(user);
        let stakes = self.wallets.stakes.get(&auction);
        let mut stake = stakes.map_or(0, |stakes| stakes.rows.next_row());
        let (mut row, mut covered, mut wait) = (&StakeRow::default(), 0, None);
        if let (Some(stakes), Some(wallet)) = (stakes, wallet)
            && let Some(known) = stakes.find(wallet)
        {
            (stake, row, covered) = (known, &stakes.rows[known], stakes.rows[known].held());
            let request = request_id.map(request_digest);
            if let Some((first, answer)) = request.and_then(|request| stakes.first_answer(stake, request)) {
                return FirstStep::Answered(if first == Terms::of(offer, extras) {
                    Ok(answer)
                } else {
                    Err(Refusal::IdempotencyConflict)
                });
            } else if row.pending() > 0 {
                let waits = FirstStep::Waits(Bidder(auction, wallet), row.admission_after_waiting(admission));
                // It can join the pending bids only while they are the last that have yet to leave.
                if row.pending() == MOST_SENT_TOGETHER || !self.outbox(peer).ends_with_bid_of(auction, stake) {
                    return waits;
                }
                for earlier in self.wallets.pending[usize::from(peer)].iter().rev().take(row.pending()) {
                    match earlier.ticket.filter(|_| Some(earlier.request) == request) {
                        Some(first) if earlier.terms == Terms::of(offer, extras) => return FirstStep::Repeats(first),
                        // It is a conflict only if the earlier one is accepted.
                        Some(_) if !self.is_hurried => return self.keep_order(peer, waits),
                        Some(_) => return FirstStep::Answered(Err(Refusal::IdempotencyConflict)),
                        None => covered = covered.max(earlier.terms.total),
                    }
                }
                wait = Some(waits);
            }
        }
        if admission == Admission::Over || stakes.is_some_and(|stakes| stakes.closed) {
            return FirstStep::Answered(Err(Refusal::AuctionNotActive));
        } else if !credit {
            return FirstStep::Answered(Err(Refusal::Unavailable));
        }
        let (difference, balances) = (total.saturating_sub(covered), self.wallets.accounts.view(wallet));
        let (extras, is_closed) =
            (extras.map(|extras| Box::new(extras.clone())), row.raises_closed_bid(offer, admission));
        let Some(wallet) = wallet.filter(|_| !balances.frozen && !is_closed && difference <= balances.available) else {
            let refusal = match (balances.frozen, is_closed) {
                (true, _) => Refusal::AccountFrozen,
                (_, true) => Refusal::BidClosed,
                _ => Refusal::InsufficientBalance,
            };
            return match wait.filter(|_| !self.is_hurried) {
                Some(waits) => self.keep_order(peer, waits),
                None => FirstStep::Declined(DeclinedBid { bid: row.forward(auction, offer), extras, refusal }),
            };
        };
        let entry = self.wallets.accounts.entry(wallet, user, difference);
        self.record(Fact::BidSent { entry, auction, stake, offer, request_id, extras });
        self.wallets.pending[usize::from(peer)].back_mut().expect("just sent").ticket = Some(ticket);
        FirstStep::Sent
    }

    /// For a bid that waits though it could have joined the pending ones: the user's next bids must not pass it.
    #[cold]
    fn keep_order(&mut self, peer: ShardId, waits: FirstStep) -> FirstStep {
        self.peers[usize::from(peer)].outbox.let_no_bid_join();
        waits
    }

    /// How many bids await a verdict from `peer`.
    pub fn pending_bids(&self, peer: ShardId) -> usize {
        self.wallets.pending[usize::from(peer)].len()
    }

    /// The user's latest bid in the auction, unless it has been forgotten.
    pub fn stake(&self, user: &str, auction: AuctionId) -> Option<Stake> {
        self.wallets.stake(self.wallets.accounts.find(user)?, auction)
    }

    /// From 0 on each shard. History is laid out by these.
    pub fn wallet_number(&self, user: &str) -> Option<u32> {
        self.wallets.accounts.find(user)
    }

    /// The number of the user's latest ledger entry.
    pub fn entries(&self, user: &str) -> u64 {
        self.wallet_number(user).map_or(0, |wallet| self.wallets.accounts.entries(wallet))
    }

    /// How many awards have been paid from this shard's wallets.
    pub fn captures(&self) -> u64 {
        self.wallets.captures
    }

    /// If only history can know of this shard's bids in the auction: how many received messages it must have followed.
    pub fn forgotten(&self, auction: AuctionId) -> Option<u64> {
        self.wallets.forgotten.get(&auction).copied()
    }
}
