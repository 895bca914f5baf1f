//! Deposits and withdrawals.

use outcry_types::{Amount, Direction, EntryKind, Paid, Payment, Refusal, Wallet};

use super::{WARM_ITEMS, Wallets};
use crate::{
    Engine, Fact,
    fact::Entry,
    stored::{digest, short},
    table::{Packed, row},
};

/// Set beside the terms of a withdrawal that was refused, so that a delayed copy of it cannot succeed later.
const REFUSED: u64 = 1 << 55;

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
    pub fn pay(&mut self, payments: &[Payment]) -> Vec<Result<Paid, Refusal>> {
        let mut results = Vec::with_capacity(payments.len());
        for some in payments.chunks(WARM_ITEMS) {
            self.wallets.warm_payments(some);
            results.extend(some.iter().map(|payment| self.pay_one(payment)));
        }
        results
    }

    fn pay_one(&mut self, Payment { user, direction, amount, request_id }: &Payment) -> Result<Paid, Refusal> {
        let accounts = &self.wallets.accounts;
        let known = accounts.find(user);
        let (wallet, amount) = (accounts.view(known), amount.get());
        if let Some(first) = known.and_then(|row| self.wallets.remembered(row, request_id)) {
            return match first ^ terms(*direction, amount) {
                0 => Ok(Paid { wallet, duplicate: true }),
                REFUSED => Err(Refusal::InsufficientBalance),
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
            Direction::Withdrawal if amount > wallet.available => {
                self.record(Fact::WithdrawalRefused { entry: accounts.entry(row, user, 0), amount, request_id });
                return Err(Refusal::InsufficientBalance);
            }
            Direction::Deposit => self.record(Fact::Deposited { entry, request_id }),
            Direction::Withdrawal => self.record(Fact::Withdrawn { entry, request_id }),
        }
        Ok(Paid { wallet: self.wallets.accounts.view(Some(entry.wallet)), duplicate: false })
    }
}

impl Wallets {
    pub fn deposited(&mut self, entry: Entry<'_>, request_id: &str) {
        self.remember(entry, request_id, terms(Direction::Deposit, entry.amount));
        self.post(EntryKind::Deposit, entry);
    }

    pub fn withdrawn(&mut self, entry: Entry<'_>, request_id: &str) {
        self.post(EntryKind::Withdrawal, entry);
        self.remember(entry, request_id, terms(Direction::Withdrawal, entry.amount));
    }

    pub fn withdrawal_refused(&mut self, entry: Entry<'_>, amount: u64, request_id: &str) {
        self.remember(entry, request_id, terms(Direction::Withdrawal, amount) | REFUSED);
    }

    /// Opens the wallet if this is its first payment.
    fn remember(&mut self, entry: Entry<'_>, request_id: &str, terms: u64) {
        let digest = payment_digest(entry.wallet, request_id);
        if entry.wallet < self.accounts.rows.next_row() {
            return self.payments.insert(digest, terms);
        }
        self.accounts.open(entry.user);
        self.watch.opened(entry.user, entry.wallet);
        self.first_payments.push(FirstPayment { request: short(digest), terms: Packed::new(terms) });
    }

    /// The terms of the payment that had this request id.
    fn remembered(&self, wallet: u32, request_id: &str) -> Option<u64> {
        let digest = payment_digest(wallet, request_id);
        let row = wallet.checked_sub(self.accounts.rows.next_row() - self.first_payments.next_row());
        let first = row.map(|row| self.first_payments[row]).filter(|first| first.request == short(digest));
        first.map(|first| first.terms.get()).or_else(|| self.payments.get(digest))
    }

    #[inline(always)]
    pub(super) fn post(&mut self, kind: EntryKind, entry: Entry<'_>) {
        self.accounts.post(kind, entry);
        self.watch.touch(entry.wallet, None);
    }
}

pub(super) fn payment_digest(wallet: u32, request_id: &str) -> [u8; 16] {
    digest(wallet.into(), request_id.as_bytes())
}

/// What a repeat must match.
fn terms(direction: Direction, amount: u64) -> u64 {
    amount << 1 | u64::from(direction == Direction::Withdrawal)
}
