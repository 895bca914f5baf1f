//! One shard's wallets: that every entry is numbered and covered, and every payment is applied once.

use foldhash::HashSet;
use outcry_engine::fact::Entry;
use outcry_types::{Amount, EntryKind, Slot};

use crate::{
    context::{Broken, Context, require},
    messages::{Digest, digest},
};

#[derive(Default)]
pub struct Wallets {
    wallets: Vec<Wallet>,
    users: HashSet<Digest>,
    payments: RequestIds,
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
        self.post(context, kind, entry)
    }

    pub fn refuse_withdrawal(
        &mut self,
        context: &mut Context,
        entry: Entry<'_>,
        amount: u64,
        id: &str,
    ) -> Result<(), Broken> {
        let user = entry.user;
        self.use_request_id(context, entry, id);
        require!(entry.amount == 0, "the refused withdrawal {id:?} of {user:?} moves money");
        self.post(context, EntryKind::Withdrawal, entry)?;
        let lacks_money = self.wallets[entry.wallet as usize].available < amount;
        context
            .expect(lacks_money, format_args!("withdrawal {id:?} of {user:?} is refused, though the wallet covers it"));
        Ok(())
    }

    pub fn user(&self, wallet: u32) -> Digest {
        self.wallets[wallet as usize].user
    }

    /// Money only moves between the parts of a wallet, or across its edge, so its equation holds if no move fails.
    pub fn post(&mut self, context: &mut Context, kind: EntryKind, entry: Entry<'_>) -> Result<(), Broken> {
        let Entry { wallet, user, number, amount } = entry;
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

    /// Opens the wallet if it is the next.
    fn use_request_id(&mut self, context: &mut Context, Entry { wallet, user, .. }: Entry<'_>, id: &str) {
        if wallet as usize == self.wallets.len() {
            let name = digest(0, user.as_bytes());
            let is_only = self.users.insert(name) && context.is_home_of(Slot::of(user));
            context.expect(is_only, format_args!("{user:?} gets a second wallet, or one on the wrong shard"));
            self.wallets.push(Wallet { user: name, ..Wallet::default() });
            context.report.wallets += 1;
        }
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
