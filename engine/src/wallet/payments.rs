//! Deposits and withdrawals.

use outcry_types::{Amount, Direction, EntryKind, Paid, Payment, Refusal, Wallet};

use super::{WARM_ITEMS, Wallets};
use crate::{Engine, Fact, codec::digest, fact::Entry};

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
        let Wallets { accounts, payments, .. } = &self.wallets;
        let known = accounts.find(user);
        let (wallet, amount) = (accounts.view(known), amount.get());
        if let Some(first) = known.and_then(|row| payments.get(payment_digest(row, request_id))) {
            let same = first == terms(*direction, amount);
            return if same { Ok(Paid { wallet, duplicate: true }) } else { Err(Refusal::IdempotencyConflict) };
        }
        let entry = accounts.entry(known.unwrap_or(accounts.rows.next_row()), user, amount);
        self.record(match direction {
            Direction::Deposit if wallet.available + wallet.locked + wallet.spent + amount > Amount::MAX => {
                return Err(Refusal::BalanceLimit);
            }
            Direction::Withdrawal if amount > wallet.available => return Err(Refusal::InsufficientBalance),
            Direction::Deposit => Fact::Deposited { entry, request_id },
            Direction::Withdrawal => Fact::Withdrawn { entry, request_id },
        });
        Ok(Paid { wallet: self.wallets.accounts.view(Some(entry.wallet)), duplicate: false })
    }
}

impl Wallets {
    pub fn deposited(&mut self, entry: Entry<'_>, request_id: &str) {
        if entry.wallet == self.accounts.rows.next_row() {
            self.accounts.open(entry.user);
            self.watch.opened(entry.user, entry.wallet);
        }
        self.post(EntryKind::Deposit, entry);
        self.payments.insert(payment_digest(entry.wallet, request_id), terms(Direction::Deposit, entry.amount));
    }

    pub fn withdrawn(&mut self, entry: Entry<'_>, request_id: &str) {
        self.post(EntryKind::Withdrawal, entry);
        self.payments.insert(payment_digest(entry.wallet, request_id), terms(Direction::Withdrawal, entry.amount));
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
