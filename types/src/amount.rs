//! A sum of money that a request may name.

crate::wire_types! {
    /// A whole number from 1 to 2^53−1. Balances, which may be zero, are plain `u64`.
    #[derive(Copy, PartialOrd, Ord, Hash)]
    pub struct Amount(u64);
}

impl Amount {
    /// The largest whole number that every JSON reader holds exactly. It also caps a wallet's total.
    pub const MAX: u64 = (1 << 53) - 1;

    pub const fn new(value: u64) -> Option<Self> {
        if value >= 1 && value <= Self::MAX { Some(Self(value)) } else { None }
    }

    pub const fn get(self) -> u64 {
        self.0
    }
}
