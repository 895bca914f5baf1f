//! Deposits and withdrawals.

use outcry_types::{Amount, Direction, EntryKind, Paid, Payment, Refusal, Wallet};

use super::{WARM_ITEMS, Wallets};
use crate::{
    Engine, Fact,
    fact::Entry,
    stored::{digest, short},
    table::{Packed, row},
};

/// What was done under a request id.
#[derive(Clone, Copy)]
pub(super) enum Done {
    Deposit,
    Withdrawal,
    Chargeback,
    /// A withdrawal that was refused stays so, or a delayed copy of it could succeed later.
    RefusedAsUnfunded,
    RefusedAsFrozen,
}

row! {
    pub(super) struct FirstPayment {
        request: [u8; 8],
        terms: Packed<7>,
    }
}

impl Engine {
    pub fn wallet(&self, user: &str) -> Wallet {
        self.wallets.accounts.view(self.wallets.accounts.find(user))
    }

    /// Each payment succeeds or fails alone.
    pub fn pay(&mut self, payments: &[Payment], actor: &str) -> Vec<Result<Paid, Refusal>> {
        let mut results = Vec::with_capacity(payments.len());
        for some in payments.chunks(WARM_ITEMS) {
            self.wallets.warm_payments(some);
            results.extend(some.iter().map(|payment| self.pay_one(payment, actor)));
        }
        results
    }

    fn pay_one(
        &mut self,
        Payment { user, direction, amount, request_id }: &Payment,
        actor: &str,
    ) -> Result<Paid, Refusal> {
        let accounts = &self.wallets.accounts;
        let known = accounts.find(user);
        let (wallet, amount) = (accounts.view(known), amount.get());
        if let Some(first) = known.and_then(|row| self.wallets.remembered(row, request_id)) {
            let was = |done: Done| first == done.terms(amount);
            return match direction {
                Direction::Deposit if was(Done::Deposit) => Ok(Paid { wallet, duplicate: true }),
                Direction::Withdrawal if was(Done::Withdrawal) => Ok(Paid { wallet, duplicate: true }),
                Direction::Withdrawal if was(Done::RefusedAsUnfunded) => Err(Refusal::InsufficientBalance),
                Direction::Withdrawal if was(Done::RefusedAsFrozen) => Err(Refusal::AccountFrozen),
                _ => Err(Refusal::IdempotencyConflict),
            };
        }
        if known.is_none() {
            self.check_room()?;
        }
        let row = known.unwrap_or(accounts.rows.next_row());
        let entry = accounts.entry(row, user, amount);
        match direction {
            Direction::Deposit if wallet.available + wallet.locked + wallet.spent + amount > Amount::MAX => {
                return Err(Refusal::BalanceLimit);
            }
            Direction::Withdrawal if wallet.frozen || amount > wallet.available => {
                self.record(Fact::WithdrawalRefused { entry: accounts.entry(row, user, 0), amount, request_id });
                return Err(if wallet.frozen { Refusal::AccountFrozen } else { Refusal::InsufficientBalance });
            }
            Direction::Deposit => self.record(Fact::Deposited { entry, request_id, actor: Some(actor) }),
            Direction::Withdrawal => self.record(Fact::Withdrawn { entry, request_id, actor: Some(actor) }),
        }
        self.recover_debt(row);
        Ok(Paid { wallet: self.wallets.accounts.view(Some(entry.wallet)), duplicate: false })
    }
}

impl Wallets {
    pub fn deposited(&mut self, entry: Entry<'_>, request_id: &str) {
        self.remember(entry, request_id, Done::Deposit.terms(entry.amount));
        self.post(EntryKind::Deposit, entry);
    }

    pub fn withdrawn(&mut self, entry: Entry<'_>, request_id: &str) {
        self.post(EntryKind::Withdrawal, entry);
        self.remember(entry, request_id, Done::Withdrawal.terms(entry.amount));
    }

    pub fn withdrawal_refused(&mut self, entry: Entry<'_>, amount: u64, request_id: &str) {
        let is_frozen = self.accounts.restriction(entry.wallet).frozen;
        let done = if is_frozen { Done::RefusedAsFrozen } else { Done::RefusedAsUnfunded };
        self.remember(entry, request_id, done.terms(amount));
    }

    /// Opens the wallet if this is its first payment.
    pub(super) fn remember(&mut self, entry: Entry<'_>, request_id: &str, terms: u64) {
        let digest = payment_digest(entry.wallet, request_id);
        if entry.wallet < self.accounts.rows.next_row() {
            return self.payments.insert(digest, terms);
        }
        self.open(entry, FirstPayment { request: short(digest), terms: Packed::new(terms) });
    }

    pub(super) fn open(&mut self, entry: Entry<'_>, first: FirstPayment) {
        self.accounts.open(entry.user);
        self.watch.opened(entry.user, entry.wallet);
        self.first_payments.push(first);
    }

    /// The terms of the payment that had this request id.
    pub(super) fn remembered(&self, wallet: u32, request_id: &str) -> Option<u64> {
        let digest = payment_digest(wallet, request_id);
        let first = Some(self.first_payments[wallet]).filter(|first| first.request == short(digest));
        first.map(|first| first.terms.get()).or_else(|| self.payments.get(digest))
    }

    #[inline(always)]
    pub fn post(&mut self, kind: EntryKind, entry: Entry<'_>) {
        self.accounts.post(kind, entry);
        self.watch.touch(entry.wallet, None);
    }
}

pub(super) fn payment_digest(wallet: u32, request_id: &str) -> [u8; 16] {
    digest(wallet.into(), request_id.as_bytes())
}

impl Done {
    /// What a repeat must match.
    pub fn terms(self, amount: u64) -> u64 {
        amount << 3 | self as u64
    }
}
