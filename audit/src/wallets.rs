//! One shard's wallets: that every entry is numbered and covered, that every payment is applied once, and that
//! debts are collected.

use foldhash::{HashMap, HashSet};
use outcry_engine::fact::Entry;
use outcry_types::{Amount, EntryKind, Slot};

use crate::{
    context::{Broken, Context, Due, require},
    messages::{Digest, digest},
};

#[derive(Default)]
pub struct Wallets {
    wallets: Vec<Wallet>,
    users: HashSet<Digest>,
    payments: RequestIds,
    restrictions: HashMap<u32, Restriction>,
    /// The wallets that this batch has put in debt, and has not unfrozen since.
    debtors: Vec<u32>,
}

#[derive(Clone, Copy, Default)]
struct Restriction {
    is_frozen: bool,
    debt: u64,
    /// While its bids are being voided, whether all are.
    voids_all: Option<bool>,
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

/// The ids after each owner's first, which the owner keeps. Most have no more, so this set stays small.
#[derive(Default)]
pub struct RequestIds(HashSet<Digest>);

impl Wallets {
    /// A deposit or a withdrawal.
    pub fn pay(&mut self, context: &mut Context, kind: EntryKind, entry: Entry<'_>, id: &str) -> Result<(), Broken> {
        self.use_request_id(context, entry, id);
        context.expect(entry.amount > 0, format_args!("payment {id:?} of {:?} moves nothing", entry.user));
        if kind == EntryKind::Withdrawal {
            self.check_not_frozen(context, entry);
        }
        self.post(context, kind, entry)
    }

    pub fn refuse_withdrawal(
        &mut self,
        context: &mut Context,
        entry: Entry<'_>,
        (amount, frozen): (u64, bool),
        id: &str,
    ) -> Result<(), Broken> {
        let user = entry.user;
        self.use_request_id(context, entry, id);
        require!(entry.amount == 0, "the refused withdrawal {id:?} of {user:?} moves money");
        self.post(context, EntryKind::Withdrawal, entry)?;
        require!(
            frozen == self.restriction(entry.wallet).is_frozen,
            "{id:?} of {user:?} is refused for the wrong cause"
        );
        let lacks_money = self.wallets[entry.wallet as usize].available < amount || frozen;
        context
            .expect(lacks_money, format_args!("withdrawal {id:?} of {user:?} is refused, though the wallet covers it"));
        Ok(())
    }

    pub fn charge_back(
        &mut self,
        context: &mut Context,
        entry: Entry<'_>,
        amount: u64,
        id: &str,
    ) -> Result<(), Broken> {
        self.use_request_id(context, entry, id);
        self.post(context, EntryKind::Chargeback, entry)?;
        let takes_all = entry.amount == amount || self.wallets[entry.wallet as usize].available == 0;
        require!(entry.amount <= amount && takes_all, "chargeback {id:?} of {:?} takes the wrong amount", entry.user);
        let debt = &mut self.restrictions.entry(entry.wallet).or_default().debt;
        *debt = debt.saturating_add(amount - entry.amount);
        self.debtors.extend((*debt > 0).then_some(entry.wallet));
        context.report.totals.debt += u128::from(amount - entry.amount);
        context.call_for(Due::Actor);
        Ok(())
    }

    /// For one that was due.
    pub fn recover_debt(&mut self, context: &mut Context, entry: Entry<'_>) -> Result<(), Broken> {
        self.restrictions.entry(entry.wallet).or_default().debt -= entry.amount;
        context.report.totals.debt -= u128::from(entry.amount);
        self.post(context, EntryKind::Chargeback, entry)
    }

    pub fn freeze(&mut self, context: &mut Context, entry: Entry<'_>, is_frozen: bool) -> Result<(), Broken> {
        self.open_if_next(context, entry);
        let old = self.restriction(entry.wallet);
        require!(entry.amount == 0 && old.is_frozen != is_frozen, "{:?} is frozen or unfrozen amiss", entry.user);
        self.restrictions.insert(entry.wallet, Restriction { is_frozen, voids_all: None, ..old });
        self.debtors.retain(|&debtor| is_frozen || debtor != entry.wallet);
        context.call_for(Due::Actor);
        self.post(context, EntryKind::Chargeback, entry)
    }

    pub fn check_not_frozen(&self, context: &mut Context, entry: Entry<'_>) {
        let is_frozen = self.restriction(entry.wallet).is_frozen;
        context.expect(!is_frozen, format_args!("{:?} bids or withdraws while frozen", entry.user));
    }

    pub fn start_voiding(&mut self, wallet: u32, all: bool) -> Result<(), Broken> {
        require!(self.restriction(wallet).is_frozen, "the bids of wallet {wallet} are voided, but it is not frozen");
        self.restrictions.entry(wallet).or_default().voids_all = Some(all);
        Ok(())
    }

    pub fn check_voiding(&self, wallet: u32) -> Result<(), Broken> {
        let Restriction { voids_all, debt, .. } = self.restriction(wallet);
        require!(voids_all.is_some_and(|all| all || debt > 0), "wallet {wallet} voids a bid without a cause");
        Ok(())
    }

    pub fn end_voiding(&mut self, wallet: u32) -> Result<(), Broken> {
        let Restriction { voids_all, debt, .. } = self.restrictions.entry(wallet).or_default();
        let is_done =
            voids_all.take().is_some_and(|all| self.wallets[wallet as usize].locked == 0 || (!all && *debt == 0));
        require!(is_done, "wallet {wallet} stops voiding its bids too soon");
        Ok(())
    }

    /// At the end of a batch.
    pub fn check_debtors(&mut self, context: &mut Context) {
        for wallet in std::mem::take(&mut self.debtors) {
            let (Restriction { is_frozen, debt, voids_all }, locked) =
                (self.restriction(wallet), self.wallets[wallet as usize].locked);
            let is_pursued = is_frozen && (voids_all.is_some() || debt == 0 || locked == 0);
            context.expect(is_pursued, format_args!("wallet {wallet} is in debt, but is not frozen or keeps its bids"));
        }
    }

    pub fn user(&self, wallet: u32) -> Digest {
        self.wallets[wallet as usize].user
    }

    /// Money only moves between the parts of a wallet, or across its edge, so its equation holds if no move fails.
    pub fn post(&mut self, context: &mut Context, kind: EntryKind, entry: Entry<'_>) -> Result<(), Broken> {
        let (Entry { wallet, user, number, amount }, debt) = (entry, self.restriction(entry.wallet).debt);
        let Some(wallet) = self.wallets.get_mut(wallet as usize).filter(|it| it.user == digest(0, user.as_bytes()))
        else {
            return Err(Broken(format!("wallet {wallet} is not that of {user:?}")));
        };
        wallet.entries += u64::from(amount > 0);
        require!(number == wallet.entries, "entry {number} of {user:?} should be number {}", wallet.entries);
        let Wallet { available, locked, spent, .. } = wallet;
        let (outside, totals) = (&mut (Amount::MAX - *available - *locked - *spent), &mut context.report.totals);
        let (from, to, fault) = match kind {
            EntryKind::Deposit => (outside, available, "passes the limit of a wallet"),
            EntryKind::Withdrawal | EntryKind::Chargeback => (available, outside, "is more than is available"),
            EntryKind::Lock => (available, locked, "is more than is available"),
            EntryKind::Release | EntryKind::Refund => (locked, available, "is more than is locked"),
            EntryKind::Capture => (locked, spent, "is more than is locked"),
            EntryKind::Reversal => (spent, available, "is more than was spent"),
        };
        require!(amount <= *from, "entry {number} of {user:?}, a {kind:?} of {amount}, {fault}");
        (*from, *to) = (*from - amount, *to + amount);
        let amount = u128::from(amount);
        match kind {
            EntryKind::Deposit => totals.deposited += amount,
            EntryKind::Withdrawal | EntryKind::Chargeback => totals.withdrawn += amount,
            EntryKind::Reversal => totals.spent -= amount,
            EntryKind::Lock => totals.locked += amount,
            EntryKind::Release | EntryKind::Refund => totals.locked -= amount,
            EntryKind::Capture => (totals.locked, totals.spent) = (totals.locked - amount, totals.spent + amount),
        }
        totals.available = totals.deposited - totals.withdrawn - totals.locked - totals.spent;
        if let amount @ 1.. = debt.min(wallet.available) {
            context.due.push(Due::DebtRecovered { wallet: entry.wallet, amount });
        }
        Ok(())
    }

    fn restriction(&self, wallet: u32) -> Restriction {
        self.restrictions.get(&wallet).copied().unwrap_or_default()
    }

    fn open_if_next(&mut self, context: &mut Context, Entry { wallet, user, .. }: Entry<'_>) {
        if wallet as usize == self.wallets.len() {
            let name = digest(0, user.as_bytes());
            let is_only = self.users.insert(name) && context.is_home_of(Slot::of(user));
            context.expect(is_only, format_args!("{user:?} gets a second wallet, or one on the wrong shard"));
            self.wallets.push(Wallet { user: name, ..Wallet::default() });
            context.report.wallets += 1;
        }
    }

    fn use_request_id(&mut self, context: &mut Context, entry @ Entry { wallet, user, .. }: Entry<'_>, id: &str) {
        self.open_if_next(context, entry);
        let request = digest(wallet, id.as_bytes());
        let is_new =
            self.wallets.get_mut(wallet as usize).is_none_or(|it| self.payments.insert(&mut it.first_payment, request));
        context.expect(is_new, format_args!("payment {id:?} of {user:?} is applied twice, or after it was refused"));
    }
}

impl RequestIds {
    /// False if the id is not new.
    pub fn insert(&mut self, first: &mut Digest, id: Digest) -> bool {
        if *first == Digest::default() {
            *first = id;
            return true;
        }
        *first != id && self.0.insert(id)
    }
}
