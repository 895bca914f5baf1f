//! One shard's wallets: every entry, and every lock from its bid to its end.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};
use outcry_engine::fact::Entry;
use outcry_types::{Acceptance, Amount, AuctionId, Direction, Ending, EntryKind, Millis, ShardId, Slot};

use crate::desk::{Broken, Desk, Digest, Message, SentBid, Settlement, digest, require};

/// How long after an auction ends its bids' request ids must be remembered.
const REMEMBER_MS: Millis = 3_600_000;

#[derive(Default)]
pub struct Wallets {
    wallets: Vec<Wallet>,
    users: HashSet<Digest>,
    payments: RequestIds,
    stakes: HashMap<AuctionId, Stakes>,
    /// For each shard, the locks that await its verdict, oldest first.
    pending: HashMap<ShardId, VecDeque<Pending>>,
}

#[derive(Default)]
struct Wallet {
    user: Digest,
    first_payment: Digest,
    entries: u64,
    available: u64,
    locked: u64,
    spent: u64,
}

/// The shard's bidders in one auction.
#[derive(Default)]
struct Stakes {
    stakes: Vec<Stake>,
    wallets: HashSet<u32>,
    accepted_requests: RequestIds,
    pending: u64,
    held: u64,
    any_accepted: bool,
    ended_at: Option<Millis>,
}

struct Stake {
    wallet: u32,
    is_pending: bool,
    held: u64,
    first_request: Digest,
}

/// The ids after each owner's first, which the owner keeps. Most have no more, so this set stays small.
#[derive(Default)]
struct RequestIds(HashSet<Digest>);

struct Pending {
    auction: AuctionId,
    stake: u32,
    locked: u64,
    total: u64,
    request: Option<Digest>,
}

impl Wallets {
    pub fn pay(&mut self, desk: &mut Desk, direction: Direction, entry: Entry<'_>, id: &str) -> Result<(), Broken> {
        let Entry { wallet, user, amount, .. } = entry;
        if wallet as usize == self.wallets.len() {
            let name = digest(0, user.as_bytes());
            let is_only = self.users.insert(name) && desk.is_home_of(Slot::of(user));
            desk.expect(is_only, format_args!("{user:?} gets a second wallet, or one on the wrong shard"));
            self.wallets.push(Wallet { user: name, ..Wallet::default() });
            desk.report.wallets += 1;
        }
        let request = digest(wallet, id.as_bytes());
        let is_new =
            self.wallets.get_mut(wallet as usize).is_none_or(|it| self.payments.insert(&mut it.first_payment, request));
        desk.expect(is_new, format_args!("payment {id:?} of {user:?} is applied twice"));
        desk.expect(amount > 0, format_args!("payment {id:?} of {user:?} moves nothing"));
        self.post(desk, if direction == Direction::Deposit { EntryKind::Deposit } else { EntryKind::Withdrawal }, entry)
    }

    /// Fills in the rest of the offer, and sends it.
    pub fn lock(&mut self, desk: &mut Desk, entry: Entry<'_>, offer: SentBid, id: Option<&str>) -> Result<(), Broken> {
        let (Entry { wallet, user, amount: locked, .. }, SentBid { auction, stake, amount: total, .. }) =
            (entry, offer);
        self.post(desk, EntryKind::Lock, entry)?;
        let stakes = self.stakes.entry(auction).or_default();
        if stake as usize == stakes.stakes.len() && stakes.wallets.insert(wallet) {
            stakes.stakes.push(Stake { wallet, is_pending: false, held: 0, first_request: Digest::default() });
        }
        let Some(own) = stakes.stakes.get_mut(stake as usize).filter(|it| it.wallet == wallet && !it.is_pending) else {
            return Err(Broken(format!("{user:?} has two bids at once in auction {auction}, or another's")));
        };
        let is_exact = Amount::new(total).is_some() && locked == total.saturating_sub(own.held);
        require!(is_exact, "{locked} is locked for a bid of {total} by {user:?}, with {} held already", own.held);
        own.is_pending = true;
        stakes.pending += 1;
        let (peer, request) = (auction.slot().shard(desk.shards), id.map(|id| digest(stake, id.as_bytes())));
        self.pending.entry(peer).or_default().push_back(Pending { auction, stake, locked, total, request });
        desk.send(
            peer,
            Message::Bid(SentBid { user: self.wallets[wallet as usize].user, is_raise: own.held > 0, ..offer }),
        );
        Ok(())
    }

    pub fn accept(&mut self, desk: &mut Desk, peer: ShardId, Acceptance { seq, .. }: Acceptance) -> Result<(), Broken> {
        let (Pending { auction, stake, locked, total, request }, stakes) = self.take_pending(peer)?;
        let stake = &mut stakes.stakes[stake as usize];
        require!(stake.held + locked == total, "bid {seq} of auction {auction} is accepted, but not fully locked");
        stakes.held += u64::from(stake.held == 0);
        (stake.held, stakes.any_accepted) = (total, true);
        let is_new = request.is_none_or(|request| stakes.accepted_requests.insert(&mut stake.first_request, request));
        desk.expect(is_new, format_args!("bid {seq} of auction {auction} repeats an accepted request id"));
        Ok(())
    }

    pub fn release(&mut self, desk: &mut Desk, entry: Entry<'_>, auction: AuctionId, total: u64) -> Result<(), Broken> {
        let (lock, stakes) = self.take_pending(auction.slot().shard(desk.shards))?;
        let locked = (stakes.stakes[lock.stake as usize].wallet, lock.auction, lock.locked, lock.total);
        let undoes = locked == (entry.wallet, auction, entry.amount, total);
        require!(undoes, "a release of {} to {:?} does not match its lock", entry.amount, entry.user);
        // The journal numbers stakes afresh once none of them has anything to remember.
        if stakes.pending == 0 && !stakes.any_accepted {
            self.stakes.remove(&auction);
        }
        self.post(desk, EntryKind::Release, entry)
    }

    pub fn settle(
        &mut self,
        desk: &mut Desk,
        entry: Entry<'_>,
        (auction, stake): (AuctionId, u32),
        ending: Ending,
        made: Settlement,
    ) -> Result<(), Broken> {
        let Entry { wallet, user, amount, .. } = entry;
        let award = ending.gift.map(|gift| (gift, digest(0, user.as_bytes())));
        let agrees = (made.auction, made.stake, made.amount, made.paddle, made.round, made.award)
            == (auction, stake, amount, ending.paddle, ending.round, award);
        require!(agrees, "the capture or refund of {amount} for {user:?} is not the one that auction {auction} made");
        let unlocked = self.stakes.get_mut(&auction).and_then(|stakes| {
            let own = stakes.stakes.get_mut(stake as usize).filter(|it| (it.wallet, it.held) == (wallet, amount))?;
            (own.held, stakes.held) = (0, stakes.held.checked_sub(1)?);
            Some(())
        });
        require!(unlocked.is_some(), "{user:?} has no lock of {amount} in auction {auction}");
        self.post(desk, if award.is_some() { EntryKind::Capture } else { EntryKind::Refund }, entry)
    }

    pub fn end(&mut self, desk: &mut Desk, auction: AuctionId) {
        if let Some(stakes) = self.stakes.get_mut(&auction) {
            desk.expect(stakes.held == 0, format_args!("auction {auction} has ended, but holds {} locks", stakes.held));
            (stakes.ended_at, stakes.accepted_requests) = (Some(desk.now), RequestIds::default());
        }
    }

    pub fn has_ended(&self, auction: AuctionId) -> bool {
        self.stakes.get(&auction).is_some_and(|stakes| stakes.ended_at.is_some())
    }

    pub fn forget(&mut self, desk: &mut Desk, auction: AuctionId) -> Result<(), Broken> {
        let ended_at = self.stakes.remove(&auction).filter(|stakes| stakes.pending == 0).and_then(|it| it.ended_at);
        let in_time = ended_at.is_some_and(|time| desk.now.saturating_sub(time) >= REMEMBER_MS);
        require!(in_time, "the bids of auction {auction} are forgotten too soon");
        Ok(())
    }

    fn take_pending(&mut self, peer: ShardId) -> Result<(Pending, &mut Stakes), Broken> {
        let found = self.pending.get_mut(&peer).and_then(VecDeque::pop_front).and_then(|pending| {
            let stakes = self.stakes.get_mut(&pending.auction)?;
            stakes.stakes[pending.stake as usize].is_pending = false;
            stakes.pending -= 1;
            Some((pending, stakes))
        });
        found.ok_or_else(|| Broken(format!("a verdict from shard {peer} answers no bid")))
    }

    /// Money only moves between the parts of a wallet, or across its edge, so its equation holds if no move fails.
    fn post(&mut self, desk: &mut Desk, kind: EntryKind, entry: Entry<'_>) -> Result<(), Broken> {
        let Entry { wallet, user, number, amount } = entry;
        let Some(wallet) = self.wallets.get_mut(wallet as usize).filter(|it| it.user == digest(0, user.as_bytes()))
        else {
            return Err(Broken(format!("wallet {wallet} is not that of {user:?}")));
        };
        wallet.entries += u64::from(amount > 0);
        require!(number == wallet.entries, "entry {number} of {user:?} should be number {}", wallet.entries);
        let Wallet { available, locked, spent, .. } = wallet;
        let (outside, totals) = (&mut (Amount::MAX - *available - *locked - *spent), &mut desk.report.totals);
        let (from, to, fault) = match kind {
            EntryKind::Deposit => (outside, available, "passes the limit of a wallet"),
            EntryKind::Withdrawal => (available, outside, "is more than is available"),
            EntryKind::Lock => (available, locked, "is more than is available"),
            EntryKind::Release | EntryKind::Refund => (locked, available, "is more than is locked"),
            EntryKind::Capture => (locked, spent, "is more than is locked"),
        };
        require!(amount <= *from, "entry {number} of {user:?}, a {kind:?} of {amount}, {fault}");
        (*from, *to) = (*from - amount, *to + amount);
        let amount = u128::from(amount);
        match kind {
            EntryKind::Deposit => totals.deposited += amount,
            EntryKind::Withdrawal => totals.withdrawn += amount,
            EntryKind::Lock => totals.locked += amount,
            EntryKind::Release | EntryKind::Refund => totals.locked -= amount,
            EntryKind::Capture => (totals.locked, totals.spent) = (totals.locked - amount, totals.spent + amount),
        }
        totals.available = totals.deposited - totals.withdrawn - totals.locked - totals.spent;
        Ok(())
    }
}

impl RequestIds {
    /// False if the id is not new.
    fn insert(&mut self, first: &mut Digest, id: Digest) -> bool {
        if *first == Digest::default() {
            *first = id;
            return true;
        }
        *first != id && self.0.insert(id)
    }
}
