//! Balances, and the one place where money moves.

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
        let Some(account) = wallet.and_then(|wallet| self.rows.get(wallet)) else { return Wallet::default() };
        Wallet {
            available: account.available.get(),
            locked: account.locked.get(),
            spent: account.spent.get(),
            version: account.entries.get(),
        }
    }

    pub fn name(&self, wallet: u32) -> String {
        self.names.text(self.rows[wallet].name)
    }

    /// The wallet's next entry.
    #[inline]
    pub fn entry<'a>(&self, wallet: u32, user: &'a str, amount: u64) -> Entry<'a> {
        Entry { wallet, user, number: self.view(Some(wallet)).version + u64::from(amount > 0), amount }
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
            EntryKind::Withdrawal | EntryKind::Lock => take(&mut account.available, &mut totals.available),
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
            EntryKind::Withdrawal => totals.withdrawn += u128::from(amount),
            EntryKind::Lock => give(&mut account.locked, &mut totals.locked),
            EntryKind::Capture => give(&mut account.spent, &mut totals.spent),
            EntryKind::Deposit | EntryKind::Release | EntryKind::Refund => {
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
