//! Money that an operator takes back or gives back, and frozen wallets.
//!
//! A wallet in debt has nothing available: whatever reaches it is taken in the same step.

use outcry_types::{Actor, Amount, AuctionId, Chargeback, EntryKind, LogKind, Paid, Refusal};

use super::{Wallets, payments::Done};
use crate::{Engine, Fact, fact::Entry};

impl Engine {
    /// It applies to any wallet, however empty. A debt freezes the wallet, and its bids are voided to cover it.
    pub fn charge_back(&mut self, chargeback: &Chargeback, actor: &Actor) -> Result<Paid, Refusal> {
        let (Chargeback { user, request_id, .. }, amount) = (chargeback, chargeback.amount.get());
        let (wallet, before) = (self.wallet_to_restrict(user)?, self.wallet(user));
        match self.wallets.remembered(self.wallet_number(user), request_id)? {
            Some(first) if first == Done::Chargeback.terms(amount) => {
                return Ok(Paid { wallet: before, duplicate: true });
            }
            Some(_) => return Err(Refusal::IdempotencyConflict),
            None => {}
        }
        let entry = self.wallets.accounts.entry(wallet, user, amount.min(before.available));
        let debt = Some(before.debt + amount - entry.amount).filter(|&debt| debt <= Amount::MAX);
        let debt = debt.ok_or(Refusal::BalanceLimit)?;
        self.record(Fact::ChargedBack { entry, amount, request_id, actor: &actor.id });
        self.log(Some(actor), LogKind::Chargeback { user: user.clone(), amount, request_id: request_id.clone(), debt });
        if debt > 0 {
            self.freeze(user, false, actor)?;
        }
        if debt > 0 && self.may_start_voiding(wallet) {
            self.record(Fact::VoidingStarted { wallet, all: false, actor: actor.clone().into() });
        }
        Ok(Paid { wallet: self.wallet(user), duplicate: false })
    }

    pub fn freeze(&mut self, user: &str, void_bids: bool, actor: &Actor) -> Result<(), Refusal> {
        let (wallet, before) = (self.wallet_to_restrict(user)?, self.wallet(user));
        if !before.frozen {
            self.record(Fact::Frozen { entry: self.wallets.accounts.entry(wallet, user, 0), frozen: true });
        }
        let voids = void_bids && self.may_start_voiding(wallet);
        if voids || !before.frozen {
            self.log(Some(actor), LogKind::UserFrozen { user: user.into(), void_bids });
        }
        if voids {
            self.record(Fact::VoidingStarted { wallet, all: true, actor: actor.clone().into() });
        }
        Ok(())
    }

    /// Any debt stays.
    pub fn unfreeze(&mut self, user: &str, actor: &Actor) {
        if let Some(wallet) = self.wallet_number(user).filter(|_| self.wallet(user).frozen) {
            self.record(Fact::Frozen { entry: self.wallets.accounts.entry(wallet, user, 0), frozen: false });
            self.log(Some(actor), LogKind::UserUnfrozen { user: user.into() });
        }
    }

    pub(crate) fn take_reversal(&mut self, user: &str, auction: AuctionId, amount: u64) {
        let wallet = self.wallet_number(user).expect("a wallet that has paid");
        self.record_entry(wallet, amount, |entry| Fact::Reversed { entry, auction });
    }

    /// Call it after whatever may have made money available.
    #[inline]
    pub(super) fn recover_debt(&mut self, wallet: u32) {
        if self.wallets.accounts.restriction(wallet).debt > 0 {
            self.take_available(wallet);
        }
    }

    #[cold]
    fn take_available(&mut self, wallet: u32) {
        let (balances, user) = (self.wallets.accounts.view(Some(wallet)), self.wallets.accounts.name(wallet));
        let entry = self.wallets.accounts.entry(wallet, &user, balances.available.min(balances.debt));
        if entry.amount > 0 {
            self.record(Fact::DebtRecovered { entry });
        }
    }

    /// The user's wallet, or the one that they are about to get.
    fn wallet_to_restrict(&self, user: &str) -> Result<u32, Refusal> {
        let next = || self.check_room().map(|()| self.wallets.accounts.rows.next_row());
        self.wallet_number(user).map_or_else(next, Ok)
    }
}

impl Wallets {
    pub fn charged_back(&mut self, entry: Entry<'_>, amount: u64) {
        self.post(EntryKind::Chargeback, entry);
        if let owed @ 1.. = amount - entry.amount {
            let restriction = self.accounts.restrictions.entry(entry.wallet).or_default();
            restriction.debt += owed;
            restriction.changes += u64::from(entry.amount == 0);
            self.accounts.totals.debt += u128::from(owed);
        }
    }

    pub fn debt_recovered(&mut self, entry: Entry<'_>) {
        let debt = &mut self.accounts.restrictions.entry(entry.wallet).or_default().debt;
        *debt = debt.checked_sub(entry.amount).expect("no more is taken than is owed");
        self.accounts.totals.debt -= u128::from(entry.amount);
        self.post(EntryKind::Chargeback, entry);
    }

    pub fn frozen(&mut self, entry: Entry<'_>, frozen: bool) {
        self.open_if_new(entry);
        let restriction = self.accounts.restrictions.entry(entry.wallet).or_default();
        (restriction.frozen, restriction.changes) = (frozen, restriction.changes + 1);
        self.voiding_ended(entry.wallet);
        self.watch.touch(entry.wallet, None);
    }
}
