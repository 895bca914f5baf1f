//! The money that one shard's wallets have locked for bids: every lock, from its bid to its end.

use std::collections::VecDeque;

use foldhash::HashMap;
use outcry_engine::fact::Entry;
use outcry_types::{Acceptance, AuctionId, Ending, Extras, Millis, Offer, Sale, ShardId};

use crate::{
    context::{Broken, Context, Due, require},
    messages::{Digest, Message, Outcome, SentBid, Settlement, Win, digest},
    wallets::RequestIds,
};

/// How long after an auction ends its bids' request ids must be remembered.
const REMEMBER_MS: Millis = 3_600_000;

#[derive(Default)]
pub struct Locks {
    auctions: HashMap<AuctionId, Stakes>,
    /// For each shard, the bids that await its verdict, oldest first.
    pending: HashMap<ShardId, VecDeque<Pending>>,
}

/// The shard's bidders in one auction.
#[derive(Default)]
struct Stakes {
    stakes: Vec<Stake>,
    /// Each wallet's stake.
    wallets: HashMap<u32, u32>,
    accepted_requests: RequestIds,
    pending: u64,
    held: u64,
    any_accepted: bool,
    ended_at: Option<Millis>,
}

struct Stake {
    wallet: u32,
    /// How many of its bids await a verdict. They stand next to each other in the queue.
    pending: u32,
    held: u64,
    /// Where the auction keeps its latest bid.
    row: u32,
    first_request: Digest,
}

#[derive(Clone, Copy)]
struct Pending {
    auction: AuctionId,
    stake: u32,
    total: u64,
    /// What the held bid, and the bids that were sent together with this one and before it, have locked.
    covered: u64,
    request: Option<Digest>,
}

impl Locks {
    /// Sends the bid of the `user` whom the entry names.
    pub fn lock(
        &mut self,
        context: &mut Context,
        (entry, user): (Entry<'_>, Digest),
        (auction, stake): (AuctionId, u32),
        (offer, request_id, extras): (Offer, Option<&str>, Option<Box<Extras>>),
    ) -> Result<(), Broken> {
        let (Entry { wallet, user: name, amount: locked, .. }, total) = (entry, offer.amount.get());
        let peer = auction.slot().shard(context.shards);
        let (stakes, queue) = (self.auctions.entry(auction).or_default(), self.pending.entry(peer).or_default());
        if stake as usize == stakes.stakes.len() && stakes.wallets.insert(wallet, stake).is_none() {
            stakes.stakes.push(Stake { wallet, pending: 0, held: 0, row: 0, first_request: Digest::default() });
        }
        let before = queue.back().filter(|it| (it.auction, it.stake) == (auction, stake) && !context.is_format_1());
        let may_send = |own: &&mut Stake| own.wallet == wallet && (own.pending == 0 || before.is_some());
        let Some(own) = stakes.stakes.get_mut(stake as usize).filter(may_send) else {
            return Err(Broken(format!("{name:?} has two bids at once in auction {auction}, or another's")));
        };
        let (covered, follows) = (before.map_or(own.held, |it| it.covered.max(it.total)), before.is_some());
        let pending =
            Pending { auction, stake, total, covered, request: request_id.map(|id| digest(stake, id.as_bytes())) };
        require!(
            locked == pending.locked(),
            "{locked} is locked for a bid of {total} by {name:?}, with {covered} locked already"
        );
        own.pending += 1;
        stakes.pending += 1;
        queue.push_back(pending);
        context
            .send(peer, Message::Bid(SentBid { auction, user, stake, offer, extras, is_raise: own.held > 0, follows }));
        Ok(())
    }

    pub fn accept(
        &mut self,
        context: &mut Context,
        peer: ShardId,
        Acceptance { seq, row, .. }: Acceptance,
    ) -> Result<(), Broken> {
        let (bid @ Pending { auction, stake, total, request, .. }, stakes, _) = self.take_pending(peer)?;
        let stake = &mut stakes.stakes[stake as usize];
        require!(
            stake.held + bid.locked() == total,
            "bid {seq} of auction {auction} is accepted, but not fully locked"
        );
        stakes.held += u64::from(stake.held == 0);
        (stake.held, stake.row, stakes.any_accepted) = (total, row, true);
        let is_new = request.is_none_or(|request| stakes.accepted_requests.insert(&mut stake.first_request, request));
        context.expect(is_new, format_args!("bid {seq} of auction {auction} repeats an accepted request id"));
        Ok(())
    }

    /// A refused bid gives back its lock, but for what the bids that were sent together with it now need.
    pub fn release(
        &mut self,
        context: &Context,
        entry: Entry<'_>,
        auction: AuctionId,
        total: u64,
    ) -> Result<(), Broken> {
        let (bid, stakes, queue) = self.take_pending(auction.slot().shard(context.shards))?;
        let Stake { wallet, pending, .. } = stakes.stakes[bid.stake as usize];
        let (mut covered, mut passed_on) = (bid.covered, 0);
        for later in queue.iter_mut().take(pending as usize) {
            let before = later.locked();
            later.covered = covered;
            (covered, passed_on) = (covered.max(later.total), passed_on + later.locked() - before);
        }
        let undoes =
            (wallet, bid.auction, bid.locked() - passed_on, bid.total) == (entry.wallet, auction, entry.amount, total);
        require!(undoes, "a release of {} to {:?} does not match its lock", entry.amount, entry.user);
        // The journal numbers stakes afresh once none of them has anything to remember.
        if stakes.pending == 0 && !stakes.any_accepted {
            self.auctions.remove(&auction);
        }
        Ok(())
    }

    pub fn check_holds(&self, wallet: u32, auction: AuctionId, row: u32) -> Result<(), Broken> {
        let stakes = self.auctions.get(&auction);
        let own = stakes.and_then(|stakes| Some(&stakes.stakes[*stakes.wallets.get(&wallet)? as usize]));
        require!(
            own.is_some_and(|it| it.held > 0 && it.row == row),
            "wallet {wallet} voids a bid that it does not hold"
        );
        Ok(())
    }

    pub fn settle(
        &mut self,
        context: &mut Context,
        Entry { wallet, user, amount: moved, .. }: Entry<'_>,
        (auction, stake): (AuctionId, u32),
        (ending, sale): (Ending, Option<Box<Sale>>),
        made: Settlement,
    ) -> Result<(), Broken> {
        // Format 1 stored neither a reason nor a sale.
        let (amount, is_old) = (made.amount, context.is_format_1());
        let is_same = match &made.outcome {
            Outcome::Refunded(reason) => {
                moved == amount && ending.gift.is_none() && (is_old || ending.reason == Some(*reason))
            }
            Outcome::Won(win) => {
                let Win { gift, user: winner, price, sale: right } = &**win;
                (Some(*gift), *winner, *price) == (ending.gift, digest(0, user.as_bytes()), moved)
                    && (is_old || sale.as_deref() == Some(right))
            }
        };
        let agrees =
            (made.auction, made.stake, made.paddle, made.round) == (auction, stake, ending.paddle, ending.round);
        require!(
            agrees && is_same,
            "the capture or refund of {moved} for {user:?} is not the one that auction {auction} made"
        );
        if moved < amount {
            context.due.push(Due::DifferenceRefunded { wallet, amount: amount - moved });
        }
        let unlocked = self.auctions.get_mut(&auction).and_then(|stakes| {
            let own = stakes.stakes.get_mut(stake as usize).filter(|it| (it.wallet, it.held) == (wallet, amount))?;
            (own.held, stakes.held) = (0, stakes.held.checked_sub(1)?);
            Some(())
        });
        require!(unlocked.is_some(), "{user:?} has no lock of {amount} in auction {auction}");
        Ok(())
    }

    pub fn end(&mut self, context: &mut Context, auction: AuctionId) {
        if let Some(stakes) = self.auctions.get_mut(&auction) {
            context
                .expect(stakes.held == 0, format_args!("auction {auction} has ended, but holds {} locks", stakes.held));
            (stakes.ended_at, stakes.accepted_requests) = (Some(context.now), RequestIds::default());
        }
    }

    pub fn has_ended(&self, auction: AuctionId) -> bool {
        self.auctions.get(&auction).is_some_and(|stakes| stakes.ended_at.is_some())
    }

    pub fn forget(&mut self, context: &mut Context, auction: AuctionId) -> Result<(), Broken> {
        let ended_at = self.auctions.remove(&auction).filter(|stakes| stakes.pending == 0).and_then(|it| it.ended_at);
        let in_time = ended_at.is_some_and(|time| context.now.saturating_sub(time) >= REMEMBER_MS);
        require!(in_time, "the bids of auction {auction} are forgotten too soon");
        Ok(())
    }

    pub fn set_time_back(&mut self, by_ms: Millis) {
        let ends = self.auctions.values_mut().filter_map(|stakes| stakes.ended_at.as_mut());
        ends.for_each(|time| *time = time.saturating_sub(by_ms));
    }

    /// The oldest bid that awaits the peer's verdict, the stakes of its auction, and the bids behind it.
    fn take_pending(&mut self, peer: ShardId) -> Result<(Pending, &mut Stakes, &mut VecDeque<Pending>), Broken> {
        let found = self.pending.get_mut(&peer).and_then(|queue| {
            let bid = queue.pop_front()?;
            let stakes = self.auctions.get_mut(&bid.auction)?;
            stakes.stakes[bid.stake as usize].pending -= 1;
            stakes.pending -= 1;
            Some((bid, stakes, queue))
        });
        found.ok_or_else(|| Broken(format!("a verdict from shard {peer} answers no bid")))
    }
}

impl Pending {
    fn locked(&self) -> u64 {
        self.total.saturating_sub(self.covered)
    }
}
