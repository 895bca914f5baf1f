//! Balances, and the one place where money moves.

use std::collections::BTreeMap;

use outcry_types::{Amount, EntryKind, Totals, Wallet};
use serde::{Deserialize, Serialize};

use crate::{
    fact::Entry,
    stored,
    table::{Index, Name, NameKey, Names, Packed, Paged, Table, row},
};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Accounts {
    pub rows: Paged<Account>,
    pub names: Names,
    #[serde(skip)]
    pub index: Index,
    #[serde(with = "stored")]
    pub totals: Totals,
    /// For the few wallets that have ever been frozen or in debt.
    pub restrictions: BTreeMap<u32, Restriction>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Restriction {
    pub frozen: bool,
    pub debt: u64,
    /// How often these changed without a ledger entry.
    pub changes: u64,
}

row! {
    pub(super) struct Account {
        available: Packed<7>,
        locked: Packed<7>,
        spent: Packed<7>,
        entries: Packed<6>,
        pub name: Name,
    }
}

impl Accounts {
    #[inline]
    pub fn hash(&self, user: &str) -> u32 {
        self.index.hash(NameKey::of(user.as_bytes()))
    }

    #[inline]
    pub fn find(&self, user: &str) -> Option<u32> {
        let key = NameKey::of(user.as_bytes());
        self.index.find(self.index.hash(key), |row| self.names.key(self.rows[row].name) == key)
    }

    /// A wallet that does not exist yet is empty.
    #[inline]
    pub fn view(&self, wallet: Option<u32>) -> Wallet {
        let Some((wallet, account)) = wallet.and_then(|wallet| Some((wallet, self.rows.get(wallet)?))) else {
            return Wallet::default();
        };
        let Restriction { frozen, debt, changes } = self.restriction(wallet);
        Wallet {
            available: account.available.get(),
            locked: account.locked.get(),
            spent: account.spent.get(),
            debt,
            frozen,
            version: account.entries.get() + changes,
        }
    }

    #[inline]
    pub fn restriction(&self, wallet: u32) -> Restriction {
        self.restrictions.get(&wallet).copied().unwrap_or_default()
    }

    /// The number of the wallet's latest ledger entry.
    #[inline]
    pub fn entries(&self, wallet: u32) -> u64 {
        self.rows.get(wallet).map_or(0, |account| account.entries.get())
    }

    pub fn name(&self, wallet: u32) -> String {
        self.names.text(self.rows[wallet].name)
    }

    /// The wallet's next entry.
    #[inline]
    pub fn entry<'a>(&self, wallet: u32, user: &'a str, amount: u64) -> Entry<'a> {
        Entry { wallet, user, number: self.entries(wallet) + u64::from(amount > 0), amount }
    }

    pub fn open(&mut self, user: &str) {
        let row = self.rows.push(Account { name: self.names.push(user), ..Account::default() });
        self.index.insert(self.hash(user), row);
    }

    #[inline(always)]
    pub fn post(&mut self, kind: EntryKind, entry: Entry<'_>) {
        let (account, totals, amount) = (&mut self.rows[entry.wallet], &mut self.totals, entry.amount);
        assert_eq!(entry.number, account.entries.get() + u64::from(amount > 0), "entries are numbered without gaps");
        account.entries = Packed::new(entry.number);
        let take = |balance: &mut Packed<7>, total: &mut u128| {
            *balance = Packed::new(balance.get().checked_sub(amount).expect("no balance is ever negative"));
            *total -= u128::from(amount);
        };
        match kind {
            EntryKind::Deposit => totals.deposited += u128::from(amount),
            EntryKind::Withdrawal | EntryKind::Chargeback | EntryKind::Lock => {
                take(&mut account.available, &mut totals.available)
            }
            EntryKind::Reversal => take(&mut account.spent, &mut totals.spent),
            EntryKind::Release | EntryKind::Capture | EntryKind::Refund => {
                take(&mut account.locked, &mut totals.locked)
            }
        }
        let give = |balance: &mut Packed<7>, total: &mut u128| {
            assert!(balance.get() + amount <= Amount::MAX, "no balance passes the limit");
            *balance = Packed::new(balance.get() + amount);
            *total += u128::from(amount);
        };
        match kind {
            EntryKind::Withdrawal | EntryKind::Chargeback => totals.withdrawn += u128::from(amount),
            EntryKind::Lock => give(&mut account.locked, &mut totals.locked),
            EntryKind::Capture => give(&mut account.spent, &mut totals.spent),
            EntryKind::Deposit | EntryKind::Release | EntryKind::Refund | EntryKind::Reversal => {
                give(&mut account.available, &mut totals.available);
            }
        }
    }

    pub fn tables(&mut self) -> [&mut dyn Table; 2] {
        [&mut self.rows, &mut self.names.bytes]
    }

    pub fn reindex(&mut self) {
        self.index.rebuild(self.rows.iter().map(|(_, account)| self.names.key(account.name)));
    }
}
