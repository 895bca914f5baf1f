//! Deposits and withdrawals.

use outcry_types::{Amount, Direction, EntryKind, Paid, Payment, Refusal, Wallet};

use super::{
    WARM_ITEMS, Wallets,
    payment_ids::{PaymentDigest, payment_digest},
};
use crate::{
    Engine, Fact,
    fact::Entry,
    stored::short,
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
        if let Some(first) = self.wallets.remembered(known, request_id)? {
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
                let (entry, frozen) = (accounts.entry(row, user, 0), wallet.frozen);
                self.record(Fact::WithdrawalRefused { entry, amount, request_id, frozen });
                return Err(if wallet.frozen { Refusal::AccountFrozen } else { Refusal::InsufficientBalance });
            }
            Direction::Deposit => self.record(Fact::Deposited { entry, request_id, actor: Some(actor) }),
            Direction::Withdrawal => self.record(Fact::Withdrawn { entry, request_id, actor: Some(actor) }),
        }
        self.recover_debt(row);
        Ok(Paid { wallet: self.wallets.accounts.view(Some(entry.wallet)), duplicate: false })
    }
}

impl<'a> Fact<'a> {
    /// The request id that this fact used up, with its terms, if that may one day leave memory.
    #[inline]
    pub fn later_payment(&self) -> Option<(PaymentDigest, u64)> {
        let (entry, request_id, terms) = self.payment().filter(|_| !self.is_first_deposit())?;
        Some((payment_digest(entry.wallet, request_id), terms))
    }

    #[inline]
    fn payment(&self) -> Option<(Entry<'a>, &'a str, u64)> {
        let (entry, request_id, done, amount) = match *self {
            Self::Deposited { entry, request_id, .. } => (entry, request_id, Done::Deposit, entry.amount),
            Self::Withdrawn { entry, request_id, .. } => (entry, request_id, Done::Withdrawal, entry.amount),
            Self::ChargedBack { entry, amount, request_id, .. } => (entry, request_id, Done::Chargeback, amount),
            Self::WithdrawalRefused { entry, amount, request_id, frozen } => {
                (entry, request_id, if frozen { Done::RefusedAsFrozen } else { Done::RefusedAsUnfunded }, amount)
            }
            _ => return None,
        };
        Some((entry, request_id, done.terms(amount)))
    }

    #[inline]
    fn is_first_deposit(&self) -> bool {
        matches!(self, Self::Deposited { entry: Entry { number: 1, .. }, .. })
    }
}

impl Wallets {
    /// Uses up the request id of a fact that has one, and opens the wallet if it is new.
    #[inline]
    pub fn remember(&mut self, fact: &Fact<'_>) {
        let (entry, request_id, terms) = fact.payment().expect("a payment");
        let digest = payment_digest(entry.wallet, request_id);
        self.open_if_new(entry);
        if fact.is_first_deposit() {
            self.first_payments[entry.wallet] = FirstPayment { request: short(digest), terms: Packed::new(terms) };
        } else {
            self.payments.insert(digest, terms);
        }
    }

    pub fn payments_aged(&mut self, position: u64, filter_rows: u32) {
        self.payments.aged(position, filter_rows);
    }

    pub(super) fn open_if_new(&mut self, entry: Entry<'_>) {
        if entry.wallet == self.accounts.rows.next_row() {
            self.accounts.open(entry.user);
            self.watch.opened(entry.user, entry.wallet);
            self.first_payments.push(FirstPayment::default());
        }
    }

    /// The terms of the payment that had this request id.
    pub(super) fn remembered(&self, wallet: Option<u32>, request_id: &str) -> Result<Option<u64>, Refusal> {
        let Some(wallet) = wallet else { return Ok(None) };
        let (digest, first) = (payment_digest(wallet, request_id), self.first_payments[wallet]);
        if first.request == short(digest) { Ok(Some(first.terms.get())) } else { self.payments.get(digest) }
    }

    #[inline(always)]
    pub fn post(&mut self, kind: EntryKind, entry: Entry<'_>) {
        self.accounts.post(kind, entry);
        self.watch.touch(entry.wallet, None);
    }
}

impl Done {
    /// What a repeat must match. History stores it.
    pub fn terms(self, amount: u64) -> u64 {
        amount << 3 | self as u64
    }
}
